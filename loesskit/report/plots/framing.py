"""The y axis follows the data and the curves, so a band that flares runs off the plot."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loesskit.arrays import Floats

# How far, as a share of what is shown, a curve may stretch the axis past the data; and a band
# past both, or where no data is shown, past the curves.
CURVE_ROOM, BAND_ROOM, BARE_BAND_ROOM = 0.25, 0.1, 0.4


@dataclass
class Extent:
    """The heights that a fit puts on an axes. Make it before drawing them.

    `marks` are always in view. Each of the `bands` is a lower and an upper limit, (2, points).
    `foot` is the share of the height that is kept free below.
    """

    ax: Any
    curve: Floats
    data: Floats = field(default_factory=lambda: np.empty(0))
    bands: list[Floats] = field(default_factory=list)
    foot: float = 0.0

    def __post_init__(self) -> None:
        low, high = self.ax.dataLim.intervaly
        self.earlier = np.array([low, high] if low <= high else [])
        self.marks = np.empty(0)

    def add_marks(self, heights: Floats) -> None:
        self.marks = np.r_[self.marks, heights]


def frame(extents: Sequence[Extent]) -> None:
    """Set the y axis that these extents share."""
    scale = extents[0].ax.yaxis.get_transform()

    def scaled(heights: Floats) -> Floats:
        is_shown = heights > 0 if extents[0].ax.get_yscale() == "log" else True
        return scale.transform(np.where(is_shown, heights, np.nan).ravel())

    def pooled(parts: list[Floats]) -> Floats:
        values = scaled(np.concatenate([np.empty(0), *parts], axis=None))
        return values[np.isfinite(values)]

    data, curves = pooled([e.data for e in extents]), pooled([e.curve for e in extents])
    # Only the first fit on each axes saw it as the caller left it.
    earlier = list({e.ax: e.earlier for e in extents[::-1]}.values())
    shown = np.r_[
        data, pooled([*earlier, *(e.marks for e in extents)]), [] if len(data) else curves
    ]
    if not len(shown):
        return
    limits = _stretched(np.array([shown.min(), shown.max()]), curves, CURVE_ROOM)
    bands = [band for e in extents for band in e.bands]
    widths = np.concatenate([np.empty(0), *(scaled(high) - scaled(low) for low, high in bands)])
    # However flat the curves are, the narrower parts of the bands stay in view.
    narrow, usual = np.nanquantile(widths, [0.25, 0.6]) if np.isfinite(widths).any() else (0, 0)
    if len(data) or len(pooled(earlier)):
        limits = _stretched(limits, pooled(bands), BAND_ROOM, least=0.6 * narrow)
    else:
        limits = _stretched(limits, pooled(bands), BARE_BAND_ROOM, least=1.5 * usual)
    limits[0] -= max(extent.foot for extent in extents) * np.ptp(limits)
    for extent in extents:
        extent.ax.dataLim.intervaly = scale.inverted().transform(limits)
    extents[0].ax.autoscale_view()


def _stretched(limits: Floats, values: Floats, share: float, least: float = 0.0) -> Floats:
    """The limits, moved out towards the values by at most this share of their range."""
    room = max(share * np.ptp(limits), least)
    wanted = np.r_[limits, values]
    return np.clip([wanted.min(), wanted.max()], limits[0] - room, limits[1] + room)
