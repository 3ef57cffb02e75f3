"""A model's confidence band as the caller's table, at whole rows or along one smooth."""

from typing import Any

import pandas as pd

from loesskit.analysis.bands import BandOptions, band_frame
from loesskit.analysis.curves import Along
from loesskit.analysis.evaluate import exposure
from loesskit.analysis.model import FittedModel
from loesskit.analysis.units import as_response
from loesskit.analysis.whole_rows import WholeRows
from loesskit.design.predictors import Query


def confidence_band(
    model: FittedModel, newdata: Any, term: str | None, options: BandOptions
) -> pd.DataFrame:
    if term is None and model.are_whole_rows(newdata):
        rows = WholeRows(model, newdata, options)
        band = band_frame(rows.frame, rows.table(options.level) * rows.exposure)
        return band if rows.is_derivative else as_response(model.design, band)
    own = Along(model, model.smooth(term, "Without whole rows as newdata, the band"), options)
    query = newdata if isinstance(newdata, Query) else own.points(newdata)
    others = model.others(own.position)
    amount = 1.0 if own.term or others else exposure(model.design, query)
    band = band_frame(query.frame, own.table(query) * amount)
    band.attrs |= {"averaged_over": others} if others else {}
    return band if own.term else as_response(model.design, band)
