"""Telling dependent noise from a wiggly curve.

A narrow window can always explain dependence away. So each noise model is paired with each
window, and the pairs are compared by −2 log likelihood plus a price for the window's edf that is
about what a marginal likelihood would charge, and well above cross-validation's.
"""

from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.linear.binning import BinnedFits
from loesskit.noise.independent import Residuals
from loesskit.noise.serial import Autoregression, Periodogram

EDF_PRICE = 5.0
# The evidence that each finding needs, beyond the log of the sites for each of its parameters.
SHARED_PRICE, MIXED_PRICE, UNEVEN_PRICE, FEW_SITES_PRICE = 2.0, 6.0, 8.0, 250.0
# With fewer sites, or fewer rows to spare within them, the data cannot tell.
FEWEST_SHARING, FEWEST_SERIAL = 8, 20
# Up to this many sites every window is examined. Beyond, one must first give cause.
ALL_WINDOWS_SITES = 1500
# A band of frequencies this many standard errors above the noise model holds more than noise.
EXCESS_SCORE = 4.5


class Dependence(NamedTuple):
    """What was found, at which `window`. `detail` is the edf that leftover structure calls for."""

    window: int
    shared: float = 0.0
    serial: Autoregression | None = None
    detail: float = 0.0


def find_dependence(
    residuals: Residuals, fits: BinnedFits, pilot: int, errors: str, is_series: bool
) -> Dependence:
    """`residuals` are those of the window `pilot`, taken as independent."""
    every = np.arange(len(fits.models))
    if len(fits.binning.fine) > ALL_WINDOWS_SITES:
        found = _examine(residuals, fits, np.array([pilot]), errors, is_series)
        if not found.shared and not found.serial:
            return found
        every = every[:: -(-len(fits.binning.fine) * len(every) // 5_000_000)]
    return _examine(residuals, fits, every, errors, is_series)


def _examine(
    residuals: Residuals, fits: BinnedFits, windows: Ints, errors: str, is_series: bool
) -> Dependence:
    working, binning = residuals.working, residuals.binning
    variance = binning.spread(residuals.variance.values)
    series = working.site_totals / working.site_weights - fits.at_sites(windows)
    series /= np.sqrt(variance)
    spread = residuals.own_masses / np.square(working.site_weights)
    shared, scores = _shared_effect(residuals, series, spread, variance, errors != "independent")
    scores += EDF_PRICE * fits.edf[windows]
    if len(spread) < (4 if errors == "serial" else FEWEST_SERIAL):
        best = int(np.argmin(scores))
        return Dependence(int(windows[best]), float(shared[best]))

    series /= np.sqrt(spread + shared[:, None] if shared.any() else spread)
    # In several dimensions this order keeps neighbours together, which shows leftover structure.
    # Runs of zeros leave residuals that are alike, but far smaller than the family's own noise.
    least = float(np.isinf(residuals.variance.df[0]))
    periodogram = Periodogram(series[:, binning.bins.order], least)
    prices = _serial_prices(periodogram, errors, is_series, len(working.sites.points.values) == 1)
    deviances = periodogram.deviances() + prices
    models = deviances.argmin(axis=1)
    scores += deviances.min(axis=1)
    peaks, excess = periodogram.excess(models)
    # Noise has no sharp line in its spectrum, so a window that leaves one has missed a cycle.
    lines = peaks > 2 * np.log(periodogram.size) + 14
    missed = lines.any(axis=1)
    best = int(np.argmin(scores if missed.all() else np.where(missed, np.inf, scores)))

    window, serial = int(windows[best]), None
    leftover = lines[best] | ((excess[best] > EXCESS_SCORE) & (models[best] == 0))
    if models[best]:
        # The fit has emptied the lowest frequencies, which would bias the estimate.
        kept = periodogram.starts >= min(fits.edf[window], periodogram.size / 2)
        model = 1 + np.argmin((periodogram.deviances(kept)[best] + prices)[1:])
        serial = Autoregression(*periodogram.candidates[:, model].tolist())
    detail = 1.0 + periodogram.starts[leftover].max() if leftover.any() else 0.0
    return Dependence(window, float(shared[best]), serial, detail)


def _shared_effect(
    residuals: Residuals, series: Floats, spread: Floats, variance: Floats, allowed: bool
) -> tuple[Floats, Floats]:
    """For each window, the likeliest variance of an effect that tied rows share, and its score.

    `series` holds the sites' mean residuals, (windows, sites), whose variance is `spread` without.
    """
    working, sites = residuals.working, residuals.working.sites
    within, tried = 0.0, np.zeros(1)
    if sites.counts is not None:
        apart = working.resid(working.site_totals / working.site_weights)
        within = float(np.sum(sites.total(residuals.precision * np.square(apart)) / variance))
        if allowed and min(len(sites), sites.rows - len(sites)) >= FEWEST_SHARING:
            tried = np.append(0, np.geomspace(0.2 * spread.min(), 100 * np.median(spread), 20))
    inflated = spread + tried[:, None]
    scores = sites.rows * np.log(within + np.square(series) @ (1 / inflated).T + 1e-300)
    scores[:, 1:] += np.log(inflated[1:] / spread).sum(axis=1) + np.log(len(sites)) + SHARED_PRICE
    return tried[scores.argmin(axis=1)], scores.min(axis=1)


def _serial_prices(periodogram: Periodogram, errors: str, is_series: bool, ordered: bool) -> Floats:
    """The evidence that each of the periodogram's models needs."""
    shares, parameter = periodogram.candidates[1], np.log(periodogram.size)
    prices = parameter + (shares < 1) * (parameter + MIXED_PRICE)
    prices += FEW_SITES_PRICE / periodogram.size + (0 if is_series else UNEVEN_PRICE)
    if errors == "independent" or not ordered:
        prices[:] = np.inf
    prices[0] = 1e9 if errors == "serial" else 0.0
    return prices
