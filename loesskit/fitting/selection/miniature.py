"""The data in bins, on which wide windows can be scored at a small part of the cost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bins import Bins, boxes, run_starts
from loesskit.engine.scans import find_windows
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Smoother
from loesskit.engine.windows import UNIT, LocalModel
from loesskit.fitting.criteria import Scores
from loesskit.fitting.problem import Problem, Size

# Smaller data is quick enough as it is.
FEWEST_SITES = 3000
# The least that a window must span: bins on a line, and bins a term in several dimensions.
WINDOW_BINS, BINS_PER_TERM = 48, 12
MOST_BOXES = 6000
# With more, a bin is hardly narrower than a window.
MOST_PREDICTORS = 3


@dataclass(frozen=True)
class Miniature:
    """Each bin's total weight, mean response and weighted scatter about that mean."""

    least: float
    sites: Sites
    weights: Floats
    means: Floats
    scatter: Floats
    unit: float

    def scores(self, model: LocalModel) -> Scores:
        fit = Smoother(self.sites, self.weights, model).smooth((self.weights * self.means)[None])
        assert fit.influence is not None
        squares = self.scatter + self.weights * np.square(self.means - fit.values[0])
        leverage = self.weights * fit.influence / self.sites.row_counts
        total = self.unit * float(self.weights.sum())
        return Scores(self.unit * squares, leverage, total, self.sites.row_counts)


def make_miniature(
    problem: Problem, size: Callable[[float], Size], held_out: int
) -> Miniature | None:
    sample, sites, space = problem.sample, problem.sample.sites, problem.sample.sites.space
    predictors = len(sites.points.values)
    if len(sites) <= FEWEST_SITES or predictors > MOST_PREDICTORS:
        return None
    if not space.multipliers.all() or (predictors == 1 and not space.is_line):
        return None
    by_count, wanted = problem.settings.measure != "bandwidth", 20 * len(sites) ** 0.5
    if space.is_line:
        share = max(WINDOW_BINS / wanted, 8 * held_out / len(sample))
        least = round(share * len(sample)) if by_count else share * sites.extent / 2
        least = least if by_count else space.to_bandwidth(least)
        bins = _line_bins(sites, problem.model(size(least)), wanted)
    else:
        bins = boxes(sites, int(np.ceil(len(sites) / min(wanted, MOST_BOXES))))
        share = min(1.0, BINS_PER_TERM * len(problem.terms) / len(bins.starts))
        radius = sites.extent * share ** (1 / predictors) / 2
        least = round(share * len(sample)) if by_count else space.to_bandwidth(radius)

    weights = bins.total(sample.site_weights)
    means = bins.total(sites.total(sample.weights * sample.y)) / weights
    by_site = np.empty(len(sites))
    by_site[bins.order] = np.repeat(means, np.diff(bins.starts, append=len(sites)))
    scatter = bins.total(sites.total(sample.weights * np.square(sample.resid(by_site))))
    merged = bins.merge(sites, sample.site_weights)
    return Miniature(least, merged, weights, means, scatter, sample.unit)


def _line_bins(sites: Sites, narrowest: LocalModel, wanted: float) -> Bins:
    """Bins of few rows that are also narrow beside their windows, as sparse tails need."""
    x = sites.points.values[0]
    radius = find_windows(sites, narrowest, sites.points).limits[UNIT]
    steps = np.minimum(np.diff(x, prepend=x[0]) / radius * (WINDOW_BINS / 4), 1)
    rows = np.cumsum(sites.row_counts) * (wanted / sites.rows)
    return Bins(np.arange(len(x)), run_starts(rows, np.cumsum(steps)))
