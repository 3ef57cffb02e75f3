"""The two curves of a likelihood family: a model in every window, or one step of local scoring."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.likelihood import LocalLikelihood
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.surface import Interpolated
from loesskit.engine.terms import Term
from loesskit.engine.windows import typical_share
from loesskit.families.gaussian import Curve
from loesskit.linear.fit import LinearFit

if TYPE_CHECKING:
    from loesskit.families.likelihood import Likelihood

# Each count moves this far towards the overall mean. That keeps the maximum finite in a window of
# zeros or with complete separation, and changes no other fit visibly.
SHRINKAGE = 1e-8


@dataclass(eq=False)
class LikelihoodCurve(Curve):
    """Local likelihood: a generalised linear model in every window."""

    family: Likelihood

    @cached_property
    def estimates(self) -> Estimates:
        return self.predict(self.sample.sites.points)

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        if exact or derivative or not isinstance(self.smoother, Interpolated):
            return Estimates(*self._local.fit(at, [derivative]))
        return self.smoother.grid.interpolate(
            *self._vertices, at, lambda rest: self.predict(rest, exact=True)
        )

    def resolvable(self, values: Floats) -> Floats:
        return self.family.resolvable(values, self._window_weight)

    @cached_property
    def linear(self) -> LinearFit:
        """The last step of Fisher scoring: the working response under the working weights."""
        working = self.family.linearise(self.sample, self.resolvable(self.link), None)
        return self._linear_fit(working)

    @cached_property
    def _window_weight(self) -> float:
        share = typical_share(self.sample.sites, self.smoother.model)
        return min(1.0, share) * self.sample.total_weight

    @cached_property
    def _local(self) -> LocalLikelihood:
        sample, y = self.sample, self.sample.y
        if not np.all(y > 0) or y.max() == 1:
            y = y + SHRINKAGE * (self.family.overall(sample) - y)
        totals = sample.sites.total(sample.weights * y)
        return LocalLikelihood(self.smoother.exact, totals, self.family)

    @cached_property
    def _vertices(self) -> tuple[Floats, Ints]:
        assert isinstance(self.smoother, Interpolated)
        values, status = self._local.fit(self.smoother.grid.vertices, self.smoother.grid.carried)
        return values[:, None], status


@dataclass(eq=False)
class ScoredCurve(LikelihoodCurve):
    """Local scoring: least squares on the working response of `start`, a curve that has converged.

    Each window solves the score equations linearised about the curve, where local likelihood
    linearises about the window's own polynomial. One pass over the rows is then enough.
    """

    start: Floats = field(kw_only=True)

    @cached_property
    def linear(self) -> LinearFit:
        return self._linear_fit(self.family.linearise(self.sample, self.start, None))

    @property
    def estimates(self) -> Estimates:
        return self.linear.estimates

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        return self.linear.predict(at, derivative, exact)
