"""The words for a fit: its call, its window, and the sentences for a paper."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from loesskit.analysis.breaks import places_text
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.model import FittedModel
from loesskit.analysis.smooth import FittedSmooth
from loesskit.design.terms import Smooth
from loesskit.errors import count
from loesskit.fitting.sizes import Span
from loesskit.version import __version__

CRITERIA = {
    "aicc": ("AICc", "the corrected Akaike information criterion"),
    "loocv": ("LOOCV", "leave-one-out cross-validation"),
    "blockcv": ("block CV", "cross-validation with blocks of neighbouring rows left out"),
    None: ("Estimated risk", "generalized cross-validation under the noise model"),
}
WEIGHTS = {
    "either": "precision or sampling weights",
    "precision": "precision weights",
    "sampling": "sampling weights",
    "frequency": "frequency weights",
    "trials": "numbers of trials",
}
DEGREES = ("constant", "linear", "quadratic", "cubic", "quartic", "quintic")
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


def named_key(names: Sequence[str], group: object) -> str:
    """A group with its columns' names, as in 'side=True'."""
    parts = group if isinstance(group, tuple) and len(names) > 1 else (group,)
    return ", ".join(f"{name}={key(part)}" for name, part in zip(names, parts))


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def is_balanced(text: str) -> bool:
    """Whether no bracket closes early, as one does in the inside of log(a) - log(b)."""
    return min(accumulate((sign == "(") - (sign == ")") for sign in text)) >= 0


def bare(term: str) -> str:
    """A term as a reader would write it, without the I() that only the formula needs."""
    match = re.fullmatch(r"I\((.+)\)", term)
    return match[1].strip() if match and is_balanced(match[1]) else term


def plain_name(term: str) -> str:
    """A term without the I(), C() or quotes that only the formula needs."""
    term = re.sub(r"Q\((['\"])(.*?)\1\)", r"`\2`", bare(term))
    return re.sub(r"\bC\((`.*?`|[\w.]+)(,[^:]*)?\)", r"\1", term).replace("`", "")


def smooth_name(smooth: Smooth) -> str:
    """Such as 'age', or 'the cycle of date (period 1Y)'."""
    name = " × ".join(map(bare, smooth.predictors.names))
    period = smooth.options.get("period")
    name = name if period is None else f"the cycle of {name} (period {key(period)})"
    if smooth.by is None:
        return name
    return (
        f"{name} {'multiplying' if smooth.is_coefficient else 'for each'} {bare(smooth.by.label)}"
    )


def quantile_name(quantiles: Sequence[float]) -> str:
    """Such as 'the 0.1 and 0.9 quantiles'."""
    return f"the {joined([f'{q:g}' for q in quantiles])} quantile{'s' * (len(quantiles) > 1)}"


def call(analysis: FittedModel) -> str:
    options = "".join(f", {name}={text}" for name, text in analysis.settings.given.items())
    design, preset = analysis.design, analysis.settings.preset
    if preset == "smooth":
        x = ", ".join(design.predictors.names)
        x = f"[{x}]" if len(design.x) > 1 else x
        return f"smooth({x}, {design.response}{options})"
    return f"{preset}({design.formula!r}{options})"


def criterion(analysis: FittedSmooth) -> tuple[str, str]:
    """The short and the long name of what the search minimised."""
    name = analysis.settings.criterion
    return gcv_name(analysis) if name == "gcv" else CRITERIA[name]


def gcv_name(analysis: FittedSmooth) -> tuple[str, str]:
    family = analysis.fit.problem.family
    short, long = family.gcv_name
    if family.has_own_scale and analysis.fit.curve.statistics.scale != 1:
        return f"scaled {short}", long.replace("the ", "the scaled ", 1)
    return short, long


def residual(analysis: FittedModel) -> str:
    """What kind of residual the reports show."""
    family, is_weighted = analysis.family, analysis.weight_type not in (None, "frequency")
    return "Weighted residual" if is_weighted and not family.has_link else family.residual_name


