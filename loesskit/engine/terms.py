"""The terms of the local polynomial.

A term is the sorted tuple of the predictors it multiplies: () is the constant, (0, 0) the first
predictor's square, (0, 1) a cross-product.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from math import factorial, prod

import numpy as np

from loesskit.arrays import Floats, Index, Ints

Term = tuple[int, ...]


def repeats(term: Term) -> int:
    """How many times its coefficient a term's derivative is."""
    return prod(factorial(term.count(predictor)) for predictor in set(term))


@dataclass(frozen=True)
class Terms:
    """Monomials, each listed after all those that divide it.

    With `bends`, a polynomial that gives way keeps only that share of each term.
    """

    monomials: tuple[Term, ...]
    bends: tuple[float, ...] = ()

    def bent(self, by_predictor: Floats) -> Terms:
        """These terms, where curvature keeps the least share among its predictors.

        A term is damped with the earlier ones taken out, so those that keep least go last.
        """
        bend = {t: min(by_predictor[list(t)]) if len(t) > 1 else 1.0 for t in self.monomials}
        order = sorted(bend, key=lambda term: (len(term), -bend[term]))
        return Terms(tuple(order), tuple(float(bend[term]) for term in order))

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
    def products(self) -> Terms:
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

    def sums(self, responses: int) -> int:
        """How many sums a window needs: the products, and each response with each term."""
        return len(self.products) + responses * len(self)

    def recentre(self, sums: Floats, shift: Floats, ratio: Floats) -> None:
        """Turn sums of each term in t, (..., terms, windows), into its sums in ratio · (t + shift).

        Each step replaces one more factor t by t + shift, which builds up the binomial theorem.
        """
        for predictor, higher, lower in self._binomial_steps:
            sums[..., higher, :] += shift[predictor] * sums[..., lower, :]
        for higher in self._of_at_least_each_degree:
            sums[..., higher, :] *= ratio

    @cached_property
    def _binomial_steps(self) -> list[tuple[int, Index, Index]]:
        steps = []
        for predictor in sorted({j for term in self.monomials for j in term}):
            for power in range(1, self.degree + 1):
                higher = [term for term in self.monomials if term.count(predictor) >= power]
                lower = [t[: t.index(predictor)] + t[t.index(predictor) + 1 :] for t in higher]
                steps.append((predictor, self._places(higher), self._places(lower)))
        return steps

    @cached_property
    def _of_at_least_each_degree(self) -> list[Index]:
        degrees = range(1, self.degree + 1)
        return [self._places([t for t in self.monomials if len(t) >= d]) for d in degrees]

    @cached_property
    def of_degree(self) -> list[Index]:
        """Where the terms of each degree stand."""
        degrees = range(self.degree + 1)
        return [self._places([t for t in self.monomials if len(t) == d]) for d in degrees]

    def _places(self, terms: list[Term]) -> Index:
        """Where these terms stand: a slice if they adjoin, since that is quicker to index with."""
        places = [self.position[term] for term in terms]
        if places and places == list(range(places[0], places[-1] + 1)):
            return slice(places[0], places[-1] + 1)
        return np.array(places, dtype=np.intp)

    def combine(self, coefficients: Floats, offsets: Floats) -> Floats:
        """Polynomials with `coefficients` (polynomials, terms, windows) at `offsets` (predictors,
        windows, rows), by Horner's rule. The result broadcasts to (polynomials, windows, rows).
        """
        partial = list(coefficients.transpose(1, 0, 2)[..., None])
        for parent, predictor in self.recipe.tolist()[:0:-1]:
            product = partial.pop() * offsets[predictor]
            product += partial[parent]
            partial[parent] = product
        return partial[0]

    def evaluate(self, offsets: Floats) -> Floats:
        """Every term at offsets of shape (predictors, windows, rows): (windows, terms, rows)."""
        values = np.empty((offsets.shape[1], len(self), offsets.shape[2]))
        values[:, 0] = 1
        for k, (parent, predictor) in enumerate(self.recipe.tolist()[1:], start=1):
            np.multiply(values[:, parent], offsets[predictor], out=values[:, k])
        return values


@lru_cache(maxsize=64)
def polynomial(
    predictors: tuple[int, ...],
    degree: int,
    no_square: tuple[int, ...] = (),
    circles: tuple[tuple[int, int], ...] = (),
) -> Terms:
    """The full polynomial in the given predictors, less the terms with a dropped square.

    A pair in `circles` is a cosine and a sine. They can bend already, so they have no products.
    """
    return Terms(
        tuple(
            term
            for order in range(degree + 1)
            for term in combinations_with_replacement(predictors, order)
            if all(term.count(predictor) < 2 for predictor in no_square)
            and all(sum(map(term.count, pair)) < 2 for pair in circles)
        )
    )
