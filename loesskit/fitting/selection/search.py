"""A global search along one positive number, for a criterion with many local minima."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise
from math import ceil, inf, log, sqrt
from typing import NamedTuple

from loesskit.progress import counting


class Trial(NamedTuple):
    """A score of infinity marks a size that is not admissible."""

    edf: float
    score: float


class Search:
    """The sizes tried so far. If they are `whole`, no size between two counts is tried."""

    def __init__(self, evaluate: Callable[[float], Trial], whole: bool) -> None:
        def counted(size: float) -> Trial:
            with counting("fits", None) as step:
                step()
            return evaluate(size)

        self.evaluate, self.whole = cache(counted), whole
        self.trials: dict[float, Trial] = {}

    def visit(self, size: float) -> Trial:
        if size not in self.trials:
            self.trials[size] = self.evaluate(size)
        return self.trials[size]

    def ladder(self, low: float, high: float, ratio: float) -> list[float]:
        """Sizes from `low` to `high`, each at most `ratio` times the last."""
        if low >= high:
            return [high] if low == high else []
        steps = ceil(log(high / low) / log(ratio))
        sizes = [*(low * (high / low) ** (k / steps) for k in range(steps)), high]
        return sorted(set(map(round, sizes))) if self.whole else sizes

    def walk(self, sizes: Iterable[float], far_enough: Callable[[float, Trial], bool]) -> None:
        """Visit sizes in turn, until it is `far_enough` and three in a row have been no better."""
        worse = 0
        for size in sizes:
            trial = self.visit(size)
            worse = 0 if self.best() == size else worse + 1
            if worse >= 3 and far_enough(size, trial):
                return

    def last(self) -> tuple[float, Trial]:
        """The narrowest size that was tried, and its trial."""
        return min(self.trials.items())

    def best(self) -> float | None:
        """The size with the least score; among equals, the widest."""
        least = min((trial.score for trial in self.trials.values()), default=inf)
        bound = least + 1e-12 * abs(least) if least > -inf else least
        equals = [size for size, trial in self.trials.items() if trial.score <= bound]
        return max(equals) if least < inf else None

    def refine(self, tolerance: float, starts: int, limit: float) -> None:
        """Halve the gaps beside the best few minima, then beside the best, below size `limit`.

        It ends when their ratio is within `tolerance`.
        """
        while True:
            sizes = sorted(self.trials)
            scores = [inf, *(self.trials[size].score for size in sizes), inf]
            minima = [k for k in range(len(sizes)) if scores[k] >= scores[k + 1] < scores[k + 2]]
            tried = len(sizes)
            for k in sorted(minima, key=lambda k: scores[k + 1])[:starts]:
                beside = sizes[max(k - 1, 0) : k + 2]
                for low, high in pairwise(beside):
                    if low * tolerance < high <= limit:
                        middle = sqrt(low) * sqrt(high)
                        self.visit(round(middle) if self.whole else middle)
            if len(self.trials) == tried:
                return
            starts = max(1, starts - 1)


def least_passing(passes: Callable[[int], bool], low: int, high: int) -> int | None:
    """The least whole number in [low, high] from which on `passes` holds."""
    failed, step = low - 1, 1
    while not passes(trial := min(failed + step, high)):
        if trial == high:
            return None
        failed, step = trial, 2 * step
    while trial - failed > 1:
        middle = (failed + trial) // 2
        failed, trial = (failed, middle) if passes(middle) else (middle, trial)
    return trial
