"""The model's matrix X: the linear columns, and then a block for each smooth."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations, pairwise

import numpy as np
import scipy

from loesskit.additive.linear import LinearPart
from loesskit.arrays import Floats, Index, Ints, Mask, changes, differences
from loesskit.engine.parallel import chunks
from loesskit.families.risk_sets import group_sums

# With up to so many rows, each distinct point is a cell. More rows share a few hundred cells, and
# the products of two smooths' columns come from a table of the weight in each pair of cells.
EXACT_ROWS = 5000
# The most numbers in X if it is kept whole, and otherwise in one piece of it.
WHOLE_NUMBERS, PIECE_NUMBERS = 8_000_000, 250_000
# A table of pairs of cells is left sparse if it has so many entries for each row.
SPARSE_PAIRS = 6
# Columns are collinear if a combination of them keeps less than this share of its variance.
COLLINEAR = 1e-11


@dataclass(frozen=True, eq=False)
class Block:
    """Some columns of X. Row i is `table[cells[i]]`, times `factor[i]` if there is a factor."""

    cells: Ints
    table: Floats
    factor: Floats | None = None

    def scaled(self, by_row: Floats) -> Floats:
        return by_row if self.factor is None else by_row * self.factor

    def times(self, coefficients: Floats) -> Floats:
        return self.scaled((self.table @ coefficients).take(self.cells))

    def by_cell(self, by_row: Floats) -> Floats:
        if (starts := self._starts) is not None:
            return np.add.reduceat(self.scaled(by_row), starts)
        return np.asarray(np.bincount(self.cells, self.scaled(by_row), len(self.table)), float)

    @cached_property
    def _starts(self) -> Ints | None:
        """Where each cell begins, if the rows are sorted by cell. `bincount` is slow on those."""
        if len(self.cells) <= EXACT_ROWS or (differences(self.cells) < 0).any():
            return None
        return starts if len(starts := changes(self.cells)) == len(self.table) else None

    def pairs(self, other: Block) -> Ints:
        """Each row's place in a table of these cells by the other's."""
        pairs = np.multiply(self.cells, len(other.table), dtype=np.intp)
        pairs += other.cells
        return pairs

    def cross(self, other: Block, weights: Floats) -> Floats:
        """Aᵀ W B, from the weight in each pair of cells."""
        weights, shape = self.scaled(other.scaled(weights)), (len(self.table), len(other.table))
        if SPARSE_PAIRS * len(weights) < shape[0] * shape[1]:
            between = scipy.sparse.coo_array((weights, (self.cells, other.cells)), shape)
        else:
            between = np.bincount(self.pairs(other), weights, shape[0] * shape[1]).reshape(shape)
        return self.table.T @ (between @ other.table)

    def rows(self, which: Index) -> Floats:
        found = self.table.take(self.cells[which], 0)
        return found if self.factor is None else found * self.factor[which, None]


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
        for block, place in zip(self.blocks, self.places):
            found += block.times(coefficients[place])
        return np.asarray(found)

    def totals(self, by_row: Floats) -> Floats:
        """Xᵀ v, not within levels."""
        each = [block.by_cell(by_row) @ block.table for block in self.blocks]
        return np.concatenate([self.linear.transposed @ by_row, *each])

    def grouped(self, groups: Ints, by_row: Floats, size: int = 0) -> Floats:
        """Xᵀ v within each group of rows, of which there are at least `size`: (groups, columns)."""
        size = max(size, groups.max() + 1)

        def of(block: Block) -> Floats:
            entries = block.scaled(by_row), (groups, block.cells)
            return scipy.sparse.coo_array(entries, (size, len(block.table))) @ block.table

        found = np.empty((len(self), size)).T
        for column, (which, values) in enumerate(self.linear.entries):
            found[:, column] = np.bincount(groups[which], by_row[which] * values, size)
        for block, place in zip(self.blocks, self.places):
            found[:, place] = of(block)
        if self.means is not None and self.linear.levels is not None:
            found -= of(Block(self.linear.levels, self.means))
        return found

    def cross(self, weights: Floats) -> Floats:
        """Xᵀ W X."""
        found = np.zeros((len(self), len(self)))
        if not self._by_cells:
            for part, piece in self._pieces():
                rooted = piece * np.sqrt(weights[part])[:, None]
                found += rooted.T @ rooted
            return found
        for column, weighted in enumerate(self._weighted_linear(weights)):
            found[column] = found[:, column] = self.totals(weighted)
        for own, place in zip(self.blocks, self.places):
            found[place, place] = own.table.T * own.by_cell(own.scaled(weights)) @ own.table
        for first, second, a, b in self._pairs():
            found[first, second] = a.cross(b, weights)
            found[second, first] = found[first, second].T
        return found

    def cross_with(self, other: Block, weights: Floats) -> Floats:
        """Xᵀ W B, for columns B that are not among these."""
        if not self._by_cells:
            each = (own.T * weights[part] @ other.rows(part) for part, own in self._pieces())
            return reduce(np.add, each)
        by_cell = np.array([other.by_cell(own) for own in self._weighted_linear(weights)])
        return np.concatenate(
            [by_cell @ other.table, *(own.cross(other, weights) for own in self.blocks)]
        )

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
        for own, place in zip(self.blocks, self.places):
            squares = np.einsum("rc,rc->r", own.table @ matrix[place, place], own.table)
            found += own.scaled(own.scaled(squares.take(own.cells)))
        for first, second, a, b in self._pairs():
            products = 2 * a.table @ matrix[first, second] @ b.table.T
            found += a.scaled(b.scaled(products.take(a.pairs(b))))
        return found

    def loadings(self, variances: Floats) -> Callable[[Floats], Floats]:
        """From kernels to loadings, if the rows' weighted errors have these variances."""
        factor = root(self.cross(variances))
        return lambda kernels: kernels @ factor

    def within_levels(self, weights: Floats) -> Columns:
        """The columns less their weighted mean in each absorbed level, if there are any."""
        if (levels := self.linear.levels) is None:
            return self
        means = self.grouped(levels, weights) / np.bincount(levels, weights)[:, None]
        return replace(self, means=means)

    def with_scores(self, parts: Callable[[Index], Floats], counted: Mask) -> RowScores:
        """The rows' `parts` in the totals. Only `counted` columns add to the degrees of freedom."""
        size = self.linear.matrix.shape[0]
        return RowScores(parts, lambda which: self.rows(which) * counted, size)

    def separated(self, is_certain: Mask) -> Mask:
        """The caller's coefficients that rest only on rows which are fitted with certainty."""
        linear = self.linear
        found = np.zeros(len(linear.names), bool)
        if not is_certain.any() or len(found) == 1:
            return found
        own, weights = replace(self, blocks=[], means=None), np.where(is_certain, 1e-100, 1.0)
        size = own.cross(np.ones(len(weights))).diagonal()
        first = int(linear.levels is not None)
        null = null_space(own.within_levels(weights).cross(weights)[first:, first:], size[first:])
        moves = linear.to_params[:, first:] @ (null / np.sqrt(size[first:, None]))
        found[linear.own] = np.linalg.norm(moves, axis=1) * linear.scales * np.sqrt(size) > 1e-4
        if linear.levels is not None:
            is_lost = np.bincount(linear.levels, ~is_certain) == 0
            found[linear.absorbed] = is_lost[1:] | is_lost[0]
            found[0] |= is_lost[0]
        return found

    @property
    def _by_cells(self) -> bool:
        is_narrow = len(self.linear) ** 2 < 3 * len(self)
        return self.linear.matrix.shape[0] > EXACT_ROWS and self.means is None and is_narrow

    def _weighted_linear(self, weights: Floats) -> Iterator[Floats]:
        yield weights  # The intercept's.
        for which, values in self.linear.entries[1:]:
            weighted = np.zeros(len(weights))
            weighted[which] = weights[which] * values
            yield weighted

    def _pairs(self) -> Iterator[tuple[slice, slice, Block, Block]]:
        for (first, a), (second, b) in combinations(zip(self.places, self.blocks), 2):
            if a.factor is None or b.scaled(a.factor).any():  # Two levels have no row in common.
                yield first, second, a, b

    @cached_property
    def _whole(self) -> Floats | None:
        rows = self.linear.matrix.shape[0]
        is_small = rows <= EXACT_ROWS and rows * len(self) <= WHOLE_NUMBERS
        return self._rows(slice(None)) if is_small else None

    def _rows(self, which: Index) -> Floats:
        linear = self.linear
        whole = isinstance(which, slice) and which == slice(None)
        first = (linear.matrix if whole else linear.by_row[which]).toarray()
        found = np.hstack([first, *(block.rows(which) for block in self.blocks)])
        if self.means is not None and linear.levels is not None:
            found -= self.means[linear.levels[which]]
        return found

    def _pieces(self) -> Iterator[tuple[slice, Floats]]:
        for part in chunks(self.linear.matrix.shape[0], max(PIECE_NUMBERS // len(self), 1000)):
            yield part, self.rows(part)


@dataclass(frozen=True, eq=False)
class RowScores:
    """Each of `size` rows' part in some totals, where that is no multiple of its own columns.

    A sandwich takes these parts as they are. Its degrees of freedom come from the columns' `rows`.
    """

    parts: Callable[[Index], Floats]
    rows: Callable[[Ints], Floats]
    size: int

    def grouped(self, groups: Ints, by_row: Floats) -> Floats:
        each = (group_sums(groups[p], self.parts(p), groups.max() + 1) for p in self._pieces)
        return np.asarray(sum(each))

    def loadings(self, variances: Floats) -> Callable[[Floats], Floats]:
        factor = root(np.asarray(sum(own.T @ own for own in map(self.parts, self._pieces))))
        return lambda kernels: kernels @ factor

    @property
    def _pieces(self) -> list[slice]:
        return chunks(self.size, 10 * PIECE_NUMBERS // self.parts(slice(1)).size)


def null_space(cross: Floats, size: Floats) -> Floats:
    """The `COLLINEAR` combinations of columns with these cross products and sums of squares."""
    shares, directions = np.linalg.eigh(cross / np.sqrt(size) / np.sqrt(size)[:, None])
    return directions[:, shares < COLLINEAR]


def root(covariance: Floats) -> Floats:
    """Loadings A with this covariance, A Aᵀ, although it may be singular.

    One that was found by subtraction may be indefinite, and then loses its negative part.
    """
    size = np.sqrt(np.abs(covariance.diagonal())) + 1e-150
    values, vectors = np.linalg.eigh((covariance / size / size[:, None]).clip(-1, 1))
    return size[:, None] * vectors * np.sqrt(np.maximum(values, 0))
