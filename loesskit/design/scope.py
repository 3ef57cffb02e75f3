"""The names that a formula may use besides columns: the caller's own."""

import builtins
import copy
import re
from collections import ChainMap
from collections.abc import Mapping
from types import FrameType
from typing import Any

import numpy as np

from loesskit.design.formula import Expression, free_names
from loesskit.design.functions import INSTEAD, SUPPLIED
from loesskit.errors import LoessError, caller, suggest


def capture(expression: Expression, known: tuple[str, ...]) -> dict[str, Any]:
    """Copies of the caller's variables that the expression uses. `known` lists the columns."""
    visible, found, code = _visible(caller()[0]), {}, expression.code
    for name in free_names(code) - dict(expression.columns).keys():
        is_called = re.search(rf"\b{name}\s*\(", code)
        # A variable that happens to be called `log` or `scale` must not hide the function.
        if name in visible and (not is_called or _is_function(visible[name], name)):
            found[name] = _copy(visible[name])
        elif name in ("lo", "strata", "Surv"):
            raise LoessError(
                f"{name}() must be a term by itself, but it is part of {expression.name}."
            )
        elif name not in SUPPLIED and not hasattr(builtins, name):
            kind = "function" if is_called else "column or variable"
            advice = INSTEAD.get(name) if is_called else None
            raise LoessError(
                f"{expression.name} uses {name!r}, but there is no such {kind}. "
                f"{advice or suggest(name, SUPPLIED if is_called else known)}"
            )
    return found


def _visible(frame: FrameType) -> Mapping[str, Any]:
    """The names in sight of a frame's code, with those of the running functions that enclose it.

    Python hands a lambda or a comprehension only the outer names that its own code mentions, and
    a formula is just text to it.
    """
    scopes, code, outer = [frame.f_locals], frame.f_code, frame.f_back
    while outer:
        if any(constant is code for constant in outer.f_code.co_consts):
            scopes.append(outer.f_locals)
            code = outer.f_code
        outer = outer.f_back
    return ChainMap(*scopes, frame.f_globals)


def _is_function(value: Any, name: str) -> bool:
    """Whether the caller's `name` should be called in place of ours. `math.log` takes no arrays."""
    module = getattr(value, "__module__", "")
    replaced = name in SUPPLIED and (module == "math" or name in ("C", "factor"))
    # After a star import, NumPy's log would take no base, and its poly would mean something else.
    replaced |= name in ("log", "poly") and value is getattr(np, name)
    return callable(value) and not replaced


def _copy(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception:  # Modules, open files and locks cannot be copied.
        return value
