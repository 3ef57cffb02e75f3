"""The compiled scan for several predictors: boxes of nearby sites, skipped when out of reach."""

from collections.abc import Callable, Sequence

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import boxes, tiles
from loesskit.engine.compiled.row_sums import make_job
from loesskit.engine.scans.plain import Moments, Scan
from loesskit.engine.sites import Sites, kd_tree
from loesskit.engine.space import Points
from loesskit.engine.windows import UNIT, LocalModel, Windows, typical_share

# Fewer windows than this do not repay sorting the sites into a tree.
MANY_QUERIES = 256
MANY_CENTRES = 300


class CloudScan(Scan):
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

    def order(self, at: Points) -> Ints | None:
        if len(at) < MANY_QUERIES:
            return None
        return (self.sites.tree if at is self.sites.points else kd_tree(at)).indices

    def windows(self, at: Points) -> Windows:
        return self._windows(at, lambda k: boxes.kth_distance(self._boxes, at.position, k))

    def shortcuts(self, windows: Windows) -> list[Callable[[Windows], Moments]]:
        def directly(some: Windows) -> Moments:
            return self.power_sums(some), None

        return [self._by_tile, directly] if self._tiled else [directly]

    def _by_tile(self, windows: Windows) -> Moments:
        terms, at, unit = self.model.terms, windows.at, windows.limits[UNIT]
        job = make_job(self.model, len(self.columns), windows, None, (), self.sites.space.squared)
        firsts = np.arange(len(at)) // tiles.TILE * tiles.TILE
        anchors = np.minimum(firsts + tiles.TILE // 2, len(at) - 1)
        tiles.add_tiles(self._boxes, at.position, at.values, anchors, job)
        shift, ratio = (at.values[:, anchors] - at.values) / unit[anchors], unit[anchors] / unit
        moments, totals = np.split(job.sums, [len(terms.products)])
        growth = np.maximum(1, ratio * (1 + np.abs(shift).max(axis=0))) ** (2 * terms.degree)
        noise = np.abs(moments).max(axis=0) * growth / 10
        terms.products.recentre(moments, shift, ratio)
        for sums in totals.reshape(-1, len(terms), len(at)):
            terms.recentre(sums, shift, ratio)
        return job.sums, noise

    def power_sums(
        self, windows: Windows, dual: Floats | None = None, powers: Sequence[int] = ()
    ) -> Floats:
        job = make_job(
            self.model, len(self.columns), windows, dual, powers, self.sites.space.squared
        )
        boxes.add_windows(self._boxes, windows.at.position, windows.at.values, job)
        return np.asarray(job.sums)
