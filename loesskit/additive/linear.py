"""The linear terms of an additive model, scaled for the solver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from loesskit.arrays import Floats, Ints
from loesskit.errors import LoessError

# A factor with more levels than this is absorbed: each level's mean is taken out of the rest.
ABSORBED_LEVELS = 200
# The most of the other columns, and of rows × columns², which is the work of one step.
MOST_COLUMNS, MOST_WORK = 4000, 1e12


@dataclass(frozen=True, eq=False)
class LinearPart:
    """A sparse `matrix`: ones, and then some of the caller's columns as (x − centre) / scale.

    The caller's columns, with the intercept first, have `names`. Those in the matrix are at the
    positions `own`. The `absorbed` ones mark all but the first of a factor's `levels`.
    """

    matrix: Any
    centres: Floats
    scales: Floats
    names: list[str]
    own: Ints
    absorbed: Ints
    levels: Ints | None

    @classmethod
    def of(
        cls, given: Any, names: Sequence[str], terms: Mapping[str, Ints], order: Ints
    ) -> LinearPart:
        """From the caller's sparse columns, if there are any, at the rows in `order`."""
        rows, levels = len(order), None
        given = given[order] if names else scipy.sparse.csc_array((rows, 0))
        absorbed = max(terms.values(), key=len, default=np.arange(0))
        if len(absorbed) > ABSORBED_LEVELS and _marks_levels(marks := given[:, absorbed]):
            levels = (marks @ np.arange(1.0, len(absorbed) + 1)).astype(np.intp)
            given = given[:, np.delete(np.arange(len(names)), absorbed)]
        else:
            absorbed = absorbed[:0]
        if (size := given.shape[1] + 1) > MOST_COLUMNS or rows * size**2 > MOST_WORK:
            raise LoessError(
                f"The linear terms have {size:,} columns on {rows:,} rows, besides any one large "
                f"factor. The limits are {MOST_COLUMNS:,} columns, and {MOST_WORK:g} for rows × "
                "columns². Merge some levels, or leave out an interaction."
            )
        ones = scipy.sparse.csc_array((np.ones(rows), np.arange(rows), [0, rows]))
        matrix = scipy.sparse.csc_array(scipy.sparse.hstack([ones, given.tocsc()], format="csc"))
        centres, scales = np.zeros(size), np.ones(size)
        for column, values in enumerate(np.split(matrix.data, matrix.indptr[1:-1])[1:], 1):
            # Only a full column can be centred and stay as sparse as it was.
            centres[column] = values.mean() if len(values) == rows else 0.0
            values -= centres[column]
            scale = np.abs(values).sum() / rows
            scales[column] = scale if scale > 1e-14 * abs(centres[column]) else np.inf
            values /= scales[column]
        own = np.delete(np.arange(len(names) + 1), absorbed + 1)
        return cls(matrix, centres, scales, ["Intercept", *names], own, absorbed + 1, levels)

    def __len__(self) -> int:
        return len(self.own)

    @cached_property
    def by_row(self) -> Any:
        return self.matrix.tocsr()

    @cached_property
    def transposed(self) -> Any:
        return self.matrix.T

    @cached_property
    def entries(self) -> list[tuple[Any, Floats]]:
        """Each column's rows and values."""
        ends, rows = self.matrix.indptr[1:-1], self.matrix.shape[0]
        each = zip(np.split(self.matrix.indices, ends), np.split(self.matrix.data, ends))
        return [(slice(None) if len(which) == rows else which, values) for which, values in each]

    @cached_property
    def to_params(self) -> Floats:
        """The matrix that takes these columns' coefficients to those of the caller's `own`."""
        matrix = np.diag(1 / self.scales)
        matrix[0] -= self.centres / self.scales
        return matrix

    def params(self, coefficients: Floats, effects: Floats) -> Floats:
        """The caller's coefficients, from these columns' and from the absorbed levels' effects."""
        found = np.empty(len(self.names))
        found[self.own] = self.to_params @ coefficients[: len(self)]
        found[self.absorbed] = effects[1:] - effects[0]
        found[0] += effects[0]
        return found

    def split(self, rows: Any) -> tuple[Floats, Any]:
        """Sparse combinations of the `params`, as those of the coefficients and of any effects."""
        if self.levels is None:
            return rows @ self.to_params, None
        marks = rows[:, self.absorbed]
        first = rows[:, [0]].toarray() - marks.sum(axis=1).reshape(-1, 1)
        effects = scipy.sparse.csr_array(scipy.sparse.hstack([first, marks]))
        return rows[:, self.own] @ self.to_params, effects


def _marks_levels(columns: Any) -> bool:
    return bool(np.all(columns.data == 1) and np.diff(columns.indptr).max() == 1)
