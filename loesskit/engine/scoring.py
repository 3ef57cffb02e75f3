"""Fisher scoring for a batch of windows at once.

Each window works in polynomials that are orthonormal under its weights. There the information is
well conditioned, and the steps of different windows are comparable. A *design* gives the values of
those polynomials at the windows' rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Mask
from loesskit.engine.terms import Terms

# The linear predictor is held within this, so that means stay strictly in range.
LINK_LIMIT = 30.0
MOST_STEPS = 100
# A step that moves the linear predictor less than this, in root mean square, is the last.
LAST_STEP = 1e-6


@dataclass(frozen=True)
class OwnRows:
    """A design that lists its `values`, of shape (windows, polynomials, rows)."""

    values: Floats

    def __getitem__(self, which: Mask) -> OwnRows:
        return OwnRows(self.values[which])

    def linear(self, coefficients: Floats) -> Floats:
        """From coefficients (windows, polynomials) to the linear predictor (windows, rows)."""
        return (coefficients[:, None] @ self.values)[:, 0]

    def sums(self, by_row: Floats) -> Floats:
        """Σ by_row × polynomial, of shape (windows, polynomials)."""
        return (self.values @ by_row[:, :, None])[:, :, 0]

    def products(self, by_row: Floats) -> Floats:
        """Σ by_row × polynomial × polynomial, of shape (windows, polynomials, polynomials)."""
        return (self.values * by_row[:, None]) @ self.values.transpose(0, 2, 1)


@dataclass(frozen=True)
class SharedRows:
    """The same for windows that share their rows, so that each sum is one matrix product.

    `table` has `terms.products` at the rows, of shape (products, rows). `polynomials` are written
    in those terms, and have shape (windows, polynomials, terms).
    """

    terms: Terms
    table: Floats
    polynomials: Floats

    def __getitem__(self, which: Mask) -> SharedRows:
        return SharedRows(self.terms, self.table, self.polynomials[which])

    def linear(self, coefficients: Floats) -> Floats:
        return (coefficients[:, None] @ self.polynomials)[:, 0] @ self.table[: len(self.terms)]

    def sums(self, by_row: Floats) -> Floats:
        return (self.polynomials @ (by_row @ self.table[: len(self.terms)].T)[:, :, None])[:, :, 0]

    def products(self, by_row: Floats) -> Floats:
        normal = (by_row @ self.table.T)[:, self.terms.product_table]
        return self.polynomials @ normal @ self.polynomials.transpose(0, 2, 1)


def maximise(
    family: Any, design: OwnRows | SharedRows, weight: Floats, total: Floats, steep: float = np.inf
) -> Floats:
    """The coefficients of greatest likelihood, of shape (windows, polynomials).

    `weight` and `total`, which is weight × response, have shape (windows, rows), and each window's
    weights add up to 1. A window whose linear predictor varies by `steep` is given up, as NaN.
    """
    # The search starts from the window's mean, where every row has the same linear predictor.
    linear = np.clip(family.link(total.sum(axis=1, keepdims=True)), -LINK_LIMIT, LINK_LIMIT)
    score, information = _derivatives(family, design, linear, weight, total)
    found, step, promised = np.zeros_like(score), np.zeros_like(score), np.zeros(len(score))
    found[:, :1], left = linear, np.arange(len(found))
    for _ in range(MOST_STEPS):
        # Where the likelihood now falls steeply along the last step, take half of it back.
        overshot = np.einsum("qt,qt->q", score, step) < -0.5 * promised
        newton = np.linalg.solve(information, score[:, :, None])[:, :, 0]
        step = np.where(overshot[:, None], step / 2, newton)
        promised = np.where(overshot, promised / 2, np.einsum("qt,qt->q", score, newton))
        found[left] += np.where(overshot[:, None], -step, step)
        going = np.abs(step).max(axis=1) > LAST_STEP
        if steep < np.inf:
            abandoned = ~(np.ptp(np.where(weight != 0, linear, found[left, :1]), 1) < steep)
            found[left[abandoned]] = np.nan
            going &= ~abandoned
        if not going.any():
            break
        if not going.all():
            left, design, weight, total = left[going], design[going], weight[going], total[going]
            step, promised = step[going], promised[going]
        linear = design.linear(found[left])
        score, information = _derivatives(family, design, linear, weight, total)
    return found


def _derivatives(
    family: Any, design: OwnRows | SharedRows, linear: Floats, weight: Floats, total: Floats
) -> tuple[Floats, Floats]:
    """The score, and the information with a ridge that keeps dropped terms at zero."""
    mean = family.link.inverse(np.clip(linear, -LINK_LIMIT, LINK_LIMIT))
    slope = family.link.deriv(mean)
    factor = 1 / (slope * family.variance(mean))
    score = design.sums((total - weight * mean) * factor)
    information = design.products(weight * (factor / slope))
    ridge = 1e-12 * np.abs(np.einsum("qtt->q", information)) + 1e-300
    return score, information + ridge[:, None, None] * np.eye(score.shape[1])
