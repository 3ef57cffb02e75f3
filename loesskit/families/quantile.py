"""The quantile family: a smoothed check loss, minimised by local scoring.

With residuals r, a local spread s and a width h, the loss has the slope ψ = tanh(r/hs)/2 + c. The
constant c leaves the right share of all rows below the curve. So smoothing costs no bias where
only the noise's spread changes with x, and h shrinks with the rows in case its shape changes too.

Rows that are heaped at the least or the greatest response, as dry days are, count as censored.
Spreading them beyond that limit changes no quantile that lies inside it. So the curve is fitted
to the spread rows, and is held at the limit wherever it goes past.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.protocol import LinearSmoother
from loesskit.families.gaussian import Curve, Family, LocalMean, Objective, Slopes, surveyed
from loesskit.families.links import Bounded, Link
from loesskit.families.quantile_curves import QuantileCurve
from loesskit.families.statistics import QuantileStatistics
from loesskit.linear.criteria import ROUNDING
from loesskit.linear.sample import Sample

# The loss is rounded over this share of the nearer tail, over the fourth root of the tail's rows.
ROUNDED_SHARE = 1.6
# However thin the tail, the density is measured between residuals that are so many rows apart.
LEAST_ROWS = 6
# The density follows the spread, until about so many rows near the curve say otherwise.
PRIOR_ROWS = 25
# A residual adds to the spread as if it were at most so many typical ones.
WILD = 6.0
FEW_TAIL_ROWS = 5
# So many rows at an extreme make a heap, and each is then spread over these places.
HEAP_ROWS, PLACES = 5, np.arange(0.5, 6) / 6
# A row's weight halves when the fit is this far into that spread, and falls no lower than so.
FADING, LEAST_COUNT = 0.125, 0.05
# With m rows in the tail, a band widens by the first share over √m, and outwards by the second too.
WIDENING, OUTWARD_WIDENING = 0.2, 1.5


class _Rounded(NamedTuple):
    """The rounded loss about a curve, by row: how far the curve is moved, the `width` of the
    corner, the loss's slope less its mean (`score`), and the noise's `density`.
    """

    shift: Floats
    width: Floats
    score: Floats
    density: Floats
    # That mean of the slope.
    tilt: float
    # The response, spread out: (places, rows).
    latent: Floats
    # Each row's weight in the loss.
    weights: Floats


@dataclass(frozen=True)
class Quantile(Family):
    quantile: float = 0.5

    name: ClassVar = "quantile"
    is_linear: ClassVar = False
    pools: ClassVar = False
    statistics: ClassVar = QuantileStatistics
    no_new_rows: ClassVar = (
        "A quantile has no prediction interval. For the range of new rows, fit two quantiles, as "
        "in quantile=[0.025, 0.975]."
    )
    is_kinked: ClassVar = True
    loss_name: ClassVar = "Check loss"
    noise_name: ClassVar = "the local density at the quantile"
    explained_name: ClassVar = "Check loss explained"

    @property
    def title(self) -> str:
        return f"quantile {self.quantile:g}"

    @property
    def tail(self) -> float:
        return min(self.quantile, 1 - self.quantile)

    def method(self, polynomial: str) -> str:
        return (
            f"{polynomial} regression for the {self.quantile:g} quantile, on a smoothed check loss"
        )

    def cautions(self, rows: int) -> Iterator[str]:
        if round(self.tail * rows, 6) < FEW_TAIL_ROWS:
            yield (
                f"Of {rows:,} rows, only about {self.tail * rows:.2g} can be expected beyond the "
                f"{self.quantile:g} quantile, so its curve and band are rough."
            )

    def fit(self, sample: Sample, smoother: LinearSmoother, start: Floats | None = None) -> Curve:
        return QuantileCurve(self, sample, smoother, start=start)

    def linearise(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Sample:
        """The response link + ψ/f and the weight f, the noise's density at the quantile."""
        if (rounded := self._rounded(sample, link, local_mean)) is None:
            return replace(sample, y=link)
        shift, _, score, density, *_ = rounded
        # The shift is as uncertain as a plain quantile, which smoothing must not hide from a band.
        variance = np.average(np.square(score), weights=rounded.weights)
        gain = np.clip(self.tail * (1 - self.tail) / (variance + 1e-300), 1, 4) ** 0.25
        response = link + shift + gain * score / density
        return replace(sample, y=response, weights=rounded.weights * (density / density.mean()))

    def objective(self, sample: Sample, link: Floats, local_mean: LocalMean) -> Objective:
        if (rounded := self._rounded(sample, link, local_mean)) is None:
            return super().objective(sample, link, local_mean)
        width, tilt, weights = rounded.width, rounded.tilt, rounded.weights / rounded.density.mean()

        def check_loss(fit: Floats) -> Slopes:
            steps = (rounded.latent - fit) / width
            slope = np.tanh(steps) / 2
            value = (np.logaddexp(steps, -steps) - np.log(2)) / 2 - tilt * steps
            # Far from its corner the loss is straight, which would let Newton's step run away.
            curvature = 0.5 - 2 * np.square(slope) + 0.05 / (1 + np.abs(steps))
            value, slope, curvature = (own.mean(axis=0) for own in (value, slope, curvature))
            total = float(weights @ (width * value))
            return Slopes(total, weights * (slope - tilt), weights * curvature / width)

        return check_loss

    def reach(self, sample: Sample, half: Floats) -> Floats:
        """The density falls away outwards, and a tail of few rows gives only a rough idea of it."""
        outwards = np.maximum((2 * self.quantile - 1) * np.array([-1, 1]), 0)
        error = (_effective_rows(sample.weights) * self.tail + 1) ** -0.5
        return np.outer(1 + error * (WIDENING + OUTWARD_WIDENING * outwards), half)

    def link_for(self, sample: Sample) -> Link:
        low, high = _limits(sample.y)
        return Bounded(low, high) if np.isfinite([low, high]).any() else self.link

    def at_limit(self, sample: Sample, link: Floats) -> float:
        low, high = _limits(sample.y)
        return float(max(np.mean(link <= low), np.mean(link >= high)))

    def loss(self, y: Floats, link: Floats) -> Floats:
        return (y - link) * (self.quantile - (y < link))

    def best_constant(self, sample: Sample) -> float:
        order = np.argsort(sample.y)
        passed = np.cumsum(sample.weights[order])
        return float(sample.y[order[np.searchsorted(passed, self.quantile * passed[-1])]])

    def _rounded(self, sample: Sample, link: Floats, local_mean: LocalMean) -> _Rounded | None:
        """None if every residual is zero.

        The curve is first moved by as many local spreads as put the right share of rows below it.
        So a mean curve, or another quantile's, will do as `link`.
        """
        latent, counts = _latent(sample.y, link, self.quantile)
        weights, resid, grain = sample.weights * counts, latent - link, _grain(sample.y)
        if (spread := _spread(np.abs(resid).mean(axis=0), sample, local_mean, grain)) is None:
            return None
        resid /= spread
        rows = _effective_rows(weights)
        shift, relative = self._place(_quantile_function(resid, weights), rows)
        width = np.maximum(max(relative, 1e-3) * spread, grain)
        each = np.tanh((resid - shift) * spread / width) / 2
        score, slope = each.mean(axis=0), 0.5 - 2 * np.square(each).mean(axis=0)
        tilt = float(weights @ score / weights.sum())
        overall = weights @ slope / weights.sum() + 1e-3 / rows
        # About so many rows lie near the curve, among those that a local mean takes in.
        near = 2 * overall * rows**0.7
        density = (near * local_mean(slope, weights) + PRIOR_ROWS * overall) / (near + PRIOR_ROWS)
        return _Rounded(shift * spread, width, score - tilt, density / width, tilt, latent, weights)

    def _place(self, quantiles: Callable[[Floats], Floats], rows: float) -> tuple[float, float]:
        """The standardised residuals' quantile, and the width over which the loss is rounded."""
        reach = self.tail * min(ROUNDED_SHARE * (rows * self.tail) ** -0.25, 0.8)
        shift = quantiles(self.quantile + reach * np.linspace(-0.25, 0.25, 9)).mean()
        reach = min(max(reach, LEAST_ROWS / 2 / rows), 0.4)
        middle = np.clip(self.quantile, 1.25 * reach, 1 - 1.25 * reach)
        low, centre, high = quantiles(middle + reach * np.array([-1, 0, 1]))
        # Outliers may begin on one side, so the width is at most three times the shorter side.
        return float(shift), float(min((high - low) / 2, 3 * (centre - low), 3 * (high - centre)))


