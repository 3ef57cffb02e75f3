"""A model at whole rows, the caller's new ones or its own: predictions and their intervals."""

from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import (
    Band,
    BandOptions,
    at_points,
    evenly,
    family_reach,
    is_textbook,
    monotone_places,
)
from loesskit.analysis.curves import Along
from loesskit.analysis.evaluate import (
    derivative_term,
    derivative_unit,
    evaluate,
    exposure,
    locate,
    named_orders,
    weights_at,
)
from loesskit.analysis.model import FittedModel
from loesskit.analysis.units import Per
from loesskit.arrays import Floats, Ints, expand
from loesskit.design.predictors import Query, squeeze
from loesskit.design.table import Table, is_table, make_frame
from loesskit.design.terms import Smooth
from loesskit.errors import LoessError, held_warnings, suggest, warning_once
from loesskit.inference.estimate import Errors, Estimate
from loesskit.inference.multipliers import multiplier
from loesskit.inference.observations import Observed, family_limits
from loesskit.progress import long_job


class WholeRows:
    """The sum of the terms at each row, or its derivative. Incomplete rows give NaN."""

    def __init__(
        self, model: FittedModel, newdata: Any, options: BandOptions, extrapolate: bool = True
    ) -> None:
        self.model, self.options, given = model, options, _as_table(model, newdata)
        is_placed = isinstance(newdata, Query)
        self.queries = [newdata if is_placed else locate(own, given) for own in model.smooths]
        self._factors = [_factor(own, self.query, model) for own in model.design.smooths]
        self._places = list(self.queries)
        for k, factor in enumerate(self._factors):
            if factor is not None:  # Where a curve does not count, any point of its data will do.
                x, first = self.queries[k].x, model.smooths[k].sample.order[:1]
                x = np.where((factor == 0) & ~np.isnan(x), model.smooths[k].design.x[:, first], x)
                self._places[k] = replace(self.queries[k], x=x)
        derivatives = _derivatives(model, options.derivative)
        self.is_derivative = bool(derivatives)
        self._smooths = [
            Along(model, k, replace(options, derivative=derivative))
            for k, derivative in (derivatives or dict.fromkeys(range(len(self.queries)), 0)).items()
        ]
        self._linear = None if derivatives else model.linear_at(self.query, options.method)
        self._link = self._linear.values if self._linear else np.zeros(1)
        with warning_once():
            for own in self._smooths:
                found = evaluate(own.smooth, self._places[own.position], own.term, extrapolate)
                unit = derivative_unit(own.smooth, own.term, own.options.derivative)
                self._link = self._link + found.expand(found.values[0]) * unit * self._times(own)

    @property
    def query(self) -> Query:
        return self.queries[0]

    @property
    def columns(self) -> dict[str, Any]:
        """Those that the formula reads."""
        return self.model.design.inputs_in(self.queries)

    @property
    def frame(self) -> pd.DataFrame:
        return make_frame(self.columns, self.query.index)

    @property
    def exposure(self) -> Floats | float:
        return 1.0 if self.is_derivative else exposure(self.model.design, self.query)

    @property
    def fit(self) -> Floats:
        return self._link if self.is_derivative else self.model.mean(self._link)

    @cached_property
    def estimate(self) -> Estimate:
        return self._sum(self._places)

    @property
    def se(self) -> Floats:
        slope = self.model.family.mean_slope(self.model.sample, self.estimate.centres)
        return self._errors.se * slope

    @cached_property
    def _errors(self) -> Errors:
        with long_job("Standard errors", self.model.settings.progress):
            return self.estimate.errors(self.x[0] if len(self.x) == 1 else None)

    def mean(self) -> Estimate:
        """The estimate in the response's units."""
        return self.estimate if self.is_derivative else self.model.as_mean(self.estimate)

    @property
    def x(self) -> Floats:
        """What tells the rows apart. Along one predictor, errors may be interpolated."""
        if self.model.is_one_curve:
            return self.query.x
        return np.vstack([*(query.x for query in self.queries), self._link])

    def table(self, level: float) -> Floats:
        """A band's columns. If it is simultaneous, it holds at all these rows."""
        options = replace(self.options, level=level)
        band = self._band(self.estimate, options)
        if self.is_derivative:
            return band.table()
        if held := [own for own in self._smooths if own.smooth.monotone]:
            band = band._replace(limits=self._monotone_limits(held, options))
        return band.on_response(self.model)

    def observation(self, level: float, weights: Floats | float | None = None) -> Floats:
        """The limits for a new row, of these weights or else of a typical one."""
        model, known = self.model, np.flatnonzero(~np.isnan(self._link))
        if model.family.no_new_rows:
            raise LoessError(model.family.no_new_rows)
        if not len(known):
            return evenly(self.fit)
        if weights is not None:
            weights = np.broadcast_to(weights, len(self._link))[known]
        if model.family.has_link:
            return expand(self._family_limits(known, weights, level), known, len(self._link))
        if is_textbook(model, self.options):
            statistics = model.statistics
            with np.errstate(divide="ignore", invalid="ignore"):  # No weight, no precision.
                noise = np.sqrt(
                    statistics.scale / (np.ones(len(known)) if weights is None else weights)
                )
            scatter = evenly(multiplier(1 - level, statistics.scale_df) * noise)
        else:
            x = [
                (query.x if own.level is None else np.where(factor, query.x, np.nan))[:, known]  # type: ignore[arg-type]
                for own, query, factor in zip(model.design.smooths, self.queries, self._factors)
            ]
            scatter = model.scatter(x, weights, level)
        half = self._errors.half_width(1 - level)
        steps = np.hypot(expand(scatter, known, len(half)), half) * [[-1], [1]]
        return model.mean(self._link + steps)

    def weights(self, given: Any) -> Floats | float | None:
        return weights_at(self.model, self.query, given)

    def _family_limits(self, known: Ints, weights: Any, level: float) -> Floats:
        """Without an exposure of its own, a new row's rate is that over a typical exposure."""
        model, design, sample = self.model, self.model.design, self.model.sample
        times = np.ones(len(sample)) if design.exposure is None else design.exposure[sample.order]
        is_rate = np.ndim(self.exposure) == 0
        time = np.median(times) if is_rate else np.asarray(self.exposure)[known]
        own, new = np.ones(len(sample)), np.ones(len(known))
        if design.weights is not None and model.weight_type != "frequency":
            power = 1 if sample.survey is None else model.smooths[0].noise.residuals.power
            own = design.weights[sample.order] ** power
            usual = 1.0 if model.weight_type == "precision" else np.exp(np.log(own).mean())
            own, new = own / usual, new if weights is None else weights**power / usual
        elif weights is not None:
            new = weights
        fitted = model.mean(model.family.resolvable(model.link[sample.order], sample.total_weight))
        seen = Observed(design.y[sample.order], fitted * times, model.statistics.leverage, own)
        means = np.maximum(model.mean(self.estimate.centres[known]) * time, 1e-100)
        reach = family_reach(model, self.options)(self._errors.half_width(1 - level))[:, known]
        found = family_limits(
            model.family, seen, means, reach, np.where(new > 0, new, np.nan), level
        )
        return found / time if is_rate else found

    def _times(self, own: Along) -> Floats | float:
        return 1.0 if (factor := self._factors[own.position]) is None else factor

    def _sum(self, queries: list[Query]) -> Estimate:
        with held_warnings():  # They were given with the values.
            terms = [own.effect(queries[own.position]) for own in self._smooths]
        for k, own in enumerate(self._smooths):
            if (factor := self._factors[own.position]) is not None:
                terms[k] = terms[k].times(factor)
        return reduce(add, [*terms, self._linear] if self._linear else terms)

    def _band(self, estimate: Estimate, options: BandOptions) -> Band:
        reach = evenly if self.is_derivative else family_reach(self.model, options)
        with long_job("Standard errors", self.model.settings.progress):
            return at_points(estimate, self.x, options, reach)

    def _monotone_limits(self, held: list[Along], options: BandOptions) -> Floats:
        """The band at each row's anchor, widened by the monotone contrasts from there to the row.

        An anchor depends only on the other terms, so the limits are monotone. It is where the row
        would be known best, so its error is unrelated to the contrasts', and they add as squares.
        """
        options, places = options.for_each_of(len(self._link)), self._places
        held = [replace(own, options=options) for own in held]
        with held_warnings():
            if self.model.is_one_curve:
                return held[0].band(held[0].effect, self.query).limits
            anchors = self._anchors(held)
            base, sides = self._band(self._sum(anchors), options), np.array([[-1], [1]])
            centres, reach = base.estimate.centres, base.limits - base.estimate.centres
            for own in held:
                ends, times = (places[own.position], anchors[own.position]), self._times(own)
                change = (own.effect(ends[0]) - own.effect(ends[1])).values * times
                limits = np.sort(own.monotone_contrast(*ends) * times, axis=0)
                reach = np.hypot(reach, np.maximum(sides * (limits - change), 0))
                centres = centres + change
        return centres + sides * reach

    def _anchors(self, held: list[Along]) -> list[Query]:
        """The rows, with each monotone smooth moved to where their sum has the least error."""
        queries, known = list(self._places), np.flatnonzero(~np.isnan(self._link))
        middles = [np.median(own.smooth.row_x, axis=1, keepdims=True) for own in held]
        for own, middle in zip(held, middles):
            queries[own.position] = Query(middle + 0 * queries[own.position].x)
        for own, middle in zip(held, middles):
            places, x = monotone_places(own.smooth), queries[own.position].x.copy()
            steps = own.effect(places) - own.effect(Query(middle + 0 * places.x))
            times = np.broadcast_to(self._times(own), len(self._link))[known]
            x[:, known] = places.x[:, self._sum(queries).take(known).best_step(steps, times)]
            queries[own.position] = Query(x)
        return queries


