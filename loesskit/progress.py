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
    # One bar serves the job's loops in turn, so that it does not flicker between them.
    bar: Any = None
    # Adds steps to the outermost loop, while there is one.
    advance: Callable[[int], None] | None = None

    def draw(self, title: str, unit: str, total: int | None, done: int) -> None:
        if self.bar is None:
            from tqdm import tqdm  # A short job never pays for this import.

            self.bar = tqdm(
                desc=title, unit=f" {unit}", total=total, initial=done, leave=False, miniters=0
            )
        else:
            self.bar.desc, self.bar.unit, self.bar.total = title, f" {unit}", total
            self.bar.initial = 0
            self.bar.reset()


_job: ContextVar[_Job | None] = ContextVar("job", default=None)


@contextmanager
def long_job(title: str, shown: bool) -> Iterator[None]:
    """Let the loops inside show a bar, once they have taken `DELAY_SECONDS` between them."""
    if _job.get() is not None:
        yield
        return
    token = _job.set(job := _Job(title, shown))
    try:
        yield
    finally:
        _job.reset(token)
        if job.bar is not None:
            job.bar.close()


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
    done, drawn = 0, False

    def advance(steps: int = 1) -> None:
        nonlocal done, drawn
        done += steps
        if drawn:
            job.bar.update(steps)
        elif done != total and monotonic() - job.start >= DELAY_SECONDS:
            job.draw(title or job.title, unit, total, done)
            drawn = True

    advance(0)
    job.advance = advance
    try:
        yield advance
    finally:
        job.advance = None
