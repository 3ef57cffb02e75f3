"""Groups: in their own colours on one axes, or each in a facet."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from loesskit.analysis.comparisons import Difference
from loesskit.analysis.each import for_each
from loesskit.analysis.grid import shared_grid
from loesskit.analysis.model import FittedModel
from loesskit.errors import LoessError
from loesskit.report import phrases
from loesskit.report.plots import canvas
from loesskit.report.plots.colours import assign_colours
from loesskit.report.plots.curve import Drawing, shared_entries
from loesskit.report.plots.effects import name_adjustment
from loesskit.report.plots.fit import finish
from loesskit.report.plots.framing import frame
from loesskit.report.plots.options import PlotOptions
from loesskit.report.plots.surface import Surface, draw_surfaces
from loesskit.report.plots.view import FitView

MOST_FACETS = 100
MOST_IN_LEGEND = 20


def draw_groups(
    analyses: Mapping[Hashable, FittedModel],
    term: str | None,
    ax: Any,
    facets: bool,
    sharey: bool,
    palette: Any,
    look: PlotOptions,
) -> Any:
    first = next(iter(analyses.values()))
    smooth = first.smooth(term, "A plot of groups")
    axes, by = len(first.design.smooths[smooth].predictors.variables), ", ".join(first.settings.by)
    if axes > 2 or first.design.classes is not None:
        raise LoessError("Such fits are drawn one group at a time, as in fits[key].plot().")
    views = {key: FitView(analysis, smooth) for key, analysis in analyses.items()}
    look = look.settled(list(views.values()))
    if axes == 2:
        if palette is not None:
            raise LoessError("Contours are coloured by height, not by group. Use cmap=.")
        surfaces = for_each(views, lambda key: Surface.of(views[key], look), "plot", False)[0]
        grid, panels = facet_panels(views, ax, sharey, by)
        draw_surfaces({panels[key]: surface for key, surface in surfaces.items()}, look)
        return grid

    looks = group_looks(views, look, palette, facets)
    grid, panels = facet_panels(views, ax, sharey, by) if facets else (canvas.own_axes(ax), {})

    def draw(key: Hashable) -> Drawing:
        return Drawing(views[key], panels.get(key, grid), looks[key]).draw(views[key].grid())

    drawings = for_each(views, draw, "curve", first.settings.progress)[0]
    extents = [drawing.extent for drawing in drawings.values()]
    for sharing in [[extent] for extent in extents] if facets and not sharey else [extents]:
        frame(sharing)
    if first.others(smooth):
        labelled = [panel for panel in np.ravel(grid) if panel.get_ylabel()]
        name_adjustment(next(iter(views.values())), labelled, look)
    entries = shared_entries(list(drawings.values()))
    if not facets and len(drawings) <= MOST_IN_LEGEND:
        names = [(drawing.line, canvas.literal(phrases.key(k))) for k, drawing in drawings.items()]
        canvas.legend(grid, [*names, *entries], by)
    elif facets and entries:
        canvas.legend(grid[0, 0], entries)
    return grid


def draw_difference(gap: Difference, names: str, ax: Any, look: PlotOptions) -> Any:
    view = FitView(gap.model, gap.first.position)
    if len(view.variables) > 1:
        raise LoessError("A comparison is drawn along one predictor. Use difference or ratio.")
    grid = shared_grid(gap.first.smooth, gap.second.smooth)
    name = f"{view.value_name(look.options.derivative)}: {names}"
    if gap.is_ratio:
        name = f"{view.family.comparison_name} {phrases.bare(gap.model.design.response)}: {names}"
    name += "\nadjusted to the same covariates" * bool(gap.model.others(view.position))
    drawing = Drawing(view, canvas.own_axes(ax), look)
    return finish(drawing.compare(grid, gap.along(grid)[[0, 2, 3]], name, gap.is_ratio))


def group_looks(
    views: Mapping[Hashable, FitView], look: PlotOptions, palette: Any, facets: bool
) -> dict[Hashable, PlotOptions]:
    """Facets need no colours or names to tell them apart, so they get colours only on request."""
    style = canvas.line_style(look.style)
    if palette is not None and "color" in style:
        raise LoessError("Give color or palette, not both.")
    given = style.get("color", palette)
    if facets and given is None:
        return dict.fromkeys(views, look)
    looks = {}
    for key, colour in assign_colours(views, given).items():
        name = (
            {}
            if facets or len(views) > MOST_IN_LEGEND
            else {"label": canvas.literal(phrases.key(key))}
        )
        looks[key] = replace(look, style=name | style).coloured(colour)
    return looks


def facet_panels(
    views: Mapping[Hashable, FitView], ax: Any, sharey: bool, by: str
) -> tuple[np.ndarray, dict[Hashable, Any]]:
    if len(views) > MOST_FACETS:
        raise LoessError(f"There are {len(views):,} groups, and facets take {MOST_FACETS}.")
    columns = len(views) if len(views) <= 3 else ceil(len(views) ** 0.5)
    grid = canvas.panels(ax, ceil(len(views) / columns), columns, sharey)
    panels = dict(zip(views, grid.flat))
    for key, panel in panels.items():
        canvas.label(panel, title=f"{by} = {phrases.key(key)}")
    canvas.label_outer(grid, len(views))
    return grid, panels
