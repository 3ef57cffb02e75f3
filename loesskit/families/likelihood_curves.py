"""The two curves of a likelihood family: a model in every window, or one step of local scoring."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.likelihood import LocalLikelihood
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.surface import Interpolated
from loesskit.engine.terms import Term
from loesskit.engine.windows import typical_share
from loesskit.families.gaussian import Curve
from loesskit.linear import criteria
from loesskit.linear.fit import LinearFit
from loesskit.linear.sample import Sample

if TYPE_CHECKING:
    from loesskit.families.likelihood import Likelihood

# Each count moves this far towards the overall mean. That keeps the maximum finite in a window of
# zeros or with complete separation, and changes no other fit visibly.
SHRINKAGE = 1e-8


@dataclass(frozen=True)
class DevianceScores:
    """The criteria of a likelihood fit. With an unknown `dispersion` they are the usual ratios."""

    loss: float
    rows: int
    edf: float
    dispersion: float | None
    loocv: float

    @property
    def gcv(self) -> float:
        if self.dispersion is None:
            return criteria.gcv(self.loss, self.rows, self.edf)
        return self.loss / self.dispersion + 2 * self.edf

    @property
    def aicc(self) -> float:
        if self.dispersion is None:
            return criteria.aicc(self.loss, self.rows, self.edf)
        left = self.rows - self.edf - 1
        return self.loss / self.dispersion + 2 * self.edf * self.rows / left if left > 0 else np.inf


@dataclass(eq=False)
class LikelihoodCurve(Curve):
    """Local likelihood: a generalised linear model in every window.

    Its scale is the dispersion, and its R² the share of the deviance explained.
    """

    family: "Likelihood"

    @cached_property
    def estimates(self) -> Estimates:
        return self.predict(self.sample.sites.points)

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        if exact or derivative or not isinstance(self.smoother, Interpolated):
            return Estimates(*self._local.fit(at, [derivative]))
        return self.smoother.grid.interpolate(
            *self._vertices, at, lambda rest: self.predict(rest, exact=True)
        )

    def mean(self, values: Floats) -> Floats:
        return self.sample.level * self.family.link.inverse(values)

    def mean_slope(self, values: Floats) -> Floats:
        link = self.family.link
        return self.sample.level / link.deriv(link.inverse(self.resolvable(values)))

    def resolvable(self, values: Floats) -> Floats:
        return self.family.resolvable(values, self._window_weight)

    @cached_property
    def linear(self) -> LinearFit:
        """The last step of Fisher scoring: the working response under the working weights."""
        return self._linear_fit(self._working)

    @cached_property
    def scores(self) -> DevianceScores:
        known = self.scale if self.family.has_own_scale else None
        whole = self.linear.leverage.max() > criteria.FULL_LEVERAGE
        loocv = np.inf if whole else self._deviance(self._left_out) / self._prior_weight
        return DevianceScores(self.deviance, len(self.sample), self.linear.edf, known, loocv)

    @cached_property
    def ssr(self) -> float:
        sample = self.sample
        resid = sample.response - self.mean(self._link)
        return self._prior_weight * float(np.average(np.square(resid), weights=sample.weights))

    @cached_property
    def deviance(self) -> float:
        return self._deviance(self._link)

    @cached_property
    def null_deviance(self) -> float:
        sample = self.sample
        mean = np.full(len(sample), np.average(sample.y, weights=sample.weights))
        return self._deviance(self.family.link(mean)) if np.ptp(sample.y) else 0.0

    @cached_property
    def scale(self) -> float:
        return self.family.dispersion(self.sample, self._working, self._resid, self.linear.edf)

    @property
    def scale_df(self) -> float:
        return np.inf if self.scale == 1 else max(1.0, len(self.sample) - self.linear.edf)

    @property
    def pearson(self) -> Floats:
        return np.sqrt(self.sample.unit * self._working.weights) * self._resid

    @property
    def left_out_resid(self) -> Floats:
        resid = self.sample.response - self.mean(self._left_out)
        return np.where(np.isnan(self.pull), np.nan, resid)

    def mean_loss(self, by_site: Floats) -> float:
        return self._deviance(self.sample.sites.spread(by_site)) / self._prior_weight

    def _deviance(self, link: Floats) -> float:
        each = self.family.deviance(self.sample.y, self.family.link.inverse(link))
        return float(np.maximum(self.sample.unit * (self.sample.weights @ each), 0))

    def _linear_fit(self, working: Sample) -> LinearFit:
        smoother = self.smoother.on(working.sites, working.site_weights)
        return LinearFit(smoother, working.weights, working.y, working.unit)

    @property
    def _link(self) -> Floats:
        return np.asarray(self.sample.sites.spread(self.estimates.values[0]))

    @cached_property
    def _working(self) -> Sample:
        return self.family.linearise(self.sample, self.resolvable(self._link), None)

    @property
    def _resid(self) -> Floats:
        return self._working.y - self.resolvable(self._link)

    @property
    def _left_out(self) -> Floats:
        """The linear predictor at each row without that row, by one step of Fisher scoring."""
        leverage = np.minimum(self.linear.leverage, criteria.FULL_LEVERAGE)
        return self._link - leverage / (1 - leverage) * self._resid

    @property
    def _prior_weight(self) -> float:
        """The total weight in the caller's units, before a count was scaled."""
        return self.sample.total_weight / (self.sample.level if self.family.takes_exposure else 1)

    @cached_property
    def _window_weight(self) -> float:
        share = typical_share(self.sample.sites, self.smoother.model)
        return min(1.0, share) * self.sample.total_weight

    @cached_property
    def _local(self) -> LocalLikelihood:
        sample, y = self.sample, self.sample.y
        if not np.all(y > 0) or y.max() == 1:
            y = y + SHRINKAGE * (self.family.overall(sample) - y)
        totals = sample.sites.total(sample.weights * y)
        return LocalLikelihood(self.smoother.exact, totals, self.family)

    @cached_property
    def _vertices(self) -> tuple[Floats, Ints]:
        assert isinstance(self.smoother, Interpolated)
        values, status = self._local.fit(self.smoother.grid.vertices, self.smoother.grid.carried)
        return values[:, None], status


@dataclass(eq=False)
class ScoredCurve(LikelihoodCurve):
    """Local scoring: least squares on the working response of `start`, a curve that has converged.

    Each window solves the score equations linearised about the curve, where local likelihood
    linearises about the window's own polynomial. One pass over the rows is then enough.
    """

    start: Floats = field(kw_only=True)

    @cached_property
    def linear(self) -> LinearFit:
        return self._linear_fit(self.family.linearise(self.sample, self.start, None))

    @property
    def estimates(self) -> Estimates:
        return self.linear.estimates

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        return self.linear.predict(at, derivative, exact)
