"""One fit: a curve, contours or conditioning panels, by the number of predictors."""

from itertools import product
from typing import Any

import numpy as np

from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import along, axes_values, default_grid, defined
from loesskit.errors import LoessError, held_warnings, warn
from loesskit.report.plots import canvas
from loesskit.report.plots.curve import PlotOptions, draw_curve, value_name
from loesskit.report.plots.surface import add_colour_bar, draw_contours, heights

# The other predictors are held at the middles of their lower, middle and upper thirds.
SLICES = (1 / 6, 1 / 2, 5 / 6)


def draw_fit(analysis: Analysis, ax: Any, look: PlotOptions) -> Any:
    analysis.term(look.options.derivative)  # Bad options must not leave an empty figure behind.
    axes = len(analysis.design.predictors.variables)
    if axes > 2:
        return _draw_panels(analysis, ax, look)
    if axes == 2:
        if look.prediction or look.options.simultaneous:
            raise LoessError("A contour plot shows no band. Use confidence_band for the numbers.")
        mesh, height = heights(analysis, look)
        ax = canvas.own_axes(ax)
        add_colour_bar(analysis, draw_contours(mesh, height, ax, look), ax, look)
        return ax
    ax = canvas.own_axes(ax)
    line, entries = draw_curve(analysis, ax, default_grid(analysis), look)
    if entries:
        canvas.legend(ax, [(line, line.get_label())] * ("label" in look.style) + entries)
    return ax


def _draw_panels(analysis: Analysis, ax: Any, look: PlotOptions) -> np.ndarray:
    """Each panel has the rows nearest to its slice, and the curve over their range."""
    values, variables = axes_values(analysis), analysis.design.predictors.variables
    levels = [np.unique(np.quantile(axis, SLICES, method="nearest")) for axis in values[1:3]]
    nearest = [np.abs(axis - at[:, None]).argmin(axis=0) for axis, at in zip(values[1:3], levels)]
    grid = canvas.panels(ax, len(levels[1]), len(levels[0]))
    with held_warnings() as held:
        for column, row in product(*(range(len(level)) for level in levels)):
            panel, slice_at = grid[-1 - row, column], (levels[0][column], levels[1][row])
            canvas.label(
                panel,
                title=(", " if ax is None else "\n").join(
                    map(canvas.value_text, variables[1:3], slice_at)
                ),
            )
            rows = np.flatnonzero((nearest[0] == column) & (nearest[1] == row))
            if len(rows):
                held_at = (*slice_at, *np.median(values[3:], axis=1))
                numbers = np.array(np.broadcast_arrays(along(values[0, rows], 60), *held_at))
                draw_curve(analysis, panel, defined(analysis, numbers), look, rows)
    for category, message in held.items():
        warn(message, category)
    for panel in grid.flat:
        canvas.name_axis(panel, variables[0])
        canvas.label(panel, y=value_name(analysis, look))
        panel.label_outer()
    return grid
