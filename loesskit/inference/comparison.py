"""Tests: R's F between two fits, and one for structure that holds for any window and noise."""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement, count, groupby
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Ints, finite
from loesskit.engine.ladder import ladder_kernels
from loesskit.fitting import Fit
from loesskit.fitting.automatic.search import Choice
from loesskit.inference.propagation import Estimator
from loesskit.linear.binning import Binning
from loesskit.linear.criteria import ROUNDING

# Fits whose δ₁ are closer than this cannot be told apart.
SAME_FREEDOM = 1e-6
# After a search, the windows that are tested have at least this ratio between their edf.
EDF_RATIO = 1.8
# A window's statistic is summed over at least so many points, and at most so many.
FEWEST_PROBES, MOST_PROBES = 64, 400
NULLS = ("constant", "linear")

# From the kernels of some tests' estimates, (tests, estimates, bins), to their covariances,
# (tests, responses, estimates, estimates), and their variances' df, (tests, responses, estimates).
Covariances = Callable[[Floats], tuple[Floats, Floats]]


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
    if columns.shape[1] == 1 and columns.any():
        return columns / np.sqrt(weights @ np.square(columns))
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


def polynomial_nulls(fit: Fit) -> list[Floats]:
    """The columns, (rows, terms), of the `NULLS`. No straight line goes round a cycle."""
    values = fit.problem.sample.sites.row_values
    columns = np.ones((len(values) + 1, values.shape[1])).T
    np.subtract(values, values.sum(axis=1, keepdims=True) / len(columns), out=columns.T[1:])
    space = fit.problem.sample.sites.space
    return [columns[:, :1]] if space.period or space.cycles else [columns[:, :1], columns]


def against_polynomials(fit: Fit) -> dict[str, FTest]:
    """Tests of the curve against a constant and against a linear fit, on the link scale."""
    if fit.curve.statistics.is_flat:
        return dict.fromkeys(NULLS, NO_EVIDENCE)
    return dict(zip(NULLS, [*lack_of_fit(fit, polynomial_nulls(fit)), NO_TEST]))


def lack_of_fit(fit: Fit, nulls: list[Floats], offset: Floats | float = 0.0) -> list[FTest]:
    """Whether smoothing finds structure in the residuals of each linear model, (rows, terms)."""
    test = LackOfFit(fit, fit.pilot.choice, nulls)

    def covariances(kernels: Floats) -> tuple[Floats, Floats]:
        loadings, df = test.estimator.propagation(kernels.reshape(-1, kernels.shape[2]))
        loadings = loadings.reshape(len(kernels), 1, kernels.shape[1], -1)
        return loadings @ loadings.mT, df.reshape(loadings.shape[:3])

    found = test.run((fit.pilot.working.y - offset)[None], covariances)[0]
    return [FTest(*row) for row in found.tolist()]


class Probes(NamedTuple):
    """Tests that smooth at the same points, each against one of the `nulls`.

    `kernels` is (tests, points, bins), and `apart` is the same with the null taken out.
    """

    nulls: Ints
    kernels: Floats
    apart: Floats
    shares: Floats


class LackOfFit:
    """That test, made ready for any responses on the rows of `fit`, and on the bins of `choice`.

    The window that a search chose is the one most flattered by the noise. So after a search the
    test tries rungs that were fixed beforehand, and pools their p-values.
    """

    def __init__(self, fit: Fit, choice: Choice, nulls: Sequence[Floats]) -> None:
        self.fit = fit
        if fit.selection:
            self.estimator = Estimator.chosen(choice)
            windows = _rungs(choice, self.estimator.smoother.weights)
        else:
            self.estimator, edf = Estimator.of(fit), np.array([fit.curve.linear.edf])
            binning = self.estimator.binning
            some = _probed(binning, _probe_count(binning, edf[0]))
            kernels = self.estimator.kernels(binning.sites.points[some])
            windows = [(edf, some, kernels[None])]
        self.weights, binning = choice.noise.residuals.working.weights, self.estimator.binning
        self.bases = [orthonormal(columns, self.weights) for columns in nulls]
        totals = [binning.total(self.weights * basis.T) for basis in self.bases]
        plainest = [min(len(null), len(binning.sites.points.values) + 1) for null in totals]
        self.probes: list[Probes] = []
        for edf, some, rows in windows:
            nulls_of, windows_of = np.nonzero(edf > np.array(plainest)[:, None] + 0.3)
            kernels = rows[windows_of]
            apart = np.empty_like(kernels)
            for k, null in enumerate(totals):
                own = slice(*nulls_of.searchsorted([k, k + 1]))
                taken = kernels[own] @ null.T @ (null / self.estimator.smoother.weights)
                np.subtract(kernels[own], taken, out=apart[own])
            if len(kernels):
                shares = binning.sites.row_counts[some] ** 0.5
                self.probes.append(Probes(nulls_of, kernels, apart, shares))

    def run(self, y: Floats, covariances: Covariances) -> Floats:
        """F, df and p, (responses, nulls, 3), for the working responses, (responses, rows)."""
        totals = np.array([self._totals(y, basis) for basis in self.bases])
        tests: list[Floats] = [np.empty((3, 0, len(y)))]
        nulls: list[Ints] = [np.empty(0, int)]
        for own in self.probes:
            estimates = totals[own.nulls] @ own.kernels.mT
            tests.append(quadratic_tests(estimates, *covariances(own.apart), own.shares))
            nulls.append(own.nulls)
        every, null_of = np.concatenate(tests, axis=1), np.concatenate(nulls)
        is_known = ~np.isnan(every[2]).all(axis=1)
        found = np.full((len(y), len(self.bases), 3), np.nan)
        for null, own_totals in enumerate(totals):
            if (members := is_known & (null_of == null)).any():
                found[:, null] = combined(every[:, members]).T
            else:
                found[~own_totals.any(axis=1), null] = NO_EVIDENCE
        return found

    def _totals(self, y: Floats, basis: Floats) -> Floats:
        """Each bin's score under one null. They are all zero where that fits perfectly."""
        resid = y - (self.weights * y @ basis) @ basis.T
        perfect = np.abs(resid).max(axis=1) <= ROUNDING * np.abs(y).max(axis=1)
        scores: Floats = self.weights * resid
        if not self.fit.problem.family.pools:
            scores = _scores_at(self.fit, self.fit.pilot.working.y - resid[0], basis)[None]
        return self.estimator.binning.total(scores) * ~perfect[:, None]


