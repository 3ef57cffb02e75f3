"""Classification: each class's share of a window is the local mean of its indicator."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.protocol import LinearSmoother
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.families.gaussian import Curve, Family
from loesskit.linear.sample import Sample


@dataclass(frozen=True)
class Classes(Family):
    """A response that holds the numbers of so many `classes`."""

    classes: int = 2

    def standardised(self, sample: Sample) -> Sample:
        return sample

    def fit(self, sample: Sample, smoother: LinearSmoother, start: Floats | None = None) -> Curve:
        return Votes(self, sample, smoother, classes=self.classes)


@dataclass(eq=False)
class Votes(Curve):
    """The estimates have one row for each class."""

    classes: int = 2

    @cached_property
    def estimates(self) -> Estimates:
        return self.smoother.smooth(self.totals)

    @cached_property
    def totals(self) -> Floats:
        return self.sample.sites.total(indicators(self.sample, self.classes) * self.sample.weights)

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        return self.smoother.smooth(self.totals, at)


def indicators(sample: Sample, classes: int) -> Floats:
    return (sample.y == np.arange(classes)[:, None]).astype(float)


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
