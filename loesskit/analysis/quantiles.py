"""Several quantiles of one response: kept from crossing, and read as centiles."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from loesskit.arrays import Floats, Ints
from loesskit.errors import LoessError


def sorting_order(quantiles: Sequence[float], heights: Floats) -> Ints:
    """Whose value each quantile takes so that no curves cross. Both are (quantiles, points).

    Sorting never takes the estimates further from the true quantiles (Chernozhukov, Fernández-Val
    and Galichon, 2010). Where one curve has no value, none has.
    """
    order, absent = np.argsort(heights, axis=0, kind="stable"), np.isnan(heights)
    order = np.where(absent.any(axis=0), absent.argmax(axis=0), order)
    return order[np.argsort(np.argsort(quantiles))]


def sorted_rows(quantiles: Sequence[float], heights: Sequence[pd.Series]) -> Ints:
    """The same order, as row numbers in the quantiles' tables set one below the other."""
    joined = pd.concat(heights, ignore_index=True)
    numbers = joined if joined.dtype.kind == "f" else joined.rank()  # Dates or durations.
    order = sorting_order(quantiles, numbers.to_numpy(float).reshape(len(heights), -1))
    return order * order.shape[1] + np.arange(order.shape[1])


def normal_scores(quantiles: Sequence[float], heights: Floats, y: Floats) -> Floats:
    """Where each `y` lies among the quantiles' `heights`, (quantiles, rows), on the normal scale.

    The score is linear in y between two curves, and keeps the outermost slope beyond them. Where
    several curves meet at y, it is midway between theirs.
    """
    if len(quantiles) < 2:
        raise LoessError(
            "A centile lies between the curves of at least two quantiles. Fit several, as in "
            "quantile=[0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]."
        )
    scores, heights = scipy.special.ndtri(np.sort(quantiles)), np.sort(heights, axis=0)
    last, rows = len(scores) - 1, np.arange(len(y))
    below, reached = np.sum(heights < y, axis=0), np.sum(heights <= y, axis=0)
    # An outermost slope runs to the nearest curve that is not at the same height.
    low = np.clip(np.minimum(below, np.sum(heights < heights[-1], axis=0)) - 1, 0, last - 1)
    high = np.clip(np.maximum(below, np.sum(heights <= heights[0], axis=0)), 1, last)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (y - heights[low, rows]) / (heights[high, rows] - heights[low, rows])
    between = scores[low] + share * (scores[high] - scores[low])
    met = (scores[np.minimum(below, last)] + scores[reached - 1]) / 2
    return np.where(np.isnan(heights[-1]), np.nan, np.where(reached > below, met, between))
