"""A model's figures: the adjusted curve, and a panel for each term's effect."""

import re
import textwrap
from collections.abc import Sequence
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from matplotlib import rcParams

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.covariates import linear_effect
from loesskit.analysis.model import FittedModel
from loesskit.analysis.shown import Rows, effect_at_rows
from loesskit.arrays import Floats
from loesskit.design.covariates import Levels
from loesskit.design.predictors import Query, Variable
from loesskit.errors import LoessError, count
from loesskit.report.phrases import joined, key, plain_name, smooth_name
from loesskit.report.plots import canvas, points
from loesskit.report.plots.curve import Drawing
from loesskit.report.plots.fit import draw_panels, finish
from loesskit.report.plots.options import PlotOptions
from loesskit.report.plots.surface import Surface, draw_surfaces
from loesskit.report.plots.view import FitView

# So many letters fit along an axis, and side by side under a panel.
LINE_LETTERS, ROW_LETTERS = 48, 28
# A long name keeps both ends, since either may be what tells it from the others.
_LONG_NAME = r"^(.{13}).{2,}(.{7})$"
# More levels than this are put in order of their effects.
FEW_LEVELS = 7
# A new figure grows to give each level's name these inches, up to so many names.
LEVEL_INCHES, MOST_NAMED = 0.18, 50


class EffectView(FitView):
    """One smooth on the link scale. Its data are the partial residuals."""

    usual_reference = None

    def __init__(self, model: FittedModel, position: int) -> None:
        super().__init__(model, position)
        self.response_scale, self.has_link = self.response_scale.differences, False
        self.response = f"Effect on {model.family.link.scale_of(self.response)}"

    @cached_property
    def rows(self) -> Rows:
        effect = self._shown(effect_at_rows(self.model, self.position))
        return Rows.partial(self.model, self.row_numbers, effect)

    def axis_name(self, variable: Variable) -> str:
        """A cycle says that it is one, if another smooth has the same variable."""
        name, period = super().axis_name(variable), self.smooth.settings.period
        uses = [v.name for own in self.model.design.smooths for v in own.predictors.variables]
        if period is None or uses.count(variable.name) < 2:
            return name
        return f"{name}, within a cycle of {key(period)}"

    def _shown(self, effect: Floats) -> Floats:
        return effect - self.model.effect_mean

    def band(self, query: Query, options: BandOptions) -> Floats:
        return self.along(options).effect_band(query).table()[[0, 2, 3]]

    def value_name(self, derivative: Any) -> str:
        name = super().value_name(derivative)
        return name.replace("Effect on ", "", 1) if self.order(derivative) else name


class CoefficientView(EffectView):
    """The coefficient of a smooth's numeric `by`. No row shows it alone."""

    has_rows = False

    def __init__(self, model: FittedModel, position: int) -> None:
        super().__init__(model, position)
        self.response = f"{self.response}\nper unit of {self.level_name}"

    def curve(self, query: Query, derivative: Any = 0) -> Floats:
        return self.along(BandOptions(derivative=derivative)).effect(query).values


def views_of(model: FittedModel, curves: list[int], kind: type = FitView) -> dict[Any, FitView]:
    """Those of one smooth, by level if it has any."""
    smooths = model.design.smooths
    if len(model.smooths[curves[0]].design.x) > 1 and model.usual_reference(curves[0]) is not None:
        kind = EffectView  # A contrast is drawn only along a line.
    kind = CoefficientView if smooths[curves[0]].is_coefficient else kind
    return {None if smooths[k].level is None else smooths[k].key: kind(model, k) for k in curves}


