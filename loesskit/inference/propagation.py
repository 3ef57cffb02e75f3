"""How the noise reaches a smoother's estimates: their loadings, standard errors and tube.

All of it is computed on bins that are narrow beside the windows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bins import Bins, even_bins, window_bins
from loesskit.engine.bridges import make_smoother
from loesskit.engine.parallel import chunks
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import LocalModel
from loesskit.fitting import Fit
from loesskit.linear.binning import Binning
from loesskit.noise import Noise, Propagation
from loesskit.noise.independent import Residuals
from loesskit.noise.variance import Variance

# A given window is followed on the sites themselves up to this many, and else on so many bins.
UNBINNED_SITES, GIVEN_BOXES_PER_TERM = 600, 20
# The most numbers in one matrix of equivalent kernels, and the most worth forming in all.
MATRIX_NUMBERS, DENSE_NUMBERS = 2_000_000, 3_000_000
# Along one predictor, more points than this get standard errors by interpolation.
MOST_POINTS = 5000
PATH_STEPS, STEPS_OUTSIDE = 300, 30


@dataclass(frozen=True, eq=False)
class Estimator:
    """The linear smoother `model` of a noise model's working response, on a `binning`."""

    noise: Noise
    binning: Binning
    model: LocalModel

    @classmethod
    def of(cls, fit: Fit, plain: bool = False) -> "Estimator":
        """The linearisation of a fit's own curve; if `plain`, under errors of one variance."""
        sample, model = fit.problem.sample, fit.curve.smoother.model
        if fit.found or not plain:
            sample = replace(sample, sites=fit.pilot.working.sites)
        bins = None if fit.found else _bins(fit, sample.sites, model)
        binning = Binning.of(sample, bins) if bins else fit.pilot.choice.binning
        if not plain:
            return cls(fit.pilot.choice.noise, binning, model)
        working = replace(sample, weights=fit.curve.linear.weights, survey=None)
        ones = np.ones(len(binning))
        return cls(
            Noise(Residuals(working, binning, sample.y, ones, Variance(ones, ones))), binning, model
        )

    @cached_property
    def totals(self) -> Floats:
        return self.binning.bins.total(self.noise.residuals.working.site_totals)

    @cached_property
    def smoother(self) -> Smoother:
        weights = self.binning.bins.total(self.noise.residuals.working.site_weights)
        return make_smoother(self.binning.sites, weights, self.model)

    @cached_property
    def propagation(self) -> Propagation:
        return self.noise.propagation(self.binning)

    def kernels(self, at: Points, derivative: Term = ()) -> Floats:
        """The equivalent kernels, of shape (points, bins)."""
        return self.smoother.matrix(at, self.binning.sites.points, derivative)

    def errors(self, at: Points, derivative: Term = ()) -> Floats:
        """The estimates, their standard errors and those's degrees of freedom: (3, points)."""
        sites = self.binning.sites
        if len(at) > max(MOST_POINTS, 8 * len(sites)) and sites.space.is_line:
            return self._interpolated(at, derivative)
        masses = self.propagation.masses
        if masses is None or len(at) * len(sites) <= DENSE_NUMBERS:
            return self._from_kernels(at, derivative)
        # Independent totals need no matrix, and the freedom varies little.
        some = at[:: -(-len(at) * len(sites) // DENSE_NUMBERS)]
        df = 1 / np.mean(1 / self._from_kernels(some, derivative)[2])
        values = self.smoother.smooth(self.totals[None], at, derivative).values[0]
        se = self.smoother.norms(masses[None], [2], at, derivative)[0]
        return np.array([values, se, np.full(len(at), df)])

    def path(self, at: Points) -> tuple[Points, Points, Floats]:
        """Short steps along one predictor, over the data and on to any of `at` beyond it.

        Gives each step's start and end, and the number of such steps that it stands for.
        """
        space, (low, high) = self.binning.sites.space, self.binning.fine.bounds[:, 0]
        x = np.unique(np.concatenate([[low, high], self.binning.sites.points.values[0]]))
        steps = max(PATH_STEPS, 2 * len(x))
        z = np.interp(np.linspace(0, len(x) - 1, steps + 1), np.arange(len(x)), x)
        some = np.linspace(0, steps - 1, min(steps, PATH_STEPS)).astype(np.intp)
        starts, ends, counts = [z[some]], [z[some + 1]], [np.full(len(some), steps / len(some))]
        for end, far in ((low, np.min), (high, np.max)):
            if (furthest := far(at.values[0], initial=end)) != end:
                z = end + (furthest - end) * np.linspace(0, 1, STEPS_OUTSIDE + 1) ** 3
                starts, ends = [*starts, z[:-1]], [*ends, z[1:]]
                counts.append(np.ones(STEPS_OUTSIDE))
        first, second = (space.points(np.concatenate(z)[None]) for z in (starts, ends))
        return first, second, np.concatenate(counts)

    def tube_length(self, at: Points, derivative: Term = ()) -> float:
        """The length of the path that the standardised error traces on the unit sphere."""
        *ends, counts = self.path(at)
        first, second = (self.propagation(_scaled(self.kernels(z, derivative))[0])[0] for z in ends)
        return float(angles(first, second) @ counts)

    def _from_kernels(self, at: Points, derivative: Term) -> Floats:
        found = np.empty((3, len(at)))
        for part in chunks(len(at), MATRIX_NUMBERS // max(len(self.binning), 1000)):
            kernels, size = _scaled(self.kernels(at[part], derivative))
            loadings, found[2, part] = self.propagation(kernels)
            found[0, part] = kernels @ self.totals * size
            found[1, part] = np.sqrt(np.einsum("qs,qs->q", loadings, loadings)) * size
        return found

    def _interpolated(self, at: Points, derivative: Term) -> Floats:
        z, sites = at.values[0], self.binning.fine
        x = np.unique(np.concatenate([sites.bounds[:, 0], self.binning.sites.points.values[0]]))
        knots = np.interp(np.linspace(0, len(x) - 1, max(2000, 3 * len(x))), np.arange(len(x)), x)
        known = self.errors(sites.space.points(knots[None]), derivative)
        found = np.array([np.interp(z, knots, row) for row in known])
        if len(outside := np.flatnonzero((z < x[0]) | (z > x[-1]))):
            found[:, outside] = self._from_kernels(at[outside], derivative)
        return found


def _bins(fit: Fit, sites: Sites, model: LocalModel) -> Bins:
    """Bins that are narrow beside a given window."""
    if len(sites) <= UNBINNED_SITES:
        return Bins(slice(None), np.arange(len(sites)))
    share = fit.size.share(fit.problem) + 1 / sites.rows
    if sites.space.is_line:
        return window_bins(sites, model, 30 / min(share, 0.1))
    return even_bins(sites, GIVEN_BOXES_PER_TERM * max(len(model.terms), 3) / min(share, 0.1))


def angles(first: Floats, second: Floats) -> Floats:
    """The angle between each pair of rows of loadings, whatever their signs."""
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    products = np.abs(np.einsum("qs,qs->q", first, second))
    cosines = np.divide(products, norms, out=np.ones(len(norms)), where=norms > 0)
    return np.arccos(np.minimum(cosines, 1))


def _scaled(kernels: Floats) -> tuple[Floats, Floats]:
    """Each row over its largest entry, whose powers cannot overflow; and those entries."""
    size = np.maximum(np.abs(kernels).max(axis=1), 1e-300)
    return kernels / size[:, None], size
