"""A summary's contents as numbers, under the names that the results give them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from loesskit.analysis.fitted import Analysis
from loesskit.analysis.model import FittedModel
from loesskit.fitting.sizes import Span
from loesskit.inference.comparison import FTest
from loesskit.report import phrases

QUANTILES = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}


def residual_quantiles(model: FittedModel) -> np.ndarray:
    # A sort is vectorised, where the partition in NumPy's quantile is not.
    ordered = np.sort(model.statistics.shown_resid)
    ranks = np.array([*QUANTILES.values()]) * (len(ordered) - 1)
    below, above = ordered[ranks.astype(int)], ordered[np.ceil(ranks).astype(int)]
    return below + ranks % 1 * (above - below)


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


def of_test(name: str, test: FTest) -> dict[str, float]:
    return {f"{name}_F": test.f, f"{name}_df": test.df, f"{name}_pvalue": test.p}
