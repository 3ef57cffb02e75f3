"""A curve along one predictor, with its band and its data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from loesskit.analysis.bands import BandOptions, interval
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import axes_values
from loesskit.arrays import Index
from loesskit.design.predictors import Query
from loesskit.errors import LoessError, held_warnings
from loesskit.fitting.curves import LikelihoodCurve
from loesskit.report.phrases import LINKS
from loesskit.report.plots import canvas

# A brief exposure gives a wild rate, so the y axis need only hold this share of the exposure.
SHOWN_EXPOSURE = 0.995
BAND_ALPHA = 0.22


@dataclass(frozen=True)
class PlotOptions:
    """What to draw, and in what style."""

    options: BandOptions
    points: bool
    band: bool
    prediction: bool
    point_style: Mapping[str, Any]
    style: Mapping[str, Any]

    def coloured(self, colour: Any, name: str) -> "PlotOptions":
        style = canvas.line_style(self.style, color=colour, label=name)
        return replace(self, style=style, point_style={"color": style["color"], **self.point_style})


Entry = tuple[Any, str]


def draw_curve(
    analysis: Analysis, ax: Any, query: Query, look: PlotOptions, rows: Index = slice(None)
) -> tuple[Any, list[Entry]]:
    """Draw the data `rows`, and the curve at `query`, along which only the first axis varies.

    Gives the line, and whatever else needs a legend.
    """
    variable, term = analysis.design.predictors.variables[0], analysis.term(look.options.derivative)
    if look.prediction and (term or isinstance(analysis.curve, LikelihoodCurve)):
        raise LoessError("A derivative or a likelihood fit has no prediction interval.")
    x = canvas.on_axis(variable.scale, variable.at(query))
    banded = look.band and not np.isnan(analysis.statistics.scale)
    if banded:
        fit, _, *band = interval(analysis, query, look.options).table(look.options.level)
    else:
        fit = analysis.predict(query, term)
    with_data = look.points and not term
    entries = _draw_data(analysis, ax, look, rows) if with_data else []
    with _near_what_is_drawn(ax, share=0.25) if with_data else nullcontext():
        (line,) = ax.plot(x, fit, **canvas.line_style(look.style, zorder=3))
    colour, percent = line.get_color(), f"{100 * look.options.level:g}%"
    if term:
        ax.axhline(0, color="0.5", lw=0.8, zorder=1)
    if look.prediction:
        with held_warnings():  # The curve itself has given them.
            classical = interval(analysis, query, BandOptions(method="classical"))
        edges = classical.observation(look.options.level).T
        edge, _ = ax.plot(x, edges, color=colour, ls="--", lw=0.6 * line.get_linewidth())
        entries.append((edge, f"{percent} prediction interval"))
    if banded:
        widths = np.sort(band[1] - band[0])
        typical = np.nan_to_num(widths[np.count_nonzero(~np.isnan(widths)) // 4])
        with _near_what_is_drawn(ax, share=0.1 if with_data else 0.4, least=typical / 2):
            area = ax.fill_between(x, *band, color=colour, alpha=BAND_ALPHA, lw=0, zorder=2)
        if look.options.simultaneous or look.prediction:
            kind = "simultaneous" if look.options.simultaneous else "confidence"
            entries.insert(0, (area, f"{percent} {kind} band"))
    canvas.name_axis(ax, variable)
    canvas.label(ax, y=value_name(analysis, look))
    return line, entries


def value_name(analysis: Analysis, look: PlotOptions) -> str:
    name, term = canvas.response(analysis)[1], analysis.term(look.options.derivative)
    if not term:
        return name
    predictors, family = analysis.design.predictors, analysis.settings.family
    name = f"{LINKS[family]}({name})" if family in LINKS else name
    units = ["day" if predictors.scales[j].is_time else predictors.names[j] for j in term]
    kind = {1: "Slope", 2: "Second derivative"}.get(len(term), f"Derivative {len(term)}")
    return f"{kind} of {name} (per {' per '.join(units)})"


@contextmanager
def _near_what_is_drawn(ax: Any, share: float, least: float = 0.0) -> Iterator[None]:
    """In a gap a curve may swing and a band rightly flares, but the y axis follows the data."""
    low, high = ax.dataLim.intervaly.tolist()
    yield
    if low <= high:
        room = max(share * (high - low), least)
        ax.dataLim.intervaly = np.clip(ax.dataLim.intervaly, low - room, high + room)
        ax.autoscale_view()


def _draw_data(analysis: Analysis, ax: Any, look: PlotOptions, rows: Index) -> list[Entry]:
    scale = analysis.design.predictors.variables[0].scale
    x, y = canvas.on_axis(scale, axes_values(analysis)[0]), canvas.response(analysis)[0]
    top = ax.dataLim.y1
    entries = canvas.draw_data(analysis, ax, x, y, np.arange(len(y))[rows], look.point_style)
    if analysis.design.exposure is not None:
        order = np.argsort(y)
        passed = np.cumsum(analysis.sample.weights[order])
        usual = y[order[np.searchsorted(passed, SHOWN_EXPOSURE * passed[-1])]]
        ax.dataLim.y1 = max(top, usual, analysis.curve.mean(analysis.curve.estimates.values).max())
    return entries
