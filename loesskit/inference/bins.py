"""Binned means with intervals: a look at the data that owes nothing to the fitted curve."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from loesskit.arrays import Floats, Ints


@dataclass(frozen=True)
class Bins:
    """The `number` of each row's bin, and its weight. Means are weighted."""

    number: Ints
    weights: Floats

    @classmethod
    def by_rank(cls, x: Floats, weights: Floats, most: int) -> "Bins":
        """Bins of about equal counts. Tied rows stay together, and few values get a bin each."""
        _, site, counts = np.unique(x, return_inverse=True, return_counts=True)
        if len(counts) > most:
            rank = (np.cumsum(counts) - counts / 2) / len(x)
            site = np.unique(np.floor(most * rank), return_inverse=True)[1][site]
        return cls(site, weights)

    def total(self, values: Floats) -> Floats:
        return _totals(self.number, values)

    def mean(self, values: Floats) -> Floats:
        return self.total(self.weights * values) / self.total(self.weights)

    def limits(self, y: Floats, clusters: Ints | None, family: str, level: float) -> Floats:
        """The lower and upper limits for each bin's mean, of shape (2, bins)."""
        mean, size, tail = self.mean(y), self.total(self.weights), (1 - level) / 2
        variance, units = self._sandwich(y, clusters)
        # A bin of one unit has no spread to go by, and a bin of equal values has no variance.
        with np.errstate(divide="ignore", invalid="ignore"):
            if family == "binomial":
                if clusters is not None:
                    size = np.fmin(size, mean * (1 - mean) / variance)
                return _wilson(mean, size, special.ndtri(1 - tail))
            if family == "poisson":
                size = np.fmin(size, mean / variance)  # Overdispersion counts as less exposure.
                lower = np.nan_to_num(special.gammaincinv(mean * size, tail))
                return np.array([lower, special.gammaincinv(mean * size + 1, 1 - tail)]) / size
            half = special.stdtrit(units - 1, 1 - tail) * np.sqrt(variance * units / (units - 1))
        sides = np.outer([-1, 1], half)
        return mean * np.exp(sides / mean) if family == "gamma" else mean + sides

    def _sandwich(self, y: Floats, clusters: Ints | None) -> tuple[Floats, Ints]:
        """Each mean's variance, and the number of independent units, rows or clusters, in it."""
        shares = self.weights / self.total(self.weights)[self.number]
        errors: Floats = shares * (y - self.mean(y)[self.number])
        owner = self.number
        if clusters is not None:
            labels = clusters.max() + 1
            cells, cell = np.unique(self.number * labels + clusters, return_inverse=True)
            errors, owner = _totals(cell, errors), cells // labels
        return _totals(owner, errors**2), np.bincount(owner)


def _totals(owner: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(owner, values), dtype=float)


def _wilson(share: Floats, trials: Floats, z: float) -> Floats:
    half = z * np.sqrt(trials * share * (1 - share) + z**2 / 4)
    return (trials * share + z**2 / 2 + np.outer([-1, 1], half)) / (trials + z**2)
