"""`anova`: F tests between fits to the same data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from loesskit.additive.linear import ABSORBED_LEVELS
from loesskit.additive.nested import Nesting, Plainer
from loesskit.analysis.additive import AdditiveAnalysis, analyse_additive
from loesskit.arrays import Floats, Ints
from loesskit.errors import LoessError, held_warnings, listing
from loesskit.inference.comparison import (
    NO_TEST,
    FTest,
    Loss,
    f_test,
    flexible_basis,
    lack_of_fit,
    project,
)
from loesskit.report import describe, phrases
from loesskit.results.regression import RegressionResults

# The links of statsmodels' families that ours have too.
LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "gamma": "log"}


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
    """One model: ours has an `analysis`, and one of statsmodels' has `regressors`.

    `data` holds its response, its weights and its predictors, on the rows used.
    """

    RESPONSE: ClassVar = 0
    WEIGHTS: ClassVar = 1
    EXPOSURE: ClassVar = 2

    call: str
    family: str
    data: pd.DataFrame
    enp: float
    residuals: Loss
    analysis: Any = None
    regressors: Floats | None = None
    names: Sequence[str] = ()

    @property
    def is_additive(self) -> bool:
        return isinstance(self.analysis, AdditiveAnalysis)

    @cached_property
    def additive(self) -> AdditiveAnalysis:
        """Beside an additive model, one smooth is fitted afresh as a model of one term."""
        with held_warnings():
            own = self.analysis
            return own if self.is_additive else analyse_additive(own.design, own.settings)

    @property
    def is_adaptive(self) -> bool:
        """Whether the fit's window or its noise model came from the data."""
        fit = self.analysis and self.analysis.fit
        return bool(fit and (fit.selection or fit.problem.is_designed))


def anova(*fits: Any) -> AnovaTable:
    """Compare fits to the same data by approximate F tests, each against the one before.

    Parameters
    ----------
    *fits : LoessResults, AdditiveResults, or statsmodels OLS, WLS or GLM results
        Two or more. Between curves the test is R's, and the one with the most parameters supplies
        the error variance. If the richer of two had its window chosen from the data, or has
        clusters or sampling weights, it is tested as in `LoessResults.tests`, against the other.
        Beside an additive fit, one of the two must hold all the other's terms. Its further terms
        are tested as in `AdditiveResults.tests`, under its own noise.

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
    >>> air = lk.datasets.load("airquality")
    >>> fits = [lk.loess(f"Ozone ~ lo(Temp) + {wind}", air) for wind in ("Wind", "lo(Wind)")]
    >>> bool(lk.anova(*fits).loc[2, "Pr(>F)"] < 0.05)
    True
    """
    if len(fits) < 2:
        raise LoessError("anova compares two or more fits. For one, see its summary().")
    entries = [_entry(fit) for fit in fits]
    entries = [_comparable(entry, number, entries) for number, entry in enumerate(entries, 1)]
    largest = max(entries, key=lambda entry: entry.enp)
    if largest.analysis is None:
        loss, scale_df, _ = largest.residuals
        scale = loss / scale_df if scale_df else np.nan
        if largest.family in ("binomial", "poisson"):
            scale, scale_df = 1.0, np.inf
    else:
        statistics = largest.analysis.statistics
        statistics.require_freedom("A test")
        scale, scale_df = statistics.scale, statistics.scale_df
    tests = [
        _nested(a, b, k) if a.is_additive or b.is_additive else _test(a, b, scale, scale_df)
        for k, (a, b) in enumerate(pairwise(entries), 1)
    ]
    loss_name = "RSS" if largest.family == "gaussian" else "Deviance"
    loss_name = largest.analysis.family.loss_name if largest.analysis else loss_name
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
    sample = richer.analysis.sample
    rows = _rows_in(plainer, richer, sample.order)
    if plainer.regressors is not None:
        return lack_of_fit(
            richer.analysis.fit, [plainer.regressors[rows]], -richer.analysis.origin
        )[0]
    own, sites = plainer.analysis, plainer.analysis.sample.sites
    rows = np.argsort(own.sample.order, kind="stable")[rows]
    basis = flexible_basis(sites.row_values, own.curve.linear.edf)[rows]
    return lack_of_fit(
        richer.analysis.fit, [basis], sites.spread(own.curve.estimates.values[0])[rows]
    )[0]


