"""The loss of additive models on held-out rows, over mgcv's."""

import numpy as np
import pandas as pd

from benchmarks.trial import mgcv
from benchmarks.trial.case import Case
from benchmarks.trial.judge import Breach, time_limit, watched
from benchmarks.trial.kinds import KINDS
from benchmarks.trial.tables import Table, generator

TARGET = "clipped at most 0.97, and over 1.5 on at most 0.02"
COMPARED = [KINDS["additive/gaussian/plain"], KINDS["additive/binomial/plain"]]


def cases(tables: list[Table]) -> list[Case]:
    """The binary outcome is whether y is above its median, so that both halves have events."""
    return [
        Case(table._replace(data=table.data.assign(binary=table.data["high"])), kind)
        for table in tables
        for kind in COMPARED
        if {*kind.columns, "high"} <= set(table.data)
    ]


def _held(case: Case) -> np.ndarray:
    return generator(case.table.name, case.table.seed, "held").permutation(len(case.data)) % 2 == 1


def peers(cases: list[Case]) -> list[np.ndarray]:
    return mgcv.predictions([mgcv.request(case.kind, case.data, _held(case)) for case in cases])


def _loss(case: Case, mean: np.ndarray) -> float:
    """Squared error or log loss. The floors keep rounding from ranking two perfect fits."""
    y = case.data[case.kind.outcome].to_numpy()[_held(case)]
    if case.kind.response == "binomial":
        return -np.log(np.clip(np.where(y, mean, 1 - mean), 1e-6, 1 - 1e-6)).mean()
    return np.mean((y - mean) ** 2) + 1e-12 * y.var()


def ratio(case: Case, peer: np.ndarray, seconds: float) -> tuple[float, list[Breach]]:
    """The ratio is NaN if we give no prediction."""
    found: list[Breach] = []
    held, value = _held(case), np.nan
    with time_limit(seconds), watched("loss", found):
        ours = case.kind.fit(case.data[~held]).predict(case.data[held]).to_numpy()
        value = _loss(case, ours) / _loss(case, peer)
        if not value <= 1.5:
            found.append(Breach("loss", "loss", f"{value:.3g} times mgcv's"))
    return value, found


def figures(ratios: pd.Series) -> pd.Series:
    known = ratios.dropna()
    found = {
        "tables": len(ratios),
        "failed": len(ratios) - len(known),
        "clipped": np.exp(np.log(known.clip(0.5, 2)).mean()),
        "unclipped": np.exp(np.log(known).mean()),
        "median": known.median(),
        "over 1.5": (known > 1.5).mean(),
        "worst": known.max(),
    }
    return pd.Series(found)
