"""Minimising an objective plus a quadratic penalty, by Newton's method with step halving.

Every step lowers the sum, so the solver cannot cycle or run away. Where the outcomes are separated
the sum has no minimum, and it stops when there is nothing left to gain.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loesskit.additive.columns import Columns
from loesskit.arrays import Floats, Mask
from loesskit.families.gaussian import Baseline, Objective, Slopes
from loesskit.linear.sample import Sample

MOST_STEPS, MOST_HALVINGS = 100, 40
# Newton's matrix is costly, so it is kept until some weight has changed by this share.
STALE = 0.05
# The share of its own size that is added to the diagonal, so that a singular system has an answer.
JITTER = 1e-13


class Penalty(NamedTuple):
    """Half of bᵀ `matrix` b. Coefficients that are not `free` stay as they are."""

    matrix: Floats
    free: Mask


class Solution(NamedTuple):
    """The columns' coefficients, the absorbed levels' effects, and the fit at each row."""

    coefficients: Floats
    effects: Floats
    link: Floats


@dataclass(frozen=True, eq=False)
class Equations:
    """Those of least squares on some `columns`, under these `weights` and beside a `baseline`."""

    columns: Columns
    weights: Floats
    baseline: Baseline = field(default_factory=Baseline)

    @cached_property
    def within(self) -> Columns:
        return self.columns.within_levels(self.weights)

    @cached_property
    def variance(self) -> Floats:
        """That of the totals, if each row has the variance one over its weight."""
        return self.baseline.variance(self.within.cross(self.weights), self.columns)

    @cached_property
    def information(self) -> Floats:
        return self.baseline.information(self.variance, self.columns)

    @cached_property
    def level_weights(self) -> Floats:
        assert self.columns.linear.levels is not None
        return np.bincount(self.columns.linear.levels, self.weights).astype(float)

    def updated(self, slopes: Slopes) -> Equations:
        """The equations of Newton's next step: these, unless `STALE` or of another baseline."""
        # A robust fit may set aside all of a level's rows, which must still have a mean.
        weights = np.maximum(slopes.weights, 1e-100)
        is_stale = np.any(np.abs(weights - self.weights) > STALE * weights)
        if is_stale or type(slopes.baseline) is not type(self.baseline):
            return Equations(self.columns, weights, slopes.baseline)
        return self

    def inverse(self, penalty: Penalty) -> Floats:
        """Of the information plus the penalty, with zeros for the coefficients that are held."""
        found, free = np.zeros(self.information.shape), np.outer(penalty.free, penalty.free)
        size = np.count_nonzero(penalty.free)
        found[free] = inverse((self.information + penalty.matrix)[free].reshape(size, size)).ravel()
        return found

    def gradient(self, scores: Floats) -> tuple[Floats, Floats]:
        """The totals of the scores within the absorbed levels, and their mean in each level."""
        totals, levels = self.columns.totals(scores), self.columns.linear.levels
        if levels is None or self.within.means is None:
            return totals, np.zeros(1)
        by_level = np.bincount(levels, scores)
        return totals - by_level @ self.within.means, by_level / self.level_weights

    def step(self, scores: Floats, penalty: Penalty, coefficients: Floats) -> Solution:
        """Newton's step from these coefficients, given each row's downhill slope."""
        totals, effects = self.gradient(scores)
        step = self.inverse(penalty) @ (totals - penalty.matrix @ coefficients)
        if self.within.means is not None:
            effects = effects - self.within.means @ step
        return at(self.columns, step, effects)

    def least_squares(self, y: Floats, penalty: Penalty, held: Floats) -> Solution:
        """The penalised fit to `y`, given the coefficients that are `held`."""
        offset = self.columns.times(held) if held.any() else 0.0
        step = self.step(self.weights * (y - offset), penalty, held)
        return Solution(held + step.coefficients, step.effects, offset + step.link)


def inverse(matrix: Floats) -> Floats:
    size = np.sqrt(matrix.diagonal()) + 1e-150
    scaled = matrix / size / size[:, None]
    scaled.flat[:: len(size) + 1] += JITTER
    return np.linalg.inv(scaled) / size / size[:, None]


def at(columns: Columns, coefficients: Floats, effects: Floats) -> Solution:
    link, levels = columns.times(coefficients), columns.linear.levels
    return Solution(coefficients, effects, link if levels is None else link + effects[levels])


def minimise(
    equations: Equations,
    objective: Objective,
    penalty: Penalty,
    start: Solution,
    least_gain: float,
) -> Solution:
    """Go downhill from the `start` until a step would gain less than `least_gain`."""
    found, slopes = start, objective(start.link)

    def charge(solution: Solution) -> float:
        return float(solution.coefficients @ penalty.matrix @ solution.coefficients) / 2

    for _ in range(MOST_STEPS):
        equations = equations.updated(slopes)
        step = equations.step(slopes.scores, penalty, found.coefficients)
        gain = slopes.scores @ step.link - found.coefficients @ penalty.matrix @ step.coefficients
        before = slopes.value + charge(found)
        for halvings in range(MOST_HALVINGS):
            trial = Solution(*(a + b / 2**halvings for a, b in zip(found, step)))
            if gain <= least_gain and not halvings and np.abs(step.link).max() < 1e-3:
                return trial
            if (slopes := objective(trial.link)).value + charge(trial) < before:
                break
        else:
            break
        found = trial
        if gain <= least_gain:
            break
    return found


def least_gain(working: Sample, link: Floats, known: bool, share: float) -> float:
    """That share of the noise's variance, which is at least the family's own if it is `known`."""
    variance = float(working.weights @ np.square(working.y - link)) / len(working)
    return share * (1 / working.unit if known else variance)
