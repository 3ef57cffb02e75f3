"""Choosing a window for a linear problem: find the noise, then weigh the ladder under it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, ramp, soft_minimum
from loesskit.engine import cost
from loesskit.engine.bins import even_bins, even_runs
from loesskit.engine.bridges import make_smoother
from loesskit.engine.parallel import chunks
from loesskit.engine.smoother import Smoother
from loesskit.engine.windows import LocalModel
from loesskit.fitting.automatic.ladder import Ladder, LineLadder
from loesskit.fitting.automatic.sides import BrokenLadder
from loesskit.fitting.problem import Problem
from loesskit.linear.binning import BinnedFits, Binning
from loesskit.linear.criteria import NO_FREEDOM
from loesskit.linear.sample import Sample
from loesskit.noise import Finding, Noise, find_noise

# The window is chosen at up to so many places.
MOST_PLACES = 128
# The responses' numbers that one step holds, which should fit in the processor's cache.
CHUNK_NUMBERS = 2**19
# Finer bins are tried up to this many, and up to this estimated time for a ladder on them.
MOST_BINS, SECONDS, SECONDS_A_ROW = 30_000, 0.5, 2e-5


@dataclass(frozen=True, eq=False)
class Choice:
    """Each bin's position on the `ladder`; every rung's fit and overall score; and the noise.

    `plausible` says, from 0 to 1, how plausible independent errors are, and serial ones.
    """

    ladder: Ladder
    fits: BinnedFits
    scores: Floats
    positions: Floats
    noise: Noise
    plausible: tuple[float, float] = (1.0, 0.0)

    @property
    def binning(self) -> Binning:
        return self.ladder.binning

    @property
    def edf(self) -> float:
        """About that of the chosen curve. It is never quite zero."""
        return (
            float(np.interp(self.positions.mean(), range(len(self.scores)), self.fits.edf)) + 1e-9
        )

    @cached_property
    def model(self) -> LocalModel:
        return self.ladder.model(self.positions)

    @cached_property
    def smoother(self) -> Smoother:
        """The chosen window on the bins."""
        return make_smoother(self.binning.sites, self.fits.pooled.weights, self.model)


def first_binning(problem: Problem, most: float = np.inf) -> Binning:
    """Enough bins for the curves that most data of this size have."""
    sample, predictors = problem.sample, problem.sample.sites.space.predictors
    wanted = 11 * max(len(problem.terms), 3) * len(sample) ** 0.125
    wanted *= 1 if predictors == 1 else 1.3 * 1.5 ** min(predictors - 2, 9)
    return _binning(sample, min(wanted, most))


def make_ladder(problem: Problem, working: Sample, binning: Binning) -> Ladder:
    varies = binning.fine.space.is_line and problem.settings.surface != "interpolate"
    tolerance = tuning.TOLERANCE / float(working.weights.sum() / len(working))
    base = LocalModel(problem.kernel, problem.terms, tolerance=tolerance)
    if not varies:
        return Ladder(binning, base, problem.most_edf)
    # For counts it is the events that a window must hold enough of, and not the rows.
    counts = problem.family.has_own_scale
    information = working.unit * binning.bins.total(working.site_weights) if counts else None
    kind = BrokenLadder if binning.fine.space.breaks else LineLadder
    return kind(binning, base, problem.most_edf, information)


def choose_window(problem: Problem, working: Sample, binning: Binning) -> Choice:
    """The choice for the `working` sample, on these bins or as much finer ones as it takes."""
    return next(choose_windows(problem, working[None], binning))[1]


def choose_windows(
    problem: Problem, working: Sample, binning: Binning
) -> Iterator[tuple[int, Choice]]:
    """The same for each of several responses, which comes with its number, in no set order."""
    ladder, responses = make_ladder(problem, working, binning), len(working.y)
    fits = BinnedFits.of(binning, binning.pooled(working), ladder.models)
    fits = fits.first(
        max(1, int((np.maximum.accumulate(fits.edf) <= problem.most_edf + NO_FREEDOM).sum()))
    )
    price = tuning.LINK_PRICE if problem.family.has_link else tuning.PRICE
    price = price if ladder.varies else tuning.SURFACE_PRICE
    about_errors = problem.settings.errors, problem.is_series, problem.turns
    is_last = binning.is_finest or 1.5 * fits.edf[-1] > problem.most_edf
    finer: dict[int, Binning | None] = {}
    deferred: dict[Binning, list[int]] = {}
    for part in chunks(responses, CHUNK_NUMBERS // max(len(working), len(binning) ** 2) // 4):
        some = fits[part]
        found = list(find_noise(problem.family, problem.sample, working[part], some, *about_errors))
        scores, positions = _weigh(ladder, some, found, price)
        for k, (noise, pilot, detail, _, plausible) in enumerate(found):
            is_cramped = max(positions[k].max(), pilot - 1) > ladder.rungs - 2.5
            if (detail or is_cramped) and not is_last:
                wanted = int(min(max(3 * len(binning), 8 * detail), MOST_BINS))
                if wanted not in finer:
                    finer[wanted] = _finer(problem, ladder, wanted)
                if bins := finer[wanted]:
                    deferred.setdefault(bins, []).append(part.start + k)
                    continue
            yield part.start + k, Choice(ladder, some[k], scores[k], positions[k], noise, plausible)
    for bins, which in deferred.items():
        for k, choice in choose_windows(problem, working[np.array(which)], bins):
            yield which[k], choice


def _finer(problem: Problem, ladder: Ladder, wanted: int) -> Binning | None:
    """About so many bins, if they are more than the ladder has and do not cost too much."""
    if len(ladder.binning) >= MOST_BINS / 2:
        return None
    finer = _binning(problem.sample, wanted)
    # The ladder costs about as much as five passes in its widest window.
    seconds = 5 * cost.seconds(finer.sites, ladder.models[0], len(finer))
    is_quick = seconds <= SECONDS + SECONDS_A_ROW * len(problem.sample)
    return finer if is_quick and len(finer) > len(ladder.binning) else None


def _binning(sample: Sample, wanted: float) -> Binning:
    return Binning.of(sample, even_bins(sample.sites, wanted))


def _weigh(
    ladder: Ladder, fits: BinnedFits, found: Sequence[Finding], price: float
) -> tuple[Floats, Floats]:
    """Each response's score for each rung, and its position at each bin.

    The position averages the rungs by their estimated risk, near each place if the window may vary.
    The risk is Mallows' Cp under the noise model: standardised squared residuals, plus a price for
    the noise that the fit absorbs.
    """
    edf, rungs = np.maximum(fits.edf, 1e-9), np.arange(len(fits.edf))
    pilots = np.array([finding.pilot for finding in found])
    at_pilot = np.interp(pilots, rungs, edf)
    absorbed = np.array(
        [
            f.noise.effective_edf(np.concatenate([edf, [0.7 * e, 1.3 * e]]))
            for f, e in zip(found, at_pilot)
        ]
    )
    masses = np.array([finding.noise.bin_masses for finding in found])
    risks = fits.misfit * (fits.pooled.weights / masses)[:, None]
    risks += (price * absorbed[:, :-2] / edf)[..., None] * (fits.leverage * ladder.surcharge[rungs])
    # Dependent errors make the risk noisier, by as much as a further degree of freedom absorbs.
    risks /= np.maximum((absorbed[:, -1] - absorbed[:, -2]) / (0.6 * at_pilot), 0.02)[:, None, None]
    scores = risks.sum(axis=2)
    if not isinstance(ladder, LineLadder):
        return scores, (rungs @ soft_minimum(scores.T, tuning.TEMPERATURE))[:, None]
    positions = _place_positions(ladder, risks, pilots, fits.pooled.weights)
    # A cycle goes on where it is too faint to pay for a narrow window by itself.
    cycles = np.array([[finding.cycle] for finding in found])
    return scores, positions + cycles * np.maximum(pilots[:, None] - positions, 0)


def _place_positions(ladder: LineLadder, risks: Floats, pilots: Floats, weights: Floats) -> Floats:
    """Each response's position at each bin, from its `risks` of shape (rungs, bins)."""
    sites, rungs = ladder.binning.sites, np.arange(risks.shape[1])
    places = even_runs(len(sites), MOST_PLACES)
    x, rows, log_radii = ladder.x, weights, np.log(ladder.radii[: len(rungs)])
    if len(sites) > MOST_PLACES:
        x, log_radii = places.mean(x, weights), places.mean(log_radii, weights)
        rows, risks = places.total(weights), places.total(risks)
    distance = sites.space.distance(x[None, None], x[None, :, None])

    def log_radius(positions: Floats) -> Floats:
        return (np.maximum(1 - np.abs(positions - rungs[:, None]), 0) * log_radii).sum(axis=1)

    def near(log_width: Floats) -> Floats:
        scaled = distance * np.exp(-log_width)[:, None]
        np.square(np.minimum(scaled, 9, out=scaled), out=scaled)
        scaled *= -0.5
        return np.exp(scaled, out=scaled)

    # The risks are pooled within the pilot's radius, and again halfway to the radius so found.
    found = width = log_radius(pilots[:, None, None])
    for _ in range(2):
        width = (width + found) / 2
        pooled = (risks @ near(width + np.log(tuning.REACH))).swapaxes(0, 1)
        positions = rungs[None] @ soft_minimum(pooled, tuning.TEMPERATURE).swapaxes(0, 1)
        found = log_radius(positions)
    blur = near(found + np.log(tuning.BLUR))
    positions = ((positions * rows) @ blur)[:, 0] / (rows @ blur)
    # The price is high, to keep noise out. Curvature that has paid it deserves a narrower window.
    narrowing: Floats | float = tuning.NARROWING
    if sites.space.breaks:
        to_break = np.abs(x[:, None] - sites.space.breaks).min(axis=1)
        at_break = np.exp(-0.5 * np.square(to_break * np.exp(-log_radius(positions[:, None]))))
        narrowing += tuning.BREAK_NARROWING * at_break
    positions = np.minimum(positions + narrowing * ramp(positions / 3), rungs[-1])
    return np.array([np.interp(ladder.x, x, own, period=sites.space.period) for own in positions])
