"""The k-d tree of R's `loess`: which cells there are, and which cell holds a point."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from loesskit.arrays import Floats, Ints, Mask
from loesskit.engine.sites import Sites

MARGIN = 0.005

Corner = tuple[float, ...]


@dataclass(eq=False)
class Cell:
    """A box. If it was cut along `axis`, `halves` are the lower and the upper part."""

    low: Corner
    high: Corner
    axis: int = 0
    halves: tuple[Cell, Cell] | None = None

    def corners(self) -> Iterator[Corner]:
        return product(*zip(self.low, self.high))

    def cut(self, axis: int, at: float) -> tuple[Cell, Cell]:
        top, bottom = ((*end[:axis], at, *end[axis + 1 :]) for end in (self.high, self.low))
        self.axis, self.halves = axis, (Cell(self.low, top), Cell(bottom, self.high))
        return self.halves

    def sort(self, values: Floats, which: Ints) -> Iterator[tuple[Cell, Ints]]:
        """The leaves that hold any of the points `which`. A point on a cut is in the lower cell."""
        waiting = [(self, which)]
        while waiting:
            cell, held = waiting.pop()
            if len(held) and cell.halves is None:
                yield cell, held
            elif len(held) and cell.halves:
                lower, upper = cell.halves
                below = values[cell.axis].take(held) <= lower.high[cell.axis]
                waiting += [(upper, held.compress(~below)), (lower, held.compress(below))]


def grow(sites: Sites, most_rows: int) -> tuple[Cell, dict[Corner, int]]:
    """Cut until no cell has more than `most_rows`. Gives the root, and a number for each corner."""
    low, high = sites.bounds
    margin = MARGIN * (high - low)
    root = Cell(tuple((low - margin).tolist()), tuple((high + margin).tolist()))
    corners = dict.fromkeys(root.corners())
    cells, limit, added = 1, max(200, sites.rows), 2 ** (len(low) - 1)
    waiting = deque([(root, sites.row_values)])
    while waiting and cells + 2 <= limit and len(corners) + added <= limit:
        cell, values = waiting.popleft()
        if values.shape[1] <= max(most_rows, 1):
            continue
        axis = int(np.argmax(np.ptp(values, axis=1) * sites.space.multipliers))
        at, below = _median_cut(values[axis], ordered=axis == 0)
        if at in (cell.low[axis], cell.high[axis]):
            continue
        lower, upper = cell.cut(axis, at)
        corners.update(dict.fromkeys(lower.corners()))
        cells += 2
        waiting += [(lower, values.compress(below, 1)), (upper, values.compress(~below, 1))]
    return root, {corner: number for number, corner in enumerate(corners)}


def _median_cut(x: Floats, ordered: bool) -> tuple[float, Mask]:
    """The value to cut at, near the median but between distinct values, and the rows below."""
    middle = (len(x) + 1) // 2
    median = float((x if ordered else np.partition(x, middle - 1))[middle - 1])
    less, within = x < median, x <= median
    before, through = np.count_nonzero(less), np.count_nonzero(within)
    if through - middle <= middle - before:
        if through < len(x):
            return median, within
    elif before:
        return float(x[less].max()), less
    # The ties run to the end of the cell, so they are divided.
    less[np.flatnonzero(x == median)[: middle - before]] = True
    return median, less
