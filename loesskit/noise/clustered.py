"""Clustered noise: any dependence within a cluster, measured by a sandwich of cluster totals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.ladder import smooth_ladder
from loesskit.engine.smoother import Smoother
from loesskit.engine.windows import LocalModel
from loesskit.linear.binning import BinnedFits, Binning
from loesskit.linear.sample import Sample
from loesskit.noise.independent import Noise, Propagation

# More clusters are dealt into this many, which is as valid and changes a standard error by 1%.
# It is prime, so that a group of every k-th cluster is still spread over all of them.
MOST_CLUSTERS = 4093
# The same for the search, which needs only a total over the whole curve.
PROBED_CLUSTERS = 48
LEAST_FREEDOM = 3
# The small-sample correction is summed to so many terms, on at most so many clusters × bins².
CORRECTION_TERMS, CORRECTION_NUMBERS = 8, 2e8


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

    @cached_property
    def clusters(self) -> Ints:
        """Each row's shock."""
        assert self.residuals.working.clusters is not None
        return self.residuals.working.clusters % MOST_CLUSTERS

    @cached_property
    def corrected(self) -> Floats:
        """Bell and McCaffrey's CR2 residuals, (I − L)^(−1/2) r within each cluster.

        The binomial series needs only products with L, so no cluster's own matrix is formed.
        """
        residuals, binning = self.residuals, self.residuals.binning
        _, clusters = np.unique(self.clusters, return_inverse=True)
        if (clusters.max() + 1) * len(binning) ** 2 > CORRECTION_NUMBERS:
            return residuals.values / np.sqrt(1 - residuals.leverage)
        model: LocalModel = self.fits.models[self.pilot]
        points = binning.sites.points
        kernels = Smoother(binning.sites, self.fits.pooled.weights, model).matrix(points, points)
        cells, weights = clusters * len(binning) + binning.of_rows, residuals.working.weights
        size = (clusters.max() + 1) * len(binning)
        cell_weights = np.bincount(cells, weights, size).reshape(-1, len(binning))
        totals: Any = np.bincount(cells, weights * residuals.values, size).reshape(
            cell_weights.shape
        )
        added = np.zeros_like(totals)
        for k in range(1, CORRECTION_TERMS + 1):
            term = (totals @ kernels.T) * (1 - 0.5 / k)
            added += term
            totals = term * cell_weights
        return residuals.values + added.ravel()[cells]

    def effective_edf(self, edf: Floats) -> Floats:
        known, effective = self._absorbed
        slope = max(effective[-1] / known[-1], 1e-3)
        return np.interp(edf, [0, *known], [0, *effective]) + slope * np.maximum(edf - known[-1], 0)

    def propagation(self, binning: Binning) -> Propagation:
        weights = self.residuals.working.weights
        totals = _cells(self.clusters, binning, weights * self.corrected)
        shares = _cells(self.clusters, binning, weights)
        least = least_freedom(self.clusters)

        def propagate(kernels: Floats) -> tuple[Floats, Floats]:
            # Satterthwaite: about as many degrees of freedom as the clusters that share the weight.
            parts = np.square(shares @ np.abs(kernels).T)
            df = np.square(parts.sum(axis=0)) / (np.square(parts).sum(axis=0) + 1e-300)
            return (totals @ kernels.T).T, np.maximum(df - 1, least)

        return Propagation(propagate)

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
        yield "any variance, and any dependence within a cluster"

    @cached_property
    def _absorbed(self) -> tuple[Floats, Floats]:
        """Each window's edf, and tr LΣ in units of the independent errors' variance."""
        edf = np.maximum.accumulate(self.fits.edf)
        traces = _traces(self.fits, self.residuals.working, self.corrected, self.bin_masses)
        # A narrower window never absorbs less, whatever the sampling error says.
        steps = np.maximum(np.diff(traces, prepend=0), 0.02 * np.diff(edf, prepend=0))
        return edf, np.cumsum(steps)


def least_freedom(clusters: Ints) -> float:
    """The fewest df of a curve's variance. Fewer would put spikes in its band."""
    return float(np.clip(np.count_nonzero(np.bincount(clusters)) / 4, 1, LEAST_FREEDOM))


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
    return np.einsum("cb,cwb->w", probes * (weights / masses), np.nan_to_num(values))


def _cells(clusters: Ints, binning: Binning, by_row: Floats) -> Any:
    """The rows' totals in each cluster and bin, as a sparse matrix."""
    from scipy.sparse import csr_array

    return csr_array((by_row, (clusters, binning.of_rows)), (clusters.max() + 1, len(binning)))
