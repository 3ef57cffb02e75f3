"""From an estimate to a band's table: at each point or for the whole curve, monotone or not."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from loesskit.analysis.grid import along
from loesskit.analysis.model import FittedModel
from loesskit.analysis.prepare import find_cycle
from loesskit.analysis.smooth import FittedSmooth
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.design.table import make_frame
from loesskit.engine.space import Points
from loesskit.errors import held_warnings
from loesskit.inference.estimate import Errors, Estimate
from loesskit.inference.uncertainty import METHODS
from loesskit.settings import choice, flag, probability

COLUMNS = ("fit", "se", "lower", "upper")
# A path has so many steps, or so many for each degree of freedom.
PATH_STEPS, STEPS_PER_DEGREE = 300, 8

# Something that can be estimated at any points of a smooth.
Quantity = Callable[[Query], Estimate]
# From the half-widths of least squares, to how far a band goes below and above.
Reach = Callable[[Floats], Floats]


@dataclass(frozen=True)
class BandOptions:
    level: float = 0.95
    method: str = "corrected"
    simultaneous: bool = False
    derivative: Any = 0

    def __post_init__(self) -> None:
        probability("level", self.level)
        choice("method", self.method, METHODS)
        flag("simultaneous", self.simultaneous)

    def for_each_of(self, intervals: int) -> BandOptions:
        """Pointwise options. If these are simultaneous, the intervals share the chance of error."""
        if not self.simultaneous:
            return self
        return replace(self, level=1 - (1 - self.level) / max(intervals, 1), simultaneous=False)


class Band(NamedTuple):
    """An estimate with its standard errors, and its `limits`: (2, points)."""

    estimate: Estimate
    se: Floats
    limits: Floats

    def table(self) -> Floats:
        """The `COLUMNS`. Where the fit is all but certain, the band runs on to certainty."""
        fit, (lower, upper) = self.estimate.values, self.limits
        return np.array([fit, self.se, np.minimum(lower, fit), np.maximum(upper, fit)])

    def on_response(self, model: FittedModel) -> Floats:
        """The same, for a mean."""
        table = model.mean(self.table())
        table[1] = self.se * model.family.mean_slope(model.sample, self.estimate.centres)
        return table


def evenly(half: Floats) -> Floats:
    return np.array([half, half])


def is_textbook(model: FittedModel, options: BandOptions) -> bool:
    """Whether the intervals are R's own: classical, and with no design that needs a sandwich."""
    return options.method == "classical" and not model.smooths[0].fit.problem.is_designed


def family_reach(model: FittedModel, options: BandOptions) -> Reach:
    """The reach of the curve's own band. R's is even on the link scale."""
    if is_textbook(model, options):
        return evenly
    return lambda half: model.family.reach(model.sample, half)


def comparison_reach(model: FittedModel, options: BandOptions) -> Reach:
    """The reach of a difference between two values, which is the same on both sides."""
    return lambda half: evenly(family_reach(model, options)(half).mean(axis=0))


def pointwise(estimate: Estimate, options: BandOptions) -> Floats:
    """The table of some values that lie along no predictor."""
    return at_points(estimate, np.empty((0, len(estimate.values))), options).table()


def at_points(
    estimate: Estimate,
    x: Floats,
    options: BandOptions,
    reach: Reach = evenly,
    length: float = 0.0,
) -> Band:
    """The band at the points `x`. If it is simultaneous, it holds along a path of this `length`,
    or without one at all the points.
    """
    alpha, errors = 1 - options.level, estimate.errors(x[0] if len(x) == 1 else None)
    if options.simultaneous and not length:
        alpha /= max(1, np.unique(x[:, ~np.isnan(estimate.values)], axis=1).shape[1])
    return interval(estimate, errors, alpha, reach, length)


def interval(
    estimate: Estimate, errors: Errors, alpha: float, reach: Reach = evenly, length: float = 0.0
) -> Band:
    """An estimate's limits, given its `errors`. They miss with the chance `alpha`."""
    steps = reach(errors.half_width(alpha, length)) * [[-1], [1]]
    return Band(estimate, errors.se, estimate.centres + steps)


def along_smooths(
    smooths: Sequence[FittedSmooth],
    quantity: Quantity,
    query: Query,
    options: BandOptions,
    reach: Reach = evenly,
    is_monotone: bool = False,
) -> Band:
    """The band of a quantity that runs along one smooth, or along the same one of several groups.

    If the quantity `is_monotone` wherever that smooth is, so are its limits.
    """
    estimate, first = quantity(query), smooths[0]
    if np.isnan(estimate.values).all():
        return Band(estimate, estimate.values, evenly(estimate.values))
    with held_warnings():  # The caller did not ask for these other points.
        length = path_length(smooths, quantity, query, options)
        band = at_points(estimate, query.x, options, reach, length)
        if not (is_monotone and (monotone := first.monotone)):
            return band
        space, known = first.sample.sites.space, ~np.isnan(estimate.values)
        knots = _query_at(first, monotone.knots)
        whole = at_points(quantity(knots), knots.x, options, reach, length)
    for own, at_knots in zip(band.limits, whole.limits):
        own[known] = monotone.carry(monotone.project(at_knots), space.locate(query.x[:, known]))
    return band


def monotone_places(smooth: FittedSmooth) -> Query:
    """The points between which a monotone smooth's contrasts are taken."""
    assert smooth.monotone is not None
    return _query_at(smooth, smooth.monotone.places)


def path_length(
    smooths: Sequence[FittedSmooth], quantity: Quantity, query: Query, options: BandOptions
) -> float:
    """The length in the tube formula: zero, unless the band is simultaneous along one predictor."""
    if not options.simultaneous or len(query.x) > 1:
        return 0.0
    return quantity(_path(smooths, query)).path_length() + 1e-9


def _query_at(smooth: FittedSmooth, points: Points) -> Query:
    space = smooth.sample.sites.space
    return Query(points.values * space.divisor[:, None] + space.origin[:, None])


def _path(smooths: Sequence[FittedSmooth], query: Query) -> Query:
    """Short steps over the range that all the smooths cover, and on to any of the query beyond."""
    size = int(max(PATH_STEPS, STEPS_PER_DEGREE * sum(own.edf for own in smooths)))
    if cycle := find_cycle(smooths[0].design, smooths[0].settings):
        return Query(np.linspace(*cycle.ends, size)[None])
    x = [own.design.x[0, own.sample.order] for own in smooths]
    low, high = max(values.min() for values in x), min(values.max() for values in x)
    z = [along(np.clip(np.concatenate(x), low, high), size)]
    for end, furthest in (
        (low, np.nanmin(query.x, initial=low)),
        (high, np.nanmax(query.x, initial=high)),
    ):
        z.append(end + (furthest - end) * np.linspace(0, 1, PATH_STEPS // 10) ** 3)
    return Query(np.unique(np.concatenate(z))[None])


def band_frame(points: Mapping[str, Any], index: pd.Index | None, table: Any) -> pd.DataFrame:
    """The arrays that tell the points apart, and then the band's."""
    columns = {unclashed(name): values for name, values in points.items()}
    return make_frame(columns | dict(zip(COLUMNS, table)), index)


def unclashed(name: str) -> str:
    """A column's name beside the band's own columns."""
    return f"{name}_" if name in COLUMNS else name
