"""Cox's proportional hazards: a family whose loss is the partial likelihood.

The link is the log hazard against the average row, so its mean over the rows is zero.
"""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from loesskit.arrays import Floats, Ints, Mask
from loesskit.errors import LoessError
from loesskit.families.gaussian import Baseline, Family, LocalMean, Objective, Slopes
from loesskit.families.likelihood import Counts
from loesskit.families.links import Link, Log
from loesskit.families.risk_sets import Hazard, RiskSets
from loesskit.families.statistics import LikelihoodStatistics
from loesskit.linear.sample import Sample

# A likelihood is flat if the log hazard ratio of a typical value has a greater variance than this.
FLAT = 1e6


@dataclass(frozen=True, eq=False, kw_only=True)
class Followed(Sample):
    """A sample whose `y` marks events, with each complete row's `times`: start, stop, stratum."""

    times: tuple[Floats, Floats, Ints]

    @cached_property
    def sets(self) -> RiskSets:
        start, stop, strata = (values[self.order] for values in self.times)
        return RiskSets(start, stop, strata, self.y > 0, self.weights)  # type: ignore[arg-type]


def hazard(sample: Any, link: Floats) -> Hazard:
    return Hazard(sample.sets, link)


@dataclass(frozen=True, eq=False)
class BaselineHazard(Baseline):
    """It takes the place of the intercept, and ties together the rows of each risk set.

    The fit then has no level of its own, so its objective adds half the square of `level` · link.
    """

    hazard: Hazard
    level: Floats

    def variance(self, cross: Floats, columns: Any) -> Floats:
        found = cross - self.hazard.shared(columns)
        found[0] = found[:, 0] = 0
        return found

    def information(self, variance: Floats, columns: Any) -> Floats:
        level = columns.totals(self.level)
        return variance + np.outer(level, level)

    def scores(self, columns: Any) -> Any:
        return columns.with_scores(self.hazard.residuals(columns), np.arange(len(columns)) > 0)

    def remainder(self, totals: Floats, columns: Any, weights: Floats) -> Floats:
        return totals - np.outer(columns.totals(weights) / weights.sum(), totals[0])

    def unexplained(self, columns: Any, weights: Floats, which: Ints) -> Floats:
        cross = columns.cross(weights)
        size = np.sqrt(cross.diagonal()[which])
        return self.variance(cross, columns)[np.ix_(which, which)] / size / size[:, None]

    def unbounded(self, columns: Any, is_certain: Mask, covariance: Floats) -> Mask:
        """Those along which the partial likelihood rises without end, and so is flat."""
        matrix = columns.linear.matrix
        typical = matrix.shape[0] / np.diff(matrix.indptr)
        return np.append(False, (covariance.diagonal()[: len(typical)] * typical**2 > FLAT)[1:])


class LogHazard(Log):
    on_scale = " on the log hazard scale"

    def scale_of(self, response: str) -> str:
        return "log hazard"


class CoxStatistics(LikelihoodStatistics):
    """The deviance is −2 times the partial log-likelihood, and the intercept is no parameter."""

    short_names: ClassVar = ("concordance", "explained")

    @cached_property
    def hazard(self) -> Hazard:
        return hazard(self.fit.sample, self.fit.link)

    @property
    def edf(self) -> float:
        return super().edf - 1

    @property
    def llf(self) -> float:
        return -self.deviance / 2

    @property
    def events(self) -> int:
        return len(self.hazard.sets.failed)

    @cached_property
    def concordance(self) -> float:
        return self.hazard.sets.concordance(self.fit.link)

    @property
    def rsquared(self) -> float:
        """The explained randomness of O'Quigley, Xu and Stare, which counts events and not rows."""
        family: Any = self.fit.family
        return -float(
            np.expm1((self.deviance - self.null_deviance) / family.events(self.fit.sample))
        )

    def mean_loss(self, link: Floats) -> float:
        sample = self.fit.sample
        # Tied or not, the log of each risk set's total is short of the log of the weights' unit.
        llf = hazard(sample, link).llf - np.log(sample.unit) * (sample.weights @ sample.y)
        return float(-2 * llf / sample.weights.sum())

    def misfit(self) -> dict[str, float]:
        return {"Concordance": self.concordance}

    def details(self) -> dict[str, float]:
        return {"Partial log-likelihood": self.llf, "AIC": 2 * (self.edf - self.llf)}

    @property
    def martingale(self) -> Floats:
        """Each row's events, less those that the fit expects of its follow-up."""
        return self.hazard.scores / self.fit.sample.weights

    @property
    def shown_resid(self) -> Floats:
        return self.martingale

    @property
    def left_out_resid(self) -> Floats:
        return self.martingale / (1 - self.pull)

    @property
    def _response_resid(self) -> Floats:
        return self.martingale


