"""One smooth among several. To the rest of the package, it is a fit to its partial residuals."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.bins import even_bins
from loesskit.engine.bridges import make_smoother
from loesskit.engine.ladder import tangent_terms
from loesskit.engine.smoother import Smoother
from loesskit.engine.windows import LocalModel
from loesskit.families import Family
from loesskit.fitting import Fit, fit
from loesskit.fitting.automatic.search import first_binning, make_ladder
from loesskit.fitting.problem import Problem
from loesskit.fitting.sizes import Size
from loesskit.inference.propagation import Estimator
from loesskit.linear.binning import Binning
from loesskit.linear.sample import Sample

# The equations are dense in the bins, which bounds those and so the detail of a smooth.
MOST_BINS, MOST_EDF = 2000, 400
# The first window holds this share of so many rows, and a smaller share of more.
OPENING_SHARE, OPENING_ROWS = 0.45, 500


@dataclass(frozen=True)
class Partial(Family):
    """Least squares on partial residuals, whose noise is that of the `parent` family's `sample`."""

    parent: Family
    sample: Sample = field(repr=False)
    edf_limit: float

    def known_variance(self, sample: Sample, working: Sample, resid: Floats, edf: float) -> bool:
        return self.parent.known_variance(self.sample, working, resid, edf)

    def credence(self, working: Sample) -> Floats | None:
        return self.parent.credence(working)

    def most_edf(self, sample: Sample) -> float:
        return min(self.parent.most_edf(self.sample), self.edf_limit, MOST_EDF)


@dataclass(frozen=True, eq=False)
class Term:
    """A smooth's `problem` as if it stood alone, and the `size` of its window if that was given.

    The model's rows are in the first smooth's order. `inward` takes them to this one's order,
    and `outward` takes them back.
    """

    name: str
    problem: Problem
    size: Size | None
    edf_limit: float
    inward: Ints
    outward: Ints

    def partial(self, resid: Floats, weights: Floats) -> Problem:
        """The problem of smoothing these partial residuals under these working weights."""
        own = self.problem.sample
        sample = replace(own, y=resid[self.inward], weights=weights[self.inward], centre=0, level=1)
        family = Partial(self.problem.family, own, self.edf_limit)
        return replace(self.problem, sample=sample, family=family)

    def opening(self, working: Sample) -> "Window":
        """A window to start from, narrow enough to leave little of the curve to other terms."""
        if self.size:
            return self.choose(working.y, working.weights)
        problem = self.partial(working.y, working.weights)
        binning = first_binning(problem)
        ladder = make_ladder(problem, problem.sample, binning)
        share = OPENING_SHARE * (OPENING_ROWS / len(working)) ** 0.2
        rung = np.argmin(np.abs(np.log(ladder.shares[: ladder.rungs] / share)))
        return Window(self, binning, ladder.models[rung])

    def choose(self, resid: Floats, weights: Floats, opening: LocalModel | None = None) -> "Window":
        """The window that the settings give for these partial residuals."""
        found = fit(self.partial(resid, weights), self.size)
        binning, sample = Estimator.of(found, plain=not found.found).binning, found.problem.sample
        if len(binning) > MOST_BINS:
            binning = Binning.of(sample, even_bins(sample.sites, MOST_BINS))
        return Window(
            self, binning, found.curve.smoother.model, found, opening if found.selection else None
        )


@dataclass(frozen=True, eq=False)
class Window:
    """A term's local `model`, the bins on which it is solved, and the `fit` that chose it."""

    term: Term
    binning: Binning
    model: LocalModel
    fit: Fit | None = None
    # The window that a search started from.
    opening: LocalModel | None = None

    @cached_property
    def bins(self) -> Ints:
        """The bin of each of the model's rows."""
        return self.binning.of_rows[self.term.outward]

    @cached_property
    def offsets(self) -> Floats:
        """How far each of the model's rows lies from its bin's site: (slopes, rows)."""
        along = [predictor for (predictor,) in tangent_terms(self.model.terms)[1:]]
        values = self.binning.fine.row_values[along].take(self.term.outward, axis=1)
        return values - self.binning.sites.points.values[along].take(self.bins, axis=1)

    def smoother(self, weights: Floats) -> Smoother:
        return make_smoother(self.binning.sites, weights, self.model)

    def kernels(self, weights: Floats) -> Floats:
        """The equivalent kernels of the value and the slopes: (tangent terms, bins, bins)."""
        smoother, points = self.smoother(weights), self.binning.sites.points
        fits = smoother.local_fits(points, tangent_terms(self.model.terms))
        return np.nan_to_num(smoother.equivalent_kernels(fits.windows, fits.duals, points))


def places(order: Ints) -> Ints:
    """Where each of the caller's rows is in a sorted sample. A repeated row's copies are alike."""
    found = np.zeros(order.max() + 1, np.intp)
    found[order] = np.arange(len(order))
    return found
