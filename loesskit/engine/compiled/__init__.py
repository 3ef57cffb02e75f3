"""The numba loops. They measure distances and form sums; every rule lives outside them.

The loops index arrays directly and avoid array expressions, which are slow to compile.
"""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any], *, exact: bool = False) -> Callable[..., Any]:
    """Compile on first use, without the GIL, and keep the result on disk.

    Sums may be reordered so that they vectorise, unless the order of operations must be `exact`.
    """
    flags = set() if exact else {"reassoc", "contract", "nsz"}
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": flags}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither the package nor the user's cache folder is writable.
        return numba.njit(function, **options)


def compiled_exactly(function: Callable[..., Any]) -> Callable[..., Any]:
    return compiled(function, exact=True)
