"""A quantile's curve, and the iteration that finds it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bins import even_bins
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.families.gaussian import Curve, Family, LocalMean
from loesskit.families.links import Link
from loesskit.linear.binning import Binning
from loesskit.linear.fit import LinearFit
from loesskit.linear.sample import Sample

if TYPE_CHECKING:
    from loesskit.families.quantile import Quantile

# From a working sample, to its smooth and that smooth's g(z, z) at each row.
Smooth = Callable[[Sample], tuple[Floats, Floats]]

MOST_STEPS, FASTEST = 50, 4
# The curve has converged when a step would move no row by this many of its standard errors.
SETTLED = 0.1
# Enough bins to show how the spread changes along one predictor.
SPREAD_BINS = 96


def settle(
    family: Family, sample: Sample, link: Floats, local_mean: LocalMean, smooth: Smooth
) -> tuple[Floats, float]:
    """Local scoring. Gives the curve at each row, and how many standard errors it has moved.

    Where few rows lie near the curve the loss has corners, and full steps would jump to and fro.
    So each row has a pace of its own, which falls when its step turns round.
    """
    first, pace, before = link, np.full(len(link), 0.8), np.zeros(len(link))
    best, least = link, np.inf
    for _ in range(MOST_STEPS):
        working = family.linearise(sample, link, local_mean)
        target, influence = smooth(working)
        step = np.nan_to_num(target - link)
        variance = np.mean(np.square(working.weights * (working.y - target)) / sample.weights)
        deviation = np.sqrt(variance) * sample.weights / working.weights + 1e-300
        error = np.sqrt(np.abs(influence) * working.weights / sample.weights) * deviation + 1e-300
        size = np.abs(step)
        settled = np.all(size <= SETTLED * error)
        if settled or size.max() < least:
            best, least = link, size.max()
        if settled:
            break
        # The score is bounded, so only a growing pace reaches a peak that the curve has missed.
        fastest = np.where(size > 0.7 * deviation, FASTEST, 1)
        pace = np.where(
            step * before < 0, np.minimum(pace, 1) / 2, np.minimum(1.25 * pace, fastest)
        )
        link, before = link + pace * np.clip(step, -deviation, deviation), step
    return best, float(np.max(np.abs(best - first) / error))


@dataclass(eq=False)
class QuantileCurve(Curve):
    """Least squares on the working response of a converged curve, which `start` may give."""

    family: Quantile
    start: Floats | None = None

    @cached_property
    def linear(self) -> LinearFit:
        sample, link = self.sample, self.start
        local_mean = Binning.of(sample, even_bins(sample.sites, SPREAD_BINS)).local_mean
        if link is None:
            link = self._smooth(self.family.winsorised(sample))[0]
            link = settle(self.family, sample, link, local_mean, self._smooth)[0]
        return self._linear_fit(self.family.linearise(sample, link, local_mean))

    @cached_property
    def estimates(self) -> Estimates:
        found = self.linear.estimates
        return replace(found, values=self._limits.inverse(found.values))

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        """Where the curve is held at a limit of the response, it is flat."""
        found = super().predict(at, derivative, exact)
        if self._limits == self.family.link:
            return found
        free = (super().predict(at, (), exact) if derivative else found).values
        held = self._limits.inverse(free)
        return replace(found, values=found.values * (held == free) + 0.0 if derivative else held)

    @cached_property
    def _limits(self) -> Link:
        return self.family.link_for(self.sample)

    def _smooth(self, working: Sample) -> tuple[Floats, Floats]:
        linear, spread = self._linear_fit(working), working.sites.spread
        return spread(linear.estimates.values[0]), spread(linear.influence)
