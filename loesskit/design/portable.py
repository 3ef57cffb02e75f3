"""Pickling what a formula brings with it."""

import io
import pickle
from dataclasses import dataclass
from typing import Any


@dataclass
class Portable:
    """Holds a value that plain pickle may refuse: a module, a lambda, or one of patsy's objects."""

    value: Any

    def __getstate__(self) -> bytes:
        import cloudpickle

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, item: Any) -> Any:
                # patsy's transforms and contrasts refuse, but all that they hold is constants.
                if getattr(type(item).__getstate__, "__module__", "") == "patsy.util":
                    return object.__new__, (type(item),), vars(item)
                return super().reducer_override(item)

        Pickler(stream := io.BytesIO()).dump(self.value)
        return stream.getvalue()

    def __setstate__(self, state: bytes) -> None:
        self.value = pickle.loads(state)
