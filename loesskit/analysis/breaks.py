"""Breaks, from the caller's units to the predictor's. Those that allow no fit are refused."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from loesskit.arrays import Floats, Ints
from loesskit.design.columns import measure, tidy
from loesskit.design.frame import Design
from loesskit.design.predictors import Variable
from loesskit.errors import LoessError, count
from loesskit.settings import Settings


class Breaks(NamedTuple):
    """Their `numbers` along the caller's axis, in order, and the predictor's values just `before`
    each and `at` it. A transform may have reversed those.
    """

    numbers: Floats
    before: Floats
    at: Floats

    @property
    def cuts(self) -> tuple[float, ...]:
        """Where the sides begin along the predictor."""
        return tuple(np.sort(np.maximum(self.before, self.at)).tolist())

    def side(self, x: Floats) -> Ints:
        """That of each of the predictor's values, counted along the caller's axis."""
        sides = np.searchsorted(self.cuts, x, "right")
        return sides if self.before[0] < self.at[0] else len(self.numbers) - sides


def read_breaks(design: Design, settings: Settings) -> Breaks:
    axis, x, given = design.predictors.variables[0], design.x[0], tidy(pd.Series(settings.breaks))
    if given.isna().any() or given.isin([-np.inf, np.inf]).any():
        raise LoessError(f"Each of the breaks must be a finite value, but they are {[*given]}.")
    numbers = np.unique(measure(given, "breaks", axis.scale, "Give numbers or dates."))
    with np.errstate(all="ignore"):
        at = design.predictors.place(numbers[None]).x[0]
    rises = x[axis.values.argmax()] > x[axis.values.argmin()]
    return Breaks(numbers, np.nextafter(at, -np.inf if rises else np.inf), at)


def checked_cuts(design: Design, settings: Settings, x: Floats) -> tuple[float, ...]:
    """The cuts, if each side has enough of the rows `x` that count."""
    names = design.predictors.names
    if len(names) > 1:
        raise LoessError(
            f"breaks= is for a curve along one predictor, but {names} make a surface. Add their "
            f"effects, as in lo({names[0]}, breaks=[...]) + lo({names[1]})."
        )
    breaks, axis = read_breaks(design, settings), design.predictors.variables[0]
    edges = np.r_[axis.values.min(), breaks.numbers, axis.values.max()]
    low, *places, high = texts = _texts(axis, edges)
    if len(outside := np.flatnonzero((edges[1:-1] <= edges[0]) | (edges[1:-1] > edges[-1]))):
        raise LoessError(
            f"The break at {places[outside[0]]} has no data on one side: {axis.name} runs from "
            f"{low} to {high}, and a row at a break belongs to its right."
        )
    if (breaks.side(design.x[0]) != breaks.numbers.searchsorted(axis.values, "right")).any():
        raise LoessError(
            f"{names[0]} mixes up the values of {axis.name} on the two sides of a break. Make it a "
            "column, and give the breaks in its units."
        )
    sides, needed = breaks.side(x[0]), settings.degree + 2
    for k in range(len(places) + 1):
        if len(own := x[0, sides == k]) < needed or not np.ptp(own):
            raise LoessError(
                f"From {texts[k]} to {texts[k + 1]}, {axis.name} has {count(len(own), 'row')} at "
                f"{count(len(np.unique(own)), 'value')}, but degree {settings.degree} needs "
                f"{needed} rows and 2 values on each side of a break. Leave out that break, or "
                "those rows."
            )
    return breaks.cuts


def places_text(design: Design, settings: Settings) -> list[str]:
    """Each break, in words. There may be none."""
    if not settings.breaks:
        return []
    return _texts(design.predictors.variables[0], read_breaks(design, settings).numbers)


def _texts(axis: Variable, numbers: Floats) -> list[str]:
    if not axis.scale.is_time:
        return [f"{number:.10g}" for number in numbers]
    return [str(time).removesuffix(" 00:00:00") for time in axis.scale.restore(numbers)]