def size(analysis: FittedSmooth) -> str:
    """The window's size, without its name."""
    if isinstance(widths := analysis.settings.size, dict):
        return ", ".join(f"{name} {_plain(width)}" for name, width in widths.items())
    if analysis.fit.found:
        return number(analysis.fit.span or 0, 2)
    return analysis.units.text(analysis.fit.size)


def size_details(analysis: FittedSmooth) -> str:
    """The window's size, with the rows that it holds and how it came about."""
    fit = analysis.fit
    by_span = isinstance(fit.size, Span) and not fit.found
    rows = count(fit.curve.smoother.model.neighbors or 0, "row") if by_span else ""
    listed = "; ".join(filter(None, [rows, origin(analysis)]))
    return size(analysis) + (f" ({listed})" if listed else "")


def origin(analysis: FittedSmooth) -> str:
    """How the size came about, if the caller did not give it."""
    fit = analysis.fit
    if fit.found and analysis.edf < len(fit.problem.terms) * len(analysis.sample.sites.sides) - 0.3:
        return "automatic; smoother than any one span"
    if fit.found:
        return "automatic; the one span of equal edf" if fit.varies else "automatic"
    if analysis.settings.measure == "edf":
        return f"for edf = {analysis.settings.size:g}"
    if fit.selection is None:
        return ""
    if fit.selection.edge == "none":
        return "no size qualified for the search"
    return f"chosen by {criterion(analysis)[0]}"


def variation(analysis: FittedSmooth) -> str:
    """How a window that varies does so, by the share of the rows that it holds."""
    x, radius, shares = analysis.widths
    least, most = (
        f"{share:.0%}" if share >= 0.01 else f"{share:.2%}"
        for share in (shares.min(), shares.max())
    )
    if least == most:
        return f"holds {most} of the rows throughout"
    predictors = analysis.design.predictors
    place = predictors.scales[0].restore(x[[radius.argmin()]])[0]
    place = f"{place:%Y-%m-%d}" if hasattr(place, "year") else _plain(place, 3)
    return (
        f"holds {least} to {most} of the rows, and is shortest at {predictors.names[0]} = {place}"
    )


def methods(analyses: Sequence[Analysis]) -> str:
    """One fit's methods, or those that the groups share."""
    first = analyses[0]
    settings, design = first.settings, first.design
    verb = "smoothed against" if design.classes is None else "classified from"
    groups = f", separately for each {joined(settings.by)}," if settings.by else ""
    method = first.family.method(f"local {DEGREES[settings.degree]}")
    method = "k nearest neighbours" if settings.preset == "knn" else method
    rows = count(sum(len(analysis.sample) for analysis in analyses), "observation")
    predictors = joined(list(map(bare, design.predictors.names)))
    sentences = [
        f"{bare(design.response)} was {verb} {predictors}{groups} by {method} "
        f"({'; '.join([*_details(analyses), rows])}), using loesskit {__version__}.",
        _window(first),
    ]
    if design.classes is None and first.statistics.has_freedom:
        sentences += [_noise(analyses), BANDS]
    return " ".join(sentences)


BANDS = (
    "Confidence bands are pointwise unless stated otherwise, and allow for smoothing bias as "
    "well as for the noise."
)


def scales(analysis: FittedSmooth) -> str:
    """How much each predictor of a default surface counts in the distance, as 'a 1, b 0.3'."""
    found, names = analysis.sample.sites.space.scales, analysis.design.predictors.names
    return "" if found is None else ", ".join(f"{k} {v:.2g}" for k, v in zip(names, found))


def period(given: Any) -> str:
    """Such as '24', or on a surface '360 in wind_dir'."""
    if not isinstance(given, Mapping):
        return f"{given}"
    return joined([f"{length} in {name}" for name, length in given.items()])


