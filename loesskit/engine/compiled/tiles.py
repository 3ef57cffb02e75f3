"""Sums for wide windows in several dimensions, a tile of neighbouring windows at a time.

The windows of a tile hold nearly the same rows. So the rows' terms are formed once, about one
anchor, and the sums become a product of two matrices: weights by terms.
"""

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import compiled, compiled_exactly, scratch
from loesskit.engine.compiled.boxes import (
    Boxes,
    box_distances,
    copy_offsets,
    copy_sites,
    distances,
    gather,
    root,
)
from loesskit.engine.compiled.row_sums import BLOCK, Job, add_powers, weigh
from loesskit.engine.windows import REACH, UNIT

TILE = 32


@compiled
def _add(out: Floats, q: int, k: int, first: float, second: float, third: float) -> None:
    out[q, k] += first
    out[q, k + 1] += second
    out[q, k + 2] += third


@compiled
def _multiply(weights: Floats, windows: int, table: Floats, size: int, out: Floats) -> None:
    """Add weights × tableᵀ to `out`, in blocks of 4 × 3 that stay in the processor's registers.

    At these sizes this is as quick as OpenBLAS, and it starts no threads inside ours.
    """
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
    first: Floats, count: int, size: int, offsets: Floats, job: Job, table: Floats
) -> None:
    """Fill `count` rows of the table with `first` times each term."""
    for j in range(size):
        table[0, j] = first[j]
    for k in range(1, count):
        parent, predictor = job.recipe[k, 0], job.recipe[k, 1]
        for j in range(size):
            table[k, j] = table[parent, j] * offsets[predictor, j]


@compiled
def _evaluate(dual: Floats, q: int, table: Floats, size: int, out: Floats) -> None:
    """Window q's polynomial at each row of the table, four terms to a pass over `out`."""
    for j in range(size):
        out[j] = 0.0
    for k in range(0, len(dual), 4):
        a, b = dual[k, q], dual[k + 1, q] if k + 1 < len(dual) else 0.0
        c = dual[k + 2, q] if k + 2 < len(dual) else 0.0
        d = dual[k + 3, q] if k + 3 < len(dual) else 0.0
        for j in range(size):
            out[j] += (
                a * table[k, j] + b * table[k + 1, j] + c * table[k + 2, j] + d * table[k + 3, j]
            )


@compiled_exactly
def add_tiles(boxes: Boxes, at: Floats, centres: Floats, anchors: Ints, job: Job) -> None:
    """Do the job for every window, with terms about the centre and in the unit of its anchor."""
    norm, outputs = boxes.norm, len(job.sums)
    near, far = np.empty(len(boxes.rows)), np.empty(len(boxes.rows))
    held, spare, ones = np.empty(BLOCK, dtype=np.uintp), scratch(1, BLOCK)[0], np.ones(BLOCK)
    position, offsets = scratch(len(at), BLOCK), scratch(len(centres), BLOCK)
    depth = job.terms + 3 if len(job.powers) else (outputs + 2) // 3 * 3
    columns, table = scratch(len(boxes.columns), BLOCK), scratch(depth, BLOCK)
    weights = scratch(TILE, BLOCK)
    for first in range(0, at.shape[1], TILE):
        windows, anchor = min(TILE, at.shape[1] - first), anchors[first]
        sums = np.zeros((TILE, depth))
        # A ball about the anchor that holds every window of the tile.
        reach, box = 0.0, np.intp(0)
        for q in range(first, first + windows):
            distances(at, q, np.intp(1), at, anchor, norm, spare, np.intp(0))
            reach = max(reach, (root(spare[0], norm) + job.limits[REACH, q]) * (1 + 1e-9))
        box_distances(boxes, at, anchor, near, far)
        while box < len(near):
            box, size = gather(boxes, at, anchor, reach, near, box, held, spare)
            # Vector loops are quickest on whole strides, so the block is filled with empty rows.
            listed, size = size, -(-size // 32) * 32
            for j in range(listed, size):
                held[j] = held[0]
            copy_sites(boxes.position, held, size, position)
            copy_sites(boxes.columns, held, size, columns)
            for c in range(len(columns)):
                for j in range(listed, size):
                    columns[c, j] = 0.0
            copy_offsets(boxes, held, size, centres, anchor, job.limits[UNIT, anchor], offsets)
            for q in range(windows):
                row = weights[q]
                distances(position, np.intp(0), size, at, first + q, norm, row, np.intp(0))
                for j in range(size if norm == 2 else 0):
                    row[j] = np.sqrt(row[j])
                weigh(job, first + q, size, row)
            if len(job.powers):
                _tabulate(ones, job.terms, size, offsets, job, table)
                for q in range(windows):
                    _evaluate(job.dual, first + q, table, size, spare)
                    for j in range(size):
                        spare[j] *= weights[q, j]
                    add_powers(job, first + q, size, spare, columns)
                continue
            start = 0
            for c in range(len(columns)):
                count = job.terms if c else len(job.recipe)
                _tabulate(columns[c], count, size, offsets, job, table[start:])
                start += count
            _multiply(weights, windows, table, size, sums)
        for k in range(0 if len(job.powers) else outputs):
            for q in range(windows):
                job.sums[k, first + q] = sums[q, k]
