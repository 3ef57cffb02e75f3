"""Distances and sums in several dimensions, over boxes of nearby sites."""

from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Index, Ints
from loesskit.engine.compiled import compiled, compiled_exactly, scratch
from loesskit.engine.compiled.row_sums import BLOCK, Job, add_block
from loesskit.engine.sites import Sites
from loesskit.engine.space import select
from loesskit.engine.windows import REACH, UNIT

BOX = 64


class Boxes(NamedTuple):
    """Sites in runs of BOX, with each run's bounds and number of rows."""

    position: Floats
    values: Floats
    counts: Floats
    columns: Floats
    norm: float
    low: Floats
    high: Floats
    rows: Floats


def make_boxes(sites: Sites, order: Index, columns: Floats) -> Boxes:
    points, counts = sites.points[order], sites.row_counts[order]
    starts = np.arange(0, len(sites), BOX)
    return Boxes(
        points.position,
        points.values,
        counts,
        select(columns, order),
        sites.space.norm,
        np.minimum.reduceat(points.position, starts, axis=1),
        np.maximum.reduceat(points.position, starts, axis=1),
        np.add.reduceat(counts, starts),
    )


@compiled_exactly
def _combine(total: float, step: float, norm: float) -> float:
    if norm == 2:
        return total + step * step
    return total + abs(step) if norm == 1 else max(total, abs(step))


@compiled_exactly
def distances(
    position: Floats, first: int, size: int, at: Floats, q: int, norm: float, out: Floats, to: int
) -> None:
    """From point q of `at` to `size` points of `position`, into `out[to:]`; squared for norm 2."""
    source, target = np.uintp(first), np.uintp(to)
    for axis in range(len(position)):
        centre = at[axis, q]
        for j in range(np.uintp(size)):
            total = out[target + j] if axis else 0.0
            out[target + j] = _combine(total, position[axis, source + j] - centre, norm)


@compiled_exactly
def root(total: float, norm: float) -> float:
    return np.sqrt(total) if norm == 2 else total


@compiled_exactly
def box_distances(boxes: Boxes, at: Floats, q: int, near: Floats, far: Floats) -> None:
    """The least and the greatest distance from point q to each box."""
    for b in range(len(near)):
        near[b] = far[b] = 0.0
    for axis in range(len(at)):
        for b in range(len(near)):
            below, above = boxes.low[axis, b] - at[axis, q], at[axis, q] - boxes.high[axis, b]
            near[b] = _combine(near[b], max(below, above, 0.0), boxes.norm)
            far[b] = _combine(far[b], min(below, above), boxes.norm)
    if boxes.norm == 2:
        for b in range(len(near)):
            near[b], far[b] = np.sqrt(near[b]), np.sqrt(far[b])


