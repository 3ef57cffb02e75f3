"""How one fitted value comes about."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba

from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import along, axes_values, default_grid, defined
from loesskit.analysis.window import Window
from loesskit.arrays import Floats, Mask
from loesskit.errors import LoessError
from loesskit.report.plots import canvas
from loesskit.report.plots.surface import Mesh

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
    (variable,), (x,) = analysis.design.predictors.variables, axes_values(analysis)
    y, name = canvas.response(analysis)

    def place(numbers: Any) -> Any:
        return canvas.on_axis(variable.scale, numbers)

    fine = defined(analysis, along(np.r_[x, centre[0]], 4000)[None])
    kernel = window.kernel(fine.x)
    held = _shown(window, kernel)
    inside = place(variable.at(fine)[held])
    look = canvas.line_style(style, lw=2.2, zorder=4)
    (local,) = ax.plot(inside, window.polynomial(fine.x[:, held]), **look)
    colour, grid = local.get_color(), default_grid(analysis)
    (whole,) = ax.plot(place(variable.at(grid)), analysis.predict(grid), color="0.5", lw=1)
    _draw_rows(window, ax, place(x), y, colour)
    spans = {"transform": ax.get_xaxis_transform(), "color": colour, "lw": 0}
    ax.fill_between(inside, 0, 1, alpha=0.07, **spans)
    bump = ax.fill_between(inside, 0, 0.15 * kernel[held], alpha=0.3, **spans)
    _mark(ax, place(centre[0]), window.polynomial(window.query.x), colour)
    canvas.name_axis(ax, variable)
    canvas.label(ax, y=name)
    canvas.legend(ax, [(local, "local polynomial"), (bump, "kernel weight"), (whole, "fit")])


def _draw_in_plane(window: Window, centre: list[Any], ax: Any, style: Mapping[str, Any]) -> None:
    mesh = Mesh.over(window.analysis, 200, margin=0.03)
    x, shape = mesh.query().x, mesh.numbers.shape[1:]
    kernel = np.nan_to_num(window.kernel(x)).reshape(shape)
    held = _shown(window, kernel)
    colour, grid = canvas.line_style(style, color="C0")["color"], mesh.coordinates(mesh.numbers)
    ax.contourf(*grid, held, levels=[0.5, 1.5], colors=[colour], alpha=0.1)
    if np.ptp(held.astype(int)):
        ax.contour(*grid, held, levels=[0.5], colors=[colour], linewidths=0.5, alpha=0.6)
    height = np.ma.masked_where(~held, window.polynomial(x).reshape(shape))
    if height.count() and np.ptp(height.compressed()):
        lines = ax.contour(*grid, height, colors=[colour], linewidths=0.8, linestyles="-")
        ax.clabel(lines, fontsize="small")
    _draw_rows(window, ax, *mesh.coordinates(mesh.values), colour)
    _mark(ax, *mesh.coordinates(np.array(centre)), colour)
    mesh.name_axes(ax)


def _draw_rows(window: Window, ax: Any, x: Any, y: Any, colour: Any) -> None:
    """Rows in the window are in colour, with areas that show their weights."""
    weights = window.weights
    held = _shown(window, weights)
    base = canvas.scatter(ax, x[~held], y[~held], {}, alpha=0.2).get_sizes()[0]
    sizes = base * (0.3 + 2.5 * weights[held])
    canvas.scatter(ax, x[held], y[held], {}, s=sizes, color=to_rgba(colour), zorder=3)


def _shown(window: Window, weights: Floats) -> Mask:
    return weights > (0 if window.analysis.fit.problem.kernel.compact else FAINT)


def _mark(ax: Any, x: Any, y: Any, colour: Any) -> None:
    ax.plot(x, y, "o", color=colour, markeredgecolor="white", markersize=9, zorder=5)
