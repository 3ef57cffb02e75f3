"""An additive fit at whole rows, the caller's new ones or its own: predictions and their bands."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from loesskit.additive.covariance import noise_along
from loesskit.additive.estimates import Effect, errors
from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.bands import BandOptions
from loesskit.analysis.effects import derivative_unit
from loesskit.analysis.evaluate import derivative_term, evaluate, exposure, locate, weights_at
from loesskit.analysis.units import Per
from loesskit.arrays import Floats, expand
from loesskit.design.predictors import Query, squeeze
from loesskit.design.table import is_table
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.errors import LoessError, held_warnings, suggest, warn
from loesskit.inference.multipliers import multiplier
from loesskit.inference.observations import new_row_limits
from loesskit.progress import long_job
from loesskit.settings import whole


class Rows:
    """The sum of the terms at each row, or its derivative. Incomplete rows give NaN."""

    def __init__(
        self,
        analysis: AdditiveAnalysis,
        newdata: Any,
        options: BandOptions,
        extrapolate: bool = True,
    ) -> None:
        self.analysis, self.options = analysis, options
        design, fit, newdata = analysis.design, analysis.fit, _as_table(analysis, newdata)
        self._newdata = newdata
        self.queries = [locate(own, newdata) for own in analysis.smooths]
        derivatives = _derivatives(analysis, options.derivative)
        self.is_derivative = bool(derivatives)
        terms = derivatives or dict.fromkeys(range(len(fit.terms)), ())
        self._effects = [Effect(fit, k, term) for k, term in terms.items()]

        link = np.zeros(len(self.query.frame))
        with held_warnings() as held:  # One warning of a kind, however many smooths have cause.
            for effect in self._effects:
                own, query = analysis.smooths[effect.smooth], self.queries[effect.smooth]
                found = evaluate(own, query, effect.derivative, extrapolate)
                link += found.expand(effect.values(found.values[0])) / self._divisor(effect)
        for category, message in held.items():
            warn(message, category)
        self._matrix, params = None, fit.linear.to_params @ fit.coefficients
        if not derivatives:
            link += params[0]
        if not derivatives and design.linear is not None:
            if self.query.table is None:
                self._matrix, self._places = design.linear.matrix, design.positions
                link += design.expand(self._matrix @ params[1:])
            else:
                (self._matrix, complete), self._places = (
                    design.linear.locate(self.query.table),
                    None,
                )
                link += np.where(complete, self._matrix @ params[1:], np.nan)
        self._rows = np.flatnonzero(~np.isnan(link))
        self._link = link[self._rows]

    @property
    def query(self) -> Query:
        return self.queries[0]

    @property
    def frame(self) -> pd.DataFrame:
        """The columns that the formula reads."""
        return self.analysis.design.inputs_in(self._newdata)

    @property
    def exposure(self) -> Floats | float:
        return 1.0 if self.is_derivative else exposure(self.analysis.smooths[0], self.query)

    def weights(self, given: Any) -> Floats | float | None:
        return weights_at(self.analysis.smooths[0], self.query, given)

    @property
    def fit(self) -> Floats:
        link = self._link
        return self._expand(link if self.is_derivative else self.analysis.fit.mean(link))

    @property
    def se(self) -> Floats:
        slope = 1.0 if self.is_derivative else self.analysis.fit.mean_slope(self._link)
        return self._expand(self._errors[0] * slope)

    def table(self, level: float) -> Floats:
        """A band's columns. If it is simultaneous, it holds at all these rows."""
        points = max(1, len(self._rows)) if self.options.simultaneous else 1
        fit, se, half = self._link, self._errors[0], self._half((1 - level) / points)
        if self.is_derivative:
            return self._expand(np.array([fit, se, fit - half, fit + half]))
        return self._expand(self.analysis.on_response(fit, se, half))

    def observation(self, level: float, weights: Floats | float | None = None) -> Floats:
        """The limits for a new row, whose noise follows the smooth along which it varies most."""
        fit = self.analysis.fit
        if not len(self._rows):
            return np.array([self.fit] * 2)
        if weights is not None:
            weights = np.broadcast_to(weights, len(self.query.frame))[self._rows]
        if self.options.method == "classical":
            with np.errstate(divide="ignore", invalid="ignore"):  # No weight, no precision.
                noise = np.sqrt(np.divide(fit.scale, 1.0 if weights is None else weights))
            spread = np.array([multiplier(1 - level, fit.df_resid) * noise] * 2)
        else:
            variances = [
                noise_along(fit, k).residuals.variance.values for k in range(len(fit.terms))
            ]
            k = int(np.argmax([values.max() / values.min() for values in variances]))
            # A robust fit's pseudovalues have tamed the outliers, which new rows will still have.
            state = fit.state
            resid = fit.sample.y - state.solution.link + state.solution.smooths[k]
            own = replace(fit.smooths[k], problem=fit.terms[k].partial(resid, fit.sample.weights))
            spread = new_row_limits(own, self._points(k), weights, level)
            spread *= np.sqrt(fit.understatement(k))
        below, above = (np.hypot(side, self._half(1 - level)) for side in spread)
        return self._expand(fit.mean(np.array([self._link - below, self._link + above])))

    def sensitivity(self) -> tuple[Floats, Floats]:
        """Every row's kernel and allowance for bias, in the caller's units."""
        size = len(self.analysis.covariance.columns)
        kernels = self.kernels(slice(None)) if len(self._rows) else np.empty((0, size))
        slope = 1.0 if self.is_derivative else self.analysis.fit.mean_slope(self._link)
        return np.nan_to_num(self._expand(kernels.T * slope).T), self._expand(
            self._errors[2] * slope
        )

    def kernels(self, part: slice) -> Floats:
        """How the link at some of the complete rows depends on the fit's totals."""
        found = sum(
            effect.kernels(at[part]) / self._divisor(effect)
            for effect, at in zip(self._effects, self._at)
        )
        if not self.is_derivative:
            found += self.analysis.param_kernels[0]
        if self._matrix is not None:
            rows = self._rows[part]
            rows = rows if self._places is None else np.searchsorted(self._places, rows)
            found += self._matrix[rows] @ self.analysis.param_kernels[1:]
        return np.asarray(found)

    def _half(self, alpha: float) -> Floats:
        se, df, bias = self._errors
        return multiplier(alpha, df) * np.hypot(se, bias)

    @cached_property
    def _errors(self) -> Floats:
        """The standard errors, their degrees of freedom and the allowance for bias."""
        covariance, size = self.analysis.covariance_for(self.options.method), len(self._rows)
        squares = np.zeros(size)
        with long_job("Standard errors", self.analysis.settings.progress):
            if size and self.options.method == "corrected":
                for effect, at in zip(self._effects, self._at):
                    squares += np.square(effect.bias(at) / self._divisor(effect))
            return np.vstack([errors(covariance, self.kernels, size), np.sqrt(squares)])

    @cached_property
    def _at(self) -> list[Points]:
        return [self._points(effect.smooth) for effect in self._effects]

    def _points(self, smooth: int) -> Points:
        space = self.analysis.smooths[smooth].sample.sites.space
        return space.locate(self.queries[smooth].x.take(self._rows, axis=1))

    def _divisor(self, effect: Effect) -> float:
        own = self.analysis.smooths[effect.smooth]
        return 1 / derivative_unit(own, effect.derivative, self.options.derivative)

    def _expand(self, values: Floats) -> Floats:
        return expand(values, self._rows, len(self.query.frame))


