"""Fitted values for many small groups in one pass of the engine.

One at a time, such fits would spend nearly all their time in Python. Any group with something to
report, such as a thin window or a row of zero weight, is left to be fitted by itself.
"""

from collections.abc import Sequence

import numpy as np

from loesskit.analysis.prepare import LEAST_SPREAD, make_problem
from loesskit.analysis.sizes import given_size, least_neighbors
from loesskit.arrays import Floats, Ints, Mask
from loesskit.design.frame import Design
from loesskit.engine.parallel import run_chunks
from loesskit.engine.sites import Stack
from loesskit.engine.smoother import Smoother
from loesskit.errors import LoessError
from loesskit.fitting.sizes import Span
from loesskit.settings import Settings

# Fewer groups are done before compiled code could be loaded.
FEWEST_GROUPS = 200
MOST_GROUP_ROWS = 1000
CHUNK_ROWS = 8192


def fit_stacked(
    design: Design, settings: Settings, groups: Sequence[Ints]
) -> tuple[Floats | None, Mask]:
    """The fitted values on the caller's rows, and which of the groups they settle."""
    nothing = None, np.zeros(len(groups), dtype=bool)
    exact_line = (
        len(design.x) == 1 and settings.metric == "euclidean" and settings.surface != "interpolate"
    )
    plain = settings.make_family().is_linear and design.classes is None and design.clusters is None
    plain &= not design.response_scale.is_time
    plain &= settings.period is None and settings.monotone is None and not settings.breaks
    if len(groups) < FEWEST_GROUPS or not (exact_line and plain and settings.is_given):
        return nothing
    try:
        problem = make_problem(design, settings)
        size = given_size(design, problem)
    except LoessError:  # One group may be at fault, which fitting them one by one will report.
        return nothing
    assert size is not None
    sample, model = problem.sample, size.model(problem)

    group_of = np.full(len(design.index), len(groups), dtype=np.min_scalar_type(len(groups)))
    group_of[np.concatenate(groups)] = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    group_of = design.complete(group_of)
    complete, rows = (
        np.bincount(g, minlength=len(groups) + 1) for g in (group_of, group_of[sample.order])
    )
    neighbors = np.full(len(rows), model.neighbors or 1)
    if isinstance(size, Span):
        neighbors[:] = [size.rows(number) for number in rows.tolist()]
    settled = (rows == complete) & (len(model.terms) < rows) & (rows <= MOST_GROUP_ROWS)
    settled &= (neighbors >= least_neighbors(size, problem) * size.by_count) & (neighbors <= rows)
    settled[-1] = False
    if not settled.any():
        return nothing

    # The sample is sorted by x, and a stable sort by group keeps that order within each.
    kept = np.flatnonzero(settled[group_of[sample.order]])
    kept = kept[np.argsort(group_of[sample.order[kept]], kind="stable")]
    order, bounds = sample.order[kept], np.r_[0, np.cumsum(rows[settled])]
    x, y = design.x.take(order, axis=1), design.y[order]
    level = np.repeat(y[bounds[:-1]], rows[settled])
    space = sample.sites.space
    stack = Stack(space, space.points(x, on_sites=True))
    smoother = Smoother(stack, sample.weights[kept], model)
    values, status = _smooth(smoother, y - level, bounds, neighbors[settled])

    varies = x[0, bounds[1:] - 1] - x[0, bounds[:-1]] >= LEAST_SPREAD
    settled[settled] = varies & (np.maximum.reduceat(status, bounds[:-1]) == 0)
    fitted = np.full(len(design.y), np.nan)
    fitted[order] = np.where(settled[group_of[order]], values + level, np.nan)
    return design.expand(fitted), settled[:-1]


def _smooth(smoother: Smoother, y: Floats, bounds: Ints, neighbors: Ints) -> tuple[Floats, Ints]:
    from loesskit.engine.scans.stack import StackScan

    scan = StackScan(
        smoother.sites, smoother.model, np.array([smoother.weights, smoother.weights * y])
    )
    values, status = np.empty(len(y)), np.empty(len(y), np.int8)

    def work(some: slice) -> None:
        rows = slice(bounds[some.start], bounds[some.stop])
        with np.errstate(all="ignore"):
            windows = scan.windows_of(bounds[some.start : some.stop + 1], neighbors[some])
            fits = smoother.solve(scan, windows, [()])
        values[rows], status[rows] = fits.values[0, 0], fits.status

    run_chunks(work, len(neighbors), CHUNK_ROWS * len(neighbors) // len(y))
    return values, status
