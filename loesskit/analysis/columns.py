"""Fitting every column of a table of responses, in blocks where that is possible."""

from collections.abc import Callable, Hashable
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.block import ResponseBlock, share
from loesskit.analysis.each import for_each
from loesskit.arrays import Floats, Ints, Mask
from loesskit.design.columns import LARGEST
from loesskit.errors import Held, held_warnings, warn_again


class ColumnFits:
    """The fits to the columns of `responses`. `fit` gives the ordinary results for a position.

    A fitted column is among the `own` results, or at some row of a block (`places`), or both.
    """

    def __init__(self, responses: pd.DataFrame, fit: Callable[[int], Any], progress: bool) -> None:
        self.responses, self.fit, self.progress = responses, fit, progress
        self.own: dict[int, Any] = {}
        self.places: dict[int, tuple[ResponseBlock, int]] = {}
        self.blocks: dict[ResponseBlock, Ints] = {}
        every = {name: column for column, name in enumerate(responses.columns.tolist())}
        plain = np.array([dtype.kind in "biuf" for dtype in responses.dtypes])
        values = _numbers(responses, plain)
        waiting, troubles = _alike(values), dict[ResponseBlock, Held]()

        def settle(name: Hashable) -> int:
            if (column := every[name]) in self.places:
                held = troubles[self.places[column][0]]
            else:
                with held_warnings() as held:
                    self.own[column] = results = fit(column)
                # The first of its kind to succeed leads the others.
                members = waiting.get(column, [])
                if len(members) > 1 and hasattr(results, "_analysis"):
                    rows = values if len(members) == len(values) else values[members]
                    if block := share(results._analysis, rows):
                        self._add(block, np.array(members))
                        troubles[block] = {} if results._analysis.fit.found else held
                    members.clear()
            warn_again(held)
            return column

        self.columns, self.failures = for_each(every, settle, "fit", progress, "column")
        # Whether no fitted column might hold dates, whose curves are dates too.
        self.are_numbers = bool(plain[list(self.own)].all())

    def each(self, action: Callable[[int], Any], product: str) -> dict[Hashable, Any]:
        """What the action gives for each fitted column's position, by name."""
        columns = self.columns
        return for_each(
            columns, lambda name: action(columns[name]), product, self.progress, "column"
        )[0]

    def results(self, column: int, keep: bool = False) -> Any:
        """A column's ordinary results. Thousands of them would be too large to keep unasked."""
        if column in self.own:
            return self.own[column]
        with held_warnings():  # They were given when the block was fitted.
            results = self.fit(column)
        if keep:
            self.own[column] = results
        return results

    def _add(self, block: ResponseBlock, members: Ints) -> None:
        self.blocks[block] = members
        for row in np.flatnonzero(block.settled).tolist():
            self.places[int(members[row])] = block, row


def _numbers(responses: pd.DataFrame, plain: Mask) -> Floats:
    """(columns, rows). A column that is not `plain` is infinite, which leaves it to its own fit."""
    if plain.all():
        return responses.to_numpy(float, na_value=np.nan).T
    values = np.full(responses.shape[::-1], np.inf)
    values[plain] = responses.loc[:, plain].to_numpy(float, na_value=np.nan).T
    return values


def _alike(values: Floats) -> dict[int, list[int]]:
    """For each finite column, the one list of all that are missing in the same rows."""
    with np.errstate(over="ignore"):
        sizes = np.sqrt(np.einsum("cr,cr->c", values, values))
    kinds: dict[bytes, list[int]] = {}
    found = {}
    for column, size in enumerate(sizes.tolist()):
        pattern = b""
        if isnan(size):
            own = np.abs(values[column])
            size, pattern = np.fmax.reduce(own), np.packbits(np.isnan(own)).tobytes()
        if size <= LARGEST:
            found[column] = kinds.setdefault(pattern, [])
            found[column].append(column)
    return found
