"""A smoother on a few hundred sites, reduced to the shapes that it lets through."""

from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats

# A shape of which the smoother keeps less than this share is left out.
LEAST_KEPT = 0.1


class Spectrum(NamedTuple):
    """The smooths of the `totals`, (sites, shapes), are the shapes, of which it keeps `kept`.

    Under the sites' weights the shapes are orthonormal, and have a mean of zero.
    """

    totals: Floats
    kept: Floats


def spectrum(kernels: Floats, weights: Floats) -> Spectrum:
    """From the equivalent kernels between the sites, and the sites' weights.

    The smoother S is not symmetric, so its own eigenvectors will not do. Each shape is Su for some
    u, and the share kept is |Su| / (|Su| + |u − Su|). Whatever S reproduces, such as a parabola,
    is then kept whole.
    """
    from scipy.linalg import eigh

    root = np.sqrt(weights)
    smoother, constant = root[:, None] * kernels * root, root / np.linalg.norm(root)
    passed = smoother - np.outer(constant, constant @ smoother)
    left = np.eye(len(root)) - smoother
    passing = passed.T @ passed
    whole = passing + left.T @ left + np.outer(constant, constant)
    least = LEAST_KEPT**2 / (LEAST_KEPT**2 + (1 - LEAST_KEPT) ** 2)
    shares, directions = eigh(passing, whole, subset_by_value=(least, np.inf), check_finite=False)
    sizes = np.sqrt(shares), np.linalg.norm(left @ directions, axis=0)
    # The share fades to nothing at the limit, so that a small change of the data makes no jump.
    kept = (sizes[0] / (sizes[0] + sizes[1]) - LEAST_KEPT) / (1 - LEAST_KEPT)
    return Spectrum(root[:, None] * directions / sizes[0], np.maximum(kept, 1e-12))