def _factor(smooth: Smooth, query: Query, model: FittedModel) -> Floats | None:
    """What multiplies a curve at each row, if anything does. It is NaN where `by` is missing."""
    if smooth.by is None:
        return None
    if query.table is None:
        return model.design.expand(smooth.factor(smooth.by.values))
    values, complete = smooth.locate_by(query.table)
    return np.where(complete, smooth.factor(values), np.nan)


def _as_table(model: FittedModel, newdata: Any) -> Any:
    """Beside other terms, bare values will do only if the whole formula reads one column."""
    is_row = isinstance(newdata, pd.Series) and newdata.index.dtype.kind == "O"
    is_enough = len(model.inputs) == 1 or model.is_one_curve
    if is_table(newdata):
        return Table(newdata, "The new data")
    if newdata is None or is_row or is_enough:
        return newdata
    raise LoessError(
        f"The new data must be a DataFrame with the columns {model.inputs}. For the curve "
        "averaged over the covariates, use confidence_band."
    )


def _derivatives(model: FittedModel, asked: Any) -> dict[int, Any]:
    """The derivative of each smooth that the caller's concerns. Empty for the fit itself."""
    smooths, first = model.design.smooths, model.smooths[0]
    if model.is_one_curve:
        return {0: asked} if Along(model, 0, BandOptions(derivative=asked)).term else {}
    names = list(dict.fromkeys(name for smooth in smooths for name in smooth.predictors.names))
    if not (orders := {k: order for k, order in named_orders(asked, names).items() if order != 0}):
        derivative_unit(first, derivative_term(first, 0), asked)  # Checks `per`.
        return {}
    found = {}
    for k, smooth in enumerate(smooths):
        spellings = set(map(squeeze, [*smooth.predictors.names, *smooth.predictors.inputs]))
        if spellings >= {squeeze(str(name)) for name in orders}:
            found[k] = Per(orders, asked.per) if isinstance(asked, Per) else orders
    if not found:
        advice = suggest(next(iter(orders)), names)
        raise LoessError(f"derivative names {list(orders)}, which no one smooth holds. {advice}")
    linear, read = model.design.linear, {c for k in found for c in smooths[k].predictors.inputs}
    if linear is not None and (both := read.intersection(linear.inputs)):
        raise LoessError(
            f"{min(both)!r} is in a linear term too, so the smooth's derivative is not the fit's. "
            "Use effect(name, derivative=...) for the smooth's own."
        )
    return found
