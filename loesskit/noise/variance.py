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


def measure_variance(binning: Binning, squares: Floats, fourths: Floats, df: Floats) -> Variance:
    """From each bin's sums of squared residuals and of their squares, and its degrees of freedom.

    The estimate blends kernel means of several widths by their penalised likelihood.
    """
    zones = binning.zones
    squares, fourths, df = zones.total(np.array([squares, fourths, df]))
    squares = squares + 1e-9 * df * squares.sum() / df.sum()
    widths = (WIDTHS * binning.zone_width)[:, None, None]
    kernels = np.exp(np.maximum(binning.zone_gaps * (-0.5 / widths**2), -200))
    kernels /= (kernels @ df)[:, :, None]  # (widths, bins, zones)
    at_zones = kernels[:, (zones.starts + np.append(zones.starts[1:], len(binning)) - 1) // 2]

    means = at_zones @ squares
    # Heavy tails make a squared residual less telling than a normal one.
    tails = max(1.0, (float(np.sum(fourths / means[-2] ** 2) / df.sum()) - 1.6) / 1.8)
    fit = (df * np.log(means) + squares / means).sum(axis=1)
    scores = fit / tails + PRICE * np.einsum("wzz->wz", at_zones) @ df
    shares = soft_minimum(scores, TEMPERATURE)
    kernel = (shares @ kernels.reshape(len(shares), -1)).reshape(kernels.shape[1:])
    # A kernel mean spills a loud stretch into a quiet one. Smoothing the ratios takes that back.
    values = (kernel @ squares) * (kernel @ (squares / (shares @ means)))
    return Variance(values, 1 / (np.square(kernel) @ df * tails))
