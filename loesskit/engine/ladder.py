"""The fits at the sites under many windows at once, for the automatic search on binned data.

All the windows around a site see the same offsets, so on a few hundred sites their sums are one
matrix product: kernel weights (windows × sites) by terms (sites × sums).
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.kernels import bell, taper
from loesskit.engine.parallel import chunks
from loesskit.engine.scans import prefers_kernels
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Smoother
from loesskit.engine.solve import give_way, solve_moments
from loesskit.engine.space import Points
from loesskit.engine.terms import Term, Terms, repeats
from loesskit.engine.windows import TIE, LocalModel, at_points

# Beyond this many sites × sites × sums, one pass of a scan for each window is quicker.
# That is later on a surface, whose scan cannot skip the sites that are out of reach so easily.
DENSE_NUMBERS, SURFACE_NUMBERS = 6_000_000, 30_000_000
# The numbers that are formed at a time, which should fit in the processor's cache.
PIECE_NUMBERS = 120_000
# The most sites whose equivalent kernels are held whole.
KERNEL_SITES = 1500
# Offsets are held within this many narrowest radii, so that their powers cannot overflow.
FURTHEST = 1e15


class LadderFits(NamedTuple):
    """`values` is (derivatives, responses, windows, sites), and g(z, z) (windows, sites)."""

    values: Floats
    influence: Floats


def smooth_ladder(
    sites: Sites,
    weights: Floats,
    models: Sequence[LocalModel],
    totals: Floats,
    derivatives: Sequence[Term] = ((),),
) -> LadderFits:
    """Smooth `totals` (responses, sites) by models that differ only in their window and bend.

    The influence is that of the first derivative asked for, which should be the value.
    """
    terms = models[0].terms
    sums = len(terms.products) + len(totals) * len(terms) + len(models)
    if _is_dense(sites, models, len(sites) * sums):
        with np.errstate(all="ignore"):
            return _Dense(sites, weights, models, sites.points).fits(totals, derivatives)
    values, influence = [], []
    for model in models:
        smoother = Smoother(sites, weights, model)
        by_kernels = len(sites) <= KERNEL_SITES and prefers_kernels(sites, model, len(totals))
        fits = smoother.local_fits(sites.points, derivatives, None if by_kernels else totals)
        influence.append(fits.duals[0, 0])
        if by_kernels:
            kernels = smoother.equivalent_kernels(fits.windows, fits.duals, sites.points)
        values.append(totals @ kernels.swapaxes(1, 2) if by_kernels else fits.values)
    return LadderFits(np.stack(values, axis=2), np.array(influence))


def ladder_kernels(
    sites: Sites, weights: Floats, models: Sequence[LocalModel], at: Points
) -> Floats:
    """The models' equivalent kernels at some of the sites: (windows, points, sites)."""
    if _is_dense(sites, models, len(at) * (len(models[0].terms.products) + len(models))):
        with np.errstate(all="ignore"):
            return _Dense(sites, weights, models, at).kernels()
    return np.array([Smoother(sites, weights, model).matrix(at, sites.points) for model in models])


def _is_dense(sites: Sites, models: Sequence[LocalModel], numbers_a_site: int) -> bool:
    # On a cycle, the Gaussian's tails meet a site more than once.
    plain = not sites.space.squared and (models[0].kernel.compact or not sites.space.period)
    most = DENSE_NUMBERS if sites.space.is_line else SURFACE_NUMBERS
    return plain and len(sites) * numbers_a_site <= most


def tangent_terms(terms: Terms) -> list[tuple[int, ...]]:
    """The constant and the slopes, which make the tangent to a local polynomial."""
    return [term for term in terms.monomials if len(term) <= 1]


