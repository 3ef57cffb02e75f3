"""The local model: weighted least squares in many windows at once.

With terms t(u) and weights k·w, a window's normal matrix is G = Σ k w t tᵀ. Row c of G⁻¹ is the
*dual* of coefficient c: the smoother gives a row at u the weight w·k(u)·(dual · t(u)).

`Basis` is the definition. It orthogonalises the rows, and so keeps its accuracy in any window.
`Factors` needs only the sums in G, and says where those cannot be trusted.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, Mask
from loesskit.engine.terms import Terms

# A term goes when its squared norm, with the lower terms removed, falls to this share of itself.
NEGLIGIBLE = 1e-14
# Sums lose about eps / share of their accuracy, so below these shares the rows must decide.
TRUSTED_SHARE = 1e-6
TRUSTED_SHARE_OF_NOISE = 1e-5


# From each orthogonal term's variance at the window's centre, (terms, windows), to the share of
# that term which the fit keeps.
Damping = Callable[[Floats], Floats]


def give_way(
    terms: Terms, tolerance: float, bend: Floats | float, order: int, variances: Floats
) -> Floats:
    """The `Damping` that lets a polynomial fade smoothly into one of lower degree.

    The terms of one degree are kept whole while the variance that they add is within `tolerance`.
    Beyond that their share falls fast enough to keep that variance bounded. Curvature is further
    multiplied by `bend`. Degrees up to `order`, that of a derivative being estimated, stay whole.
    """
    shares, share = np.ones(variances.shape), 1.0
    if terms.bends and order < 2:
        shares *= np.array(terms.bends)[:, None]
        variances = variances * shares
    for degree in range(order + 1, terms.degree + 1):
        allowed, these = (
            tolerance * (tuning.SLOPE_TOLERANCE if degree == 1 else 1),
            terms.of_degree[degree],
        )
        ratio = np.maximum(np.add.reduce(variances[these]) / allowed, 1)
        share = share / (ratio - 1 + 1 / ratio)
        if degree == 2:
            share = share * bend
        shares[these] *= share
    return shares


def _negligible(whole: Floats) -> Floats:
    return NEGLIGIBLE * np.abs(whole) + 1e-280


def _keeps(terms: Terms, k: int, has_norm: Mask, kept: Mask) -> Mask:
    """Where term k stays: it has a norm of its own, and no term that divides it has gone."""
    for divisor in terms.divisors[k]:
        has_norm = has_norm & kept[divisor]
    return has_norm


class Basis:
    """Polynomials that are orthogonal under each window's weights, by Gram–Schmidt.

    `monomials` has shape (windows, terms, rows) and is overwritten; `weight` is (windows, rows).
    """

    def __init__(self, terms: Terms, monomials: Floats, weight: Floats) -> None:
        windows, size, _ = monomials.shape
        self.polynomials = monomials
        self.expansion = np.zeros((windows, size, size))
        self.inverse_norm = np.zeros((windows, size, 1))
        self.kept = np.zeros((size, windows), dtype=bool)
        for k in range(size):
            self.expansion[:, k, k] = 1
            weighted = weight * monomials[:, k]
            whole = remaining = before = np.einsum("qt,qt->q", weighted, monomials[:, k])
            for _ in range(2 if k else 0):
                shares = (monomials[:, :k] @ weighted[:, :, None]) * self.inverse_norm[:, :k]
                shares = shares.transpose(0, 2, 1)
                monomials[:, k] -= (shares @ monomials[:, :k])[:, 0]
                self.expansion[:, k] -= (shares @ self.expansion[:, :k])[:, 0]
                weighted = weight * monomials[:, k]
                remaining = np.einsum("qt,qt->q", weighted, monomials[:, k])
                # Heavy cancellation leaves a trace of the lower terms, which a second pass removes.
                if np.all(remaining >= 1e-3 * before):
                    break
            self.kept[k] = _keeps(terms, k, remaining > _negligible(whole), self.kept)
            np.divide(1, remaining, out=self.inverse_norm[:, k, 0], where=self.kept[k])

    def damp(self, damping: Damping) -> None:
        """Keep only a share of each orthogonal polynomial in all later answers."""
        variances = np.square(self.expansion[:, :, 0]) * self.inverse_norm[:, :, 0]
        self.inverse_norm[:, :, 0] *= damping(variances.T).T

    def coefficients(self, totals: Floats) -> Floats:
        """G⁻¹ Σ totals · t, of shape (windows, terms), for `totals` = weight × response."""
        shares = (self.polynomials @ totals[:, :, None]) * self.inverse_norm
        return (shares.transpose(0, 2, 1) @ self.expansion)[:, 0]

    def duals(self, wanted: Sequence[int]) -> Floats:
        """The wanted rows of G⁻¹, of shape (wanted, terms, windows)."""
        scaled = self.expansion[:, :, wanted] * self.inverse_norm
        return (scaled.transpose(0, 2, 1) @ self.expansion).transpose(1, 2, 0)


class Factors:
    """G = L D Lᵀ in each window, from the sums of `terms.products`, of shape (sums, windows).

    Sums that were formed with cancellation come with `noise`, the size of what was added up, and
    are `trusted` only where every term stands clear of it. The others are accurate enough to tell
    that a term must go. `kept` and `inverse`, which is 1 / D, have shape (terms, windows).
    """

    def __init__(self, terms: Terms, moments: Floats, noise: Floats | None) -> None:
        size, windows, table = len(terms), moments.shape[1], terms.product_table
        self.kept = kept = np.empty((size, windows), dtype=bool)
        self.inverse = np.zeros((size, windows))
        columns: list[Floats] = []  # of L D, from the diagonal down
        self._ratios: list[Floats] = []  # of L, below the diagonal
        wholes = moments.take(table.diagonal(), axis=0)
        if noise is None:
            least = _negligible(wholes)
        else:
            least = TRUSTED_SHARE_OF_NOISE * np.maximum(wholes, noise)
        for k in range(size):
            column = moments.take(table[k, k:], axis=0)
            for j in range(k):
                column -= columns[j][k - j :] * self._ratios[j][k - j - 1]
            kept[k] = _keeps(terms, k, column[0] > least[k], kept)
            np.divide(1, column[0], out=self.inverse[k], where=kept[k])
            columns.append(column)
            self._ratios.append(column[1:] * self.inverse[k])
        is_clear = kept if noise is not None else wholes * self.inverse < 1 / TRUSTED_SHARE
        self.trusted = is_clear.all(axis=0)

    def damp(self, damping: Damping) -> None:
        """Keep only a share of each orthogonal polynomial in all later answers."""
        self.inverse *= damping(np.square(self._constants) * self.inverse)

    def duals(self, wanted: Sequence[int]) -> Floats:
        """The wanted rows of G⁻¹, of shape (wanted, terms, windows)."""
        duals = self._orthogonal(wanted)
        duals *= self.inverse
        for k in reversed(range(len(self.kept) - 1)):
            duals[:, k] -= np.einsum("kq,dkq->dq", self._ratios[k], duals[:, k + 1 :])
        return duals

    def orthonormal(self) -> Floats:
        """Polynomials orthonormal under the weights, of shape (polynomials, terms, windows)."""
        scaled = self._orthogonal(range(len(self.kept))) * np.sqrt(self.inverse)
        return scaled.transpose(1, 0, 2)

    def _orthogonal(self, wanted: Sequence[int]) -> Floats:
        """Columns of L⁻¹: each wanted term's coefficient in each orthogonal polynomial."""
        return np.array([self._column(term) if term else self._constants for term in wanted])

    @cached_property
    def _constants(self) -> Floats:
        return self._column(0)

    def _column(self, term: int) -> Floats:
        column = np.zeros(self.kept.shape)
        column[term] = 1
        np.negative(self._ratios[term], out=column[term + 1 :])
        for k in range(term + 1, len(column) - 1):
            column[k + 1 :] -= self._ratios[k] * column[k]
        return column


def solve_moments(
    terms: Terms,
    moments: Floats,
    noise: Floats | None,
    wanted: Sequence[int],
    damping: Damping | None = None,
) -> tuple[Floats, Mask, Mask]:
    """The `Factors`' duals, what they kept, and where they are trusted."""
    factors = Factors(terms, moments, noise)
    if damping:
        factors.damp(damping)
    return factors.duals(wanted), factors.kept, factors.trusted
