"""A smooth as columns: the shapes that its local regression lets through, each with a penalty."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bins import even_bins
from loesskit.engine.bridges import make_smoother
from loesskit.engine.scans import find_windows
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import UNIT
from loesskit.fitting import Fit
from loesskit.inference.propagation import given_bins
from loesskit.linear.binning import Binning
from loesskit.linear.places import places
from loesskit.linear.spectrum import spectrum

# The shapes come from an eigenproblem on the bins, which bounds those and so a smooth's detail.
MOST_BINS, MOST_EDF = 2000, 400
# A spline has so many knots to a radius, and at least so many in all.
KNOTS_PER_RADIUS, FEWEST_KNOTS = 10, 24
# Up to this many points × bins, the shapes come quicker from the kernels than from a scan.
KERNEL_NUMBERS = 300_000

# Some functions, or their derivatives, at any points: (points, functions).
Functions = Callable[[Points, Term], Floats]


def interpolated(
    functions: Functions, knots: Points | None, sites: Sites, degree: int
) -> Functions:
    """The same, but along a line and within the data from a spline, which is far quicker."""
    if knots is None:
        return functions
    if not sites.space.breaks:
        return _Spline(functions, knots, sites, degree)
    each = zip(sites.space.by_side(knots), sites.sides)
    return _Pieces([_Spline(functions, knots[k], own, degree) for (_, k), (_, own) in each], sites)


@dataclass(frozen=True, eq=False)
class _Pieces:
    """Other functions for each side of the breaks."""

    each: list[Functions]
    sites: Sites

    def __call__(self, at: Points, derivative: Term = ()) -> Floats:
        sides = dict(self.sites.space.by_side(at)) or {0: np.arange(0)}
        found = np.vstack([self.each[k](at[which], derivative) for k, which in sides.items()])
        return found[np.argsort(np.concatenate(list(sides.values())))]


@dataclass(frozen=True, eq=False)
class _Spline:
    functions: Functions
    knots: Points
    sites: Sites
    degree: int

    def __call__(self, at: Points, derivative: Term = ()) -> Floats:
        z, (low, high) = at.values[0], self.sites.bounds[:, 0]
        found = self._spline((z - low) / (high - low), len(derivative))
        if derivative:
            found /= (high - low) ** len(derivative)
        if len(outside := np.flatnonzero((z < low) | (z > high))):
            found[outside] = self.functions(at[outside], derivative)
        return np.asarray(found)

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import make_interp_spline

        (low, high), values = self.sites.bounds[:, 0], self.functions(self.knots, ())
        z, first = np.unique((self.knots.values[0] - low) / (high - low), return_index=True)
        known = np.isfinite(values[first]).all(axis=1)
        z, values = z[known], values[first[known]]
        ends = "periodic" if self.sites.space.period else None
        if ends:
            z, values = np.append(z, z[0] + 1), np.vstack([values, values[:1]])
        order = 1 if len(z) < 6 else 5 if self.degree > 3 else 3
        return make_interp_spline(z, values, order, bc_type=ends, check_finite=False)


@dataclass(frozen=True, eq=False)
class Shapes:
    """Those of the window in which `fit` smooths a term's partial residuals."""

    fit: Fit

    @cached_property
    def binning(self) -> Binning:
        fit, sample = self.fit, self.fit.problem.sample
        if fit.found:
            binning = fit.found.choice.binning
        else:
            binning = Binning.of(sample, given_bins(fit, sample.sites, fineness=0.4))
        if len(binning) > MOST_BINS:
            return Binning.of(sample, even_bins(sample.sites, MOST_BINS))
        return binning

    @property
    def penalty(self) -> Floats:
        """What shrinks each shape as the smoother does."""
        return 1 / self._spectrum.kept - 1

    @cached_property
    def knots(self) -> Points | None:
        sites, fine = self.binning.sites, self.fit.problem.sample.sites
        if not sites.space.is_line:
            return None
        radius = find_windows(sites, self._smoother.model, sites.points).limits[UNIT]
        each = [places(own, radius[k], KNOTS_PER_RADIUS, FEWEST_KNOTS)[0] for k, own in sites.sides]
        if period := sites.space.period:
            return sites.space.points(each[0][None, :-1] % period)
        for z, (_, own) in zip(each, fine.sides):
            z[[0, -1]] = own.bounds[:, 0]
        return sites.space.points(np.concatenate(each)[None])

    @cached_property
    def each(self) -> Functions:
        return self.combined(np.eye(len(self.penalty)))

    def combined(self, coefficients: Floats) -> Functions:
        """Sums of the shapes, with coefficients of shape (shapes, sums)."""
        problem, totals = self.fit.problem, (self._spectrum.totals @ coefficients).T
        smooths = _Smooths(self._smoother, np.ascontiguousarray(totals))
        if self.fit.varies:  # The automatic curve is a spline already.
            return smooths
        return interpolated(smooths, self.knots, problem.sample.sites, problem.terms.degree)

    @cached_property
    def _smoother(self) -> Any:
        found = self.fit.found
        if found and found.choice.binning is self.binning and found.working.discount is None:
            return found.choice.smoother
        weights = self.binning.total(self.fit.problem.sample.weights)
        return make_smoother(self.binning.sites, weights, self.fit.curve.smoother.model)

    @cached_property
    def _spectrum(self) -> Any:
        return spectrum(self._smoother)


@dataclass(frozen=True, eq=False)
class _Smooths:
    smoother: Any
    totals: Floats

    def __call__(self, at: Points, derivative: Term = ()) -> Floats:
        # The window's search may have stretched the space in which the points were placed.
        at = self.smoother.sites.space.points(at.values)
        is_few = len(at) * len(self.smoother.sites) <= KERNEL_NUMBERS
        if is_few and not callable(self.smoother.model.radius):
            return self.smoother.matrix(at, self.smoother.sites.points, derivative) @ self.totals.T
        return self.smoother.smooth(self.totals, at, derivative).values.T
