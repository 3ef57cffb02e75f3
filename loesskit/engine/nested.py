"""The fit at the sites for every window size at once, for an exhaustive search of small data.

With each site's neighbours sorted by distance, the windows of all sizes are nested, and a
polynomial kernel's sums over any of them are combinations of the same cumulative sums.
"""

from dataclasses import replace

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.parallel import run_chunks
from loesskit.engine.scans.plain import CACHED_NUMBERS
from loesskit.engine.smoother import Smoother
from loesskit.engine.solve import solve_moments
from loesskit.engine.space import Points
from loesskit.engine.windows import RADIUS, REACH, TIE, UNIT, make_windows

# Ranking candidates needs fewer digits than a fit does.
LENIENCE = 1e-3


def smooth_all_sizes(smoother: Smoother, totals: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Values (responses, sizes, sites) and influence (sizes, sites), with NaN where in doubt."""
    sites = smoother.sites
    found = np.empty((len(totals) + 1, len(sizes), len(sites)))

    def work(part: slice) -> None:
        with np.errstate(all="ignore"):
            found[:, :, part] = _solve(smoother, totals, sizes, sites.points[part])

    numbers = smoother.model.terms.sums(len(totals))
    run_chunks(work, len(sites), CACHED_NUMBERS // (max(len(sites), len(sizes)) * min(numbers, 16)))
    return found[1:], found[0]


def _solve(smoother: Smoother, totals: Floats, sizes: Ints, at: Points) -> Floats:
    sites, model, terms = smoother.sites, smoother.model, smoother.model.terms
    distance = sites.space.distance(sites.points.position[:, None], at.position[:, :, None])
    order = np.argsort(distance, axis=1)
    distance = np.take_along_axis(distance, order, axis=1)
    passed = sites.row_counts[order].cumsum(axis=1)
    ranks = np.r_[max(model.held_out, 1), sizes]
    ranked = np.array([d[np.searchsorted(p, ranks)] for d, p in zip(distance, passed)])
    hole, kth = ranked[:, :1] * (1 + TIE), ranked[:, 1:].ravel()
    centres = Points(np.empty((0, len(kth))), np.empty((0, len(kth))), on_sites=True)
    limits = make_windows(
        sites, replace(model, neighbors=1, held_out=0), centres, lambda _: kth
    ).limits
    reaches = limits[REACH].reshape(len(at), -1)
    held = np.array([np.searchsorted(d, reach, "right") for d, reach in zip(distance, reaches)])
    last = (held - 1 + len(sites) * np.arange(len(at))[:, None]).ravel()

    steps = sites.space.offsets(sites.points.values[:, order], at.values[:, :, None]) / sites.extent
    monomials = terms.products.evaluate(steps).transpose(1, 0, 2)
    responses = [monomials[: len(terms)] * column[order] for column in totals]
    summands = np.ascontiguousarray(
        np.concatenate([monomials * smoother.weights[order], *responses])
    )
    if model.held_out:
        summands *= distance > hole

    power = model.kernel.inner * (2 if sites.space.squared else 1)
    near, scale = (distance / sites.extent) ** power, (sites.extent / limits[RADIUS]) ** power
    moments = summands.cumsum(axis=2).reshape(len(summands), -1).take(last, axis=1)
    noise = moments[0] * LENIENCE
    for k, coefficient in enumerate(model.kernel.coefficients()[:: model.kernel.inner][1:], 1):
        summands *= near
        sums = summands.cumsum(axis=2).reshape(len(summands), -1).take(last, axis=1)
        sums *= coefficient * scale**k
        moments += sums
    monomials_summed = terms.products.monomials + terms.monomials * len(totals)
    to_unit = np.vander(sites.extent / limits[UNIT], 2 * terms.degree + 1, increasing=True).T
    moments *= to_unit[[len(term) for term in monomials_summed]]

    (dual,), _, trusted = solve_moments(terms, moments, noise, [0])
    sums = moments[len(terms.products) :].reshape(len(totals), len(terms), -1)
    found = np.vstack([dual[0], np.einsum("tq,ctq->cq", dual, sums)])
    found[:, ~trusted] = np.nan
    return found.reshape(len(found), len(at), -1).transpose(0, 2, 1)
