"""The figures of each run, saved under a name, so that one version can be set beside another."""

from pathlib import Path

import pandas as pd

from benchmarks.cache import CACHE

# The columns that name a run.
RUN = ["rows", "design", "curve", "noise", "family", "run"]


def _path(name: str) -> Path:
    return CACHE / "versions" / f"{name}.csv"


def load(name: str) -> pd.DataFrame:
    if not _path(name).exists():
        raise SystemExit(f"Nothing is saved as {name}. Run that version with --save {name}.")
    return pd.read_csv(_path(name), index_col=RUN)


def save(name: str, runs: pd.DataFrame) -> None:
    """Add these runs to those under the name, in place of any that are there already."""
    path = _path(name)
    if path.exists():
        runs = pd.concat([load(name).drop(runs.index, errors="ignore"), runs])
    path.parent.mkdir(parents=True, exist_ok=True)
    runs.to_csv(path.with_suffix(".draft"))
    path.with_suffix(".draft").replace(path)
