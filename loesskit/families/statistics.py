"""The figures that describe a fit, whether it is one smooth or a sum of terms.

Each family names its class. Arrays are by sorted row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from loesskit.arrays import Floats
from loesskit.errors import LoessError
from loesskit.linear.criteria import FULL_LEVERAGE, DevianceScores
from loesskit.linear.fit import Linearised
from loesskit.linear.freedom import Freedom
from loesskit.linear.sample import Sample

if TYPE_CHECKING:
    from loesskit.families.gaussian import Family

# A quantile has left a limit of the response if it is so many standard errors clear of it.
FLAT_ERRORS = 2


class Solved(Protocol):
    """What the statistics need of a fit."""

    @property
    def family(self) -> Family: ...

    @property
    def sample(self) -> Sample: ...

    @property
    def link(self) -> Floats:
        """The fit at each row, on the link scale."""

    @property
    def linear(self) -> Linearised:
        """The least-squares fit whose residuals and leverages stand for this one's."""

    @property
    def freedom(self) -> Freedom: ...

    @property
    def robustness(self) -> Floats | None:
        """The share of its weight that each row kept, if the fit resists outliers."""

    def resolvable(self, values: Floats) -> Floats:
        """Values on the link scale, kept to where the data can tell one mean from another."""


class Undiscounted(Linearised):
    """A fit that discounted its tied rows, as the statistics see it: at the caller's weights."""

    def __init__(self, fit: Solved) -> None:
        self.family, self.sample, self.link = fit.family, fit.sample.discounted(None), fit.link
        self.freedom, self.robustness, self.resolvable = fit.freedom, fit.robustness, fit.resolvable
        self.linear, self.fitted = self, fit.linear
        self.response, self.unit = fit.linear.response, fit.linear.unit
        self.weights = fit.linear.weights * (self.sample.weights / fit.sample.weights)

    @property
    def resid(self) -> Floats:
        return self.fitted.resid

    @property
    def leverage(self) -> Floats:
        return self.fitted.leverage


