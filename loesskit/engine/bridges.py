"""Bridges: where a line has a gap as wide as its windows, the curve joins the fits at the edges.

A window in such a gap sees one side only, and then suddenly both, which draws spikes. A bridge is
the chord between the two edges, bent near each to leave it at the fitted slope. It is linear in
those four estimates, so the smoother stays linear.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.sites import Sites
from loesskit.engine.slopes import Differenced
from loesskit.engine.smoother import Estimates, Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import LocalModel

# The slope at an edge keeps its curvature only within this many times less variance.
SLOPE_CAUTION = 5.0
# A slope reaches no further than where its error is this many times that of the edge's value.
SLOPE_ERRORS = 3.0


@dataclass(frozen=True)
class BridgedModel(LocalModel):
    """Each gap's two `edges`, and how far from each its slope still counts: both (2, gaps)."""

    edges: Floats = field(kw_only=True, compare=False)
    reaches: Floats = field(kw_only=True, compare=False)


def make_smoother(sites: Sites, weights: Floats, model: LocalModel) -> Smoother:
    if isinstance(model, BridgedModel):
        return Bridged(sites, weights, model)
    return (Differenced if callable(model.radius) else Smoother)(sites, weights, model)


class Bridged(Differenced):
    model: BridgedModel

    def smooth(self, totals: Floats, at: Points | None = None, derivative: Term = ()) -> Estimates:
        found = super().smooth(totals, at, derivative)
        if at is not None and not derivative and len((gaps := self._gaps(at))[0]):
            edges, parts = self._parts(at, *gaps)
            found.values[:, gaps[0]], found.status[gaps[0]] = 0.0, 0
            for term, columns, shares in parts:
                values = self._at_edges(term).smooth(totals, edges, term).values
                found.values[:, gaps[0]] += (values[:, columns] * shares).sum(axis=1)
        return found

    def matrix(self, at: Points, sources: Points, derivative: Term = ()) -> Floats:
        kernels = super().matrix(at, sources, derivative)
        if not derivative and len((gaps := self._gaps(at))[0]):
            edges, parts = self._parts(at, *gaps)
            kernels[gaps[0]] = 0.0
            for term, columns, shares in parts:
                rows = self._at_edges(term).matrix(edges, sources, term)
                kernels[gaps[0]] += np.einsum("eq,eqs->qs", shares, rows[columns])
        return kernels

    def norms(
        self, masses: Floats, powers: Sequence[int], at: Points | None = None, derivative: Term = ()
    ) -> Floats:
        norms = super().norms(masses, powers, at, derivative)
        if at is not None and not derivative and len(inside := self._gaps(at)[0]):
            norms[:, inside] = self._kernel_norms(masses, powers, at[inside])
        return norms

    def _at_edges(self, term: Term) -> Smoother:
        """A slope that is carried into a gap gives up its curvature sooner than a value does."""
        model = self.model
        if len(term) == 1 and model.tolerance:
            model = replace(model, tolerance=model.tolerance / SLOPE_CAUTION)
        return Smoother(self.sites, self.weights, model)

    @cached_property
    def _reaches(self) -> Floats:
        """A tight cluster at the edge of a gap has a slope that says nothing of the gap."""
        model = self.model
        if not model.terms.degree:
            return model.reaches
        edges = self.sites.space.points(model.edges.reshape(1, -1))
        masses = self.weights[None]
        value, slope = (self._at_edges(t).norms(masses, [2], edges, t)[0] for t in ((), (0,)))
        steady = SLOPE_ERRORS * (value + 1e-150) / (slope + 1e-150)
        return np.fmin(model.reaches, steady.reshape(model.reaches.shape))

    def _gaps(self, at: Points) -> tuple[Ints, Ints]:
        """The points that lie strictly inside a gap, and the gap of each."""
        (left, right), z = self.model.edges, at.values[0]
        gap = np.minimum(np.searchsorted(right, z, "right"), len(right) - 1)
        inside = np.flatnonzero((left[gap] < z) & (z < right[gap]))
        return inside, gap[inside]

    def _parts(
        self, at: Points, inside: Ints, gap: Ints
    ) -> tuple[Points, list[tuple[Term, Ints, Floats]]]:
        """The edges in use; and each estimate's term, with its (2, points) edges and shares."""
        edges, reaches = self.model.edges[:, gap], self._reaches[:, gap]
        used, columns = np.unique(edges.ravel(), return_inverse=True)
        points, columns = self.sites.space.points(used[None]), columns.reshape(edges.shape)
        width = edges[1] - edges[0]
        along = (at.values[0, inside] - edges[0]) / width
        if not self.model.terms.degree:
            return points, [((), columns, np.array([1 - along, along]))]
        shares = _shares(along, np.maximum(reaches / width, 1e-100))
        return points, [((), columns, shares[0]), ((0,), columns, shares[1] * width)]


def _shares(along: Floats, reaches: Floats) -> Floats:
    """The shares of the edges' values and of their slopes, (2, 2, points), in a gap of width one.

    With endless reaches this is Hermite's cubic.
    """
    away = np.array([along, 1 - along])
    slopes = away * np.square(1 - away) / (1 + np.square(away / reaches)) * [[1], [-1]]
    chord = along - slopes.sum(axis=0)
    return np.array([[1 - chord, chord], slopes])
