"""A progress bar that appears only once a job has proved to be long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

DELAY_SECONDS = 2.0


@contextmanager
def progress_bar(
    title: str, unit: str, shown: bool, total: int | None = None
) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each step. A short job never pays for importing tqdm."""
    start, steps = monotonic(), 0
    bar: Any = None

    def step() -> None:
        nonlocal bar, steps
        steps += 1
        if bar is not None:
            bar.update()
        elif shown and monotonic() - start >= DELAY_SECONDS:
            from tqdm import tqdm

            bar = tqdm(desc=title, unit=f" {unit}", total=total, initial=steps, leave=False)

    try:
        yield step
    finally:
        if bar is not None:
            bar.close()
