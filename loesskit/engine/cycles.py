"""Windows that go right round a cycle, and so meet more than one copy of a site.

Only the Gaussian's tails can, and a flat kernel's two edges. The copies are one row, so their
weights are added before they are squared or counted as leverage.
"""

from collections.abc import Callable, Sequence

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.parallel import chunks
from loesskit.engine.scans import find_windows
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.windows import REACH, UNIT, LocalModel, Windows

# At this share of its reach, the square of a Gaussian's weight is below rounding.
SQUARED_REACH = 0.6
# Beyond so many points × sites, the norms of such wide windows are interpolated between knots.
DENSE_NUMBERS, KNOTS = 20_000_000, 256


def own_influence(sites: Sites, model: LocalModel, windows: Windows, duals: Floats) -> Floats:
    """g(z, z) from the value's duals, (1, terms, windows), with z's copies a turn away."""
    if not (period := sites.space.period) or model.kernel.compact:
        return duals[0, 0]
    turns = np.tile([-period, period], (len(windows), 1))
    kernel = windows.weights(model.kernel, np.abs(turns), False)
    offsets = turns * (kernel > 0) / windows.limits[UNIT, :, None]
    return duals[0, 0] + (kernel * model.terms.combine(duals, offsets[None])[0]).sum(axis=1)


def meets_itself(sites: Sites, model: LocalModel) -> bool:
    """Whether some window gives weight to two copies of a site."""
    if not (period := sites.space.period) or (model.kernel.compact and not model.kernel.flat):
        return False
    reach = find_windows(sites, model, _knots(sites)).limits[REACH].max()
    return bool(reach * (1 if model.kernel.compact else SQUARED_REACH) >= period / 2)


def folded_norms(
    sites: Sites,
    kernels: Callable[[Points, Points], Floats],
    masses: Floats,
    powers: Sequence[int],
    at: Points,
) -> Floats:
    """`Smoother.norms`, of shape (masses, points), from the equivalent `kernels` themselves."""
    many = len(at) > KNOTS and len(at) * len(sites) > DENSE_NUMBERS
    knots = _knots(sites) if many else at
    norms = np.empty((len(masses), len(knots)))
    for part in chunks(len(knots), DENSE_NUMBERS // 20 // len(sites)):
        rows = kernels(knots[part], sites.points)
        norms[:, part] = [(rows**k @ mass) ** (1 / k) for mass, k in zip(masses, powers)]
    if not many:
        return norms
    z, period = knots.values[0], sites.space.period
    return np.array([np.interp(at.values[0], z, norm, period=period) for norm in norms])


def _knots(sites: Sites) -> Points:
    return sites.space.points(np.linspace(0, sites.extent, KNOTS, endpoint=False)[None])
