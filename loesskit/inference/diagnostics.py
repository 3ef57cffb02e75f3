"""What the residuals say about single rows, and about the independence of the errors."""

from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.kernels import KERNELS
from loesskit.engine.sites import collapse
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import make_space
from loesskit.engine.terms import polynomial
from loesskit.engine.windows import LocalModel
from loesskit.fitting.curves import LikelihoodCurve, RobustCurve
from loesskit.fitting.selection.judges import ROUNDING
from loesskit.fitting.serial import autocorrelation, site_residuals
from loesskit.inference.statistics import Statistics

# An excess of autocorrelation is reported from this size, if it is also three standard errors.
LARGE_AUTOCORRELATION = 0.15
SIMULATED_NUMBERS = 5000
TREND_ROWS = 100_000


def influence(statistics: Statistics) -> dict[str, Floats]:
    """Measures for each sorted row, under statsmodels' names. NaN where the leverage is 1."""
    curve, scale = statistics.fit.curve, statistics.require_scale("Influence measures")
    sample, freedom, leverage = curve.sample, statistics.freedom, curve.linear.leverage
    # A row that the robust fit ignores has no pull on it, however far off it lies.
    pull = leverage * curve.robustness if isinstance(curve, RobustCurve) else leverage
    left = np.where(leverage < 1 - 1e-10, 1 - pull, np.nan)
    deviation = np.sqrt(scale * freedom.residual_shares)
    standard = 0 * left
    np.divide(statistics.pearson, deviation, out=standard, where=(deviation > 0) & (left > 0))
    if isinstance(curve, LikelihoodCurve):
        loo_resid = sample.y - curve.mean(curve.left_out) + 0 * left
    else:
        loo_resid = sample.resid(curve.estimates.values[0]) / left
    return {
        "cooks_d": standard**2 * pull / left / freedom.edf,
        "standard_resid": standard,
        "hat_diag": leverage,
        "loo_resid": loo_resid,
    }


class Autocorrelation(NamedTuple):
    observed: float
    expected: float


def serial_correlation(statistics: Statistics) -> Autocorrelation | None:
    """The residuals' lag-1 autocorrelation, if it is far above that from independent errors.

    A rich fit absorbs correlated noise and leaves residuals that alternate, so zero is not the
    mark to compare with. White noise through the same smoother gives the mark.
    """
    linear = statistics.fit.curve.linear
    sites = linear.surface.sites
    resid = site_residuals(linear)
    if (
        len(sites) < 10
        or not statistics.null_deviance
        or not np.abs(resid).max() > ROUNDING * np.std(linear.response)
    ):
        return None
    shape = (-(-SIMULATED_NUMBERS // len(sites)), len(sites))
    root = np.sqrt(linear.surface.weights)
    noise = np.random.default_rng(0).standard_normal(shape)
    smoothed = linear.surface.smooth(noise * root).values
    found = Autocorrelation(autocorrelation(resid, 1), autocorrelation(noise - smoothed * root, 1))
    large = max(LARGE_AUTOCORRELATION, 3 / np.sqrt(len(sites)))
    return found if found.observed - found.expected > large else None


def trend(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A broad local line through a residual plot, to guide the eye."""
    known = np.flatnonzero(~np.isnan(y))[:: -(-len(y) // TREND_ROWS)]
    if len(known) < 2 or not np.ptp(x[known]):
        return x[:0], y[:0]
    sites, order = collapse(make_space(x[None], "euclidean", None, np.ones(1)), x[None, known])
    model = LocalModel(KERNELS["tricube"], polynomial((0,), 1), max(2, len(known) * 2 // 3))
    at = sites.points[:: -(-len(sites) // 100)]
    totals = sites.total(y[known[order]])[None]
    return at.values[0], Smoother(sites, sites.row_counts, model).smooth(totals, at).values[0]
