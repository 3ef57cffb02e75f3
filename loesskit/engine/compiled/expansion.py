"""From power sums about an anchor to a window's moments, by the binomial theorem.

Arrays have the windows of a batch on their last axis, of which the first `size` are in use.
`running_sums` has the derivation.
"""

from loesskit.arrays import Floats
from loesskit.engine.compiled import compiled

# Within this shift, the seventh term of (t + shift)¹³ is below 10⁻¹³.
CLOSE = 1.9e-3


@compiled
def expand_kernel(kernel: Floats, shift: Floats, ratio: Floats, size: int, out: Floats) -> None:
    """Write Σ kernel[m] · (ratio · (t + shift))^m in powers of t.

    `out` has shape (4, powers, windows): the even m, the odd m, and scratch space.
    """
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
def contract(
    expansion: Floats, sides: Floats, shift: Floats, ratio: Floats, size: int, out: Floats
) -> None:
    """Combine the power sums into Σ kernel · column · uᵏ, with u = ratio · (t + shift).

    `expansion` is from `expand_kernel`, `sides` from `look_up`, and `out` is (moments, windows).
    """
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
    # This is `Terms.recentre` for one predictor, done here while the batch is still in the cache.
    for done in range(1, len(out)):
        for k in range(len(out) - 1, done - 1, -1):
            upper, lower = out[k], out[k - 1]
            for a in range(size):
                upper[a] = ratio[a] * (upper[a] + shift[a] * lower[a])


@compiled
def contract_shared(
    kernel: Floats, passed: Floats, by_window: Floats, size: int, work: Floats, out: Floats
) -> None:
    """What `expand_kernel` and `contract` give, for windows that all have the same cuts.

    `passed` (cuts, powers) has the sums before each cut, and `by_window` (3, windows) the shift and
    the ratios to the radius and to the unit. The sums are moved once, to the middle window. From
    there six terms of the binomial theorem reach the others, whose shifts are within `CLOSE`.
    """
    shift, to_radius, to_unit = by_window[0], by_window[1], by_window[2]
    sides, step, power = work[:2], work[2], work[3]
    middle, powers = shift[size // 2], len(out) + len(kernel) - 1
    # Five zeros come first, so that the low powers need no special case.
    for n in range(-5, powers):
        left = passed[1, n] - passed[0, n] if n >= 0 else 0.0
        right = passed[3, n] - passed[1, n] if n >= 0 else 0.0
        sides[0, 5 + n], sides[1, 5 + n] = right + left, right - left
    for done in range(1, powers):
        for n in range(4 + powers, 4 + done, -1):
            sides[0, n] += middle * sides[0, n - 1]
            sides[1, n] += middle * sides[1, n - 1]

    for a in range(size):
        step[a], power[a] = shift[a] - middle, 1.0
    for k in range(len(out)):
        for a in range(size):
            out[k, a] = 0.0
    for m in range(len(kernel)):
        for k in range(len(out) if kernel[m] else 0):
            n, side, f0 = m + k, m % 2, kernel[m]
            f1 = f0 * n
            f2 = f1 * (n - 1) * (1 / 2)
            f3 = f2 * (n - 2) * (1 / 3)
            f4 = f3 * (n - 3) * (1 / 4)
            f5 = f4 * (n - 4) * (1 / 5)
            c0, c1, c2 = f0 * sides[side, n + 5], f1 * sides[side, n + 4], f2 * sides[side, n + 3]
            c3, c4, c5 = f3 * sides[side, n + 2], f4 * sides[side, n + 1], f5 * sides[side, n]
            for a in range(size):
                s = step[a]
                out[k, a] += power[a] * (c0 + s * (c1 + s * (c2 + s * (c3 + s * (c4 + s * c5)))))
        for a in range(size):
            power[a] *= to_radius[a]
    for a in range(size):
        power[a] = 1.0
    for k in range(1, len(out)):
        for a in range(size):
            power[a] *= to_unit[a]
            out[k, a] *= power[a]
