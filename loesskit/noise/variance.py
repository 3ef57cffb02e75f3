"""The variance as a smooth function of the predictors, which is constant unless the data object."""

from typing import NamedTuple

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, soft_minimum
from loesskit.linear.binning import Binning

# The kernel's widths, as multiples of the binning's `zone_width`. The last makes it constant.
WIDTHS = np.append(np.geomspace(0.1, 1.4, 4), 1e3)


class Variance(NamedTuple):
    """At each bin: the variance of an error of weight one, and that estimate's freedom."""

    values: Floats
    df: Floats


def residual_variance(
    binning: Binning,
    squares: Floats,
    spent: Floats,
    floor: Floats | float,
    reliability: Floats | None = None,
) -> Variance:
    """From the squared residuals, (responses, rows), which are overwritten.

    The fit has `spent` so many degrees of freedom in each bin. The variance is at least `floor`,
    and each row counts by its `reliability`.
    """
    scale = squares.sum(axis=-1, keepdims=True) / squares.shape[-1] + floor
    squares /= scale
    rows = binning.sites.row_counts
    counted = squares if reliability is None else squares * reliability
    df = rows if reliability is None else binning.total(reliability)
    sums = binning.total(counted) + 1e-30 * df, binning.total(counted * squares)
    values, df = measure_variance(binning, *sums, df * np.maximum(1 - spent / rows, 0.2))
    return Variance(values * scale + floor, df)


def measure_variance(binning: Binning, squares: Floats, fourths: Floats, df: Floats) -> Variance:
    """From each bin's sums of squared residuals and of their squares, and its degrees of freedom.

    The estimate blends kernel means of several widths by their penalised likelihood. All three
    arrays are (bins,), or (responses, bins).
    """
    zones, shape = binning.zones, squares.shape
    squares, fourths, df = (zones.total(v.reshape(-1, shape[-1])) for v in (squares, fourths, df))
    total_df = df.sum(axis=1, keepdims=True)
    squares = squares + 1e-9 * df * squares.sum(axis=1, keepdims=True) / total_df
    widths = (WIDTHS * binning.zone_width)[:, None, None]
    kernels = np.multiply(binning.zone_gaps.T, -0.5 / widths**2, order="C")
    np.exp(np.maximum(kernels, -200, out=kernels), out=kernels)
    sizes = zones.sizes(len(binning))
    held = df @ kernels  # (widths, responses, bins), from kernels of (widths, zones, bins)
    means = squares @ kernels / held

    at_zones = zones.total(means) / sizes
    # Heavy tails make a squared residual less telling than a normal one.
    kurtosis = (fourths / at_zones[-2] ** 2).sum(axis=1, keepdims=True) / total_df
    tails = np.maximum(1.0, (kurtosis - 1) / 2)
    own_kernel = kernels[:, np.arange(len(sizes)).repeat(sizes), np.arange(len(binning))]
    own = zones.total(own_kernel[:, None] / held) / sizes
    scores = (df * np.log(at_zones) + squares / at_zones) / tails + tuning.EVIDENCE * own * df
    shares = soft_minimum(scores.sum(axis=2, keepdims=True), tuning.EVIDENCE)

    # A kernel mean spills a loud stretch into a quiet one. Smoothing the ratios takes that back.
    values, scales = (shares * means).sum(axis=0), shares / held
    values *= (scales * (squares * sizes / zones.total(values) @ kernels)).sum(axis=0)
    blended = np.einsum("wrb,wzb->rzb", scales, kernels)
    freedom = 1 / (tails * (df[:, None] @ np.square(blended, out=blended))[:, 0])
    # With a few events or one wild row, it would be near zero, and a band all but endless.
    freedom = np.hypot(freedom, tuning.LEAST_DF)
    return Variance(values.reshape(shape), freedom.reshape(shape))
