"""A summary's contents as numbers, under the names that the results give them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.fitted import Analysis
from loesskit.analysis.model import FittedModel
from loesskit.fitting.sizes import Span
from loesskit.inference.comparison import NO_TEST, FTest
from loesskit.report import phrases

QUANTILES = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}


def one_row(numbers: Callable[[Any], dict[str, Any]], model: FittedModel) -> pd.DataFrame:
    return pd.DataFrame([numbers(model)])


def residual_quantiles(model: FittedModel) -> np.ndarray:
    return np.quantile(model.statistics.shown_resid, list(QUANTILES.values()))


def neighbors(analysis: Analysis) -> int | None:
    span = analysis.fit.span
    return None if span is None else Span(span).rows(len(analysis.sample))


def bandwidth(analysis: Analysis) -> Any:
    if isinstance(analysis.settings.size, Mapping):
        return dict(analysis.settings.size)
    size = analysis.fit.size
    return None if size.by_count else analysis.units.restore(np.array([size.value])).tolist()[0]


def of_rows(model: FittedModel) -> dict[str, Any]:
    return {
        "nobs": len(model.sample),
        "n_missing": len(model.design.index) - len(model.design.y),
        "n_zero_weight": model.idle_rows,
        "n_clusters": model.clusters or None,
        "weight_type": model.weight_type,
    }


def of_model(model: FittedModel) -> dict[str, Any]:
    statistics = model.statistics
    found = {
        "family": model.family.name,
        "resid_sd": model.resid_sd,
        "sigma": statistics.scale**0.5,
    }
    for name in (
        "edf",
        "df_resid",
        "scale",
        "deviance",
        "null_deviance",
        "rsquared",
        *statistics.extras,
    ):
        found[name] = getattr(statistics, name)
    found |= {"gcv": statistics.scores.gcv, "aicc": statistics.scores.aicc, "loocv": model.loocv}
    found |= {f"resid_{k}": value for k, value in zip(QUANTILES, residual_quantiles(model))}
    return found | {"noise": phrases.joined(model.findings)}


def of_curve(analysis: Analysis) -> dict[str, Any]:
    design, settings = analysis.design, analysis.settings
    found = of_rows(analysis) | {
        "span": analysis.fit.span,
        "neighbors": neighbors(analysis),
        "bandwidth": bandwidth(analysis),
        "window": phrases.variation(analysis) if analysis.fit.varies else None,
        "degree": settings.degree,
        "kernel": settings.kernel,
        "metric": settings.metric,
        "surface": analysis.surface,
    }
    if design.classes is not None:
        return found | {"n_classes": len(design.classes), "loocv": analysis.confusion[1]}
    found |= of_model(analysis) | {"enp": analysis.curve.freedom.enp}
    tests = analysis.tests if analysis.statistics.has_freedom else {}
    for name in ("constant", "linear"):
        found |= of_test(name, tests.get(name, NO_TEST))
    return found


def of_test(name: str, test: FTest) -> dict[str, float]:
    return {f"{name}_F": test.f, f"{name}_df": test.df, f"{name}_pvalue": test.p}
