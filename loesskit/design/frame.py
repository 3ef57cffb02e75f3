"""The design: everything that a fit takes from the caller's data, as arrays that it owns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Floats, Ints, expand
from loesskit.design.columns import Scale, is_measured, refuse_labels, tidy
from loesskit.design.factor import Factor
from loesskit.design.formula import parse
from loesskit.design.labels import encode
from loesskit.design.predictors import Predictors, complete_rows, measure
from loesskit.design.table import Table, label
from loesskit.errors import LoessError, count

_RESPONSE_ADVICE = (
    "The response must be numbers. For an outcome with two values write, say, "
    "I(y == 'yes') ~ x with family='binomial'; to classify, use lk.knn."
)


@dataclass(frozen=True)
class Design:
    """The complete rows of the data. They stand at `positions` in `index`; None means all do.

    If the response is made of `classes`, `y` holds their numbers. `clusters` holds a code for each
    complete row, in the order of the sorted labels. A subset keeps its rows' codes.
    """

    formula: str
    response: str
    predictors: Predictors
    index: pd.Index
    positions: Ints | None
    y: Floats
    weights: Floats | None = None
    exposure: Floats | None = None
    exposure_column: str | None = None
    classes: pd.Index | None = None
    weights_name: str | None = None
    clusters: Ints | None = None
    cluster_name: str | None = None

    @property
    def x(self) -> Floats:
        return self.predictors.x

    def expand(self, values: Floats) -> Floats:
        """One value for each of the caller's rows, from one for each complete row."""
        return expand(values, self.positions, len(self.index))

    def complete(self, values: Any) -> Any:
        """The reverse of `expand`, for an array or an index."""
        return values if self.positions is None else values[self.positions]

    def subset(self, rows: Ints) -> "Design":
        """The design of some of the caller's rows, given by position."""
        kept = rows
        if self.positions is not None:
            places = np.minimum(np.searchsorted(self.positions, rows), len(self.positions) - 1)
            complete = self.positions[places] == rows
            kept = places[complete]
        return replace(
            self,
            predictors=self.predictors.subset(kept),
            index=self.index[rows],
            positions=None if len(kept) == len(rows) else np.flatnonzero(complete),
            y=self.y[kept],
            weights=None if self.weights is None else self.weights[kept],
            exposure=None if self.exposure is None else self.exposure[kept],
            clusters=None if self.clusters is None else self.clusters[kept],
        )


def read(
    formula: Any,
    table: Table,
    *,
    weights: Any = None,
    exposure: Any = None,
    cluster: Any = None,
    by: Sequence[str] = (),
    missing: str = "drop",
    task: str | None = "regression",
) -> Design:
    """Evaluate the formula. With `task=None`, a response of labels is taken as classes."""
    if not isinstance(formula, str):
        raise LoessError(f"The formula must be text such as 'y ~ x', not {type(formula).__name__}.")
    reserved = {*by, *(name for name in (weights, exposure) if isinstance(name, str))}
    reserved.add(_column_name(cluster, table) or "")
    dot = tuple(name for name in table.columns if name not in reserved)
    response, *factors = (Factor(e, table.names) for e in parse(formula, table.names, dot))
    if not len(table):
        raise LoessError("The data has no rows.")

    names = dict.fromkeys(name for factor in (response, *factors) for name in factor.columns)
    columns = {name: tidy(table[name]) for name in names}
    given = {"weights": weights, "exposure": exposure}
    extras = {k: tidy(table.vector(v, k)) for k, v in given.items() if v is not None}
    positions = _complete_positions([*columns.items(), *extras.items()], missing)
    if positions is not None:
        # Tidied again, since the text that spoilt a column may have gone with a dropped row.
        columns, extras = (
            {k: tidy(c.iloc[positions]) for k, c in d.items()} for d in (columns, extras)
        )
    amounts = {name: read_amounts(column, name) for name, column in extras.items()}

    counted = amounts["weights"] > 0 if weights is not None else np.True_
    if not counted.any():
        raise LoessError("All the weights are zero, which leaves no rows to fit.")
    for factor in (response, *factors):
        factor.memorise(columns if counted.all() else {k: c[counted] for k, c in columns.items()})

    outcome, classes = response(columns), None
    if task != "regression":
        raw = table[response.columns[0]] if response.expression.is_column else None
        outcome, classes = _classes(outcome, raw, positions, task)
    if outcome.dtype.kind in "mM":
        raise LoessError(
            f"The response {response.name!r} holds dates or durations. Turn it into numbers in "
            "the unit that you want, as in wait.dt.total_seconds()."
        )
    return Design(
        formula,
        response.name,
        Predictors(factors, columns),
        table.index.copy(),
        positions,
        measure(outcome, response.name, Scale(), _RESPONSE_ADVICE).copy(),
        amounts.get("weights"),
        amounts.get("exposure"),
        _column_name(exposure, table),
        classes,
        _given_name(weights),
        None if cluster is None else _read_clusters(table.vector(cluster, "cluster"), positions),
        _given_name(cluster),
    )


def _given_name(given: Any) -> str | None:
    """What to call an option's values: the column's or the Series' name, if there is one."""
    name = given if isinstance(given, str) else getattr(given, "name", None)
    return None if name is None else str(name) or None


def _read_clusters(column: pd.Series, positions: Ints | None) -> Ints:
    column = column if positions is None else column.iloc[positions]
    codes, _ = encode(column, "cluster")
    if len(absent := np.flatnonzero(codes < 0)):
        raise LoessError(
            f"cluster is missing in {count(len(absent), 'row')}, the first of them row "
            f"{label(column, absent[0])!r}. Give every row a cluster, or leave those rows out."
        )
    return codes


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
    complete = complete_rows([column for _, column in columns])
    if complete.all():
        return None
    if missing == "raise" or not complete.any():
        gaps = ", ".join(f"{c.isna().sum():,} in {name!r}" for name, c in columns if c.hasnans)
        if complete.any():
            raise LoessError(f"The data has missing values ({gaps}), and missing='raise'.")
        raise LoessError(f"Every row has a missing value ({gaps}), which leaves no rows to fit.")
    return np.flatnonzero(complete)


def _classes(
    outcome: pd.Series, raw: pd.Series | None, positions: Ints | None, task: str | None
) -> tuple[pd.Series, pd.Index | None]:
    """The response as class numbers and the classes, if it is to be classified."""
    if raw is not None and positions is not None:
        raw = raw.iloc[positions]
    if task is None and is_measured(outcome) and (raw is None or raw.dtype.kind != "b"):
        return outcome, None
    if task is None and outcome.dtype.kind == "O" and not hasattr(outcome, "cat"):
        # Mostly numbers with some text is a spoilt measurement, not a set of classes.
        numbers = pd.to_numeric(outcome.astype(str), errors="coerce").dropna()
        if len(numbers) > len(outcome) / 2:
            refuse_labels(outcome, str(outcome.name), "")
    labels = outcome if raw is None or not is_measured(outcome) else raw
    try:
        codes, classes = pd.factorize(labels, sort=True)
    except TypeError:
        raise LoessError("The response's classes are of kinds that cannot be sorted.") from None
    return pd.Series(codes.astype(float), index=outcome.index), pd.Index(list(classes))
