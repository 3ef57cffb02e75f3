"""The test of an additive fit against a plainer model, whose terms it holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loesskit.additive.covariance import Covariance
from loesskit.additive.penalties import Model
from loesskit.additive.significance import scores_of, tested_sets
from loesskit.additive.solver import inverse
from loesskit.arrays import Floats, Ints
from loesskit.engine.parallel import chunks
from loesskit.inference.comparison import NO_TEST, FTest, quadratic_test

# Waves and shapes nearly repeat each other, so a fit on both has this much of a ridge.
RIDGE = 1e-9
# A model holds a term if it can follow this share of its columns, or its waves up to this order.
FOLLOWED, CHECKED_ORDER = 0.95, 4
# A wave is new if a second fit of the plainer model keeps this share of what the first left of it.
LASTING = 0.8
# For the linear columns, the lines, and then ever finer waves: each direction's share in the test,
# which falls since real curves are mostly slow; and the variance that makes a direction new.
STAGES = ((1, 1e-6), (1, 0.3), (0.7, 0.3), (0.35, 0.3), (0.1, 0.3), (0.03, 0.3), (0.03, 0.3))


class Plainer(NamedTuple):
    """A model's columns at any of its rows, and their penalty. Some stand for the terms `names`."""

    rows: Callable[[Ints], Floats]
    penalty: Floats
    names: dict[int, str]

    @classmethod
    def of(cls, model: Model, fixed: Sequence[int] = ()) -> Plainer:
        """Each smooth is given the benefit of the doubt, but the `fixed` ones keep their window."""
        names = {k: model.linear.names[own] for k, own in enumerate(model.linear.own)}
        free = model.generous.free.copy()
        for k, (term, layout) in enumerate(zip(model.terms, model.layouts)):
            free[model.waves(k)] &= k not in fixed
            checked = model.waves(k)[layout.orders <= CHECKED_ORDER * (not term.is_straight)]
            names |= dict.fromkeys(checked.tolist(), term.name)
        # A column that is only there to be checked is penalised away.
        penalty = model.generous.matrix + np.diag(np.where(free, 0, 1e100))
        return cls(model.equations.within.rows, penalty, {k: names[k] for k in names if k})


@dataclass(frozen=True, eq=False)
class Nesting:
    """The fit behind a `covariance` beside a `plainer` model, in which its rows are at `rows`.

    That model's columns are written as combinations of the fit's. What this misses cannot sway the
    test, which looks only along the fit's columns.
    """

    covariance: Covariance
    plainer: Plainer
    rows: Ints

    @property
    def lacking(self) -> list[str]:
        """The plainer model's terms that the fit does not hold."""
        is_held = self._projection[1] >= FOLLOWED
        return list(dict.fromkeys(n for k, n in self.plainer.names.items() if not is_held[k]))

    def test(self, curves: Sequence[int]) -> FTest:
        """Whether these curves or any linear terms explain what the plainer model leaves."""
        fit, basis = self.covariance.fit, self._projection[0]
        information, linear = fit.equations.information, fit.model.linear
        theirs = basis.T @ information @ basis + self.plainer.penalty
        null = basis @ inverse(theirs + 1e-100 * np.eye(len(theirs))) @ basis.T
        kernels = np.eye(len(null)) - information @ null
        # A column that the plainer model has, but shrinks, leaves a little of itself. That would
        # carry its whole effect into the test. It shows in that a second fit would leave less.
        once = kernels @ information
        twice = np.einsum("tc,tc->t", once, kernels)
        is_new = twice > 100 * RIDGE * information.diagonal()
        is_new[len(linear) :] &= (twice > LASTING * once.diagonal())[len(linear) :]
        kernels /= np.sqrt(np.where(is_new, twice, 1))[:, None]
        sets = [np.arange(linear.levels is not None, len(linear)), *tested_sets(fit, curves)]
        found, shares = kernels[:0], list[float]()
        for own, (share, least) in zip(sets, STAGES):
            added = _orthonormal(kernels[own[is_new[own]]], found, information, least)
            found, is_new[own] = np.vstack([found, added]), False
            shares += [share] * len(added)
        if not shares:
            return NO_TEST
        return quadratic_test(scores_of(fit, found), *self.covariance(found), np.array(shares))

    @cached_property
    def _projection(self) -> tuple[Floats, Floats]:
        """The combinations, and the share of each plainer column's variance that they follow."""
        fit = self.covariance.fit
        within, weights = fit.equations.within, fit.equations.weights
        cross, sums = np.zeros((len(within), len(self.plainer.penalty))), 0.0
        for part in chunks(len(self.rows), 2000):
            theirs = self.plainer.rows(self.rows[part])
            cross += within.rows(part).T * weights[part] @ theirs
            sums += weights[part] @ np.array([theirs, np.square(theirs)])
        free, own = fit.model.generous.free | (fit.model.orders == 0), within.cross(weights)
        basis, own = np.zeros_like(cross), own[np.ix_(free, free)]
        basis[free] = inverse(own + RIDGE * np.diag(own.diagonal())) @ cross[free]
        (total, squares), followed = np.asarray(sums), np.einsum("ct,ct->t", basis, cross)
        spread = squares - np.square(total) / weights.sum()
        return basis, 1 - (squares - followed) / (spread + 1e3 * RIDGE * squares + 1e-300)


def _orthonormal(kernels: Floats, known: Floats, information: Floats, least: float) -> Floats:
    """The directions that some kernels add to the `known` ones, with at least this variance."""
    kernels = kernels - kernels @ information @ known.T @ known
    values, vectors = np.linalg.eigh(kernels @ information @ kernels.T)
    return (vectors[:, values > least] / np.sqrt(values[values > least])).T @ kernels
