"""The terms of the local polynomial.

A term is the sorted tuple of the predictors it multiplies: () is the constant, (0, 0) the first
predictor's square, (0, 1) a cross-product.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from math import factorial, prod

import numpy as np

from loesskit.arrays import Floats, Ints

Term = tuple[int, ...]


def repeats(term: Term) -> int:
    """How many times its coefficient a term's derivative is."""
    return prod(factorial(term.count(predictor)) for predictor in set(term))


@dataclass(frozen=True)
class Terms:
    """Monomials, each listed after all those that divide it."""

    monomials: tuple[Term, ...]

    def __len__(self) -> int:
        return len(self.monomials)

    @cached_property
    def degree(self) -> int:
        return max(map(len, self.monomials))

    @cached_property
    def position(self) -> dict[Term, int]:
        return {term: k for k, term in enumerate(self.monomials)}

    @cached_property
    def recipe(self) -> Ints:
        """For each term, the earlier term and the predictor whose product it is."""
        steps = [(self.position[term[:-1]], term[-1]) for term in self.monomials[1:]]
        return np.array([(0, 0), *steps], dtype=np.intp)

    @cached_property
    def divisors(self) -> list[list[int]]:
        """For each term, the terms one degree lower that divide it."""
        return [
            sorted({self.position[term[:k] + term[k + 1 :]] for k in range(len(term))})
            for term in self.monomials
        ]

    @cached_property
    def products(self) -> "Terms":
        """All products of two terms, which fill the normal equations. These terms come first."""
        pairs = combinations_with_replacement(self.monomials, 2)
        higher = {tuple(sorted(a + b)) for a, b in pairs} - set(self.monomials)
        return Terms(self.monomials + tuple(sorted(higher, key=lambda term: (len(term), term))))

    @cached_property
    def product_table(self) -> Ints:
        """Where the product of terms j and k stands in `products`."""
        position = self.products.position
        return np.array(
            [[position[tuple(sorted(a + b))] for a in self.monomials] for b in self.monomials]
        )

    def recentre(self, sums: Floats, shift: Floats, ratio: Floats) -> None:
        """Turn sums of each term in t, (terms, windows), into its sums in ratio · (t + shift)."""
        for predictor, higher, lower in self._binomial_steps:
            sums[higher] += shift[predictor] * sums[lower]
        sums *= np.vander(ratio, self.degree + 1, increasing=True).T[list(map(len, self.monomials))]

    @cached_property
    def _binomial_steps(self) -> list[tuple[int, list[int], list[int]]]:
        steps = []
        for predictor in sorted({j for term in self.monomials for j in term}):
            for power in range(1, self.degree + 1):
                higher = [term for term in self.monomials if term.count(predictor) >= power]
                lower = [t[: t.index(predictor)] + t[t.index(predictor) + 1 :] for t in higher]
                places = [self.position[t] for t in higher], [self.position[t] for t in lower]
                steps.append((predictor, *places))
        return steps

    def evaluate(self, offsets: Floats) -> Floats:
        """Every term at offsets of shape (predictors, windows, rows): (windows, terms, rows)."""
        values = np.empty((offsets.shape[1], len(self), offsets.shape[2]))
        values[:, 0] = 1
        for k, (parent, predictor) in enumerate(self.recipe[1:], start=1):
            np.multiply(values[:, parent], offsets[predictor], out=values[:, k])
        return values


@lru_cache(maxsize=64)
def polynomial(predictors: tuple[int, ...], degree: int, no_square: tuple[int, ...] = ()) -> Terms:
    """The full polynomial in the given predictors, less the terms with a dropped square."""
    return Terms(
        tuple(
            term
            for order in range(degree + 1)
            for term in combinations_with_replacement(predictors, order)
            if all(term.count(predictor) < 2 for predictor in no_square)
        )
    )
