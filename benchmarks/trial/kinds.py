"""The kinds of model. Each entry of the three tables is crossed with those of the other two."""

import math
import re
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

import loesskit as lk

MODELS = {
    "curve": "a",
    "surface": "a + b",
    "partial": "lo(a) + z + C(f)",
    "additive": "lo(a) + lo(b) + lo(c)",
    "mixed": "lo(a) + lo(b) + z + C(f)",
    "surface+linear": "lo(a, b) + z",
    "levels": "lo(a, by=C(f)) + b",
    "coefficient": "lo(a) + lo(b, by=z)",
}
RESPONSES: dict[str, tuple[str, dict[str, Any]]] = {
    "gaussian": ("y", {}),
    "symmetric": ("y", {"family": "symmetric"}),
    "binomial": ("binary", {"family": "binomial"}),
    "poisson": ("count", {"family": "poisson"}),
    "gamma": ("positive", {"family": "gamma"}),
    "quantile": ("y", {"quantile": 0.9}),
    "quantiles": ("y", {"quantile": [0.25, 0.5]}),
    "cox": ("binary", {}),
    "cox+strata": ("binary", {}),
}
DESIGNS: dict[str, dict[str, Any]] = {
    "plain": {},
    "by": {"by": "g"},
    "cluster": {"cluster": "id"},
    "weights": {"weights": "w"},
    "monotone": {"monotone": "increasing"},
    "breaks": {},  # See `Kind.written`.
}
# How often a part is drawn, against 1 for the rest: everyday ones more, and costly ones less.
SHARES = {"curve": 1.5, "gaussian": 2, "quantiles": 0.25, "plain": 2, "monotone": 0.5}
SHARES |= {"partial": 3, "mixed": 3}  # Only a third of the tables have both z and f.
# Kinds whose names match are not offered by the package.
UNSUPPORTED = r".*strata/by|surface.*/breaks|surface.*/monotone"


class Kind(NamedTuple):
    model: str
    response: str
    design: str

    def __str__(self) -> str:
        return "/".join(self)

    @property
    def share(self) -> float:
        return math.prod(SHARES.get(part, 1) for part in self)

    @property
    def outcome(self) -> str:
        return RESPONSES[self.response][0]

    @property
    def terms(self) -> list[str]:
        return MODELS[self.model].split(" + ")

    @property
    def formula(self) -> str:
        return self._formula(self.terms)

    @property
    def is_cox(self) -> bool:
        return self.response.startswith("cox")

    def _formula(self, terms: list[str]) -> str:
        left = f"Surv(start, stop, {self.outcome})" if self.is_cox else self.outcome
        return f"{left} ~ {' + '.join(terms + ['strata(g)'] * ('strata' in self.response))}"

    @property
    def options(self) -> dict[str, Any]:
        return RESPONSES[self.response][1] | DESIGNS[self.design]

    @property
    def columns(self) -> list[str]:
        """The names in the formula that are neither functions nor keywords."""
        return re.findall(r"\b[a-z]+\b(?![(=])", self.formula)

    @property
    def is_additive(self) -> bool:
        return "lo(" in self.formula or self.is_cox

    @property
    def curves(self) -> list[str]:
        """The predictors that have a smooth to themselves."""
        return self.terms if self.terms == ["a"] else re.findall(r"lo\((\w)\)", self.formula)

    def fit(self, data: pd.DataFrame, terms: list[str] | None = None) -> Any:
        return lk.loess(self.written(data, terms), data, progress=False, **self.options)

    def written(self, data: pd.DataFrame, terms: list[str] | None = None) -> str:
        """The formula for these rows. A break lies between the values of a in the two `side`s."""
        formula = self._formula(terms or self.terms)
        if self.design != "breaks":
            return formula
        ends = data.groupby("side")["a"].agg(["min", "max"]).to_numpy(float)
        smooth = f"lo(a, breaks=[{(ends[:, 0].max() + ends[:, 1].min()) / 2}]"
        return re.sub(r"(?<=~ )a\b", "lo(a)", formula).replace("lo(a", smooth)


KINDS = {
    str(kind): kind
    for kind in map(Kind._make, product(MODELS, RESPONSES, DESIGNS))
    if not re.fullmatch(UNSUPPORTED, str(kind))
}
