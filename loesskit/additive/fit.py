"""An additive fit: the converged equations, and one exact pass of the engine for each smooth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loesskit.additive.columns import LinearPart
from loesskit.additive.identify import trend_limit
from loesskit.additive.scoring import State, fit_terms
from loesskit.additive.terms import Term, places
from loesskit.arrays import Floats
from loesskit.errors import LoessError, count
from loesskit.families import Family
from loesskit.families.likelihood import Likelihood
from loesskit.families.quantile import Quantile
from loesskit.fitting import Fit
from loesskit.fitting.problem import Problem
from loesskit.fitting.sizes import Size
from loesskit.fitting.surface import make_curve
from loesskit.inference.monotone import Monotone
from loesskit.linear.sample import Sample

# With more rows, the solution on the bins gives the same deviance to about five digits. The exact
# pass then waits until a fitted value or a curve is asked for.
EXACT_ROWS = 50_000


def fit_additive(
    names: Sequence[str],
    problems: Sequence[Problem],
    sizes: Sequence[Size | None],
    linear: LinearPart,
) -> "AdditiveFit":
    """Each smooth has a name, a problem and perhaps a size. `linear` has the first's order."""
    order = problems[0].sample.order
    needed = len(linear) + sum(len(problem.terms) - 1 for problem in problems) + 2
    if len(order) < needed:
        raise LoessError(
            f"There are only {len(order):,} rows, but {count(len(linear), 'coefficient')} and "
            f"{count(len(problems), 'smooth')} need at least {needed:,}. Leave out some terms."
        )
    limit, own = (len(order) - len(linear)) / (2 + len(problems)), places(order)
    terms = [
        Term(
            name,
            p,
            size,
            min(limit, trend_limit(p, problems)),
            own[p.sample.order],
            places(p.sample.order)[order],
        )
        for name, p, size in zip(names, problems, sizes)
    ]
    return AdditiveFit(fit_terms(terms, linear))


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """Arrays are by row in the first smooth's order, and on the link scale unless they say so.

    Each smooth has a mean of zero over the rows, weighted as the caller weighted them.
    """

    state: State

    @cached_property
    def terms(self) -> list[Term]:
        return [window.term for window in self.state.system.windows]

    @property
    def sample(self) -> Sample:
        return self.terms[0].problem.sample

    @property
    def family(self) -> Family:
        return self.terms[0].problem.family

    @property
    def linear(self) -> LinearPart:
        return self.state.system.columns.linear

    @cached_property
    def shares(self) -> Floats:
        """Each row's share in a mean over the rows."""
        return self.sample.weights / self.sample.weights.sum()

    @cached_property
    def column_means(self) -> Floats:
        return self.state.system.columns.totals(self.shares)

    @cached_property
    def smooths(self) -> list[Fit]:
        """Each smooth as an ordinary fit to its partial residuals, less `levels`."""
        state, fits, resid = self.state, [], self.state.resid
        for window, own in zip(state.system.windows, state.solution.smooths):
            assert window.fit is not None
            problem = window.term.partial(resid + own, state.working.weights)
            fits.append(
                replace(window.fit, problem=problem, curve=make_curve(problem, window.fit.size))
            )
        return fits

    @cached_property
    def levels(self) -> list[float]:
        """The mean of each of the `smooths`, which its effect leaves out."""
        shares = (t.problem.sample.site_weights / self.sample.weights.sum() for t in self.terms)
        return [float(own @ values) for own, values in zip(shares, self._at_sites)]

    @cached_property
    def _at_sites(self) -> list[Floats]:
        found = []
        for fit in self.smooths:
            values, way = fit.curve.estimates.values[0], fit.problem.settings.monotone
            if way and fit.problem.sample.sites.space.is_line:
                monotone = Monotone(fit.curve, 1 if way == "increasing" else -1)
                values = monotone.carry(monotone.held, fit.problem.sample.sites.points)
            found.append(values)
        return found

    def effect(self, smooth: int) -> Floats:
        """One smooth at the rows."""
        fit = self.smooths[smooth]
        values = fit.problem.sample.sites.spread(self._at_sites[smooth])
        return values[self.terms[smooth].outward] - self.levels[smooth]

    def others(self, smooth: int) -> Floats:
        """The sum of all the other terms at the rows."""
        smooths = sum(self.effect(k) for k in range(len(self.terms)) if k != smooth)
        return self.linear.matrix @ self.coefficients + smooths

    @cached_property
    def coefficients(self) -> Floats:
        """Those of the `linear` part's own columns."""
        found = self.state.solution.coefficients.copy()
        found[0] += sum(self.shares @ own for own in self.state.solution.smooths)
        return found

    @cached_property
    def link(self) -> Floats:
        """The fit from which the noise, the deviance and the residuals' figures are measured."""
        is_held = any(term.problem.settings.monotone for term in self.terms)
        if len(self.sample) > EXACT_ROWS and not is_held:
            return self.state.solution.link
        return self.others(0) + self.effect(0)

    @property
    def origin(self) -> float:
        """What the sample's standardising took from the link."""
        return self.sample.centre + float(np.log(self.sample.level))

    def mean(self, link: Floats) -> Floats:
        """From the link scale to the response's."""
        return self.sample.centre + self.sample.level * self.family.link.inverse(link)

    def mean_slope(self, link: Floats) -> Floats:
        return self.sample.level / self.family.link.deriv(self.family.link.inverse(link))

    @property
    def edf(self) -> float:
        return float(self.state.system.edf.sum()) + len(self.linear)

    @property
    def df_resid(self) -> float:
        return max(len(self.sample) - self.edf, 1.0)

    def understatement(self, smooth: int) -> float:
        """How far one smooth's own estimate of the variance is short, for the others' edf."""
        return (len(self.sample) - 1 - float(self.state.system.edf[smooth])) / self.df_resid

    @cached_property
    def resid(self) -> Floats:
        """The working residuals, which for a robust fit are those of its pseudovalues."""
        return self.state.working.y - self.link

    @property
    def pearson(self) -> Floats:
        working = self.state.working
        resid = self.resid if self.family.link.ratio else self.sample.y - self.link
        weights = working.weights if self.family.link.ratio else self.sample.weights
        return np.sqrt(working.unit * weights) * resid

    @cached_property
    def deviance(self) -> float:
        if isinstance(self.family, Quantile):
            loss = self.family.loss(self.sample.y - self.link)
            return self.sample.total_weight * float(self.shares @ loss)
        return self._deviance(self.family.link.inverse(self.link))

    @cached_property
    def null_deviance(self) -> float:
        if isinstance(self.family, Quantile):
            return self.sample.total_weight * self.family.least_loss(self.sample)
        if not np.ptp(response := self._response):
            return 0.0
        return self._deviance(np.full(len(response), self.shares @ response))

    @property
    def rsquared(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance else 1.0

    @cached_property
    def scale(self) -> float:
        if not isinstance(self.family, Likelihood):
            return self._deviance(self.link) / self.df_resid
        return self.family.dispersion(self.sample, self.state.working, self.resid, self.edf)

    @property
    def _response(self) -> Floats:
        return self.sample.y if self.family.link.ratio else self.state.working.y

    def _deviance(self, mean: Floats) -> float:
        family, y = self.family, self._response
        each = family.deviance(y, mean) if isinstance(family, Likelihood) else np.square(y - mean)
        return max(self.sample.unit * float(self.sample.weights @ each), 0.0)
