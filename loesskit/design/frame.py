"""The design: everything that a fit takes from the caller's data, as arrays that it owns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from loesskit.arrays import Floats, Ints, expand
from loesskit.design.columns import complete_rows, is_measured, measure, refuse_labels, tidy
from loesskit.design.factor import Columns, Factor
from loesskit.design.follow_up import FollowUp, read_follow_up
from loesskit.design.formula import parse
from loesskit.design.functions import Categories
from loesskit.design.labels import encode, holds_booleans
from loesskit.design.predictors import Predictors, Query
from loesskit.design.sampling import parts, read_sampling
from loesskit.design.table import Table, array_of, label
from loesskit.design.terms import Smooth, Terms, position
from loesskit.design.times import Scale
from loesskit.errors import LoessError, count

if TYPE_CHECKING:
    from loesskit.design.linear import Linear

_RESPONSE_ADVICE = (
    "The response must be numbers. For an outcome with two values write, say, "
    "I(y == 'yes') ~ x with family='binomial'; to classify, use lk.knn."
)


@dataclass(frozen=True)
class Design:
    """The complete rows of the data. They stand at `positions` in `index`; None means all do.

    If the response is made of `classes`, `y` holds their numbers. `clusters` holds a code for each
    complete row, in the order of the sorted labels. A subset keeps its rows' codes. A response of
    dates or durations is in days, and `response_scale` restores it.

    In a survey, clusters are numbered within `strata`, which are codes too. `stratum_sizes` counts
    each stratum's clusters in the whole of the data, with those that have no row here. For
    `Surv()`, `y` is the event as 0 or 1, and `follow_up` holds the rest.
    """

    formula: str
    response: str
    smooths: tuple[Smooth, ...]
    index: pd.Index
    positions: Ints | None
    y: Floats
    weights: Floats | None = None
    exposure: Floats | None = None
    exposure_column: str | None = None
    classes: pd.Index | None = None
    clusters: Ints | None = None
    cluster_name: str | None = None
    linear: Linear | None = None
    response_scale: Scale = field(default_factory=Scale)
    strata: Ints | None = None
    stratum_sizes: Ints | None = None
    strata_name: str | None = None
    follow_up: FollowUp | None = None
    # What reads the response in new data, if that was asked for.
    outcome: Predictors | None = None

    @property
    def predictors(self) -> Predictors:
        """Those of the first smooth, which in an ordinary design is the only term."""
        return self.smooths[0].predictors

    @property
    def inputs(self) -> list[str]:
        """The columns that the right-hand side reads."""
        names = [name for smooth in self.smooths for name in smooth.inputs]
        names += self.linear.inputs if self.linear else []
        for levels in self.follow_up.factors if self.follow_up else ():
            names += levels.factor.columns
        return list(dict.fromkeys(names))

    @property
    def x(self) -> Floats:
        return self.predictors.x

    def expand(self, values: Floats) -> Floats:
        """One value for each of the caller's rows, from one for each complete row."""
        return expand(values, self.positions, len(self.index))

    def complete(self, values: Any) -> Any:
        """The reverse of `expand`, for an array or an index."""
        return values if self.positions is None else values[self.positions]

    def inputs_in(self, queries: Sequence[Query]) -> dict[str, Any]:
        """The smooths' columns in some new data, and those of the other `inputs` that it has."""
        columns = {name: own for query in queries for name, own in query.arrays.items()}
        if (table := queries[0].table) is not None:
            for name in filter(table.names.__contains__, self.inputs):
                if name not in columns:
                    columns[name] = array_of(table[name])
        return columns

    def alone(self, smooth: int | str) -> Design:
        """The ordinary design of one smooth, given by position or by name, on the same rows."""
        plain = replace(self.smooths[position(self.smooths, smooth)], by=None, level=None)
        return replace(self, smooths=(plain,), linear=None)

    def subset(self, rows: Ints) -> Design:
        """The design of some of the caller's rows, given by position."""
        kept = rows
        if self.positions is not None:
            places = np.minimum(np.searchsorted(self.positions, rows), len(self.positions) - 1)
            complete = self.positions[places] == rows
            kept = places[complete]
        return replace(
            self,
            smooths=tuple(smooth.subset(kept) for smooth in self.smooths),
            linear=None if self.linear is None else self.linear.subset(kept),
            index=self.index[rows],
            positions=None if len(kept) == len(rows) else np.flatnonzero(complete),
            y=self.y[kept],
            weights=None if self.weights is None else self.weights[kept],
            exposure=None if self.exposure is None else self.exposure[kept],
            clusters=None if self.clusters is None else self.clusters[kept],
            strata=None if self.strata is None else self.strata[kept],
            follow_up=self.follow_up and self.follow_up.subset(kept),
        )


