"""The error and the warnings that loesskit raises, and how they find the caller's line."""

import difflib
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import ceil, floor, log10
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parent / "_")[:-1]
# Libraries that call us on the user's behalf, as in df.pipe or a plot's layer.
_GO_BETWEENS = ("pandas", "polars", "sklearn", "seaborn", "plotnine", "contextlib", "functools")


class LoessError(ValueError):
    """The data or the options do not allow what was asked. The message names the cause.

    Examples
    --------
    >>> import loesskit as lk
    >>> lk.loess("dist ~ sped", lk.datasets.load("cars"))
    Traceback (most recent call last):
    loesskit.errors.LoessError: The data has no column 'sped'. Did you mean 'speed'?
    """


class NotApplicableError(LoessError, AttributeError):
    """These results have no such figure. As an AttributeError, it lets `hasattr` answer."""


class KeywordError(LoessError, TypeError):
    """A call has a keyword that is not one of its options. Python makes that a TypeError."""


class LoessWarning(UserWarning):
    """The base class of every loesskit warning.

    Examples
    --------
    >>> import warnings, loesskit as lk
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", lk.LoessWarning)
    ...     fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.1)
    """


class ThinWindowWarning(LoessWarning):
    """Some windows were empty, or held too few distinct points for the degree.

    Examples
    --------
    >>> import warnings, loesskit as lk
    >>> warnings.simplefilter("ignore", lk.ThinWindowWarning)
    """


class ExtrapolationWarning(LoessWarning):
    """A local polynomial was evaluated outside the range of the data.

    Examples
    --------
    >>> import warnings, loesskit as lk
    >>> warnings.simplefilter("ignore", lk.ExtrapolationWarning)
    """


class GroupWarning(LoessWarning):
    """Some groups of a ``by=`` fit, or columns of `y`, could not be fitted, or have no result.

    Examples
    --------
    >>> import warnings, loesskit as lk
    >>> warnings.simplefilter("ignore", lk.GroupWarning)
    """


def caller() -> tuple[FrameType, int]:
    """The innermost frame of the user's code, and its stack level from the function asking."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or str(frame.f_globals.get("__name__")).partition(".")[0] in _GO_BETWEENS
    ):
        frame, level = frame.f_back, level + 1
    return frame, level


Held = dict[type[LoessWarning], str]
_held: ContextVar[Held | None] = ContextVar("held", default=None)


def warn(message: str, category: type[LoessWarning]) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    if (held := _held.get()) is None:
        warnings.warn(message, category, stacklevel=caller()[1])
    else:
        held.setdefault(category, message)


@contextmanager
def held_warnings() -> Iterator[Held]:
    """Keep the first warning of each class instead of raising it, for a call that repeats others.

    Unlike `warnings.catch_warnings`, this leaves other threads alone.
    """
    held: Held = {}
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


@contextmanager
def warning_once(*ignored: type[LoessWarning]) -> Iterator[None]:
    """Give one warning of each class, at the end, however many of the steps inside have cause."""
    with held_warnings() as held:
        yield
    warn_again({category: text for category, text in held.items() if category not in ignored})


def warn_again(held: Held) -> None:
    for category, message in held.items():
        warn(message, category)


def suggest(name: object, choices: Iterable[object], lead: str = "Choose from") -> str:
    """The end of an error message: the closest choice to a misspelt name, or else the choices."""
    known = {str(choice).lower(): choice for choice in choices}
    if closest := difflib.get_close_matches(str(name).lower(), known, n=1):
        return f"Did you mean {known[closest[0]]!r}?"
    return f"{lead} {listing(known.values(), 12)}."


# What R, statsmodels, scikit-learn and scikit-misc call our options.
_PEER_KEYWORDS = {
    "span": ("frac", "f", "fraction", "alpha", "nn"),
    "iterations": ("it", "iter", "maxit", "max_iter", "n_iter"),
    "bandwidth": ("bw", "h", "bwidth", "radius"),
    "surface": ("delta",),
    "edf": ("enp_target", "enp.target", "enp", "df"),
    "missing": ("na_action", "na.action", "na_rm", "na.rm", "nan_policy", "dropna"),
    "k": ("n_neighbors", "neighbors", "neighbours"),
    "neighbors": ("n_neighbors", "neighbours", "k"),
    "degree": ("deg", "order", "reg_type", "polyorder"),
    "weights": ("w", "weight", "sample_weight", "var_weights"),
    "family": ("robust",),
    "kernel": ("kern", "ckertype"),
    "quantile": ("tau", "q"),
    "exposure": ("offset",),
    "cluster": ("groups", "id"),
    "by": ("groupby", "group", "hue"),
}
_KEYWORD_NOTES = {
    "iterations": " It counts the first fit too, and needs family='symmetric'.",
    "surface": " The default is exact, and interpolates only where that would be slow.",
    "family": " family='symmetric' resists outliers.",
    "exposure": " It takes the exposure itself, not its logarithm.",
}


def check_keywords(given: Iterable[str], known: Iterable[str]) -> None:
    """Refuse the first keyword that is not known, and name the option that was probably meant."""
    known = list(known)
    for name in given:
        if name in known:
            continue
        ours = [option for option in known if name in _PEER_KEYWORDS.get(option, ())]
        advice = (
            f"Here that is {ours[0]}=.{_KEYWORD_NOTES.get(ours[0], '')}"
            if ours
            else suggest(name, known)
        )
        raise KeywordError(f"There is no option {name!r}. {advice}")


def count(number: int, noun: str) -> str:
    """A number with its noun, as in '1 row' or '2,000 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[object], most: int = 8) -> str:
    shown = [repr(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if shown[most:] else "")


def round_up(value: float) -> float:
    """A positive value rounded up to two significant digits, so that advice stays true."""
    step = 10.0 ** (floor(log10(value)) - 1)
    return float(f"{ceil(value / step - 1e-9) * step:.2g}")
