"""The ladder of a line with breaks."""

from functools import cached_property, partial

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bridges import Bridged, BridgedModel
from loesskit.engine.broken import BrokenModel
from loesskit.engine.windows import LocalModel
from loesskit.fitting.automatic.ladder import LineLadder
from loesskit.fitting.automatic.profile import make_spline


class BrokenLadder(LineLadder):
    """The radii are those of the whole line. So a window is cut short at a break, and does not
    reach further the other way as it does at an end, which would add to the bias of the jump.
    """

    def model(self, positions: Floats) -> LocalModel:
        radius, shared = self.radius(positions), vars(self.at_bins(positions))
        splines = (make_spline(own.binning, radius[part]) for part, own in self._sides)
        pieces = [partial(Bridged, model=BridgedModel(**shared, spline=own)) for own in splines]
        return BrokenModel(**shared, pieces=pieces)

    @cached_property
    def _sides(self) -> list[tuple[slice, LineLadder]]:
        """Each side's bins, and a ladder that serves only to measure them."""
        return [
            (part, LineLadder(own, self.base, np.inf, None)) for part, own in self.binning.sides
        ]
