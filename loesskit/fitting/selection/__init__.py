"""Choosing one span, count or bandwidth by a textbook criterion."""

from dataclasses import replace

import numpy as np

from loesskit.families import Family
from loesskit.fitting.problem import Problem
from loesskit.fitting.selection.choose import Selection, choose
from loesskit.fitting.selection.scorers import LikelihoodScorer, NeighborScorer, Scorer
from loesskit.fitting.sizes import Span
from loesskit.fitting.surface import make_curve
from loesskit.linear.fit import LinearFit
from loesskit.progress import progress_bar

# A robust pilot fit starts with this share of the rows, and has at least so many rows a term.
ROBUST_SPAN, ROBUST_ROWS = 0.15, 10
ROBUST_ROUNDS = 3
# A held-out block reaches as far as the residuals' autocorrelation stays above this.
FADED = 0.05


def select(problem: Problem) -> Selection:
    settings, family = problem.settings, problem.family
    family.check_criterion(settings.criterion)
    with progress_bar(f"Choosing {settings.size_option}", "fits", settings.progress):
        if family.is_linear or family.fits_each_window:
            return _select(problem)
        return _select_on_pseudovalues(problem)


def _select(problem: Problem) -> Selection:
    kind = NeighborScorer if problem.settings.preset == "knn" else Scorer
    scorer = (LikelihoodScorer if problem.family.fits_each_window else kind)(
        problem, str(problem.settings.criterion)
    )
    if scorer.criterion == "blockcv":
        return _select_by_blocks(scorer)
    selection = choose(scorer)
    return choose(scorer) if scorer.revise(selection.size) else selection


def _select_on_pseudovalues(problem: Problem) -> Selection:
    """Search by least squares on a pilot's linear response, in which outliers have no say.

    A pilot that is too smooth takes a peak for outliers, so the search is repeated from its choice.
    """
    least = min(1.0, ROBUST_ROWS * len(problem.terms) / len(problem.sample))
    span = max(ROBUST_SPAN, least)
    for _ in range(ROBUST_ROUNDS):
        linear = make_curve(problem, Span(span if span < 1 else 2)).linear
        sample = replace(problem.sample, y=linear.response, weights=linear.weights)
        selection = _select(replace(problem, sample=sample, family=Family()))
        before, span = span, max(selection.size.share(problem), least)
        if span > before / 1.5:
            break
    return selection


def _select_by_blocks(scorer: Scorer) -> Selection:
    """A first search with a generous block gives residuals from which to measure the right one."""
    problem, sites = scorer.problem, scorer.problem.sample.sites
    ties, most = sites.rows / len(sites), len(sites) // 10

    def search(reach: int) -> Selection:
        return choose(replace(scorer, held_out=1 + 2 * round(min(reach, most) * ties)))

    generous = round(len(sites) ** (1 / 3))
    pilot = search(generous)
    reach = _correlated_reach(make_curve(problem, pilot.size).linear, 3 * generous)
    return pilot if reach == generous else search(reach)


def _correlated_reach(linear: LinearFit, most: int) -> int:
    """How many sites apart the residuals are no longer correlated."""
    weights, lag = linear.smoother.weights, 0
    resid = (linear.totals[0] / weights - linear.estimates.values[0]) * np.sqrt(weights)
    while lag < most and resid[lag + 1 :] @ resid[: -lag - 1] > FADED * (resid @ resid):
        lag += 1
    return lag + 1 if lag else 0


__all__ = ["Selection", "select"]
