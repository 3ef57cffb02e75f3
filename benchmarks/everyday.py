"""Time the job that a user does: a fit, its printed summary, and a band at 200 points.

python -m benchmarks.everyday [words that a job's name must contain]

The peer is the quicker of mgcv's `bam(discrete=TRUE)` and `gam(method="REML")`, and a ratio is its
time over ours. mgcv-rust stands beside it; it has no surfaces, and its summary has no tests. The
job named `memory` gives the peak memory of a process that fits ten smooths to a million rows.
"""

import sys
import warnings
from typing import NamedTuple

import mgcv_rust
import numpy as np
import pandas as pd

import loesskit as lk
from benchmarks.timing import FITTERS, clock, clock_r, make_data, milliseconds, python

POINTS = 200
# On more rows gam takes minutes, and the discrete method is by far the quicker.
MOST_UNBINNED_ROWS = 20_000
MEMORY = """
import re, loesskit as lk
from benchmarks.timing import make_data
def peak(): return re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]
d = make_data(10**6, predictors=10)
before = peak()
fit = lk.loess('y ~ ' + ' + '.join(f'lo({x})' for x in d.filter(like='x')), d, progress=False)
str(fit.summary()), fit.confidence_band(d[:200])
print(before, peak())
"""


class Model(NamedTuple):
    """`sizes` has the size of mgcv-rust's basis for each column, or None for a linear term."""

    ours: str
    mgcv: str
    predictors: int
    sizes: dict[str, int | None]


CURVE = Model("x", "s(x, bs = 'cr', k = 20)", 1, {"x": 20})
SURFACE = Model("x + x1", "te(x, x1, k = 7)", 2, {})
THREE = Model(
    "lo(x) + lo(x1) + lo(x2)",
    "s(x, bs = 'cr') + s(x1, bs = 'cr') + s(x2, bs = 'cr')",
    3,
    {"x": 10, "x1": 10, "x2": 10},
)
ADJUSTED = Model(f"{THREE.ours} + w", f"{THREE.mgcv} + w", 3, THREE.sizes | {"w": None})


class Job(NamedTuple):
    """`least` and `goal` are ratios to mgcv. Groups get a band each, but no summary."""

    model: Model
    rows: int
    least: float
    goal: float
    family: str = "gaussian"
    by: str | None = None

    @property
    def response(self) -> str:
        return "b" if self.family == "binomial" else "y"


JOBS = {
    "One curve, 200 rows": Job(CURVE, 200, 1.5, 2),
    "One curve, 10⁴ rows": Job(CURVE, 10**4, 2, 3),
    "One curve, 10⁶ rows": Job(CURVE, 10**6, 3, 3),
    "Three smooths, 500 rows": Job(THREE, 500, 1, 2),
    "Three smooths, 10⁴ rows": Job(THREE, 10**4, 1.5, 3),
    "Three smooths, logistic, 10⁴ rows": Job(THREE, 10**4, 2, 3, "binomial"),
    "Three smooths and a covariate, 10⁶ rows": Job(ADJUSTED, 10**6, 3, 5),
    "A surface, 5,000 rows": Job(SURFACE, 5000, 1, 2),
    "200 groups of 100 rows, fit and band": Job(CURVE, 20_000, 5, 10, by="g"),
}


def ours(job: Job, data: pd.DataFrame, new: pd.DataFrame) -> float:
    def call() -> None:
        formula = f"{job.response} ~ {job.model.ours}"
        fit = lk.loess(formula, data, family=job.family, by=job.by, progress=False)
        assert job.by or str(fit.summary())
        assert fit.confidence_band(new)["se"].gt(0).all()

    return clock(call).seconds


def mgcv(job: Job, data: pd.DataFrame, fitter: str) -> float:
    model = f"{job.response} ~ {job.model.mgcv}, family = {job.family}()"
    summary = "" if job.by else "capture.output(summary(m));"
    one = f"m <- {fitter}({model}, data = d, {FITTERS[fitter]}); {summary}"
    one += "predict(m, new, se.fit = TRUE)$se.fit"
    call = f"sapply(split(d, d${job.by}), function(d) {{ {one} }})" if job.by else one
    return clock_r(data, call, f"library(mgcv); new <- d[1:{POINTS}, ]").seconds


def rust(job: Job, data: pd.DataFrame, new: pd.DataFrame, discrete: bool) -> float:
    sizes = job.model.sizes
    options = {
        "term_k_mapping": {name: size for name, size in sizes.items() if size},
        "predictor_basis_map": {name: "linear" for name, size in sizes.items() if not size},
    }

    def call() -> None:
        for _, rows in data.groupby(job.by) if job.by else [(None, data)]:
            fit = mgcv_rust.Gam(list(sizes), family=job.family, discrete=discrete, **options)
            fit.fit(rows[list(sizes)], rows[job.response])
            assert job.by or repr(fit.summary())
            assert np.isfinite(fit.predict_ci(new[list(sizes)])).all()

    return clock(call).seconds


def row(job: Job) -> list[str]:
    data = make_data(job.rows, predictors=job.model.predictors)
    new, is_small = data[:POINTS].drop(columns="g"), job.rows <= MOST_UNBINNED_ROWS
    seconds = ours(job, data, new)
    peer, fitter = min((mgcv(job, data, f), f) for f in FITTERS if is_small or f == "bam")
    cells = [milliseconds(seconds), f"{milliseconds(peer)} ({fitter})", f"{peer / seconds:.2g}"]
    cells += [f"{job.least:g}{' (missed)' * (peer / seconds < job.least)}", f"{job.goal:g}"]
    if not job.model.sizes:
        return [*cells, "", ""]
    peer = min(rust(job, data, new, discrete) for discrete in (True, False) if is_small or discrete)
    return [*cells, milliseconds(peer), f"{peer / seconds:.2g}"]


def main(words: list[str]) -> None:
    # A group's band reaches a little past its own rows.
    warnings.simplefilter("ignore", lk.ExtrapolationWarning)
    print("| Job | loesskit, ms | mgcv, ms | Ratio | Least | Goal | mgcv-rust, ms | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, job in JOBS.items():
        if any(word in name for word in words or [""]):
            print("|", " | ".join([name, *row(job)]), "|", flush=True)
    if not words or "memory" in words:
        before, peak = (int(kibibytes) * 1024e-9 for kibibytes in python(MEMORY)[1].split())
        print(f"\nTen smooths on 10⁶ rows: a peak of {peak:.2f} GB, {before:.2f} before the fit.\n")


if __name__ == "__main__":
    main(sys.argv[1:])
