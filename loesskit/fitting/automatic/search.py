"""Choosing a window for a linear problem: find the noise, then weigh the ladder under it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, soft_minimum
from loesskit.engine.bins import Bins, even_bins
from loesskit.engine.windows import LocalModel
from loesskit.fitting.automatic.ladder import Ladder, LineLadder
from loesskit.fitting.problem import Problem
from loesskit.linear.binning import BinnedFits, Binning
from loesskit.linear.sample import Sample
from loesskit.noise import Noise, find_noise
from loesskit.noise.serial import SerialNoise

# A degree of freedom costs this much, where Mallows' Cp and GCV charge 2, and rungs share the
# choice by exp(−score / TEMPERATURE).
PRICE, TEMPERATURE = 3.2, 2.0
SURFACE_PRICE = 2.6
# Each place weighs the scores within about this many radii, and the whole by this share.
REACH, WHOLE_SHARE = 0.8, 0.03
MOST_PLACES = 128
# A degree gives way once it adds this share of one row's variance to the fit.
TOLERANCE = 0.35
MOST_BINS = 30_000


@dataclass(frozen=True, eq=False)
class Choice:
    """Each bin's position on the `ladder`; every rung's fit and overall score; and the noise."""

    ladder: Ladder
    fits: BinnedFits
    scores: Floats
    positions: Floats
    noise: Noise

    @property
    def binning(self) -> Binning:
        return self.ladder.binning

    @cached_property
    def model(self) -> LocalModel:
        return self.ladder.model(self.positions)

    @cached_property
    def reference(self) -> LocalModel:
        return self.ladder.reference(self.positions)


def first_binning(problem: Problem) -> Binning:
    """Enough bins for the curves that most data of this size have."""
    sample, predictors = problem.sample, len(problem.sample.sites.points.values)
    wanted = 11 * max(len(problem.terms), 3) * len(sample) ** 0.125
    return _binning(
        sample, wanted * (1 if predictors == 1 else 1.3 * 1.5 ** min(predictors - 2, 9))
    )


def make_ladder(problem: Problem, working: Sample, binning: Binning) -> Ladder:
    varies = binning.fine.space.is_line and problem.settings.surface != "interpolate"
    tolerance = TOLERANCE / float(working.weights.mean())
    base = LocalModel(problem.kernel, problem.terms, tolerance=tolerance)
    return (LineLadder if varies else Ladder)(binning, base, problem.most_edf)


def choose_window(problem: Problem, working: Sample, binning: Binning) -> Choice:
    """The choice for the `working` sample, on these bins or as much finer ones as it takes."""
    while True:
        ladder = make_ladder(problem, working, binning)
        fits = BinnedFits.of(binning, binning.pooled(working), ladder.models)
        fits = fits.first(max(1, int(np.sum(np.maximum.accumulate(fits.edf) <= problem.most_edf))))
        noise, pilot, detail = find_noise(
            problem.family,
            problem.sample,
            working,
            fits,
            problem.settings.errors,
            problem.is_series,
        )
        choice = _weigh(ladder, fits, noise, pilot)
        # Correlation along an x that is no series is more likely a curve too fine for these bins.
        suspect = isinstance(noise, SerialNoise) and not problem.is_series
        cramped = max(choice.positions.max(), pilot - 1) > ladder.rungs - 2.5
        exhausted = binning.is_finest or len(binning) >= MOST_BINS / 2
        if exhausted or 1.5 * fits.edf[-1] > problem.most_edf or not (detail or suspect or cramped):
            return choice
        finer = _binning(problem.sample, min(max(3 * len(binning), 8 * detail), MOST_BINS))
        if len(finer) <= len(binning):
            return choice
        binning = finer


def _binning(sample: Sample, wanted: float) -> Binning:
    return Binning.of(sample, even_bins(sample.sites, wanted))


def _weigh(ladder: Ladder, fits: BinnedFits, noise: Noise, pilot: int) -> Choice:
    """Average over the rungs by their estimated risk, near each place if the window may vary.

    The risk is Mallows' Cp under the noise model: standardised squared residuals, plus a price
    for the noise that the fit absorbs.
    """
    edf = np.maximum(fits.edf, 1e-9)
    absorbed = noise.effective_edf(np.append(edf, edf[pilot] * np.array([0.7, 1.3])))
    # Dependent errors make the risk noisier, by as much as a further degree of freedom absorbs.
    marginal = max((absorbed[-1] - absorbed[-2]) / (0.6 * edf[pilot]), 0.02)
    price = (PRICE if ladder.varies else SURFACE_PRICE) * absorbed[:-2] / edf
    risks = fits.misfit * (fits.pooled.weights / noise.bin_masses) + price[:, None] * fits.leverage
    risks /= marginal
    scores, rungs = risks.sum(axis=1), np.arange(len(edf))
    if not isinstance(ladder, LineLadder):
        positions = np.array([rungs @ soft_minimum(scores, TEMPERATURE)])
        return Choice(ladder, fits, scores, positions, noise)

    places = Bins(slice(None), np.arange(0, len(ladder.x), -(-len(ladder.x) // MOST_PLACES)))
    x, radius = places.mean(np.array([ladder.x, ladder.radii[pilot]]), fits.pooled.weights)
    apart = np.minimum(np.abs(x - x[:, None]) / (REACH * radius), 30)
    near = WHOLE_SHARE + (1 - WHOLE_SHARE) * np.exp(-0.5 * np.square(apart))
    positions = rungs @ soft_minimum(places.total(risks) @ near, TEMPERATURE)
    return Choice(ladder, fits, scores, np.interp(ladder.x, x, positions), noise)


def reweighted(choice: Choice, working: Sample) -> LocalModel:
    """The chosen window, for a working sample whose weights have since changed."""
    return replace(choice.model, tolerance=TOLERANCE / float(working.weights.mean()))
