"""Tests: R's F between two fits, and one for structure that holds for any window and noise."""

from itertools import combinations_with_replacement, count
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.fitting import Fit
from loesskit.inference.propagation import Estimator
from loesskit.linear.criteria import ROUNDING

# Fits whose δ₁ are closer than this cannot be told apart.
SAME_FREEDOM = 1e-6
# After a search, the windows that are tested have at least this ratio between their edf.
EDF_RATIO = 1.8
# A window's statistic is summed over at least so many points, and at most so many.
FEWEST_PROBES, MOST_PROBES = 64, 400


class Loss(NamedTuple):
    """What R's test needs of a fit: its deviance or residual sum of squares, δ₁ and δ₂."""

    loss: float
    delta1: float
    delta2: float


class FTest(NamedTuple):
    f: float
    df: float
    p: float


NO_TEST = FTest(np.nan, np.nan, np.nan)
# For a hypothesis that fits every row, which leaves no noise to divide by.
NO_EVIDENCE = FTest(0.0, 1.0, 1.0)


def f_test(first: Loss, second: Loss, scale: float, scale_df: float) -> FTest:
    """Whether the richer of the two fits better than chance (Cleveland and Devlin 1988)."""
    richer, plainer = sorted((first, second), key=lambda fit: fit.delta1)
    spent, gain = plainer.delta1 - richer.delta1, plainer.loss - richer.loss
    if spent < SAME_FREEDOM or np.isnan(scale):
        return NO_TEST
    df = spent**2 / max(abs(plainer.delta2 - richer.delta2), SAME_FREEDOM**2)
    return f_tail(0.0 if gain <= 0 else gain / spent / scale if scale else np.inf, df, scale_df)


def orthonormal(columns: Floats, weights: Floats) -> Floats:
    """A basis of the `columns`, (rows, terms), that is orthonormal under the weights."""
    columns = columns / np.maximum(np.abs(columns).max(axis=0), np.finfo(float).tiny)
    triangle = np.linalg.qr(columns * np.sqrt(weights)[:, None], mode="r")
    _, values, vectors = np.linalg.svd(triangle, full_matrices=False)
    kept = values > 1e-10 * values[0]
    return columns @ (vectors[kept].T / values[kept])


def flexible_basis(values: Floats, edf: float) -> Floats:
    """Columns that can follow about what a smoother of this edf can: (rows, terms).

    They are the predictors in `values`, (predictors, rows), and slow cosines of their ranks.
    """
    ranks = [np.searchsorted(np.sort(row), row) / len(row) for row in values]
    columns = [np.ones(values.shape[1]), *(row - row.mean() for row in values)]
    for order in count(2):
        if len(columns) + 0.5 >= min(edf, MOST_PROBES):
            break
        for term in combinations_with_replacement(range(len(values)), order):
            waves = [np.cos(np.pi * term.count(j) * ranks[j]) for j in set(term)]
            columns.append(np.prod(waves, axis=0))
    return np.transpose(columns)


def project(response: Floats, weights: Floats, columns: Floats) -> Loss:
    """That of a global least-squares fit on `columns`, of shape (rows, terms)."""
    basis = orthonormal(columns, weights)
    resid, left = response - basis @ (weights * response @ basis), len(basis) - basis.shape[1]
    return Loss(float(weights @ np.square(resid)), left, left)


def polynomial_nulls(values: Floats) -> dict[str, Floats]:
    """The columns, (rows, terms), of a constant and a line in `values`, (predictors, rows)."""
    columns = np.vstack([np.ones(values.shape[1]), values - values.mean(axis=1, keepdims=True)]).T
    return {"constant": columns[:, :1], "linear": columns}


def against_polynomials(fit: Fit) -> dict[str, FTest]:
    """Tests of the curve against a constant and against a linear fit, on the link scale."""
    nulls = polynomial_nulls(fit.problem.sample.sites.row_values)
    if fit.problem.period:  # No straight line goes round a cycle.
        return {"constant": lack_of_fit(fit, [nulls["constant"]])[0], "linear": NO_TEST}
    return dict(zip(nulls, lack_of_fit(fit, list(nulls.values()))))


