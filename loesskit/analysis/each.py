"""Doing one thing to every group, with one warning for each kind of trouble."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from typing import Any

from loesskit.errors import GroupWarning, LoessError, count, held_warnings, listing, warn
from loesskit.progress import progress_bar


def for_each[Result](
    keys: Collection[Hashable],
    action: Callable[[Any], Result],
    product: str,
    progress: bool,
    noun: str = "group",
) -> tuple[dict[Hashable, Result], dict[Hashable, str]]:
    """Each key's result, and the reasons for those that have none. At least one must succeed."""
    results, failures = {}, {}
    troubles: dict[Any, dict[Hashable, str]] = defaultdict(dict)
    with progress_bar(f"{noun.title()}s", f"{noun}s", progress, len(keys)) as step:
        for key in keys:
            with held_warnings() as held:
                try:
                    results[key] = action(key)
                except LoessError as error:
                    failures[key] = str(error)
            for category, message in held.items():
                troubles[category][key] = message
            step()
    if failures and not results:
        raise LoessError(f"No {noun} has a {product}. {_first(failures, noun)}")
    if failures:
        which = f"{count(len(failures), noun)}: {listing(failures)}"
        warn(f"There is no {product} for {which}. {_first(failures, noun)}", GroupWarning)
    for category, messages in troubles.items():
        others = list(messages)[1:]
        warn(
            _first(messages, noun) + (f" Likewise in {listing(others)}." if others else ""),
            category,
        )
    return results, failures


def _first(messages: dict[Hashable, str], noun: str) -> str:
    key, message = next(iter(messages.items()))
    return f"In {noun} {key!r}: {message}"
