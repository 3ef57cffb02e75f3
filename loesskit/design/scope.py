"""The names that a formula may use besides columns: the caller's, and those that we supply."""

import builtins
import copy
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
import patsy
from patsy.state import Standardize

from loesskit.design.formula import Expression, free_names
from loesskit.errors import LoessError, caller, suggest


@dataclass(frozen=True)
class Categories:
    """What `C` gives: values marked as a factor, with the arguments of patsy's `C`."""

    data: Any
    contrast: Any = None
    levels: Any = None


class _SampleStandardize(Standardize):
    """R's `scale`, which divides the squares by n − 1. patsy's divides them by n."""

    def memorize_chunk(self, x: Any, *_: Any, **__: Any) -> None:
        # patsy's own pass is a Python loop over the rows.
        x = np.asarray(x, dtype=float)
        self.current_n, self.current_mean = len(x), x.mean(axis=0)
        self.current_M2 = np.square(x - self.current_mean).sum(axis=0)

    def transform(self, x: Any, center: bool = True, rescale: bool = True, ddof: int = 1) -> Any:
        return super().transform(x, center, rescale, ddof)


def _logit(p: Any) -> Any:
    return np.log(p) - np.log1p(-p)


_FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "sin", "cos", "tan", "tanh")
_CONTRASTS = ("Treatment", "Sum", "Diff", "Helmert", "Poly", "ContrastMatrix")
SUPPLIED = {name: getattr(np, name) for name in (*_FUNCTIONS, "floor", "sign", "pi")}
SUPPLIED |= {name: getattr(patsy, name) for name in (*_CONTRASTS, "center", "standardize", "bs")}
SUPPLIED |= {"np": np, "pd": pd, "I": lambda x: x, "C": Categories, "factor": Categories}
SUPPLIED |= {"scale": patsy.stateful_transform(_SampleStandardize), "logit": _logit}


def capture(expression: Expression, known: tuple[str, ...]) -> dict[str, Any]:
    """Copies of the caller's variables that the expression uses. `known` lists the columns."""
    visible, found, code = _visible(caller()[0]), {}, expression.code
    for name in free_names(code) - dict(expression.columns).keys():
        # A variable that happens to be called `log` or `scale` must not hide the function.
        if name in visible and (f"{name}(" not in code or _is_function(visible[name], name)):
            found[name] = _copy(visible[name])
        elif name == "lo":
            raise LoessError(f"lo() must be a term by itself, but it is part of {expression.name}.")
        elif name not in SUPPLIED and not hasattr(builtins, name):
            kind = "function" if f"{name}(" in code else "column or variable"
            raise LoessError(
                f"{expression.name} uses {name!r}, but there is no such {kind}. "
                f"{suggest(name, SUPPLIED if kind == 'function' else known)}"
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
    return callable(value) and not replaced


def _copy(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception:  # Modules, open files and locks cannot be copied.
        return value