@compiled
def _select(distance: Floats, counts: Floats, size: int, k: float) -> float:
    """The k-th smallest of the first `size` distances, each counted `counts` times.

    This is quickselect. NumPy's partition cannot count a distance more than once.
    """
    while size > 1:
        a, b, c = distance[size // 4], distance[size // 2], distance[3 * size // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        below = through = 0.0
        for j in range(size):
            below += counts[j] if distance[j] < pivot else 0.0
            through += counts[j] if distance[j] <= pivot else 0.0
        if below < k <= through:
            return pivot
        sign, kept = (1.0 if k <= below else -1.0), np.uintp(0)
        k -= 0.0 if k <= below else through
        for j in range(size):
            value = distance[j]
            distance[kept], counts[kept] = value, counts[j]
            kept += np.uintp(sign * value < sign * pivot)
        size = np.intp(kept)  # type: ignore[assignment]
    return distance[0]


@compiled
def _rows_below(
    distance: Floats, rows: Floats, size: int, a: float, b: float
) -> tuple[float, float]:
    first = second = 0.0
    for j in range(size):
        first += rows[j] if distance[j] < a else 0.0
        second += rows[j] if distance[j] < b else 0.0
    return first, second


@compiled_exactly
def _select_between(
    distance: Floats, counts: Floats, size: int, k: float, low: float, high: float
) -> float:
    """As `_select`, but NaN unless the answer is in [low, high). Counting narrows that first."""
    before, through = _rows_below(distance, counts, size, low, high)
    if not before < k <= through:
        return np.nan
    for _ in range(5 if high < np.inf else 0):
        if through - before > 40:
            guess, margin = (
                low + (high - low) * (k - before) / (through - before),
                (high - low) / 12,
            )
            marks = max(low, guess - margin), min(high, guess + margin)
            for mark, rows in zip(marks, _rows_below(distance, counts, size, *marks)):
                if rows < k:
                    low, before = mark, rows
                elif mark < high:
                    high, through = mark, rows
    kept = 0
    for j in range(size):
        if (distance[j] < high) != (distance[j] < low):
            distance[kept], counts[kept] = distance[j], counts[j]
            kept += 1
    return _select(distance, counts, kept, k - before)


@compiled_exactly
def kth_distance(boxes: Boxes, at: Floats, k: int) -> Floats:
    """The distance from each point to its k-th nearest row.

    By the triangle inequality it is within one step of the previous point's, so only the boxes
    that meet that thin shell need measuring. For the first point the shell is everything.
    """
    sites, norm = len(boxes.counts), boxes.norm
    found, power = np.full(at.shape[1], np.nan), 2 if norm == 2 else 1
    near, far = np.empty(len(boxes.rows)), np.empty(len(boxes.rows))
    shell, counts = np.empty(sites + 1), np.empty(sites + 1)
    for q in range(len(found)):
        box_distances(boxes, at, q, near, far)
        distances(at, max(q - 1, 0), 1, at, q, norm, shell, 0)
        step, previous = root(shell[0], norm), found[q - 1] if q else 0.0
        for slack in (1.001 * step + 1e-9 * previous, np.inf):
            low, high = max(0.0, previous - slack), previous + slack
            inside, size = 0.0, 0
            for b in range(len(near)):
                if far[b] < low:
                    inside += boxes.rows[b]
                elif near[b] <= high:
                    count, first = min(BOX, sites - b * BOX), np.uintp(b * BOX)
                    distances(boxes.position, b * BOX, count, at, q, norm, shell, size)
                    for j in range(np.uintp(count)):
                        counts[np.uintp(size) + j] = boxes.counts[first + j]
                    size += count
            total = _select_between(shell, counts, size, k - inside, low**power, high**power)
            if not np.isnan(total):
                found[q] = root(total, norm)
                break
    return found


@compiled_exactly
def gather(
    boxes: Boxes,
    at: Floats,
    q: int,
    reach: float,
    near: Floats,
    box: int,
    held: Ints,
    distance: Floats,
) -> tuple[int, int]:
    """List a block of the sites within `reach` of point q, from `box` on, with their distances as
    `distances` gives them. Returns the box to go on from, and how many sites were listed.
    """
    # Generous, since the kernel makes the final decision.
    bound, size = (reach * reach if boxes.norm == 2 else reach) * (1 + 1e-9), 0
    while box < len(near) and size <= BLOCK - BOX:
        if near[box] <= reach:
            first, count = np.uintp(box * BOX), min(BOX, len(boxes.counts) - box * BOX)
            distances(boxes.position, box * BOX, count, at, q, boxes.norm, distance, size)
            start = kept = np.uintp(size)
            for j in range(np.uintp(count)):
                value = distance[start + j]
                distance[kept], held[kept] = value, first + j
                kept += np.uintp(value <= bound)
            size = np.intp(kept)  # type: ignore[assignment]
        box += 1
    return box, size


@compiled_exactly
def copy_sites(source: Floats, held: Ints, size: int, out: Floats) -> None:
    """Copy the first `size` sites `held` from each row of `source` to that row of `out`."""
    for row in range(len(out)):
        for j in range(size):
            out[row, j] = source[row, held[j]]


@compiled_exactly
def copy_offsets(
    boxes: Boxes, held: Ints, size: int, centres: Floats, q: int, unit: float, out: Floats
) -> None:
    """The held sites' offsets from centre q, in the given unit."""
    scale = 1 / unit
    for axis in range(len(centres)):
        centre = centres[axis, q]
        for j in range(size):
            out[axis, j] = (boxes.values[axis, held[j]] - centre) * scale


@compiled_exactly
def add_windows(boxes: Boxes, at: Floats, centres: Floats, job: Job) -> None:
    """Do the job for every window, whose centre is `at` in position and `centres` in value."""
    near, far = np.empty(len(boxes.rows)), np.empty(len(boxes.rows))
    distance, offsets = scratch(1, BLOCK)[0], scratch(len(centres), BLOCK)
    columns, work = scratch(len(boxes.columns), BLOCK), scratch(len(job.recipe), BLOCK)
    held = np.empty(BLOCK, dtype=np.uintp)
    for q in range(at.shape[1]):
        box_distances(boxes, at, q, near, far)
        box = np.intp(0)
        while box < len(near):
            box, size = gather(boxes, at, q, job.limits[REACH, q], near, box, held, distance)
            for j in range(size if boxes.norm == 2 else 0):
                distance[j] = np.sqrt(distance[j])
            if job.terms > 1:
                copy_offsets(boxes, held, size, centres, q, job.limits[UNIT, q], offsets)
            copy_sites(boxes.columns, held, size, columns)
            add_block(job, q, size, distance, offsets, columns, work)
