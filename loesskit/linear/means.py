"""Binned means with intervals: a look at the data that owes nothing to the fitted curve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Ints


@dataclass(frozen=True)
class BinMeans:
    """The weighted means of `y`, given the `number` of each row's bin. Limits are (2, bins).

    A bin of one unit has no spread to go by, and a bin of equal values has no variance, so the
    caller should expect divisions by zero.
    """

    number: Ints
    y: Floats
    weights: Floats
    clusters: Ints | None = None

    @classmethod
    def by_rank(
        cls, x: Floats, y: Floats, weights: Floats, clusters: Ints | None, most: int
    ) -> BinMeans:
        """Bins of about equal counts. Tied rows stay together, and few values get a bin each."""
        _, site, counts = np.unique(x, return_inverse=True, return_counts=True)
        if len(counts) > most:
            rank = (np.cumsum(counts) - counts / 2) / len(x)
            site = np.unique(np.floor(most * rank), return_inverse=True)[1][site]
        return cls(site, y, weights, clusters)

    def of(self, values: Floats) -> Floats:
        return _totals(self.number, self.weights * values) / self._size

    @cached_property
    def mean(self) -> Floats:
        return self.of(self.y)

    def half_width(self, level: float) -> Floats:
        """That of Student's interval."""
        from scipy.special import stdtrit

        variance, units = self._sandwich
        return stdtrit(units - 1, (1 + level) / 2) * np.sqrt(variance * units / (units - 1))

    def share_limits(self, level: float) -> Floats:
        """Wilson's interval for a proportion, whose weights are trials."""
        from scipy.special import ndtri

        # Rows that were adjusted for other terms can have a mean beyond 0 or 1.
        share, trials, z = np.clip(self.mean, 0, 1), self._size, ndtri((1 + level) / 2)
        if self.clusters is not None:
            trials = np.fmin(trials, share * (1 - share) / self._sandwich[0])
        half = z * np.sqrt(trials * share * (1 - share) + z**2 / 4)
        return (trials * share + z**2 / 2 + np.outer([-1, 1], half)) / (trials + z**2)

    def rate_limits(self, level: float) -> Floats:
        """The exact interval for a rate. Overdispersion counts as less exposure."""
        from scipy.special import gammaincinv

        exposure, tail = np.fmin(self._size, self.mean / self._sandwich[0]), (1 - level) / 2
        lower = np.nan_to_num(gammaincinv(self.mean * exposure, tail))
        return np.array([lower, gammaincinv(self.mean * exposure + 1, 1 - tail)]) / exposure

    @cached_property
    def _size(self) -> Floats:
        return _totals(self.number, self.weights)

    @cached_property
    def _sandwich(self) -> tuple[Floats, Ints]:
        """Each mean's variance, and the number of independent units, rows or clusters, in it."""
        errors: Floats = self.weights / self._size[self.number] * (self.y - self.mean[self.number])
        owner = self.number
        if self.clusters is not None:
            labels = self.clusters.max() + 1
            cells, cell = np.unique(self.number * labels + self.clusters, return_inverse=True)
            errors, owner = _totals(cell, errors), cells // labels
        return _totals(owner, errors**2), np.bincount(owner)


def _totals(owner: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(owner, values), dtype=float)
