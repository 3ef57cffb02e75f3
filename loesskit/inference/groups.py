"""Whether several groups have one curve.

Each group's residuals from the pooled curve are averaged in windows that are common to all and
fixed beforehand. Comparing the groups' own fits would mistake their unequal biases for a
difference.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.arrays import Floats
from loesskit.inference.comparison import (
    NO_EVIDENCE,
    NO_TEST,
    FTest,
    f_tail,
    flexible_basis,
    orthonormal,
    pooled,
)
from loesskit.inference.estimate import Estimate, distinct_share, welch
from loesskit.linear.binning import Binning
from loesskit.noise import Noise

# The numbers of windows that cover the data, from coarse to fine, and the rows that each needs.
WINDOW_COUNTS, ROWS_PER_WINDOW = (3, 7, 16, 40), 6
# Finer windows are left out once the groups have this many between them.
MOST_WINDOWS = 2000
MOST_COMMON_TERMS = 60


@dataclass(frozen=True, eq=False)
class Group:
    """A group's noise; and by sorted row its predictors `x` and its working residuals `resid`."""

    noise: Noise
    x: Floats
    resid: Floats

    @property
    def binning(self) -> Binning:
        return self.noise.residuals.binning

    @cached_property
    def weights(self) -> Floats:
        """Each bin's."""
        return self.binning.total(self.noise.residuals.working.weights)

    def mean(self, by_row: Floats) -> Floats:
        return self.binning.total(self.noise.residuals.working.weights * by_row) / self.weights


def same_curve(groups: Sequence[Group], edf: float) -> FTest:
    """`edf` is the pooled curve's. What it missed is taken out by a regression on a rich basis."""
    from scipy import sparse

    units = np.array([group.noise.residuals.working.unit for group in groups])
    units /= units.max()
    weights = np.concatenate([unit * group.weights for unit, group in zip(units, groups)])
    resid = np.concatenate([group.mean(group.resid) for group in groups])
    if not resid.any():
        return NO_EVIDENCE
    # Rounded, so that the same x stays a tie in every group.
    x = np.hstack([group.mean(group.x) for group in groups])
    x = np.round((x - x.min(axis=1)[:, None]) / (np.ptp(x, axis=1)[:, None] + 1e-300), 10)
    counts = np.concatenate([group.binning.sites.row_counts for group in groups])
    common = orthonormal(flexible_basis(x, min(2 * edf + 3, MOST_COMMON_TERMS)), weights)
    resid -= common @ (weights * resid @ common)
    families = list(_windows(x, counts, len(groups)))
    kernels = np.vstack([rows for rows, _ in families])
    sizes = [len(rows) for rows, _ in families]
    centred = np.repeat([flag for _, flag in families], sizes)[:, None]

    ends = np.cumsum([len(group.binning) for group in groups])
    found, own, basis, overlap = [], [], [], []
    for group, unit, end in zip(groups, units, ends):
        bins = slice(end - len(group.binning), end)
        near, w = kernels[:, bins], weights[bins]
        rows = near - centred * (near @ w / w.sum())[:, None]
        loadings, df = group.noise.propagation(group.binning)(np.vstack([rows, common[bins].T]))
        own.append(sparse.csr_array(unit * loadings[: len(rows)]))
        basis.append(sparse.csr_array(unit * loadings[len(rows) :]))
        overlap.append((rows * w) @ common[bins])
        found.append([rows @ (w * resid[bins]), near @ w, near @ counts[bins], df[: len(rows)]])
    estimates, masses, held, df = np.transpose(found, (1, 0, 2))

    if groups[0].noise.crosses_groups:
        width = max(part.shape[1] for part in own)
        for part in own + basis:
            part.resize((part.shape[0], width))
        direct, shared = sparse.vstack(own), sum(basis[1:], basis[0])
    else:
        direct, shared = sparse.block_diag(own), sparse.hstack(basis)
    errors = _Errors(sparse.csr_array(direct), np.vstack(overlap), shared)
    distinct = distinct_share([group.noise.residuals.working.clusters for group in groups])
    df = _freedom(errors.direct_variances.reshape(df.shape), df, masses, distinct)
    family = np.tile(np.repeat(np.arange(len(sizes)), sizes), len(groups))
    members = (np.flatnonzero(family == number) for number in range(len(sizes)))
    return pooled(
        [_all_zero(errors, m, *(a.flat[m] for a in (estimates, df, held))) for m in members]
    )


