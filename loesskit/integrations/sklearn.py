"""loesskit as a scikit-learn regressor."""

import inspect
import re
from functools import wraps
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from loesskit.arrays import Floats
from loesskit.design.columns import tidy
from loesskit.design.loose import quoted
from loesskit.design.table import Table, is_frame
from loesskit.design.times import Scale
from loesskit.errors import (
    ExtrapolationWarning,
    LoessError,
    check_keywords,
    warning_once,
)
from loesskit.model import loess


def _explaining_keywords(init: Any) -> Any:
    """Name the option behind an unknown keyword. scikit-learn forbids **options in a signature."""

    @wraps(init)
    def checked(self: Any, *arguments: Any, **options: Any) -> None:
        check_keywords(options, inspect.signature(LoessRegressor).parameters)
        init(self, *arguments, **options)

    return checked


class LoessRegressor(RegressorMixin, BaseEstimator):
    """Local polynomial regression, for pipelines and grid searches.

    The parameters are those of `loesskit.loess`, but the default degree falls below 2 if there are
    not two rows for each local term. Predictors are named by a DataFrame's columns, or else x0, x1
    and so on. They may be dates or durations.
    A feature that is constant in the training rows is left out, and `predict`
    extrapolates without a warning, since a held-out fold nearly always needs that.

    Without `formula`, all the features make one surface. With it, as in
    ``formula="lo(age) + lo(bmi) + sex"``, a DataFrame may hold factors and unused columns too. The
    response is `y`, so the formula needs no left side, and at most gives it a name.

    Attributes
    ----------
    results_ : LoessResults or AdditiveResults
        The fit, with its bands, summary and plots.

    Examples
    --------
    >>> import loesskit as lk
    >>> from loesskit.integrations.sklearn import LoessRegressor
    >>> cars = lk.datasets.load("cars")
    >>> model = LoessRegressor(span=0.75).fit(cars[["speed"]], cars["dist"])
    >>> round(model.score(cars[["speed"]], cars["dist"]), 2)
    0.68
    """

    @_explaining_keywords
    def __init__(
        self,
        span: float | str | None = None,
        *,
        formula: str | None = None,
        bandwidth: Any = None,
        neighbors: int | str | None = None,
        edf: float | None = None,
        degree: int | None = None,
        kernel: str = "tricube",
        weight_type: str | None = None,
        errors: str = "auto",
        family: str = "gaussian",
        quantile: float | None = None,
        period: Any = None,
        monotone: str | None = None,
        breaks: Any = None,
        iterations: int = 4,
        surface: str = "auto",
        cell: float = 0.2,
        normalize: bool = True,
        parametric: Any = None,
        drop_square: Any = None,
        metric: str = "euclidean",
        metric_params: Any = None,
        feature_weights: Any = None,
    ) -> None:
        for name, value in list(locals().items())[1:]:
            setattr(self, name, value)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> LoessRegressor:
        """Fit to `X` of shape (samples, features). `sample_weight` holds precision weights."""
        if np.ndim(quantile := getattr(self, "quantile", 0.5)):
            raise LoessError(
                f"A regressor predicts one number a row, but quantile={quantile!r} is a list. Fit "
                "one regressor for each quantile, or use loess(..., quantile=[...])."
            )
        # A subclass may have more parameters than these, or fewer.
        names = inspect.signature(LoessRegressor).parameters
        options = {name: getattr(self, name) for name in names if hasattr(self, name)}
        formula, y = options.pop("formula", None), _response(y)
        columns = self._columns(X, reset=True)
        check_consistent_length(y, *columns.values())
        response = "y" + "_" * max(map(len, columns)) * ("y" in columns)
        degree = 2
        if formula is None:
            varied = [k for k, c in columns.items() if len(pd.unique(c)) > 1] or list(columns)
            formula = " + ".join(map(quoted, varied))
            degree = sum(2 * comb(len(varied) + d, d) <= len(y) for d in (1, 2))
        elif left := re.match(r"\s*((?:[^~()]|\([^~]*\))*?)\s*~", formula):
            response, formula = left[1].strip("`") or response, formula[left.end() :]
            if "(" in response and "`" not in left[1]:
                raise LoessError(
                    f"A regressor predicts y itself, so the formula cannot have {response} on its "
                    "left. Use scikit-learn's TransformedTargetRegressor."
                )
        if options.get("degree") is None:
            options["degree"] = degree
        weights = None if sample_weight is None else np.asarray(sample_weight)
        formula, data = f"{quoted(response)} ~ {formula.strip()}", columns | {response: y}
        self.results_ = loess(formula, data, weights=weights, progress=False, **options)
        return self

    def predict(self, X: Any) -> Floats:
        """The curve at `X` of shape (samples, features)."""
        check_is_fitted(self)
        columns = self._columns(X, reset=False)
        with warning_once(ExtrapolationWarning):
            predicted = self.results_.predict(columns)
        return predicted.to_numpy(copy=True)

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        """The features by name. Only a formula can say what to do with labels and gaps."""
        if getattr(self, "formula", None) is not None and is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = Table(X, "X")
            columns = [table[name].array for name in table.columns]
        else:
            X, times = _set_times_apart(X)
            X = validate_data(self, X, reset=reset, dtype=float, ensure_min_samples=1 + reset)
            columns = [times[j].array if j in times else x for j, x in enumerate(X.T)]
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(len(columns))])
        return dict(zip(map(str, names), columns))


def _response(y: Any) -> Any:
    if getattr(getattr(y, "dtype", None), "tz", None):  # scikit-learn takes no time zones.
        return pd.DatetimeIndex(y).array
    assert_all_finite(y := column_or_1d(y, warn=True), input_name="y")
    return y


def _set_times_apart(X: Any) -> tuple[Any, dict[int, pd.Series]]:
    """`X` with days in place of its dates and durations, and those columns by position.

    scikit-learn would read a date as a count of whatever unit it happens to be stored in.
    """
    data = X
    if isinstance(X, list | tuple | np.ndarray):
        if (array := np.asarray(X)).ndim != 2 or array.dtype.kind not in "mMOU":
            return X, {}
        data = pd.DataFrame(array)
    if not is_frame(data):
        return X, {}
    table = Table(data, "X")
    columns = [tidy(table[name]) for name in table.columns]
    times = {j: column for j, column in enumerate(columns) if column.dtype.kind in "mM"}
    if not times:
        return X, {}
    days = {j: Scale.of(column).numbers(column, "X") for j, column in times.items()}
    numbers = [days.get(j, column.array) for j, column in enumerate(columns)]
    return pd.DataFrame(dict(zip(data.columns, numbers))), times