def smoother_details(analysis: FittedSmooth) -> list[str]:
    """The options that each smooth of a formula can have for itself."""
    settings, design = analysis.settings, analysis.design
    scaled = settings.normalize and settings.metric not in ("rank", "mahalanobis")
    scaled = scaled and not isinstance(settings.size, dict)
    distance = f"{_proper(settings.metric)} distance{' on scaled predictors' * scaled}"
    details = {
        f"{_proper(settings.kernel)} kernel": settings.preset != "knn",
        f"cyclic with a period of {period(settings.period)}": settings.period is not None,
        f"made {settings.monotone} by isotonic regression": settings.monotone,
        f"free to jump at {joined(places_text(design, settings))}": settings.breaks,
        distance: len(design.x) > 1 or settings.metric == "rank",
        f"chosen scales of {scales(analysis)}": scales(analysis),
        f"{'learned' if settings.learns else 'given'} feature weights": settings.feature_weights,
        f"parametric in {joined(settings.parametric)}": settings.parametric,
        f"no square of {joined(settings.drop_square)}": settings.drop_square,
    }
    return [text for text, holds in details.items() if holds]


def _details(analyses: Sequence[Analysis]) -> list[str]:
    design = analyses[0].design
    details = {
        **dict.fromkeys(smoother_details(analyses[0]), True),
        f"weighted by {WEIGHTS.get(analyses[0].weight_type or '')}": design.weights is not None,
        "rates per unit of exposure": design.exposure is not None,
        "interpolated surface": any(analysis.surface != "direct" for analysis in analyses),
    }
    return [text for text, holds in details.items() if holds]


def _window(analysis: Analysis) -> str:
    settings, fit = analysis.settings, analysis.fit
    name = {"neighbors": "number of neighbours", "k": "number k"}.get(
        analysis.units.name, analysis.units.name
    )
    searched = fit.selection and (settings.by or fit.selection.edge != "none")
    how = f"was chosen by {criterion(analysis)[1]}" if searched else ""
    if fit.varies:
        whose = "Each group's" if settings.by else "The"
        along = analysis.design.predictors.names[0]
        text = f"{whose} window was free to vary along {along}, and {how}, summed locally"
        text += (
            ""
            if settings.by
            else f"; it {variation(analysis).replace('holds', 'held').replace(' is ', ' was ')}"
        )
    elif settings.by and settings.measure == "edf":
        text = f"Each group's span was set for {settings.size:g} effective degrees of freedom"
    elif how:
        text = (
            f"Each group's {name} {how}" if settings.by else f"The {name}, {size(analysis)}, {how}"
        )
    else:
        text = f"The {name} was {size(analysis)}"
    if not settings.by and analysis.design.classes is None:
        text += f", giving {analysis.edf:.1f} effective degrees of freedom"
    return text + "." + " The degree was lowered where the data were thin." * bool(fit.found)


def _noise(analyses: Sequence[Analysis]) -> str:
    first = analyses[0]
    name = first.design.cluster_name or "cluster"
    if (sizes := first.sample.stratum_sizes) is not None:
        return (
            f"Standard errors are design-based, by linearisation, for sampling with replacement by "
            f"{name} within {first.design.strata_name or 'strata'} ({sizes.sum():,} units in "
            f"{len(sizes):,} strata)."
        )
    if first.clusters:
        number_of = "" if first.settings.by else f" ({first.clusters:,} clusters)"
        return (
            f"Standard errors are clustered by {name}{number_of}, with Bell and McCaffrey's "
            "small-sample correction."
        )
    found = findings(analyses)
    kind = "are of the sandwich type, and " if first.noise.is_sandwich else ""
    if not found:
        return f"Standard errors {kind}take the errors to be independent."
    where = " where the residuals showed it" if first.settings.by else ""
    return f"Standard errors {kind}allow for {joined(found)}{where}."


def findings(models: Sequence[FittedModel]) -> list[str]:
    """The figures in brackets are left out where they differ by group, or are not those of y."""
    found = [text for model in models for text in model.findings]
    if models[0].settings.by or models[0].family.noise_name:
        return list(dict.fromkeys(re.sub(r" \([^()]*\)", "", text) for text in found))
    return found


def _proper(name: str) -> str:
    return name.capitalize() if name in _PROPER else name


def _plain(value: Any, digits: int = 4) -> str:
    return number(value, digits) if isinstance(value, float) else str(value)
