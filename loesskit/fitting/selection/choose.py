"""One search from end to end: how finely to try the sizes, and the verdict."""

from dataclasses import dataclass

import numpy as np

from loesskit.fitting.selection.scorers import Scorer
from loesskit.fitting.selection.search import Search, Trial
from loesskit.fitting.sizes import Size

# A search tries as many sizes as fit in this estimated time, but steps by no more than COARSEST.
SEARCH_SECONDS = 0.1
FINEST, COARSEST = 1.06, 2.2
# Around a minimum it goes on until neighbouring sizes are within this ratio, at worst.
ROUGHEST = 1.08
# Where steadiness inside a gap would cost the fit at the data this much, the fit comes first.
# One remote row would otherwise force a single polynomial on all the rest.
STEADINESS_PRICE = 2.0


@dataclass(frozen=True)
class Selection:
    """The chosen size, and the admissible `path` of (size, edf, score) in ascending size.

    `edge` is "narrowest" or "widest" at an end of the range, and "none" if nothing qualified.
    Without `steady`, the curve may swing inside a gap in the data.
    """

    size: Size
    path: list[tuple[float, float, float]]
    edge: str | None = None
    held_out: int = 0
    steady: bool = True


def choose(scorer: Scorer) -> Selection:
    search, least = Search(scorer.trial, scorer.kind.by_count), scorer.least_step()
    most, *beyond = scorer.widest_steps()
    tolerance = ROUGHEST
    if least is not None and not (scorer.problem.period and least > most):
        beyond = [step for step in beyond if step >= least]
        screen = scorer.screen()
        if screen and screen.least < most:
            rough = Search(screen.trial, search.whole)
            _explore(scorer, rough, max(least, screen.least), most, beyond, screen.seconds)
            _adopt(search, rough)
            # Narrower windows than the screen can score are tried as they are, if at all.
            ladder = search.ladder(least, max(least, screen.least), COARSEST)[:-1]
            if (ladder and (rough.best() or 0) < 3 * ladder[-1]) or not scorer.is_far(
                *rough.last()
            ):
                search.walk(reversed(ladder), scorer.is_far)
        else:
            if search.whole:
                search.trials |= scorer.all_counts(int(least))
            tolerance = _explore(scorer, search, least, most, beyond, scorer.seconds(most / 3))

    best, steady = _settle(scorer, search, tolerance, most)
    trials = sorted(search.trials.items())
    path = [(scorer.size(step).value, *trial) for step, trial in trials if trial.score < np.inf]
    edge: str | None
    if best is None:
        best, edge = scorer.kind.global_step(scorer.problem), "none"
        path = [(scorer.size(best).value, scorer.trial(best).edf, np.nan)]
    else:
        edge = {path[0][0]: "narrowest", path[-1][0]: "widest"}.get(scorer.size(best).value)
    return Selection(scorer.size(best), path, edge, scorer.held_out, steady)


def _explore(
    scorer: Scorer, search: Search, least: float, most: float, beyond: list[float], seconds: float
) -> float:
    """Try every count if that is affordable, and otherwise a ladder. Gives the ratio resolved."""
    trials = max(SEARCH_SECONDS / seconds, 1)
    if search.whole and most - least - len(search.trials) <= trials:
        for step in reversed([*range(int(least), int(most) + 1), *beyond]):
            if search.visit(step).edf > 1.2 * scorer.most_edf:
                break
        return 1.0
    ratio = float(np.clip(max(most / least, 1) ** (5 / trials), FINEST, COARSEST))
    ladder = search.ladder(least, most, ratio)
    search.walk(scorer.walking_order([*ladder, *beyond]), scorer.is_far)
    tolerance = min(1 + (ratio - 1) ** 2 / 4, ROUGHEST)
    search.refine(tolerance, int(np.clip(trials // 30, 1, 5)), most)
    return tolerance


def _adopt(search: Search, rough: Search) -> None:
    """Take over a screen's trials, shifted so that the best of them has its true score."""
    best = rough.best()
    shift = 0.0 if best is None else search.visit(best).score - rough.trials[best].score
    shift = shift if np.isfinite(shift) else 0.0
    shifted = {step: Trial(edf, score + shift) for step, (edf, score) in rough.trials.items()}
    search.trials = shifted | search.trials


def _settle(
    scorer: Scorer, search: Search, tolerance: float, most: float
) -> tuple[float | None, bool]:
    """The best size whose score is exact, and whether its curve is steady between the data."""
    unsteady: dict[float, Trial] = {}
    while True:
        search.refine(tolerance, 1, most)
        if (best := search.best()) is None:
            return None, True
        if search.trials[best] is not (trial := search.evaluate(best)):
            search.trials[best] = trial
            continue
        first = next(iter(unsteady.values()), trial)
        if scorer.times_worse(trial.score, first.score) > STEADINESS_PRICE:
            search.trials |= unsteady
            return search.best(), False
        if scorer.is_steady(best):
            return best, True
        unsteady[best], search.trials[best] = trial, Trial(trial.edf, np.inf)
