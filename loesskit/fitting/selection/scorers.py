"""Scorers give one window size its criterion. The search is the same for all of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine import cost
from loesskit.engine.nested import smooth_all_sizes
from loesskit.engine.smoother import Estimates
from loesskit.engine.windows import LocalModel
from loesskit.families import Curve
from loesskit.fitting.automatic import Pilot, find_pilot
from loesskit.fitting.problem import Problem
from loesskit.fitting.selection import guards
from loesskit.fitting.selection.miniature import make_miniature
from loesskit.fitting.selection.search import Trial
from loesskit.fitting.sizes import SIZES, Neighbors, Size
from loesskit.fitting.surface import exact_seconds, interpolate, make_curve, may_interpolate
from loesskit.linear.criteria import ROUNDING, Scores

# Limits on the nested sums: rows, and rows × sites × sums.
NESTED_ROWS, NESTED_WORK = 2000, 2e7
# Past this many sites, a likelihood's candidates are screened on an interpolated surface.
SCREENED_LIKELIHOOD = 100
# Building R's surface takes about this long, however small the data.
SURFACE_SECONDS = 0.002
# A trial that takes less than this is always worth making.
TRIFLING_SECONDS = 0.002


@dataclass(frozen=True)
class Screen:
    """A cheap stand-in for a scorer. From step `least` its scores differ by about a constant."""

    least: float
    trial: Callable[[float], Trial]
    seconds: float


@dataclass(eq=False)
class Scorer:
    """That of least squares. With `held_out`, the score is the error of leaving those rows out."""

    problem: Problem
    criterion: str
    held_out: int = 0

    @property
    def kind(self) -> type[Size]:
        return SIZES[self.problem.settings.measure]

    @property
    def most_edf(self) -> float:
        return self.problem.most_edf

    def size(self, step: float) -> Size:
        return self.kind.at_step(step, self.problem)

    def least_step(self) -> float | None:
        return guards.least_step(self.problem, self.kind.by_count, self.held_out)

    def widest_steps(self) -> list[float]:
        return self.kind.widest_steps(self.problem)

    def seconds(self, step: float) -> float:
        """The estimated time of a trial."""
        problem = self.problem
        seconds = exact_seconds(problem, self.size(step), problem.family.fits_each_window)
        return seconds + SURFACE_SECONDS * (problem.settings.surface == "interpolate")

    def walking_order(self, ascending: list[float]) -> Iterable[float]:
        return reversed(ascending)

    def is_far(self, step: float, trial: Trial) -> bool:
        """Whether a walk that has stopped improving has passed all the structure in the data."""
        if trial.edf > self.most_edf:
            return True
        return self.seconds(step) > TRIFLING_SECONDS and trial.edf > self._richest_edf

    def is_steady(self, step: float) -> bool:
        return guards.is_steady(self.problem, self.size(step))

    def revise(self, chosen: Size) -> bool:
        """Learn from a first choice, and say whether to search again."""
        return False

    def times_worse(self, score: float, least: float) -> float:
        if score == least:
            return 1.0
        if self._is_logarithmic:
            return float(np.exp(min(score - least, 100)))
        return score / least if least > 0 else np.inf

    def trial(self, step: float) -> Trial:
        scores = make_curve(self.problem, self.size(step)).statistics.scores
        return self._rate(scores, self._held_out(step).statistics.scores if self.held_out else None)

    def all_counts(self, least: int) -> dict[float, Trial]:
        """Provisional trials of every count from `least` on, if the nested sums can give them."""
        sample = self.problem.sample
        counts, totals = range(least, len(sample) + 1), sample.y[None]
        scores = {k: self._scores(fit) for k, fit in self._nested(counts, totals).items()}
        if not self.held_out:
            return {count: self._rate(found) for count, found in scores.items()}
        left_out = self._nested(counts, totals, self.held_out)
        return {
            k: self._rate(scores[k], self._scores(left_out[k])) for k in scores & left_out.keys()
        }

    def screen(self) -> Screen | None:
        if (miniature := make_miniature(self.problem, self.kind, self.held_out)) is None:
            return None

        def trial(step: float) -> Trial:
            left_out = miniature.scores(self._model(step, self.held_out)) if self.held_out else None
            return self._rate(miniature.scores(self._model(step)), left_out)

        sites = miniature.binning.sites
        typical = self._model(self.widest_steps()[0] / 3)
        return Screen(miniature.least, trial, cost.seconds(sites, typical, len(sites)))

    @property
    def _is_logarithmic(self) -> bool:
        return self.criterion == "aicc"

    @cached_property
    def _pilot(self) -> Pilot:
        settings = replace(self.problem.settings, errors="independent", surface="auto")
        return find_pilot(replace(self.problem, settings=settings))

    @cached_property
    def _richest_edf(self) -> float:
        """Twice the edf of the narrowest window that the automatic search found a use for."""
        choice = self._pilot.choice
        return 2 * float(
            np.interp(choice.positions.max(), range(len(choice.scores)), choice.fits.edf)
        )

    def _model(self, step: float, held_out: int = 0) -> LocalModel:
        return replace(self.size(step).model(self.problem), held_out=held_out)

    def _held_out(self, step: float) -> Curve:
        smoother = self.problem.smoother(self._model(step, self.held_out))
        return self.problem.family.fit(self.problem.sample, smoother)

    def _rate(self, scores: Scores, left_out: Scores | None = None) -> Trial:
        sample, judged = self.problem.sample, left_out or scores
        if judged.loss < (least := sample.total_weight * (ROUNDING * sample.deviation) ** 2):
            judged = replace(
                judged, squares=np.full(len(judged.squares), least / len(judged.squares))
            )
        score = judged.loss / judged.total_weight if left_out else getattr(judged, self.criterion)
        return self._admit(scores.edf, score)

    def _admit(self, edf: float, score: float) -> Trial:
        if edf > self.most_edf * (1 + 1e-12) or np.isnan(score):
            return Trial(edf, np.inf)
        if self.problem.sample.clusters is not None:
            # As in GCV, the residuals shrink with the share of the errors that the fit absorbs.
            rows = len(self.problem.sample)
            absorbed = self._pilot.choice.noise.effective_edf(np.array([edf]))[0]
            if absorbed > rows / 2 and edf > 1.5 * len(self.problem.terms):
                return Trial(edf, np.inf)
            charge = 2 * np.log(max(rows - edf, 1) / max(rows - absorbed, 1))
            score = score + charge if self._is_logarithmic else score * np.exp(charge)
        return Trial(edf, float(score))

    def _scores(self, fit: Estimates) -> Scores:
        sample = self.problem.sample
        leverage = sample.weights * sample.sites.spread(fit.influence)
        return Scores.of(sample.resid(fit.values[0]), sample.weights, leverage, sample.unit)

    def _nested(
        self, counts: range, responses: Floats, held_out: int = 0
    ) -> dict[float, Estimates]:
        problem, sample, terms = self.problem, self.problem.sample, self.problem.terms
        possible = problem.kernel.compact and problem.settings.surface != "interpolate"
        possible &= not sample.sites.space.breaks
        sums = max(30, len(terms) * (len(terms) + len(responses)) / 2)
        small = len(sample) <= NESTED_ROWS and len(sample) * len(sample.sites) * sums <= NESTED_WORK
        if not (possible and small and counts):
            return {}
        smoother = problem.smoother(replace(Neighbors(1).model(problem), held_out=held_out))
        totals = sample.sites.total(responses * sample.weights)
        values, influence = smooth_all_sizes(smoother, totals, np.array(counts))
        sound = np.flatnonzero(~np.isnan(influence).any(axis=1))
        status = np.zeros(len(sample.sites), np.int8)
        return {counts[k]: Estimates(values[:, k], status, influence[k]) for k in sound}


class NeighborScorer(Scorer):
    """Nearest neighbours have no guards, and leave a row out by taking the k nearest others."""

    @property
    def most_edf(self) -> float:
        return np.inf

    def least_step(self) -> float:
        return 1 + self.held_out

    def widest_steps(self) -> list[float]:
        return [len(self.problem.sample) - (self.criterion == "loocv")]

    def walking_order(self, ascending: list[float]) -> Iterable[float]:
        """Large k is the costly end, and the error has one broad minimum."""
        return ascending

    def is_far(self, step: float, trial: Trial) -> bool:
        return step >= 30 and self.seconds(step) > TRIFLING_SECONDS / 4

    def is_steady(self, step: float) -> bool:
        return True

    def trial(self, step: float) -> Trial:
        if self.criterion != "loocv":
            return super().trial(step)
        return self._left_out(step, self._fit(step + 1))

    def all_counts(self, least: int) -> dict[float, Trial]:
        if self.criterion != "loocv":
            return super().all_counts(least)
        sample = self.problem.sample
        fits = self._nested(range(1, len(sample) + 1), self.problem.family.responses(sample))
        return {k: self._left_out(k, fits[k + 1], fits[k]) for k in fits if k + 1 in fits}

    def screen(self) -> None:
        return None

    def _fit(self, neighbors: float) -> Estimates:
        return make_curve(self.problem, Neighbors(neighbors)).estimates

    def _left_out(self, k: float, wider: Estimates, own: Estimates | None = None) -> Trial:
        sample = self.problem.sample
        assert wider.influence is not None
        if own is None and np.allclose(wider.influence * sample.site_weights, 1 / (k + 1)):
            edf = len(sample.sites) / k  # No ties and no weights: there is no need to fit again.
        else:
            edf = self._scores(own or self._fit(k)).edf
        rate = self.problem.family.error_rate(sample, wider)
        return Trial(edf, self._rate(self._scores(wider)).score if rate is None else rate)


@dataclass(eq=False)
class LikelihoodScorer(Scorer):
    """Deviances are kept, so that a second search with another `dispersion` costs little."""

    dispersion: float = 1.0
    _known: dict[tuple[float, bool], Any] = field(default_factory=dict, init=False)

    def trial(self, step: float, rough: bool = False) -> Trial:
        if (step, rough) not in self._known:
            self._known[step, rough] = self._curve(step, rough).statistics.scores
        scores = self._known[step, rough]
        if self.held_out:
            left_out = self._held_out(step)
            return self._admit(scores.edf, left_out.statistics.mean_loss(left_out.link))
        scores = replace(scores, dispersion=scores.dispersion and self.dispersion)
        return self._admit(scores.edf, getattr(scores, self.criterion))

    def revise(self, chosen: Size) -> bool:
        """Judged as if there were no overdispersion, the fit is rich enough to measure it."""
        self.dispersion = make_curve(self.problem, chosen).statistics.scores.dispersion or 1.0
        return self.dispersion > 1 and self.criterion != "loocv"

    def all_counts(self, least: int) -> dict[float, Trial]:
        return {}

    def screen(self) -> Screen | None:
        problem = self.problem
        small = len(problem.sample.sites) <= SCREENED_LIKELIHOOD
        if small or self.held_out or not may_interpolate(problem, by_window=True):
            return None
        return Screen(0, lambda step: self.trial(step, rough=True), SURFACE_SECONDS / 2)

    @property
    def _is_logarithmic(self) -> bool:
        return self.criterion == "aicc" and not self.problem.family.has_own_scale

    def _curve(self, step: float, rough: bool) -> Curve:
        problem, size = self.problem, self.size(step)
        if rough:
            surface = interpolate(problem, size, problem.settings.cell)
            if len(surface.grid.vertices) < len(problem.sample.sites) / 2:
                return problem.family.fit(problem.sample, surface)
        return make_curve(problem, size)
