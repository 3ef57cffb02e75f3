"""Choosing a window for a linear problem: find the noise, then weigh the ladder under it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, soft_minimum
from loesskit.engine import cost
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
PRICE, TEMPERATURE = 3.6, 1.6
# A surface has one score for the whole, and counts and amounts show a feature less clearly.
SURFACE_PRICE, LINK_PRICE = 2.6, 2.9
# Each place weighs the scores within about this many radii, and the whole by this share.
REACH, WHOLE_SHARE = 0.8, 0.03
# That share of the whole counts for at most this much, and a place reaches at least so many rows.
MOST_HINT, PLACE_ROWS = 3.0, 20
MOST_PLACES = 128
# A degree gives way once it adds this share of one row's variance to the fit, or for counts this
# much variance on the link scale.
TOLERANCE, LINK_TOLERANCE = 0.25, 0.5
# Finer bins are tried up to this many, and up to this estimated time for a ladder on them.
MOST_BINS, SECONDS, SECONDS_A_ROW = 30_000, 0.5, 2e-5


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
        """A narrower window, whose fit has little of this one's bias."""
        return self.ladder.model(self.positions + 3)

    def edf_at(self, positions: Floats) -> Floats:
        """The edf of the whole curve, if every bin had such a position."""
        return np.exp(np.interp(positions, range(len(self._log_edf)), self._log_edf))

    def position_of(self, edf: float) -> Floats:
        return np.interp([np.log(max(edf, 1e-9))], self._log_edf, range(len(self._log_edf)))

    @cached_property
    def _log_edf(self) -> Floats:
        known = np.log(np.maximum.accumulate(np.maximum(self.fits.edf, 1e-9)))
        beyond = np.arange(1, len(self.ladder.shares) - len(known) + 1) * np.log(self.ladder.ratio)
        return np.concatenate([known, known[-1] + beyond])


def first_binning(problem: Problem) -> Binning:
    """Enough bins for the curves that most data of this size have."""
    sample, predictors = problem.sample, len(problem.sample.sites.points.values)
    wanted = 11 * max(len(problem.terms), 3) * len(sample) ** 0.125
    return _binning(
        sample, wanted * (1 if predictors == 1 else 1.3 * 1.5 ** min(predictors - 2, 9))
    )


def make_ladder(problem: Problem, working: Sample, binning: Binning) -> Ladder:
    varies = binning.fine.space.is_line and problem.settings.surface != "interpolate"
    tolerance, counts = TOLERANCE / float(working.weights.mean()), problem.family.has_own_scale
    if counts and varies:
        tolerance = min(tolerance, LINK_TOLERANCE * working.unit)
    base = LocalModel(problem.kernel, problem.terms, tolerance=tolerance)
    if not varies:
        return Ladder(binning, base, problem.most_edf)
    # For counts it is the events that a window must hold enough of, and not the rows.
    information = working.unit * binning.bins.total(working.site_weights) if counts else None
    return LineLadder(binning, base, problem.most_edf, information)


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
            problem.turns,
        )
        choice = weigh(
            ladder, fits, noise, pilot, LINK_PRICE if problem.family.link.ratio else PRICE
        )
        # Correlation along an x that is no series is more likely a curve too fine for these bins.
        suspect = isinstance(noise, SerialNoise) and not problem.is_series
        cramped = max(choice.positions.max(), pilot - 1) > ladder.rungs - 2.5
        exhausted = binning.is_finest or len(binning) >= MOST_BINS / 2
        if exhausted or 1.5 * fits.edf[-1] > problem.most_edf or not (detail or suspect or cramped):
            return choice
        finer = _binning(problem.sample, min(max(3 * len(binning), 8 * detail), MOST_BINS))
        # The ladder costs about as much as five passes in its widest window.
        seconds = 5 * cost.seconds(finer.sites, ladder.models[0], len(finer))
        if len(finer) <= len(binning) or seconds > SECONDS + SECONDS_A_ROW * len(working):
            return choice
        binning = finer


def _binning(sample: Sample, wanted: float) -> Binning:
    return Binning.of(sample, even_bins(sample.sites, wanted))


def weigh(
    ladder: Ladder, fits: BinnedFits, noise: Noise, pilot: int, line_price: float = PRICE
) -> Choice:
    """Average over the rungs by their estimated risk, near each place if the window may vary.

    The risk is Mallows' Cp under the noise model: standardised squared residuals, plus a price
    for the noise that the fit absorbs.
    """
    edf = np.maximum(fits.edf, 1e-9)
    absorbed = noise.effective_edf(np.append(edf, edf[pilot] * np.array([0.7, 1.3])))
    # Dependent errors make the risk noisier, by as much as a further degree of freedom absorbs.
    marginal = max((absorbed[-1] - absorbed[-2]) / (0.6 * edf[pilot]), 0.02)
    price = (line_price if ladder.varies else SURFACE_PRICE) * absorbed[:-2] / edf
    risks = fits.misfit * (fits.pooled.weights / noise.bin_masses) + price[:, None] * fits.leverage
    risks /= marginal
    scores, rungs = risks.sum(axis=1), np.arange(len(edf))
    if not isinstance(ladder, LineLadder):
        positions = np.array([rungs @ soft_minimum(scores, TEMPERATURE)])
        return Choice(ladder, fits, scores, positions, noise)

    reach = np.maximum(
        ladder.radii[pilot], ladder.holding(ladder.binning.sites.row_counts, PLACE_ROWS)
    )
    places = Bins(slice(None), np.arange(0, len(ladder.x), -(-len(ladder.x) // MOST_PLACES)))
    x, radius = places.mean(np.array([ladder.x, reach]), fits.pooled.weights)
    space = ladder.binning.sites.space
    near = np.exp(
        -0.5 * np.square(np.minimum(np.abs(space.offsets(x, x[:, None])) / (REACH * radius), 30))
    )
    # Where data are sparse, what suits the dense parts is a hint and no more.
    whole = WHOLE_SHARE * (scores - scores.min())
    whole = np.where(rungs < scores.argmin(), MOST_HINT * np.tanh(whole / MOST_HINT), whole)
    positions = rungs @ soft_minimum(places.total(risks) @ near + whole[:, None], TEMPERATURE)
    return Choice(
        ladder, fits, scores, np.interp(ladder.x, x, positions, period=space.period), noise
    )
