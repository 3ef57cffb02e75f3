"""Estimates from an additive fit, on the link scale, and how each depends on the totals.

That dependence is its *kernel*, a row with an entry for each of the model's columns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from loesskit.additive.covariance import Covariance
from loesskit.additive.fit import AdditiveFit
from loesskit.arrays import Floats
from loesskit.engine.parallel import chunks
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.inference.bands import Uncertainty
from loesskit.inference.contrasts import contrast_table
from loesskit.inference.multipliers import multiplier
from loesskit.inference.propagation import Estimator, angles

POINTS_AT_ONCE = 1000
# An average over the rows is taken over so many groups, each with about one value of the link.
AVERAGED_GROUPS = 200
# The share of the squared distance to a narrower joint fit that counts as bias, and not as noise.
LEAKED_SHARE = 0.5


def coefficient_kernels(fit: AdditiveFit) -> Floats:
    """Those of `fit.coefficients`."""
    system = fit.state.system
    bins = system.columns.blocks[-1].start
    kernels = system.hat[bins:].copy()
    kernels[0] += fit.column_means[:bins] @ system.hat[:bins]
    return kernels


def errors(covariance: Covariance, kernels: Callable[[slice], Floats], size: int) -> Floats:
    """The standard errors of so many estimates, and their degrees of freedom: (2, size)."""
    found = np.empty((2, size))
    for part in chunks(size, POINTS_AT_ONCE):
        some = np.nan_to_num(kernels(part))
        found[:, part] = covariance.se(some), covariance.df(some)
    return found


def leaked_bias(covariance: Covariance) -> list[float]:
    """Each smooth's typical bias in standard errors, judged by narrowing all windows at once.

    Related predictors pass bias to each other, which no one smooth's partial residuals show.
    """
    fit, state = covariance.fit, covariance.fit.state
    if len(fit.terms) == 1:
        return [0.0]
    windows = [
        replace(window, model=own.found.choice.reference, opening=None) if own.found else window
        for window, own in zip(state.system.windows, fit.smooths)
    ]
    narrower = replace(state.system, windows=windows)
    totals = narrower.columns.totals(narrower.weights * (state.working.y - state.solution.within))
    apart, found = (narrower.hat - state.system.hat) @ totals, []
    for block in narrower.columns.blocks[:-1]:
        shares, kernels = fit.column_means[block], state.system.hat[block]
        se = covariance.se(kernels - shares @ kernels)
        ratios = (apart[block] - shares @ apart[block]) / np.where(se > 0, se, np.inf)
        found.append(float(np.sqrt(LEAKED_SHARE * shares @ np.square(ratios))))
    return found


@dataclass(frozen=True, eq=False)
class Effect:
    """One smooth, centred; or its `derivative`."""

    fit: AdditiveFit
    smooth: int
    derivative: Term = ()

    def values(self, curve: Floats) -> Floats:
        """From the values of the smooth's own fit."""
        return curve if self.derivative else curve - self.fit.levels[self.smooth]

    def kernels(self, at: Points) -> Floats:
        return self.centred(self.smoother, at) @ self.partial_totals

    def centred(self, smoother: Smoother, at: Points) -> Floats:
        """A smoother's kernels on the totals of the partial residuals: (points, bins)."""
        kernels = smoother.matrix(at, smoother.sites.points, self.derivative)
        return kernels if self.derivative else kernels - self._mean_kernel

    def bias(self, at: Points) -> Floats:
        """The allowance for it, in the estimate's own units."""
        return self._alone(at).bias

    def _alone(self, at: Points) -> Uncertainty:
        """The smooth's uncertainty if the other terms were known."""
        return Uncertainty(self.fit.smooths[self.smooth], at, self.derivative, np.zeros(len(at)))

    def tube_length(self, covariance: Covariance, at: Points) -> float:
        *ends, counts = Estimator.of(self.fit.smooths[self.smooth]).path(at)
        first, second = (np.nan_to_num(self.kernels(z)) @ covariance.root for z in ends)
        return float(angles(first, second) @ counts)

    @cached_property
    def smoother(self) -> Smoother:
        system = self.fit.state.system
        return system.windows[self.smooth].smoother(system.bin_weights[self.smooth])

    @cached_property
    def partial_totals(self) -> Floats:
        return self.fit.state.system.partial_totals(self.smooth)

    @cached_property
    def _mean_kernel(self) -> Floats:
        system = self.fit.state.system
        shares = self.fit.column_means[system.columns.blocks[self.smooth]]
        return shares @ system.kernels[self.smooth][0]


