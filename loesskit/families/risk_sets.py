"""Risk sets, and the sums over them that make up a Cox model. All take time linear in the rows.

Each stratum has a run of slots: one for the time before its first event, and then one for each of
its event times. A row is at risk in the slots after its `entry`, up to its `exit`. Ties follow
Efron: each event is a step, by which the rows that fail at that time have partly left.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from loesskit.arrays import Floats, Index, Ints, Mask, changes, running_total
from loesskit.families.links import LARGEST_LOG

# Times are tied if they differ by less than this share of their size, as by rounding.
TIED = 1e-12


class RiskSets:
    """Those of rows that are at risk in (`start`, `stop`], and may then have an `event`."""

    def __init__(
        self, start: Floats, stop: Floats, strata: Ints, event: Mask, weights: Floats
    ) -> None:
        self.start, self.stop, self.strata = start, stop, strata
        self.event, self.weights = event, weights
        times = np.unique(stop[event])
        self._times = times - TIED * np.abs(times)
        self._times = self._times[np.append(True, self._times[1:] > times[:-1])]
        exits, firsts = self._key(strata, stop), self._key(np.unique(strata), -np.inf)
        keys = np.sort(np.concatenate([exits[event], firsts]))
        self._keys = keys[changes(keys)]
        self.exit = np.searchsorted(self._keys, exits, "right") - 1
        self.entry = np.minimum(self.slot(strata, start), self.exit - event)
        self.is_first = self._keys % (len(self._times) + 1) == 0
        # The row that fails at each step, its slot, and the share of its ties that have left.
        self.failed = np.flatnonzero(event)[np.argsort(self.exit[event], kind="stable")]
        self.steps = steps = self.exit[self.failed]
        self.ties = np.bincount(steps, minlength=len(self))
        self.gone = (np.arange(len(steps)) - np.searchsorted(steps, steps)) / self.ties[steps]
        self.step_weights = np.bincount(steps, weights[self.failed])[steps] / self.ties[steps]

    def __len__(self) -> int:
        return len(self._keys)

    def slot(self, strata: Ints, times: Floats) -> Ints:
        """The last one up to each time, in its stratum."""
        return np.searchsorted(self._keys, self._key(strata, times), "right") - 1

    def at_risk(self, totals: Callable[[Ints, int], Floats]) -> tuple[Floats, Floats | None]:
        """The sums over each slot's risk set; and if any events are tied, over those that fail.

        `totals` adds up some numbers within so many groups of the rows, along its last axis.
        """
        leaving: Floats
        failing = None
        if self._has_ties:
            both = totals(self.exit + len(self) * self.event, 2 * len(self))
            leaving, failing = (
                both[..., : len(self)] + both[..., len(self) :],
                both[..., len(self) :],
            )
        else:
            leaving = totals(self.exit, len(self))
        if self._has_late_entries:
            leaving -= totals(self.entry, len(self))
        return self.accumulated(leaving.T, backwards=True).T, failing

    def at_steps(self, at_risk: Floats, failing: Floats | None) -> Floats:
        """The same sums at each step, by which some of the tied rows have left."""
        found = at_risk.take(self.steps, axis=-1)
        return found if failing is None else found - self.gone * failing.take(self.steps, axis=-1)

    def followed(self, by_step: Floats) -> Callable[[Index], Floats]:
        """For any rows, the sum over the steps at which each was at risk."""
        running, missed = self.accumulated(self.by_slot(by_step)), self.by_slot(by_step, self.gone)

        def at(rows: Index) -> Floats:
            found = running.take(self.exit[rows], axis=0)
            if self._has_late_entries:
                found -= running.take(self.entry[rows], axis=0)
            if self._has_ties:
                found -= (self.event[rows] * missed.take(self.exit[rows], axis=0).T).T
            return found

        return at

    def by_slot(self, by_step: Floats, factor: Floats | float = 1.0) -> Floats:
        return group_sums(self.steps, by_step, len(self), factor)

    def tie_means(self, by_step: Floats) -> Floats:
        """The mean in each slot, since tied events have no order."""
        return self.by_slot(by_step, 1 / self.ties[self.steps])

    def accumulated(self, by_slot: Floats, backwards: bool = False) -> Floats:
        """Running sums within each stratum, so that no stratum's size can swamp another's."""
        if not self.is_first[1:].any():
            return np.cumsum(by_slot[::-1], axis=0)[::-1] if backwards else np.cumsum(by_slot, 0)
        found = np.empty_like(by_slot)
        for slots in self._runs:
            slots = slots[:, ::-1] if backwards else slots
            found[slots] = np.cumsum(by_slot[slots], axis=1)
        return found

    def concordance(self, risk: Floats) -> float:
        """Harrell's: of the pairs in which one row fails first, the share where its risk is higher.

        Going back in time, a row's weight comes in before its exit, and goes out at its entry.
        """
        ranks, weights = np.unique(risk.round(10), return_inverse=True)[1], self.weights
        every, entered = np.arange(len(risk)), np.flatnonzero(self.entry)
        rows = np.concatenate([every, entered, self.failed])
        slots = np.concatenate([self.exit - self.event, self.entry[entered], self.steps])
        order = np.argsort(-slots, kind="stable")
        held = np.concatenate([weights, -weights[entered], 0 * self.gone])[order]
        asking = np.append(np.zeros(len(every) + len(entered)), weights[self.failed])[order]
        pairs, lead, ranks = float(asking @ np.cumsum(held)), 0.0, ranks[rows[order]]
        # Two ranks are compared at the highest bit in which they differ.
        for bit in reversed(range(int(ranks.max()).bit_length())):
            is_high, starts = (ranks >> bit) & 1 == 1, changes(ranks >> bit + 1)
            for sign, side in ((1, is_high), (-1, ~is_high)):
                before, asked = running_total(held * ~side), asking * side
                lead += sign * float(
                    asked @ before[:-1] - np.add.reduceat(asked, starts) @ before[starts]
                )
            order = np.argsort(is_high, kind="stable")
            ranks, held, asking = ranks[order], held[order], asking[order]
        return 0.5 + lead / pairs / 2 if pairs > 0 else np.nan

    def _key(self, strata: Ints, times: Floats | float) -> Ints:
        return strata * (len(self._times) + 1) + np.searchsorted(self._times, times, "right")

    @cached_property
    def _has_ties(self) -> bool:
        return bool(self.gone.any())

    @cached_property
    def _has_late_entries(self) -> bool:
        return not self.is_first[self.entry].all()

    @cached_property
    def _runs(self) -> list[Ints]:
        """The slots of all the strata that have one length: (strata, length)."""
        firsts = np.flatnonzero(self.is_first)
        lengths = np.diff(firsts, append=len(self))
        return [firsts[lengths == n, None] + np.arange(n) for n in np.unique(lengths)]


@dataclass(frozen=True, eq=False)
class Hazard:
    """The risk `sets`, if the rows have the log relative hazards `link`.

    With an `emphasis` for each step, the sums are those for columns times that function of time.
    """

    sets: RiskSets
    link: Floats
    emphasis: Floats | float = 1.0

    @cached_property
    def risk(self) -> Floats:
        return self.sets.weights * np.exp(np.clip(self.link, -LARGEST_LOG, LARGEST_LOG))

    @cached_property
    def totals(self) -> Floats:
        """The risk in each step's set. After late entries, rounding could leave less than none."""
        sums = self.sets.at_risk(lambda groups, size: group_sums(groups, self.risk, size))
        found = self.sets.at_steps(*sums)
        return np.where(found > 0, found, self.risk[self.sets.failed])

    @cached_property
    def increments(self) -> Floats:
        """Those of the cumulative baseline hazard, at each step."""
        return self.emphasis * self.sets.step_weights / self.totals

    @property
    def llf(self) -> float:
        sets = self.sets
        own = sets.weights[sets.failed] @ np.minimum(self.link[sets.failed], LARGEST_LOG)
        return float(own - sets.step_weights @ np.log(self.totals))

    @cached_property
    def expected(self) -> Floats:
        """The weighted number of events that each row's follow-up should have brought."""
        return self.risk * self.sets.followed(self.increments)(slice(None))

    @cached_property
    def observed(self) -> Floats:
        found = np.zeros(len(self.link))
        found[self.sets.failed] = self.emphasis
        return found * self.sets.weights

    @cached_property
    def scores(self) -> Floats:
        """The weighted martingale residuals."""
        return self.observed - self.expected

    @property
    def curvature(self) -> Floats:
        """The Hessian's diagonal, which in small risk sets is well short of what is `expected`."""
        own = self.sets.followed(self.increments / self.totals)(slice(None))
        return self.expected - self.risk * own * self.risk

    def means(self, columns: Any) -> Floats:
        """The columns' mean in each step's set, weighted by risk."""
        return (self.sets.at_steps(*self._sums(columns)) / self.totals).T

    def shared(self, columns: Any) -> Floats:
        """What the baseline takes from the information Xᵀ W X, where W is what is `expected`."""
        sets, (at_risk, failing) = self.sets, self._sums(columns)
        # The steps of one slot are summed first, so that ties cost nothing.
        size = np.ones(len(sets))
        size[sets.steps[::-1]] = self.totals[::-1]
        weights = self.emphasis * sets.step_weights * np.square(size[sets.steps] / self.totals)
        at_risk = at_risk / size
        found = at_risk * sets.by_slot(weights) @ at_risk.T
        if failing is None:
            return found
        failing = failing / size
        mixed = at_risk * sets.by_slot(weights, sets.gone) @ failing.T
        return found - mixed - mixed.T + failing * sets.by_slot(weights, sets.gone**2) @ failing.T

    def residuals(self, columns: Any) -> Callable[[Index], Floats]:
        """For any rows, each one's part in the columns' scores, with its part in the baseline."""
        sets, means = self.sets, self.means(columns)
        followed = sets.followed(means * self.increments[:, None])
        at_exit = sets.tie_means(means)
        return lambda rows: (
            self.scores[rows, None] * columns.rows(rows)
            - self.observed[rows, None] * at_exit[sets.exit[rows]]
            + self.risk[rows, None] * followed(rows)
        )

    def _sums(self, columns: Any) -> tuple[Floats, Floats | None]:
        return self.sets.at_risk(lambda groups, size: columns.grouped(groups, self.risk, size).T)


def group_sums(groups: Ints, values: Floats, size: int, factor: Floats | float = 1.0) -> Floats:
    """The totals of the rows of `values`, each times its `factor`, in `size` groups."""
    if values.ndim == 1:
        return np.bincount(groups, factor * values, size).astype(float)
    marks = factor * np.ones(len(groups)), groups, np.arange(len(groups) + 1)
    return scipy.sparse.csc_array(marks, (size, len(groups))) @ values
