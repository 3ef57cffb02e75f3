"""The steps of a smooth at its breaks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import Band, BandOptions, band_frame, family_reach
from loesskit.analysis.breaks import read_breaks
from loesskit.analysis.curves import Along
from loesskit.analysis.model import FittedModel
from loesskit.analysis.units import as_response
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.errors import NotApplicableError

# A p-value is sought between 1 and exp(−this), by so many halvings of its logarithm.
DEEPEST, HALVINGS = 690.0, 45


def broken_smooths(model: FittedModel) -> list[int]:
    return [k for k, smooth in enumerate(model.smooths) if smooth.settings.breaks]


def find_jumps(model: FittedModel, term: Any, options: BandOptions) -> pd.DataFrame:
    broken = broken_smooths(model)
    position = broken[0] if term is None and len(broken) == 1 else None
    if broken and position is None:
        position = model.smooth(term, "A jump")
    if position is None or position not in broken:
        raise NotApplicableError(
            "Only a smooth with breaks has jumps. Say where they are, as in lo(x, breaks=[0.5])."
        )
    return jump_table(Along(model, position, options))


def jump_table(along: Along) -> pd.DataFrame:
    """The smooth at each break less its limit from the left, or under a link their ratio."""
    model, smooth, options = along.model, along.smooth, along.options
    breaks = read_breaks(smooth.design, smooth.settings)
    frame = smooth.design.predictors.place(breaks.numbers[None]).frame
    right, left = (along.effect(Query(x[None], frame)) for x in (breaks.at, breaks.before))
    step, reach = right - left, family_reach(model, options)
    errors = step.errors()

    def half_width(alpha: Any) -> Floats:
        half = errors.half_width(alpha)
        return half if along.term else reach(half).mean(axis=0)

    limits = step.centres + np.outer([-1, 1], half_width(1 - options.level))
    table = Band(step, errors.se, limits).table()
    is_ratio = model.family.has_link and not along.term
    found = band_frame(frame, model.family.link.compared(table) if is_ratio else table)
    found["pvalue"] = _pvalues(np.abs(step.centres), half_width)
    return found if is_ratio or along.term else as_response(model.design, found, difference=True)


def _pvalues(sizes: Floats, half_width: Callable[[Floats], Floats]) -> Floats:
    """One less the level at which each interval just reaches zero, so that the two agree."""
    depth, change = np.zeros(len(sizes)), DEEPEST
    for _ in range(HALVINGS):
        change /= 2
        depth += change * (half_width(np.exp(-depth - change)) < sizes)
    return np.where(np.isnan(sizes), np.nan, np.exp(-depth))
