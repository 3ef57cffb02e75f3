"""Bands along one term of an additive fit: its effect, the adjusted curve, and contrasts."""

from typing import Any

import numpy as np
import pandas as pd

from loesskit.additive.covariance import Sandwich
from loesskit.additive.estimates import Adjusted, Contrast, Effect, coefficient_kernels, errors
from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.bands import BandOptions, as_ratios, band_frame
from loesskit.analysis.evaluate import Evaluation, derivative_term, evaluate
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import SIDES
from loesskit.analysis.monotone import held_contrast, held_table
from loesskit.analysis.units import Per, per_factor
from loesskit.arrays import Floats
from loesskit.design.covariates import Levels
from loesskit.design.predictors import Query
from loesskit.design.table import Table, is_table
from loesskit.engine.terms import Term
from loesskit.errors import LoessError
from loesskit.inference.bands import T_EXCESS, Uncertainty
from loesskit.inference.multipliers import multiplier


def effect(analysis: AdditiveAnalysis, smooth: int, query: Query, options: BandOptions) -> Floats:
    """A band's columns for one smooth or its derivative, on the link scale."""
    own = analysis.smooths[smooth]
    term = derivative_term(own, options.derivative)
    factor = derivative_unit(own, term, options.derivative)

    def table(points: Query) -> Floats:
        found, (fit, se, half) = _along(
            analysis, Effect(analysis.fit, smooth, term), points, options
        )
        return found.expand(np.array([fit, se, fit - half, fit + half]) * factor)

    found = table(query) if term else held_table(own, query, table)
    if own.monotone and len(term) == 1:
        found[2:] = own.monotone.sign * np.maximum(own.monotone.sign * found[2:], 0)
    return found


def adjusted(analysis: AdditiveAnalysis, smooth: int, query: Query, options: BandOptions) -> Floats:
    """The same for the mean response, averaged over the other terms as the rows have them."""
    own, estimate = analysis.smooths[smooth], Adjusted(analysis.fit, smooth)
    if derivative_term(own, options.derivative) or isinstance(options.derivative, Per):
        return effect(analysis, smooth, query, options)

    def table(points: Query) -> Floats:
        found, numbers = _along(analysis, estimate, points, options)
        return found.expand(analysis.on_response(*numbers))

    return held_table(own, query, table)


def derivative_unit(own: Analysis, term: Term, derivative: Any) -> float:
    """What takes a smooth's derivative to the caller's units."""
    divisor = np.prod(own.sample.sites.space.divisor[list(term)])
    return float(per_factor(own.design.predictors, term, derivative) / divisor)


def contrast(
    analysis: AdditiveAnalysis, smooth: int, query: Query, reference: Query, options: BandOptions
) -> Floats:
    """The same for a smooth less its value at the reference, or under a link for their ratio."""
    own = analysis.smooths[smooth]
    base = evaluate(own, reference)
    estimate = Contrast(analysis.fit, smooth, reference=base.at, base=base.values[0, 0])

    def table(points: Query) -> Floats:
        found, numbers = _along(analysis, estimate, points, options)
        fit, se, half = np.where((found.at.values == base.at.values).all(axis=0), 0.0, numbers)
        return found.expand(np.array([fit, se, fit - half, fit + half]))

    found = held_contrast(own, query, reference, table)
    return as_ratios(found) if analysis.family.link.ratio else found


def _along(
    analysis: AdditiveAnalysis, estimate: Effect, query: Query, options: BandOptions
) -> tuple[Evaluation, Floats]:
    """At the complete points: the estimate, its standard error and the band's half-width."""
    found = evaluate(analysis.smooths[estimate.smooth], query, estimate.derivative)
    at, covariance, alpha = found.at, analysis.covariance_for(options.method), 1 - options.level
    if not len(at):
        return found, np.empty((3, 0))
    se, df = errors(covariance, lambda part: estimate.kernels(at[part]), len(at))
    df, bias = np.maximum(df, covariance.least_curve_df), np.zeros(len(at))
    if options.method == "corrected":
        bias += np.maximum(estimate.bias(at), analysis.leaked_bias[estimate.smooth] * se)
    if isinstance(covariance, Sandwich):  # Its few degrees of freedom say nothing about the bias.
        bias /= np.sqrt(1 + T_EXCESS / df)
    length, peak = 0.0, 1.0
    if options.simultaneous and len(at.values) == 1:
        length = estimate.tube_length(covariance, at)
        peak = Uncertainty.peak if options.method == "corrected" else 1.0
    elif options.simultaneous:
        alpha /= np.unique(at.values, axis=1).shape[1]
    values = estimate.values(found.values[0])
    table = np.array([values, se, peak * multiplier(alpha, df, length) * np.hypot(se, bias)])
    return found, np.where(np.isnan(values), np.nan, table)


def linear_effect(
    analysis: AdditiveAnalysis, name: str, options: BandOptions, newdata: Any = None
) -> pd.DataFrame:
    """A factor's effect at each level, as it is coded; or a number's line through its mean."""
    linear, fit = analysis.design.linear, analysis.fit
    assert linear is not None
    if name not in analysis.simple_terms or options.derivative:
        raise LoessError(
            f"{name} has no {'derivative' if options.derivative else 'effect of its own'} to "
            "show. Its coefficients are in params, and predict gives the fit at any values."
        )
    covariate, columns = linear.covariates[name], linear.terms[name]
    asked, index = None, None
    if newdata is not None:
        inputs = covariate.factor.columns
        table = Table(
            newdata if is_table(newdata) else {inputs[0]: np.ravel(newdata)}, "The new data"
        )
        asked, index = covariate.read({column: table[column] for column in inputs}), table.index
    labels: Any
    if isinstance(covariate, Levels):
        first = np.unique(covariate.values, return_index=True)[1]
        codes = np.arange(len(first)) if asked is None else asked
        labels = [covariate.levels[code] for code in codes]
        rows = linear.matrix[first[codes]][:, columns].toarray()
    else:
        values = covariate.values[analysis.sample.order, 0]
        grid = np.linspace(values.min(), values.max(), SIDES[1]) if asked is None else asked[:, 0]
        labels, rows = covariate.scale.restore(grid), (grid - fit.shares @ values)[:, None]
    rows = rows @ fit.linear.to_params[columns + 1]
    estimates, kernels = rows @ fit.coefficients, rows @ coefficient_kernels(fit)
    se, df = errors(analysis.covariance_for(options.method), kernels.__getitem__, len(rows))
    alpha = (1 - options.level) / (len(columns) if options.simultaneous else 1)
    half = multiplier(alpha, df) * se
    points = pd.DataFrame({_label(name, covariate): labels}, index)
    return band_frame(points, np.array([estimates, se, estimates - half, estimates + half]))


def _label(term: str, covariate: Any) -> str:
    """A factor that only marks a column, as C(site) does, goes by the column's name."""
    columns = covariate.factor.columns
    return columns[0] if len(columns) == 1 and term.startswith(f"C({columns[0]}") else term
