"""The simulated sections: which settings each one tries, and how its table is laid out."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from itertools import cycle, product

import numpy as np
import pandas as pd

from benchmarks.scorecard import measures, mgcv, versions
from benchmarks.scorecard.samples import Sample, Setting
from benchmarks.scorecard.truths import CURVES, SURFACES

ROWS = (50, 150, 600, 5000)
LAYOUTS = ("uniform", "skewed", "gapped", "rounded")
NOISES = ("equal", "unequal", "heavy")
FAMILIES = ("binomial", "poisson", "gamma")
CLOUDS = ("square", "correlated")
STUDIES = {
    "gaussian": ("subjects", "schools", "precision weights", "sampling weights"),
    "binomial": ("binary subjects", "binary weights"),
}
SETTING = versions.RUN[:-1]
COVERS = ["cover", "contrast cover", "slope cover", "grid cover", "whole", "grid whole", "edf"]
COVERED = "each cover 0.93 to 0.98"


@dataclass
class Section:
    """`measure` takes a setting and its runs; without one, the accuracy is measured."""

    target: str
    settings: list[Setting]
    runs: int
    by: list[str]
    measure: Callable[[Setting, int], dict[str, float]] | None = None
    has_peer: bool = True

    def _runs(self, setting: Setting) -> int:
        """The largest samples take most of the time, so they get a third of the runs."""
        return -(-self.runs // 3) if setting.rows > 1000 else self.runs

    def _samples(self) -> dict[tuple[Setting, int], Sample]:
        return {(s, run): s.sample(run) for s in self.settings for run in range(self._runs(s))}

    def peer_runs(self) -> pd.DataFrame | None:
        """mgcv's losses in each run."""
        if self.measure or not self.has_peer:
            return None
        samples = self._samples()
        bands = dict(zip(samples, mgcv.bands(list(samples.values()))))
        return _by_run({k: measures.curve_losses(k[0], samples[k], bands[k]) for k in samples})

    def figures(self, save: str | None, against: list[str]) -> dict[str, pd.DataFrame]:
        """Tables with a row for each setting, under their titles."""
        if self.measure:
            found = {(s, 0): self.measure(s, self._runs(s)) for s in self.settings}
            return {"": _by_run(found).droplevel("run")}
        others = {"mgcv": self.peer_runs()} | {name: versions.load(name) for name in against}
        ours = _by_run({k: measures.accuracy(k[0], one) for k, one in self._samples().items()})
        if save:
            versions.save(save, ours)
        tables = {"Our coverage": _means(ours[COVERS])}
        for name, theirs in others.items():
            if theirs is not None and len(shared := ours.index[ours.index.isin(theirs.index)]):
                title = f"Our losses over {name}'s, and its coverage ({len(shared)} runs)"
                tables[title] = _compared(ours.loc[shared], theirs.loc[shared])
        return tables

    def report(self, detail: bool, save: str | None, against: list[str]) -> str:
        parts = []
        for title, figures in self.figures(save, against).items():
            labels = figures.index.to_frame()
            labels["predictors"] = 1 + labels["design"].isin(CLOUDS)
            figures = figures.set_axis(pd.MultiIndex.from_frame(labels))
            varying = labels.columns[labels.nunique() > 1]
            others = [[name] for name in varying if detail and [name] != self.by]
            parts += [f"{title}\n{_table(figures, by)}" for by in [self.by, *others]]
        return "\n\n".join(parts)


def _by_run(found: dict[tuple[Setting, int], dict[str, float]]) -> pd.DataFrame:
    labels = [(*astuple(setting), run) for setting, run in found]
    return pd.DataFrame(found.values(), pd.MultiIndex.from_tuples(labels, names=versions.RUN))


def _means(runs: pd.DataFrame) -> pd.DataFrame:
    """The mean in each setting, which is missing if any run's figure is."""
    means = runs.groupby(SETTING, sort=False).mean()
    return means.mask(runs.isna().groupby(SETTING, sort=False).any())


def _compared(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    losses = theirs.columns[theirs.columns.str.contains("^error|grid error|score")]
    covers = theirs.columns.intersection(COVERS[:3])
    return (_means(ours[losses]) / _means(theirs[losses])).join(_means(theirs[covers]))


def balanced(settings: list[Setting], number: int) -> list[Setting]:
    """Some of the settings, with each size, design, curve and noise about equally often.

    A smaller choice is part of a larger one, so that saved answers serve both.
    """
    left = [list(enumerate(astuple(setting))) for setting in settings]
    left = [left[k] for k in np.random.default_rng(0).permutation(len(left))]
    chosen, uses = set(), Counter()
    for _ in range(min(number, len(left))):
        left.remove(parts := min(left, key=lambda parts: sum(uses[part] for part in parts)))
        uses.update(parts)
        chosen.add(Setting(*dict(parts).values()))
    return [setting for setting in settings if setting in chosen]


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


def sections(shapes: str) -> dict[str, Section]:
    curves, surfaces = list(CURVES[shapes]), list(SURFACES[shapes])
    # The worst point needs many runs, so the curves take the layouts and noises in turn.
    turns = zip(product((150, 600), curves), cycle(LAYOUTS), cycle(NOISES))
    sizes = (150, 600)
    return {
        "independent": Section(
            f"error ≤ 0.90, score ≤ 0.88, {COVERED}; from 150 rows, whole ≥ 0.92",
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
            f"error ≤ 0.62, score ≤ 0.45, {COVERED}",
            _every(ROWS[1:], ("even", "uniform"), curves, ["AR(1)"]),
            20,
            ["rows"],
        ),
        "families": Section(
            f"error ≤ 0.97, score ≤ 0.97, {COVERED}",
            [s for name in FAMILIES for s in _every(ROWS, LAYOUTS[:3], curves, [name], [name])],
            6,
            ["family"],
        ),
        "robust": Section(
            f"{COVERED} (mgcv's fit is least squares)",
            _every(ROWS[:3], LAYOUTS[:2], curves, (*NOISES, "outliers"), ["symmetric"]),
            8,
            ["noise"],
        ),
        "surfaces": Section(
            f"error ≤ 0.95, score ≤ 0.95, {COVERED}",
            _every((*sizes, 2000), CLOUDS, surfaces, NOISES[:2]),
            9,
            ["rows"],
        ),
        "designs": Section(
            COVERED,
            [s for k, v in STUDIES.items() for s in _every(sizes, LAYOUTS[:2], curves, v, [k])],
            8,
            ["noise"],
            has_peer=False,
        ),
        "quantiles": Section(
            COVERED,
            _every(sizes, LAYOUTS[:2], curves, ("median", "0.9 quantile")),
            6,
            ["noise"],
            has_peer=False,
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
