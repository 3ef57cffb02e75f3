"""From a ladder of fits to the noise model: a pilot curve, its residuals, and what they show.

The samples and fits here have an axis of responses, all on the same rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, soft_minimum
from loesskit.families import Family
from loesskit.linear.binning import BinnedFits
from loesskit.linear.criteria import ROUNDING
from loesskit.linear.sample import Sample
from loesskit.noise.blocks import BlockedNoise, serial_blocks
from loesskit.noise.clustered import ClusteredNoise, clustered_pilot
from loesskit.noise.dependence import Dependence, find_dependence
from loesskit.noise.independent import Noise, Residuals, precision
from loesskit.noise.serial import Autoregression, SerialNoise, absorbed
from loesskit.noise.variance import Variance, residual_variance

# How nearly the variance may fall with a survey weight: not at all, halfway, or in proportion.
POWERS = np.array([0.0, 0.5, 1.0])


class Finding(NamedTuple):
    """One response's noise, measured at the ladder's position `pilot`.

    `detail` and `cycle` are those of `Dependence`. `plausible` says, from 0 to 1, how plausible
    each of the readings "independent" and "serial" is.
    """

    noise: Noise
    pilot: float
    detail: float = 0.0
    cycle: float = 0.0
    plausible: tuple[float, float] = (1.0, 0.0)


def find_noise(
    family: Family,
    sample: Sample,
    working: Sample,
    fits: BinnedFits,
    errors: str,
    is_series: bool,
    turns: Floats | None = None,
) -> Iterator[Finding]:
    """`working` is the family's linearised `sample`, to which the `fits` were made.

    On a cycle, `turns` holds each row's time before it was folded.
    """
    pilot, floor = _first_pilot(working, fits)
    rungs, inflation = np.arange(len(fits.edf)), tuning.PILOT_INFLATION

    def clustered(kind: type[ClusteredNoise], k: int, own: Sample) -> Finding:
        window = clustered_pilot(own[k], fits[k], int(pilot[k].argmax()), inflation)
        one = slice(k, k + 1)
        measured = _measure(
            family, sample, own[one], fits[one], 1.0 * (rungs == [[window]]), floor[one]
        )
        return Finding(kind(measured[0], fits[k], window), window)

    if sample.clusters is not None:
        yield from (clustered(ClusteredNoise, k, working) for k in range(len(pilot)))
        return
    first = _measure(family, sample, working, fits, pilot, floor)
    found = find_dependence(first, fits, pilot, errors, is_series)
    for k, is_noisy in enumerate(first.variance.values.max(axis=1) > 2 * floor[:, 0]):
        residuals, one = first[k], slice(k, k + 1)
        if not is_noisy:
            yield Finding(Noise(residuals), pilot[k] @ rungs)
        elif turns is not None and (blocks := serial_blocks(residuals, turns, errors)) is not None:
            yield clustered(BlockedNoise, k, replace(working, clusters=blocks))
        elif not found.shared[k] and not found.share[k]:
            yield Finding(Noise(residuals), pilot[k] @ rungs, found.detail[k], found.cycle[k])
        else:
            own = Dependence(*(values[one] for values in found))
            if shared := float(own.shared[0]):
                # Shared effects have passed for unequal variance, which distorted the series.
                again = _measure(
                    family, sample, working[one], fits[one], own.windows, floor[one], shared
                )
                own = find_dependence(again, fits[one], pilot[one], errors, is_series)
            noise = _dependent(family, sample, working[one], fits[one], own, floor[one])
            shared, serial = float(own.shared_strength[0]), float(own.serial_strength[0])
            plausible = (1 - shared) * (1 - serial), serial
            yield Finding(noise, own.windows[0] @ rungs, own.detail[0], own.cycle[0], plausible)


def _first_pilot(working: Sample, fits: BinnedFits) -> tuple[Floats, Floats]:
    """The blend of windows that GCV likes, and the variance below which all is rounding."""
    pooled, rows = fits.pooled, len(working)
    total = np.square(working.y) @ working.weights
    floor = np.maximum(ROUNDING**2 * total / rows, 1e-290)
    within = np.maximum(total - np.square(pooled.y) @ pooled.weights, 0) * (rows > len(pooled))
    room = np.maximum(1 - tuning.PILOT_INFLATION * fits.edf / rows, 1e-6)
    losses = fits.misfit.sum(axis=-1) + (within + rows * floor)[:, None]
    scores = rows * (np.log(losses) - 2 * np.log(room))
    if working.survey is None:
        return soft_minimum(scores.T, tuning.TEMPERATURE).T, floor[:, None]
    # A narrow window follows the heavy rows, and hides that it absorbs more than its edf. So the
    # design effect is measured first around the widest fit, and then around the first choice.
    blend: Floats = np.eye(len(fits.edf))[np.zeros(len(scores), np.intp)]
    for _ in range(2):
        squares = working.weights * np.square(working.resid(fits.blended(blend[:, None])[:, 0]))
        effect = squares @ working.weights / (squares.sum(axis=1) * working.weights.mean() + 1e-300)
        prices = np.outer(2 * np.maximum(effect - 1, 0), fits.edf)
        blend = soft_minimum((scores + prices).T, tuning.TEMPERATURE).T
    return blend, floor[:, None]


def _dependent(
    family: Family,
    sample: Sample,
    working: Sample,
    fits: BinnedFits,
    found: Dependence,
    floor: Floats,
) -> Noise:
    """One response's noise, measured again in the light of the dependence that was `found`."""
    serial = Autoregression(float(found.correlation[0]), float(found.share[0]))
    edf, sites = found.windows[0] @ fits.edf, len(fits.binning.fine)
    taken, shared = float(absorbed(serial, edf, sites)), float(found.shared[0])
    residuals = _measure(family, sample, working, fits, found.windows, floor, shared, taken / edf)[
        0
    ]
    if shared:
        residuals = _calibrated(residuals, taken, float(found.shared_strength[0]))
    return SerialNoise(residuals, serial) if serial.share else Noise(residuals)


