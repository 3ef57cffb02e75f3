"""A formula's linear terms, as a sparse matrix.

patsy chooses the contrasts and names the columns, from the levels alone. The rows are then looked
up in its small contrast matrices, so no dense matrix of rows by levels is ever made.
"""

import copy
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import patsy
from scipy import sparse

from loesskit.arrays import Ints, Mask
from loesskit.design.columns import complete_rows
from loesskit.design.covariates import Covariate, covariate
from loesskit.design.factor import Columns, Factor, refuse_replay
from loesskit.design.table import Table
from loesskit.errors import LoessError


class _Coding(NamedTuple):
    """How covariates become columns. Of all the columns that patsy makes, some are `kept`."""

    # The factors of each product, by name, with their contrasts; None for numbers.
    products: list[dict[str, Any]]
    names: list[str]
    terms: list[str]
    kept: Mask
    matrix: Any


class Linear:
    """The linear terms on the complete rows, without the intercept, which the smooths hold.

    `terms` lists each term's factors by name. `absorbed` names those that a smooth already spans,
    so that x:C(g) beside lo(x) is coded as differences of slope.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        terms: Sequence[Sequence[str]],
        absorbed: Sequence[str],
        columns: Columns,
    ) -> None:
        self.inputs = list(dict.fromkeys(name for factor in factors for name in factor.columns))
        self.covariates: dict[str, Covariate] = {f.name: covariate(f, columns) for f in factors}
        self._terms, self._absorbed = terms, absorbed
        self._not_row_wise = next(
            (name for name, c in self.covariates.items() if not c.is_row_wise(columns)), None
        )
        self._coding = self._code()

    @property
    def matrix(self) -> Any:
        """A `scipy.sparse.csr_array` of shape (rows, columns)."""
        return self._coding.matrix

    @property
    def names(self) -> list[str]:
        """The columns' names, as statsmodels gives them."""
        return [name for name, kept in zip(self._coding.names, self._coding.kept) if kept]

    @property
    def terms(self) -> dict[str, Ints]:
        """Each term's columns. A factor with one level has none, and is left out."""
        owners = np.array(self._coding.terms, dtype=object)[self._coding.kept]
        return {term: np.flatnonzero(owners == term) for term in dict.fromkeys(owners)}

    def subset(self, rows: Ints) -> "Linear":
        """The same terms on some of the rows, coded afresh for the levels that those hold."""
        part = copy.copy(self)
        part.covariates = {name: c.subset(rows) for name, c in self.covariates.items()}
        part._coding = part._code()
        return part

    def locate(self, table: Table) -> tuple[Any, Mask]:
        """The matrix for all rows of new data, and which are complete. The others hold zeros."""
        columns = {name: table[name] for name in self.inputs}
        refuse_replay(self._not_row_wise)
        complete = complete_rows(columns.values())
        if not complete.any():
            return sparse.csr_array((len(table), self.matrix.shape[1])), complete
        if not complete.all():
            columns = {name: column[complete] for name, column in columns.items()}
        matrix = self._coded({name: c.read(columns) for name, c in self.covariates.items()})
        starts = matrix.indptr[np.append(0, np.cumsum(complete))]
        shape = len(table), matrix.shape[1]
        return sparse.csr_array((matrix.data, matrix.indices, starts), shape=shape), complete

    def matrix_of(self, other: "Linear") -> Any:
        """The rows of another subset of the same terms, in this one's columns."""
        return self._coded({k: c.adopt(other.covariates[k]) for k, c in self.covariates.items()})

    def _coded(self, values: dict[str, np.ndarray]) -> Any:
        coding = self._coding
        matrix = _build(coding.products, values)
        if not coding.kept.all():
            if len(unseen := np.flatnonzero(_occupied(matrix) & ~coding.kept)):
                raise LoessError(
                    f"The new data needs {coding.names[unseen[0]]}, a combination that the fitted "
                    "rows do not hold. Leave out such rows, or the interaction."
                )
            matrix = matrix[:, np.flatnonzero(coding.kept)]
        return matrix

    def _code(self) -> _Coding:
        hidden = [patsy.INTERCEPT, *(_term([name]) for name in self._absorbed)]
        stand_ins = {name: c.stand_in() for name, c in self.covariates.items()}
        try:
            (info,) = patsy.design_matrix_builders(
                [hidden + [_term(names) for names in self._terms]], lambda: iter([stand_ins]), 0
            )
        except (patsy.PatsyError, ValueError, TypeError, IndexError, AttributeError) as error:
            raise LoessError(
                f"The factors in {' + '.join(self.covariates)} cannot be coded: "
                f"{getattr(error, 'message', error)}. A contrast must fit the levels that occur."
            ) from None
        products, names, terms, has_levels = [], [], [], []
        for term, parts in info.term_codings.items():
            if term in hidden:
                continue
            names += info.column_names[info.term_slices[term]]
            for part in parts:
                contrasts = {
                    factor.name(): sparse.csr_array(contrast.matrix)
                    for factor, contrast in part.contrast_matrices.items()
                }
                products.append({f.name(): contrasts.get(f.name()) for f in part.factors})
                terms += [term.name()] * part.num_columns
                has_levels += [bool(contrasts)] * part.num_columns
        matrix = _build(products, {name: c.values for name, c in self.covariates.items()})
        # Levels that never meet leave an interaction with an empty column.
        kept = _occupied(matrix) | ~np.array(has_levels, dtype=bool)
        matrix = matrix if kept.all() else matrix[:, np.flatnonzero(kept)]
        return _Coding(products, names, terms, kept, matrix)


def _term(names: Sequence[str]) -> Any:
    return patsy.Term([patsy.LookupFactor(name) for name in names])


def _build(products: list[dict[str, Any]], values: dict[str, np.ndarray]) -> Any:
    """The matrix, from each factor's codes of shape (rows,) or numbers of shape (rows, k)."""
    blocks = [
        reduce(
            _row_products,
            (
                _stored(values[name]) if contrast is None else contrast[values[name]]
                for name, contrast in product.items()
            ),
        )
        for product in products
    ]
    return sparse.csr_array(sparse.hstack(blocks, format="csr") if blocks[1:] else blocks[0])


def _stored(numbers: np.ndarray) -> Any:
    """Numbers of shape (rows, k) as a sparse array, without the search for zeros."""
    rows, k = numbers.shape
    kind = np.int32 if numbers.size < 2**31 else np.int64
    places = np.tile(np.arange(k, dtype=kind), rows), np.arange(0, rows * k + 1, k, dtype=kind)
    return sparse.csr_array((numbers.ravel(), *places), shape=numbers.shape)


def _row_products(a: Any, b: Any) -> Any:
    """Each column of `a` times each of `b`. As in patsy and R, those of `a` change fastest."""
    in_a, in_b = np.diff(a.indptr), np.diff(b.indptr)
    starts = np.append(0, np.cumsum(in_a * in_b))
    row = np.repeat(np.arange(a.shape[0]), in_a * in_b)
    of_b, of_a = np.divmod(np.arange(starts[-1]) - starts[row], in_a[row])
    of_a, of_b = of_a + a.indptr[row], of_b + b.indptr[row]
    entries = a.data[of_a] * b.data[of_b], a.indices[of_a] + a.shape[1] * b.indices[of_b], starts
    return sparse.csr_array(entries, shape=(a.shape[0], a.shape[1] * b.shape[1]))


def _occupied(matrix: Any) -> Mask:
    """Which columns hold a number other than zero."""
    found = np.zeros(matrix.shape[1], dtype=bool)
    found[matrix.indices[matrix.data != 0]] = True
    return found
