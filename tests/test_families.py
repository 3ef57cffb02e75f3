"""Robust fits and local likelihood."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import loesskit as lk
from benchmarks import studies
from loesskit import families
from loesskit.families.likelihood import Counts
from tests.definition import kernel_weights, sample, smoother_rows

FAMILIES = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


def outcome(family, rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, rows)
    mean = FAMILIES[family].link.inverse(np.sin(x))
    draws = {"binomial": rng.random(rows) < mean if family == "binomial" else None}
    draws |= {"poisson": rng.poisson(mean), "gamma": rng.gamma(4, mean / 4)}
    return pd.DataFrame({"x": x, "y": draws[family].astype(float), "mean": mean})


def local_glm(data, family, z, span):
    weights = kernel_weights(np.abs(data["x"] - z).to_numpy(), span)
    held = data[weights > 0]
    design = np.vander(held["x"] - z, 3, increasing=True)
    model = sm.GLM(held["y"].to_numpy(), design, FAMILIES[family], var_weights=weights[weights > 0])
    return model.fit(tol=1e-12).params


@pytest.mark.parametrize("rows", [300, 9000])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_window_is_a_glm(family, rows):
    data, at = outcome(family, rows), [0.1, 2, 3.3, 5.9]
    fit = lk.loess("y ~ x", data, family=family, span=0.5)
    expected = np.array([local_glm(data, family, z, 0.5) for z in at])
    exact = fit.surface == "direct"
    mean = FAMILIES[family].link.inverse(expected[:, 0])
    assert_allclose(fit.predict(at), mean, atol=1e-6 if exact else 0.01 * data["y"].std())
    assert_allclose(fit.predict(at, derivative=1), expected[:, 1], atol=1e-5)
    assert fit.deviance == pytest.approx(FAMILIES[family].deviance(data["y"], fit.fittedvalues))
    assert exact == (rows < 2000) != ("error at sampled rows" in str(fit.summary()))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_global_window_is_the_glm(family):
    data = outcome(family, 200).assign(y=lambda d: d["y"].clip(upper=3))
    fit = lk.loess("y ~ x", data, family=family, span=1, kernel="uniform", degree=1)
    glm = sm.GLM.from_formula("y ~ x", data, family=FAMILIES[family]).fit(tol=1e-12)
    ours = fit.get_prediction(data, method="classical").summary_frame()
    theirs = glm.get_prediction(data).summary_frame()
    assert_allclose(ours[theirs.columns], theirs, rtol=5e-3 if family == "gamma" else 1e-5)
    assert fit.edf == pytest.approx(2)
    assert fit.rsquared == pytest.approx(1 - glm.deviance / glm.null_deviance, abs=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_default_bands_cover_and_stay_in_range(family):
    held = []
    for seed in range(15):
        data = outcome(family, 400, seed)
        band = lk.loess("y ~ x", data, family=family, span=0.7).confidence_band(data)
        held.append(data["mean"].between(band["lower"], band["upper"]).mean())
        assert band["lower"].min() > 0
        assert family != "binomial" or band["upper"].max() < 1
    assert np.mean(held) > 0.9


def test_proportions_with_trials_are_the_rows_they_sum():
    rows = outcome("binomial", 600).assign(x=lambda d: d["x"].round(1))
    sums = rows.groupby("x")["y"].agg(y="mean", trials="size").reset_index()
    options = {"family": "binomial", "bandwidth": 2}
    grouped, single = (
        lk.loess("y ~ x", sums, weights="trials", **options),
        lk.loess("y ~ x", rows, **options),
    )
    for method, rtol in (("classical", 1e-6), ("corrected", 0.02)):
        ours, theirs = (fit.confidence_band([1, 3], method=method) for fit in (grouped, single))
        assert_allclose(ours, theirs, rtol=rtol)


def test_exposure():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(0, 1, 300), "years": rng.uniform(1, 90, 300)})
    data["y"] = rng.poisson(0.1 * np.exp(data["x"]) * data["years"])
    options = {"family": "poisson", "span": 1, "kernel": "uniform", "degree": 1}
    fit = lk.loess("y ~ x", data, exposure="years", **options)
    glm = sm.GLM.from_formula(
        "y ~ x", data, family=FAMILIES["poisson"], exposure=data["years"]
    ).fit()
    assert_allclose(fit.fittedvalues, glm.fittedvalues, rtol=1e-6)
    assert_allclose(fit.predict(data), glm.fittedvalues, rtol=1e-6)
    assert_allclose(fit.get_prediction().predicted_mean, glm.fittedvalues, rtol=1e-6)
    assert_allclose(fit.predict(data[["x"]]), glm.fittedvalues / data["years"], rtol=1e-6)
    assert fit.deviance == pytest.approx(glm.deviance)


@pytest.mark.parametrize("span", ["auto", "gcv"])
def test_overdispersed_counts_are_not_chased(span):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 500)
    counts = rng.poisson(rng.gamma(2, 15 * np.exp(np.sin(x))))
    fit = lk.loess("y ~ x", {"x": x, "y": counts}, family="poisson", span=span)
    assert fit.scale > 10
    assert fit.edf < 15
    assert "Scaled deviance + 2 edf" in str(fit.summary())
    assert "overdispersion" in repr(fit)


@pytest.mark.parametrize("span", [0.2, "gcv", "auto"])
@pytest.mark.parametrize(
    ("family", "cut"), [("binomial", 3), ("binomial", 9), ("poisson", 5), ("poisson", 9)]
)
def test_zeros_and_separation_stay_finite(family, cut, span):
    data = outcome(family, 150).assign(y=lambda d: d["x"] > cut)
    fit = lk.loess("y ~ x", data, family=family, span=span)
    band = fit.confidence_band()
    assert np.isfinite(band).all(axis=None)
    assert fit.fittedvalues[data["x"] < 2].max() < 0.01
    assert np.mean(np.abs(fit.resid)) < 0.1
    assert "Deviance" in str(fit.summary())


def test_a_rare_outcome_gets_a_smooth_curve():
    assert studies.rare_against_best_span(1000, 5) < 2


def test_a_large_robust_fit_is_the_weighted_fit():
    data = sample(5000).assign(y=lambda d: d["y"] + 20 * (d["w"] > 5))
    fit = lk.loess("y ~ x", data, family="symmetric", span=0.2, degree=1)
    rows = smoother_rows(data["x"], data["x"][:30], fit.robustness_weights, 1, span=0.2)
    assert_allclose(fit.fittedvalues[:30], rows @ data["y"], atol=1e-8)
    assert fit.robustness_weights[data["w"] > 5].max() == 0


def test_person_time_is_not_taken_for_overdispersion():
    rng = np.random.default_rng(0)
    age = rng.integers(50, 91, 4000)
    life = rng.exponential(100 * np.exp(-0.1 * (age - 50)))
    data = pd.DataFrame({"age": age, "died": life < 12, "years": np.minimum(life, 12)})
    fit = lk.loess("died ~ age", data, family="poisson", exposure=data["years"], span=1)
    assert fit.scale == 1
    assert_allclose(fit.predict(data[:5]), fit.fittedvalues[:5])
    assert fit.plot().get_ylim()[1] < 5


def test_a_new_family_of_counts_needs_only_its_four_parts(monkeypatch):
    reference = sm.families.NegativeBinomial(alpha=1 / 3)

    @dataclass(frozen=True)
    class NegativeBinomial(Counts):
        name: ClassVar = "negative binomial"

        def valid(self, y):
            return y >= 0, "counts that are not negative"

        def variance(self, mean):
            return reference.variance(mean)

        def deviance(self, y, mean):
            return np.square(reference.resid_dev(y, mean))

    monkeypatch.setitem(families.FAMILIES, NegativeBinomial.name, NegativeBinomial)
    x = np.linspace(0, 1, 300)
    y = np.random.default_rng(0).negative_binomial(3, 3 / (3 + np.exp(2 + x)))
    data = pd.DataFrame({"x": x, "y": y})
    fit = lk.loess("y ~ x", data, family=NegativeBinomial.name, span=1e9, degree=1)
    glm = sm.GLM.from_formula("y ~ x", data, family=reference).fit(tol=1e-12)
    assert_allclose(fit.fittedvalues, glm.fittedvalues, rtol=1e-5)
    assert fit.deviance == pytest.approx(glm.deviance)
