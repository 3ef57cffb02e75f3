"""Bins: runs of nearby sites, each merged into one.

A smoother on bins that are much narrower than its windows is a miniature of the real one. No
fitted value comes from a miniature. It screens candidates in a search, and gives the totals over
the whole smoother matrix that would otherwise cost n².
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.sites import Sites

# A miniature needs about this many bins for each degree of freedom.
BINS_PER_DEGREE = 14
FEWEST_BINS, MOST_BINS = 250, 1500
PATCHES = 5


@dataclass(frozen=True)
class Bins:
    """The sites listed in `order`, cut into runs that begin at `starts`."""

    order: Ints
    starts: Ints

    def total(self, by_site: Floats) -> Floats:
        return np.add.reduceat(by_site[..., self.order], self.starts, axis=-1)

    def mean(self, by_site: Floats, weights: Floats) -> Floats:
        # Measured from each run's first site, so that a large offset costs no digits.
        listed = by_site[..., self.order]
        first = listed[..., self.starts]
        listed -= np.repeat(first, np.diff(self.starts, append=len(self.order)), axis=-1)
        sums = np.add.reduceat(listed * weights[self.order], self.starts, axis=-1)
        return first + sums / self.total(weights)

    def merge(self, sites: Sites, weights: Floats) -> Sites:
        """One site for each bin, at its centre of weight, holding all its rows."""
        points = sites.space.points(self.mean(sites.points.values, weights), on_sites=True)
        return Sites(sites.space, points, self.total(sites.row_counts).astype(np.intp))


def neighbourly_order(sites: Sites) -> Ints:
    """The sites in an order that keeps neighbours together."""
    return np.arange(len(sites)) if len(sites.points.values) == 1 else sites.tree.indices


def run_starts(*measures: Floats) -> Ints:
    """Cut wherever one of the increasing measures passes a whole number."""
    passed = sum(np.floor(measure) for measure in measures)
    return np.flatnonzero(np.diff(passed, prepend=-np.inf))


def boxes(sites: Sites, most: int) -> Bins:
    """The largest cells of the search tree that hold up to `most` sites."""
    from scipy.spatial import cKDTree

    tree = cKDTree(sites.points.position.T, leafsize=most)
    starts, nodes = [], [tree.tree]
    while nodes:
        node = nodes.pop()
        if node.lesser is None:
            starts.append(node.start_idx)
        else:
            nodes += [node.greater, node.lesser]
    return Bins(tree.indices, np.array(starts))


def patches(sites: Sites, leverage: Floats) -> Iterator[Bins]:
    """Bins of equal leverage: over all the data, or over a few patches if the fit is too rich."""
    order = neighbourly_order(sites)
    passed = np.cumsum(np.maximum(leverage[order], 0))
    total = passed[-1]
    if len(sites.points.values) > 1 and total * BINS_PER_DEGREE / 2 <= MOST_BINS:
        yield boxes(sites, -(-len(sites) // MOST_BINS))
        return
    wanted = max(FEWEST_BINS, total * BINS_PER_DEGREE)
    starts = run_starts(passed * (wanted / total))
    if len(starts) <= MOST_BINS:
        yield Bins(order, starts)
        return
    ends = np.r_[starts, len(order)]
    size = MOST_BINS * 2 // 3
    for middle in (np.arange(PATCHES) + 0.5) / PATCHES * len(starts):
        first = int(np.clip(middle - size / 2, 0, len(starts) - size))
        yield Bins(order[ends[first] : ends[first + size]], starts[first:][:size] - ends[first])
