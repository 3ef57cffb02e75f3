"""Breaks, from the caller's units to the predictor's. Those that allow no fit are refused."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from loesskit.arrays import Floats
from loesskit.design.columns import measure, tidy
from loesskit.design.frame import Design
from loesskit.errors import LoessError, count
from loesskit.settings import Settings


class Breaks(NamedTuple):
    """Their `numbers` along the caller's axis, in order, and the predictor's values just `before`
    each and at it.
    """

    numbers: Floats
    before: Floats
    at: Floats

    @property
    def cuts(self) -> tuple[float, ...]:
        """Where the sides begin along the predictor, which a transform may have reversed."""
        return tuple(np.sort(np.maximum(self.before, self.at)).tolist())


def read_breaks(design: Design, settings: Settings) -> Breaks:
    axis = design.predictors.variables[0]
    given = tidy(pd.Series(settings.breaks))
    numbers = np.unique(measure(given, "breaks", axis.scale, "Give numbers or dates."))
    with np.errstate(all="ignore"):
        at = design.predictors.place(numbers[None]).x[0]
    x = design.x[0]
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

    def shown(number: float) -> str:
        return place_text(axis.scale.restore(np.array([number]))[0])

    low, high = axis.values.min(), axis.values.max()
    for number in breaks.numbers[(breaks.numbers <= low) | (breaks.numbers > high)]:
        raise LoessError(
            f"The break at {shown(number)} has no data on one side: {axis.name} runs from "
            f"{shown(low)} to {shown(high)}. A row at a break belongs to its right."
        )
    sides = np.searchsorted(breaks.cuts, design.x[0], "right")
    sides = sides if breaks.before[0] < breaks.at[0] else len(breaks.cuts) - sides
    if (sides != breaks.numbers.searchsorted(axis.values, "right")).any():
        raise LoessError(
            f"{names[0]} mixes up the values of {axis.name} on the two sides of a break. Make it a "
            "column, and give the breaks in its units."
        )
    edges, needed = [low, *breaks.numbers, high], settings.degree + 2
    counted = np.searchsorted(breaks.cuts, x[0], "right")
    counted = counted if breaks.before[0] < breaks.at[0] else len(breaks.cuts) - counted
    for k in range(len(edges) - 1):
        own = x[0, counted == k]
        if len(own) < needed or not np.ptp(own):
            raise LoessError(
                f"From {shown(edges[k])} to {shown(edges[k + 1])}, {axis.name} has "
                f"{count(len(own), 'row')} at {count(len(np.unique(own)), 'value')}, but degree "
                f"{settings.degree} needs {needed} rows and 2 values on each side of a break. "
                "Leave out that break, or those rows."
            )
    return breaks.cuts


def place_text(place: object) -> str:
    return f"{place:.10g}" if isinstance(place, float) else str(place).removesuffix(" 00:00:00")
