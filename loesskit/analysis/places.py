"""Places on a curve, with intervals: where it is highest or lowest, and where it passes a value."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions, unclashed
from loesskit.analysis.breaks import read_breaks
from loesskit.analysis.curves import Along
from loesskit.analysis.grid import default_grid, defined, shown_cycle
from loesskit.analysis.model import FittedModel
from loesskit.analysis.tables import by_level
from loesskit.arrays import Floats
from loesskit.design.columns import measure, tidy
from loesskit.design.predictors import Query
from loesskit.design.times import Scale
from loesskit.errors import LoessError, warning_once
from loesskit.progress import long_job

# A stretch of the grid that matters is cut into so many steps.
FINE_STEPS = 60
# So many random curves are drawn, at no more than so many of the grid's highest points.
CURVES, CANDIDATES = 4000, 600
# A curve that is within this share of its own size from a value is on neither side of it.
ROUNDED = 1e-11


class Line:
    """A curve of one variable as it is plotted: adjusted, or else compared with a reference."""

    def __init__(self, along: Along, reference: Any, within: Any) -> None:
        self.along, model, smooth = along, along.model, along.smooth
        self.variable, *others = smooth.design.predictors.variables
        if others:
            raise LoessError(
                f"{smooth.design.predictors.names} make a surface, whose peaks and crossings have "
                "no interval along one axis. Search the table of confidence_band() instead."
            )
        if along.term and reference is not None:
            raise LoessError("A derivative is the same against any reference. Leave that out.")
        is_compared = reference is not None or model.usual_reference(along.position) is not None
        self.base = along.reference(reference) if is_compared and not along.term else None
        self.grid = self.variable.at(default_grid(smooth))
        self.period = float(np.ptp(self.grid)) if shown_cycle(smooth) else 0.0
        if within is not None:
            self.grid, self.period = self._cut(within), 0.0

    def _cut(self, within: Any) -> Floats:
        """The grid between two limits."""
        if np.ndim(within) != 1 or len(within) != 2:
            raise LoessError(f"within must be a pair, as in (20, 50), but it is {within!r}.")
        scale, ends = self.variable.scale, self.grid[[0, -1]]
        for k, given in enumerate(within):
            if given is not None:
                ends[k] = measure(tidy(pd.Series([given])), "within", scale, "Give numbers.")[0]
        low, high = ends.clip(*self.grid[[0, -1]])
        if not low < high:
            raise LoessError(f"within={within!r} holds none of the range of {self.variable.name}.")
        return np.union1d(self.grid.clip(low, high), np.linspace(low, high, FINE_STEPS))

    @property
    def scale(self) -> Scale:
        """That of the curve's height."""
        design = self.along.model.design
        if self.along.term or design.smooths[self.along.position].is_coefficient:
            return Scale()
        return design.response_scale.differences if self.base else design.response_scale

    def extreme(self, sign: int) -> pd.DataFrame:
        """The limits are quantiles of the same place on random curves, drawn from the errors."""
        grid, (place, limits) = self.grid, self._peak(self.grid, sign)
        marks = np.r_[limits, place]
        if self.period:
            marks = np.r_[marks - self.period, marks, marks + self.period]
        near = grid.take(np.add.outer([-1, 1], grid.searchsorted(marks)), mode="clip")
        place, limits = self._peak(
            np.union1d(grid, np.linspace(near[0], near[1], FINE_STEPS)), sign
        )
        fit = self.scale.restore(self._table(np.array([place]))[1][0])
        return self._frame(np.array([place]), *limits[:, None], fit=fit)

    def crossings(self, value: Any) -> pd.DataFrame:
        """An interval is the stretch around its crossing in which the band holds the value."""
        if np.ndim(value) or pd.isna(value):
            raise LoessError(f"value must be one height of the curve, but it is {value!r}.")
        level = measure(tidy(pd.Series([value])), "value", self.scale, "Give a number.")[0]
        grid, table = self._table(self.grid)
        steps = np.flatnonzero(np.diff(np.sign(table - level)).any(axis=0))
        fine = np.linspace(grid[steps], grid[steps + 1], 2 + 10 * FINE_STEPS // (len(steps) + 10))
        grid, table = self._table(np.union1d(grid, fine))
        (places, signs), *limits = (_roots(grid, row, level) for row in table)
        ends = np.concatenate([own for own, _ in limits])
        ends = np.sort(np.r_[-np.inf, ends - self.period, ends, ends + self.period, np.inf])
        lower, upper = ends[ends.searchsorted(places, "right") - 1], ends[ends.searchsorted(places)]
        found = (self._onto_breaks(grid, own) for own in (places, lower, upper))
        return self._frame(*found, rising=signs > 0)

    def _onto_breaks(self, grid: Floats, places: Floats) -> Floats:
        """What lies between a break and the grid's last point before it is the step itself."""
        design, settings = self.along.smooth.design, self.along.smooth.settings
        for place in read_breaks(design, settings).numbers if settings.breaks else ():
            before = grid[max(grid.searchsorted(place) - 1, 0)]
            places = np.where((before < places) & (places < place), place, places)
        return places

    def _query(self, numbers: Floats) -> Query:
        return defined(self.along.smooth, numbers[None])

    def _table(self, numbers: Floats) -> tuple[Floats, Floats]:
        """Those of the numbers at which the curve has a value; and that value with its limits."""
        query = self._query(numbers)
        table = self.along.contrast(query, self.base) if self.base else self.along.table(query)
        known = ~np.isnan(table[0])
        return self.variable.at(query)[known], table[[0, 2, 3]][:, known]

    def _peak(self, grid: Floats, sign: int) -> tuple[float, Floats]:
        """The best of these points, and its limits. On a cycle they are measured from it."""
        query = self._query(grid)
        estimate, grid = self.along.effect(query).times(sign), self.variable.at(query)
        best = np.argsort(-estimate.values)[: min(CANDIDATES, np.sum(~np.isnan(estimate.values)))]
        best, alpha = np.sort(best), 1 - self.along.options.level
        places = tied = grid[estimate.values == estimate.values[best].max()]
        place = tied[-1] if tied[-1] == grid[-1] and not self.period else tied[0]
        # A monotone curve is known to have its extremes at the ends.
        if self.along.term or not self.along.smooth.monotone:
            places = grid[best[estimate.take(best).draws(CURVES, alpha).argmax(axis=1)]]
        if period := self.period:
            places, tied = (
                place + (own - place + period / 2) % period - period / 2 for own in (places, tied)
            )
        held = np.r_[tied, np.quantile(places, [alpha / 2, 1 - alpha / 2], method="nearest")]
        return place, np.array([held.min(), held.max()])

    def _frame(self, places: Floats, lower: Floats, upper: Floats, **others: Any) -> pd.DataFrame:
        """On a cycle a limit may pass the join, so that it stays on its own side of the place."""
        first, last = self.grid[[0, -1]]
        if self.period:
            first, last = places - self.period / 2, places + self.period / 2
        at_edge = ((lower <= first) | (upper >= last)) & (not self.period)
        numbers = places, np.maximum(lower, first), np.minimum(upper, last)
        names = unclashed(self.variable.name), "lower", "upper"
        found = dict(zip(names, map(self.variable.scale.restore, numbers)))
        return pd.DataFrame(found | others | {"at_edge": at_edge})


def find_places(
    model: FittedModel,
    term: Any,
    options: BandOptions,
    reference: Any,
    within: Any,
    find: Callable[[Line], pd.DataFrame],
) -> pd.DataFrame:
    """What is found on a smooth's curve, or on that of each of its levels."""
    curves = model.curves(term or model.named_by(reference), "The search for a place")
    with warning_once(), long_job("Band", model.settings.progress):
        return by_level(
            model, curves, None, options, lambda own, _: find(Line(own, reference, within))
        )


def _roots(x: Floats, y: Floats, level: float) -> tuple[Floats, Floats]:
    """Where the line through these points passes the level, and on which side it then is."""
    clear = np.abs(y - level) > ROUNDED * np.quantile(np.abs(y), 0.75)
    x, y = x[clear], y[clear] - level
    k = np.flatnonzero(np.diff(np.sign(y)))
    return x[k] + (x[k + 1] - x[k]) * y[k] / (y[k] - y[k + 1]), np.sign(y[k + 1])
