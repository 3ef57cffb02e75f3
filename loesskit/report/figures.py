"""A summary's contents as numbers, under the names that the results give them."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.fitted import Analysis
from loesskit.fitting.sizes import Span
from loesskit.inference.comparison import NO_TEST, FTest
from loesskit.report import phrases

QUANTILES = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}


def one_fit(analysis: Analysis) -> pd.DataFrame:
    return pd.DataFrame([of_curve(analysis)])


def by_group(analyses: Mapping[Hashable, Analysis], test: FTest) -> pd.DataFrame:
    first = next(iter(analyses.values()))
    names, keys = first.settings.by, list(analyses)
    index = pd.Index(keys, tupleize_cols=len(names) > 1).set_names(list(names))
    frame = pd.DataFrame(list(map(of_curve, analyses.values())), index)
    return frame if first.design.classes is not None else frame.assign(**_test("groups", test))


def residual_quantiles(analysis: Analysis) -> np.ndarray:
    resid = analysis.curve.pearson
    if not analysis.family.link.ratio:  # At the mean weight, so that they are in y's own units.
        resid = resid / np.sqrt(analysis.sample.total_weight / len(resid))
    return np.quantile(resid, list(QUANTILES.values()))


def residual_sd(analysis: Analysis) -> float:
    if not (analysis.family.link.ratio or analysis.settings.quantile):
        return analysis.spread
    design, rows, weights = analysis.design, analysis.sample.order, analysis.sample.weights
    amount = 1.0 if design.exposure is None else design.exposure[rows]
    mean = np.average(np.square(design.y - analysis.fitted)[rows], weights=weights / amount)
    left = analysis.curve.freedom.delta1
    return float(np.sqrt(mean * len(rows) / left)) if left else np.nan


def noise_findings(analysis: Analysis) -> tuple[str, ...]:
    return tuple(analysis.noise.findings()) if analysis.curve.has_freedom else ()


def neighbors(analysis: Analysis) -> int | None:
    span = analysis.fit.span
    return None if span is None else Span(span).rows(len(analysis.sample))


def bandwidth(analysis: Analysis) -> Any:
    if isinstance(analysis.settings.size, Mapping):
        return dict(analysis.settings.size)
    size = analysis.fit.size
    return None if size.by_count else analysis.units.restore(np.array([size.value])).tolist()[0]


def of_curve(analysis: Analysis) -> dict[str, Any]:
    design, curve, settings = analysis.design, analysis.curve, analysis.settings
    found = {
        "nobs": len(analysis.sample),
        "n_missing": len(design.index) - len(design.y),
        "n_zero_weight": analysis.idle_rows,
        "n_clusters": analysis.clusters or None,
        "weight_type": analysis.weight_type,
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
    found |= {
        "family": analysis.family.name,
        "edf": curve.linear.edf,
        "enp": curve.freedom.enp,
        "df_resid": float(curve.freedom.df_resid),
        "resid_sd": residual_sd(analysis),
        "sigma": np.sqrt(curve.scale),
        "scale": curve.scale,
        "deviance": curve.deviance,
        "null_deviance": curve.null_deviance,
        "rsquared": curve.rsquared,
        "gcv": float(curve.scores.gcv),
        "aicc": float(curve.scores.aicc),
        "loocv": analysis.fit.loocv,
    }
    found |= {f"resid_{k}": value for k, value in zip(QUANTILES, residual_quantiles(analysis))}
    for name in ("constant", "linear"):
        found |= _test(name, analysis.tests[name] if curve.has_freedom else NO_TEST)
    return found | {"noise": phrases.joined(noise_findings(analysis))}


def _test(name: str, test: FTest) -> dict[str, float]:
    return {f"{name}_F": test.f, f"{name}_df": test.df, f"{name}_pvalue": test.p}
