"""The compiled scan for several predictors: boxes of nearby sites, skipped when out of reach."""

from collections.abc import Callable, Sequence

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import boxes
from loesskit.engine.compiled.row_sums import make_job
from loesskit.engine.scans.plain import Moments, Scan
from loesskit.engine.sites import Sites, kd_tree
from loesskit.engine.space import Points
from loesskit.engine.windows import Rule, Windows

# Fewer windows than this do not repay sorting the sites into a tree.
MANY_QUERIES = 256


class CloudScan(Scan):
    def __init__(self, sites: Sites, rule: Rule, columns: Floats, queries: int) -> None:
        super().__init__(sites, rule, columns)
        order = sites.tree.indices if queries >= MANY_QUERIES else slice(None)
        self._boxes = boxes.make_boxes(sites, order, columns)

    def chunk_size(self, queries: int) -> int:
        work = len(self.sites) * len(self.rule.terms.products)
        return max(4, min(1024, (queries + 3) // 4, 2**30 // work))

    def order(self, at: Points) -> Ints | None:
        if len(at) < MANY_QUERIES:
            return None
        return (self.sites.tree if at is self.sites.points else kd_tree(at)).indices

    def windows(self, at: Points) -> Windows:
        return self._windows(at, lambda k: boxes.kth_distance(self._boxes, at.position, k))

    def shortcuts(self, windows: Windows) -> list[Callable[[Windows], Moments]]:
        return [lambda some: (self.power_sums(some), None)]

    def power_sums(
        self, windows: Windows, dual: Floats | None = None, powers: Sequence[int] = ()
    ) -> Floats:
        job = make_job(
            self.rule, len(self.columns), windows, dual, powers, self.sites.space.squared
        )
        boxes.add_windows(self._boxes, windows.at.position, windows.at.values, job)
        return np.asarray(job.sums)
