"""One search from end to end: the range of sizes, how finely to try them, and the verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loesskit.engine.windows import GAUSSIAN_RADIUS
from loesskit.fitting.problem import Size
from loesskit.fitting.selection import guards
from loesskit.fitting.selection.judges import Judge, LikelihoodJudge, NeighborJudge
from loesskit.fitting.selection.search import Search, Trial

WIDE_SPANS = (1.5, 2, 4)
# Where steadiness inside a gap would cost the fit at the data this much, the fit comes first.
# One remote row would otherwise force a single polynomial on all the rest.
STEADINESS_PRICE = 2.0


class Effort(NamedTuple):
    """The ratio between sizes at first and at last, and how many minima to follow."""

    ratio: float
    tolerance: float
    starts: int


THOROUGH, USUAL, THRIFTY = Effort(1.06, 1e-3, 5), Effort(1.35, 0.02, 3), Effort(2.2, 0.08, 1)


@dataclass(frozen=True)
class Selection:
    """The chosen size, and the admissible `path` of (size, edf, score) in ascending size.

    `edge` is "narrowest" or "widest" at an end of the range, and "none" if nothing qualified.
    Without `steady`, the curve may swing inside a gap in the data.
    """

    size: Size
    path: list[tuple[float, float, float]]
    edge: str | None
    held_out: int
    steady: bool


def choose(judge: Judge, step: Callable[[], None]) -> Selection:
    def counted(trial: Callable[[float], Trial]) -> Callable[[float], Trial]:
        def run(value: float) -> Trial:
            step()
            return trial(value)

        return run

    exact: dict[float, Trial] = {}

    def exact_trial(value: float) -> Trial:
        if value not in exact:
            exact[value] = counted(judge.trial)(value)
        return exact[value]

    search = Search(exact_trial, judge.by_count)
    least, most, beyond = _range(judge)
    effort = THRIFTY
    if least is not None:
        beyond = [value for value in beyond if value >= least]
        screen = judge.screen()
        if screen and screen.least < most:
            rough = Search(counted(screen.trial), judge.by_count)
            _explore(judge, rough, max(least, screen.least), most, beyond, USUAL)
            _adopt(search, rough)
            # In several dimensions narrow windows are costly, so the screen must point to them.
            promising = judge.is_cheap or (rough.best() or 0) < 3 * screen.least
            if least < screen.least and promising:
                _explore(judge, search, least, screen.least, [], THRIFTY, screened=True)
        else:
            effort = _unscreened(judge, search, least, most, beyond)

    best, steady = _settle(judge, search, effort, most)
    path = [(judge.size(v).value, *t) for v, t in sorted(search.trials.items()) if t.score < np.inf]
    edge: str | None
    if best is None:
        best, edge = _fallback(judge), "none"
        path = [(judge.size(best).value, exact_trial(best).edf, np.nan)]
    else:
        ends = {path[0][0]: "narrowest", path[-1][0]: "widest"}
        edge = ends.get(judge.size(best).value)
    return Selection(judge.size(best), path, edge, judge.held_out, steady)


def _range(judge: Judge) -> tuple[float | None, float, list[float]]:
    """The least and the greatest ordinary size, and the sizes beyond that."""
    problem, rows = judge.problem, len(judge.problem.sample)
    if isinstance(judge, NeighborJudge):
        return 1 + judge.held_out, rows - (judge.criterion == "loocv"), []
    least = guards.least_size(problem, judge.by_count, judge.held_out)
    if not judge.by_count:
        sites = problem.sample.sites
        return least, sites.space.to_bandwidth(4 * sites.extent), []
    stretches = problem.settings.measure == "span" and not problem.kernel.flat
    return least, rows, [span * rows for span in WIDE_SPANS if stretches]


def _fallback(judge: Judge) -> float:
    """Span 2 or its like. At span 1 the curve would jump wherever the furthest row changes."""
    problem, sites = judge.problem, judge.problem.sample.sites
    if judge.by_count:
        return sites.rows * (2 if problem.settings.measure == "span" else 1)
    radius = 2**0.5 * sites.extent / (1 if problem.kernel.compact else GAUSSIAN_RADIUS)
    return sites.space.to_bandwidth(radius)


def _unscreened(
    judge: Judge, search: Search, least: float, most: float, beyond: list[float]
) -> Effort:
    """Try every count if that is affordable, and otherwise a ladder of sizes."""
    sites = judge.problem.sample.sites
    if judge.by_count and most - least < 10_000:
        search.trials |= judge.all_counts(int(least))
        left = [count for count in range(int(least), int(most) + 1) if count not in search.trials]
        if len(left) <= (320 if judge.is_quick else 40):
            for value in reversed([*left, *beyond]):
                if search.visit(value).edf > 1.2 * judge.most_edf:
                    break
            return THOROUGH
    costly = len(sites) > 3000 or (isinstance(judge, LikelihoodJudge) and len(sites) > 500)
    effort = THOROUGH if judge.is_quick else THRIFTY if costly else USUAL
    _explore(judge, search, least, most, beyond, effort)
    return effort


def _explore(
    judge: Judge,
    search: Search,
    least: float,
    most: float,
    beyond: list[float],
    effort: Effort,
    screened: bool = False,
) -> None:
    ladder = search.ladder(least, most, effort.ratio)
    if isinstance(judge, NeighborJudge):
        # Large k is the costly end, and the error has one broad minimum.
        search.walk(ladder, lambda k, _: k >= 30 and not judge.is_quick)
    else:
        # Least squares on a line is cheap enough to try all the way down. Elsewhere the walk may
        # stop, but only once the fit is rich enough to have found any plausible structure.
        enough = judge.most_edf if judge.is_cheap or judge.is_quick else min(judge.most_edf, 100)
        if screened:
            ladder.pop()
        search.walk(reversed([*ladder, *beyond]), lambda _, trial: trial.edf > enough)
    if not screened:
        search.refine(effort.tolerance, effort.starts, most)


def _adopt(search: Search, rough: Search) -> None:
    """Take over a screen's trials, shifted so that the best of them has its true score."""
    best = rough.best()
    shift = 0.0 if best is None else search.visit(best).score - rough.trials[best].score
    shift = shift if np.isfinite(shift) else 0.0
    shifted = {value: Trial(edf, score + shift) for value, (edf, score) in rough.trials.items()}
    search.trials = shifted | search.trials


def _settle(judge: Judge, search: Search, effort: Effort, most: float) -> tuple[float | None, bool]:
    """The best size whose score is exact, and whether its curve is steady between the data."""
    unsteady: dict[float, Trial] = {}
    while True:
        search.refine(effort.tolerance, 1, most)
        if (best := search.best()) is None:
            return None, True
        if search.trials[best] is not (trial := search.evaluate(best)):
            search.trials[best] = trial
            continue
        first = next(iter(unsteady.values()), trial)
        if _price(judge, trial.score, first.score) > STEADINESS_PRICE:
            search.trials |= unsteady
            return search.best(), False
        if isinstance(judge, NeighborJudge) or guards.is_steady(judge.problem, judge.size(best)):
            return best, True
        unsteady[best], search.trials[best] = trial, Trial(trial.edf, np.inf)


def _price(judge: Judge, score: float, least: float) -> float:
    """How many times worse than the `least` a score is."""
    if score == least:
        return 1.0
    counts = isinstance(judge, LikelihoodJudge) and judge.problem.settings.family != "gamma"
    if judge.criterion == "aicc" and not counts:
        return float(np.exp(min(score - least, 100)))
    return score / least if least > 0 else np.inf
