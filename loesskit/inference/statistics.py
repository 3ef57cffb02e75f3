"""The figures that describe a whole fit: its residual scale, its criteria and its R²."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.errors import LoessError
from loesskit.fitting import Fit
from loesskit.fitting.criteria import Scores
from loesskit.fitting.curves import LikelihoodCurve
from loesskit.fitting.curves.likelihood import DevianceScores
from loesskit.fitting.selection.judges import NeighborJudge
from loesskit.inference.freedom import Freedom


@dataclass(frozen=True, eq=False)
class Statistics:
    """Those of least squares. A robust fit's are the same, of its pseudovalues."""

    fit: Fit

    @cached_property
    def freedom(self) -> Freedom:
        return Freedom(self.fit.curve.linear)

    @property
    def ssr(self) -> float:
        return self.fit.curve.scores.loss

    @property
    def deviance(self) -> float:
        return self.ssr

    @property
    def scale(self) -> float:
        """The variance of an error of weight one, or NaN if the fit leaves nothing to tell it."""
        return self.ssr / self.freedom.delta1 if self.freedom.delta1 else np.nan

    @property
    def scale_df(self) -> float:
        """The degrees of freedom of `scale`."""
        return self.freedom.df_resid

    @property
    def scores(self) -> Scores | DevianceScores:
        return self.fit.curve.scores

    @cached_property
    def loocv(self) -> float:
        problem, size = self.fit.problem, self.fit.size
        if problem.settings.preset == "knn" and size.value < len(problem.sample):
            return NeighborJudge(problem, "loocv").trial(size.value).score
        return self.fit.curve.scores.loocv

    @cached_property
    def null_deviance(self) -> float:
        linear = self.fit.curve.linear
        centred = linear.response - np.average(linear.response, weights=linear.weights)
        return linear.unit * float(linear.weights @ np.square(centred))

    @property
    def rsquared(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance else 1.0

    @property
    def pearson(self) -> Floats:
        """Residuals, scaled so that their errors all have the variance `scale`."""
        sample, curve = self.fit.problem.sample, self.fit.curve
        resid = sample.resid(curve.estimates.values[0])
        return np.sqrt(sample.unit * sample.weights) * resid

    def require_scale(self, purpose: str) -> float:
        if np.isnan(self.scale):
            raise LoessError(
                f"{purpose} cannot be given: the fit passes through all {len(self.pearson):,} "
                "rows, which leaves no residual degrees of freedom to measure the noise. Use a "
                "wider window or a lower degree."
            )
        return self.scale


class LikelihoodStatistics(Statistics):
    """The scale is the dispersion, and R² is the share of the deviance explained."""

    @property
    def _curve(self) -> LikelihoodCurve:
        assert isinstance(self.fit.curve, LikelihoodCurve)
        return self.fit.curve

    @cached_property
    def ssr(self) -> float:
        sample, curve = self.fit.problem.sample, self._curve
        resid = sample.resid(curve.mean(curve.estimates.values[0]))
        return sample.unit * float(sample.weights @ np.square(resid))

    @property
    def deviance(self) -> float:
        return self._curve.deviance

    @property
    def scale(self) -> float:
        return self._curve.dispersion

    @property
    def scale_df(self) -> float:
        known = self._curve.name != "gamma" and self.scale == 1
        return np.inf if known else max(1.0, len(self.fit.problem.sample) - self.freedom.edf)

    @property
    def scores(self) -> DevianceScores:
        return self._curve.scores_at(self.scale)

    @property
    def loocv(self) -> float:
        return self._curve.loocv

    @cached_property
    def null_deviance(self) -> float:
        sample, curve = self.fit.problem.sample, self._curve
        if not np.ptp(sample.y):
            return 0.0
        mean = np.average(sample.y, weights=sample.weights) / curve.level
        return curve.deviance_of(np.full(len(sample), curve.family.link(mean)))

    @property
    def pearson(self) -> Floats:
        return self._curve.pearson


def statistics_of(fit: Fit) -> Statistics:
    return (LikelihoodStatistics if isinstance(fit.curve, LikelihoodCurve) else Statistics)(fit)
