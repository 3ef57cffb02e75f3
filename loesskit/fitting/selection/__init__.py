"""Choosing the window size: by a criterion, or to give the degrees of freedom that were asked."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from loesskit.arrays import Floats
from loesskit.errors import LoessError
from loesskit.fitting.curves import LikelihoodCurve, make_curve
from loesskit.fitting.problem import Problem, Size
from loesskit.fitting.selection.choose import Selection, choose
from loesskit.fitting.selection.judges import Judge, LikelihoodJudge, NeighborJudge
from loesskit.fitting.selection.search import least_passing
from loesskit.fitting.serial import autocorrelation, site_residuals
from loesskit.progress import progress_bar
from loesskit.settings import LIKELIHOOD_FAMILIES

# A robust pilot fit starts with this share of the rows, and has at least so many rows a term.
PILOT_SPAN, PILOT_ROWS = 0.15, 10
ROBUST_ROUNDS = 3
# A held-out block reaches as far as the residuals' autocorrelation stays above this.
FADED = 0.05

Step = Callable[[], None]


def select(problem: Problem) -> Selection:
    settings = problem.settings
    if problem.classes and settings.criterion != "loocv":
        raise LoessError(f"A classifier's k is chosen by 'loocv', not by {settings.criterion!r}.")
    with progress_bar(f"Choosing {settings.size_option}", "fits", settings.progress) as step:
        if settings.family == "symmetric" and settings.iterations > 1:
            return _select_robust(problem, step)
        return _select(problem, step)


def _select(problem: Problem, step: Step) -> Selection:
    settings = problem.settings
    kind = NeighborJudge if settings.preset == "knn" else Judge
    kind = LikelihoodJudge if settings.family in LIKELIHOOD_FAMILIES else kind
    judge = kind(problem, str(settings.criterion))
    if judge.criterion == "blockcv":
        return _select_by_blocks(judge, step)
    selection = choose(judge, step)
    if isinstance(judge, LikelihoodJudge) and settings.family != "gamma":
        # Judged as if there were no overdispersion, the fit is rich enough to measure it fairly.
        curve = make_curve(problem, selection.size)
        assert isinstance(curve, LikelihoodCurve)
        if curve.dispersion > 1 and judge.criterion != "loocv":
            judge.dispersion = curve.dispersion
            return choose(judge, step)
    return selection


def _select_robust(problem: Problem, step: Step) -> Selection:
    """Search on a robust pilot's pseudovalues, in which outliers have no say.

    A pilot that is too smooth takes a peak for outliers, so the search is repeated from its choice.
    """
    sample, rows = problem.sample, len(problem.sample)
    least = min(1.0, PILOT_ROWS * len(problem.terms) / rows)
    span = max(PILOT_SPAN, least)
    plain = replace(problem.settings, family="gaussian")
    for _ in range(ROBUST_ROUNDS):
        pseudovalues = make_curve(problem, Size("span", span if span < 1 else 2)).linear.response
        pilot = replace(problem, sample=replace(sample, y=pseudovalues), settings=plain)
        selection = _select(pilot, step)
        before, span = span, max(problem.share(selection.size), least)
        if span > before / 1.5:
            break
    return selection


def _select_by_blocks(judge: Judge, step: Step) -> Selection:
    """A first search with a generous block gives residuals from which to measure the right one."""
    problem, sites = judge.problem, judge.problem.sample.sites
    ties, most = sites.rows / len(sites), len(sites) // 10

    def search(reach: int) -> Selection:
        return choose(replace(judge, held_out=1 + 2 * round(min(reach, most) * ties)), step)

    generous = round(len(sites) ** (1 / 3))
    pilot = search(generous)
    reach = _correlated_reach(site_residuals(make_curve(problem, pilot.size).linear), 3 * generous)
    return pilot if reach == generous else search(reach)


def _correlated_reach(resid: Floats, most: int) -> int:
    lag = 0
    while lag < most and autocorrelation(resid, lag + 1) > FADED:
        lag += 1
    return lag + 1 if lag else 0


def size_for_edf(problem: Problem, edf: float) -> Size:
    """The span whose smoother has the trace nearest to `edf`."""
    rows, terms, settings = len(problem.sample), len(problem.terms), problem.settings
    if settings.family == "symmetric":
        problem = replace(problem, settings=replace(settings, family="gaussian"))

    def span(steps: int) -> float:
        # Past all the rows, a span grows by 5% a step.
        return steps / rows if steps <= rows else 1.05 ** (steps - rows)

    @cache
    def trace(steps: int) -> float:
        return make_curve(problem, Size("span", span(steps))).linear.edf

    least, most = min(terms + 1, rows + 1), rows + 140
    # The trace falls about as 1 / span, which tells where to begin.
    guess = int(np.clip(rows * terms / edf / 2, least, rows))
    begin = guess if trace(guess) > edf else least
    fine = max(1, begin // 2000)
    found = least_passing(lambda k: trace(min(begin + k * fine, most)) <= edf, 0, most // fine)
    if not trace(most) - 0.05 <= edf or (found == 0 and edf > trace(begin) + 0.5):
        raise LoessError(
            f"No span gives edf={edf:g}: with this data and degree it runs from "
            f"{trace(most):.3g} to {trace(least):.3g}."
        )
    last = most if found is None else min(begin + found * fine, most)
    nearest = min({last, max(last - fine, least)}, key=lambda steps: abs(trace(steps) - edf))
    return Size("span", span(nearest))


__all__ = ["Selection", "select", "size_for_edf"]
