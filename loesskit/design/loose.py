"""Loose arrays, lists and Series, gathered into the table and the formula that a fit reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.design.sampling import parts
from loesskit.design.table import Table, is_frame
from loesskit.errors import LoessError, listing, suggest

# The options that hold a value for each row.
ROW_OPTIONS = ("weights", "exposure", "cluster", "strata", "by")


class Loose:
    """Copies of the caller's `x` and `y` on one index.

    `table` holds the `predictors`, and the columns that `options` now gives by name. `responses`
    has one column, unless `is_many`.
    """

    def __init__(self, x: Any, y: Any, options: Mapping[str, Any]) -> None:
        self.is_polars = any(type(v).__module__.startswith("polars.") for v in (x, y)) and not any(
            isinstance(v, pd.Series | pd.DataFrame) for v in (x, y)
        )
        self.responses, self.is_many = _frame(x if y is None else y, "y")
        if y is None:
            index = self.responses.index
            names = [f"index{k or ''}" if n is None else n for k, n in enumerate(index.names)]
            inputs = index.to_frame(name=names if index.nlevels > 1 else names[0])
        else:
            inputs = self._aligned(x, y)
        self.table = pd.DataFrame(index=self.responses.index)
        self.options = dict(options)
        self._inputs = {str(name): column for name, column in inputs.items()}
        if len(self._inputs) < inputs.shape[1]:
            raise LoessError(f"The columns of x need distinct names, not {listing(inputs)}.")
        self._taken = set(self._inputs)
        for option in ROW_OPTIONS:
            if (given := options.get(option)) is not None:
                names = [self._keep(part, option) for part in self._parts(given, option)]
                self.options[option] = names if len(names) != 1 else names[0]
        self.predictors = list(self._inputs)
        if not self.predictors or not self.responses.shape[1]:
            raise LoessError(f"{'y' if self.predictors else 'x'} has no columns to smooth with.")
        for name, column in self._inputs.items():
            self.table[name] = column.array.copy()

    def formula(self, column: int) -> tuple[str, str]:
        """The name that one response can have in the table, and its formula."""
        name = self.responses.columns[column]
        name = self._unused(f"y{name}" if isinstance(name, int | np.integer) else str(name))
        return name, f"{quoted(name)} ~ {' + '.join(map(quoted, self.predictors))}"

    def _aligned(self, x: Any, y: Any) -> pd.DataFrame:
        """The predictors on the responses' rows: by label if both have labels, else by position."""
        inputs, several = _frame(x, "x")
        if several and not is_frame(x) and not isinstance(x, Mapping):
            size = inputs.shape[1]
            inputs.columns = pd.Index([f"x{k + 1}" for k in range(size)] if size != 1 else ["x"])
        x_labelled, y_labelled = (isinstance(v, pd.Series | pd.DataFrame) for v in (x, y))
        index = self.responses.index
        if x_labelled and y_labelled and not inputs.index.equals(index):
            if not inputs.index.is_unique or not index.isin(inputs.index).all():
                raise LoessError(
                    "The index of x does not match that of y. Align the two, or pass x.to_numpy() "
                    "to pair them by position."
                )
            return inputs.reindex(index)
        if len(inputs) != len(index):
            turned = self.is_many and self.responses.shape[1] == len(inputs)
            raise LoessError(
                f"x has {len(inputs):,} rows, but y has {len(index):,}."
                + " Each response must be a column: pass y.T." * turned
            )
        if not y_labelled:
            self.responses.index = inputs.index
        return inputs

    def _parts(self, given: Any, option: str) -> list[Any]:
        """The columns that an option stands for. Weights and exposures have only one."""
        if option == "by" and is_frame(given):
            return [given[name] for name in given.columns]
        if option == "by" and isinstance(given, list | tuple):
            labels = len(given) == len(self.table) and not any(map(np.ndim, given[:1]))
            return [given] if labels else list(given)
        return parts(given, len(self.table)) if option in ("cluster", "strata") else [given]

    def _keep(self, given: Any, option: str) -> str:
        """Move an option's values into the table, and give their name there."""
        if not isinstance(given, str):
            column = Table(self.table).vector(given, option)
            name = self._unused(str(getattr(given, "name", None) or option))
        elif given in self._inputs:
            name, column = given, self._inputs.pop(given)
        elif self.is_many and given in self.responses.columns:
            name, column = given, self.responses.pop(given)
        elif given in Table(self.table).names:
            name, column = given, Table(self.table)[given]
        else:
            known = [*self._inputs, *self.responses.columns]
            raise LoessError(
                f"{option}={given!r} is no column of x or y. {suggest(given, known)} "
                "Or pass the values themselves."
            )
        self.table[name] = column.array.copy()
        self._taken.add(name)
        return name

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        return name


def _frame(values: Any, role: str) -> tuple[pd.DataFrame, bool]:
    """A copy of the values as a frame, and whether they had two dimensions."""
    if isinstance(values, pd.DataFrame):
        return values.copy(), True
    if is_frame(values) or isinstance(values, Mapping):
        table = Table(values, role)
        return pd.DataFrame({name: table[name] for name in table.columns}), True
    values = values.toarray() if hasattr(values, "toarray") else values
    try:
        dimensions = len(values.shape) if hasattr(values, "shape") else np.ndim(values)
    except ValueError:
        raise LoessError(f"The rows of {role} differ in length.") from None
    if dimensions == 2:
        own = np.array(values, subok=True) if hasattr(values, "shape") else values
        return pd.DataFrame(own, copy=False), True
    if dimensions != 1:
        formula = " For a formula, use lk.loess." * isinstance(values, str)
        what = f"{dimensions} dimensions" if dimensions else f"the type {type(values).__name__}"
        raise LoessError(
            f"{role} must be an array, a list, a Series or a DataFrame, with one or two "
            f"dimensions, but it has {what}.{formula}"
        )
    name = getattr(values, "name", None)
    name = role if name is None or name == "" else str(name)
    if isinstance(values, pd.Series):
        return values.to_frame(name).copy(), False
    column = Table(pd.DataFrame(index=pd.RangeIndex(len(values)))).vector(values, name)
    return column.to_frame().copy(), False


def quoted(name: str) -> str:
    if name.isidentifier():
        return name
    return f"Q({name!r})" if "`" in name or "\n" in name else f"`{name}`"
