"""The rows that count, sorted by site and scaled so that the engine's sums are safe."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.sites import Sites, collapse
from loesskit.engine.space import Space


@dataclass(frozen=True, eq=False)
class Sample:
    """Sorted row i is row `order[i]` of the design.

    Its response is `centre` + `y[i]`, and its weight is `unit` × `weights[i]`.
    """

    sites: Sites
    order: Ints
    y: Floats
    weights: Floats
    centre: float = 0.0
    unit: float = 1.0

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def site_weights(self) -> Floats:
        return self.sites.total(self.weights)

    def resid(self, by_site: Floats) -> Floats:
        """Each sorted row's response, less its site's value."""
        return self.y - self.sites.spread(by_site)

    @cached_property
    def deviation(self) -> float:
        return float(np.std(self.y))


def make_sample(
    space: Space, x: Floats, y: Floats, weights: Floats | None, rows: Ints | None, centred: bool
) -> Sample:
    """`x` holds the design's `rows` (None: all of them); `y` and `weights` hold every row."""
    sites, order = collapse(space, x)
    order = order if rows is None else rows[order]
    y = y.take(order)
    # Any typical value will do, and one of the data's own leaves a constant response exactly zero.
    some = np.sort(y[:: max(1, len(y) // 500)])
    centre = float(some[len(some) // 2]) if centred else 0.0
    y -= centre
    if weights is None:
        return Sample(sites, order, y, np.ones(len(y)), centre)
    unit = 2.0 ** (np.frexp(weights.max())[1] - 1)
    return Sample(sites, order, y, weights.take(order) / unit, centre, float(unit))
