"""The functions that every formula knows, and advice for those of R that it does not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy


@dataclass(frozen=True)
class Categories:
    """What `C` gives: values marked as a factor, with the arguments of patsy's `C`."""

    data: Any
    contrast: Any = None
    levels: Any = None


class _Learner:
    """A transform that takes constants from the fitted rows, by patsy's protocol."""

    def memorize_finish(self) -> None:
        pass


class _Scale(_Learner):
    """R's `scale`. Without centring, the divisor is the root mean square."""

    def memorize_chunk(self, x: Any, center: Any = True, scale: Any = True) -> None:
        x = np.asarray(x, dtype=float)
        self.centre = x.mean(axis=0) if center is True else float(center)
        spread = np.sqrt(np.square(x - self.centre).sum(axis=0) / max(len(x) - 1, 1))
        self.divisor = spread if scale is True else 1.0 if scale is False else float(scale)

    def transform(self, x: Any, *_: Any, **__: Any) -> Any:
        return (np.asarray(x, dtype=float) - self.centre) / self.divisor


class _Poly(_Learner):
    """R's `poly`: polynomials that are orthonormal on the fitted rows, or the `raw` powers."""

    def memorize_chunk(self, x: Any, degree: int = 1, *, raw: bool = False) -> None:
        x = np.asarray(x, dtype=float)
        if np.ndim(degree) or not 1 <= degree < min(len(np.unique(x)), 16):
            raise ValueError(
                "it takes one variable, and a degree from 1 to 15 that is below the number of its "
                "distinct values"
            )
        self.centre, self.unit = (0.0, 1.0) if raw else (float(x.mean()), float(np.ptp(x)) / 2)
        self.mixture = np.eye(degree + 1)
        if not raw:
            triangle = np.linalg.qr(self._powers(x)).R
            self.mixture = np.linalg.inv(triangle) * np.sign(triangle.diagonal())

    def transform(self, x: Any, *_: Any, **__: Any) -> Any:
        return self._powers(np.asarray(x, dtype=float)) @ self.mixture[:, 1:]

    def _powers(self, x: Any) -> Any:
        return np.vander((x - self.centre) / self.unit, len(self.mixture), increasing=True)


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _logit(p: Any) -> Any:
    return np.log(p) - np.log1p(-p)


_NUMPY = ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "sin", "cos", "tan", "tanh", "floor")
_CONTRASTS = ("Treatment", "Sum", "Diff", "Helmert", "Poly", "ContrastMatrix")
SUPPLIED = {name: getattr(np, name) for name in (*_NUMPY, "sign", "pi")}
SUPPLIED |= {name: getattr(patsy, name) for name in (*_CONTRASTS, "center", "standardize", "bs")}
SUPPLIED |= {"np": np, "pd": pd, "I": lambda x: x, "C": Categories, "factor": Categories}
SUPPLIED |= {"scale": patsy.stateful_transform(_Scale), "poly": patsy.stateful_transform(_Poly)}
SUPPLIED |= {"log": _log, "logit": _logit, "TRUE": True, "FALSE": False}

_INSTEAD = {
    "s pspline pb loess": "For a smooth write lo(x), and for one that varies lo(x, by=g).",
    "te ti t2": "For a surface write lo(a, b).",
    "ns rcs cr": "For a smooth write lo(x), or for a fixed spline bs(x, df=4).",
    "cc": "For a cycle write lo(x, period=...).",
    "offset": "For counts give exposure=, without the log. Otherwise write I(y - offset) ~ ...",
    "cluster frailty Error": "For rows that belong together, give cluster=.",
    "cbind": "Give the proportion as I(s / (s + f)), the trials as weights=, and "
    "family='binomial'. For several responses, use lk.smooth.",
    "as.factor ordered interaction": "For a factor write C(g), and for two crossed C(g):C(h).",
    "relevel": "To choose the reference level, write C(g, Treatment('level')).",
    "as.numeric as.integer": "Write x.astype(float).",
    "ifelse": "Write np.where(condition, a, b).",
    "pmin pmax": "Write np.minimum or np.maximum.",
    "cut": "Write pd.cut(x, [...]).",
    "c": "Write a list, as in [1, 2].",
}
INSTEAD = {name: advice for names, advice in _INSTEAD.items() for name in names.split()}
