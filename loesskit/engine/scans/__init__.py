"""Scans find each window's rows and add them up. They differ in speed alone.

The plain scan is the definition. The others are imported on demand, so that a small job never
waits for numba.
"""

from collections.abc import Callable

import numpy as np

from loesskit.arrays import Floats, Index
from loesskit.engine.parallel import run_chunks
from loesskit.engine.scans.plain import Scan
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.windows import LocalModel, Windows

# Up to here NumPy answers sooner than compiled code can be loaded.
PLAIN_SITES = 600
PLAIN_PAIRS = 6_000_000
# Windows of up to this many rows are found fastest by a nearest-neighbour search.
FEW_NEIGHBORS = 40
# With more terms, the rows' matrix products beat the compiled sums.
COMPILED_TERMS = 130


def has_few_neighbors(model: LocalModel) -> bool:
    by_count = model.neighbors is not None and model.kernel.compact and model.stretch == 1
    return by_count and max(model.neighbors or 0, model.held_out) <= FEW_NEIGHBORS


def choose_scan(sites: Sites, model: LocalModel, columns: Floats, queries: int) -> Scan:
    """The fastest scan for this job. The choice depends on the input alone."""
    if len(sites) <= PLAIN_SITES and len(sites) * queries <= PLAIN_PAIRS:
        return Scan(sites, model, columns)
    if sites.space.is_line:
        from loesskit.engine.scans.line import LineScan

        return LineScan(sites, model, columns)
    if has_few_neighbors(model):
        from loesskit.engine.scans.nearest import NearestScan

        return NearestScan(sites, model, columns)
    if len(model.terms) > COMPILED_TERMS:
        return Scan(sites, model, columns)
    from loesskit.engine.scans.cloud import CloudScan

    return CloudScan(sites, model, columns, queries)


def visit(
    scan: Scan, at: Points, work: Callable[[Index, Windows], None], most: int = 2**62
) -> None:
    """Call `work` on the windows at `at`, at `most` so many at a time, with their places."""
    order = scan.order(at)

    def chunk(part: slice) -> None:
        which = part if order is None else order[part]
        # Overflow and 0/0 arise only in windows that the solver then rejects.
        with np.errstate(all="ignore"):
            work(which, scan.windows(at[which]))

    run_chunks(chunk, len(at), min(most, scan.chunk_size(len(at))))


def find_windows(sites: Sites, model: LocalModel, at: Points) -> Windows:
    """The windows at `at`, without their sums."""
    limits = np.empty((5, len(at)))

    def work(which: Index, windows: Windows) -> None:
        limits[:, which] = windows.limits

    visit(choose_scan(sites, model, sites.row_counts[None], len(at)), at, work)
    return Windows(at, limits)
