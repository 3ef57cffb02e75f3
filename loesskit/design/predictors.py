"""The right-hand side of a fitted formula: it turns new data into points, and points into data."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Floats, Ints
from loesskit.design.columns import LARGEST, complete_rows, is_measured, measure, tidy
from loesskit.design.factor import Columns, Factor, refuse_replay
from loesskit.design.table import Table, is_table
from loesskit.design.times import Scale
from loesskit.errors import LoessError, suggest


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

    def subset(self, rows: Ints) -> Predictors:
        """The same predictors, on some of the rows."""
        part = copy.copy(self)
        # Only all the rows can show whether a term is row-wise. The rest is found afresh.
        part._not_row_wise = self._not_row_wise
        for name in ("variables", "_reads_columns"):
            vars(part).pop(name, None)
        part.x = self.x.take(rows, axis=1)
        part._columns = {name: column.iloc[rows] for name, column in self._columns.items()}
        return part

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
        table = Table(newdata, "The new data")
        columns = {name: table[name] for name in self.inputs}
        refuse_replay(self._not_row_wise)
        complete = complete_rows(columns.values())
        present = columns if complete.all() else {k: c[complete] for k, c in columns.items()}
        x = np.full((len(self.factors), len(table)), np.nan)
        if complete.any():
            for row, factor, scale in zip(x, self.factors, self.scales):
                row[complete] = _measure(factor, scale, present)
        frame = pd.DataFrame({k: tidy(c).array for k, c in columns.items()}, index=table.index)
        return Query(x, frame, table)

    @cached_property
    def variables(self) -> list[Variable]:
        if not self._reads_columns:
            return list(map(Variable, self.names, self.scales, self.x))
        columns = {name: tidy(column) for name, column in self._columns.items()}
        scales = {name: Scale.of(column) for name, column in columns.items()}
        return [Variable(k, s, s.numbers(columns[k], k)) for k, s in scales.items()]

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
        if self._plain or self._not_row_wise or any(len(f.columns) > 1 for f in self.factors):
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
    def _not_row_wise(self) -> str | None:
        """The first term, such as x − x.mean(), whose value changes when other rows are absent."""
        for factor, scale, x in zip(self.factors, self.scales, self.x):
            if not factor.is_row_wise(self._columns, x, partial(_measure, factor, scale)):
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
