"""The compiled scan for several predictors: boxes of nearby sites, skipped when out of reach."""

from collections.abc import Callable, Sequence

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import boxes, tiles
from loesskit.engine.compiled.row_sums import Job, make_job
from loesskit.engine.scans.anchors import MOST_GROWTH, Anchors
from loesskit.engine.scans.plain import MANY_QUERIES, Moments, Scan
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.windows import UNIT, LocalModel, Windows, typical_share

MANY_CENTRES = 300


class CloudScan(Scan):
    costly = True

    def __init__(self, sites: Sites, model: LocalModel, columns: Floats, queries: int) -> None:
        super().__init__(sites, model, columns)
        order = sites.tree.indices if queries >= MANY_QUERIES else slice(None)
        self._boxes = boxes.make_boxes(sites, order, columns)
        # Tiles pay where a window holds many other windows' centres.
        self._tiled = (
            queries >= MANY_QUERIES and queries * typical_share(sites, model) >= MANY_CENTRES
        )

    def chunk_size(self, queries: int) -> int:
        work = len(self.sites) * len(self.model.terms.products)
        return max(4, min(1024, (queries + 3) // 4, 2**30 // work))

    def kth_distance(self, at: Points, k: int) -> Floats:
        return boxes.kth_distance(self._boxes, at.position, k)

    def shortcuts(self, windows: Windows) -> list[Callable[[Windows], Moments]]:
        def by_tile(some: Windows) -> Moments:
            return _anchors(some).moments(self.model.terms, self._by_tile(some))

        def directly(some: Windows) -> Moments:
            return self._directly(some), None

        return [by_tile, directly] if self._tiled else [directly]

    def power_sums(self, windows: Windows, dual: Floats, powers: Sequence[int]) -> Floats:
        if not self._tiled:
            return self._directly(windows, dual, powers)
        terms, anchors = self.model.terms, _anchors(windows)
        sums = self._by_tile(windows, anchors.polynomials(terms, dual[None])[0], powers)
        trusted = (anchors.growth(terms.degree) < MOST_GROWTH) & np.isfinite(sums).all(axis=0)
        if len(rest := np.flatnonzero(~trusted)):
            sums[:, rest] = self._directly(windows[rest], dual[:, rest], powers)
        return sums

    def _by_tile(
        self, windows: Windows, dual: Floats | None = None, powers: Sequence[int] = ()
    ) -> Floats:
        at, job = windows.at, self._job(windows, dual, powers)
        tiles.add_tiles(self._boxes, at.position, at.values, _middles(len(at)), job)
        return job.sums

    def _directly(
        self, windows: Windows, dual: Floats | None = None, powers: Sequence[int] = ()
    ) -> Floats:
        job = self._job(windows, dual, powers)
        boxes.add_windows(self._boxes, windows.at.position, windows.at.values, job)
        return job.sums

    def _job(self, windows: Windows, dual: Floats | None, powers: Sequence[int]) -> Job:
        squared = self.sites.space.squared
        return make_job(self.model, len(self.columns), windows, dual, powers, squared)


def _middles(windows: int) -> Ints:
    """For each window, the one in the middle of its tile."""
    return np.minimum(np.arange(windows) // tiles.TILE * tiles.TILE + tiles.TILE // 2, windows - 1)


def _anchors(windows: Windows) -> Anchors:
    middles = _middles(len(windows))
    return Anchors(windows, windows.at.values[:, middles], windows.limits[UNIT, middles])
