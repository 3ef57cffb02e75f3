"""The automatic curve along a line: exact local fits at a few nodes, joined by a cubic spline.

A local fit has a corner wherever a lone row enters its window, and in a gap it sees first one side
and then suddenly both. The spline has a continuous slope and curvature by construction, and it
bridges gaps, since the nodes lie only among the data. It is linear in the fits, so the smoother
stays linear.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Index, Ints
from loesskit.engine.bins import Bins
from loesskit.engine.broken import Broken, BrokenModel
from loesskit.engine.ladder import dense_kernels
from loesskit.engine.sites import Sites
from loesskit.engine.slopes import Differenced
from loesskit.engine.smoother import EMPTY, SOUND, Estimates, LocalFits, Smoother
from loesskit.engine.space import Points
from loesskit.engine.spline import Spline
from loesskit.engine.terms import Term
from loesskit.engine.windows import REACH, LocalModel

# Leverages and variances change little within a piece of the spline. Where the data have more
# points than this in all, and than this in a piece, they are interpolated between so many.
PROBES, PROBES_A_PIECE = 1000, 16
KEPT_NUMBERS = 60_000


@dataclass(frozen=True)
class BridgedModel(LocalModel):
    spline: Spline = field(kw_only=True, compare=False)


def make_smoother(sites: Sites, weights: Floats, model: LocalModel) -> Smoother:
    if isinstance(model, BrokenModel):
        return Broken(sites, weights, model)
    if isinstance(model, BridgedModel):
        return Bridged(sites, weights, model)
    return (Differenced if callable(model.radius) else Smoother)(sites, weights, model)


class Bridged(Differenced):
    model: BridgedModel

    def smooth(self, totals: Floats, at: Points | None = None, derivative: Term = ()) -> Estimates:
        if derivative:
            return super().smooth(totals, at, derivative)
        points = self.sites.points if at is None else at
        values = self._spline.values(self._at_nodes(totals), points.values[0])
        status = np.full(len(points), self._status, np.int8)
        return Estimates(values, status)

    def matrix(self, at: Points, sources: Points, derivative: Term = ()) -> Floats:
        if derivative:
            return super().matrix(at, sources, derivative)
        found = np.zeros((len(at), len(sources)))
        for which, shares, held, kernels in self._blocks(at, sources):
            found[which, held] = shares @ kernels
        return found

    def factors(self) -> tuple[Floats | None, Floats]:
        nodes, points = len(self._spline.nodes), self.sites.points
        if 2 * nodes > len(points):
            return super().factors()
        shares = np.zeros((len(points), nodes))
        for which, used, own in self._spline.shares(points.values[0]):
            shares[which] = own @ np.eye(nodes)[used]
        return shares, self._kernels(slice(None), points) if self._kept is None else self._kept

    def influence(self, at: Points) -> Floats:
        if len(at) > len(self._probes) and len(self._probes) < len(self.sites):
            return self._between_probes(self.influence(self.sites.points[self._probes]), at)
        found = np.empty(len(at))
        for which, used, shares in self._spline.shares(at.values[0]):
            kept = self._kept if at is self.sites.points else None
            kernels = self._kernels(used, at[which]) if kept is None else kept[used][:, which]
            found[which] = np.einsum("qk,kq->q", shares, kernels)
        return found

    def norms(
        self, masses: Floats, powers: Sequence[int], at: Points | None = None, derivative: Term = ()
    ) -> Floats:
        sites, runs = self.sites, Bins(slice(None), self._probes)
        if len(self._probes) < len(sites):
            weights, masses = runs.total(self.weights), runs.total(masses)
            merged = Bridged(runs.merge(sites, self.weights + 1e-300), weights, self.model)
            if at is not None and at is not sites.points:
                return merged._norms(masses, powers, at, derivative)
            found = merged._norms(masses, powers, sites.points[self._probes], derivative)
            return np.array([self._between_probes(norm, sites.points) for norm in found])
        return self._norms(masses, powers, sites.points if at is None else at, derivative)

    def _norms(
        self, masses: Floats, powers: Sequence[int], points: Points, derivative: Term
    ) -> Floats:
        if derivative or set(powers) != {2}:
            return self._kernel_norms(masses, powers, points, derivative)
        norms = np.empty((len(masses), len(points)))
        for which, shares, held, kernels in self._blocks(points, self.sites.points):
            size = np.abs(shares).max(axis=1)
            shares = shares / size[:, None]
            for norm, mass in zip(norms, masses):
                squares = np.einsum("qk,qk->q", shares @ (kernels * mass[held] @ kernels.T), shares)
                norm[which] = np.sqrt(np.abs(squares)) * size
        return norms

    def _at_nodes(self, totals: Floats) -> Floats:
        if self._kept is not None:
            return totals @ self._kept.T
        if len(totals) > 1:
            return Smoother.smooth(self, totals, self._node_points).values
        return self.local_fits(self._node_points, [()], totals).values[0]

    @cached_property
    def _node_points(self) -> Points:
        return self._nodes(self._spline)

    @cached_property
    def _spline(self) -> Spline:
        """The model's, less any node whose rows have all lost their weight."""
        spline = self.model.spline
        if self.weights.all():
            return spline
        kept = self.local_fits(self._nodes(spline), [()]).status != EMPTY
        if kept.all() or len(np.unique(spline.nodes[kept])) < 2:
            return spline
        return replace(spline, nodes=spline.nodes[kept], masses=spline.masses[kept])

    def _nodes(self, spline: Spline) -> Points:
        nodes = spline.nodes % spline.period if spline.period else spline.nodes
        return self.sites.space.points(nodes[None])

    @cached_property
    def _fits(self) -> LocalFits:
        return self.local_fits(self._node_points, [()])

    @cached_property
    def _status(self) -> int:
        if self._kept is None:
            return int(self._fits.status.min())
        return SOUND if self._kept.any() else EMPTY

    def _kernels(self, nodes: Index, sources: Points) -> Floats:
        fits = self._fits
        return self.equivalent_kernels(fits.windows[nodes], fits.duals[:, :, nodes], sources)[0]

    @cached_property
    def _kept(self) -> Floats | None:
        """Every node's kernel at the sites, if that is a small matrix."""
        sites, nodes = self.sites, self._node_points
        if len(sites) > PROBES or len(nodes) * len(sites) > KEPT_NUMBERS:
            return None
        found = dense_kernels(sites, self.weights, self.model, nodes)
        return self._kernels(slice(None), sites.points) if found is None else found

    def _blocks(self, at: Points, sources: Points) -> Iterator[tuple[Index, Floats, slice, Floats]]:
        """Some points and their shares in some nodes; the sources in reach, and their kernels."""
        for which, used, shares in self._spline.shares(at.values[0]):
            if sources is self.sites.points and self._kept is not None:
                yield which, shares, slice(None), self._kept[used]
                continue
            windows = self._fits.windows[used]
            z, reach = windows.at.values[0], windows.limits[REACH]
            low, high = (z - reach).min(), (z + reach).max()
            x = sources.values[0]
            near = np.flatnonzero((low <= x) & (x <= high) | bool(self._spline.period))
            held = slice(near[0], near[-1] + 1) if len(near) else slice(0)
            yield which, shares, held, self._kernels(used, sources[held])

    @cached_property
    def _probes(self) -> Ints:
        """The sites on either side of a fine grid: all of them, where they are sparse."""
        x, spline = self.sites.points.values[0], self.model.spline
        if len(x) <= PROBES:
            return np.arange(len(x))
        steps = max(PROBES // 2, PROBES_A_PIECE * len(spline.knots))
        places = np.arange(len(spline.knots))
        grid = np.interp(np.linspace(0, places[-1], steps), places, spline.knots)
        after = x.searchsorted(grid % spline.period if spline.period else grid)
        is_probe = np.zeros(len(x), bool)
        is_probe.put(np.concatenate([[0, len(x)], after - 1, after]), True, mode="clip")
        return is_probe.nonzero()[0]

    def _between_probes(self, by_probe: Floats, at: Points) -> Floats:
        return np.interp(at.values[0], self.sites.points.values[0, self._probes], by_probe)
