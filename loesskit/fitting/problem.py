"""A fit with everything settled but the size of its windows."""

from dataclasses import dataclass, field
from math import floor
from typing import Any, NamedTuple

from loesskit.engine.kernels import KERNELS, Kernel
from loesskit.engine.smoother import Smoother
from loesskit.engine.terms import Terms
from loesskit.engine.windows import LocalModel, typical_share
from loesskit.fitting.sample import Sample
from loesskit.settings import Settings

# A window this many times the data's extent weighs all rows alike to the last digit.
WIDEST = 1e9


class Size(NamedTuple):
    """A span, a number of neighbors or a bandwidth, in the caller's terms."""

    measure: str
    value: float


def neighbors_for(span: float, rows: int) -> int:
    """R's rule. The small term makes 0.29 of 100 rows 29, though the product falls just short."""
    return floor(rows * min(span, 1) + 1e-5)


@dataclass(frozen=True, eq=False)
class Problem:
    """`classes` is their number if the response holds class numbers, and otherwise zero."""

    sample: Sample
    terms: Terms
    settings: Settings
    classes: int = 0
    # The latest curve by its size, since a search often ends on the one that is then wanted.
    latest: dict[Size, Any] = field(default_factory=dict, init=False)

    @property
    def kernel(self) -> Kernel:
        return KERNELS[self.settings.kernel]

    def model(self, size: Size, held_out: int = 0) -> LocalModel:
        sites, rows = self.sample.sites, len(self.sample)
        if size.measure == "bandwidth":
            radius = min(max(sites.space.to_radius(size.value), 1e-290), WIDEST * sites.extent)
            return LocalModel(self.kernel, self.terms, radius=radius, held_out=held_out)
        if size.measure == "neighbors":
            return LocalModel(self.kernel, self.terms, int(size.value), held_out=held_out)
        neighbors = neighbors_for(size.value, rows)
        stretch = min(max(1.0, size.value) ** 0.5, WIDEST)
        return LocalModel(self.kernel, self.terms, neighbors, stretch, held_out=held_out)

    def share(self, size: Size) -> float:
        """The span, or for another measure the share of the rows in a typical window."""
        if size.measure == "span":
            return size.value
        return typical_share(self.sample.sites, self.model(size))

    def smoother(self, size: Size, held_out: int = 0) -> Smoother:
        return Smoother(self.sample.sites, self.sample.site_weights, self.model(size, held_out))
