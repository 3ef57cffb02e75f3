"""Least squares. Its family and its curve set out what every other family provides."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from loesskit.arrays import Floats, Mask
from loesskit.engine.protocol import LinearSmoother
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.errors import LoessError
from loesskit.families.links import Link
from loesskit.linear.criteria import FULL_LEVERAGE
from loesskit.linear.fit import LinearFit
from loesskit.linear.freedom import Freedom
from loesskit.linear.sample import Sample

# From a value and a weight for each row, to the weighted mean of the values near each row.
LocalMean = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Family:
    """The Gaussian family. A subclass's fields are filled from the options of the same name."""

    name: ClassVar = "gaussian"
    link: ClassVar[Link] = Link()
    # Whether the fit is one pass of the smoother, so that `linearise` changes nothing.
    is_linear: ClassVar = True
    # Whether `linearise` gives the same for tied rows as for their weighted mean.
    pools: ClassVar = True
    # Whether the loss is all but kinked, so that few rows decide a step of local scoring.
    is_kinked: ClassVar = False
    # Whether the spread of a new observation around the curve can be stated.
    predicts_rows: ClassVar = True
    takes_exposure: ClassVar = False
    # Whether the mean implies the variance, so that the size of the weights matters.
    has_own_scale: ClassVar = False
    # Whether a fit at a given size maximises a likelihood in each window, which is costly.
    fits_each_window: ClassVar = False

    # Words for the reports.
    loss_name: ClassVar = "RSS"
    scale_name: ClassVar = "Residual Standard Error"
    explained_name: ClassVar = "R-squared"
    residual_name: ClassVar = "Residual"
    gcv_name: ClassVar = ("GCV", "generalized cross-validation")

    @property
    def label(self) -> str:
        """The family as the summary's settings list it."""
        return self.name

    def method(self, polynomial: str) -> str:
        """The method's name in a paper, given such as 'local quadratic'."""
        return f"{polynomial} regression"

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

    def fit(self, sample: Sample, smoother: LinearSmoother, start: Floats | None = None) -> "Curve":
        """The curve under this smoother. The automatic search hands on its own as the `start`."""
        return Curve(self, sample, smoother)

    def start(self, sample: Sample, local_mean: LocalMean) -> Floats | None:
        """A rough curve at each row, on the link scale. None starts from least squares."""
        return None

    def tamed(self, sample: Sample) -> Sample:
        """The sample for such a start from least squares, which outliers must not ruin."""
        return sample

    def linearise(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Sample:
        """The working response and weights, whose least squares improves on the curve `link`."""
        return sample

    def known_variance(self, sample: Sample, working: Sample, resid: Floats, edf: float) -> bool:
        """Whether the working response has the variance 1/weight that the family implies."""
        return False

    def credence(self, working: Sample) -> Floats | None:
        """How much each squared residual says about the variance, from 0 to 1; None means 1."""
        return None

    def most_edf(self, sample: Sample) -> float:
        """The richest curve that a search may choose."""
        return len(sample) / 3

    def limits(self, sample: Sample, fit: Floats, linearised: Floats, half: Floats) -> Floats:
        """A band's (2, points) limits on the link scale, given its half-width in least squares.

        `linearised` is the least-squares estimate from the working response, which is near `fit`.
        """
        return np.array([fit - half, fit + half])


@dataclass(eq=False)
class Curve:
    """One family's fit under one smoother. Arrays are by sorted row unless they say otherwise.

    Estimates are on the link scale, and `mean` takes them to the response's. `error` is the
    distance from the exact fit, in sd(y), if surface="auto" chose to interpolate.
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
        return Freedom(self.linear)

    @property
    def estimates(self) -> Estimates:
        """The curve at the sites."""
        return self.linear.estimates

    @property
    def robustness(self) -> Floats | None:
        """The share of its weight that each row kept, if the fit resists outliers."""
        return None

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        return self.linear.predict(at, derivative, exact)

    def mean(self, values: Floats) -> Floats:
        return values + self.sample.centre

    def mean_slope(self, values: Floats) -> Floats | float:
        """The derivative of `mean`."""
        return 1.0

    def resolvable(self, values: Floats) -> Floats:
        """The values, kept to where the data can tell one mean from another."""
        return values

    @property
    def scores(self) -> Any:
        """The criteria `gcv`, `aicc` and `loocv`, with the `edf` and `loss` behind them."""
        return self.linear.scores

    @property
    def ssr(self) -> float:
        return self.linear.scores.loss

    @property
    def deviance(self) -> float:
        return self.ssr

    @cached_property
    def null_deviance(self) -> float:
        linear = self.linear
        centred = linear.response - np.average(linear.response, weights=linear.weights)
        return linear.unit * float(linear.weights @ np.square(centred))

    @property
    def rsquared(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance else 1.0

    @property
    def scale(self) -> float:
        """The variance of an error of weight one, or NaN if the fit leaves nothing to tell it."""
        return self.ssr / self.freedom.delta1 if self.freedom.delta1 else np.nan

    @property
    def scale_df(self) -> float:
        """The degrees of freedom of `scale`."""
        return self.freedom.df_resid

    @property
    def pearson(self) -> Floats:
        """Residuals, scaled so that their errors all have the variance `scale`."""
        sample = self.sample
        return np.sqrt(sample.unit * sample.weights) * sample.resid(self.estimates.values[0])

    @property
    def pull(self) -> Floats:
        """Each row's weight in its own fitted value, and NaN where it alone decides that."""
        leverage, kept = self.linear.leverage, self.robustness
        return np.where(leverage < FULL_LEVERAGE, leverage * (1 if kept is None else kept), np.nan)

    @property
    def left_out_resid(self) -> Floats:
        """Each row's residual from the fit without it."""
        return self.sample.resid(self.estimates.values[0]) / (1 - self.pull)

    def mean_loss(self, by_site: Floats) -> float:
        """The loss per unit of weight, if the curve had these values."""
        squares = np.square(self.sample.resid(by_site))
        return float(np.average(squares, weights=self.sample.weights))

    @property
    def has_freedom(self) -> bool:
        """Whether any residual is left to measure the noise by."""
        # δ₁ is costly, and it is positive whenever the edf fall well short of the rows.
        return self.linear.edf < len(self.sample) - 1 or not np.isnan(self.scale)

    def require_freedom(self, purpose: str) -> None:
        if not self.has_freedom:
            raise LoessError(
                f"{purpose} cannot be given: the fit passes through all {len(self.sample):,} "
                "rows, which leaves no residual degrees of freedom to measure the noise. Use a "
                "wider window or a lower degree."
            )