def _limits(y: Floats) -> tuple[float, float]:
    """The least and the greatest response, each if rows are heaped there, and else infinite."""
    low, high = y.min(), y.max()
    is_low, is_high = (low < high and np.sum(y == end) >= HEAP_ROWS for end in (low, high))
    return float(low) if is_low else -np.inf, float(high) if is_high else np.inf


def _latent(y: Floats, link: Floats, quantile: float) -> tuple[Floats, Floats]:
    """The response with its heaps spread out, (places, rows); and how much each row counts.

    A heap goes as far out as an equal share of the rows lies in. That spread is made up, and must
    not bend the fit elsewhere. So it makes way for the fit, and rows past the limit count little.
    """
    latent, counts = y[None], np.ones(len(y))
    for limit in filter(np.isfinite, _limits(y)):
        inward = y[y != limit] - limit
        share = min((len(y) - len(inward)) / len(inward), 0.5)
        depth = np.sign(inward[0]) * np.quantile(np.abs(inward), share)
        past = np.maximum((limit - link) / depth, 0)
        beyond = np.maximum(past - (1 - quantile if depth > 0 else quantile), 0)
        latent = latent - depth * (y == limit) * (PLACES[:, None] + beyond)
        counts *= LEAST_COUNT + (1 - LEAST_COUNT) / (1 + np.square(past / FADING))
    return latent, counts


