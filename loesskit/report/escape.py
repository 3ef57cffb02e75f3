"""Keeping the user's text as text in LaTeX."""

import re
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
    "−": "-",
}
_MATHS = {"≥": "geq", "≤": "leq", "≠": "neq", "≈": "approx", "∞": "infty", "√": "surd", "∼": "sim"}
_MATHS |= {"⩾": "geq", "⩽": "leq", "≧": "geq", "≦": "leq", "∆": "Delta", "′": "prime", "∈": "in"}
# LaTeX declares these, but its default fonts lack them.
_NEEDS_T1 = "«»ÐðÞþĄąĐđĘęĮįŊŋŲųǪǫ˛‚„‹›"
_UNUSUAL = re.compile(r"[^\x00-\x7f]")
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return rf"\ensuremath{{\{name.capitalize() if letter.isupper() else name}}}"


_TABLE = str.maketrans(
    _SPECIAL
    | dict.fromkeys(map(chr, [*range(32), *range(0x7F, 0xA0)]), " ")
    | {sign: rf"\ensuremath{{\{name}}}" for sign, name in _MATHS.items()}
    | {letter: _greek(letter) for letter in _GREEK}
    | {digit: rf"\textsubscript{{{unicodedata.digit(digit)}}}" for digit in "₀₁₂₃₄₅₆₇₈₉"}
)


def _if_known(match: re.Match[str]) -> str:
    """A character that pdfLaTeX may not know. If so it shows its code, and does not stop."""
    sign = match[0]
    if sign in _NEEDS_T1:
        known = r"\ifcsname\csname encodingdefault\endcsname\string\DH\endcsname1\fi"
    elif sign <= "ÿ":
        return sign
    else:
        known = rf"\ifcsname u8:\detokenize{{{sign}}}\endcsname1\fi"
    return rf"\ifnum0\ifdefined\Umathcode1\fi{known}>0 {sign}\else(U+{ord(sign):04X})\fi{{}}"


def latex(text: str) -> str:
    return _UNUSUAL.sub(_if_known, unicodedata.normalize("NFC", text).translate(_TABLE))
