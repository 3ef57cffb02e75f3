"""The allowance for bias: how far narrower fits lie off, as a local root mean square."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.ladder import smooth_ladder
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.fitting import Fit
from loesskit.fitting.automatic.search import Choice
from loesskit.inference.propagation import Estimator
from loesskit.linear.binning import carry


class Comparison(NamedTuple):
    """A fit so many `rungs` narrower. The `share` of its squared distance always counts as bias.

    The rest counts only as the distance outgrows chance: by half at this `score`, a squared z.
    Distances are pooled over about the share `pooling` of that fit's radius.
    """

    rungs: float
    share: float
    score: float
    pooling: float = 0.5


# A near fit shows the ordinary bias, and far ones a feature that the curve has missed altogether.
# One rung narrower sheds only a part of the bias, so its distance counts more than once.
AUTOMATIC = (Comparison(1, 2.3, np.inf, 0.3), Comparison(5, 0.02, 8), Comparison(8, 0, 22))
# Counts tell less, so their curve more often misses a feature.
OF_COUNTS = (Comparison(1, 2.3, np.inf, 0.4), Comparison(2.5, 0.5, 4), Comparison(5.5, 0.12, 8))
# A given window may lie far from the automatic one, and then the distance is the bias itself.
GIVEN = (Comparison(2, 0.55, 3), Comparison(5, 0.05, 5), Comparison(8, 0.04, 5.5))
ON_A_SURFACE = (Comparison(2.2, 0.38, 3),)
# Chance alone sets the derivatives of far fits far apart.
OF_A_DERIVATIVE = (Comparison(2.5, 0.33, 4, 1.0),)
MOST_PROBES, TREND_RUNGS = 256, 2
# A band is no rougher than this share of its own curve's radius.
LEAST_POOLING = 0.04
# In a gap, the error at its edge has doubled in square at one radius over this.
GAP_GROWTH, NEGLIGIBLE_GROWTH = 3.0, 0.15


def bias_allowance(fit: Fit, estimator: Estimator, at: Points, derivative: Term) -> Floats:
    """√(1 + bias²/se²) at each point."""
    choice = fit.pilot.choice
    sites, ladder = choice.binning.sites, choice.ladder
    some = slice(None, None, -(-len(sites) // MOST_PROBES))
    probes = Sites(sites.space, sites.points[some])
    own, se, _ = estimator.errors(probes.points, derivative)
    # A given window stands where the ladder has its edf.
    positions = choice.positions if fit.found else choice.position_of(fit.curve.linear.edf)
    comparisons = _comparisons(fit, derivative)
    squares = _squared_bias(choice, comparisons, positions, probes, some, own, se, derivative)
    allowance = carry(probes, np.sqrt(1 + squares), at)
    if not sites.space.is_line:
        return allowance

    # In a gap nothing shows the bias, so the error at its edges grows with the distance from them.
    x, z = choice.binning.fine.unrolled.points.values[0], at.values[0]
    after = np.clip(np.searchsorted(x, z), 1, len(x) - 1)
    away = np.minimum(np.abs(z - x[after - 1]), np.abs(z - x[after]))
    radius = ladder.radius(positions)
    radius = np.maximum(carry(sites, radius, at), radius.min())
    growth = np.minimum(GAP_GROWTH * away / radius, 1e10) ** 2
    if len(far := np.flatnonzero(growth > NEGLIGIBLE_GROWTH)):
        edge = carry(probes, se * np.sqrt(1 + squares), at[far])
        added = np.minimum((growth[far] - NEGLIGIBLE_GROWTH) * edge, np.std(own))
        there = estimator.errors(at[far], derivative)[1]
        allowance[far] = np.hypot(allowance[far], added / np.where(there > 0, there, np.inf))
    return allowance


def _comparisons(fit: Fit, derivative: Term) -> Sequence[Comparison]:
    if not fit.pilot.choice.ladder.varies:
        return ON_A_SURFACE
    if derivative:
        return OF_A_DERIVATIVE
    if not fit.found:
        return GIVEN
    # The settings' family, since an additive smooth is a linear fit to its working residuals.
    return OF_COUNTS if fit.problem.settings.make_family().link.ratio else AUTOMATIC


def _squared_bias(
    choice: Choice,
    comparisons: Sequence[Comparison],
    positions: Floats,
    probes: Sites,
    some: slice,
    own: Floats,
    se: Floats,
    derivative: Term,
) -> Floats:
    """bias²/se² at the probes, which are `some` of the bins, for a curve at these `positions`."""
    ladder, pooled = choice.ladder, choice.fits.pooled
    rungs, shares, scores, pooling = np.array(comparisons).T[:, :, None]
    # The slope in a wide window is a trend's, which is not meant to follow a season.
    start = (
        np.minimum(choice.positions, positions + TREND_RUNGS) if derivative else choice.positions
    )
    narrower = np.minimum(start + rungs, ladder.rungs + 2)
    sites, radii = choice.binning.sites, np.array([ladder.radius(each)[some] for each in narrower])
    richer = choice.edf_at(narrower) / choice.edf_at(positions)
    richer = np.broadcast_to(richer, (len(rungs), len(sites)))[:, some]
    # A fit's variance goes as its edf. A derivative's goes by no such rule, so it is worked out.
    chance = np.maximum(richer - 1, 0.2)
    with np.errstate(all="ignore"):
        if derivative:
            others = (Estimator(choice.noise, choice.binning, ladder.model(p)) for p in narrower)
            found = np.array([other.errors(probes.points, derivative) for other in others])
            fits, chance = (
                found[:, 0],
                np.clip(np.fmax(np.square(found[:, 1] / se) - 1, chance), 0, 1e30),
            )
        else:
            models = [ladder.at_bins(each) for each in narrower]
            fits = smooth_ladder(sites, pooled.weights, models, pooled.site_totals[None]).values
            fits = fits[0, 0][:, some]
        distance = np.minimum(np.square((own - fits) / se), 1e30)
    # A window that is as narrow as the comparison has no bias to speak of.
    distance = np.nan_to_num(distance) * np.clip(4 * (richer - 1), 0, 1)

    position = probes.points.position
    apart = probes.space.distance(position[:, None], position[:, :, None])
    spacing = np.partition(apart, 1, axis=1)[:, 1] if len(probes) > 1 else radii[0]
    widths = np.hypot(pooling * radii, np.minimum(spacing, radii[0]))
    widths = np.maximum(widths, LEAST_POOLING * ladder.radius(positions)[some])[:, :, None]
    near = np.square(np.maximum(1 - np.square(np.minimum(apart / (2.6 * widths), 1)), 0))
    pooled_distance, z = np.einsum("cpq,kcq->kcp", near, [distance, distance / chance]) / near.sum(
        2
    )
    return (pooled_distance * (1 - (1 - shares) / (1 + (z / scores) ** 3))).max(axis=0)
