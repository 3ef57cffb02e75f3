"""Comparisons in the caller's units: with a reference point, of two groups, and of all groups."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from loesskit.analysis.bands import BandOptions, Interval, as_ratios, interval
from loesskit.analysis.evaluate import locate
from loesskit.analysis.fitted import Analysis, analyse
from loesskit.analysis.grid import along, default_grid, defined
from loesskit.analysis.monotone import held_contrast
from loesskit.analysis.prepare import find_cycle
from loesskit.arrays import Floats
from loesskit.design.frame import Design
from loesskit.design.predictors import Query
from loesskit.engine.parallel import chunks
from loesskit.errors import LoessError, held_warnings
from loesskit.inference.bands import unit_rows
from loesskit.inference.comparison import FTest
from loesskit.inference.contrasts import (
    POINTS_AT_ONCE,
    contrast_table,
    distinct_share,
    subtract,
    welch,
)
from loesskit.inference.groups import Group, same_curve
from loesskit.inference.multipliers import multiplier
from loesskit.inference.propagation import PATH_STEPS, angles
from loesskit.linear.criteria import ROUNDING
from loesskit.settings import AUTO

STEPS_PER_DEGREE = 8
# Curves worth comparing mostly bend the same way, so their biases have about this correlation.
ALIKE_BIAS = 0.5


def reference_point(analysis: Analysis, reference: Any) -> Query:
    query = None if reference is None else locate(analysis, reference)
    if query is None or query.x.shape[1] != 1 or np.isnan(query.x).any():
        raise LoessError(
            "reference must be one point, with a value for each of "
            f"{analysis.design.predictors.inputs} and none missing."
        )
    return query


def grid_through(analysis: Analysis, reference: Query) -> Query:
    """The default grid. Along one predictor it takes in the reference, where the band pinches."""
    grid, (variable, *others) = default_grid(analysis), analysis.design.predictors.variables
    if others:
        return grid
    numbers = variable.at(grid)
    place = variable.at(reference) if variable.name in reference.frame else reference.x[0]
    return defined(analysis, np.union1d(numbers, np.clip(place, numbers[0], numbers[-1]))[None])


def contrast(analysis: Analysis, query: Query, reference: Query, options: BandOptions) -> Floats:
    """The `COLUMNS` for the curve less its value at the reference, or for their ratio."""
    base = interval(analysis, reference, options)

    def table(points: Query) -> Floats:
        own = interval(analysis, points, options)
        if not len(own.found.at):
            return own.table(options.level)
        alpha = (1 - options.level) / own.points
        numbers = contrast_table(own.uncertainty, base.uncertainty, alpha, own.is_path)
        return own.found.expand(numbers)

    found = held_contrast(analysis, query, reference, table)
    return as_ratios(found) if analysis.family.link.ratio else found


def difference(first: Analysis, second: Analysis, query: Query, options: BandOptions) -> Floats:
    """The `COLUMNS` for the first curve less the second."""
    a, b = pair = [interval(analysis, query, options) for analysis in (first, second)]
    if not len(a.found.at):
        return a.table(options.level)
    each, df, allowance = np.transpose([_errors(side) for side in pair], (1, 0, 2))
    se = np.hypot(*each)
    if first.clusters:
        parts, loadings = chunks(len(se), POINTS_AT_ONCE), _loadings(a, b, each)
        se = np.concatenate([np.linalg.norm(loadings(part), axis=1) for part in parts])
    biases = each * np.sqrt(np.square(allowance) - 1)
    bias = np.sqrt(np.sum(np.square(biases), axis=0) - 2 * ALIKE_BIAS * np.prod(biases, axis=0))
    distinct = distinct_share([first.sample.clusters, second.sample.clusters])
    df = welch(np.square(each / (np.nanmax(each, initial=0) or 1)), df, distinct)
    length = _tube_length(first, second, query, options) if a.is_path else 0.0
    half = multiplier((1 - options.level) / a.points, df, length) * np.hypot(se, bias)
    fit, (se, half) = a.fit - b.fit, a.found.expand(np.array([se, half]))
    return np.array([fit, se, fit - half, fit + half])


def compare_curves(analyses: Sequence[Analysis], design: Design) -> FTest:
    """The test that the groups have one curve. `design` holds their rows, group after group."""
    settings = analyses[0].settings
    plain: dict[str, Any] = {"kernel": "tricube", "surface": "auto", "errors": "independent"}
    plain |= {"degree": 2} if len(design.x) == 1 else {}
    plain |= {"feature_weights": None} if settings.learns else {}
    with held_warnings():  # This curve is never shown.
        whole = analyse(
            replace(design, clusters=None),
            replace(settings, measure="span", size=AUTO, preset="loess", **plain),
        )
    curves = np.split(whole.values[0], np.cumsum([len(a.design.y) for a in analyses]))
    groups, noises = [], [analysis.noise for analysis in analyses]
    for analysis, curve in zip(analyses, curves):
        sample, y = analysis.sample, analysis.fit.pilot.working.y
        shift = sample.centre - whole.sample.centre + np.log(sample.level / whole.sample.level)
        resid = y + shift - curve[sample.order]
        resid *= np.abs(resid).max() > ROUNDING * np.abs(y).max()
        groups.append(Group(analysis.noise.beside(noises), analysis.row_x, resid))
    return same_curve(groups, whole.curve.linear.edf)


def _errors(side: Interval) -> Floats:
    """The standard error, its degrees of freedom and the allowance, at the complete points."""
    known, rows = side.uncertainty, side.found.rows
    se = side.se if rows is None else side.se[rows]
    return np.array(np.broadcast_arrays(se, known.df, known.allowance))


def _loadings(a: Interval, b: Interval, se: Floats) -> Callable[[slice], Floats]:
    """Those of the difference at some of the points, given each side's `se`, (2, points)."""
    sides = a.uncertainty, b.uncertainty
    noises = [side.estimator.noise for side in sides]
    paired = [replace(side.estimator, noise=n.beside(noises)) for side, n in zip(sides, noises)]

    def of(k: int, part: slice) -> Floats:
        side = sides[k]
        kernels = unit_rows(side.estimator.kernels(side.at[part], side.derivative))
        own = side.propagate(kernels)[0]
        if paired[k].noise is noises[k]:
            return se[k, part, None] * unit_rows(own)
        size = np.linalg.norm(own, axis=1) + 1e-300
        return (se[k, part] / size)[:, None] * paired[k].propagation(kernels)[0]

    return lambda part: subtract(of(0, part), of(1, part), same_shocks=bool(a.analysis.clusters))


