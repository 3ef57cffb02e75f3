"""The two sides of a comparison between levels of a smooth's `by`."""

from typing import Any

import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.curves import Along
from loesskit.analysis.model import FittedModel
from loesskit.analysis.whole_rows import WholeRows
from loesskit.design.labels import Spellings
from loesskit.design.table import Table, is_table
from loesskit.errors import LoessError, NotApplicableError, listing


def level_curves(model: FittedModel, term: str | None) -> list[int]:
    """Those of the smooth that was named, or else of the only one that has levels."""
    smooths = model.design.smooths
    names = {own.name for own in smooths if own.level is not None}
    name = min(names) if term is None and len(names) == 1 else term
    if names and smooths[(curves := model.curves(name, "A comparison"))[0]].level is not None:
        return curves
    raise NotApplicableError(
        "Levels are compared along a smooth that has a curve for each, as in lo(x, by=g)."
    )


def level_sides(
    model: FittedModel, keys: tuple[Any, Any], newdata: Any, term: str | None, options: BandOptions
) -> list[Any]:
    """Whole rows are moved to each level in turn. Else the curves are adjusted to all the rows."""
    smooths = model.design.smooths
    curves = {smooths[k].key: k for k in level_curves(model, term)}
    a, b = map(Spellings(curves).find, keys)
    if a == b or a not in curves or b not in curves:
        raise LoessError(
            f"A comparison needs two levels with a curve, and not {listing(keys)}. "
            f"Those are {listing(curves)}."
        )
    own: Any = smooths[curves[a]]
    baselines = model.design.follow_up.factors if model.design.follow_up else ()
    if not options.derivative and any(factor.reads_as(own.by) for factor in baselines):
        raise LoessError(
            f"Each level of {own.by.label} has a baseline hazard of its own, so the curves' "
            "heights cannot be compared. Leave it out of strata(), or use contrast."
        )
    table = Table(newdata, "The new data") if term is None and is_table(newdata) else None
    if table is None or not set(table.names).intersection(model.inputs).difference(own.inputs):
        return [Along(model, curves[key], options) for key in (a, b)]
    alias, column = own.by.factor.expression.columns[0]
    if own.by.factor.expression.unmarked != alias:
        raise LoessError(
            f"Whole rows cannot be moved to a level of {own.by.label}. Make it a column."
        )
    rows = pd.DataFrame({k: table[k].array for k in model.inputs if k != column}, table.index)
    return [WholeRows(model, rows.assign(**{column: key}), options) for key in (a, b)]
