"""The data that is timed, and the clocks for Python and for R."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# A call is repeated for about this long, and its best time counts.
BUDGET_SECONDS = 1.5
# mgcv's two functions, and the option that each is timed with.
FITTERS = {"bam": "discrete = TRUE", "gam": "method = 'REML'"}

SHAPES = {
    "uniform": lambda rng, n: rng.uniform(0, 10, n),
    "skewed": lambda rng, n: rng.lognormal(0, 1, n),
    "clustered": lambda rng, n: rng.integers(0, 10, n) + rng.normal(0, 0.02, n),
    "tied": lambda rng, n: rng.uniform(0, 10, n).round(2),
}


class Run(NamedTuple):
    seconds: float
    values: Any


def make_data(rows: int, shape: str = "uniform", predictors: int = 1) -> pd.DataFrame:
    """Unsorted predictors x, x1 and so on; y = Σ sin x + noise; weights w; a 0/1 outcome b."""
    rng = np.random.default_rng(rows)
    columns = {f"x{j or ''}": SHAPES[shape](rng, rows) for j in range(predictors)}
    y = sum(map(np.sin, columns.values())) + rng.normal(0, 0.5, rows)
    extras = {"w": rng.uniform(0.2, 2, rows), "b": 1.0 * (y > 0.5), "g": np.arange(rows) // 100}
    return pd.DataFrame(columns | {"y": y} | extras)


def formula(data: pd.DataFrame) -> str:
    return f"y ~ {' + '.join(name for name in data.columns.tolist() if 'x' in name)}"


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}" if seconds >= 0.01 else f"{1000 * seconds:.2g}"


def clock(call: Callable[[], Any]) -> Run:
    """A call runs at least twice, so that loading or compiling code does not count."""
    best, spent, calls = np.inf, 0.0, 0
    while spent < BUDGET_SECONDS or (calls < 3 and spent < 6 * BUDGET_SECONDS) or calls < 2:
        start = perf_counter()
        values = call()
        took = perf_counter() - start
        best, spent, calls = min(best, took), spent + took, calls + 1
    return Run(best, values)


def clock_r(data: pd.DataFrame, expression: str, setup: str = "") -> Run:
    """Time an expression on the frame `d` inside R, apart from starting R and reading the data."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in"), Path(folder, "out")
        data.to_numpy(float).T.tofile(source)
        script = f"""
            d <- as.data.frame(matrix(readBin('{source}', 'double', {data.size}), {len(data)}))
            names(d) <- c({", ".join(map(repr, data))})
            {setup}
            best <- Inf; spent <- 0
            while (spent < {BUDGET_SECONDS}) {{
              start <- Sys.time()
              values <- {{ {expression} }}
              took <- as.numeric(Sys.time() - start, units = 'secs')
              best <- min(best, took); spent <- spent + took
            }}
            writeBin(c(best, as.numeric(values)), '{target}')
        """
        subprocess.run(["Rscript", "-"], input=script, text=True, check=True, capture_output=True)
        numbers = np.fromfile(target)
    return Run(float(numbers[0]), numbers[1:])


def python(code: str, **variables: str) -> tuple[float, str]:
    """The time that a new process takes over this code, and what it prints."""
    start = perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)
    return perf_counter() - start, printed.decode()
