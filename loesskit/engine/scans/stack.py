"""The scan for many small data sets on a line, laid end to end.

Each window lists its own cuts, so that it never reaches into the next data set.
"""

from itertools import pairwise

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import line_windows
from loesskit.engine.scans.line import LineScan
from loesskit.engine.windows import Windows, make_windows


class StackScan(LineScan):
    node_width = 0.0

    def windows_of(self, bounds: Ints, neighbors: Ints) -> Windows:
        """The windows at every row of the data sets between `bounds`, each with its own count."""
        at = self.sites.points[bounds[0] : bounds[-1]]
        parts = [slice(*ends) for ends in pairwise((bounds - bounds[0]).tolist())]
        x = at.values[0]

        def kth_distance(_: int) -> Floats:
            each = zip(parts, neighbors.tolist())
            return np.concatenate([line_windows.kth_distance(x[p], x[p], k) for p, k in each])

        limits = make_windows(self.sites, self.model, at, kth_distance).limits
        cuts = np.hstack([line_windows.cuts(x[p], x[p], limits[:, p].copy()) for p in parts])
        return Windows(at, limits, (cuts + np.repeat(bounds[:-1], np.diff(bounds))).T)

    def _cuts(self, windows: Windows) -> Ints:
        assert windows.members is not None
        return np.ascontiguousarray(windows.members.T)

    def _can_run(self, windows: Windows) -> bool:
        return False
