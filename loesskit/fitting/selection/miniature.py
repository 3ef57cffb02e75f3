"""The data in bins, on which wide windows can be scored at a small part of the cost."""

from dataclasses import dataclass

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bins import boxes, window_bins
from loesskit.engine.smoother import Smoother
from loesskit.engine.windows import LocalModel
from loesskit.fitting.problem import Problem
from loesskit.fitting.sizes import Size
from loesskit.linear.binning import Binning
from loesskit.linear.criteria import Scores
from loesskit.linear.sample import Sample

# Smaller data is quick enough as it is.
FEWEST_SITES = 3000
# The least that a window must span: bins on a line, and bins a term in several dimensions.
WINDOW_BINS, BOXES_PER_TERM = 48, 12
MOST_BOXES = 6000
# With more, a bin is hardly narrower than a window.
MOST_PREDICTORS = 3


@dataclass(frozen=True)
class Miniature:
    """The `pooled` bins and each one's weighted scatter, which serve from the step `least` on."""

    least: float
    binning: Binning
    pooled: Sample
    scatter: Floats

    def scores(self, model: LocalModel) -> Scores:
        sites, pooled = self.binning.sites, self.pooled
        fit = Smoother(sites, pooled.weights, model).smooth(pooled.site_totals[None])
        assert fit.influence is not None
        squares = self.scatter + pooled.weights * np.square(pooled.y - fit.values[0])
        leverage = pooled.weights * fit.influence / sites.row_counts
        return Scores(pooled.unit * squares, leverage, pooled.total_weight, sites.row_counts)


def make_miniature(problem: Problem, kind: type[Size], held_out: int) -> Miniature | None:
    sample, sites, space = problem.sample, problem.sample.sites, problem.sample.sites.space
    predictors = len(sites.points.values)
    if len(sites) <= FEWEST_SITES or predictors > MOST_PREDICTORS:
        return None
    if not space.multipliers.all() or (predictors == 1 and not space.is_line):
        return None

    def step(share: float) -> float:
        radius = sites.extent * share ** (1 / predictors) / 2
        return round(share * len(sample)) if kind.by_count else space.to_bandwidth(radius)

    wanted = 20 * len(sites) ** 0.5
    if space.is_line:
        least = step(max(WINDOW_BINS / wanted, 8 * held_out / len(sample)))
        bins = window_bins(sites, kind.at_step(least, problem).model(problem), wanted)
    else:
        bins = boxes(sites, int(np.ceil(len(sites) / min(wanted, MOST_BOXES))))
        least = step(min(1.0, BOXES_PER_TERM * len(problem.terms) / len(bins.starts)))
    binning = Binning.of(sample, bins)
    pooled = binning.pooled(sample)
    scatter = binning.total(sample.weights * np.square(sample.resid(binning.spread(pooled.y))))
    return Miniature(least, binning, pooled, scatter)
