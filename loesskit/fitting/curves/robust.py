"""The robust curve: least squares repeated, with Tukey's biweight on each pass's residuals."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.smoother import EMPTY, THIN, Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.fitting.curves.least_squares import Curve
from loesskit.fitting.linear import LinearFit

# Residuals below this share of sd(y) are rounding error.
NEGLIGIBLE = 1e-10


class Passes(NamedTuple):
    """The last pass's estimates and weights, and the weights of the passes it falls back on."""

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
        """The plain smoother, applied to pseudovalues whose scatter is the robust fit's."""
        sample = self.sample
        resid = sample.resid(self.estimates.values[0])
        standardised = np.sqrt(sample.weights) * np.abs(resid)
        gain = 1.0
        if self.iterations > 1 and (cutoff := self._cutoff(standardised)):
            slopes = np.sqrt(self.robustness) * (
                1 - 5 * np.minimum(standardised / cutoff, 1e9) ** 2
            )
            gain = 1 / slopes.mean() if slopes.mean() > 0 else 1.0
        pseudovalues = sample.y + (gain * self.robustness - 1) * resid
        return LinearFit(self.surface, sample.weights, pseudovalues, sample.unit)

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        last, *earlier = reversed(self._passes.robustness)
        found = self._pass(last).predict(at, derivative, exact)
        for robustness in earlier:
            if len(empty := np.flatnonzero(found.status == EMPTY)):
                before = self._pass(robustness).predict(at[empty], derivative, exact)
                found.values[:, empty] = before.values
                found.status[empty] = np.maximum(before.status, THIN)
        return found

    @cached_property
    def _passes(self) -> Passes:
        history: list[Floats] = [np.ones(len(self.sample))]
        estimates = self._pass(history[0]).estimates
        for _ in range(self.iterations - 1):
            size = np.abs(self.sample.resid(estimates.values[0]))
            if not (cutoff := self._cutoff(size)):
                break
            history.append(_biweight(size / cutoff))
            previous, estimates = estimates, self._pass(history[-1]).estimates
            if (empty := estimates.status == EMPTY).any():
                estimates.values[:, empty], estimates.status[empty] = (
                    previous.values[:, empty],
                    THIN,
                )
        return Passes(estimates, history)

    def _pass(self, robustness: Floats) -> LinearFit:
        sites, weights = self.sample.sites, self.sample.weights * robustness
        return LinearFit(self.surface.on(sites, sites.total(weights)), weights, self.sample.y)

    def _cutoff(self, size: Floats) -> float:
        """Six typical residuals: the median, or failing that the mean; zero for a perfect fit."""
        for typical in (_median, np.mean):
            if (value := float(typical(size))) > NEGLIGIBLE * self.sample.deviation:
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
