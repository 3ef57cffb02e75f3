"""How often the 95% bands hold the true curve, with the span chosen by GCV in each run.

python -m benchmarks.coverage [runs]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product, repeat

import numpy as np
import pandas as pd

import loesskit as lk

CURVES = {
    "straight": lambda x: 2 * x,
    "smooth": lambda x: np.sin(2 * np.pi * x),
    "peaked": lambda x: np.sin(4 * x - 2) + 2 * np.exp(-30 * (4 * x - 2) ** 2 / 4),
    "wiggly": lambda x: np.sin(8 * np.pi * x),
}
NOISES = {"equal": lambda x: 0.3 + 0 * x, "unequal": lambda x: 0.1 + 0.5 * x}
# The two parameters of a beta distribution.
DESIGNS = {"uniform": (1, 1), "mildly skewed": (1.2, 2), "skewed": (1, 4)}
# Just past 2,000 rows δ₂ is approximated, so the largest size tries that too.
ROWS = (50, 150, 2001)
POINTS = 41


def study(rows: int, design: str, curve: str, noise: str, runs: int) -> dict[str, float]:
    """One setting. The bands are read at evenly spaced quantiles of x, the extremes included."""
    rng = np.random.default_rng([rows, *map(len, (design, curve, noise))])
    held: dict[tuple[str, bool], list] = {}
    ratios = []
    for _ in range(runs):
        x = rng.beta(*DESIGNS[design], rows)
        y = CURVES[curve](x) + NOISES[noise](x) * rng.standard_normal(rows)
        fit, at = lk.loess("y ~ x", {"x": x, "y": y}, progress=False), np.linspace(0, 1, POINTS)
        at, widths = np.quantile(x, at), {}
        for key in product(("corrected", "classical"), (False, True)):
            band = fit.confidence_band(at, method=key[0], simultaneous=key[1])
            lower, upper = band["lower"].to_numpy(), band["upper"].to_numpy()
            held.setdefault(key, []).append(
                (lower <= CURVES[curve](at)) & (CURVES[curve](at) <= upper)
            )
            widths[key] = np.median(upper - lower)
        ratios.append(widths["corrected", False] / widths["classical", False])
    figures = {"width": float(np.median(ratios))}
    for method in ("corrected", "classical"):
        by_point = np.mean(held[method, False], axis=0)
        figures[f"{method} mean"], figures[f"{method} worst"] = by_point.mean(), by_point.min()
        figures[f"{method} whole"] = np.all(held[method, True], axis=1).mean()
    return figures


def main(runs: int = 300) -> None:
    settings = list(product(ROWS, DESIGNS, CURVES, NOISES))
    found = []
    with ProcessPoolExecutor() as pool:
        for setting, figures in zip(settings, pool.map(study, *zip(*settings), repeat(runs))):
            print(*setting, *(f"{k} {v:.3f}" for k, v in figures.items()), sep=", ", flush=True)
            found.append(figures)
    index = pd.MultiIndex.from_tuples(settings, names=["rows", "x", "curve", "noise"])
    table = pd.DataFrame(found, index)
    spans = table.groupby(["rows", "x"], sort=False).agg(lambda v: f"{v.min():.2f}–{v.max():.2f}")
    print(spans.to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
