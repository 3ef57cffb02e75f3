"""The allowance for bias: how far a narrower fit lies off, as a local root mean square."""

from dataclasses import replace

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.scans import find_windows
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import GAUSSIAN_RADIUS, UNIT, LocalModel
from loesskit.fitting import Fit
from loesskit.inference.propagation import Estimator
from loesskit.linear.binning import carry

MOST_PROBES = 256
# Distances are pooled over about this share of a radius.
POOLING = 0.12
# The share of the squared distance that counts as bias. The rest is the narrower fit's own noise.
BIAS_SHARE = 0.8


def bias_allowance(fit: Fit, estimator: Estimator, at: Points, derivative: Term) -> Floats:
    """√(1 + bias²/se²) at each point."""
    choice = fit.pilot.choice
    sites, pooled = choice.binning.sites, choice.fits.pooled
    probes = Sites(sites.space, sites.points[:: -(-len(sites) // MOST_PROBES)])
    own, se, _ = estimator.errors(probes.points, derivative)
    reference = replace(choice.reference, tolerance=fit.pilot.model.tolerance)
    narrower = Smoother(sites, pooled.weights, reference)
    other = narrower.smooth(pooled.site_totals[None], probes.points, derivative).values[0]
    with np.errstate(all="ignore"):
        squares = np.nan_to_num(np.minimum(np.square((own - other) / se), 1e100))

    radius = _radius(estimator.binning.sites, estimator.model, probes.points)
    if not fit.found:  # A given window that is as narrow as the reference has no bias to speak of.
        squares *= 1 - np.minimum(_radius(sites, reference, probes.points) / radius, 1) ** 4
    position = probes.points.position
    apart = sites.space.distance(position[:, None], position[:, :, None])
    spacing = np.partition(apart, 1, axis=1)[:, 1] if len(probes) > 1 else radius
    width = np.hypot(POOLING * radius, np.minimum(spacing, radius))
    near = np.exp(-0.5 * np.square(np.minimum(apart / width[:, None], 30)))
    return carry(probes, np.sqrt(1 + BIAS_SHARE * (near @ squares) / near.sum(axis=1)), at)


def _radius(sites: Sites, model: LocalModel, at: Points) -> Floats:
    unit = find_windows(sites, model, at).limits[UNIT]
    return unit if model.kernel.compact or model.neighbors else GAUSSIAN_RADIUS * unit
