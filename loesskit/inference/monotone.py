"""Monotone curves: the isotonic regression of an ordinary one, on knots that follow the data.

The step is a projection, so it brings a curve no further from a monotone truth, and it keeps the
order of any two curves. A band's limits take it too, and so stay around the curve.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points

# Knots at the data and as many again between; at least so many for each degree of freedom.
KNOTS, KNOTS_PER_DEGREE = 1000, 10
# The share of the weight that is spread evenly along x, which orders the knots in a gap.
EVEN_SHARE = 1e-3


@dataclass(frozen=True, eq=False)
class Monotone:
    """A `curve` of some `edf`, on `sites` of some `weights`, held to go one `way`."""

    curve: Callable[[Points], Floats]
    edf: float
    sites: Sites
    weights: Floats
    way: str

    @property
    def sign(self) -> int:
        return 1 if self.way == "increasing" else -1

    @cached_property
    def knots(self) -> Points:
        sites = self.sites
        x, wanted = sites.points.values[0], int(KNOTS + KNOTS_PER_DEGREE * self.edf)
        some = x[np.linspace(0, len(x) - 1, min(len(x), wanted)).astype(np.intp)]
        return sites.space.points(np.union1d(some, np.linspace(x[0], x[-1], wanted))[None])

    @cached_property
    def free(self) -> Floats:
        """The ordinary curve at the knots."""
        return self.curve(self.knots)

    @cached_property
    def held(self) -> Floats:
        """The monotone curve at the knots."""
        return self.project(self.free)

    def project(self, at_knots: Floats) -> Floats:
        """The nearest monotone values. Knots without a value take their neighbours'."""
        from scipy.optimize import isotonic_regression

        z, known = self.knots.values[0], np.isfinite(at_knots)
        filled = np.interp(z, z[known], at_knots[known])
        return isotonic_regression(filled, weights=self._weights, increasing=self.sign > 0).x

    def carry(self, at_knots: Floats, at: Points) -> Floats:
        """Monotone values at any points. Beyond the data they go on at the curve's last slope."""
        knots, z = self.knots.values[0], at.values[0]
        values = np.interp(z, knots, at_knots)
        for end, inner, beyond in ((0, 1, z < knots[0]), (-1, -2, z > knots[-1])):
            if beyond.any():
                slope = (self.held[end] - self.held[inner]) / (knots[end] - knots[inner])
                values[beyond] += slope * (z[beyond] - knots[end])
        return values

    def derivative(self, free: Floats, at: Points, order: int) -> Floats:
        """The ordinary curve's derivative, but zero where the curve was levelled."""
        knots = self.knots.values[0]
        step = np.clip(np.searchsorted(knots, at.values[0]), 1, len(knots) - 1)
        free = np.where(self.held[step] == self.held[step - 1], 0.0, free)
        return self.sign * np.maximum(self.sign * free, 0) if order == 1 else free

    @cached_property
    def _weights(self) -> Floats:
        z = self.knots.values[0]
        nearest = np.searchsorted(z[:-1] + np.diff(z) / 2, self.sites.points.values[0])
        weights = np.bincount(nearest, self.weights, len(z))
        return weights / weights.sum() + EVEN_SHARE / len(z)
