"""A formula's linear terms, as a sparse matrix.

patsy chooses which factors lose a level. The rows are then looked up in sparse contrast matrices,
so no dense matrix of rows by levels, or of levels by levels, is ever made.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import compress
from math import prod
from typing import Any, NamedTuple

import numpy as np
import patsy
from patsy.contrasts import code_contrast_matrix
from scipy import sparse

from loesskit.arrays import Ints, Mask
from loesskit.design.covariates import Covariate, Levels, locate
from loesskit.design.table import Table
from loesskit.errors import LoessError

MOST_COLUMNS = 2_000_000
MOST_ENTRIES = 100_000_000
# patsy builds the other contrasts as dense matrices.
MOST_CONTRASTED_LEVELS = 1000


class _Coding(NamedTuple):
    """How covariates become columns. Of all the columns that patsy makes, some are `kept`."""

    # The factors of each product, by name, with their contrasts; None for numbers.
    products: list[dict[str, Any]]
    names: list[str]
    kept: Mask


class Linear:
    """The linear terms on the complete rows, without the intercept, which the smooths hold.

    `terms` lists each term's factors by name. `absorbed` names those that a smooth already spans,
    so that x:C(g) beside lo(x) is coded as differences of slope.
    """

    # A `scipy.sparse.csr_array` of shape (rows, columns).
    matrix: Any
    # The columns' names, as statsmodels gives them.
    names: list[str]
    # Each term's columns. A factor with one level has none, and is left out.
    terms: dict[str, Ints]

    def __init__(
        self,
        covariates: dict[str, Covariate],
        terms: Sequence[Sequence[str]],
        absorbed: Sequence[str],
    ) -> None:
        self.inputs = list(dict.fromkeys(n for c in covariates.values() for n in c.factor.columns))
        self.covariates = covariates
        self._terms, self._absorbed = tuple(map(tuple, terms)), tuple(absorbed)
        self._coding = self._code()

    def subset(self, rows: Ints) -> Linear:
        """The same terms on some of the rows, coded afresh for the levels that those hold."""
        covariates = {name: c.subset(rows) for name, c in self.covariates.items()}
        return Linear(covariates, self._terms, self._absorbed)

    def locate(self, table: Table) -> tuple[Any, Mask]:
        """The matrix for all rows of new data, and which are complete. The others hold zeros."""
        values, complete = locate(self.covariates.values(), table)
        if not complete.any():
            return sparse.csr_array((len(table), self.matrix.shape[1])), complete
        matrix = self._coded(dict(zip(self.covariates, values)))
        starts = matrix.indptr[np.append(0, np.cumsum(complete))]
        shape = len(table), matrix.shape[1]
        return sparse.csr_array((matrix.data, matrix.indices, starts), shape=shape), complete

    def known_to(self, parts: Sequence[Any]) -> Mask:
        """The rows whose levels all occur in each of some subsets of these terms."""
        found = np.ones(self.matrix.shape[0], bool)
        for name, own in self.covariates.items():
            if isinstance(own, Levels):
                seen = set(own.levels).intersection(*(p.covariates[name].levels for p in parts))
                found &= np.array([level in seen for level in own.levels])[own.values]
        return found

    def matrix_of(self, covariates: dict[str, Covariate], rows: Ints) -> Any:
        """Some rows of other values of the same covariates, in this one's columns."""
        theirs = {name: c.subset(rows) for name, c in covariates.items()}
        return self._coded({name: c.adopt(theirs[name]) for name, c in self.covariates.items()})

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
        covariates = self.covariates
        factors = frozenset(name for name, c in covariates.items() if isinstance(c, Levels))
        products, names, terms, has_levels = [], list[str](), list[str](), list[bool]()
        for term, is_full in _plan(self._terms, self._absorbed, factors):
            parts = {name: _columns(covariates[name], full) for name, full in is_full.items()}
            _check_width(term, [(covariates[name], *part) for name, part in parts.items()])
            products.append({name: contrast for name, (contrast, _) in parts.items()})
            labels = [[name + end for end in ends] for name, (_, ends) in parts.items()]
            names += reduce(lambda a, b: [f"{i}:{j}" for j in b for i in a], labels)
            terms += [term] * (len(names) - len(terms))
            has_levels += [not factors.isdisjoint(parts)] * (len(names) - len(has_levels))
        matrix = _build(products, {name: c.values for name, c in covariates.items()})
        # Levels that never meet leave an interaction with an empty column.
        kept = _occupied(matrix) | ~np.array(has_levels, dtype=bool)
        self.matrix = matrix if kept.all() else matrix[:, np.flatnonzero(kept)]
        self.names = list(compress(names, kept))
        sizes = Counter(compress(terms, kept))
        self.terms = dict(zip(sizes, np.split(np.arange(kept.sum()), np.cumsum([*sizes.values()]))))
        return _Coding(products, names, kept)


