"""Which window sizes are well posed.

A criterion sees the fit at the data alone. Left to itself it can choose windows that draw spikes
between tied values.
"""

from dataclasses import replace

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.kernels import KERNELS
from loesskit.engine.scans import find_windows
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import polynomial
from loesskit.engine.windows import NEAREST, REACH, LocalModel
from loesskit.fitting.problem import Problem
from loesskit.fitting.selection.search import least_passing
from loesskit.fitting.sizes import Size, Span

SPARE_SITES = 2
LARGEST_NORM = 2.0
# The Gaussian has no edge. A row this many deviations away still has enough weight to count.
GAUSSIAN_HOLD = 6.0
PROBED_GAPS, PROBES = 150, 300
MOST_CHECKED, CHECKED_WINDOWS = 20_000, 1000


def least_step(problem: Problem, by_count: bool, held_out: int) -> float | None:
    """The least count or bandwidth at which every window has distinct points to spare."""
    sites, kernel = problem.sample.sites, problem.kernel
    wanted = len(problem.terms) + SPARE_SITES + held_out
    if wanted > len(sites):
        return None
    at = _check_points(sites, wanted, by_count)
    limits = _nearest_limits(Sites(sites.space, sites.points), at, wanted)
    if not by_count:
        radius = limits[REACH]
        if not kernel.compact:
            radius = np.sqrt(radius**2 - limits[NEAREST] ** 2) / GAUSSIAN_HOLD
        # A row just inside the edge has next to no weight, so the edge goes a little beyond it.
        return sites.space.to_bandwidth(max(1.02 * float(radius.max()), 1e-9 * sites.extent))

    rows, needed = len(problem.sample), limits[REACH] * (1 - 1.5e-10)

    def holds(neighbors: int) -> bool:
        held = kernel if kernel.flat else KERNELS["tricube" if kernel.compact else "uniform"]
        span = neighbors / rows if problem.settings.measure == Span.name else None
        reach = find_windows(sites, LocalModel(held, problem.terms, neighbors, span=span), at)
        scale = 1 if kernel.compact else GAUSSIAN_HOLD / kernel.scales
        return bool(np.all(reach.limits[REACH] * scale >= needed))

    return least_passing(holds, wanted, rows) or 1.5 * rows


def is_steady(problem: Problem, size: Size) -> bool:
    """Whether the unweighted fit has ‖l(z)‖ ≤ 2 in the gaps of one predictor.

    With several, whether the windows keep their terms: enough points can still lie on one line.
    """
    sites = problem.sample.sites
    if len(sites.points.values) > 1:
        some = sites.points[:: -(-len(sites) // CHECKED_WINDOWS)]
        if not problem.smoother(size.model(problem)).local_fits(some, [()]).status.any():
            return True
        whole = problem.smoother(Span(2).model(problem))
        return bool(whole.local_fits(some[:1], [()]).status.any())
    x = sites.closed
    gaps = np.diff(x)
    widest = np.argpartition(gaps, -min(len(gaps), PROBED_GAPS))[-PROBED_GAPS:]
    # Within a wide gap the norm can peak anywhere, as rows on the far side enter the window.
    inside = np.r_[x[widest] + gaps[widest] / 2, np.linspace(x[0], x[-1], PROBES)]
    smoother = Smoother(sites, sites.row_counts, size.model(problem))
    squares = smoother.variance(sites.row_counts, sites.space.points(np.sort(inside)[None]))
    return bool(np.all(squares <= LARGEST_NORM**2))


def size_that_works(problem: Problem, size: Size, at: Points) -> Size | None:
    """A wider size at which none of the windows at `at` is thin or empty."""
    sites = problem.sample.sites
    if len(sites) < len(problem.terms):
        return None
    whole = size.at_step(size.global_step(problem), problem)
    widest = whole.value
    if not size.by_count and not problem.period:
        far = (
            replace(sites.space, breaks=())
            .distance(at.position, sites.points.position[:, :1])
            .max()
        )
        widest = sites.space.to_bandwidth(2 * (sites.extent + float(far)))

    def widened(steps: int) -> Size:
        return replace(whole, value=min(size.value * 1.1**steps, widest)).rounded_up()

    def works(steps: int) -> bool:
        smoother = problem.smoother(widened(steps).model(problem))
        return not smoother.local_fits(at, [()]).status.any()

    most = int(np.ceil((np.log(widest) - np.log(size.value)) / np.log(1.1)))
    steps = least_passing(works, 1, most) if most > 0 else None
    return None if steps is None else widened(steps)


def _nearest_limits(sites: Sites, at: Points, neighbors: int) -> Floats:
    model = LocalModel(KERNELS["uniform"], polynomial((), 0), neighbors)
    return find_windows(sites, model, at).limits


def _check_points(sites: Sites, wanted: int, by_count: bool) -> Points:
    """The sites and, for one predictor, the points midway between them.

    On much data, only those near the worst places: the heaviest ties, or the widest gaps.
    """
    if len(sites.points.values) > 1:
        sampled = by_count and sites.counts is None and len(sites) > MOST_CHECKED
        return sites.points[:: len(sites) // MOST_CHECKED] if sampled else sites.points
    x = sites.points.values[0]
    chosen = np.arange(len(x))
    if len(x) > MOST_CHECKED:
        reach = np.minimum(chosen + wanted, len(x) - 1), np.maximum(chosen - wanted, 0)
        along = np.cumsum(sites.row_counts) if by_count else x
        crowding = along[reach[0]] - along[reach[1]]
        worst = np.argpartition(crowding, -MOST_CHECKED // 2)[-MOST_CHECKED // 2 :]
        chosen = np.unique(
            np.r_[worst, chosen[:wanted], chosen[-wanted:], chosen[:: len(x) // 999]]
        )
    following = sites.closed[np.minimum(chosen + 1, len(sites.closed) - 1)]
    both = np.column_stack([x[chosen], x[chosen] + (following - x[chosen]) / 2])
    return sites.space.points(both.reshape(1, -1))
