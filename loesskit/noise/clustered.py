"""Clustered noise: any dependence within a cluster, measured by a sandwich of cluster totals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Ints, finite
from loesskit.engine.ladder import smooth_ladder
from loesskit.engine.smoother import Smoother
from loesskit.linear.binning import BinnedFits, Binning
from loesskit.linear.sample import Sample
from loesskit.linear.spectrum import spectrum
from loesskit.noise.independent import Noise, Propagation
from loesskit.noise.sandwich import BinColumns, ClusterSandwich, least_df, sandwich

# The search needs only a total over the whole curve, for which clusters are dealt into so many.
PROBED_CLUSTERS = 48
# With more bins than this, the pilot's hat matrix is not formed, and rows are corrected singly.
MOST_HAT_BINS = 600


@dataclass(frozen=True, eq=False)
class ClusteredNoise(Noise):
    """`fits` are the search's, and the residuals are those of its window `pilot`."""

    fits: BinnedFits
    pilot: int

    crosses_groups = True

    @property
    def is_dependent(self) -> bool:
        return True

    @property
    def is_sandwich(self) -> bool:
        return True

    @property
    def clusters(self) -> Ints:
        assert self.residuals.working.clusters is not None
        return self.residuals.working.clusters

    def effective_edf(self, edf: Floats) -> Floats:
        known, effective = self._absorbed
        slope = max(effective[-1] / known[-1], 1e-3)
        return np.interp(edf, [0, *known], [0, *effective]) + slope * np.maximum(edf - known[-1], 0)

    def propagation(self, binning: Binning) -> Propagation:
        own, least = self._sandwich_on(binning), least_df(self.clusters)

        def propagate(kernels: Floats) -> tuple[Floats, Floats]:
            loadings, df = own(kernels)
            return loadings, np.maximum(df, least)

        return propagate

    def _sandwich_on(self, binning: Binning) -> ClusterSandwich:
        if binning is self.residuals.binning:
            return self._own_sandwich
        root = self._root
        if root is not None:  # Each of the other bins takes the mean of its rows' part of it.
            own, rows = self.residuals.binning.of_rows, binning.sites.row_counts
            root = _cells(binning.of_rows, self.residuals.binning, np.ones(len(own))) @ root
            root /= rows[:, None]
        return self._with_root(binning, root)

    @cached_property
    def _own_sandwich(self) -> ClusterSandwich:
        return self._with_root(self.residuals.binning, self._root)

    def _with_root(self, binning: Binning, root: Floats | None) -> ClusterSandwich:
        residuals, columns = self.residuals, BinColumns(binning.of_rows, len(binning))
        return sandwich(columns, residuals.rows, root, self.clusters, residuals.working)

    @cached_property
    def _root(self) -> Floats | None:
        """The pilot's hat matrix on the bins is about this times its transpose."""
        sites, weights = self.residuals.binning.sites, self.fits.pooled.weights
        if len(sites) > MOST_HAT_BINS:
            return None
        smoother = Smoother(sites, weights, self.fits.models[self.pilot])
        totals, kept = spectrum(smoother)
        shapes = finite(smoother.matrix(sites.points, sites.points)) @ totals
        shapes -= weights @ shapes / weights.sum()
        return np.column_stack([np.full(len(sites), weights.sum() ** -0.5), shapes * np.sqrt(kept)])

    def beside(self, compared: Sequence[Noise]) -> Noise:
        """A cluster's residuals cancel between groups only around equally smooth curves."""
        edf = max(n.fits.edf[n.pilot] for n in compared if isinstance(n, ClusteredNoise))
        pilot, working = int(np.argmin(np.abs(self.fits.edf - edf))), self.residuals.working
        if pilot == self.pilot:
            return self
        values, influence = working.resid(self.fits.at_sites(pilot)), self.fits.influence[pilot]
        residuals = replace(self.residuals, values=values, influence=influence)
        return replace(self, residuals=residuals, pilot=pilot)

    def findings(self) -> Iterator[str]:
        if self.residuals.working.strata is not None:
            yield "the survey's design"
        else:
            yield "any variance, and any dependence within a cluster"

    @cached_property
    def _absorbed(self) -> tuple[Floats, Floats]:
        """Each window's edf, and tr LΣ in units of the independent errors' variance."""
        edf, corrected = np.maximum.accumulate(self.fits.edf), self._own_sandwich.corrected
        traces = _traces(self.fits, self.residuals.working, corrected, self.bin_masses)
        # A narrower window never absorbs less, whatever the sampling error says.
        steps = np.maximum(np.diff(traces, prepend=0), 0.02 * np.diff(edf, prepend=0))
        return edf, np.cumsum(steps)


def clustered_pilot(working: Sample, fits: BinnedFits, narrowest: int, inflation: float) -> int:
    """The window that GCV picks if it counts the dependent errors that each fit absorbs.

    A window that follows single clusters leaves residuals that hide their dependence. So that is
    measured first around the widest fit, and then around the first choice.
    """
    edf, window = np.maximum.accumulate(fits.edf), 0
    misfit = fits.misfit.sum(axis=1)
    for _ in range(2):
        resid = working.resid(fits.at_sites(window))
        if not (squares := float(working.weights @ np.square(resid))):
            break
        traces = _traces(fits, working, resid, fits.pooled.weights * squares / len(working))
        absorbed = np.cumsum(np.maximum(np.diff(traces, prepend=0), np.diff(edf, prepend=0)))
        room = np.maximum(1 - inflation * absorbed / len(working), 1e-6)
        scores = np.maximum(squares + misfit - misfit[window], 1e-12 * squares) / room**2
        window = narrowest = int(np.argmin(scores[: narrowest + 1]))
    return window


def _traces(fits: BinnedFits, working: Sample, resid: Floats, masses: Floats) -> Floats:
    """tr LΣ for each window, in units of the bins' variances `masses`: (windows,).

    Clusters that share a probe get random signs, so that their products cancel.
    """
    assert working.clusters is not None
    _, clusters = np.unique(working.clusters, return_inverse=True)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], clusters.max() + 1)[clusters]
    binning, weights = fits.binning, fits.pooled.weights
    probes = _cells(clusters % PROBED_CLUSTERS, binning, signs * working.weights * resid).toarray()
    values = smooth_ladder(binning.sites, weights, fits.models, probes).values[0]
    return np.einsum("cb,cwb->w", probes * (weights / masses), finite(values))


def _cells(clusters: Ints, binning: Binning, by_row: Floats) -> Any:
    """The rows' totals in each cluster and bin, as a sparse matrix."""
    from scipy.sparse import csr_array

    return csr_array((by_row, (clusters, binning.of_rows)), (clusters.max() + 1, len(binning)))
