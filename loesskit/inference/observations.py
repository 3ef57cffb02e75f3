"""Where a new row may fall: the local variance, with the shape of the residuals."""

from dataclasses import replace

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.space import Points
from loesskit.fitting.problem import Problem
from loesskit.inference.multipliers import multiplier
from loesskit.linear.binning import Binning
from loesskit.noise.independent import Noise, precision
from loesskit.noise.variance import Variance, measure_variance

# The residuals' own quantiles count as much as the normal one at this many rows beyond them.
TAIL_ROWS = 1.0


def new_row_limits(
    problem: Problem, noise: Noise, errors: Floats, at: Points, weights: Floats | None, level: float
) -> Floats:
    """How far below and above the true curve a new row may lie: (2, points).

    `errors` are the response's own residuals, outliers and all, corrected for their leverage.
    """
    sample, residuals, tail = problem.sample, noise.residuals, (1 - level) / 2
    errors = errors / np.sqrt(1 / precision(sample, residuals.power) + residuals.shared)
    if not problem.family.pools:
        residuals = replace(residuals, variance=_spread_of(errors, residuals.binning))
        noise = replace(noise, residuals=residuals)
    variance = residuals.variance.values[residuals.binning.of_rows]
    own = np.quantile(errors / np.sqrt(variance), [tail, 1 - tail], method="weibull") * [-1, 1]
    df = 1 / residuals.binning.carry(1 / residuals.variance.df + 1e-12, at)
    normal, trust = multiplier(2 * tail, np.inf), 1 / (1 + TAIL_ROWS / (tail * len(sample)))
    quantiles = normal + trust * (np.maximum(own, 0) - normal)

    typical = float(np.exp(np.log(sample.weights).mean()))
    if weights is None and problem.settings.weight_type == "precision":
        weights = np.ones(1)
    share = 1.0 if weights is None else weights / (sample.unit * typical)
    deviation = np.sqrt(noise.row_variance(at, typical * share**residuals.power))
    return quantiles[:, None] * deviation * multiplier(2 * tail, np.maximum(df, 3)) / normal


def _spread_of(errors: Floats, binning: Binning) -> Variance:
    """The variance as the mean absolute error implies it, on which outliers have less pull."""
    size = np.abs(errors)
    scale = size.mean() + 1e-150
    first, second = binning.total(np.array([size / scale + 1e-30, np.square(size / scale)]))
    values, df = measure_variance(binning, first, second, binning.sites.row_counts)
    return Variance(np.pi / 2 * np.square(scale * values) + 1e-290, df)
