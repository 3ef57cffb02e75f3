"""The model as a matrix D that is never dense: each smooth's bins, and then the linear columns.

Every estimate is linear in the totals Dᵀ W z of the working response z.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import scipy

from loesskit.arrays import Floats, Ints
from loesskit.engine.parallel import chunks

# The most numbers in a dense piece of the linear columns.
PIECE_NUMBERS = 500_000
# Columns that are fuller than this are multiplied as dense pieces.
DENSE_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class LinearPart:
    """A sparse `matrix`: ones, and then each of the caller's columns as (x − centre) / scale."""

    matrix: Any
    centres: Floats
    scales: Floats
    names: list[str]

    @classmethod
    def of(cls, given: Any, names: Sequence[str], order: Ints) -> "LinearPart":
        """From the caller's sparse columns, if there are any, at the rows in `order`."""
        rows, size = len(order), len(names) + 1
        given = given[order] if names else scipy.sparse.csr_array((rows, 0))
        starts = given.indptr + np.arange(rows + 1, dtype=given.indptr.dtype)
        own = np.ones(starts[-1], dtype=bool)
        own[starts[:-1]] = False
        index, values = np.zeros(len(own), starts.dtype), np.ones(len(own))
        index[own], values[own] = given.indices + 1, given.data
        # Only a full column can be centred and stay as sparse as it was.
        is_full = np.bincount(index, minlength=size) == rows
        centres = np.bincount(index, values, size) / rows * is_full
        centres[0] = 0
        values -= centres[index]
        scales = np.bincount(index, np.abs(values), size) / rows
        scales[scales <= 1e-14 * np.abs(centres)] = np.inf
        values /= scales[index]
        matrix = scipy.sparse.csr_array((values, index, starts), shape=(rows, size))
        return cls(matrix, centres, scales, ["Intercept", *names])

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def to_params(self) -> Floats:
        """The matrix that takes these columns' coefficients to those of the caller's columns."""
        matrix = np.diag(1 / self.scales)
        matrix[0] -= self.centres / self.scales
        return matrix

    @cached_property
    def entry_rows(self) -> Ints:
        return np.repeat(np.arange(self.matrix.shape[0]), np.diff(self.matrix.indptr))

    def pieces(self) -> Iterator[tuple[slice, Floats]]:
        """The rows in slices, each with its dense matrix."""
        for part in chunks(self.matrix.shape[0], PIECE_NUMBERS // len(self)):
            yield part, self.matrix[part].toarray()

    def cross(self, weights: Floats) -> Floats:
        """Xᵀ W X."""
        matrix = self.matrix
        if matrix.nnz > DENSE_SHARE * np.prod(matrix.shape):
            return np.sum([(x.T * weights[part]) @ x for part, x in self.pieces()], axis=0)
        entries = matrix.data * weights[self.entry_rows], matrix.indices, matrix.indptr
        return (self._transposed @ scipy.sparse.csr_array(entries, shape=matrix.shape)).toarray()

    @cached_property
    def _transposed(self) -> Any:
        return self.matrix.T.tocsr()


@dataclass(frozen=True, eq=False)
class Columns:
    """`bins` holds each smooth's bin for every row, and `sizes` how many bins it has."""

    bins: Sequence[Ints]
    sizes: Sequence[int]
    linear: LinearPart

    def __len__(self) -> int:
        return sum(self.sizes) + len(self.linear)

    @cached_property
    def blocks(self) -> list[slice]:
        """The columns of each smooth, and last those of the linear part."""
        ends = np.cumsum([0, *self.sizes, len(self.linear)]).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]

    def totals(self, by_row: Floats) -> Floats:
        """Dᵀ v."""
        in_bins = [np.bincount(bins, by_row, size) for bins, size in zip(self.bins, self.sizes)]
        return np.concatenate([*in_bins, self.linear.matrix.T @ by_row])

    def cross(self, weights: Floats) -> Floats:
        """Dᵀ W D."""
        found, linear, last = np.zeros((len(self), len(self))), self.linear, self.blocks[-1]
        entries = linear.matrix.data * weights[linear.entry_rows]
        for block, size, cells in zip(self.blocks, self.sizes, self._linear_cells):
            found[block, last] = _table(cells, entries, size, len(linear))
        for (j, k), cells in self._bin_cells.items():
            table = _table(cells, weights, self.sizes[j], self.sizes[k])
            found[self.blocks[j], self.blocks[k]] = table
        found += found.T
        each = np.arange(last.start)
        found[each, each] = found[each, last.start]
        found[last, last] = linear.cross(weights)
        return found

    def diagonal(self, matrix: Floats) -> Floats:
        """The diagonal of D M Dᵀ."""
        both, last = matrix + matrix.T, self.blocks[-1]
        found = np.zeros(len(self.bins[0]))
        for block, bins in zip(self.blocks, self.bins):
            found += matrix.diagonal()[block][bins]
        for (j, k), cells in self._bin_cells.items():
            found += both[self.blocks[j], self.blocks[k]].ravel()[cells]
        linear = self.linear
        entries = sum(
            both[block, last].ravel()[cells]
            for block, cells in zip(self.blocks, self._linear_cells)
        )
        found += np.bincount(linear.entry_rows, entries * linear.matrix.data, len(found))
        for part, x in linear.pieces():
            found[part] += np.einsum("rc,rc->r", x @ matrix[last, last], x)
        return found

    def rows(self, which: Any = slice(None)) -> Any:
        """Some rows of D, as a sparse matrix."""
        index = np.column_stack([b[which] + at.start for b, at in zip(self.bins, self.blocks)])
        starts = np.arange(0, index.size + 1, index.shape[1])
        shape = len(index), self.blocks[-1].start
        in_bins = scipy.sparse.csr_array((np.ones(index.size), index.ravel(), starts), shape=shape)
        return scipy.sparse.csr_array(
            scipy.sparse.hstack([in_bins, self.linear.matrix[which]], format="csr")
        )

    def grouped(self, groups: Ints, by_row: Floats) -> Any:
        """Dᵀ v within each group of rows, as a sparse matrix of shape (groups, columns)."""
        return scipy.sparse.csr_array((by_row, (groups, np.arange(len(groups))))) @ self.rows()

    @cached_property
    def _bin_cells(self) -> dict[tuple[int, int], Ints]:
        pairs = combinations(range(len(self.bins)), 2)
        return {(j, k): self.bins[j] * self.sizes[k] + self.bins[k] for j, k in pairs}

    @cached_property
    def _linear_cells(self) -> list[Ints]:
        linear = self.linear
        return [(b * len(linear))[linear.entry_rows] + linear.matrix.indices for b in self.bins]


def _table(cells: Ints, values: Floats, rows: int, columns: int) -> Floats:
    return (
        np.bincount(cells, values, rows * columns).astype(float, copy=False).reshape(rows, columns)
    )
