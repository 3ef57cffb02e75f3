"""Comparisons between the curves of two groups or levels, and the test that groups have one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import (
    Band,
    BandOptions,
    along_smooths,
    at_points,
    band_frame,
    comparison_reach,
    evenly,
)
from loesskit.analysis.curves import Along, Coefficient, along_term
from loesskit.analysis.grid import shared_grid
from loesskit.analysis.model import FittedModel, Together
from loesskit.analysis.units import as_response
from loesskit.analysis.whole_rows import WholeRows
from loesskit.arrays import Floats
from loesskit.design.labels import Spellings
from loesskit.design.predictors import Query
from loesskit.design.table import Table, is_table
from loesskit.errors import LoessError, NotApplicableError, held_warnings, listing
from loesskit.inference.comparison import NO_EVIDENCE, FTest, pooled
from loesskit.inference.estimate import Estimate
from loesskit.inference.groups import same_coefficients, same_curve


class Difference:
    """One curve less another, on the scale of the response.

    Both sides are `Along` a smooth, or both are at `WholeRows`. They may be of one model or of two.
    """

    word, is_ratio = "less", False

    def __init__(self, first: Any, second: Any) -> None:
        self.first, self.second = first, second
        self.model, self.options = first.model, first.options

    def frame(self, newdata: Any) -> pd.DataFrame:
        """The caller's table. Along a smooth, the default is a grid that both sides cover."""
        a, b = self.first, self.second
        if isinstance(a, WholeRows):
            band = at_points(self._of(a) - self._of(b), a.x, self.options, self._reach)
            first, second = a.frame, b.frame
            shared = {k: own for k, own in a.columns.items() if first[k].equals(second[k])}
            table = band_frame(shared, first.index, self._table(band))
        else:
            query = shared_grid(a.smooth, b.smooth) if newdata is None else a.points(newdata)
            table = band_frame(query.arrays, query.index, self.along(query))
        is_slope = self.options.derivative or isinstance(a, Coefficient)
        return table if is_slope else as_response(self.model.design, table, True)

    def along(self, query: Query) -> Floats:
        def gap(points: Query) -> Estimate:
            return self._of(self.first, points) - self._of(self.second, points)

        smooths = self.first.smooth, self.second.smooth
        return self._table(along_smooths(smooths, gap, query, self.options, self._reach))

    def _of(self, side: Any, query: Query | None = None) -> Estimate:
        return side.mean() if query is None else side.mean(query)

    def _reach(self, half: Floats) -> Floats:
        return evenly(half)

    def _table(self, band: Band) -> Floats:
        return band.table()


class Ratio(Difference):
    """One curve's odds, rate or hazard over another's, from their difference on the link scale."""

    word, is_ratio = "over", True

    def __init__(self, first: Any, second: Any) -> None:
        super().__init__(first, second)
        if isinstance(first, Coefficient):
            raise LoessError(
                "With a numeric by=, the curves are coefficients, which may be zero or negative. "
                "Use difference, or give whole rows as newdata."
            )
        if not self.model.family.link.neutral:
            raise LoessError(
                "A ratio compares odds, rates, hazards or positive means, and a curve of this "
                "family may be zero or negative. Use difference, or fit with family='binomial', "
                "'poisson' or 'gamma'."
            )

    def _of(self, side: Any, query: Query | None = None) -> Estimate:
        link, origin = side.estimate if query is None else side.adjusted(query), side.model.origin
        return link.becoming(link.values + origin, link.centres + origin, 1.0)

    def _reach(self, half: Floats) -> Floats:
        return comparison_reach(self.model, self.options)(half)

    def _table(self, band: Band) -> Floats:
        return self.model.family.link.compared(band.table())


def side(
    model: FittedModel, newdata: Any, term: str | None, options: BandOptions
) -> Along | WholeRows:
    """A model's side of a comparison."""
    if term is None and model.are_whole_rows(newdata):
        return WholeRows(model, newdata, options)
    position = model.smooth(term, "Without whole rows as newdata, a comparison")
    return along_term(model, position, options)


