"""Every public method of a result, called as the reference describes it."""

import io
import pickle
from collections.abc import Mapping
from typing import Any

from matplotlib import pyplot

from benchmarks.trial.case import Case, Single

# Only a grouped additive model has the first five, and only a classifier the last.
NOT_EVERYWHERE = {"params", "bse", "pvalues", "conf_int", "tvalues", "effect", "predict_proba"}


def call_all(case: Case) -> None:
    _call_plain(case.fit)
    _call_single(case.singles[0])
    fit, new = case.fit, case.singles[0].rows
    fit.predict(new)
    pickle.loads(pickle.dumps(fit))
    if isinstance(fit, Mapping):
        fit.confidence_band(new)
        fit.components()
    if groups := compared(case):
        groups.test()
    if groups and not case.kind.is_cox:
        keys = list(groups)[:2]
        if "f" in case.kind.columns:  # A group cannot be asked about a level that it never had.
            new = new[new["f"].isin(case.data["f"][case.data["g"] == keys[1]])]
        if len(new):
            groups.difference(*keys, new, simultaneous=True)


def compared(case: Case) -> Any:
    """The groups of a fit at one quantile, if it has several."""
    if "by" not in case.kind.options or len(case.fit) < 2:
        return None
    quantiles = case.kind.options.get("quantile")
    return case.fit.at_quantile(quantiles[0]) if isinstance(quantiles, list) else case.fit


def _call_plain(fit: Any) -> None:
    """The attributes, and the summary in each of its forms."""
    for name in dir(fit):
        if not name.startswith("_") and not (isinstance(fit, Mapping) and name in NOT_EVERYWHERE):
            getattr(fit, name)
    summary = fit.summary()
    for form in ("as_text", "as_html", "as_latex", "to_frame"):
        getattr(summary, form)()
    repr(fit)


def _call_single(one: Single) -> None:
    fit, new = one.fit, one.rows
    _call_plain(fit)
    fit.summary().methods_text()
    fit.get_influence().summary_frame()
    fit.get_prediction(new).summary_frame()
    fit.confidence_band(new, method="classical")
    fit.predict(new, extrapolate=False)
    fit.components()
    if one.kind.is_additive:
        fit.conf_int(), fit.cov_params()
    for name in one.kind.curves[:1]:
        fit.confidence_band(simultaneous=True, **one.term(name))
        fit.confidence_band(derivative=1, **one.term(name))
        fit.contrast(reference=new[name].median(), **one.term(name))
        top = fit.maximum(**one.term(name))["fit"].iloc[0]
        bottom = fit.minimum(**one.term(name))["fit"].iloc[0]
        fit.crossings(bottom + (top - bottom) / 2, **one.term(name))
        fit.crossings(0, derivative=1, **one.term(name))
    if not one.kind.curves:
        fit.confidence_band(new, simultaneous=True)
        fit.predict(new, derivative={"a": 1})


def draw_all(case: Case) -> None:
    one = case.singles[0]
    term = one.term(one.kind.curves[0]) if one.kind.curves else {}
    plots = [lambda: case.fit.plot(**term), one.fit.plot_diagnostics, case.fit.plot_components]
    if one.kind.model != "levels":
        plots.append(lambda: one.fit.plot_selection(**term))
    if one.kind.is_additive:
        plots.append(one.fit.plot_effects)
    else:
        plots.append(lambda: one.fit.plot_local(one.rows[one.kind.terms].iloc[20].squeeze()))
    if one.kind.curves:
        plots.append(lambda: one.fit.plot(reference=one.rows["a"].median(), **term))
    if one.kind.model == "curve" and not one.kind.is_cox and (groups := compared(case)):
        plots.append(lambda: groups.plot_difference(*list(groups)[:2]))
    for plot in plots:
        try:
            plot()
            pyplot.gcf().savefig(io.BytesIO(), format="raw", dpi=30)
        finally:
            pyplot.close("all")
