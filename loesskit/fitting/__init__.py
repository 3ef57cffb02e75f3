"""From a problem to a fit: settle the window, as given or by a search, and then the curve."""

import statistics
from dataclasses import dataclass, replace
from functools import cached_property
from math import comb

import numpy as np

from loesskit.engine.terms import polynomial
from loesskit.families import Curve
from loesskit.fitting.automatic import Pilot, find_pilot
from loesskit.fitting.automatic.scales import choose_scales, scaled, takes_scales
from loesskit.fitting.automatic.search import Choice
from loesskit.fitting.automatic.ties import site_discount
from loesskit.fitting.problem import Problem
from loesskit.fitting.selection import Selection, select
from loesskit.fitting.selection.edf import equivalent_span, span_for_edf
from loesskit.fitting.selection.scorers import NeighborScorer
from loesskit.fitting.sizes import Automatic, Size
from loesskit.fitting.surface import check_search, make_curve

# A pilot's polynomial has at most so many terms, and so many rows for each.
PILOT_TERMS, PILOT_ROWS = 45, 6


@dataclass(frozen=True, eq=False)
class Fit:
    """The `curve` at a `size`, which the `selection` or the automatic search (`found`) chose."""

    problem: Problem
    size: Size
    curve: Curve
    selection: Selection | None = None
    found: Pilot | None = None

    @cached_property
    def pilot(self) -> Pilot:
        """A well-chosen curve, whatever this one's window. Its residuals show the noise."""
        return self.found or find_pilot(for_pilot(self.problem))

    @property
    def varies(self) -> bool:
        """Whether the window is the automatic one that varies along a line."""
        return self.found is not None and self.found.choice.ladder.varies

    @cached_property
    def loocv(self) -> float:
        """The leave-one-out error. Nearest neighbours take the k nearest other rows."""
        if self.problem.settings.preset == "knn" and self.size.value < len(self.problem.sample):
            return NeighborScorer(self.problem, criterion="loocv").trial(self.size.value).score
        return float(self.curve.statistics.scores.loocv)

    @cached_property
    def span(self) -> float | None:
        """The single span, or for a window that varies the one of equal edf."""
        if self.varies:
            return equivalent_span(self.problem, self.curve.linear)
        return self.size.span(len(self.problem.sample))


def fit(problem: Problem, size: Size | None = None, opening: Choice | None = None) -> Fit:
    """Fit at the given size, or at the one that the settings ask to be found.

    `opening` is that of the pilot of another quantile of the same sample.
    """
    settings = problem.settings
    if settings.is_automatic or settings.criterion:
        check_search(problem)
    if settings.is_automatic:
        return _automatic(problem, opening)
    selection = select(problem) if settings.criterion else None
    size = selection.size if selection else size or span_for_edf(problem, settings.size)
    return Fit(problem, size, make_curve(problem, size), selection)


def _automatic(problem: Problem, opening: Choice | None) -> Fit:
    if searches := opening is None and takes_scales(problem):
        ones = np.ones(problem.sample.sites.space.predictors)
        problem = scaled(problem, ones, ones)
    pilot = find_pilot(problem, opening)
    if searches:
        problem = scaled(problem, *choose_scales(pilot))
        pilot = find_pilot(problem)
    weighed = problem
    if (discount := site_discount(pilot.choice.noise)) is not None:
        weighed = replace(problem, sample=problem.sample.discounted(discount))
        pilot = find_pilot(weighed, pilot.opening)
    choice = pilot.choice
    model, typical = choice.model, choice.ladder.share(statistics.median(choice.positions.tolist()))
    span = (model.neighbors or 0) / len(problem.sample) * model.stretch**2
    size = Automatic(span or typical, model)
    rungs = zip(choice.ladder.shares.tolist(), choice.fits.edf.tolist(), choice.scores.tolist())
    selection = Selection(size, list(rungs)[::-1])
    return Fit(problem, size, make_curve(weighed, size, pilot.link), selection, pilot)


def for_pilot(problem: Problem) -> Problem:
    """The problem with the usual kernel, and a degree of up to 2 if the caller's is lower."""
    terms, space = problem.terms, problem.sample.sites.space
    used = {
        *np.flatnonzero(space.multipliers).tolist(),
        *(j for term in terms.monomials for j in term),
    }
    for degree in range(terms.degree + 1, 3):
        if comb(len(used) + degree, degree) <= min(PILOT_TERMS, len(problem.sample) / PILOT_ROWS):
            terms = polynomial(tuple(sorted(used)), degree, (), space.circles)
    settings = replace(problem.settings, kernel="tricube", surface="auto")
    return replace(problem, terms=terms, settings=settings)
