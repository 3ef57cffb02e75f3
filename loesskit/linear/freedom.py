"""The degrees of freedom of a linear smoother, without its n × n matrix.

With S = W^½ L W^-½ and M = (I − S)(I − S)ᵀ: edf = tr S, enp = tr SSᵀ, δ₁ = tr M and δ₂ = tr M².
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bins import BINS_PER_DEGREE, FEWEST_BINS, MOST_BINS, patches
from loesskit.engine.protocol import LinearSmoother
from loesskit.linear.criteria import NO_FREEDOM
from loesskit.linear.fit import LinearFit, Linearised

# δ₂ needs the whole matrix between sites, so beyond this it comes from miniatures. An automatic
# fit has no counterpart in R to agree with, and takes the smallest miniature that serves.
DENSE_SITES = 2000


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
        if self._is_automatic:
            edf, enp, _ = self._taken
            return float(self.linear.edf * enp / edf)
        return float(self._variance @ self.linear.smoother.weights)

    @cached_property
    def delta2(self) -> float:
        rows, (edf, enp, lost) = len(self.linear.weights), self._taken
        # tr M² lies above (tr M)² / n whatever a miniature says.
        found = max(rows - (rows - self.delta1) * lost / (2 * edf - enp), self.delta1**2 / rows)
        return found if self.delta1 else 0.0

    @property
    def _is_automatic(self) -> bool:
        return self.linear.smoother.model.tolerance is not None

    @cached_property
    def _taken(self) -> Floats:
        """The `_traces`, of miniatures if there are many sites. Only their ratios are used."""
        smoother = self.linear.smoother
        sites, weights = smoother.sites, smoother.weights
        per_degree = BINS_PER_DEGREE / (2 if self._is_automatic else 1)
        boxes = max(FEWEST_BINS, per_degree * self.linear.edf)
        boxes = min(boxes, MOST_BINS) if self._is_automatic else MOST_BINS
        if len(sites) <= max(1.3 * boxes, 0 if self._is_automatic else DENSE_SITES):
            return _traces(smoother)
        each = patches(sites, weights * self.linear.influence, boxes, per_degree)
        small = (smoother.on(bins.merge(sites, weights), bins.total(weights)) for bins in each)
        return np.sum(list(map(_traces, small)), axis=0)

    @property
    def residual_shares(self) -> Floats:
        linear = self.linear
        spread = linear.smoother.sites.spread(self._variance)
        return np.maximum(1 - 2 * linear.leverage + linear.weights * spread, 0)

    @cached_property
    def _variance(self) -> Floats:
        return self.linear.smoother.variance(self.linear.smoother.weights)


def _traces(smoother: LinearSmoother) -> Floats:
    """tr S, tr SSᵀ and tr (I − M²) between sites. Contrasts within a site add nothing to them."""
    (shares, kernels), weights = smoother.factors(), smoother.weights
    kernels = kernels * np.sqrt(weights)
    # `once` and `twice` stand for S and SSᵀ in any trace of their products.
    if shares is None:
        kernels *= np.sqrt(weights)[:, None]
        once, twice = kernels, kernels @ kernels.T
    else:
        shares = shares * np.sqrt(weights)[:, None]
        once, twice = kernels @ shares, kernels @ kernels.T @ (shares.T @ shares)
    edf, enp, apart = once.trace(), twice.trace(), once - twice
    squares = np.einsum("ij,ji", twice, twice) - 2 * np.einsum("ij,ji", apart, apart)
    return np.array([edf, enp, 4 * (edf - enp) + squares])
