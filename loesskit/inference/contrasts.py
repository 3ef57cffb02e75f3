"""The errors of differences: between two places on one curve, and between two curves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.bridges import make_smoother
from loesskit.engine.parallel import chunks
from loesskit.inference.bands import Uncertainty, unit_rows
from loesskit.inference.multipliers import multiplier
from loesskit.inference.propagation import angles

# Loadings are formed for so many points at a time.
POINTS_AT_ONCE = 400


def contrast_table(
    known: Uncertainty, base: Uncertainty, alpha: float, along_path: bool = False
) -> Floats:
    """The curve less its value at the one point of `base`: its se and limits too, (4, points).

    Nearby points share their bias as far as their equivalent kernels overlap. So the allowance
    for bias, like the standard error, vanishes at the reference.
    """
    estimator, curve = known.estimator, known.fit.curve
    origin, roots = estimator.kernels(base.at), np.sqrt(estimator.smoother.weights)
    base_bias, own_bias = base.bias[:, None] * unit_rows(origin * roots), known.bias
    se, df, bias = np.empty((3, len(known.at)))
    for part in chunks(len(known.at), POINTS_AT_ONCE):
        kernels = estimator.kernels(known.at[part])
        loadings, df[part] = known.propagate(kernels - origin)
        se[part] = np.linalg.norm(loadings, axis=1)
        biases = own_bias[part, None] * unit_rows(kernels * roots)
        bias[part] = np.linalg.norm(biases - base_bias, axis=1)
    # That misses a bias in the slope, which shows in the narrower fit's own contrast.
    seen = np.abs(_departure(known) - _departure(base))
    bias = np.maximum(bias, np.minimum(seen, 2 * (own_bias + base.bias)))
    length = 0.0
    if along_path:
        *ends, counts = estimator.path(known.at)
        first, second = (known.propagate(estimator.kernels(z) - origin)[0] for z in ends)
        length = float(angles(first, second) @ counts)
    half = multiplier(alpha, df, length) * np.hypot(se, bias)
    values = centre = known.values - base.values
    if curve.family.has_own_scale:  # Without events the fit runs off, and the data cannot follow.
        centre = curve.resolvable(known.anchor) - curve.resolvable(base.anchor)
    table = [values, se, np.minimum(centre - half, values), np.maximum(centre + half, values)]
    return np.where((known.at.values == base.at.values).all(axis=0), 0.0, table)


def _departure(known: Uncertainty) -> Floats:
    """How far the curve lies from the narrower fit that shows its bias."""
    pilot = known.fit.pilot
    choice, pooled = pilot.choice, pilot.choice.fits.pooled
    model = replace(choice.reference, tolerance=pilot.model.tolerance)
    narrower = make_smoother(choice.binning.sites, pooled.weights, model)
    return np.nan_to_num(
        known.anchor - narrower.smooth(pooled.site_totals[None], known.at).values[0]
    )


def subtract(first: Floats, second: Floats, same_shocks: bool) -> Floats:
    """The loadings of a difference, from each side's: (points, shocks)."""
    if not same_shocks:
        return np.hstack([first, -second])
    loadings = np.zeros((len(first), max(first.shape[1], second.shape[1])))
    loadings[:, : first.shape[1]] = first
    loadings[:, : second.shape[1]] -= second
    return loadings


def distinct_share(clusters: Sequence[Ints | None]) -> float:
    """The number of clusters over the sum of the groups' numbers: 1/2 for a paired design."""
    each = [np.unique(codes) for codes in clusters if codes is not None]
    return len(np.unique(np.concatenate(each))) / sum(map(len, each)) if each else 1.0


def welch(variances: Floats, df: Floats, distinct: float) -> Floats:
    """The degrees of freedom of a sum of variances, (parts, ...). A cluster counts only once."""
    total = variances.sum(axis=0)
    even = np.full(variances.shape, 1 / len(variances))
    shares = np.divide(variances, total, out=even, where=total > 0)
    apart = 1 / np.maximum(np.sum(np.square(shares) / df, axis=0), 1e-300)
    return np.minimum(apart, np.maximum(distinct * df.sum(axis=0), df.min(axis=0)))
