"""Sites: the distinct points of the data, sorted.

Rows that share a point enter every sum only through their total weight and total weighted
response, so the engine works on sites and ties cost nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Ints, shared_ones
from loesskit.engine.space import Points, Space, select


@dataclass(frozen=True, eq=False)
class Sites:
    """Distinct points in lexical order; `counts` is None if every site is one row."""

    space: Space
    points: Points
    counts: Ints | None = None

    def __len__(self) -> int:
        return self.points.values.shape[1]

    def placed_in(self, space: Space) -> Sites:
        """The same sites, in the same order, under another distance."""
        return Sites(space, space.points(self.points.values, on_sites=True), self.counts)

    @cached_property
    def rows(self) -> int:
        return len(self) if self.counts is None else int(self.counts.sum())

    @cached_property
    def row_counts(self) -> Floats:
        """The number of rows at each site, as weights."""
        return shared_ones(len(self)) if self.counts is None else self.counts.astype(float)

    @cached_property
    def bounds(self) -> Floats:
        """Each predictor's least and greatest value, of shape (2, predictors).

        A cycle has no outside, so its bounds are its ends.
        """
        values = self.points.values
        if self.space.period:
            return np.array([[0.0], [self.space.period]])
        if len(values) == 1:
            return values[:, [0, -1]].T
        bounds = np.array([values.min(axis=1), values.max(axis=1)])
        for pair, (_, fold) in zip(map(list, self.space.circles), self.space.cycles):
            reach = fold.radius * np.array([[-1], [1]])
            bounds[:, pair] = (reach - self.space.origin[pair]) / self.space.divisor[pair]
        return bounds

    @cached_property
    def extent(self) -> float:
        """The diagonal of the box around the data, in the distance's own norm."""
        if self.space.is_line:
            return float(self.bounds[1, 0] - self.bounds[0, 0]) or 1.0
        box = np.ptp(self.points.position, axis=1, keepdims=True)
        return float(self.space.distance(box, np.zeros_like(box))[0]) or 1.0

    @cached_property
    def row_values(self) -> Floats:
        """The sorted rows' values, ties included."""
        return self.spread(self.points.values)

    @cached_property
    def _three_turns(self) -> Sites:
        assert self.space.period
        line, turns = replace(self.space, fold=None), self.space.period * np.array([[-1], [0], [1]])
        points = line.points((self.points.values + turns).reshape(1, -1), on_sites=True)
        return Sites(line, points, None if self.counts is None else self.unroll(self.counts))

    @property
    def unrolled(self) -> Sites:
        """A cycle as three copies on a plain line, where windows need not wrap. Else, the sites."""
        return self._three_turns if self.space.period else self

    def unroll(self, by_site: Any) -> Any:
        """Give each of the `unrolled` sites its value, along the last axis."""
        return np.tile(by_site, 3) if self.space.period else by_site

    @property
    def middle(self) -> slice:
        """Where the sites themselves are among the `unrolled` ones."""
        return slice(len(self), 2 * len(self)) if self.space.period else slice(None)

    @property
    def closed(self) -> Floats:
        """The values along a line. On a cycle the first comes again, after the last gap."""
        x = self.points.values[0]
        return np.append(x, x[0] + self.space.period) if self.space.period else x

    @cached_property
    def side_starts(self) -> Ints:
        """Where each side of a line's breaks begins, and where the last one ends."""
        inner = self.points.values[0].searchsorted(self.space.breaks).tolist()
        return np.array([0, *inner, len(self)])

    @cached_property
    def sides(self) -> list[tuple[slice, Sites]]:
        """The place of each side, and its sites on a line without breaks."""
        if not self.space.breaks:
            return [(slice(0, len(self)), Sites(self.space, self.points, self.counts))]
        line, counts = replace(self.space, breaks=()), self.counts
        return [
            (part, Sites(line, self.points[part], None if counts is None else counts[part]))
            for part in map(slice, self.side_starts, self.side_starts[1:])
        ]

    @cached_property
    def tree(self) -> Any:
        return kd_tree(self.points)

    @cached_property
    def _starts(self) -> Ints:
        assert self.counts is not None
        return np.cumsum(self.counts) - self.counts

    def first_rows(self, which: Ints) -> Ints:
        """Where some of the sites begin among the sorted rows."""
        return which if self.counts is None else self._starts[which]

    def total(self, by_row: Floats) -> Floats:
        """Add up sorted rows within each site."""
        return by_row if self.counts is None else np.add.reduceat(by_row, self._starts, axis=-1)

    def spread(self, by_site: Any) -> Any:
        """Give each sorted row its site's value."""
        return by_site if self.counts is None else by_site.repeat(self.counts, axis=-1)


class Stack(Sites):
    """Several data sets on a line, laid end to end. Only each one by itself is sorted."""

    @cached_property
    def extent(self) -> float:
        return float(np.ptp(self.points.values))


def kd_tree(points: Points) -> Any:
    """A search tree, whose `indices` also list the points so that neighbours are near."""
    from scipy.spatial import KDTree

    return KDTree(points.position.T, leafsize=16)


def sorting_order(x: Floats) -> Ints:
    """A stable argsort, measured at nine times the speed of NumPy's on a million rows.

    NumPy vectorises only its unstable sorts. So each row's number rides in the low bits of a coarse
    key, which makes the keys distinct and lets a sort of values do the work.
    """
    if len(x) < 2000 or not 1e-250 < (spread := np.ptp(x)) < np.inf:
        return x.argsort(kind="stable")
    bits = len(x).bit_length()
    keys = x - x.min()
    keys *= 2.0 ** (62 - bits) / spread
    order = keys.astype(np.int64)
    order <<= bits
    order |= np.arange(len(x))
    order.sort()
    # Only neighbours with the same key can be out of order.
    alike = np.flatnonzero(
        np.bitwise_xor(order[1:], order[:-1], out=keys[1:].view(np.int64)) < 2**bits
    )
    order &= 2**bits - 1
    if np.any(x[order[alike]] > x[order[alike + 1]]):
        return order[np.argsort(x[order], kind="stable")]
    return order


def collapse(space: Space, x: Floats) -> tuple[Sites, Ints]:
    """The sites of the rows `x`, and the order that sorts the rows by site."""
    values = space.values(x)
    order = sorting_order(values[0])
    ordered = select(values, order)
    new = ordered[0, 1:] != ordered[0, :-1]
    if space.fold:
        new = np.diff(ordered[0]) > space.fold.rounding
    if len(values) > 1 and not new.all():
        order = np.lexsort(values[::-1])
        ordered = select(values, order)
        new = (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)
    if new.all():
        return Sites(space, space.points(ordered, on_sites=True)), order
    starts = np.flatnonzero(np.r_[True, new])
    counts = np.diff(starts, append=len(order))
    return Sites(space, space.points(select(ordered, starts), on_sites=True), counts), order
