"""Judges score one window size. The search is the same for all of them.

A size here is a number of rows, which may exceed the sample's for a span above 1, or a bandwidth.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.nested import smooth_all_sizes
from loesskit.engine.smoother import Estimates
from loesskit.fitting.criteria import Scores
from loesskit.fitting.curves import (
    LikelihoodCurve,
    curve_on,
    interpolate,
    make_curve,
    may_interpolate,
)
from loesskit.fitting.curves.likelihood import DevianceScores
from loesskit.fitting.curves.votes import held_out_winner, indicators
from loesskit.fitting.problem import Problem, Size
from loesskit.fitting.selection.miniature import Miniature, make_miniature
from loesskit.fitting.selection.search import Trial
from loesskit.settings import LIKELIHOOD_FAMILIES

# Residuals below this share of sd(y) are rounding error, which must not decide between fits.
ROUNDING = 1e-9
# Limits on the nested sums: rows, and rows × sites × sums.
NESTED_ROWS, NESTED_WORK = 2000, 2e7
# Past this many sites, a likelihood's candidates are screened on an interpolated surface.
SCREENED_LIKELIHOOD = 100
EVENTS_PER_DEGREE = 8


@dataclass(frozen=True)
class Screen:
    """A cheap stand-in for a judge. From size `least` on, its scores differ by about a constant."""

    least: float
    trial: Callable[[float], Trial]


@dataclass(eq=False)
class Judge:
    """The judge of least squares. With `held_out`, the score is the error of leaving those out."""

    problem: Problem
    criterion: str
    held_out: int = 0

    @property
    def by_count(self) -> bool:
        return self.problem.settings.measure != "bandwidth"

    @property
    def is_quick(self) -> bool:
        """Whether some hundreds of trials take about a second."""
        problem = self.problem
        work = len(problem.sample.sites) ** 2 * max(3, len(problem.terms))
        return work <= (4e4 if problem.settings.surface == "interpolate" else 3e5)

    @property
    def is_cheap(self) -> bool:
        """Whether a trial takes linear time, whatever its size."""
        least_squares = self.problem.settings.family not in LIKELIHOOD_FAMILIES
        return least_squares and self.problem.sample.sites.space.is_line

    @cached_property
    def most_edf(self) -> float:
        return len(self.problem.sample) / 3

    def size(self, value: float) -> Size:
        measure = self.problem.settings.measure
        return Size(measure, value / len(self.problem.sample) if measure == "span" else value)

    def trial(self, value: float) -> Trial:
        scores = make_curve(self.problem, self.size(value)).scores
        if not self.held_out:
            return self._rate(scores)
        smoother = self.problem.smoother(self.size(value), self.held_out)
        return self._rate(scores, curve_on(self.problem, smoother).scores)

    def all_counts(self, least: int) -> dict[float, Trial]:
        """Provisional trials of every count from `least` on, if the nested sums can give them."""
        counts = np.arange(least, len(self.problem.sample) + 1)
        totals = (self.problem.sample.y * self.problem.sample.weights)[None]
        scores = {k: self._scores(fit) for k, fit in self._nested(counts, totals).items()}
        if not self.held_out:
            return {count: self._rate(found) for count, found in scores.items()}
        left_out = self._nested(counts, totals, self.held_out)
        return {
            k: self._rate(scores[k], self._scores(left_out[k])) for k in scores if k in left_out
        }

    def screen(self) -> Screen | None:
        miniature = make_miniature(self.problem, self.size, self.held_out)
        if miniature is None:
            return None
        return Screen(miniature.least, lambda size: self._screen(miniature, size))

    def _screen(self, miniature: Miniature, value: float) -> Trial:
        model = self.problem.model(self.size(value))
        left_out = (
            miniature.scores(replace(model, held_out=self.held_out)) if self.held_out else None
        )
        return self._rate(miniature.scores(model), left_out)

    def _rate(self, scores: Scores, left_out: Scores | None = None) -> Trial:
        judged = left_out or scores
        if judged.loss < self._least_loss:
            rounding = np.full(len(judged.squares), self._least_loss / len(judged.squares))
            judged = replace(judged, squares=rounding)
        score = judged.loss / judged.total_weight if left_out else getattr(judged, self.criterion)
        return self._admit(scores.edf, score)

    def _admit(self, edf: float, score: float) -> Trial:
        too_rich = edf > self.most_edf * (1 + 1e-12)
        return Trial(edf, np.inf if too_rich or np.isnan(score) else float(score))

    @cached_property
    def _total_weight(self) -> float:
        return self.problem.sample.unit * float(self.problem.sample.weights.sum())

    @cached_property
    def _least_loss(self) -> float:
        return self._total_weight * (ROUNDING * self.problem.sample.deviation) ** 2

    def _scores(self, fit: Estimates) -> Scores:
        sample = self.problem.sample
        squares = sample.weights * np.square(sample.resid(fit.values[0]))
        leverage = sample.weights * sample.sites.spread(fit.influence)
        return Scores(sample.unit * squares, leverage, self._total_weight)

    def _nested(
        self, counts: np.ndarray, by_row: Floats, held_out: int = 0
    ) -> dict[float, Estimates]:
        problem, sample, terms = self.problem, self.problem.sample, self.problem.terms
        possible = problem.kernel.compact and problem.settings.surface != "interpolate"
        if not possible or not len(counts) or len(sample) > NESTED_ROWS:
            return {}
        sums = max(30, len(terms) * (len(terms) + len(by_row)) / 2)
        if len(sample) * len(sample.sites) * sums > NESTED_WORK:
            return {}
        smoother = problem.smoother(Size("neighbors", 1), held_out)
        values, influence = smooth_all_sizes(smoother, sample.sites.total(by_row), counts)
        sound = np.flatnonzero(~np.isnan(influence).any(axis=1))
        status = np.zeros(len(sample.sites), np.int8)
        return {int(counts[k]): Estimates(values[:, k], status, influence[k]) for k in sound}


class NeighborJudge(Judge):
    """Nearest neighbours have no guards, and leave a row out by taking the k nearest others."""

    def trial(self, value: float) -> Trial:
        if self.criterion != "loocv":
            return super().trial(value)
        return self._left_out(value, self._fit(value + 1))

    def all_counts(self, least: int) -> dict[float, Trial]:
        if self.criterion != "loocv":
            return super().all_counts(least)
        problem, sample = self.problem, self.problem.sample
        responses = indicators(sample, problem.classes) if problem.classes else sample.y[None]
        fits = self._nested(np.arange(1, len(sample) + 1), responses * sample.weights)
        return {k: self._left_out(k, fits[k + 1], fits[k]) for k in fits if k + 1 in fits}

    def screen(self) -> None:
        return None

    @cached_property
    def most_edf(self) -> float:
        return np.inf

    def _fit(self, neighbors: float) -> Estimates:
        return curve_on(self.problem, self.problem.smoother(self.size(neighbors))).estimates

    def _left_out(self, k: float, wider: Estimates, own: Estimates | None = None) -> Trial:
        sample = self.problem.sample
        assert wider.influence is not None
        if own is None and np.allclose(wider.influence * sample.site_weights, 1 / (k + 1)):
            edf = len(sample.sites) / k  # No ties and no weights: there is no need to fit again.
        else:
            edf = self._scores(own or self._fit(k)).edf
        if self.problem.classes:
            wrong = held_out_winner(sample, wider) != sample.y
            return Trial(edf, float(np.average(wrong, weights=sample.weights)))
        return Trial(edf, self._rate(self._scores(wider)).score)


@dataclass(eq=False)
class LikelihoodJudge(Judge):
    """Deviances are kept, so that a second search with another `dispersion` costs little."""

    dispersion: float = 1.0
    _known: dict[tuple[float, bool], DevianceScores] = field(default_factory=dict)

    @property
    def is_quick(self) -> bool:
        return len(self.problem.sample.sites) <= SCREENED_LIKELIHOOD

    @cached_property
    def most_edf(self) -> float:
        """With few events to a parameter, the deviance rewards a spike at each of them."""
        sample, family = self.problem.sample, self.problem.settings.family
        events = sample.unit * float(sample.weights @ sample.y)
        events = min(events, self._total_weight - events) if family == "binomial" else events
        supported = max(events / EVENTS_PER_DEGREE, 1.5 * len(self.problem.terms))
        return min(len(sample) / 3, np.inf if family == "gamma" else supported)

    def trial(self, value: float, rough: bool = False) -> Trial:
        if self.criterion in ("gcv", "aicc"):
            if (value, rough) not in self._known:
                self._known[value, rough] = self.curve(value, rough).scores_at(1)
            scores = self._known[value, rough]
            scores = replace(scores, dispersion=scores.dispersion and self.dispersion)
            return self._admit(scores.edf, getattr(scores, self.criterion))
        curve = self.curve(value, rough)
        if not self.held_out:
            return self._admit(curve.edf, curve.loocv)
        left_out = curve_on(self.problem, self.problem.smoother(self.size(value), self.held_out))
        link = self.problem.sample.sites.spread(left_out.estimates.values[0])
        return self._admit(curve.edf, np.nan if np.isnan(link).any() else curve.mean_deviance(link))

    def curve(self, value: float, rough: bool = False) -> LikelihoodCurve:
        problem, size = self.problem, self.size(value)
        curve = None
        if rough:
            surface = interpolate(problem, size, problem.settings.cell)
            if len(surface.grid.vertices) < len(problem.sample.sites) / 2:
                curve = curve_on(problem, surface)
        curve = curve or make_curve(problem, size)
        assert isinstance(curve, LikelihoodCurve)
        return curve

    def all_counts(self, least: int) -> dict[float, Trial]:
        return {}

    def screen(self) -> Screen | None:
        if self.is_quick or self.held_out or not may_interpolate(self.problem):
            return None
        return Screen(0, lambda value: self.trial(value, rough=True))
