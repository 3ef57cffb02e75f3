"""A fit with everything settled but its windows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, differences
from loesskit.engine.bridges import make_smoother
from loesskit.engine.kernels import KERNELS, Kernel
from loesskit.engine.smoother import Smoother
from loesskit.engine.terms import Terms
from loesskit.engine.windows import LocalModel
from loesskit.families import Family
from loesskit.linear.sample import Sample
from loesskit.settings import Settings


@dataclass(frozen=True, eq=False)
class Problem:
    """`dated` says that the predictor is a time. On a cycle, `turns` holds each sorted row's
    predictor before it was folded, in cycles.
    """

    sample: Sample
    terms: Terms
    family: Family
    settings: Settings
    dated: bool = False
    turns: Floats | None = None

    @property
    def kernel(self) -> Kernel:
        return KERNELS[self.settings.kernel]

    @property
    def period(self) -> float | None:
        return self.sample.sites.space.period

    @property
    def most_radius(self) -> float:
        """The kernel's greatest scale. On a cycle, a window holds each row once at the most."""
        return (self.period or np.inf) / 2 / self.kernel.scales

    @cached_property
    def most_edf(self) -> float:
        """The richest curve that a search may choose. One polynomial is always allowed."""
        least = min(len(self.sample) / 3, 1.5 * len(self.terms))
        return max(self.family.most_edf(self.sample), least)

    @cached_property
    def is_series(self) -> bool:
        """Whether x is a time or evenly spaced, so that serial correlation is no surprise.

        Even steps with many rows at each are more likely a rounded measurement.
        """
        sites = self.sample.sites
        gaps = differences(sites.points.values[0, :2000])
        is_tied = sites.rows > tuning.HEAP * len(sites)
        is_even = 2 * int(np.count_nonzero(gaps < 1.5 * gaps.min())) > len(gaps)
        return self.dated or (is_even and not is_tied)

    @property
    def is_designed(self) -> bool:
        """Whether the caller has said that the rows are no simple sample: clusters, or a survey."""
        return self.sample.clusters is not None or self.settings.weight_type == "sampling"

    def smoother(self, model: LocalModel) -> Smoother:
        return make_smoother(self.sample.sites, self.sample.site_weights, model)