@lru_cache(maxsize=128)
def _plan(
    terms: tuple[tuple[str, ...], ...], absorbed: tuple[str, ...], factors: frozenset[str]
) -> list[tuple[str, dict[str, bool]]]:
    """Each product's term, and for each covariate in it whether every level gets a column.

    That does not depend on the levels, so patsy is shown two of each factor.
    """
    hidden = [patsy.INTERCEPT, *(_term([name]) for name in absorbed)]
    shown = {name: ["a", "b"] if name in factors else [0.0, 1.0] for t in terms for name in t}
    (info,) = patsy.design_matrix_builders([[*hidden, *map(_term, terms)]], lambda: [shown], 0)
    plan = []
    for term, parts in info.term_codings.items():
        for part in parts if term not in hidden else ():
            full = [f for f, coded in part.contrast_matrices.items() if coded.matrix.shape[1] == 2]
            plan.append((term.name(), {f.name(): f in full for f in part.factors}))
    return plan


def _term(names: Sequence[str]) -> Any:
    return patsy.Term([patsy.LookupFactor(name) for name in names])


def _columns(covariate: Covariate, is_full: bool) -> tuple[Any, list[str]]:
    """A factor's sparse contrast matrix, or None for numbers; and its columns' suffixes."""
    if not isinstance(covariate, Levels):
        width = covariate.values.shape[1]
        return None, [f"[{k}]" for k in range(width)] if width > 1 else [""]
    levels, name, contrast = covariate.levels, covariate.factor.name, covariate.contrast.value
    if contrast is None:
        labels = [level if isinstance(level, str) else repr(level) for level in levels]
        places = np.arange(len(levels) + 1)
        if is_full:
            return _indicators(places), [f"[{label}]" for label in labels]
        base = covariate.reference_place()
        # A group without the others' reference must not share their columns' names.
        against = "" if levels[base] == covariate.reference else f" vs {labels[base]}"
        del labels[base]
        return _indicators(places - (places > base)), [f"[T.{label}{against}]" for label in labels]
    if len(levels) > MOST_CONTRASTED_LEVELS:
        raise LoessError(
            f"{name} has {len(levels):,} levels, but contrasts other than Treatment take at most "
            f"{MOST_CONTRASTED_LEVELS:,}. Leave out the contrast."
        )
    try:
        coded = code_contrast_matrix(is_full, list(levels), contrast)
        if len(coded.matrix) != len(levels):
            raise ValueError(f"it has {len(levels)} levels")
    except (patsy.PatsyError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise LoessError(
            f"{name} cannot be coded: {getattr(error, 'message', error)}. A contrast must fit the "
            "levels that occur."
        ) from None
    return sparse.csr_array(coded.matrix), coded.column_suffixes


def _indicators(starts: Ints) -> Any:
    """The identity matrix, with a row of zeros wherever the rows' `starts` repeat."""
    width = starts[-1]
    return sparse.csr_array((np.ones(width), np.arange(width), starts), (len(starts) - 1, width))


def _check_width(term: str, parts: list[tuple[Covariate, Any, list[str]]]) -> None:
    """Refuse a product before it is built, if it would not fit in memory."""
    rows, width = len(parts[0][0].values), prod(len(ends) for *_, ends in parts)
    each = prod(len(ends) if m is None else m.nnz / max(m.shape[0], 1) for _, m, ends in parts)
    if width > MOST_COLUMNS or rows * (each - 1) > MOST_ENTRIES:
        raise LoessError(
            f"{term} needs {width:,} columns with about {rows * each:,.0f} entries, but a term's "
            f"limits are {MOST_COLUMNS:,} and {MOST_ENTRIES:,}. Use Treatment contrasts, and "
            "for an interaction make one column of the combinations that occur."
        )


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
