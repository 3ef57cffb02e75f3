"""The robust family: least squares repeated, with Tukey's biweight on each pass's residuals."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bins import FEWEST_BINS, even_bins
from loesskit.engine.protocol import LinearSmoother
from loesskit.engine.smoother import EMPTY, THIN, Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.families.gaussian import Curve, Family, LocalMean, Objective
from loesskit.linear.binning import Binning
from loesskit.linear.fit import LinearFit
from loesskit.linear.sample import Sample

# A residual of so many typical ones gets no weight, as in R.
TYPICAL_RESIDUALS = 6
# An automatic fit's cutoff is at least this share of the size that this share of residuals stay
# below. Where most of y is one value, the median alone would shrink to nothing pass by pass.
KEPT_SHARE = 0.8
# Nor is it below this share of the curve's own deviation. On all but exact data the steep ends
# would be set aside for the curve's slight bias there, and the curve would then go flat.
HARMLESS = 0.05
# A curve's bias may be so many times what smoothing it again would move it by.
BIAS_RATIO = 4
# A typical residual below this share of sd(y) means that the fit is perfect.
PERFECT = 1e-10
# Where most rows are set aside, the fit is still taken to follow this share of a shift in y.
LEAST_SLOPE = 0.25


@dataclass(frozen=True)
class Robust(Family):
    """Under a window that `is_automatic`, a residual is judged beside the others nearby.

    R's one scale for all would set aside every row of a noisy or sharply curved stretch.
    """

    iterations: int = 4
    is_automatic: bool = False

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
        return RobustCurve(self, sample, smoother)

    def linearise(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Sample:
        """Pseudovalues ψ(r)/ψ′, with ψ′ averaged nearby, since it falls where the noise is wide."""
        resid = sample.y - link
        if self.iterations == 1:
            return sample
        if (sizes := self.sizes(resid, link, sample, local_mean)) is None:
            return replace(sample, y=link)
        squares = np.square(np.minimum(sizes, 1))
        slope = local_mean((1 - squares) * (1 - 5 * squares), sample.weights)
        slope = np.maximum(slope, LEAST_SLOPE)
        pseudovalues = link + resid * np.square(1 - squares) / slope
        return replace(sample, y=pseudovalues, weights=sample.weights * (slope / slope.mean()))

    def objective(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Objective:
        """Least squares under the biweights of `link`.

        Tukey's own loss is bounded, so beside a penalty it could pay to set every row aside.
        """
        weights = sample.weights * self.robustness(sample, link, local_mean)
        return super().objective(replace(sample, weights=weights), link, local_mean)

    @property
    def passes(self) -> int:
        return max(self.iterations - 1, 1)

    def robustness(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Floats:
        sizes = (
            self.sizes(sample.y - link, link, sample, local_mean) if self.iterations > 1 else None
        )
        return np.ones(len(link)) if sizes is None else _biweight(sizes)

    def sizes(
        self, resid: Floats, link: Floats, sample: Sample, local_mean: LocalMean
    ) -> Floats | None:
        """Each residual as a share of the size that gets no weight, or None for a perfect fit."""
        sizes = np.abs(resid)
        if not (cutoff := _cutoff(sizes, sample)):
            return None
        if not self.is_automatic:
            return sizes / cutoff
        rank = int(KEPT_SHARE * (len(sizes) - 1))
        harmless = HARMLESS * np.std(link)
        sizes /= max(cutoff, KEPT_SHARE * np.partition(sizes, rank)[rank], harmless)
        # A mean of logs is hardly moved by a few wild rows.
        logs = local_mean(np.log(np.maximum(TYPICAL_RESIDUALS * sizes, 1)), sample.weights)
        return sizes * np.exp(np.minimum(_median(logs) - logs, 0))


class Passes(NamedTuple):
    """The last pass's estimates, and the robustness weights of every pass."""

    estimates: Estimates
    robustness: list[Floats]


@dataclass(eq=False)
class RobustCurve(Curve):
    family: Robust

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
        if self.family.iterations > 1 and (cutoff := _cutoff(standardised, sample)):
            sizes = self._sizes(self.estimates.values[0]) if self.family.is_automatic else None
            squares = np.minimum(standardised / cutoff if sizes is None else sizes, 1e9) ** 2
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
        for _ in range(self.family.iterations - 1):
            if (sizes := self._sizes(estimates.values[0])) is None:
                break
            history.append(_biweight(sizes))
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

    def _sizes(self, curve: Floats) -> Floats | None:
        """The family's, of as much of each residual as cannot be an automatic curve's own bias."""
        sample, resid = self.sample, self.sample.resid(curve)
        if self.family.is_automatic:
            again = self.smoother.smooth((self.smoother.weights * curve)[None]).values[0]
            bias = BIAS_RATIO * sample.sites.spread(np.nan_to_num(again - curve))
            resid = np.sqrt(np.maximum(np.square(resid) - np.square(bias), 0))
        link = sample.sites.spread(curve)
        return self.family.sizes(resid, link, sample, lambda *rows: self._binning.local_mean(*rows))

    @cached_property
    def _binning(self) -> Binning:
        return Binning.of(self.sample, even_bins(self.sample.sites, FEWEST_BINS))

    def _pass(self, robustness: Floats) -> LinearFit:
        sites, weights = self.sample.sites, self.sample.weights * robustness
        return LinearFit(self.smoother.on(sites, sites.total(weights)), weights, self.sample.y)


def _cutoff(size: Floats, sample: Sample) -> float:
    """So many times the median size, or failing that the mean; zero for a perfect fit."""
    for typical in (_median, np.mean):
        if (value := float(typical(size))) > PERFECT * sample.deviation:
            return TYPICAL_RESIDUALS * value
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
