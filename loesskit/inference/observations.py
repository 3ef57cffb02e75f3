"""Where a new row may fall: the local variance, with the shape of the residuals or the family."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.likelihood import LINK_LIMIT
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


class Observed(NamedTuple):
    """A fit's rows in the response's units. A variance is in inverse proportion to `precision`."""

    y: Floats
    means: Floats
    leverage: Floats
    precision: Floats


def family_limits(
    family: Any, seen: Observed, means: Floats, reach: Floats, precision: Floats, level: float
) -> Floats:
    """The limits of new rows under a log link, whose `means` have a band of this `reach`.

    The row's own scatter and the curve's error share the way out in the ratio of their variances,
    which would be exact if both were normal.
    """
    from scipy.special import ndtr

    unit = float(seen.means.mean())
    linear, square = _variance_law(seen._replace(y=seen.y / unit, means=seen.means / unit))

    def relative(mean: Floats) -> Floats:
        return (linear * unit / mean + square) / precision

    own = multiplier(1 - level, max(len(seen.y) - float(seen.leverage.sum()), 1.0))
    scatter, sides = own * np.sqrt(relative(means)), np.array([[-1], [1]])
    whole = np.hypot(scatter, reach) + 1e-300
    moved = means * np.exp(np.clip(sides * reach * reach / whole, -LINK_LIMIT, LINK_LIMIT))
    shares = ndtr(sides * own * scatter / whole)
    return family.row_quantile(shares, moved, relative(moved) * moved * moved, seen.y)


def _variance_law(seen: Observed) -> Floats:
    """The a and b of a variance a·mean + b·mean², as quasi-Poisson, negative binomial and gamma
    rows all have. They are fitted to the squared residuals by reweighted least squares.
    """
    from scipy.optimize import nnls

    y, means, leverage, precision = seen
    squares = np.square(y - means) / (1 - np.minimum(leverage, 0.8))
    terms, law = np.array([means, means * means]) / precision, np.full(2, 0.5)
    for _ in range(3):
        variance = (law + 1e-30) @ terms
        # A square varies more where the row is skewed, as it is if its mean is small.
        deviation = variance * np.sqrt(2 + variance / (means * means))
        weights = deviation.min() / deviation
        weights /= np.abs(terms * weights).max()
        law = nnls((terms * weights).T, squares * weights)[0]
    return law


def _spread_of(errors: Floats, binning: Binning) -> Variance:
    """The variance as the mean absolute error implies it, on which outliers have less pull."""
    size = np.abs(errors)
    scale = size.mean() + 1e-150
    first, second = binning.total(np.array([size / scale + 1e-30, np.square(size / scale)]))
    values, df = measure_variance(binning, first, second, binning.sites.row_counts)
    return Variance(np.pi / 2 * np.square(scale * values) + 1e-290, df)
