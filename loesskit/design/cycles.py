"""Cycles: how far into its period each value lies. That is its *phase*, from 0 to the length.

Dates follow the calendar and the local clock, so noon is noon in summer and in winter, and
31 December meets 1 January in every year.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from loesskit.arrays import Floats
from loesskit.design.times import MIXED, Scale, days
from loesskit.errors import LoessError

YEAR = days("1Y")
MONTH = YEAR / 12
# The days of a year before 28 February.
LEAP_DAY = 58.0
MONDAY = np.datetime64("1970-01-05", "us")
_DAY = np.timedelta64(86400_000_000, "us")


@dataclass(frozen=True)
class Cycle:
    """A cycle of numbers. The one that is shown begins at `start`."""

    length: float
    start: float = 0.0

    def unfolded(self, x: Floats) -> Floats:
        """A measure of x in which cycles begin at the multiples of their length."""
        return x

    def shown(self, x: Floats) -> Floats:
        """The values at the same phases in the cycle that is shown."""
        return self.start + (x - self.start) % self.length

    @property
    def ends(self) -> tuple[float, float]:
        """Where the cycle that is shown begins and ends."""
        return self.start, self.start + self.length


@dataclass(frozen=True)
class DateCycle(Cycle):
    """A cycle of the dates on a `scale`. The one that is shown holds the first of them."""

    scale: Scale = field(kw_only=True)

    @cached_property
    def months(self) -> int:
        """The length in calendar months, or zero if it is no whole number of them."""
        return round(self.length / MONTH) * _is_whole(self.length / MONTH)

    def unfolded(self, x: Floats) -> Floats:
        times = self.scale.restore(x.ravel())
        times = times.tz_localize(None) if self._is_local else times.tz_convert(None)
        times = times.to_numpy().astype(MONDAY.dtype)
        if not self.months:
            return ((times - MONDAY) / _DAY).reshape(x.shape)
        first = times.astype(self._unit)
        passed = (times - first) / _DAY
        within = _stretched(passed, self._days_in(first), self._mean_days)
        return (first.astype(float) * self._mean_days + within).reshape(x.shape)

    def shown(self, x: Floats) -> Floats:
        return self._numbers(self._first + self.unfolded(x) % self.length)

    @property
    def ends(self) -> tuple[float, float]:
        start, end = self._numbers(self._first + np.array([0, self.length]))
        return start, end

    @cached_property
    def _first(self) -> float:
        return float(np.floor(self.unfolded(np.zeros(1))[0] / self.length + 1e-9)) * self.length

    @property
    def _is_local(self) -> bool:
        """A cycle that is not tied to the day, such as a tide's, ignores daylight saving."""
        daily = self.months or _is_whole(self.length) or _is_whole(1 / self.length)
        return bool(daily) or getattr(self.scale.origin, "tz", None) is None

    @property
    def _unit(self) -> str:
        return "datetime64[M]" if self.months % 12 else "datetime64[Y]"

    @property
    def _mean_days(self) -> float:
        return MONTH if self.months % 12 else YEAR

    def _days_in(self, first: np.ndarray) -> Floats:
        step = np.timedelta64(1, "M" if self.months % 12 else "Y")
        return ((first + step).astype(MONDAY.dtype) - first) / _DAY

    def _numbers(self, unfolded: Floats) -> Floats:
        """The reverse of `unfolded`, for an array of shape (points,)."""
        first, passed = np.full(len(unfolded), MONDAY), unfolded
        if self.months:
            whole = np.floor(unfolded / self._mean_days + 1e-12)
            first = whole.astype(np.int64).astype(self._unit)
            within = unfolded - whole * self._mean_days
            passed = _stretched(within, self._mean_days, self._days_in(first))
        times = pd.Series(first + np.round(passed * 86400e6).astype("timedelta64[us]"))
        if zone := getattr(self.scale.origin, "tz", None):
            times = times.dt.tz_localize(
                zone if self._is_local else "UTC",
                ambiguous=np.ones(len(times), bool),
                nonexistent="shift_forward",
            )
        return self.scale.numbers(times, "date")


def make_cycle(length: float, scale: Scale, x: Floats) -> Cycle:
    """The cycle of the values `x`. Numbers are shown from 0, unless they keep another custom."""
    if isinstance(scale.origin, pd.Timestamp):
        cycle = DateCycle(length, scale=scale)
        if length < MONTH and cycle._is_local and scale.origin.tzname() == MIXED.tzname(None):
            raise LoessError(
                "period= follows the local clock, but the times have offsets from UTC that fit no "
                "one time zone. For each row's own clock, cut the offsets off; for one clock, use "
                "pandas.to_datetime(..., utc=True)."
            )
        return cycle
    low, high = x.min(), x.max()
    if low < 0 and max(-low, high) <= length / 2:  # Angles on both sides of zero.
        return Cycle(length, -length / 2)
    counted_from_one = low == 1 and length <= high < length + 1  # Months, or days of the year.
    return Cycle(length, float(counted_from_one))


def _is_whole(number: float) -> bool:
    return abs(number - round(number)) < 1e-12 * number


def _stretched(passed: Floats, old: Floats | float, new: Floats | float) -> Floats:
    """Days into a month or year of `old` days, as days into one of `new` days.

    A month stretches evenly. A year stretches at the end of February, so that dates keep their
    places.
    """
    if np.all(np.asarray(old) < 32):
        return passed * new / old
    leap = np.clip((passed - LEAP_DAY) / (old - 364), 0, 1)
    return passed + leap * (new - old)
