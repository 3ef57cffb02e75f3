"""A fit together with its design: where the engine's sorted rows and units become the caller's."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Floats, Ints, expand
from loesskit.design.columns import Scale, tidy
from loesskit.design.frame import Design, read_amounts
from loesskit.design.predictors import Query
from loesskit.engine.smoother import EMPTY, THIN
from loesskit.engine.space import Points, select
from loesskit.engine.terms import Term
from loesskit.errors import ExtrapolationWarning, LoessError, ThinWindowWarning, count, warn
from loesskit.fitting import Fit
from loesskit.fitting.problem import Size
from loesskit.fitting.selection.guards import size_that_works
from loesskit.inference.confusion import confusion
from loesskit.inference.statistics import Statistics, statistics_of
from loesskit.settings import Settings, whole

# Enough of the troubled windows to find a size that works.
ADVISED_POINTS = 5000


@dataclass(frozen=True)
class Evaluation:
    """The curve, on the engine's scale, at those `rows` of a query that are complete."""

    query: Query
    rows: Ints | None
    at: Points
    values: Floats

    def expand(self, values: Floats) -> Floats:
        """One value for each row of the query."""
        return expand(values, self.rows, self.query.x.shape[1])


class Analysis:
    """Making one fits the curve at the data, and warns of any trouble there."""

    def __init__(self, design: Design, fit: Fit) -> None:
        self.design, self.fit = design, fit
        self.curve, self.sample = fit.curve, fit.problem.sample
        self.settings: Settings = fit.problem.settings
        sites, estimates = self.sample.sites, self.curve.estimates
        # The curve at each complete row. A row of zero weight is predicted like a new one.
        self.values = self.unsort(sites.spread(estimates.values))
        at, status, counts = sites.points, estimates.status, sites.counts
        if len(self.sample) < len(design.y):
            absent = np.flatnonzero(np.isnan(self.values[0]))
            others = sites.space.locate(select(design.x, absent))
            found = self.curve.predict(others)
            self.values[:, absent] = found.values
            at = sites.space.points(np.hstack([at.values, others.values]))
            status, counts = (
                np.r_[status, found.status],
                np.r_[sites.row_counts, np.ones(len(absent))],
            )
        self._warn_of_thin(at, status, counts)

    @cached_property
    def statistics(self) -> Statistics:
        return statistics_of(self.fit)

    @cached_property
    def confusion(self) -> tuple[Ints, float]:
        return confusion(self.fit)

    @property
    def surface(self) -> str:
        return "direct" if self.curve.surface is self.curve.surface.exact else "interpolate"

    @property
    def size_name(self) -> str:
        return "k" if self.settings.preset == "knn" else self.fit.size.measure

    @property
    def feature_weights(self) -> pd.Series | None:
        if self.settings.feature_weights is None:
            return None
        multipliers = self.sample.sites.space.multipliers.copy()
        return pd.Series(multipliers, self.design.predictors.names, name="feature_weights")

    @property
    def path(self) -> pd.DataFrame | None:
        """What the search tried."""
        if self.fit.selection is None:
            return None
        sizes, edf, score = np.array(self.fit.selection.path).T
        columns = {self.fit.size.measure: self.size_in_units(sizes), "edf": edf, "score": score}
        return pd.DataFrame(columns)

    def unsort(self, by_sorted_row: Floats, fill: float = np.nan) -> Floats:
        """One value for each complete row, with `fill` where the weight is zero."""
        shape = (*by_sorted_row.shape[:-1], len(self.design.y))
        whole = np.empty(shape) if len(self.sample) == shape[-1] else np.full(shape, fill)
        for target, source in zip(np.atleast_2d(whole), np.atleast_2d(by_sorted_row)):
            target[self.sample.order] = source
        return whole

    def series(self, by_row: Floats, name: str) -> pd.Series:
        """A value for each complete row, on the caller's index. The array becomes the Series'."""
        return pd.Series(
            self.design.expand(by_row), self.design.index.view(), name=name, copy=False
        )

    @property
    def fitted(self) -> Floats:
        mean = self.curve.mean(self.values[0])
        return mean if self.design.exposure is None else mean * self.design.exposure

    def query(self, newdata: Any) -> Query:
        """The caller's new data, or without any the rows of the fit."""
        if newdata is not None:
            return self.design.predictors.locate(newdata)
        return Query(
            self.design.expand(self.design.x), pd.DataFrame(index=self.design.index.view())
        )

    def exposure(self, query: Query) -> Floats | float:
        """What turns rates into counts: the query's exposure, if it has one."""
        name, own = self.design.exposure_column, self.design.exposure
        if own is not None and query.frame.columns.empty:  # The rows of the fit itself.
            return self.design.expand(own)
        if name is None or query.table is None or name not in query.table.names:
            return 1.0
        return read_amounts(tidy(query.table[name]), "exposure")

    def evaluate(self, query: Query, derivative: Term = (), extrapolate: bool = True) -> Evaluation:
        sites = self.sample.sites
        with np.errstate(over="ignore"):
            values = sites.space.values(query.x)
        low, high = sites.bounds[:, :, None]
        inside = ((values >= low) & (values <= high)).all(axis=0)
        wanted = np.isfinite(values).all(axis=0) if extrapolate else inside
        rows = None if wanted.all() else np.flatnonzero(wanted)
        at = sites.space.points(values if rows is None else select(values, rows))
        if not len(at):
            return Evaluation(query, rows, at, np.empty((len(self.values), 0)))
        found = self.curve.predict(at, derivative)
        if query.table is not None or len(values) == 1:  # Our own grids have empty corners.
            self._warn_of_thin(at, found.status)
        outside = int(np.count_nonzero(~inside[wanted] & (found.status != EMPTY)))
        if outside and not np.isfinite(found.values[0, found.status != EMPTY]).all():
            raise LoessError(
                "Some points lie so far outside the data that the local polynomial overflows. "
                "Leave them out, or use predict(extrapolate=False)."
            )
        if outside and query.table is not None and self.settings.degree:
            warn(
                f"The curve was extrapolated to {count(outside, 'point')} outside the range of the "
                "data, where it is unreliable. predict(extrapolate=False) gives NaN there.",
                ExtrapolationWarning,
            )
        return Evaluation(query, rows, at, found.values)

    def predict(self, query: Query, derivative: Term = (), extrapolate: bool = True) -> Floats:
        """The curve at each row of the query, in the caller's units."""
        found = self.evaluate(query, derivative, extrapolate)
        values = found.expand(self.in_units(found.values[0], derivative))
        return values if derivative else values * self.exposure(query)

    def in_units(self, values: Floats, derivative: Term) -> Floats:
        """From the engine's scale to a mean, or to a derivative in the predictors' own units."""
        if not derivative:
            return self.curve.mean(values)
        return values / np.prod(self.sample.sites.space.divisor[list(derivative)])

    def term(self, derivative: Any) -> Term:
        """The local polynomial's term for the caller's `derivative`."""
        predictors, terms = self.design.predictors, self.fit.problem.terms
        if not isinstance(derivative, Mapping):
            order = whole("derivative", derivative, 0, None)
            if order and len(predictors.names) > 1:
                raise LoessError(
                    "With several predictors, name the one to differentiate by, as in "
                    f"derivative={{{predictors.names[0]!r}: {order}}}."
                )
            derivative = {predictors.names[0]: order}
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
        if term not in terms.position:
            raise LoessError(
                f"The local polynomial has no term for derivative={dict(derivative)}: drop_square "
                "or feature_weights='learn' left it out."
            )
        return term

    def size_in_units(self, values: Floats) -> Any:
        """Sizes as the caller would give them: counts as integers, widths in time as durations."""
        measure, space = self.fit.size.measure, self.sample.sites.space
        if measure == "neighbors":
            return values.astype(int)
        timed = space.is_line and self.design.predictors.scales[0].is_time
        if measure == "bandwidth" and timed and self.settings.metric != "mahalanobis":
            return Scale(pd.Timedelta(0)).restore(values)
        return values

    def size_text(self, size: Size) -> str:
        """A size as an argument that can be typed."""
        if isinstance(widths := self.settings.size, Mapping) and len(self.design.x) > 1:
            return (
                f"{size.value:g} times these widths" if size.value != 1 else f"bandwidth={widths}"
            )
        timed = isinstance(self.size_in_units(np.zeros(1)), pd.TimedeltaIndex)
        name = self.size_name
        if size.measure == "neighbors":
            return f"{name}={int(size.value)}"
        if size.measure == "span":
            # Rounded up, and finely enough that typing it again gives the same number of rows.
            digits = max(4, len(str(len(self.sample))))
            return f"span={np.ceil(size.value * 10**digits - 1e-6) / 10**digits:.12g}"
        days = np.format_float_positional(size.value, 4, fractional=False, trim="-")
        return f"{name}='{days}D'" if timed else f"{name}={size.value:.4g}"

    def _warn_of_thin(self, at: Points, status: Ints, counts: Any = None) -> None:
        if not status.any():
            return
        thin, empty = (int(np.bincount(status, counts, 3)[kind]) for kind in (THIN, EMPTY))
        troubled = np.flatnonzero(status)
        troubled = troubled[:: -(-len(troubled) // ADVISED_POINTS)]
        better = size_that_works(self.fit.problem, self.fit.size, at[troubled])
        degree = self.settings.degree
        faults = {
            f"{count(empty, 'window')} held no data, so the fit there is NaN": empty,
            f"{count(thin, 'window')} held too few distinct points for degree {degree}, so the "
            "fit there is simpler": thin,
        }
        advice = f"Use {self.size_text(better)} or more" if better else "Use a lower degree"
        warn(
            f"With {self.size_text(self.fit.size)}, "
            f"{', and '.join(text for text, number in faults.items() if number)}."
            + (f" {advice}." if better or degree else ""),
            ThinWindowWarning,
        )