@dataclass(frozen=True, eq=False)
class Statistics:
    """Those of least squares."""

    fit: Solved

    # Whether the criteria are on the scale of the loss, and so worth showing.
    shows_criteria: ClassVar = True
    # What a table of groups calls the first figures of `misfit`, and `rsquared`.
    short_names: ClassVar[tuple[str, ...]] = ("sigma", "R-squared")
    # The properties of its own that a summary's numbers include.
    extras: ClassVar[tuple[str, ...]] = ()

    @property
    def edf(self) -> float:
        return self.fit.linear.edf

    @property
    def leverage(self) -> Floats:
        return self.fit.linear.leverage

    @property
    def df_resid(self) -> float:
        return float(self.fit.freedom.df_resid)

    @property
    def scores(self) -> Any:
        """The criteria `gcv`, `aicc` and `loocv`, with the `edf` and `loss` behind them."""
        return self.fit.linear.scores

    @property
    def ssr(self) -> float:
        return self.fit.linear.loss

    @property
    def deviance(self) -> float:
        return self.ssr

    @cached_property
    def null_deviance(self) -> float:
        linear = self.fit.linear
        centred = linear.response - np.average(linear.response, weights=linear.weights)
        return linear.unit * float(linear.weights @ np.square(centred))

    @property
    def rsquared(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance else 1.0

    @property
    def scale(self) -> float:
        """The variance of an error of weight one, or NaN if the fit leaves nothing to tell it."""
        delta1 = self.fit.freedom.delta1
        return self.fit.linear.loss / delta1 if delta1 else np.nan

    @property
    def scale_df(self) -> float:
        """The degrees of freedom of `scale`."""
        return self.df_resid

    @property
    def pearson(self) -> Floats:
        """Residuals, scaled so that their errors all have the variance `scale`."""
        sample = self.fit.sample
        return np.sqrt(sample.unit * sample.weights) * self._resid

    @property
    def shown_resid(self) -> Floats:
        """The residuals that a summary lists: in y's own units, at the mean weight."""
        return self.pearson / np.sqrt(self._mean_weight)

    @property
    def link_resid(self) -> Floats:
        """The residuals on the link scale. Those of a robust fit still show its outliers."""
        return self._resid

    def resid_sd(self, exposure: Floats | float = 1.0) -> float:
        """The typical distance from a row of the mean weight to the fit, in y's own units."""
        return float(np.sqrt(self.scale / self._mean_weight))

    @property
    def pull(self) -> Floats:
        """Each row's weight in its own fitted value, and NaN where it alone decides that."""
        leverage, kept = self.leverage, self.fit.robustness
        return np.where(leverage < FULL_LEVERAGE, leverage * (1 if kept is None else kept), np.nan)

    @property
    def left_out_resid(self) -> Floats:
        """Each row's residual from the fit without it."""
        return self._resid / (1 - self.pull)

    def mean_loss(self, link: Floats) -> float:
        """The loss per unit of weight, if the fit had these values."""
        sample = self.fit.sample
        return float(np.average(self.fit.family.loss(sample.y, link), weights=sample.weights))

    def misfit(self) -> dict[str, float]:
        """The figures by which a report says how far the rows lie from the fit."""
        return {self.fit.family.scale_name: self.resid_sd()}

    def details(self) -> dict[str, float]:
        """Those that only a full summary adds."""
        return {self.fit.family.explained_name: self.rsquared}

    @cached_property
    def at_limit(self) -> float:
        """The share of the rows at which the fit is held at a limit of the response."""
        return self.fit.family.at_limit(self.fit.sample, self.fit.link)

    @property
    def is_flat(self) -> bool:
        """Whether the data give no reason to think that the fit ever leaves such a limit."""
        return False

    @property
    def has_freedom(self) -> bool:
        """Whether any residual is left to measure the noise by."""
        # δ₁ is costly, and it is positive whenever the edf fall well short of the rows.
        return self.edf < len(self.fit.sample) - 1 or not np.isnan(self.scale)

    def require_freedom(self, purpose: str) -> None:
        if not self.has_freedom:
            raise LoessError(
                f"{purpose} cannot be given: the fit passes through all {len(self.fit.sample):,} "
                "rows, which leaves no residual degrees of freedom to measure the noise. Use a "
                "wider window or a lower degree."
            )

    @property
    def _resid(self) -> Floats:
        return self.fit.sample.y - self.fit.link

    @property
    def _mean_weight(self) -> float:
        return self.fit.sample.total_weight / len(self.fit.sample)


class OtherLoss(Statistics):
    """Those of a family that minimises something other than the squared residuals."""

    @cached_property
    def ssr(self) -> float:
        mean = np.average(np.square(self._response_resid), weights=self.fit.sample.weights)
        return self._total_weight * float(mean)

    @cached_property
    def deviance(self) -> float:
        return max(self.fit.sample.total_weight * self.mean_loss(self.fit.link), 0.0)

    @cached_property
    def null_deviance(self) -> float:
        sample = self.fit.sample
        if not np.ptp(sample.y):
            return 0.0
        level = np.full(len(sample), self.fit.family.best_constant(sample))
        return sample.total_weight * self.mean_loss(level)

    def resid_sd(self, exposure: Floats | float = 1.0) -> float:
        sample, left = self.fit.sample, self.fit.freedom.delta1
        squares = np.square(self._response_resid * exposure)
        mean = np.average(squares, weights=sample.weights / exposure)
        return float(np.sqrt(mean * len(sample) / left)) if left else np.nan

    @property
    def _response_resid(self) -> Floats:
        return self.fit.sample.response - self.fit.family.mean(self.fit.sample, self.fit.link)

    @property
    def _total_weight(self) -> float:
        """That in the caller's units, before a count was scaled."""
        sample = self.fit.sample
        return sample.total_weight / (sample.level if self.fit.family.takes_exposure else 1)


class QuantileStatistics(OtherLoss):
    """The deviance is the check loss. The scale and the criteria are the working response's."""

    shows_criteria: ClassVar = False
    short_names: ClassVar = ("below", "check loss", "explained")
    extras: ClassVar = ("share_below", "check_loss")

    @property
    def share_below(self) -> float:
        return float(np.average(self._response_resid < 0, weights=self.fit.sample.weights))

    @property
    def left_out_resid(self) -> Floats:
        return self._resid + self.fit.linear.resid * self.pull / (1 - self.pull)

    def mean_loss(self, link: Floats) -> float:
        return super().mean_loss(self.fit.family.link_for(self.fit.sample).inverse(link))

    @property
    def _resid(self) -> Floats:
        return self._response_resid

    @property
    def is_flat(self) -> bool:
        """Where the fit leaves its limit, the share of rows that do so must clearly require it."""
        if not self.at_limit:
            return False
        family: Any = self.fit.family
        sample, held = self.fit.sample, family.link_for(self.fit.sample)
        fit = held.inverse(self.fit.link)
        for limit, share in ((held.low, family.quantile), (held.high, 1 - family.quantile)):
            weights = sample.weights * (fit != limit)
            excess = weights @ (share - (sample.y == limit))
            error = np.sqrt(share * (1 - share) * (weights @ weights))
            if np.any(fit == limit) and excess <= FLAT_ERRORS * error:
                return True
        return False

    @property
    def check_loss(self) -> float:
        return self.deviance / self.fit.sample.total_weight

    def misfit(self) -> dict[str, float]:
        return {
            "Share of Rows Below the Curve": self.share_below,
            "Mean Check Loss": self.check_loss,
        }


class LikelihoodStatistics(OtherLoss):
    """The scale is the dispersion, and R² is the share of the deviance that is explained."""

    short_names: ClassVar = ("deviance", "explained")

    @cached_property
    def scores(self) -> DevianceScores:
        sample, known = self.fit.sample, self.scale if self.fit.family.has_own_scale else None
        loocv = max(self.mean_loss(self._left_out), 0.0) * sample.total_weight / self._total_weight
        whole = self.leverage.max() > FULL_LEVERAGE
        return DevianceScores(
            self.deviance, len(sample), self.edf, known, np.inf if whole else loocv
        )

    @cached_property
    def scale(self) -> float:
        family: Any = self.fit.family
        return family.dispersion(self.fit.sample, self._working, self._resid, self.edf)

    @property
    def scale_df(self) -> float:
        return np.inf if self.scale == 1 else max(1.0, len(self.fit.sample) - self.edf)

    @property
    def pearson(self) -> Floats:
        return np.sqrt(self.fit.sample.unit * self._working.weights) * self._resid

    @property
    def shown_resid(self) -> Floats:
        return self.pearson

    @property
    def left_out_resid(self) -> Floats:
        sample = self.fit.sample
        resid = sample.response - self.fit.family.mean(sample, self._left_out)
        return np.where(np.isnan(self.pull), np.nan, resid)

    def misfit(self) -> dict[str, float]:
        return {"Residual Deviance": self.deviance}

    def details(self) -> dict[str, float]:
        dispersion = f"Dispersion ({'fixed' if np.isinf(self.scale_df) else 'estimated'})"
        return {"Null deviance": self.null_deviance, dispersion: self.scale} | super().details()

    @cached_property
    def _link(self) -> Floats:
        return self.fit.resolvable(self.fit.link)

    @cached_property
    def _working(self) -> Sample:
        family: Any = self.fit.family
        return family.linearise(self.fit.sample, self._link, None)

    @property
    def _resid(self) -> Floats:
        return self._working.y - self._link

    @property
    def _left_out(self) -> Floats:
        """The linear predictor at each row without that row, by one step of Fisher scoring."""
        leverage = np.minimum(self.leverage, FULL_LEVERAGE)
        return self.fit.link - leverage / (1 - leverage) * self._resid
