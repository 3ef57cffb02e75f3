"""Profiles along one predictor: a window's radius or bend, and the spline that suits a radius."""

from dataclasses import dataclass

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, changes, differences, running_total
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
    return np.minimum(rightwards, leftwards)[sites.middle].clip(radius.min(), radius)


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
    along = (x - knots[piece]) / differences(knots)[piece]
    sides, shares = np.array([piece, piece + 1]), np.array([1 - along, along]) * rows
    masses = np.bincount(sides.ravel(), shares.ravel())
    offsets = np.bincount(sides.ravel(), (shares * (x - knots[sides])).ravel())
    held = (masses > 1e-9).nonzero()[0]
    nodes = np.maximum.accumulate(knots[held] + offsets[held] / masses[held])
    return Spline(knots, nodes, masses[held], tuning.STIFFNESS, period)


def _graded(x: Floats, radius: Floats) -> Floats:
    """Knots at even steps of ∫ dx / radius, where the radius grows by the distance from any x."""
    gaps, change = differences(x), differences(radius)
    rise = np.log1p(np.maximum(gaps + change, 0) / (2 * radius[:-1]))
    fall = np.log1p(np.maximum(gaps - change, 0) / (2 * radius[1:]))
    passed = running_total(rise + fall)
    pieces = int(tuning.KNOTS_A_RADIUS * passed[-1]) + 1
    steps = np.arange(1, pieces) * (passed[-1] / pieces)
    gap = passed.searchsorted(steps) - 1
    gone, left = steps - passed[gap], passed[gap + 1] - steps
    inner = np.where(
        gone < rise[gap],
        x[gap] + radius[gap] * np.expm1(gone),
        x[gap + 1] - radius[gap + 1] * np.expm1(left),
    )
    knots = np.sort(np.concatenate([x[:1], inner, x[-1:]]))
    return knots[changes(knots)]
