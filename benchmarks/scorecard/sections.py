"""The simulated sections: which settings each one tries, and how its table is laid out."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from itertools import cycle, islice, product

import numpy as np
import pandas as pd

from benchmarks.scorecard import measures, mgcv
from benchmarks.scorecard.samples import Sample, Setting
from benchmarks.scorecard.truths import CURVES, SURFACES

ROWS = (50, 150, 600, 5000)
LAYOUTS = ("uniform", "skewed", "gapped", "rounded")
NOISES = ("equal", "unequal", "heavy")
FAMILIES = ("binomial", "poisson", "gamma")
CLOUDS = ("square", "correlated")


@dataclass
class Section:
    """`measure` takes a setting and its runs; without one, the setting is set beside mgcv."""

    target: str
    settings: list[Setting]
    runs: int
    by: list[str]
    measure: Callable[[Setting, int], dict[str, float]] | None = None

    def _runs(self, setting: Setting) -> int:
        """The largest samples take most of the time, so they get a third of the runs."""
        return -(-self.runs // 3) if setting.rows > 1000 else self.runs

    def samples(self) -> list[list[Sample]]:
        """The samples of each setting that mgcv must fit."""
        compared = [] if self.measure else self.settings
        return [[s.sample(run) for run in range(self._runs(s))] for s in compared]

    def figures(self) -> pd.DataFrame:
        if self.measure:
            found = [self.measure(setting, self._runs(setting)) for setting in self.settings]
        else:
            batches = self.samples()
            peer = iter(mgcv.bands([sample for batch in batches for sample in batch]))
            found = [
                measures.accuracy(setting, batch, np.array(list(islice(peer, len(batch)))))
                for setting, batch in zip(self.settings, batches)
            ]
        labels = pd.DataFrame(map(asdict, self.settings))
        labels["predictors"] = 1 + labels["design"].isin(CLOUDS)
        return pd.DataFrame(found, pd.MultiIndex.from_frame(labels))

    def report(self, detail: bool) -> str:
        figures = self.figures()
        varying = [name for name in figures.index.names if len(figures.index.unique(name)) > 1]
        others = [[name] for name in varying if detail and [name] != self.by]
        return "\n\n".join(_table(figures, by) for by in [self.by, *others])


def _pooled(column: pd.Series) -> float:
    """One figure for several settings. A missing figure is never skipped, so a failure shows."""
    if column.name.startswith(("constant", "linear")):
        is_tested = (column.index.get_level_values("curve") == "flat") == (
            "constant" in column.name
        )
        column = column[is_tested]
    if column.name.endswith(("error", "score")):
        return np.exp(np.log(column).mean(skipna=False))
    if column.name.endswith("worst at"):
        return column.iloc[0] if len(column) == 1 else np.nan
    return column.min() if column.name.endswith("worst") else column.mean(skipna=False)


def _table(figures: pd.DataFrame, by: list[str]) -> str:
    groups = {", ".join(map(str, key)): part for key, part in figures.groupby(by, sort=False)}
    table = pd.DataFrame({k: v.apply(_pooled) for k, v in (groups | {"all": figures}).items()}).T
    return table.rename_axis(columns=", ".join(by)).to_string(float_format="%.3f", na_rep="-")


def _every(*choices: Iterable) -> list[Setting]:
    return [Setting(*choice) for choice in product(*choices)]


def _null_settings() -> list[Setting]:
    sizes, lines = (50, 150, 600), ("flat", "straight")
    return [
        *_every(sizes, LAYOUTS, lines, NOISES),
        *_every((150, 600), ("even", "uniform"), lines, ["AR(1)"]),
        *(s for name in FAMILIES for s in _every(sizes, LAYOUTS[:2], lines, [name], [name])),
        *_every(sizes, LAYOUTS[:2], lines, ["outliers"], ["symmetric"]),
        *_every((150, 600), CLOUDS, ("flat", "plane"), ["equal"]),
        *_every([200], LAYOUTS, ["flat"], ["negative binomial"], ["poisson"]),
        *_every([200], LAYOUTS, ["flat"], ["sd 0.1 + x"], ["symmetric"]),
    ]


def sections(half: str) -> dict[str, Section]:
    curves, surfaces = list(CURVES[half]), list(SURFACES[half])
    # The worst point needs many runs, so the curves take the layouts and noises in turn.
    turns = zip(product((150, 600), curves), cycle(LAYOUTS), cycle(NOISES))
    sizes = (150, 600)
    return {
        "independent": Section(
            "error ≤ 0.95, score ≤ 0.90, cover 0.94 to 0.98; from 150 rows, whole ≥ 0.92",
            _every(ROWS, LAYOUTS, curves, NOISES),
            8,
            ["rows"],
        ),
        "worst": Section(
            "worst ≥ 0.85",
            [Setting(rows, layout, curve, noise) for (rows, curve), layout, noise in turns],
            300,
            ["rows", "curve", "design", "noise"],
            measures.worst_point,
        ),
        "serial": Section(
            "error ≤ 0.65, cover ≥ 0.91",
            _every(ROWS[1:], ("even", "uniform"), curves, ["AR(1)"]),
            20,
            ["rows"],
        ),
        "families": Section(
            "error ≤ 1.05, score ≤ 1.0, cover ≥ 0.93",
            [s for name in FAMILIES for s in _every(ROWS, LAYOUTS[:3], curves, [name], [name])],
            6,
            ["family", "rows"],
        ),
        "robust": Section(
            "cover ≥ 0.93 (mgcv's fit is least squares)",
            _every(ROWS[:3], LAYOUTS[:2], curves, (*NOISES, "outliers"), ["symmetric"]),
            8,
            ["noise"],
        ),
        "surfaces": Section(
            "error ≤ 1.05, score ≤ 1.0, cover ≥ 0.93",
            _every((*sizes, 2000), CLOUDS, surfaces, NOISES[:2]),
            9,
            ["rows"],
        ),
        "tests": Section(
            "constant and linear 0.02 to 0.08",
            _null_settings(),
            30,
            ["predictors", "family", "noise"],
            measures.rejections,
        ),
        "prediction": Section(
            "each quarter 0.92 to 0.98",
            _every(ROWS, LAYOUTS[:2], curves, (*NOISES, "lopsided")),
            6,
            ["noise", "rows"],
            measures.new_rows_held,
        ),
    }
