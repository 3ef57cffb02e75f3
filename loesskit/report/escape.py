"""Keeping the user's text as text in LaTeX."""

import unicodedata

_SPECIAL = {sign: "\\" + sign for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # After a row's \\ these would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
    "−": "-",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return rf"\ensuremath{{\{name.capitalize() if letter.isupper() else name}}}"


_TABLE = str.maketrans(
    _SPECIAL
    | {letter: _greek(letter) for letter in _GREEK}
    | {digit: rf"\textsubscript{{{unicodedata.digit(digit)}}}" for digit in "₀₁₂₃₄₅₆₇₈₉"}
)


def latex(text: str) -> str:
    return text.translate(_TABLE)
