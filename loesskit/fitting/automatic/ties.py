"""Ties in x, as the automatic search sees them."""

from dataclasses import replace

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, Ints, differences
from loesskit.engine.bins import Bins
from loesskit.fitting.problem import Problem
from loesskit.noise import Noise

# Fitted values move with the values that are made equal, so those must be within this share of the
# range. That is far closer than ties need be for the search alone.
ROUNDED_RANGE = 1e-8


def with_ties(problem: Problem) -> Problem:
    """The problem with each run of nearly equal x as one site. The rows keep their order."""
    sample = problem.sample
    if len(sample.sites.points.values) > 1:
        return problem
    for runs in (_rounded, _clustered):
        if (starts := runs(sample.sites.points.values[0])) is not None:
            bins = Bins(slice(None), np.union1d(starts, sample.sites.side_starts[:-1]))
            merged = bins.merge(sample.sites, sample.site_weights)
            if np.diff(merged.side_starts).min() > 1:  # Each side of a break needs two sites.
                sample = replace(sample, sites=merged)
    return problem if sample is problem.sample else replace(problem, sample=sample)


def without_rounding(values: Floats) -> Floats:
    """One predictor, with the values that only rounding tells apart made equal."""
    distinct, places = np.unique(values, return_inverse=True)
    near = ROUNDED_RANGE * float(_gaps(distinct).sum())
    if (starts := _runs(distinct, near, 0.0, 1.0, near)) is None:
        return values
    kept = np.append(distinct[starts[:-1]], distinct[-1])  # The range stays as it is.
    return np.repeat(kept, np.diff(starts, append=len(distinct)))[places]


def _gaps(x: Floats) -> Floats:
    """The ends are trimmed, lest a code for a missing value make all the rest look tied."""
    trimmed = min(-(-len(x) // 20), tuning.FEWEST_UNITS) * (len(x) > 3)
    return differences(x[trimmed : len(x) - trimmed]) if len(x) > 1 else np.ones(1)


def _rounded(x: Floats) -> Ints | None:
    """Ties that only rounding hides. Chance too makes the share NEAR_TIE of gaps so narrow."""
    gaps = _gaps(x)
    near = tuning.NEAR_TIE * float(gaps.sum()) / len(gaps)
    return _runs(x, near, 3 * tuning.NEAR_TIE, 1.0, tuning.NEAR_TIE**2 * float(gaps.sum()))


def _clustered(x: Floats) -> Ints | None:
    """Many tight clusters, which were tied by design and jittered or timed a little apart."""
    gaps = _gaps(x)
    near = tuning.CLUSTER_WIDTH * float(gaps @ (gaps / gaps.sum()))
    starts = _runs(x, near, 1 / 3, tuning.CLUSTER_WIDTH, np.inf)
    is_many = starts is not None and np.sum(np.diff(starts) > 1) >= tuning.FEWEST_UNITS
    return starts if is_many else None


def _runs(x: Floats, near: float, least: float, share: float, widest: float) -> Ints | None:
    """Where the runs of `near` values start, if they merge over the share `least` of them.

    A run that is wider than `widest`, or than a `share` of a gap beside it, is no tie.
    """
    apart = differences(x) > near
    if np.count_nonzero(apart) + 1 >= (1 - least) * len(x):
        return None
    first = np.flatnonzero(np.append(True, apart))
    last = np.append(first[1:], len(x)) - 1
    limits = np.concatenate([[widest], share * (x[first[1:]] - x[last[:-1]]), [widest]])
    limits = np.minimum(np.minimum(limits[1:], limits[:-1]), widest)
    begins = np.repeat(x[last] - x[first] > limits, last - first + 1)
    begins[first] = True
    return np.flatnonzero(begins) if begins.mean() < 1 - least else None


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