def lack_of_fit(fit: Fit, nulls: list[Floats], offset: Floats | float = 0.0) -> list[FTest]:
    """Whether smoothing finds structure in the residuals of each linear model, (rows, terms).

    The window that a search chose is the one most flattered by the noise. So after a search the
    test tries windows that were fixed beforehand, and pools their p-values.
    """
    working = fit.pilot.working
    estimators = (
        tested_windows(fit) if fit.selection else [(Estimator.of(fit), fit.curve.linear.edf)]
    )
    binning, response = estimators[0][0].binning, working.y - offset
    probes = [probed_bins(len(binning), edf) for _, edf in estimators]
    kernels = [e.kernels(binning.sites.points[some]) for (e, _), some in zip(estimators, probes)]
    smoother, propagate = estimators[0][0].smoother, estimators[0][0].propagation
    results = []
    for columns in nulls:
        basis = orthonormal(columns, working.weights)
        resid = response - basis @ (working.weights * response @ basis)
        perfect = np.abs(resid).max() <= ROUNDING * np.abs(response).max()
        scores = working.weights * resid
        if not fit.problem.family.pools:
            scores = _scores_at(fit, working.y - resid, basis)
        totals = binning.total(scores) * (not perfect)
        basis_totals = binning.total(working.weights * basis.T)
        tests = []
        for rows, some, (_, edf) in zip(kernels, probes, estimators):
            if edf > min(basis.shape[1], len(smoother.sites.points.values) + 1) + 0.3:
                apart = rows - (rows @ basis_totals.T) @ (basis_totals / smoother.weights)
                shares = binning.sites.row_counts[some] ** 0.5
                tests.append(quadratic_test(rows @ totals, *propagate(apart), shares))
        results.append(NO_EVIDENCE if perfect and not tests else pooled(tests))
    return results


def probed_bins(bins: int, edf: float) -> slice:
    """The bins over which the statistic of a window with this edf is summed."""
    return slice(None, None, max(1, bins // int(np.clip(3 * edf, FEWEST_PROBES, MOST_PROBES))))


def quadratic_test(estimates: Floats, loadings: Floats, df: Floats, shares: Floats) -> FTest:
    """Whether correlated estimates are all zero, by a weighted mean of their squared t-ratios.

    Its law is matched to an F by Satterthwaite's two moments.
    """
    variances = np.einsum("qs,qs->q", loadings, loadings)
    known = variances > 1e-12 * variances.max()
    if not known.any():
        return NO_TEST
    shares = shares[known] / shares[known].sum()
    scale = np.sqrt(shares / variances[known])
    scaled = loadings[known] * scale[:, None]
    numerator = 1 / float(np.sum(np.square(scaled @ scaled.T)))
    # Each ratio has a variance estimate of its own, and their errors partly average out.
    each = 1 / max(float(shares @ (1 / df[known])), 1e-12)
    with np.errstate(over="ignore"):
        f = float(np.sum(np.square(estimates[known] * scale)))
    return f_tail(f, numerator, each)


def pooled(tests: list[FTest]) -> FTest:
    known = [test for test in tests if not np.isnan(test.p)]
    return FTest(*combined(np.array(known)[:, :, None])[:, 0].tolist()) if known else NO_TEST


def combined(tests: Floats) -> Floats:
    """Dependent tests as one, from (tests, 3, responses) to F, df and p by response.

    The p-value is Cauchy's combination (Liu and Xie 2020). The df is the strongest test's, and its
    F is lowered to go with that p-value.
    """
    from scipy.special import chdtri

    if len(tests) == 1:
        return tests[0]
    each = tests[:, 2]
    f, df, _ = np.take_along_axis(tests, each.argmin(axis=0)[None, None], axis=0)[0]
    p = np.arctan2(1, np.mean(1 / np.tan(np.pi * np.clip(each, 1e-300, 0.9)), axis=0)) / np.pi
    # A large F with few residual degrees of freedom is not comparable with a χ².
    return np.array([np.where(p > 1e-4, np.minimum(f, chdtri(df, p) / df), f), df, p])


def _scores_at(fit: Fit, link: Floats, basis: Floats) -> Floats:
    """Each row's score at the linear model's own curve, less the part that the model would take.

    A family that caps residuals is far from linear, so its working response would mislead.
    """
    problem, weights = fit.problem, fit.pilot.working.weights
    own = problem.family.linearise(problem.sample, link, fit.pilot.choice.binning.local_mean)
    scores = own.weights * (own.y - link)
    return scores - weights * (basis @ (scores @ basis))


def tested_windows(fit: Fit) -> list[tuple[Estimator, float]]:
    """Rungs of the pilot's ladder, from the widest down, with their edf."""
    choice = fit.pilot.choice
    found: list[tuple[Estimator, float]] = []
    for model, edf in zip(choice.fits.models, choice.fits.edf.tolist()):
        if not found or edf > (EDF_RATIO if len(found) > 1 else 1.35) * found[-1][1]:
            found.append((Estimator(choice.noise, choice.binning, model), edf))
    return found


def f_tail(f: float, df: float, scale_df: float) -> FTest:
    from scipy.special import chdtrc, fdtrc

    return FTest(f, df, float(chdtrc(df, f * df) if scale_df > 1e9 else fdtrc(df, scale_df, f)))