def level_curves(model: FittedModel, term: str | None) -> list[int]:
    """Those of the smooth that was named, or else of the only one that has levels."""
    smooths = model.design.smooths
    names = {own.name for own in smooths if own.level is not None}
    name = min(names) if term is None and len(names) == 1 else term
    if names and smooths[(curves := model.curves(name, "A comparison"))[0]].level is not None:
        return curves
    raise NotApplicableError(
        "Levels are compared along a smooth that has a curve for each, as in lo(x, by=g)."
    )


def level_sides(
    model: FittedModel, keys: tuple[Any, Any], newdata: Any, term: str | None, options: BandOptions
) -> list[Any]:
    """Whole rows are moved to each level in turn. Else the curves are adjusted to all the rows."""
    smooths = model.design.smooths
    curves = {smooths[k].key: k for k in level_curves(model, term)}
    a, b = map(Spellings(curves).find, keys)
    if a == b or a not in curves or b not in curves:
        raise LoessError(
            f"A comparison needs two levels with a curve, and not {listing(keys)}. "
            f"Those are {listing(curves)}."
        )
    own: Any = smooths[curves[a]]
    baselines = model.design.follow_up.factors if model.design.follow_up else ()
    if not options.derivative and any(factor.reads_as(own.by) for factor in baselines):
        raise LoessError(
            f"Each level of {own.by.label} has a baseline hazard of its own, so the curves' "
            "heights cannot be compared. Leave it out of strata(), or use contrast."
        )
    table = Table(newdata, "The new data") if term is None and is_table(newdata) else None
    if table is None or not set(table.names).intersection(model.inputs).difference(own.inputs):
        return [Along(model, curves[key], options) for key in (a, b)]
    alias, column = own.by.factor.expression.columns[0]
    if own.by.factor.expression.unmarked != alias:
        raise LoessError(
            f"Whole rows cannot be moved to a level of {own.by.label}. Make it a column."
        )
    rows = pd.DataFrame({k: table[k].array for k in model.inputs if k != column}, table.index)
    return [WholeRows(model, rows.assign(**{column: key}), options) for key in (a, b)]


def compare(groups: Together) -> FTest:
    """The test that one model serves all groups.

    It looks along each smooth for what the groups' residuals from that one model have to show, and
    compares each linear coefficient.
    """
    models, design = groups.models, replace(groups.design, clusters=None)
    if design.follow_up:
        sizes = [len(model.design.y) for model in models]
        design = replace(design, follow_up=design.follow_up.in_blocks(sizes))
    are_flat = all(model.statistics.is_flat for model in models)
    if are_flat and not np.ptp([np.median(model.fitted) for model in models]):
        return NO_EVIDENCE
    with held_warnings():
        whole = models[0].pooled(design)
    links = np.split(whole.link, np.cumsum([len(model.design.y) for model in models]))
    links = [link + (whole.origin - model.origin) for model, link in zip(models, links)]
    tests = []
    for term, smooth in zip(whole.curve_names, whole.smooths):
        each = ((m, link) for m, link in zip(models, links) if term in m.curve_names)
        own = [m.residuals_from(link, m.curve_names.index(term), groups) for m, link in each]
        tests += [same_curve(own, smooth.edf)] if own[1:] else []
    return pooled([*tests, pooled(_coefficient_tests(models))])


def _coefficient_tests(models: Sequence[FittedModel]) -> list[FTest]:
    """A group that lacks a level may have another reference, so it is left out."""
    each = [model.design.linear.names if model.design.linear else [] for model in models]
    if not (names := max(each, key=len)):
        return []
    complete = (model for model, own in zip(models, each) if set(own) == set(names))
    return same_coefficients([model.param_estimate(names) for model in complete])
