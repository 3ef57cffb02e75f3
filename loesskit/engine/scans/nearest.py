"""The scan for windows of a few rows, which a nearest-neighbour search finds directly."""

from dataclasses import replace
from functools import partial

import numpy as np

from loesskit.arrays import Ints
from loesskit.engine.scans.plain import Scan, kth_smallest
from loesskit.engine.space import Points
from loesskit.engine.windows import REACH, Windows, make_windows


class NearestScan(Scan):
    def chunk_size(self, queries: int) -> int:
        return min(4096, max(256, queries // 4))

    def order(self, at: Points) -> None:
        return None

    def windows(self, at: Points) -> Windows:
        sites = self.sites
        # One more than the model asks shows whether ties carry the window further.
        wanted = max(self.model.neighbors or 0, self.model.held_out) + 1
        while True:
            members = self._nearest(at, min(wanted, len(sites)))
            distance = self._distance(at.position, members)
            counts = None if sites.counts is None else sites.counts[members]
            windows = make_windows(sites, self.model, at, partial(kth_smallest, distance, counts))
            if wanted >= len(sites) or np.all(distance.max(axis=1) > windows.limits[REACH]):
                return replace(windows, members=members)
            wanted *= 2

    def _nearest(self, at: Points, count: int) -> Ints:
        members = self.sites.tree.query(at.position.T, count, p=self.sites.space.norm)[1]
        return members.reshape(len(at), count)
