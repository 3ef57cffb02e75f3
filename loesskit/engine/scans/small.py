"""The scan for small data, which NumPy finishes before compiled code could be loaded.

Neighbouring windows hold nearly the same rows. So a tile of them forms its rows' terms once, about
one anchor, and all its sums are one product of two matrices: kernel weights by terms.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.kernels import taper
from loesskit.engine.parallel import chunks
from loesskit.engine.scans.anchors import Anchors
from loesskit.engine.scans.plain import MANY_QUERIES, Moments, Rows, Scan, Tile, kth_smallest
from loesskit.engine.space import Points, select
from loesskit.engine.windows import RADIUS, REACH, UNIT, Windows

# On a line, listing the rows is quicker than tiles for so few sites a window, or so few in all.
FEW_SITES, FEW_PAIRS = 20, 3000
# On a surface, a tile of fewer windows would not repay finding its sites.
TILE_WINDOWS = 40


class SmallScan(Scan):
    costly = True

    def chunk_size(self, queries: int) -> int:
        return 2**17 // (32 + self._sums)

    def shortcuts(self, windows: Windows) -> list[Callable[[Windows], Moments]]:
        return [self._by_tile]

    @property
    def _sums(self) -> int:
        return self.model.terms.sums(len(self.columns) - 1)

    def _by_tile(self, windows: Windows) -> Moments:
        terms, parts = self.model.terms, self._parts(windows)
        anchors, sums = Anchors.of_tiles(windows, parts), np.empty((len(windows), self._sums))
        for part, held, kernel in self._quick_tiles(windows, parts, anchors.values):
            offsets = select(self.sites.points.values, held) - anchors.values[:, part.start, None]
            (monomials,) = terms.products.evaluate(offsets[:, None] / anchors.units[part.start])
            weights, *totals = select(self.columns, held)
            table = [monomials * weights, *(monomials[: len(terms)] * own for own in totals)]
            np.matmul(kernel, np.concatenate(table).T, out=sums[part])
        moments, noise = anchors.moments(terms, sums.T.copy())
        # Quick weights may leave a trace of rounding on any row.
        return moments, noise + 0.01 * self.columns[0].sum()

    def _quick_tiles(self, windows: Windows, parts: list[slice], anchors: Floats) -> Iterator[Tile]:
        """`tiles`, with weights that need only be right to rounding."""
        is_cut = self.model.held_out or self.sites.space.breaks
        if not self.model.kernel.outer or is_cut or windows.shared.any():
            return self.tiles(windows, parts)
        return self._tapered_tiles(windows, parts, anchors)

    def _tapered_tiles(
        self, windows: Windows, parts: list[slice], anchors: Floats
    ) -> Iterator[Tile]:
        """`tiles` for a kernel that falls to zero at its radius, and so needs no cut there."""
        kernel, space = self.model.kernel, self.sites.space
        for part in parts:
            position, limits = windows.at.position[:, part], windows.limits[:, part]
            held = self._in_reach(position, limits[REACH])
            u = self._distance(position, held)
            u *= 1 / limits[RADIUS, :, None]
            np.minimum(u, 1, out=u)
            yield part, held, taper(u * u if space.squared else u, kernel.inner, kernel.outer)

    def kth_distance(self, at: Points, k: int) -> Floats:
        """A tile of points looks only near its centre, as far as the triangle inequality asks."""
        sites, found = self.sites, np.empty(len(at))
        if len(at) < MANY_QUERIES or len(sites) < MANY_QUERIES:
            return super().kth_distance(at, k)
        for part in chunks(len(at), TILE_WINDOWS):
            from_centre, spread = self._around(at.position[:, part])
            (reach,) = kth_smallest(from_centre[None], sites.counts, k)
            held = (from_centre <= (reach + 2 * spread.max()) * (1 + 1e-9)).nonzero()[0]
            counts = None if sites.counts is None else sites.counts[held]
            found[part] = self._kth_among(
                select(sites.points.position, held), counts, at.position[:, part], k
            )
        return found

    def _parts(self, windows: Windows) -> list[slice]:
        return chunks(len(windows), max(self._tile_size, TILE_WINDOWS))


class SmallLineScan(SmallScan):
    """On a sorted line a window is a run of sites, which a binary search finds."""

    costly = False

    def kth_distance(self, at: Points, k: int) -> Floats:
        if self.sites.rows > len(self.sites) * len(at):
            return Scan.kth_distance(self, at, k)
        z, x = at.values[0], np.concatenate([[-np.inf], self.sites.row_values[0], [np.inf]])
        first, found = nearest_runs(x[1:-1], z, k)
        # Far from zero a rounded midpoint can mislead, and then a row outside the run is nearer.
        outside = np.minimum(np.abs(z - x[first]), np.abs(x[first + k + 1] - z))
        if len(misled := (outside < found * (1 - 1e-13)).nonzero()[0]):
            found[misled] = Scan.kth_distance(self, at[misled], k)
        return found

    def rows(self, windows: Windows) -> Iterator[tuple[slice, Rows]]:
        first, last = self._runs(windows)
        width = (last - first).max()
        members = np.minimum(first, len(self.sites) - width)[:, None] + np.arange(width)
        return super().rows(replace(windows, members=members))

    def shortcuts(self, windows: Windows) -> list[Callable[[Windows], Moments]]:
        first, last = self._runs(windows)
        width = (last - first).max()
        return [self._by_tile] if width > FEW_SITES and width * len(windows) > FEW_PAIRS else []

    def _parts(self, windows: Windows) -> list[slice]:
        """Tiles whose windows lie within about two radii of their anchor."""
        z, unit = windows.at.values[0], windows.limits[UNIT]
        tiles = 1 + (np.abs(z[1:] - z[:-1]) / unit[1:]).sum() / 3
        return chunks(len(z), int(min(self._tile_size, max(FEW_SITES, len(z) / tiles + 1))))

    def _tapered_tiles(
        self, windows: Windows, parts: list[slice], anchors: Floats
    ) -> Iterator[Tile]:
        """(x − z) / radius is a product of two thin matrices, which takes a third of the time that
        NumPy needs to broadcast it.
        """
        kernel, radius = self.model.kernel, windows.limits[RADIUS]
        x, (first, last) = self.sites.points.values[0], self._runs(windows)
        by_window = np.array([1 / radius, (anchors[0] - windows.at.values[0]) / radius]).T
        by_site = np.ones((2, len(x)))
        for part in parts:
            held = slice(first[part].min(), last[part].max())
            np.subtract(x, anchors[0, part.start], out=by_site[0])
            u = by_window[part] @ by_site[:, held]
            np.abs(u, out=u).clip(0.0, 1.0, out=u)
            yield part, held, taper(u, kernel.inner, kernel.outer)

    def _runs(self, windows: Windows) -> tuple[Ints, Ints]:
        """The first site in reach of each window, and the first beyond it."""
        x, z = self.sites.points.values[0], windows.at.values[0]
        reach = windows.limits[REACH] * (1 + 1e-9)
        return x.searchsorted(z - reach), x.searchsorted(z + reach, "right")


def nearest_runs(x: Floats, z: Floats, k: int) -> tuple[Ints, Floats]:
    """For each z: the first of its k nearest among the sorted `x`, and how far they reach."""
    # A run of k rows gives way to the next once z passes the midpoint of the two that differ.
    first = (x[:-k] / 2 + x[k:] / 2).searchsorted(z)
    return first, np.maximum(z - x[first], x[k - 1 :][first] - z)
