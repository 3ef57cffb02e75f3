"""The noise in an additive fit's totals. Every standard error comes from this one matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from loesskit.additive.columns import PIECE_NUMBERS, Columns
from loesskit.additive.fit import AdditiveFit
from loesskit.arrays import Floats, Ints
from loesskit.engine.parallel import chunks
from loesskit.inference.propagation import Estimator
from loesskit.noise import Noise
from loesskit.noise.blocks import BlockedNoise
from loesskit.noise.clustered import (
    CORRECTION_NUMBERS,
    CORRECTION_TERMS,
    MOST_CLUSTERS,
    least_freedom,
)
from loesskit.noise.independent import precision
from loesskit.noise.serial import SerialNoise

# Degrees of freedom are summed over so many rows of high leverage, and as many of the others.
PROBED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Covariance:
    """Independent errors whose variance is the fit's scale over their weight."""

    fit: AdditiveFit

    @cached_property
    def matrix(self) -> Floats:
        """The covariance of the totals: (columns, columns)."""
        state = self.fit.state
        return state.system.cross * (self.fit.scale / state.working.unit)

    @cached_property
    def root(self) -> Floats:
        return root(self.matrix)

    @property
    def columns(self) -> Columns:
        return self.fit.state.system.columns

    @property
    def weights(self) -> Floats:
        return self.fit.state.working.weights

    def se(self, kernels: Floats) -> Floats:
        """For estimates that are `kernels`, (estimates, columns), times the totals."""
        return np.sqrt(np.maximum(np.einsum("qc,qc->q", kernels @ self.matrix, kernels), 0))

    def df(self, kernels: Floats) -> Floats:
        """The degrees of freedom of each estimate's variance."""
        is_known = self.fit.family.has_own_scale and self.fit.scale == 1
        return np.full(len(kernels), np.inf if is_known else self.fit.df_resid)

    @property
    def least_curve_df(self) -> float:
        return 1.0

    def words(self) -> str:
        """How a sentence that begins 'Standard errors' goes on."""
        return "take the errors to be independent, with the variance that the family implies"

    def findings(self) -> Iterator[str]:
        """The dependence that is allowed for."""
        yield from ()


