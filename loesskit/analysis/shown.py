"""The data as a figure shows them beside one term: rows, binned means, and where they are dense."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.analysis.evaluate import evaluate
from loesskit.analysis.model import FittedModel
from loesskit.arrays import Floats, Ints
from loesskit.design.predictors import Query
from loesskit.errors import held_warnings
from loesskit.families import Family
from loesskit.families.likelihood import Binomial, is_binary
from loesskit.inference.estimate import Estimate
from loesskit.linear.means import BinMeans

# Each tail holds this many rows, but is kept between these shares of them.
TAIL_ROWS, TAIL_SHARES = 5, (0.01, 0.05)
# A tail is remote if it runs on for more than this share of the range between the tails.
TAIL_ROOM = 0.1
USUAL_BINS, ROWS_PER_BIN, EVENTS_PER_BIN = 20, 20, 5
SPIKES = 100
# So many rows hide a curve whose rise is less than this share of their range.
MANY_ROWS, FLAT = 500, 1 / 8
# So many rows on a scale of up to so many values would be stripes.
RATINGS = 7
# Means cannot stand in for the rows of a robust or quantile fit, so this share of each tail may
# run off the plot. So may the wild rates of brief exposures, beyond this share of the exposure.
RESISTED, SHOWN_EXPOSURE = 0.05, 0.995


@dataclass(frozen=True, eq=False)
class Rows:
    """Some of a model's rows, whose numbers are in `order`. `fit` is the shown curve at each, and
    `family` gives the limits of a mean of `y`.
    """

    model: FittedModel
    order: Ints
    y: Floats
    weights: Floats
    fit: Floats
    family: Family

    @classmethod
    def adjusted(cls, model: FittedModel, position: int) -> Rows:
        """Each row is moved by what its other terms explain. With an exposure, `y` is a rate."""
        sample, family = model.sample, model.family
        y, weights = sample.response, family.prior_weights(sample)
        curve = fitted = model.mean(model.link[sample.order])
        if model.has_population:
            effect = effect_at_rows(model, position)
            knots = np.linspace(effect.min(), effect.max(), 200)
            curve = model.mean(np.interp(effect, knots, adjusted_link(model, position, knots)))
            y, weights = family.moved(sample, fitted, curve)
        if is_binary(model.design.y) and not family.has_link:
            family = Binomial()
        return cls._of(model, model.smooths[position].sample.order, family, y, weights, curve)

    @classmethod
    def partial(cls, model: FittedModel, order: Ints, effect: Floats) -> Rows:
        """The partial residuals of a term, given its effect at the model's rows."""
        statistics = model.statistics
        weights = statistics.fit.linear.weights if model.family.has_link else model.sample.weights
        return cls._of(model, order, Family(), effect + statistics.link_resid, weights, effect)

    @classmethod
    def _of(cls, model: FittedModel, order: Ints, family: Family, *by_row: Floats) -> Rows:
        y, weights, fit = (in_order(model, order, values) for values in by_row)
        return cls(model, order, y, weights, fit, family)

    @cached_property
    def is_binary(self) -> bool:
        """Whether each row is an event or none, whatever its exposure."""
        return is_binary(self.model.design.y)

    @cached_property
    def dwarf_curve(self) -> bool:
        rise = np.ptp(np.quantile(self.fit, [0.01, 0.99]))
        return len(self.y) >= MANY_ROWS and bool(rise < FLAT * np.ptp(self.y))

    @property
    def fit_is_mean(self) -> bool:
        return self.model.settings.quantile is None and self.model.statistics.fit.robustness is None

    @property
    def need_means(self) -> bool:
        """Whether the curve is a mean, and the rows themselves would show nothing of it."""
        y = self.model.design.y
        is_rating = len(y) >= MANY_ROWS and 1 < len(np.unique(y)) <= RATINGS
        is_hidden = np.ptp(y) > 0 if self.is_binary else self.dwarf_curve or is_rating
        return bool(is_hidden and self.fit_is_mean)

    def usual_range(self, rows: Ints) -> Floats | None:
        """What the y axis must hold of some rows, if it need not hold them all."""
        if self.model.design.exposure is not None:
            shares = [0, SHOWN_EXPOSURE]
        elif not self.fit_is_mean and self.dwarf_curve:
            shares = [RESISTED, 1 - RESISTED]
        else:
            return None
        order = rows[np.argsort(self.y[rows])]
        passed = np.cumsum(self.weights[order])
        return self.y[order[np.searchsorted(passed, np.multiply(shares, passed[-1]))]]

    def usual_bins(self, x: Floats, panels: int = 1) -> int:
        """As many as the rows and the events can fill. Few values of x get a bin each."""
        y = self.model.design.y[self.order]
        events = min(y.sum(), len(y) - y.sum()) if self.is_binary else np.inf
        filled = min(len(x) / ROWS_PER_BIN, events / EVENTS_PER_BIN) / panels
        bins, values = int(np.clip(filled, 4, USUAL_BINS)), len(np.unique(x))
        return values if values <= 1.25 * bins else bins

    def binned(self, x: Floats, rows: Ints, most: int, level: float) -> tuple[Floats, ...]:
        """For bins of some `rows`: the means of x, the means of y, and their limits, (2, bins)."""
        family, weights, clusters = self.family, self.weights[rows], self.clusters
        if family.is_share and not self.model.family.has_link:
            # These weights are not trials, so they are scaled to the rows that they are worth.
            weights = weights * weights.sum() / (weights @ weights)
        clusters = None if clusters is None else clusters[rows]
        bins = BinMeans.by_rank(x[rows], self.y[rows], weights, clusters, most)
        with np.errstate(divide="ignore", invalid="ignore"):
            limits = family.mean_limits(bins, level)
        return bins.of(x[rows]), np.fmin(np.fmax(bins.mean, limits[0]), limits[1]), limits

    @cached_property
    def clusters(self) -> Any:
        clusters = self.model.design.clusters
        return None if clusters is None else clusters[self.order]


