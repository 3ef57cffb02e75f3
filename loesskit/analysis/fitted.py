"""A fit together with its design: where the core's sorted rows become the caller's."""

from functools import cached_property

import numpy as np
import pandas as pd

from loesskit.analysis.prepare import make_problem
from loesskit.analysis.rows import weight_type
from loesskit.analysis.sizes import SizeUnits, given_size, warn_of_thin
from loesskit.analysis.units import DIFFERENCES, LEVELS, as_response
from loesskit.arrays import Floats, Ints
from loesskit.design.frame import Design
from loesskit.engine.space import select
from loesskit.errors import LoessError
from loesskit.fitting import Fit, fit
from loesskit.fitting.learn import learn_distance
from loesskit.inference.comparison import FTest, against_polynomials
from loesskit.inference.confusion import confusion
from loesskit.inference.monotone import Monotone
from loesskit.inference.support import Support
from loesskit.noise import Noise
from loesskit.progress import long_job
from loesskit.settings import Settings


def analyse(design: Design, settings: Settings) -> "Analysis":
    """Settle the distance and the window, and fit the curve at the data."""
    with long_job("Fitting", settings.progress):
        problem = make_problem(design, settings)
        if settings.learns:
            problem = make_problem(design, settings, learn_distance(problem))
        return Analysis(design, fit(problem, given_size(design, problem)))


class Analysis:
    """Making one fits the curve at the data, and warns of any trouble there."""

    def __init__(self, design: Design, fit: Fit) -> None:
        self.design, self.fit = design, fit
        self.curve, self.sample, self.family = fit.curve, fit.problem.sample, fit.problem.family
        self.settings: Settings = fit.problem.settings
        self.units = SizeUnits(design, fit.problem)
        sites, estimates = self.sample.sites, self.curve.estimates
        # The curve at each complete row. A row of zero weight is predicted like a new one.
        self.values = self.unsort(sites.spread(estimates.values))
        at, status, counts = sites.points, estimates.status, sites.counts
        if self.idle_rows:
            absent = np.flatnonzero(np.isnan(self.values[0]))
            others = sites.space.locate(select(design.x, absent))
            found = self.curve.predict(others)
            self.values[:, absent] = found.values
            at = sites.space.points(np.hstack([at.values, others.values]))
            status = np.concatenate([status, found.status])
            counts = np.concatenate([sites.row_counts, np.ones(len(absent))])
        warn_of_thin(self.units, fit.size, at, status, counts)
        if self.monotone:
            self.values[0] = self.monotone.carry(self.monotone.held, sites.space.locate(design.x))

    @cached_property
    def monotone(self) -> Monotone | None:
        if (way := self.settings.monotone) is None:
            return None
        if len(self.design.x) > 1:
            raise LoessError(
                f"monotone={way!r} is for a curve along one predictor, but "
                f"{self.design.predictors.names} make a surface."
            )
        return Monotone(self.curve, 1 if way == "increasing" else -1)

    @cached_property
    def tests(self) -> dict[str, FTest]:
        with long_job("Testing", self.settings.progress):
            return against_polynomials(self.fit)

    @cached_property
    def confusion(self) -> tuple[Ints, float]:
        return confusion(self.fit)

    @cached_property
    def support(self) -> Support:
        return Support(self.sample.sites, self.curve.smoother.model)

    @property
    def row_x(self) -> Floats:
        """The sorted rows' predictors in their own units, or on a cycle their phases."""
        sample = self.sample
        return (
            sample.sites.row_values if self.fit.problem.period else self.design.x[:, sample.order]
        )

    @property
    def noise(self) -> Noise:
        return self.fit.pilot.choice.noise

    @cached_property
    def clusters(self) -> int:
        """How many there are, and zero without `cluster=`."""
        return 0 if self.sample.clusters is None else len(np.unique(self.sample.clusters))

    @property
    def weight_type(self) -> str | None:
        return weight_type(self.design, self.settings, self.family)

    @property
    def surface(self) -> str:
        return "direct" if self.curve.smoother is self.curve.smoother.exact else "interpolate"

    @property
    def feature_weights(self) -> pd.Series | None:
        if self.settings.feature_weights is None:
            return None
        multipliers = self.sample.sites.space.multipliers.copy()
        return pd.Series(multipliers, self.design.predictors.names, name="feature_weights")

    @property
    def path(self) -> pd.DataFrame | None:
        """What the search tried."""
        if self.fit.selection is None:
            return None
        sizes, edf, score = np.array(self.fit.selection.path).T
        return pd.DataFrame(
            {self.fit.size.name: self.units.restore(sizes), "edf": edf, "score": score}
        )

    @property
    def fitted(self) -> Floats:
        mean = self.curve.mean(self.values[0])
        return mean if self.design.exposure is None else mean * self.design.exposure

    @property
    def spread(self) -> float:
        """The residual standard error of a row of the mean weight, in the response's units."""
        return float(np.sqrt(self.curve.scale * len(self.sample) / self.sample.total_weight))

    @property
    def leverage(self) -> Floats:
        """Each complete row's, which for a row that stands for several is their sum."""
        total = np.bincount(self.sample.order, self.curve.linear.leverage, len(self.design.y))
        return total.astype(float, copy=False)

    def unsort(self, by_sorted_row: Floats) -> Floats:
        """One value for each complete row, and NaN where the weight is zero."""
        shape = (*by_sorted_row.shape[:-1], len(self.design.y))
        whole = np.full(shape, np.nan) if self.idle_rows else np.empty(shape)
        for target, source in zip(np.atleast_2d(whole), np.atleast_2d(by_sorted_row)):
            target[self.sample.order] = source
        return whole

    def series(self, by_row: Floats, name: str) -> pd.Series:
        """A value for each complete row, on the caller's index. The array becomes the Series'."""
        index = self.design.index.view()
        series = pd.Series(self.design.expand(by_row), index, name=name, copy=False)
        return as_response(self.design, series) if name in LEVELS + DIFFERENCES else series

    @cached_property
    def idle_rows(self) -> int:
        """How many complete rows have a weight or an exposure of zero."""
        amounts = [a for a in (self.design.weights, self.design.exposure) if a is not None]
        return int(np.sum(np.logical_or.reduce([a == 0 for a in amounts]))) if amounts else 0
