"""What repeats the engine: robust passes, local likelihood, and the search for a window size."""

from dataclasses import dataclass

from loesskit.design.frame import Design
from loesskit.fitting.curves import Curve, make_curve
from loesskit.fitting.learn import learn_distance
from loesskit.fitting.prepare import given_size, make_problem
from loesskit.fitting.problem import Problem, Size
from loesskit.fitting.selection import Selection, select, size_for_edf
from loesskit.settings import Settings


@dataclass(frozen=True)
class Fit:
    problem: Problem
    size: Size
    curve: Curve
    selection: Selection | None


def fit(design: Design, settings: Settings) -> Fit:
    """Settle the distance and the window size, then fit the curve."""
    problem = make_problem(design, settings)
    if settings.learns:
        problem = make_problem(design, settings, learn_distance(problem))
    selection = select(problem) if settings.criterion else None
    if selection:
        size = selection.size
    elif settings.measure == "edf":
        size = size_for_edf(problem, settings.size)
    else:
        size = given_size(design, problem)
    return Fit(problem, size, make_curve(problem, size), selection)
