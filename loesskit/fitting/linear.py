"""A linear smoother applied to a response: what every family's inference rests on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.surface import Surface
from loesskit.engine.terms import Term
from loesskit.fitting.criteria import Scores


@dataclass(frozen=True, eq=False)
class LinearFit:
    """`surface` applied to `response`. Arrays are by sorted row; true weights are `unit` × ours."""

    surface: Surface
    weights: Floats
    response: Floats
    unit: float = 1.0

    @cached_property
    def totals(self) -> Floats:
        return self.surface.sites.total(self.weights * self.response)[None]

    @cached_property
    def estimates(self) -> Estimates:
        return self.surface.smooth(self.totals)

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        return (self.surface.exact if exact else self.surface).smooth(self.totals, at, derivative)

    @property
    def resid(self) -> Floats:
        return self.response - self.surface.sites.spread(self.estimates.values[0])

    @cached_property
    def influence(self) -> Floats:
        """g(z, z) at each site. The exact smoother finds it along with the fit."""
        surface = self.surface
        found = self.estimates.influence if surface is surface.exact else None
        return surface.influence(surface.sites.points) if found is None else found

    @cached_property
    def leverage(self) -> Floats:
        return self.weights * self.surface.sites.spread(self.influence)

    @cached_property
    def edf(self) -> float:
        return float(self.leverage.sum())

    @cached_property
    def scores(self) -> Scores:
        squares = np.square(self.resid)
        squares *= self.weights
        squares *= self.unit
        return Scores(squares, self.leverage, self.unit * float(self.weights.sum()))
