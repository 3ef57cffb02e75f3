"""A smooth as columns: the shapes that its local regression lets through, each with a penalty."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from loesskit.additive.columns import EXACT_ROWS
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
# The most waves along a line, and their highest order on a surface.
WAVES, SURFACE_ORDER = 12, 4

# Some functions, or their derivatives, at any points: (points, functions).
Functions = Callable[[Points, Term], Floats]


def interpolated(
    functions: Functions, knots: Points | None, sites: Sites, degree: int
) -> Functions:
    """The same, but along a line and within the data from a spline, which is far quicker."""
    return functions if knots is None else _Spline(functions, knots, sites, degree)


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
        z = places(sites, radius, KNOTS_PER_RADIUS, FEWEST_KNOTS)[0]
        if period := sites.space.period:
            return sites.space.points(z[None, :-1] % period)
        z[[0, -1]] = fine.bounds[:, 0]
        return sites.space.points(z[None])

    @cached_property
    def each(self) -> Functions:
        return self.combined(np.eye(len(self.penalty)))

    def combined(self, coefficients: Floats) -> Functions:
        """Sums of the shapes, with coefficients of shape (shapes, sums)."""
        problem, totals = self.fit.problem, (self._spectrum.totals @ coefficients).T
        smooths = _Smooths(self._smoother, np.ascontiguousarray(totals))
        return interpolated(smooths, self.knots, problem.sample.sites, problem.terms.degree)

    @cached_property
    def _smoother(self) -> Any:
        weights = self.binning.total(self.fit.problem.sample.weights)
        return make_smoother(self.binning.sites, weights, self.fit.curve.smoother.model)

    @cached_property
    def _spectrum(self) -> Any:
        smoother, points = self._smoother, self.binning.sites.points
        return spectrum(np.nan_to_num(smoother.matrix(points, points)), smoother.weights)


@dataclass(frozen=True, eq=False)
class _Smooths:
    smoother: Any
    totals: Floats

    def __call__(self, at: Points, derivative: Term = ()) -> Floats:
        if len(at) * len(self.smoother.sites) <= 10 * EXACT_ROWS:
            return self.smoother.matrix(at, self.smoother.sites.points, derivative) @ self.totals.T
        return self.smoother.smooth(self.totals, at, derivative).values.T


def waves(cells: Sites, most: float) -> tuple[Floats, Floats]:
    """Shapes that are fixed before the response is seen, (cells, shapes), and the order of each.

    They are straight lines, of order zero, and then slow cosines of the predictors' ranks.
    """
    values, counts = cells.points.values, cells.row_counts
    if period := cells.space.period:
        orders = np.arange(1, WAVES // 2 + 1)
        angles = np.outer(values[0] * (2 * np.pi / period), orders)
        return np.hstack([np.cos(angles), np.sin(angles)]), 2.0 * np.tile(orders, 2) - 0.5
    highest = WAVES if len(values) == 1 else max(1, SURFACE_ORDER + 2 - len(values))
    cosines = [_cosines(row, counts, highest) for row in values]
    lines = values - (values @ counts / counts.sum())[:, None]
    columns, found = list(lines / np.abs(lines).max(axis=1, keepdims=True)), [0.0] * len(values)
    for order in range(1, highest + 1):
        for term in combinations_with_replacement(range(len(values)), order):
            powers = np.bincount(term, minlength=len(values))
            if all(power < len(own) for power, own in zip(powers, cosines)):
                columns.append(np.prod([own[k] for own, k in zip(cosines, powers)], axis=0))
                found.append(float(np.linalg.norm(powers)) * len(values))
        if len(columns) > most + len(values):
            break
    return np.transpose(columns), np.array(found)


def _cosines(values: Floats, counts: Floats, highest: int) -> Floats:
    """Those of the mid-ranks, from order zero to as high as the values allow: (orders, values)."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    passed = np.cumsum(counts[order])
    low, high = ordered[np.searchsorted(passed, np.array([0.02, 0.98]) * passed[-1])]
    # Values that differ by rounding alone share a rank.
    level = np.append(0, np.cumsum(np.diff(ordered) > 1e-6 * (high - low or np.ptp(values))))
    rows, ranks = np.bincount(level, counts[order]), np.empty(len(values))
    ranks[order] = ((np.cumsum(rows) - rows / 2) / passed[-1])[level]
    return np.polynomial.chebyshev.chebvander(np.cos(np.pi * ranks), min(highest, level[-1])).T
