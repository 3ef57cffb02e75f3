"""Windows on a sorted line. The queries ascend, so each edge only has to step forward."""

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import compiled_exactly
from loesskit.engine.windows import HOLE, REACH


@compiled_exactly
def kth_distance(x: Floats, z: Floats, k: int) -> Floats:
    """The distance from each z to its k-th nearest x."""
    distance = np.empty(len(z))
    first, last = 0, len(x) - k
    for q in range(len(z)):
        at = z[q]
        # Gallop, then bisect, to the first run of k rows that sliding on would not improve.
        step, above = 1, first
        while above < last and at - x[above] > x[above + k] - at:
            first = above + 1
            above = min(last, above + step)
            step *= 2
        while first < above:
            middle = (first + above) // 2
            if at - x[middle] > x[middle + k] - at:
                first = middle + 1
            else:
                above = middle
        distance[q] = max(at - x[first], x[first + k - 1] - at)
    return distance


@compiled_exactly
def _first_beyond(x: Floats, z: Floats, limit: Floats, side: float, found: Ints) -> None:
    """For each z, the first site with x − z > limit (side 1) or with x − z ≥ −limit (side −1)."""
    first = 0
    for q in range(len(z)):
        at, edge = z[q], side * limit[q]
        closed = side > 0
        if first > 0 and (x[first - 1] - at > edge if closed else x[first - 1] - at >= edge):
            first = 0
        step, above = 1, first
        while above < len(x) and (x[above] - at <= edge if closed else x[above] - at < edge):
            first = above + 1
            above = min(len(x), above + step)
            step *= 2
        while first < above:
            middle = (first + above) // 2
            if x[middle] - at <= edge if closed else x[middle] - at < edge:
                first = middle + 1
            else:
                above = middle
        found[q] = first


def cuts(x: Floats, z: Floats, limits: Floats) -> Ints:
    """Four site numbers a window: it holds [0]:[1] on the left of z and [2]:[3] on the right."""
    found = np.empty((4, len(z)), dtype=np.intp)
    _first_beyond(x, z, limits[REACH], -1.0, found[0])
    _first_beyond(x, z, limits[REACH], 1.0, found[3])
    if limits[HOLE, 0] < 0:
        _first_beyond(x, z, np.zeros(len(z)), 1.0, found[1])
        found[2] = found[1]
    else:
        hole = np.minimum(limits[HOLE], limits[REACH])
        _first_beyond(x, z, hole, -1.0, found[1])
        _first_beyond(x, z, hole, 1.0, found[2])
    return found
