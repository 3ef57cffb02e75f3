"""The residual plots."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
from scipy.special import ndtri

from loesskit.analysis.model import FittedModel
from loesskit.inference.diagnostics import influence, trend
from loesskit.report import phrases
from loesskit.report.plots import canvas, scales
from loesskit.report.plots.points import scatter
from loesskit.report.plots.view import FitView

MOST_PANELS = 8
LABELLED_ROWS = 3


def draw_diagnostics(analysis: FittedModel, fig: Any, style: Mapping[str, Any]) -> Any:
    measures, sample = influence(analysis.statistics), analysis.sample
    views = [FitView(analysis, k) for k in range(len(analysis.smooths))]
    named = {v.name: (view, k) for view in views[::-1] for k, v in enumerate(view.variables)}
    names = dict.fromkeys(v.name for view in views for v in view.variables)
    variables = [named[name] for name in names][:MOST_PANELS]
    rows = ceil((4 + len(variables)) / 3)
    fig = canvas.new_figure(figsize=(10, 3 * rows)) if fig is None else fig
    panels = (fig.add_subplot(rows, 3, number) for number in range(1, 3 * rows + 1))
    resid, standard = analysis.statistics.pearson, measures["standard_resid"]
    fitted = analysis.fitted[sample.order]
    kind = phrases.residual(analysis)

    def cloud(x: Any, y: Any, title: str, y_name: str, variable: Any = None) -> Any:
        ax = next(panels)
        place = (
            np.asarray if variable is None else scales.predictor_axis(variable[0], ax, variable[1])
        )
        scatter(ax, place(x), y, style)
        along, level = trend(x, y)
        ax.plot(place(along), level)
        canvas.label(ax, "Fitted value", y_name, title)
        return ax

    cloud(fitted, resid, "Residuals against fitted", kind).axhline(0, color="0.5", lw=0.8)
    for view, k in variables:
        ax = cloud(view.x[k], view.in_order(resid), "Residuals against predictor", kind, (view, k))
        ax.axhline(0, color="0.5", lw=0.8)
    cloud(fitted, np.sqrt(np.abs(standard)), "Scale-location", "Root of absolute std. residual")

    ax, ordered = next(panels), np.sort(standard[~np.isnan(standard)])
    scatter(ax, ndtri((np.arange(len(ordered)) + 0.5) / len(ordered)), ordered, style)
    ax.axline((0, 0), slope=1, color="0.5", lw=0.8)
    canvas.label(ax, "Normal quantile", "Standardised residual", "Normal quantiles")

    ax, design = next(panels), analysis.design
    scatter(ax, measures["hat_diag"], standard, style)
    ax.axhline(0, color="0.5", lw=0.8)
    canvas.label(
        ax, "Leverage", "Standardised residual", "Leverage (largest Cook's distances named)"
    )
    index = design.complete(design.index)
    for row in np.argsort(np.nan_to_num(measures["cooks_d"]))[-LABELLED_ROWS:]:
        place, name = (measures["hat_diag"][row], standard[row]), str(index[sample.order[row]])
        offset = {"xytext": (4, 0), "textcoords": "offset points", "va": "center"}
        ax.annotate(canvas.literal(name), place, fontsize="small", **offset)
    return fig
