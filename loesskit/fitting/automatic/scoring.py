"""Any family's automatic curve: linearise, choose a window, converge in it, and choose again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats
from loesskit.engine.bridges import make_smoother
from loesskit.engine.windows import LocalModel
from loesskit.families.quantile_curves import settle
from loesskit.fitting.automatic.search import (
    Choice,
    choose_window,
    first_binning,
    make_ladder,
)
from loesskit.fitting.automatic.ties import with_ties
from loesskit.fitting.problem import Problem
from loesskit.linear.binning import BinnedFits, Binning
from loesskit.linear.criteria import ROUNDING
from loesskit.linear.sample import Sample
from loesskit.progress import counting

MOST_ROUNDS, MOST_STEPS = 4, 25
# The curve has converged when a step moves no bin by this many of its standard errors. The window
# is chosen again if converging moved the curve by more than the second figure.
SETTLED, SAME_CURVE = 0.02, 2.0
# Under a log or logit link, no step is longer than this, since Newton's method can overshoot.
LONGEST_STEP = 2.5


class Rival(NamedTuple):
    """The `choice` that the option `errors` would give, and how plausible that reading is."""

    choice: Choice
    plausibility: float
    errors: str

    @property
    def edf(self) -> float:
        sites, weights = self.choice.binning.sites, self.choice.fits.pooled.weights
        return float(
            make_smoother(sites, weights, self.choice.model).influence(sites.points) @ weights
        )


@dataclass(frozen=True, eq=False)
class Pilot:
    """A well-chosen curve, and the `choice` behind it.

    For a family that iterates, `link` is the converged curve at each row. A quantile's search
    starts from the `opening` choice for the mean, which serves any other quantile too.
    """

    problem: Problem
    choice: Choice
    link: Floats | None = None
    opening: Choice | None = None

    @property
    def working(self) -> Sample:
        """The linear problem whose noise was measured."""
        return self.choice.noise.residuals.working

    @cached_property
    def rivals(self) -> list[Rival]:
        """The readings of the noise that are plausible but not sure. Usually there are none."""
        found = []
        for errors, plausibility in zip(("independent", "serial"), self.choice.plausible):
            if 0 < plausibility < 1:
                told = replace(self.problem, settings=replace(self.problem.settings, errors=errors))
                choice = choose_window(told, self.working, self.choice.binning)
                found.append(Rival(choice, plausibility, errors))
        return found


def find_pilot(problem: Problem, opening: Choice | None = None) -> Pilot:
    problem = with_ties(problem)
    with counting("rounds", None, "Choosing the window") as step:
        if problem.family.is_kinked:
            return _find_quantile(problem, opening, step)
        return _find_pilot(problem, step)


def _find_pilot(problem: Problem, step: Callable[[], None]) -> Pilot:
    sample, family, binning = problem.sample, problem.family, first_binning(problem)
    if family.is_linear:
        choice = choose_window(problem, sample, binning)
        return Pilot(problem, choice)

    link = family.start(sample, binning.local_mean)
    if link is None:
        link = _least_squares(choose_window(problem, sample, binning))
    elif family.pools:  # A few steps in a middling window save a round of the search.
        ladder = make_ladder(problem, family.linearise(sample, link, binning.local_mean), binning)
        link = _converge(problem, binning, ladder.models[ladder.rungs // 2], link, steps=3)[0]
    for _ in range(MOST_ROUNDS):
        working = family.linearise(sample, link, binning.local_mean)
        choice = choose_window(problem, working, binning)
        binning, model = choice.binning, choice.model
        link, moved = _converge(problem, binning, model, link)
        step()
        if moved < SAME_CURVE:
            break
    return Pilot(problem, choice, link)


def _find_quantile(problem: Problem, opening: Choice | None, step: Callable[[], None]) -> Pilot:
    """A tail may have too few rows to show a peak, so the mean's window is a guide."""
    sample, family = problem.sample, problem.family
    opening = opening or choose_window(problem, family.winsorised(sample), first_binning(problem))
    link, binning = _least_squares(opening), opening.binning
    for _ in range(MOST_ROUNDS):
        choice = choose_window(problem, family.linearise(sample, link, binning.local_mean), binning)
        binning, widest = choice.binning, opening.positions - tuning.WIDER_RUNGS
        if choice.ladder.varies:
            widest = opening.binning.carry(widest, binning.sites.points)
        positions = np.minimum(np.maximum(choice.positions, widest), len(choice.scores) - 1)
        choice = replace(choice, positions=positions)
        smooth = partial(_smooth, binning, choice.model)
        link, moved = settle(family, sample, link, binning.local_mean, smooth)
        step()
        if moved < SAME_CURVE:
            break
    return Pilot(problem, choice, link, opening)


def settle_on_bins(problem: Problem, binning: Binning, model: LocalModel) -> Floats:
    """A quantile's curve at each row, in a given window that is wide beside the bins."""
    sample, family, smooth = problem.sample, problem.family, partial(_smooth, binning, model)
    return settle(family, sample, smooth(family.winsorised(sample))[0], binning.local_mean, smooth)[
        0
    ]


def _least_squares(choice: Choice) -> Floats:
    fits = BinnedFits.of(choice.binning, choice.fits.pooled, [choice.model])
    return choice.binning.fine.spread(fits.at_sites(0))


def _smooth(binning: Binning, model: LocalModel, working: Sample) -> tuple[Floats, Floats]:
    fits = BinnedFits.of(binning, binning.pooled(working), [model])
    return binning.fine.spread(fits.at_sites(0)), fits.influence[0][binning.of_rows]


def _converge(
    problem: Problem, binning: Binning, model: LocalModel, link: Floats, steps: int = MOST_STEPS
) -> tuple[Floats, float]:
    """Local scoring in one window. Gives the curve at each row, and how far it has moved."""
    sample, family = problem.sample, problem.family
    pooled = binning.pooled(sample)
    first = values = binning.total(sample.weights * link) / pooled.weights
    longest, share, last = LONGEST_STEP if family.has_link else np.inf, 1.0, None
    for _ in range(steps):
        if family.pools:
            working = family.linearise(pooled, values, binning.local_mean)
            variance = 1 / working.unit if family.has_own_scale else float(sample.weights.mean())
        else:
            rows = family.linearise(sample, link, binning.local_mean)
            working, variance = (
                binning.pooled(rows),
                float(np.mean(rows.weights * (rows.y - link) ** 2)),
            )
        fits = BinnedFits.of(binning, working, [model])
        step = (fits.tangents[0, 0] - values).clip(-longest, longest)
        error = np.sqrt(variance * np.abs(fits.influence[0]))
        error += ROUNDING * np.abs([values, first, values + step]).max() + 1e-300
        if last is not None:
            share = _relaxed(share, last / error, step / error)
        fits.tangents[0, 0] = values = values + share * step
        last = step
        if not family.pools:
            link = binning.fine.spread(fits.at_sites(0))
        if np.max(np.abs(step) / error) < SETTLED:
            break
    return binning.fine.spread(fits.at_sites(0)), float(np.max(np.abs(values - first) / error))


def _relaxed(share: float, last: Floats, step: Floats) -> float:
    """The share of a step to take, by Aitken's rule, after taking that `share` of the `last`.

    Around a remote row, whole steps can overshoot back and forth for ever.
    """
    gained = float(last @ (last - step))
    if gained <= 0:  # They are not shrinking, so the last did not overshoot.
        return min(2 * share, 1.0)
    return min(share * gained / float((last - step) @ (last - step)), 1.0)