class Population(NamedTuple):
    """Rows to average over: the caller's linear columns as a sparse matrix, and their shares."""

    matrix: Any
    shares: Floats


@dataclass(frozen=True, eq=False)
class Adjusted(Effect):
    """The link of the mean over all rows, if each were moved to a point of this smooth.

    The rows are the fit's own, unless its only smooth is to be averaged over a `population`.
    """

    population: Population | None = None

    def values(self, curve: Floats) -> Floats:
        link, (shares, rest, _) = self.fit.family.link, self._others
        if not link.ratio:
            return super().values(curve) + shares @ rest
        parts = (super(Adjusted, self).values(curve[p]) for p in chunks(len(curve), POINTS_AT_ONCE))
        means = [link.inverse(own[:, None] + rest) @ shares for own in parts]
        return link(np.concatenate([np.empty(0), *means]))

    def kernels(self, at: Points) -> Floats:
        link, (shares, rest, others) = self.fit.family.link, self._others
        own = super().values(self.fit.smooths[self.smooth].curve.predict(at).values[0])
        means = link.inverse(own[:, None] + rest)
        pull = shares / link.deriv(means) * link.deriv(means @ shares)[:, None]
        return pull.sum(axis=1, keepdims=True) * super().kernels(at) + pull @ others

    @cached_property
    def _others(self) -> tuple[Floats, Floats, Floats]:
        """Groups of rows: their shares, the other terms' sum in each, and that sum's kernels."""
        fit, system = self.fit, self.fit.state.system
        if self.population is None:
            shares, rest, means = _grouped(fit.others(self.smooth), fit.shares)
            means, own = (
                (means @ system.columns.rows()).toarray(),
                system.columns.blocks[self.smooth],
            )
            means[:, own] = fit.column_means[own]
            return shares, rest, means @ system.hat
        matrix, to_params = self.population.matrix, fit.linear.to_params
        params, kernels = to_params @ fit.coefficients, to_params @ coefficient_kernels(fit)
        shares, rest, means = _grouped(params[0] + matrix @ params[1:], self.population.shares)
        return shares, rest, kernels[0] + means @ matrix @ kernels[1:]


def _grouped(values: Floats, shares: Floats) -> tuple[Floats, Floats, Any]:
    """Groups of nearly equal values: their shares, their means, and the matrix that takes means."""
    steps = (values - values.min()) * (AVERAGED_GROUPS / (np.ptp(values) or 1))
    groups = np.unique(steps.astype(np.intp), return_inverse=True)[1]
    totals = np.bincount(groups, shares).astype(float)
    means = scipy.sparse.csr_array((shares / totals[groups], (groups, np.arange(len(groups)))))
    return totals, means @ values, means


@dataclass(frozen=True, eq=False, kw_only=True)
class Contrast(Effect):
    """One smooth, less its value at the one point of `reference`, where its fit is `base`."""

    reference: Points
    base: float

    def values(self, curve: Floats) -> Floats:
        return curve - self.base

    def kernels(self, at: Points) -> Floats:
        return super().kernels(at) - super().kernels(self.reference)

    def bias(self, at: Points) -> Floats:
        """The allowance is the one that the smooth would have by itself."""
        own, base = self._alone(at), self._alone(self.reference)
        _, se, _, upper = contrast_table(own, base, 0.05)
        df = own.propagate(own.estimator.kernels(at) - own.estimator.kernels(self.reference))[1]
        return np.sqrt(np.maximum(np.square(upper / multiplier(0.05, df)) - np.square(se), 0))
