"""Results whose columns are Polars' own, since `with_columns` takes no pandas Series."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import pandas as pd

from loesskit.results.additive import AdditiveResults
from loesskit.results.cox import CoxResults
from loesskit.results.curve import LoessResults
from loesskit.results.groups import GroupResults
from loesskit.results.many import ManyResults
from loesskit.results.quantiles import QuantileResults

# These columns are computed from one another in pandas, so only the outermost call converts.
_is_nested = ContextVar("is_nested", default=False)


class _InPolars:
    @property
    def fittedvalues(self) -> Any:
        """The curve at each row, with null on dropped rows."""
        return _converted(getattr, super(), "fittedvalues")

    @property
    def resid(self) -> Any:
        """The response less the fitted value."""
        return _converted(getattr, super(), "resid")

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """Evaluate the curve or a derivative, as `LoessResults.predict` does."""
        return _converted(super().predict, newdata, **options)  # type: ignore[misc]


class _Scores:
    def centile(self, newdata: Any = None) -> Any:
        """Place each row among the curves, as `QuantileResults.centile` does."""
        return _converted(super().centile, newdata)  # type: ignore[misc]

    def zscore(self, newdata: Any = None) -> Any:
        """Give each row's normal score, as `QuantileResults.zscore` does."""
        return _converted(super().zscore, newdata)  # type: ignore[misc]


class PolarsLoessResults(_InPolars, LoessResults):
    """`LoessResults` for data from Polars."""


class PolarsAdditiveResults(_InPolars, AdditiveResults):
    """`AdditiveResults` for data from Polars."""


class PolarsCoxResults(_InPolars, CoxResults):
    """`CoxResults` for data from Polars."""


class PolarsQuantileResults(_InPolars, _Scores, QuantileResults):
    """`QuantileResults` for data from Polars."""


class PolarsGroupResults(_InPolars, _Scores, GroupResults):
    """`GroupResults` for data from Polars."""


class PolarsManyResults(_InPolars, ManyResults):
    """`ManyResults` for data from Polars."""


def results_class(kind: type, in_polars: bool) -> Any:
    """A class of results, or its subclass for data from Polars."""
    return {k.__bases__[-1]: k for k in _InPolars.__subclasses__()}[kind] if in_polars else kind


def _converted(compute: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    token = _is_nested.set(True)
    try:
        values = compute(*arguments, **options)
    finally:
        _is_nested.reset(token)
    # Every group at every point has keys in its index, which Polars would lose.
    return values if _is_nested.get() or values.index.nlevels > 1 else _to_polars(values)


def _to_polars(values: pd.Series | pd.DataFrame) -> Any:
    import polars as pl

    if isinstance(values, pd.DataFrame):
        return pl.DataFrame([_to_polars(column) for _, column in values.items()])
    # Through NumPy, since Polars' own conversion needs pyarrow. NumPy has no time zones.
    if zone := getattr(values.dtype, "tz", None):
        return _to_polars(values.dt.tz_convert(None)).dt.convert_time_zone(str(zone))
    return pl.Series(str(values.name), values.to_numpy(), nan_to_null=True)
