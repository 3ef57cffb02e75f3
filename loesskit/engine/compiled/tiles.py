"""Sums for wide windows in several dimensions, a tile of neighbouring windows at a time.

The windows of a tile hold nearly the same rows. So the rows' terms are formed once, about one
anchor, and the sums become a product of two matrices: weights by terms.
"""

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import compiled, compiled_exactly
from loesskit.engine.compiled.boxes import BOX, Boxes, box_distances, distances, root
from loesskit.engine.compiled.row_sums import BLOCK, Job, weigh
from loesskit.engine.windows import REACH, UNIT

TILE = 32


@compiled
def _add(out: Floats, q: int, k: int, first: float, second: float, third: float) -> None:
    out[q, k] += first
    out[q, k + 1] += second
    out[q, k + 2] += third


@compiled
def _multiply(weights: Floats, windows: int, table: Floats, size: int, out: Floats) -> None:
    """Add weights × tableᵀ to `out`, in blocks of 4 × 3 that stay in the processor's registers."""
    for k in range(0, len(table), 3):
        for q in range(0, windows, 4):
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = 0.0
            for j in range(size):
                t0, t1, t2 = table[k, j], table[k + 1, j], table[k + 2, j]
                a, b, c, d = weights[q, j], weights[q + 1, j], weights[q + 2, j], weights[q + 3, j]
                a0, a1, a2 = a0 + a * t0, a1 + a * t1, a2 + a * t2
                b0, b1, b2 = b0 + b * t0, b1 + b * t1, b2 + b * t2
                c0, c1, c2 = c0 + c * t0, c1 + c * t1, c2 + c * t2
                d0, d1, d2 = d0 + d * t0, d1 + d * t1, d2 + d * t2
            _add(out, q, k, a0, a1, a2)
            _add(out, q + 1, k, b0, b1, b2)
            _add(out, q + 2, k, c0, c1, c2)
            _add(out, q + 3, k, d0, d1, d2)


@compiled_exactly
def _tabulate(
    boxes: Boxes, held: Ints, size: int, offsets: Floats, job: Job, table: Floats
) -> None:
    """Each column times each of its terms, in the order of `Moments`."""
    row = 0
    for c in range(len(boxes.columns)):
        for j in range(size):
            table[row, j] = boxes.columns[c, held[j]]
        count = job.terms if c else len(job.recipe)
        for k in range(1, count):
            parent, predictor = row + job.recipe[k, 0], job.recipe[k, 1]
            for j in range(size):
                table[row + k, j] = table[parent, j] * offsets[predictor, j]
        row += count


@compiled_exactly
def add_tiles(boxes: Boxes, at: Floats, centres: Floats, anchors: Ints, job: Job) -> None:
    """Form every window's `Moments`, about the centre and in the unit of its anchor's window."""
    sites, norm, outputs = len(boxes.counts), boxes.norm, len(job.sums)
    near, far = np.empty(len(boxes.rows)), np.empty(max(BOX, len(boxes.rows)))
    held = np.empty(BLOCK, dtype=np.uintp)
    position, offsets = np.empty((len(at), BLOCK)), np.empty((len(centres), BLOCK))
    # Rows are padded, so that they do not all compete for the same lines of the cache.
    table, weights = np.zeros(((outputs + 2) // 3 * 3, BLOCK + 8)), np.zeros((TILE, BLOCK + 8))
    for first in range(0, at.shape[1], TILE):
        windows, anchor = min(TILE, at.shape[1] - first), anchors[first]
        sums, scale, size = np.zeros((TILE, len(table))), 1 / job.limits[UNIT, anchor], 0
        # A ball about the anchor that holds every window of the tile.
        reach = 0.0
        for q in range(first, first + windows):
            distances(at, q, 1, at, anchor, norm, far, 0)
            reach = max(reach, (root(far[0], norm) + job.limits[REACH, q]) * (1 + 1e-9))
        bound = reach * reach if norm == 2 else reach
        box_distances(boxes, at, anchor, near, far)
        for b in range(len(near)):
            if near[b] <= reach:
                count = min(BOX, sites - b * BOX)
                distances(boxes.position, b * BOX, count, at, anchor, norm, far, 0)
                for j in range(count):
                    held[size] = b * BOX + j
                    size += far[j] <= bound
            if size > BLOCK - BOX or (size and b == len(near) - 1):
                for axis in range(len(at)):
                    for j in range(size):
                        position[axis, j] = boxes.position[axis, held[j]]
                for axis in range(len(centres)):
                    centre = centres[axis, anchor]
                    for j in range(size):
                        offsets[axis, j] = (boxes.values[axis, held[j]] - centre) * scale
                _tabulate(boxes, held, size, offsets, job, table)
                for q in range(windows):
                    row = weights[q]
                    distances(position, 0, size, at, first + q, norm, row, 0)
                    for j in range(size if norm == 2 else 0):
                        row[j] = np.sqrt(row[j])
                    weigh(job, first + q, size, row)
                _multiply(weights, windows, table, size, sums)
                size = 0
        for k in range(outputs):
            for q in range(windows):
                job.sums[k, first + q] = sums[q, k]
