"""The fits at the sites under many windows at once, for the automatic search on binned data.

All the windows around a site see the same offsets, so on a few hundred sites their sums are one
matrix product: kernel weights (windows × sites) by terms (sites × sums).
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Mask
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
            return _Dense(sites, weights, models, at).kernels()[0]
    return np.array([Smoother(sites, weights, model).matrix(at, sites.points) for model in models])


def dense_kernels(sites: Sites, weights: Floats, model: LocalModel, at: Points) -> Floats | None:
    """`Smoother.matrix` for a few windows on a few sites, unless their sums cannot be trusted."""
    if not _is_dense(sites, [model], len(at)):
        return None
    with np.errstate(all="ignore"):
        kernels, trusted = _Dense(sites, weights, [model], at).kernels()
    return kernels[0] if trusted.all() else None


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
        distance /= self.unit
        self.distance, self.radii = np.minimum(distance, FURTHEST, out=distance), radii / self.unit

    def fits(self, totals: Floats, derivatives: Sequence[Term]) -> LadderFits:
        terms, shape, size = self.terms, self.radii.shape, len(self.terms.products)
        sums = np.empty((len(self.at), terms.sums(len(totals)), len(self.models)))
        for part, kernel, monomials in self._pieces(sums.shape[1]):
            if len(totals):
                products = monomials[:, None, : len(terms)] * totals[:, None]
                products = products.reshape(len(kernel), -1, len(self.sites))
                np.matmul(products, kernel.mT, out=sums[part, size:])
            monomials *= self.weights
            np.matmul(monomials, kernel.mT, out=sums[part, :size])
        flat = sums.swapaxes(0, 1).reshape(sums.shape[1], -1)
        duals, _ = self._solve(flat[:size], derivatives)
        by_term = flat[size:].reshape(len(totals), len(terms), flat.shape[1])
        found = np.einsum("dtq,ctq->dcq", duals, by_term).reshape(len(duals), len(totals), *shape)
        for values, term in zip(found, derivatives):
            if term:
                values *= repeats(term) / self.unit ** len(term)
        return LadderFits(found.mT, duals[0, 0].reshape(shape).T)

    def kernels(self) -> tuple[Floats, Mask]:
        """Those of the value, (windows, points, sites), and whether each can be trusted."""
        pieces = list(self._pieces(len(self.terms.products)))
        sums = np.concatenate([(own * self.weights) @ kernel.mT for _, kernel, own in pieces])
        (duals,), trusted = self._solve(sums.swapaxes(0, 1).reshape(sums.shape[1], -1), [()])
        duals = np.ascontiguousarray(duals.T).reshape(*self.radii.shape, -1)
        found = np.empty((len(self.models), len(self.at), len(self.sites)))
        for part, kernel, own in pieces:
            polynomials = duals[part] @ own[:, : len(self.terms)]
            np.multiply(polynomials, kernel, out=found[:, part].swapaxes(0, 1))
        return found, trusted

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

    def _solve(self, moments: Floats, derivatives: Sequence[Term]) -> tuple[Floats, Mask]:
        """The `moments` have a column for each point and window, the window varying faster."""
        terms, damping = self.terms, None
        if tolerance := self.models[0].tolerance:
            bend = np.empty(self.radii.shape)
            bend[:] = np.array([at_points(model.bend, self.at) for model in self.models]).T
            damping = partial(give_way, terms, tolerance, bend.ravel(), min(map(len, derivatives)))
        wanted = [terms.position[term] for term in derivatives]
        duals, _, trusted = solve_moments(terms, moments, None, wanted, damping)
        return duals, trusted


def _radii(sites: Sites, models: Sequence[LocalModel], at: Points, distance: Floats) -> Floats:
    """The kernel's scale in each window, of shape (points, windows)."""
    if models[0].neighbors is None:
        return np.array([at_points(model.radius, at) for model in models]).T.copy()
    order = distance.argsort(axis=1)
    # One running count over all the points lets one search serve them all.
    passed, each = sites.row_counts.take(order).cumsum(), np.arange(len(at))[:, None]
    places = passed.searchsorted(sites.rows * each + [model.neighbors for model in models])
    radii = distance[each, order.take(places)]
    radii *= [model.stretch / model.kernel.scales for model in models]
    return np.maximum(radii, TIE * sites.extent)
