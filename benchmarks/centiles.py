"""Centiles under skewed, unequal noise: calibration, coverage and check loss, beside R's `rq`.

Run ``python benchmarks/centiles.py [replicates] [rows]``. It needs R with quantreg. `rq` gets the
natural spline basis that proves best over all replicates, which no user could know.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import loesskit as lk

LEVELS = (0.05, 0.5, 0.95)
BASES = (2, 3, 4, 5, 6, 8, 11, 15)
GRID = (np.arange(150) + 0.5) / 150
# Each case has a location, a scale and a distribution.
CASES = {
    "sine, gamma": (lambda x: np.sin(2 * np.pi * x), lambda x: 0.2 + 0.5 * x, stats.gamma(2)),
    "growth, lognormal": (
        lambda x: 10 * np.sqrt(x + 0.05),
        lambda x: 0.5 + 2 * x,
        stats.lognorm(0.5),
    ),
    "line, exponential": (lambda x: 2 * x, lambda x: 0.3 + x, stats.expon()),
    "bump, t": (
        lambda x: 3 * np.exp(-(((x - 0.4) / 0.1) ** 2)),
        lambda x: 0.6 - 0.4 * x,
        stats.t(3),
    ),
}
RQ = """
suppressMessages({library(quantreg); library(splines)})
given <- commandArgs(TRUE); numbers <- lapply(strsplit(given[2:4], ","), as.numeric)
for (d in split(read.csv(given[1]), ~replicate)) for (df in numbers[[2]])
  cat(predict(rq(y ~ ns(x, df), numbers[[1]], d, method = "fn"), data.frame(x = numbers[[3]])), "")
"""


def rq(samples: list[pd.DataFrame]) -> np.ndarray:
    """R's curves, of shape (replicates, bases, levels, grid)."""
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data.csv"), Path(folder, "rq.R")
        pd.concat(dict(enumerate(samples)), names=["replicate", "row"]).to_csv(data)
        script.write_text(RQ)
        lists = [",".join(map(str, values)) for values in (LEVELS, BASES, GRID)]
        printed = subprocess.check_output(["Rscript", script, data, *lists], text=True)
    return np.array(printed.split(), float).reshape(len(samples), len(BASES), len(LEVELS), -1)


def expected_loss(curves: np.ndarray, level: float, location: Any, scale: Any, noise: Any) -> Any:
    """The mean check loss on new rows, for each of the curves along the last axis."""
    errors = noise.ppf((np.arange(4000) + 0.5) / 4000)
    heights = (curves - location(GRID)) / scale(GRID)
    below = np.searchsorted(errors, heights)
    shortfall = (below * heights - np.append(0, np.cumsum(errors))[below]) / len(errors)
    return np.mean(scale(GRID) * (level * (errors.mean() - heights) + shortfall), axis=-1)


def study(name: str, replicates: int, rows: int) -> Iterator[dict[str, Any]]:
    location, scale, noise = case = CASES[name]
    rng, samples = np.random.default_rng(1), []
    for _ in range(replicates):
        x = rng.uniform(size=rows)
        samples.append(
            pd.DataFrame({"x": x, "y": location(x) + scale(x) * noise.rvs(rows, random_state=rng)})
        )
    theirs = rq(samples)
    for k, level in enumerate(LEVELS):
        fits = [lk.loess("y ~ x", sample, quantile=level) for sample in samples]
        bands = [fit.confidence_band(GRID)[["fit", "lower", "upper"]].T for fit in fits]
        curves, lower, upper = np.array(bands).transpose(1, 0, 2)
        truth = location(GRID) + scale(GRID) * noise.ppf(level)
        below = noise.cdf((curves - location(GRID)) / scale(GRID)).reshape(replicates, 3, -1)
        miss = below.mean(axis=2) - level
        least = expected_loss(truth, level, *case)
        yield {
            "case": name,
            "level": level,
            "edf": np.mean([fit.edf for fit in fits]),
            "worst third": np.abs(miss.mean(axis=0)).max(),
            "thirds within 0.02": np.mean(np.abs(miss) < 0.02),
            "coverage": np.mean((lower <= truth) & (truth <= upper)),
            "loss": expected_loss(curves, level, *case).mean() / least,
            "rq's loss": expected_loss(theirs[:, :, k], level, *case).mean(axis=0).min() / least,
        }


def main(replicates: int = 100, rows: int = 2000) -> None:
    table = pd.DataFrame([row for name in CASES for row in study(name, replicates, rows)])
    print("Losses are relative to that of the true quantile.")
    print(table.round(4).to_string(index=False))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
