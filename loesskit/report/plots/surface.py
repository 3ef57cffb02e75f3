"""A surface over two predictors, as contours that stop where the data does."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rcParams, ticker
from scipy import ndimage

from loesskit.arrays import Floats
from loesskit.report.plots import canvas, points, scales
from loesskit.report.plots.mesh import Mesh
from loesskit.report.plots.options import PlotOptions
from loesskit.report.plots.view import FitView, logarithm

CONTOURS = 12
# The fit at this many rows sets the range of the colours.
SAMPLED_ROWS = 2000
FEW_ROWS = 300
# The mask is blurred over so many cells, and cut low enough to keep a lone row's patch.
BLUR, EDGE = 1.5, 0.35


@dataclass(frozen=True)
class Surface:
    """The fit's `height` on a mesh. It is shown where `support` is above `EDGE`."""

    mesh: Mesh
    height: Floats
    support: Floats
    at_rows: Floats

    @classmethod
    def of(cls, view: FitView, look: PlotOptions) -> "Surface":
        mesh, derivative = Mesh.over(view), look.options.derivative
        support = ndimage.gaussian_filter(mesh.near_data.astype(float), BLUR)
        # Cells that the edge cuts through need all their corners.
        wanted = ndimage.maximum_filter(support, 3) > EDGE
        height = np.full(wanted.shape, np.nan)
        rows = view.x[:, :: -(-len(view.y) // SAMPLED_ROWS)]
        values = view.curve(view.place(np.c_[mesh.numbers[:, wanted], rows]), derivative)
        height[wanted], at_rows = np.split(values, [wanted.sum()])
        return cls(mesh, height, support, at_rows)


def draw_surfaces(surfaces: Mapping[Any, Surface], look: PlotOptions) -> None:
    """Each surface on its axes, with one colour bar.

    The colours span the fit at the data. Between the rows it may go further, even wildly, and then
    the bar ends in a point.
    """
    at_rows = np.concatenate([surface.at_rows for surface in surfaces.values()])
    shown = np.concatenate([s.height[s.support > EDGE] for s in surfaces.values()])
    style = {"levels": CONTOURS, **look.style}
    if np.ndim(style["levels"]) == 0:
        locator = ticker.MaxNLocator(style["levels"], steps=[1, 2, 2.5, 5, 10])
        style["levels"] = locator.tick_values(np.nanmin(at_rows), np.nanmax(at_rows))
    is_below, is_above = (shown < style["levels"][0]).any(), (shown > style["levels"][-1]).any()
    style.setdefault("extend", ("neither", "min", "max", "both")[is_below + 2 * is_above])
    for ax, surface in surfaces.items():
        filled = _draw_contours(surface, ax, dict(style))
        if look.points:
            _draw_rows(surface.mesh, ax, look)
    _add_colour_bar(surface.mesh.view, filled, list(surfaces), look)


def _draw_contours(surface: Surface, ax: Any, style: dict[str, Any]) -> Any:
    colour, grid = style.pop("color", "white"), surface.mesh.on(ax)(surface.mesh.numbers)
    filled = ax.contourf(*grid, np.ma.masked_invalid(surface.height), **style)
    layers = [filled]
    if np.nanmax(surface.height) > np.nanmin(surface.height):
        layers += [ax.contour(filled, colors=[colour], linewidths=0.4, alpha=0.6, linestyles="-")]
    outline = ax.contourf(*grid, surface.support, levels=[EDGE, 2])
    outline.remove()
    for layer in layers:
        layer.set_clip_path(outline.get_paths()[0], ax.transData)
    ax.use_sticky_edges = False
    return filled


def _draw_rows(mesh: Mesh, ax: Any, look: PlotOptions) -> None:
    view, style = mesh.view, look.point_style
    (x, y), rows = mesh.on(ax)(view.x), np.arange(len(view.y))
    if len(rows) > FEW_ROWS:  # Many points must not hide the colours.
        look_of_rows, area = {"alpha": 0.5 * (FEW_ROWS / len(rows)) ** 0.3}, look.unit_area / 2
    elif points.is_stroked(style):
        look_of_rows, area = {"alpha": 0.8}, look.unit_area
    else:
        outline = {"edgecolor": rcParams["axes.facecolor"], "linewidth": 0.4}
        look_of_rows, area = {"alpha": 0.8, **outline}, look.unit_area
    if entries := points.draw_data(view, ax, x, y, rows, style, area, **look_of_rows):
        canvas.legend(ax, entries)


def _add_colour_bar(view: FitView, filled: Any, axes: list[Any], look: PlotOptions) -> None:
    last, derivative = max(axes, key=lambda ax: ax.get_position().x1), look.options.derivative
    # An inset cannot give up room, so its bar goes beside it.
    beside = None if last.get_subplotspec() else last.inset_axes((1.04, 0, 0.05, 1))
    bar = last.figure.colorbar(filled, cax=beside, ax=axes if len(axes) > 1 else last)
    if view.order(derivative) or view.has_link or not (found := logarithm(view.response)):
        canvas.label(bar.ax, y=view.value_name(derivative))
        return
    base, name = found
    ticks = scales.RoundLogLocator().tick_values(*base ** filled.levels[[0, -1]])
    bar.set_ticks(np.log(ticks) / np.log(base), labels=list(map(scales.plain, ticks)))
    canvas.label(bar.ax, y=name)
