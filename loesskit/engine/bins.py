"""Bins: runs of nearby sites, each merged into one.

A smoother on bins that are much narrower than its windows is a miniature of the real one. No
fitted value comes from a miniature. It serves the search for a window, the noise model, and the
totals over the whole smoother matrix that would otherwise cost n².
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np

from loesskit.arrays import Floats, Index, Ints, changes, differences, running_total
from loesskit.engine.scans import find_windows
from loesskit.engine.sites import Sites, sorting_order
from loesskit.engine.windows import UNIT, LocalModel

# A miniature needs about this many bins for each degree of freedom.
BINS_PER_DEGREE = 14
FEWEST_BINS, MOST_BINS = 250, 1500
PATCHES = 5
BINS_PER_RADIUS = 12
# Sites that are enough to show where a line's bins should be cut, besides those at its ends.
SURVEYED_SITES, END_SITES = 2048, 64


@dataclass(frozen=True)
class Bins:
    """The sites listed in `order`, cut into runs that begin at `starts`."""

    order: Index
    starts: Ints

    def total(self, by_site: Floats) -> Floats:
        return np.add.reduceat(by_site[..., self.order], self.starts, axis=-1)

    def sizes(self, sites: int) -> Ints:
        """How many of the sites each bin holds."""
        return differences(np.concatenate([self.starts, [sites]]))

    def mean(self, by_site: Floats, weights: Floats) -> Floats:
        # Measured from each run's first site, so that a large offset costs no digits.
        listed = by_site[..., self.order]
        first = listed.take(self.starts, axis=-1)
        steps = first.repeat(self.sizes(listed.shape[-1]), axis=-1)
        np.subtract(listed, steps, out=steps)
        steps *= weights[self.order]
        return first + np.add.reduceat(steps, self.starts, axis=-1) / self.total(weights)

    def spread(self, by_bin: np.ndarray, sites: int) -> np.ndarray:
        """Give each of the sites its bin's value, along the last axis."""
        listed = by_bin.repeat(self.sizes(sites), axis=-1)
        if isinstance(self.order, slice):
            return listed
        by_site = np.empty_like(listed)
        by_site[..., self.order] = listed
        return by_site

    def merge(self, sites: Sites, weights: Floats) -> Sites:
        """One site for each bin, at its centre of weight, holding all its rows."""
        points = sites.space.points(self.mean(sites.points.values, weights), on_sites=True)
        return Sites(sites.space, points, self.total(sites.row_counts).astype(np.intp))


def neighbourly_order(sites: Sites) -> Ints:
    """The sites in an order that keeps neighbours together."""
    return np.arange(len(sites)) if len(sites.points.values) == 1 else sites.tree.indices


def run_starts(*measures: Floats) -> Ints:
    """Cut wherever one of the increasing measures passes a whole number."""
    return changes(reduce(np.add, map(np.floor, measures)))


def _even_cuts(passed: Floats, pieces: float) -> Floats:
    """The inner cuts of an odd number of equal pieces, from 0 to the end of `passed`.

    They lie a hair outwards, so that whatever is on a cut goes the same way in a mirror.
    """
    odd = int(pieces - 1) // 2 * 2 + 1
    return passed[-1] * (0.5 + (np.arange(1, odd) / odd - 0.5) * (1 + 1e-9))


@lru_cache(maxsize=256)
def even_runs(count: int, most: int) -> Bins:
    """So many items in at most `most` runs of about one length, the same from either end."""
    passed = np.arange(count, dtype=float)
    if count <= most:
        return Bins(slice(None), np.arange(count))
    return Bins(slice(None), np.append(0, passed.searchsorted(_even_cuts(passed, most))))


def even_bins(sites: Sites, wanted: float) -> Bins:
    """About so many bins, each holding few rows and lying within a small distance."""
    values = sites.points.values
    if len(values) > 1:
        return boxes(sites, max(1, int(np.ceil(len(sites) / wanted))))
    if len(sites) <= 1.3 * wanted:
        return Bins(slice(None), np.arange(len(sites)))
    x, some = values[0], _surveyed(len(sites))
    sites_passed, distance = differences(some), differences(x[some])
    # Rank suits the dense parts, distance the tails and gaps, and their mean all that is between.
    steps = [sites_passed, distance, np.sqrt(sites_passed * distance)]
    passed = running_total(reduce(np.add, (s / s.sum() for s in steps)))
    edges = np.interp(_even_cuts(passed, wanted), passed, x[some])
    starts = np.concatenate([[0], np.minimum(x.searchsorted(edges), len(x) - 1)])
    return Bins(slice(None), starts[changes(starts)])


