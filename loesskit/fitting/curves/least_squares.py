"""The least-squares curve, which also sets out what the other families provide."""

from dataclasses import dataclass
from functools import cached_property

from loesskit.arrays import Floats
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.surface import Surface
from loesskit.engine.terms import Term
from loesskit.fitting.criteria import Scores
from loesskit.fitting.linear import LinearFit
from loesskit.fitting.sample import Sample


@dataclass(eq=False)
class Curve:
    """Estimates are on the engine's scale, and `mean` takes them to the response's.

    `error` is the distance from the exact fit, in sd(y), if surface="auto" chose to interpolate.
    """

    sample: Sample
    surface: Surface
    error: float | None = None

    @cached_property
    def linear(self) -> LinearFit:
        """The linear fit whose residuals and variances stand for this curve's."""
        sample = self.sample
        return LinearFit(self.surface, sample.weights, sample.y, sample.unit)

    @property
    def estimates(self) -> Estimates:
        """The curve at the sites."""
        return self.linear.estimates

    @property
    def scores(self) -> Scores:
        return self.linear.scores

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        return self.linear.predict(at, derivative, exact)

    def mean(self, values: Floats) -> Floats:
        return values + self.sample.centre
