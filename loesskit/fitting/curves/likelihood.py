"""The local likelihood curve, for binary, count and positive responses."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.likelihood import LINK_LIMIT, LocalLikelihood
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.surface import Interpolated
from loesskit.engine.terms import Term
from loesskit.engine.windows import typical_share
from loesskit.fitting import criteria
from loesskit.fitting.curves.least_squares import Curve
from loesskit.fitting.linear import LinearFit

# Each response moves this far towards the overall mean. That keeps the maximum finite in a window
# of zeros or with complete separation, and changes no other fit visibly.
SHRINKAGE = 1e-8
AMPLE_COUNT = 5


@dataclass(frozen=True)
class DevianceScores:
    """The criteria of a likelihood fit. With an unknown `dispersion` they are the usual ratios."""

    loss: float
    rows: int
    edf: float
    dispersion: float | None

    @property
    def gcv(self) -> float:
        if self.dispersion is None:
            return criteria.gcv(self.loss, self.rows, self.edf)
        return self.loss / self.dispersion + 2 * self.edf

    @property
    def aicc(self) -> float:
        if self.dispersion is None:
            return criteria.aicc(self.loss, self.rows, self.edf)
        left = self.rows - self.edf - 1
        return self.loss / self.dispersion + 2 * self.edf * self.rows / left if left > 0 else np.inf


@dataclass(eq=False)
class LikelihoodCurve(Curve):
    """Estimates are on the link scale, of the response divided by `level`."""

    name: str = "binomial"

    @cached_property
    def family(self) -> Any:
        from statsmodels.genmod import families

        if self.name == "gamma":
            return families.Gamma(families.links.Log())
        return families.Binomial() if self.name == "binomial" else families.Poisson()

    @cached_property
    def level(self) -> float:
        """Under a log link the response is scaled to mean one, whatever its units."""
        if self.name == "binomial":
            return 1.0
        mean = float(np.average(self.sample.y, weights=self.sample.weights))
        return mean or 0.5 / (self.sample.unit * float(self.sample.weights.sum()))

    @cached_property
    def estimates(self) -> Estimates:
        return self.predict(self.sample.sites.points)

    def predict(self, at: Points, derivative: Term = (), exact: bool = False) -> Estimates:
        if exact or derivative or not isinstance(self.surface, Interpolated):
            return Estimates(*self.local.fit(at, [derivative]))
        return self.surface.grid.interpolate(
            *self._vertices, at, lambda rest: self.predict(rest, exact=True)
        )

    def mean(self, values: Floats) -> Floats:
        return self.level * self._inverse(values)

    def mean_slope(self, values: Floats) -> Floats:
        """The derivative of `mean`."""
        return self.level / self.family.link.deriv(self._inverse(values))

    def resolvable(self, values: Floats) -> Floats:
        """The values, kept as far from certainty as half an event in a window's weight.

        Nearer than that the data cannot tell means apart, and the variance formulas fail.
        """
        if self.name == "gamma":
            return values
        share = min(1.0, typical_share(self.sample.sites, self.surface.model))
        least = min(0.5, 0.5 / (1 + share * self._total_weight))
        bound = max(float(self.family.link(least)), -LINK_LIMIT)
        return np.clip(values, bound, -bound if self.name == "binomial" else LINK_LIMIT)

    @cached_property
    def linear(self) -> LinearFit:
        """The last step of Fisher scoring: the working response under the working weights."""
        sites = self.sample.sites
        link = sites.spread(self.resolvable(self.estimates.values[0]))
        mean = self._inverse(link)
        weights = self.sample.weights * self.family.weights(mean)
        response = link + (self._y - mean) * self.family.link.deriv(mean)
        return LinearFit(
            self.surface.on(sites, sites.total(weights)), weights, response, self._unit
        )

    @property
    def edf(self) -> float:
        return self.linear.edf

    @cached_property
    def deviance(self) -> float:
        return self.deviance_of(self._link_by_row)

    def deviance_of(self, link: Floats) -> float:
        """The deviance of a linear predictor given for each sorted row."""
        mean = self._inverse(link)
        return max(
            0.0, self._unit * float(self.family.deviance(self._y, mean, self.sample.weights))
        )

    @cached_property
    def pearson(self) -> Floats:
        """Each row's Pearson residual."""
        linear = self.linear
        link = self.resolvable(self._link_by_row)
        return np.sqrt(linear.unit * linear.weights) * (linear.response - link)

    @cached_property
    def dispersion(self) -> float:
        """Pearson's estimate. For counts it is 1 unless they are clearly overdispersed."""
        y, rows = self.sample.y, len(self.sample)
        if self.name == "binomial" and np.all((y == 0) | (y == 1)):
            return 1.0
        if (left := rows - self.edf) <= criteria.NO_FREEDOM:
            return np.nan if self.name == "gamma" else 1.0
        if self.name == "gamma":
            return float(self.pearson @ self.pearson) / left
        # One event where few were expected has a huge residual and says little, so it counts less.
        expected = self.linear.unit * self.linear.weights
        say = np.minimum(expected / AMPLE_COUNT, 1)
        estimate = float(np.average(np.square(self.pearson), weights=say)) * rows / left
        # The variance of a squared Pearson residual is about 2 + 1 / (expected count).
        noise = np.sqrt(np.sum(say**2 * (2 + 1 / expected))) / say.sum()
        return estimate if estimate > 1 + 2 * noise else 1.0

    def scores_at(self, dispersion: float) -> DevianceScores:
        known = None if self.name == "gamma" else dispersion
        return DevianceScores(self.deviance, len(self.sample), self.edf, known)

    @property
    def left_out(self) -> Floats:
        """The linear predictor at each row without that row, by one step of Fisher scoring."""
        leverage, link = self.linear.leverage, self._link_by_row
        odds = leverage / np.maximum(1 - leverage, 1e-10)
        return link - odds * (self.linear.response - self.resolvable(link))

    @cached_property
    def loocv(self) -> float:
        interpolates = self.linear.leverage.max() > 1 - 1e-10
        return np.inf if interpolates else self.mean_deviance(self.left_out)

    def mean_deviance(self, link: Floats) -> float:
        return self.deviance_of(link) / (self.sample.unit * float(self.sample.weights.sum()))

    @cached_property
    def local(self) -> LocalLikelihood:
        sample, y = self.sample, self._y
        if self.name != "gamma":
            total = self._total_weight
            overall = (total * np.average(y, weights=sample.weights) + 0.5) / (total + 1)
            y = y + SHRINKAGE * ((overall if self.name == "binomial" else 1) - y)
        totals = sample.sites.total(sample.weights * y)
        return LocalLikelihood(self.surface.exact, totals, self.family)

    @cached_property
    def _vertices(self) -> tuple[Floats, Ints]:
        assert isinstance(self.surface, Interpolated)
        values, status = self.local.fit(self.surface.grid.vertices, self.surface.grid.carried)
        return values[:, None], status

    @property
    def _link_by_row(self) -> Floats:
        return np.asarray(self.sample.sites.spread(self.estimates.values[0]))

    @cached_property
    def _y(self) -> Floats:
        return self.sample.y / self.level

    @property
    def _unit(self) -> float:
        # Scaling a count's mean down scales its weight up, which leaves the likelihood as it was.
        return self.sample.unit * (self.level if self.name == "poisson" else 1)

    @cached_property
    def _total_weight(self) -> float:
        return self._unit * float(self.sample.weights.sum())

    def _inverse(self, values: Floats) -> Floats:
        return np.asarray(self.family.link.inverse(np.clip(values, -LINK_LIMIT, LINK_LIMIT)))
