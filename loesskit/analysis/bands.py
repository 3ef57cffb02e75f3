"""One curve's confidence band, in the caller's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.evaluate import Evaluation, derivative_term, evaluate, exposure, in_units
from loesskit.analysis.fitted import Analysis
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.engine.terms import Term
from loesskit.errors import LoessError
from loesskit.inference.bands import METHODS, Uncertainty, uncertainty
from loesskit.inference.multipliers import multiplier
from loesskit.progress import long_job
from loesskit.settings import choice, flag, probability

COLUMNS = ("fit", "se", "lower", "upper")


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
            length = self.uncertainty.tube_length() if self.is_path else 0.0
            errors = multiplier((1 - level) / self.points, self.uncertainty.df, length)
            return np.array([self.fit, self.se, *self._in_units(self.uncertainty.limits(errors))])

    def observation(self, level: float, weights: Floats | float | None = None) -> Floats:
        """The lower and upper limits for a new observation."""
        if self.derivative or not self.analysis.family.predicts_rows:
            raise LoessError("A derivative or a likelihood fit has no prediction interval.")
        if not len(self.found.at):
            return np.array([self.fit] * 2)
        if weights is not None:
            rows = slice(None) if self.found.rows is None else self.found.rows
            weights = np.broadcast_to(weights, self.found.query.x.shape[1])[rows]
        return self._in_units(self.uncertainty.observation(level, weights))

    def _in_units(self, values: Floats) -> Floats:
        return self.found.expand(in_units(self.analysis, values, self.derivative))


def interval(analysis: Analysis, query: Query, options: BandOptions) -> Interval:
    derivative = derivative_term(analysis, options.derivative)
    analysis.curve.require_freedom("A band")
    found = evaluate(analysis, query, derivative)
    known = uncertainty(analysis.fit, options.method, found.at, derivative, found.values[0])
    if not options.simultaneous or not len(found.at):
        return Interval(analysis, found, known)
    if len(found.at.values) == 1:
        return Interval(analysis, found, known, is_path=True)
    return Interval(analysis, found, known, points=np.unique(found.at.values, axis=1).shape[1])


def band(analysis: Analysis, query: Query, options: BandOptions) -> pd.DataFrame:
    found = interval(analysis, query, options)
    amount = 1.0 if found.derivative else exposure(analysis, query)
    return band_frame(query.frame, found.table(options.level) * amount)


def band_frame(points: pd.DataFrame, table: Floats) -> pd.DataFrame:
    columns = {unclashed(name): points[name].array for name in points}
    return pd.DataFrame(columns | dict(zip(COLUMNS, table)), index=points.index)


def unclashed(name: str) -> str:
    """A column's name beside the band's own columns."""
    return f"{name}_" if name in COLUMNS else name
