"""Approximate F tests between two fits to the same data (Cleveland and Devlin 1988)."""

from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.fitting.linear import LinearFit
from loesskit.fitting.selection.judges import ROUNDING
from loesskit.inference.statistics import Statistics

# Fits whose δ₁ are closer than this cannot be told apart.
SAME_FREEDOM = 1e-6
# A search gives chance several tries at a small p-value. This many keeps the test's size, by the
# simulation in benchmarks/studies.py.
SEARCH_TRIES = 3


class Residuals(NamedTuple):
    """What a test needs of a fit: its deviance or residual sum of squares, δ₁ and δ₂."""

    loss: float
    delta1: float
    delta2: float


class FTest(NamedTuple):
    f: float
    df: float
    p: float


def f_test(first: Residuals, second: Residuals, scale: float, scale_df: float) -> FTest:
    """Whether the richer of the two fits better than chance would have it."""
    from scipy.special import chdtrc, fdtrc

    richer, plainer = sorted((first, second), key=lambda fit: fit.delta1)
    spent, gain = plainer.delta1 - richer.delta1, plainer.loss - richer.loss
    if spent < SAME_FREEDOM or np.isnan(scale):
        return FTest(np.nan, np.nan, np.nan)
    df = spent**2 / max(abs(plainer.delta2 - richer.delta2), SAME_FREEDOM**2)
    f = 0.0 if gain <= 0 else gain / spent / scale if scale else np.inf
    p = chdtrc(df, f * df) if np.isinf(scale_df) else fdtrc(df, scale_df, f)
    return FTest(f, df, float(p))


def project(response: Floats, weights: Floats, columns: Floats) -> Residuals:
    """Those of a global least-squares fit on `columns`, of shape (rows, terms)."""
    root = np.sqrt(weights)
    design = columns * root[:, None]
    design /= np.maximum(np.abs(design).max(axis=0), np.finfo(float).tiny)
    coefficients, _, rank, _ = np.linalg.lstsq(design, root * response, rcond=1e-10)
    resid = root * response - design @ coefficients
    return Residuals(float(resid @ resid), len(resid) - int(rank), len(resid) - int(rank))


def against_polynomials(statistics: Statistics) -> dict[str, FTest]:
    """Tests of the curve against a constant and against a linear fit, where they can be made.

    A likelihood fit is tested through its working response, and a robust one its pseudovalues.
    """
    fit, freedom = statistics.fit, statistics.freedom
    linear = fit.curve.linear
    own = Residuals(linear.scores.loss, freedom.delta1, freedom.delta2)
    rounding = linear.scores.total_weight * (ROUNDING * float(np.std(linear.response))) ** 2
    tests: dict[str, FTest] = {}
    for name, null in _polynomials(linear).items():
        null = null._replace(loss=null.loss if null.loss > rounding else 0.0)
        test = f_test(null, own, statistics.scale, statistics.scale_df)
        if null.delta1 > own.delta1 and not np.isnan(test.p):
            tries = SEARCH_TRIES if fit.selection else 1
            tests[name] = test._replace(p=min(1.0, tries * test.p))
    return tests


def _polynomials(linear: LinearFit) -> dict[str, Residuals]:
    values = linear.surface.sites.row_values
    columns = np.vstack([np.ones(values.shape[1]), values - values.mean(axis=1, keepdims=True)]).T
    sizes = (
        {"constant": 1, "linear": None} if linear.surface.model.terms.degree else {"constant": 1}
    )
    weights = linear.unit * linear.weights
    return {name: project(linear.response, weights, columns[:, :k]) for name, k in sizes.items()}
