"""What the layers above may ask of a smoother, whether it is exact or interpolated."""

from typing import Protocol

from loesskit.arrays import Floats
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Estimates, Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import LocalModel


class LinearSmoother(Protocol):
    """An estimate Σ g(z, site) × total, where a site's total is Σ w·y over its rows."""

    @property
    def sites(self) -> Sites: ...

    @property
    def weights(self) -> Floats:
        """Each site's Σ w."""

    @property
    def model(self) -> LocalModel: ...

    @property
    def exact(self) -> Smoother:
        """The same local regression, solved at every point."""

    def on(self, sites: Sites, weights: Floats) -> LinearSmoother:
        """The same local regression of other data."""

    def smooth(self, totals: Floats, at: Points | None = None, derivative: Term = ()) -> Estimates:
        """The estimates at `at`, or at the sites, from `totals` of shape (responses, sites)."""

    def influence(self, at: Points) -> Floats:
        """g(z, z) at some of the sites."""

    def variance(self, masses: Floats, at: Points | None = None) -> Floats:
        """The estimates' variance, if each site's total has the variance in `masses`."""

    def matrix(self, at: Points, sources: Points) -> Floats:
        """g(z, source), of shape (points, sources)."""

    def factors(self) -> tuple[Floats | None, Floats]:
        """A and B, where A B is the `matrix` between the sites. A is None if B is all of it."""
