"""Where a curve is solved: at every point, or at the corners of cells and blended between."""

from math import ceil, floor

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine import cost
from loesskit.engine.bins import even_bins
from loesskit.engine.surface.grid import Grid
from loesskit.engine.surface.interpolated import Interpolated, Refined
from loesskit.errors import LoessError
from loesskit.families import Curve
from loesskit.fitting.automatic.scoring import settle_on_bins
from loesskit.fitting.problem import Problem
from loesskit.fitting.sizes import Size, Span
from loesskit.linear.binning import Binning

MOST_INTERPOLATED = 4
# With surface="auto" the fit is exact up to this many distinct points, by least squares and by
# local likelihood, and beyond that if it is estimated to take no longer than this.
EXACT_SITES, EXACT_LIKELIHOOD_SITES, EXACT_SECONDS = 20_000, 2_000, 0.25
# An exact fit that is estimated to take longer than this on one core is refused.
MOST_SECONDS = 300
# A search is judged by the fit at this span.
NARROW_SPAN = 0.1
# An interpolated surface stays within 0.01 sd(y) of the exact one. It aims at half of that at the
# rows where it is checked, to leave room for the others.
SAMPLED_ERROR, SAMPLED_ROWS = 0.005, 50
# From this many vertices on, the surface takes the exact fit's variances.
FINE_VERTICES = 300
# A vertex costs about as much as a window of this many rows by least squares.
VERTEX_ROWS = 50_000
# The bins in a window, for each local term, on which a quantile may converge.
QUANTILE_BINS_PER_TERM = 20


def make_curve(problem: Problem, size: Size, start: Floats | None = None) -> Curve:
    """The family's curve at this size, on the surface that the settings and the cost call for."""
    settings, sites = problem.settings, problem.sample.sites
    if problem.family.is_kinked and start is None and not sites.space.is_line:
        start = _binned_start(problem, size)
    if settings.surface == "interpolate":
        return problem.family.fit(problem.sample, interpolate(problem, size, settings.cell), start)
    by_window = problem.family.fits_each_window and start is None
    small = len(sites) <= (EXACT_LIKELIHOOD_SITES if by_window else EXACT_SITES)
    seconds = 0.0 if small else exact_seconds(problem, size, by_window)
    rough = seconds > EXACT_SECONDS and may_interpolate(problem, by_window)
    if rough and (curve := _refined(problem, size, start, 0 if by_window else VERTEX_ROWS)):
        return curve
    _refuse_long(problem, seconds)
    return problem.family.fit(problem.sample, problem.smoother(size.model(problem)), start)


def check_search(problem: Problem) -> None:
    """Refuse a search whose fit would be refused even if it found a narrow window."""
    is_exact = problem.settings.surface != "interpolate" and not may_interpolate(problem, False)
    if is_exact and len(problem.sample.sites) > EXACT_SITES and problem.settings.preset != "knn":
        _refuse_long(problem, exact_seconds(problem, Span(NARROW_SPAN), False))


def _refuse_long(problem: Problem, seconds: float) -> None:
    sites = problem.sample.sites
    if seconds > MOST_SECONDS:
        raise LoessError(
            f"An exact fit to {len(sites):,} distinct points in {len(sites.points.values)} "
            f"predictors would take about {ceil(seconds / 60)} minutes, and the limit is "
            f"{MOST_SECONDS // 60}. Add the predictors' effects, as in y ~ lo(a) + lo(b) + lo(c), "
            "or give a narrower window or a sample of the rows."
        )


def exact_seconds(problem: Problem, size: Size, by_window: bool) -> float:
    """The estimated time of an exact fit at the data."""
    sites = problem.sample.sites
    return cost.seconds(
        sites, size.model(problem), len(sites), "likelihood" if by_window else "fit"
    )


def interpolate(problem: Problem, size: Size, cell: float) -> Interpolated:
    """The surface whose cells hold at most the share `cell` of a window's rows."""
    most_rows = floor(len(problem.sample) * min(size.share(problem) * cell, 1))
    grid = Grid(problem.sample.sites, most_rows, problem.terms)
    return Interpolated(problem.smoother(size.model(problem)), grid)


def may_interpolate(problem: Problem, by_window: bool) -> bool:
    """Whether surface="auto" leaves the choice open."""
    settings, predictors = problem.settings, len(problem.sample.sites.points.values)
    return (
        settings.surface == "auto"
        and settings.preset != "knn"
        and settings.metric == "euclidean"
        and predictors <= MOST_INTERPOLATED
        and (predictors > 1 or by_window)
    )


def _binned_start(problem: Problem, size: Size) -> Floats | None:
    """A quantile takes many passes, so on a large surface all but the last are made on bins."""
    sample = problem.sample
    wanted = (
        QUANTILE_BINS_PER_TERM
        * max(len(problem.terms), 3)
        / np.clip(size.share(problem), 1e-9, 0.2)
    )
    if 2 * wanted > len(sample.sites):
        return None
    binning = Binning.of(sample, even_bins(sample.sites, wanted))
    return settle_on_bins(problem, binning, size.model(problem))


def _refined(problem: Problem, size: Size, start: Floats | None, overhead: int) -> Curve | None:
    """Shrink the cells until the surface is close to the exact fit at sampled rows, if it pays."""
    sample, sites = problem.sample, problem.sample.sites
    values = sites.points.values
    spaced = np.linspace(0, len(sites) - 1, SAMPLED_ROWS * len(values)).astype(np.intp)
    # The sparse rim has the widest cells, so it is sampled more than its share.
    ranks = np.geomspace(1, len(sites) / len(spaced), 6).astype(np.intp)
    ranks = np.r_[ranks - 1, -ranks]
    rim = [np.argpartition(row, ranks)[ranks] for row in values[1:]]
    at = sites.points[np.unique(np.r_[spaced, ranks % len(sites), *rim])]
    share, cell, exact = min(size.share(problem), 1), problem.settings.cell, None
    most_vertices = len(sites) / (2 + overhead / (share * len(sites)))
    while 2 ** (len(values) - 1) / (share * cell) < most_vertices:
        surface = interpolate(problem, size, cell)
        if len(surface.grid.vertices) > FINE_VERTICES:
            surface = Refined(surface.exact, surface.grid)
        curve = problem.family.fit(sample, surface, start)
        if exact is None or curve.robustness is not None:
            exact = curve.mean(curve.predict(at, exact=True).values)
        gap = float(np.abs(curve.mean(curve.predict(at).values) - exact).max())
        error = gap / (sample.level * sample.deviation) if sample.deviation else 0.0
        if error < SAMPLED_ERROR:
            curve.error = error
            return curve
        # At worst the error falls only as the cells' width, and at best as its square.
        cell /= max(2, min(error / SAMPLED_ERROR, 1e6) ** (0.8 * len(values)))
    return None
