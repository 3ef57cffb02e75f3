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
from loesskit.report.plots.view import FitView

CONTOURS = 12
# The fit at this many rows sets the range of the colours.
SAMPLED_ROWS = 2000
# With more rows the points lose their outlines, and then one stands for each cell of a grid.
FEW_ROWS, MOST_ROWS, CELLS = 300, 1500, 60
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
    def of(cls, view: FitView, look: PlotOptions) -> Surface:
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
            _draw_rows(surface.mesh, ax, filled, look)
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


def _draw_rows(mesh: Mesh, ax: Any, filled: Any, look: PlotOptions) -> None:
    """On a map the points are coloured by their values, on the contours' scale."""
    view, style = mesh.view, look.scatter_kws
    (x, y), size = mesh.on(ax)(view.x), view.x.shape[1]
    cells = (CELLS * mesh.rows).astype(int) @ [CELLS + 1, 1] if size > MOST_ROWS else range(size)
    shuffled = np.random.default_rng(0).permutation(size)
    rows = np.sort(shuffled[np.unique(np.take(cells, shuffled), return_index=True)[1]])
    area = look.unit_area * points.usual_area(len(rows)) / points.usual_area(size)
    look_of_rows: dict[str, Any] = {"alpha": 0.8}
    if not points.is_stroked(style):
        look_of_rows |= {"edgecolor": rcParams["axes.facecolor"], "linewidth": 0.4}
    if mesh.map_axes and not (view.order(look.options.derivative) or style.keys() & {"c", "color"}):
        look_of_rows |= {"c": view.y[rows][~view.doubted[rows]], "alpha": 1, "edgecolor": "0.15"}
        look_of_rows |= {"cmap": filled.cmap, "norm": filled.norm, "linewidth": 0.25}
    elif size > FEW_ROWS:
        look_of_rows, area = {"color": rcParams["text.color"], "alpha": 0.3}, area / 3
    if entries := points.draw_data(view, ax, x, y, rows, style, area, **look_of_rows):
        canvas.legend(ax, entries)


def _add_colour_bar(view: FitView, filled: Any, axes: list[Any], look: PlotOptions) -> None:
    last, derivative = max(axes, key=lambda ax: ax.get_position().x1), look.options.derivative
    # An inset cannot give up room, so its bar goes beside it.
    beside = None if last.get_subplotspec() else last.inset_axes((1.04, 0, 0.05, 1))
    bar = last.figure.colorbar(filled, cax=beside, ax=axes if len(axes) > 1 else last)
    if log := view.response_logarithm(derivative):
        ticks = scales.RoundLogLocator(log.shift).tick_values(*log.inverse(filled.levels[[0, -1]]))
        bar.set_ticks(log(ticks), labels=list(map(scales.plain, ticks)))
    canvas.label(bar.ax, y=log.name if log else view.value_name(derivative))
