"""Noise that is independent between sites. It sets out what every noise model provides."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, Index, ramp
from loesskit.engine.space import Points
from loesskit.linear.binning import Binning
from loesskit.linear.sample import Sample
from loesskit.noise.sandwich import BinColumns, Rows, Sandwich
from loesskit.noise.variance import Variance

# Standard deviations within this ratio are reported as equal.
NOTABLE_RATIO = 1.5

# From the equivalent kernels of some estimates, (estimates, bins), to their loadings A, (estimates,
# shocks), and the degrees of freedom of each one's variance. The errors are A times independent
# shocks of variance one, so their covariance is A Aᵀ.
Propagation = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Residuals:
    """The `working` sample's residuals from a well-chosen curve, and what they say of single rows.

    Row i's error has the variance `variance` × (1/precision + `shared`), of which the second part
    is common to the rows of its site. Its precision is its weight, but with the survey factor
    raised to `power`. `influence` is that curve's g(z, z) at each bin.

    While the noise is being found, the arrays and `power` have a row for each response.
    """

    working: Sample
    binning: Binning
    values: Floats
    influence: Floats
    variance: Variance
    power: Any = 1.0
    shared: float = 0.0
    # The variance, if the family implies one that these residuals exceed.
    exceeded: float | None = None

    def __getitem__(self, k: Index | int) -> Residuals:
        """Those of some of the responses."""
        return replace(
            self,
            working=self.working[k],
            values=self.values[k],
            influence=self.influence[k],
            variance=Variance(self.variance.values[k], self.variance.df[k]),
            power=float(self.power[k, 0]) if isinstance(k, int) else self.power[k],
        )

    @cached_property
    def precision(self) -> Floats:
        return precision(self.working, self.power)

    @cached_property
    def leverage(self) -> Floats:
        """Each row's weight in its own fitted value, kept away from 1."""
        return np.clip(self.working.weights * self.influence[self.binning.of_rows], 0, 0.8)

    @cached_property
    def rows(self) -> Rows:
        """What a sandwich needs."""
        weights = self.working.weights
        return Rows(weights, self.values, self.leverage, np.square(weights) / self.precision)

    @cached_property
    def own_masses(self) -> Floats:
        """Σ w²/precision at each site: the variance of its total, per unit of `variance`."""
        working = self.working
        if working.survey is None and working.discount is None:
            return working.site_weights
        return working.sites.total(np.square(working.weights) / self.precision)

    @cached_property
    def relative_masses(self) -> Floats:
        """The same, with the shared effect."""
        if not self.shared:
            return self.own_masses
        return self.own_masses + self.site_shared * np.square(self.working.site_weights)

    @cached_property
    def site_shared(self) -> Floats:
        """`shared` at each site. A heap of rows, such as the zeros, may be many subjects.

        Then the effect varies inside it, which shows as more scatter than other ties have. That
        is so usual that it is assumed where the effect is too small to show.
        """
        working, spare = self.working, self.working.sites.row_counts - 1
        heap = ramp(1 - (tuning.HEAP * np.median(spare[spare > 0]) / np.maximum(spare, 1)) ** 2)
        apart = working.resid(working.site_totals / working.site_weights)
        squares = working.sites.total(self.precision * np.square(apart)).ravel()
        usual = (squares @ (heap == 0)) / (spare @ (heap == 0)) + 1e-300
        size = self.shared * float(self.precision.mean())
        common = 1 - ramp((squares / np.maximum(spare, 1) / usual - 1) / size)
        common *= ramp(np.array(size / tuning.TELLING_EFFECT - 1))
        return self.shared * (1 - heap * (1 - common))


def precision(sample: Sample, power: Floats | float) -> Floats:
    weights = sample.discounted(None).weights
    return weights if sample.survey is None else weights * sample.survey ** (power - 1)


