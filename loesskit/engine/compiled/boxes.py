"""Distances and sums in several dimensions, over boxes of nearby sites."""

from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Index
from loesskit.engine.compiled import compiled, compiled_exactly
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
def _distances(
    position: Floats, first: int, size: int, at: Floats, q: int, norm: float, out: Floats
) -> None:
    """From point q of `at` to `size` points of `position`."""
    for j in range(size):
        out[j] = 0.0
    for axis in range(len(position)):
        coordinate, centre = position[axis, first:], at[axis, q]
        for j in range(size):
            out[j] = _combine(out[j], coordinate[j] - centre, norm)
    if norm == 2:
        for j in range(size):
            out[j] = np.sqrt(out[j])


@compiled_exactly
def _box_distances(boxes: Boxes, at: Floats, q: int, near: Floats, far: Floats) -> None:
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
    """The k-th smallest of the first `size` distances, each counted `counts` times."""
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
        size = int(kept)
    return distance[0]


@compiled_exactly
def kth_distance(boxes: Boxes, at: Floats, k: int) -> Floats:
    """The distance from each point to its k-th nearest row.

    By the triangle inequality it is within one step of the previous point's, so only the rows in
    that thin shell need selecting.
    """
    sites = len(boxes.counts)
    found, block = np.empty(at.shape[1]), np.empty(BOX)
    near, far = np.empty(len(boxes.rows)), np.empty(len(boxes.rows))
    shell, counts = np.empty(sites + 1), np.empty(sites + 1)
    for q in range(len(found)):
        low, high = -1.0, np.inf
        if q:
            _distances(at, q - 1, 1, at, q, boxes.norm, block)
            slack = block[0] + 1e-9 * (found[q - 1] + block[0])
            low, high = found[q - 1] - slack, found[q - 1] + slack
        _box_distances(boxes, at, q, near, far)
        inside, size = 0.0, np.uintp(0)
        for b in range(len(near)):
            if far[b] < low:
                inside += boxes.rows[b]
            elif near[b] <= high:
                count, rows = min(BOX, sites - b * BOX), boxes.counts[b * BOX :]
                _distances(boxes.position, b * BOX, count, at, q, boxes.norm, block)
                inside += _rows_within(block, rows, count, low)
                for j in range(count):
                    shell[size], counts[size] = block[j], rows[j]
                    size += np.uintp((block[j] >= low) & (block[j] <= high))
        found[q] = _select(shell, counts, int(size), k - inside)
    return found


@compiled
def _rows_within(distance: Floats, rows: Floats, size: int, limit: float) -> float:
    total = 0.0
    for j in range(size):
        total += rows[j] if distance[j] < limit else 0.0
    return total


@compiled_exactly
def add_windows(boxes: Boxes, at: Floats, centres: Floats, job: Job) -> None:
    """Do the job for every window, whose centre is `at` in position and `centres` in value."""
    sites = len(boxes.counts)
    near, far = np.empty(len(boxes.rows)), np.empty(len(boxes.rows))
    distance, offsets = np.empty(BLOCK), np.empty((len(centres), BLOCK))
    columns, work = np.empty((len(boxes.columns), BLOCK)), np.empty((len(job.recipe), BLOCK))
    for q in range(at.shape[1]):
        _box_distances(boxes, at, q, near, far)
        scale, size = 1 / job.limits[UNIT, q], 0
        for b in range(len(near)):
            if near[b] <= job.limits[REACH, q]:
                first, count = b * BOX, min(BOX, sites - b * BOX)
                _distances(boxes.position, first, count, at, q, boxes.norm, distance[size:])
                for axis in range(len(centres) if job.terms > 1 else 0):
                    source, target = boxes.values[axis, first:], offsets[axis, size:]
                    centre = centres[axis, q]
                    for j in range(count):
                        target[j] = (source[j] - centre) * scale
                for c in range(len(columns)):
                    source, target = boxes.columns[c, first:], columns[c, size:]
                    for j in range(count):
                        target[j] = source[j]
                size += count
            if size > BLOCK - BOX or (size and b == len(near) - 1):
                add_block(job, q, size, distance, offsets, columns, work)
                size = 0
