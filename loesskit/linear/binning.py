"""A sample's sites merged into bins, and the way back from a curve on the bins to every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Index, Ints, finite, running_total
from loesskit.engine.bins import Bins, even_runs
from loesskit.engine.ladder import smooth_ladder, tangent_terms
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.terms import Terms
from loesskit.engine.windows import LocalModel
from loesskit.linear.sample import Sample

# Between bins in several dimensions, a value is blended from so many of the nearest.
BLENDED_BINS = 6
# Slowly varying quantities, such as the variance, are measured on at most this many runs of bins.
ZONES = 48
# Each side of a break has at least so many bins, if it has the sites.
SIDE_BINS = 15


@dataclass(frozen=True, eq=False)
class Binning:
    """The `fine` sites cut into `bins`, each of which is one of `sites`."""

    fine: Sites
    bins: Bins
    sites: Sites

    @classmethod
    def of(cls, sample: Sample, bins: Bins | None = None) -> Binning:
        """Without `bins`, each site is one."""
        bins = bins or Bins(slice(None), np.arange(len(sample.sites)))
        if sample.sites.space.breaks:
            bins = _cut_at_breaks(sample.sites, bins)
        whole = len(bins.starts) == len(sample.sites) and isinstance(bins.order, slice)
        merged = sample.sites if whole else bins.merge(sample.sites, sample.site_weights)
        return cls(sample.sites, bins, merged)

    def __len__(self) -> int:
        return len(self.sites)

    @property
    def is_finest(self) -> bool:
        return len(self.sites) == len(self.fine)

    @property
    def sides(self) -> list[tuple[slice, Binning]]:
        """The place of each side's bins, and those bins on a line without breaks."""
        return [
            (part, Binning(fine, Bins(slice(None), self.bins.starts[part] - rows.start), sites))
            for (rows, fine), (part, sites) in zip(self.fine.sides, self.sites.sides)
        ]

    @cached_property
    def of_rows(self) -> Ints:
        """Each sorted row's bin."""
        small = np.int16 if len(self) < 2**15 else np.int32
        return self.fine.spread(self.spread(np.arange(len(self), dtype=small)))

    def total(self, by_row: Floats) -> Floats:
        if isinstance(self.bins.order, slice):  # The rows of a bin are then one run.
            return np.add.reduceat(by_row, self.fine.first_rows(self.bins.starts), axis=-1)
        return self.bins.total(self.fine.total(by_row))

    def spread(self, by_bin: np.ndarray) -> np.ndarray:
        """Give each fine site its bin's value."""
        return self.bins.spread(by_bin, len(self.fine))

    def pooled(self, sample: Sample) -> Sample:
        """The sample with one row for each bin: its total weight, and its mean response."""
        weights = self.bins.total(sample.site_weights)
        means = self.bins.total(sample.site_totals) / weights
        sites = Sites(self.sites.space, self.sites.points)
        return Sample(sites, self.bins.starts, means, weights, unit=sample.unit)

    def along(self, tangents: Floats, terms: Terms) -> Floats:
        """A curve at the fine sites, from its value and slopes at the bins: (terms, ..., bins)."""
        values = self.spread(tangents[0])
        if self.is_finest:
            return values
        for (predictor,), slopes in zip(tangent_terms(terms)[1:], tangents[1:]):
            offsets = self.spread(self.sites.points.values[predictor])
            np.subtract(self.fine.points.values[predictor], offsets, out=offsets)
            steps = self.spread(slopes)
            values += np.multiply(steps, offsets, out=steps)
        return values

    def carry(self, by_bin: Floats, at: Points) -> Floats:
        """A slowly varying quantity at any points."""
        return carry(self.sites, by_bin, at)

    @cached_property
    def zones(self) -> Bins:
        """The bins in a few runs, of about as many bins each."""
        return even_runs(len(self), ZONES)

    @cached_property
    def zone_gaps(self) -> Floats:
        """The squared distance in ranks, each from 0 to 1, of every bin from every zone."""
        rows, gaps = self.sites.row_counts, np.zeros((len(self), len(self.zones.starts)))
        for values in self.sites.points.values:
            ranks = mid_ranks(values, rows)
            steps = ranks[:, None] - self.zones.total(ranks * rows) / self.zones.total(rows)
            gaps += np.square(steps - np.round(steps) if self.sites.space.period else steps)
        return gaps - gaps.min(axis=1, keepdims=True)

    @property
    def zone_width(self) -> float:
        """A kernel's width in ranks that holds enough rows for a mean, but follows its changes."""
        return float(self.sites.rows ** (-1 / (1.5 + len(self.sites.points.values))))

    def local_mean(self, by_row: Floats, weights: Floats) -> Floats:
        """The weighted mean of the values near each row."""
        near = np.exp(-0.5 * self.zone_gaps / self.zone_width**2)
        total, weight = (
            near @ self.zones.total(self.total(v)) for v in (by_row * weights, weights)
        )
        return self.fine.spread(self.spread(total / weight))