@dataclass(frozen=True, eq=False)
class Cox(Counts):
    """Given the baseline, the events are like Poisson counts. That serves the window search."""

    times: tuple[Floats, Floats, Ints] = field(repr=False)

    name: ClassVar = "cox"
    link: ClassVar[Link] = LogHazard()
    statistics: ClassVar = CoxStatistics
    no_new_rows: ClassVar = "A Cox model has no prediction interval. Use survival(newdata, times)."
    residual_name: ClassVar = "Martingale residual"
    explained_name: ClassVar = "Explained randomness"
    comparison_name: ClassVar = "Hazard ratio of"

    @property
    def label(self) -> str:
        return "Cox proportional hazards (Efron's ties)"

    def method(self, polynomial: str) -> str:
        return f"{polynomial} fits to the partial likelihood, with Efron's method for ties"

    def standardised(self, sample: Sample) -> Sample:
        if not sample.y.any():
            raise LoessError("None of the rows that count has the event, so there is no hazard.")
        return Followed(
            **{f.name: getattr(sample, f.name) for f in fields(sample)}, times=self.times
        )

    def start(self, sample: Sample, local_mean: LocalMean) -> Floats:
        return np.zeros(len(sample))

    def linearise(self, sample: Sample, link: Floats, local_mean: LocalMean | None) -> Sample:
        """A row's curvature is small if its event came early, which would skew the residuals. So
        for the search it is evened out, to what rows of that hazard have on average nearby.
        """
        now = hazard(sample, link)
        weights = own = np.maximum(now.curvature, 1e-9 * sample.weights)
        if local_mean:
            expected = now.risk / sample.weights * own.sum() / now.risk.sum()
            weights = sample.weights * (np.log1p(expected) + 1e-9)
            for _ in range(2):
                weights = weights * local_mean(own / weights, weights)
        return replace(sample, y=link + now.scores / weights, weights=weights)

    def objective(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Objective:
        # The likelihood is the same at any level. A square on the link's mean holds that at zero.
        level = sample.weights * np.sqrt(sample.weights @ sample.y) / sample.weights.sum()

        def partial_likelihood(fit: Floats) -> Slopes:
            now, off = hazard(sample, fit), float(level @ fit)
            weights = np.maximum(now.expected, 1e-15 * sample.weights)
            value, scores = off**2 / 2 - now.llf, now.scores - off * level
            return Slopes(value, scores, weights, BaselineHazard(now, level))

        return partial_likelihood

    def llf(self, statistics: Any, y: Floats, mean: Floats, weights: Floats) -> float:
        return float(statistics.llf)

    def best_constant(self, sample: Sample) -> float:
        return 0.0

    def dispersion(self, sample: Sample, working: Sample, resid: Floats, edf: float) -> float:
        return 1.0

    def reach(self, sample: Sample, half: Floats) -> Floats:
        return Family.reach(self, sample, half)

    def moved(self, sample: Sample, fit: Floats, to: Floats) -> tuple[Floats, Floats]:
        """Observed over expected."""
        expected = self.linearise(sample, np.log(fit), None).weights
        return sample.y * sample.weights / expected * to, expected * sample.unit / to