def _as_table(analysis: AdditiveAnalysis, newdata: Any) -> Any:
    """Bare values will do only if the whole formula reads one column."""
    is_row = isinstance(newdata, pd.Series) and newdata.index.dtype.kind == "O"
    if newdata is None or is_table(newdata) or is_row or len(analysis.inputs) == 1:
        return newdata
    raise LoessError(
        f"The new data must be a DataFrame with the columns {analysis.inputs}. For the curve "
        "averaged over the covariates, use confidence_band."
    )


def _derivatives(analysis: AdditiveAnalysis, derivative: Any) -> dict[int, Term]:
    """The local term of each smooth that a derivative concerns. Empty for the fit itself."""
    smooths = analysis.design.smooths
    derivative = derivative.derivative if isinstance(derivative, Per) else derivative
    names = list(dict.fromkeys(name for smooth in smooths for name in smooth.predictors.names))
    if not isinstance(derivative, Mapping):
        order = whole("derivative", derivative, 0, None)
        if order and len(names) > 1:
            raise LoessError(
                "With several predictors, name the one to differentiate by, as in "
                f"derivative={{{names[0]!r}: {order}}}."
            )
        derivative = {names[0]: order}
    if not (orders := {name: order for name, order in derivative.items() if order != 0}):
        return {}
    found = {}
    for k, smooth in enumerate(smooths):
        spellings = set(map(squeeze, [*smooth.predictors.names, *smooth.predictors.inputs]))
        if spellings >= {squeeze(str(name)) for name in orders}:
            found[k] = derivative_term(analysis.smooths[k], orders)
    if not found:
        advice = suggest(next(iter(orders)), names)
        raise LoessError(f"derivative names {list(orders)}, which no one smooth holds. {advice}")
    linear, read = analysis.design.linear, {c for k in found for c in smooths[k].predictors.inputs}
    if linear is not None and (both := read.intersection(linear.inputs)):
        raise LoessError(
            f"{min(both)!r} is in a linear term too, so the smooth's derivative is not the fit's. "
            "Use effect(name, derivative=...) for the smooth's own."
        )
    return found
