"""One smooth as a linear estimator on bins that are narrow beside its windows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Recomputed, finite
from loesskit.engine.bins import Bins, even_bins, window_bins
from loesskit.engine.bridges import make_smoother
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import LocalModel
from loesskit.fitting import Fit
from loesskit.fitting.automatic.search import Choice
from loesskit.linear.binning import Binning
from loesskit.noise import Noise, Propagation
from loesskit.noise.independent import Residuals
from loesskit.noise.variance import Variance

# A given window is followed on the sites themselves up to this many, and else on so many bins.
UNBINNED_SITES, GIVEN_BOXES_PER_TERM = 600, 20


@dataclass(frozen=True, eq=False)
class Estimator(Recomputed):
    """The linear smoother `model` of a noise model's working response, on a `binning`."""

    noise: Noise
    binning: Binning
    model: LocalModel
    known: Smoother | None = None

    @classmethod
    def chosen(cls, choice: Choice) -> Estimator:
        return cls(choice.noise, choice.binning, choice.model, choice.smoother)

    @classmethod
    def of(cls, fit: Fit, plain: bool = False) -> Estimator:
        """The linearisation of a fit's own curve; if `plain`, under errors of one variance."""
        if fit.found and not plain:
            return cls.chosen(fit.found.choice)
        sample, model = fit.curve.sample, fit.curve.smoother.model
        if fit.found or not plain:
            sample = replace(sample, sites=fit.pilot.working.sites)
        bins = None if fit.found else given_bins(fit, sample.sites)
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
        if self.known:
            return self.known
        weights = self.binning.bins.total(self.noise.residuals.working.site_weights)
        return make_smoother(self.binning.sites, weights, self.model)

    @cached_property
    def propagation(self) -> Propagation:
        return self.noise.propagation(self.binning)

    def kernels(self, at: Points, derivative: Term = ()) -> Floats:
        """The equivalent kernels, of shape (points, bins)."""
        return finite(self.smoother.matrix(at, self.binning.sites.points, derivative))


def given_bins(fit: Fit, sites: Sites, fineness: float = 1.0) -> Bins:
    """Bins that are narrow beside a given window; coarser ones, with a `fineness` below one."""
    model = fit.curve.smoother.model
    if len(sites) <= fineness * UNBINNED_SITES:
        return Bins(slice(None), np.arange(len(sites)))
    share = min(fit.size.share(fit.problem) + 1 / sites.rows, 0.1) / fineness
    if sites.space.is_line:
        return window_bins(sites, model, 30 / share)
    return even_bins(sites, GIVEN_BOXES_PER_TERM * max(len(model.terms), 3) / share)
