"""The variance as a smooth function of the predictors, which is constant unless the data object."""

from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, soft_minimum
from loesskit.linear.binning import Binning

# The kernel's widths, as multiples of the binning's `zone_width`. The last makes it constant.
WIDTHS = np.array([0.1, 0.25, 0.6, 1.4, 1e3])
# The price of a degree of freedom in −2 log likelihood, and how softly the best width wins.
PRICE, TEMPERATURE = 3.5, 3.0


class Variance(NamedTuple):
    """At each bin: the variance of an error of weight one, and that estimate's freedom."""

    values: Floats
    df: Floats


def residual_variance(
    binning: Binning,
    squares: Floats,
    spent: Floats,
    floor: Floats | float,
    credence: Floats | None = None,
) -> Variance:
    """From the squared residuals, (rows,) or (responses, rows), which are overwritten.

    The fit has `spent` so many degrees of freedom in each bin. The variance is at least `floor`,
    and each row counts by its `credence`.
    """
    scale = squares.mean(axis=-1, keepdims=True) + floor
    squares /= scale
    rows = binning.sites.row_counts
    counted = squares if credence is None else squares * credence
    df = rows if credence is None else binning.total(credence)
    sums = binning.total(counted) + 1e-30 * df, binning.total(counted * squares)
    values, df = measure_variance(binning, *sums, df * np.maximum(1 - 1.1 * spent / rows, 0.2))
    return Variance(values * scale + floor, df)


def measure_variance(binning: Binning, squares: Floats, fourths: Floats, df: Floats) -> Variance:
    """From each bin's sums of squared residuals and of their squares, and its degrees of freedom.

    The estimate blends kernel means of several widths by their penalised likelihood. The sums
    are (bins,), or (responses, bins) for several responses with the same `df`.
    """
    zones = binning.zones
    squares, fourths, df = map(zones.total, (squares, fourths, df))
    squares = squares + 1e-9 * df * squares.sum(axis=-1, keepdims=True) / df.sum()
    widths = (WIDTHS * binning.zone_width)[:, None, None]
    kernels = np.exp(np.maximum(binning.zone_gaps * (-0.5 / widths**2), -200))
    kernels /= (kernels @ df)[:, :, None]  # (widths, bins, zones)
    at_zones = kernels[:, (zones.starts + np.append(zones.starts[1:], len(binning)) - 1) // 2]

    means = squares @ at_zones.swapaxes(1, 2)  # (widths, ..., zones)
    # Heavy tails make a squared residual less telling than a normal one.
    tails = np.maximum(1.0, ((fourths / means[-2] ** 2).sum(axis=-1) / df.sum() - 1.6) / 1.8)
    fit = (df * np.log(means) + squares / means).sum(axis=-1) / tails
    scores = (fit.T + PRICE * np.einsum("wzz->wz", at_zones) @ df).T
    shares = soft_minimum(scores, TEMPERATURE)

    def blend(by_width: Floats) -> Floats:
        return np.einsum("w...,w...b->...b", shares, by_width)

    # A kernel mean spills a loud stretch into a quiet one. Smoothing the ratios takes that back.
    across = kernels.swapaxes(1, 2)
    values = blend(squares @ across) * blend((squares / blend(means)) @ across)
    overlaps = (kernels * df).swapaxes(0, 1) @ kernels.transpose(1, 2, 0)  # (bins, widths, widths)
    pairs = (shares[:, None] * shares * tails).reshape(-1, *shares.shape[1:])
    return Variance(values, 1 / (pairs.T @ overlaps.reshape(len(binning), -1).T))
