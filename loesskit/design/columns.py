"""What a column holds: numbers, dates, durations or labels.

Every dtype is brought to one of a few plain ones here, so that nothing later can misread it.
"""

import datetime as dt
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from loesskit.arrays import Floats, Mask
from loesskit.design.table import label
from loesskit.design.times import Scale, zone_with
from loesskit.errors import LoessError, count

# Beyond this, squares overflow.
LARGEST = 1e150
GROUP_ADVICE = (
    "A local fit needs numbers or dates. For one curve per category use by=, and to adjust for "
    "the categories put C() around the name."
)

ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d.*?(?P<zone>Z|[+-]\d\d(:?\d\d)?)?)?)?")
# Numbers and whole dates in any spelling, such as 1e-3, $1,200, 1,5 and 31/12/2024.
_WRITTEN = re.compile(
    r"[-+−$€£(]{0,2} ?(\d+([,.'\u2019\s]\d{3})*([.,]\d*)?|\.\d+)([eE][-+]?\d+)?\s?[%€$£)]?"
    r"|\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\5\d{2,4}([T ].*)?"
)
_RANGE = re.compile(r"[<>≤≥].*\d|\d[\d.,]*\s?(\+|[-\u2013]\s?\d[\d.,]*)")
_CODE = re.compile(r"0\d+")
_UNIT = re.compile(r"(:\d\d)*( \D{1,5})?$")
_MANY_LEVELS = 20
_NOT_NUMBERS = (complex, np.datetime64, np.timedelta64)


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
    codes, distinct = _read_distinct(column)
    return _like(column, distinct.take(codes))


def _read_distinct(column: pd.Series) -> tuple[Any, Any]:
    """Each row's code, and what the distinct values mean. The last, for code -1, is missing."""
    try:
        codes, found = pd.factorize(column)
    except TypeError, NotImplementedError:  # Lists and the like cannot be hashed.
        codes, found = np.where(column.isna(), -1, np.arange(len(column))), column
    values = unpadded([*found.tolist(), None])
    values[pd.isna(values)] = None
    for convert in (_as_times, _as_numbers):
        try:
            return codes, convert(values)
        except ValueError, TypeError, OverflowError:
            continue
    return codes, values


def unpadded(values: Iterable[Any]) -> np.ndarray:
    """The values as objects, with text in its `plain` form."""
    return np.fromiter((plain(v) if isinstance(v, str) else v for v in values), object)


def plain(text: str) -> str | None:
    """Text without spaces around it, and with accents encoded in one way. Blank text is None."""
    return unicodedata.normalize("NFC", text.strip()) or None


def as_held(column: pd.Series) -> pd.Series:
    """A copy of a complete column with its kind of value, in NumPy's widest dtype for that kind.

    So booleans stay booleans, integers stay exact and text stays text, whatever stored them.
    """
    if isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype):
        return column.copy()
    if column.dtype == object:
        kinds = {"boolean": "b", "integer": "i", "string": "O", "mixed": "O", "mixed-integer": "O"}
        kind = kinds.get(pd.api.types.infer_dtype(column), "f")
    else:
        kind = column.dtype.kind
    if kind == "b":
        return _like(column, column.to_numpy(dtype=bool, copy=True))
    if kind in "iu" and not column.hasnans:
        values = column.to_numpy()
        if values.max(initial=0) < 2**63 and values.min(initial=0) >= -(2**63):
            return _like(column, values.astype(np.int64))
    return (tidy(column) if kind in "fmM" and not _are_dates(column) else column).copy()


def _are_dates(column: pd.Series) -> bool:
    """Whether the column holds Python's dates, which compare with no other kind of time."""
    return column.dtype == object and pd.api.types.infer_dtype(column) == "date"


def complete_rows(columns: Iterable[pd.Series]) -> Mask:
    """The rows where no column is missing. Blank text is missing too."""
    return ~reduce(np.logical_or, map(_missing, columns))


