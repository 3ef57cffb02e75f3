"""From power sums about an anchor to a window's moments, by the binomial theorem.

Arrays have the windows of a batch on their last axis, of which the first `size` are in use.
`running_sums` has the derivation.
"""

from loesskit.arrays import Floats
from loesskit.engine.compiled import compiled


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
