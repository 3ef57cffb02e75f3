"""Profiles along one predictor: a window's radius or bend, and the spline that suits a radius."""

from dataclasses import dataclass

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.spline import Spline
from loesskit.linear.binning import Binning, carry


@dataclass(frozen=True, eq=False)
class Profile:
    """Straight lines between `values` at the `sites`."""

    sites: Sites
    values: Floats

    def __call__(self, at: Points) -> Floats:
        return self.values if at is self.sites.points else carry(self.sites, self.values, at)


def steadied(sites: Sites, radius: Floats) -> Floats:
    """The radius, held to a slope within ±1, so that the knots' spacing changes gradually."""
    x, held = sites.unrolled.points.values[0], sites.unroll(radius)
    x = x - x[held.argmin()]
    rightwards = np.minimum.accumulate(held - x) + x
    leftwards = np.minimum.accumulate((held + x)[::-1])[::-1] - x
    # Far from the origin, rounding can swamp a radius.
    return np.clip(np.minimum(rightwards, leftwards)[sites.middle], radius.min(), radius)


def make_spline(binning: Binning, radius: Floats) -> Spline:
    """A few knots in each radius, and a node at the centre of the rows around each knot."""
    sites, period = binning.sites, binning.sites.space.period
    x, rows = sites.points.values[0], sites.row_counts
    radius = steadied(sites, np.minimum(radius, tuning.WIDEST_STIFFNESS * binning.fine.extent))
    if period:  # Start where the data say, since the origin of a cycle is arbitrary.
        first = int(radius.argmin())
        x = np.concatenate([x[first:], x[:first] + period])
        rows, radius = np.roll(rows, -first), np.roll(radius, -first)
        knots = _graded(np.append(x, x[0] + period), np.append(radius, radius[0]))
    else:
        low, high = binning.fine.bounds[:, 0]
        ends = np.concatenate([[min(low, x[0])], x, [max(high, x[-1])]])
        knots = _graded(ends, np.concatenate([radius[:1], radius, radius[-1:]]))

    piece = knots[1:-1].searchsorted(x)
    along = (x - knots[piece]) / np.diff(knots)[piece]
    sides, shares = np.append(piece, piece + 1), np.append(1 - along, along) * np.tile(rows, 2)
    masses = np.bincount(sides, shares).astype(float)
    offsets = np.bincount(sides, shares * (np.tile(x, 2) - knots[sides]))
    held = np.flatnonzero(masses > 1e-9)
    nodes = np.maximum.accumulate(knots[held] + offsets[held] / masses[held])
    return Spline(knots, nodes, masses[held], tuning.STIFFNESS, period)


def _graded(x: Floats, radius: Floats) -> Floats:
    """Knots at even steps of ∫ dx / radius, where the radius grows by the distance from any x."""
    gaps, change = np.diff(x), np.diff(radius)
    rise = np.log1p(np.maximum(gaps + change, 0) / (2 * radius[:-1]))
    fall = np.log1p(np.maximum(gaps - change, 0) / (2 * radius[1:]))
    passed = np.append(0, np.cumsum(rise + fall))
    steps = np.linspace(0, passed[-1], int(tuning.KNOTS_A_RADIUS * passed[-1]) + 2)[1:-1]
    gap = passed.searchsorted(steps) - 1
    gone, left = steps - passed[gap], passed[gap + 1] - steps
    inner = np.where(
        gone < rise[gap],
        x[gap] + radius[gap] * np.expm1(gone),
        x[gap + 1] - radius[gap + 1] * np.expm1(left),
    )
    return np.unique(np.concatenate([x[:1], inner, x[-1:]]))