class Sandwich(Covariance):
    """Independent errors of any variance."""

    @cached_property
    def matrix(self) -> Floats:
        """HC2, which gives way to the mean variance in a row that decides its own fit."""
        leverage, squares = self._leverage, np.square(self.weights * self.fit.resid)
        scale = np.sum(squares / self._expected) / self.fit.df_resid
        return self.columns.cross(squares * (1 + leverage) + leverage**2 * scale * self._expected)

    def df(self, kernels: Floats) -> Floats:
        """Satterthwaite's: about as many as the rows or clusters that share the estimate."""
        which, counts, rows = self._probes
        found = np.empty(len(kernels))
        for part in chunks(len(kernels), max(1, PIECE_NUMBERS // len(which))):
            loadings = np.abs(rows @ kernels[part].T)
            found[part] = self._sharing(loadings / (loadings.max(axis=0) + 1e-300), which, counts)
        return np.clip(found, 1, self.fit.df_resid)

    def words(self) -> str:
        return "are of the sandwich type (HC2), and allow for unequal variance"

    def _sharing(self, loadings: Floats, which: Ints, counts: Floats) -> Floats:
        expected = self._expected[which]
        parts = np.square(loadings) * (expected / expected.max())[:, None]
        return np.maximum(np.square(counts @ parts) / (counts @ np.square(parts) + 1e-300), 2)

    @cached_property
    def _leverage(self) -> Floats:
        return np.clip(self.fit.state.system.leverage, 0, 1)

    @cached_property
    def _expected(self) -> Floats:
        """The variance of each row's weighted error, up to a scale."""
        power = noise_along(self.fit, 0).residuals.power
        return np.square(self.weights) / precision(self.fit.state.working, power)

    @cached_property
    def _probes(self) -> tuple[Ints, Floats, Any]:
        """Some rows, how many each stands for, and their part of the model's matrix."""
        rows = len(self.weights)
        if rows <= 2 * PROBED_ROWS:
            return np.arange(rows), np.ones(rows), self.columns.rows()
        high = np.argpartition(self._leverage, -PROBED_ROWS)[-PROBED_ROWS:]
        rest = np.delete(np.arange(rows), high)
        which = np.append(high, rest[np.linspace(0, len(rest) - 1, PROBED_ROWS).astype(np.intp)])
        counts = np.repeat([1, len(rest) / PROBED_ROWS], PROBED_ROWS)
        return which, counts, self.columns.rows(which)


class Clustered(Sandwich):
    """Any dependence within a cluster."""

    @cached_property
    def matrix(self) -> Floats:
        return self.totals.T @ self.totals

    @cached_property
    def totals(self) -> Floats:
        """Each cluster's totals of the residuals: (clusters, columns)."""
        return self.columns.grouped(self._clusters, self.weights * self._corrected()).toarray()

    @property
    def least_curve_df(self) -> float:
        return least_freedom(self._codes)

    @cached_property
    def shocks(self) -> Ints:
        """The code of each cluster in `totals`, which is the same in every group of a fit."""
        return np.unique(self._codes)

    def words(self) -> str:
        return (
            "allow for any variance and any dependence within a cluster, with Bell and "
            "McCaffrey's small-sample correction"
        )

    def findings(self) -> Iterator[str]:
        yield "any variance, and any dependence within a cluster"

    def _corrected(self) -> Floats:
        """CR2 residuals, (I − H)^(−1/2) r within each cluster, by the binomial series."""
        resid, clusters, size = self.fit.resid, len(self.shocks), len(self.columns)
        if clusters * size**2 > CORRECTION_NUMBERS:
            return resid / np.sqrt(1 - np.minimum(self._leverage, 0.8))
        # Each cluster gets its own copy of the columns, so that H acts within clusters alone.
        rows, hat = self.columns.rows(), self.fit.state.system.hat
        index = rows.indices + size * np.repeat(self._clusters, np.diff(rows.indptr))
        own = scipy.sparse.csr_array((rows.data, index, rows.indptr), (len(resid), clusters * size))
        found, term = resid.copy(), resid
        for k in range(1, CORRECTION_TERMS + 1):
            totals = (own.T @ (self.weights * term)).reshape(clusters, size)
            term = own @ (totals @ hat.T).ravel() * (1 - 0.5 / k)
            found += term
        return found

    def _sharing(self, loadings: Floats, which: Ints, counts: Floats) -> Floats:
        places = self._clusters[which], np.arange(len(which))
        parts = np.square(scipy.sparse.csr_array((counts * self.weights[which], places)) @ loadings)
        return np.square(parts.sum(axis=0)) / (np.square(parts).sum(axis=0) + 1e-300) - 1

    @property
    def _codes(self) -> Ints:
        assert self.fit.sample.clusters is not None
        return self.fit.sample.clusters % MOST_CLUSTERS

    @cached_property
    def _clusters(self) -> Ints:
        return np.searchsorted(self.shocks, self._codes)


@dataclass(frozen=True, eq=False)
class Blocked(Clustered):
    """Serial noise in a series that the smooth `cycle` folds, and that no trend follows."""

    cycle: int

    def words(self) -> str:
        return f"allow for {' and '.join(self.findings())}"

    def findings(self) -> Iterator[str]:
        return noise_along(self.fit, self.cycle).findings()

    @property
    def _codes(self) -> Ints:
        noise = noise_along(self.fit, self.cycle)
        assert isinstance(noise, BlockedNoise)
        return noise.clusters[self.fit.terms[self.cycle].outward]


@dataclass(frozen=True, eq=False)
class Dependent(Covariance):
    """The shared or serial noise that was found `along` some smooths.

    The first of them gives the rows' variances and any serial correlation.
    """

    along: list[int]

    @cached_property
    def matrix(self) -> Floats:
        fit, first = self.fit, self.along[0]
        noise, term = noise_along(fit, first), fit.terms[first]
        variance = noise.residuals.variance.values[noise.residuals.binning.of_rows]
        masses = np.square(self.weights) * variance[term.outward]
        own = masses / noise.residuals.precision[term.outward]
        # The independent part follows each row's own residual, as in a sandwich.
        expected, seen = own + masses * noise.residuals.shared, np.square(self.weights * fit.resid)
        ratios = seen / expected * (expected.sum() / seen.sum())
        serial = noise.model.share if isinstance(noise, SerialNoise) else 0.0
        found = self.columns.cross(own * (serial + (1 - serial) * ratios))
        for k in self.along:
            residuals = noise_along(fit, k).residuals
            if residuals.shared:
                shared = residuals.binning.spread(residuals.variance.values) * residuals.shared
                totals = self._by_site(k, np.sqrt(shared))
                found += (totals.T @ totals).toarray()
        if isinstance(noise, SerialNoise):
            deviation = np.sqrt(noise.model.share * noise.masses)
            totals = self._by_site(first, deviation / noise.residuals.working.site_weights)
            lagged = _lagged(totals, noise.model.correlation)
            found += lagged + lagged.T
        return found * fit.understatement(first)

    def df(self, kernels: Floats) -> Floats:
        return np.full(len(kernels), self._df)

    def words(self) -> str:
        return f"allow for {', and for '.join(self.findings())}"

    def findings(self) -> Iterator[str]:
        for k in self.along:
            found = " and ".join(noise_along(self.fit, k).findings())
            yield f"{found} along {self.fit.terms[k].name}"

    @cached_property
    def _df(self) -> float:
        estimator = Estimator.of(self.fit.smooths[self.along[0]])
        points = estimator.binning.sites.points
        df = estimator.errors(points[:: -(-len(points) // 20)])[2]
        return min(float(1 / np.mean(1 / df)), self.fit.df_resid)

    def _by_site(self, smooth: int, deviation: Floats) -> Any:
        """The totals that an error of this size at each of a smooth's sites makes."""
        term = self.fit.terms[smooth]
        sites = term.problem.sample.sites.spread(np.arange(len(deviation)))[term.outward]
        return self.columns.grouped(sites, self.weights * deviation[sites])


def _lagged(totals: Any, correlation: float) -> Floats:
    """Σ over sites s > t of correlation^(s − t) × totals[s]ᵀ totals[t], in linear memory."""
    from scipy.signal import lfilter

    sites, size = totals.shape
    found, carried = np.zeros((size, size)), np.zeros((size, 1))
    for part in chunks(sites, max(1, PIECE_NUMBERS // size)):
        piece = totals[part].T
        past, carried = lfilter([0, correlation], [1, -correlation], piece.toarray(), zi=carried)
        found += piece @ past.T
    return found


def noise_along(fit: AdditiveFit, smooth: int) -> Noise:
    return fit.smooths[smooth].pilot.choice.noise


def find_covariance(fit: AdditiveFit) -> Covariance:
    """The noise model that the study's design and the residuals call for."""
    if fit.sample.clusters is not None:
        return Clustered(fit)
    noises = [noise_along(fit, k) for k in range(len(fit.terms))]
    if along := [k for k, noise in enumerate(noises) if noise.is_dependent]:
        # One series cannot be serial in two orders. The trend has the most sites, and is believed.
        serial = [k for k in along if isinstance(noises[k], SerialNoise)]
        blocked = [k for k in along if isinstance(noises[k], BlockedNoise)]
        if blocked and not serial:
            return Blocked(fit, blocked[0])
        first = max(serial or along, key=lambda k: _claim(fit, k))
        shared = [k for k in along if k != first and noises[k].residuals.shared]
        return Dependent(fit, [first, *shared])
    working = fit.state.working
    is_known = fit.family.known_variance(fit.sample, working, fit.resid, fit.edf)
    return Covariance(fit) if is_known and working.survey is None else Sandwich(fit)


def _claim(fit: AdditiveFit, smooth: int) -> tuple[bool, bool, int]:
    problem = fit.terms[smooth].problem
    return problem.settings.errors == "serial", problem.is_series, len(problem.sample.sites)


def root(covariance: Floats) -> Floats:
    """Loadings A with this covariance, A Aᵀ, although it may be singular."""
    size = np.sqrt(np.maximum(covariance.diagonal(), 0)) + 1e-150
    values, vectors = np.linalg.eigh(covariance / size / size[:, None])
    return size[:, None] * vectors * np.sqrt(np.maximum(values, 0))
