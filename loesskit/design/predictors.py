"""The right-hand side of a fitted formula: it turns new data into points, and points into data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Floats, Ints
from loesskit.design.columns import LARGEST, complete_rows, is_measured, measure, tidy
from loesskit.design.factor import Columns, Factor, refuse_replay
from loesskit.design.table import Table, array_of, is_table, make_frame
from loesskit.design.times import Scale
from loesskit.errors import LoessError, suggest


@dataclass(frozen=True)
class Query:
    """Where to evaluate a fit: `x` has NaN in incomplete rows, and `arrays` are for the caller."""

    x: Floats
    arrays: Mapping[str, Any] = field(default_factory=dict)
    index: pd.Index | None = None
    table: Table | None = None

    @property
    def frame(self) -> pd.DataFrame:
        return make_frame(self.arrays, self.index)


@dataclass(frozen=True)
class Variable:
    """An axis for grids and plots: a column in its own units if possible, else a predictor."""

    name: str
    scale: Scale
    values: Floats

    def at(self, query: Query) -> Floats:
        """The variable's numbers at the query's points."""
        return self.scale.numbers(pd.Series(query.arrays[self.name]), self.name)


@dataclass(frozen=True, eq=False)
class Predictors:
    """The `factors`, and their values `x` on the complete rows.

    Unless each factor is a plain column, `_columns` holds what they read. A subset inherits the
    names of the terms that are not row-wise, which only all the rows can show.
    """

    factors: Sequence[Factor]
    scales: list[Scale]
    x: Floats
    _columns: Columns
    _inherited: list[str] | None = None

    @classmethod
    def of(cls, factors: Sequence[Factor], columns: Columns) -> Predictors:
        values = [factor(columns) for factor in factors]
        scales = [Scale.of(column) for column in values]
        x = np.array(list(map(measure, values, (factor.name for factor in factors), scales)))
        is_plain = all(factor.expression.is_column for factor in factors)
        read = {} if is_plain else {k: columns[k].copy() for f in factors for k in f.columns}
        return cls(factors, scales, x, read)

    @cached_property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @cached_property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    def subset(self, rows: Ints) -> Predictors:
        """The same predictors, on some of the rows."""
        columns = {name: column.iloc[rows] for name, column in self._columns.items()}
        return Predictors(
            self.factors, self.scales, self.x.take(rows, axis=1), columns, self._not_row_wise
        )

    def position(self, name: Any, option: str) -> int:
        """Which predictor an option means: by its name, or by the one column that it reads."""
        spellings = [
            [k for k, known in enumerate(self.names) if known == name],
            [k for k, known in enumerate(self.names) if squeeze(known) == squeeze(str(name))],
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
        table = newdata if isinstance(newdata, Table) else Table(newdata, "The new data")
        columns = {name: table[name] for name in self.inputs}
        refuse_replay(next(iter(self._not_row_wise), None))
        complete = complete_rows(columns.values())
        present = columns if complete.all() else {k: c[complete] for k, c in columns.items()}
        x = np.full((len(self.factors), len(table)), np.nan)
        if complete.any():
            for row, factor, scale in zip(x, self.factors, self.scales):
                row[complete] = _measure(factor, scale, present)
        return Query(x, {k: array_of(tidy(c)) for k, c in columns.items()}, table.index, table)

    @cached_property
    def variables(self) -> list[Variable]:
        if not self._reads_columns:
            return list(map(Variable, self.names, self.scales, self.x))
        columns = {name: tidy(column) for name, column in self._columns.items()}
        scales = {name: Scale.of(column) for name, column in columns.items()}
        return [Variable(k, s, s.numbers(columns[k], k)) for k, s in scales.items()]

    def place(self, numbers: Floats) -> Query:
        """The points at which `variables` have these numbers, of shape (variables, points)."""
        columns = {v.name: v.scale.restore(n) for v, n in zip(self.variables, numbers)}
        x = np.array(self._evaluate(make_frame(columns))) if self._reads_columns else numbers
        index = pd.RangeIndex(numbers.shape[1])
        return Query(np.where(np.abs(x) <= LARGEST, x, np.nan), columns, index)

    def _evaluate(self, columns: Any) -> list[Floats]:
        return [s.numbers(f(columns), f.name) for f, s in zip(self.factors, self.scales)]

    @cached_property
    def _reads_columns(self) -> bool:
        """Whether the predictors can be computed at any values of the columns, one column each."""
        if not self._columns or self._not_row_wise or any(len(f.columns) > 1 for f in self.factors):
            return False
        # A term such as table[i] or ~flag has no meaning between the values that its column holds.
        ends = np.append(self.x.argmin(axis=1), self.x.argmax(axis=1))
        some = {name: tidy(column.iloc[ends]) for name, column in self._columns.items()}
        try:
            return all(map(is_measured, some.values())) and np.allclose(
                self._evaluate(some), self.x[:, ends]
            )
        except LoessError:
            return False

    @cached_property
    def _not_row_wise(self) -> list[str]:
        """The terms, such as x − x.mean(), whose value changes when other rows are absent."""
        if self._inherited is not None:
            return self._inherited
        return [
            factor.name
            for factor, scale, x in zip(self.factors, self.scales, self.x)
            if not factor.is_row_wise(self._columns, x, partial(_measure, factor, scale))
        ]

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
        # Columns that came from an array have no names but their order.
        numbered = [f"x{k + 1}" for k in range(len(self.inputs))]
        if self.inputs == numbered and np.shape(values)[1:] == (len(numbered),):
            return pd.DataFrame(np.asarray(values), columns=numbered)
        raise LoessError(f"The new data must be a DataFrame with the columns {self.inputs}.")


def _measure(factor: Factor, scale: Scale, columns: Columns) -> Floats:
    return measure(factor(columns), factor.name, scale)


def squeeze(name: str) -> str:
    """A term's name without what two spellings of it may differ in."""
    return name.replace(" ", "").replace("`", "").replace("^", "**").replace("'", '"')
