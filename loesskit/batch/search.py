"""The automatic search for many responses, on one set of bins and one solved ladder."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.ladder import smooth_ladder, tangent_terms
from loesskit.fitting.automatic.search import Choice, _weigh, first_binning, make_ladder
from loesskit.fitting.problem import Problem
from loesskit.linear.binning import BinnedFits
from loesskit.linear.sample import Sample
from loesskit.noise import find_noise
from loesskit.noise.serial import SerialNoise


class SharedSearch:
    """The search of a least-squares `problem`, for any other responses on its rows."""

    def __init__(self, problem: Problem) -> None:
        sample, binning = problem.sample, first_binning(problem)
        self.problem, self.binning = problem, binning
        self.ladder = make_ladder(problem, sample, binning)
        self.pooled, models = binning.pooled(sample), self.ladder.models
        # The fits are linear in the bins' totals, so those of the unit vectors give them all.
        units, terms = np.eye(len(binning)), tangent_terms(problem.terms)
        found = smooth_ladder(binning.sites, self.pooled.weights, models, units, terms)
        kernels, influence = map(np.nan_to_num, found)
        edf = np.maximum.accumulate(influence @ self.pooled.weights)
        rungs = max(1, int(np.sum(edf <= problem.most_edf)))
        self.models, self.influence = models[:rungs], influence[:rungs]
        self.kernels = np.ascontiguousarray(kernels[:, :, :rungs].swapaxes(0, 1))
        self.is_exhausted = binning.is_finest or 1.5 * edf[rungs - 1] > problem.most_edf

    def choices(self, y: Floats) -> Iterator[Choice | None]:
        """For each of `y`, (responses, sorted rows), its choice; None if it needs finer bins."""
        sample, pooled = self.problem.sample, self.pooled
        totals = self.binning.total(y * sample.weights)
        tangents = np.tensordot(totals, self.kernels, 1)
        for own, means, curves in zip(y, totals / pooled.weights, tangents):
            fits = BinnedFits(
                self.binning, replace(pooled, y=means), self.models, curves, self.influence
            )
            yield self._choose(replace(sample, y=own), fits)

    def _choose(self, sample: Sample, fits: BinnedFits) -> Choice | None:
        problem = self.problem
        noise, pilot, detail = find_noise(
            problem.family, sample, sample, fits, problem.settings.errors, problem.is_series
        )
        choice = _weigh(self.ladder, fits, noise, pilot)
        suspect = isinstance(noise, SerialNoise) and not problem.is_series
        cramped = max(choice.positions.max(), pilot - 1) > self.ladder.rungs - 2.5
        return choice if self.is_exhausted or not (detail or suspect or cramped) else None
