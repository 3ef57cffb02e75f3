"""The inner loop that both compiled scans share: weigh a block of rows and add it to a window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine import kernels
from loesskit.engine.compiled import compiled
from loesskit.engine.windows import HOLE, NEAREST, RADIUS, REACH, LocalModel, Windows, holds

# Rows that are weighed and added together.
BLOCK = 384

_taper = compiled(kernels.taper)
_bell = compiled(kernels.bell)
_holds = compiled(holds)


class Job(NamedTuple):
    """What to sum in each window, and where to put it.

    Without `powers`, the sums are `Moments`. With them, they are `Scan.power_sums` of `dual`.
    """

    limits: Floats
    compact: bool
    inner: int
    outer: int
    squared: bool
    recipe: Ints
    terms: int
    dual: Floats
    powers: Ints
    sums: Floats


def make_job(
    model: LocalModel,
    columns: int,
    windows: Windows,
    dual: Floats | None,
    powers: Sequence[int],
    squared: bool = False,
) -> Job:
    kernel, terms = model.kernel, model.terms
    outputs = len(powers) or terms.sums(columns - 1)
    return Job(
        windows.limits,
        kernel.compact,
        kernel.inner,
        kernel.outer,
        squared,
        (terms if powers else terms.products).recipe,
        len(terms),
        np.empty((0, 0)) if dual is None else np.ascontiguousarray(dual),
        np.array(powers, dtype=np.intp),
        np.zeros((outputs, len(windows))),
    )


@compiled
def _exp(exponent: float) -> float:
    """eˣ for −64 ≤ x ≤ 0, to 1e-13. It vectorises, and so is five times as quick as `math.exp`."""
    r = exponent / 128
    value = 1 / 479001600 + r / 6227020800
    value = 1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * value))
    value = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * value)))
    value = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * value))))
    for _ in range(7):
        value *= value
    return value


@compiled
def weigh(job: Job, q: int, size: int, distance: Floats) -> None:
    """Turn the first `size` distances into their weights in window q."""
    limits = job.limits
    scale, reach, hole = 1 / limits[RADIUS, q], limits[REACH, q], limits[HOLE, q]
    weight, squared, inner, outer = distance, job.squared, job.inner, job.outer
    if job.compact:
        for j in range(size):
            u = distance[j] * scale
            value = _taper(u * u if squared else u, inner, outer)
            weight[j] = value if _holds(distance[j], hole, reach) else 0.0
    else:
        least = (limits[NEAREST, q] * scale) ** (2 if squared else 1)
        for j in range(size):
            u = distance[j] * scale
            value = _exp(min(0.0, max(-64.0, _bell(u * u if squared else u, least))))
            weight[j] = value if _holds(distance[j], hole, reach) else 0.0


@compiled
def add_block(
    job: Job, q: int, size: int, distance: Floats, offsets: Floats, columns: Floats, work: Floats
) -> None:
    """Add the first `size` rows of the block to window q. `distance` becomes the weight."""
    weigh(job, q, size, distance)
    weight, recipe, sums = distance, job.recipe, job.sums
    # Each term is an earlier term times one offset, starting from the weight. So a row outside
    # the window stays zero however far away it is.
    if len(job.powers) == 0:
        row = 0
        for c in range(len(columns)):
            total = 0.0
            for j in range(size):
                work[0, j] = weight[j] * columns[c, j]
                total += work[0, j]
            sums[row, q] += total
            count = job.terms if c else len(recipe)
            parents = 0
            for k in range(count):
                parents = max(parents, recipe[k, 0] + 1)
            for k in range(1, parents):
                parent, predictor = recipe[k, 0], recipe[k, 1]
                total = 0.0
                for j in range(size):
                    value = work[parent, j] * offsets[predictor, j]
                    work[k, j] = value
                    total += value
                sums[row + k, q] += total
            # The highest terms need not be kept, and go two at a time.
            for k in range(parents, count, 2):
                other = min(k + 1, count - 1)
                parent, predictor = recipe[k, 0], recipe[k, 1]
                next_parent, next_predictor = recipe[other, 0], recipe[other, 1]
                total = second = 0.0
                for j in range(size):
                    total += work[parent, j] * offsets[predictor, j]
                    second += work[next_parent, j] * offsets[next_predictor, j]
                sums[row + k, q] += total
                sums[row + other, q] += second if other > k else 0.0
            row += count
        return

    for j in range(size):
        work[0, j] = weight[j]
        weight[j] *= job.dual[0, q]
    for k in range(1, job.terms):
        parent, predictor, dual = recipe[k, 0], recipe[k, 1], job.dual[k, q]
        for j in range(size):
            value = work[parent, j] * offsets[predictor, j]
            work[k, j] = value
            weight[j] += dual * value
    add_powers(job, q, size, weight, columns)


@compiled
def add_powers(job: Job, q: int, size: int, kernel: Floats, columns: Floats) -> None:
    """Add each column times its power of the equivalent `kernel` to window q."""
    for c in range(len(columns)):
        total, fourth = 0.0, job.powers[c] == 4
        for j in range(size):
            square = kernel[j] * kernel[j]
            total += columns[c, j] * (square * square if fourth else square)
        job.sums[c, q] += total
