"""Least squares. Its family and its curve set out what every other family provides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from loesskit.arrays import Floats, Ints, Mask
from loesskit.engine.protocol import LinearSmoother
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.families.links import Link
from loesskit.families.statistics import Statistics, Undiscounted
from loesskit.linear.fit import LinearFit
from loesskit.linear.freedom import Freedom, SmootherFreedom
from loesskit.linear.means import BinMeans
from loesskit.linear.sample import Sample

# From a value and a weight for each row, to the weighted mean of the values near each row.
LocalMean = Callable[[Floats, Floats], Floats]
# Ties and outliers are judged from about so many rows.
SURVEYED_ROWS = 4000


class Baseline:
    """What a fit holds besides its `columns`, which are an additive model's.

    In most families that is nothing: the intercept is the level, and each row counts by itself.
    """

    def variance(self, cross: Floats, columns: Any) -> Floats:
        """That of the columns' totals, given their weighted cross products Xᵀ W X."""
        return cross

    def information(self, variance: Floats, columns: Any) -> Floats:
        """The objective's curvature in the coefficients."""
        return variance

    def scores(self, columns: Any) -> Any:
        """What a sandwich adds up over the rows."""
        return columns

    def remainder(self, totals: Floats, columns: Any, weights: Floats) -> Floats:
        """Totals Xᵀ W B, less the part of B that the baseline makes up for."""
        return totals

    def unexplained(self, columns: Any, weights: Floats, which: Ints) -> Floats:
        """Some columns' scaled cross products, less the part that the baseline explains."""
        return np.eye(len(which))

    def unbounded(self, columns: Any, is_certain: Mask, covariance: Floats) -> Mask:
        """The linear coefficients that have no finite estimate."""
        return columns.separated(is_certain)


class Slopes(NamedTuple):
    """An objective's `value`, and by row its downhill slope and a curvature for Newton's method."""

    value: float
    scores: Floats
    weights: Floats
    baseline: Baseline = Baseline()


# A function of the fit at each row, on the link scale. Near its minimum it is about half the
# working sample's sum of squares.
Objective = Callable[[Floats], Slopes]


