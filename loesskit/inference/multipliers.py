"""How many standard errors wide a band must be: at one point, or for the whole curve.

Along one predictor the standardised smoother rows trace a path on the unit sphere. If its length
is κ, the band is left somewhere with probability P(|t| > c) + κ/π · (1 + c²/ν)^(−ν/2): the tube
formula (Sun and Loader 1994).
"""

import numpy as np

from loesskit.arrays import Floats

# Degrees of freedom beyond which t is normal to nine digits.
NORMAL = 1e10
# Quantiles cost a root search each, so more than this many are read off a table.
TABLE = 400


def multiplier(alpha: float, df: Floats | float, length: float = 0.0) -> Floats:
    """The c for which a path of this length leaves ±c with probability `alpha`."""
    df = np.where(np.isnan(df), 1.0, np.minimum(df, NORMAL))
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
