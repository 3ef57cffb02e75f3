"""Curves along one predictor, with their bands and their data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import cbook, rcParams
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Polygon

from loesskit.arrays import Floats, Ints
from loesskit.design.predictors import Query
from loesskit.families import Family
from loesskit.families.likelihood import Binomial
from loesskit.linear.means import BinMeans
from loesskit.report.plots import canvas, points, scales
from loesskit.report.plots.framing import Extent
from loesskit.report.plots.options import PlotOptions
from loesskit.report.plots.view import FitView

# A brief exposure gives a wild rate, so the y axis need only hold this share of the exposure.
SHOWN_EXPOSURE = 0.995
BAND_ALPHA = 0.22


@dataclass
class Drawing:
    """One fit on one axes. `entries` are what needs a legend, besides the `line`."""

    view: FitView
    ax: Any
    look: PlotOptions
    line: Any = None
    area: Any = None
    entries: list[canvas.Entry] = field(default_factory=list)

    def draw(self, query: Query, rows: Ints | None = None) -> "Drawing":
        """Draw the data `rows`, and the curve at `query`, along which only the first axis varies.

        The y axis is left for `frame` to set.
        """
        view, look, options = self.view, self.look, self.look.options
        if look.reference is not None:
            name = view.contrast_name(look.reference)
            return self.compare(*view.contrast(look.reference, options), name, view.has_link)
        if look.band and view.has_band:
            fit, *band = view.band(query, options)
        else:
            fit, band = view.curve(query, options.derivative), []
        self._x = scales.predictor_axis(view, self.ax)
        self._y = scales.response_axis(view, self.ax, options.derivative)
        self.extent = Extent(self.ax, curve=self._y(fit))
        x = self._x(view.variables[0].at(query))
        self.line = canvas.draw_line(self.ax, x, self._y(fit), look.style, zorder=3)
        if view.order(options.derivative):
            self.ax.axhline(0, color="0.5", lw=0.8, zorder=1)
            self.extent.add_marks(np.zeros(1))
        else:
            self._draw_data(np.arange(len(view.y)) if rows is None else rows, fit)
        if look.prediction:
            self._draw_prediction(x, self._y(view.prediction_limits(query, options)))
        if band:
            self._draw_band(x, self._y(np.array(band)))
        return self

    def compare(self, query: Query, band: Floats, name: str, is_ratio: bool = False) -> "Drawing":
        """Draw a comparison and its limits, (3, points), about the line of no difference."""
        x = scales.predictor_axis(self.view, self.ax)(self.view.variables[0].at(query))
        scales.comparison_axis(self.ax, name, is_ratio)
        self.extent = Extent(self.ax, curve=band[0])
        self.line = canvas.draw_line(self.ax, x, band[0], self.look.style, zorder=3)
        self.ax.axhline(float(is_ratio), color="0.5", lw=0.8, zorder=1)
        self.extent.add_marks(np.array([float(is_ratio)]))
        if self.look.band:
            self._draw_band(x, band[1:])
        return self

    @property
    def band_name(self) -> str:
        kind = "simultaneous" if self.look.options.simultaneous else "confidence"
        return self.look.band_style.get("label", self._named(f"{kind} band"))

    def _named(self, interval: str) -> str:
        return canvas.literal(f"{100 * self.look.options.level:g}% {interval}")

    def _draw_band(self, x: Any, limits: Floats) -> None:
        look = self.look
        style = {"color": self.line.get_color(), "alpha": BAND_ALPHA, "linewidth": 0, "zorder": 2}
        style |= cbook.normalize_kwargs(dict(look.band_style), PolyCollection)
        self.area = self.ax.fill_between(x, *limits, **style | {"label": None})
        self.extent.bands.append(limits)
        if look.options.simultaneous or look.prediction or "label" in look.band_style:
            self.entries.insert(0, (self.area, self.band_name))

    def _draw_prediction(self, x: Any, limits: Floats) -> None:
        style = {"color": self.line.get_color(), "lw": 0.6 * self.line.get_linewidth()}
        edge, _ = self.ax.plot(x, limits.T, ls="--", **style)
        self.extent.curve = np.r_[self.extent.curve, limits.ravel()]
        self.entries.append((edge, self._named("prediction interval")))

    def _draw_data(self, rows: Ints, fit: Floats) -> None:
        view, look = self.view, self.look
        with_points = look.points and not look.bins
        if look.paths:
            self._draw_paths(rows)
        if look.bins:
            self._draw_bins(rows)
        if with_points:
            x, y = self._x(view.x[0]), self._y(view.y)
            style, area = look.point_style, look.unit_area
            self.entries += points.draw_data(view, self.ax, x, y, rows, style, area)
        if with_points or look.paths:
            if len(rows) > points.CROWD:
                self._draw_rim()
            shown = view.y[rows]
            if view.has_exposure:
                order = np.argsort(shown)
                passed = np.cumsum(view.weights[rows][order])
                usual = shown[order[np.searchsorted(passed, SHOWN_EXPOSURE * passed[-1])]]
                self.extent.add_marks(fit)
                shown = np.minimum(shown, usual)
            self.extent.data = self._y(shown)

    def _draw_rim(self) -> None:
        """Keep the curve clear of a dense cloud, with a rim above the points and below the band."""
        style = {"color": self.ax.get_facecolor(), "lw": self.line.get_linewidth() + 1.5}
        rim = Polygon(self.line.get_xydata(), closed=False, fill=False, zorder=1.5, **style)
        self.ax.add_artist(rim)

    def _draw_paths(self, rows: Ints) -> None:
        view = self.view
        assert view.clusters is not None
        rows = rows[np.lexsort((view.x[0, rows], view.clusters[rows]))]
        x = self.ax.xaxis.convert_units(self._x(view.x[0, rows]))
        starts = np.flatnonzero(np.diff(view.clusters[rows])) + 1
        paths = LineCollection(
            np.split(np.c_[x, self._y(view.y[rows])], starts),
            color=self._data_colour,
            alpha=float(np.clip(1.8 / np.sqrt(len(starts) + 1), 0.03, 0.35)),
            linewidth=0.6,
            zorder=0.9,
            rasterized=len(rows) > canvas.RASTER_POINTS,
        )
        self.ax.add_collection(paths)

    def _draw_bins(self, rows: Ints) -> None:
        view, look = self.view, self.look
        assert look.bins
        x, y, weights = view.x[0, rows], view.y[rows], view.weights[rows]
        family, clusters = view.family, None if view.clusters is None else view.clusters[rows]
        if view.is_binary and not view.has_link:
            # These weights are not trials, so they are scaled to the rows that they are worth.
            family, weights = Binomial(), weights * weights.sum() / (weights @ weights)
        if view.is_binary and view.model.others(view.position):  # Moved rows are not 0 or 1.
            family = Family()
        bins = BinMeans.by_rank(x, y, weights, clusters, look.bins)
        is_logged = view.is_logged(view.variables[0])
        centres = self._x(np.exp(bins.of(np.log(x))) if is_logged else bins.of(x))
        with np.errstate(divide="ignore", invalid="ignore"):
            means, limits = (
                self._y(bins.mean),
                self._y(family.mean_limits(bins, look.options.level)),
            )
        self.ax.vlines(centres, *limits, color=self._data_colour, lw=0.9, alpha=0.55, zorder=2.4)
        points.scatter(self.ax, centres, means, look.point_style, alpha=0.9, zorder=2.5)
        self.extent.add_marks(means)
        self.extent.bands.append(limits)

    @property
    def _data_colour(self) -> Any:
        return self.look.point_style.get("color", rcParams["text.color"])


def shared_entries(drawings: Sequence[Drawing]) -> list[canvas.Entry]:
    """One legend entry of each kind, for several drawings."""
    first = {name: artist for drawing in drawings[::-1] for artist, name in drawing.entries}
    return [(artist, name) for name, artist in first.items()]
