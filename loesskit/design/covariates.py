"""A factor of a linear term: numbers, or codes of levels."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import patsy

from loesskit.arrays import Ints, Mask
from loesskit.design.columns import (
    complete_rows,
    is_measured,
    look_measured,
    measure,
    refuse_labels,
    tidy,
)
from loesskit.design.factor import Columns, Factor, refuse_replay
from loesskit.design.functions import Categories
from loesskit.design.labels import Spellings, encode, holds_booleans
from loesskit.design.portable import Portable
from loesskit.design.table import Table, label
from loesskit.design.times import Scale
from loesskit.errors import LoessError, listing


@dataclass(frozen=True)
class Covariate:
    """Numbers of shape (rows, k). Dates and durations count as days."""

    factor: Factor
    values: np.ndarray
    scale: Scale = field(default_factory=Scale)
    # Whether a row's value depends on that row alone, so that new data can have one.
    is_row_wise: bool = True

    @property
    def label(self) -> str:
        """A factor that only marks a column, as C(site) does, goes by the column's name."""
        name, columns = self.factor.name, self.factor.columns
        return columns[0] if len(columns) == 1 and name.startswith(f"C({columns[0]}") else name

    def read(self, columns: Columns) -> np.ndarray:
        """The `values` of other rows."""
        return _numbers(self.factor.held(columns, wide=True), self.factor.name, self.scale)

    def adopt(self, other: Any) -> np.ndarray:
        """The `values` of another subset of the same covariate, as this one would hold them."""
        return np.asarray(other.values)

    def subset(self, rows: Ints) -> Covariate:
        return replace(self, values=self.values[rows])

    def reads_as(self, other: Covariate) -> bool:
        """Whether the two are the same but for any `C()`."""
        return self.factor.expression.unmarked == other.factor.expression.unmarked

    def checked(self, columns: Columns) -> Any:
        """The same, knowing whether it is row-wise. `columns` are those that gave `values`."""
        return replace(self, is_row_wise=self.factor.is_row_wise(columns, self.values, self.read))


@dataclass(frozen=True)
class Levels(Covariate):
    """Codes of shape (rows,) into `levels`, every one of which occurs.

    Without another `contrast`, each is compared with `reference`, which the formula may name.
    """

    levels: tuple[Any, ...] = ()
    contrast: Portable = field(default_factory=lambda: Portable(None))
    reference: Any = None
    is_named: bool = False

    def read(self, columns: Columns) -> np.ndarray:
        held = self.factor.held(columns)
        column = held.data if isinstance(held, Categories) else held
        return _recode(column, self.factor.name, self.levels, "the fitted rows do not hold")

    def adopt(self, other: Any) -> np.ndarray:
        places = {level: place for place, level in enumerate(self.levels)}
        if absent := [level for level in other.levels if level not in places]:
            raise LoessError(
                f"Only one of the groups has rows where {self.factor.name} is {listing(absent)}, "
                "so they cannot be averaged over the same rows. Give whole rows as newdata."
            )
        return np.array([places[level] for level in other.levels])[other.values]

    def subset(self, rows: Ints) -> Levels:
        used, codes = np.unique(self.values[rows], return_inverse=True)
        return replace(self, values=codes, levels=tuple(self.levels[k] for k in used.tolist()))

    def all_at(self, level: Any) -> Levels:
        return replace(self, values=np.full_like(self.values, self.levels.index(level)))

    def reference_place(self) -> int:
        """Where the reference is among the levels. In a subset without it, the first serves."""
        if self.reference in self.levels:
            return self.levels.index(self.reference)
        if self.is_named:
            raise LoessError(
                f"{self.factor.name} cannot be coded: no row has its reference level "
                f"{self.reference!r}. The levels are {listing(self.levels)}."
            )
        return 0


