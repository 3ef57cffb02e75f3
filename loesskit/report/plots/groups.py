"""Groups: in their own colours on one axes, or each in a facet."""

from collections.abc import Hashable, Mapping
from math import ceil
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from loesskit.analysis.each import for_each
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import default_grid
from loesskit.errors import LoessError
from loesskit.report import phrases
from loesskit.report.plots import canvas
from loesskit.report.plots.curve import PlotOptions, draw_curve
from loesskit.report.plots.surface import add_colour_bar, draw_contours, heights

MOST_FACETS = 100
MOST_IN_LEGEND = 20


def draw_groups(
    analyses: Mapping[Hashable, Analysis], ax: Any, facets: bool, sharey: bool, look: PlotOptions
) -> Any:
    first = next(iter(analyses.values()))
    first.term(look.options.derivative)
    axes = len(first.design.predictors.variables)
    if axes > 2 or first.design.classes is not None:
        raise LoessError("Such fits are drawn one group at a time, as in fits[key].plot().")
    if facets or axes == 2:
        return _draw_facets(analyses, ax, look, sharey, contours=axes == 2)
    ax, colours = canvas.own_axes(ax), dict(zip(analyses, canvas.palette(len(analyses))))

    def draw(key: Hashable) -> Any:
        own = look.coloured(colours[key], phrases.key(key))
        return draw_curve(analyses[key], ax, default_grid(analyses[key]), own)[0]

    lines = for_each(analyses, draw, "curve", first.settings.progress)[0]
    if len(lines) <= MOST_IN_LEGEND:
        entries = [(line, phrases.key(key)) for key, line in lines.items()]
        canvas.legend(ax, entries, ", ".join(first.settings.by))
    return ax


def _draw_facets(
    analyses: Mapping[Hashable, Analysis], ax: Any, look: PlotOptions, sharey: bool, contours: bool
) -> np.ndarray:
    if len(analyses) > MOST_FACETS:
        raise LoessError(f"There are {len(analyses):,} groups, and facets take {MOST_FACETS}.")
    first = next(iter(analyses.values()))
    columns = len(analyses) if len(analyses) <= 3 else ceil(len(analyses) ** 0.5)
    grid = canvas.panels(ax, ceil(len(analyses) / columns), columns, sharey)
    panels = dict(zip(analyses, grid.flat))
    if contours:
        surfaces = for_each(analyses, lambda key: heights(analyses[key], look), "plot", False)[0]
        every = np.array([height for _, height in surfaces.values()])
        levels = MaxNLocator(12).tick_values(np.nanmin(every), np.nanmax(every))
        for key, (mesh, height) in surfaces.items():
            filled = draw_contours(mesh, height, panels[key], look, levels)
        add_colour_bar(first, filled, grid, look)
    else:

        def draw(key: Hashable) -> None:
            draw_curve(analyses[key], panels[key], default_grid(analyses[key]), look)

        for_each(analyses, draw, "curve", False)
    for number, (key, panel) in enumerate(panels.items()):
        canvas.label(panel, title=f"{', '.join(first.settings.by)} = {phrases.key(key)}")
        lowest = number + columns >= len(panels)
        panel.xaxis.set_tick_params(labelbottom=lowest)
        panel.xaxis.label.set_visible(lowest)
        panel.yaxis.label.set_visible(number % columns == 0)
    for spare in grid.flat[len(panels) :]:
        spare.set_visible(False)
    return grid
