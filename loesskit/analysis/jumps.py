"""The steps of a smooth at its breaks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import (
    BandOptions,
    band_frame,
    comparison_reach,
    evenly,
    interval,
)
from loesskit.analysis.breaks import read_breaks
from loesskit.analysis.curves import Along
from loesskit.analysis.model import FittedModel
from loesskit.analysis.tables import by_level
from loesskit.analysis.units import as_response
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.errors import NotApplicableError

# A p-value is sought between 1 and exp(−this), by so many halvings of its logarithm.
DEEPEST, HALVINGS = 690.0, 45


def broken_smooths(model: FittedModel) -> list[int]:
    return [k for k, smooth in enumerate(model.smooths) if smooth.settings.breaks]


def find_jumps(model: FittedModel, term: Any, options: BandOptions) -> pd.DataFrame:
    curves = broken = broken_smooths(model)
    if broken and (term is not None or broken != model.siblings(broken[0])):
        curves = model.curves(term, "A jump")
    if not broken or curves[0] not in broken:
        raise NotApplicableError(
            "Only a smooth with breaks has jumps. Say where they are, as in lo(x, breaks=[0.5])."
        )
    return by_level(model, curves, None, options, lambda along, _: _table(along))


def _table(along: Along) -> pd.DataFrame:
    model, design, table = along.model, along.smooth.design, steps(along)
    places = design.predictors.place(read_breaks(design, along.smooth.settings).numbers[None])
    found = band_frame(places.arrays, places.index, table).rename(columns={"pvalue": "pvalue_"})
    if not (along.term or model.family.has_link):
        found = as_response(model.design, found, difference=True)
    return found.assign(pvalue=table[-1])


def steps(along: Along) -> Floats:
    """The smooth at each break less its limit from the left, or under a link their ratio.

    The rows are those of a band's table, and then the p-values.
    """
    model, options = along.model, along.options
    breaks = read_breaks(along.smooth.design, along.smooth.settings)
    right, left = Query(breaks.at[None]), Query(breaks.before[None])
    step = along.effect(right) - along.effect(left)
    reach = evenly if along.term else comparison_reach(model, options)
    errors = step.errors()

    def half_width(alpha: Any) -> Floats:
        return reach(errors.half_width(alpha))[0]

    band = interval(step, errors, 1 - options.level, reach)
    table = along.within_range(band, right, left).table()
    table = table if along.term else model.family.link.compared(table)
    return np.vstack([table, _pvalues(np.abs(step.centres), half_width)])


def _pvalues(sizes: Floats, half_width: Callable[[Floats], Floats]) -> Floats:
    """One less the level at which each interval just reaches zero, so that the two agree."""
    depth, change = np.zeros(len(sizes)), DEEPEST
    for _ in range(HALVINGS):
        change /= 2
        depth += change * (half_width(np.exp(-depth - change)) < sizes)
    return np.where(np.isnan(sizes), np.nan, np.exp(-depth))