@lru_cache(maxsize=16)
def _surveyed(sites: int) -> Ints:
    if sites <= SURVEYED_SITES:
        return np.arange(sites)
    between = np.linspace(END_SITES, sites // 2 - 1, SURVEYED_SITES // 2 - END_SITES)
    half = np.concatenate([np.arange(END_SITES), between.astype(np.intp)])
    return np.concatenate([half, sites - 1 - half[::-1]])


def window_bins(sites: Sites, model: LocalModel, wanted: float) -> Bins:
    """At least so many bins on a line, all narrow beside the model's windows, as tails need."""
    x = sites.points.values[0]
    radius = find_windows(sites, model, sites.points).limits[UNIT]
    steps = np.minimum(np.diff(x, prepend=x[0]) / radius * BINS_PER_RADIUS, 1)
    rows = np.cumsum(sites.row_counts) * (wanted / sites.rows)
    return Bins(slice(None), run_starts(rows, np.cumsum(steps)))


def boxes(sites: Sites, most: int) -> Bins:
    """The largest cells of a search tree that hold up to `most` sites."""
    from scipy.spatial import cKDTree

    points, space = sites.points, sites.space
    # A predictor that is in the polynomial but not in the distance must not be averaged away.
    whole = space.multipliers.all() and not space.squared
    spread = points.position if whole else points.values / points.values.std(axis=1)[:, None]
    if space.scales is not None:  # Nor must one that counts little.
        spread = points.values * np.sqrt(space.scales[space.owners, None])
    spread = _upright(spread)
    spread = spread - spread.min(axis=1, keepdims=True)
    tree = cKDTree(spread.T, leafsize=most)
    starts, nodes = [], [tree.tree]
    while nodes:
        node = nodes.pop()
        if node.lesser is None:
            starts.append(node.start_idx)
        else:
            nodes += [node.greater, node.lesser]
    # The tree leaves each cell's sites in an order that depends on the one they came in.
    slant = np.pi ** -np.arange(len(spread)) @ spread[:, tree.indices]
    cell = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(sites)))
    order = sorting_order(cell + slant / (4 * np.abs(slant).max() + 1e-300))
    return Bins(tree.indices[order], np.array(starts))


def _upright(points: Floats) -> Floats:
    """The coordinates, turned and listed by their skewness.

    A median cuts unevenly, so this keeps boxes from depending on the predictors' signs and order.
    """
    centred = points - points.mean(axis=1, keepdims=True)
    scaled = centred / (np.abs(centred).max(axis=1, keepdims=True) + 1e-300)
    skewness = np.einsum("pq,pq,pq->p", scaled, scaled, scaled)
    return (points * np.where(skewness < 0, -1, 1)[:, None])[np.argsort(np.abs(skewness))]


def patches(sites: Sites, leverage: Floats, most_boxes: float, per_degree: float) -> Iterator[Bins]:
    """Bins of equal leverage, or boxes: over all the data, or a few patches if the fit is rich."""
    order = neighbourly_order(sites)
    passed = np.maximum(leverage[order], 0).cumsum()
    total = passed[-1]
    if len(sites.points.values) > 1 and total * BINS_PER_DEGREE / 2 <= MOST_BINS:
        yield boxes(sites, int(np.ceil(len(sites) / most_boxes)))
        return
    wanted = max(FEWEST_BINS, total * per_degree)
    measures = [passed * (wanted / total)]
    if sites.space.is_line:  # A bin should not span a gap.
        x = sites.points.values[0]
        measures.append(running_total(differences(x) > sites.extent / wanted))
    starts = run_starts(*measures)
    if len(starts) <= MOST_BINS:
        yield Bins(order, starts)
        return
    ends = np.r_[starts, len(order)]
    size = MOST_BINS * 2 // 3
    for middle in (np.arange(PATCHES) + 0.5) / PATCHES * len(starts):
        first = int(np.clip(middle - size / 2, 0, len(starts) - size))
        yield Bins(order[ends[first] : ends[first + size]], starts[first:][:size] - ends[first])
