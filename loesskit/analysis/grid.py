"""The points at which a curve is shown when the caller names none."""

import numpy as np

from loesskit.analysis.breaks import read_breaks
from loesskit.analysis.prepare import find_cycles
from loesskit.analysis.smooth import FittedSmooth
from loesskit.arrays import Floats
from loesskit.design.cycles import Cycle
from loesskit.design.predictors import Query
from loesskit.errors import LoessError

# Points along each axis, by the number of axes. With more axes a grid is nearly all empty space.
SIDES = {1: 200, 2: 30, 3: 10}
SHOWN_ROWS, RANKED_ROWS = 500, 5000
POINTS_PER_DEGREE = 6
# A break's left side is shown this share of a step before it, which dates and transforms resolve.
JUST_BEFORE = 1e-4


def shown_cycles(smooth: FittedSmooth) -> dict[int, Cycle]:
    """The fit's cycles by axis, if the axes are the predictors, so that rows can be folded."""
    predictors = smooth.design.predictors
    is_axis = [axis.name for axis in predictors.variables] == predictors.names
    return find_cycles(smooth.design, smooth.settings) if is_axis else {}


def shown_cycle(smooth: FittedSmooth) -> Cycle | None:
    """The same for a curve along one predictor."""
    return shown_cycles(smooth).get(0) if len(smooth.design.x) == 1 else None


def axes_values(smooth: FittedSmooth) -> Floats:
    """Each axis's numbers at the rows that count, of shape (axes, rows)."""
    order = smooth.sample.order
    values = np.array([axis.values.take(order) for axis in smooth.design.predictors.variables])
    for axis, cycle in shown_cycles(smooth).items():
        values[axis] = cycle.shown(smooth.design.x[axis].take(order))
    return values


def along(values: Floats, size: int, logarithmic: bool = False) -> Floats:
    """About `size` points over the values' range: half evenly spaced, half following the data."""
    low, high = values.min(), values.max()
    some = np.concatenate([[low, high], values[:: -(-len(values) // RANKED_ROWS)]])
    distinct, counts = np.unique(np.log(some) if logarithmic else some, return_counts=True)
    rank, distance = np.cumsum(counts) - counts / 2, distinct - distinct[0]
    share = (rank - rank[0]) / (rank[-1] - rank[0] or 1) + distance / (distance[-1] or 1)
    between = np.interp(np.linspace(0, 2, size)[1:-1], share, distinct)
    between = np.clip(np.exp(between), low, high) if logarithmic else between
    return np.unique(np.concatenate([[low, high], between]))


def default_grid(smooth: FittedSmooth) -> Query:
    if cycle := shown_cycle(smooth):
        return defined(smooth, np.linspace(*cycle.ends, _curve_points(smooth))[None])
    return _grid(smooth, axes_values(smooth))


def shared_grid(first: FittedSmooth, second: FittedSmooth) -> Query:
    """A grid over the range that two fits have in common."""
    if shown_cycle(first):
        return default_grid(first)
    a, b = axes_values(first), axes_values(second)
    low = np.maximum(a.min(axis=1), b.min(axis=1))[:, None]
    high = np.minimum(a.max(axis=1), b.max(axis=1))[:, None]
    if np.any(low > high):
        raise LoessError("The two groups' predictors do not overlap, so no point compares them.")
    return _grid(first, np.clip(np.hstack([a, b]), low, high))


def _grid(smooth: FittedSmooth, values: Floats) -> Query:
    logs = [_is_logarithmic(smooth, axis) for axis in range(len(values))]
    if len(values) == 1:
        numbers = along(values[0], _curve_points(smooth), logs[0])
        return defined(smooth, _with_breaks(smooth, numbers)[None])
    if len(values) not in SIDES:
        return defined(smooth, values[:, :: -(-values.shape[1] // SHOWN_ROWS)])
    ticks = (along(axis, SIDES[len(values)], log) for axis, log in zip(values, logs))
    numbers = np.reshape(np.meshgrid(*ticks, indexing="ij"), (len(values), -1))
    x = smooth.design.predictors.place(numbers).x
    known = np.flatnonzero(~np.isnan(x).any(axis=0))
    near = smooth.support.near(smooth.sample.sites.space.locate(x[:, known]))
    return defined(smooth, numbers[:, known[near]] if near.any() else values[:, :SHOWN_ROWS])


def _with_breaks(smooth: FittedSmooth, numbers: Floats) -> Floats:
    """The grid, with each break that is within it and a point just before that."""
    if not smooth.settings.breaks:
        return numbers
    places = read_breaks(smooth.design, smooth.settings).numbers
    places = places[(numbers[0] < places) & (places <= numbers[-1])]
    before = places - JUST_BEFORE * (places - numbers[numbers.searchsorted(places) - 1])
    return np.union1d(numbers, [places, np.minimum(before, np.nextafter(places, -np.inf))])


def _curve_points(smooth: FittedSmooth) -> int:
    """A rich curve needs more points to be drawn smoothly."""
    return int(np.clip(POINTS_PER_DEGREE * smooth.edf, SIDES[1], 20_000))


def _is_logarithmic(smooth: FittedSmooth, axis: int) -> bool:
    """Whether the fit is in the logarithm of this axis' column."""
    predictors = smooth.design.predictors
    if (
        len(predictors.variables) != len(predictors.x)
        or predictors.variables[axis].name == predictors.names[axis]
    ):
        return False
    column, x = predictors.variables[axis].values, predictors.x[axis]
    if column.min() <= 0 or not np.ptp(column):
        return False
    return bool(abs(np.corrcoef(np.log(column), x)[0, 1]) > abs(np.corrcoef(column, x)[0, 1]))


def defined(smooth: FittedSmooth, numbers: Floats) -> Query:
    """The points at these numbers, less any at which a transform such as 1/x has no value."""
    predictors = smooth.design.predictors
    query = predictors.place(numbers)
    known = ~np.isnan(query.x).any(axis=0)
    return query if known.all() else predictors.place(numbers[:, known])
