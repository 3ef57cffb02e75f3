"""Telling dependent noise from a wiggly curve, for each of several responses.

A narrow window can always explain dependence away. So each noise model is paired with each
window, and the pairs are compared by −2 log likelihood plus a price for the window's edf. A finding
has a *strength* from 0 to 1 that rises with its evidence, so that no small change in the data can
switch the model.
"""

from typing import NamedTuple

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, Ints, ramp, soft_minimum
from loesskit.linear.binning import BinnedFits
from loesskit.noise.independent import Residuals
from loesskit.noise.serial import Periodogram

# Up to this many sites every window is examined. Beyond, the pilot must first give cause, unless it
# has so few sites to a degree of freedom that it could hide it.
ALL_WINDOWS_SITES, SITES_PER_DEGREE = 1500, 40
# The most windows × sites that are examined for one response.
MOST_NUMBERS = 8_000_000
# The variances that are tried for a shared effect, over that of a typical site's mean.
SHARED_RATIOS = np.geomspace(0.1, 1e3, 32)
# A finding that would add less than this share to a variance is not worth a word.
NEGLIGIBLE = 0.05


class Dependence(NamedTuple):
    """What was found. Every array has the responses on its first axis.

    The noise should be measured at the blend `windows` of the ladder's fits. `shared` is the
    variance of an effect that tied rows share, and the `share` of the sites' variance has the
    `correlation` between neighbours. Both are already weighed by their strengths. `detail` is the
    edf that structure finer than any of the windows calls for, and `cycle` is the strength of a
    cycle that the blend follows.
    """

    windows: Floats
    shared: Floats
    shared_strength: Floats
    correlation: Floats
    share: Floats
    serial_strength: Floats
    detail: Floats
    cycle: Floats


