"""Columns of labels, such as clusters and a factor's levels, as codes."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Hashable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Ints
from loesskit.design.columns import ISO_DATE, plain, unpadded
from loesskit.errors import LoessError


def encode(column: pd.Series, name: str) -> tuple[Ints, list]:
    """Each row's place among the labels that occur, or -1 if it has none; and those labels.

    The labels are sorted, or in a categorical's own order, so the order of the rows changes no
    code. They never pass through floats, which would merge large ids. Text loses its padding.
    """
    try:
        is_text = column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype)
        codes, labels = pd.factorize(column, sort=not is_text)
        if is_text:
            places, labels = pd.factorize(unpadded(labels.tolist()), sort=True)
            codes = np.append(places, -1)[codes]
    except TypeError:
        raise LoessError(f"The labels in {name} are of kinds that cannot be sorted.") from None
    return codes, labels.tolist()


def holds_booleans(column: pd.Series) -> bool:
    """Whether all that is present is True or False, whatever the dtype."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column.dropna()) == "boolean"
    return column.dtype.kind == "b"


class Spellings:
    """Finds a known label, though a date in it be given as text or as another kind of date."""

    def __init__(self, labels: Collection[Hashable]) -> None:
        self._labels = labels

    def find(self, given: Any) -> Any:
        """The one label that `given` stands for, or else `given` itself."""
        if given in self._exact:
            return given
        found = self._by_date.get(_dated(given, keep_zone=True), ())
        return next(iter(found)) if len(found) == 1 else given

    @cached_property
    def _exact(self) -> set[Hashable]:
        return set(self._labels)

    @cached_property
    def _by_date(self) -> dict[Hashable, set[Hashable]]:
        found = defaultdict(set)
        for known in self._labels:
            # A date without a time zone means the clock time in the labels' own zone.
            for keep_zone in (True, False):
                found[_dated(known, keep_zone)].add(known)
        return dict(found)


def _dated(value: Any, keep_zone: bool) -> Hashable:
    """A label with each date in it as a Timestamp, and its text plain."""
    if isinstance(value, tuple):
        return tuple(_dated(part, keep_zone) for part in value)
    if isinstance(value, pd.Period):
        return value.to_timestamp()
    is_text = isinstance(value, str) and ISO_DATE.fullmatch(value)
    if is_text or isinstance(value, dt.date | np.datetime64):
        with suppress(ValueError):
            return pd.Timestamp(value) if keep_zone else pd.Timestamp(value).tz_localize(None)
    return plain(value) if isinstance(value, str) else value
