"""Reading a formula as an R user means it.

patsy does the parsing. First each column's name is swapped for a plain one, so that names with
dots or spaces, Python's keywords and patsy's own `C` all work.
"""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

import patsy

from loesskit.errors import LoessError, suggest

_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]*)`
      | \bQ\(\s*(?P<quoted>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*\)
      | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
      | (?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?
      | (?P<name>\.?[^\W\d][\w.]*) (?P<called>\s*\(|\s*=(?!=))?
      | \*\* | .""",
    re.VERBOSE | re.DOTALL,
)
_ALIAS = re.compile(r"\b_column(\d+)_\b")
# patsy recurses once for each +, so long sums of columns are put in brackets, forty at a time.
_LONG_SUM = re.compile(r"(?<=\+)((?:\s*_column\d+_\s*\+){39}\s*_column\d+_\s*)(?=\+)")


@dataclass(frozen=True)
class Expression:
    """One side's factor: its `name` for people, its Python `code`, and the columns that it reads.

    `columns` pairs each alias in the code with its column.
    """

    name: str
    code: str
    columns: tuple[tuple[str, str], ...]

    @property
    def is_column(self) -> bool:
        return len(self.columns) == 1 and self.code == self.columns[0][0]


@lru_cache(maxsize=128)
def parse(formula: str, names: tuple[str, ...], dot: tuple[str, ...]) -> tuple[Expression, ...]:
    """The response, then the predictors. `dot` lists the columns for which `.` may stand."""
    tokens = list(_TOKEN.finditer(formula.replace("\n", " ")))
    tildes = [k for k, token in enumerate(tokens) if token[0] == "~"]
    left = _rewrite(tokens[: tildes[0]], names, None).strip() if tildes else ""
    if not left:
        raise LoessError(f"The formula {formula!r} needs a response and a ~, as in 'y ~ x'.")
    response = _expression(left, names)
    others = [name for name in dot if name not in dict(response.columns).values()]
    right = _rewrite(tokens[tildes[0] + 1 :], names, others)
    try:
        described = patsy.ModelDesc.from_formula("~" + _LONG_SUM.sub(r" (\1) ", right))
    except (patsy.PatsyError, SyntaxError, AssertionError) as error:
        reason = getattr(error, "message", "its brackets or quotes do not match")
        raise LoessError(
            f"The formula {formula!r} cannot be read: {_display(reason, names)}. Arithmetic on "
            "predictors goes inside I(), and an unusual name between backticks."
        ) from None
    terms = described.rhs_termlist
    codes = dict.fromkeys(factor.code for term in terms for factor in term.factors)
    if not codes:
        raise LoessError(f"The formula {formula!r} has no predictor.")
    if patsy.INTERCEPT not in terms:
        raise LoessError("A local fit always has an intercept: leave out the formula's -1 or + 0.")
    return (response, *(_expression(code, names) for code in codes))


def _rewrite(tokens: list[re.Match[str]], names: tuple[str, ...], dot: list[str] | None) -> str:
    """The tokens with aliases for columns. Without `dot`, all of them are plain arithmetic."""
    pieces: list[str] = []
    in_call = [dot is None]
    for token in tokens:
        text = token[0]
        if token["ticked"] is not None or token["quoted"]:
            name = ast.literal_eval(token["quoted"]) if token["quoted"] else token["ticked"]
            text = _alias(name, names)
        elif token["name"]:
            follows_value = bool(pieces) and pieces[-1][-1] in ")]_"
            text = text if follows_value and text[0] == "." else _alias_start(token, names)
        elif text == "." and dot is not None and not in_call[-1]:
            text = f"({' + '.join(_alias(name, names) for name in dot) or '1'})"
        elif text in ("^", "**"):
            if not in_call[-1]:
                raise LoessError(
                    f"A power such as x{text}2 has no meaning in a formula. The local polynomial "
                    "already bends: set its degree with degree=. To smooth over a square, write "
                    "I(x**2)."
                )
            text = "**"
        if token[0][-1] in "([":
            in_call.append(in_call[-1] or token[0] != "(")
        elif token[0] in ")]" and len(in_call) > 1:
            in_call.pop()
        pieces.append(text)
    return "".join(pieces)


def _alias(name: str, names: tuple[str, ...]) -> str:
    if name not in names:
        raise LoessError(f"The data has no column {name!r}. {suggest(name, names)}")
    return f"_column{names.index(name)}_"


def _alias_start(token: re.Match[str], names: tuple[str, ...]) -> str:
    """A dotted name whose longest start that is a column, if any, is replaced by its alias."""
    parts = token["name"].split(".")
    for length in range(len(parts) - bool(token["called"]), 0, -1):
        start = ".".join(parts[:length])
        if start in names and (length == len(parts) or start not in ("np", "pd")):
            return _alias(start, names) + token[0][len(start) :]
    return token[0]


def _expression(code: str, names: tuple[str, ...]) -> Expression:
    columns = {match[0]: names[int(match[1])] for match in _ALIAS.finditer(code)}
    if not columns:
        # Most likely a misspelt column. A variable of the caller's is never taken for one.
        words = [t["name"] for t in _TOKEN.finditer(code) if t["name"] and not t["called"]]
        _alias(words[0] if words else code, tuple(name for name in names if name != code))
    try:
        ast.parse(code, mode="eval")
    except (SyntaxError, ValueError):
        raise LoessError(
            f"{_display(code, names)!r} in the formula cannot be read. Put a column's name "
            "between backticks if it holds spaces or signs, as in `body mass`."
        ) from None
    return Expression(_display(code, names), code, tuple(columns.items()))


def _display(code: str, names: tuple[str, ...]) -> str:
    return _ALIAS.sub(lambda match: names[int(match[1])], code)