def find_dependence(
    residuals: Residuals, fits: BinnedFits, pilot: Floats, errors: str, is_series: bool
) -> Dependence:
    """`residuals` are those of the blend `pilot`, (responses, windows), taken as independent."""
    sites, responses = len(fits.binning.fine), len(pilot)
    step = -(-sites * len(fits.edf) // MOST_NUMBERS)
    every = np.eye(len(fits.edf))[None, ::step].repeat(responses, axis=0)
    screened = sites > np.maximum(ALL_WINDOWS_SITES, SITES_PER_DEGREE * (pilot @ fits.edf))
    if not screened.any():
        return _examine(residuals, fits, every, pilot, errors, is_series)
    found = _examine(residuals, fits, pilot[:, None], pilot, errors, is_series)
    if len(k := np.flatnonzero(~screened | (found.shared + found.share > 0))):
        again = _examine(residuals[k], fits[k], every[k], pilot[k], errors, is_series)
        for whole, part in zip(found, again):
            whole[k] = part
    return found


def _examine(
    residuals: Residuals,
    fits: BinnedFits,
    windows: Floats,
    pilot: Floats,
    errors: str,
    is_series: bool,
) -> Dependence:
    """`windows` are blends of the fits, (responses, blends, fits)."""
    working, binning, edf = residuals.working, residuals.binning, windows @ fits.edf
    series = (working.site_totals / working.site_weights)[:, None] - fits.blended(windows)
    spread = np.atleast_2d(residuals.own_masses / np.square(working.site_weights))
    scale = binning.spread(residuals.variance.values**-0.5)
    if working.survey is not None:
        # Where the weights depend on y, the sample lies to one side of the population's curve.
        shares = np.square(scale / scale.max(axis=1, keepdims=True)) / spread
        series -= series @ (shares / shares.sum(axis=1, keepdims=True))[..., None]
    series *= scale[:, None]
    # In several dimensions this order keeps neighbours together, which shows leftover structure.
    series, spread = series[..., binning.bins.order], spread[:, None, binning.bins.order]
    scores, shared, shared_gain = _shared_effect(residuals, series, spread, edf, errors)
    scores += tuning.EVIDENCE * edf

    is_sharing = shared_gain > 0
    series /= np.sqrt(spread + (shared * is_sharing)[..., None] if is_sharing.any() else spread)
    # Runs of zeros leave residuals that are alike, but far smaller than the family's own noise.
    periodogram = Periodogram(series, np.isinf(residuals.variance.df[:, :1, None]))
    models, serial_gain = periodogram.likeliest(edf, is_series)
    is_ordered = len(working.sites.points.values) == 1
    is_allowed = errors != "independent" and is_ordered
    serial_bonus = np.maximum(serial_gain, 0) * is_allowed
    # Noise has no sharp line in its spectrum. It is a cycle, which a window must be able to follow.
    best = soft_minimum((scores - np.maximum(shared_gain, 0) - serial_bonus).T, tuning.EVIDENCE)
    lines = best.T[:, None] @ periodogram.lines(models * (serial_bonus > 0))
    missed = lines * (edf[..., None] < tuning.CYCLE_EDF * periodogram.starts)
    scores += (missed @ periodogram.starts) * tuning.EVIDENCE * 2
    detail = ((lines[:, 0] > 0.5) * (periodogram.starts + 1.0)).max(axis=1)

    shared_strength, at_shared = _verdict(scores - serial_bonus, shared_gain)
    scores -= np.maximum(shared_gain, 0)
    serial_strength, at_serial = _verdict(scores, serial_gain)
    if not (is_allowed and is_series):  # Here correlation is more likely a curve too fine to see.
        detail = np.maximum(detail, serial_strength > 0.5)
    if errors != "auto" or not is_ordered:
        serial_strength[:] = errors == "serial"

    cycles = lines[:, 0], periodogram.starts
    if not (shared_strength.any() or serial_strength.any()):
        none = np.zeros((len(Dependence._fields) - 3, len(pilot)))
        return Dependence._make([pilot, *none, detail, _followed(*cycles, pilot @ fits.edf)])
    correlation, share = periodogram.blend(models, at_serial)
    shared = np.sum(at_shared * shared, axis=1)
    shared_size = shared * np.mean(1 / spread, axis=(1, 2))
    shared_strength *= shared_strength * shared_size > NEGLIGIBLE
    serial_size = 2 * share * correlation / (1 - correlation)
    serial_strength *= (serial_strength * serial_size > NEGLIGIBLE) | (errors == "serial")
    for strength, at in ((shared_strength, at_shared), (serial_strength, at_serial)):
        pilot = pilot + strength[:, None] * ((at[:, None] @ windows)[:, 0] - pilot)
    shared, share = shared * shared_strength, share * serial_strength
    serial, cycle = (correlation, share, serial_strength), _followed(*cycles, pilot @ fits.edf)
    return Dependence(pilot, shared, shared_strength, *serial, detail, cycle)


def _followed(lines: Floats, frequencies: Ints, edf: Floats) -> Floats:
    """The strongest of each response's `lines` that a fit of its `edf` can follow."""
    return (lines * (edf[:, None] >= frequencies)).max(axis=1)


def _verdict(scores: Floats, gains: Floats) -> tuple[Floats, Floats]:
    """A finding's strength, and the windows' shares if it holds, given what it gains in each."""
    gained = scores - gains
    evidence = scores.min(axis=1) - gained.min(axis=1)
    shares = soft_minimum(gained.T, tuning.EVIDENCE).T
    # Evidence that is the difference of two large gains is itself less sure (Vuong 1989).
    width = np.sqrt(tuning.EVIDENCE**2 + np.vecdot(shares, np.maximum(gains, 0)))
    return ramp(0.5 + 0.5 * evidence / width), shares


def _shared_effect(
    residuals: Residuals, series: Floats, spread: Floats, edf: Floats, errors: str
) -> tuple[Floats, Floats, Floats]:
    """Each window's score without a shared effect; its likeliest variance; and what that gains.

    `series` holds the sites' mean residuals, whose variance is `spread` without such an effect.
    """
    from scipy.fft import dct

    working, sites = residuals.working, residuals.working.sites
    squares, spare = np.square(series), sites.rows - len(sites)
    between, within = (squares @ (1 / spread).swapaxes(1, 2))[..., 0], np.zeros((len(series), 1))
    if spare:
        apart = np.square(working.resid(working.site_totals / working.site_weights))
        totals = residuals.binning.total(residuals.precision * apart)
        within = np.sum(totals / residuals.variance.values, axis=1, keepdims=True)
    none = sites.rows * np.log(within + between + 1e-300), 0 * edf, np.full(edf.shape, -1e9)
    if errors == "independent" or min(len(sites), spare) < tuning.FEWEST_UNITS:
        return none

    # A curve's own wiggles are slow beside the sites, and a shared effect is as strong at every
    # frequency. So it must show in the faster half, around a fit that leaves those alone.
    window = max(0, int(np.sum(edf[0] <= 0.4 * len(sites))) - 1)
    fast = dct(series[:, window] / np.sqrt(spread[:, 0]), norm="ortho")[:, len(sites) // 2 :]
    level = np.square(fast).mean(axis=1, keepdims=True) * spare
    within = np.maximum(within, level / SHARED_RATIOS[-1]) + 1e-300
    if not (shows := ramp((level / within - 1) / np.sqrt(2 / fast.shape[1]) - 1)).any():
        return none

    tried = SHARED_RATIOS / np.mean(1 / spread, axis=2)  # (responses, ratios)
    inflated = spread + tried[..., None]
    scores = sites.rows * np.log(within[..., None] + squares @ (1 / inflated).swapaxes(1, 2))
    scores += np.log(inflated / spread).sum(axis=2)[:, None]
    plain = sites.rows * np.log(within + between)
    gain = (plain - scores.min(axis=2)) * shows - np.log(len(sites)) - tuning.EVIDENCE
    # Passing through every site's mean would explain nothing.
    most = max(tuning.MOST_SHARING_EDF * len(sites), tuning.PLAUSIBLE_EDF)
    plain += 1e6 * shows * (edf > most)
    gain[shows[:, 0] == 0] = -1e9
    return plain, np.take_along_axis(tried, scores.argmin(axis=2), axis=1), gain
