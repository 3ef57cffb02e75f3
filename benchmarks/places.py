"""How often the 95% intervals for peaks, turning points and crossings hold the true place.

Run ``python -m benchmarks.places [replicates] [shape ...]``. Replicates take turns at 150, 400 and
1,000 rows. A sample in which no crossing is found counts as a miss.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import loesskit as lk

ROWS = (150, 400, 1000)
GRID = np.linspace(0, 1, 100_001)
# Each has a curve on the link scale, with a range of about 2, and a kind of model.
SHAPES = {
    "sine": (lambda x: np.sin(2 * np.pi * x), "plain"),
    "lopsided": (lambda x: 2 * (x / 0.2) * np.exp(1 - x / 0.2), "plain"),
    "bump": (lambda x: 2 * np.exp(-(((x - 0.6) / 0.1) ** 2)), "plain"),
    "cliff": (lambda x: 3.3 * x * expit((0.8 - x) / 0.04), "plain"),
    "cycle": (lambda x: np.exp(np.cos(2 * np.pi * (x - 0.01))), "cycle"),
    "additive": (lambda x: 13.5 * x * (1 - x) ** 2, "additive"),
    "counts": (lambda x: 2 * np.sin(np.pi * x**1.5), "poisson"),
}


def fitted(shape: str, seed: int) -> tuple[lk.LoessResults, float]:
    """A fit to one sample, and the mean of what its other terms add."""
    (curve, kind), random = SHAPES[shape], np.random.default_rng([seed, list(SHAPES).index(shape)])
    x, other = random.random((2, ROWS[seed % len(ROWS)]))
    if kind == "poisson":
        data = {"x": x, "y": random.poisson(np.exp(curve(x)))}
        return lk.loess("y ~ x", data, family="poisson", progress=False), 0.0
    rest = (other + x) / 2
    added = (kind == "additive") * 2 * rest
    data = {"x": x, "rest": rest, "y": curve(x) + added + random.normal(0, 0.5, len(x))}
    formula = {"plain": "y ~ x", "cycle": "y ~ lo(x, period=1)", "additive": "y ~ lo(x) + rest"}
    return lk.loess(formula[kind], data, progress=False), added.mean()


def judged(table: pd.DataFrame, truth: float, is_cycle: bool) -> tuple[bool, float]:
    """Whether the interval of the place that is nearest to the truth holds it, and its width."""
    if table.empty:
        return False, np.nan
    truths = truth + is_cycle * np.round(table["x"] - truth)
    row = table.loc[nearest := (table["x"] - truths).abs().idxmin()]
    return row["lower"] <= truths[nearest] <= row["upper"], row["upper"] - row["lower"]


def study(shape: str, replicates: int) -> str:
    (curve, kind), found = SHAPES[shape], []
    values = curve(GRID)
    peak, level = GRID[values.argmax()], values.min() + 0.7 * np.ptp(values)
    crossing = GRID[np.flatnonzero(np.diff(np.sign(values - level)))[-1]]
    for seed in range(replicates):
        fit, added = fitted(shape, seed)
        height = np.exp(level) if kind == "poisson" else level + added
        tables = fit.maximum(), fit.crossings(0, derivative=1), fit.crossings(height)
        found.append(
            [judged(*pair, kind == "cycle") for pair in zip(tables, (peak, peak, crossing))]
        )
    held, widths = np.array(found).T
    cells = (f"{own.mean():8.3f} ({np.nanmedian(width):.3f})" for own, width in zip(held, widths))
    return f"{shape:10}{''.join(cells)}"


if __name__ == "__main__":
    print(f"{'':10}{'peak (width)':>16}{'turning point':>16}{'crossing':>16}")
    for name in sys.argv[2:] or SHAPES:
        print(study(name, int(sys.argv[1]) if sys.argv[1:] else 300), flush=True)
