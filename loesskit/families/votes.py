"""Classification: each class's share of a window is the local mean of its indicator."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.protocol import LinearSmoother
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.errors import LoessError
from loesskit.families.gaussian import Curve, Family
from loesskit.linear.sample import Sample


@dataclass(frozen=True)
class Classes(Family):
    """A response that holds the numbers of so many `classes`."""

    classes: int = 2

    def standardised(self, sample: Sample) -> Sample:
        return sample

    def responses(self, sample: Sample) -> Floats:
        return (sample.y == np.arange(self.classes)[:, None]).astype(float)

    def error_rate(self, sample: Sample, wider: Estimates) -> float:
        return float(np.average(held_out_winner(sample, wider) != sample.y, weights=sample.weights))

    def check_criterion(self, criterion: str | None) -> None:
        if criterion != "loocv":
            raise LoessError(f"A classifier's k is chosen by 'loocv', not by {criterion!r}.")

    def fit(self, sample: Sample, smoother: LinearSmoother, start: Floats | None = None) -> Curve:
        return Votes(self, sample, smoother)


@dataclass(eq=False)
class Votes(Curve):
    """The estimates have one row for each class."""

    @cached_property
    def estimates(self) -> Estimates:
        return self.smoother.smooth(self.totals)

    @cached_property
    def totals(self) -> Floats:
        return self.sample.sites.total(self.family.responses(self.sample) * self.sample.weights)

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        return self.smoother.smooth(self.totals, at)


def winner(shares: Floats) -> Ints:
    """The class with the largest share. A tie, to within rounding, goes to the first."""
    return np.argmax(shares >= shares.max(axis=0) - 1e-10, axis=0)


def held_out_winner(sample: Sample, wider: Estimates) -> Ints:
    """Each row's class by its neighbours alone, from a fit with one more neighbour."""
    assert wider.influence is not None
    shares = np.array(sample.sites.spread(wider.values))
    own = sample.weights * sample.sites.spread(wider.influence)
    shares[sample.y.astype(np.intp), np.arange(len(sample))] -= own
    return winner(shares)
