"""Windows on a sorted line. The queries ascend, so each edge seldom has far to move."""

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import compiled_exactly
from loesskit.engine.windows import HOLE, REACH

# From one window's edge, the next STRIDE edges are nearly always among LOOKAHEAD rows.
STRIDE, LOOKAHEAD = 12, 32


def kth_distance(x: Floats, z: Floats, k: int) -> Floats:
    """The distance from each z to its k-th nearest x."""
    first = find_edges(x, z, np.zeros(len(z)), k, np.empty(len(z), dtype=np.intp))
    return np.maximum(z - x.take(first), x[k - 1 :].take(first) - z)


def cuts(x: Floats, z: Floats, limits: Floats) -> Ints:
    """Site numbers of shape (4, windows): a window holds [0]:[1] left of z and [2]:[3] right."""
    found = np.empty((4, len(z)), dtype=np.intp)
    find_edges(x, z, limits[REACH], 0, found[0])
    find_edges(x, z, _just_beyond(limits[REACH]), 0, found[3])
    if limits[HOLE, 0] < 0:
        found[2] = find_edges(x, z, np.full(len(z), _just_beyond(0.0)), 0, found[1])
    else:
        hole = np.minimum(limits[HOLE], limits[REACH])
        find_edges(x, z, hole, 0, found[1])
        find_edges(x, z, _just_beyond(hole), 0, found[2])
    return found


def _just_beyond(distance: Floats | float) -> Floats | float:
    """The bound on z − x that rows up to this distance right of z exceed, and no others."""
    return distance * -(1 + 2.0**-52) - 2.0**-1022


@compiled_exactly
def _is_before(row: float, later: float, at: float, bound: float, k: int) -> bool:
    return at - row > (later - at if k else bound)


@compiled_exactly
def find_edges(x: Floats, z: Floats, bounds: Floats, k: int, found: Ints) -> Ints:
    """For each z, the first row with z − x within its bound; or with `k`, of its k nearest rows."""
    later, end, first, base, q = x[k:], len(x) - k, 0, 0, 0
    while q < len(z):
        # Where the edge moves a row or so a window, the processor would mispredict a search's
        # branches. Counting the next rows vectorises instead, and is twice as quick.
        counting, stop = 3 < first - base < LOOKAHEAD, min(q + STRIDE, len(z))
        base = max(first - 1, 0)
        while counting and q < stop:
            at, bound, passed = z[q], bounds[q], 0
            for i in range(np.uintp(base), np.uintp(min(base + LOOKAHEAD, end))):
                passed += _is_before(x[i], later[i], at, bound, k)
            if not 0 < passed < LOOKAHEAD:
                break
            found[q] = first = base + passed
            q += 1
        # Otherwise gallop to a row beyond the edge, and bisect.
        while q < stop:
            at, bound = z[q], bounds[q]
            while first and not _is_before(x[first - 1], later[first - 1], at, bound, k):
                first //= 2
            step, above = 1, first
            while above < end and _is_before(x[above], later[above], at, bound, k):
                first, above, step = above + 1, min(end, above + step), 2 * step
            while first < above:
                middle = (first + above) // 2
                if _is_before(x[middle], later[middle], at, bound, k):
                    first = middle + 1
                else:
                    above = middle
            found[q] = first
            q += 1
    return found
