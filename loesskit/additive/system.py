"""The backfitting equations, solved directly on the bins.

Each smooth is the centred local fit to what the other terms leave. With S the smoother that this
makes of all the smooths together, the coefficients are Speckman's: least squares of (I − S) z on
(I − S) X. Their bias is then the product of two small ones, that in z and that in X. A window that
was chosen for z may be too wide for X, so the equations are weighted by a narrower fit's (I − S) X.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loesskit.additive.columns import Columns
from loesskit.additive.terms import Window
from loesskit.arrays import Floats


class Solution(NamedTuple):
    """Each smooth at the rows, the linear columns' coefficients, and the sum of it all."""

    smooths: Sequence[Floats]
    coefficients: Floats
    link: Floats
    # The part of the smooths that comes from their slopes within the bins.
    within: Floats


@dataclass(frozen=True, eq=False)
class System:
    """The equations for these windows, under the rows' working `weights`."""

    windows: Sequence[Window]
    columns: Columns
    weights: Floats

    @cached_property
    def cross(self) -> Floats:
        return self.columns.cross(self.weights)

    @cached_property
    def bin_weights(self) -> list[Floats]:
        return [self.cross.diagonal()[block] for block in self.columns.blocks[:-1]]

    @cached_property
    def kernels(self) -> list[Floats]:
        return [window.kernels(w) for window, w in zip(self.windows, self.bin_weights)]

    @cached_property
    def smoother(self) -> Floats:
        """From the bins' totals to the smooths at the bins, without the linear part."""
        return self._together([kernels[0] for kernels in self.kernels])

    @cached_property
    def instruments(self) -> Floats:
        """As `apart`, but with no searched window wider than it was at first."""
        if len(self.columns.linear) == 1:
            return self.apart
        found, is_changed = [kernels[0] for kernels in self.kernels], False
        for k, (window, weights) in enumerate(zip(self.windows, self.bin_weights)):
            if window.opening is not None:
                first = replace(window, model=window.opening).kernels(weights)[0]
                if weights @ first.diagonal() > weights @ found[k].diagonal():
                    found[k], is_changed = first, True
        return self._left_by(self._together(found)) if is_changed else self.apart

    def _left_by(self, smoother: Floats) -> Floats:
        last = self.columns.blocks[-1]
        smoothed = smoother @ self.cross[: last.start, last]
        return np.vstack([-smoothed, np.eye(len(self.columns.linear))])

    def _together(self, each: Sequence[Floats]) -> Floats:
        """The joint smoother, from each smooth's own equivalent kernels."""
        bins = self.columns.blocks[-1].start
        alone, coupled = np.zeros((bins, bins)), np.empty((bins, bins))
        for block, kernels, weights in zip(self.columns.blocks, each, self.bin_weights):
            alone[block, block] = kernels - weights @ kernels / weights.sum()
            coupled[block] = alone[block, block] @ self.cross[block, :bins]
            coupled[block, block] = np.eye(len(weights))
        return np.linalg.solve(coupled, alone) if self.windows[1:] else alone

    @cached_property
    def apart(self) -> Floats:
        """The matrix U for which D U is (I − S) X: (columns, linear columns)."""
        return self._left_by(self.smoother)

    @cached_property
    def information(self) -> Floats:
        return self.apart.T @ self.cross @ self.apart

    @cached_property
    def hat(self) -> Floats:
        """From the totals to the smooths at the bins and the coefficients: (columns, columns)."""
        bins, scores = len(self.smoother), self.instruments.T.copy()
        crossed = scores @ self.cross
        scores[:, :bins] -= crossed[:, :bins] @ self.smoother
        hat = self.apart @ np.linalg.solve(crossed @ self.apart, scores)
        hat[:bins, :bins] += self.smoother
        return hat

    @cached_property
    def edf(self) -> Floats:
        """Each smooth's share of the trace, without the constant. A linear column has one."""
        each = np.einsum("ij,ij->i", self.hat, self.cross)
        return np.array([each[block].sum() for block in self.columns.blocks[:-1]])

    @cached_property
    def leverage(self) -> Floats:
        return self.weights * self.columns.diagonal(self.hat)

    def partial_totals(self, smooth: int) -> Floats:
        """From the totals to those of one smooth's partial residuals: (bins, columns)."""
        block = self.columns.blocks[smooth]
        others = self.cross[block].copy()
        others[:, block] = 0
        found = -others @ self.hat
        found[:, block] += np.eye(len(found))
        return found

    def solve(self, response: Floats, within: Floats | float) -> Solution:
        """The fit, given the last solution's `within`, so that the bins' width leaves no bias."""
        columns = self.columns
        totals = columns.totals(self.weights * (response - within))
        found = self.hat @ totals
        left, coefficients = totals - self.cross @ found, found[columns.blocks[-1]]
        smooths, slanted = [], np.zeros(len(response))
        link = columns.linear.matrix @ coefficients
        for k, (window, block) in enumerate(zip(self.windows, columns.blocks)):
            values = found[block][window.bins]
            slopes = self.kernels[k][1:] @ (left[block] + self.bin_weights[k] * found[block])
            for slope, offsets in zip(slopes, window.offsets):
                step = slope[window.bins] * offsets
                slanted += step
                values += step
            link += values
            smooths.append(values)
        return Solution(smooths, coefficients, link, slanted)
