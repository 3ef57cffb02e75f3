"""An additive fit: the solved model, its smooths as curves, and its least-squares stand-in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loesskit.additive.identify import shared_means, trend_limit
from loesskit.additive.linear import LinearPart
from loesskit.additive.penalties import Model
from loesskit.additive.search import State, fit_terms, linearise, local_mean
from loesskit.additive.shapes import Functions, Shapes
from loesskit.additive.solver import Equations, inverse
from loesskit.additive.terms import Term, Wanted, positions
from loesskit.arrays import Floats, Mask, finite
from loesskit.engine.space import Points
from loesskit.engine.terms import Term as Derivative
from loesskit.errors import LoessError, count
from loesskit.families import Family
from loesskit.families.gaussian import Slopes
from loesskit.families.statistics import Statistics
from loesskit.fitting import Fit
from loesskit.inference.monotone import Monotone
from loesskit.linear.fit import Linearised
from loesskit.linear.freedom import Freedom
from loesskit.linear.sample import Sample


def fit_additive(smooths: Sequence[Wanted], linear: LinearPart) -> AdditiveFit:
    """`linear` has its rows in the first smooth's order."""
    problems = list(dict.fromkeys(smooth.problem for smooth in smooths))
    order, coefficients = problems[0].sample.order, len(linear.names)
    needed = coefficients + sum(len(smooth.own.terms) - 1 for smooth in smooths) + 2
    if len(order) < needed:
        raise LoessError(
            f"There are only {len(order):,} rows, but {count(coefficients, 'coefficient')} and "
            f"{count(len(smooths), 'smooth')} need at least {needed:,}. Leave out some terms."
        )
    limit, places, terms = (len(order) - coefficients) / (2 + len(problems)), positions(order), []
    for name, problem, own, size, factor in smooths:
        inward, outward = places[own.sample.order], positions(own.sample.order, len(places))[order]
        most = min(limit * (len(inward) / len(order)), trend_limit(own, problems))
        factor = None if factor is None else factor[order]
        terms.append(Term(name, problem, own, size, factor, most, inward, outward))
    return AdditiveFit(fit_terms(terms, linear))