def in_order(model: FittedModel, order: Ints, by_row: Floats) -> Floats:
    """From the model's order of the rows to another, which may hold only some of them."""
    return by_row if order is model.sample.order else model.unsort(by_row)[order]


def effect_at_rows(model: FittedModel, position: int) -> Floats:
    """A smooth on the link scale, in the model's order of the rows."""
    smooth = model.smooths[position]
    with held_warnings():
        query = Query(smooth.design.x[:, smooth.sample.order])
        values = evaluate(smooth, query).values[0]
    found = np.full(len(model.design.y), values[0])  # The rows of other levels are never shown.
    found[smooth.sample.order] = values
    return found[model.sample.order]


def adjusted_link(model: FittedModel, position: int, effect: Floats) -> Floats:
    """The adjusted curve where a smooth has this effect. It needs no model of the noise."""
    return model.adjusted(position, Estimate(effect, effect, list), "corrected").values


def dense_rows(x: Floats) -> Ints:
    """The rows that are not far out in a tail."""
    tail = np.clip(TAIL_ROWS / len(x), *TAIL_SHARES)
    low, high = np.quantile(x, [tail, 1 - tail])
    room = TAIL_ROOM * (high - low) or np.inf
    return within(x, [low - room, high + room])


def within(x: Floats, others: Any) -> Ints:
    """The rows that lie in the range of the `others`."""
    return np.flatnonzero((x >= np.min(others)) & (x <= np.max(others)))


def spikes(x: Floats, scale: Any) -> tuple[Floats, Floats]:
    """A histogram that is even on a `scale`. Each bar is at its rows' mean, so few make a rug."""
    counts, totals = (np.histogram(scale(x), SPIKES, weights=w)[0] for w in (None, x))
    return totals[counts > 0] / counts[counts > 0], counts[counts > 0]
