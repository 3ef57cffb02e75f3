"""How the window was chosen: the path of a search, or the automatic window along x."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from loesskit.analysis.model import FittedModel
from loesskit.errors import LoessError
from loesskit.report import phrases
from loesskit.report.plots import canvas, scales
from loesskit.report.plots.view import FitView


def draw_selection(model: FittedModel, smooth: int, ax: Any, style: Mapping[str, Any]) -> Any:
    analysis = model.smooths[smooth]
    if analysis.fit.selection is None:
        name = analysis.units.name
        word = {"k": "loocv", "span": "auto"}.get(name, "gcv")
        raise LoessError(f"No search was made, since the size was given. Try {name}={word!r}.")
    if analysis.fit.varies:
        return _draw_window(FitView(model, smooth), canvas.own_axes(ax), style)
    sizes, _, score = np.array(analysis.fit.selection.path).T
    chosen = int(np.argmin(np.abs(sizes - analysis.fit.size.value)))
    ax = canvas.own_axes(ax)
    line = canvas.draw_line(ax, sizes, score, style, marker=".", markersize=3)
    ax.axvline(sizes[chosen], color="0.5", lw=0.8, ls="--")
    (mark,) = ax.plot(sizes[chosen], score[chosen], "o", color=line.get_color())
    scales.use_log_scale(ax, "x")
    # Far from the choice a criterion can be many times larger, which would flatten the rest.
    if 0 < 5 * score[chosen] < score.max():
        scales.use_log_scale(ax, "y")
    timed = analysis.units.is_duration
    canvas.label(ax, analysis.units.name + " (days)" * timed, phrases.criterion(analysis)[0])
    chosen_text = f"{analysis.units.name} {phrases.size(analysis)}"
    canvas.legend(ax, [(mark, f"{chosen_text}, edf {analysis.edf:.1f}")])
    return ax


def _draw_window(view: FitView, ax: Any, style: Mapping[str, Any]) -> Any:
    """The share of the rows in the window, along the predictor."""
    analysis = view.smooth
    x, _, shares = analysis.widths
    if view.cycle:
        x = scales.predictor_axis(view, ax)(x)
    elif len(view.variables) == 1:  # From the predictor to the column that the axis shows.
        order = np.argsort(predictor := analysis.design.x[0, analysis.sample.order])
        x = np.interp(x, predictor[order], view.x[0, order])
        x = scales.predictor_axis(view, ax)(x)
    else:
        canvas.label(ax, analysis.design.predictors.names[0])
    line = canvas.draw_line(ax, x, shares, style)
    span, edf = analysis.fit.span or 0, analysis.edf
    single = ax.axhline(min(span, 1), color="0.5", lw=0.8, ls="--")
    ax.set_ylim(0, 1.05 * max(shares.max(), min(span, 1)))
    canvas.label(ax, y="Share of the rows in the window")
    same = f"single span of equal edf ({phrases.size(analysis)}, edf {edf:.1f})"
    canvas.legend(ax, [(line, "automatic window"), (single, same)])
    return ax