def _effective_rows(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _quantile_function(values: Floats, weights: Floats) -> Callable[[Floats], Floats]:
    values, weights = values.ravel(), np.tile(weights, len(values))
    if not np.ptp(weights):
        ordered, ranks = np.sort(values), np.arange(1.0, len(values) + 1)
        return lambda levels: np.interp(levels * (len(values) + 1), ranks, ordered)
    order = np.argsort(values)
    passed, half = np.cumsum(weights[order]), weights.mean() / 2
    middles = (passed - weights[order] / 2 + half) / (passed[-1] + 2 * half)
    return lambda levels: np.interp(levels, middles, values[order])


def _grain(y: Floats) -> float:
    """The least width. On tied values the density has spikes, which it must not resolve."""
    distinct, counts = np.unique(surveyed(y), return_counts=True)
    if len(distinct) in (1, counts.sum()):
        return 0.0
    step = np.median(np.diff(distinct)) * (1 - len(distinct) / counts.sum())
    # One heap among continuous values, such as the dry days in a record of rain, has no step.
    heap = (counts.max() / counts.sum()) ** 2 * np.median(np.abs(distinct - np.median(distinct)))
    return float(max(0.22 * step, 0.1 * heap))


def _spread(size: Floats, sample: Sample, local_mean: LocalMean, grain: float) -> Floats | None:
    """The mean size of the residuals near each row, in spite of outliers; None if all are zero."""
    least = grain + ROUNDING * float(
        np.median(np.abs(surveyed(sample.y - np.median(surveyed(sample.y)))))
    )
    if not least:
        return None
    typical = np.exp(
        local_mean(np.log(size + 0.02 * np.median(surveyed(size)) + least), sample.weights)
    )
    return local_mean(np.minimum(size, WILD * typical), sample.weights) + least
