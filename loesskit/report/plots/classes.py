"""A classifier: its regions over two predictors, or its shares along one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import axes_values, default_grid
from loesskit.fitting.curves.votes import winner
from loesskit.report.plots import canvas
from loesskit.report.plots.surface import Mesh

SIDE = 160


def draw_classes(
    analysis: Analysis,
    ax: Any,
    points: bool,
    point_style: Mapping[str, Any],
    style: Mapping[str, Any],
) -> Any:
    ax, variables = canvas.own_axes(ax), analysis.design.predictors.variables
    colours = canvas.palette(analysis.fit.problem.classes)
    if len(variables) == 1:
        query, scale = default_grid(analysis), variables[0].scale
        x = canvas.on_axis(scale, variables[0].at(query))
        for shares, colour in zip(analysis.evaluate(query).values, colours):
            ax.plot(x, shares, **canvas.line_style(style, color=colour))
        rows = canvas.on_axis(scale, axes_values(analysis)[0]), -0.04 * (1 + analysis.sample.y)
        canvas.name_axis(ax, variables[0])
        canvas.label(ax, y="Share of the neighbours")
        ax.set_yticks(np.linspace(0, 1, 6))
    else:
        mesh = Mesh.over(analysis, SIDE, margin=0.04)
        found = analysis.evaluate(mesh.query())
        regions = found.expand(winner(found.values).astype(float)).reshape(SIDE, SIDE)
        look = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(colours) - 0.5}
        look |= {"alpha": 0.2, "rasterized": True, "antialiased": True, "linewidth": 0, **style}
        ax.pcolormesh(*mesh.coordinates(mesh.numbers), regions, **look)
        rows = mesh.coordinates(mesh.values)
        mesh.name_axes(ax)
        if len(variables) > 2:
            canvas.label(ax, title="Other predictors at their medians")
    for number, colour in enumerate(colours if points else []):
        own = np.flatnonzero(analysis.sample.y == number)
        canvas.scatter_rows(
            analysis, ax, rows[0], rows[1], own, point_style, color=colour, alpha=0.9
        )
    assert analysis.design.classes is not None
    entries = [(Patch(color=c), str(name)) for c, name in zip(colours, analysis.design.classes)]
    canvas.legend(ax, entries, analysis.design.response)
    return ax
