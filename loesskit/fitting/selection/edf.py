"""The span that gives a smoother a wanted number of effective degrees of freedom."""

from collections.abc import Callable
from functools import cache

from loesskit.engine.sites import Sites
from loesskit.engine.smoother import Smoother
from loesskit.engine.windows import LocalModel
from loesskit.errors import LoessError
from loesskit.fitting.problem import Problem
from loesskit.fitting.selection.search import least_passing
from loesskit.fitting.sizes import Span
from loesskit.fitting.surface import make_curve
from loesskit.linear.fit import LinearFit

# Past all the rows a span grows by this factor a step, for so many steps.
WIDE_STEP, WIDE_STEPS = 1.05, 140
WIDEST_EQUIVALENT = 4.0
# An equivalent span is found on a sample of this many sites, or of so many for each edf.
SAMPLED_SITES, SITES_PER_DEGREE = 3000, 60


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
    """The span, of at most 4, that would give this fit's edf under the same weights."""
    sites, weights = linear.smoother.sites, linear.smoother.weights
    some = slice(None, None, 1 + len(sites) // int(SAMPLED_SITES + SITES_PER_DEGREE * linear.edf))
    counts = None if sites.counts is None else sites.counts[some]
    sites, weights = Sites(sites.space, sites.points[some], counts), weights[some].copy()
    widest = 1.0 if problem.period else WIDEST_EQUIVALENT

    @cache
    def trace(span: float) -> float:
        stretch = max(min(span, widest), 1) ** 0.5
        neighbors = Span(span).rows(sites.rows)
        model = LocalModel(problem.kernel, problem.terms, neighbors, stretch, span=span)
        return float(Smoother(sites, weights, model).influence(sites.points) @ weights)

    if linear.edf <= trace(widest):
        return widest
    return min(_nearest(trace, linear.edf, sites.rows, len(problem.terms)), widest)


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
