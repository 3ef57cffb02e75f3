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

# The price of an edf in choosing a noise model, and then in choosing where to measure it.
EDF_PRICE, MEASURING_PRICE = 5.0, 3.0
# The evidence that each finding needs, beyond the log of the sites for each of its parameters.
SHARED_PRICE, MIXED_PRICE, UNEVEN_PRICE, FEW_SITES_PRICE = 2.0, 6.0, 8.0, 250.0
# A shared effect must stand out by so many standard errors above this share of the frequencies.
# It is at most so many times the noise in a site's mean.
SHARED_EVIDENCE, FAST_FREQUENCIES, LARGEST_SHARED = 1.5, 0.55, 1e3
# Where rows may share an effect, a window's edf is at most this share of the sites, or this number.
MOST_SHARING_EDF, PLAUSIBLE_EDF = 0.65, 24
# With fewer sites, or fewer rows to spare within them, the data cannot tell.
FEWEST_SHARING, FEWEST_SERIAL = 8, 20
# Up to this many sites every window is examined. Beyond, the pilot must first give cause, unless it
# has so few sites to a degree of freedom that it could hide it.
ALL_WINDOWS_SITES, SITES_PER_DEGREE, MOST_NUMBERS = 1500, 40, 8_000_000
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
    if pilot_screens(fits, pilot):
        found = _examine(residuals, fits, np.array([pilot]), errors, is_series)
        if not found.shared and not found.serial:
            return found
    step = -(-len(fits.binning.fine) * len(every) // MOST_NUMBERS)
    return _examine(residuals, fits, every[::step], errors, is_series)


def pilot_screens(fits: BinnedFits, pilot: int) -> bool:
    """Whether the other windows are examined only if the `pilot` gives cause."""
    return len(fits.binning.fine) > max(ALL_WINDOWS_SITES, SITES_PER_DEGREE * fits.edf[pilot])


def line_height(periodogram: Periodogram) -> float:
    """The χ² that noise reaches at any of the frequencies in under one series of a thousand."""
    return 2 * float(np.log(periodogram.size)) + 14


def _examine(
    residuals: Residuals, fits: BinnedFits, windows: Ints, errors: str, is_series: bool
) -> Dependence:
    working, binning = residuals.working, residuals.binning
    series = working.site_totals / working.site_weights - fits.at_sites(windows)
    series /= np.sqrt(binning.spread(residuals.variance.values))
    spread = residuals.own_masses / np.square(working.site_weights)
    edf = fits.edf[windows]
    shared, scores = _shared_effect(residuals, series, spread, edf, errors != "independent")
    scores += EDF_PRICE * edf
    if len(spread) < (4 if errors == "serial" else FEWEST_SERIAL):
        best = int(np.argmin(scores))
        return Dependence(int(windows[best]), float(shared[best]))

    series /= np.sqrt(spread + shared[:, None] if shared.any() else spread)
    # In several dimensions this order keeps neighbours together, which shows leftover structure.
    # Runs of zeros leave residuals that are alike, but far smaller than the family's own noise.
    least = float(np.isinf(residuals.variance.df[0]))
    periodogram = Periodogram(series[:, binning.bins.order], least)
    prices = serial_prices(periodogram, errors, is_series, len(working.sites.points.values) == 1)
    deviances = periodogram.deviances() + prices
    models = deviances.argmin(axis=1)
    scores += deviances.min(axis=1)
    peaks, excess = periodogram.excess(models)
    # Noise has no sharp line in its spectrum, so a window that leaves one has missed a cycle.
    lines = peaks > line_height(periodogram)
    best = int(np.argmin(scores))
    if len(clean := best + np.flatnonzero(~lines[best:].any(axis=1))):
        best = int(clean[scores[clean].argmin()])
    if models[best]:  # A curve that is too smooth would make the correlation look stronger.
        cheaper = np.where(models > 0, scores - (EDF_PRICE - MEASURING_PRICE) * edf, np.inf)
        best += int(np.argmin(cheaper[best:]))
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
    residuals: Residuals, series: Floats, spread: Floats, edf: Floats, allowed: bool
) -> tuple[Floats, Floats]:
    """For each window, the likeliest variance of an effect that tied rows share, and its score.

    `series` holds the sites' mean residuals, (windows, sites), whose variance is `spread` without.
    """
    working, sites = residuals.working, residuals.working.sites
    within, spare = 0.0, sites.rows - len(sites)
    tried: Floats = np.zeros(1)
    if spare:
        apart = working.resid(working.site_totals / working.site_weights)
        squares = sites.total(residuals.precision * np.square(apart))
        within = float(residuals.binning.bins.total(squares) @ (1 / residuals.variance.values))
        if allowed and min(len(sites), spare) >= FEWEST_SHARING:
            within, tried = shared_candidates(
                series[:, residuals.binning.bins.order],
                spread[residuals.binning.bins.order],
                edf,
                within,
                spare,
            )
    inflated = spread + tried[:, None]
    scores = sites.rows * np.log(within + np.square(series) @ (1 / inflated).T + 1e-300)
    scores[:, 1:] += np.log(inflated[1:] / spread).sum(axis=1) + np.log(len(sites)) + SHARED_PRICE
    if len(tried) > 1:  # Passing through every site's mean would explain nothing.
        scores[1:][edf[1:] > max(MOST_SHARING_EDF * len(sites), PLAUSIBLE_EDF)] = np.inf
    return tried[scores.argmin(axis=1)], scores.min(axis=1)


def shared_candidates(
    series: Floats, spread: Floats, edf: Floats, within: float, spare: int
) -> tuple[float, Floats]:
    """The variances of a shared effect that are worth trying, and `within` kept above zero.

    A curve's own wiggles are slow beside the sites, and a shared effect is as strong at every
    frequency. So it must show at the highest.
    """
    from scipy.fft import dct

    window = max(0, int(np.sum(edf <= 0.4 * len(spread))) - 1)
    power = np.square(dct(series[window] / np.sqrt(spread), norm="ortho"))
    fast = power[int(FAST_FREQUENCIES * len(power)) :]
    within = max(within, float(power.mean()) * spare / LARGEST_SHARED)
    if not fast.mean() * spare > within * (1 + SHARED_EVIDENCE * np.sqrt(2 / len(fast))):
        return within, np.zeros(1)
    most = 10 * power.mean() * spare / within / np.mean(1 / spread)
    return within, np.append(0, np.geomspace(min(0.2 * spread.min(), most / 10), most, 24))


def serial_prices(periodogram: Periodogram, errors: str, is_series: bool, ordered: bool) -> Floats:
    """The evidence that each of the periodogram's models needs."""
    shares, parameter = periodogram.candidates[1], np.log(periodogram.size)
    prices = parameter + (shares < 1) * (parameter + MIXED_PRICE)
    prices += FEW_SITES_PRICE / periodogram.size + (0 if is_series else UNEVEN_PRICE)
    if errors == "independent" or not ordered:
        prices[:] = np.inf
    prices[0] = 1e9 if errors == "serial" else 0.0
    return prices
