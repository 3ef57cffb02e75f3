"""How many standard errors wide a band must be: at one point, or for the whole curve.

Along one predictor the standardised smoother rows trace a path on the unit sphere. If its length
is κ, the band is left somewhere with probability P(|t| > c) + κ/π · (1 + c²/ν)^(−ν/2): the tube
formula (Sun and Loader 1994).
"""

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.fitting.linear import LinearFit
from loesskit.inference.freedom import miniatures

# Degrees of freedom beyond which t is normal to nine digits.
NORMAL = 1e10
FEWEST_STEPS, STEPS_OUTSIDE = 400, 30
# Quantiles cost a root search each, so more than this many are read off a table.
TABLE = 400


def multiplier(alpha: float, df: Floats | float, length: float = 0.0) -> Floats:
    """The c for which a path of this length leaves ±c with probability `alpha`."""
    df = np.minimum(np.nan_to_num(df, nan=1.0), NORMAL)
    if np.size(df) <= TABLE:
        return _solve(alpha, df, length)
    # log c is nearly linear in 1/ν.
    inverse = np.geomspace(1 / df.max(), 1 / df.min(), 5 * TABLE)
    return np.exp(np.interp(1 / df, inverse, np.log(_solve(alpha, 1 / inverse, length))))


def _solve(alpha: float, df: Floats, length: float) -> Floats:
    from scipy.special import stdtr, stdtrit

    low = np.asarray(-stdtrit(df, alpha / 2))
    if not length:
        return low
    # Where each of the two terms is at most half of alpha, their sum is small enough.
    crossing = np.sqrt(df * np.expm1(2 / df * np.log(max(2 * length / np.pi / alpha, 1))))
    high = np.maximum(-stdtrit(df, alpha / 4), crossing)
    for _ in range(45):
        c = np.sqrt(low * high)
        chance = 2 * stdtr(df, -c) + length / np.pi * np.exp(-df / 2 * np.log1p(c * c / df))
        low, high = np.where(chance > alpha, c, low), np.where(chance > alpha, high, c)
    return high


def tube_length(smoother: Smoother, linear: LinearFit, at: Points, derivative: Term) -> float:
    """κ over the range of the data, and on to any of `at` that lie outside it."""
    lengths, shares, outside = 0.0, 0.0, 0.0
    for small, share in miniatures(smoother, linear):
        x = small.sites.points.values[0]
        steps = np.linspace(0, len(x) - 1, max(FEWEST_STEPS, 2 * len(x) - 1))
        lengths += _path_length(small.exact, np.interp(steps, np.arange(len(x)), x), derivative)
        shares += share
    for end, far in zip(smoother.sites.bounds[:, 0], (np.min, np.max)):
        if (furthest := far(at.values[0], initial=end)) != end:
            path = end + (furthest - end) * np.linspace(0, 1, STEPS_OUTSIDE) ** 3
            outside += _path_length(smoother, path, derivative)
    return lengths / shares + outside


def _path_length(smoother: Smoother, z: Floats, derivative: Term) -> float:
    sites = smoother.sites
    rows = smoother.matrix(sites.space.points(z[None]), sites.points, derivative)
    largest = np.abs(rows).max(axis=1)
    rows = rows[largest > 0] / largest[largest > 0, None] * np.sqrt(smoother.weights)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    cosines = np.abs(np.einsum("qs,qs->q", rows[1:], rows[:-1]))
    return float(np.arccos(np.minimum(cosines, 1)).sum())
