"""One curve's confidence band, in the caller's units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.evaluate import Evaluation, derivative_term, evaluate, exposure, in_units
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.units import as_response, per_factor
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.engine.terms import Term
from loesskit.errors import LoessError
from loesskit.inference.bands import METHODS, Uncertainty, uncertainty
from loesskit.progress import long_job
from loesskit.settings import choice, flag, probability

COLUMNS = ("fit", "se", "lower", "upper")
# A ratio's limit may be astronomic, but must not overflow.
LARGEST_LOG = 300


@dataclass(frozen=True)
class BandOptions:
    level: float = 0.95
    method: str = "corrected"
    simultaneous: bool = False
    derivative: Any = 0

    def __post_init__(self) -> None:
        probability("level", self.level)
        choice("method", self.method, METHODS)
        flag("simultaneous", self.simultaneous)


@dataclass(frozen=True)
class Interval:
    """The curve at the rows of a query, and its uncertainty. Results have a value for each row.

    A simultaneous band must hold along a path, or at so many `points`.
    """

    analysis: Analysis
    found: Evaluation
    uncertainty: Uncertainty
    is_path: bool = False
    points: int = 1
    # What a derivative is multiplied by, to be per the length of time that was asked for.
    factor: float = 1.0

    @property
    def derivative(self) -> Term:
        return self.uncertainty.derivative

    @property
    def fit(self) -> Floats:
        return self._in_units(self.uncertainty.values)

    @property
    def se(self) -> Floats:
        if not len(self.found.at):
            return self.fit
        with long_job("Standard errors", self.analysis.settings.progress):
            se = self.uncertainty.se
        if self.derivative:
            return self._in_units(se)
        return self.found.expand(se * self.analysis.curve.mean_slope(self.uncertainty.anchor))

    def table(self, level: float) -> Floats:
        """The `COLUMNS`."""
        if not len(self.found.at):
            return np.array([self.fit] * len(COLUMNS))
        with long_job("Band", self.analysis.settings.progress):
            return np.array([self.fit, self.se, *self._in_units(self._limits(level))])

    def _limits(self, level: float) -> Floats:
        known, monotone = self.uncertainty, self.analysis.monotone
        length = known.tube_length() if self.is_path else 0.0
        if monotone and not self.derivative:
            known = replace(known, at=monotone.knots, values=monotone.free)
        limits = known.limits((1 - level) / self.points, length)
        if monotone and not self.derivative:
            return np.array([monotone.carry(monotone.project(v), self.found.at) for v in limits])
        if monotone and len(self.derivative) == 1:
            return monotone.sign * np.maximum(monotone.sign * limits, 0)
        return limits

    def observation(self, level: float, weights: Floats | float | None = None) -> Floats:
        """The lower and upper limits for a new observation."""
        if self.analysis.settings.quantile:
            raise LoessError(
                "A quantile has no prediction interval. For the range of new rows, fit two "
                "quantiles, as in quantile=[0.025, 0.975]."
            )
        if self.derivative or not self.analysis.family.predicts_rows:
            raise LoessError("A derivative or a likelihood fit has no prediction interval.")
        if not len(self.found.at):
            return np.array([self.fit] * 2)
        if weights is not None:
            rows = slice(None) if self.found.rows is None else self.found.rows
            weights = np.broadcast_to(weights, self.found.query.x.shape[1])[rows]
        return self._in_units(self.uncertainty.observation(level, weights))

    def _in_units(self, values: Floats) -> Floats:
        return self.found.expand(in_units(self.analysis, values, self.derivative)) * self.factor


def interval(analysis: Analysis, query: Query, options: BandOptions) -> Interval:
    derivative = derivative_term(analysis, options.derivative)
    analysis.curve.require_freedom("A band")
    found = evaluate(analysis, query, derivative)
    known = uncertainty(analysis.fit, options.method, found.at, derivative, found.values[0])
    factor = per_factor(analysis.design.predictors, derivative, options.derivative)
    whole = options.simultaneous and len(found.at) > 0
    is_path = whole and len(found.at.values) == 1
    points = np.unique(found.at.values, axis=1).shape[1] if whole and not is_path else 1
    return Interval(analysis, found, known, is_path, points, factor)


def band(analysis: Analysis, query: Query, options: BandOptions) -> pd.DataFrame:
    found = interval(analysis, query, options)
    amount = 1.0 if found.derivative else exposure(analysis, query)
    frame = band_frame(query.frame, found.table(options.level) * amount)
    return frame if found.derivative else as_response(analysis.design, frame)


def as_ratios(table: Floats) -> Floats:
    """The `COLUMNS` of a ratio, from those of its logarithm."""
    ratios = np.exp(np.clip(table, -LARGEST_LOG, LARGEST_LOG))
    return np.array([ratios[0], ratios[0] * table[1], *ratios[2:]])


def band_frame(points: pd.DataFrame, table: Any) -> pd.DataFrame:
    columns = {unclashed(name): points[name].array for name in points}
    return pd.DataFrame(columns | dict(zip(COLUMNS, table)), index=points.index)


def unclashed(name: str) -> str:
    """A column's name beside the band's own columns."""
    return f"{name}_" if name in COLUMNS else name
