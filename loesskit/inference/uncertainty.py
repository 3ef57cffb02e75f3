"""One smooth's values as estimates, on the link scale, by either method.

The classical method takes the fit to be unbiased, and the errors to be independent with one
variance. The corrected one takes the errors from the noise model, and allows for bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Ints, Recomputed, expand, ramp
from loesskit.engine.space import Points, select
from loesskit.engine.terms import Term
from loesskit.fitting import Fit
from loesskit.inference.bias import Bias
from loesskit.inference.estimate import Errors, Estimate, Part, Source
from loesskit.inference.propagation import Estimator
from loesskit.noise import Noise

METHODS = ("corrected", "classical")


@dataclass(frozen=True, eq=False)
class Uncertainty(Recomputed):
    """The corrected method."""

    fit: Fit
    estimator: Estimator

    def estimate(self, x: Floats, values: Floats, derivative: Term = ()) -> Estimate:
        """The curve's `values` at the predictors `x`, or its derivative in the sites' units."""

        def parts(which: Ints) -> list[Part]:
            at = self._points(x, which)
            kernels = self.estimator.kernels(at, derivative)
            return [Part(self.source, kernels, self.bias(at, derivative))]

        return Estimate(values, values if derivative else self._centres(x, values), parts)

    def bias(self, at: Points, derivative: Term = ()) -> Floats:
        if self.fit.varies:
            return self._bias(at, derivative)
        # A surface's slopes are its local polynomials', so they are judged as another window's are.
        # That adds a first shock, the distance from the automatic fit, which for values is zero.
        if self.fit.found and not derivative:
            return np.pad(self._bias(at), [(0, 0), (1, 0)])
        return self._bias.of_other(self.estimator, at, derivative)

    @cached_property
    def source(self) -> Source:
        clusters = self.fit.problem.sample.clusters
        return Source(self.estimator.propagation, None if clusters is None else np.unique(clusters))

    @cached_property
    def _bias(self) -> Bias:
        pilot, own = self.fit.pilot, self.estimator
        if not self.fit.found or own.noise is not pilot.choice.noise:
            own = Estimator.chosen(pilot.choice)
        return Bias(pilot, own)

    def _centres(self, x: Floats, values: Floats) -> Floats:
        """Where there are no events the fit runs off, but least squares from the pilot does not."""
        family, sample = self.fit.problem.family, self.fit.problem.sample
        if family.has_own_scale and not self.fit.found:
            known, own = np.flatnonzero(~np.isnan(values)), self.estimator
            found = own.smoother.smooth(own.totals[None], self._points(x, known)).values[0]
            values = expand(found, known, len(values))
        centres = family.resolvable(values, sample.total_weight)
        if len(moved := np.flatnonzero(np.abs(centres - values) > 0)):
            # A value that rests on a few events elsewhere needs no such care, however low it is.
            smoother = self.estimator.smoother
            variance = smoother.variance(smoother.weights, self._points(x, moved))
            events = self.fit.pilot.working.unit / (variance + 1e-300)
            centres[moved] += (values - centres)[moved] * ramp(np.nan_to_num(events - 1) / 2)
        return centres

    def _points(self, x: Floats, which: Ints) -> Points:
        return self.fit.problem.sample.sites.space.locate(select(x, which))


class WithoutBias(Uncertainty):
    """The classical method where the study's design rules out one variance: a sandwich alone."""

    def bias(self, at: Points, derivative: Term = ()) -> Floats:
        return np.empty((len(at), 0))


class Classical(WithoutBias):
    """R's method. Its estimator's noise has the variance one."""

    def estimate(self, x: Floats, values: Floats, derivative: Term = ()) -> Estimate:
        found, known = super().estimate(x, values, derivative), np.flatnonzero(~np.isnan(values))
        linear = self.fit.curve.linear

        def exact() -> Errors:
            at, smoother = self._points(x, known), linear.smoother
            if derivative:
                (norm,) = smoother.exact.norms(smoother.weights[None], [2], at, derivative)
            else:
                norm = np.sqrt(smoother.variance(smoother.weights, at))
            se = expand(self._deviation * norm, known, len(values))
            return Errors(se, np.full(len(se), self.fit.curve.statistics.scale_df), 0 * se)

        # The derivative of a window that varies has no running sums, so it is left to the bins.
        # So is a fit whose weights are not the rows' precisions.
        is_discounted = self.fit.curve.sample.discount is not None
        if not len(known) or is_discounted or (derivative and self.fit.varies):
            return found
        return Estimate(values, found.centres, found.parts, exact)

    @cached_property
    def source(self) -> Source:
        return Source(self._propagate)

    def _propagate(self, kernels: Floats) -> tuple[Floats, Floats]:
        df = np.full(len(kernels), self.fit.curve.statistics.scale_df)
        return self._deviation * self.estimator.propagation(kernels)[0], df

    @property
    def _deviation(self) -> float:
        return float(np.sqrt(self.fit.curve.statistics.scale / self.fit.curve.linear.unit))

    def _centres(self, x: Floats, values: Floats) -> Floats:
        return self.fit.curve.resolvable(values)


def uncertainty(fit: Fit, method: str, compared: Sequence[Noise] = ()) -> Uncertainty:
    """In a comparison of groups, `compared` holds the noise of them all."""
    if method == "classical" and not fit.problem.is_designed:
        return Classical(fit, Estimator.of(fit, plain=True))
    own = Estimator.of(fit)
    own = replace(own, noise=own.noise.beside(compared)) if compared else own
    return (Uncertainty if method == "corrected" else WithoutBias)(fit, own)
