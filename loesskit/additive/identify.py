"""What the data cannot tell apart: terms that repeat or overlap."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from loesskit.additive.columns import null_space
from loesskit.additive.penalties import Model
from loesskit.additive.terms import Layout, Term, positions
from loesskit.arrays import Floats, finite
from loesskit.engine.parallel import chunks
from loesskit.errors import LoessError, listing
from loesskit.families.gaussian import Slopes
from loesskit.fitting.problem import Problem

# Terms overlap if one can follow more than this share of the variance of the other's slowest shape.
OVERLAPPING = 0.95
# A trend may have a degree of freedom for each cycle, and so many more.
TREND_FREEDOM = 4


def trend_limit(trend: Problem, problems: Sequence[Problem]) -> float:
    """The most edf that a search may give a smooth, if others are cycles of the same predictor.

    A trend is what changes more slowly than the cycle. A richer one could follow the cycle too.
    """
    sample, limits = trend.sample, [np.inf]
    cycles = [problem for problem in problems if problem.period]
    if cycles and sample.sites.space.is_line and not trend.period:
        rows = np.unique(np.linspace(0, len(sample) - 1, 50).astype(np.intp))
        x = sample.sites.row_values[:, rows]
        for cycle in cycles:
            sites, period = cycle.sample.sites, cycle.period or 0
            phases = sites.row_values[:, positions(cycle.sample.order)[sample.order[rows]]]
            if sites.space.distance(sites.space.values(x), phases).max() < 1e-6 * period:
                limits.append(sample.sites.extent / period + TREND_FREEDOM)
    return min(limits)


def shared_means(term: Term, layout: Layout, terms: Sequence[Term]) -> Floats:
    """The means of a smooth's shapes over the rows that all the curves of its problem reach.

    The solver centres each curve on its own rows. But a factor's coefficients should compare its
    levels at the same values of the predictor. If the levels share no range, that cannot be done.
    """
    sample, none = term.problem.sample, np.zeros(len(layout.levels))
    if term.factor is None or layout.shapes is None:
        return none
    bounds = np.array([t.own.sample.sites.bounds for t in terms if t.problem is term.problem])
    low, high = bounds[:, 0, :, None].max(axis=0), bounds[:, 1, :, None].min(axis=0)
    sites, weights = sample.sites, sample.site_weights
    weights = weights * ((sites.points.values >= low) & (sites.points.values <= high)).all(axis=0)
    if not len(shared := np.flatnonzero(weights)):
        return none
    parts = (shared[part] for part in chunks(len(shared), 10_000))
    each = (weights[p] @ finite(layout.shapes.each(sites.points[p], ())) for p in parts)
    return sum(each) / weights.sum() - layout.levels


def check_terms(model: Model) -> None:
    """Refuse a linear term that repeats others, or a smooth's straight line or step."""
    linear, information = model.linear, model.equations.information
    names = _column_names(model)
    straight, size = np.flatnonzero(model.orders < 1), information.diagonal().copy()
    factor = []
    if (means := model.equations.within.means) is not None:
        if np.bincount(linear.levels, minlength=len(linear.absorbed) + 1).min() == 0:  # type: ignore[arg-type]
            raise LoessError("A level of the largest factor has no weight. Leave out its rows.")
        size += model.equations.level_weights @ np.square(means)
        straight, factor = straight[1:], [linear.names[linear.absorbed[0]].partition("[")[0]]
    if not size[straight].all():
        raise LoessError(
            f"The linear term {names[straight[size[straight].argmin()]]!r} is constant in the rows "
            "that count, so it is collinear with the intercept. Leave it out."
        )
    for direction in null_space(information[np.ix_(straight, straight)], size[straight]).T:
        involved = straight[np.abs(direction) > 0.03 * np.abs(direction).max()]
        is_repeat = not factor and np.abs(direction[: len(linear)]).max() < 1e-4
        if not is_repeat:  # Smooths may share a line, since their sum is still known.
            terms = dict.fromkeys([*(names[k] for k in involved), *factor])
            raise LoessError(
                f"The terms {listing(terms)} are collinear: one is a combination of the others, so "
                "their effects cannot be told apart. Leave one out."
            )


def overlaps(model: Model) -> Iterator[tuple[str, str]]:
    """Pairs of terms, of which one is nearly a smooth function of the other's predictors."""
    columns, linear = model.columns, model.linear
    cross = model.equations.information
    if linear.levels is None:
        cross = cross - np.outer(cross[0], cross[0]) / cross[0, 0]

    def followed(smooth: int) -> Floats:
        """The share of each column's variance that one smooth's waves can follow."""
        own = model.waves(smooth)[: max(2, len(model.working) // 10)]
        taken = np.linalg.lstsq(cross[own][:, own], cross[own], rcond=1e-10)[0]
        return np.einsum("wc,wc->c", taken, cross[own]) / np.maximum(cross.diagonal(), 1e-300)

    shares = [followed(k) > OVERLAPPING for k in range(len(model.terms))]
    for (j, first), (k, second) in combinations(enumerate(model.terms), 2):
        if shares[j][columns.places[k].start] or shares[k][columns.places[j].start]:
            yield first.name, second.name
    for term, own in zip(model.terms, shares):
        for column in np.flatnonzero(own[1 : len(linear)]):
            yield term.name, linear.names[linear.own[column + 1]]


def check_baseline(model: Model, slopes: Slopes) -> None:
    """Refuse a term that is the same for all the rows that are at risk together."""
    names, straight = _column_names(model), np.flatnonzero(model.orders <= 0)[1:]
    left = slopes.baseline.unexplained(model.columns, slopes.weights, straight)
    for direction in null_space(left, np.ones(len(straight))).T:
        involved = straight[np.abs(direction) > 0.03 * np.abs(direction).max()]
        if involved[0] < len(model.linear) or len(involved) == 1:
            raise LoessError(
                f"{'A combination of ' * (len(involved) > 1)}{listing(names[k] for k in involved)} "
                "is the same for all the rows that are at risk together, so the baseline hazard "
                "already holds its effect. Leave out what is in strata() or follows from the time."
            )


def _column_names(model: Model) -> list[str]:
    names = [model.linear.names[k] for k in model.linear.own]
    return names + [term.name for term, own in zip(model.terms, model.layouts) for _ in own.orders]