def _nested(first: _Entry, second: _Entry, number: int) -> FTest:
    """The test of whichever holds the other's terms. After a search, it may have the fewer edf."""
    pairs, faults = [(first, second, number), (second, first, number + 1)], []
    for plainer, richer, k in sorted(pairs, key=lambda pair: pair[0].enp):
        if richer.analysis is None:
            faults.append(f"model {2 * number + 1 - k} is linear, so it holds no smooth")
            continue
        nesting, curves = _nesting(plainer, richer)
        if nesting.lacking:
            faults.append(f"only model {k} has {listing(nesting.lacking, 3)}")
        elif not np.isnan((test := nesting.test(curves)).p):
            return test
    if len(faults) < 2:  # They are the same model.
        return NO_TEST
    raise LoessError(
        f"Models {number} and {number + 1} are not nested: {', and '.join(faults)}. Compare their "
        "aic, or test each against a model that has the terms of both."
    )


def _nesting(plainer: _Entry, richer: _Entry) -> tuple[Nesting, list[int]]:
    """Also the richer model's curves that are new, or have another window."""
    model, theirs = richer.additive, None if plainer.analysis is None else plainer.additive
    rows, new, old = (
        _rows_in(plainer, richer, model.sample.order),
        _windows(model),
        _windows(theirs),
    )
    absorbed = [_absorbed(own) for own in (model, theirs)]
    if absorbed[0] != absorbed[1]:
        raise LoessError(
            f"A factor of over {ABSORBED_LEVELS} levels must be in both models, and both must be "
            "fitted by loess. Its own test is in tests."
        )
    if theirs is None:
        assert plainer.regressors is not None
        size = plainer.regressors.shape[1]
        null = Plainer(
            plainer.regressors.__getitem__, np.zeros((size, size)), dict(enumerate(plainer.names))
        )
    else:
        rows = np.argsort(theirs.sample.order, kind="stable")[rows]
        fixed = [k for k, own in enumerate(old) if own not in new and own[0] in dict(new)]
        null = Plainer.of(
            theirs.fit.model, [k for k in fixed if theirs.smooths[k].settings.is_given]
        )
    return Nesting(model.covariance, null, rows), [k for k, own in enumerate(new) if own not in old]


def _windows(model: AdditiveAnalysis | None) -> list[tuple[str, tuple[Any, int]]]:
    each = zip(model.design.smooths, model.fit.model.terms) if model else ()
    return [(s.short_name, (t.problem.settings.size, t.problem.settings.degree)) for s, t in each]


def _absorbed(model: AdditiveAnalysis | None) -> list[str]:
    linear = None if model is None else model.fit.model.linear
    return [] if linear is None else [linear.names[k] for k in linear.absorbed]


def _rows_in(plainer: _Entry, richer: _Entry, order: Ints) -> Ints:
    """Where the rows of the richer model's sample, which has this order, are in the other's."""
    matching = _matching_rows(richer.data, plainer.data)
    if matching is None:
        raise LoessError("The models have columns of the same name but with different values.")
    return matching[np.argsort(np.argsort(order, kind="stable"))]


