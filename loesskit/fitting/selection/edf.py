"""The span that gives a smoother a wanted number of effective degrees of freedom."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from loesskit.arrays import Floats, finite
from loesskit.engine.bins import SURVEYED_SITES, even_bins
from loesskit.engine.ladder import smooth_ladder
from loesskit.engine.scans.small import nearest_runs
from loesskit.engine.sites import Sites
from loesskit.engine.windows import TIE, LocalModel, span_rows
from loesskit.errors import LoessError
from loesskit.fitting.automatic.profile import Profile
from loesskit.fitting.problem import Problem
from loesskit.fitting.selection.search import least_passing
from loesskit.fitting.sizes import Span
from loesskit.fitting.surface import make_curve
from loesskit.linear.fit import LinearFit

# Past all the rows a span grows by this factor a step, for so many steps.
WIDE_STEP, WIDE_STEPS = 1.05, 140
WIDEST_EQUIVALENT = 4.0
# The spans that are tried, as multiples of the usual one, and the bins that they are tried on.
TRIED_SPANS = (0.3, 0.6, 0.85, 1.1, 1.4, 2, 4)
TRACED_BINS, TRACED_BINS_PER_DEGREE = 51, 6
# Where the edf falls so many times faster than the span rises, more spans are tried.
STEEP = 1.15


def span_for_edf(problem: Problem, edf: float) -> Span:
    """The span whose curve has the edf nearest to `edf`."""

    @cache
    def trace(span: float) -> float:
        return make_curve(problem, Span(span)).linear.edf

    rows, terms = len(problem.sample), len(problem.terms)
    span = _nearest(trace, edf, rows, terms)
    widest, narrowest = WIDE_STEP**WIDE_STEPS, _span(min(terms, rows) + 1, rows)
    if edf < trace(widest) - 0.05 or (span == narrowest and edf > trace(narrowest) + 0.5):
        raise LoessError(
            f"No span gives edf={edf:g}: with this data and degree it runs from "
            f"{trace(widest):.3g} to {trace(narrowest):.3g}."
        )
    return Span(min(span, 1.0) if problem.period else span)


def equivalent_span(problem: Problem, linear: LinearFit) -> float:
    """The span, of at most 4, that would give this fit's edf under the same weights.

    It is interpolated between the edf of a few spans, which are measured on bins.
    """
    sites, widest = linear.smoother.sites, 1.0 if problem.period else WIDEST_EQUIVALENT
    # The edf is about in inverse proportion to the span.
    usual = min(len(problem.terms) * len(sites.sides) / linear.edf, 1)
    spans = np.array(sorted({1.0, *(min(usual * tried, widest) for tried in TRIED_SPANS)}))
    traces = _traces(problem, linear, spans)
    above = int(np.count_nonzero(traces > linear.edf))
    if 0 < above < len(spans):
        (narrow, wide), (more, fewer) = spans[above - 1 :][:2], traces[above - 1 :][:2]
        if more / fewer > STEEP * wide / narrow:  # It may drop all at once, as at a heap of ties.
            spans = np.linspace(narrow, wide, 2 * len(TRIED_SPANS))
            traces = _traces(problem, linear, spans)
    span = float(np.exp(np.interp(-np.log(linear.edf), -np.log(traces), np.log(spans))))
    return round(span * sites.rows) / sites.rows


def _traces(problem: Problem, linear: LinearFit, spans: Floats) -> Floats:
    """The edf of rising spans, on bins. They are made never to rise."""
    weights, traces = linear.smoother.weights + 1e-300, np.zeros(len(spans))
    for part, own in linear.smoother.sites.sides:
        bins = even_bins(own, max(TRACED_BINS, TRACED_BINS_PER_DEGREE * linear.edf))
        merged, held = bins.merge(own, weights[part]), bins.total(weights[part])
        models = list(_on_bins(problem, own, merged, spans.tolist()))
        traces += (
            finite(smooth_ladder(merged, held, models, np.empty((0, len(held)))).influence) @ held
        )
    return np.minimum.accumulate(traces)


def _on_bins(
    problem: Problem, sites: Sites, bins: Sites, spans: list[float]
) -> Iterator[LocalModel]:
    """Each span's windows at the bins, as wide as the rows themselves make them."""
    rows, z, kernel = sites.unrolled.row_values[0], bins.points.values[0], problem.kernel
    x = rows[np.linspace(0, len(rows) - 1, min(len(rows), SURVEYED_SITES)).round().astype(np.intp)]
    for span in spans:
        k = max(round(span_rows(span, sites.rows) * len(x) / len(rows)), 1)
        radius = np.maximum(nearest_runs(x, z, k)[1], TIE * sites.extent)
        profile = Profile(bins, radius * (max(span, 1) ** 0.5 / kernel.scales))
        yield LocalModel(kernel, problem.terms, radius=profile)


def _span(steps: int, rows: int) -> float:
    return steps / rows if steps <= rows else WIDE_STEP ** (steps - rows)


def _nearest(trace: Callable[[float], float], edf: float, rows: int, terms: int) -> float:
    least, most = min(terms, rows) + 1, rows + WIDE_STEPS

    def excess(steps: int) -> float:
        return trace(_span(min(steps, most), rows)) - edf

    # The trace falls about as 1 / span, which tells where to begin.
    guess = max(least, min(int(rows * terms / edf / 1.5), rows))
    begin = guess if excess(guess) > 0 else least
    fine = max(1, begin // 2000)
    found = least_passing(lambda k: excess(begin + k * fine) <= 0, 0, most // fine)
    last = most if found is None else min(begin + found * fine, most)
    return _span(min({last, max(last - fine, least)}, key=lambda k: abs(excess(k))), rows)
