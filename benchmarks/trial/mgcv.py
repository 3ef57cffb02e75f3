"""mgcv's predictions for a batch of models, from one run of R, and kept on disk."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.cache import kept
from benchmarks.trial.kinds import Kind

SCRIPT = Path(__file__).with_suffix(".R")
TRANSLATIONS = {
    r"~ a$": "~ lo(a)",
    r"~ a \+ b$": "~ lo(a, b)",
    r"lo\(a, by=C\(f\)\)": "s(a, by = factor(f), k = size(known$a)) + C(f)",
    r"lo\(b, by=z\)": "s(b, by = z, k = size(known$b))",
    r"lo\((\w)\)": r"s(\1, k = size(known$\1))",
    r"lo\((\w, \w)\)": r"te(\1)",
    r"C\(": "factor(",
}


class Request(NamedTuple):
    formula: str
    family: str
    rows: str


def request(kind: Kind, data: pd.DataFrame, held: Any = 0) -> Request:
    """Robust and quantile fits are set beside least squares. Weights and clusters are left out."""
    formula = kind.formula
    for ours, theirs in TRANSLATIONS.items():
        formula = re.sub(ours, theirs, formula)
    family = kind.options.get("family", "gaussian").replace("symmetric", "gaussian")
    return Request(formula, family, data[kind.columns].assign(held=1 * held).to_csv(index=False))


def predictions(requests: list[Request]) -> list[np.ndarray]:
    """The mean at the held rows, or else at all of them. It is empty if mgcv fails."""
    keys = [SCRIPT.read_bytes() + repr(one).encode() for one in requests]
    return kept("trial", keys, lambda missing: _run([requests[k] for k in missing]))


def _run(requests: list[Request]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(requests)[["formula", "family"]].to_csv(Path(folder, "models.csv"))
        for number, one in enumerate(requests, 1):
            Path(folder, f"{number}.csv").write_text(one.rows)
        subprocess.run(["Rscript", SCRIPT, folder], check=True)
        return [np.fromfile(Path(folder, f"{k + 1}.out")) for k in range(len(requests))]
