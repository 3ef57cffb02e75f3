"""The model's matrix X: the linear columns, and then a block for each smooth."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import scipy

from loesskit.additive.linear import LinearPart
from loesskit.arrays import Floats, Index, Ints
from loesskit.engine.parallel import chunks

# With up to so many rows, each distinct point is a cell. More rows share a few hundred cells, and
# the products of two smooths' columns come from a table of the weight in each pair of cells.
EXACT_ROWS = 30_000
# The most numbers in X if it is kept whole, and otherwise in one piece of it.
WHOLE_NUMBERS, PIECE_NUMBERS = 8_000_000, 250_000


class Block(NamedTuple):
    """Some columns of X. Row i is `table[cells[i]]`."""

    cells: Ints
    table: Floats


@dataclass(frozen=True, eq=False)
class Columns:
    """With `means`, which has a row for each absorbed level, X is what remains within levels."""

    linear: LinearPart
    blocks: Sequence[Block]
    means: Floats | None = None

    def __len__(self) -> int:
        return len(self.linear) + sum(block.table.shape[1] for block in self.blocks)

    @cached_property
    def places(self) -> list[slice]:
        """The columns of each block."""
        ends = np.cumsum([len(self.linear), *(block.table.shape[1] for block in self.blocks)])
        return [slice(start, end) for start, end in pairwise(ends.tolist())]

    def rows(self, which: Index) -> Floats:
        if self._whole is not None:
            return self._whole[which]
        return self._rows(which)

    def times(self, coefficients: Floats) -> Floats:
        """X b, not within levels."""
        found = self.linear.matrix @ coefficients[: len(self.linear)]
        for (cells, table), place in zip(self.blocks, self.places):
            found += (table @ coefficients[place])[cells]
        return np.asarray(found)

    def totals(self, by_row: Floats) -> Floats:
        """Xᵀ v, not within levels."""
        each = [np.bincount(cells, by_row, len(table)) @ table for cells, table in self.blocks]
        return np.concatenate([self.linear.matrix.T @ by_row, *each])

    def grouped(self, groups: Ints, by_row: Floats) -> Floats:
        """Xᵀ v within each group of rows: (groups, columns)."""
        size = groups.max() + 1

        def of(cells: Ints, table: Floats) -> Floats:
            return scipy.sparse.csr_array((by_row, (groups, cells)), (size, len(table))) @ table

        marks = scipy.sparse.csc_array((by_row, groups, np.arange(len(groups) + 1)))
        found = np.hstack([(marks @ self.linear.matrix).toarray(), *(of(*b) for b in self.blocks)])
        if self.means is not None and self.linear.levels is not None:
            found -= of(self.linear.levels, self.means)
        return found

    def cross(self, weights: Floats) -> Floats:
        """Xᵀ W X."""
        found = np.zeros((len(self), len(self)))
        if not self._by_cells:
            for part, piece in self._pieces():
                rooted = piece * np.sqrt(weights[part])[:, None]
                found += rooted.T @ rooted
            return found
        for column, (which, values) in enumerate(self.linear.entries):
            weighted = np.zeros(len(weights))
            weighted[which] = weights[which] * values
            found[column] = found[:, column] = self.totals(weighted)
        for (cells, table), place in zip(self.blocks, self.places):
            found[place, place] = table.T * np.bincount(cells, weights, len(table)) @ table
        for first, second, pairs, a, b in self._pairs():
            between = np.bincount(pairs, weights, len(a) * len(b)).reshape(len(a), len(b))
            found[first, second] = a.T @ between @ b
            found[second, first] = found[first, second].T
        return found

    def diagonal(self, matrix: Floats) -> Floats:
        """That of X M Xᵀ, for a symmetric M."""
        found = np.zeros(self.linear.matrix.shape[0])
        if not self._by_cells:
            for part, piece in self._pieces():
                found[part] = np.einsum("rc,rc->r", piece @ matrix, piece)
            return found
        twice = 1 + (np.arange(len(self)) >= len(self.linear))
        for column, (which, values) in enumerate(self.linear.entries):
            found[which] += values * self.times(matrix[column] * twice)[which]
        for (cells, table), place in zip(self.blocks, self.places):
            found += np.einsum("rc,rc->r", table @ matrix[place, place], table)[cells]
        for first, second, pairs, a, b in self._pairs():
            found += (2 * a @ matrix[first, second] @ b.T).ravel()[pairs]
        return found

    def loadings(self, variances: Floats) -> Callable[[Floats], Floats]:
        """From kernels to loadings, if the rows' weighted errors have these variances."""
        factor = root(self.cross(variances))
        return lambda kernels: kernels @ factor

    def within_levels(self, weights: Floats) -> "Columns":
        """The columns less their weighted mean in each absorbed level, if there are any."""
        if (levels := self.linear.levels) is None:
            return self
        means = self.grouped(levels, weights) / np.bincount(levels, weights)[:, None]
        return replace(self, means=means)

    @property
    def _by_cells(self) -> bool:
        is_narrow = len(self.linear) ** 2 < 3 * len(self)
        return self.linear.matrix.shape[0] > EXACT_ROWS and self.means is None and is_narrow

    def _pairs(self) -> Iterator[tuple[slice, slice, Ints, Floats, Floats]]:
        for (first, a), (second, b) in combinations(zip(self.places, self.blocks), 2):
            yield first, second, a.cells * len(b.table) + b.cells, a.table, b.table

    @cached_property
    def _whole(self) -> Floats | None:
        rows = self.linear.matrix.shape[0]
        is_small = rows <= EXACT_ROWS and rows * len(self) <= WHOLE_NUMBERS
        return self._rows(slice(None)) if is_small else None

    def _rows(self, which: Index) -> Floats:
        linear = self.linear
        whole = isinstance(which, slice) and which == slice(None)
        first = (linear.matrix if whole else linear.by_row[which]).toarray()
        found = np.hstack([first, *(table.take(cells[which], 0) for cells, table in self.blocks)])
        if self.means is not None and linear.levels is not None:
            found -= self.means[linear.levels[which]]
        return found

    def _pieces(self) -> Iterator[tuple[slice, Floats]]:
        for part in chunks(self.linear.matrix.shape[0], max(PIECE_NUMBERS // len(self), 1000)):
            yield part, self.rows(part)


def root(covariance: Floats) -> Floats:
    """Loadings A with this covariance, A Aᵀ, although it may be singular."""
    size = np.sqrt(np.maximum(covariance.diagonal(), 0)) + 1e-150
    values, vectors = np.linalg.eigh(covariance / size / size[:, None])
    return size[:, None] * vectors * np.sqrt(np.maximum(values, 0))
