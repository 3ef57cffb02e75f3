"""Coverage and size under real study designs: repeated measures and sampling weights.

python -m benchmarks.designs [runs] [part of a design's name]

Two placebo arms share one curve. Coverage should be 0.93 to 0.98, and rejections at most 0.08.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import loesskit as lk

GRID = np.linspace(0.05, 0.95, 10)
Trial = tuple[pd.DataFrame, dict[str, Any]]


def curve(x: Any) -> Any:
    return np.sin(4 * x) + x - 0.8


def visits(rng: np.random.Generator, subjects: int, paired: bool = False) -> Trial:
    """Random intercepts and slopes, and 2 to 12 visits in an arm."""
    subject = np.repeat(np.arange(subjects), rng.integers(2, 13, subjects) * (1 + paired))
    x, (level, slope) = rng.uniform(size=len(subject)), rng.normal(size=(2, subjects))[:, subject]
    y = curve(x) + 0.7 * level + slope * (x - 0.3) + rng.normal(0, 0.4, len(x))
    arm = (np.arange(len(x)) if paired else subject) % 2
    return pd.DataFrame({"x": x, "y": y, "arm": arm, "subject": subject}), {"cluster": "subject"}


def survey(rng: np.random.Generator, rows: int, family: str) -> Trial:
    x, weights = rng.uniform(size=rows), 1000 * rng.lognormal(size=rows)
    is_binary = family == "binomial"
    y = rng.binomial(1, expit(curve(x))) if is_binary else rng.normal(curve(x), 0.7)
    data = pd.DataFrame({"x": x, "y": y, "arm": np.arange(rows) % 2, "w": weights})
    return data, {"weights": "w", "family": family}


def schools(rng: np.random.Generator, clusters: int) -> Trial:
    """The predictor describes the cluster, so all its rows share their x."""
    school = np.repeat(np.arange(clusters), rng.integers(3, 20, clusters))
    x, level = rng.uniform(size=clusters)[school], rng.normal(0, 0.4, clusters)[school]
    data = pd.DataFrame({"x": x, "y": rng.normal(curve(x) + level, 0.4), "arm": school % 2})
    return data, {"cluster": school}


def unlike_arms(rng: np.random.Generator) -> Trial:
    """Arms of unequal size and noise, whose x lean opposite ways."""
    arm = np.repeat([0, 1], [300, 80])
    x = rng.beta(1 + 0.8 * arm, 1.8 - 0.8 * arm)
    return pd.DataFrame({"x": x, "y": rng.normal(curve(x), 0.05 + 0.1 * arm), "arm": arm}), {}


DESIGNS: dict[str, Callable[[np.random.Generator], Trial]] = {
    **{f"{n} subjects": partial(visits, subjects=n) for n in (15, 40, 200)},
    "20 subjects, paired": partial(visits, subjects=20, paired=True),
    "60 schools": partial(schools, clusters=60),
    "weights, Gaussian": partial(survey, rows=600, family="gaussian"),
    "weights, binary": partial(survey, rows=1500, family="binomial"),
    "unlike arms": unlike_arms,
}


def covers(band: pd.DataFrame, truth: Any) -> pd.Series:
    return (band["lower"] <= truth) & (truth <= band["upper"])


def outcomes(data: pd.DataFrame, options: dict[str, Any]) -> dict[str, float]:
    fit, fits = (lk.loess("y ~ x", data, by=by, progress=False, **options) for by in (None, "arm"))
    truth, change = curve(GRID), curve(GRID) - curve(0.5)
    if options.get("family") == "binomial":
        truth, change = expit(truth), np.exp(change)
    grid = np.clip(GRID, data["x"].min(), data["x"].max())
    inside = grid == GRID
    return {
        "band": covers(fit.confidence_band(grid), truth)[inside].mean(),
        "contrast": covers(fit.contrast(grid, reference=0.5), change)[inside].mean(),
        "difference": covers(fits.difference(0, 1), 0).mean(),
        "test rejects": fits.test()["pvalue"].iloc[0] < 0.05,
        "simultaneous rejects": not covers(fits.difference(0, 1, simultaneous=True), 0).all(),
    }


def main(runs: str = "400", only: str = "") -> None:
    table = {}
    for name, draw in DESIGNS.items():
        if only in name:
            trials = (draw(np.random.default_rng(seed)) for seed in range(int(runs)))
            table[name] = pd.DataFrame([outcomes(*trial) for trial in trials]).mean()
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
