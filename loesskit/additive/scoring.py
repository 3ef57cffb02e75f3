"""Local scoring: solve the equations, choose each window on its partial residuals, and repeat."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loesskit.additive.columns import Columns, LinearPart
from loesskit.additive.identify import (
    check_linear,
    check_separation,
    check_terms,
    refuse_separation,
)
from loesskit.additive.system import Solution, System
from loesskit.additive.terms import Term, Window
from loesskit.arrays import Floats
from loesskit.engine.likelihood import LINK_LIMIT
from loesskit.errors import LoessError
from loesskit.families.quantile_curves import settle
from loesskit.fitting.automatic.scoring import LONGEST_STEP
from loesskit.linear.criteria import ROUNDING
from loesskit.linear.sample import Sample
from loesskit.progress import counting

MOST_ROUNDS, MOST_STEPS = 4, 60
# The windows are chosen again if they moved the fit by this share of the residual variance.
SAME_RESIDUALS = 0.02
# The fit has converged when a step's squared length is below this, in standard errors. The first
# figure serves while the windows are still to be chosen.
ROUGHLY, SETTLED = 10.0, 1e-3
# Under a log or logit link, a coefficient that runs off to infinity does so with ever larger
# standard errors. So its steps must also move no row by more than this.
SETTLED_LINK = 2e-3


class State(NamedTuple):
    """A `solution` of the `system` for the `working` sample."""

    system: System
    working: Sample
    solution: Solution

    @property
    def resid(self) -> Floats:
        return self.working.y - self.solution.link

    def distance(self, link: Floats) -> float:
        """The squared distance to another fit, as a share of the residual sum of squares."""
        working = self.working
        noise = working.weights @ (np.square(self.resid) + np.square(1e3 * ROUNDING * working.y))
        return float(working.weights @ np.square(self.solution.link - link) / (noise + 1e-300))


def fit_terms(terms: Sequence[Term], linear: LinearPart) -> State:
    sample, family = terms[0].problem.sample, terms[0].problem.family
    check_terms(terms, linear, sample.weights)
    link = family.start(sample, _overall_mean)
    working = (
        family.tamed(sample) if link is None else family.linearise(sample, link, _overall_mean)
    )
    system = _system([term.opening(working) for term in terms], linear, working)
    check_linear(system)
    state = State(system, working, system.solve(working.y, 0.0))
    if all(term.size for term in terms):
        return _converge(state, SETTLED, link)
    state = _converge(state, ROUGHLY, link)
    with counting("windows", None, "Choosing the windows") as step:
        for _ in range(MOST_ROUNDS):
            windows, resid, working = [], state.resid, state.working
            for window, own in zip(state.system.windows, state.solution.smooths):
                if not window.term.size:
                    opening = window.opening or window.model
                    window = window.term.choose(resid + own, working.weights, opening)
                windows.append(window)
                step()
            system, before = _system(windows, linear, working), state.solution
            state = State(system, working, system.solve(working.y, before.within))
            state = _converge(state, SETTLED, before.link)
            if state.distance(before.link) < SAME_RESIDUALS:
                break
    return state


def _overall_mean(values: Floats, weights: Floats) -> Floats:
    return np.full(len(values), weights @ values / weights.sum())


def _system(windows: Sequence[Window], linear: LinearPart, working: Sample) -> System:
    columns = Columns([w.bins for w in windows], [len(w.binning) for w in windows], linear)
    return System(windows, columns, working.weights)


def _settle(state: State) -> State:
    """Iterate by the damped steps that a quantile needs."""
    first = state.system.windows[0]
    sample, family = first.term.problem.sample, first.term.problem.family
    leverage, local_mean = state.system.leverage, first.binning.local_mean

    def smooth(working: Sample) -> tuple[Floats, Floats]:
        nonlocal state
        system = replace(state.system, weights=working.weights)
        state = State(system, working, system.solve(working.y, state.solution.within))
        return state.solution.link, leverage / working.weights

    link = settle(family, sample, state.solution.link, local_mean, smooth)[0]
    smooth(family.linearise(sample, link, local_mean))
    return state


def _converge(state: State, tolerance: float, link: Floats | None) -> State:
    """Iterate in the state's windows. `link` is the fit that the state was a step from."""
    system, first = state.system, state.system.windows[0]
    sample, family = first.term.problem.sample, first.term.problem.family
    if family.is_kinked:
        return _settle(state)
    linear = system.columns.linear
    for _ in range(MOST_STEPS):
        if link is None or not family.link.ratio:
            link = state.solution.link
        else:
            link = link + np.clip(state.solution.link - link, -LONGEST_STEP, LONGEST_STEP)
        before, working = state.solution, family.linearise(sample, link, first.binning.local_mean)
        if family.link.ratio:  # The family limits the link, which would hold the coefficients back.
            working = replace(working, y=working.y + link - np.clip(link, -LINK_LIMIT, LINK_LIMIT))
        if working.weights is not system.weights:
            system = replace(system, weights=working.weights)
        state = State(system, working, system.solve(working.y, before.within))
        moved = state.solution.coefficients - before.coefficients
        moved[0] = 0
        drifts = (
            family.link.ratio and np.ptp(linear.matrix @ moved) > SETTLED_LINK * tolerance / SETTLED
        )
        if state.distance(link) * len(sample) < tolerance and not drifts:
            if tolerance == SETTLED:
                check_separation(system, state.solution.link, state.resid)
            return state
    # A robust fit's cut-off can go back and forth between two rows, which does no harm.
    if tolerance > SETTLED or not family.pools:
        return state
    if drifts:
        refuse_separation(linear, moved)
    raise LoessError(
        f"The fit did not converge in {MOST_STEPS} steps. The smooths may be nearly collinear, or "
        "separate the outcomes perfectly. Leave out a term, or widen a window, as in lo(x, span=1)."
    )
