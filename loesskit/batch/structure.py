"""The tests for structure of `inference.comparison`, for many responses with independent noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.parallel import chunks
from loesskit.fitting import Fit
from loesskit.fitting.automatic.search import Choice
from loesskit.inference.comparison import (
    combined,
    orthonormal,
    polynomial_nulls,
    probed_bins,
    tested_windows,
)
from loesskit.inference.propagation import Estimator
from loesskit.linear.criteria import ROUNDING
from loesskit.noise.variance import Variance

NULLS = ("constant", "linear")
# The loadings in one matrix product, which are enough to be worth BLAS's threads.
MOST_LOADINGS = 2**20


class _Probes(NamedTuple):
    """One window's equivalent kernels, (probes, bins), before and after the null is taken out."""

    kernels: Floats
    apart: Floats
    shares: Floats


class SharedTests:
    """The windows in which `fit` is tested, for any other responses that share its `search`."""

    def __init__(self, fit: Fit, search: Choice) -> None:
        if fit.selection:  # Its own search may have gone on to finer bins.
            windows = tested_windows(replace(fit, found=replace(fit.pilot, choice=search)))
        else:
            windows = [(Estimator.of(fit), fit.curve.linear.edf)]
        self.sample = sample = search.noise.residuals.working
        self.binning = binning = windows[0][0].binning
        weights = windows[0][0].smoother.weights
        nulls = polynomial_nulls(sample.sites.row_values)
        self.bases = [orthonormal(nulls[name], sample.weights) for name in NULLS]
        # From a quantity on the search's bins to the totals on these, and to its value at these.
        own, units = search.binning, np.eye(len(search.binning))
        self._to_masses = np.array(
            [binning.bins.total(own.spread(u) * sample.site_weights) for u in units]
        )
        self._to_inverse_df = np.array([own.carry(unit, binning.sites.points) for unit in units])
        self.probes: list[list[_Probes]] = [[] for _ in NULLS]
        for estimator, edf in windows:
            some = probed_bins(len(binning), edf)
            rows = estimator.kernels(binning.sites.points[some])
            for basis, probes in zip(self.bases, self.probes):
                is_null = basis is self.bases[0] or not fit.problem.period  # A cycle has no line.
                if is_null and edf > basis.shape[1] + 0.3:
                    totals = binning.total(sample.weights * basis.T)
                    apart = rows - (rows @ totals.T) @ (totals / weights)
                    probes.append(_Probes(rows, apart, binning.sites.row_counts[some] ** 0.5))

    def run(self, y: Floats, variances: list[Variance]) -> Floats:
        """F, df and p, (responses, nulls, 3), for `y`, (responses, sorted rows)."""
        weights, found = self.sample.weights, np.full((len(y), len(NULLS), 3), np.nan)
        values, df = np.swapaxes(variances, 0, 1)
        masses, inverse_df = values @ self._to_masses, (1 / df) @ self._to_inverse_df
        unit = masses.max(axis=1, keepdims=True)
        for null, (basis, windows) in enumerate(zip(self.bases, self.probes)):
            resid = y - (y @ (weights[:, None] * basis)) @ basis.T
            perfect = np.abs(resid).max(axis=1) <= ROUNDING * np.abs(y).max(axis=1)
            totals = self.binning.total(weights * resid) * ~perfect[:, None] / np.sqrt(unit)
            if windows:
                tests = [
                    _quadratic(probes, totals, masses / unit, inverse_df) for probes in windows
                ]
                found[:, null] = combined(np.array(tests)).T
        return found


def _quadratic(probes: _Probes, totals: Floats, masses: Floats, inverse_df: Floats) -> Floats:
    """`quadratic_test` as (3, responses), from arrays of shape (responses, bins)."""
    from scipy.special import fdtrc

    squares = np.square(probes.apart).T
    variances = masses @ squares
    known = variances > 1e-12 * variances.max(axis=1, keepdims=True)
    shares = probes.shares * known
    shares /= shares.sum(axis=1, keepdims=True)
    scales = shares / np.where(known, variances, 1)
    # The degrees of freedom are most of the work, and need few digits.
    size = np.abs(probes.apart).max(axis=1, keepdims=True) + 1e-300
    apart, weights, rough = (
        a.astype(np.float32) for a in (probes.apart / size, scales * np.square(size.T), masses)
    )
    df = np.empty(len(totals))
    for part in chunks(len(df), MOST_LOADINGS // apart.size):
        covariances = (apart * rough[part, None]).reshape(-1, apart.shape[1]) @ apart.T
        overlaps = np.square(covariances, out=covariances).reshape(-1, len(apart), len(apart))
        df[part] = 1 / (weights[part, None] @ overlaps @ weights[part, :, None]).ravel()
    each = 1 / (np.sum(scales * ((masses * inverse_df) @ squares), axis=1) + 1e-12)
    with np.errstate(over="ignore"):
        f = np.sum(scales * np.square(totals @ probes.kernels.T), axis=1)
    return np.array([f, df, fdtrc(df, each, f)])
