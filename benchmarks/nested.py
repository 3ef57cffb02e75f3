"""The size and power of `anova`, and so of `interaction_pvalue`, beside mgcv's two tests.

Run it as `python -m benchmarks.nested [runs] [words of a case]`. The size should be 0.03 to 0.08,
and the power at least that of mgcv's test of the added smooth, less 0.05.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import loesskit as lk
from benchmarks.cache import kept

SCRIPT = Path(__file__).with_suffix(".R")
# What the richer model adds, in turn. Each has a standard deviation of about one.
DEPARTURES = [
    lambda x: 3.5 * (x - 0.5),
    lambda x: 13.4 * (x - 0.5) ** 2,
    lambda x: 2.9 * np.exp(-np.square((x - 0.5) / 0.12)),
    lambda x: 1.4 * np.sin(2 * np.pi * x),
]
# The plainer and the richer model: ours, and then mgcv's.
TESTS = {
    "levels": ("lo(x) + g + z", "lo(x, by=g) + z", "s(x) + g + z", "s(x) + s(x, by=g) + g + z"),
    "number": (
        "lo(x) + g + z",
        "lo(x) + g + lo(x, by=z)",
        "s(x) + g + z",
        "s(x) + g + z + ti(x, by=z)",
    ),
    "added": ("lo(x) + g + z", "lo(x) + g + z + lo(w)", "s(x) + g + z", "s(x) + g + z + s(w)"),
}


class Case(NamedTuple):
    test: str
    family: str
    rows: int
    levels: int
    size: float


CASES = [
    Case("levels", "gaussian", 200, 2, 0.25),
    Case("levels", "gaussian", 400, 4, 0.22),
    Case("levels", "binomial", 600, 2, 0.6),
    Case("levels", "cox", 400, 2, 0.4),
    Case("number", "gaussian", 200, 2, 0.12),
    Case("added", "gaussian", 200, 2, 0.13),
    Case("added", "poisson", 300, 2, 0.12),
]


def draw(case: Case, seed: int, size: float) -> pd.DataFrame:
    """The levels differ in their x, and so do the covariates."""
    rng, rows = np.random.default_rng([seed, size > 0]), case.rows
    x = rng.random(rows)
    g = np.clip(case.levels * (0.3 * x + 0.7 * rng.random(rows)), 0, case.levels - 1).astype(int)
    z, w = x - 0.5 + rng.normal(size=rows), (x + 0.8 * rng.random(rows)) % 1
    departure = DEPARTURES[seed % len(DEPARTURES)]
    extra = {"levels": departure(x) * (g == 1), "number": departure(x) * z, "added": departure(w)}
    link = np.sin(5 * x) + 0.3 * g + 0.3 * z + size * extra[case.test]
    link -= link.mean()
    stay, end = rng.exponential(np.exp(-link)), rng.exponential(2, rows)
    y = {
        "gaussian": link + 0.5 * rng.normal(size=rows),
        "binomial": 1 * (rng.random(rows) < 1 / (1 + np.exp(-link))),
        "poisson": rng.poisson(np.exp(link)),
        "cox": np.minimum(stay, end),
    }
    columns = {"x": x, "z": z, "w": w, "y": y[case.family], "event": 1 * (stay < end)}
    return pd.DataFrame(columns | {"g": np.array(list("abcdefgh"))[g], "sample": seed})


def ours(case: Case, data: pd.DataFrame) -> float:
    left, options = (
        ("Surv(y, event)", {}) if case.family == "cox" else ("y", {"family": case.family})
    )
    fits = (
        lk.loess(f"{left} ~ {terms}", data, progress=False, **options)
        for terms in TESTS[case.test][:2]
    )
    return lk.anova(*fits).loc[2, "Pr(>F)"]


def theirs(case: Case, samples: list[pd.DataFrame]) -> list[np.ndarray]:
    arguments = [case.family.replace("cox", "cox.ph"), *TESTS[case.test][2:]]

    def run(missing: list[int]) -> np.ndarray:
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            pd.concat([samples[k] for k in missing]).to_csv(file.name)
            text = subprocess.check_output(["Rscript", SCRIPT, file.name, *arguments], text=True)
        return np.array(text.replace("NA", "1").split(), float).reshape(-1, 2)

    keys = [SCRIPT.read_bytes() + repr(arguments).encode() + d.to_csv().encode() for d in samples]
    return kept("nested", keys, run)


def main(runs: str = "400", *words: str) -> None:
    print(f"{'Share rejected at 0.05':36} ours  mgcv's summary and anova")
    warnings.simplefilter("ignore", lk.LoessWarning)
    for case in (case for case in CASES if set(words) <= set(map(str, case))):
        for name, size, number in (("size", 0, int(runs)), ("power", case.size, int(runs) // 2)):
            samples = [draw(case, seed, size) for seed in range(number)]
            found = np.c_[[ours(case, data) for data in samples], theirs(case, samples)]
            shares = " ".join(f"{share:.3f}" for share in np.mean(found < 0.05, axis=0))
            print(f"{' '.join(map(str, case[:4])):29} {name:6} {shares}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