@dataclass(frozen=True, eq=False)
class Noise:
    """Errors of unequal variance, of which tied rows may share a part."""

    residuals: Residuals

    # Whether the shocks are the same ones in every group of a grouped fit.
    crosses_groups = False
    # Whether each error follows on from the one before it in time.
    is_serial = False

    @cached_property
    def bin_masses(self) -> Floats:
        """The variance of each bin's total, as if its sites were independent."""
        residuals = self.residuals
        return residuals.variance.values * residuals.binning.bins.total(residuals.relative_masses)

    @cached_property
    def masses(self) -> Floats:
        """The variance of each site's total."""
        residuals = self.residuals
        return residuals.binning.spread(residuals.variance.values) * residuals.relative_masses

    @property
    def is_sandwich(self) -> bool:
        """Whether variances come from the residuals themselves, not from a model of them."""
        return self.residuals.working.survey is not None

    @property
    def is_dependent(self) -> bool:
        return self.residuals.shared > 0

    @property
    def is_notable(self) -> bool:
        """Whether the noise makes this fit differ much from a textbook one."""
        return self.is_dependent or self.residuals.exceeded is not None

    def effective_edf(self, edf: Floats) -> Floats:
        """How many independent errors' worth of noise a fit of each `edf` absorbs."""
        return edf * self._excess if self.is_sandwich else edf

    def propagation(self, binning: Binning) -> Propagation:
        """How the noise reaches estimates that are linear in the totals of these bins."""
        if self.is_sandwich:
            return self._with_shared(binning, self._sandwich(binning))
        own = binning is self.residuals.binning
        deviation = np.sqrt(self.bin_masses if own else binning.bins.total(self.masses))

        def propagate(kernels: Floats) -> tuple[Floats, Floats]:
            loadings = kernels * deviation
            return loadings, self._df(binning, loadings)

        return propagate

    def row_variance(self, at: Points, precision: Floats | float) -> Floats:
        """The variance of a new row's error."""
        residuals = self.residuals
        with np.errstate(divide="ignore"):  # No weight, no precision.
            relative = 1 / np.asarray(precision, float) + residuals.shared
        return np.exp(residuals.binning.carry(np.log(residuals.variance.values), at)) * relative

    def beside(self, compared: Sequence[Noise]) -> Noise:
        """This noise as it is measured for a comparison of groups, of which it is one."""
        return self

    def findings(self) -> Iterator[str]:
        """What sets this noise apart from independent errors of one variance, in plain words."""
        residuals = self.residuals
        variance, rows = residuals.variance.values, residuals.binning.sites.row_counts
        if residuals.exceeded:
            times = np.average(variance, weights=rows) / residuals.exceeded
            yield f"overdispersion ({times:.3g} times the variance that the family implies)"
        elif (ratio := np.sqrt(variance.max() / variance.min())) > NOTABLE_RATIO:
            yield f"unequal variance (the spread varies {ratio:.{1 if ratio < 10 else 0}f}-fold)"
        if residuals.shared:
            share = residuals.shared / (residuals.shared + np.mean(1 / residuals.precision))
            size = f"{share:.0%}" if share >= 0.01 else "under 1%"
            yield f"an effect shared by rows with the same x ({size} of the variance)"

    @cached_property
    def _excess(self) -> float:
        """How many times the modelled noise the weighted residuals show, and at least one.

        Where the weights depend on y, the heavy rows stray further than the model has it.
        """
        weights, resid, leverage, _ = self.residuals.rows
        seen = np.square(weights * resid) @ (1 / (1 - leverage))
        return max(float(seen / self.masses.sum()), 1)

    def _df(self, binning: Binning, loadings: Floats) -> Floats:
        """The harmonic mean of the variance function's freedom, where each estimate draws on it."""
        residuals = self.residuals
        inverse_df: Floats = 1 / residuals.variance.df
        if residuals.shared:
            part = 1 - residuals.binning.bins.mean(
                residuals.own_masses / residuals.relative_masses, residuals.relative_masses
            )
            inverse_df = inverse_df + np.square(part) / self._shared_df
        if binning is not residuals.binning:
            inverse_df = residuals.binning.carry(inverse_df, binning.sites.points)
        whole, drawn = np.array([np.ones(len(binning)), inverse_df]) @ np.square(loadings).T
        return 1 / (drawn / (whole + 1e-300) + 1e-12)

    @cached_property
    def _shared_df(self) -> float:
        """Only the differences between sites measure what their rows share."""
        residuals = self.residuals
        edf = residuals.influence @ residuals.binning.bins.total(residuals.working.site_weights)
        return max(len(residuals.binning.fine) - float(edf), 2)

    def _with_shared(self, binning: Binning, by_rows: Propagation) -> Propagation:
        """A sandwich of single rows lacks the covariances of tied rows, which this adds."""
        residuals, working = self.residuals, self.residuals.working
        if not residuals.shared:
            return by_rows
        pairs = np.square(working.site_weights) - working.sites.total(np.square(working.weights))
        variance = residuals.site_shared * residuals.binning.spread(residuals.variance.values)
        masses = binning.bins.total(variance * np.maximum(pairs, 0))

        def propagate(kernels: Floats) -> tuple[Floats, Floats]:
            (own, df), added = by_rows(kernels), kernels * np.sqrt(masses)
            first, second = np.square(own).sum(axis=1), np.square(added).sum(axis=1)
            part = second / (first + second + 1e-300)
            return np.hstack([own, added]), 1 / ((1 - part) ** 2 / df + part**2 / self._shared_df)

        return propagate

    def _sandwich(self, binning: Binning) -> Propagation:
        residuals, columns = self.residuals, BinColumns(binning.of_rows, len(binning))
        modelled = residuals.rows.expected * residuals.variance.values[residuals.binning.of_rows]
        return Sandwich(columns, residuals.rows, None, modelled, tuning.MODELLED_SHARE)