class _Dense:
    """The windows at some points. They are formed a few points at a time, to stay in the cache."""

    def __init__(
        self, sites: Sites, weights: Floats, models: Sequence[LocalModel], at: Points
    ) -> None:
        self.sites, self.weights, self.models, self.at = sites, weights, models, at
        self.terms, space = models[0].terms, sites.space
        distance = space.distance(sites.points.position[:, None], at.position[:, :, None])
        radii = _radii(sites, models, at, distance)
        self.unit = radii.min(axis=1, keepdims=True)
        self.distance, self.radii = np.minimum(distance / self.unit, FURTHEST), radii / self.unit

    def fits(self, totals: Floats, derivatives: Sequence[Term]) -> LadderFits:
        terms, shape, size = self.terms, self.radii.shape, len(self.terms.products)
        means = np.divide(totals, self.weights, np.zeros_like(totals), where=self.weights > 0)
        sums = np.empty((len(self.at), size + len(totals) * len(terms), len(self.models)))
        for part, kernel, monomials in self._pieces(sums.shape[1]):
            kernel = np.multiply(kernel, self.weights, out=kernel).transpose(0, 2, 1)
            products = monomials[:, None, : len(terms)] * means[:, None]
            sums[part, :size] = monomials @ kernel
            sums[part, size:] = products.reshape(len(kernel), -1, len(self.sites)) @ kernel
        flat = sums.transpose(1, 0, 2).reshape(sums.shape[1], -1)
        duals = self._duals(flat[:size], derivatives)
        found = np.einsum("dtq,ctq->dcq", duals, flat[size:].reshape(len(totals), len(terms), -1))
        found = found.reshape(len(duals), len(totals), *shape)
        for values, term in zip(found, derivatives):
            values *= repeats(term) / self.unit ** len(term)
        return LadderFits(found.swapaxes(2, 3), duals[0, 0].reshape(shape).T)

    def kernels(self) -> Floats:
        pieces = list(self._pieces(len(self.terms.products)))
        sums = np.vstack(
            [own @ (kernel * self.weights).swapaxes(1, 2) for _, kernel, own in pieces]
        )
        duals = self._duals(sums.transpose(1, 0, 2).reshape(sums.shape[1], -1), [()])[0]
        duals = duals.T.reshape(*self.radii.shape, -1)
        each = [duals[part] @ own[:, : len(self.terms)] * kernel for part, kernel, own in pieces]
        return np.vstack(each).swapaxes(0, 1)

    def _pieces(self, sums: int) -> Iterator[tuple[slice, Floats, Floats]]:
        """Some points, their kernels (points, windows, sites), and the polynomial's products."""
        sites, kernel = self.sites, self.models[0].kernel
        for part in chunks(len(self.at), PIECE_NUMBERS // len(sites) // (sums + len(self.models))):
            distance, radii = self.distance[part, None], self.radii[part, :, None]
            if kernel.flat:
                weight = 1.0 * (distance <= radii * (1 + TIE))
            elif kernel.compact:
                powers = (
                    distance * distance * distance if kernel.inner == 3 else distance**kernel.inner
                )
                powers = powers * radii**-kernel.inner
                weight = taper(np.minimum(powers, 1, out=powers), 1, kernel.outer)
            else:
                weight = np.exp(bell(np.minimum(distance / radii, 30), 0.0))
            steps = sites.space.offsets(sites.points.values[:, None], self.at.values[:, part, None])
            steps /= self.unit[part]
            steps.clip(-FURTHEST, FURTHEST, out=steps)
            yield part, weight, self.terms.products.evaluate(steps)

    def _duals(self, moments: Floats, derivatives: Sequence[Term]) -> Floats:
        """The `moments` have a column for each point and window, the window varying faster."""
        terms, bend = self.terms, np.empty(self.radii.shape)
        for column, model in zip(bend.T, self.models):
            column[:] = at_points(model.bend, self.at)
        tolerance, order = self.models[0].tolerance or np.inf, min(map(len, derivatives))
        damping = partial(give_way, terms, tolerance, bend.ravel(), order)
        wanted = [terms.position[term] for term in derivatives]
        return solve_moments(terms, moments, None, wanted, damping)[0]


def _radii(sites: Sites, models: Sequence[LocalModel], at: Points, distance: Floats) -> Floats:
    """The kernel's scale in each window, of shape (points, windows)."""
    if models[0].neighbors is None:
        return np.stack([at_points(model.radius, at) for model in models], axis=1)
    order = np.argsort(distance, axis=1)
    passed = np.cumsum(sites.row_counts[order], axis=1)
    # Lifting each site's counts above the last site's lets one search serve them all.
    lift = sites.rows * np.arange(len(at))[:, None]
    wanted = np.array([model.neighbors for model in models]) + lift
    places = np.searchsorted((passed + lift).ravel(), wanted)
    radii = np.take_along_axis(distance, order, axis=1).ravel()[places]
    radii *= [model.stretch / model.kernel.scales for model in models]
    return np.maximum(radii, TIE * sites.extent)
