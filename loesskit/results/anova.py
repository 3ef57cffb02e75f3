"""`anova`: F tests between fits to the same data."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from loesskit.analysis.fitted import Analysis
from loesskit.arrays import Floats
from loesskit.errors import LoessError
from loesskit.inference.comparison import FTest, Loss, f_test, flexible_basis, lack_of_fit, project
from loesskit.report import describe, phrases
from loesskit.results.curve import LoessResults


class AnovaTable(pd.DataFrame):
    """A DataFrame that prints under R's heading. `attrs` has the models and the denominator df.

    Examples
    --------
    >>> import loesskit as lk
    >>> cars = lk.datasets.load("cars")
    >>> table = lk.anova(*(lk.loess("dist ~ speed", cars, span=span) for span in (1, 0.5)))
    >>> round(table.attrs["denominator_df"], 1)
    42.6
    """

    def __repr__(self) -> str:
        return describe.anova(self).as_text()

    def _repr_html_(self) -> str:
        return describe.anova(self).as_html()


@dataclass(frozen=True)
class _Entry:
    """One model. `data` holds its response, its weights and its predictors, on the rows used."""

    RESPONSE: ClassVar = 0
    WEIGHTS: ClassVar = 1

    call: str
    family: str
    data: pd.DataFrame
    enp: float
    residuals: Loss
    analysis: Analysis | None = None
    regressors: Floats | None = None

    @property
    def is_adaptive(self) -> bool:
        """Whether the fit's window or its noise model came from the data."""
        fit = self.analysis and self.analysis.fit
        return bool(fit and (fit.selection or fit.problem.is_designed))


def anova(*fits: Any) -> AnovaTable:
    """Compare fits to the same data by R's approximate F tests, each against the one before.

    Parameters
    ----------
    *fits : LoessResults or statsmodels OLS or WLS results
        Two or more. The one with the most parameters supplies the error variance. If the richer of
        two had its window chosen from the data, or has clusters or sampling weights, it is tested
        as in `LoessResults.tests`, against the other fit.

    Returns
    -------
    AnovaTable
        A DataFrame with `ENP`, `RSS` (`Deviance` for a likelihood family), `Df`, `F-value` and
        `Pr(>F)`.

    Examples
    --------
    >>> import loesskit as lk, statsmodels.formula.api as smf
    >>> cars = lk.datasets.load("cars")
    >>> line = smf.ols("dist ~ speed", cars).fit()
    >>> lk.anova(line, lk.loess("dist ~ speed", cars, span=0.75))["Pr(>F)"].round(2).tolist()
    [nan, 0.35]
    """
    if len(fits) < 2:
        raise LoessError("anova compares two or more fits. For one, see its summary().")
    entries = [_entry(fit) for fit in fits]
    entries = [_comparable(entry, number, entries) for number, entry in enumerate(entries, 1)]
    largest = max(entries, key=lambda entry: entry.enp)
    if largest.analysis is None:
        loss, scale_df, _ = largest.residuals
        scale = loss / scale_df if scale_df else np.nan
    else:
        statistics = largest.analysis.statistics
        statistics.require_freedom("A test")
        scale, scale_df = statistics.scale, statistics.scale_df
    tests = [_test(a, b, scale, scale_df) for a, b in pairwise(entries)]
    loss_name = largest.analysis.family.loss_name if largest.analysis else "RSS"
    f, df, p = np.array([[np.nan] * 3, *tests]).T
    columns = {
        "ENP": [entry.enp for entry in entries],
        loss_name: [entry.residuals.loss for entry in entries],
    }
    index = pd.RangeIndex(1, len(entries) + 1, name="Model")
    table = AnovaTable(columns | {"Df": df, "F-value": f, "Pr(>F)": p}, index)
    table.attrs = {
        "models": [entry.call for entry in entries],
        "denominator_df": float(scale_df),
    }
    return table


def _test(first: _Entry, second: _Entry, scale: float, scale_df: float) -> FTest:
    """R's test, unless a search or the study's design would make it reject too often."""
    plainer, richer = sorted((first, second), key=lambda entry: entry.enp + 0.5 * entry.is_adaptive)
    if richer.analysis is None or not richer.is_adaptive:
        return f_test(first.residuals, second.residuals, scale, scale_df)
    sample, order = richer.analysis.sample, _matching_rows(richer.data, plainer.data)
    assert order is not None
    rows = order[np.argsort(np.argsort(sample.order, kind="stable"))]
    if plainer.regressors is not None:
        return lack_of_fit(richer.analysis.fit, [plainer.regressors[rows]], -sample.centre)[0]
    assert plainer.analysis is not None
    own, sites = plainer.analysis, plainer.analysis.sample.sites
    rows = np.argsort(own.sample.order, kind="stable")[rows]
    basis = flexible_basis(sites.row_values, own.curve.linear.edf)[rows]
    return lack_of_fit(
        richer.analysis.fit, [basis], sites.spread(own.curve.estimates.values[0])[rows]
    )[0]


