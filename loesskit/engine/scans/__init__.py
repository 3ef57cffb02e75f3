"""Scans find each window's rows and add them up. They differ in speed alone.

The plain scan is the definition. The others are imported on demand, so that a small job never
waits for numba.
"""

from collections.abc import Callable

import numpy as np

from loesskit.arrays import Floats, Index
from loesskit.engine.parallel import run_chunks
from loesskit.engine.scans.plain import Scan
from loesskit.engine.scans.small import SmallLineScan, SmallScan
from loesskit.engine.scans.waiting import is_quicker_uncompiled
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.windows import LocalModel, Windows, typical_share

# Up to here NumPy answers sooner than compiled code can be loaded.
PLAIN_SITES = 600
PLAIN_PAIRS = 60_000_000
# The automatic curve needs few windows, so it can do without compiled code up to so many pairs.
NODE_PAIRS = 1_000_000
# Windows of up to this many rows are found fastest by a nearest-neighbour search.
FEW_NEIGHBORS = 40
# With more terms, the rows' matrix products beat the compiled sums.
COMPILED_TERMS = 130
# Compiled sums for fewer responses cost less than forming the equivalent kernels.
MANY_RESPONSES = 48


def has_few_neighbors(model: LocalModel) -> bool:
    by_count = model.neighbors is not None and model.kernel.compact and model.stretch == 1
    return by_count and max(model.neighbors or 0, model.held_out) <= FEW_NEIGHBORS


def prefers_kernels(sites: Sites, model: LocalModel, responses: int) -> bool:
    """Whether responses are smoothed sooner by the equivalent kernels than each by its own sums."""
    if len(sites) <= PLAIN_SITES:
        return responses >= MANY_RESPONSES // 4
    if responses < MANY_RESPONSES:
        return False
    if not sites.space.is_line:
        return not has_few_neighbors(model) and typical_share(sites, model) * responses > 2
    # In nanoseconds a window: a row's weight and its products, against each response's sums.
    by_kernels = len(sites) * min(1, typical_share(sites, model)) * (8 + responses / 25)
    return by_kernels < responses * (40 if model.kernel.compact else 300)


def choose_scan(sites: Sites, model: LocalModel, columns: Floats, queries: int) -> Scan:
    """The fastest scan for this job, counting the time that compiling it would take.

    The scan of a cycle is that of its unrolled sites.
    """
    many_terms = len(model.terms) > COMPILED_TERMS
    small = callable(model.radius) and queries < PLAIN_SITES and len(sites) * queries <= NODE_PAIRS
    if not small and len(sites) * queries <= PLAIN_PAIRS:
        is_searched = has_few_neighbors(model) and not sites.space.is_line
        small = len(sites) <= PLAIN_SITES or (
            not is_searched and is_quicker_uncompiled(sites, queries)
        )
    sites, columns = sites.unrolled, sites.unroll(columns)
    if small and not many_terms:
        return (SmallLineScan if sites.space.is_line else SmallScan)(sites, model, columns)
    if sites.space.breaks:
        from loesskit.engine.scans.sided import SidedScan

        return SidedScan(sites, model, columns)
    if sites.space.is_line:
        from loesskit.engine.scans.line import LineScan

        return LineScan(sites, model, columns)
    if has_few_neighbors(model):
        from loesskit.engine.scans.nearest import NearestScan

        return NearestScan(sites, model, columns)
    if many_terms:
        return Scan(sites, model, columns)
    from loesskit.engine.scans.cloud import CloudScan

    return CloudScan(sites, model, columns, queries)


def visit(
    scan: Scan,
    at: Points,
    work: Callable[[Index, Windows], None],
    most: int = 2**62,
    known: Windows | None = None,
) -> None:
    """Call `work` on the windows at `at`, at `most` so many at a time, with their places.

    Windows that are `known` already are not searched for again.
    """
    order = scan.order(at)

    def chunk(part: slice) -> None:
        which = part if order is None else order[part]
        # Overflow and 0/0 arise only in windows that the solver then rejects.
        with np.errstate(all="ignore"):
            work(which, scan.windows(at[which]) if known is None else known[which])

    run_chunks(chunk, len(at), min(most, scan.chunk_size(len(at))))


def find_windows(sites: Sites, model: LocalModel, at: Points) -> Windows:
    """The windows at `at`, without their sums."""
    limits = np.empty((5, len(at)))

    def work(which: Index, windows: Windows) -> None:
        limits[:, which] = windows.limits

    visit(choose_scan(sites, model, sites.row_counts[None], len(at)), at, work)
    return Windows(at, limits)
