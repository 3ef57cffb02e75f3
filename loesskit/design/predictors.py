"""The right-hand side of a fitted formula: it turns new data into points, and points into data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Floats, Index, Ints, Mask
from loesskit.design.columns import Scale, is_measured, refuse_labels, tidy
from loesskit.design.factor import GROUP_ADVICE, Columns, Factor
from loesskit.design.table import Table, is_table, label
from loesskit.errors import LoessError, count, suggest

# Beyond this, squares overflow.
LARGEST = 1e150


@dataclass(frozen=True)
class Query:
    """Where to evaluate a fit: `x` has NaN in incomplete rows, and `frame` is for the caller."""

    x: Floats
    frame: pd.DataFrame
    table: Table | None = None


@dataclass(frozen=True)
class Variable:
    """An axis for grids and plots: a column in its own units if possible, else a predictor."""

    name: str
    scale: Scale
    values: Floats

    def at(self, query: Query) -> Floats:
        """The variable's numbers at the query's points."""
        return self.scale.numbers(query.frame[self.name], self.name)


def measure(column: pd.Series, name: str, scale: Scale, advice: str = GROUP_ADVICE) -> Floats:
    """A tidy column without missing inputs as numbers, all of them finite."""
    if not is_measured(column):
        refuse_labels(column, name, advice)
    values = scale.numbers(column, name)
    if len(values) and not (values.min() >= -LARGEST and values.max() <= LARGEST):
        bad = np.flatnonzero(~(np.abs(values) <= LARGEST))
        fault = "beyond ±1e150" if np.isfinite(values[bad]).all() else "infinite or undefined"
        raise LoessError(
            f"{name} is {fault} in {count(len(bad), 'row')}, the first of them row "
            f"{label(column, bad[0])!r}. Leave those rows out, or change the term."
        )
    return values


def complete_rows(columns: Sequence[pd.Series]) -> Mask:
    return ~np.logical_or.reduce([pd.isna(column.array) for column in columns])


class Predictors:
    """The `factors`, and their values `x` on the complete rows, whose inputs are `columns`."""

    def __init__(self, factors: Sequence[Factor], columns: Columns) -> None:
        self.factors = factors
        self.names = [factor.name for factor in factors]
        self.inputs = list(dict.fromkeys(name for factor in factors for name in factor.columns))
        values = [factor(columns) for factor in factors]
        self.scales = [Scale.of(column) for column in values]
        self.x = np.array(list(map(measure, values, self.names, self.scales)))
        self._plain = all(factor.expression.is_column for factor in factors)
        self._columns = {} if self._plain else {name: columns[name].copy() for name in self.inputs}

    def subset(self, rows: Ints) -> "Predictors":
        """The same predictors, on some of the rows."""
        part = object.__new__(Predictors)
        shared = ("factors", "names", "inputs", "scales", "_plain", "_not_row_wise")
        vars(part).update({name: getattr(self, name) for name in shared})
        part.x = self.x.take(rows, axis=1)
        part._columns = {name: column.iloc[rows] for name, column in self._columns.items()}
        return part

    def position(self, name: Any, option: str) -> int:
        """Which predictor an option means: by its name, or by the one column that it reads."""
        spellings = [
            [k for k, known in enumerate(self.names) if known == name],
            [k for k, known in enumerate(self.names) if _squeeze(known) == _squeeze(str(name))],
            [k for k, factor in enumerate(self.factors) if factor.columns == (name,)],
        ]
        for found in spellings:
            if len(found) == 1:
                return found[0]
        raise LoessError(
            f"{option} names {name!r}, which is not a predictor. {suggest(name, self.names)}"
        )

    def locate(self, newdata: Any) -> Query:
        """The caller's new data. Bare values will do if the formula reads only one column."""
        if not is_table(newdata):
            newdata = self._as_frame(newdata)
        elif isinstance(newdata, dict) and not any(map(np.ndim, newdata.values())):
            newdata = {name: [value] for name, value in newdata.items()}
        table = Table(newdata, "The new data")
        columns = {name: tidy(table[name]) for name in self.inputs}
        if self._not_row_wise:
            raise LoessError(
                f"{self._not_row_wise} depends on other rows than its own, so it would mean "
                "something else on new data. Use center() or standardize(), or make it a column."
            )
        complete = complete_rows(list(columns.values()))
        present = columns if complete.all() else {k: tidy(c[complete]) for k, c in columns.items()}
        x = np.full((len(self.factors), len(table)), np.nan)
        if complete.any():
            for row, factor, scale in zip(x, self.factors, self.scales):
                row[complete] = measure(factor(present), factor.name, scale)
        frame = pd.DataFrame({k: c.array for k, c in columns.items()}, index=table.index)
        return Query(x, frame, table)

    @cached_property
    def variables(self) -> list[Variable]:
        if not self._reads_columns:
            return list(map(Variable, self.names, self.scales, self.x))
        scales = {name: Scale.of(column) for name, column in self._columns.items()}
        return [Variable(k, s, s.numbers(self._columns[k], k)) for k, s in scales.items()]

    def place(self, numbers: Floats) -> Query:
        """The points at which `variables` have these numbers, of shape (variables, points)."""
        frame = pd.DataFrame({v.name: v.scale.restore(n) for v, n in zip(self.variables, numbers)})
        x = np.array(self._evaluate(frame)) if self._reads_columns else numbers
        return Query(np.where(np.abs(x) <= LARGEST, x, np.nan), frame)

    def _evaluate(self, columns: Any) -> list[Floats]:
        return [s.numbers(f(columns), f.name) for f, s in zip(self.factors, self.scales)]

    @cached_property
    def _reads_columns(self) -> bool:
        """Whether the predictors can be computed at any values of the columns, one column each."""
        return (
            not self._plain
            and all(len(factor.columns) == 1 for factor in self.factors)
            and all(map(is_measured, self._columns.values()))
            and not self._not_row_wise
        )

    @cached_property
    def _not_row_wise(self) -> str | None:
        """The first term, such as x − x.mean(), whose value changes when other rows are absent."""
        if self._plain:
            return None
        rows = self.x.shape[1]
        for factor, scale, x in zip(self.factors, self.scales, self.x):
            subsets: list[Index] = [slice(rows // 3, None, 2), np.argsort(x)[rows // 3 :: 2][:9]]
            for subset in () if factor.expression.is_column else subsets:
                try:
                    some = factor({k: self._columns[k].iloc[subset] for k in factor.columns})
                    again = measure(some, factor.name, scale)
                except LoessError:
                    return factor.name
                if not np.allclose(again, x[subset], rtol=1e-12, atol=1e-12 * np.ptp(x)):
                    return factor.name
        return None

    def _as_frame(self, values: Any) -> Any:
        if isinstance(values, pd.Series):
            if values.index.dtype.kind == "O" and self.inputs[0] in values.index:  # One row.
                return values.to_frame().T
            if len(self.inputs) > 1 or values.index.name in self.inputs:
                return values.to_frame()
            if isinstance(values.name, str) and values.name not in self.inputs:
                return values.to_frame()
            return values.to_frame(self.inputs[0])
        if len(self.inputs) == 1 and np.ndim(values) <= 1:
            return {self.inputs[0]: values if np.ndim(values) else [values]}
        if np.ndim(values) == 2 and np.shape(values)[1] == len(self.inputs) == 1:
            return {self.inputs[0]: np.ravel(values)}
        raise LoessError(f"The new data must be a DataFrame with the columns {self.inputs}.")


def _squeeze(name: str) -> str:
    return name.replace(" ", "").replace("`", "").replace("^", "**")
