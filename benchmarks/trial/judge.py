"""Runs the laws on a case, and turns whatever escapes into a breach."""

import signal
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import loesskit as lk
from benchmarks.trial import mgcv
from benchmarks.trial.case import Case
from benchmarks.trial.laws import LAWS

# These are watched whichever laws are asked for.
ALWAYS = {
    "refused": "A model that mgcv can fit is fitted, in every group.",
    "raw": "No exception but a LoessError escapes, and no warning but a LoessWarning.",
    "slow": "The case ends within its limit of processor time.",
}


class Breach(NamedTuple):
    """`during` is the law that was being tried."""

    law: str
    during: str
    words: str
    trace: str = ""


class OutOfTime(BaseException):
    """It is no Exception, so that the package cannot catch it."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise OutOfTime(f"over {seconds:g} s")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@contextmanager
def watched(law: str, found: list[Breach]) -> Iterator[None]:
    """A LoessError breaks the law that is being tried, and any other error is raw."""

    def note(warning: Warning, category: type, path: str, line: int, *_: object) -> None:
        words = f"{category.__name__}: {warning} ({path.rsplit('/', 1)[-1]}:{line})"
        found.append(Breach("raw", law, words, "".join(traceback.format_stack()[:-2])))

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", lk.LoessWarning)
        warnings.showwarning = note
        try:
            yield
        except (Exception, OutOfTime) as error:
            name = "slow" if isinstance(error, OutOfTime) else "raw"
            name = law if isinstance(error, lk.LoessError) else name
            words = f"{type(error).__name__}: {error}"
            found.append(Breach(name, law, words, traceback.format_exc()))


def judge(case: Case, laws: list[str], seconds: float) -> dict[str, Breach]:
    """The first breach of each law."""
    found: list[Breach] = []
    with time_limit(seconds):
        is_fitted = False
        with watched("refused", found):
            failures, is_fitted = getattr(case.fit, "failures", {}), True
            found += [Breach("refused", "refused", f"{k}: {v}") for k, v in failures.items()]
        for law in laws if is_fitted else []:
            if law in LAWS and not any(breach.law == "slow" for breach in found):
                with watched(law, found):
                    found.extend(Breach(law, law, words) for words in LAWS[law](case))
    return {breach.law: breach for breach in reversed(found)}


def excuse_refusals(verdicts: list[tuple[Case, dict[str, Breach]]]) -> int:
    """Drop the refusals of models that mgcv cannot fit either, and give their number."""
    asked = [
        (found, mgcv.request(case.kind, rows))
        for case, found in verdicts
        if "refused" in found and not case.kind.is_cox
        for _, rows in case.data.groupby(case.kind.options.get("by", lambda _: 0))
    ]
    answers = mgcv.predictions([request for _, request in asked])
    failed = [found for (found, _), answer in zip(asked, answers) if not len(answer)]
    return sum(found.pop("refused", None) is not None for found in failed)
