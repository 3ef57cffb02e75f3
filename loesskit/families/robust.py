"""The robust family: least squares repeated, with Tukey's biweight on each pass's residuals."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.protocol import LinearSmoother
from loesskit.engine.smoother import EMPTY, THIN, Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.families.gaussian import Curve, Family, LocalMean, Objective
from loesskit.linear.fit import LinearFit
from loesskit.linear.sample import Sample

# A typical residual below this share of sd(y) means that the fit is perfect.
PERFECT = 1e-10
# Where most rows are set aside, the fit is still taken to follow this share of a shift in y.
LEAST_SLOPE = 0.25


@dataclass(frozen=True)
class Robust(Family):
    iterations: int = 4

    name: ClassVar = "symmetric"
    is_linear: ClassVar = False
    pools: ClassVar = False
    scale_name: ClassVar = "Residual Scale Estimate"
    explained_name: ClassVar = "R-squared (of pseudovalues)"

    @property
    def label(self) -> str:
        return f"{self.name} (iterations = {self.iterations})"

    def method(self, polynomial: str) -> str:
        passes = f"{self.iterations} iterations"
        return f"robust {polynomial} regression with Tukey's biweight in {passes}"

    def fit(self, sample: Sample, smoother: LinearSmoother, start: Floats | None = None) -> Curve:
        return RobustCurve(self, sample, smoother, iterations=self.iterations)

    def linearise(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Sample:
        """Pseudovalues ψ(r)/ψ′, with ψ′ averaged nearby, since it falls where the noise is wide."""
        resid = sample.y - link
        if self.iterations == 1:
            return sample
        if not (cutoff := _cutoff(np.abs(resid), sample)):
            return replace(sample, y=link)
        squares = np.square(np.minimum(np.abs(resid) / cutoff, 1))
        slope = local_mean((1 - squares) * (1 - 5 * squares), sample.weights)
        slope = np.maximum(slope, LEAST_SLOPE)
        pseudovalues = link + resid * np.square(1 - squares) / slope
        return replace(sample, y=pseudovalues, weights=sample.weights * (slope / slope.mean()))

    def objective(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Objective:
        """Least squares under the biweights of `link`.

        Tukey's own loss is bounded, so beside a penalty it could pay to set every row aside.
        """
        weights = sample.weights * self.robustness(sample, link)
        return super().objective(replace(sample, weights=weights), link, local_mean)

    @property
    def passes(self) -> int:
        return max(self.iterations - 1, 1)

    def robustness(self, sample: Sample, link: Floats) -> Floats:
        size = np.abs(sample.y - link)
        cutoff = self.iterations > 1 and _cutoff(size, sample)
        return _biweight(size / cutoff) if cutoff else np.ones(len(size))


class Passes(NamedTuple):
    """The last pass's estimates, and the robustness weights of every pass."""

    estimates: Estimates
    robustness: list[Floats]


@dataclass(eq=False)
class RobustCurve(Curve):
    iterations: int = 4

    @property
    def estimates(self) -> Estimates:
        return self._passes.estimates

    @property
    def robustness(self) -> Floats:
        return self._passes.robustness[-1]

    @cached_property
    def linear(self) -> LinearFit:
        """The plain smoother, applied to R's pseudovalues, whose scatter is the robust fit's."""
        sample = self.sample
        resid = sample.resid(self.estimates.values[0])
        standardised = np.sqrt(sample.weights) * np.abs(resid)
        gain = 1.0
        if self.iterations > 1 and (cutoff := _cutoff(standardised, sample)):
            squares = np.minimum(standardised / cutoff, 1e9) ** 2
            slope = float(np.mean(np.sqrt(self.robustness) * (1 - 5 * squares)))
            gain = 1 / slope if slope > 0 else 1.0
        pseudovalues = sample.y + (gain * self.robustness - 1) * resid
        return LinearFit(self.smoother, sample.weights, pseudovalues, sample.unit)

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        last, *earlier = reversed(self._passes.robustness)
        found = self._pass(last).predict(at, derivative, exact)
        for robustness in earlier:
            if len(empty := np.flatnonzero(found.status == EMPTY)):
                before = self._pass(robustness).predict(at[empty], derivative, exact)
                found.values[:, empty] = before.values
                found.status[empty] = np.maximum(before.status, self._fallen_back)
        return found

    @cached_property
    def _passes(self) -> Passes:
        history: list[Floats] = [np.ones(len(self.sample))]
        estimates = self._pass(history[0]).estimates
        for _ in range(self.iterations - 1):
            size = np.abs(self.sample.resid(estimates.values[0]))
            if not (cutoff := _cutoff(size, self.sample)):
                break
            history.append(_biweight(size / cutoff))
            previous, estimates = estimates, self._pass(history[-1]).estimates
            # A window whose rows have all been set aside keeps the fit of the pass before.
            if (empty := estimates.status == EMPTY).any():
                estimates.values[:, empty] = previous.values[:, empty]
                estimates.status[empty] = self._fallen_back
        return Passes(estimates, history)

    @property
    def _fallen_back(self) -> int:
        """The status of such a window: thin, unless the polynomial is meant to give way."""
        return THIN * (self.smoother.model.tolerance is None)

    def _pass(self, robustness: Floats) -> LinearFit:
        sites, weights = self.sample.sites, self.sample.weights * robustness
        return LinearFit(self.smoother.on(sites, sites.total(weights)), weights, self.sample.y)


def _cutoff(size: Floats, sample: Sample) -> float:
    """Six typical residuals: the median, or failing that the mean; zero for a perfect fit."""
    for typical in (_median, np.mean):
        if (value := float(typical(size))) > PERFECT * sample.deviation:
            return 6 * value
    return 0.0


def _median(values: Floats) -> float:
    # NumPy vectorises a partition at one rank, but not its median, which asks for several.
    half = len(values) // 2
    parted = np.partition(values, half)
    return parted[half] if len(values) % 2 else (parted[:half].max() + parted[half]) / 2


def _biweight(u: Floats) -> Floats:
    """(1 − u²)², with R's cut-offs. It overwrites `u`."""
    u[u <= 0.001], u[u > 0.999] = 0, 1
    return np.square(np.subtract(1, np.square(u, out=u), out=u), out=u)
