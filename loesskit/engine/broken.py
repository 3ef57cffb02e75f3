"""The automatic curve of a line with breaks, which has a smoother of its own on each side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Index
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Estimates, Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import LocalModel


@dataclass(frozen=True)
class BrokenModel(LocalModel):
    """Each of the `pieces` makes one side's smoother, from its sites and their weights."""

    pieces: Sequence[Callable[[Sites, Floats], Smoother]] = field(kw_only=True, compare=False)


class Broken(Smoother):
    model: BrokenModel

    def smooth(self, totals: Floats, at: Points | None = None, derivative: Term = ()) -> Estimates:
        size = len(self.sites if at is None else at)
        values, status = np.empty((len(totals), size)), np.empty(size, np.int8)
        for piece, part, which in self._each(at):
            own = piece.sites.points if at is None else at[which]
            found = piece.smooth(totals[:, part], own, derivative)
            values[:, which], status[which] = found.values, found.status
        return Estimates(values, status)

    def matrix(self, at: Points, sources: Points, derivative: Term = ()) -> Floats:
        found, side = np.zeros((len(at), len(sources))), self.sites.space.side(sources.values[0])
        for k, which in self.sites.space.by_side(at):
            held = np.flatnonzero(side == k)
            if len(held):
                found[np.ix_(which, held)] = self._pieces[k].matrix(
                    at[which], sources[held], derivative
                )
        return found

    def influence(self, at: Points) -> Floats:
        found = np.empty(len(at))
        for piece, _, which in self._each(at):
            found[which] = piece.influence(at[which])
        return found

    def norms(
        self, masses: Floats, powers: Sequence[int], at: Points | None = None, derivative: Term = ()
    ) -> Floats:
        at = None if at is self.sites.points else at
        found = np.empty((len(masses), len(self.sites if at is None else at)))
        for piece, part, which in self._each(at):
            found[:, which] = piece.norms(
                masses[:, part], powers, None if at is None else at[which], derivative
            )
        return found

    @cached_property
    def _pieces(self) -> list[Smoother]:
        each = zip(self.model.pieces, self.sites.sides)
        return [piece(sites, self.weights[part]) for piece, (part, sites) in each]

    def _each(self, at: Points | None) -> Iterator[tuple[Smoother, slice, Index]]:
        """Each side's smoother, the place of its sites, and that of its points."""
        for k, which in self.sites.space.by_side(self.sites.points if at is None else at):
            yield self._pieces[k], self.sites.sides[k][0], which
