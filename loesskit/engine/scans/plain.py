"""The plain scan: every distance, in NumPy. It defines what the faster scans must return."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from loesskit.arrays import Floats, Index, Ints
from loesskit.engine.parallel import chunks
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.windows import UNIT, LocalModel, Windows, make_windows

# Numbers in one batch of rows: small enough to stay in the processor's cache.
BATCH = 2**17

# Sums of kernel × column × term, and the `noise` of `solve_moments`. The first column is summed
# against `terms.products` and the others against `terms`.
Moments = tuple[Floats, Floats | None]


@dataclass(frozen=True)
class Rows:
    """The rows of a batch of windows; the last two axes are (windows, rows)."""

    offsets: Floats
    kernel: Floats
    columns: Floats


class Scan:
    """Access to the windows of `model` over `sites`, which carry `columns` of numbers."""

    # The widest run of rows that proxy points may stand in for, in window units. Polynomial sums
    # allow any width; a caller that sums other functions of x lowers it.
    node_width = np.inf

    def __init__(self, sites: Sites, model: LocalModel, columns: Floats) -> None:
        self.sites, self.model, self.columns = sites, model, columns

    def chunk_size(self, queries: int) -> int:
        """How many windows one thread takes at a time."""
        return 2**20 // len(self.sites)

    def order(self, at: Points) -> Ints | None:
        """The order in which to visit the points, if it matters."""
        return None

    def windows(self, at: Points) -> Windows:
        distance = self.sites.space.distance(
            self.sites.points.position[:, None], at.position[:, :, None]
        )
        return self._windows(
            at, partial(kth_smallest, distance, self.sites.counts, on_line=self.sites.space.is_line)
        )

    def shortcuts(self, windows: Windows) -> list[Callable[[Windows], Moments]]:
        """Ways to the windows' sums that never list the rows, the quickest first."""
        return []

    def rows(self, windows: Windows) -> Iterator[tuple[slice, Rows]]:
        """The windows' rows, a batch at a time."""
        points = self.sites.points
        width = len(points) if windows.members is None else windows.members.shape[1]
        for part in self._batches(len(windows), width):
            batch = windows[part]
            held: Index | None = batch.members
            position = points.position[:, None] if held is None else points.position[:, held]
            distance = self.sites.space.distance(position, batch.at.position[:, :, None])
            if held is None:
                used = np.flatnonzero(batch.holds(distance).any(axis=0))
                held, distance = used[None], distance[:, used]
            steps = points.values[:, held] - batch.at.values[:, :, None]
            yield part, self._rows(batch, steps, distance, self.columns[:, held])

    def power_sums(self, windows: Windows, dual: Floats, powers: Sequence[int]) -> Floats:
        """Σ column × (kernel × dual · terms)^power, for each column and its even power."""
        sums = np.empty((len(powers), len(windows)))
        for part, rows in self.rows(windows):
            polynomial = dual.T[part, None] @ self.model.terms.evaluate(rows.offsets)
            square = np.square(rows.kernel * polynomial[:, 0])
            for total, column, power in zip(sums, rows.columns, powers):
                total[part] = (square ** (power // 2) * column).sum(axis=1)
        return sums

    def _windows(self, at: Points, kth_distance: Callable[[int], Floats]) -> Windows:
        return make_windows(self.sites, self.model, at, kth_distance)

    def _batches(self, windows: int, width: int) -> list[slice]:
        numbers = max(len(self.model.terms), len(self.columns), len(self.sites.points.values))
        return chunks(windows, BATCH // (max(width, 1) * numbers))

    def _rows(self, windows: Windows, steps: Floats, distance: Floats, columns: Floats) -> Rows:
        kernel = windows.weights(self.model.kernel, distance, self.sites.space.squared)
        # Rows outside the window are put at its centre, where their powers cannot overflow.
        steps *= kernel > 0
        steps /= windows.limits[UNIT, :, None]
        return Rows(steps, kernel, columns)


def kth_smallest(distance: Floats, counts: Ints | None, k: int, on_line: bool = False) -> Floats:
    """In each row, the k-th smallest distance, where a column stands for `counts` data rows."""
    if k == 1:
        return distance.min(axis=1)
    if counts is None:
        return np.partition(distance, k - 1, axis=1)[:, k - 1]
    # Along a line the distances fall and then rise, and a stable sort just merges the two runs.
    order = np.argsort(distance, axis=1, kind="stable" if on_line else None)
    passed = np.take_along_axis(np.broadcast_to(counts, distance.shape), order, axis=1)
    rank = (passed.cumsum(axis=1) < k).sum(axis=1)
    each = np.arange(len(distance))
    return distance[each, order[each, rank]]
