"""Fitting an additive model: an opening on fixed waves, and then rounds that choose the windows.

Each round chooses every window from the same fit, so the order of the terms cannot matter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loesskit import tuning
from loesskit.additive.identify import check_baseline, check_terms
from loesskit.additive.linear import LinearPart
from loesskit.additive.penalties import Model
from loesskit.additive.solver import Penalty, Solution, at, least_gain, minimise
from loesskit.additive.terms import Layout, Term
from loesskit.arrays import Floats
from loesskit.families.gaussian import LocalMean
from loesskit.linear.sample import Sample
from loesskit.progress import counting

MOST_ROUNDS, MOST_CHARGES, MOST_PASSES = 3, 12, 10
# A robust or a quantile fit fixes its scale so many times in the opening.
RESCALINGS = 3
# Newton's method stops at this gain, in variances of the noise: in the opening, and after it.
ROUGHLY, EXACTLY = 0.1, 1e-8


class State(NamedTuple):
    """A `model` and its `solution`. If `generous`, the coefficients had a fit of their own."""

    model: Model
    solution: Solution
    generous: bool


def fit_terms(terms: Sequence[Term], linear: LinearPart) -> State:
    with counting("windows", None, "Choosing the windows") as step:
        model, solution = _opening(terms, linear)
        for _ in range(MOST_ROUNDS):
            before, working = solution.link, linearise(terms, solution.link)
            resid, layouts = working.y - before, []
            for k, term in enumerate(terms):
                shapes = term.choose(resid + model.effect(k, solution), working.weights)
                layouts.append(term.layout(shapes))
                step()
            model, solution, _ = state = _solve(Model(terms, layouts, linear, working), before)
            # Only a curve that the last fit had missed can have misled the other searches.
            left = working.weights @ np.square(working.y - solution.link)
            if working.weights @ np.square(resid) <= (1 + tuning.MISSED_SHARE) * left:
                break
    sample, family = terms[0].problem.sample, terms[0].problem.family
    if family.at_limit(sample, solution.link) == 1:  # No term makes any difference.
        limit = family.link_for(sample).inverse(solution.link)
        return state._replace(solution=_level(model, 0 * solution.coefficients, solution, limit))
    return state


def linearise(terms: Sequence[Term], link: Floats) -> Sample:
    problem = terms[0].problem
    return problem.family.linearise(problem.sample, link, local_mean(terms))


def local_mean(terms: Sequence[Term]) -> LocalMean:
    def mean(by_row: Floats, weights: Floats) -> Floats:
        return np.mean([term.local_mean(by_row, weights) for term in terms], axis=0)

    return mean


def _opening(terms: Sequence[Term], linear: LinearPart) -> tuple[Model, Solution]:
    sample, family = terms[0].problem.sample, terms[0].problem.family
    layouts: list[Layout] = [term.layout() for term in terms]
    link = family.start(sample, lambda y, w: np.full(len(y), np.average(y, weights=w)))
    if link is None:
        model = Model(
            terms, layouts, linear, sample if family.is_linear else family.winsorised(sample)
        )
    else:
        model = Model(terms, layouts, linear, linearise(terms, link))
    check_terms(model)
    none = np.zeros(len(model.columns))
    solution = model.equations.least_squares(model.working.y, model.opening(), none)
    if link is not None:
        check_baseline(model, family.objective(sample, link, local_mean(terms))(link))
        solution = _minimise(model, model.opening(), link, none, ROUGHLY)
    for _ in range(1 if family.pools else RESCALINGS):
        if not family.is_linear:
            model = Model(terms, layouts, linear, linearise(terms, solution.link))
        solution = _minimise(model, model.balanced(solution), solution.link, none, ROUGHLY)
    return model, solution


def _solve(model: Model, link: Floats) -> State:
    """A window that suits the response may be too wide for a covariate that curves along the same
    predictor, whose coefficient would then take the curve's bias. So the coefficients come from a
    generous fit, and the smooths are fitted to what they leave.
    """
    held, chosen = np.zeros(len(model.columns)), model.chosen
    generous = len(model.linear) > 1 and not all(term.is_straight for term in model.terms)
    if generous:
        own = slice(1, len(model.linear))
        held[own] = _constrained(model, model.generous, link, held).coefficients[own]
        chosen = model.smooths_only
    return State(model, _constrained(model, chosen, link, held), generous)


def _constrained(model: Model, penalty: Penalty, link: Floats, held: Floats) -> Solution:
    """Minimise, charging monotone smooths for wrong-way steps until those stay the same."""
    found, charged = (
        _minimise(model, penalty, link, held, EXACTLY),
        np.zeros(len(model.steps), bool),
    )
    for _ in range(MOST_CHARGES):
        if np.array_equal(wrong := model.steps @ found.coefficients < 0, charged):
            break
        found, charged = (
            _minimise(model, model.wrong_way(penalty, found), link, held, EXACTLY),
            wrong,
        )
    return found


def _minimise(model: Model, penalty: Penalty, link: Floats, held: Floats, share: float) -> Solution:
    """From least squares on the model's working sample, which is that of the earlier fit `link`."""
    sample, family = model.terms[0].problem.sample, model.terms[0].problem.family
    start = model.equations.least_squares(model.working.y, penalty, held)
    if family.is_linear:
        return start
    objective = family.objective(sample, start.link, local_mean(model.terms))
    # Least squares can overshoot under a link. A level fit is a poor start, but a safe one.
    level = _level(model, held, start, link)
    start = min(start, level, key=lambda solution: objective(solution.link).value)
    gain = least_gain(model.working, link, family.has_own_scale, share)
    found = minimise(model.equations, objective, penalty, start, gain)
    for _ in range(min(family.passes, MOST_PASSES) - 1):
        objective = family.objective(sample, found.link, local_mean(model.terms))
        found = minimise(model.equations, objective, penalty, found, gain)
    return found


def _level(model: Model, held: Floats, like: Solution, link: Floats) -> Solution:
    """The `held` coefficients and a constant, which gives the mean of `link`."""
    level = at(model.columns, held, 0 * like.effects)
    gap = link - level.link
    shift = gap[0] + np.average(gap - gap[0], weights=model.working.weights)
    if model.linear.levels is None:
        return at(model.columns, np.append(shift, held[1:]), level.effects)
    return at(model.columns, held, level.effects + shift)