@dataclass(frozen=True, eq=False)
class Effect:
    """One smooth as a curve: its `shapes` less their `levels`, times the `coefficients`."""

    term: Term
    shapes: Shapes
    levels: Floats
    coefficients: Floats

    def __call__(self, at: Points, derivative: Derivative = ()) -> Floats:
        values = self._sum(at, derivative)[:, 0]
        return values if derivative else values - self.levels @ self.coefficients

    def columns(self, at: Points, derivative: Derivative = ()) -> Floats:
        values = finite(self.shapes.each(at, derivative))
        return values if derivative else values - self.levels

    @cached_property
    def monotone(self) -> Monotone | None:
        sample, way = self.term.own.sample, self.term.own.settings.monotone
        if way is None or not sample.sites.space.is_line:
            return None
        return Monotone(self, len(self.levels), sample.sites, sample.site_weights, way)

    def held(self, at: Points) -> Floats:
        """The values, made monotone if the caller asked for that."""
        return self.monotone.carry(self.monotone.held, at) if self.monotone else self(at)

    @cached_property
    def _sum(self) -> Functions:
        return self.shapes.combined(self.coefficients[:, None])


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """Arrays are by row in the first smooth's order, and on the link scale.

    Each smooth has a mean of zero over the rows, weighted as the caller weighted them. For the
    curves of a factor's levels, these are all the rows in the range that the levels share.
    """

    state: State

    @property
    def model(self) -> Model:
        return self.state.model

    @property
    def sample(self) -> Sample:
        return self.model.terms[0].problem.sample

    @property
    def family(self) -> Family:
        return self.model.terms[0].problem.family

    @cached_property
    def effects(self) -> list[Effect]:
        model, coefficients = self.model, self.state.solution.coefficients
        return [
            Effect(
                term, layout.shapes, layout.levels + self._shifts[k], coefficients[model.shapes(k)]
            )
            for k, (term, layout) in enumerate(zip(model.terms, model.layouts))
            if layout.shapes
        ]

    @cached_property
    def smooths(self) -> list[Fit]:
        """Each smooth's window, as the ordinary fit to its partial residuals."""
        return [effect.shapes.fit for effect in self.effects]

    @cached_property
    def params(self) -> Floats:
        """The coefficients of the caller's linear columns, with the intercept first."""
        coefficients, effects, _ = self.state.solution
        return self.model.linear.params(self.linear_part(coefficients), effects)

    def linear_part(self, by_column: Floats) -> Floats:
        """The linear columns' coefficients, or their kernels, from those of all the columns.

        What centring takes from a curve with a factor goes to that factor's own coefficients.
        """
        found = by_column[: len(self.model.linear)]
        for k, spanning in self._factors.items():
            taken = self._shifts[k] @ by_column[self.model.shapes(k)]
            found = found + np.multiply.outer(spanning, taken)
        return found

    @cached_property
    def linear_kernels(self) -> Floats:
        return self.linear_part(self.kernels)

    @cached_property
    def _shifts(self) -> list[Floats]:
        terms = self.model.terms
        return [shared_means(term, own, terms) for term, own in zip(terms, self.model.layouts)]

    @cached_property
    def _factors(self) -> dict[int, Floats]:
        """Each smooth's factor, as a combination of the linear columns."""
        matrix, terms = self.model.linear.matrix, self.model.terms
        totals = {k: matrix.T @ t.factor for k, t in enumerate(terms) if t.factor is not None}
        solved = inverse((matrix.T @ matrix).toarray()) if totals else np.empty(0)
        return {k: solved @ own for k, own in totals.items()}

    def effect(self, smooth: int) -> Floats:
        """One smooth at the rows, centred as the solver has it."""
        effect = self.effects[smooth]
        term, sites = effect.term, effect.term.own.sample.sites
        values = sites.spread(finite(effect.held(sites.points))).take(term.outward)
        return term.scaled(values + self._shifts[smooth] @ effect.coefficients)

    @cached_property
    def link(self) -> Floats:
        link = self.state.solution.link.copy()
        for k, effect in enumerate(self.effects):
            is_exact = len(self.model.columns.blocks[k].table) == len(effect.term.own.sample.sites)
            if effect.monotone or not is_exact:
                link += self.effect(k) - self.model.effect(k, self.state.solution)
        return link

    @cached_property
    def working(self) -> Sample:
        """The least-squares problem that has the same solution, and about the same errors."""
        if self.family.is_linear or not self.family.pools:
            return linearise(self.model.terms, self.link)
        # The search's weights had a floor, which would understate a separated coefficient's error.
        _, scores, weights, _ = self._slopes
        return replace(self.sample, y=self.link + scores / weights, weights=weights)

    @cached_property
    def _slopes(self) -> Slopes:
        objective = self.family.objective(self.sample, self.link, self.model.terms[0].local_mean)
        return objective(self.link)

    @cached_property
    def equations(self) -> Equations:
        if self.family.is_linear or self.working.weights is self.model.working.weights:
            return self.model.equations
        return Equations(self.model.columns, self.working.weights, self._slopes.baseline)

    @cached_property
    def totals(self) -> tuple[Floats, float]:
        """Xᵀ W z within any absorbed levels, and the size of z, which sets their rounding."""
        working, equations, solution = self.working, self.equations, self.state.solution
        left = equations.gradient(working.weights * (working.y - solution.link))[0]
        size = float(np.sqrt(working.weights @ np.square(working.y)))
        return left + equations.information @ solution.coefficients, size

    @cached_property
    def hat(self) -> Floats:
        """The M for which X M Xᵀ W is the hat matrix, within any absorbed levels."""
        return self.equations.inverse(self.model.chosen)

    @cached_property
    def kernels(self) -> Floats:
        """From the totals Xᵀ W z to the coefficients."""
        if not self.state.generous:
            return self.hat
        own = slice(1, len(self.model.linear))
        coefficients = self.equations.inverse(self.model.generous)[own]
        found = self.equations.inverse(self.model.smooths_only)
        found -= found @ self.equations.information[:, own] @ coefficients
        found[own] = coefficients
        return found

    @cached_property
    def column_edf(self) -> Floats:
        return np.einsum("ij,ji->i", self.hat, self.equations.information)

    @property
    def smooth_edf(self) -> list[float]:
        """Each smooth's share of the trace, without the constant."""
        return [float(self.column_edf[place].sum()) for place in self.model.columns.places]

    @cached_property
    def is_certain(self) -> Mask:
        """The rows whose outcome the fit puts beyond doubt."""
        is_extreme = self.family.resolvable(self.link, self.sample.total_weight / 2) != self.link
        # A row whose outcome defies such a fit has a huge working residual.
        return is_extreme & (np.abs(self.linear.resid) < 2)

    @cached_property
    def unbounded(self) -> Mask:
        """The `params` that grow without end, because their terms separate the outcomes."""
        if not self.family.has_own_scale:
            return np.zeros(len(self.params), bool)
        covariance = self.hat / self.working.unit
        return self.equations.baseline.unbounded(self.model.columns, self.is_certain, covariance)

    @cached_property
    def linear(self) -> _Linearised:
        return _Linearised(self)

    @cached_property
    def freedom(self) -> Freedom:
        return Freedom(self.linear)

    @cached_property
    def statistics(self) -> Statistics:
        return self.family.statistics(self)

    @property
    def robustness(self) -> Floats | None:
        return self.family.robustness(self.sample, self.link, local_mean(self.model.terms))

    def resolvable(self, values: Floats) -> Floats:
        return self.family.resolvable(values, self.sample.total_weight)


class _Linearised(Linearised):
    def __init__(self, fit: AdditiveFit) -> None:
        self.fit, working = fit, fit.working
        self.weights, self.response, self.unit = working.weights, working.y, working.unit

    @cached_property
    def resid(self) -> Floats:
        return self.response - self.fit.link

    @cached_property
    def leverage(self) -> Floats:
        equations, levels = self.fit.equations, self.fit.model.linear.levels
        found = equations.within.diagonal(self.fit.hat)
        if levels is not None:
            found += 1 / equations.level_weights[levels]
        return np.clip(self.weights * found, 0, 1)

    @cached_property
    def edf(self) -> float:
        return sum(self.fit.smooth_edf) + len(self.fit.params)