def read(
    formula: Any,
    table: Table,
    *,
    weights: Any = None,
    exposure: Any = None,
    cluster: Any = None,
    strata: Any = None,
    by: Sequence[str] = (),
    missing: str = "drop",
    task: str | None = "regression",
    additive: bool = False,
    timed: bool = False,
    scored: bool = False,
) -> Design:
    """Evaluate the formula. With `task=None`, a response of labels is taken as classes.

    The caller says what it can fit: `additive` allows linear terms, several smooths, `Surv()`
    and options in `lo()`, and `timed` allows a response of dates or durations. If new rows
    will be `scored`, their response has to be read too.
    """
    if not isinstance(formula, str):
        raise LoessError(f"The formula must be text such as 'y ~ x', not {type(formula).__name__}.")
    reserved = {*by, *(name for name in (weights, exposure) if isinstance(name, str))}
    for given in (*parts(cluster, len(table)), *parts(strata, len(table))):
        reserved.add(_column_name(given, table) or "")
    parsed = parse(formula, table.names, tuple(n for n in table.columns if n not in reserved))
    first, *others = parsed.smooths
    if not additive and (parsed.linear or parsed.times or others or first.options or first.by):
        raise LoessError(
            f"This fit takes one surface, but {formula!r} has linear terms, several smooths, "
            "Surv() or options in lo(). For categorical terms, use by=."
        )
    terms = Terms(parsed, table.names)
    if not len(table):
        raise LoessError("The data has no rows.")

    factors, response = terms.factors.values(), terms.factors[parsed.response]
    columns = {name: table[name] for name in dict.fromkeys(n for f in factors for n in f.columns)}
    given = {"weights": weights, "exposure": exposure}
    extras = {k: table.vector(v, k) for k, v in given.items() if v is not None}
    positions = _complete_positions([*columns.items(), *extras.items()], missing)
    if positions is not None:
        columns, extras = ({k: c.iloc[positions] for k, c in d.items()} for d in (columns, extras))
    amounts = {name: read_amounts(tidy(column), name) for name, column in extras.items()}

    if weights is not None and not (counted := amounts["weights"] > 0).all():
        if not counted.any():
            raise LoessError("All the weights are zero, which leaves no rows to fit.")
        weighed = {name: column[counted] for name, column in columns.items()}
        for factor in factors:
            factor.memorise(weighed)

    classes = follow_up = None
    if parsed.times:
        times, layers = ([terms.factors[e] for e in own] for own in (parsed.times, parsed.strata))
        outcome, follow_up = read_follow_up(times, response, layers, columns, table)
    else:
        outcome, classes = _read_response(response, columns, task)
    scale = Scale.of(outcome)
    if scale.is_time and not timed:
        raise LoessError(
            f"The response {response.name!r} holds dates or durations. Turn it into numbers in "
            "the unit that you want, as in wait.dt.total_seconds()."
        )
    smooths = terms.smooths(columns)
    return Design(
        formula,
        parsed.left,
        smooths,
        table.index.copy(),
        positions,
        measure(outcome, response.name, scale, _RESPONSE_ADVICE).copy(),
        amounts.get("weights"),
        amounts.get("exposure"),
        _column_name(exposure, table),
        classes,
        linear=terms.linear(columns, smooths),
        response_scale=scale,
        follow_up=follow_up,
        outcome=Predictors.of([response], columns) if scored and not follow_up else None,
        **read_sampling(table, cluster, strata, positions),
    )


def _column_name(given: Any, table: Table) -> str | None:
    """The column that an option names, or that it is."""
    if isinstance(given, pd.Series) and given.name in table.names:
        return str(given.name) if given.equals(table[str(given.name)]) else None
    return given if isinstance(given, str) else None


def read_amounts(column: pd.Series, name: str) -> Floats:
    """Weights or exposures: finite and not negative. Missing ones stay NaN."""
    advice = f"{name} must be numbers."
    if column.dtype.kind in "mM":
        raise LoessError(f"{advice} Divide durations by a unit, such as pd.Timedelta('1D').")
    if not is_measured(column):
        refuse_labels(column, name, advice)
    values = column.to_numpy(copy=True)
    if len(bad := np.flatnonzero((values < 0) | np.isinf(values))):
        raise LoessError(
            f"{name} must be finite and not negative, but {count(len(bad), 'value')} fail: row "
            f"{label(column, bad[0])!r} has {values[bad[0]]:g}."
        )
    return values


def _complete_positions(columns: list[tuple[str, pd.Series]], missing: str) -> Ints | None:
    complete = complete_rows(column for _, column in columns)
    if complete.all():
        return None
    if missing == "raise" or not complete.any():
        counts = {name: np.sum(~complete_rows([column])) for name, column in columns}
        gaps = ", ".join(f"{number:,} in {name!r}" for name, number in counts.items() if number)
        if complete.any():
            raise LoessError(f"The data has missing values ({gaps}), and missing='raise'.")
        raise LoessError(f"Every row has a missing value ({gaps}), which leaves no rows to fit.")
    return np.flatnonzero(complete)


def _read_response(
    response: Factor, columns: Columns, task: str | None
) -> tuple[pd.Series, pd.Index | None]:
    """The tidy response; or if it is to be classified, its class numbers and the classes."""
    if task == "regression":
        return response(columns), None
    held = response.held(columns)
    held = held.data.astype("category") if isinstance(held, Categories) else held
    outcome = tidy(held)
    if task is None and is_measured(outcome) and not holds_booleans(held):
        return outcome, None
    if task is None and outcome.dtype.kind == "O" and not hasattr(outcome, "cat"):
        # Mostly numbers with some text is a spoilt measurement, not a set of classes.
        numbers = pd.to_numeric(outcome.astype(str), errors="coerce").dropna()
        if len(numbers) > len(outcome) / 2:
            refuse_labels(outcome, response.name, "")
    codes, classes = encode(held if is_measured(outcome) else outcome, response.name)
    return pd.Series(np.where(codes < 0, np.nan, codes), index=outcome.index), pd.Index(classes)
