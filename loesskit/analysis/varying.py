"""From a formula's smooths to the curves that are fitted: with `by`, one for each level."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from loesskit.additive.terms import Wanted, restricted
from loesskit.analysis.breaks import checked_cuts
from loesskit.analysis.sizes import given_size
from loesskit.design.covariates import Levels
from loesskit.design.frame import Design
from loesskit.design.terms import Smooth
from loesskit.errors import LoessError, LoessWarning, listing, warn
from loesskit.fitting.problem import Problem
from loesskit.fitting.selection.edf import span_for_edf
from loesskit.settings import AUTO

MOST_LEVELS = 100
# A curve needs so many rows besides one for each term of its polynomial.
SPARE_ROWS = 2


def wanted_curves(design: Design, k: int, problem: Problem) -> Iterator[tuple[Smooth, Wanted]]:
    """The curves of one smooth. A level that cannot have a curve keeps its own constant."""
    smooth, alone = design.smooths[k], design.alone(k)
    size, by = given_size(alone, problem), smooth.by
    if by is None:
        yield smooth, Wanted(smooth.name, problem, problem, size, None)
        return
    curves, flat, searched = [smooth], [], []
    if isinstance(by, Levels):
        curves = [replace(smooth, level=code) for code in range(len(by.levels))]
    if len(curves) > MOST_LEVELS:
        raise LoessError(
            f"{smooth.name} has {len(curves):,} levels, and the limit is {MOST_LEVELS}. Merge "
            "some, or give by= to loess for a separate fit to each."
        )
    for curve in curves:
        factor, name = curve.factor(by.values), curve.name + curve.suffix
        order = problem.sample.order[factor[problem.sample.order] != 0]
        if len(order) < len(problem.terms) + SPARE_ROWS or not _varies(
            own := restricted(problem, factor), problem
        ):
            flat.append(name)
            continue
        if own.settings.breaks:
            try:
                checked_cuts(alone, own.settings, alone.x[:, order])
            except LoessError as error:
                raise LoessError(f"{name} cannot be fitted. {error}") from None
        try:
            size = given_size(alone, own)
            if own.settings.measure == "edf":
                span_for_edf(own, own.settings.size)
        except LoessError:
            searched.append(name)
            size = None
            own = replace(own, settings=replace(own.settings, measure="span", size=AUTO))
        yield curve, Wanted(name, problem, own, size, factor)
    names = ", ".join(alone.predictors.names)
    lack = f"{len(problem.terms) + SPARE_ROWS} rows that differ in {names}"
    if len(flat) == len(curves):
        where = "where by= is not zero" if smooth.is_coefficient else "in some level"
        raise LoessError(f"{smooth.name} needs {lack} {where}. Leave out by=.")
    if flat:
        warn(f"A curve needs {lack}, so these are flat: {listing(flat)}.", LoessWarning)
    if searched:
        warn(
            f"These have too few rows for the window that was given, so theirs is automatic: "
            f"{listing(searched)}.",
            LoessWarning,
        )


def _varies(problem: Problem, whole: Problem) -> bool:
    """Whether each predictor does so by more than rounding, and on each side of any breaks."""
    sites, values = problem.sample.sites, problem.sample.sites.points.values
    if sites.space.breaks and np.diff(sites.side_starts).min() < 2:
        return False
    return bool(np.all(np.ptp(values, axis=1) > 1e-7 * np.ptp(whole.sample.sites.bounds, axis=0)))
