"""Window sums for a polynomial kernel, at a constant cost a window.

A window with centre z and radius r needs the moments M_k = Σ K(|x − z| / r) · column · uᵏ, where
u = (x − z) / unit and K(v) = Σ c_m vᵐ.

1. Measure the rows from an *anchor* near z, as t = (x − anchor) · scale. Then x − z is a multiple
   of t + shift, and only that multiple and the shift depend on the window.
2. To the right of z, |x − z|ᵐ is (x − z)ᵐ, and to the left it is (−1)ᵐ times that. So K is E + O on
   the right and E − O on the left, where the polynomials E(t) and O(t) gather the even and odd m.
3. Let R_i and L_i be the power sums Σ column · tⁱ over the window's right and left side. Then
   Σ K · column · tᵏ = Σ_i E_i (R + L)_(i+k) + O_i (R − L)_(i+k), and the binomial theorem turns
   these sums in t into the moments in u. That is `expansion.py`.
4. R and L are differences of the sums over all rows before each of the window's *cuts*. From one
   window to the next a cut passes only a few rows, whose powers are added. That is `power_sums.py`.

The terms in step 3 cancel more the further z is from the anchor, so the anchor is renewed, and the
sums begun afresh, several times in each radius. Each row is thus summed a fixed number of times.
"""

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import compiled, scratch
from loesskit.engine.compiled.expansion import CLOSE, contract, contract_shared, expand_kernel
from loesskit.engine.compiled.power_sums import add_rows, look_up, tabulate
from loesskit.engine.windows import RADIUS, UNIT

# How far a centre may be from the anchor, in window units.
DRIFT = 0.2
# How a window's unit may compare with the anchor's. Once it shrinks, the rows already summed lie
# many radii away, and their high powers swamp the rest.
SHRUNK, GROWN = 0.85, 1.6
# A batch has at most so many windows, and so many rows that pass any one cut.
MOST_WINDOWS, MOST_PASSING = 128, 192
# Rows that pass a cut are at the edge or the centre, where a smooth kernel hardly tells the sides
# apart. If that can change no sum by this share of its total, a batch shares one set of cuts.
UNSEEN = 1e-11


@compiled
def _next_batch(
    z: Floats, unit: Floats, cuts: Ints, start: int, anchor: float, scale: float, fresh: bool
) -> tuple[int, bool]:
    """How many windows from `start` can go together, and whether the anchor is then spent."""
    # The first window of a fresh anchor suits it by construction.
    stop = min(len(z), start + MOST_WINDOWS)
    for q in range(np.uintp(start + fresh), np.uintp(stop)):
        ratio, before = unit[q] * scale, q - np.uintp(1)
        spent = (abs(z[q] - anchor) > DRIFT * unit[q]) | (ratio <= SHRUNK) | (not ratio < GROWN)
        crowded = False
        for e in range(4):
            spent |= cuts[e, q] < cuts[e, before]
            crowded |= cuts[e, q] - cuts[e, start] > MOST_PASSING
        if spent | crowded:
            return np.intp(q) - start, spent  # type: ignore[return-value]
    return stop - start, False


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
def _slide(
    x: Floats,
    column: Floats,
    anchor: float,
    scale: float,
    path: Ints,
    passed: Floats,
    tables: Floats,
    work: Floats,
    holed: bool,
) -> None:
    """Advance `passed` (cuts, powers), the sums of the rows before each cut, and fill the `tables`.

    `path` (3, cuts) has where each cut was, or −1 if the anchor is fresh; where it is at the start
    of the batch; and where at the end.
    """
    previous = 0
    for e in range(4):
        if e == 2 and not holed:
            continue
        behind, first, last = path[0, e], path[1, e], path[2, e]
        if behind < 0:  # Count from the first cut, and go on from the sums at the previous one.
            behind = path[1, previous]
            for k in range(passed.shape[1]):
                passed[e, k] = tables[previous, k, 0] if e else 0.0
        sums, previous = passed[e], e
        add_rows(x[behind:first], column[behind:first], anchor, scale, sums, work)
        tabulate(x[first:last], column[first:last], anchor, scale, sums, tables[e])


