"""Anchors: points that neighbouring windows share, so that a row's terms are formed only once.

A row lies at t = (x − anchor) / the anchor's unit, and at u = ratio · (t + shift) in a window's own
units. The binomial theorem moves sums and polynomials between the two, at the price of some digits.
"""

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.terms import Terms
from loesskit.engine.windows import UNIT, Windows

# A polynomial may lose this factor of its accuracy by being evaluated about an anchor.
MOST_GROWTH = 300.0


class Anchors:
    """Each window's anchor, in `values` of shape (predictors, windows), and that anchor's unit."""

    def __init__(self, windows: Windows, values: Floats, units: Floats) -> None:
        self.values, self.units = values, units
        self.shift = (values - windows.at.values) / units
        self.ratio = units / windows.limits[UNIT]

    @classmethod
    def of_tiles(cls, windows: Windows, parts: list[slice]) -> Anchors:
        """One anchor for each part of the windows, at the mean of their centres."""
        starts = np.array([part.start for part in parts])
        sizes = np.array([part.stop - part.start for part in parts])
        means = np.add.reduceat(windows.at.values, starts, axis=1) / sizes
        units = windows.limits[UNIT, starts + sizes // 2]
        return cls(windows, means.repeat(sizes, axis=1), units.repeat(sizes))

    def growth(self, degree: int) -> Floats:
        """How many times its size are the numbers that cancel in a polynomial of this degree."""
        return (1 + self.ratio * np.abs(self.shift).max(axis=0)) ** degree

    def moments(self, terms: Terms, sums: Floats) -> tuple[Floats, Floats]:
        """The windows' `Moments`, from the same `sums` in t, which are overwritten."""
        products = sums[: len(terms.products)]
        totals = sums[len(products) :].reshape(-1, len(terms), sums.shape[1])
        terms.products.recentre(products, self.shift, self.ratio)
        terms.recentre(totals, self.shift, self.ratio)
        return sums, np.abs(products).max(axis=0) * self.growth(2 * terms.degree)

    def polynomials(self, terms: Terms, coefficients: Floats) -> Floats:
        """Polynomials in u, of shape (polynomials, terms, windows), written in t."""
        # Entry [j, k] becomes the coefficient of term j of t in term k of u.
        change = np.eye(len(terms))[:, :, None].repeat(len(self.ratio), axis=2)
        terms.recentre(change, self.shift, self.ratio)
        return np.einsum("jkq,pkq->pjq", change, coefficients)
