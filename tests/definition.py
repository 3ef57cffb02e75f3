"""The definition of a local fit, point by point, sharing no code with the package."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

KERNELS = {
    "tricube": lambda u: (1 - u**3) ** 3 * (u < 1),
    "epanechnikov": lambda u: (1 - u**2) * (u < 1),
    "biweight": lambda u: (1 - u**2) ** 2 * (u < 1),
    "triweight": lambda u: (1 - u**2) ** 3 * (u < 1),
    "triangular": lambda u: (1 - u) * (u < 1),
    "uniform": lambda u: 1.0 * (u <= 1 + 1e-10),
    "gaussian": lambda u: np.exp(-(u**2 - np.min(u) ** 2) / 2),
}

SHAPES = {
    "uniform": lambda rng, n: rng.uniform(0, 10, n),
    "heavy": lambda rng, n: rng.standard_t(1.5, n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, n),
    "clustered": lambda rng, n: rng.integers(0, 12, n) + rng.normal(0, 1e-2, n),
    "rounded": lambda rng, n: rng.normal(5, 2, n).round(1),
    "offset": lambda rng, n: 1e9 + rng.uniform(0, 1, n),
}


def sample(n=120, shape="uniform", predictors=1, seed=0, noise=0.3):
    """A frame with y, weights w, and the predictors x, x1, x2 and so on."""
    rng = np.random.default_rng(seed)
    columns = {f"x{j or ''}": SHAPES[shape](rng, n) for j in range(predictors)}
    signal = sum(np.sin(6 * pd.Series(x).rank(pct=True)) for x in columns.values())
    y = signal.to_numpy() + rng.normal(0, noise, n)
    return pd.DataFrame({**columns, "y": y, "w": rng.lognormal(0, 1, n)})


def normalised(x):
    trim = int(np.ceil(0.1 * len(x)))
    return x / np.sort(x, axis=0)[trim:-trim].std(axis=0, ddof=1)


def kernel_weights(distance, span=None, bandwidth=None, kernel="tricube"):
    if bandwidth is None:
        count = min(len(distance), int(len(distance) * span + 1e-5))
        bandwidth = np.sort(distance)[count - 1] * max(1, span) ** 0.5
        bandwidth /= 2.5 if kernel == "gaussian" else 1
    return KERNELS[kernel](distance / bandwidth)


def smoother_rows(x, at=None, weights=1.0, degree=2, term=(), distance=None, **window):
    """The rows l(z) that give the coefficient of `term`, by a QR factorisation at each point."""
    x = np.reshape(np.asarray(x, float), (len(x), -1))
    at = x if at is None else np.reshape(np.asarray(at, float), (len(at), -1))
    terms = [
        each
        for order in range(degree + 1)
        for each in combinations_with_replacement(range(x.shape[1]), order)
    ]
    rows = np.zeros((len(at), len(x)))
    for row, z in zip(rows, at):
        far = np.linalg.norm(x - z, axis=1) if distance is None else distance(x, z)
        root = np.sqrt(kernel_weights(far, **window) * np.asarray(weights))
        held = np.argsort(-root)[: np.count_nonzero(root)]
        steps = x[held] - z
        design = np.column_stack([np.prod(steps[:, each], axis=1) for each in terms])
        q, r = np.linalg.qr(design * root[held, None])
        row[held] = np.linalg.solve(r, q.T)[terms.index(term)] * root[held]
    return rows
