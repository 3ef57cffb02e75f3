"""What a formula's operators and calls do with columns.

An expression sees each column as the caller holds it. Yet Python's "5" * 2 is "55", NumPy's
True + True is True, and its integers wrap around. So each operation is routed through here, where
text that spells numbers or dates is read as such wherever a measurement is wanted.
"""

import ast
import datetime as dt
import operator
from collections.abc import Callable
from functools import lru_cache, partial
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from loesskit.design.columns import is_measured, plain, tidy
from loesskit.errors import count

_ARITHMETIC = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.USub: "neg",
}
_COMPARISONS = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_SCALAR_KINDS: list[tuple[Any, str]] = [
    (int | float, "f"),
    (dt.datetime, "M"),
    (dt.timedelta, "m"),
    (str | dt.date | pd.Period, "O"),
]
# A Series' other attributes, such as `dt`, `max` and `rank`, are taken from its measurements.
_FOR_TEXT = {"str", "isin", "map", "apply", "pipe", "replace", "eq", "ne", "astype", "dtype"}
_FOR_TEXT |= {"values", "array", "to_numpy", "tolist", "where", "mask", "fillna", "iloc", "loc"}


@lru_cache(maxsize=256)
def compiled(code: str) -> CodeType:
    """The expression, to be evaluated with `HOOKS` and a `_call_(site, function, ...)` in scope."""
    tree = _Router().visit(ast.parse(code, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


class _Router(ast.NodeTransformer):
    def __init__(self) -> None:
        self.sites = 0

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.Lambda | ast.ListComp | ast.GeneratorExp | ast.DictComp):
            return node  # These run once a value, and are plain Python.
        if isinstance(node, ast.Compare) and _has_bare_logic(node):
            raise SyntaxError("& and | bind before a comparison, so write (a > 1) & (b > 2)")
        match self.generic_visit(node):
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _hook("_calculate_", _ARITHMETIC[type(op)], left, right)
            case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
                return _hook("_calculate_", _ARITHMETIC[type(op)], operand)
            case ast.Compare(left, [test], [right]) if type(test) in _COMPARISONS:
                return _hook("_compare_", _COMPARISONS[type(test)], left, right)
            case ast.Attribute(value, name):
                return _hook("_attribute_", name, value)
            case ast.Call(function, arguments, keywords):
                self.sites += 1
                return _hook("_call_", self.sites, function, *arguments, keywords=keywords)
        return node


def _has_bare_logic(node: ast.Compare) -> bool:
    """Whether an & or | without brackets is an operand, where R would compare first."""
    first, last = node.left, node.comparators[-1]
    bare = [first] * (first.col_offset == node.col_offset) + node.comparators[:-1]
    bare += [last] * (last.end_col_offset == node.end_col_offset)
    return any(isinstance(getattr(part, "op", None), ast.BitAnd | ast.BitOr) for part in bare)


def _hook(name: str, key: str | int, *arguments: ast.expr, keywords: Any = ()) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), [ast.Constant(key), *arguments], list(keywords))


def _kind(value: Any) -> str:
    """NumPy's letter for a column's or a number's kind, with "O" for what is yet to be read."""
    for types, kind in _SCALAR_KINDS:
        if isinstance(value, types):
            return kind
    dtype = getattr(value, "dtype", None)
    kind = "" if isinstance(dtype, pd.CategoricalDtype) else getattr(dtype, "kind", "")
    return "O" if kind == "U" else kind


def read_text(value: Any) -> Any:
    """Text as the numbers or dates that it spells. Anything else comes back itself."""
    if _kind(value) != "O" or np.ndim(value) > 1:
        return value
    read = tidy(pd.Series(value))
    if not is_measured(read):
        return value
    return read if np.ndim(value) else read.iloc[0]


def _as(dtype: type, kinds: str, value: Any) -> Any:
    return value.astype(dtype) if _kind(value) in tuple(kinds) else value


def _calculate(function: Callable[..., Any], *operands: Any) -> Any:
    """Arithmetic in which text is read, True counts as 1, and no integer overflows."""
    numbers = [v if isinstance(v, str) else _as(np.int64, "b", read_text(v)) for v in operands]
    if "O" in map(_kind, numbers):
        if function is operator.mul:
            raise TypeError("text cannot be multiplied")
        return function(*operands)
    if not any(_kind(number) in ("i", "u") for number in numbers):
        return function(*numbers)
    rough = partial(function, *(_as(float, "iu", number) for number in numbers))
    try:
        exact = function(*numbers)
    except ValueError, OverflowError:  # NumPy refuses an integer's negative power.
        return rough()
    if _kind(exact) in ("i", "u") and not np.all(np.abs(wide := rough()) < 2.0**62):
        return wide
    return exact


def _compare(name: str, left: Any, right: Any) -> Any:
    """Text equals text whatever spaces pad it. Otherwise it is compared as what it spells."""
    function, kinds = getattr(operator, name), {_kind(left), _kind(right)}
    if name in ("eq", "ne") and _is_text(left) and _is_text(right):
        return function(_stripped(left), _stripped(right))
    # pandas itself reads text that is compared with times, and knows their time zone.
    if "" in kinds or (kinds & {"m", "M"} and str in (type(left), type(right))):
        return function(left, right)
    read = read_text(left), read_text(right)
    if "O" not in map(_kind, read):
        return function(*read)
    if kinds != {"O"}:
        raise TypeError("text cannot be compared with a number or a time")
    return function(left, right)


def _is_text(value: Any) -> bool:
    if isinstance(value, pd.Series):
        return _kind(value) == "O" and pd.api.types.is_string_dtype(value)
    return isinstance(value, str)


def _stripped(text: Any) -> Any:
    return (plain(text) or "") if isinstance(text, str) else text.str.strip().str.normalize("NFC")


def call(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call a function on the columns as held, or else, if it has no use for them, as floats."""
    if isinstance(function, np.ufunc) and len(arguments) > function.nin:
        # NumPy would write the result into the extra argument.
        raise TypeError(f"{function.__name__} takes {count(function.nin, 'argument')}")
    # Those without a loop for floats, such as np.invert, work on bits.
    if isinstance(function, np.ufunc) and not keywords and any("d" in t for t in function.types):
        return _calculate(function, *arguments)
    action, failure = partial(function, **keywords), None
    try:
        # Text out of text may be "5" * 2.
        if _kind(result := action(*map(_own, arguments))) != "O":
            return result
    except Exception as error:
        failure = error
    numbers = [measurements(value) for value in arguments]
    try:
        if not all(map(operator.is_, numbers, arguments)):
            again = action(*numbers)
            if failure or (_kind(again) != "O" and np.all(pd.notna(again))):
                return again
    except Exception:
        pass  # The first outcome stands.
    if failure:
        raise failure
    return result


def _own(value: Any) -> Any:
    """A copy, in case the caller's function writes to its argument."""
    return value.copy() if isinstance(value, pd.Series) else value


def measurements(value: Any) -> Any:
    """A column as floats or times, if it can be. Anything else comes back itself."""
    return _as(float, "biu", read_text(value)) if isinstance(value, pd.Series) else value


def _attribute(name: str, value: Any) -> Any:
    is_read = isinstance(value, pd.Series) and name not in _FOR_TEXT
    if is_read and not isinstance(value.dtype, pd.PeriodDtype):
        value = read_text(value)
    return getattr(value, name)


HOOKS = {
    "_calculate_": lambda name, *operands: _calculate(getattr(operator, name), *operands),
    "_compare_": _compare,
    "_attribute_": _attribute,
}
