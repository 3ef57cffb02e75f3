"""R's own numbers, from fixtures/make_fixtures.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.nonparametric.smoothers_lowess import lowess

import loesskit as lk

R = json.loads((Path(__file__).parent / "fixtures" / "r.json").read_text())


def load(case):
    return lk.datasets.load(case["data"]).dropna().reset_index(drop=True)


def name(case):
    options = case.get("options", {}).values()
    return "-".join(map(str, [case["formula"], *filter(None, options), case.get("weighted", "")]))


def close(ours, theirs, unit=1.0):
    assert_allclose(ours, theirs, rtol=1e-8, atol=1e-9 * unit)


@pytest.mark.parametrize("case", R["loess"], ids=name)
def test_loess(case, engine):
    data, options = load(case), case["options"]
    weights = 0.5 + np.arange(1, len(data) + 1) * 7 % 11 / 4 if case["weighted"] else None
    fit = lk.loess(case["formula"], data, weights=weights, **options)
    frame = fit.get_prediction(pd.DataFrame(case["new"]), method="classical").summary_frame()
    close(fit.fittedvalues[case["rows"]], case["fitted"], case["s"])
    close(np.sum(fit.resid**2 * (1 if weights is None else weights)), case["ssr"])
    close(frame["mean"], case["predicted"], case["s"])
    close(fit.edf, case["edf"])
    close(fit.ssr, case["s"] ** 2 * case["delta1"])
    robust = options["family"] == "symmetric"
    if robust:
        close(fit.robustness_weights[case["rows"]], case["robust"])
    # The two exceptions are deliberate, and tested in test_statistics.py.
    if not (robust and options["surface"] == "direct"):
        close(frame["mean_se"] / fit.sigma, np.array(case["se"]) / case["s"])
    if weights is None:
        ours = [fit.sigma, fit.enp, fit.delta1, fit.delta2, fit.df_resid]
        close(ours, [case[key] for key in ("s", "enp", "delta1", "delta2", "df")])


@pytest.mark.parametrize("case", R["anova"], ids=name)
def test_anova(case):
    fits = [
        lk.loess(case["formula"], load(case), span=span, degree=degree, family=case["family"])
        for span, degree in zip(case["spans"], case["degrees"])
    ]
    table = lk.anova(*fits)
    close(table["RSS"], case["rss"])
    close(table.loc[2, ["F-value", "Pr(>F)"]], [case["f"], case["p"]])


@pytest.mark.parametrize("case", R["lowess"], ids=lambda case: case["data"])
def test_lowess(case):
    data = load(case).sort_values(case["x"], kind="stable")
    options = {"span": case["f"], "degree": 1, "iterations": case["iter"] + 1}
    fit = lk.loess(f"{case['y']} ~ {case['x']}", data, family="symmetric", **options)
    unit = data[case["y"]].std()
    assert_allclose(fit.fittedvalues, case["fitted"], atol=1e-7 * unit)
    theirs = lowess(data[case["y"]], data[case["x"]], case["f"], case["iter"], return_sorted=False)
    assert_allclose(fit.fittedvalues, theirs, atol=1e-6 * unit)


def test_geom_smooth(mcycle):
    drawn = R["geom_smooth"]
    fit = lk.loess("accel ~ times", mcycle, span=0.75, surface="interpolate")
    band = fit.confidence_band(drawn["x"], method="classical")
    close(band["fit"], drawn["y"])
    # ggplot2 leaves R's approximate statistics on.
    assert_allclose(band["upper"] - band["lower"], np.subtract(drawn["ymax"], drawn["ymin"]), 1e-3)


@pytest.mark.parametrize("case", R["locfit"], ids=name)
def test_local_likelihood(case, engine):
    options = {key: case[key] for key in ("family", "span", "degree")}
    fit = lk.loess(case["formula"], load(case), **options)
    assert_allclose(fit.fittedvalues, case["fitted"], rtol=1e-4, atol=1e-5)
