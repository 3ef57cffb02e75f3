"""Chunks of work on a pool of threads.

The chunks depend on the job alone, so the number of threads never changes a result. Ctrl-C is
seen between chunks.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from loesskit.progress import counting


def thread_count() -> int:
    """The cores that this process may use, capped by numba's or OpenMP's variable."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("NUMBA_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS") or ""
    first = limit.split(",")[0].strip()
    return max(1, int(first) if first.isdigit() else cores or 1)


def chunks(total: int, size: int) -> list[slice]:
    """Nearly equal slices of at most `size`."""
    count = -(-total // max(1, size))
    return [slice(total * k // count, total * (k + 1) // count) for k in range(count)]


def run_chunks(work: Callable[[slice], None], total: int, size: int, unit: str = "points") -> None:
    """Call `work` on each chunk of range(total), and count them on the current job's bar."""
    parts = chunks(total, size)
    threads = min(len(parts), thread_count()) if len(parts) > 1 else 1
    with counting(unit, total) as advance:
        if threads == 1:
            for part in parts:
                work(part)
                advance(part.stop - part.start)
            return
        # A pool per job costs little, and leaves no threads behind to trouble a fork.
        pool = ThreadPoolExecutor(threads)
        try:
            for part, _ in zip(parts, pool.map(work, parts)):
                advance(part.stop - part.start)
        finally:
            pool.shutdown(cancel_futures=True)
