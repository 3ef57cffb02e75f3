"""Residuals as a series, in the order of the (first) predictor."""

import numpy as np

from loesskit.arrays import Floats
from loesskit.fitting.linear import LinearFit


def site_residuals(linear: LinearFit) -> Floats:
    """One residual for each site, scaled to equal variance, so that tied rows need no order."""
    weights = linear.surface.weights
    return (linear.totals[0] / weights - linear.estimates.values[0]) * np.sqrt(weights)


def autocorrelation(series: Floats, lag: int) -> float:
    """The correlation about zero at a lag, pooled over any leading axes."""
    squares = float(np.sum(np.square(series)))
    return float(np.sum(series[..., lag:] * series[..., :-lag])) / squares if squares else 0.0
