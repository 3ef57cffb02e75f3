"""Ties in x, as the automatic search sees them."""

from dataclasses import replace

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats
from loesskit.engine.bins import Bins
from loesskit.fitting.problem import Problem
from loesskit.noise import Noise


def with_ties(problem: Problem) -> Problem:
    """The problem with each run of nearly equal x as one site. The rows keep their order."""
    sample, sites = problem.sample, problem.sample.sites
    x = sites.points.values[0]
    if len(sites.points.values) > 1:
        return problem
    # The ends are trimmed, so that a code for a missing value cannot make all the rest look tied.
    trimmed = -(-len(x) // 20)
    near = tuning.NEAR_TIE * (x[-1 - trimmed] - x[trimmed]) / len(sample)
    apart = np.diff(x) > near
    # Chance alone makes about the share NEAR_TIE of the gaps so narrow, and those are left alone.
    if len(apart) - np.count_nonzero(apart) <= 3 * tuning.NEAR_TIE * len(apart):
        return problem
    first = np.flatnonzero(np.append(True, apart))
    last = np.append(first[1:], len(x)) - 1
    gaps = np.concatenate([[np.inf], x[first[1:]] - x[last[:-1]], [np.inf]])
    # A run that is wider than the gap beside it is only a dense stretch of the data.
    begins = np.repeat(x[last] - x[first] > np.minimum(gaps[1:], gaps[:-1]), last - first + 1)
    begins[first] = begins[sites.side_starts[:-1]] = True
    merged = Bins(slice(None), np.flatnonzero(begins)).merge(sites, sample.site_weights)
    if np.diff(merged.side_starts).min() < 2:
        return problem
    return replace(problem, sample=replace(sample, sites=merged))


def site_discount(noise: Noise) -> Floats | None:
    """A factor for each row's weight, by which its site counts for what it really tells.

    Rows that share an effect repeat each other. It is None if that leaves all sites alike.
    """
    residuals, working = noise.residuals, noise.residuals.working
    if not residuals.shared:
        return None
    told = residuals.own_masses / residuals.relative_masses
    if np.ptp(told) < 1e-9 * told.max():
        return None
    return working.sites.spread(told / np.average(told, weights=working.site_weights))
