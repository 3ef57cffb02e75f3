"""Variances from the residuals themselves: HC2 for rows and CR2 for clusters, with Bell and
McCaffrey's degrees of freedom; and the usual estimate for a stratified survey.

An estimate is a kernel c times the totals Xᵀ W z of a model's columns X, and the fit's hat matrix
is X R Rᵀ Xᵀ W. For one smooth, X marks each row's bin.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from loesskit.arrays import Floats, Ints, Recomputed
from loesskit.linear.sample import Sample

# More clusters are dealt into this many, which is as valid and changes a standard error by 1%.
# It is prime, so that a group of every k-th cluster is still spread over all of them.
MOST_CLUSTERS = 4093
# So many clusters of the greatest leverage are corrected exactly. The others' rows are corrected
# one by one, which is all but the same.
EXACT_CLUSTERS = 100
# Degrees of freedom are summed over so many units of high leverage, and as many of the others;
# and over about so many of those units' rows.
PROBED_UNITS, PROBED_ROWS = 250, 5000
# A residual is scaled up at most tenfold.
LEAST_LEFT = 0.01


class Columns(Protocol):
    """The matrix X. Results may be sparse."""

    def rows(self, which: Ints) -> Any: ...

    def grouped(self, groups: Ints, by_row: Floats) -> Any:
        """Xᵀ v within each group of rows: (groups, columns)."""

    def loadings(self, variances: Floats) -> Callable[[Floats], Floats]:
        """From kernels to loadings, if the rows' weighted errors have these variances."""


@dataclass(frozen=True, eq=False)
class BinColumns:
    """Each row's bin, as columns."""

    bins: Ints
    size: int

    def rows(self, which: Ints) -> Any:
        return self._sparse(np.arange(len(which)), self.bins[which], np.ones(len(which)))

    def grouped(self, groups: Ints, by_row: Floats) -> Any:
        return self._sparse(groups, self.bins, by_row)

    def loadings(self, variances: Floats) -> Callable[[Floats], Floats]:
        deviation = np.sqrt(np.bincount(self.bins, variances, self.size))
        return lambda kernels: kernels * deviation

    def _sparse(self, groups: Ints, bins: Ints, values: Floats) -> Any:
        from scipy.sparse import csr_array

        return csr_array((values, (groups, bins)), (groups.max() + 1, self.size))


class Rows(NamedTuple):
    """A fit's rows. Each weighted error has a variance in proportion to `expected`."""

    weights: Floats
    resid: Floats
    leverage: Floats
    expected: Floats


