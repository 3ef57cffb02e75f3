"""Evaluating a formula's factor, on the fitted rows and later on new ones."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from loesskit.design import arithmetic
from loesskit.design.columns import GROUP_ADVICE, as_held, is_measured, refuse_labels, tidy
from loesskit.design.formula import Expression
from loesskit.design.functions import SUPPLIED, Categories
from loesskit.design.portable import Portable
from loesskit.design.scope import capture
from loesskit.errors import LoessError, count

# Rows without a missing input, as the caller holds them.
Columns = Mapping[str, pd.Series]


class Factor:
    """An expression with all that it needs: the caller's variables, and what it has memorised."""

    def __init__(self, expression: Expression, known: tuple[str, ...]) -> None:
        self.expression, self.name = expression, expression.name
        self.columns = tuple(column for _, column in expression.columns)
        self._variables = Portable({} if expression.is_column else capture(expression, known))
        self._transforms = Portable({})

    def memorise(self, columns: Columns) -> None:
        """Let transforms such as `center` learn their constants from these rows.

        Without this, they learn from the first rows that they meet.
        """
        if not self.expression.is_column:
            self.evaluate(columns)

    def __call__(self, columns: Columns) -> pd.Series:
        """The factor's tidy values."""
        values = self.held(columns)
        return values.data.astype("category") if isinstance(values, Categories) else tidy(values)

    def held(self, columns: Columns, wide: bool = False) -> Any:
        """The values as the expression gives them: a Series, by itself or in `Categories`.

        If `wide`, a result with several columns is allowed, and comes as a DataFrame.
        """
        first = columns[self.columns[0]]
        if self.expression.is_column:
            return first
        values = self.evaluate(columns)
        if isinstance(values, Categories):
            return replace(values, data=self._by_row(values.data, first.index, wide=False))
        return self._by_row(values, first.index, wide)

    def evaluate(self, columns: Columns) -> Any:
        """Whatever the expression gives, unchecked."""
        names = {alias: as_held(columns[column]) for alias, column in self.expression.columns}
        names |= SUPPLIED | self._variables.value | arithmetic.HOOKS | {"_call_": self._call}
        try:
            with np.errstate(all="ignore"):
                return eval(arithmetic.compiled(self.expression.code), names)
        except Exception as error:
            for name in self.columns if isinstance(error, TypeError | ValueError) else ():
                if not is_measured(column := tidy(columns[name])):
                    refuse_labels(column, name, f"{GROUP_ADVICE} ({self.name} failed: {error})")
            raise LoessError(f"{self.name} cannot be evaluated: {error}") from error

    def is_row_wise(
        self, columns: Columns, values: np.ndarray, read: Callable[[Columns], np.ndarray]
    ) -> bool:
        """Whether some rows by themselves get the `values` that `read` gave them among all.

        x − x.mean() does not. `values` has the shape (rows,) or (rows, k).
        """
        if self.expression.is_column:
            return True
        rows, key = len(values), values.reshape(len(values), -1)[:, 0]
        spread = np.arange(rows // 3, rows, max(2, rows // 500))
        low, high = np.flatnonzero(key < key.max())[:9], np.flatnonzero(key > key.min())[-9:]
        for subset in filter(len, (spread, low, high)):
            try:
                again = read({name: columns[name].iloc[subset] for name in self.columns})
            except LoessError:
                return False
            if not np.allclose(again, values[subset], rtol=1e-12, atol=1e-12 * np.ptp(key)):
                return False
        return True

    def _by_row(self, values: Any, index: pd.Index, wide: bool) -> Any:
        if isinstance(values, tuple | set | dict):
            raise LoessError(f"{self.name} is not one value for each row. Join predictors with +.")
        shape = np.shape(np.array(values, dtype=object) if isinstance(values, list) else values)
        if wide and len(shape) == 2 and shape[0] == len(index) and shape[1] > 1:
            return pd.DataFrame(np.asarray(values), index=index)
        if shape not in ((len(index),), (len(index), 1)):
            raise LoessError(
                f"{self.name} must give one value for each of {count(len(index), 'row')}, but its "
                f"shape is {shape}."
                + " A basis of several columns can only be a linear term, beside a smooth in lo()."
                * (len(shape) == 2)
            )
        if isinstance(values, pd.Series | pd.Index):
            values = values.array
        elif not isinstance(values, pd.api.extensions.ExtensionArray):
            values = np.ravel(values)
        return pd.Series(values, index=index, name=self.name, copy=False)

    def _call(self, site: int, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """A call in the expression. `site` tells it from the others."""
        if not hasattr(function, "__patsy_stateful_transform__"):
            return arithmetic.call(function, *arguments, **keywords)
        numbers = [arithmetic.measurements(value) for value in arguments]
        if site not in (transforms := self._transforms.value):
            transform = function.__patsy_stateful_transform__()
            transform.memorize_chunk(*numbers, **keywords)
            transform.memorize_finish()
            transforms[site] = transform
        return transforms[site].transform(*numbers, **keywords)


def refuse_replay(name: str | None) -> None:
    """Refuse new data if there is the `name` of a term that is not row-wise."""
    if name:
        raise LoessError(
            f"{name} depends on other rows than its own, so it would mean something else on new "
            "data. Use center() or standardize(), or make it a column."
        )
