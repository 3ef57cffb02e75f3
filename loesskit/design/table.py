"""The caller's data, whatever holds it, as named columns on one index."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Ints
from loesskit.errors import LoessError, suggest


class Table:
    """Columns by name. A named level of the index counts as a column.

    A mapping of single values is one row.
    """

    def __init__(self, data: Any, title: str = "The data") -> None:
        self.title = title
        if isinstance(data, pd.Series) and data.name is not None:
            data = data.to_frame()
        elif isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
            try:
                if isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values())):
                    data = {name: [value] for name, value in data.items()}
                if isinstance(data, Mapping):
                    data = {name: _exact(values) for name, values in data.items()}
                data = pd.DataFrame(data, copy=False)
            except (ValueError, TypeError) as error:
                raise LoessError(f"{title} does not form a table: {error}.") from None
        self.is_polars = not isinstance(data, pd.DataFrame)
        if not is_frame(data):
            raise LoessError(
                f"{title} must be a pandas or Polars DataFrame, or a mapping of names to columns, "
                f"not {type(data).__name__}."
            )
        self._data = data
        self.index: pd.Index = pd.RangeIndex(len(data)) if self.is_polars else data.index.view()
        self._keys = {
            str(key): key for key in (data.columns if self.is_polars else data.columns.tolist())
        }
        self._levels = {str(name): name for name in self.index.names if name is not None}
        self.columns = tuple(self._keys)
        self.names = tuple(self._keys | self._levels)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, name: str) -> pd.Series:
        if name in self._keys:
            column = self._data[self._keys[name]]
            if isinstance(column, pd.DataFrame):
                raise LoessError(f"{self.title} has {column.shape[1]} columns named {name!r}.")
            return _from_polars(column) if self.is_polars else _decoded(column)
        if name in self._levels:
            return self.index.get_level_values(self._levels[name]).to_series(index=self.index)
        advice = suggest(name, self.names, "It has")
        raise LoessError(f"{self.title} has no column {name!r}. {advice}")

    def take(self, rows: Ints) -> Any:
        """Some rows, by position, as data of the same kind."""
        return self._data[rows] if self.is_polars else self._data.iloc[rows]

    def vector(self, given: Any, option: str) -> pd.Series:
        """An option given as a column's name, a Series to align, or one value for each row."""
        if isinstance(given, str):
            return self[given]
        if isinstance(given, pd.Series) and not given.index.equals(self.index):
            if not given.index.is_unique or not self.index.isin(given.index).all():
                raise LoessError(
                    f"The index of {option} does not match the data's. Align the two, or pass "
                    f"{option}.to_numpy() to pair them by position."
                )
            given = given.reindex(self.index)
        if np.ndim(given) != 1 or len(given) != len(self):
            raise LoessError(
                f"{option} must be a column's name or hold one value for each of the "
                f"{len(self):,} rows, but its shape is {np.shape(given)}."
            )
        return _decoded(pd.Series(_exact(given))).set_axis(self.index).rename(option)


def make_frame(columns: Mapping[str, Any], index: pd.Index | None = None) -> pd.DataFrame:
    """A frame of copies of these arrays. If all are floats, one block is made far sooner."""
    arrays = list(columns.values())
    if not arrays or not all(type(own) is np.ndarray and own.dtype == float for own in arrays):
        return pd.DataFrame(columns, index)
    return pd.DataFrame(np.array(arrays).T, index, labels(*columns), copy=False)


def labels(*names: str) -> pd.Index:
    """A new index. Recent ones are remembered, since pandas is slow to make one of text."""
    return _kept_labels(*names).view()


@lru_cache(maxsize=64)
def _kept_labels(*names: str) -> pd.Index:
    return pd.Index(names, dtype="str")


def array_of(column: pd.Series) -> Any:
    """A column's values without its index."""
    return column.to_numpy() if column.dtype == float else column.array


def arrays_of(frame: pd.DataFrame) -> dict[Any, Any]:
    return {name: array_of(column) for name, column in frame.items()}


def is_frame(data: Any) -> bool:
    return isinstance(data, pd.DataFrame) or type(data).__module__.startswith("polars.dataframe")


def is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "columns")


def label(column: pd.Series, position: int) -> Hashable:
    """A row's label as the caller would type it."""
    return column.index[position : position + 1].tolist()[0]


def _exact(values: Any) -> Any:
    """Values that pandas can take without turning integers into floats to make room for a null."""
    if type(values).__module__.startswith("polars.series"):
        return _from_polars(values).array
    if isinstance(values, list | tuple) and pd.api.types.infer_dtype(values) == "integer":
        return pd.array(values) if pd.isna(list(values)).any() else values
    return values


def _decoded(column: pd.Series) -> pd.Series:
    """An Arrow dictionary as the categorical that it is. Any other column comes back itself."""
    if not (
        isinstance(dtype := column.dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered")
    ):
        return column
    values = column.array.__arrow_array__().to_pandas().array
    if not values.ordered:  # Its levels may be in the order in which the rows came.
        values = values.reorder_categories(values.categories.sort_values())
    return pd.Series(values, column.index, name=column.name)


def _from_polars(column: Any) -> pd.Series:
    # Through NumPy, since Polars' own conversion needs pyarrow.
    if column.null_count() and (column.dtype.is_integer() or str(column.dtype) == "Boolean"):
        filled = pd.array(column.fill_null(strategy="zero").to_numpy())
        return pd.Series(filled, name=column.name).mask(column.is_null().to_numpy())
    series = pd.Series(column.to_numpy(), name=column.name)
    if zone := getattr(column.dtype, "time_zone", None):
        return series.dt.tz_localize("UTC").dt.tz_convert(zone)
    if type(column.dtype).__name__ == "Enum":  # Its levels have an order.
        return series.astype(pd.CategoricalDtype(column.dtype.categories.to_list()))
    return series.astype("category") if hasattr(column.dtype, "categories") else series
