"""A cubic smoothing spline through values at a few nodes, as a linear map from them to any point.

It minimises Σ mass · (value − f(node))² + stiffness · ∫ Δ³ f″², where Δ is the distance between
knots. So it is stiff where the knots are far apart, and it crosses a gap as a bent ruler would.
Beyond the knots it is straight.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Index, Ints, differences

# A long spline is solved so many pieces at a time. A node's pull dies away within MARGIN others.
BLOCK, MARGIN = 128, 48
# Among more sorted points than this, it is quicker to find the knots than the reverse.
MANY_POINTS = 3000
# From a cubic's coefficients to its value and slope at the end of its piece.
TANGENT_AT_END = np.array([[1.0, 1, 1, 1], [0, 1, 2, 3]])


@dataclass(frozen=True, eq=False)
class Spline:
    """`knots` and `nodes` ascend. On a cycle the last knot is one `period` after the first."""

    knots: Floats
    nodes: Floats
    masses: Floats
    stiffness: float
    period: float | None = None
    _solved: dict[int, tuple[Index, Floats]] = field(default_factory=dict, init=False, repr=False)

    def values(self, by_node: Floats, z: Floats) -> Floats:
        """The splines through `by_node` (responses, nodes), at z."""
        tables = map(self._table, range(self._blocks))
        cubics = np.concatenate([table @ by_node[:, used].T for used, table in tables], axis=1)
        return _evaluate(cubics, *self._locate(z)).T

    def shares(self, z: Floats) -> Iterator[tuple[Index, Index, Floats]]:
        """Some of the points, the nodes that pull on them, and their shares: (points, nodes)."""
        piece, along = self._locate(z)
        if self._blocks == 1:
            used, table = self._table(0)
            yield slice(None), used, _evaluate(table, piece, along)
            return
        for block in np.unique(piece // BLOCK).tolist():
            which, (used, table) = np.flatnonzero(piece // BLOCK == block), self._table(block)
            yield which, used, _evaluate(table, piece[which] % BLOCK, along[which])

    def _locate(self, z: Floats) -> tuple[Ints, Floats]:
        """Each point's piece, and how far along it. The first and last are the straight ends."""
        if self.period:
            z = self.knots[0] + (z - self.knots[0]) % self.period
        starts, widths = self._pieces
        if len(z) > MANY_POINTS and (z[1:] >= z[:-1]).all():
            counts = np.diff(z.searchsorted(self.knots), prepend=0, append=len(z))
            piece = np.arange(len(counts)).repeat(counts)
        else:
            piece = self.knots.searchsorted(z, "right")
        return piece, (z - starts.take(piece)) / widths.take(piece)

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        return _edged(self.knots)[:-1], _edged(differences(self.knots))

    @property
    def _blocks(self) -> int:
        return len(self.knots) // BLOCK + 1

    @cached_property
    def _unrolled(self) -> tuple[int, Floats, Floats]:
        """On a cycle, enough turns for the margins: the knots added in front, knots and nodes."""
        if not self.period:
            return 0, self.knots, self.nodes
        more = MARGIN // len(self.nodes) + 2
        turns = self.period * np.arange(-more, more + 1)[:, None]
        knots, nodes = (np.ravel(turns + each) for each in (self.knots[:-1], self.nodes))
        return more * (len(self.knots) - 1), knots, nodes

    def _table(self, block: int) -> tuple[Index, Floats]:
        """The nodes that pull on a block, and each one's cubics: (powers, pieces, nodes)."""
        if block in self._solved:
            return self._solved[block]
        if self._blocks == 1 and not self.period:
            table = _fitted(self.knots, self.nodes, self.masses, self.stiffness)
            return self._solved.setdefault(block, (slice(None), table))
        added, knots, nodes = self._unrolled
        start, stop = added + block * BLOCK, added + min((block + 1) * BLOCK, len(self.knots) + 1)
        span = knots[[max(start - 1, 0), min(stop, len(knots)) - 1]]
        first, last = nodes.searchsorted(span) + MARGIN * np.array([-1, 1])
        near = np.arange(max(first, 0), min(last, len(nodes)))
        low = max(knots.searchsorted(min(nodes[near[0]], span[0])) - 1, 0)
        high = knots.searchsorted(max(nodes[near[-1]], span[1]), "right") + 1
        used, column = np.unique(near % len(self.nodes), return_inverse=True)
        cubics = _fitted(knots[low:high], nodes[near], self.masses[used][column], self.stiffness)
        table = cubics[:, start - low : stop - low] @ np.eye(len(used))[column]
        return self._solved.setdefault(block, (used, table))


def _evaluate(cubics: Floats, piece: Ints, along: Floats) -> Floats:
    """From (powers, pieces, splines) to the splines' values: (points, splines)."""
    found, along = cubics[3].take(piece, axis=0), along[:, None]
    for coefficients in cubics[2::-1]:
        found *= along
        found += coefficients.take(piece, axis=0)
    return found


def _fitted(knots: Floats, nodes: Floats, masses: Floats, stiffness: float) -> Floats:
    """The spline through a unit value at each node: (powers, pieces with the two ends, nodes)."""
    basis, piece = _b_splines(knots), knots[1:-1].searchsorted(nodes)
    design = _evaluate(basis, piece, (nodes - knots[piece]) / differences(knots)[piece])
    # Over a piece a + bt + ct² + dt³, the integral of Δ³ f″² is (2c + 3d)² + 3d².
    bends = np.concatenate([2 * basis[2] + 3 * basis[3], 3**0.5 * basis[3]])
    weighted = design.T * masses
    coefficients = np.linalg.solve(weighted @ design + stiffness * (bends.T @ bends), weighted)
    cubics = np.zeros((4, len(knots) + 1, len(nodes)))
    np.matmul(basis, coefficients, out=cubics[:, 1:-1])
    cubics[:2, 0], cubics[:2, -1] = cubics[:2, 1], TANGENT_AT_END @ cubics[:, -2]
    return cubics


def _b_splines(knots: Floats) -> Floats:
    """Each cubic B-spline on each piece, by de Boor's recursion: (powers, pieces, B-splines)."""
    pieces, widths = np.arange(len(knots) - 1), differences(knots)
    around = _edged(knots, 2)[pieces + np.arange(6)[:, None]] - knots[:-1]
    local = np.zeros((4, 4, len(pieces)))
    local[0, 0] = 1
    for degree in range(1, 4):
        before = around[3 - degree : 3]
        lower = local[:, :degree] / (before - around[3 : 3 + degree])
        rising = lower * before
        rising[1:] -= lower[:-1] * widths
        local[:, :degree] -= rising
        local[:, 1 : degree + 1] += rising
    basis = np.zeros((4, len(pieces), len(pieces) + 3))
    basis[:, pieces, pieces + np.arange(4)[:, None]] = local
    return basis


def _edged(values: Floats, times: int = 1) -> Floats:
    return np.concatenate([values[:1].repeat(times), values, values[-1:].repeat(times)])
