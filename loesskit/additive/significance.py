"""Tests of each term of an additive fit, given the others."""

from collections.abc import Sequence

import numpy as np

from loesskit.additive.covariance import Covariance
from loesskit.additive.fit import AdditiveFit
from loesskit.additive.solver import Penalty
from loesskit.arrays import Floats, Ints, Mask
from loesskit.inference.comparison import (
    NO_TEST,
    FTest,
    f_tail,
    pooled,
    quadratic_test,
    quadratic_tests,
)
from loesskit.linear.criteria import ROUNDING

# The waves are tested up to each of these orders in turn.
TESTED_ORDERS = (0, 2, 4, 7, np.inf)


def smooth_tests(covariance: Covariance, curves: Sequence[int]) -> dict[str, FTest]:
    """Whether any of a smooth's curves differs from a constant, and from a straight line.

    The window that a search chose is flattered by the noise, so the tests use the fixed waves.
    """
    model = covariance.fit.model
    rest, sets = model.generous.free.copy(), tested_sets(covariance.fit, curves)
    for k in curves:
        rest[model.columns.places[k]] = False
    lines = sets[0]
    found = {"constant": score_test(covariance, sets, rest), "linear": NO_TEST}
    if len(lines):  # No straight line goes round a cycle.
        rest[lines] = True
        found["linear"] = score_test(covariance, [own[~rest[own]] for own in sets], rest)
    return found


def tested_sets(fit: AdditiveFit, curves: Sequence[int]) -> list[Ints]:
    """The columns of some curves, from their straight lines to their finest waves."""
    model, columns = fit.model, np.arange(len(fit.model.columns))
    sets: list[list[Ints]] = [[columns[:0]] for _ in range(len(TESTED_ORDERS) + 1)]
    for k in curves:
        waves, orders = model.waves(k), model.layouts[k].orders
        for own, order in zip(sets, TESTED_ORDERS):
            own.append(waves[orders <= (0 if model.terms[k].is_straight else order)])
        if fit.smooth_edf[k] > len(waves) - 2 and not model.terms[k].is_straight:
            sets[-1].append(columns[model.shapes(k)])  # The curve is too rich for the waves.
    return list(map(np.concatenate, sets))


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
    scores, (loadings, df) = scores_of(fit, kernels), covariance(kernels)
    places = {column: place for place, column in enumerate(tested.tolist())}
    distinct = dict.fromkeys(tuple(places[k] for k in own.tolist() if k in places) for own in sets)
    members = np.array([np.bincount(own, minlength=len(tested)) for own in distinct if own], float)
    tests = quadratic_tests(scores, loadings @ loadings.T, df, members)
    return pooled(list(map(FTest._make, tests.T.tolist())))


def scores_of(fit: AdditiveFit, kernels: Floats) -> Floats:
    totals, size = fit.totals
    scores = kernels @ totals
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
    kernels = fit.linear_kernels[columns]
    whitening = np.linalg.inv(np.linalg.cholesky(kernels @ fit.equations.information @ kernels.T))
    values = whitening @ fit.linear_part(fit.state.solution.coefficients)[columns]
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
