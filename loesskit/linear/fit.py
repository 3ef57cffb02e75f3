"""A linear smoother applied to one response."""

from dataclasses import dataclass
from functools import cached_property

from loesskit.arrays import Floats
from loesskit.engine.protocol import LinearSmoother
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.linear.criteria import Scores


class Linearised:
    """A fit that is linear in its `response`. Arrays are by sorted row, weights in `unit`s."""

    weights: Floats
    response: Floats
    unit: float

    @property
    def resid(self) -> Floats:
        raise NotImplementedError

    @property
    def leverage(self) -> Floats:
        raise NotImplementedError

    @cached_property
    def edf(self) -> float:
        return float(self.leverage.sum())

    @cached_property
    def loss(self) -> float:
        return self.unit * float(self.weights @ self.resid**2)

    @cached_property
    def scores(self) -> Scores:
        return Scores.of(self.resid, self.weights, self.leverage, self.unit)


@dataclass(frozen=True, eq=False)
class LinearFit(Linearised):
    """`smoother` applied to `response`."""

    smoother: LinearSmoother
    weights: Floats
    response: Floats
    unit: float = 1.0

    @cached_property
    def totals(self) -> Floats:
        return self.smoother.sites.total(self.weights * self.response)[None]

    @cached_property
    def estimates(self) -> Estimates:
        return self.smoother.smooth(self.totals)

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        return (self.smoother.exact if exact else self.smoother).smooth(self.totals, at, derivative)

    @property
    def resid(self) -> Floats:
        return self.response - self.smoother.sites.spread(self.estimates.values[0])

    @cached_property
    def influence(self) -> Floats:
        """g(z, z) at each site. The exact smoother finds it along with the fit."""
        smoother = self.smoother
        found = self.estimates.influence if smoother is smoother.exact else None
        return smoother.influence(smoother.sites.points) if found is None else found

    @cached_property
    def leverage(self) -> Floats:
        return self.weights * self.smoother.sites.spread(self.influence)