def _entry(fit: Any) -> _Entry:
    if isinstance(fit, LoessResults):
        analysis, design = fit._analysis, fit._analysis.design
        plain = design.weights is None or analysis.weight_type == "frequency"
        weights = np.ones(len(design.y)) if plain or design.weights is None else design.weights
        columns: dict[Any, Floats] = {_Entry.RESPONSE: design.y, _Entry.WEIGHTS: weights}
        columns |= {"exposure()": design.exposure} if design.exposure is not None else {}
        for name, scale, x in zip(design.predictors.names, design.predictors.scales, design.x):
            columns |= {} if scale.is_time else {name: x}
        data = pd.DataFrame(columns).iloc[np.sort(analysis.sample.order)]
        residuals = Loss(fit.deviance, fit.delta1, fit.delta2)
        family = analysis.family.label if analysis.settings.quantile else analysis.settings.family
        return _Entry(phrases.call(analysis), family, data, fit.enp, residuals, analysis)
    model = getattr(fit, "model", None)
    if type(model).__name__ not in ("OLS", "WLS") or model is None:
        raise LoessError(
            "anova takes the results of lk.loess for one curve, or of statsmodels' OLS or WLS, "
            f"not {type(fit).__name__}. An additive fit tests each of its terms in its `tests`."
        )
    weights = np.broadcast_to(model.weights, len(model.endog)).astype(float)
    # Without labels statsmodels makes names up, which may be ours for other columns.
    named = model.data.row_labels is not None
    columns = dict(zip(model.exog_names, model.exog.T)) if named else {}
    columns |= {_Entry.RESPONSE: model.endog, _Entry.WEIGHTS: weights}
    used = weights > 0
    data = pd.DataFrame(columns).loc[used]
    residuals = project(model.endog[used], weights[used], model.exog[used])
    theirs = weights @ np.square(model.endog - model.exog @ np.asarray(fit.params))
    if not theirs <= residuals.loss + 1e-9 * (
        residuals.loss + weights @ np.square(model.endog) / 1e6
    ):
        raise LoessError(
            "A regularised or constrained linear fit has no F test, since its degrees of freedom "
            "are unknown. Compare the result of the model's plain fit()."
        )
    formula = getattr(model, "formula", None) or f"{model.endog_names} ~ {model.exog_names}"
    call = f"{type(model).__name__.lower()}({str(formula)!r})"
    rank = len(data) - residuals.delta1
    return _Entry(call, "gaussian", data, rank, residuals, regressors=model.exog[used])


def _comparable(entry: _Entry, number: int, entries: list[_Entry]) -> _Entry:
    """The entry, checked against the richest local fit and put on the same footing."""
    base = max(entries, key=lambda other: (other.analysis is not None, other.enp))
    order = _matching_rows(base.data, entry.data)
    if order is None:
        sizes = f" ({len(entry.data):,} rows against {len(base.data):,})"
        raise LoessError(
            f"Model {number} was fitted to different data from the others"
            f"{sizes if len(entry.data) != len(base.data) else ''}. A test needs the same rows, "
            "response and weights; drop incomplete rows before fitting."
        )
    if (
        base.analysis
        and base.analysis.curve.robustness is not None
        and entry.regressors is not None
    ):
        # On the raw response the outliers alone would count against the linear model.
        analysis, linear = base.analysis, base.analysis.curve.linear
        rank = np.argsort(analysis.sample.order)
        response = linear.response[rank] + analysis.sample.centre
        weights = linear.unit * linear.weights[rank]
        return replace(entry, residuals=project(response, weights, entry.regressors[order]))
    if entry.family != base.family:
        raise LoessError(
            f"Model {number} has family={entry.family!r} and another has {base.family!r}, so "
            "their residuals cannot be compared."
        )
    return entry


def _matching_rows(base: pd.DataFrame, other: pd.DataFrame) -> np.ndarray | None:
    """Where the base's rows stand in the other data, if the two agree in every shared column."""
    if len(base) != len(other):
        return None
    shared = [name for name in base if name in other]
    a, b = base[shared].to_numpy(float), other[shared].to_numpy(float)
    order = np.arange(len(a))
    if not np.allclose(a, b, rtol=1e-12, atol=0):
        order[np.lexsort(a.T)] = np.lexsort(b.T)
    return order if np.allclose(a, b[order], rtol=1e-12, atol=0) else None
