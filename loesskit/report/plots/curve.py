"""Curves along one predictor, with their bands and their data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import cbook, rcParams
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Polygon

from loesskit.analysis.shown import spikes, within
from loesskit.arrays import Floats, Ints
from loesskit.design.predictors import Query
from loesskit.report.plots import canvas, points, scales
from loesskit.report.plots.framing import Extent
from loesskit.report.plots.options import PlotOptions
from loesskit.report.plots.view import FitView

BAND_ALPHA = 0.22
# The histogram along the foot takes this share of the height.
FOOT = 0.08


@dataclass
class Drawing:
    """One fit on one axes. `entries` are what needs a legend, besides the `line`."""

    view: FitView
    ax: Any
    look: PlotOptions
    line: Any = None
    area: Any = None
    entries: list[canvas.Entry] = field(default_factory=list)

    def draw(self, query: Query | None = None, rows: Any = None, table: Any = None) -> Drawing:
        """Draw the data `rows`, and the curve at `query`, along which only the first axis varies.

        A `table` replaces the curve and its limits. The y axis is left for `frame` to set.
        """
        view, look, options = self.view, self.look, self.look.options
        if look.reference is not None:
            query, table = view.contrast(look.reference, options, look.ends(view, True))
            name = view.contrast_name(look.reference)
            return self.compare(query, table, name, view.has_link, view.x[0])
        query = query or view.grid(look.ends(view))
        table = heights(view, query, look) if table is None else table
        self._y = scales.response_axis(view, self.ax, options.derivative)
        is_slope = view.order(options.derivative) or not view.has_rows
        self._draw_curve(query, self._y(table), 0 if is_slope else None)
        if not is_slope:
            self._draw_data(within(view.x[0], look.ends(view)) if rows is None else rows, table[0])
        if look.prediction:
            self._draw_prediction(query, self._y(view.prediction_limits(query, options)))
        if len(table) > 1:
            self._draw_band(query, self._y(table[1:]))
        return self

    def compare(
        self, query: Query, table: Floats, name: str, is_ratio: bool, rows_x: Floats
    ) -> Drawing:
        """Draw a comparison and its limits, (3, points), over a histogram of the rows."""
        scales.comparison_axis(self.ax, name, is_ratio)
        self._draw_curve(query, table, float(is_ratio))
        if self.look.band:
            self._draw_band(query, table[1:])
        if self.look.points:
            self._draw_foot(rows_x[within(rows_x, self.view.variables[0].at(query))])
        return self

    def _draw_curve(self, query: Query, table: Floats, neutral: float | None) -> None:
        self._x = scales.predictor_axis(self.view, self.ax)
        self.extent = Extent(self.ax, curve=table[0])
        x, curve = self._parted(query, table[0])
        self.line = canvas.draw_line(self.ax, x, curve, self.look.style, zorder=3)
        breaks = self.view.breaks[within(self.view.breaks, self.view.variables[0].at(query))]
        for place in self._x(breaks) if len(breaks) else ():
            self.ax.axvline(place, color="0.6", lw=0.8, ls=":", zorder=1)
        if neutral is not None:
            self.ax.axhline(neutral, color="0.5", lw=0.8, zorder=1)
            self.extent.add_marks(np.array([neutral]))
        if self.look.xlim is not None:
            scales.limit_x(self.ax, self._x(self.look.ends(self.view)), self.look.xlim)

    def _parted(self, query: Query, heights: Floats) -> tuple[Any, Floats]:
        numbers, heights = self.view.parted(query, heights)
        return self._x(numbers), heights

    def _draw_foot(self, x: Floats) -> None:
        places, counts = spikes(x, self.view.logarithm() or np.asarray)
        tops = FOOT * np.maximum(counts / counts.max(initial=3), 0.1)
        style = {"transform": self.ax.get_xaxis_transform(), "alpha": 0.45, "zorder": 2.2}
        self.ax.vlines(self._x(places), 0, tops, color=self._data_colour, lw=1.5, **style)
        self.extent.foot = FOOT

    @property
    def band_name(self) -> str:
        kind = "simultaneous" if self.look.options.simultaneous else "confidence"
        return self.look.band_kws.get("label", self._named(f"{kind} band"))

    def _named(self, interval: str) -> str:
        return canvas.literal(f"{100 * self.look.options.level:g}% {interval}")

    def _draw_band(self, query: Query, limits: Floats) -> None:
        look, (x, edges) = self.look, self._parted(query, limits)
        style = {"color": self.line.get_color(), "alpha": BAND_ALPHA, "linewidth": 0, "zorder": 2}
        style |= cbook.normalize_kwargs(dict(look.band_kws), PolyCollection)
        self.area = self.ax.fill_between(x, *edges, **style | {"label": None})
        self.extent.bands.append(limits)
        if look.options.simultaneous or look.prediction or "label" in look.band_kws:
            self.entries.insert(0, (self.area, self.band_name))

    def _draw_prediction(self, query: Query, limits: Floats) -> None:
        style = {"color": self.line.get_color(), "lw": 0.6 * self.line.get_linewidth()}
        x, edges = self._parted(query, limits)
        edge, _ = self.ax.plot(x, edges.T, ls="--", **style)
        self.extent.curve = np.r_[self.extent.curve, limits.ravel()]
        self.entries.append((edge, self._named("prediction interval")))

    def _draw_data(self, rows: Ints, fit: Floats) -> None:
        view, look = self.view, self.look
        with_points = look.points and not look.bins
        if look.paths:
            self._draw_paths(rows)
        sides = view.breaks.searchsorted(view.x[0, rows], "right")
        for side in np.unique(sides) if look.bins else ():  # No bin reaches across a break.
            own = rows[sides == side]
            self._draw_bins(own, max(round((look.bins or 0) * len(own) / len(rows)), 1))
        if with_points:
            x, y = self._x(view.x[0]), self._y(view.y)
            style, area = look.scatter_kws, look.unit_area
            self.entries += points.draw_data(view, self.ax, x, y, rows, style, area)
        if with_points or look.paths:
            if len(rows) > points.CROWD:
                self._draw_rim()
            if (usual := view.rows.usual_range(rows) if len(rows) else None) is not None:
                self.extent.add_marks(self._y(fit))
            self.extent.data = self._y(view.y[rows] if usual is None else usual)

    def _draw_rim(self) -> None:
        """Keep the curve clear of a dense cloud, with a rim above the points and below the band."""
        style = {"color": self.ax.get_facecolor(), "lw": self.line.get_linewidth() + 1.5}
        rim = Polygon(self.line.get_xydata(), closed=False, fill=False, zorder=1.5, **style)
        self.ax.add_artist(rim)

    def _draw_paths(self, rows: Ints) -> None:
        view = self.view
        clusters = view.rows.clusters
        rows = rows[np.lexsort((view.x[0, rows], clusters[rows]))]
        x = self.ax.xaxis.convert_units(self._x(view.x[0, rows]))
        starts = np.flatnonzero(np.diff(clusters[rows])) + 1
        paths = LineCollection(
            np.split(np.c_[x, self._y(view.y[rows])], starts),
            color=self._data_colour,
            alpha=float(np.clip(1.8 / np.sqrt(len(starts) + 1), 0.03, 0.35)),
            linewidth=0.6,
            zorder=0.9,
            rasterized=len(rows) > canvas.RASTER_POINTS,
        )
        self.ax.add_collection(paths)

    def _draw_bins(self, rows: Ints, bins: int) -> None:
        look, (x, restore) = self.look, self.view.even()
        centres, *heights = self.view.rows.binned(x, rows, bins, look.options.level)
        centres, (means, limits) = self._x(restore(centres)), map(self._y, heights)
        self.ax.vlines(centres, *limits, color=self._data_colour, lw=0.9, alpha=0.55, zorder=2.4)
        points.scatter(self.ax, centres, means, look.scatter_kws, alpha=0.9, zorder=2.5)
        self.extent.add_marks(means)
        self.extent.bands.append(limits)

    @property
    def _data_colour(self) -> Any:
        return self.look.scatter_kws.get("color", rcParams["text.color"])


def heights(view: FitView, query: Query, look: PlotOptions) -> Floats:
    """The curve, and its limits if there is to be a band: (1 or 3, points)."""
    if look.band and view.model.statistics.has_freedom:
        return view.band(query, look.options)
    return view.curve(query, look.options.derivative)[None]


def shared_entries(drawings: Sequence[Drawing]) -> list[canvas.Entry]:
    """One legend entry of each kind, for several drawings."""
    first = {name: artist for drawing in drawings[::-1] for artist, name in drawing.entries}
    return [(artist, name) for name, artist in first.items()]
