"""What a column holds: numbers, dates, durations or labels.

Every dtype is brought to one of a few plain ones here, so that nothing later can misread it.
"""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from loesskit.arrays import Floats
from loesskit.design.table import label
from loesskit.errors import LoessError

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d.*?(?P<zone>Z|[+-]\d\d(:?\d\d)?)?)?)?")
_DAY = 86400.0


def tidy(column: pd.Series) -> pd.Series:
    """The column as float64, datetime64 or timedelta64; or as labels, if it is none of those."""
    dtype = column.dtype
    if dtype == np.float64 or isinstance(dtype, pd.CategoricalDtype):
        return column
    if isinstance(dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if dtype.kind in "biuf":
        return _like(column, column.to_numpy(dtype=float, na_value=np.nan))
    if dtype.kind in "mM" and not isinstance(dtype, pd.ArrowDtype):
        return column
    values = np.array(column.to_numpy(dtype=object))
    values[pd.isna(values)] = None
    values[:] = [(v.strip() or None) if isinstance(v, str) else v for v in values]
    for convert in (_as_times, _as_numbers):
        try:
            return _like(column, convert(values))
        except (ValueError, TypeError, OverflowError):
            continue
    return _like(column, values)


def _like(column: pd.Series, values: Any) -> pd.Series:
    return pd.Series(values, index=column.index, name=column.name, copy=False)


def _as_numbers(values: np.ndarray) -> Floats:
    if any(isinstance(v, complex | np.datetime64 | np.timedelta64) for v in values):
        raise TypeError
    return values.astype(float)


def _as_times(values: np.ndarray) -> Any:
    present = [v for v in values if v is not None]
    kinds = set(map(type, present))
    if kinds and all(issubclass(kind, dt.timedelta | np.timedelta64) for kind in kinds):
        return pd.to_timedelta(values)
    if kinds == {pd.Period}:
        return pd.PeriodIndex(values).to_timestamp()
    if not kinds or not all(issubclass(kind, dt.date | np.datetime64 | str) for kind in kinds):
        raise TypeError
    zones = set(map(_zone, present))
    if None in zones and len(zones) > 1:
        raise ValueError
    return pd.to_datetime(values, format="ISO8601", utc=len(zones) > 1)


def _zone(value: Any) -> Any:
    """A date's time zone. Of text, only year-month-day is read: 01/02/2024 has two meanings."""
    if not isinstance(value, str):
        return getattr(value, "tzinfo", None)
    if match := _ISO_DATE.fullmatch(value):
        return match["zone"]
    raise ValueError


def is_measured(column: pd.Series) -> bool:
    """Whether a tidy column holds numbers or times, not labels."""
    return column.dtype.kind in "fmM"


def refuse_labels(column: pd.Series, name: str, advice: str) -> NoReturn:
    """Say why a tidy column of labels cannot be measured, with a row that shows it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        raise LoessError(f"{name!r} is categorical. {advice}")
    values = column.to_numpy(dtype=object)
    present = np.flatnonzero(~pd.isna(values))
    kinds = {v: _kind(v) for v in dict.fromkeys(map(str, values[present]))}
    found = np.array([kinds[str(v)] for v in values[present]])
    expected = "a date" if np.sum(found == "a date") > np.sum(found == "a number") else "a number"
    first = present[np.argmax(found != expected)]
    where = f"{values[first]!r} in row {label(column, first)!r}"
    if np.all(found == "a date"):
        raise LoessError(
            f"The dates in {name!r} cannot all be read: one is impossible, or only some have a "
            "time zone. Convert them with pandas.to_datetime."
        )
    if np.any(found == expected) or re.match(r"\W{0,2}\d", str(values[first])):
        expected = expected if np.any(found == expected) else "a number or a year-month-day date"
        raise LoessError(
            f"{name!r} holds {where}, which is not {expected}. Convert the column with "
            "pandas.to_numeric or pandas.to_datetime, or set such entries to missing."
        )
    raise LoessError(f"{name!r} is categorical: it holds {where}. {advice}")


def _kind(text: str) -> str:
    try:
        float(text)
    except ValueError:
        return "a date" if _ISO_DATE.fullmatch(text) else "text"
    return "a number"


@dataclass(frozen=True)
class Scale:
    """How a variable becomes numbers: as it is, or as the days since `origin`."""

    origin: pd.Timestamp | pd.Timedelta | None = None

    @classmethod
    def of(cls, column: pd.Series) -> "Scale":
        if column.dtype.kind == "M":
            return cls(column.min())
        return cls(pd.Timedelta(0) if column.dtype.kind == "m" else None)

    @property
    def is_time(self) -> bool:
        return self.origin is not None

    def numbers(self, column: pd.Series, name: str) -> Floats:
        """A measured column as floats, with NaN where it is missing."""
        held = Scale.of(column) if column.dtype.kind != "f" else Scale()
        if held._holds != self._holds and not column.isna().all():
            raise LoessError(
                f"{name!r} holds {held._holds} here, but the fit was made on {self._holds}."
            )
        if self.origin is None or column.dtype.kind == "f":
            return column.to_numpy(dtype=float)
        # Whole seconds and the rest apart, so that no resolution overflows or loses digits.
        times = column.dt.tz_convert(None) if getattr(column.dtype, "tz", None) else column
        (seconds, rest), (start, lead) = map(_split, (times.to_numpy(), self.origin.to_numpy()))
        return ((seconds - start) / np.timedelta64(1, "s") + (rest - lead)) / _DAY

    def restore(self, numbers: Floats) -> Any:
        """The values that these numbers stand for."""
        if self.origin is None:
            return numbers
        unit, per_second = (
            ("ns", 1e9) if np.nanmax(np.abs(numbers), initial=0) < 10 else ("us", 1e6)
        )
        ticks = np.round(numbers * _DAY * per_second).astype(f"timedelta64[{unit}]")
        return pd.TimedeltaIndex(ticks) + self.origin.as_unit(unit)

    @property
    def _holds(self) -> str:
        if self.origin is None or isinstance(self.origin, pd.Timedelta):
            return "numbers" if self.origin is None else "durations"
        return "dates with a time zone" if self.origin.tz else "dates without a time zone"


def _split(times: Any) -> tuple[Any, Floats]:
    seconds = times.astype(f"{times.dtype.kind}8[s]")
    return seconds, (times - seconds) / np.timedelta64(1, "s")


def days(duration: Any) -> float:
    """A duration such as "30D", a Timedelta or a timedelta64, in days."""
    try:
        if isinstance(duration, str) and _kind(duration) == "a number":
            raise ValueError("it has no unit")
        return float(pd.Timedelta(duration) / pd.Timedelta(days=1))
    except (ValueError, TypeError) as error:
        raise LoessError(
            f"bandwidth={duration!r} is neither a criterion nor a fixed length of time such as "
            f"'30D' or '12h' ({error})."
        ) from None
