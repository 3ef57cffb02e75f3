"""Refusing terms that the data cannot tell apart."""

from collections.abc import Sequence
from itertools import combinations
from typing import NoReturn

import numpy as np

from loesskit.additive.columns import LinearPart
from loesskit.additive.system import System
from loesskit.additive.terms import Term, places
from loesskit.arrays import Floats
from loesskit.errors import LoessError, listing
from loesskit.families.likelihood import Counts
from loesskit.fitting.problem import Problem

# Columns are collinear if a combination of them keeps less than this share of its variance.
COLLINEAR = 1e-11
# The smooths repeat a linear term if they leave less than this share of its variance.
REPEATED = 1e-3
# A trend may have a degree of freedom for each cycle, and so many more.
TREND_FREEDOM = 4


def trend_limit(trend: Problem, problems: Sequence[Problem]) -> float:
    """The most edf that a search may give a smooth, if others are cycles of the same predictor.

    A trend is what changes more slowly than the cycle. A richer one could follow the cycle too.
    """
    sample, limits = trend.sample, [np.inf]
    if sample.sites.space.is_line and not trend.period:
        rows = np.unique(np.linspace(0, len(sample) - 1, 50).astype(np.intp))
        x = sample.sites.row_values[:, rows]
        for cycle in problems:
            if period := cycle.period:
                sites = cycle.sample.sites
                phases = sites.row_values[:, places(cycle.sample.order)[sample.order[rows]]]
                if sites.space.distance(sites.space.values(x), phases).max() < 1e-6 * period:
                    limits.append(sample.sites.extent / period + TREND_FREEDOM)
    return min(limits)


# A coefficient is infinite if rows that are in any doubt hold less than this of its information.
SEPARATED = 1e-7


def check_terms(terms: Sequence[Term], linear: LinearPart, weights: Floats) -> None:
    """Refuse straight lines that repeat each other, be they linear terms or part of a smooth."""
    values = [t.problem.sample.sites.row_values.take(t.outward, axis=1) for t in terms]
    names = [*linear.names, *(term.name for term, own in zip(terms, values) for _ in own)]
    lines = np.vstack(values)
    lines -= lines.mean(axis=1, keepdims=True)
    lines /= np.abs(lines).max(axis=1, keepdims=True)
    weighted = lines * weights
    between = np.array([linear.matrix.T @ line for line in weighted])
    cross = np.block([[linear.cross(weights), between.T], [between, weighted @ lines.T]])
    size = np.sqrt(cross.diagonal())
    if not size.all():
        raise LoessError(
            f"The linear term {names[size.argmin()]!r} is constant in the rows that count, so it "
            "is collinear with the intercept. Leave it out."
        )
    shares, directions = np.linalg.eigh(cross / size / size[:, None])
    if shares[0] < COLLINEAR:
        raise LoessError(
            f"The terms {listing(_involved(names, directions[:, 0]))} are collinear: one is a "
            "combination of the others, so their effects cannot be told apart. Leave one out."
        )
    for (first, _), (second, other) in combinations(zip(terms, values), 2):
        sites = first.problem.sample.sites, second.problem.sample.sites
        if all(own.space.is_line for own in sites) and len(sites[0]) == len(sites[1]):
            steps = np.diff(other[0][first.inward])
            if steps.min() >= 0 or steps.max() <= 0:
                raise LoessError(
                    f"{first.name} and {second.name} put the rows in the same order, so they are "
                    "collinear: either can follow any curve of the other. Leave one out."
                )


def check_linear(system: System) -> None:
    """Refuse a linear term that the smooths can follow by themselves."""
    linear, last = system.columns.linear, system.columns.blocks[-1]
    cross = system.cross[last, last]
    whitening = np.linalg.inv(np.linalg.cholesky(cross))
    shares, directions = np.linalg.eigh(whitening @ system.information @ whitening.T)
    if shares[0] > REPEATED:
        return
    direction = whitening.T @ directions[:, 0]
    taken = np.square(system.apart @ direction) * system.cross.diagonal()
    sizes = np.sqrt([taken[block].sum() for block in system.columns.blocks[:-1]])
    smooths = _involved([window.term.name for window in system.windows], sizes)
    columns = _involved(linear.names[1:], (direction * np.sqrt(cross.diagonal()))[1:])
    raise LoessError(
        f"The linear part ({listing(columns)}) is collinear with {' and '.join(smooths)}, which "
        f"can follow over {1 - REPEATED:.1%} of its variance, so their effects cannot be told "
        "apart. Leave out one of them."
    )


def check_separation(system: System, link: Floats, resid: Floats) -> None:
    """Refuse a coefficient that only rows fitted with certainty bear on. It would be infinite."""
    problem, linear = system.windows[0].term.problem, system.columns.linear
    if not isinstance(problem.family, Counts):
        return
    is_extreme = problem.family.resolvable(link, problem.sample.total_weight / 2) != link
    # A row whose outcome defies such a fit has a huge working residual.
    is_certain = is_extreme & (np.abs(resid) < 2)
    if is_certain.any() and len(linear) > 1:
        last = system.columns.blocks[-1]
        whitening = np.linalg.inv(np.linalg.cholesky(system.cross[last, last]))
        others = linear.cross(system.weights * ~is_certain)
        shares, directions = np.linalg.eigh(whitening @ others @ whitening.T)
        if shares[0] < SEPARATED:
            refuse_separation(linear, whitening.T @ directions[:, 0])


def refuse_separation(linear: LinearPart, direction: Floats) -> NoReturn:
    sizes = (np.abs(direction) * abs(linear.matrix).max(axis=0).toarray().ravel())[1:]
    names = [name for name, size in zip(linear.names[1:], sizes) if size >= sizes.max() / 2]
    raise LoessError(
        f"The fit did not converge: the estimate grows without end for {listing(names)}. That "
        "happens when a term separates the outcomes perfectly, as a level with no events does, be "
        "it the reference level. Merge such levels, or leave out the term or those rows."
    )


def _involved(names: Sequence[str], direction: Floats) -> list[str]:
    matters = np.abs(direction) > 0.03 * np.abs(direction).max()
    return list(dict.fromkeys(name for name, held in zip(names, matters) if held))
