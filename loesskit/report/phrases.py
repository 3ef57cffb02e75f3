"""The words for a fit: its call, its criterion, and the sentence for a paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from loesskit.analysis.fitted import Analysis
from loesskit.errors import count
from loesskit.version import __version__

CRITERIA = {
    "gcv": ("GCV", "generalized cross-validation"),
    "aicc": ("AICc", "the corrected Akaike information criterion"),
    "loocv": ("LOOCV", "leave-one-out cross-validation"),
    "blockcv": ("block CV", "cross-validation with blocks of neighbouring rows left out"),
}
LINKS = {"binomial": "logit", "poisson": "log", "gamma": "log"}
_DEGREES = ("constant", "linear", "quadratic", "cubic", "quartic", "quintic")
_PROPER = ("gaussian", "epanechnikov", "euclidean", "manhattan", "chebyshev", "mahalanobis")


def number(value: float, digits: int = 4) -> str:
    """Significant digits as R prints them, without an exponent for everyday sizes."""
    if np.isnan(value):
        return "NA"
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def p_value(p: float) -> str:
    return "<2e-16" if p < 2e-16 else number(p, 3)


def key(group: object) -> str:
    parts = group if isinstance(group, tuple) else (group,)
    return ", ".join(str(part).removesuffix(" 00:00:00") for part in parts)


def call(analysis: Analysis) -> str:
    options = "".join(f", {name}={text}" for name, text in analysis.settings.given.items())
    return f"{analysis.settings.preset}({analysis.design.formula!r}{options})"


def criterion(analysis: Analysis) -> tuple[str, str]:
    """The short and the long name of what the search minimised."""
    settings = analysis.settings
    if settings.criterion == "gcv" and settings.family in ("binomial", "poisson"):
        scaled = "scaled " if analysis.statistics.scale != 1 else ""
        return f"{scaled}deviance + 2 edf", f"the {scaled}deviance plus twice the edf (AIC)"
    return CRITERIA[settings.criterion or "gcv"]


def residual(analysis: Analysis) -> str:
    """What kind of residual the reports show."""
    if analysis.settings.family in LINKS:
        return "Pearson residual"
    return "Residual" if analysis.design.weights is None else "Weighted residual"


def size(analysis: Analysis) -> str:
    """The window's size, without its name."""
    if isinstance(widths := analysis.settings.size, dict):
        return ", ".join(f"{name} {_plain(width)}" for name, width in widths.items())
    return analysis.size_text(analysis.fit.size).split("=")[1].strip("'")


def origin(analysis: Analysis) -> str:
    """How the size came about, if the caller did not give it."""
    if analysis.settings.measure == "edf":
        return f"for edf = {analysis.settings.size:g}"
    if (selection := analysis.fit.selection) is None:
        return ""
    if selection.edge == "none":
        return "no size qualified for the search"
    return f"chosen by {criterion(analysis)[0]}"


def methods(analyses: Sequence[Analysis]) -> str:
    """One fit's methods, or those that the groups share."""
    first = analyses[0]
    settings, design, alone = first.settings, first.design, not first.settings.by
    verb = "smoothed against" if design.classes is None else "classified from"
    groups = "" if alone else f", separately for each {_and(settings.by)},"
    details = [] if settings.preset == "knn" else [f"{_proper(settings.kernel)} kernel"]
    if len(design.x) > 1 or settings.metric == "rank":
        scaled = settings.normalize and settings.metric not in ("rank", "mahalanobis")
        scaled = scaled and not isinstance(settings.size, dict)
        details.append(f"{_proper(settings.metric)} distance{' on scaled predictors' * scaled}")
    if settings.feature_weights is not None:
        details.append(f"{'learned' if settings.learns else 'given'} feature weights")
    if settings.parametric:
        details.append(f"parametric in {_and(settings.parametric)}")
    if settings.drop_square:
        details.append(f"no square of {_and(settings.drop_square)}")
    if design.weights is not None:
        details.append("prior weights")
    if design.exposure is not None:
        details.append("rates per unit of exposure")
    if any(analysis.surface != "direct" for analysis in analyses):
        details.append("interpolated surface")
    name = first.size_name.replace("neighbors", "number of neighbours")
    how = f" was chosen by {criterion(first)[1]}" if settings.criterion else ""
    if alone and first.fit.selection and first.fit.selection.edge == "none":
        how = ""
    if alone:
        window = f"The {name}, {size(first)},{how}" if how else f"The {name} was {size(first)}"
    elif settings.measure == "edf":
        window = f"Each group's span was set for {settings.size:g} effective degrees of freedom"
    else:
        window = f"Each group's {name}{how}" if how else f"The {name} was {size(first)}"
    if alone and design.classes is None:
        window += f", giving {first.statistics.freedom.edf:.1f} effective degrees of freedom"
    rows = count(sum(len(analysis.sample) for analysis in analyses), "observation")
    return (
        f"{design.response} was {verb} {_and(design.predictors.names)}{groups} by "
        f"{_method(first)} ({'; '.join([*details, rows])}), using loesskit "
        f"{__version__}. {window.replace('The k', 'The number k')}."
    )


def _method(analysis: Analysis) -> str:
    settings = analysis.settings
    local = f"local {_DEGREES[settings.degree]}"
    if settings.preset == "knn":
        return "k nearest neighbours"
    if settings.family in LINKS:
        family = settings.family.replace("poisson", "Poisson")
        return f"{local} likelihood with a {family} family and {LINKS[settings.family]} link"
    if settings.family == "symmetric":
        return (
            f"robust {local} regression with Tukey's biweight in {settings.iterations} iterations"
        )
    return f"{local} regression"


def _and(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _proper(name: str) -> str:
    return name.capitalize() if name in _PROPER else name


def _plain(value: Any) -> str:
    return number(value) if isinstance(value, float) else str(value)
