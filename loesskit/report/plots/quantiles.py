"""A list of quantiles: labelled curves over the data, in one panel for each group."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.each import for_each
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.quantiles import sorting_order
from loesskit.analysis.units import with_per
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.errors import LoessError
from loesskit.report.plots import canvas
from loesskit.report.plots.colours import assign_colours
from loesskit.report.plots.curve import Drawing, shared_entries
from loesskit.report.plots.framing import frame
from loesskit.report.plots.groups import facet_panels
from loesskit.report.plots.options import PlotOptions
from loesskit.report.plots.view import FitView


class SortedView(FitView):
    """A fit whose curve, and perhaps its band's limits, are given: (1 or 3, points)."""

    table: Floats

    def curve(self, query: Query, derivative: Any = 0) -> Floats:
        return self.table[0]

    def band(self, query: Query, options: BandOptions) -> Floats:
        return self.table

    @property
    def has_band(self) -> bool:
        return len(self.table) > 1


def plot_options(
    *,
    points: bool = True,
    band: bool = True,
    level: float = 0.95,
    method: str = "corrected",
    simultaneous: bool = False,
    prediction: bool = False,
    derivative: Any = 0,
    per: Any = None,
    bins: int | bool | None = False,
    paths: bool = False,
    reference: Any = None,
    scatter_kws: Mapping[str, Any] | None = None,
    band_kws: Mapping[str, Any] | None = None,
    **style: Any,
) -> PlotOptions:
    options = BandOptions(level, method, simultaneous, with_per(derivative, per))
    styles = scatter_kws or {}, band_kws or {}, style
    return PlotOptions(options, points, band, prediction, bins, paths, *styles, reference)


def draw_quantiles(
    groups: Mapping[Hashable, Mapping[float, Analysis]],
    ax: Any,
    sharey: bool,
    palette: Any,
    look: PlotOptions,
) -> Any:
    """Without `by`, the one group's key is None."""
    quantiles, (first, *_) = list(analyses := next(iter(groups.values()))), analyses.values()
    if first.design.is_additive or len(first.design.predictors.variables) > 1:
        raise LoessError(
            "With several predictors or terms, quantiles are drawn one at a time, as in "
            f"fit[{quantiles[0]}].plot()."
        )
    style, by = canvas.line_style(look.style), ", ".join(first.settings.by)
    if palette is not None and "color" in style:
        raise LoessError("Give color or palette, not both.")
    views = {key: FitView(each[quantiles[0]]) for key, each in groups.items()}
    look, colours = (
        look.settled([*views.values()]),
        assign_colours(quantiles, style.get("color", palette)),
    )
    prefix = f"{style['label']} " if "label" in style else ""
    looks = {
        q: replace(look, style=style | {"color": colours[q], "label": f"{prefix}{q:g}"})
        for q in quantiles
    }
    if by:
        grid, panels = facet_panels(views, ax, sharey, by)
        drawn = for_each(groups, lambda k: _draw(groups[k], panels[k], looks), "curve", False)[0]
    else:
        grid = canvas.own_axes(ax)
        drawn = {None: _draw(analyses, grid, looks)}
    extents = [[drawing.extent for drawing in panel] for panel in drawn.values()]
    for sharing in [list(chain(*extents))] if sharey else extents:
        frame(sharing)
    panel = next(iter(drawn.values()))
    names = [(drawing.line, drawing.line.get_label()) for drawing in panel]
    canvas.legend(panel[0].ax, [*names, *shared_entries(panel)], "quantile")
    return grid


def _draw(
    analyses: Mapping[float, Analysis], ax: Any, looks: Mapping[float, PlotOptions]
) -> list[Drawing]:
    """From the highest quantile down, which is the order of the legend."""
    quantiles = sorted(analyses, reverse=True)
    views, look = [FitView(analyses[q]) for q in quantiles], looks[quantiles[0]]
    query = max(views, key=lambda view: view.smooth.edf).grid()
    if look.band and all(view.has_band for view in views):
        tables = np.array([view.band(query, look.options) for view in views])
    else:
        tables = np.array([[view.curve(query, look.options.derivative)] for view in views])
    order = sorting_order(quantiles, np.array([view.curve(query) for view in views]))
    drawings: list[Drawing] = []
    for quantile, table in zip(quantiles, np.take_along_axis(tables, order[:, None], axis=0)):
        view, own = SortedView(analyses[quantile]), looks[quantile]
        view.table = table
        if drawings:  # The data are drawn once.
            own = replace(own, points=False, bins=0, paths=False)
        drawings.append(Drawing(view, ax, own).draw(query))
    return drawings
