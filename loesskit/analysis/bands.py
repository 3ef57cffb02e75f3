"""Confidence bands in the caller's units: for one curve, and for the difference of two."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.fitted import Analysis
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.engine.terms import Term
from loesskit.fitting.curves import LikelihoodCurve
from loesskit.inference.bands import METHODS
from loesskit.inference.multipliers import multiplier, tube_length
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
    """For each row of a query, on the engine's scale: the `fit`, and `centre` ± t(`df`) × `se`.

    A simultaneous band must hold along a path of this `length`, or at so many `points`.
    """

    analysis: Analysis
    derivative: Term
    fit: Floats
    centre: Floats
    se: Floats
    own_df: Floats | None = None
    length: float = 0.0
    points: int = 1

    @property
    def df(self) -> Floats | float:
        return self.analysis.statistics.scale_df if self.own_df is None else self.own_df

    def table(self, level: float) -> Floats:
        """The `COLUMNS`, in the caller's units."""
        half = multiplier((1 - level) / self.points, self.df, self.length) * self.se
        lower, upper = self.centre - half, self.centre + half
        curve = self.analysis.curve
        if isinstance(curve, LikelihoodCurve) and not self.derivative:
            # Where the fit is all but certain, the band runs on to certainty.
            bound = curve.resolvable(self.fit)
            lower = np.where(self.fit < bound, np.minimum(lower, self.fit), lower)
            upper = np.where(self.fit > bound, np.maximum(upper, self.fit), upper)
        fit, lower, upper = self.in_units(np.array([self.fit, lower, upper]))
        return np.array([fit, self.se_in_units, lower, upper])

    def observation(self, level: float, weights: Any = 1.0) -> Floats:
        """The lower and upper limits for a new observation, from a classical interval."""
        with np.errstate(divide="ignore", invalid="ignore"):  # No weight, no precision.
            noise = np.sqrt(np.divide(self.analysis.statistics.scale, weights))
        half = multiplier(1 - level, self.df) * np.hypot(self.se, noise)
        return self.in_units(np.array([self.fit - half, self.fit + half]))

    def in_units(self, values: Floats) -> Floats:
        return self.analysis.in_units(values, self.derivative)

    @property
    def se_in_units(self) -> Floats:
        curve = self.analysis.curve
        if self.derivative:
            return self.in_units(self.se)
        if isinstance(curve, LikelihoodCurve):
            return self.se * curve.mean_slope(curve.resolvable(self.fit))
        return self.se


def interval(analysis: Analysis, query: Query, options: BandOptions) -> Interval:
    derivative = analysis.term(options.derivative)
    analysis.statistics.require_scale("A band")
    found = analysis.evaluate(query, derivative)
    fit = found.values[0]
    if not len(fit):
        return Interval(analysis, derivative, fit=(none := found.expand(fit)), centre=none, se=none)
    spread = METHODS[options.method](analysis.statistics, found.at, derivative, fit)
    length, points = 0.0, 1
    if options.simultaneous and len(found.at.values) == 1:
        length = tube_length(spread.smoother, analysis.curve.linear, found.at, derivative)
    elif options.simultaneous:
        points = np.unique(found.at.values, axis=1).shape[1]
    df = None if spread.df is None else found.expand(spread.df)
    fit, centre, se = map(found.expand, (fit, spread.centre, spread.se))
    return Interval(analysis, derivative, fit, centre, se, df, length, points)


def band(analysis: Analysis, query: Query, options: BandOptions) -> pd.DataFrame:
    found = interval(analysis, query, options)
    exposure = 1.0 if found.derivative else analysis.exposure(query)
    return band_frame(query.frame, found.table(options.level) * exposure)


def difference(first: Analysis, second: Analysis, query: Query, options: BandOptions) -> Floats:
    """The `COLUMNS` for the first curve less the second, whose errors are independent."""
    a, b = (interval(analysis, query, options) for analysis in (first, second))
    se = np.hypot(a.se_in_units, b.se_in_units)
    share = np.square(np.divide(a.se_in_units, se, out=np.full(len(se), 0.5**0.5), where=se > 0))
    df = 1 / np.maximum(share**2 / a.df + (1 - share) ** 2 / b.df, 1e-300)  # Welch
    half = multiplier((1 - options.level) / a.points, df, a.length + b.length) * se
    fit = a.in_units(a.fit) - b.in_units(b.fit)
    centre = a.in_units(a.centre) - b.in_units(b.centre)
    return np.array([fit, se, centre - half, centre + half])


def band_frame(points: pd.DataFrame, table: Floats) -> pd.DataFrame:
    columns = {unclashed(name): points[name].array for name in points}
    return pd.DataFrame(columns | dict(zip(COLUMNS, table)), index=points.index)


def unclashed(name: str) -> str:
    """A column's name beside the band's own columns."""
    return f"{name}_" if name in COLUMNS else name
