"""A fit's components in panels, one above the other, along the rows' x or date."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from loesskit.analysis.model import FittedModel
from loesskit.design.covariates import Levels
from loesskit.errors import LoessError
from loesskit.report.phrases import plain_name
from loesskit.report.plots import canvas, scales
from loesskit.report.plots.colours import assign_colours
from loesskit.report.plots.points import scatter
from loesskit.report.plots.view import FitView

WIDTH, PANEL_HEIGHT = 8.0, 1.6
# So many letters fit beside a panel.
LABEL_LETTERS = 18


def draw_components(
    models: Mapping[str, FittedModel], term: Any, ax: Any, style: Mapping[str, Any]
) -> Any:
    first = next(iter(models.values()))
    if first.design.classes is not None:
        raise LoessError("A classifier has no components. Use plot to see its classes.")
    parts = {key: _parts(model) for key, model in models.items()}
    names = list(dict.fromkeys(name for own in parts.values() for name in own))
    if ax is None:
        ax = canvas.new_figure(figsize=(WIDTH, PANEL_HEIGHT * len(names) + 0.6)).add_subplot()
    grid = canvas.panels(ax, len(names), 1, sharey=False)[:, 0]
    colours = assign_colours(models, canvas.line_style(style).get("color"))
    entries = []
    for key, model in models.items():
        view = _unfolded(model, term)
        place, order = scales.predictor_axis(view, grid[-1]), np.argsort(view.x[0], kind="stable")
        x, rows = place(view.x[0, order]), model.sample.order[order]
        is_series = view.smooth.fit.problem.is_series and np.diff(view.x[0, order]).all()
        inputs = view.smooth.design.predictors.inputs
        curves = [own.name for own in model.design.smooths if own.inputs == inputs[:1]]
        short = {own.name: own.short_name for own in model.design.smooths}
        # A term that depends on a level leaps from row to row, and a line would fill its panel.
        leaping = [own.name for own in model.design.smooths if own.level is not None]
        covariates = model.design.linear.covariates if model.design.linear else {}
        leaping += [name for name, own in covariates.items() if isinstance(own, Levels)]
        for name, values in parts[key].items():
            panel = grid[names.index(name)]
            if (is_series or name in curves) and name not in leaping:
                artist = canvas.draw_line(panel, x, values[rows], style, color=colours[key], lw=1)
            else:
                artist = scatter(panel, x, values[rows], {"color": colours[key]})
            canvas.label(panel, y=textwrap.fill(short.get(name) or plain_name(name), LABEL_LETTERS))
            entries += [(artist, canvas.literal(key))] * (panel is grid[0])
    grid[0].figure.align_ylabels(grid)
    if len(models) > 1:
        canvas.legend(grid[0], entries)
    return grid


def _parts(model: FittedModel) -> dict[str, Any]:
    """The whole and its parts, less the intercept, which the whole's axis shows."""
    design, link, parts = model.design, model.family.link, model.parts()
    del parts["Intercept"]
    if model.family.has_link:
        return {
            f"fitted {link.scale_of(FitView(model).response)}": model.origin + model.link
        } | parts
    whole = design.response + " in days" * design.response_scale.is_time
    return {whole: design.y} | parts | {"remainder": design.y - model.fitted}


def _unfolded(model: FittedModel, term: Any) -> FitView:
    """The view that gives the x axis, with all the model's rows and no cycle folded."""
    positions = model.firsts if term is None else model.curves(term, "The x axis")
    views = [FitView(model, k) for k in positions]
    view = min(views, key=lambda own: (not own.variables[0].scale.is_date, bool(own.cycle)))
    view.cycle, view.x = None, view.variables[0].values[None, model.sample.order]
    return view
