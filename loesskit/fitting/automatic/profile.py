"""Profiles: a window's radius, or its bend, as a function along one predictor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.linear.binning import Binning

FEWEST_KNOTS, LOPSIDED = 150, 1e9
# A gap is bridged if it is wider than this share of the radius beside it.
WIDE_GAP = 0.4
# A radius is averaged over these multiples of itself, with these shares.
BLUR_STEPS = np.linspace(-0.36, 0.36, 7)[:, None]
BLUR_SHARES = np.array([1, 2, 3, 4, 3, 2, 1]) / 16


@dataclass(frozen=True, eq=False)
class Profile:
    """Straight lines between `values` at `knots`. Beyond the knots it rises with slope `growth`."""

    knots: Floats
    values: Floats
    growth: float = 0.0

    def __call__(self, at: Points) -> Floats:
        z = at.values[0]
        if z is self.knots:
            return self.values
        values = np.interp(z, self.knots, self.values)
        if self._is_lopsided:
            # Rounding at a far knot would swamp a small value, so start from the nearer knot.
            mirrored = np.interp(-z, -self.knots[::-1], self.values[::-1])
            after = np.minimum(self.knots.searchsorted(z), len(self.knots) - 1)
            values = np.where(self.values[after] < self.values[after - 1], mirrored, values)
        if self.growth and len(z) and (z.min() < self.knots[0] or z.max() > self.knots[-1]):
            values += self.growth * np.abs(z - np.clip(z, self.knots[0], self.knots[-1]))
        return values

    @cached_property
    def _is_lopsided(self) -> bool:
        return bool(self.values.max() > LOPSIDED * self.values.min() > 0)


def steadied(x: Floats, radius: Floats) -> Floats:
    """The radius, held to a slope within ±1, so that no window gives up rows as it moves on."""
    centred = x - x[len(x) // 2]
    for side, way in ((1, slice(None)), (-1, slice(None, None, -1))):
        bound = np.minimum.accumulate((radius - side * centred)[way])[way] + side * centred
        radius = np.where(bound > 1e-9 * np.abs(centred), np.minimum(radius, bound), radius)
    return radius


def repeated(knots: Floats, radius: Floats, sites: Sites) -> tuple[Floats, Floats]:
    """A radius along three turns of a cycle, with the middle turn in place of the other two."""
    first, again = sites.closed[[0, -1]]
    middle = (first <= knots) & (knots < again)
    turn = Sites(sites.space, sites.space.points(knots[None, middle]))
    return turn.unrolled.points.values[0], turn.unroll(radius[middle])


def gaps(binning: Binning, radius: Profile) -> tuple[Floats, Floats]:
    """The edges of the gaps that the windows cannot cross smoothly, and the reach at each.

    The reach is the radius, or less if few rows stand behind the edge to show its slope.
    """
    after, line = binning.bins.starts[1:], binning.fine.unrolled
    if binning.fine.space.period:  # The gap across the join lies at both ends of the cycle.
        after = len(binning.fine) + np.append(binning.bins.starts, len(binning.fine))
    x = line.points.values[0]
    edges = np.array([x[after - 1], x[after]])
    radii = np.interp(edges, radius.knots, radius.values)
    wide = edges[1] - edges[0] > WIDE_GAP * radii.min(axis=0)
    edges, radii, rows = edges[:, wide], radii[:, wide], line.row_values[0]
    inner = np.array([np.searchsorted(rows, edges[0], "right"), np.searchsorted(rows, edges[1])])
    behind = np.abs(np.searchsorted(rows, edges + radii * [[-0.5], [0.5]]) - inner)
    return edges, radii * np.maximum(behind - 1, 0.1) / (behind + 3)


def blurred(knots: Floats, radius: Floats, floor: Profile) -> tuple[Floats, Floats]:
    """The radius without corners, which would show in the curve, on enough knots to hold that."""
    fine = knots
    if len(knots) < FEWEST_KNOTS:
        steps = np.linspace(
            0, len(knots) - 1, (len(knots) - 1) * -(-FEWEST_KNOTS // len(knots)) + 1
        )
        fine = np.interp(steps, np.arange(len(knots)), knots)
    own = np.interp(fine, knots, radius)
    mean = BLUR_SHARES @ np.interp(fine + BLUR_STEPS * own, knots, radius)
    least = np.maximum(0.85 * own, np.interp(fine, floor.knots, floor.values))
    return fine, np.maximum(np.minimum(mean, 1.3 * own), least)
