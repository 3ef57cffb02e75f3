"""A classifier: its regions over two predictors, or its shares along one."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from loesskit.analysis.evaluate import evaluate
from loesskit.analysis.fitted import Analysis
from loesskit.families.votes import winner
from loesskit.report.plots import canvas, scales
from loesskit.report.plots.colours import assign_colours
from loesskit.report.plots.mesh import Mesh
from loesskit.report.plots.points import scatter_rows
from loesskit.report.plots.view import FitView

SIDE = 160


def draw_classes(
    analysis: Analysis,
    ax: Any,
    points: bool,
    palette: Any,
    point_style: Mapping[str, Any],
    style: Mapping[str, Any],
) -> Any:
    assert analysis.design.classes is not None
    view, classes = FitView(analysis), list(analysis.design.classes)
    colours = list(assign_colours(classes, palette).values())
    ax, variables = canvas.own_axes(ax), view.variables
    if len(variables) == 1:
        query, place = view.grid(), scales.predictor_axis(view, ax)
        x = place(variables[0].at(query))
        for shares, colour in zip(evaluate(analysis, query).values, colours):
            ax.plot(x, shares, **canvas.line_style(style, color=colour))
        rows = place(view.x[0]), -0.04 * (1 + view.y)
        canvas.label(ax, y="Share of the neighbours")
        ax.set_yticks(np.linspace(0, 1, 6))
    else:
        mesh = Mesh.over(view, SIDE, margin=0.04)
        place = mesh.on(ax)
        found = evaluate(analysis, mesh.query())
        regions = found.expand(winner(found.values).astype(float)).reshape(SIDE, SIDE)
        look = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(colours) - 0.5}
        look |= {"alpha": 0.2, "rasterized": True, "antialiased": True, "linewidth": 0, **style}
        ax.pcolormesh(*place(mesh.numbers), regions, **look)
        rows = place(view.x)
        if len(variables) > 2:
            canvas.label(ax, title=textwrap.fill(scales.held_text(view, 2), 70, max_lines=3))
    for number, colour in enumerate(colours if points else []):
        own = np.flatnonzero(view.y == number)
        scatter_rows(view, ax, rows[0], rows[1], own, point_style, color=colour, alpha=0.9)
    entries = [(Patch(color=c), canvas.literal(str(name))) for c, name in zip(colours, classes)]
    canvas.legend(ax, entries, view.response)
    return ax
