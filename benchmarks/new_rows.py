"""How often 95% prediction intervals for counts and positive amounts hold a new row.

Run ``python -m benchmarks.new_rows [replicates]``. Replicates take turns at 60, 200 and 600 rows,
and every other one has a covariate. Counts are whole, so even the true quantiles hold over 0.95.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import loesskit as lk

ROWS = (60, 200, 600)
# Each has a family, a typical mean, and the distribution for a mean.
CASES = {
    "Poisson, mean 1": ("poisson", 1, stats.poisson),
    "Poisson, mean 30": ("poisson", 30, stats.poisson),
    "negative binomial, size 2": ("poisson", 10, lambda m: stats.nbinom(2, 2 / (2 + m))),
    "negative binomial, size 10": ("poisson", 100, lambda m: stats.nbinom(10, 10 / (10 + m))),
    "variance 4 times the mean": ("poisson", 20, lambda m: stats.nbinom(m / 3, 0.25)),
    "gamma, shape 1": ("gamma", 5, lambda m: stats.gamma(1, scale=m)),
    "gamma, shape 10": ("gamma", 5, lambda m: stats.gamma(10, scale=m / 10)),
}


def study(name: str, replicates: int) -> np.ndarray:
    """The share held of all rows, of those with low and high means, and by the true quantiles."""
    (family, size, law), found = CASES[name], []
    for seed in range(replicates):
        random, rows, is_additive = np.random.default_rng(seed), ROWS[seed % len(ROWS)], seed % 2
        data = pd.DataFrame(random.random((rows + 200, 3)), columns=["x", "z", "time"])
        data["time"] = 0.5 + data["time"] if family == "poisson" else 1.0
        log = np.sin(2 * np.pi * data["x"]) + is_additive * (data["z"] - 0.5)
        means = (size * np.exp(log) * data["time"]).to_numpy()
        data["y"] = law(means).rvs(random_state=random)
        options = {"exposure": "time"} if family == "poisson" else {}
        formula = "y ~ lo(x)" + " + z" * is_additive
        fit = lk.loess(formula, data[:rows], family=family, progress=False, **options)
        is_new = (data.index >= rows) & data["x"].between(*data["x"][:rows].quantile([0, 1]))
        limits, new = fit.get_prediction(data[is_new]).summary_frame(), law(means[is_new])
        held = new.cdf(limits["obs_ci_upper"]) - new.cdf(limits["obs_ci_lower"] - 1e-9)
        best = new.cdf(new.ppf(0.975)) - new.cdf(new.ppf(0.025) - 1e-9)
        is_low = means[is_new] < size
        found.append([held.mean(), held[is_low].mean(), held[~is_low].mean(), best.mean()])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    print(f"{'':28}{'all':>8}{'low':>8}{'high':>8}{'truth':>8}")
    for case in CASES:
        shares = study(case, int(sys.argv[1]) if sys.argv[1:] else 120)
        print(f"{case:28}{''.join(f'{share:8.3f}' for share in shares)}", flush=True)
