"""A curve is one family's fit at one window size, on the exact or the interpolated surface."""

from math import floor

import numpy as np

from loesskit.engine.smoother import Smoother
from loesskit.engine.surface import Interpolated, Surface
from loesskit.engine.surface.grid import Grid
from loesskit.engine.surface.interpolated import Refined
from loesskit.fitting.curves.least_squares import Curve
from loesskit.fitting.curves.likelihood import LikelihoodCurve
from loesskit.fitting.curves.robust import RobustCurve
from loesskit.fitting.curves.votes import Votes
from loesskit.fitting.prepare import MOST_INTERPOLATED
from loesskit.fitting.problem import Problem, Size
from loesskit.settings import LIKELIHOOD_FAMILIES

# With surface="auto" the fit is exact up to this many distinct points, or as much work.
EXACT_SITES, EXACT_LIKELIHOOD_SITES = 20_000, 2_000
# The promise is 0.01 sd(y). Aiming lower at the sampled rows keeps it at the others too.
SAMPLED_ERROR, SAMPLED_ROWS = 0.005, 50
# From this many vertices on, the surface takes the exact fit's variances.
FINE_VERTICES = 300
# A vertex costs about as much as a window of this many rows by least squares.
VERTEX_ROWS = 50_000


def make_curve(problem: Problem, size: Size) -> Curve:
    if size not in problem.latest:
        problem.latest.clear()
        problem.latest[size] = _new_curve(problem, size)
    return problem.latest[size]


def _new_curve(problem: Problem, size: Size) -> Curve:
    smoother = problem.smoother(size)
    if problem.settings.surface == "interpolate":
        return curve_on(problem, interpolate(problem, size, problem.settings.cell))
    if may_interpolate(problem) and not _affordable(problem, size):
        return _refined(problem, smoother, size)
    return curve_on(problem, smoother)


def curve_on(problem: Problem, surface: Surface) -> Curve:
    sample, settings = problem.sample, problem.settings
    if problem.classes:
        return Votes(sample, surface, classes=problem.classes)
    if settings.family in LIKELIHOOD_FAMILIES:
        return LikelihoodCurve(sample, surface, name=settings.family)
    if settings.family == "symmetric":
        return RobustCurve(sample, surface, iterations=settings.iterations)
    return Curve(sample, surface)


def interpolate(problem: Problem, size: Size, cell: float) -> Interpolated:
    """The surface whose cells hold at most the share `cell` of a window's rows."""
    most_rows = floor(len(problem.sample) * min(problem.share(size) * cell, 1))
    return Interpolated(
        problem.smoother(size), Grid(problem.sample.sites, most_rows, problem.terms)
    )


def may_interpolate(problem: Problem) -> bool:
    """Whether surface="auto" leaves the choice open."""
    settings, predictors = problem.settings, len(problem.sample.sites.points.values)
    return (
        settings.surface == "auto"
        and settings.preset != "knn"
        and settings.metric == "euclidean"
        and predictors <= MOST_INTERPOLATED
        and (predictors > 1 or settings.family in LIKELIHOOD_FAMILIES)
    )


def _affordable(problem: Problem, size: Size) -> bool:
    likelihood, sites = problem.settings.family in LIKELIHOOD_FAMILIES, problem.sample.sites
    most = EXACT_LIKELIHOOD_SITES if likelihood else EXACT_SITES
    return len(sites) <= most or len(sites) ** 2 * problem.share(size) <= most**2 / 8


def _refined(problem: Problem, smoother: Smoother, size: Size) -> Curve:
    """Shrink the cells until the surface is close to the exact fit at sampled rows."""
    sites, sample = smoother.sites, problem.sample
    values = sites.points.values
    spaced = np.linspace(0, len(sites) - 1, SAMPLED_ROWS * len(values)).astype(np.intp)
    # The sparse rim has the widest cells, so it is sampled more than its share.
    ranks = np.geomspace(1, len(sites) / len(spaced), 6).astype(np.intp)
    ranks = np.r_[ranks - 1, -ranks]
    rim = [np.argpartition(row, ranks)[ranks] for row in values[1:]]
    at = sites.points[np.unique(np.r_[spaced, ranks % len(sites), *rim])]
    share, cell, exact = min(problem.share(size), 1), problem.settings.cell, None
    overhead = 0 if problem.settings.family in LIKELIHOOD_FAMILIES else VERTEX_ROWS
    most_vertices = len(sites) / (2 + overhead / (share * len(sites)))
    while 2 ** (len(values) - 1) / (share * cell) < most_vertices:
        surface = interpolate(problem, size, cell)
        if len(surface.grid.vertices) > FINE_VERTICES:
            surface = Refined(surface.exact, surface.grid)
        curve = curve_on(problem, surface)
        if exact is None or isinstance(curve, RobustCurve):
            exact = curve.mean(curve.predict(at, exact=True).values)
        gap = float(np.abs(curve.mean(curve.predict(at).values) - exact).max())
        error = gap / sample.deviation if sample.deviation else 0.0
        if error < SAMPLED_ERROR:
            curve.error = error
            return curve
        # At worst the error falls only as the cells' width, and at best as its square.
        cell /= max(2, min(error / SAMPLED_ERROR, 1e6) ** (0.8 * len(values)))
    return curve_on(problem, smoother)


__all__ = ["Curve", "LikelihoodCurve", "RobustCurve", "Votes"]
