"""Estimates from an additive fit, on the link scale: smooths, linear terms, and their averages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from loesskit import tuning
from loesskit.additive.columns import Block
from loesskit.additive.covariance import Covariance
from loesskit.additive.fit import AdditiveFit
from loesskit.additive.shapes import Functions, interpolated
from loesskit.arrays import Floats, Ints, Recomputed, finite
from loesskit.engine.parallel import chunks
from loesskit.engine.space import Points, select
from loesskit.engine.terms import Term
from loesskit.inference.estimate import Estimate, Part, Source
from loesskit.inference.uncertainty import uncertainty
from loesskit.noise.sandwich import least_df

# An average over the rows is taken over so many groups, each with about one value of the link.
AVERAGED_GROUPS = 200
# The other smooths' errors are averaged over about so many rows.
SAMPLED_ROWS = 4000


class Population(NamedTuple):
    """Rows to average over: each smooth's predictors, the sparse linear columns, and the shares.

    Each smooth is multiplied by its `factors`.
    """

    x: Sequence[Floats]
    factors: Sequence[Floats]
    matrix: Any
    shares: Floats


class Others(NamedTuple):
    """The other terms' `sums` in groups of a population's rows, which have these `shares`.

    A sum is its `rows` times the `params`, plus the other smooths, which have these `kernels`.
    """

    shares: Floats
    sums: Floats
    rows: Any
    kernels: Floats | float

    def averaged(self) -> Others:
        """One group, with the mean on the link scale."""
        means = self.shares[None]
        kernels = means @ self.kernels if np.ndim(self.kernels) else 0.0
        return Others(
            np.ones(1), means @ self.sums, scipy.sparse.csr_array(means @ self.rows), kernels
        )


@dataclass(frozen=True, eq=False)
class AdditiveEstimates(Recomputed):
    """Those of one method: under this `covariance`, and `with_bias` or without."""

    covariance: Covariance
    with_bias: bool

    @property
    def fit(self) -> AdditiveFit:
        return self.covariance.fit

    def effect(self, smooth: int, x: Floats, values: Floats, derivative: Term = ()) -> Estimate:
        """One smooth's `values` at its predictors `x`, or its derivative in the sites' units."""

        def parts(which: Ints) -> list[Part]:
            at, own = self._locate(smooth, select(x, which)), self.fit.model.shapes(smooth)
            part = self.part(
                self.fit.effects[smooth].columns(at, derivative) @ self.fit.kernels[own]
            )
            if self.with_bias:
                _, places, levels = self._leaks
                bias = self._biases[smooth](at, derivative)
                part.bias[:, places[smooth]] += bias if derivative else bias - levels[smooth]
            return [part]

        return Estimate(values, values, parts)

    def linear(self, rows: Any, values: Floats | None = None) -> Estimate:
        """Combinations of the `params`, given as sparse `rows`."""
        values = rows @ self.fit.params if values is None else values
        return Estimate(values, values, lambda which: self._linear_parts(rows[which], self.source))

    def coefficients(self, rows: Any) -> Estimate:
        """The same where no smooth is added. These have no bias, and no floor on their df."""
        values, source = rows @ self.fit.params, self.source._replace(propagate=self.covariance)
        plain = replace(self, with_bias=False)
        return Estimate(values, values, lambda which: plain._linear_parts(rows[which], source))

    def others(self, smooth: int, population: Population) -> Others:
        fit, (x, factors, matrix, shares) = self.fit, population
        rest = [k for k in range(len(x)) if k != smooth and factors[k].any()]
        sums = matrix @ fit.params
        for k in rest:
            sums += factors[k] * finite(fit.effects[k].held(self._locate(k, x[k])))
        bends = fit.family.link_for(fit.sample).bends
        steps = (sums - sums.min()) * (AVERAGED_GROUPS * bends / (np.ptp(sums) or 1))
        groups = steps.astype(np.intp)
        groups = (np.cumsum(np.bincount(groups) > 0) - 1)[groups]
        totals = np.bincount(groups, shares).astype(float)
        starts = np.arange(len(groups) + 1)
        means = scipy.sparse.csc_array((shares / totals[groups], groups, starts))
        rows, kernels = scipy.sparse.csr_array(means @ matrix), 0.0
        some = slice(None, None, 1 + len(shares) // SAMPLED_ROWS)
        for k in rest:
            columns = (
                fit.effects[k].columns(self._locate(k, x[k][:, some])) * factors[k][some, None]
            )
            kernels += some.step * (means[:, some] @ columns) @ fit.kernels[fit.model.shapes(k)]
        return Others(totals, means @ sums, rows, kernels)

    def adjusted(self, effect: Estimate, others: Others) -> Estimate:
        """The link of the mean over a population, if each row were moved to a point of a smooth."""
        link, (shares, sums, rows, kernels) = self.fit.family.link_for(self.fit.sample), others

        def averaged(own: Floats) -> Floats:
            each = (
                link.inverse(own[part, None] + sums) @ shares for part in chunks(len(own), 1000)
            )
            return link(np.concatenate([np.empty(0), *each]))

        def all_parts(which: Ints) -> list[Part]:
            means = link.inverse(effect.values[which, None] + sums)
            pull = shares / link.deriv(means) * link.deriv(means @ shares)[:, None]
            (own,), (first, *levels) = effect.parts(which), self._linear_parts(rows, self.source)
            own, rest = own.times(pull.sum(axis=1)), self.part(pull @ (first.kernels + kernels))
            levels = [
                part._replace(kernels=pull @ part.kernels, bias=own.bias[:, :0]) for part in levels
            ]
            return [Part(own.source, own.kernels + rest.kernels, own.bias + rest.bias), *levels]

        return Estimate(averaged(effect.values), averaged(effect.centres), all_parts)

    @classmethod
    def by_method(cls, fit: AdditiveFit) -> dict[str, AdditiveEstimates]:
        """The classical method takes one variance, unless the study's design rules that out."""
        found = Covariance(fit)
        plain = found if fit.model.terms[0].problem.is_designed else Covariance(fit, is_plain=True)
        return {"corrected": cls(found, True), "classical": cls(plain, False)}

    @cached_property
    def source(self) -> Source:
        clusters = self.fit.sample.clusters
        return Source(self._propagate, None if clusters is None else np.unique(clusters))

    def _propagate(self, kernels: Floats) -> tuple[Floats, Floats]:
        loadings, df = self.covariance(kernels)
        clusters = self.covariance.clusters
        return loadings, np.maximum(df, tuning.LEAST_DF if clusters is None else least_df(clusters))

    def part(self, kernels: Floats) -> Part:
        leaked = -kernels @ self._leaks[0] if self.with_bias else kernels[:, :0]
        return Part(self.source, kernels, leaked)

    def _linear_parts(self, rows: Any, source: Source) -> list[Part]:
        fit = self.fit
        own, effects = fit.model.linear.split(rows)
        kernels = own @ fit.linear_kernels
        if (means := fit.equations.within.means) is None:
            return [self.part(kernels)._replace(source=source)]
        first = self.part(kernels - effects @ means @ fit.kernels)._replace(source=source)
        return [first, Part(self._levels, effects, kernels[:, :0])]

    @cached_property
    def _levels(self) -> Source:
        return Source(self._propagate_levels)

    def _propagate_levels(self, rows: Any) -> tuple[Any, Floats]:
        """Each absorbed level's own mean has an error too. Too few rows share it for a sandwich."""
        statistics = self.fit.statistics
        variance = statistics.scale / self.fit.working.unit / self.fit.equations.level_weights
        return rows * np.sqrt(variance), np.full(rows.shape[0], statistics.scale_df)

    def _locate(self, smooth: int, x: Floats) -> Points:
        return self.fit.smooths[smooth].problem.sample.sites.space.locate(x)

    @cached_property
    def _biases(self) -> list[Functions]:
        """Each smooth's, as it would be if the other terms were known."""
        found: list[Functions] = []
        for effect in self.fit.effects:
            own, shapes = effect.shapes.fit, effect.shapes
            bias = uncertainty(own, "corrected").bias
            found.append(interpolated(bias, shapes.knots, own.problem.sample.sites, 2))
        return found

    @cached_property
    def _leaks(self) -> tuple[Floats, list[slice], list[Floats]]:
        """What one smooth misses, the other terms try to make up. This gives the totals that the
        shocks add, (columns, shocks); each smooth's shocks; and the mean of its loadings.
        """
        fit, columns, weights = self.fit, self.fit.equations.within, self.fit.working.weights
        totals, levels = list[Floats](), list[Floats]()
        for k, (bias, effect) in enumerate(zip(self._biases, fit.effects)):
            term, binning = effect.term, effect.shapes.binning
            loadings = bias(binning.sites.space.points(binning.sites.points.values), ())
            missed = Block(binning.of_rows.take(term.outward), loadings, term.factor)
            shares = missed.by_cell(missed.scaled(fit.sample.weights))
            levels.append(shares @ loadings / shares.sum())
            crossed = columns.cross_with(replace(missed, table=loadings - levels[-1]), weights)
            totals.append(fit.equations.baseline.remainder(crossed, columns, weights))
            # The smooth itself can make up only for what lies along its unshrunk shapes.
            totals[-1][fit.model.shapes(k)] /= 1 + 100 * effect.shapes.penalty[:, None]
        ends = np.cumsum([0, *map(len, levels)]).tolist()
        if fit.unbounded.any() and self.covariance.is_sandwich:
            # Rows that are fitted with certainty have no residuals from which to measure an error.
            variances = fit.is_certain * fit.working.weights / fit.working.unit
            totals.append(columns.loadings(variances)(np.eye(len(columns))))
        return np.hstack(totals), list(map(slice, ends, ends[1:])), levels
