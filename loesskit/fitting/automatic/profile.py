"""Profiles: a window's radius, or its bend, as a function along one predictor."""

from dataclasses import dataclass

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.space import Points
from loesskit.linear.binning import Binning

FEWEST_KNOTS = 150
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
        if self.growth and len(z) and (z.min() < self.knots[0] or z.max() > self.knots[-1]):
            values += self.growth * np.abs(z - np.clip(z, self.knots[0], self.knots[-1]))
        return values


def bridged(binning: Binning, radius: Floats) -> tuple[Floats, Floats]:
    """Knots over all the data and the radius there, from the radius at the bins.

    Well inside a gap a window reaches the data on both sides, so that the curve crosses the gap
    and is not extrapolated from each side in turn.
    """
    x, fine = binning.sites.points.values[0], binning.fine.points.values[0]
    # A window that changed faster than its centre moved would give up rows that it had reached.
    centred = x - x[len(x) // 2]
    for side, way in ((1, slice(None)), (-1, slice(None, None, -1))):
        bound = np.minimum.accumulate((radius - side * centred)[way])[way] + side * centred
        radius = np.where(bound > 1e-9 * np.abs(centred), np.minimum(radius, bound), radius)
    starts = binning.bins.starts[1:]
    left, gap = fine[starts - 1], fine[starts] - fine[starts - 1]
    knots = np.concatenate([x, fine[[0, -1]]])
    values = np.concatenate([radius, radius[[0, -1]]])
    beside = np.minimum(radius[:-1], radius[1:])
    if len(wide := np.flatnonzero(gap > 0.5 * beside)):
        left, gap, ends = left[wide], gap[wide], np.array([radius[wide], radius[wide + 1]])
        inside = np.maximum(ends, 1.05 * gap + 0.6 * beside[wide])
        knots = np.concatenate([knots, left, left + gap, left + gap / 4, left + 3 * gap / 4])
        values = np.concatenate([values, *ends, *inside])
    knots, first = np.unique(knots, return_index=True)
    return knots, values[first]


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
