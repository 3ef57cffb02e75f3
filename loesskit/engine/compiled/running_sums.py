"""Window sums for a polynomial kernel, at a constant cost a window.

On each side of its centre the kernel is a polynomial in x, so every sum is a combination of the
power sums Σ column · tᵏ of that side. Those slide along the sorted data, with t measured from an
anchor that is renewed to stay near the centre. The kernel's even powers use right + left, and
its odd powers right − left.
"""

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import compiled
from loesskit.engine.windows import RADIUS, UNIT

# How far a centre may be from the anchor, in window units. Cancellation grows with it.
DRIFT = 0.2
# Windows, and rows passing one cut, that are handled together.
BATCH = 128
PASSING = 192
# Rows that pass a cut are at the edge or the centre, where a smooth kernel hardly tells the sides
# apart. If that can change no sum by this share of its total, a batch shares one set of cuts.
UNSEEN = 1e-11


@compiled
def _add_rows(
    x: Floats, column: Floats, anchor: float, scale: float, sums: Floats, work: Floats
) -> None:
    """Add Σ column · tᵏ to each `sums[k]`, four powers at a time."""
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
def _tabulate(
    x: Floats, column: Floats, anchor: float, scale: float, sums: Floats, table: Floats
) -> None:
    """Fill table[k, j] with `sums[k]` plus the first j rows' column · tᵏ, and advance `sums`."""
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
def _look_up(tables: Floats, inner: int, steps: Ints, size: int, depth: int, sides: Floats) -> None:
    """Each window's power sums: right + left, and right − left."""
    for a in range(size):
        j0, j1, j2, j3 = steps[0, a], steps[1, a], steps[2, a], steps[3, a]
        for k in range(depth):
            left = tables[1, k, j1] - tables[0, k, j0]
            right = tables[3, k, j3] - tables[inner, k, j2]
            sides[0, k, a], sides[1, k, a] = right + left, right - left


@compiled
def _sharing_error(
    x: Floats,
    weights: Floats,
    kernel: Floats,
    z: Floats,
    radius: Floats,
    cuts: Ints,
    a: int,
    b: int,
) -> float:
    """A bound on the weight that windows a to b misplace if they all take the middle one's cuts."""
    middle, error = (a + b) // 2, 0.0
    for e, side in ((0, -1), (1, 0), (3, 1)):
        for end, first, last in ((a, a, middle), (b, middle, b)):
            low, high = cuts[e, first], cuts[e, last]
            if low < high:
                u = abs(x[high - 1 if end == a else low] - z[end]) / radius[end]
                value = mass = 0.0
                for m in range(len(kernel) - 1, -1, -1):
                    value = value * u + kernel[m] * (1 if side else 2 * (m % 2))
                for j in range(low, high):
                    mass += weights[j]
                error += mass * (abs(value) + 1e-15)
    return error


@compiled
def _expand_kernel(kernel: Floats, shift: Floats, ratio: Floats, size: int, out: Floats) -> None:
    """Write Σ kernel[m] · (ratio · (t + shift))^m in powers of t: out[0] even m, out[1] odd m."""
    for i in range(out.shape[1]):
        for a in range(size):
            out[0, i, a] = out[1, i, a] = 0.0
    lead, term = out[2, 0], out[3, 0]
    for a in range(size):
        lead[a] = 1.0
    for m in range(len(kernel)):
        factor = kernel[m]
        for a in range(size):
            term[a] = lead[a]
            lead[a] *= ratio[a]
        for i in range(m if factor else -1, -1, -1):
            target = out[m % 2, i]
            for a in range(size):
                target[a] += factor * term[a]
                term[a] *= shift[a]
            factor = factor * i / (m - i + 1)


@compiled
def _contract(
    expansion: Floats, sides: Floats, shift: Floats, ratio: Floats, size: int, out: Floats
) -> None:
    """Combine the power sums into Σ kernel · column · uᵏ, with u = ratio · (t + shift)."""
    for k in range(len(out)):
        total = out[k]
        for a in range(size):
            total[a] = 0.0
        # Two powers of t at a time, which halves the traffic through `total`.
        for i in range(0, expansion.shape[1], 2):
            for a in range(size):
                total[a] += (
                    expansion[0, i, a] * sides[0, k + i, a]
                    + expansion[1, i, a] * sides[1, k + i, a]
                    + expansion[0, i + 1, a] * sides[0, k + i + 1, a]
                    + expansion[1, i + 1, a] * sides[1, k + i + 1, a]
                )
    for done in range(1, len(out)):
        for k in range(len(out) - 1, done - 1, -1):
            upper, lower = out[k], out[k - 1]
            for a in range(size):
                upper[a] = ratio[a] * (upper[a] + shift[a] * lower[a])


