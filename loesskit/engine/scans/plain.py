"""The plain scan: distances and weights in NumPy. It defines what the faster scans must return."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from loesskit.arrays import Floats, Index, Ints
from loesskit.engine.parallel import chunks
from loesskit.engine.sites import Sites, kd_tree, sorting_order
from loesskit.engine.space import Points, select
from loesskit.engine.windows import REACH, UNIT, LocalModel, Windows, kernel_weights, make_windows

# So many numbers stay in the processor's cache while they are worked on.
CACHED_NUMBERS = 2**17
# An array of distances is passed over a dozen times, beside a few others of its size.
CACHED_PAIRS = CACHED_NUMBERS // 8
WINDOWS_A_PRODUCT = 128
# Fewer windows than this do not repay sorting them, or the sites, into a tree.
MANY_QUERIES = 256

# Sums of kernel × column × term, of shape (sums, windows), and the `noise` of `solve_moments`. The
# first column is summed against `terms.products` and the others against `terms`.
Moments = tuple[Floats, Floats | None]
# A run of windows, some sites that cover them, and numbers of shape (..., windows, sites).
Tile = tuple[slice, Index, Floats]


@dataclass(frozen=True)
class Rows:
    """The rows of a batch of windows: `kernel` of shape (windows, rows), `offsets` from each
    centre in window units (predictors, windows, rows), and `columns` (columns, windows or 1, rows).
    """

    offsets: Floats
    kernel: Floats
    columns: Floats


class Scan:
    """Access to the windows of `model` over `sites`, which carry `columns` (columns, sites)."""

    # The widest run of rows that proxy points may stand in for, in window units. Polynomial sums
    # allow any width; a caller that sums other functions of x lowers it.
    node_width = np.inf
    # Whether solved windows cost enough to be worth their memory.
    costly = False

    def __init__(self, sites: Sites, model: LocalModel, columns: Floats) -> None:
        self.sites, self.model, self.columns = sites, model, columns

    def chunk_size(self, queries: int) -> int:
        """How many windows one thread takes at a time."""
        return 2**20 // len(self.sites)

    def order(self, at: Points) -> Ints | None:
        """The order in which to visit the points so that neighbours follow each other, or None."""
        if len(at.position) > 1 and len(at) >= MANY_QUERIES:
            return (self.sites.tree if at is self.sites.points else kd_tree(at)).indices
        z = at.values[0]
        return None if at is self.sites.points or (z[1:] >= z[:-1]).all() else sorting_order(z)

    def kth_distance(self, at: Points, k: int) -> Floats:
        """The distance from each point to its k-th nearest row."""
        return self._kth_among(self.sites.points.position, self.sites.counts, at.position, k)

    def _kth_among(self, position: Floats, counts: Ints | None, at: Floats, k: int) -> Floats:
        space, found = self.sites.space, np.empty(at.shape[1])
        # A partition is so much quicker than a sort that it pays to list a few ties row by row.
        if k > 1 and counts is not None and counts.sum() <= 3 * len(counts):
            position, counts = position.repeat(counts, axis=1), None
        for part in chunks(len(found), 4 * CACHED_PAIRS // position.shape[1]):
            powered = space.powered_distance(position, at[:, part, None])
            found[part] = kth_smallest(powered, counts, k, space.is_line)
        return space.root(found, len(position))

    def windows(self, at: Points) -> Windows:
        if self.sites.space.breaks:
            limits = np.empty((5, len(at)))
            for k, which in self.sites.space.by_side(at):
                part, sites = self.sites.sides[k]
                own = type(self)(sites, self.model.within(sites.rows), self.columns[:, part])
                limits[:, which] = own.windows(at[which]).limits
            return Windows(at, limits)
        return make_windows(self.sites, self.model, at, lambda k: self.kth_distance(at, k))

    def shortcuts(self, windows: Windows) -> list[Callable[[Windows], Moments]]:
        """Ways to the windows' sums that never list the rows, the quickest first."""
        return []

    def tiles(self, windows: Windows, parts: list[slice]) -> Iterator[Tile]:
        """The kernel weights, for one part of the windows at a time."""
        for part in parts:
            position, limits = windows.at.position[:, part], windows.limits[:, part]
            held = self._in_reach(position, limits[REACH] * (1 + 1e-9))
            yield part, held, self._weights(limits, self._distance(position, held))

    def _in_reach(self, position: Floats, reach: Floats) -> Index:
        """The sites that may lie so near to some of the points, and perhaps a few more."""
        x = self.sites.points.position
        if len(x) == 1:
            (near,) = (
                (x[0] >= (position - reach).min()) & (x[0] <= (position + reach).max())
            ).nonzero()
            return slice(near[0], near[-1] + 1) if len(near) else slice(0, 0)
        from_centre, spread = self._around(position)
        return (from_centre <= (spread + reach).max() * (1 + 1e-9)).nonzero()[0]

    def _around(self, position: Floats) -> tuple[Floats, Floats]:
        """How far the sites are from the centre of some points, and how far those points are."""
        space, centre = self.sites.space, position.mean(axis=1, keepdims=True)
        return space.distance(self.sites.points.position, centre), space.distance(position, centre)

    def rows(self, windows: Windows) -> Iterator[tuple[slice, Rows]]:
        """The windows' rows, a batch at a time."""
        values = self.sites.points.values
        if (members := windows.members) is not None:
            for part in chunks(len(windows), self._batch_size(members.shape[1])):
                batch, held = windows[part], members[part]
                kernel = self._weights(batch.limits, self._distance(batch.at.position, held))
                steps = values[:, held] - batch.at.values[:, :, None]
                yield part, self._rows(batch.limits, steps, kernel, self.columns[:, held])
            return
        parts = chunks(len(windows), self._batch_size(len(self.sites)))
        for part, run, kernel in self.tiles(windows, parts):
            used = np.flatnonzero(kernel.any(axis=0))
            held = among(run, used)[None]
            steps = values[:, held] - windows.at.values[:, part, None]
            kernel, columns = select(kernel, used), self.columns[:, held]
            yield part, self._rows(windows.limits[:, part], steps, kernel, columns)

    def equivalent_kernels(self, windows: Windows, duals: Floats) -> Iterator[Tile]:
        """As `tiles`, but with kernel × (dual · terms), of shape (duals, windows, sites).

        `duals` has shape (duals, terms, windows).
        """
        values = self.sites.points.values
        for part, held, kernel in self.tiles(windows, chunks(len(windows), self._tile_size)):
            steps = values[:, None, held] - windows.at.values[:, part, None]
            offsets = self._rows(windows.limits[:, part], steps, kernel, kernel).offsets
            yield part, held, kernel * self.model.terms.combine(duals[:, :, part], offsets)

    def smooth_by_kernels(self, windows: Windows, dual: Floats, totals: Floats) -> Floats:
        """Σ equivalent kernel × totals (responses, sites), of shape (responses, windows)."""
        values = np.empty((len(totals), len(windows)))
        # A matrix product reads `totals` once for all its windows, so it wants more than a tile.
        for part in chunks(len(windows), min(WINDOWS_A_PRODUCT, 2**23 // len(self.sites))):
            tiles = list(self.equivalent_kernels(windows[part], dual[None, :, part]))
            kernels = np.zeros((part.stop - part.start, len(self.sites)))
            is_held = np.zeros(len(self.sites), bool)
            for some, held, (found,) in tiles:
                kernels[some, held], is_held[held] = found, True
            run = slice(is_held.argmax(), len(is_held) - is_held[::-1].argmax())
            np.matmul(totals[:, run], kernels[:, run].T, out=values[:, part])
        return values

    def power_sums(self, windows: Windows, dual: Floats, powers: Sequence[int]) -> Floats:
        """Σ column × (kernel × dual · terms)^power, for each column and its power, 2 or 4.

        `dual` has shape (terms, windows), and the result (columns, windows).
        """
        sums = np.empty((len(powers), len(windows)))
        if windows.members is not None:
            for part, rows in self.rows(windows):
                (polynomial,) = self.model.terms.combine(dual[None, :, part], rows.offsets)
                square = np.square(rows.kernel * polynomial)
                for total, column, power in zip(sums, rows.columns, powers):
                    total[part] = (square ** (power // 2) * column).sum(axis=1)
            return sums
        for part, held, (kernels,) in self.equivalent_kernels(windows, dual[None]):
            square = np.square(kernels, out=kernels)
            for total, column, power in zip(sums, self.columns, powers):
                total[part] = (square if power == 2 else square * square) @ column[held]
        return sums

    @property
    def _tile_size(self) -> int:
        return max(8, 2 * CACHED_PAIRS // len(self.sites))

    def _batch_size(self, rows: int) -> int:
        """How many windows of so many rows fit in the cache with all their terms."""
        numbers = max(len(self.model.terms), len(self.columns), len(self.sites.points.values))
        return CACHED_NUMBERS // (max(rows, 1) * numbers)

    def _distance(self, position: Floats, held: Index) -> Floats:
        """From each position to the sites `held`, which may be a row of sites for each."""
        sites = select(self.sites.points.position, held)
        return self.sites.space.distance(sites, position[:, :, None])

    def _weights(self, limits: Floats, distance: Floats) -> Floats:
        return kernel_weights(self.model.kernel, limits, distance, self.sites.space.squared)

    def _rows(self, limits: Floats, steps: Floats, kernel: Floats, columns: Floats) -> Rows:
        # Rows outside the window are put at its centre, where their powers cannot overflow.
        steps *= kernel > 0
        steps /= limits[UNIT, :, None]
        return Rows(steps, kernel, columns)


def among(held: Index, used: Ints) -> Ints:
    """The numbers of some of a tile's sites."""
    return used + held.start if isinstance(held, slice) else held[used]


def kth_smallest(distance: Floats, counts: Ints | None, k: int, on_line: bool = False) -> Floats:
    """In each row of `distance`, the k-th smallest, where a column stands for `counts` rows."""
    if k == 1:
        return distance.min(axis=1)
    if counts is None:
        return np.partition(distance, k - 1, axis=1)[:, k - 1]
    # Along a line the distances fall and then rise, and a stable sort just merges the two runs.
    order = np.argsort(distance, axis=1, kind="stable" if on_line else None)
    passed = counts[order] if counts.ndim == 1 else np.take_along_axis(counts, order, axis=1)
    rank = (passed.cumsum(axis=1) >= k).argmax(axis=1)
    each = np.arange(len(distance))
    return distance[each, order[each, rank]]