class LinearView(EffectView):
    """One linear term. Its `table` holds the effect and its limits along a line, or by level."""

    def __init__(self, model: FittedModel, name: str, options: BandOptions) -> None:
        super().__init__(model, 0)
        assert model.design.linear is not None
        self.covariate, self.row_numbers = model.design.linear.covariates[name], model.sample.order
        self.cycle, self.cycles, self.breaks = None, {}, np.empty(0)
        self.table = linear_effect(model, name, options).iloc[:, [1, 3, 4]].to_numpy().T
        self.variables = [
            Variable(plain_name(name), self.covariate.scale, self.covariate.values.ravel())
        ]
        self.x = self.variables[0].values[None, self.row_numbers]

    def _at(self, numbers: Any) -> Floats:
        places = np.linspace(self.x.min(), self.x.max(), self.table.shape[1])
        return np.array([np.interp(numbers, places, row) for row in self.table])

    @cached_property
    def rows(self) -> Rows:
        return Rows.partial(self.model, self.row_numbers, self._at(self.x[0])[0])

    def grid(self, ends: Any = None, whole: Query | None = None) -> Query:
        low, high = np.clip(ends, self.x.min(), self.x.max())
        (own,), x = self.variables, np.linspace(low, high, self.table.shape[1])
        return Query(x[None], {own.name: own.scale.restore(x)})

    def curve(self, query: Query, derivative: Any = 0) -> Floats:
        return self._at(query.x[0])[0]

    def band(self, query: Query, options: BandOptions) -> Floats:
        return self._at(query.x[0])

    def logarithm(self, number: int = 0) -> None:
        return None


def draw_model(model: FittedModel, term: str | None, ax: Any, look: PlotOptions) -> Any:
    if term is None and model.firsts[1:] and look.reference is None and not look.prediction:
        if model.usual_reference(0) is None:
            return draw_effects(model, model.firsts, ax, look)
        axes = canvas.separate_panels(ax, len(model.firsts))
        for k, panel in zip(model.firsts, axes):
            _draw_term(views_of(model, model.siblings(k)), panel, look)
        return axes
    views = views_of(model, model.curves(term or model.named_by(look.reference), "This plot"))
    is_named, (view, *levels) = ax is not None and ax.get_ylabel(), views.values()
    drawn = _draw_term(views, ax, look)
    if not levels and (len(view.variables) == 2 or not is_named):
        name_adjustment(view, drawn, look)
    return drawn


def name_adjustment(view: FitView, drawn: Any, look: PlotOptions) -> None:
    """Say what a curve was adjusted for."""
    analysis, smooth = view.model, view.position
    if not analysis.others(smooth):
        return
    is_mean = look.reference is None and analysis.usual_reference(smooth) is None
    is_mean &= view.has_rows and not view.order(look.options.derivative)
    names = {
        own.short_name: re.sub(r" \(period .*?\)", "", smooth_name(own))
        for own in analysis.design.smooths
    }
    others = [names.get(name) or plain_name(name) for name in analysis.others(smooth)]
    opening = f"adjusted{': averaged over' if is_mean else ' for'} "
    kept = range(len(others) - 1, 0, -1)
    shorter = [joined([*others[:k], f"{len(others) - k} more"]) for k in kept]
    lists = [joined(others), *shorter, count(len(others), "other term")]
    text = next(opening + names for names in lists if len(opening + names) <= LINE_LETTERS)
    if len(view.variables) == 2:
        drawn.set_title(drawn.get_title() or canvas.literal(text), fontsize="medium")
        return
    text = textwrap.fill(text, ROW_LETTERS) if np.size(drawn) > 1 else text
    for panel in np.ravel(drawn):
        if not (name := panel.get_ylabel()):
            continue
        name = name.replace("\n", " ") if len(name) <= LINE_LETTERS and "\n" not in text else name
        panel.set_ylabel(f"{name}\n{canvas.literal(text)}")


def draw_effects(
    analysis: FittedModel, terms: Sequence[int | str], ax: Any, look: PlotOptions
) -> np.ndarray:
    if look.reference is not None or look.prediction:
        raise LoessError("Effects have no reference= or prediction=. Use plot, with term=.")
    if look.options.derivative and not all(isinstance(term, int) for term in terms):
        raise LoessError("Only a smooth has a derivative to draw. Use plot, with term=.")
    if not terms:
        raise LoessError("terms is empty, which leaves nothing to draw.")
    axes = canvas.separate_panels(ax, len(terms))
    for term, panel in zip(terms, axes):
        if isinstance(term, int):
            _draw_term(views_of(analysis, analysis.siblings(term), EffectView), panel, look)
            continue
        view = LinearView(analysis, term, look.options)
        if isinstance(view.covariate, Levels):
            if ax is None and (size := len(view.covariate.levels)) <= MOST_NAMED:
                needed = LEVEL_INCHES * size * panel.get_gridspec().nrows
                panel.figure.set_figheight(max(panel.figure.get_figheight(), needed))
            _draw_levels(view, list(view.covariate.levels), view.table, panel, look)
        elif len(values := np.unique(view.x)) == 2:
            levels = [
                key(value).removesuffix(".0") for value in view.covariate.scale.restore(values)
            ]
            # As for a factor, the first level is zero. Its lower limit bounds the step from above.
            step = view.table[:, -1] - view.table[[0, 2, 1], 0]
            _draw_levels(view, levels, np.c_[np.zeros(3), step], panel, look)
        else:
            _draw(view, panel, look)
    return axes


