"""The noise in an additive fit's totals, from the models that serve one smooth."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loesskit.additive.columns import Columns, RowScores, root
from loesskit.additive.fit import AdditiveFit
from loesskit.additive.terms import positions
from loesskit.arrays import Floats, Ints, Recomputed
from loesskit.linear.binning import Binning
from loesskit.noise import Noise, Propagation
from loesskit.noise.independent import precision
from loesskit.noise.sandwich import Rows, Sandwich, sandwich


@dataclass(frozen=True, eq=False)
class Covariance(Recomputed):
    """Called with kernels, it gives their loadings and df.

    If it `is_plain`, errors are independent, with the fit's scale over their weight as variance.
    """

    fit: AdditiveFit
    is_plain: bool = False

    def __call__(self, kernels: Floats) -> tuple[Floats, Floats]:
        loadings, df = self._base(kernels)
        if not self.along:
            return loadings, df
        # The part of the variance that is due to dependence has fewer df than the rows' own part.
        factor, shared_df = self._dependent
        whole = kernels @ factor
        own, total = (np.einsum("qs,qs->q", rows, rows) for rows in (loadings, whole))
        share = np.minimum(self._own_share * own / (total + 1e-300), 1)
        return whole, 1 / (share / df + (1 - share) / shared_df + 1e-12)

    @cached_property
    def noises(self) -> list[Noise]:
        """What each smooth's partial residuals show."""
        return [own.pilot.choice.noise for own in self.fit.smooths]

    @cached_property
    def clusters(self) -> Ints | None:
        """The caller's; or blocks of whole cycles, if a series has no trend to be serial along."""
        if self.fit.sample.clusters is not None or self.is_plain:
            return self.fit.sample.clusters
        if self._serial is None or (blocks := self._blocks(self._serial)) is None:
            return None
        term = self.fit.model.terms[self._serial]
        if term.own.turns is None or term.problem.turns is None or term.factor is None:
            return blocks[term.outward]
        # The rows of other levels join the block that is nearest in time.
        order, places = np.argsort(term.own.turns), positions(term.problem.sample.order)
        turns = term.problem.turns[places[self.fit.sample.order]]
        return np.rint(np.interp(turns, term.own.turns[order], blocks[order])).astype(np.intp)

    @cached_property
    def along(self) -> list[int]:
        """The smooths along which rows depend on each other, by a model and not by clusters."""
        if self.is_plain or self.clusters is not None:
            return []
        return [k for k in self._counted if self.noises[k].is_dependent]

    @cached_property
    def is_sandwich(self) -> bool:
        fit = self.fit
        if self.is_plain:
            return False
        is_known = fit.family.has_own_scale and fit.statistics.scale == 1
        return not is_known or fit.sample.survey is not None or self.clusters is not None

    @cached_property
    def findings(self) -> list[str]:
        if self.fit.sample.clusters is not None:
            return list(self.noises[0].findings())
        return [
            f"{' and '.join(found)} along {self.fit.model.terms[k].name}"
            for k in self._counted
            if (found := list(self.noises[k].findings()))
        ]

    @cached_property
    def _counted(self) -> list[int]:
        """The smooths whose noise counts. Each level of the serial one is a series of its own."""
        terms = self.fit.model.terms
        series = terms[self._serial or 0].problem
        return [k for k, t in enumerate(terms) if t.problem is series or not self._is_serial[k]]

    @cached_property
    def _is_serial(self) -> list[bool]:
        return [noise.is_serial for noise in self.noises]

    @cached_property
    def _serial(self) -> int | None:
        """The one smooth whose serial model is used, since rows are serial in only one order."""

        def priority(k: int) -> tuple[bool, bool, bool, int]:
            problem = self.fit.model.terms[k].problem
            is_said, is_modelled = problem.settings.errors == "serial", self._blocks(k) is None
            return is_modelled, is_said, problem.is_series, len(problem.sample.sites)

        return max(np.flatnonzero(self._is_serial).tolist(), key=priority, default=None)

    def _blocks(self, smooth: int) -> Ints | None:
        return self.noises[smooth].residuals.working.clusters

    @cached_property
    def _base(self) -> Propagation:
        fit, columns = self.fit, self.fit.equations.within
        if not self.is_sandwich:
            factor = root(fit.equations.variance * (fit.statistics.scale / fit.working.unit))
            return lambda kernels: (
                kernels @ factor,
                np.full(len(kernels), fit.statistics.scale_df),
            )
        free = fit.model.chosen.free
        hat = np.zeros((len(free), free.sum()))
        hat[free] = root(fit.hat[np.ix_(free, free)])
        return self.of_scores(fit.equations.baseline.scores(columns), hat)

    def of_scores(self, scores: Columns | RowScores, hat: Floats | None = None) -> Propagation:
        """The sandwich for the totals of these scores, under the study's design."""
        if self.clusters is None:
            return Sandwich(scores, self._rows, hat, self._modelled(self._rows))
        return sandwich(scores, self._rows, hat, self.clusters, self.fit.sample)

    @cached_property
    def _rows(self) -> Rows:
        linear, working = self.fit.linear, self.fit.working
        expected = working.weights
        if working.survey is not None:
            power = float(np.mean([noise.residuals.power for noise in self.noises]))
            expected = np.square(linear.weights) / precision(working, power)
        return Rows(linear.weights, linear.resid, linear.leverage, expected)

    def _modelled(self, rows: Rows) -> Floats:
        """The variance of each weighted error, as the product of its changes along the smooths."""
        squares = np.square(rows.weights * rows.resid)
        found, typical = rows.expected.copy(), squares.sum() / rows.expected.sum() + 1e-290
        for noise, term in zip(self.noises, self.fit.model.terms):
            # Levels may differ in their variance, so they are all measured against one.
            ratios = np.clip(noise.residuals.variance.values, 1e-6 * typical, 1e6 * typical)
            ratios = (ratios / typical).take(noise.residuals.binning.of_rows.take(term.outward))
            found *= ratios if term.factor is None else np.where(term.factor, ratios, 1)
        return found * (squares.sum() / (found @ (1 - rows.leverage) + 1e-300))

    @cached_property
    def _own_share(self) -> float:
        """The share of a row's variance that it has in common with no tied row."""
        if self.fit.sample.survey is not None:  # Its noise models add only the covariances.
            return 1.0
        each, rows = (self.noises[k].residuals for k in self.along), len(self.fit.sample)
        return 1 / (1 + sum(own.shared * float(own.precision.sum()) / rows for own in each))

    @cached_property
    def _dependent(self) -> tuple[Floats, float]:
        """Loadings for the totals, and the df of their part that is due to dependence.

        Each smooth's noise model adds what its sites' totals have beyond independent rows'.
        """
        fit, columns = self.fit, self.fit.equations.within
        own = self._base(np.eye(len(columns)))[0]
        covariance, least = self._own_share * own @ own.T, np.inf
        for k in self.along:
            residuals, term = self.noises[k].residuals, fit.model.terms[k]
            working = residuals.working
            sites = Binning.of(working)
            totals = columns.grouped(sites.of_rows[term.outward], term.scaled(fit.working.weights))
            means = totals.T / working.site_weights
            loadings, df = self.noises[k].propagation(sites)(means)
            alone = Noise(replace(residuals, shared=0.0)).propagation(sites)(means)[0]
            # That smooth's residuals are short of the noise which the other terms have absorbed.
            shortfall = (
                (1 - (1 + fit.smooth_edf[k]) / len(working))
                * len(fit.sample)
                / fit.statistics.df_resid
            )
            covariance += shortfall * (loadings @ loadings.T - alone @ alone.T)
            least = min(least, 1 / float(np.mean(1 / df[fit.model.waves(k)])))
        return root(covariance), least
