"""The degrees of freedom of a linear smoother, without its n × n matrix.

With S = W^½ L W^-½ and M = (I − S)(I − S)ᵀ: edf = tr S, enp = tr SSᵀ, δ₁ = tr M and δ₂ = tr M².
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bins import patches
from loesskit.engine.surface import Surface
from loesskit.fitting.criteria import NO_FREEDOM
from loesskit.fitting.linear import LinearFit

# δ₂ needs the whole matrix between sites, so beyond this it comes from miniatures.
EXACT_SITES = 2000


@dataclass(frozen=True, eq=False)
class Freedom:
    linear: LinearFit

    @property
    def edf(self) -> float:
        return self.linear.edf

    @cached_property
    def enp(self) -> float:
        return float(self._variance @ self.linear.surface.weights)

    @cached_property
    def delta1(self) -> float:
        left = len(self.linear.weights) - 2 * self.edf + self.enp
        return left if left > NO_FREEDOM else 0.0

    @cached_property
    def delta2(self) -> float:
        surface, rows = self.linear.surface, len(self.linear.weights)
        if len(surface.sites) <= EXACT_SITES:
            # Contrasts within a site are untouched by the smoother, and add one each.
            return rows - len(surface.sites) + _traces(surface)[1] if self.delta1 else 0.0
        taken = np.zeros(2)
        for small, _ in miniatures(surface, self.linear):
            taken += len(small.sites) - np.array(_traces(small))
        # tr M² lies above (tr M)² / n whatever the approximation says.
        return max(rows - (rows - self.delta1) * taken[1] / taken[0], self.delta1**2 / rows)

    @property
    def df_resid(self) -> float:
        return self.delta1**2 / self.delta2 if self.delta1 else 0.0

    @property
    def residual_shares(self) -> Floats:
        """Mᵢᵢ: the variance of each residual, as a share of its error's."""
        linear = self.linear
        spread = linear.surface.sites.spread(self._variance)
        return np.maximum(1 - 2 * linear.leverage + linear.weights * spread, 0)

    @cached_property
    def _variance(self) -> Floats:
        return self.linear.surface.variance(self.linear.surface.weights)


def miniatures(surface: Surface, linear: LinearFit) -> Iterator[tuple[Surface, float]]:
    """The surface on bins of the data or of patches of it, each with its share of the edf."""
    leverage = surface.weights * linear.influence
    for bins in patches(surface.sites, leverage):
        merged = bins.merge(surface.sites, surface.weights)
        share = float(leverage[bins.order].sum() / leverage.sum())
        yield surface.on(merged, bins.total(surface.weights)), share


def _traces(surface: Surface) -> tuple[float, float]:
    """tr M and tr M² for the smoother between sites."""
    points, root = surface.sites.points, np.sqrt(surface.weights)
    residual = surface.matrix(points, points)
    residual *= -root
    residual *= root[:, None]
    residual[np.diag_indices(len(root))] += 1
    product = residual @ residual.T
    return float(np.trace(product)), float(np.vdot(product, product))
