"""What the results for several groups, quantiles or responses have in common."""

from collections.abc import Mapping
from typing import Any, ClassVar

from loesskit.results.base import Displayed


class Collection(Displayed, Mapping[Any, Any]):
    """A mapping of fits. Asked for what only one of them has, it says where that is."""

    _noun: ClassVar[str]

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and not hasattr(type(self), name):
            key = next(iter(self))
            if hasattr(type(self[key]), name):
                raise AttributeError(
                    f"Each {self._noun} has its own {name}, as in fit[{key!r}].{name}."
                )
        # Raises the usual error, or a property's own.
        return object.__getattribute__(self, name)