@compiled
def running_sums(
    x: Floats, columns: Floats, counts: Ints, kernel: Floats, z: Floats, limits: Floats, cuts: Ints
) -> tuple[Floats, Floats]:
    """The `Moments` of the windows at the ascending `z`: `counts[c]` of them for column c.

    `kernel` has the coefficients c_m. The noise is the first column's total over every row since
    the anchor was set, which bounds the rounding error.
    """
    # Constants are given types, or numba would compile the helpers once more for each value.
    outputs, holed, room = 0, np.bool_(False), np.intp(MOST_WINDOWS)
    for c in range(len(counts)):
        outputs += counts[c]
    for q in range(len(z)):
        holed |= cuts[1, q] != cuts[2, q]
    moments, noise = np.empty((outputs, len(z))), np.empty(len(z))
    depth = (counts[0] + len(kernel) + 2) // 4 * 4
    passed, tables = np.empty((len(columns), 4 * depth)), np.empty((4, depth + 2, MOST_PASSING + 1))
    sides = scratch(2 * (depth + 1), room).reshape(2, depth + 1, -1)
    expansion = scratch((len(kernel) + 1) // 2 * 8, room).reshape(4, -1, sides.shape[2])
    result, work = scratch(counts[0], room), scratch(np.intp(4), 4 * room - 8)
    by_window = scratch(np.intp(3), room)
    shift, to_radius, to_unit = by_window[0], by_window[1], by_window[2]
    path, steps = np.empty((3, 4), dtype=np.intp), np.empty((4, MOST_WINDOWS), dtype=np.uintp)
    unit, radius = limits[UNIT], limits[RADIUS]

    start, fresh = np.intp(0), np.bool_(True)
    anchor = scale = 0.0
    while start < len(z):
        if fresh:
            anchor, scale = z[start] + 0.99 * DRIFT * unit[start], 1 / unit[start]
        size, spent = _next_batch(z, unit, cuts, start, anchor, scale, fresh)
        if size == 0:
            fresh = spent
            continue
        error, sharing = 0.0, False
        # Above degree 2 the solver has no digits to spare.
        if not fresh and not holed and counts[0] <= 5:
            allowed = UNSEEN * passed[0, 3 * depth]
            error = _sharing_error(x, columns[0], kernel, z, radius, cuts, start, start + size - 1)
            # For the tricube the error falls as the fourth power of the batch's length.
            if allowed < error < 16 * allowed and size == MOST_WINDOWS:
                size, spent = size // 2, False
                error = _sharing_error(
                    x, columns[0], kernel, z, radius, cuts, start, start + size - 1
                )
            sharing = error <= allowed

        offset, first, last = np.uintp(start), start, start + size - 1
        for a in range(np.uintp(size)):
            shift[a] = (anchor - z[offset + a]) * scale
            to_radius[a], to_unit[a] = (
                1 / (scale * radius[offset + a]),
                1 / (scale * unit[offset + a]),
            )
        close = (
            sharing and max(shift[0] - shift[size // 2], shift[size // 2] - shift[size - 1]) < CLOSE
        )
        if not close:
            expand_kernel(kernel, shift, to_radius, size, expansion)
        if sharing:
            first = last = (first + last) // 2
        for e in range(4):
            path[0, e] = -1 if fresh else path[2, e]
            path[1, e], path[2, e] = cuts[e, first], cuts[e, last]
            for a in range(np.uintp(0 if close else size)):
                steps[e, a] = 0 if sharing else cuts[e, offset + a] - path[1, e]

        row = 0
        for c in range(len(columns)):
            powers = counts[c] + len(kernel) - 1
            sums = passed[c, : (powers + 3) // 4 * 16].reshape(4, -1)
            _slide(x, columns[c], anchor, scale, path, sums, tables, work, holed)
            if close:
                contract_shared(kernel, sums, by_window, size, work, result[: counts[c]])
            else:
                look_up(tables, 2 if holed else 1, steps, size, powers, sides)
                contract(expansion, sides, shift, to_unit, size, result[: counts[c]])
            for k in range(counts[c]):
                for a in range(np.uintp(size)):
                    moments[row + k, offset + a] = result[k, a]
            row += counts[c]
        for a in range(np.uintp(size)):
            noise[offset + a] = passed[0, 3 * depth] + (1e13 * error if sharing else 0.0)
        start, fresh = start + size, spent
    return moments, noise
