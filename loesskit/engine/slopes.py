"""Derivatives of the curve itself, by differences, for a window that varies along a line.

That window is as wide as the values allow, which is too wide for a local quadratic's own slope:
its bias goes as the radius squared, and the curve's as the fourth power.
"""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import polynomial

from loesskit import tuning
from loesskit.arrays import Floats
from loesskit.engine.parallel import chunks
from loesskit.engine.smoother import Estimates, Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import at_points

# The most numbers in one matrix of kernels.
MATRIX_NUMBERS = 4_000_000


class Differenced(Smoother):
    def smooth(self, totals: Floats, at: Points | None = None, derivative: Term = ()) -> Estimates:
        if not derivative:
            return super().smooth(totals, at)
        nodes, shares = self._stencil(self.sites.points if at is None else at, len(derivative))
        found = self.smooth(totals, nodes)
        values = (found.values.reshape(len(totals), *shares.shape) * shares).sum(axis=1)
        return Estimates(values, found.status.reshape(shares.shape).max(axis=0), None)

    def matrix(self, at: Points, sources: Points, derivative: Term = ()) -> Floats:
        if not derivative:
            return super().matrix(at, sources)
        nodes, shares = self._stencil(at, len(derivative))
        kernels = self.matrix(nodes, sources).reshape(*shares.shape, len(sources))
        return np.einsum("kq,kqs->qs", shares, kernels)

    def norms(
        self, masses: Floats, powers: Sequence[int], at: Points | None = None, derivative: Term = ()
    ) -> Floats:
        if not derivative:
            return super().norms(masses, powers, at)
        return self._kernel_norms(
            masses, powers, self.sites.points if at is None else at, derivative
        )

    def _kernel_norms(
        self, masses: Floats, powers: Sequence[int], at: Points, derivative: Term = ()
    ) -> Floats:
        norms = np.empty((len(masses), len(at)))
        for part in chunks(len(at), MATRIX_NUMBERS // len(self.sites)):
            kernels = self.matrix(at[part], self.sites.points, derivative)
            size = np.abs(kernels).max(axis=1) + 1e-300
            for norm, mass, power in zip(norms, masses, powers):
                norm[part] = ((kernels.T / size).T ** power @ mass) ** (1 / power) * size
        return norms

    def _stencil(self, at: Points, order: int) -> tuple[Points, Floats]:
        """Nodes around each point, and their shares in its derivative: (order + 2, points).

        No node lies further outside the data than its point does.
        """
        space, z, (low, high) = self.sites.space, at.values[0], self.sites.bounds[:, 0]
        places = np.arange(order + 2) - (order + 1) / 2
        share = tuning.DERIVATIVE_STEPS[order > 1]
        step = share * np.minimum(at_points(self.model.radius, at), self.sites.extent)
        centre, half = z, places[-1] * step
        if not space.period:
            centre = np.clip(z, np.minimum(low, z) + half, np.maximum(high, z) - half)
        lagrange = polynomial.polyder(np.linalg.inv(np.vander(places, increasing=True)), order)
        shares = polynomial.polyval((z - centre) / step, lagrange) / step**order
        nodes = (centre + places[:, None] * step).reshape(1, -1)
        return space.points(nodes % space.period if space.period else nodes), shares
