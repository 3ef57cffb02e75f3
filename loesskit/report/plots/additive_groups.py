"""The adjusted curves of several groups, and the difference of two."""

from collections.abc import Hashable, Mapping
from typing import Any

from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.additive_groups import difference
from loesskit.analysis.grid import shared_grid
from loesskit.errors import LoessError
from loesskit.report import phrases
from loesskit.report.plots import canvas
from loesskit.report.plots.curve import Drawing
from loesskit.report.plots.effects import AdjustedView, draw_adjusted
from loesskit.report.plots.fit import finish
from loesskit.report.plots.groups import MOST_IN_LEGEND, facet_panels, group_looks
from loesskit.report.plots.options import PlotOptions


def draw_groups(
    analyses: Mapping[Hashable, AdditiveAnalysis],
    term: str | None,
    ax: Any,
    facets: bool,
    sharey: bool,
    palette: Any,
    look: PlotOptions,
) -> Any:
    """Each curve is averaged over its own group's covariates."""
    first = next(iter(analyses.values()))
    smooth = first.smooth(term, "A plot of groups")
    if first.design.smooths[smooth].predictors.variables[1:]:
        raise LoessError("A surface is drawn for one group at a time, as in fits[key].plot().")
    keys: Any = dict.fromkeys(analyses)
    by, looks = ", ".join(first.settings.by), group_looks(keys, look, palette, facets)
    grid: Any
    grid, panels = facet_panels(keys, ax, sharey, by) if facets else (canvas.own_axes(ax), {})
    for key, analysis in analyses.items():
        draw_adjusted(analysis, smooth, panels.get(key, grid), looks[key])
    if not facets and len(analyses) <= MOST_IN_LEGEND:
        lines = {line.get_label(): line for line in grid.lines}
        names = [canvas.literal(phrases.key(key)) for key in analyses]
        canvas.legend(grid, [(lines[name], name) for name in names if name in lines], by)
    return grid


def draw_difference(
    first: AdditiveAnalysis, second: AdditiveAnalysis, names: str, ax: Any, look: PlotOptions
) -> Any:
    if first.smooths[1:] or first.design.predictors.variables[1:]:
        raise LoessError("A difference is drawn for one smooth of one predictor. Use difference.")
    view, grid = AdjustedView(first, 0), shared_grid(first.smooths[0], second.smooths[0])
    band = difference((first, second), None, look.options)[1][[0, 2, 3]]
    name = f"{view.value_name(look.options.derivative)}: {names}\nadjusted to the same covariates"
    return finish(Drawing(view, canvas.own_axes(ax), look).compare(grid, band, name))
