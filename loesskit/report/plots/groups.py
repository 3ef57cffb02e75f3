"""Groups: in their own colours on one axes, or each in a facet."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import chain
from math import ceil
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from loesskit.analysis.comparisons import Difference
from loesskit.analysis.curves import Coefficient
from loesskit.analysis.each import for_each
from loesskit.analysis.grid import shared_grid
from loesskit.analysis.model import FittedModel
from loesskit.errors import LoessError
from loesskit.report import phrases
from loesskit.report.plots import canvas
from loesskit.report.plots.colours import assign_colours
from loesskit.report.plots.curve import Drawing, shared_entries
from loesskit.report.plots.effects import CoefficientView, EffectView, name_adjustment, views_of
from loesskit.report.plots.fit import finish
from loesskit.report.plots.framing import frame
from loesskit.report.plots.options import PlotOptions
from loesskit.report.plots.surface import Surface, draw_surfaces
from loesskit.report.plots.view import FitView

MOST_FACETS = 100
MOST_IN_LEGEND = 20
USUAL_RESPONSES = 12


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
    each = {k: views_of(own, own.curves(term, "A plot of groups")) for k, own in analyses.items()}
    views = {key: next(iter(own.values())) for key, own in each.items()}
    view, by = next(iter(views.values())), ", ".join(first.settings.by)
    has_levels = any(len(own) > 1 for own in each.values())
    if len(view.variables) > 2 - has_levels or first.design.classes is not None:
        raise LoessError("Such fits are drawn one group at a time, as in fits[key].plot().")
    if not has_levels:
        return draw_views(views, by, ax, look, facets, sharey, palette)
    grid, panels = facet_panels(views, ax, sharey, by)
    colours = assign_colours(dict.fromkeys(chain(*each.values())), palette)
    for key, own in each.items():
        draw_views(own, view.level_name, panels[key], look, palette={k: colours[k] for k in own})
    canvas.label_outer(grid, len(views))
    return grid


def draw_views(
    views: Mapping[Hashable, FitView],
    by: str,
    ax: Any,
    look: PlotOptions,
    facets: bool = False,
    sharey: bool = True,
    palette: Any = None,
) -> Any:
    """The curves of some groups, or of the levels of one smooth."""
    view = next(iter(views.values()))
    first, axes = view.model, len(view.variables)
    if axes > 2:
        name = first.curve_names[view.position]
        raise LoessError(f"Such a smooth is drawn one level at a time, as in term={name!r}.")
    look = look.settled(list(views.values()), 1 if facets or axes == 2 else len(views))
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
        return Drawing(views[key], panels.get(key, grid), looks[key]).draw()

    drawings = for_each(views, draw, "curve", first.settings.progress)[0]
    extents = [drawing.extent for drawing in drawings.values()]
    for sharing in [[extent] for extent in extents] if facets and not sharey else [extents]:
        frame(sharing)
    if not isinstance(view, EffectView):
        name_adjustment(view, grid, look)
    entries = shared_entries(list(drawings.values()))
    if not facets and len(drawings) <= MOST_IN_LEGEND:
        names = [(drawing.line, canvas.literal(phrases.key(k))) for k, drawing in drawings.items()]
        canvas.legend(grid, [*names, *entries], by, extents[0].foot)
    elif facets and entries:
        canvas.legend(grid[0, 0], entries)
    return grid


def draw_difference(gap: Difference, names: str, ax: Any, look: PlotOptions) -> Any:
    """It runs as far as both curves have data enough."""
    kind = CoefficientView if isinstance(gap.first, Coefficient) else FitView
    view, other = (kind(side.model, side.position) for side in (gap.first, gap.second))
    if len(view.variables) > 1:
        raise LoessError("A comparison is drawn along one predictor. Use difference or ratio.")
    if look.reference is not None or look.prediction or look.bins or look.paths:
        raise LoessError("A comparison of two curves has no reference, prediction, bins or paths.")
    look, grid = replace(look, bins=False).settled([view]), shared_grid(view.smooth, other.smooth)
    lows, highs = np.transpose([look.ends(own, True) for own in (view, other)])
    grid = view.grid((lows.max(), highs.min()) if lows.max() < highs.min() else None, grid)
    name = view.comparison_name if gap.is_ratio else view.value_name(look.options.derivative)
    name += f": {names}"
    name += "\nadjusted to the same covariates" * bool(
        view.has_rows and gap.model.others(view.position)
    )
    drawing, table = Drawing(view, canvas.own_axes(ax), look), gap.along(grid)[[0, 2, 3]]
    return finish(drawing.compare(grid, table, name, gap.is_ratio, np.r_[view.x[0], other.x[0]]))


def draw_responses(fits: Mapping[Any, Any], names: Any, ax: Any, options: Mapping[str, Any]) -> Any:
    """Each response in a panel with its own y axis. Without `names`, only the first few."""
    shown = list(fits)[:USUAL_RESPONSES] if names is None else names
    shown = list(shown) if is_list_like(shown) else [shown]
    if not 0 < len(shown) <= MOST_FACETS:
        raise LoessError(f"Name from 1 to {MOST_FACETS} responses to draw, not {len(shown):,}.")
    members, axes = [fits[name] for name in shown], canvas.separate_panels(ax, len(shown))
    for k, fit in enumerate(members):
        axes[k] = fit.plot(axes[k], **options)
    if names is None and ax is None and len(shown) < len(fits):
        np.ravel(axes[0])[0].figure.suptitle(f"The first {len(shown)} of {len(fits):,} responses")
    return axes


def group_looks(
    views: Mapping[Hashable, FitView], look: PlotOptions, palette: Any, facets: bool
) -> dict[Hashable, PlotOptions]:
    """Facets need no colours or names to tell them apart, so they get colours only on request."""
    given = look.colours(palette)
    if facets and given is None:
        return dict.fromkeys(views, look)
    if not facets and len(views) > MOST_IN_LEGEND:
        # No reader can tell so many colours apart, so the curves show the spread of the groups.
        faint = {"linewidth": 0.8, "alpha": max(0.1, min(0.7, 5 / len(views) ** 0.5))}
        colours = assign_colours(views, "C0" if given is None else given)
        return {key: look.coloured(colour, **faint) for key, colour in colours.items()}
    return {
        key: look.coloured(colour, label=None if facets else canvas.literal(phrases.key(key)))
        for key, colour in assign_colours(views, given).items()
    }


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
