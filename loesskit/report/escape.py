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
_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        ["alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega", "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"],
    )
)
_TABLE = str.maketrans(
    _SPECIAL
    | {letter: rf"\ensuremath{{\{name}}}" for letter, name in _GREEK.items()}
    | {digit: rf"\textsubscript{{{unicodedata.digit(digit)}}}" for digit in "₀₁₂₃₄₅₆₇₈₉"}
)


def latex(text: str) -> str:
    return text.translate(_TABLE)
