"""Responses that are complete on the same rows, fitted alongside one ordinary fit of those rows.

Each gets the very fit that it would get alone. One that cannot get it here is left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from loesskit.analysis.evaluate import evaluate
from loesskit.analysis.fitted import Analysis
from loesskit.arrays import Floats, Index
from loesskit.design.predictors import Query
from loesskit.engine.parallel import chunks
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import LocalModel
from loesskit.fitting import for_pilot
from loesskit.fitting.automatic.search import Choice, choose_windows, first_binning
from loesskit.fitting.automatic.ties import site_discount, with_ties
from loesskit.fitting.selection.edf import equivalent_span
from loesskit.inference.comparison import NULLS, LackOfFit, polynomial_nulls
from loesskit.linear.fit import LinearFit
from loesskit.noise import Noise
from loesskit.noise.variance import Variance
from loesskit.progress import counting
from loesskit.settings import SIZE_OPTIONS

# Options under which a least-squares fit is one linear smoother. With others, no work is shared.
LINEAR_OPTIONS = frozenset(
    {*SIZE_OPTIONS, "degree", "kernel", "weights", "weight_type"}
    | {"cluster", "errors", "surface", "cell", "normalize", "parametric", "drop_square"}
    | {"metric", "metric_params", "feature_weights", "missing", "breaks"}
)
# Fewer responses are searched sooner one by one.
FEWEST_SEARCHED = 4
# The most responses, and the most of their numbers, that one step of a search takes.
STEP_RESPONSES, STEP_NUMBERS = 1000, 2**21
# The most loadings that one step of a test forms.
STEP_LOADINGS = 2**20
COUNTED_RESPONSES = 32
CENTRE_ROWS = 15


def share(leader: Analysis, values: Floats) -> ResponseBlock | None:
    """A block of `values`, (responses, the caller's rows), if they can share the leader's work."""
    settings = leader.settings
    if settings.given.keys() - LINEAR_OPTIONS or settings.criterion or settings.learns:
        return None
    if not settings.is_automatic:
        # A surface that was refined to a tolerance has followed its own response.
        return ResponseBlock(leader, values) if leader.curve.error is None else None
    searchable = leader.fit.varies and len(values) >= FEWEST_SEARCHED
    return SearchedBlock(leader, values) if searchable else None


class ResponseBlock:
    """Responses under the `leader`'s own window. Arrays have a row for each response.

    `settled` says which of them have a fit here. `fitted` is on the caller's rows.
    """

    def __init__(self, leader: Analysis, values: Floats) -> None:
        design, sample = leader.design, leader.sample
        rows = sample.order if design.positions is None else design.positions[sample.order]
        self.leader, self.y = leader, values[:, rows]
        # As for one response, a typical value of its own is taken off to save digits.
        some = np.sort(self.y[:, :: max(1, len(rows) // CENTRE_ROWS)], axis=1)
        self.centres = some[:, some.shape[1] // 2, None]
        self.y -= self.centres
        self.settled = np.ones(len(values), bool)
        fitted = leader.unsort(sample.sites.spread(self._fit()))
        if leader.idle_rows:
            idle = np.setdiff1d(np.arange(len(design.y)), sample.order)
            fitted[:, idle] = self._smooth(sample.sites.space.locate(design.x[:, idle]), ())
        fitted += self.centres
        self.fitted = design.expand(fitted)

    @cached_property
    def edf(self) -> Floats:
        return np.full(len(self.y), self.leader.curve.linear.edf)

    @cached_property
    def spans(self) -> Floats:
        return np.full(len(self.y), self.leader.fit.span or np.nan)

    def predict(self, query: Query, derivative: Term, extrapolate: bool) -> Floats | None:
        """The curves at the query's rows, or None if each must be asked by itself."""
        found = evaluate(self.leader, query, derivative, extrapolate)
        values = self._smooth(found.at, derivative) if len(found.at) else self.y[:, :0]
        divisor = np.prod(self.leader.sample.sites.space.divisor[list(derivative)])
        return found.expand(values / divisor if derivative else values + self.centres)

    @cached_property
    def tests(self) -> dict[int, Floats]:
        """F, df and p, of shape (nulls, 3), for those responses whose noise is independent."""
        if len(self.y) < FEWEST_SEARCHED or not self.leader.sample.sites.space.is_line:
            return {}
        first, known = self._searched
        if first is None:
            return {}
        fit, tested = self.leader.fit, list(known)
        test = LackOfFit(fit, first, polynomial_nulls(fit))
        # The variances are on the search's bins. These take them to the test's.
        binning, own = test.estimator.binning, first.binning
        weights = first.noise.residuals.own_masses
        units = np.eye(len(own))
        to_masses = np.array([binning.bins.total(own.spread(unit) * weights) for unit in units])
        to_values = np.array([own.carry(unit, binning.sites.points) for unit in units])
        table = np.full((len(tested), len(NULLS), 3), np.nan)
        for part in _steps(
            len(tested), STEP_LOADINGS // (1 + sum(own.apart.size for own in test.probes))
        ):
            values, df = np.swapaxes([known[k] for k in tested[part]], 0, 1)
            masses = values @ to_masses
            unit = masses.max(axis=1, keepdims=True)
            covariances = partial(_covariances, masses / unit, (1 / df) @ to_values)
            table[part, : len(test.bases)] = test.run(self.y[tested[part]] / unit**0.5, covariances)
        return dict(zip(tested, table))

    @cached_property
    def _searched(self) -> tuple[Choice | None, dict[int, Variance]]:
        """One choice on the first bins, and the variances of all with independent noise there."""
        fit, first, known = self.leader.fit, None, {}
        problem = with_ties(fit.problem if fit.found else for_pilot(fit.problem))
        binning = first_binning(problem)
        for part in _steps(len(self.y), min(STEP_RESPONSES, STEP_NUMBERS // self.y.shape[1])):
            working = replace(problem.sample, y=np.ascontiguousarray(self.y[part]))
            for k, choice in choose_windows(problem, working, binning):
                noise = choice.noise
                is_plain = type(noise) is Noise and not (noise.is_dependent or noise.is_sandwich)
                if is_plain and choice.binning is binning:
                    first, known[part.start + k] = first or choice, noise.residuals.variance
                self._note(part.start + k, choice)
        return first, known

    def _note(self, k: int, choice: Choice) -> None:
        """Keep what is needed of a choice. Thousands of whole ones would be too large."""

    def _totals(self, which: Index = slice(None)) -> Floats:
        sample, y = self.leader.sample, self.y[which]
        return sample.sites.total(y if sample.is_unweighted else y * sample.weights)

    def _fit(self) -> Floats:
        """The curves at the sites."""
        return self.leader.curve.smoother.smooth(self._totals()).values

    def _smooth(self, at: Points, derivative: Term) -> Floats:
        return self.leader.curve.smoother.smooth(self._totals(), at, derivative).values


class SearchedBlock(ResponseBlock):
    """Responses that each have an automatic window of their own along one predictor."""

    @cached_property
    def edf(self) -> Floats:
        return self._each(lambda k: self._linear(k).edf)

    @cached_property
    def spans(self) -> Floats:
        return self._each(lambda k: equivalent_span(self.leader.fit.problem, self._linear(k)))

    def predict(self, query: Query, derivative: Term, extrapolate: bool) -> Floats | None:
        # Where a curve is supported depends on its own window.
        return super().predict(query, derivative, True) if extrapolate else None

    def _note(self, k: int, choice: Choice) -> None:
        if site_discount(choice.noise) is None:  # Otherwise it has other weights.
            self._models[k] = choice.model

    def _fit(self) -> Floats:
        self._models: dict[int, LocalModel] = {}
        self._searched  # noqa: B018
        self.settled[:] = False
        points = self.leader.sample.sites.points

        def fit(k: int) -> Floats:
            found = self._linear(k).predict(points)
            self.settled[k] = not found.status.any()  # If thin, its own fit gives the warning.
            return found.values[0]

        return self._each(fit, len(points))

    def _smooth(self, at: Points, derivative: Term) -> Floats:
        return self._each(lambda k: self._linear(k).predict(at, derivative).values[0], len(at))

    def _each(self, figure: Callable[[int], Floats | float], *shape: int) -> Floats:
        """A figure of this shape for each response, or NaN where it has no window here."""
        found, which = np.full((len(self.y), *shape), np.nan), list(self._models)
        # Each is many small calls, so threads would only contend for the interpreter.
        for part in _steps(len(which), COUNTED_RESPONSES):
            for k in which[part]:
                found[k] = figure(k)
        return found

    def _linear(self, k: int) -> LinearFit:
        problem = self.leader.fit.problem
        sample = problem.sample
        return LinearFit(problem.smoother(self._models[k]), sample.weights, self.y[k], sample.unit)


def _covariances(masses: Floats, inverse_df: Floats, kernels: Floats) -> tuple[Floats, Floats]:
    """Those of independent noise, given its variances and their freedom, (responses, bins)."""
    squares = np.square(kernels).mT
    df = (masses @ squares + 1e-300) / ((masses * inverse_df) @ squares + 1e-300)
    # The product is most of the work, and a test needs few digits.
    size = np.abs(kernels).max() or 1.0
    rough = (kernels / size).astype(np.float32)
    weighted = rough[:, None] * masses[:, None].astype(np.float32)
    products = weighted.reshape(len(rough), -1, rough.shape[2]) @ rough.mT
    return products.reshape(*df.shape, -1).astype(float) * size**2, df


def _steps(responses: int, size: int) -> Iterator[slice]:
    """The responses in parts, on the bar. They go in turn, since BLAS has threads of its own."""
    with counting("columns", responses) as advance:
        for part in chunks(responses, size):
            yield part
            advance(part.stop - part.start)
