"""A model's tables: its confidence band, at whole rows or along a smooth, and its components."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import COLUMNS, BandOptions, band_frame, unclashed
from loesskit.analysis.curves import Along, along_term
from loesskit.analysis.evaluate import exposure
from loesskit.analysis.model import FittedModel
from loesskit.analysis.units import as_response
from loesskit.analysis.whole_rows import WholeRows
from loesskit.design.covariates import Levels
from loesskit.design.predictors import Query
from loesskit.design.table import is_table


def confidence_band(
    model: FittedModel, newdata: Any, term: str | None, options: BandOptions
) -> pd.DataFrame:
    if term is None and model.are_whole_rows(newdata):
        rows = WholeRows(model, newdata, options)
        band = band_frame(rows.columns, rows.query.index, rows.table(options.level) * rows.exposure)
        return band if rows.is_derivative else as_response(model.design, band)
    curves = model.curves(term, "Without whole rows as newdata, the band")
    others, is_coefficient = model.others(curves[0]), model.design.smooths[curves[0]].is_coefficient

    def table(own: Along, points: Any) -> pd.DataFrame:
        query = points if isinstance(points, Query) else own.points(points)
        is_mean = not own.term and not is_coefficient
        amount = exposure(model.design, query) if is_mean and not others else 1.0
        band = band_frame(query.arrays, query.index, own.table(query) * amount)
        return as_response(model.design, band) if is_mean else band

    band = by_level(model, curves, newdata, options, table)
    band.attrs |= {"averaged_over": others} if others and not is_coefficient else {}
    return band


def by_level(
    model: FittedModel,
    curves: Sequence[int],
    newdata: Any,
    options: BandOptions,
    table: Callable[[Along, Any], pd.DataFrame],
) -> pd.DataFrame:
    """The `table` of a smooth; or those of its levels' curves as one, with the level first.

    If the new data has a column of levels, each row is taken at its own, and otherwise at all.
    """
    smooths = {k: model.design.smooths[k] for k in curves}
    first = smooths[curves[0]]
    if not isinstance(by := first.by, Levels):
        return table(along_term(model, curves[0], options), newdata)
    query = first.predictors.locate(newdata) if is_table(newdata) else None
    given = query.table if query and first.inputs != first.predictors.inputs else None
    if query and given and set(first.inputs) <= set(given.names):
        codes, complete = first.locate_by(given)
        rows = {k: np.flatnonzero(complete & (codes == own.level)) for k, own in smooths.items()}
        parts = [
            table(Along(model, k, options), given.take(own)).set_axis(own)
            for k, own in rows.items()
        ]
        numbers = pd.concat(parts).reindex(range(len(given)))
        levels = pd.Series(by.levels).take(codes).where(complete).array
        band = band_frame(query.arrays, query.index, [numbers[name].array for name in COLUMNS])
    else:
        parts = [table(Along(model, k, options), newdata) for k in curves]
        levels = (
            pd.Series([own.key for own in smooths.values()]).repeat(list(map(len, parts))).array
        )
        band = pd.concat(parts, ignore_index=True)
    band.insert(0, unclashed(by.label), levels, allow_duplicates=True)
    return band


def components(model: FittedModel) -> pd.DataFrame:
    """The parts of the fit at each of the caller's rows, and what else makes up the whole."""
    design, parts = model.design, model.parts()
    if design.exposure is not None:
        with np.errstate(divide="ignore"):
            parts[f"log({design.exposure_column or 'exposure'})"] = np.log(design.exposure)
    if not model.family.has_link:
        parts["remainder" + "_" * ("remainder" in parts)] = design.y - model.fitted
    scales = [design.response_scale] + [design.response_scale.differences] * len(parts)
    columns = {
        name: scale.restore(design.expand(values + np.zeros(len(design.y))))
        for (name, values), scale in zip(parts.items(), scales)
    }
    return pd.DataFrame(columns).set_axis(design.index.view())
