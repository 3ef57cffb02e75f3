"""Reading a formula as an R user means it.

patsy does the parsing. First each column's name is swapped for a plain one, so that names with
dots or spaces, Python's keywords and patsy's own `C` all work.
"""

import ast
import dis
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate
from tokenize import TokenError
from types import CodeType
from typing import Any

import patsy

from loesskit.design.functions import INSTEAD
from loesskit.errors import LoessError, suggest

# A name may hold any character beyond ASCII, since \w leaves out the vowel signs of many scripts.
_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]*)`
      | \bQ\(\s*(?P<quoted>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*\)
      | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
      | (?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?
      | (?P<name>\.?[^\W\d](?:[\w.]|[^\s\x00-\x7f])*) (?P<called>\s*\(|\s*=(?!=))?
      | \*\* | .""",
    re.VERBOSE | re.DOTALL,
)
_ALIAS = re.compile(r"\b_column(\d+)_\b")
_FACTOR_MARKS = ("C", "factor")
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

    @property
    def unmarked(self) -> str:
        """The code without any `C()` around it."""
        return (
            "".join(_arguments(self.code)[0][:1])
            if _called(self.code) in _FACTOR_MARKS
            else self.code
        )


@dataclass(frozen=True)
class SmoothTerm:
    """A surface over `predictors`. `options` is the code of a dict of `lo`'s keywords, if any.

    `by` is not among those, since it reads columns.
    """

    name: str
    predictors: tuple[Expression, ...]
    options: Expression | None = None
    by: Expression | None = None


@dataclass(frozen=True)
class Formula:
    """The response, the smooth terms, and the factors of each linear term.

    With `Surv()`, the response is its event, and `times` holds its stop, after any start.
    """

    left: str
    response: Expression
    smooths: tuple[SmoothTerm, ...]
    linear: tuple[tuple[Expression, ...], ...]
    times: tuple[Expression, ...]
    strata: tuple[Expression, ...]


@lru_cache(maxsize=128)
def parse(formula: str, names: tuple[str, ...], dot: tuple[str, ...]) -> Formula:
    """Read a formula over the columns `names`. `dot` lists those for which `.` may stand."""
    tokens = list(_TOKEN.finditer(formula.replace("\n", " ")))
    # Inside brackets, ~ is Python's "not".
    depths = accumulate((token[0][-1] in "([") - (token[0] in ")]") for token in tokens)
    tildes = [k for k, depth in enumerate(depths) if tokens[k][0] == "~" and depth <= 0]
    left = _rewrite(tokens[: tildes[0]], names, None).strip() if tildes else ""
    if not left:
        raise LoessError(f"The formula {formula!r} needs a response and a ~, as in 'y ~ x'.")
    response, right = _expression(left, names), tokens[tildes[0] + 1 :]
    others = [name for name in dot if name not in dict(response.columns).values()]
    terms = _terms(formula, right, names, others)
    called = {code: _called(code) for term in terms for code in term}
    if marked := [
        code for code, name in called.items() if name in ("lo", "strata", *_FACTOR_MARKS)
    ]:
        # A column in lo(), strata() or C() has its place, so `.` does not stand for it again.
        placed = {names[int(number)] for code in marked for number in _ALIAS.findall(code)}
        terms = _terms(formula, right, names, [name for name in others if name not in placed])
    *times, outcome = _survival(left, names) if _called(left) == "Surv" else [response]
    layers = [term for term in terms if "strata" in map(called.get, term)]
    strata = [part for term in layers for part in _strata(term, bool(times), names)]
    terms = [term for term in terms if term not in layers]
    if "lo" in called.values():
        linear = _apart(terms, {code for code in marked if called[code] == "lo"}, names)
        smooths = [_smooth(term[0], names) for term in terms if term not in linear]
    else:
        linear = [term for term in terms if set(term) & set(marked)]
        smooths = [_surface(formula, terms, marked, names)]
    factors = tuple(tuple(_expression(code, names) for code in term) for term in linear)
    return Formula(response.name, outcome, tuple(smooths), factors, tuple(times), tuple(strata))


def _terms(
    formula: str, tokens: list[re.Match[str]], names: tuple[str, ...], dot: list[str]
) -> list[tuple[str, ...]]:
    """The code of each term's factors."""
    right = _rewrite(tokens, names, dot)
    try:
        described = patsy.ModelDesc.from_formula("~" + _LONG_SUM.sub(r" (\1) ", right))
    except (patsy.PatsyError, SyntaxError, AssertionError, TokenError) as error:
        reason = getattr(error, "message", "its brackets or quotes do not match")
        raise LoessError(
            f"The formula {formula!r} cannot be read: {_display(reason, names)}. Arithmetic on "
            "predictors goes inside I(), and an unusual name between backticks."
        ) from None
    terms = [tuple(factor.code for factor in term.factors) for term in described.rhs_termlist]
    if not any(terms):
        raise LoessError(f"The formula {formula!r} has no predictor.")
    if () not in terms:
        raise LoessError("A local fit always has an intercept: leave out the formula's -1 or + 0.")
    return [term for term in terms if term]


def _called(code: str) -> str | None:
    """The function's name, if the whole of the code is one call."""
    with suppress(SyntaxError, ValueError):
        match ast.parse(code, mode="eval").body:
            case ast.Call(ast.Name(name)):
                return name
    return None


def _arguments(code: str) -> tuple[list[str], dict[str | None, str]]:
    """The code of a call's positional and of its named arguments."""
    call: Any = ast.parse(code, mode="eval").body
    source = partial(ast.get_source_segment, code)
    return [str(source(a)) for a in call.args], {k.arg: str(source(k.value)) for k in call.keywords}


def _survival(code: str, names: tuple[str, ...]) -> list[Expression]:
    """The times in `Surv()`, and then its event."""
    given, named = _arguments(code)
    for place, key in enumerate(("time", "time2", "event")):
        if key in named:
            given.insert(place, named.pop(key))
    if named or len(given) not in (2, 3):
        raise LoessError(
            f"{_display(code, names)} must be Surv(time, event) or Surv(start, stop, event). Only "
            "censoring on the right is known."
        )
    return [_expression(part, names) for part in given]


def _strata(term: tuple[str, ...], is_timed: bool, names: tuple[str, ...]) -> list[Expression]:
    if not is_timed:
        raise LoessError(
            "strata() gives separate baseline hazards, so the response must be Surv(). For a "
            "survey's strata give strata=, and for a level for each write C()."
        )
    given, named = ([], {}) if term[1:] else _arguments(term[0])
    if named or not given:
        raise LoessError(
            f"{_display(':'.join(term), names)} must be a term by itself that lists columns, as "
            "in strata(centre, sex). For an effect that differs between strata, write x:C(centre)."
        )
    return [_expression(part, names) for part in given]


def _apart(
    terms: list[tuple[str, ...]], smooth: set[str], names: tuple[str, ...]
) -> list[tuple[str, ...]]:
    """The terms that are not smooth."""
    for term in terms:
        if len(term) > 1 and smooth & set(term):
            raise LoessError(
                f"A smooth cannot be part of an interaction, as in "
                f"{_display(':'.join(term), names)}. For one curve per category write "
                "lo(x, by=g), and for a surface write lo(a, b)."
            )
    return [term for term in terms if term[0] not in smooth]


def _surface(
    formula: str, terms: list[tuple[str, ...]], factors: list[str], names: tuple[str, ...]
) -> SmoothTerm:
    """The one smooth of a formula without `lo`: all that is not marked as a factor."""
    for term in terms:
        if set(term) & set(factors) and set(term) - set(factors):
            raise LoessError(
                f"{_display(':'.join(term), names)} crosses a smooth with a factor. For one curve "
                "per category use by=. For linear interactions, mark the smooth with lo()."
            )
    codes = dict.fromkeys(code for term in terms for code in term if code not in factors)
    if not codes:
        raise LoessError(
            f"The formula {formula!r} has only categorical terms, so there is nothing to smooth. "
            "Add a predictor of numbers or dates; for one curve per category, use by=."
        )
    predictors = tuple(_expression(code, names) for code in codes)
    return SmoothTerm(f"lo({', '.join(p.name for p in predictors)})", predictors)


def _smooth(code: str, names: tuple[str, ...]) -> SmoothTerm:
    given, named = _arguments(code)
    name = _display(code, names)
    if not given or not all(free_names(part) for part in given if part[0] != "*"):
        raise LoessError(
            f"{name} must list its predictors and then name its options, as in lo(x, span=0.5)."
        )
    if (by := named.pop("by", None)) and not free_names(by):
        # As in the call, by= may be a column's name in quotes, or None.
        by = None if by == "None" else _alias(by.strip("'\""), names)
    keywords = f"dict({', '.join(f'{k}={v}' if k else f'**{v}' for k, v in named.items())})"
    if column := _ALIAS.search(keywords):
        raise LoessError(
            f"The options of {name} cannot use the column {_display(column[0], names)!r}. Give "
            "a value, or a variable with another name."
        )
    predictors = tuple(_expression(part, names) for part in dict.fromkeys(given))
    options = Expression(name, keywords, ()) if named else None
    return SmoothTerm(name, predictors, options, _expression(by, names) if by else None)


def _rewrite(tokens: list[re.Match[str]], names: tuple[str, ...], dot: list[str] | None) -> str:
    """The tokens with aliases for columns. Without `dot`, all of them are plain arithmetic."""
    pieces: list[str] = []
    # For each open bracket, the innermost call that holds it.
    in_call = ["I(" if dot is None else ""]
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
        elif text == "|" and in_call[-1] in ("", "lo("):
            raise LoessError(
                "A formula has no random effects or conditioning with |. For rows that belong "
                "together give cluster='id', for a level for each write C(id), and for a curve for "
                "each give by='id'. A logical or goes inside I()."
            )
        elif text in ("^", "**"):
            if not in_call[-1]:
                raise LoessError(
                    f"A power such as x{text}2 has no meaning in a formula. The local polynomial "
                    "already bends: set its degree with degree=. To smooth over a square, write "
                    "I(x**2)."
                )
            text = "**"
        if token[0][-1] in "([":
            in_call.append(in_call[-1] if token[0] == "(" else token[0].replace(" ", ""))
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
        free = free_names(code)
    except SyntaxError, ValueError:
        advice = INSTEAD.get(re.sub(r"\s", "", code.partition("(")[0])) or (
            "Put a column's name between backticks if it holds spaces or signs, as in `body mass`."
        )
        raise LoessError(
            f"{_display(code, names)!r} in the formula cannot be read. {advice}"
        ) from None
    if not (used := tuple(pair for pair in columns.items() if pair[0] in free)):
        raise LoessError(f"{_display(code, names)} in the formula uses no column.")
    return Expression(_display(code, names), code, used)


@lru_cache(maxsize=256)
def free_names(code: str) -> frozenset[str]:
    """The names that the code looks up. A lambda's or a comprehension's own are not among them."""
    blocks, found = [compile(code, "<formula>", "eval")], set[str]()
    for block in blocks:
        steps = dis.get_instructions(block)
        found.update(step.argval for step in steps if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"))
        blocks += [inner for inner in block.co_consts if isinstance(inner, CodeType)]
    return frozenset(found)


def _display(code: str, names: tuple[str, ...]) -> str:
    return _ALIAS.sub(lambda match: names[int(match[1])], code)
