"""A smoother on a few hundred sites, reduced to the shapes that it lets through."""

from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, finite
from loesskit.engine.protocol import LinearSmoother

# A shape of which the smoother keeps less than this share is left out.
LEAST_KEPT = 0.1


class Spectrum(NamedTuple):
    """The smooths of the `totals`, (sites, shapes), are the shapes, of which it keeps `kept`.

    Under the sites' weights the shapes are orthonormal, and have a mean of zero.
    """

    totals: Floats
    kept: Floats


def spectrum(smoother: LinearSmoother) -> Spectrum:
    """The smoother S is not symmetric, so its own eigenvectors will not do.

    Each shape is Su for some u, and the share kept is |Su| / (|Su| + |u − Su|). Whatever S
    reproduces, such as a parabola, is then kept whole.
    """
    (shares, kernels), root = smoother.factors(), np.sqrt(smoother.weights)
    kernels, constant = finite(kernels) * root, root / np.linalg.norm(root)
    if shares is None:
        whole = kernels * root[:, None]
        passed = whole - np.outer(constant, constant @ whole)
    else:  # Only passedᵀ passed matters, so a QR factor makes it, and the eigenproblem, small.
        shares = shares * root[:, None]
        whole = shares @ kernels
        passed = np.linalg.qr(shares - np.outer(constant, constant @ shares), mode="r") @ kernels
    left = np.eye(len(root)) - whole
    parts = np.concatenate([passed, left, constant[None]])
    solved = np.linalg.solve(parts.T @ parts, passed.T)
    squares, vectors = np.linalg.eigh(passed @ solved)
    shown = squares > LEAST_KEPT**2 / (LEAST_KEPT**2 + (1 - LEAST_KEPT) ** 2)
    # Each direction u has |Su| = 1.
    directions = solved @ (vectors[:, shown] / squares[shown])
    kept = 1 / (1 + np.linalg.norm(left @ directions, axis=0))
    # The share fades to nothing at the limit, so that a small change of the data makes no jump.
    faded = (kept - LEAST_KEPT) / (1 - LEAST_KEPT)
    return Spectrum(root[:, None] * directions, np.maximum(faded, 1e-12))
