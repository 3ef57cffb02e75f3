"""The rows that count, sorted by site and scaled so that the engine's sums are safe."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Index, Ints
from loesskit.engine.sites import Sites


@dataclass(frozen=True, eq=False)
class Sample:
    """Arrays have one entry for each sorted row, and sorted row i is the caller's `order[i]`.

    Its response is `centre` + `level` × `y[i]`, and its weight is `unit` × `weights[i]`. The
    factor `survey` of that weight, if any, need not be a precision: it may count the people that
    a row stands for. Rows with the same number in `clusters` may depend on each other. The
    factor `discount`, if any, is no precision either. It is small where tied rows are alike.

    For the automatic search, `y` may have a row for each of several responses.
    In a survey, stratum `strata[i]` has `stratum_sizes[strata[i]]` clusters, with rows here or not.
    """

    sites: Sites
    order: Ints
    y: Floats
    weights: Floats
    centre: float = 0.0
    level: float = 1.0
    unit: float = 1.0
    survey: Floats | None = None
    clusters: Ints | None = None
    discount: Floats | None = None
    strata: Ints | None = None
    stratum_sizes: Ints | None = None

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, responses: Index | int | None) -> Sample:
        """Some of several responses. None gives a single one that axis."""
        return replace(self, y=self.y[responses])

    def discounted(self, discount: Floats | None) -> Sample:
        """The sample with this discount in place of its own."""
        if discount is self.discount:
            return self
        new, old = (1 if factor is None else factor for factor in (discount, self.discount))
        return replace(self, weights=self.weights * new / old, discount=discount)

    @property
    def response(self) -> Floats:
        """The response in its own units."""
        return self.centre + self.level * self.y

    @cached_property
    def site_weights(self) -> Floats:
        return self.sites.total(self.weights)

    @cached_property
    def site_totals(self) -> Floats:
        return self.sites.total(self.y if self.is_unweighted else self.weights * self.y)

    @cached_property
    def is_unweighted(self) -> bool:
        return bool((self.weights == 1).all())

    @cached_property
    def total_weight(self) -> float:
        return self.unit * float(self.weights.sum())

    def resid(self, by_site: Floats) -> Floats:
        """Each sorted row's `y`, less its site's value."""
        return self.y - self.sites.spread(by_site)

    @cached_property
    def deviation(self) -> float:
        return float(np.std(self.y))