@compiled
def running_sums(
    x: Floats, columns: Floats, counts: Ints, kernel: Floats, z: Floats, limits: Floats, cuts: Ints
) -> tuple[Floats, Floats]:
    """Σ kernel · column · uᵏ for k below each column's count; and the first column's plain total.

    The total covers every row since the anchor was set, and so bounds the rounding error.
    """
    outputs = 0
    for c in range(len(counts)):
        outputs += counts[c]
    moments, noise = np.empty((outputs, len(z))), np.empty(len(z))
    depth = (counts[0] + len(kernel) + 2) // 4 * 4
    passed = np.empty((len(columns), 4, depth))  # the sums of the rows before each cut
    tables = np.empty((4, depth + 2, PASSING + 1))
    sides = np.zeros((2, depth + 1, BATCH))
    expansion = np.empty((4, (len(kernel) + 1) // 2 * 2, BATCH))
    result, work = np.empty((counts[0], BATCH)), np.empty((2, 512))
    shift, to_radius, to_unit = np.empty(BATCH), np.empty(BATCH), np.empty(BATCH)
    position, steps = np.empty(4, dtype=np.intp), np.empty((4, BATCH), dtype=np.uintp)
    unit = limits[UNIT]
    holed = False
    for q in range(len(z)):
        holed |= cuts[1, q] != cuts[2, q]

    start, fresh = 0, True
    anchor = scale = 0.0
    while start < len(z):
        if fresh:
            anchor, scale = z[start] + 0.99 * DRIFT * unit[start], 1 / unit[start]
        # Take the windows that suit this anchor and whose passing rows fit in the tables.
        size, spent = 0, False
        while size < BATCH and start + size < len(z):
            q = start + size
            if size or not fresh:
                spent = abs(z[q] - anchor) > DRIFT * unit[q] or not 0.85 < unit[q] * scale < 1.6
                for e in range(4):
                    spent |= cuts[e, q] < cuts[e, q - 1]
            crowded = spent
            for e in range(4):
                steps[e, size] = cuts[e, q] - cuts[e, start]
                crowded |= cuts[e, q] - cuts[e, start] > PASSING
            if crowded:
                break
            shift[size] = (anchor - z[q]) * scale
            to_radius[size], to_unit[size] = 1 / (scale * limits[RADIUS, q]), 1 / (scale * unit[q])
            size += 1
        if size == 0:
            fresh = True
            continue

        end, error, sharing = start + size - 1, 0.0, False
        # Above degree 2 the solver has no digits to spare.
        if not fresh and not holed and counts[0] <= 5:
            error = _sharing_error(x, columns[0], kernel, z, limits[RADIUS], cuts, start, end)
            sharing = error <= UNSEEN * passed[0, 3, 0]
        begin = (start + end) // 2 if sharing else start
        end = begin if sharing else end

        _expand_kernel(kernel, shift, to_radius, size, expansion)
        row, inner = 0, 2 if holed else 1
        for c in range(len(columns)):
            needed = (counts[c] + len(kernel) + 2) // 4 * 4
            for e in range(4):
                if e == 2 and not holed:
                    continue
                sums, first, last = passed[c, e, :needed], cuts[e, begin], cuts[e, end]
                behind = position[e]
                if fresh:
                    before = 1 if e == 3 and not holed else e - 1
                    behind = first if e == 0 else cuts[before, start]
                    for k in range(needed):
                        sums[k] = 0.0 if e == 0 else tables[before, k, 0]
                _add_rows(x[behind:first], columns[c, behind:first], anchor, scale, sums, work)
                if not sharing:
                    _tabulate(x[first:last], columns[c, first:last], anchor, scale, sums, tables[e])
            used = counts[c] + len(kernel) - 1
            for k in range(used if sharing else 0):
                left, right = passed[c, 1, k] - passed[c, 0, k], passed[c, 3, k] - passed[c, 1, k]
                for a in range(size):
                    sides[0, k, a], sides[1, k, a] = right + left, right - left
            _look_up(tables, inner, steps, size, 0 if sharing else used, sides)
            _contract(expansion, sides, shift, to_unit, size, result[: counts[c]])
            for k in range(counts[c]):
                target = moments[row + k, start:]
                for a in range(size):
                    target[a] = result[k, a]
            row += counts[c]
        for a in range(size):
            noise[start + a] = passed[0, 3, 0] + (1e13 * error if sharing else 0.0)
        for e in range(4):
            position[e] = cuts[e, end]
        start, fresh = start + size, spent
    return moments, noise