@dataclass(frozen=True, eq=False)
class Sandwich(Recomputed):
    """Independent rows of any variance. Called with kernels, it gives loadings and their df.

    `root` is R, or None where the hat matrix is too large to be worth its small part in the df.
    The `modelled` variances of the weighted errors take the share `trust` from the residuals'.
    """

    columns: Columns
    rows: Rows
    root: Floats | None
    modelled: Floats | float = 0.0
    trust: float = 0.0

    def __call__(self, kernels: Floats) -> tuple[Floats, Floats]:
        size = np.abs(kernels).max(axis=1, keepdims=True) + 1e-300
        return self._loadings(kernels), self._df(kernels / size) / (1 - self.trust) ** 2

    @cached_property
    def _loadings(self) -> Callable[[Floats], Floats]:
        """HC2, which gives way to the modelled variance in a row that decides its own fit."""
        (weights, resid, leverage, _), modelled = self.rows, self.modelled
        squares = np.square(weights * resid)
        seen = squares * (1 + leverage) + np.square(leverage) * modelled
        return self.columns.loadings(seen + self.trust * (modelled - seen))

    def _df(self, kernels: Floats) -> Floats:
        """The variance is a quadratic form Γ in the errors, and this is (tr Γ)² / tr Γ²."""
        own, between = self._form(kernels)
        counts = self._probes[1]
        trace, most = np.square(counts @ own), len(self.rows.weights)
        squares = np.maximum(counts @ np.square(own) + between, trace / most + 1e-300)
        return np.maximum(trace / squares, 1)

    def _form(self, kernels: Floats) -> tuple[Floats, Floats | float]:
        """Γ's diagonal at the probed units, (units, estimates), and the other entries' squares."""
        matrix, expected, overlaps = self._probed
        own = np.square(matrix @ kernels.T) * expected[:, None]
        some = own[: len(overlaps)]
        # What a row takes from the modelled variance is all but known.
        known = 1 - np.square(1 - np.square(self.rows.leverage[self._probes[0]]))
        return own, np.einsum("uq,uq->q", overlaps @ some, some) - known @ np.square(own)

    @cached_property
    def _probed(self) -> tuple[Any, Floats, Floats]:
        which, (weights, _, leverage, expected) = self._probes[0], self.rows
        matrix, overlaps = self.columns.rows(which), np.empty((0, 0))
        if self.root is not None:
            top = which[:EXACT_CLUSTERS]
            scale = np.sqrt(weights[top] / np.maximum(1 - leverage[top], LEAST_LEFT))
            scale *= np.sqrt(1 - np.square(leverage[top]))
            whitened = matrix[: len(top)] @ self.root * scale[:, None]
            overlaps = np.square(whitened @ whitened.T) * (1 - np.eye(len(top)))
        return matrix, expected[which] / expected.max(), overlaps

    @cached_property
    def _probes(self) -> tuple[Ints, Floats]:
        return _probes(self.rows.leverage)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterSandwich(Sandwich):
    """Any dependence within a cluster. A cluster's shock is the same in every group of a fit."""

    clusters: Ints

    @cached_property
    def _shocks(self) -> Ints:
        return self.clusters % MOST_CLUSTERS

    @cached_property
    def _loadings(self) -> Callable[[Floats], Floats]:
        totals = self.columns.grouped(self._shocks, self.rows.weights * self.corrected)
        return lambda kernels: (totals @ kernels.T).T

    @property
    def corrected(self) -> Floats:
        """CR2 residuals: (I − H)^(−1/2) r within each cluster."""
        return self._exact[0]

    @cached_property
    def _members(self) -> list[Ints]:
        """The rows of each probed cluster."""
        order, ends = np.argsort(self._shocks), np.cumsum(np.bincount(self._shocks))
        return [order[ends[g - 1] if g else 0 : ends[g]] for g in self._probes[0].tolist()]

    @cached_property
    def _probes(self) -> tuple[Ints, Floats]:
        present = np.flatnonzero(np.bincount(self._shocks))
        leverage = np.bincount(self._shocks, self.rows.leverage).astype(float)
        which, counts = _probes(leverage[present])
        return present[which], counts

    @cached_property
    def _exact(self) -> tuple[Floats, Floats]:
        """The corrected residuals; and for each exact cluster, the matrix that takes a kernel to
        the part of its corrected errors that the fit takes out: (clusters, rank, columns).
        """
        weights, resid, leverage, expected = self.rows
        corrected, taken = resid / np.sqrt(np.maximum(1 - leverage, LEAST_LEFT)), []
        for own in self._members[: EXACT_CLUSTERS * (self.root is not None)]:
            root, matrix = np.sqrt(weights[own]), self.columns.rows(own)
            left, sizes, right = np.linalg.svd(matrix @ self.root * root[:, None], False)
            gain = np.maximum(1 - np.square(sizes), LEAST_LEFT) ** -0.5
            corrected[own] = resid[own] + left @ ((gain - 1) * (root * resid[own] @ left)) / root
            deviation = np.sqrt(expected[own] / expected.max())
            taken.append(right.T * (gain * sizes) @ (matrix.T @ (left * deviation[:, None])).T)
        return corrected, np.array(taken)

    @cached_property
    def _sampled(self) -> tuple[Any, Floats, Ints]:
        """Rows that stand for the probed clusters: their matrix, variances and starts."""
        expected, most = self.rows.expected, PROBED_ROWS / len(self._members)
        parts, variances = [], []
        for own in self._members:
            picked, counts = _probes(self.rows.leverage[own], int(most))
            parts.append(own[picked])
            variances.append(counts * expected[own[picked]])
        starts = np.cumsum([0, *map(len, parts[:-1])])
        matrix = self.columns.rows(np.concatenate(parts))
        return matrix, np.concatenate(variances) / expected.max(), starts

    def _form(self, kernels: Floats) -> tuple[Floats, Floats | float]:
        matrix, variances, starts = self._sampled
        own = np.add.reduceat(np.square(matrix @ kernels.T) * variances[:, None], starts)
        if not len(taken := self._exact[1]):
            return own, 0.0
        parts = (taken @ kernels.T).transpose(2, 0, 1)  # (estimates, clusters, rank)
        products = np.square(parts.swapaxes(1, 2) @ parts).sum(axis=(1, 2))
        return own, np.maximum(products - np.square(np.square(parts).sum(axis=2)).sum(axis=1), 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class SurveySandwich(ClusterSandwich):
    """Clusters drawn within `strata`, whose totals are compared within each stratum alone.

    A stratum has `sizes` clusters. Any that have no rows here count as totals of zero.
    """

    strata: Ints
    sizes: Ints

    @cached_property
    def _stratum(self) -> Ints:
        """Each cluster's, or −1 for a number that these rows do not hold."""
        found = np.full(self.clusters.max() + 1, -1)
        found[self.clusters] = self.strata
        return found

    @cached_property
    def _loadings(self) -> Callable[[Floats], Floats]:
        from scipy.sparse import csr_array

        totals = self.columns.grouped(self.clusters, self.rows.weights * self.rows.resid)
        present = np.flatnonzero(self._stratum >= 0)
        stratum = self._stratum[present]
        held, size = np.bincount(stratum)[stratum], self.sizes[stratum]
        # This is 1/size if all are here. A lone cluster is compared with zero, which is cautious.
        share = (size > 1) * (1 - np.sqrt(1 - held / size)) / held
        means = csr_array((share, (stratum, present)))
        gain = np.sqrt(size / np.maximum(size - 1, 1))
        dealt = csr_array((gain, (present % MOST_CLUSTERS, present)))
        centres = csr_array((gain, (present % MOST_CLUSTERS, stratum)))
        centred = dealt @ totals - centres @ (means @ totals)
        return lambda kernels: (centred @ kernels.T).T

    def _df(self, kernels: Floats) -> Floats:
        """The design's: the clusters less the strata."""
        stratum = self._stratum[self._stratum >= 0]
        return np.full(len(kernels), max(len(stratum) - len(np.unique(stratum)), 1.0))


def sandwich(
    columns: Columns, rows: Rows, root: Floats | None, clusters: Ints, sample: Sample
) -> ClusterSandwich:
    if (strata := sample.strata) is None or (sizes := sample.stratum_sizes) is None:
        return ClusterSandwich(columns, rows, root, clusters=clusters)
    return SurveySandwich(columns, rows, root, clusters=clusters, strata=strata, sizes=sizes)


def least_df(clusters: Ints) -> float:
    """The fewest df of a clustered curve's variance. Fewer would put spikes in its band."""
    return float(np.clip(np.count_nonzero(np.bincount(clusters)) / 4, 1, 3))


def _probes(leverage: Floats, half: int = PROBED_UNITS) -> tuple[Ints, Floats]:
    """Some units, from the greatest leverage down, and how many each stands for."""
    thinning = 1 + len(leverage) // (100 * half)
    if thinning > 1:  # Only the greatest need be found among all.
        top = np.argpartition(leverage, -half)[-half:]
        some = np.union1d(top, np.arange(0, len(leverage), thinning))
    else:
        some = np.arange(len(leverage))
    order = some[np.argsort(-leverage[some])]
    if len(order) <= 2 * half:
        return order, np.ones(len(order))
    rest = half + ((np.arange(half) + 0.5) * (len(order) - half) / half).astype(np.intp)
    return np.append(order[:half], order[rest]), np.repeat([1, len(leverage) / half - 1], half)
