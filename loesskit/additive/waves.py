"""Shapes for a smooth that are fixed before the response is seen.

They open the search, keep the smooths' bias out of the coefficients, and carry the tests.
"""

from functools import reduce
from itertools import combinations_with_replacement
from math import hypot

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.sites import Sites

# The most waves along a line, and their highest order on a surface.
WAVES, SURFACE_ORDER = 12, 4
# Ranks are smoothed through so many quantiles.
ANCHORS = 12


def waves(cells: Sites, most: float) -> tuple[Floats, Floats]:
    """About the `most` shapes, (cells, shapes), and the order of each.

    They are straight lines, of order zero, and then polynomials in the predictors' ranks.
    """
    values, counts = cells.points.values, cells.row_counts
    if period := cells.space.period:
        orders = np.arange(1, WAVES // 2 + 1)
        angles = np.outer(values[0] * (2 * np.pi / period), orders)
        return np.hstack([np.cos(angles), np.sin(angles)]), 2.0 * np.tile(orders, 2) - 0.5
    highest = WAVES if len(values) == 1 else max(1, SURFACE_ORDER + 2 - len(values))
    highest, sizes = min(highest, len(cells) - 1), np.sqrt(np.arange(highest + 1) + 0.5)
    powers = [
        np.polynomial.legendre.legvander(_ranks(row, counts), highest).T
        * sizes[: highest + 1, None]
        for row in values
    ]
    lines = values - (values @ counts / counts.sum())[:, None]
    columns, found = list(lines / np.abs(lines).max(axis=1, keepdims=True)), [0.0] * len(values)
    for place in cells.space.breaks:  # A step and a kink, which are all but free.
        after = values[0] >= place
        columns += [1.0 * after, after * (values[0] - place) / (values[0].max() - place)]
        found += [0.5, 0.5]
    for order in range(1, highest + 1):
        for term in combinations_with_replacement(range(len(values)), order):
            each = [term.count(j) for j in range(len(values))]
            columns.append(reduce(np.multiply, (own[k] for own, k in zip(powers, each))))
            found.append(hypot(*each) * len(values))
        if len(columns) > most + len(values):
            break
    return np.transpose(columns), np.array(found)


def _ranks(values: Floats, counts: Floats) -> Floats:
    """From −1 to 1. Plain ranks would make a smooth curve of the values rough."""
    order = np.argsort(values, kind="stable")
    middles = (np.cumsum(counts[order]) - 0.5) / counts.sum()
    ends = np.column_stack([middles - (counts[order] - 1) / counts.sum(), middles]).ravel()
    levels = (np.arange(ANCHORS) + 0.5) / ANCHORS
    low, anchors, high = np.interp(
        np.add.outer([-0.2, 0, 0.2], levels), ends, values[order].repeat(2)
    )
    widths = high - low + 1e-4 * (np.ptp(anchors) or np.ptp(values)) + 1e-300
    steps = ((values - anchors[:, None]) / widths[:, None]).clip(-1e100, 1e100)
    ranks = (steps / np.sqrt(0.7**2 + steps * steps)).sum(axis=0)
    return 2 * (ranks - ranks.min()) / (np.ptp(ranks) or 1) - 1
