"""mgcv's curve and band for a batch of samples, from one run of R, and kept on disk."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.cache import kept
from benchmarks.scorecard.samples import Sample

SCRIPT = Path(__file__).with_suffix(".R")
# Positions in the script's list of families. A robust fit is set beside least squares.
FAMILIES = {"gaussian": 0, "symmetric": 0, "binomial": 1, "poisson": 2, "gamma": 3}


def _encoded(sample: Sample) -> bytes:
    sizes = [len(sample.x), *sample.at.shape, FAMILIES[sample.family]]
    return np.concatenate([sizes, sample.x, sample.y, sample.at], axis=None, dtype=float).tobytes()


def bands(samples: list[Sample]) -> list[np.ndarray]:
    """For each sample, the curve, the lower limit and the upper limit: (3, points)."""
    keys = [SCRIPT.read_bytes() + _encoded(sample) for sample in samples]
    return kept("scorecard", keys, lambda missing: _run([samples[k] for k in missing]))


def _run(samples: list[Sample]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in"), Path(folder, "out")
        source.write_bytes(b"".join(map(_encoded, samples)))
        subprocess.run(["Rscript", SCRIPT, source, target], check=True)
        ends = np.cumsum([3 * len(sample.at) for sample in samples])
        return [values.reshape(3, -1) for values in np.split(np.fromfile(target), ends[:-1])]
