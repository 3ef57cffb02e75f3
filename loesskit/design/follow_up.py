"""A time to an event: when each row was at risk, in which stratum, and whether the event came."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Floats, Ints, Mask
from loesskit.design.columns import is_measured, measure, tidy
from loesskit.design.covariates import Levels, as_levels, locate
from loesskit.design.factor import Columns, Factor
from loesskit.design.functions import Categories
from loesskit.design.labels import holds_booleans
from loesskit.design.table import Table, label
from loesskit.design.times import Scale, days
from loesskit.errors import LoessError, count, listing

_TIME_ADVICE = "The times in Surv() must be numbers or durations, or dates for a start and a stop."


@dataclass(frozen=True)
class FollowUp:
    """Each complete row is at risk in (`start`, `stop`]. Without late entry, `start` is -inf.

    Durations and dates are in days, and `scale` restores them. `event` says what counts as the
    event, as in "status == 2". `factors` are those in the formula's `strata()`.
    """

    start: Floats
    stop: Floats
    scale: Scale
    event: str
    factors: tuple[Levels, ...] = ()
    blocks: Ints | int = 0

    @property
    def strata(self) -> Ints:
        """Each row's place among `labels`. Without `strata()`, all are 0."""
        return self._combinations[1] + self.blocks * len(self._combinations[0])

    @property
    def labels(self) -> list[tuple[Any, ...]]:
        """For each stratum that occurs, in sorted order, its level of each factor."""
        if not self.factors:
            return [()]
        places = np.unravel_index(self._combinations[0], [len(f.levels) for f in self.factors])
        return list(zip(*([f.levels[k] for k in own] for f, own in zip(self.factors, places))))

    def subset(self, rows: Ints) -> FollowUp:
        factors = tuple(factor.subset(rows) for factor in self.factors)
        return replace(self, start=self.start[rows], stop=self.stop[rows], factors=factors)

    def in_blocks(self, sizes: Sequence[int]) -> FollowUp:
        """With strata of their own for runs of so many rows, such as groups that are pooled."""
        return replace(self, blocks=np.repeat(np.arange(len(sizes)), sizes))

    def locate(self, table: Table) -> tuple[Ints, Mask]:
        """The stratum of each row of new data, and which rows are complete. The others get 0."""
        strata = np.zeros(len(table), np.intp)
        if not self.factors:
            return strata, np.ones(len(table), bool)
        codes, complete = locate(self.factors, table)
        known, wanted = self._combinations[0], self._numbered(codes)
        if len(unseen := np.flatnonzero(~np.isin(wanted, known))):
            levels = (f.levels[own[unseen[0]]] for f, own in zip(self.factors, codes))
            raise LoessError(f"The fitted rows hold no stratum with {listing(levels)}.")
        strata[complete] = np.searchsorted(known, wanted)
        return strata, complete

    def read_times(self, given: Any) -> Floats:
        """One or more of the caller's times, in the units of `stop`."""
        values = list(given) if np.ndim(given) else [given]
        if self.scale.is_time and not self.scale.is_date:
            return np.array([days(value, "times") for value in values])
        return measure(tidy(pd.Series(values)), "times", self.scale, _TIME_ADVICE)

    @cached_property
    def _combinations(self) -> tuple[Ints, Ints]:
        if not self.factors:
            return np.zeros(1, np.intp), np.zeros(len(self.stop), np.intp)
        return np.unique(self._numbered([f.values for f in self.factors]), return_inverse=True)

    def _numbered(self, codes: Sequence[Ints]) -> Any:
        return np.ravel_multi_index(tuple(codes), [len(f.levels) for f in self.factors])


def read_follow_up(
    times: Sequence[Factor], event: Factor, strata: Sequence[Factor], columns: Columns, table: Table
) -> tuple[pd.Series, FollowUp]:
    """The event as 0 or 1, and the follow-up. `times` holds the stop, after any start."""
    held = [time(columns) for time in times]
    scale = Scale.of(held[0])
    if all(map(is_measured, held)) and (
        held[0].dtype.kind != held[-1].dtype.kind or (scale.is_date and len(held) == 1)
    ):
        raise LoessError(
            f"{_TIME_ADVICE} A start and a stop must be of one kind. For the time since entry, "
            "write Surv(stop - start, event)."
        )
    *starts, stop = (measure(c, t.name, scale, _TIME_ADVICE).copy() for c, t in zip(held, times))
    start = starts[0] if starts else np.full(len(stop), -np.inf)
    if len(bad := np.flatnonzero(start >= stop)):
        raise LoessError(
            f"{times[-1].name} must be later than {times[0].name}, but is not in "
            f"{count(len(bad), 'row')}: row {label(held[0], bad[0])!r} runs from "
            f"{held[0].iloc[bad[0]]} to {held[1].iloc[bad[0]]}. Leave such rows out."
        )
    happened, meaning = _read_event(event, columns, table)
    if not happened.any():
        raise LoessError(f"No complete row has the event {meaning}, so there is nothing to fit.")
    factors = tuple(as_levels(factor, columns) for factor in strata)
    return happened.astype(float), FollowUp(start, stop, scale, meaning, factors)


def _read_event(event: Factor, columns: Columns, table: Table) -> tuple[pd.Series, str]:
    """Whether each row ends in the event, and the condition for that. As in R, 2 beats 1."""
    held, name = event.held(columns), event.name
    held = held.data.astype("category") if isinstance(held, Categories) else held
    if holds_booleans(held):
        return held.astype(bool), name
    codes = found = tidy(held)
    # The rows that are left of 0, 1 and 2 could look like R's coding, so the dropped ones count.
    if event.expression.is_column and is_measured(whole := tidy(table[event.columns[0]])):
        found = whole
    found = sorted(found.dropna().unique().tolist(), key=str)
    if codes.dtype.kind != "f" or found not in ([0], [0, 1], [1, 2]):
        found = [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]
        raise LoessError(
            f"The event {name!r} must hold booleans, 0 and 1, or R's 1 and 2, but it holds "
            f"{'only ' * (len(found) == 1)}{listing(found)}. Say which is the event: in "
            f"Surv(), write {name} == and its code."
        )
    code = 2 if found == [1, 2] else 1
    return codes == code, f"{name} == {code}"
