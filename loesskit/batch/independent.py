"""The search's steps for responses whose noise is independent, with a row for each response.

They follow `noise.find`, `noise.dependence` and `fitting.automatic.search`. In all of them `fits`
has an axis of responses before that of windows, and every response has the same `pilot`.
"""

import numpy as np

from loesskit.arrays import Floats, Mask, soft_minimum
from loesskit.engine.bins import Bins
from loesskit.fitting.automatic import search
from loesskit.fitting.automatic.ladder import LineLadder
from loesskit.fitting.problem import Problem
from loesskit.linear.binning import BinnedFits
from loesskit.noise import dependence
from loesskit.noise.serial import Periodogram
from loesskit.noise.variance import Variance, residual_variance


def measure_independent(
    problem: Problem, y: Floats, fits: BinnedFits, pilot: int, floors: Floats
) -> tuple[Variance, Mask]:
    """The variance of each of `y`, (responses, sorted rows), and whether that is all its noise."""
    sample, binning = problem.sample, fits.binning
    curves = binning.along(fits.tangents[:, :, pilot], problem.terms)
    squares = np.square(y - sample.sites.spread(curves))
    squares *= sample.weights
    variance = residual_variance(binning, squares, fits.leverage[pilot], floors[:, None])
    return variance, _is_clear(problem, y, fits, pilot, curves, variance.values)


def _is_clear(
    problem: Problem, y: Floats, fits: BinnedFits, pilot: int, curves: Floats, variance: Floats
) -> Mask:
    """Which responses show no sign of a shared effect, serial correlation or leftover structure."""
    sample, binning, errors = problem.sample, fits.binning, problem.settings.errors
    sites, weights = sample.sites, sample.site_weights
    if dependence.pilot_screens(fits, pilot):
        edf, curves = fits.edf[[pilot]], curves[:, None]
    else:
        edf, curves = fits.edf, binning.along(fits.tangents, problem.terms)
    spare, clear = sites.rows - len(sites), np.ones(len(y), bool)
    means = sites.total(y * sample.weights) / weights if spare else y
    series = np.subtract(means[:, None], curves, out=curves)  # (responses, windows, sites)
    series *= binning.spread(variance**-0.5)[:, None]
    within = np.zeros(len(y))
    if spare:
        apart = binning.total(sample.weights * np.square(y - sites.spread(means)))
        within = np.sum(apart / variance, axis=1)
    if errors != "independent" and min(len(sites), spare) >= dependence.FEWEST_SHARING:
        for k, own in enumerate(series):
            within[k], tried = dependence.shared_candidates(own, 1 / weights, edf, within[k], spare)
            clear[k] = len(tried) == 1
    if len(sites) < dependence.FEWEST_SERIAL:
        return clear

    series *= np.sqrt(weights)
    losses = within[:, None] + np.einsum("cws,cws->cw", series, series)
    periodogram = Periodogram(series.reshape(-1, len(sites)))
    prices = dependence.serial_prices(periodogram, errors, problem.is_series, ordered=True)
    deviances = periodogram.deviances() + prices
    scores = sites.rows * np.log(losses + 1e-300) + dependence.EDF_PRICE * edf
    scores += deviances.min(axis=1).reshape(scores.shape)
    best = scores.argmin(axis=1) + len(edf) * np.arange(len(y))
    models = deviances.argmin(axis=1)
    peaks, excess = (found[best].max(axis=1) for found in periodogram.excess(models))
    leftover = (peaks > dependence.line_height(periodogram)) | (excess > dependence.EXCESS_SCORE)
    return clear & (models[best] == 0) & ~leftover


def weigh_independent(ladder: LineLadder, fits: BinnedFits, variance: Floats, pilot: int) -> Floats:
    """Each response's position at each bin, given its `variance` there: (responses, bins)."""
    risks = (fits.misfit / variance[:, None] + search.PRICE * fits.leverage).swapaxes(0, 1)
    scores, rungs = risks.sum(axis=-1), np.arange(len(risks))  # (windows, responses)
    held = ladder.holding(ladder.binning.sites.row_counts, search.PLACE_ROWS)
    reach = np.maximum(ladder.radii[pilot], held)
    step = -(-len(ladder.x) // search.MOST_PLACES)
    places = Bins(slice(None), np.arange(0, len(ladder.x), step))
    x, radius = places.mean(np.array([ladder.x, reach]), fits.pooled.weights)
    apart = np.minimum(np.abs(x - x[:, None]) / (search.REACH * radius), 30)
    whole, hint = search.WHOLE_SHARE * (scores - scores.min(axis=0)), search.MOST_HINT
    whole = np.where(rungs[:, None] < scores.argmin(axis=0), hint * np.tanh(whole / hint), whole)
    local = places.total(risks) @ np.exp(-0.5 * np.square(apart)) + whole[:, :, None]
    positions = np.tensordot(rungs, soft_minimum(local, search.TEMPERATURE), 1)
    return np.array([np.interp(ladder.x, x, own) for own in positions])