def _missing(column: pd.Series) -> Mask:
    if (dtype := column.dtype).kind in "biumM" or isinstance(dtype, pd.CategoricalDtype):
        return np.asarray(pd.isna(column.array))
    if dtype.kind == "f":
        return np.isnan(tidy(column).to_numpy())
    codes, distinct = _read_distinct(column)
    return pd.isna(distinct)[codes]


def _like(column: pd.Series, values: Any) -> pd.Series:
    return pd.Series(values, index=column.index, name=column.name, copy=False)


def _as_numbers(values: np.ndarray) -> Floats:
    for v in values:
        # Python would read "1_1" as 11.
        if "_" in v if isinstance(v, str) else isinstance(v, _NOT_NUMBERS):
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
    try:
        times = pd.to_datetime(values, format="ISO8601", utc=len(zones) > 1)
    except pd.errors.OutOfBoundsDatetime:
        # Before version 3, pandas reads dates as nanoseconds, which span only 1678 to 2261.
        if zones != {None}:
            raise
        return pd.DatetimeIndex(values.astype("datetime64[us]"))
    if len(zones) == 1:
        return times
    offsets = [_offset(_zone(v)) if isinstance(v, str) else v.utcoffset() for v in present]
    return times.tz_convert(zone_with(times.dropna(), pd.TimedeltaIndex(offsets)))


@cache
def _offset(zone: str) -> Any:
    return pd.Timestamp(f"2000-01-01T00:00{zone}").utcoffset()


def _zone(value: Any) -> Any:
    """A date's time zone. Of text, only year-month-day is read: 01/02/2024 has two meanings."""
    if not isinstance(value, str):
        return getattr(value, "tzinfo", None)
    if match := ISO_DATE.fullmatch(value):
        return match["zone"]
    raise ValueError


def is_measured(column: pd.Series) -> bool:
    """Whether a tidy column holds numbers or times, not labels."""
    return column.dtype.kind in "fmM"


def measure(column: pd.Series, name: str, scale: Scale, advice: str = GROUP_ADVICE) -> Floats:
    """A tidy column without missing inputs as numbers, all of them finite."""
    if not is_measured(column):
        is_term = advice == GROUP_ADVICE
        refuse_labels(column, name, advice, f" If these are categories, write C({name})." * is_term)
    values = scale.numbers(column, name)
    if len(values) and not (np.abs(values).max() <= LARGEST):
        bad = np.flatnonzero(~(np.abs(values) <= LARGEST))
        fault = "beyond ±1e150" if np.isfinite(values[bad]).all() else "infinite or undefined"
        raise LoessError(
            f"{name} is {fault} in {count(len(bad), 'row')}, the first of them row "
            f"{label(column, bad[0])!r}. Leave those rows out, or change the term."
        )
    return values


def look_measured(labels: Sequence[Any]) -> bool:
    """Whether distinct labels are meant as numbers or dates: half or more are written as such.

    So "12" beside "n/a" is, and "1,5". Codes padded with zeros, such as "007", are not, nor a
    few classes with a range, such as "1", "2" and "3+". Many labels such as "12 kg" or "8:30" are.
    """
    texts = [label for label in labels if isinstance(label, str)]
    if texts and all(map(str.isalnum, texts)) and _CODE.fullmatch(min(sorted(texts), key=len)):
        return False
    if len(labels) > _MANY_LEVELS:
        texts = [_UNIT.sub("", text) for text in texts]
    elif any(map(_RANGE.fullmatch, texts)):
        return False
    return 2 * sum(not _WRITTEN.fullmatch(text) for text in texts) <= len(labels)


def refuse_labels(column: pd.Series, name: str, advice: str, otherwise: str = "") -> NoReturn:
    """Say why a tidy column of labels cannot be measured, with a row that shows it.

    `advice` is for true labels, and `otherwise` ends the message for spoilt measurements.
    """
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
            f"pandas.to_numeric or pandas.to_datetime, or set such entries to missing.{otherwise}"
        )
    raise LoessError(f"{name!r} is categorical: it holds {where}. {advice}")


def _kind(text: str) -> str:
    try:
        float(text.replace("_", "?"))
    except ValueError:
        return "a date" if ISO_DATE.fullmatch(text) else "text"
    return "a number"
