"""Tests of each term of an additive fit, given the others."""

import numpy as np

from loesskit.additive.covariance import Covariance
from loesskit.additive.fit import AdditiveFit
from loesskit.additive.solver import Penalty
from loesskit.arrays import Floats, Ints, Mask
from loesskit.inference.comparison import NO_TEST, FTest, f_tail, pooled, quadratic_test
from loesskit.linear.criteria import ROUNDING

# The waves are tested up to each of these orders in turn.
TESTED_ORDERS = (0, 2, 4, 7, np.inf)


def smooth_tests(covariance: Covariance, smooth: int) -> dict[str, FTest]:
    """Whether a smooth differs from a constant, and from a straight line.

    The window that a search chose is flattered by the noise, so the tests use the fixed waves.
    """
    fit, model = covariance.fit, covariance.fit.model
    waves, orders = model.waves(smooth), model.layouts[smooth].orders
    rest = model.generous.free.copy()
    rest[model.columns.places[smooth]] = False
    sets = [waves[orders <= order] for order in TESTED_ORDERS]
    if fit.smooth_edf[smooth] > len(waves) - 2:  # The curve is too rich for them.
        sets.append(np.arange(len(rest))[model.shapes(smooth)])
    lines = waves[orders == 0]
    if model.terms[smooth].is_straight:
        sets = [lines]
    found = {"constant": score_test(covariance, sets, rest), "linear": NO_TEST}
    if len(lines):  # No straight line goes round a cycle.
        rest[lines] = True
        found["linear"] = score_test(covariance, [np.setdiff1d(own, lines) for own in sets], rest)
    return found


def score_test(covariance: Covariance, sets: list[Ints], rest: Mask) -> FTest:
    """Whether any of some sets of columns explains what a fit on the `rest` leaves."""
    fit, tested = covariance.fit, np.unique(np.concatenate(sets))
    information = fit.equations.information
    kernels = -information[tested] @ fit.equations.inverse(Penalty(fit.model.generous.matrix, rest))
    kernels[np.arange(len(tested)), tested] += 1
    # A column that the rest can follow has nothing to add.
    left = np.einsum("tc,tc->t", kernels @ information, kernels)
    is_new = left > 1e-9 * information.diagonal()[tested]
    if not is_new.any():
        return NO_TEST
    kernels, tested = kernels[is_new] / np.sqrt(left[is_new, None]), tested[is_new]
    scores, (loadings, df) = _scores(fit, kernels), covariance(kernels)
    distinct = dict.fromkeys(tuple(np.flatnonzero(np.isin(tested, own))) for own in sets)
    members = [np.array(own) for own in distinct if own]
    return pooled([quadratic_test(scores[m], loadings[m], df[m], np.ones(len(m))) for m in members])


def _scores(fit: AdditiveFit, kernels: Floats) -> Floats:
    working = fit.working
    scores = kernels @ fit.equations.gradient(working.weights * working.y)[0]
    size = np.sqrt(working.weights @ np.square(working.y))
    return scores * (np.abs(scores).max() > ROUNDING * size)


def linear_test(covariance: Covariance, params: Ints) -> FTest:
    """Whether some of the `params` are all zero. For a known variance, this is Wald's test.

    They are made uncorrelated under the plain model, and not under the noise that was found,
    whose estimate may be singular or unsteady when a factor has many levels.
    """
    fit, linear = covariance.fit, covariance.fit.model.linear
    if params[0] in linear.absorbed:
        return _levels_test(covariance)
    if fit.unbounded[params].any():
        return NO_TEST
    columns = np.searchsorted(linear.own, params)
    kernels = fit.kernels[columns]
    whitening = np.linalg.inv(np.linalg.cholesky(kernels @ fit.equations.information @ kernels.T))
    values = whitening @ fit.state.solution.coefficients[columns]
    return quadratic_test(values, *covariance(whitening @ kernels), np.ones(len(values)))


def _levels_test(covariance: Covariance) -> FTest:
    """The analysis of variance for an absorbed factor, which needs independent rows."""
    fit = covariance.fit
    if covariance.clusters is not None or fit.unbounded[fit.model.linear.absorbed].any():
        return NO_TEST
    effects, weights = fit.state.solution.effects, fit.equations.level_weights
    squares = weights @ np.square(effects - np.average(effects, weights=weights)) * fit.working.unit
    df, statistics = len(effects) - 1, fit.statistics
    return f_tail(float(squares / df / (statistics.scale or np.nan)), df, statistics.scale_df)
