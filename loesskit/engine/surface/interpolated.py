"""The interpolated smoother. It answers the same questions as the exact one, a cell at a time.

The exact smoother stands in outside the data, for derivatives, and beside an empty window.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.parallel import chunks, run_chunks
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Estimates, LocalFits, Smoother
from loesskit.engine.space import Points
from loesskit.engine.surface.grid import POINTS_AT_ONCE, Grid, Patch
from loesskit.engine.terms import Term
from loesskit.engine.windows import REACH, LocalModel

CALIBRATED_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Interpolated:
    """The `exact` smoother, evaluated at the vertices of `grid` and blended between them."""

    exact: Smoother
    grid: Grid

    @property
    def sites(self) -> Sites:
        return self.exact.sites

    @property
    def weights(self) -> Floats:
        return self.exact.weights

    @property
    def model(self) -> LocalModel:
        return self.exact.model

    def on(self, sites: Sites, weights: Floats) -> Interpolated:
        return replace(self, exact=self.exact.on(sites, weights))

    def smooth(self, totals: Floats, at: Points | None = None, derivative: Term = ()) -> Estimates:
        points = self.sites.points if at is None else at
        if derivative:
            return self.exact.smooth(totals, points, derivative)
        fits = self.exact.local_fits(self.grid.vertices, self.grid.carried, totals)
        return self.grid.interpolate(
            fits.values, fits.status, points, lambda rest: self.exact.smooth(totals, rest)
        )

    def influence(self, at: Points) -> Floats:
        found = np.full(len(at), np.nan)
        for patch in self._patches(at):
            for which, basis in self.grid.bases(patch, at):
                found[which] = np.einsum("kq,kq->q", basis, self._kernels(patch, at[which]))
        if len(rest := np.flatnonzero(np.isnan(found))):
            found[rest] = self.exact.influence(at[rest])
        return found

    def variance(self, masses: Floats, at: Points | None = None) -> Floats:
        points = self.sites.points if at is None else at
        found = np.full(len(points), np.nan)
        patches = list(self._patches(points))

        def work(some: slice) -> None:
            for patch in patches[some]:
                covariance = np.zeros((1, 1))
                for part in self._sources(patch):
                    kernels = self._kernels(patch, self.sites.points[part])
                    covariance = covariance + (kernels * masses[part]) @ kernels.T
                for which, basis in self.grid.bases(patch, points):
                    found[which] = np.einsum("kq,kq->q", covariance @ basis, basis)

        run_chunks(work, len(patches), max(1, 2**17 // len(self.sites)), "cells")
        if len(rest := np.flatnonzero(np.isnan(found))):
            found[rest] = self.exact.variance(masses, points[rest])
        return np.maximum(found, 0)

    def matrix(self, at: Points, sources: Points) -> Floats:
        found = np.full((len(at), len(sources)), np.nan)
        for patch in self._patches(at):
            kernels = self._kernels(patch, sources)
            for which, basis in self.grid.bases(patch, at):
                found[which] = basis.T @ kernels
        if len(rest := np.flatnonzero(np.isnan(found[:, 0]))):
            found[rest] = self.exact.matrix(at[rest], sources)
        return found

    def factors(self) -> tuple[Floats | None, Floats]:
        return None, self.matrix(self.sites.points, self.sites.points)

    @cached_property
    def _fits(self) -> LocalFits:
        return self.exact.local_fits(self.grid.vertices, self.grid.carried)

    def _patches(self, at: Points) -> Iterator[Patch]:
        return self.grid.patches(at, self._fits.status)

    def _kernels(self, patch: Patch, sources: Points) -> Floats:
        """g at `sources` for all that the patch's vertices carry, in the order of its basis."""
        vertices = np.array(patch.vertices)
        windows, duals = self._fits.windows[vertices], self._fits.duals[:, :, vertices]
        return self.exact.equivalent_kernels(windows, duals, sources).reshape(-1, len(sources))

    def _sources(self, patch: Patch) -> list[slice]:
        """Batches of sites that cover the patch's windows. Sites ascend in their first value."""
        first, last = 0, len(self.sites)
        if self.sites.space.embed is None:
            centres = self.grid.vertices.values[0, patch.vertices]
            reach = self._fits.windows.limits[REACH, patch.vertices] * 1.001
            x = self.sites.points.values[0]
            first = int(np.searchsorted(x, (centres - reach).min()))
            last = int(np.searchsorted(x, (centres + reach).max(), "right"))
        return [
            slice(first + p.start, first + p.stop) for p in chunks(last - first, POINTS_AT_ONCE)
        ]


class Refined(Interpolated):
    """A surface with so many cells that it is all but the exact one, and takes its variances.

    Its own would cost a pass over a window's rows for every cell.
    """

    def variance(self, masses: Floats, at: Points | None = None) -> Floats:
        points, vertices = self.sites.points if at is None else at, self.grid.vertices
        if len(points) <= len(vertices):
            return self.exact.variance(masses, points)

        # A variance rises steeply towards the data's edge, and its logarithm blends better.
        def exact(rest: Points) -> Estimates:
            logs = np.log(np.maximum(self.exact.variance(masses, rest), np.finfo(float).tiny))
            return Estimates(logs[None], np.zeros(len(rest), np.int8))

        known = np.zeros((len(self.grid.carried), 1, len(vertices)))
        known[0] = exact(vertices).values
        found = np.exp(self.grid.interpolate(known, self._fits.status, points, exact).values[0])
        # Exact values at some of the points take out what bias is left.
        some = slice(None, None, -(-len(points) // CALIBRATED_POINTS))
        return found * np.nansum(np.exp(exact(points[some]).values)) / np.nansum(found[some])

    def matrix(self, at: Points, sources: Points) -> Floats:
        return self.exact.matrix(at, sources)
