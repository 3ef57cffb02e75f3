"""The fits at the sites under many windows at once, for the automatic search on binned data.

All the windows around a site see the same offsets, so on a few hundred sites their sums are one
matrix product: kernel weights (windows × sites) by terms (sites × sums).
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.kernels import bell, taper
from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Smoother
from loesskit.engine.solve import give_way, solve_moments
from loesskit.engine.terms import Term, Terms, repeats
from loesskit.engine.windows import GAUSSIAN_RADIUS, TIE, LocalModel, at_points

# Beyond this many sites × sites × sums, one pass of a scan for each window is quicker.
DENSE_NUMBERS = 6_000_000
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
    # On a cycle, the Gaussian's tails meet a site more than once.
    plain = not sites.space.squared and (models[0].kernel.compact or not sites.space.period)
    if len(sites) ** 2 * sums <= DENSE_NUMBERS and plain:
        with np.errstate(all="ignore"):
            return _densely(sites, weights, models, totals, derivatives)
    fits = [
        Smoother(sites, weights, m).local_fits(sites.points, derivatives, totals) for m in models
    ]
    return LadderFits(
        np.stack([fit.values for fit in fits], axis=2), np.array([fit.duals[0, 0] for fit in fits])
    )


def tangent_terms(terms: Terms) -> list[tuple[int, ...]]:
    """The constant and the slopes, which make the tangent to a local polynomial."""
    return [term for term in terms.monomials if len(term) <= 1]


def _densely(
    sites: Sites,
    weights: Floats,
    models: Sequence[LocalModel],
    totals: Floats,
    derivatives: Sequence[Term],
) -> LadderFits:
    points, first = sites.points, models[0]
    terms, kernel = first.terms, first.kernel
    distance = sites.space.distance(points.position[:, None], points.position[:, :, None])
    radii = _radii(sites, models, distance)
    unit = radii.min(axis=1, keepdims=True)
    distance, radii = np.minimum(distance / unit, FURTHEST)[:, None], (radii / unit)[:, :, None]
    if kernel.flat:
        weight = 1.0 * (distance <= radii * (1 + TIE))
    elif kernel.compact:
        powers = distance**kernel.inner * radii**-kernel.inner
        weight = taper(np.minimum(powers, 1, out=powers), 1, kernel.outer)
    else:
        weight = np.exp(bell(np.minimum(distance / radii, 30), 0.0))

    steps = sites.space.offsets(points.values[:, None], points.values[:, :, None]) / unit
    monomials = terms.products.evaluate(np.clip(steps, -FURTHEST, FURTHEST, out=steps))
    by_total = monomials[:, None, : len(terms)] * totals[:, None]
    monomials *= weights
    # Both have a column for each site and window, the window varying faster.
    moments, sums = (
        (part.reshape(len(sites), -1, len(sites)) @ weight.transpose(0, 2, 1))
        .transpose(1, 0, 2)
        .reshape(-1, radii.size)
        for part in (monomials, by_total)
    )
    bend = np.empty(radii.shape[:2])
    for column, model in zip(bend.T, models):
        column[:] = at_points(model.bend, points)
    damping = partial(
        give_way, terms, first.tolerance or np.inf, bend.ravel(), min(map(len, derivatives))
    )
    wanted = [terms.position[term] for term in derivatives]
    duals = solve_moments(terms, moments, None, wanted, damping)[0]
    found = np.einsum("dtq,ctq->dcq", duals, sums.reshape(len(totals), len(terms), -1))
    found = found.reshape(len(duals), len(totals), *bend.shape)
    for values, term in zip(found, derivatives):
        values *= repeats(term) / unit ** len(term)
    return LadderFits(found.swapaxes(2, 3), duals[0, 0].reshape(bend.shape).T)


def _radii(sites: Sites, models: Sequence[LocalModel], distance: Floats) -> Floats:
    """The kernel's scale in each window, of shape (sites, windows)."""
    if models[0].neighbors is None:
        return np.stack([at_points(model.radius, sites.points) for model in models], axis=1)
    order = np.argsort(distance, axis=1)
    passed = np.cumsum(sites.row_counts[order], axis=1)
    # Lifting each site's counts above the last site's lets one search serve them all.
    lift = sites.rows * np.arange(len(sites))[:, None]
    wanted = np.array([model.neighbors for model in models]) + lift
    places = np.searchsorted((passed + lift).ravel(), wanted)
    radii = np.take_along_axis(distance, order, axis=1).ravel()[places]
    radii *= [model.stretch / (1 if model.kernel.compact else GAUSSIAN_RADIUS) for model in models]
    return np.maximum(radii, TIE * sites.extent)
