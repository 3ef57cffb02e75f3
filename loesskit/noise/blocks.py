"""A time series folded onto a cycle, whose errors are serial in time and not along the phases.

Runs of whole cycles are nearly independent of each other, so they serve as clusters.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.noise.clustered import ClusteredNoise
from loesskit.noise.independent import Residuals

# With fewer cycles, the serial model along the phases does better. It needs many phases, though.
FEWEST_CYCLES, FEWEST_SHORT_CYCLES, MANY_PHASES = 8, 4, 100
# The correlation of neighbouring rows must be so many standard errors above zero.
EVIDENCE = 2.5
# Blocks are doubled until their neighbours' correlation has faded, or so few would be left.
FADED, FEWEST_BLOCKS = 0.1, 8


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
    fewest = FEWEST_CYCLES if phases >= MANY_PHASES else FEWEST_SHORT_CYCLES
    if errors == "independent" or count < fewest:
        return None
    variance = residuals.variance.values[residuals.binning.of_rows]
    scores = residuals.values * np.sqrt(residuals.precision / variance)
    series = scores[np.argsort(turns, kind="stable")]
    if errors != "serial" and _correlation(series) * len(series) ** 0.5 < EVIDENCE:
        return None
    blocks = count
    while True:
        number = cycles * blocks // count
        totals = np.bincount(number, scores).astype(float)
        if blocks // 2 < FEWEST_BLOCKS or _correlation(totals) < FADED:
            return number
        blocks //= 2


def _correlation(series: Floats) -> float:
    return float(series[1:] @ series[:-1] / (series @ series + 1e-300))
