"""The compiled scan for a line with breaks.

Running sums keep to a window's cuts. Proxy points do not, so each side has its own.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.scans.line import LineScan
from loesskit.engine.scans.plain import Rows
from loesskit.engine.space import select
from loesskit.engine.windows import Windows


class SidedScan(LineScan):
    def rows(self, windows: Windows) -> Iterator[tuple[slice, Rows]]:
        for scan, which in self._each(windows):
            for part, rows in scan.rows(windows[which]):
                yield slice(which[0] + part.start, which[0] + part.stop), rows

    def _sums(
        self, windows: Windows, dual: Floats | None = None, powers: Sequence[int] = ()
    ) -> Floats:
        return np.hstack(
            [
                scan._sums(windows[which], None if dual is None else select(dual, which), powers)
                for scan, which in self._each(windows)
            ]
        )

    def _cuts(self, windows: Windows) -> Ints:
        side, starts = self.sites.space.side(windows.at.values[0]), self.sites.side_starts
        return super()._cuts(windows).clip(starts[side], starts[side + 1])

    def _each(self, windows: Windows) -> Iterator[tuple[LineScan, Ints]]:
        """Each side's scan, and its windows. Those ascend, so they are a run."""
        return ((self._scans[k], which) for k, which in self.sites.space.by_side(windows.at))

    @cached_property
    def _scans(self) -> list[LineScan]:
        scans = [
            LineScan(sites, self.model, np.ascontiguousarray(self.columns[:, part]))
            for part, sites in self.sites.sides
        ]
        for scan in scans:
            scan.node_width = self.node_width
        return scans
