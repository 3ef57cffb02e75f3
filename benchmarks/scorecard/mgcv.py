"""mgcv's curve and band for a batch of samples, from one run of R, and kept on disk."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.scorecard.samples import Sample

SCRIPT = Path(__file__).with_suffix(".R")
CACHE = Path(os.environ.get("LOESSKIT_SCORECARD_CACHE", SCRIPT.parents[2] / "build" / "scorecard"))
# Positions in the script's list of families. A robust fit is set beside least squares.
FAMILIES = {"gaussian": 0, "symmetric": 0, "binomial": 1, "poisson": 2, "gamma": 3}


def _encoded(sample: Sample) -> bytes:
    sizes = [len(sample.x), *sample.at.shape, FAMILIES[sample.family]]
    return np.concatenate([sizes, sample.x, sample.y, sample.at], axis=None, dtype=float).tobytes()


def bands(samples: list[Sample]) -> list[np.ndarray]:
    """For each sample, the curve, the lower limit and the upper limit: (3, points)."""
    script = SCRIPT.read_bytes()
    paths = [CACHE / hashlib.sha1(script + _encoded(sample)).hexdigest() for sample in samples]
    if missing := {path: sample for path, sample in zip(paths, samples) if not path.exists()}:
        _fill_cache(missing)
    return [np.fromfile(path).reshape(3, -1) for path in paths]


def _fill_cache(samples: dict[Path, Sample]) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        source, target, answer = (Path(folder, name) for name in ("in", "out", "answer"))
        source.write_bytes(b"".join(map(_encoded, samples.values())))
        subprocess.run(["Rscript", SCRIPT, source, target], check=True)
        ends = np.cumsum([3 * len(sample.at) for sample in samples.values()])
        for path, values in zip(samples, np.split(np.fromfile(target), ends)):
            # Renaming is atomic, so another run never reads half an answer.
            values.tofile(answer)
            answer.replace(path)
