"""A scale for each predictor of a surface, so that windows are long where it changes slowly."""

from dataclasses import replace

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, finite, soft_minimum
from loesskit.engine.ladder import smooth_ladder
from loesskit.fitting.automatic.scoring import Pilot
from loesskit.fitting.automatic.search import first_binning, make_ladder
from loesskit.fitting.problem import Problem

# Each predictor costs two ladders, which are slow beyond so many bins or local terms.
MOST_BINS, MOST_TERMS = 256, 45
# The rungs that are compared, counted from the one that was chosen without scales.
RUNGS = np.arange(-2, 4)


def takes_scales(problem: Problem) -> bool:
    """Whether this is a surface whose distance the caller has left open."""
    settings = problem.settings
    return (
        problem.sample.sites.space.predictors > 1
        and len(problem.terms) <= MOST_TERMS
        and settings.normalize
        and settings.metric == "euclidean"
        and settings.surface != "interpolate"
        and settings.feature_weights is None
        and not settings.parametric
    )


def scaled(problem: Problem, scales: Floats, bends: Floats) -> Problem:
    """The problem in which each predictor counts so much in the distance, and bends so much."""
    sites = problem.sample.sites
    sample = replace(problem.sample, sites=sites.placed_in(sites.space.stretched(scales)))
    return replace(problem, sample=sample, terms=problem.terms.bent(bends[sites.space.owners]))


def choose_scales(pilot: Pilot) -> tuple[Floats, Floats]:
    """Each predictor's scale and bend, the largest being 1, from a `pilot` that has neither.

    Each in turn is tried as it is, with longer windows, and as all but straight. The three are
    averaged by their risk, as the rungs of a ladder are.
    """
    problem, choice, working = pilot.problem, pilot.choice, pilot.working
    binning = choice.binning
    if len(binning) > MOST_BINS:
        binning = first_binning(problem, MOST_BINS / 2)
    variance: Floats = choice.noise.bin_masses / choice.fits.pooled.weights
    if binning is not choice.binning:
        variance = choice.binning.carry(variance, binning.sites.points)
    pooled = binning.pooled(working)
    edf = choice.edf
    # Dependent errors make the risk noisier, by as much as a further degree of freedom absorbs.
    marginal = np.diff(choice.noise.effective_edf(edf * np.array([0.5, 1.5])))[0] / edf
    ladder = make_ladder(problem, working, binning)
    middle = min(round(choice.positions[0]), ladder.rungs - 1)
    models = [ladder.models[k] for k in middle + RUNGS if 0 <= k < ladder.rungs]
    space = binning.sites.space

    def risk(scales: Floats, bends: Floats) -> float:
        sites = binning.sites.placed_in(space.stretched(scales))
        terms = problem.terms.bent(bends[space.owners])
        own = [replace(model, terms=terms) for model in models]
        values, influence = smooth_ladder(sites, pooled.weights, own, pooled.site_totals[None])
        misfit = np.square(pooled.y - finite(values[0, 0])) @ (pooled.weights / variance)
        absorbed = choice.noise.effective_edf(finite(influence) @ pooled.weights + 1e-9)
        return float(np.min(misfit + tuning.SURFACE_PRICE * absorbed)) / max(marginal, 1)

    ones = np.ones(space.predictors)
    longer, straight = tuning.SURFACE_SCALES
    risks = np.full((3, len(ones)), risk(ones, ones))
    for j, own in enumerate(np.eye(len(ones))):
        risks[1:, j] = risk(longer**own, ones), risk(straight**own, 1 - own)
    shares = soft_minimum(risks, tuning.SCALE_TEMPERATURE)
    scales, bends = np.exp(np.log([1, longer, straight]) @ shares), 1 - shares[2] + 1e-9
    return scales / scales.max(), bends / bends.max()
