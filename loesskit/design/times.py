"""Dates and durations as days, and back."""

import datetime as dt
import re
import zoneinfo
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Floats
from loesskit.errors import LoessError

_SECONDS_A_DAY = 86400.0
_YEAR = 365.2425
# pandas does not read these. A lower-case m stays what it is there, a minute.
_CALENDAR = re.compile(
    r"""\s*(?P<number>[+-]?(?:\d+\.?\d*|\.\d+))?\s*
    (?: (?P<years>Y[SE]?|(?i:y|yrs?|years?))
      | (?P<quarters>Q[SE]?|(?i:quarters?))
      | (?P<months>M[SE]?|(?i:mo|months?))
      | (?P<weeks>(?i:w|wks?|weeks?)) )(?![A-Za-z])""",
    re.VERBOSE,
)
_DAYS_IN = {"years": _YEAR, "quarters": _YEAR / 4, "months": _YEAR / 12, "weeks": 7.0}
# The zone of times whose offsets belong to no one place, so that they share no local clock.
MIXED = dt.timezone(dt.timedelta(0), "mixed offsets")


@dataclass(frozen=True)
class Scale:
    """How a variable becomes numbers: as it is, or as the days since `origin`."""

    origin: pd.Timestamp | pd.Timedelta | None = None

    @classmethod
    def of(cls, column: pd.Series) -> Scale:
        if column.dtype.kind == "M":
            return cls(column.min())
        return cls(pd.Timedelta(0) if column.dtype.kind == "m" else None)

    @property
    def is_time(self) -> bool:
        return self.origin is not None

    @property
    def is_date(self) -> bool:
        return isinstance(self.origin, pd.Timestamp)

    @property
    def differences(self) -> Scale:
        """The scale of a difference, such as a residual: dates differ by durations."""
        return Scale(pd.Timedelta(0)) if self.is_time else self

    def numbers(self, column: pd.Series, name: str) -> Floats:
        """A measured column as floats, with NaN where it is missing."""
        if self.origin is None and column.dtype.kind == "f":
            return column.to_numpy(dtype=float)
        held = Scale.of(column)
        if held._holds != self._holds and not column.isna().all():
            raise LoessError(
                f"{name!r} holds {held._holds} here, but the fit was made on {self._holds}."
            )
        if self.origin is None or column.dtype.kind == "f":
            return column.to_numpy(dtype=float)
        # Whole seconds and the rest apart, so that no resolution overflows or loses digits.
        times = column.dt.tz_convert(None) if getattr(column.dtype, "tz", None) else column
        (seconds, rest), (start, lead) = map(_split, (times.to_numpy(), self.origin.to_numpy()))
        return ((seconds - start) / np.timedelta64(1, "s") + (rest - lead)) / _SECONDS_A_DAY

    def restore(self, numbers: Floats) -> Any:
        """The values that these numbers, of shape (points,), stand for.

        A time that is NaN, or too far off for pandas to hold, is NaT.
        """
        if self.origin is None:
            return numbers
        held = np.abs(numbers) < 1e5 * _YEAR
        numbers = np.where(held, numbers, 0.0)
        # Nanoseconds serve short ranges, but reach only the years 1678 to 2261.
        fine = np.max(np.abs(numbers), initial=0) < 10
        fine &= 1678 <= getattr(self.origin, "year", 2000) <= 2261
        unit, per_second = ("ns", 1e9) if fine else ("us", 1e6)
        origin = self.origin.as_unit(unit)
        seconds = numbers * _SECONDS_A_DAY + (self.origin - origin) / pd.Timedelta(seconds=1)
        ticks = np.round(seconds * per_second).astype(f"timedelta64[{unit}]")
        return (pd.TimedeltaIndex(ticks) + origin).where(held)

    @property
    def _holds(self) -> str:
        if self.origin is None or isinstance(self.origin, pd.Timedelta):
            return "numbers" if self.origin is None else "durations"
        return "dates with a time zone" if self.origin.tz else "dates without a time zone"


def zone_with(times: pd.DatetimeIndex, offsets: pd.TimedeltaIndex) -> dt.tzinfo:
    """A time zone that gives each of the UTC `times` its offset, and so its written clock time.

    A CSV file keeps the offsets of summer and winter, but not the zone's name.
    """
    if not (offsets != offsets[0]).any():
        return dt.timezone(offsets[0])
    clock = times.tz_localize(None) + offsets
    some = np.unique(offsets, return_index=True)[1]
    known = list(zip(times[some].floor("s").to_pydatetime(), offsets[some]))
    for zone in _zones():
        is_likely = all(time.astimezone(zone).utcoffset() == offset for time, offset in known)
        if is_likely and (times.tz_convert(zone).tz_localize(None) == clock).all():
            return zone
    return MIXED


@cache
def _zones() -> list[zoneinfo.ZoneInfo]:
    """Short names come first, since they name a rule and not a city, as CET does."""
    names = sorted(zoneinfo.available_timezones() - {"localtime"}, key=lambda n: (len(n), n))
    return list(map(zoneinfo.ZoneInfo, names))


def _split(times: Any) -> tuple[Any, Floats]:
    seconds = times.astype(f"{times.dtype.kind}8[s]")
    return seconds, (times - seconds) / np.timedelta64(1, "s")


def days(duration: Any, option: str = "bandwidth") -> float:
    """The value of `option` in days: text such as "30D", "6M" or "10Y", or any kind of duration.

    A year has 365.2425 days, and a month is a twelfth of that.
    """
    try:
        return _days(duration)
    except (ValueError, TypeError, OverflowError) as error:
        what = "neither a criterion nor" if option == "bandwidth" else "not"
        raise LoessError(
            f"{option}={duration!r} is {what} a length of time such as '12h', '30D', '6M' or "
            f"'10Y' ({error})."
        ) from None


def _days(duration: Any) -> float:
    if isinstance(duration, np.timedelta64) and np.datetime_data(duration.dtype)[0] in ("Y", "M"):
        duration = str(duration)
    elif type(duration) is pd.DateOffset:
        parts = duration.kwds or {"days": 1}
        if not all(unit.endswith("s") for unit in parts):
            raise ValueError("it sets a part of a date; a length is plural, as in months=1")
        return sum(_days(f"{duration.n * n} {unit}") for unit, n in parts.items())
    elif isinstance(duration, pd.offsets.BaseOffset):
        duration = f"{duration.n}{duration.rule_code.partition('-')[0]}"
    total = 0.0
    if isinstance(duration, str):
        while piece := _CALENDAR.match(duration):
            total += float(piece["number"] or 1) * _DAYS_IN[str(piece.lastgroup)]
            if not (duration := duration[piece.end() :].strip()):
                return total
        if re.search(r"(?<![A-Za-z])M(?![A-Za-z])", duration):
            raise ValueError("M is a month, and comes first; a minute is min")
    if re.fullmatch(r"[\s\d.eE+-]*", str(duration)):
        raise ValueError("it has no unit")
    if pd.isna(length := pd.Timedelta(duration)):
        raise ValueError("it is missing")
    return total + float(length.to_numpy() / np.timedelta64(1, "s")) / _SECONDS_A_DAY
