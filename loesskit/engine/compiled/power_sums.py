"""Power sums Σ column · tᵏ over runs of sorted rows, with t = (x − anchor) · scale.

The powers go four at a time, which keeps their sums in registers, so `sums` has a multiple of four
entries. `running_sums` explains their use.
"""

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import compiled


@compiled
def add_rows(
    x: Floats, column: Floats, anchor: float, scale: float, sums: Floats, work: Floats
) -> None:
    """Add Σ column · tᵏ to each `sums[k]`. `work` is two rows of scratch space."""
    t, power = work[0], work[1]
    for start in range(0, len(x), len(t)):
        xs, values = x[start : start + len(t)], column[start : start + len(t)]
        for j in range(len(xs)):
            t[j] = (xs[j] - anchor) * scale
            power[j] = values[j]
        for k in range(0, len(sums), 4):
            s0 = s1 = s2 = s3 = 0.0
            for j in range(len(xs)):
                low, square = power[j], t[j] * t[j]
                high = low * square
                s0, s1, s2, s3 = s0 + low, s1 + low * t[j], s2 + high, s3 + high * t[j]
                power[j] = high * square
            for i, total in enumerate((s0, s1, s2, s3)):
                sums[k + i] += total


@compiled
def tabulate(
    x: Floats, column: Floats, anchor: float, scale: float, sums: Floats, table: Floats
) -> None:
    """Fill table[k, j] with `sums[k]` plus the first j rows' column · tᵏ, and advance `sums`.

    The table's last two rows are scratch space.
    """
    t, power = table[-2], table[-1]
    for j in range(len(x)):
        t[j], power[j] = (x[j] - anchor) * scale, column[j]
    t[len(x)] = power[len(x)] = 0.0
    for k in range(0, len(sums), 4):
        s0, s1, s2, s3 = sums[k], sums[k + 1], sums[k + 2], sums[k + 3]
        row0, row1, row2, row3 = table[k], table[k + 1], table[k + 2], table[k + 3]
        for j in range(len(x) + 1):
            low, step = power[j], t[j]
            high = low * (step * step)
            row0[j], row1[j], row2[j], row3[j], power[j] = s0, s1, s2, s3, high * (step * step)
            s0, s1, s2, s3 = s0 + low, s1 + low * step, s2 + high, s3 + high * step
        sums[k], sums[k + 1], sums[k + 2], sums[k + 3] = s0, s1, s2, s3


@compiled
def look_up(tables: Floats, inner: int, steps: Ints, size: int, depth: int, sides: Floats) -> None:
    """Fill `sides` (2, powers, windows) with right + left and right − left.

    `tables` (cuts, powers, rows) has the sums before each cut, and `steps` (cuts, windows) each
    window's place in them. The right side starts in the table numbered `inner`.
    """
    # Where few rows pass, runs of windows have the same cuts, and their sums are copied.
    passing = 0
    for e in range(4):
        passing += int(np.intp(steps[e, size - 1]))
    a = 0
    while a < size:
        j0, j1, j2, j3 = steps[0, a], steps[1, a], steps[2, a], steps[3, a]
        end = a + 1 if passing else size
        while 8 * passing < size > end and (
            steps[0, end] + steps[1, end] + steps[2, end] + steps[3, end] == j0 + j1 + j2 + j3
        ):
            end += 1
        if end == a + 1:
            for k in range(depth):
                left = tables[1, k, j1] - tables[0, k, j0]
                right = tables[3, k, j3] - tables[inner, k, j2]
                sides[0, k, np.uintp(a)], sides[1, k, np.uintp(a)] = right + left, right - left
        else:
            for k in range(depth):
                left = tables[1, k, j1] - tables[0, k, j0]
                right = tables[3, k, j3] - tables[inner, k, j2]
                for b in range(np.uintp(a), np.uintp(end)):
                    sides[0, k, b], sides[1, k, b] = right + left, right - left
        a = end
