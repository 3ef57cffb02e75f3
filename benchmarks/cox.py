"""Cox models beside mgcv's cox.ph: hazard ratios against the median by simulation, and speed.

Run it as `python -m benchmarks.cox simulate [runs]` or `python -m benchmarks.cox speed [rows]`.
"""

import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import loesskit as lk
from benchmarks.cache import kept
from benchmarks.timing import clock, clock_r

SCRIPT = Path(__file__).with_suffix(".R")
FORMULA = "Surv(time, died) ~ lo(x) + u + z"
# The log hazard along x, whose mean is zero and whose standard deviation is one.
CURVES = {
    "flat": lambda x: 0 * x,
    "line": lambda x: 0.4 * x,
    "J": lambda x: 0.6 * np.hypot(x + 0.5, 0.6),
    "threshold": lambda x: 0.25 * np.logaddexp(0, 4 * (x - 0.3)),
    "plateau": lambda x: 0.6 * np.tanh(1.5 * x),
    "bump": lambda x: np.exp(-2 * np.square(x - 0.3)),
}
SPREADS = {
    "uniform": lambda rng, n: rng.uniform(-(3**0.5), 3**0.5, n),
    "skewed": lambda rng, n: (rng.gamma(6, 1, n) - 6) / 6**0.5,
}
# Here x is like the date of entry: the greater it is, the shorter the follow-up.
SPREADS["staggered"] = SPREADS["uniform"]
# The rows, and the share of them that have the event.
SIZES = [(250, 0.7), (1500, 0.15), (1500, 0.6)]
# The quantiles of x at which the ratio is judged, and then the median.
PLACES = np.append(np.linspace(0.02, 0.98, 24), 0.5)


def draw(curve: str, spread: str, rows: int, share: float, seed: int) -> pd.DataFrame:
    """Weibull lives under uniform censoring. The covariate u depends on x."""
    rng = np.random.default_rng([seed, rows, *curve.encode(), *spread.encode()])
    x, z = SPREADS[spread](rng, rows), rng.integers(0, 2, rows)
    u = 0.4 * x + rng.normal(size=rows)
    life = (rng.exponential(size=rows) / np.exp(CURVES[curve](x) + 0.5 * u - 0.4 * z)) ** (1 / 1.5)
    lost = rng.uniform(0.2, 1, rows) * (1.8 - x if spread == "staggered" else 1)
    lost *= np.quantile(life / lost, share)
    columns = {"x": x, "u": u, "z": z, "time": np.minimum(life, lost), "died": life <= lost}
    return pd.DataFrame(columns).astype(float)


def mgcv(samples: list[pd.DataFrame]) -> list[np.ndarray]:
    """For each sample, the log ratios and their standard errors."""
    requests = [
        np.r_[len(d), len(PLACES), d.to_numpy().T.ravel(), d["x"].quantile(PLACES)].tobytes()
        for d in samples
    ]

    def run(missing: list[int]) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "in"), Path(folder, "out")
            source.write_bytes(b"".join(requests[k] for k in missing))
            subprocess.run(["Rscript", SCRIPT, source, target], check=True)
            return np.fromfile(target).reshape(len(missing), 2, -1)

    return kept("cox", [SCRIPT.read_bytes() + request for request in requests], run)


def scores(curve: str, data: pd.DataFrame, peer: np.ndarray) -> dict[str, float]:
    x, fit = data["x"].quantile(PLACES).to_numpy(), lk.loess(FORMULA, data, progress=False)
    truth, (theirs, se) = (CURVES[curve](x) - CURVES[curve](x[-1]))[:-1], peer[:, :-1]
    ours, lower, upper = np.log(fit.contrast(x[:-1])[["fit", "lower", "upper"]].to_numpy().T)
    limits = fit.conf_int().loc["u"]
    return {
        "error": np.mean((ours - truth) ** 2),
        "mgcv's error": np.mean((theirs - truth) ** 2),
        "coverage": np.mean((lower <= truth) & (truth <= upper)),
        "mgcv's coverage": np.mean(np.abs(theirs - truth) <= 1.96 * se),
        "width": np.mean(upper - lower) / np.mean(3.92 * se),
        "u covered": float(limits[0] <= 0.5 <= limits[1]),
        "rejects flat": float(fit.tests["pvalue"].iloc[0] < 0.05),
        "rejects line": float(fit.tests["nonlinear_pvalue"].iloc[0] < 0.05),
    }


def simulate(runs: int = 40) -> None:
    """The error is the ratio of mean squared errors in a setting, averaged geometrically."""
    cases = [(c, s, *size, k) for c, s, size, k in product(CURVES, SPREADS, SIZES, range(runs))]
    samples = [draw(*case) for case in cases]
    found = [scores(case[0], d, peer) for case, d, peer in zip(cases, samples, mgcv(samples))]
    names = ["curve", "spread", "rows", "share", "run"]
    table = pd.DataFrame(found, pd.MultiIndex.from_tuples(cases, names=names))
    table = table.groupby(names[:-1], sort=False).mean()
    table["error"] = np.log(table["error"] / table.pop("mgcv's error"))
    for by in ("curve", "spread", ["rows", "share"], lambda _: "all"):
        means = table.groupby(by, sort=False).mean()
        print(means.assign(error=np.exp(means["error"])).round(3).to_string(), end="\n\n")


def speed(*sizes: int) -> None:
    """A fit, and its hazard ratios with their limits on a grid."""
    for rows in sizes or (10_000, 100_000):
        data = draw("J", "skewed", rows, 0.3, 0)
        ours = clock(lambda d=data: lk.loess(FORMULA, d, progress=False).contrast()).seconds
        fit = "gam(time ~ s(x) + u + z, cox.ph(), d, weights = died)"
        peer = clock_r(data, f"predict({fit}, d[1:200, ], se.fit = TRUE)$fit", "library(mgcv)")
        print(f"{rows:,} rows: {ours:.2f} s, mgcv {peer.seconds:.2f} s, {peer.seconds / ours:.1f}x")


if __name__ == "__main__":
    {"simulate": simulate, "speed": speed}[sys.argv[1]](*map(int, sys.argv[2:]))
