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
# Contrasts are taken between so many of the knots for each degree of freedom, within these bounds.
PLACES_PER_DEGREE, PLACES = 8, (60, 150)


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
        z, known = self.knots.values[0], np.isfinite(at_knots)
        filled = np.interp(z, z[known], at_knots[known])
        return _isotonic(filled, self._weights, self.sign > 0)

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
    def places(self) -> Points:
        """Fewer knots, so that every pair of them can be compared. The curve is known at each."""
        known = np.flatnonzero(np.isfinite(self.free))
        size = int(np.clip(PLACES_PER_DEGREE * self.edf, *PLACES))
        return self.knots[np.unique(known[np.linspace(0, len(known) - 1, size).astype(np.intp)])]

    def contrast_limits(self, upper: Floats, at: Points, reference: Points) -> Floats:
        """Monotone limits for the curve at some points less its value at a reference: (2, points).

        `upper` has the ordinary upper limit for each of the `places` less each other. Lower limits
        are those of the reverse contrasts, so that a contrast and its reverse have one interval.
        """
        z, order = self.places.values[0], np.arange(len(upper))
        weights, rises = self._weights_at(z), self.sign > 0

        def along_rows(table: Floats, increasing: bool) -> Floats:
            return np.array([_isotonic(row, weights, increasing) for row in table])

        # A projection keeps the order of any two rows, so the second does not undo the first.
        # Either may come first, and their mean favours neither end of a contrast.
        table = along_rows(along_rows(upper, not rises).T, rises).T / 2
        table += along_rows(along_rows(upper.T, rises).T, not rises) / 2
        side = self.sign * np.subtract.outer(order, order)
        table = table.clip(np.where(side < 0, -np.inf, 0), np.where(side > 0, np.inf, 0))

        # Between places, a limit moves with the curve where that is steep, and else with x.
        width = float(np.mean(upper + upper.T)) or 1.0

        def progress(points: Points) -> Floats:
            return self.sign * self.carry(self.held, points) + width * points.values[0] / np.ptp(z)

        here, there = (
            np.interp(progress(p), progress(self.places), order) for p in (at, reference)
        )
        limits = np.array([-_between(table, there, here), _between(table, here, there)])
        # Beyond the data, each limit goes on at the rate of its outermost step.
        for end, inner in ((0, 1), (-1, -2)):
            a, b = (
                np.maximum((p.values[0] - z[end]) / (z[end] - z[inner]), 0) for p in (at, reference)
            )
            limits += np.sort(np.outer([-table[inner, end], table[end, inner]], a - b), axis=0)
        return limits

    @cached_property
    def _weights(self) -> Floats:
        return self._weights_at(self.knots.values[0])

    def _weights_at(self, z: Floats) -> Floats:
        nearest = np.searchsorted(z[:-1] + np.diff(z) / 2, self.sites.points.values[0])
        weights = np.bincount(nearest, self.weights, len(z))
        return weights / weights.sum() + EVEN_SHARE / len(z)


def _isotonic(values: Floats, weights: Floats, increasing: bool) -> Floats:
    from scipy.optimize import isotonic_regression

    return isotonic_regression(values, weights=weights, increasing=increasing).x


def _between(table: Floats, row: Floats, column: Floats) -> Floats:
    """A square table at fractional positions. It is linear on triangles, so the diagonal stays."""
    i, j = (np.minimum(own, len(table) - 2).astype(np.intp) for own in (row, column))
    down, across = row - i, column - j
    least, most = np.minimum(down, across), np.maximum(down, across)
    corner = np.where(down > across, table[i + 1, j], table[i, j + 1])
    return (1 - most) * table[i, j] + (most - least) * corner + least * table[i + 1, j + 1]