def quadratic_test(estimates: Floats, loadings: Floats, df: Floats, shares: Floats) -> FTest:
    """Whether correlated estimates are all zero, by a weighted mean of their squared t-ratios."""
    return FTest(*quadratic_tests(estimates, loadings @ loadings.T, df, shares).tolist())


def quadratic_tests(estimates: Floats, covariances: Floats, df: Floats, shares: Floats) -> Floats:
    """The same along the last axis, as (3, ...). Satterthwaite's two moments make it an F.

    The `covariances` are overwritten.
    """
    from scipy.special import fdtrc

    variances = covariances.diagonal(axis1=-2, axis2=-1)
    unit = variances.max(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        variances = variances / unit
        known = variances > 1e-12
        shares = shares * known
        shares = shares / shares.sum(axis=-1, keepdims=True)
        scales = np.where(known, shares / variances, 0)
        covariances /= unit[..., None]
        numerator = 1 / np.vecdot(
            np.matvec(np.square(covariances, out=covariances), scales), scales
        )
        # Each ratio has a variance estimate of its own, and their errors partly average out.
        each = 1 / np.maximum(np.where(known, shares / df, 0).sum(axis=-1), 1e-9)
        f = np.vecdot(scales, np.square(estimates / np.sqrt(unit)))
        return np.where(shares.sum(axis=-1) > 0, [f, numerator, fdtrc(numerator, each, f)], np.nan)


def pooled(tests: list[FTest]) -> FTest:
    known = [test for test in tests if not np.isnan(test.p)]
    return FTest(*combined(np.array(known).T[:, :, None])[:, 0].tolist()) if known else NO_TEST


def combined(tests: Floats) -> Floats:
    """Dependent tests as one, from (3, tests, responses) to F, df and p by response.

    The p-value is Cauchy's combination (Liu and Xie 2020). The df is the strongest test's, and its
    F is lowered to go with that p-value.
    """
    from scipy.special import chdtri

    if len(each := tests[2]) == 1:
        return tests[:, 0]
    f, df, _ = tests[:, each.argmin(axis=0), np.arange(each.shape[1])]
    p = np.arctan2(len(each), (1 / np.tan(np.pi * each.clip(1e-300, 0.9))).sum(axis=0)) / np.pi
    # A large F with few residual degrees of freedom is not comparable with a χ².
    return np.array([np.where(p > 1e-4, np.minimum(f, chdtri(df, p) / df), f), df, p])


def _scores_at(fit: Fit, link: Floats, basis: Floats) -> Floats:
    """Each row's score at the linear model's own curve, less the part that the model would take.

    A family that caps residuals is far from linear, so its working response would mislead.
    """
    problem, weights = fit.pilot.problem, fit.pilot.working.weights
    own = problem.family.linearise(problem.sample, link, fit.pilot.choice.binning.local_mean)
    scores = own.weights * (own.y - link)
    return scores - weights * (basis @ (scores @ basis))


def _probe_count(binning: Binning, edf: float) -> int:
    return min(max(int(3 * edf), FEWEST_PROBES), MOST_PROBES, len(binning))


def _probed(binning: Binning, count: int) -> Ints:
    """So many bins, evenly spread."""
    return np.linspace(0, len(binning) - 1, count).round().astype(np.intp)


def _rungs(choice: Choice, weights: Floats) -> list[tuple[Floats, Ints, Floats]]:
    """Some rungs of the ladder, in sets: their edf, some bins, and their kernels there."""
    edfs, kept, found = choice.fits.edf.tolist(), [0], []
    for rung, edf in enumerate(edfs):
        if edf > (EDF_RATIO if len(kept) > 1 else 1.35) * edfs[kept[-1]]:
            kept.append(rung)
    sites = choice.binning.sites
    for probes, alike in groupby(kept, lambda rung: _probe_count(choice.binning, edfs[rung])):
        rungs, some = list(alike), _probed(choice.binning, probes)
        models = [choice.fits.models[rung] for rung in rungs]
        kernels = finite(ladder_kernels(sites, weights, models, sites.points[some]))
        found.append((choice.fits.edf[rungs], some, kernels))
    return found


def f_tail(f: float, df: float, scale_df: float) -> FTest:
    from scipy.special import chdtrc, fdtrc

    return FTest(f, df, float(chdtrc(df, f * df) if scale_df > 1e9 else fdtrc(df, scale_df, f)))
