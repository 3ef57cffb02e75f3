"""A monotone curve's limits, for tables that are built from the ordinary curve's errors."""

from collections.abc import Callable

import numpy as np

from loesskit.analysis.fitted import Analysis
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.errors import held_warnings

# Gives the fit, its standard error and the two limits at some points: (4, points).
Tabulate = Callable[[Query], Floats]


def held_table(own: Analysis, query: Query, table: Tabulate) -> Floats:
    """The table at the query, with limits that are monotone over the data if the curve is."""
    found, space = table(query), own.sample.sites.space
    if not (monotone := own.monotone):
        return found
    knots = monotone.knots.values * space.divisor[:, None] + space.origin[:, None]
    with held_warnings():  # The caller did not ask for these points.
        whole = table(Query(knots, query.frame))
    for limits, at_knots in zip(found[2:], whole[2:]):
        held = np.interp(query.x[0], knots[0], monotone.project(at_knots), np.nan, np.nan)
        np.copyto(limits, held, where=~np.isnan(held))
    return _around_fit(found)


def held_contrast(own: Analysis, query: Query, reference: Query, table: Tabulate) -> Floats:
    """The same for a difference from the reference, whose sign a monotone curve settles."""
    found = held_table(own, query, table)
    if not own.monotone:
        return found
    side = own.monotone.sign * (query.x[0] - reference.x[0])
    found[2] = np.where(side >= 0, np.maximum(found[2], 0), found[2])
    found[3] = np.where(side <= 0, np.minimum(found[3], 0), found[3])
    return _around_fit(found)


def _around_fit(table: Floats) -> Floats:
    fit, se, lower, upper = table
    return np.array([fit, se, np.minimum(lower, fit), np.maximum(upper, fit)])