def _tube_length(first: Analysis, second: Analysis, query: Query, options: BandOptions) -> float:
    """Along the range that both groups cover, and on to any of the query beyond it."""
    x = [analysis.design.x[0, analysis.sample.order] for analysis in (first, second)]
    asked = query.x[0, ~np.isnan(query.x[0])]
    low = min(max(values.min() for values in x), asked.min())
    high = max(min(values.max() for values in x), asked.max())
    if cycle := find_cycle(first.design, first.settings):
        (low, high), x = cycle.ends, []
    size = max(PATH_STEPS, STEPS_PER_DEGREE * (first.curve.linear.edf + second.curve.linear.edf))
    z = along(np.clip(np.concatenate([[low, high], *x]), low, high), int(size))
    if len(z) < 2:
        return 0.0
    steps = np.linspace(0, len(z) - 2, min(len(z) - 1, PATH_STEPS)).round().astype(np.intp)
    path = Query(np.concatenate([z[steps], z[steps + 1]])[None], query.frame)
    with held_warnings():  # The caller did not ask for these points.
        a, b = (interval(analysis, path, options) for analysis in (first, second))
    loadings = np.nan_to_num(_loadings(a, b, np.array([a.se, b.se]))(slice(None)))
    return float(angles(*np.split(loadings, 2)).mean() * (len(z) - 1))