def _entry(fit: Any) -> _Entry:
    if isinstance(fit, RegressionResults):
        return _our_entry(fit._analysis)
    model: Any = getattr(fit, "model", None)
    if type(model).__name__ not in ("OLS", "WLS", "GLM"):
        raise LoessError(
            "anova takes the results of one fit by lk.loess, or of statsmodels' OLS, WLS or GLM, "
            f"not {type(fit).__name__}."
        )
    family, exposure, times = "gaussian", 1.0, 1
    if is_glm := type(model).__name__ == "GLM":
        family, link = (type(own).__name__.lower() for own in (model.family, model.family.link))
        if LINKS.get(family) != link:
            known = ", ".join(f"{name} ({own})" for name, own in LINKS.items())
            raise LoessError(
                f"The GLM is {family} ({link}). The families and links here are {known}."
            )
        weights, times = model.var_weights * model.n_trials, np.rint(model.freq_weights).astype(int)
        exposure = np.exp(
            sum(own for k in ("offset", "exposure") if (own := getattr(model, k, None)) is not None)
        )
    else:
        weights = np.broadcast_to(model.weights, len(model.endog)).astype(float)
    # Without labels statsmodels makes names up, which may be ours for other columns.
    named = model.data.row_labels is not None
    columns = dict(zip(model.exog_names, model.exog.T)) if named else {}
    columns |= {_Entry.RESPONSE: model.endog, _Entry.WEIGHTS: weights, _Entry.EXPOSURE: exposure}
    used = np.repeat(np.arange(len(weights)), (weights > 0) * times)
    residuals = project(model.endog[used], weights[used], model.exog[used])
    if is_glm:
        is_plain = hasattr(fit, "deviance") and not hasattr(fit, "constraints")
        residuals = residuals._replace(loss=getattr(fit, "deviance", np.nan))
    else:
        theirs = weights @ np.square(model.endog - model.exog @ np.asarray(fit.params))
        rounding = 1e-9 * (residuals.loss + weights @ np.square(model.endog) / 1e6)
        is_plain = theirs <= residuals.loss + rounding
    if not is_plain:
        raise LoessError(
            "A regularised or constrained linear fit has no F test, since its degrees of freedom "
            "are unknown. Compare the result of the model's plain fit()."
        )
    formula = getattr(model, "formula", None) or f"{model.endog_names} ~ {model.exog_names}"
    call, rank = f"{type(model).__name__.lower()}({str(formula)!r})", len(used) - residuals.delta1
    data = pd.DataFrame(columns).iloc[used]
    return _Entry(call, family, data, rank, residuals, None, model.exog[used], model.exog_names)


def _our_entry(model: Any) -> _Entry:
    design, statistics = model.design, model.statistics
    is_plain = design.weights is None or model.weight_type == "frequency"
    columns: dict[Any, Any] = {
        _Entry.RESPONSE: design.y,
        _Entry.WEIGHTS: 1.0 if is_plain else design.weights,
        _Entry.EXPOSURE: 1.0 if design.exposure is None else design.exposure,
    }
    for own in (smooth.predictors for smooth in design.smooths):
        columns |= {k: x for k, scale, x in zip(own.names, own.scales, own.x) if not scale.is_time}
    if (linear := design.linear) and len(linear.names) <= ABSORBED_LEVELS:
        columns |= dict(zip(linear.names, linear.matrix.toarray().T))
    if times := design.follow_up:
        columns |= {"start()": times.start, "stop()": times.stop, "strata()": times.strata}
    data = pd.DataFrame(columns).iloc[np.sort(model.sample.order)]
    if isinstance(model, AdditiveAnalysis):
        enp, residuals = statistics.edf, Loss(statistics.deviance, np.nan, np.nan)
    else:
        freedom = model.curve.freedom
        enp, residuals = freedom.enp, Loss(statistics.deviance, freedom.delta1, freedom.delta2)
    return _Entry(phrases.call(model), model.family.title, data, enp, residuals, model)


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
    is_robust = base.analysis and base.analysis.statistics.fit.robustness is not None
    if is_robust and entry.regressors is not None and entry.family == "gaussian":
        # On the raw response the outliers alone would count against the linear model.
        analysis, linear = base.analysis, base.analysis.statistics.fit.linear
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
