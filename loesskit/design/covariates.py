"""A factor of a linear term: numbers, or codes of levels."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from patsy.builtins import C

from loesskit.arrays import Ints
from loesskit.design.columns import is_measured, look_measured, measure, refuse_labels, tidy
from loesskit.design.factor import Columns, Factor
from loesskit.design.labels import Spellings, encode, holds_booleans
from loesskit.design.portable import Portable
from loesskit.design.scope import Categories
from loesskit.design.table import label
from loesskit.design.times import Scale
from loesskit.errors import LoessError, listing


@dataclass(frozen=True)
class Covariate:
    """Numbers of shape (rows, k). Dates and durations count as days."""

    factor: Factor
    values: np.ndarray
    scale: Scale = field(default_factory=Scale)

    def read(self, columns: Columns) -> np.ndarray:
        """The `values` of other rows."""
        return _numbers(self.factor.held(columns, wide=True), self.factor.name, self.scale)

    def adopt(self, other: Any) -> np.ndarray:
        """The `values` of another subset of the same covariate, as this one would hold them."""
        return np.asarray(other.values)

    def subset(self, rows: Ints) -> "Covariate":
        return replace(self, values=self.values[rows])

    def stand_in(self) -> Any:
        """The least from which patsy can tell how to code this."""
        return np.zeros((1, self.values.shape[1]))

    def is_row_wise(self, columns: Columns) -> bool:
        return self.factor.is_row_wise(columns, self.values, self.read)


@dataclass(frozen=True)
class Levels(Covariate):
    """Codes of shape (rows,) into `levels`, every one of which occurs."""

    levels: tuple[Any, ...] = ()
    contrast: Portable = field(default_factory=lambda: Portable(None))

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

    def subset(self, rows: Ints) -> "Levels":
        return replace(self, values=self.values[rows])._without_unused()

    def stand_in(self) -> Any:
        # patsy takes a tuple for several columns, so the levels go in a Series.
        first = pd.Series(list(self.levels[:1]), dtype=object)
        return C(first, self.contrast.value, list(self.levels))

    def _without_unused(self) -> "Levels":
        used = np.bincount(self.values, minlength=len(self.levels)) > 0
        levels = tuple(level for level, occurs in zip(self.levels, used) if occurs)
        return replace(self, values=(np.cumsum(used) - 1)[self.values], levels=levels)


def covariate(factor: Factor, columns: Columns) -> Covariate:
    """Categories, booleans, text and whatever is in `C()` have levels. The rest are numbers."""
    held, name = factor.held(columns, wide=True), factor.name
    if isinstance(held, pd.DataFrame):
        return Covariate(factor, _numbers(held, name, Scale()))
    if isinstance(held, Categories):
        if held.levels is None:
            codes, levels = _encode(held.data, name)
            return Levels(factor, codes, levels=levels, contrast=Portable(held.contrast))
        levels = tuple(held.levels)
        codes = _recode(held.data, name, levels, "its levels= do not list")
        return Levels(
            factor, codes, levels=levels, contrast=Portable(held.contrast)
        )._without_unused()
    if held.dtype.kind not in "iufmM":
        codes, levels = _encode(held, name)
        is_marked = isinstance(held.dtype, pd.CategoricalDtype) or holds_booleans(held)
        if is_marked or not look_measured(levels):
            return Levels(factor, codes, levels=levels)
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
    if codes.min() < 0:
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
    known = np.array([places.get(find(level), -1) for level in found])
    if known.min() < 0:
        row = int(np.argmax(known[codes] < 0))
        raise LoessError(
            f"{name} is {found[codes[row]]!r} in row {label(column, row)!r}, a level that {lack}. "
            f"The levels are {listing(levels)}."
        )
    return known[codes]
