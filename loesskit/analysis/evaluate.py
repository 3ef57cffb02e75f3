"""The curve at the caller's points, in the caller's units, with a warning if unsupported."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from loesskit.analysis.model import FittedModel
from loesskit.analysis.sizes import warn_of_thin
from loesskit.analysis.smooth import FittedSmooth
from loesskit.analysis.units import Per, per_factor
from loesskit.arrays import Floats, Ints, Mask, expand
from loesskit.design.columns import tidy
from loesskit.design.frame import Design, read_amounts
from loesskit.design.predictors import Query
from loesskit.design.table import Table
from loesskit.engine.smoother import EMPTY
from loesskit.engine.space import Points, select
from loesskit.engine.terms import Term
from loesskit.errors import ExtrapolationWarning, LoessError, count, warn
from loesskit.progress import long_job
from loesskit.settings import positive, whole


@dataclass(frozen=True)
class Evaluation:
    """The curve, on the link scale, at those `rows` of a query that are complete.

    `free` is the first of its `values` before they were made monotone.
    """

    query: Query
    rows: Ints | None
    at: Points
    values: Floats
    free: Floats

    def expand(self, values: Floats) -> Floats:
        """One value for each row of the query."""
        return expand(values, self.rows, self.query.x.shape[1])


class OwnQuery(Query):
    """The query for the rows of the fit itself."""


def locate(smooth: FittedSmooth, newdata: Any) -> Query:
    """The caller's new data, or without any the rows of the fit."""
    design = smooth.design
    if newdata is not None:
        return design.predictors.locate(newdata)
    return OwnQuery(design.expand(design.x), index=design.index.view())


def exposure(design: Design, query: Query) -> Floats | float:
    """What turns rates into counts: the query's exposure, if it has one."""
    name = design.exposure_column
    if design.exposure is not None and isinstance(query, OwnQuery):
        return design.expand(design.exposure)
    if name is None or query.table is None or name not in query.table.names:
        return 1.0
    return read_amounts(tidy(query.table[name]), "exposure")


def weights_at(model: FittedModel, query: Query, given: Any) -> Floats | float | None:
    """The weights of the query's rows: those given, or for the fit's own rows its own."""
    design = model.design
    if given is None:
        is_own = isinstance(query, OwnQuery) and model.weight_type != "frequency"
        return design.expand(design.weights) if is_own and design.weights is not None else None
    if np.ndim(given) == 0 and not isinstance(given, str):
        return positive("weights", given)
    if isinstance(query, OwnQuery) and isinstance(given, str):
        raise LoessError(f"weights={given!r} names a column of the new data, but none was given.")
    table = Table(query.frame) if query.table is None else query.table
    return read_amounts(tidy(table.vector(given, "weights")), "weights")


def evaluate(
    smooth: FittedSmooth, query: Query, derivative: Term = (), extrapolate: bool = True
) -> Evaluation:
    sites = smooth.sample.sites
    with np.errstate(over="ignore"):
        values = sites.space.values(query.x)
    low, high = sites.bounds[:, :, None]
    supported = ((values >= low) & (values <= high)).all(axis=0)
    # A local mean is as stable anywhere, and our own grids keep to where the data are.
    watched = query.table is not None and smooth.settings.degree > 0
    if watched and len(inside := np.flatnonzero(supported)):
        some = values if len(inside) == len(supported) else select(values, inside)
        supported[inside[smooth.support.lacking(sites.space.points(some))]] = False
    wanted = np.isfinite(values).all(axis=0) if extrapolate else supported
    rows = None if wanted.all() else np.flatnonzero(wanted)
    at = sites.space.points(values if rows is None else select(values, rows))
    if not len(at):
        curves = 1 if smooth.design.classes is None else len(smooth.design.classes)
        return Evaluation(query, rows, at, np.empty((curves, 0)), np.empty(0))
    with long_job("Predicting", smooth.settings.progress):
        found = smooth.predict(at, derivative)
    if query.table is not None or len(values) == 1:
        warn_of_thin(smooth.units, smooth.fit.size, at, found.status)
    overflows = not np.isfinite(found.values[0, found.status != EMPTY]).all()
    if derivative and len(flat := np.flatnonzero(found.values[0] == 0)):
        found.values[0, flat[_lacks_term(smooth, at[flat], derivative)]] = np.nan
    free = found.values[0].copy() if smooth.monotone else found.values[0]
    if (monotone := smooth.monotone) and derivative:
        found.values[0] = monotone.derivative(found.values[0], at, len(derivative))
    elif monotone:
        found.values[0] = monotone.carry(monotone.held, at)
    outside = int(np.count_nonzero(~supported[wanted] & (found.status != EMPTY)))
    if outside and overflows:
        raise LoessError(
            "Some points lie so far outside the data that the local polynomial overflows. "
            "Leave them out, or use predict(extrapolate=False)."
        )
    if outside and watched:
        warn(
            f"The curve was extrapolated to {count(outside, 'point')} outside the data or in a gap "
            "in it, where it is unreliable. predict(extrapolate=False) gives NaN there.",
            ExtrapolationWarning,
        )
    return Evaluation(query, rows, at, found.values, free)


def _lacks_term(smooth: FittedSmooth, at: Points, derivative: Term) -> Mask:
    """Where a window had to drop this term, whose derivative is then unknown and not zero."""
    duals = smooth.fit.curve.smoother.exact.local_fits(at, [derivative]).duals[0]
    return ~duals.any(axis=0)


def derivative_unit(smooth: FittedSmooth, term: Term, asked: Any) -> float:
    """What takes a derivative from the sites' units to those that the caller `asked` for."""
    divisor = np.prod(smooth.sample.sites.space.divisor[list(term)])
    return float(per_factor(smooth.design.predictors, term, asked) / divisor)


def named_orders(derivative: Any, names: list[str]) -> Mapping[str, Any]:
    """The caller's `derivative`, as an order for each of the predictors that it concerns."""
    derivative = derivative.derivative if isinstance(derivative, Per) else derivative
    if isinstance(derivative, Mapping):
        return derivative
    if (order := whole("derivative", derivative, 0, None)) and len(names) > 1:
        raise LoessError(
            "With several predictors, name the one to differentiate by, as in "
            f"derivative={{{names[0]!r}: {order}}}."
        )
    return {names[0]: order} if order else {}


def derivative_term(smooth: FittedSmooth, derivative: Any) -> Term:
    """The local polynomial's term for the caller's `derivative`."""
    predictors, terms = smooth.design.predictors, smooth.fit.problem.terms
    if not (derivative := named_orders(derivative, predictors.names)):
        return ()
    orders = {
        predictors.position(name, "derivative"): whole("derivative", order, 0, None)
        for name, order in derivative.items()
    }
    if (total := sum(orders.values())) > terms.degree:
        raise LoessError(
            f"A derivative of order {total} needs a local polynomial of at least that degree, "
            f"but this fit has degree {terms.degree}."
        )
    term = tuple(sorted(j for j, order in orders.items() for _ in range(order)))
    for j, _ in smooth.sample.sites.space.cycles:
        if j in term:
            raise LoessError(
                f"A surface has no derivative along its cycle {predictors.names[j]!r}. Compare two "
                "points with contrast(), or give the cycle a lo() term of its own."
            )
    if term not in terms.position:
        raise LoessError(
            f"The local polynomial has no term for derivative={dict(derivative)}: drop_square "
            "or feature_weights='learn' left it out."
        )
    return term
