"""A time series folded onto a cycle, whose errors are serial in time and not along the phases.

Runs of whole cycles are nearly independent of each other, so they serve as clusters.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, Ints
from loesskit.noise.clustered import ClusteredNoise
from loesskit.noise.independent import Residuals

# On so many phases the serial model along them does better, unless there are many cycles.
MANY_PHASES = 100
# Blocks are doubled until their neighbours' correlation has faded to this.
FADED = 0.1


@dataclass(frozen=True, eq=False)
class BlockedNoise(ClusteredNoise):
    crosses_groups = False
    is_serial = True

    def findings(self) -> Iterator[str]:
        blocks = len(np.unique(self.clusters))
        yield f"serial correlation in time (measured on {blocks:,} blocks of whole cycles)"


def serial_blocks(residuals: Residuals, turns: Floats, errors: str) -> Ints | None:
    """Each sorted row's block, if the errors are serial in time, which `turns` gives in cycles."""
    cycles = np.unique(np.floor(turns - turns.min() + 1e-9), return_inverse=True)[1]
    count, phases = cycles.max() + 1, len(residuals.binning.fine)
    fewest = tuning.FEWEST_UNITS / (1 if phases >= MANY_PHASES else 2)
    if errors == "independent" or count < fewest:
        return None
    variance = residuals.variance.values[residuals.binning.of_rows]
    scores = residuals.values * np.sqrt(residuals.precision / variance)
    series = scores[np.argsort(turns, kind="stable")]
    # As by BIC, the correlation's squared z-score must exceed the logarithm of the rows.
    if errors != "serial" and _correlation(series) < (np.log(len(series)) / len(series)) ** 0.5:
        return None
    blocks = count
    while True:
        number = cycles * blocks // count
        totals = np.bincount(number, scores).astype(float)
        if blocks // 2 < tuning.FEWEST_UNITS or _correlation(totals) < FADED:
            return number
        blocks //= 2


def _correlation(series: Floats) -> float:
    return float(series[1:] @ series[:-1] / (series @ series + 1e-300))
