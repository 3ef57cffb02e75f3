"""The two kinds of interval around a curve, on the link scale.

The classical interval takes the fit to be unbiased and the errors to be independent, with one
variance. The corrected one takes its standard error from the noise model, and allows for bias.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.fitting import Fit
from loesskit.inference.bias import bias_allowance
from loesskit.inference.multipliers import multiplier
from loesskit.inference.observations import new_row_limits
from loesskit.inference.propagation import Estimator

# At the 95% level, the square of t's quantile is about 1 + T_EXCESS/df times the normal's.
T_EXCESS = 2.7
# The allowances take a curve's error up to this share of the range of y.
MOST_ERROR = 0.35


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """How far off the curve's `values` at some points may be. This is the corrected kind."""

    fit: Fit
    at: Points
    derivative: Term
    values: Floats

    # A whole curve is left where its bias peaks, which the mean square understates by about this.
    peak: ClassVar[float] = 1.2

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator.of(self.fit)

    @property
    def se(self) -> Floats:
        return self._errors[1]

    @property
    def df(self) -> Floats | float:
        return self._errors[2]

    @cached_property
    def allowance(self) -> Floats | float:
        """The root mean squared error, bias included, in standard errors."""
        allowance = bias_allowance(self.fit, self.estimator, self.at, self.derivative)
        if not self.estimator.noise.is_sandwich:
            return allowance
        # A sandwich's few degrees of freedom widen the band, but say nothing about the bias.
        return np.sqrt(1 + (np.square(allowance) - 1) / (1 + T_EXCESS / self.df))

    @property
    def bias(self) -> Floats:
        """The size of the bias that the allowance stands for."""
        return self.se * np.sqrt(np.square(self.allowance) - 1)

    @property
    def anchor(self) -> Floats:
        """The values at which the link's slope turns `se` into the response's units."""
        return self._errors[0]

    def limits(self, alpha: float, length: float = 0.0) -> Floats:
        """The lower and the upper limit, at each point or along a path of this `length`."""
        curve, peak = self.fit.curve, self.peak if length else 1.0
        half = peak * multiplier(alpha, self.df, length) * self.allowance * self.se
        if self.derivative:
            return np.array([self.values - half, self.values + half])
        if not curve.family.link.ratio:
            # Doubt about the bias or the variance never amounts to more than the scatter of y.
            most = np.maximum(MOST_ERROR * np.ptp(curve.sample.y), self.se)
            df = max(len(curve.sample) - curve.linear.edf, 1)
            half = np.minimum(half, peak * multiplier(alpha, df, length) * most)
        return curve.family.limits(curve.sample, self.values, self._errors[0], half)

    def propagate(self, kernels: Floats) -> tuple[Floats, Floats | float]:
        """The loadings and the degrees of freedom of estimates with these equivalent kernels."""
        return self.estimator.propagation(kernels)

    def tube_length(self) -> float:
        return self.estimator.tube_length(self.at, self.derivative)

    def observation(self, level: float, weights: Floats | None) -> Floats:
        """The limits for a new row of the given weights, or else of a typical weight."""
        error = multiplier(1 - level, self.df) * self.allowance * self.se
        below, above = new_row_limits(self.fit, self.at, weights, level)
        return np.array(
            [self.values - np.hypot(below, error), self.values + np.hypot(above, error)]
        )

    @cached_property
    def _errors(self) -> Floats:
        return self.estimator.errors(self.at, self.derivative)


class Sandwich(Uncertainty):
    """The classical interval where its one variance would be wrong by design: no bias allowed."""

    peak = 1.0

    @cached_property
    def allowance(self) -> float:
        return 1.0


class Classical(Sandwich):
    """R's interval."""

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator.of(self.fit, plain=True)

    @cached_property
    def se(self) -> Floats:
        linear = self.fit.curve.linear
        smoother = linear.smoother
        if self.derivative and self.fit.varies:  # Its kernels have no running sums.
            norm = self._errors[1]
        elif self.derivative:
            (norm,) = smoother.exact.norms(smoother.weights[None], [2], self.at, self.derivative)
        else:
            norm = np.sqrt(smoother.variance(smoother.weights, self.at))
        return np.sqrt(self.fit.curve.scale / linear.unit) * norm

    @property
    def df(self) -> float:
        return self.fit.curve.scale_df

    @property
    def anchor(self) -> Floats:
        return self.values

    def limits(self, alpha: float, length: float = 0.0) -> Floats:
        values, half = self.values, multiplier(alpha, self.df, length) * self.se
        centre = values if self.derivative else self.fit.curve.resolvable(values)
        # Where the fit is all but certain, the band runs on to certainty.
        return np.array([np.minimum(centre - half, values), np.maximum(centre + half, values)])

    def propagate(self, kernels: Floats) -> tuple[Floats, float]:
        curve = self.fit.curve
        return np.sqrt(curve.scale / curve.linear.unit) * super().propagate(kernels)[0], self.df

    def observation(self, level: float, weights: Floats | None) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):  # No weight, no precision.
            noise = np.sqrt(np.divide(self.fit.curve.scale, 1.0 if weights is None else weights))
        half = multiplier(1 - level, self.df) * np.hypot(self.se, noise)
        return np.array([self.values - half, self.values + half])


def unit_rows(rows: Floats) -> Floats:
    """Each row scaled to length one, by way of its largest entry so that nothing overflows."""
    rows = rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


METHODS = ("corrected", "classical")


def uncertainty(fit: Fit, method: str, at: Points, derivative: Term, values: Floats) -> Uncertainty:
    classical = Sandwich if fit.problem.is_designed else Classical
    kind = Uncertainty if method == "corrected" else classical
    return kind(fit, at, derivative, values)
