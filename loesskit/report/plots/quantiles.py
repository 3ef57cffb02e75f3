"""A list of quantiles: labelled curves over the data, in one panel for each group."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from matplotlib import rcParams

from loesskit.analysis.each import for_each
from loesskit.analysis.model import FittedModel
from loesskit.analysis.quantiles import sorting_order
from loesskit.errors import LoessError
from loesskit.report.plots import canvas
from loesskit.report.plots.colours import assign_colours
from loesskit.report.plots.curve import Drawing, heights, shared_entries
from loesskit.report.plots.effects import name_adjustment, views_of
from loesskit.report.plots.framing import frame
from loesskit.report.plots.groups import facet_panels
from loesskit.report.plots.options import PlotOptions
from loesskit.report.plots.view import FitView


def draw_quantiles(
    groups: Mapping[Hashable, Mapping[float, FittedModel]],
    term: str | None,
    ax: Any,
    sharey: bool,
    palette: Any,
    look: PlotOptions,
) -> Any:
    """Without `by`, the one group's key is None."""
    quantiles, (first, *_) = list(models := next(iter(groups.values()))), models.values()
    curves, by = first.curves(term, "A plot of quantiles"), ", ".join(first.settings.by)
    if curves[1:] and not by:  # Each level has a panel, as a group would.
        views = views_of(first, curves)
        groups, by = dict.fromkeys(views, models), next(iter(views.values())).level_name
    else:
        lowest = {key: each[quantiles[0]] for key, each in groups.items()}
        views = {k: FitView(m, m.smooth(term, "A plot of quantiles")) for k, m in lowest.items()}
    if len((view := next(iter(views.values()))).variables) > 1:
        raise LoessError(
            f"On a surface, quantiles are drawn one at a time, as in fit[{quantiles[0]}].plot()."
        )
    look = replace(look, points=look.points is None or look.points)
    look, given = look.settled([*views.values()], len(quantiles)), look.colours(palette)
    colours = {} if given is None else assign_colours(quantiles, given)
    grid, panels = facet_panels(views, ax, sharey, by) if by else (canvas.own_axes(ax), {})

    def draw(key: Hashable) -> list[Drawing]:
        return _draw(groups[key], views[key].position, panels.get(key, grid), look, colours)

    drawn = for_each(groups, draw, "curve", False)[0] if by else {None: draw(None)}
    extents = [[drawing.extent for drawing in panel] for panel in drawn.values()]
    for sharing in [list(chain(*extents))] if sharey else extents:
        frame(sharing)
    for panel in drawn.values():
        _name_ends(panel, sorted(quantiles, reverse=True))
    name_adjustment(view, grid, look)
    if entries := shared_entries(panel):
        canvas.legend(panel[0].ax, entries)
    return grid


def _draw(
    models: Mapping[float, FittedModel], smooth: int, ax: Any, look: PlotOptions, colours: Any
) -> list[Drawing]:
    """From the highest quantile down. The nearer to the median, the heavier the line."""
    quantiles = sorted(models, reverse=True)
    views = [view for q in quantiles for view in views_of(models[q], [smooth]).values()]
    query = max(views, key=lambda view: view.smooth.edf).grid(look.ends(views[0]))
    tables = np.array([heights(view, query, look) for view in views])
    order = sorting_order(quantiles, np.array([view.curve(query) for view in views]))
    tables, drawings = np.take_along_axis(tables, order[:, None], axis=0), list[Drawing]()
    middle = min(quantiles, key=lambda q: abs(q - 0.5))  # The data are drawn once, beside it.
    for q, view, table in zip(quantiles, views, tables):
        style = {"linewidth": rcParams["lines.linewidth"] * (1.4 - 1.5 * abs(q - 0.5))}
        style |= {"color": drawings[0].line.get_color()} if drawings else {}
        style |= canvas.line_style(look.style)
        style["label"] = f"{look.style.get('label', '')} {_name(q)}".strip()
        own = replace(look, style=style | ({"color": colours[q]} if colours else {}))
        own = own if q == middle else replace(own, points=False, bins=0, paths=False)
        drawings.append(Drawing(view, ax, own).draw(query, table=table))
    return drawings


def _name(quantile: float) -> str:
    return f"P{100 * quantile:g}"


def _name_ends(drawings: list[Drawing], quantiles: list[float]) -> None:
    """Name each line at its end. Names that would overlap move apart as little as they can."""
    from scipy.optimize import isotonic_regression

    ax, size = drawings[0].ax, 0.85 * rcParams["font.size"]
    lines = [np.ma.masked_invalid(drawing.line.get_xydata()) for drawing in drawings]
    ends = np.array([np.ma.compress_rows(line)[-1] for line in lines])
    if ax.get_autoscalex_on():  # Make room for the names.
        room = ax.transData.transform(ends[0]) + np.array([2 * size * ax.figure.dpi / 72, 0])
        ax.update_datalim([ax.transData.inverted().transform(room)], updatey=False)
        ax.autoscale_view()
    depths = -ax.transData.transform(ends)[:, 1] * 72 / ax.figure.dpi
    rank = np.argsort(np.argsort(depths, kind="stable"))
    apart = np.sort(depths) - 1.1 * size * np.arange(len(ends))
    lowest = -ax.bbox.y0 * 72 / ax.figure.dpi - 1.1 * size * (len(ends) - 0.4)
    shifts = (apart - np.minimum(isotonic_regression(apart).x, lowest))[rank]
    for drawing, q, end, shift in zip(drawings, quantiles, ends, shifts):
        look = {"color": drawing.line.get_color(), "fontsize": size, "va": "center"}
        ax.annotate(
            _name(q), end, (3, shift), textcoords="offset points", annotation_clip=False, **look
        )
