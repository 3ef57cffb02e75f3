"""The numba loops. They measure distances and form sums; every rule lives outside them.

The loops index arrays directly and avoid array expressions, which are slow to compile.
"""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache

from loesskit.arrays import Floats

# Compiled code takes in functions and constants from all over the engine, but numba notices a
# change only in the file that it compiles. So the cache's files are named after all the sources.
SOURCES_DIGEST = sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).hexdigest()[:12]


class _NamedAfterSources(CompileResultCacheImpl):
    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return str(super().get_filename_base(f"{fullname}-{SOURCES_DIGEST}", abiflags))


class _DiskCache(FunctionCache):
    """numba's cache, except that a damaged file or a full disk only means compiling again."""

    _impl_class = _NamedAfterSources

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any], *, exact: bool = False) -> Callable[..., Any]:
    """Compile on first use, without the GIL, and keep the result on disk.

    Sums may be reordered so that they vectorise, unless the order of operations must be `exact`.
    """
    flags = set() if exact else {"reassoc", "contract", "nsz"}
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath=flags)
    with suppress(RuntimeError):  # Neither the package nor the user's cache folder is writable.
        dispatcher._cache = _DiskCache(function)
    return dispatcher


def is_compiled(dispatcher: Any) -> bool:
    """Whether a compiled function is in memory or on disk."""
    if dispatcher.signatures:
        return True
    with suppress(Exception):  # There may be no cache, or a damaged one.
        return bool(dispatcher._cache._cache_file._load_index())
    return False


def compiled_exactly(function: Callable[..., Any]) -> Callable[..., Any]:
    return compiled(function, exact=True)


@compiled_exactly
def scratch(rows: int, length: int) -> Floats:
    """Zeros whose rows each start a cache line, so that no vector load straddles two.

    The rows are a little longer than `length`, so that they do not all compete for the same lines.
    """
    length = length // 8 * 8 + 8
    numbers = np.zeros(rows * length + 8)
    start = -(np.intp(numbers.ctypes.data) // 8) % 8
    return numbers[start : start + rows * length].reshape(rows, length)
