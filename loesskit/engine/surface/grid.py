"""Blending: the surface in a cell as a combination of the values and slopes at its vertices."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.parallel import chunks
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import EMPTY, Estimates
from loesskit.engine.space import Points
from loesskit.engine.surface.tree import Cell, Corner, grow
from loesskit.engine.terms import Term, Terms

# Points whose bases, or sites whose kernels, are held at one time.
POINTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Patch:
    """The points `which` of one cell, and the `vertices` on which the surface there depends."""

    cell: Cell
    which: Ints
    vertices: list[int]


class Grid:
    """The cells over `sites`, each of at most `most_rows`, for a local polynomial of `terms`."""

    def __init__(self, sites: Sites, most_rows: int, terms: Terms) -> None:
        self.bounds = sites.bounds
        self.root, self.numbers = grow(sites, most_rows)
        self.vertices = sites.space.points(np.array(list(self.numbers)).T)
        # What each vertex carries. A polynomial without a slope leaves it at zero.
        self.carried: list[Term] = [term for term in terms.monomials if len(term) <= 1]

    def interpolate(
        self, values: Floats, status: Ints, at: Points, exact: Callable[[Points], Estimates]
    ) -> Estimates:
        """Blend the vertices' `values` (carried, responses, vertices); call `exact` elsewhere."""
        found = np.empty((values.shape[1], len(at)))
        state = np.full(len(at), EMPTY, np.int8)
        for patch in self.patches(at, status):
            state[patch.which] = status[patch.vertices].max()
            known = values[:, :, patch.vertices].transpose(1, 0, 2).reshape(len(found), -1)
            for which, basis in self.bases(patch, at):
                found[:, which] = known @ basis
        if len(rest := np.flatnonzero(state == EMPTY)):
            estimates = exact(at[rest])
            found[:, rest], state[rest] = estimates.values, estimates.status
        return Estimates(found, state)

    def patches(self, at: Points, status: Ints) -> Iterator[Patch]:
        """The points by cell, less those outside the data or next to a vertex without a fit."""
        low, high = self.bounds[:, :, None]
        inside = np.flatnonzero(((at.values >= low) & (at.values <= high)).all(axis=0))
        for cell, which in self.root.sort(at.values, inside):
            corners = list(cell.corners())
            for _, _, knots in self._edges(cell):
                corners += knots[1:-1]
            vertices = [self.numbers[corner] for corner in corners]
            if status[vertices].max() < EMPTY:
                yield Patch(cell, which, vertices)

    def bases(self, patch: Patch, at: Points) -> Iterator[tuple[Ints, Floats]]:
        """Batches of a patch's points, with bases of shape (carried × vertices, points)."""
        rows = [term[0] + 1 if term else 0 for term in self.carried]
        for part in chunks(len(patch.which), POINTS_AT_ONCE):
            which = patch.which[part]
            basis = self._basis(patch, at.values.take(which, axis=1))
            yield which, (basis if len(rows) == len(basis) else basis[rows]).reshape(-1, len(which))

    def _basis(self, patch: Patch, z: Floats) -> Floats:
        cell, size = patch.cell, len(z)
        basis = np.zeros((size + 1, len(patch.vertices), z.shape[1]))
        cubics = [hermite(z[j], (cell.low[j], cell.high[j])) for j in range(size)]
        for corner, ends in enumerate(product((0, 1), repeat=size)):
            for row in range(size + 1):
                basis[row, corner] = cubics[0][int(row == 1), ends[0]]
                for j in range(1, size):
                    basis[row, corner] *= cubics[j][int(row == j + 1), ends[j]]
        # Where a neighbour has vertices part-way along an edge, the edge's curve passes through
        # them. Blending its departure from the tensor product keeps the surface continuous.
        for across, side, knots in self._edges(cell):
            along = 1 - across
            change = hermite(z[along], tuple(knot[along] for knot in knots))
            change[:, [0, -1]] -= cubics[along]
            places = [patch.vertices.index(self.numbers[knot]) for knot in knots]
            level, slope = cubics[across][:, side]
            basis[0, places] += change[0] * level
            basis[along + 1, places] += change[1] * level
            basis[across + 1, places] += change[0] * slope
        return basis

    def _edges(self, cell: Cell) -> Iterator[tuple[int, int, list[Corner]]]:
        """In two dimensions, each edge that has inner vertices: its axis, side and vertices."""
        if len(cell.low) != 2:
            return
        for across, side in product((0, 1), repeat=2):
            along = 1 - across
            line = self._lines[across, (cell.low, cell.high)[side][across]]
            knots = [knot for knot in line if cell.low[along] <= knot[along] <= cell.high[along]]
            if len(knots) > 2:
                yield across, side, knots

    @cached_property
    def _lines(self) -> dict[tuple[int, float], list[Corner]]:
        lines = defaultdict(list)
        for corner in sorted(self.numbers):
            lines[0, corner[0]].append(corner)
            lines[1, corner[1]].append(corner)
        return lines


def hermite(z: Floats, knots: tuple[float, ...]) -> Floats:
    """The piecewise cubics that carry each knot's value and its slope: (2, knots, points)."""
    cubics = np.zeros((2, len(knots), len(z)))
    for k, (low, high) in enumerate(pairwise(knots)):
        t = (z - low) / (high - low)
        if len(knots) > 2:
            np.clip(t, 0, 1, out=t)
        rise = t * t * (3 - 2 * t)
        bump = (high - low) * t * (1 - t)
        cubics[0, k] -= rise
        cubics[0, k + 1] += rise
        cubics[1, k] += bump * (1 - t)
        cubics[1, k + 1] -= bump * t
    cubics[0, 0] += 1
    return cubics
