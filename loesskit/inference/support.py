"""Where the data support a fit. A point is unsupported if it is both remote and unstable."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Mask, differences
from loesskit.engine.sites import Sites, kd_tree
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import Points
from loesskit.engine.windows import LocalModel

# A point is remote beyond this many times the distance within which nine sites in ten have another.
REMOTE = 3.0
# A fit is unstable where ‖l(z)‖ passes this, or this many times its typical value at the data.
LARGEST_NORM, LARGEST_RATIO = 2.0, 10.0
SAMPLED_SITES = 300


@dataclass(frozen=True, eq=False)
class Support:
    sites: Sites
    model: LocalModel

    def lacking(self, at: Points) -> Mask:
        """The points that lie far from the data, where the local polynomial is unstable."""
        lacking = self.remote(at)
        if lacking.any():
            lacking[lacking] = self._norms(at[np.flatnonzero(lacking)]) > self._largest_norm
        return lacking

    def near(self, at: Points) -> Mask:
        """The points that a default grid shows: close to the data, or well held between them."""
        apart = self.remote(at, 0.4)
        if apart.any():
            apart[apart] = self._norms(at[np.flatnonzero(apart)]) > 0.4 * self._largest_norm
        return ~apart

    def remote(self, at: Points, share: float = 1.0) -> Mask:
        if not self.sites.space.is_line:
            position = np.clip((at.values if self._is_scaled else at.position).T, -1e100, 1e100)
            reach = share * self._reach
            return np.isinf(self._tree.query(position, distance_upper_bound=reach)[0])
        if not len(self._gaps):
            return np.zeros(len(at), dtype=bool)
        return np.searchsorted(self._gaps, at.values[0]) % 2 == 1

    @property
    def _is_scaled(self) -> bool:
        return self.sites.space.scales is not None

    @cached_property
    def _tree(self) -> Any:
        """Scales that a search chose make windows long, but bring no point nearer to the data."""
        values = self.sites.points.values
        return kd_tree(Points(values, values)) if self._is_scaled else self.sites.tree

    @property
    def _sampled(self) -> slice:
        return slice(None, None, -(-len(self.sites) // SAMPLED_SITES))

    @cached_property
    def _reach(self) -> float:
        if self.sites.space.is_line:
            gaps = differences(self.sites.points.values[0])[:: -(-len(self.sites) // 10_000)]
            rank = int(0.9 * (len(gaps) - 1))
            return REMOTE * float(np.partition(gaps, rank)[rank]) * np.log10(len(gaps) + 9) / 2
        return REMOTE * float(
            np.quantile(self._tree.query(self._tree.data[self._sampled], [2])[0], 0.9)
        )

    @cached_property
    def _gaps(self) -> Floats:
        """The starts and ends, in turn, of the remote stretches between the sites of a line."""
        x = self.sites.unrolled.points.values[0]
        wide = (differences(x) > 2 * self._reach).nonzero()[0]
        return np.array([x[wide] + self._reach, x[wide + 1] - self._reach]).T.ravel()

    @cached_property
    def _largest_norm(self) -> float:
        return min(
            LARGEST_NORM,
            LARGEST_RATIO * float(np.nanmedian(self._norms(self.sites.points[self._sampled]))),
        )

    def _norms(self, at: Points) -> Floats:
        """Without weights, and with no degree giving way, which would hide the instability."""
        counts, model = self.sites.row_counts, self.model
        model = model if model.tolerance is None else replace(model, tolerance=np.inf)
        squares = Smoother(self.sites, counts, model).variance(counts, at)
        if callable(model.radius):  # With no rows in a window's inner half, the curve is a bridge.
            x, z = self.sites.unrolled.points.values[0], at.values[0]
            away = np.abs(z - x.take(x.searchsorted(z) - [[1], [0]], mode="clip")).min(axis=0)
            squares[2 * away > model.kernel.scales * model.radius(at)] = np.inf
        return np.sqrt(np.nan_to_num(squares, nan=np.inf))
