"""One fit as a finished curve, or as conditioning panels."""

import textwrap
from itertools import product
from typing import Any

import numpy as np

from loesskit.errors import warning_once
from loesskit.report.plots import canvas, scales
from loesskit.report.plots.curve import Drawing, shared_entries
from loesskit.report.plots.framing import frame
from loesskit.report.plots.options import PlotOptions
from loesskit.report.plots.view import FitView

# The other predictors are held at the middles of their lower, middle and upper thirds.
SLICES = (1 / 6, 1 / 2, 5 / 6)
POINTS_IN_PANEL = 60


def finish(drawing: Drawing) -> Any:
    look = drawing.look
    frame([drawing.extent])
    if drawing.entries:
        canvas.legend(drawing.ax, drawing.entries, foot=drawing.extent.foot)
    # With these labels, the caller's own ax.legend() names the same things, once each.
    band = [(drawing.area, drawing.band_name)] if drawing.area and "label" not in look.style else []
    for artist, name in band + drawing.entries:
        if name not in drawing.ax.get_legend_handles_labels()[1]:
            artist.set_label(name)
    return drawing.ax


def draw_panels(view: FitView, ax: Any, look: PlotOptions) -> np.ndarray:
    """Each panel has the rows nearest to its slice, and the curve over their range."""
    levels = [np.unique(np.quantile(axis, SLICES, method="nearest")) for axis in view.x[1:3]]
    nearest = [np.abs(axis - at[:, None]).argmin(axis=0) for axis, at in zip(view.x[1:3], levels)]
    is_shown = np.clip(view.x[0], *look.ends(view)) == view.x[0]
    grid, drawings = canvas.panels(ax, len(levels[1]), len(levels[0])), []
    with warning_once():
        for column, row in product(*(range(len(level)) for level in levels)):
            panel, slice_at = grid[-1 - row, column], (levels[0][column], levels[1][row])
            titles = map(scales.value_text, view.variables[1:3], slice_at)
            canvas.label(panel, title=(", " if ax is None else "\n").join(titles))
            rows = np.flatnonzero((nearest[0] == column) & (nearest[1] == row) & is_shown)
            if len(rows):
                held_at = (*slice_at, *np.median(view.x[3:], axis=1))
                query = view.slice(rows, held_at, POINTS_IN_PANEL)
                drawings.append(Drawing(view, panel, look).draw(query, rows))
    frame([drawing.extent for drawing in drawings])
    for panel in grid.flat:
        panel.set(xlabel=drawings[0].ax.get_xlabel(), ylabel=drawings[0].ax.get_ylabel())
    canvas.label_outer(grid, grid.size)
    if entries := shared_entries(drawings):
        canvas.legend(grid[0, 0], entries)
    if len(view.variables) > 3:
        _note_below(grid, scales.held_text(view, 3), owns_figure=ax is None)
    return grid


def _note_below(grid: np.ndarray, text: str, owns_figure: bool) -> None:
    text = canvas.literal(textwrap.fill(text, 100 if owns_figure else 36))
    panel = grid[-1, grid.shape[1] // 2]
    if owns_figure:
        panel.figure.supxlabel(text, fontsize="medium")
    else:
        below = {"xycoords": panel.xaxis.label, "ha": "center", "va": "top"}
        panel.annotate(text, (0.5, -0.4), fontsize="small", **below)
