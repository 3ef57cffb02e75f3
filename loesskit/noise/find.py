"""From a ladder of fits to the noise model: a pilot curve, its residuals, and what they show."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.families import Family
from loesskit.linear.binning import BinnedFits
from loesskit.linear.criteria import ROUNDING
from loesskit.linear.sample import Sample
from loesskit.noise.blocks import BlockedNoise, serial_blocks
from loesskit.noise.clustered import ClusteredNoise, clustered_pilot
from loesskit.noise.dependence import Dependence, find_dependence
from loesskit.noise.independent import Noise, Residuals, precision
from loesskit.noise.serial import SerialNoise, absorbed
from loesskit.noise.variance import Variance, residual_variance

# The pilot is chosen by GCV with each degree of freedom counted this many times.
INFLATION = 1.55
# How nearly the variance may fall with a survey weight: not at all, halfway, or in proportion.
POWERS = (0.0, 0.5, 1.0)


class Finding(NamedTuple):
    """The noise, measured at the window `pilot`; and the edf that leftover structure calls for."""

    noise: Noise
    pilot: int
    detail: float


def find_noise(
    family: Family,
    sample: Sample,
    working: Sample,
    fits: BinnedFits,
    errors: str,
    is_series: bool,
    turns: Floats | None = None,
) -> Finding:
    """`working` is the family's linearised `sample`, to which the `fits` were made.

    On a cycle, `turns` holds each row's time before it was folded.
    """
    total = float(working.weights @ np.square(working.y))
    best, least = first_pilot(fits, total, len(working))
    pilot, floor = int(best), float(least)
    found = Dependence(pilot)

    def clustered(kind: type[ClusteredNoise], working: Sample) -> Finding:
        window = clustered_pilot(working, fits, found.window, INFLATION)
        residuals = _measure(family, sample, working, fits, Dependence(window), floor)
        return Finding(kind(residuals, fits, window), window, 0.0)

    if sample.clusters is not None:
        return clustered(ClusteredNoise, working)
    residuals = _measure(family, sample, working, fits, found, floor)
    if residuals.variance.values.max() > 2 * floor:
        if turns is not None and (blocks := serial_blocks(residuals, turns, errors)) is not None:
            return clustered(BlockedNoise, replace(working, clusters=blocks))
        found = find_dependence(residuals, fits, pilot, errors, is_series)
        if found.shared or found.serial:
            residuals = _measure(family, sample, working, fits, found, floor)
            if found.shared:
                residuals = _calibrated(residuals, _absorbed(fits, found))
        else:
            found = found._replace(window=pilot)
    noise = SerialNoise(residuals, found.serial) if found.serial else Noise(residuals)
    return Finding(noise, found.window, found.detail)


def first_pilot(fits: BinnedFits, total: Floats | float, rows: int) -> tuple[Ints, Floats]:
    """The window that suits independent noise, and the variance below which all is rounding.

    `total` is the response's weighted sum of squares. With one for each of several responses,
    `fits` has an axis of responses before that of windows, and both results are (responses,).
    """
    pooled = fits.pooled
    floor = np.maximum(ROUNDING**2 * total / rows, 1e-290)
    between = (np.square(pooled.y) @ pooled.weights).reshape(floor.shape)
    within = np.maximum(total - between, 0) * (rows > len(pooled.weights))
    room = np.maximum(1 - INFLATION * fits.edf / rows, 1e-6)
    losses = fits.misfit.sum(axis=-1) + (within + rows * floor)[..., None]
    return np.argmin(losses / room**2, axis=-1), floor


def _measure(
    family: Family,
    sample: Sample,
    working: Sample,
    fits: BinnedFits,
    found: Dependence,
    floor: float,
) -> Residuals:
    """The residuals at the window that was `found`, with a variance of at least `floor`."""
    binning, edf = fits.binning, float(fits.edf[found.window])
    resid = working.resid(fits.at_sites(found.window))
    known = Variance(np.full(len(binning), 1 / working.unit), np.full(len(binning), np.inf))
    power = 1.0 if working.survey is None else _power(working, resid)
    residuals = Residuals(
        working, binning, resid, fits.influence[found.window], known, power, found.shared
    )
    if working.survey is None and family.known_variance(sample, working, resid, edf):
        return residuals

    if found.shared:  # Shrink each site's mean residual to what its rows alone would give.
        kept = np.sqrt(residuals.own_masses / residuals.relative_masses)
        means = working.sites.total(working.weights * resid) / working.site_weights
        resid = resid - working.sites.spread(means * (1 - kept))
    squares = np.square(resid)
    squares *= residuals.precision
    spent = fits.leverage[found.window] * (_absorbed(fits, found) / edf)
    credence = family.credence(working)
    values, df = residual_variance(binning, squares, spent, floor, credence)
    if credence is not None and working.survey is None:
        values, residuals = (
            np.maximum(values, known.values),
            replace(residuals, exceeded=1 / working.unit),
        )
    return replace(residuals, variance=Variance(values, df))


def _absorbed(fits: BinnedFits, found: Dependence) -> float:
    """How many sites' worth of noise the pilot has taken out of its residuals."""
    edf = fits.edf[found.window]
    return float(absorbed(found.serial, edf, len(fits.binning.fine)) if found.serial else edf)


def _calibrated(residuals: Residuals, absorbed: float) -> Residuals:
    """The shared effect set so that the sites' mean residuals are as large as it predicts."""
    working, shared = residuals.working, residuals.shared
    weights, variance = working.site_weights, residuals.binning.spread(residuals.variance.values)
    squares = (
        np.square(working.sites.total(working.weights * residuals.values) / weights) / variance
    )
    spread, left = residuals.own_masses / np.square(weights), len(weights) - absorbed
    for _ in range(5):
        shared *= np.sum(squares / (spread + shared)) / max(left, 0.2 * len(weights))
    return replace(residuals, shared=float(shared))


def _power(working: Sample, resid: Floats) -> float:
    """The likeliest of the `POWERS`."""
    squares = np.square(resid)

    def deviance(power: float) -> float:
        precisions = precision(working, power)
        return float(len(resid) * np.log(precisions @ squares + 1e-300) - np.log(precisions).sum())

    return min(POWERS, key=deviance)
