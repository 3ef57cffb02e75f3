"""The points at which a curve is shown when the caller names none."""

import numpy as np

from loesskit.analysis.fitted import Analysis
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.errors import LoessError

# Points along each axis, by the number of axes. With more axes a grid is nearly all empty space.
SIDES = {1: 200, 2: 30, 3: 10}
SAMPLED_ROWS = 500
POINTS_PER_DEGREE = 6


def axes_values(analysis: Analysis) -> Floats:
    """Each axis's numbers at the rows that count, of shape (axes, rows)."""
    order = analysis.sample.order
    return np.array([axis.values.take(order) for axis in analysis.design.predictors.variables])


def along(values: Floats, size: int) -> Floats:
    """About `size` points over the values' range: half evenly spaced, half following the data."""
    low, high = values.min(), values.max()
    some = np.r_[low, values[:: -(-len(values) // 100_000)], high]
    distinct, counts = np.unique(some, return_counts=True)
    rank = np.cumsum(counts) - counts / 2
    share = (rank - rank[0]) / (np.ptp(rank) or 1) + (distinct - low) / (high - low or 1)
    return np.unique(np.r_[low, np.interp(np.linspace(0, 2, size)[1:-1], share, distinct), high])


def default_grid(analysis: Analysis) -> Query:
    return _grid(analysis, axes_values(analysis))


def shared_grid(first: Analysis, second: Analysis) -> Query:
    """A grid over the range that two fits have in common."""
    a, b = axes_values(first), axes_values(second)
    low = np.maximum(a.min(axis=1), b.min(axis=1))[:, None]
    high = np.minimum(a.max(axis=1), b.max(axis=1))[:, None]
    if np.any(low > high):
        raise LoessError("The two groups' predictors do not overlap, so no point compares them.")
    return _grid(first, np.clip(np.hstack([a, b]), low, high))


def _grid(analysis: Analysis, values: Floats) -> Query:
    if len(values) == 1:
        # A rich curve needs more points to be drawn smoothly.
        problem = analysis.fit.problem
        share = max(problem.share(analysis.fit.size), 1 / len(problem.sample))
        size = np.clip(POINTS_PER_DEGREE * len(problem.terms) / share, SIDES[1], 20_000)
        numbers = along(values[0], int(size))[None]
    elif len(values) in SIDES:
        mesh = np.meshgrid(*(along(axis, SIDES[len(values)]) for axis in values), indexing="ij")
        numbers = np.reshape(mesh, (len(values), -1))
    else:
        numbers = values[:, :: -(-values.shape[1] // SAMPLED_ROWS)]
    return defined(analysis, numbers)


def defined(analysis: Analysis, numbers: Floats) -> Query:
    """The points at these numbers, less any at which a transform such as 1/x has no value."""
    predictors = analysis.design.predictors
    query = predictors.place(numbers)
    known = ~np.isnan(query.x).any(axis=0)
    return query if known.all() else predictors.place(numbers[:, known])
