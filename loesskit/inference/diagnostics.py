"""What the residuals say about single rows."""

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.kernels import KERNELS
from loesskit.engine.sites import collapse
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import make_space
from loesskit.engine.terms import polynomial
from loesskit.engine.windows import LocalModel
from loesskit.families.statistics import Statistics

TREND_ROWS = 100_000


def influence(statistics: Statistics) -> dict[str, Floats]:
    """Measures for each sorted row, under statsmodels' names. NaN where the leverage is 1."""
    statistics.require_freedom("Influence measures")
    pull, shares = statistics.pull, statistics.fit.freedom.residual_shares
    deviation, standard = np.sqrt(statistics.scale * shares), 0 * pull
    np.divide(statistics.pearson, deviation, out=standard, where=(deviation > 0) & (pull < 1))
    return {
        "cooks_d": standard**2 * pull / (1 - pull) / statistics.edf,
        "standard_resid": standard,
        "hat_diag": statistics.leverage,
        "loo_resid": statistics.left_out_resid,
    }


def trend(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A broad local line through a residual plot, to guide the eye."""
    known = np.flatnonzero(~np.isnan(y))[:: -(-len(y) // TREND_ROWS)]
    if len(known) < 2 or not np.ptp(x[known]):
        return x[:0], y[:0]
    sites, order = collapse(make_space(x[None], "euclidean", None, np.ones(1)), x[None, known])
    model = LocalModel(KERNELS["tricube"], polynomial((0,), 1), max(2, len(known) * 2 // 3))
    at = sites.points[:: -(-len(sites) // 100)]
    totals = sites.total(y[known[order]])[None]
    return at.values[0], Smoother(sites, sites.row_counts, model).smooth(totals, at).values[0]
