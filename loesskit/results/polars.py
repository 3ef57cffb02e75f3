"""Results whose columns are Polars' own, since `with_columns` takes no pandas Series."""

from functools import cache
from typing import Any

import pandas as pd

from loesskit.results.many import ManyResults


def for_polars(results: Any) -> Any:
    """The same results, with `fittedvalues`, `resid` and `predict` in Polars."""
    kind: Any = type(results)
    twin: Any = object.__new__(_twin_class(kind))
    vars(twin).update(vars(results), _in_pandas=results)
    return twin


class _InPolars:
    _in_pandas: Any

    @property
    def fittedvalues(self) -> Any:
        """The curve at each row, with null on dropped rows."""
        return _to_polars(self._in_pandas.fittedvalues)

    @property
    def resid(self) -> Any:
        """The response less the fitted value."""
        return _to_polars(self._in_pandas.resid)

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """Evaluate the curve or a derivative, as `LoessResults.predict` does."""
        values = self._in_pandas.predict(newdata, **options)
        # Every group at every point has keys in its index, which Polars would lose.
        return values if values.index.nlevels > 1 and newdata is not None else _to_polars(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return for_polars, (self._in_pandas,)


class _MappingInPolars(_InPolars):
    def __getitem__(self, key: Any) -> Any:
        return for_polars(self._in_pandas[key])


@cache
def _twin_class(kind: type) -> type:
    # A group's rows are known only by the index of its pandas Series.
    base = _MappingInPolars if issubclass(kind, ManyResults) else _InPolars
    return type(kind.__name__, (base, kind), {"__doc__": kind.__doc__})


def _to_polars(values: pd.Series | pd.DataFrame) -> Any:
    import polars as pl

    if isinstance(values, pd.DataFrame):
        return pl.DataFrame([_to_polars(column) for _, column in values.items()])
    # Through NumPy, since Polars' own conversion needs pyarrow. NumPy has no time zones.
    if zone := getattr(values.dtype, "tz", None):
        return _to_polars(values.dt.tz_convert(None)).dt.convert_time_zone(str(zone))
    return pl.Series(str(values.name), values.to_numpy(), nan_to_null=True)
