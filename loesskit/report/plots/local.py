"""How one fitted value comes about."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba

from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import along, defined
from loesskit.analysis.window import Window
from loesskit.arrays import Floats, Mask
from loesskit.errors import LoessError
from loesskit.report.plots import canvas, scales
from loesskit.report.plots.mesh import Mesh
from loesskit.report.plots.points import scatter
from loesskit.report.plots.view import FitView

# The Gaussian has no edge, so its window is drawn as far as this weight.
FAINT = 0.01


def draw_local(analysis: Analysis, point: Any, ax: Any, style: Mapping[str, Any]) -> Any:
    variables = analysis.design.predictors.variables
    if len(variables) > 2 or not all(
        v.name in analysis.design.predictors.inputs for v in variables
    ):
        raise LoessError("plot_local draws fits to one or two columns, each in a term of its own.")
    window, ax = Window(analysis, point), canvas.own_axes(ax)
    centre = [v.at(window.query) for v in variables]
    (_draw_on_line if len(variables) == 1 else _draw_in_plane)(window, centre, ax, style)
    return ax


def _draw_on_line(window: Window, centre: list[Any], ax: Any, style: Mapping[str, Any]) -> None:
    analysis = window.analysis
    view = FitView(analysis)
    (variable,), (x,) = view.variables, view.x
    place, height = scales.predictor_axis(view, ax), scales.response_axis(view, ax)
    if cycle := view.cycle:
        centre = [cycle.shown(centre[0])]
    numbers = np.linspace(*cycle.ends, 4000) if cycle else along(np.r_[x, centre[0]], 4000)
    fine = defined(analysis, numbers[None])
    kernel = window.kernel(fine.x)
    held = _shown(window, kernel)
    # A window that wraps around a cycle is drawn in two pieces, with nothing between.
    across, polynomial = place(variable.at(fine)), np.full(len(held), np.nan)
    polynomial[held] = window.polynomial(fine.x[:, held])
    drawn = held | np.append(False, held[:-1] & (np.cumsum(held)[:-1] < held.sum()))
    look = canvas.line_style(style, lw=2.2, zorder=4)
    (local,) = ax.plot(across[drawn], height(polynomial[drawn]), **look)
    colour, grid = local.get_color(), view.grid()
    numbers, curve = view.parted(grid, height(view.curve(grid)))
    (whole,) = ax.plot(place(numbers), curve, color="0.5", lw=1)
    _draw_rows(window, ax, place(x), height(view.y), colour)
    spans = {"transform": ax.get_xaxis_transform(), "color": colour, "lw": 0}
    ax.fill_between(across, 0, 1, held, alpha=0.07, **spans)
    bump = ax.fill_between(across, 0, 0.15 * kernel, held, alpha=0.3, **spans)
    _mark(ax, place(centre[0]), height(window.polynomial(window.query.x)), colour)
    canvas.legend(ax, [(local, "local polynomial"), (bump, "kernel weight"), (whole, "fit")])


def _draw_in_plane(window: Window, centre: list[Any], ax: Any, style: Mapping[str, Any]) -> None:
    mesh = Mesh.over(FitView(window.analysis), 200, margin=0.03)
    place = mesh.on(ax)
    x, shape = mesh.query().x, mesh.numbers.shape[1:]
    kernel = np.nan_to_num(window.kernel(x)).reshape(shape)
    held = _shown(window, kernel)
    colour, grid = canvas.line_style(style, color="C0")["color"], place(mesh.numbers)
    ax.contourf(*grid, held, levels=[0.5, 1.5], colors=[colour], alpha=0.1)
    if np.ptp(held.astype(int)):
        ax.contour(*grid, held, levels=[0.5], colors=[colour], linewidths=0.5, alpha=0.6)
    height = np.ma.masked_where(~held, window.polynomial(x).reshape(shape))
    if height.count() and np.ptp(height.compressed()):
        lines = ax.contour(*grid, height, colors=[colour], linewidths=0.8, linestyles="-")
        ax.clabel(lines, fontsize="small")
    (across, up), (x0, y0) = place(mesh.view.x), place(np.array(centre))
    _draw_rows(window, ax, across, up, colour)
    _mark(ax, x0, y0, colour)


def _draw_rows(window: Window, ax: Any, x: Any, y: Any, colour: Any) -> None:
    """Rows in the window are in colour, with areas that show their weights."""
    weights = window.weights
    held = _shown(window, weights)
    base = scatter(ax, x[~held], y[~held], {}, alpha=0.2).get_sizes()[0]
    sizes = base * (0.3 + 2.5 * weights[held])
    scatter(ax, x[held], y[held], {}, s=sizes, color=to_rgba(colour), zorder=3)


def _shown(window: Window, weights: Floats) -> Mask:
    return weights > (0 if window.analysis.fit.problem.kernel.compact else FAINT)


def _mark(ax: Any, x: Any, y: Any, colour: Any) -> None:
    ax.plot(x, y, "o", color=colour, markeredgecolor="white", markersize=9, zorder=5)
