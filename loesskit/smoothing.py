"""The entry point without a formula: arrays go in, and results come out."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from loesskit.analysis.columns import ColumnFits
from loesskit.design.columns import LARGEST
from loesskit.design.frame import Design
from loesskit.design.loose import Loose
from loesskit.errors import LoessError, count, listing
from loesskit.model import Loess
from loesskit.results.many import ManyResults
from loesskit.results.polars import results_class


def smooth(x: Any, y: Any = None, **options: Any) -> Any:
    """Smooth `y` against `x`, without a formula or a table.

    Parameters
    ----------
    x : array, list, Series or DataFrame
        The predictor, or a column for each of several. They keep their names, and an array's are
        `x`, or `x1`, `x2` and so on. Without `y`, this is the response, and it is smoothed against
        its index.
    y : array, list, Series or DataFrame, optional
        The response, or a column for each of many. Many responses share the work that depends only
        on `x`, but each gets the fit that it would get alone, on the rows where it is not missing.
        If `x` and `y` are both from pandas, their rows are paired by label.
    **options
        As for `loess`. `weights`, `exposure`, `cluster`, `strata` and `by` take a value for each
        row, or the name of a column of `x` or `y`, which is then not smoothed.

    Returns
    -------
    LoessResults, GroupResults with `by`, or ManyResults for a two-dimensional `y`
        For data from Polars, `fittedvalues`, `resid` and `predict` are Polars' own Series or
        DataFrames, with null for NaN, ready for ``with_columns``.

    Raises
    ------
    LoessError
        If the data or the options allow no fit.

    Examples
    --------
    >>> import loesskit as lk
    >>> cars = lk.datasets.load("cars")
    >>> lk.smooth(cars["speed"], cars["dist"], span=0.75).predict([10, 20]).round(1).tolist()
    [21.9, 56.4]
    >>> engines = lk.datasets.load("mpg").set_index("displ")
    >>> lk.smooth(engines[["cty", "hwy"]]).tests["pvalue"].lt(0.001).tolist()
    [True, True]
    """
    data = Loose(x, y, options)
    return _smooth_many(data) if data.is_many else _Column(data, 0).fit()


class _Column(Loess):
    """The model of one of the responses, or of other `values` under its name."""

    def __init__(self, data: Loose, column: int, values: float | None = None) -> None:
        name, formula = data.formula(column)
        table = data.table.copy(deep=False)
        table[name] = data.responses.iloc[:, column].array if values is None else values
        super().__init__(formula, table, **data.options)
        self._settings = replace(self._settings, preset="smooth")
        self._in_polars = data.is_polars


class _Fitter:
    """Fits a response by its position, with options that the caller can no longer change."""

    def __init__(self, data: Loose) -> None:
        data.options = copy.deepcopy(data.options)
        # With a faultless response, any fault in the options or in x is met here, once.
        self.data, self.blank = data, _Column(data, 0, 1.0)

    def __call__(self, column: int) -> Any:
        design = self._swapped(column)
        return _Column(self.data, column).fit() if design is None else self.blank._fit(design)

    def _swapped(self, column: int) -> Design | None:
        """Plain numbers take the blank response's place, which saves reading x again."""
        design, values = self.blank._design, self.data.responses.iloc[:, column]
        if values.dtype.kind not in "biuf" or design.clusters is not None or design.outcome:
            return None
        y = design.complete(values.to_numpy(float, na_value=np.nan))
        known = np.flatnonzero(~np.isnan(y))
        if not len(known) or np.abs(y[known]).max() > LARGEST:
            return None
        if len(known) < len(y):
            rows = known if design.positions is None else design.positions[known]
            design = replace(design.subset(rows), index=design.index, positions=rows)
        name, formula = self.data.formula(column)
        return replace(design, formula=formula, response=name, y=y[known])


def _smooth_many(data: Loose) -> Any:
    responses = data.responses
    if len(twice := responses.columns[responses.columns.duplicated()]):
        raise LoessError(f"The columns of y need distinct names, but {listing(twice)} recur.")
    fitter = _Fitter(data)
    settings = fitter.blank._settings
    if settings.missing == "raise" and len(gaps := responses.columns[responses.isna().any()]):
        raise LoessError(f"y has missing values in {listing(gaps)}, and missing='raise'.")
    inputs = ", ".join(data.predictors)
    parts = [
        f"[{inputs}]" if data.predictors[1:] else inputs,
        f"<{count(responses.shape[1], 'column')}>",
        *(f"{name}={text}" for name, text in settings.given.items()),
    ]
    fits = ColumnFits(responses, fitter, settings.progress)
    return results_class(ManyResults, data.is_polars)(fits, f"smooth({', '.join(parts)})")
