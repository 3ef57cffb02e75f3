"""The likelihood families, for binary, count and positive responses."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import scipy

from loesskit.arrays import Floats, Mask
from loesskit.engine.likelihood import LINK_LIMIT
from loesskit.engine.protocol import LinearSmoother
from loesskit.families.gaussian import Curve, Family, LocalMean, Objective, Slopes
from loesskit.families.likelihood_curves import LikelihoodCurve, ScoredCurve
from loesskit.families.links import Link, Log, Logit
from loesskit.families.statistics import LikelihoodStatistics, Statistics
from loesskit.linear.criteria import NO_FREEDOM, ROUNDING
from loesskit.linear.means import BinMeans
from loesskit.linear.sample import Sample

# A row that expects this many events has a squared residual as telling as a Gaussian row's.
AMPLE_COUNT = 5
# With fewer events than this to a parameter, the deviance rewards a spike at each of them.
EVENTS_PER_DEGREE = 8
# From this mean on, a count is as good as continuous.
LARGE_COUNT = 1e6


@dataclass(frozen=True)
class Likelihood(Family):
    """A generalised linear model with a log link, whose dispersion must be estimated."""

    link: ClassVar[Link] = Log()
    is_linear: ClassVar = False
    statistics: ClassVar = LikelihoodStatistics
    has_link: ClassVar = True
    fits_each_window: ClassVar = True
    loss_name: ClassVar = "Deviance"
    explained_name: ClassVar = "Deviance explained"
    residual_name: ClassVar = "Pearson residual"
    comparison_name: ClassVar = "Ratio of"

    def variance(self, mean: Floats) -> Floats:
        """The variance of a response of weight one, up to the dispersion."""
        raise NotImplementedError

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        """Each row's deviance at weight one."""
        raise NotImplementedError

    def row_quantile(self, share: Floats, mean: Floats, variance: Floats, seen: Floats) -> Floats:
        """That of a new row with these moments, given the responses `seen`: here a gamma's."""
        from scipy.special import gammaincinv

        variance = np.maximum(variance, np.square(ROUNDING * mean))
        return gammaincinv(mean * mean / variance, share) * variance / mean

    @property
    def label(self) -> str:
        return f"{self.name} ({self.link.name} link)"

    def method(self, polynomial: str) -> str:
        name = self.name.replace("poisson", "Poisson")
        return f"{polynomial} likelihood with a {name} family and {self.link.name} link"

    def standardised(self, sample: Sample) -> Sample:
        """Under a log link the response is scaled to mean one, whatever its units."""
        level = float(np.average(sample.y, weights=sample.weights)) or 0.5 / sample.total_weight
        return replace(sample, y=sample.y / level, level=level)

    def fit(self, sample: Sample, smoother: LinearSmoother, start: Floats | None = None) -> Curve:
        if start is None:
            return LikelihoodCurve(self, sample, smoother)
        return ScoredCurve(self, sample, smoother, start=start)

    def start(self, sample: Sample, local_mean: LocalMean) -> Floats:
        nearby = local_mean(sample.y, sample.weights)
        return self.link(0.9 * nearby + 0.1 * self.overall(sample))

    def linearise(self, sample: Sample, link: Floats, local_mean: LocalMean | None) -> Sample:
        """One step of Fisher scoring. Near certainty the weight has a floor, which damps it."""
        link = np.clip(link, -LINK_LIMIT, LINK_LIMIT)
        floored = self.link.inverse(self.resolvable(link, sample.total_weight))
        slope = self.link.deriv(floored)
        weights = sample.weights / (slope * slope * self.variance(floored))
        return replace(
            sample, y=link + (sample.y - self.link.inverse(link)) * slope, weights=weights
        )

    def objective(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Objective:
        def half_deviance(fit: Floats) -> Slopes:
            mean = self.link.inverse(fit)
            slope = self.link.deriv(mean)
            weights = sample.weights / (slope * slope * self.variance(mean))
            value = float(sample.weights @ self.deviance(sample.y, mean)) / 2
            return Slopes(value, weights * (sample.y - mean) * slope, weights)

        return half_deviance

    def loss(self, y: Floats, link: Floats) -> Floats:
        return self.deviance(y, self.link.inverse(link))

    def moved(self, sample: Sample, fit: Floats, to: Floats) -> tuple[Floats, Floats]:
        """Observed over expected, which is never negative."""
        exposed = (fit / to) ** self.takes_exposure
        return sample.response * to / fit, self.prior_weights(sample) * exposed

    def mean_limits(self, means: BinMeans, level: float) -> Floats:
        return means.mean * np.exp(np.outer([-1, 1], means.half_width(level)) / means.mean)

    def overall(self, sample: Sample) -> float:
        """A mean for the whole sample that lies strictly inside the family's range."""
        return 1.0

    def resolvable(self, link: Floats, weight: float) -> Floats:
        return np.clip(link, -LINK_LIMIT, LINK_LIMIT)

    def dispersion(self, sample: Sample, working: Sample, resid: Floats, edf: float) -> float:
        """Pearson's estimate, from the working response's residuals."""
        left, squares = len(sample) - edf, working.unit * working.weights * np.square(resid)
        return float(squares.sum()) / left if left > NO_FREEDOM else np.nan


@dataclass(frozen=True)
class Counts(Likelihood):
    """A family of events, whose dispersion is 1 unless the data clearly show more."""

    has_own_scale: ClassVar = True
    gcv_name: ClassVar = ("deviance + 2 edf", "the deviance plus twice the edf (AIC)")

    def standardised(self, sample: Sample) -> Sample:
        """Counts keep their size, since it tells their variance."""
        return sample

    def events(self, sample: Sample) -> float:
        return sample.unit * float(sample.weights @ sample.y)

    def resolvable(self, link: Floats, weight: float) -> Floats:
        """No nearer to certainty than half an event."""
        return np.clip(link, self._least(weight), LINK_LIMIT)

    def reliability(self, working: Sample) -> Floats:
        """One event where few were expected has a huge residual, and says little."""
        return np.minimum(working.unit * working.weights / AMPLE_COUNT, 1)

    def dispersion(self, sample: Sample, working: Sample, resid: Floats, edf: float) -> float:
        if (left := len(sample) - edf) <= NO_FREEDOM:
            return 1.0
        expected, reliability = working.unit * working.weights, self.reliability(working)
        estimate = float(np.average(expected * resid**2, weights=reliability)) * len(sample) / left
        # The variance of a squared Pearson residual is about 2 + 1 / (expected count).
        error = np.sqrt(np.sum(reliability**2 * (2 + 1 / expected))) / reliability.sum()
        return estimate if estimate > 1 + 2 * error else 1.0

    def known_variance(self, sample: Sample, working: Sample, resid: Floats, edf: float) -> bool:
        return self.dispersion(sample, working, resid, edf) == 1

    def most_edf(self, sample: Sample) -> float:
        return min(len(sample) / 3, self.events(sample) / EVENTS_PER_DEGREE)

    def reach(self, sample: Sample, half: Floats) -> Floats:
        """The score interval, which is Wilson's for a proportion. It stays sane without events."""
        return super().reach(sample, 2 * np.arcsinh(half / 2))

    def mean_limits(self, means: BinMeans, level: float) -> Floats:
        return means.rate_limits(level)

    def _least(self, weight: float) -> float:
        return max(float(self.link(np.float64(min(0.5, 0.5 / (1 + weight))))), -LINK_LIMIT)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Binomial(Counts):
    name: ClassVar = "binomial"
    link: ClassVar[Link] = Logit()
    is_share: ClassVar = True
    no_new_rows: ClassVar = "A binomial fit has no prediction interval. Its curve is the chance."
    comparison_name: ClassVar = "Odds ratio of"

    def valid(self, y: Floats) -> tuple[Mask, str]:
        return (y >= 0) & (y <= 1), "0, 1 or proportions between (with the trials as weights)"

    def counts_weights(self, y: Floats) -> bool:
        return not is_binary(y)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def llf(self, statistics: Statistics, y: Floats, mean: Floats, weights: Floats) -> float:
        """The weights are trials."""
        ones, zeros, special = weights * y, weights * (1 - y), scipy.special
        ways = special.gammaln(weights + 1) - special.gammaln(ones + 1) - special.gammaln(zeros + 1)
        return float(np.sum(ways + special.xlogy(ones, mean) + special.xlogy(zeros, 1 - mean)))

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return 2 * (_entropy(y, mean) + _entropy(1 - y, 1 - mean))

    def moved(self, sample: Sample, fit: Floats, to: Floats) -> tuple[Floats, Floats]:
        return Family.moved(self, sample, fit, to)

    def mean_limits(self, means: BinMeans, level: float) -> Floats:
        return means.share_limits(level)

    def overall(self, sample: Sample) -> float:
        return (super().events(sample) + 0.5) / (sample.total_weight + 1)

    def events(self, sample: Sample) -> float:
        """Those of the rarer outcome."""
        return min(ones := super().events(sample), sample.total_weight - ones)

    def resolvable(self, link: Floats, weight: float) -> Floats:
        return np.clip(link, least := self._least(weight), -least)

    def dispersion(self, sample: Sample, working: Sample, resid: Floats, edf: float) -> float:
        return 1.0 if is_binary(sample.y) else super().dispersion(sample, working, resid, edf)


@dataclass(frozen=True)
class Poisson(Counts):
    name: ClassVar = "poisson"
    takes_exposure: ClassVar = True
    comparison_name: ClassVar = "Rate ratio of"

    def valid(self, y: Floats) -> tuple[Mask, str]:
        return y >= 0, "counts that are not negative"

    def variance(self, mean: Floats) -> Floats:
        return mean

    def llf(self, statistics: Statistics, y: Floats, mean: Floats, weights: Floats) -> float:
        return float(weights @ (scipy.special.xlogy(y, mean) - mean - scipy.special.gammaln(y + 1)))

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return 2 * (_entropy(y, mean) - (y - mean))

    def row_quantile(self, share: Floats, mean: Floats, variance: Floats, seen: Floats) -> Floats:
        """A negative binomial's, which is never less spread than Poisson's, if these are counts."""
        from scipy.stats import nbinom

        if np.any(seen % 1):
            return super().row_quantile(share, mean, variance, seen)
        variance = np.maximum(variance, 1.0001 * mean)
        found, few = super().row_quantile(share, mean, variance, seen).round(), mean < LARGE_COUNT
        odds = mean[few] / (variance - mean)[few]
        found[few] = nbinom.ppf(share[few], mean[few] * odds, odds / (1 + odds))
        return found

    def standardised(self, sample: Sample) -> Sample:
        # Scaling a count's mean down scales its weight up, which leaves the likelihood as it was.
        scaled = Likelihood.standardised(self, sample)
        return replace(scaled, unit=sample.unit * scaled.level)


@dataclass(frozen=True)
class Gamma(Likelihood):
    name: ClassVar = "gamma"

    def valid(self, y: Floats) -> tuple[Mask, str]:
        return y > 0, "a positive response"

    def variance(self, mean: Floats) -> Floats:
        return mean * mean

    def llf(self, statistics: Statistics, y: Floats, mean: Floats, weights: Floats) -> float:
        shape, ratio = weights / statistics.scale, y / mean
        each = shape * (np.log(shape * ratio) - ratio) - scipy.special.gammaln(shape) - np.log(y)
        return float(each.sum())

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return 2 * ((y - mean) / mean - np.log(np.maximum(y / mean, 1e-300)))


def is_binary(y: Floats) -> bool:
    return bool(np.all((y == 0) | (y == 1)))


def _entropy(y: Floats, mean: Floats) -> Floats:
    """y log(y / mean), which is zero where y is."""
    return y * np.log(np.maximum(y, 1e-300) / mean)