def _levels(factor: Factor, marked: Categories) -> Levels:
    """A factor whose reference is settled on all the rows, so that no subset can move it."""
    if marked.levels is None:
        codes, levels = _encode(marked.data, factor.name)
    else:
        listed = tuple(marked.levels)
        codes = _recode(marked.data, factor.name, listed, "its levels= do not list")
        used, codes = np.unique(codes, return_inverse=True)
        levels = tuple(listed[k] for k in used)
    contrast = marked.contrast() if callable(marked.contrast) else marked.contrast
    if isinstance(contrast, patsy.Sum) and contrast.omit is not None:
        contrast = patsy.Sum(_level(contrast.omit, levels))
    if contrast is not None and not isinstance(contrast, patsy.Treatment):
        return Levels(factor, codes, levels=levels, contrast=Portable(contrast))
    named = getattr(contrast, "reference", None)
    reference = levels[0] if named is None else _level(named, levels)
    return Levels(factor, codes, levels=levels, reference=reference, is_named=named is not None)


def _level(given: Any, levels: tuple[Any, ...]) -> Any:
    """As in patsy, an integer that is no level is a position, unless it may be an absent level."""
    if (found := Spellings(levels).find(given)) in levels or not isinstance(given, int):
        return found
    is_position = given <= 0 or not isinstance(levels[0], int | float)
    return levels[given] if is_position and -len(levels) <= given < len(levels) else given


def covariate(factor: Factor, columns: Columns) -> Covariate:
    """Categories, booleans, text and whatever is in `C()` have levels. The rest are numbers."""
    return _covariate(factor, columns).checked(columns)


def as_levels(factor: Factor, columns: Columns) -> Levels:
    """A factor whose values are levels, even if they are numbers."""
    held = factor.held(columns)
    marked = held if isinstance(held, Categories) else Categories(held)
    return _levels(factor, marked).checked(columns)


def locate(covariates: Collection[Covariate], table: Table) -> tuple[list[np.ndarray], Mask]:
    """Each covariate's `values` on the complete rows of new data, and which rows those are."""
    columns = {name: table[name] for c in covariates for name in c.factor.columns}
    refuse_replay(next((c.factor.name for c in covariates if not c.is_row_wise), None))
    complete = complete_rows(columns.values())
    if not complete.any():
        return [c.values[:0] for c in covariates], complete
    if not complete.all():
        columns = {name: column[complete] for name, column in columns.items()}
    return [c.read(columns) for c in covariates], complete


def _covariate(factor: Factor, columns: Columns) -> Covariate:
    held, name = factor.held(columns, wide=True), factor.name
    if isinstance(held, pd.DataFrame):
        return Covariate(factor, _numbers(held, name, Scale()))
    if isinstance(held, Categories):
        return _levels(factor, held)
    if held.dtype.kind not in "iufmM":
        codes, levels = _encode(held, name)
        is_marked = isinstance(held.dtype, pd.CategoricalDtype) or holds_booleans(held)
        if is_marked or not look_measured(levels):
            return Levels(factor, codes, levels=levels, reference=levels[0])
    if not is_measured(column := tidy(held)):
        advice = f"If these are categories, write C({name})."
        refuse_labels(column, name, advice, f" {advice}")
    scale = Scale.of(column)
    return Covariate(factor, _numbers(column, name, scale), scale)


def _numbers(held: Any, name: str, scale: Scale) -> np.ndarray:
    if isinstance(held, Categories):
        held = held.data
    columns = [held[key] for key in held] if isinstance(held, pd.DataFrame) else [held]
    advice = "The fit was made on numbers or dates."
    return np.column_stack([measure(tidy(column), name, scale, advice) for column in columns])


def _encode(column: pd.Series, name: str) -> tuple[Ints, tuple[Any, ...]]:
    codes, levels = encode(column, name)
    if (codes < 0).any():
        raise LoessError(
            f"{name} has no level in row {label(column, int(codes.argmin()))!r}. Leave out such "
            "rows, or change the term."
        )
    return codes, tuple(levels)


def _recode(column: pd.Series, name: str, levels: tuple[Any, ...], lack: str) -> Ints:
    """Each row's place among `levels`."""
    codes, found = _encode(column, name)
    find = Spellings(levels).find
    places = {level: place for place, level in enumerate(levels)}
    known = np.array([places.get(find(level), -1) for level in found], int)
    if (known < 0).any():
        row = int(np.argmax(known[codes] < 0))
        raise LoessError(
            f"{name} is {found[codes[row]]!r} in row {label(column, row)!r}, a level that {lack}. "
            f"The levels are {listing(levels)}."
        )
    return known[codes]