@dataclass(frozen=True)
class Family:
    """The Gaussian family. A subclass's fields are filled from the options of the same name."""

    name: ClassVar = "gaussian"
    link: ClassVar[Link] = Link()
    statistics: ClassVar[type[Statistics]] = Statistics
    # Whether the fit is on another scale than the response's.
    has_link: ClassVar = False
    # Whether the fit is one pass of the smoother, so that `linearise` changes nothing.
    is_linear: ClassVar = True
    # Whether `linearise` gives the same for tied rows as for their weighted mean.
    pools: ClassVar = True
    # Whether the loss is all but kinked, so that few rows decide a step of local scoring.
    is_kinked: ClassVar = False
    # Why a new observation has no interval, if it has none.
    no_new_rows: ClassVar = ""
    takes_exposure: ClassVar = False
    # Whether the mean is a probability.
    is_share: ClassVar = False
    # Whether the mean implies the variance, so that the size of the weights matters.
    has_own_scale: ClassVar = False
    # Whether a fit at a given size maximises a likelihood in each window, which is costly.
    fits_each_window: ClassVar = False

    # Words for the reports.
    loss_name: ClassVar = "RSS"
    scale_name: ClassVar = "Residual Standard Error"
    explained_name: ClassVar = "R-squared"
    residual_name: ClassVar = "Residual"
    # What stands for the noise's variance, if that is only the working response's.
    noise_name: ClassVar = ""
    comparison_name: ClassVar = "Difference in"
    gcv_name: ClassVar = ("GCV", "generalized cross-validation")

    @property
    def title(self) -> str:
        """What tells this family from any that estimates something else."""
        return self.name

    @property
    def label(self) -> str:
        """The family as the summary's settings list it."""
        return self.title

    def method(self, polynomial: str) -> str:
        """The method's name in a paper, given such as 'local quadratic'."""
        return f"{polynomial} regression"

    def cautions(self, rows: int) -> Iterator[str]:
        """What a reader should know of a fit to so many rows."""
        yield from ()

    def valid(self, y: Floats) -> tuple[Mask, str] | None:
        """Which responses the family accepts, and that demand in words; None accepts all."""
        return None

    def counts_weights(self, y: Floats) -> bool:
        """Whether weights are trials for this response, unless the caller says otherwise."""
        return False

    def standardised(self, sample: Sample) -> Sample:
        """The sample, with `y` brought to where the engine's sums lose no digits."""
        # Any typical value will do, and one of the data's own leaves a constant exactly zero.
        some = np.sort(sample.y[:: max(1, len(sample) // 500)])
        centre = float(some[len(some) // 2])
        return replace(sample, y=sample.y - centre, centre=centre)

    def responses(self, sample: Sample) -> Floats:
        """What is averaged in a window: (curves, rows)."""
        return sample.y[None]

    def error_rate(self, sample: Sample, wider: Estimates) -> float | None:
        """A classifier's leave-one-out error, from a fit with one more neighbour."""
        return None

    def check_criterion(self, criterion: str | None) -> None:
        """Refuse a criterion that cannot choose this family's window."""

    def fit(self, sample: Sample, smoother: LinearSmoother, start: Floats | None = None) -> Curve:
        """The curve under this smoother. The automatic search hands on its own as the `start`."""
        return Curve(self, sample, smoother)

    def start(self, sample: Sample, local_mean: LocalMean) -> Floats | None:
        """A rough curve at each row, on the link scale. None starts from least squares."""
        return None

    def winsorised(self, sample: Sample) -> Sample:
        """The sample for such a start from least squares, which wild outliers must not ruin."""
        low, high = np.quantile(surveyed(sample.y), [0.1, 0.9])
        return replace(sample, y=np.clip(sample.y, low - 3 * (high - low), high + 3 * (high - low)))

    def objective(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Objective:
        """What an additive fit minimises. Any scale in it is fixed from the rough fit `link`."""

        def squares(fit: Floats) -> Slopes:
            resid = sample.y - fit
            scores = sample.weights * resid
            return Slopes(float(scores @ resid) / 2, scores, sample.weights)

        return squares

    @property
    def passes(self) -> int:
        """How often that is set up afresh from the last minimum."""
        return 1

    def loss(self, y: Floats, link: Floats) -> Floats:
        """Each row's part in the deviance, at weight one."""
        return np.square(y - link)

    def llf(self, statistics: Statistics, y: Floats, mean: Floats, weights: Floats) -> float | None:
        """The log-likelihood, as statsmodels has it, of rows in the caller's units.

        A robust or a quantile fit has none.
        """
        if not self.is_linear:
            return None
        with np.errstate(divide="ignore"):  # A perfect fit has no bound.
            spread = np.log(2 * np.pi * np.mean(weights * np.square(y - mean)))
        return float(np.log(weights).sum() - len(y) * (spread + 1)) / 2

    def best_constant(self, sample: Sample) -> float:
        """The one value, on the link scale, that has the least loss."""
        return float(self.link(np.array(np.average(sample.y, weights=sample.weights))))

    def robustness(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Floats | None:
        """The share of its weight that each row keeps, if the family resists outliers."""
        return None

    def link_for(self, sample: Sample) -> Link:
        """The link, with any limits that this sample's response shows."""
        return self.link

    def at_limit(self, sample: Sample, link: Floats) -> float:
        """The share of the rows at which the fit is held at such a limit."""
        return 0.0

    def mean(self, sample: Sample, link: Floats) -> Floats:
        """From the link scale to the response's own units."""
        return sample.centre + sample.level * self.link_for(sample).inverse(link)

    def mean_slope(self, sample: Sample, link: Floats) -> Floats:
        """The derivative of `mean`."""
        return sample.level / self.link.deriv(self.link.inverse(link))

    def resolvable(self, link: Floats, weight: float) -> Floats:
        """The values, kept to where data of this total weight can tell one mean from another."""
        return link

    def moved(self, sample: Sample, fit: Floats, to: Floats) -> tuple[Floats, Floats]:
        """The rows' responses and weights as they would be if their means were `to`, not `fit`."""
        return sample.response - fit + to, self.prior_weights(sample)

    def prior_weights(self, sample: Sample) -> Floats:
        """Each row's weight or exposure, in the caller's units."""
        return sample.weights * sample.unit / sample.level**self.takes_exposure

    def linearise(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Sample:
        """The working response and weights, whose least squares improves on the curve `link`."""
        return sample

    def known_variance(self, sample: Sample, working: Sample, resid: Floats, edf: float) -> bool:
        """Whether the working response has the variance 1/weight that the family implies."""
        return False

    def reliability(self, working: Sample) -> Floats | None:
        """How much each squared residual says about the variance, from 0 to 1; None means 1."""
        return None

    def most_edf(self, sample: Sample) -> float:
        """The richest curve that a search may choose."""
        return len(sample) / 3

    def reach(self, sample: Sample, half: Floats) -> Floats:
        """How far a band goes below and above, (2, points), given its least-squares half-width."""
        return np.array([half, half])

    def mean_limits(self, means: BinMeans, level: float) -> Floats:
        """The limits for the plain means of some bins of rows: (2, bins)."""
        return means.mean + np.outer([-1, 1], means.half_width(level))


def surveyed(values: Floats) -> Floats:
    return values[:: 1 + len(values) // SURVEYED_ROWS]


@dataclass(eq=False)
class Curve:
    """One family's fit under one smoother. Arrays are by sorted row unless they say otherwise.

    Estimates are on the link scale. `error` is the distance from the exact fit, in sd(y), if
    surface="auto" chose to interpolate.
    """

    family: Family
    sample: Sample
    smoother: LinearSmoother
    error: float | None = None

    @cached_property
    def linear(self) -> LinearFit:
        """The linear fit whose residuals and variances stand for this curve's."""
        sample = self.sample
        return LinearFit(self.smoother, sample.weights, sample.y, sample.unit)

    @cached_property
    def freedom(self) -> Freedom:
        return SmootherFreedom(self.linear)

    @cached_property
    def statistics(self) -> Statistics:
        return self.family.statistics(self if self.sample.discount is None else Undiscounted(self))

    @property
    def link(self) -> Floats:
        return np.asarray(self.sample.sites.spread(self.estimates.values[0]))

    @property
    def estimates(self) -> Estimates:
        """The curve at the sites."""
        return self.linear.estimates

    @property
    def robustness(self) -> Floats | None:
        return None

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        return self.linear.predict(at, derivative, exact)

    def mean(self, values: Floats) -> Floats:
        return self.family.mean(self.sample, values)

    def resolvable(self, values: Floats) -> Floats:
        return values

    def _linear_fit(self, working: Sample) -> LinearFit:
        smoother = self.smoother.on(working.sites, working.site_weights)
        return LinearFit(smoother, working.weights, working.y, working.unit)
