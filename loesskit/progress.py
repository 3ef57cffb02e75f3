"""One progress bar, which appears only once a job has proved to be long.

A public call enters `long_job` with the user's `progress=`. Inside it, every pass of the engine
and every `progress_bar` may draw. The outermost job decides whether anything is shown, and the
outermost loop owns the bar: loops inside that one only keep it alive.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

DELAY_SECONDS = 2.0


@dataclass
class _Job:
    title: str
    shown: bool
    start: float = field(default_factory=monotonic)
    # Adds steps to the bar of the outermost loop, while there is one.
    advance: Callable[[int], None] | None = None


_job: ContextVar[_Job | None] = ContextVar("job", default=None)


@contextmanager
def long_job(title: str, shown: bool) -> Iterator[None]:
    """Let the loops inside show a bar, once they have taken `DELAY_SECONDS` between them."""
    token = _job.set(_job.get() or _Job(title, shown))
    try:
        yield
    finally:
        _job.reset(token)


@contextmanager
def progress_bar(
    title: str, unit: str, shown: bool, total: int | None = None
) -> Iterator[Callable[..., None]]:
    """A job that is one loop. Gives a function to call after each step."""
    with long_job(title, shown), counting(unit, total, title) as step:
        yield step


@contextmanager
def counting(
    unit: str, total: int | None, title: str | None = None
) -> Iterator[Callable[..., None]]:
    """A loop in the current job, if any. Gives a function to call with each number of steps."""
    job = _job.get()
    if job is None or not job.shown:
        yield lambda steps=1: None
        return
    if (outer := job.advance) is not None:
        yield lambda steps=1: outer(0)
        return
    done, bar = 0, None

    def advance(steps: int = 1) -> None:
        nonlocal bar, done
        done += steps
        if bar is not None:
            bar.update(steps)
        elif monotonic() - job.start >= DELAY_SECONDS:
            bar = _open_bar(title or job.title, unit, total, done)

    job.advance = advance
    try:
        yield advance
    finally:
        job.advance = None
        if bar is not None:
            bar.close()


def _open_bar(title: str, unit: str, total: int | None, done: int) -> Any:
    from tqdm import tqdm  # A short job never pays for this import.

    return tqdm(desc=title, unit=f" {unit}", total=total, initial=done, leave=False, miniters=0)