def _windows(x: Floats, counts: Floats, groups: int) -> Iterator[tuple[Floats, bool]]:
    """Sets of Gaussian windows in the pooled ranks, (windows, bins), and whether to centre them.

    A centred set ignores each group's level, whose error may swamp a difference in shape.
    """
    yield np.ones((1, len(counts))), False
    ranks = np.empty_like(x)
    for target, values in zip(ranks, x):
        _, level = np.unique(values, return_inverse=True)
        rows = np.bincount(level, counts)
        target[:] = (np.cumsum(rows) - rows / 2)[level] / rows.sum()
    for count in WINDOW_COUNTS:
        is_fine = count * groups > min(MOST_WINDOWS, float(counts.sum()) / ROWS_PER_WINDOW)
        if is_fine and count > WINDOW_COUNTS[0]:
            return
        # Each centre is the bin that lies furthest from the earlier ones.
        gaps = [np.square(ranks - ranks[:, [ranks.sum(axis=0).argmin()]]).sum(axis=0)]
        while len(gaps) < count and (nearest := np.min(gaps, axis=0)).max() > 0:
            gaps.append(np.square(ranks - ranks[:, [nearest.argmax()]]).sum(axis=0))
        width = 0.7 * len(x) ** 0.25 / count ** (1 / len(x))
        windows = np.exp(-0.5 * np.minimum(np.array(gaps) / width**2, 200))
        yield from ((windows, False), (windows, True))


@dataclass(frozen=True, eq=False)
class _Errors:
    """The loadings `direct` − `overlap` @ `shared`, which are too many to be formed.

    The first and the last are sparse. The covariance is direct directᵀ + left rightᵀ.
    """

    direct: Any
    overlap: Floats
    shared: Any

    @cached_property
    def direct_variances(self) -> Floats:
        return np.ravel(self.direct.power(2).sum(axis=1))

    @cached_property
    def factors(self) -> tuple[Floats, Floats]:
        """Left and right, each of shape (estimates, twice the common terms)."""
        cross, inner = ((part @ self.shared.T).toarray() for part in (self.direct, self.shared))
        left = np.hstack([self.overlap @ inner - cross, -self.overlap])
        return left, np.hstack([self.overlap, cross])

    @cached_property
    def variances(self) -> Floats:
        return self.direct_variances + np.einsum("qk,qk->q", *self.factors)

    def squared_norm(self, rows: np.ndarray, scale: Floats) -> float:
        """The sum of the squared covariances of some estimates, each times its `scale`."""
        direct = self.direct[rows].multiply(scale[:, None]).tocsr()
        own = direct @ direct.T
        left, right = (factor[rows] * scale[:, None] for factor in self.factors)
        low_rank = np.sum((left.T @ left) * (right.T @ right))
        return float(own.power(2).sum() + 2 * np.sum((own @ left) * right) + low_rank)


def _freedom(variances: Floats, df: Floats, masses: Floats, distinct: float) -> Floats:
    """An estimate is about its group's total less a share of all totals: (groups, windows)."""
    share, variances = masses / masses.sum(axis=0), variances / (variances.max() or 1)
    rest, errors = (a.sum(axis=0) - a for a in (variances, np.square(variances) / df))
    rest_df = np.maximum(np.square(rest) / np.maximum(errors, 1e-200), df.min(axis=0))
    parts = np.array([np.square(1 - share) * variances, np.square(share) * rest])
    return welch(parts, np.array([df, np.minimum(rest_df, df.sum(axis=0))]), distinct)


def _all_zero(
    errors: _Errors, rows: np.ndarray, estimates: Floats, df: Floats, shares: Floats
) -> FTest:
    """A weighted mean of squared normal scores, matched to a χ² by its two moments.

    Scores stand in for the t-ratios, since each of those has a variance estimate of its own.
    """
    from scipy.special import chdtrc, ndtri, stdtr

    known = errors.variances[rows] > 1e-6 * errors.direct_variances[rows]
    known &= shares > 1e-6 * shares.max()
    if not known.any():
        return NO_TEST
    rows, shares = rows[known], shares[known] / shares[known].sum()
    se = np.sqrt(errors.variances[rows])
    tails = stdtr(np.minimum(df[known], 1e10), -np.abs(estimates[known] / se))
    mean = float(shares @ np.square(ndtri(np.maximum(tails, 1e-300))))
    freedom = 1 / errors.squared_norm(rows, np.sqrt(shares) / se)
    return FTest(mean, freedom, float(chdtrc(freedom, mean * freedom)))


def same_coefficients(groups: Sequence[Estimate]) -> list[FTest]:
    """For each coefficient, Welch's test that it is the same in all groups."""
    tests = []
    for each in np.array([(own.values, *own.errors()[:2]) for own in groups]).T:
        values, se, df = each[:, np.isfinite(each[1]) & (each[1] > 0)]
        if (size := len(values)) > 1:
            shares = np.square(se.min() / se) / np.square(se.min() / se).sum()
            spread = np.sum(np.square(1 - shares) / df) / (size**2 - 1) + 1e-12
            f = np.sum(np.square((values - shares @ values) / se)) / (size - 1)
            tests.append(f_tail(float(f / (1 + 2 * (size - 2) * spread)), size - 1, 1 / 3 / spread))
    return tests
