"""The degrees of freedom of a linear smoother, without its n × n matrix.

With S = W^½ L W^-½ and M = (I − S)(I − S)ᵀ: edf = tr S, enp = tr SSᵀ, δ₁ = tr M and δ₂ = tr M².
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bins import patches
from loesskit.engine.protocol import LinearSmoother
from loesskit.linear.criteria import NO_FREEDOM
from loesskit.linear.fit import LinearFit, Linearised

# δ₂ needs the whole matrix between sites, so beyond this it comes from miniatures.
DENSE_SITES = 2000
# The automatic window has no R figure to match, so it turns to them sooner, and to smaller ones.
DENSE_AUTOMATIC_SITES = 400


@dataclass(frozen=True, eq=False)
class Freedom:
    """Those of a fit that is taken for a projection, as an additive fit nearly is."""

    linear: Linearised

    @property
    def enp(self) -> float:
        return self.linear.edf

    @cached_property
    def delta1(self) -> float:
        left = len(self.linear.weights) - 2 * self.linear.edf + self.enp
        return left if left > NO_FREEDOM else 0.0

    @property
    def delta2(self) -> float:
        return self.delta1

    @property
    def df_resid(self) -> float:
        return self.delta1**2 / self.delta2 if self.delta1 else 0.0

    @property
    def residual_shares(self) -> Floats:
        """Mᵢᵢ: the variance of each residual, as a share of its error's."""
        return np.maximum(1 - self.linear.leverage, 0)


@dataclass(frozen=True, eq=False)
class SmootherFreedom(Freedom):
    linear: LinearFit

    @cached_property
    def enp(self) -> float:
        return float(self._variance @ self.linear.smoother.weights)

    @cached_property
    def delta2(self) -> float:
        smoother, rows = self.linear.smoother, len(self.linear.weights)
        is_automatic = smoother.model.tolerance is not None
        if len(smoother.sites) <= (DENSE_AUTOMATIC_SITES if is_automatic else DENSE_SITES):
            # Contrasts within a site are untouched by the smoother, and add one each.
            return rows - len(smoother.sites) + _traces(smoother)[1] if self.delta1 else 0.0
        taken = np.zeros(2)
        for bins in patches(smoother.sites, smoother.weights * self.linear.influence, is_automatic):
            merged = bins.merge(smoother.sites, smoother.weights)
            small = smoother.on(merged, bins.total(smoother.weights))
            taken += len(small.sites) - np.array(_traces(small))
        # tr M² lies above (tr M)² / n whatever the approximation says.
        return max(rows - (rows - self.delta1) * taken[1] / taken[0], self.delta1**2 / rows)

    @property
    def residual_shares(self) -> Floats:
        linear = self.linear
        spread = linear.smoother.sites.spread(self._variance)
        return np.maximum(1 - 2 * linear.leverage + linear.weights * spread, 0)

    @cached_property
    def _variance(self) -> Floats:
        return self.linear.smoother.variance(self.linear.smoother.weights)


def _traces(smoother: LinearSmoother) -> tuple[float, float]:
    """tr M and tr M² for the smoother between sites."""
    points, root = smoother.sites.points, np.sqrt(smoother.weights)
    residual = smoother.matrix(points, points)
    residual *= -root
    residual *= root[:, None]
    residual[np.diag_indices(len(root))] += 1
    product = residual @ residual.T
    return float(np.trace(product)), float(np.vdot(product, product))