def _draw_term(views: dict[Any, FitView], ax: Any, look: PlotOptions) -> Any:
    from loesskit.report.plots.groups import draw_views

    view, *others = views.values()
    return draw_views(views, view.level_name, ax, look) if others else _draw(view, ax, look)


def _draw(view: FitView, ax: Any, look: PlotOptions) -> Any:
    look = look.settled([view])
    if len(view.variables) > 2:
        return draw_panels(view, ax, look)
    if len(view.variables) == 2:
        surface, ax = Surface.of(view, look), canvas.own_axes(ax)
        draw_surfaces({ax: surface}, look)
        return ax
    return finish(Drawing(view, canvas.own_axes(ax), look).draw())


def _draw_levels(
    view: LinearView, levels: list[Any], table: Floats, ax: Any, look: PlotOptions
) -> None:
    """Each level's effect and interval. Names that do not fit side by side go down the y axis."""
    with_points = look.points or (look.points is None and look.scatter_kws)
    look, name, size = look.settled([view]), view.variables[0].name, len(levels)
    is_bounded = ~np.isinf(table[1])
    table, places = np.where(is_bounded, table, np.nan), np.arange(size)
    names = [re.sub(_LONG_NAME, r"\1…\2", key(level)) for level in levels]
    names = [text if known else f"{text} (unbounded)" for text, known in zip(names, is_bounded)]
    # Levels that are numbers, or that were not left in alphabetical order, have an order already.
    is_unordered = all(isinstance(own, str) for own in levels) and levels == sorted(levels)
    order = np.argsort(-table[0]) if is_unordered and size > FEW_LEVELS else places
    is_upright = size * (1 + max(map(len, names))) <= ROW_LETTERS + size
    turn = slice(None, None, 1 if is_upright else -1)
    (along, across), (fit, *limits) = (ax.xaxis, ax.yaxis)[turn], table[:, order]
    room = size if is_upright else max(2, int(2.3 * along.get_tick_space()))
    marker = {"marker": "o", "linestyle": "none", "markersize": 5 if size <= room else 2}
    x, y = (places, fit)[turn]
    line = canvas.draw_line(ax, x, y, look.style, zorder=3, **marker)
    if look.band:
        bars = {"color": line.get_color(), "lw": 1.5 if size <= room else 0.5, "zorder": 3}
        (ax.vlines if is_upright else ax.hlines)(places, *limits, **bars)
    if with_points:
        codes = np.unique(view.x[0], return_inverse=True)[1]
        spread = np.argsort(order)[codes] + np.random.default_rng(0).uniform(-0.2, 0.2, len(codes))
        partial = view.y - view.rows.fit + table[0, codes]
        x, y = (spread, partial)[turn]
        points.scatter(ax, x, y, look.scatter_kws)
    (ax.axhline if is_upright else ax.axvline)(0, color="0.5", lw=0.8, zorder=1)
    named = places[:: ceil(size / room)]
    along.set_ticks(named, [canvas.literal(names[k]) for k in order[named]])
    along.set_tick_params(labelsize=rcParams["xtick.labelsize"] if is_upright else "small")
    margin = max(0.6, 0.03 * size)
    ax.set(**{f"{along.axis_name}lim": (-margin, size - 1 + margin)[turn]})
    name += f" ({len(named)} of {size:,} named)" * (size > room)
    canvas.label(ax, **{along.axis_name: name, across.axis_name: view.value_name(0)})