def _measure(
    family: Family,
    sample: Sample,
    working: Sample,
    fits: BinnedFits,
    windows: Floats,
    floor: Floats,
    shared: float = 0.0,
    absorbs: float = 1.0,
) -> Residuals:
    """The residuals from the blends `windows`, with a variance of at least `floor`.

    Each degree of freedom of the fit `absorbs` so many independent errors' worth of noise.
    """
    binning, plain = fits.binning, working.discounted(None)
    resid = working.resid(fits.blended(windows[:, None])[:, 0])
    influence = windows @ fits.influence
    known = Variance(np.full(influence.shape, 1 / working.unit), np.full(influence.shape, np.inf))
    power = np.ones((len(resid), 1)) if working.survey is None else _power(working, resid)
    residuals = Residuals(working, binning, resid, influence, known, power, shared)
    # A family with a variance of its own is not linear, so it has one response at a time.
    edf = windows[0] @ fits.edf
    if working.survey is None and family.known_variance(sample, plain[0], resid[0], edf):
        return residuals

    if shared:  # Shrink each site's mean residual to what its rows alone would give.
        kept = np.sqrt(residuals.own_masses / residuals.relative_masses)
        means = working.sites.total(working.weights * resid) / working.site_weights
        resid = resid - working.sites.spread(means * (1 - kept))
    squares = np.square(resid)
    squares *= residuals.precision
    reliability = family.reliability(plain)
    spent = absorbs * windows @ fits.leverage
    values, df = residual_variance(binning, squares, spent, floor, reliability)
    exceeded = 1 / working.unit if reliability is not None and working.survey is None else None
    values = np.maximum(values, exceeded or 0)
    return replace(residuals, variance=Variance(values, df), exceeded=exceeded)


def _calibrated(residuals: Residuals, taken: float, strength: float) -> Residuals:
    """The shared effect set so that the sites' mean residuals are as large as it predicts.

    The fit has `taken` so many sites' worth of noise out of them.
    """
    working, shared = residuals.working, residuals.shared / strength
    weights, variance = working.site_weights, residuals.binning.spread(residuals.variance.values)
    squares = np.square(working.sites.total(working.weights * residuals.values) / weights)
    spread, left = residuals.own_masses / np.square(weights), max(len(weights) - taken, 2)
    # A place where the variance is all but zero must not decide the size everywhere else.
    divisor = variance + 0.01 * variance.mean()
    left *= np.mean(variance / divisor)
    for _ in range(5):
        shared *= np.sum(squares / divisor / (spread + shared)) / left
    return replace(residuals, shared=strength * float(shared))


def _power(working: Sample, resid: Floats) -> Floats:
    """The likeliest of the `POWERS` for each response."""
    precisions = precision(working, POWERS[:, None])
    deviances = len(working) * np.log(np.square(resid) @ precisions.T + 1e-300)
    return POWERS[np.argmin(deviances - np.log(precisions).sum(axis=1), axis=1), None]
