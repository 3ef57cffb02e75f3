"""The automatic search for many responses, on one set of bins and one solved ladder.

The usual response has independent noise, and those are searched together as rows of one array.
Any that shows a sign of more goes through the ordinary steps, on the shared fits.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.batch.independent import measure_independent, weigh_independent
from loesskit.engine.ladder import smooth_ladder, tangent_terms
from loesskit.engine.parallel import chunks
from loesskit.fitting.automatic.ladder import LineLadder
from loesskit.fitting.automatic.search import first_binning, make_ladder, weigh
from loesskit.fitting.problem import Problem
from loesskit.linear.binning import BinnedFits
from loesskit.noise import Noise, find_noise
from loesskit.noise.find import first_pilot
from loesskit.noise.serial import SerialNoise
from loesskit.noise.variance import Variance

# The responses' numbers that one step holds, which should fit in the processor's cache.
CHUNK_NUMBERS = 2**17


class Found(NamedTuple):
    """A response's position on the ladder at each bin; its variance, if that is all its noise."""

    positions: Floats
    variance: Variance | None


class SharedSearch:
    """The search of a least-squares `problem`, for any other responses on its rows."""

    def __init__(self, problem: Problem) -> None:
        sample, binning = problem.sample, first_binning(problem)
        self.problem, self.binning = problem, binning
        self.ladder = make_ladder(problem, sample, binning)
        pooled, models = binning.pooled(sample), self.ladder.models
        # The fits are linear in the bins' totals, so those of the unit vectors give them all.
        units, terms = np.eye(len(binning)), tangent_terms(problem.terms)
        found = smooth_ladder(binning.sites, pooled.weights, models, units, terms)
        kernels, influence = map(np.nan_to_num, found)
        edf = np.maximum.accumulate(influence @ pooled.weights)
        rungs = max(1, int(np.sum(edf <= problem.most_edf)))
        self.kernels = np.ascontiguousarray(kernels[:, :, :rungs])
        self.fits = BinnedFits(binning, pooled, models, kernels[:, 0], influence).first(rungs)
        self.is_exhausted = binning.is_finest or 1.5 * edf[rungs - 1] > problem.most_edf

    def search(self, y: Floats) -> Iterator[tuple[int, Found]]:
        """What is found for each row of `y`, (responses, sorted rows), that needs no finer bins."""
        sample, pooled, rows = self.problem.sample, self.fits.pooled, y.shape[1]
        means = self.binning.total(y * sample.weights) / pooled.weights
        total = np.einsum("cr,cr,r->c", y, y, sample.weights)
        pilots, floors = first_pilot(self._fits(means), total, rows)
        for pilot in np.unique(pilots).tolist():
            alike = np.flatnonzero(pilots == pilot)
            for part in chunks(len(alike), CHUNK_NUMBERS // rows):
                which = alike[part]
                together = dict(self._together(y, means, floors, which, pilot))
                for k in which.tolist():
                    if found := together.get(k) or self._alone(y[k], means[k]):
                        yield k, found

    def _fits(self, means: Floats) -> BinnedFits:
        """The ladder's fits to the bins' `means`. Several responses add an axis before windows."""
        pooled = self.fits.pooled
        tangents = np.moveaxis(np.tensordot(means * pooled.weights, self.kernels, (-1, 1)), -3, 0)
        own = replace(pooled, y=means if means.ndim == 1 else means[:, None])
        return replace(self.fits, pooled=own, tangents=tangents)

    def _together(
        self, y: Floats, means: Floats, floors: Floats, which: Ints, pilot: int
    ) -> Iterator[tuple[int, Found]]:
        problem, ladder, sample = self.problem, self.ladder, self.problem.sample
        modelled = sample.survey is None and sample.clusters is None and not problem.period
        if not (modelled and isinstance(ladder, LineLadder)) or problem.settings.errors == "serial":
            return
        fits = self._fits(means[which])
        variance, clear = measure_independent(problem, y[which], fits, pilot, floors[which])
        positions = weigh_independent(ladder, fits, variance.values, pilot)
        for row in np.flatnonzero(clear).tolist():
            if self.is_exhausted or not self._is_cramped(positions[row], pilot):
                own = Variance(variance.values[row], variance.df[row])
                yield int(which[row]), Found(positions[row], own)

    def _alone(self, y: Floats, means: Floats) -> Found | None:
        problem, fits = self.problem, self._fits(means)
        sample = replace(problem.sample, y=y)
        noise, pilot, detail = find_noise(
            problem.family,
            sample,
            sample,
            fits,
            problem.settings.errors,
            problem.is_series,
            problem.turns,
        )
        positions = weigh(self.ladder, fits, noise, pilot).positions
        suspect = isinstance(noise, SerialNoise) and not problem.is_series
        if (detail or suspect or self._is_cramped(positions, pilot)) and not self.is_exhausted:
            return None
        plain = type(noise) is Noise and not noise.is_dependent and sample.survey is None
        return Found(positions, noise.residuals.variance if plain else None)

    def _is_cramped(self, positions: Floats, pilot: int) -> bool:
        return max(positions.max(), pilot - 1) > self.ladder.rungs - 2.5
