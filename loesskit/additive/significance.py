"""Tests of each term of an additive fit, given the others."""

import numpy as np

from loesskit.additive.covariance import Covariance, root
from loesskit.additive.estimates import coefficient_kernels
from loesskit.arrays import Ints
from loesskit.engine.smoother import Smoother
from loesskit.inference.comparison import (
    FEWEST_PROBES,
    MOST_PROBES,
    FTest,
    orthonormal,
    pooled,
    quadratic_test,
    tested_windows,
)
from loesskit.linear.criteria import ROUNDING

# A test's degrees of freedom are averaged over so many of its points.
FREEDOM_PROBES = 6


def smooth_tests(covariance: Covariance, smooth: int) -> dict[str, FTest]:
    """Whether a smooth differs from a constant, and from a straight line.

    As for a single curve, a window that was searched for is replaced by several fixed beforehand.
    """
    fit = covariance.fit
    system, own = fit.state.system, fit.smooths[smooth]
    window, weights = system.windows[smooth], system.bin_weights[smooth]
    sites, partial = window.binning.sites, system.partial_totals(smooth)
    sample = own.problem.sample
    totals = window.binning.total(sample.weights * sample.y)
    loadings = root(partial @ covariance.matrix @ partial.T)
    models = [(window.model, system.edf[smooth] + 1)]
    if own.selection:
        models = [(estimator.model, edf) for estimator, edf in tested_windows(own)]
    values = sites.points.values
    line = np.vstack([np.ones(len(sites)), values - values.mean(axis=1, keepdims=True)]).T
    nulls = {"constant": orthonormal(line[:, :1], weights), "linear": orthonormal(line, weights)}
    rounding = ROUNDING * np.abs(fit.state.working.y).max()
    found: dict[str, list[FTest]] = {name: [] for name in nulls}
    for model, edf in models:
        step = max(1, len(sites) // int(np.clip(3 * edf, FEWEST_PROBES, MOST_PROBES)))
        rows = Smoother(sites, weights, model).matrix(sites.points[::step], sites.points)
        df = None
        for name, basis in nulls.items():
            if edf > basis.shape[1] + 0.3:
                apart = np.nan_to_num(rows - (rows * weights) @ basis @ basis.T)
                if df is None:
                    some = apart[:: -(-len(apart) // FREEDOM_PROBES)] @ partial
                    df = np.full(len(apart), 1 / (np.mean(1 / covariance.df(some)) + 1e-12))
                estimates = apart @ totals
                estimates *= np.abs(estimates).max() > rounding
                shares = sites.row_counts[::step] ** 0.5
                found[name].append(quadratic_test(estimates, apart @ loadings, df, shares))
    if sites.space.period:  # No straight line goes round a cycle.
        found["linear"] = []
    return {name: pooled(tests) for name, tests in found.items()}


def linear_test(covariance: Covariance, columns: Ints) -> FTest:
    """Whether some coefficients are all zero. For a known variance, this is Wald's test.

    They are made uncorrelated under the plain model, and not under the noise that was found,
    whose estimate may be singular or unsteady when a factor has many levels.
    """
    fit = covariance.fit
    plain = np.linalg.inv(fit.state.system.information)[np.ix_(columns, columns)]
    whitening = np.linalg.inv(np.linalg.cholesky(plain))
    kernels = whitening @ coefficient_kernels(fit)[columns]
    loadings, df = root(kernels @ covariance.matrix @ kernels.T), covariance.df(kernels)
    return quadratic_test(whitening @ fit.coefficients[columns], loadings, df, np.ones(len(df)))
