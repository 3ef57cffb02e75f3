"""An additive fit's figures: the adjusted curve, and a panel for each term's effect."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from matplotlib import rcParams

from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.bands import BandOptions
from loesskit.analysis.covariates import linear_effect
from loesskit.analysis.model import FittedModel
from loesskit.arrays import Floats
from loesskit.design.covariates import Levels
from loesskit.design.predictors import Query, Variable
from loesskit.errors import LoessError
from loesskit.families import Family
from loesskit.families.likelihood import is_binary
from loesskit.linear.means import BinMeans
from loesskit.report.phrases import bare, joined, key, smooth_name
from loesskit.report.plots import canvas, points
from loesskit.report.plots.curve import BAND_ALPHA, Drawing
from loesskit.report.plots.fit import draw_panels, finish
from loesskit.report.plots.framing import Extent, frame
from loesskit.report.plots.options import ROWS_PER_BIN, USUAL_BINS, PlotOptions
from loesskit.report.plots.surface import Surface, draw_surfaces
from loesskit.report.plots.view import FitView

MOST_NAMED_TERMS, MOST_NAMED_LEVELS = 4, 25


class EffectView(FitView):
    """One smooth on the link scale. Its data are the partial residuals."""

    is_binary = False

    def __init__(self, model: FittedModel, position: int) -> None:
        super().__init__(model, position)
        self.family, self.has_exposure, self.has_link = Family(), False, False
        self.response_scale = self.response_scale.differences
        self.response = f"Effect on {model.family.link.scale_of(self.response)}"

    def _rows(self) -> tuple[Floats, Floats]:
        statistics = self.model.statistics
        weights = (
            statistics.fit.linear.weights if self.family.has_link else self.model.sample.weights
        )
        return self.effect + self.in_order(statistics.link_resid), self.in_order(weights)

    def axis_name(self, variable: Variable) -> str:
        """A cycle says that it is one, if another smooth has the same variable."""
        name, period = super().axis_name(variable), self.smooth.settings.period
        uses = [v.name for own in self.model.design.smooths for v in own.predictors.variables]
        if period is None or uses.count(variable.name) < 2:
            return name
        return f"{name}, within a cycle of {key(period)}"

    def _shown(self, effect: Floats) -> Floats:
        return effect

    def band(self, query: Query, options: BandOptions) -> Floats:
        return self.along(options).effect_band(query).table()[[0, 2, 3]]

    def value_name(self, derivative: Any) -> str:
        name = super().value_name(derivative)
        return name.replace("Effect on ", "", 1) if self.order(derivative) else name


def draw_model(model: Any, term: str | None, ax: Any, look: PlotOptions) -> Any:
    if term is None and model.smooths[1:] and look.reference is None and not look.prediction:
        return draw_effects(model, range(len(model.smooths)), ax, look)
    view = FitView(model, model.smooth(term, "This plot"))
    is_named = ax is not None and ax.get_ylabel()
    drawn = _draw(view, ax, look)
    if model.others(view.position) and (len(view.variables) == 2 or not is_named):
        name_adjustment(view, drawn, look)
    return drawn


def name_adjustment(view: FitView, drawn: Any, look: PlotOptions) -> None:
    """Say what a curve was adjusted for."""
    analysis, smooth = view.model, view.position
    is_mean = look.reference is None and not view.order(look.options.derivative)
    others = [smooth_name(own) for k, own in enumerate(analysis.design.smooths) if k != smooth]
    others += map(bare, analysis.linear_terms)
    if len(others) > MOST_NAMED_TERMS:
        others = [*others[: MOST_NAMED_TERMS - 1], f"{len(others) - MOST_NAMED_TERMS + 1} more"]
    text = f"adjusted{': averaged over' if is_mean else ' for'} {joined(others)}"
    text = canvas.literal(textwrap.fill(text, 60 if len(view.variables) == 2 else 36))
    if len(view.variables) == 2:
        drawn.set_title(drawn.get_title() or text, fontsize="medium")
    else:
        for panel in np.ravel(drawn):
            panel.set_ylabel(f"{panel.get_ylabel()}\n{text}")


def draw_effects(
    analysis: AdditiveAnalysis, terms: Sequence[int | str], ax: Any, look: PlotOptions
) -> np.ndarray:
    axes = _axes(ax, len(terms))
    for term, panel in zip(terms, axes):
        if isinstance(term, int):
            _draw(EffectView(analysis, term), panel, look)
        else:
            _draw_linear(analysis, term, panel, look)
    return axes


def _default_bins(analysis: FittedModel, look: PlotOptions) -> PlotOptions:
    """The residuals of an outcome of 0 and 1 say something only as means."""
    y = analysis.sample.response
    if look.bins is not None or not look.points or look.paths or not is_binary(y):
        return look
    return replace(look, bins=int(np.clip(len(y) // ROWS_PER_BIN, 4, USUAL_BINS)))


def _draw(view: FitView, ax: Any, look: PlotOptions) -> Any:
    is_plain = look.reference is None and not view.order(look.options.derivative)
    if is_plain and len(view.variables) != 2 and isinstance(view, EffectView):
        look = _default_bins(view.model, look)
    elif look.bins is False and view.is_binary:
        view.y = view.in_order(view.model.sample.response)
    look = look.settled([view])
    if len(view.variables) > 2:
        return draw_panels(view, ax, look)
    if len(view.variables) == 2:
        surface, ax = Surface.of(view, look), canvas.own_axes(ax)
        draw_surfaces({ax: surface}, look)
        return ax
    return finish(Drawing(view, canvas.own_axes(ax), look).draw(view.grid()))


def _axes(ax: Any, size: int) -> np.ndarray:
    if not size:
        raise LoessError("terms is empty, which leaves nothing to draw.")
    if np.size(ax) == size and ax is not None:
        return np.ravel(ax)
    if np.ndim(ax):
        raise LoessError(f"ax must hold one axes for each of {size} terms, not {np.size(ax)}.")
    columns = size if size <= 3 else 2 if size == 4 else 3
    rows = ceil(size / columns)
    if ax is not None and ax.get_subplotspec() is None:
        insets = canvas.inset_panels(ax, rows, columns, False, False).ravel()
        for spare in insets[size:]:
            spare.remove()
        return insets[:size]
    if ax is not None:
        figure, cells = ax.figure, ax.get_subplotspec().subgridspec(rows, columns)
        ax.remove()
        return np.array([figure.add_subplot(cells[k]) for k in range(size)])
    inches = 1.2 * canvas.PANEL_INCHES * columns, canvas.PANEL_INCHES * rows
    figure = canvas.new_figure(figsize=inches if size > 1 else None)
    return np.array([figure.add_subplot(rows, columns, k + 1) for k in range(size)])


def _draw_linear(analysis: AdditiveAnalysis, name: str, ax: Any, look: PlotOptions) -> None:
    """A number's line, or a factor's levels with their intervals."""
    table, linear = linear_effect(analysis, name, look.options), analysis.design.linear
    assert linear is not None
    covariate, (fit, _, *limits) = linear.covariates[name], table.iloc[:, 1:].to_numpy().T
    values, resid = covariate.values[analysis.sample.order], analysis.statistics.link_resid
    style, bins = canvas.line_style(look.style, zorder=3), _default_bins(analysis, look).bins
    extent = Extent(ax, curve=fit)
    if isinstance(covariate, Levels):
        x, partial = np.arange(len(fit)), fit[values] + resid
        values = values + np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
        line = canvas.draw_line(ax, x, fit, style, marker="o", linestyle="none")
        if look.band:
            ax.vlines(x, *limits, color=line.get_color(), lw=2, zorder=3)
            # An interval is the point of this panel, so only a wild one may run off it.
            is_tame = limits[1] - limits[0] <= 2 * np.ptp(partial)
            extent.add_marks(np.array(limits)[:, is_tame].ravel())
        some = x[:: ceil(len(x) / MOST_NAMED_LEVELS)]
        labels = [canvas.literal(key(covariate.levels[k])) for k in some]
        ax.set_xticks(some, labels, rotation=90 * (sum(map(len, labels)) > 28))
        ax.set_xlim(-0.6, len(x) - 0.4)
    else:
        values, x = values[:, 0], table.iloc[:, 0].to_numpy()
        partial = np.interp(values, [values.min(), values.max()], fit[[0, -1]]) + resid
        line = canvas.draw_line(ax, x, fit, style)
        if look.band:
            shade = {"color": line.get_color(), "alpha": BAND_ALPHA, "linewidth": 0}
            ax.fill_between(x, *limits, **shade | dict(look.band_style))
    if bins and not isinstance(covariate, Levels):
        weights, most = analysis.fit.working.weights, USUAL_BINS if bins is True else bins
        groups = BinMeans.by_rank(values, partial, weights, analysis.sample.clusters, most)
        places, extent.data = covariate.scale.restore(groups.of(values)), groups.mean
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = Family().mean_limits(groups, look.options.level)
        ax.vlines(places, *ends, color=rcParams["text.color"], lw=0.9, alpha=0.55)
        points.scatter(ax, np.asarray(places), extent.data, look.point_style, alpha=0.9)
    elif look.points and not bins:
        extent.data = partial
        points.scatter(ax, np.asarray(covariate.scale.restore(values)), partial, look.point_style)
    extent.bands += [np.array(limits)] * look.band
    frame([extent])
    canvas.label(ax, str(table.columns[0]), EffectView(analysis, 0).response)
