"""The effect of one linear term of an additive model."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from loesskit.analysis.bands import BandOptions, band_frame, pointwise
from loesskit.analysis.grid import SIDES
from loesskit.analysis.model import FittedModel
from loesskit.design.covariates import Levels
from loesskit.design.table import Table, is_table
from loesskit.errors import LoessError


def linear_effect(
    analysis: FittedModel, name: str, options: BandOptions, newdata: Any = None
) -> pd.DataFrame:
    """A factor's effect at each level, as it is coded; or a number's line through its mean."""
    linear, sample = analysis.design.linear, analysis.sample
    assert linear is not None
    if name not in analysis.simple_terms or options.derivative:
        raise LoessError(
            f"{name} has no {'derivative' if options.derivative else 'effect of its own'} to "
            "show. Its coefficients are in params, and predict gives the fit at any values."
        )
    covariate, columns = linear.covariates[name], linear.terms[name]
    asked, index = None, None
    if newdata is not None:
        inputs = covariate.factor.columns
        given = Table(
            newdata if is_table(newdata) else {inputs[0]: np.ravel(newdata)}, "The new data"
        )
        asked, index = covariate.read({column: given[column] for column in inputs}), given.index
    labels: Any
    if isinstance(covariate, Levels):
        first = np.unique(covariate.values, return_index=True)[1]
        codes = np.arange(len(first)) if asked is None else asked
        labels = [covariate.levels[code] for code in codes]
        rows = linear.matrix[first[codes]][:, columns]
    else:
        values = covariate.values[analysis.sample.order, 0]
        grid = np.linspace(values.min(), values.max(), SIDES[1]) if asked is None else asked[:, 0]
        labels = covariate.scale.restore(grid)
        rows = (grid - np.average(values, weights=sample.weights))[:, None]
    rows = scipy.sparse.csr_array(rows)
    shape = rows.shape[0], 1 + len(linear.names)
    rows = scipy.sparse.csr_array((rows.data, columns[rows.indices] + 1, rows.indptr), shape)
    estimate = analysis.combinations(rows, options.method)
    table = pointwise(estimate, options.for_each_of(len(columns)))
    return band_frame({covariate.label: labels}, index, table)