@dataclass(frozen=True, eq=False)
class BinnedFits:
    """A sample's fits at its bins, under each of several windows, from wide to narrow.

    `tangents` has the shape (tangent terms, windows, bins), and g(z, z) (windows, bins). Several
    responses add an axis before the windows, except to g, which they share.
    """

    binning: Binning
    pooled: Sample
    models: Sequence[LocalModel]
    tangents: Floats
    influence: Floats

    @classmethod
    def of(cls, binning: Binning, pooled: Sample, models: Sequence[LocalModel]) -> BinnedFits:
        totals = np.atleast_2d(pooled.weights * pooled.y)
        tangents, influence = smooth_ladder(
            binning.sites, pooled.weights, models, totals, tangent_terms(models[0].terms)
        )
        tangents = tangents if pooled.y.ndim > 1 else tangents[:, 0]
        return cls(binning, pooled, models, finite(tangents), finite(influence))

    def __getitem__(self, responses: Index | int) -> BinnedFits:
        kept = self.pooled[responses], self.models, self.tangents[:, responses]
        return BinnedFits(self.binning, *kept, self.influence)

    def first(self, windows: int) -> BinnedFits:
        kept = self.models[:windows], self.tangents[..., :windows, :], self.influence[:windows]
        return BinnedFits(self.binning, self.pooled, *kept)

    @cached_property
    def leverage(self) -> Floats:
        return self.influence * self.pooled.weights

    @cached_property
    def edf(self) -> Floats:
        return self.leverage.sum(axis=1)

    @cached_property
    def misfit(self) -> Floats:
        """The part of each bin's sum of squares that depends on the window."""
        return self.pooled.weights * np.square(self.pooled.y[..., None, :] - self.tangents[0])

    def at_sites(self, windows: Index | int) -> Floats:
        """Some of the fits at the fine sites."""
        return self.binning.along(self.tangents[:, windows], self.models[0].terms)

    def blended(self, shares: Floats) -> Floats:
        """Averages of the fits at the fine sites, by `shares` of shape (..., blends, windows)."""
        return self.binning.along(shares @ self.tangents, self.models[0].terms)


def mid_ranks(values: Floats, counts: Floats) -> Floats:
    """The share of the `counts` that lies below each value, with half of those tied at it."""
    order = values.argsort()
    ordered, passed = values[order], running_total(counts[order])
    ends = passed[ordered.searchsorted(values)] + passed[ordered.searchsorted(values, "right")]
    return ends / (2 * passed[-1])


def _cut_at_breaks(sites: Sites, bins: Bins) -> Bins:
    """The bins, with none across a break, and with enough for a curve on each side."""
    starts = [bins.starts]
    for part, own in sites.sides:
        has_enough = np.ptp(bins.starts.searchsorted([part.start, part.stop])) >= SIDE_BINS
        starts.append(part.start + even_runs(len(own), 1 if has_enough else SIDE_BINS).starts)
    return Bins(slice(None), np.unique(np.concatenate(starts)))


def carry(sites: Sites, by_site: Floats, at: Points) -> Floats:
    """Values at a few sites, interpolated to any points and held level beyond a side's data."""
    if len(at.values) == 1:
        z, x, starts = at.values[0], sites.points.values[0], sites.side_starts
        if sites.space.breaks:
            side = sites.space.side(z)
            z = z.clip(x[starts[side]], x[starts[side + 1] - 1])
        return np.interp(z, x, by_site, period=sites.space.period)
    ranks = range(1, min(BLENDED_BINS, len(sites)) + 1)
    distance, nearest = sites.tree.query(np.clip(at.position.T, -1e100, 1e100), ranks)
    weights = 1 / (0.01 + np.square(distance / np.maximum(distance[:, -1:], 1e-300))) - 0.99
    return np.sum(weights * by_site[nearest], axis=1) / weights.sum(axis=1)
