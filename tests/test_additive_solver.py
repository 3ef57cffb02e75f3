"""Each kind of table on which an additive fit could fail."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import loesskit as lk
from loesskit.additive import columns, linear, terms
from tests.test_additive import LINE, sample

KINDS = [
    ("y", {}),
    ("y", {"family": "symmetric"}),
    ("y", {"quantile": 0.9}),
    ("event", {"family": "binomial"}),
    ("count", {"family": "poisson", "exposure": "w"}),
    ("size", {"family": "gamma"}),
]


@pytest.mark.parametrize(("y", "options"), KINDS)
def test_the_order_of_terms_and_rows_changes_nothing(y, options):
    data = sample(200)
    first = lk.loess(f"{y} ~ lo(a) + lo(b) + z", data, **options)
    second = lk.loess(f"{y} ~ z + lo(b) + lo(a)", data.sample(frac=1, random_state=0), **options)
    assert_allclose(first.fittedvalues, second.fittedvalues.sort_index(), rtol=1e-5, atol=1e-5)
    assert_allclose(first.bse, second.bse, rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"family": "symmetric"}, {"quantile": 0.5}])
def test_related_predictors_with_remote_rows_keep_the_fit_near_the_data(options):
    rng = np.random.default_rng(3)
    a = np.append(rng.random(70), 25 + rng.random(5))
    y = np.append(rng.normal(size=70), [10, 10, 10, 0, 0])
    data = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.01, 75), "y": y})
    fit = lk.loess("y ~ lo(a) + lo(b)", data, **options)
    assert fit.fittedvalues.between(-4, 12).all()
    assert "overlap: lo(a) and lo(b)" in str(fit.summary())


def test_a_robust_fit_follows_a_response_without_noise():
    data = sample(150).assign(y=lambda d: np.exp(3 * d.a))
    fit = lk.loess("y ~ lo(a) + lo(b)", data, family="symmetric")
    assert fit.resid.std() < 0.02 * data.y.std()


@pytest.mark.parametrize("options", [{}, {"span": 1}])
def test_smooths_that_separate_the_outcomes_stay_finite(options):
    data = sample(200).assign(y=lambda d: (d.a - 0.5) ** 2 + (d.b - 0.5) ** 2 < 0.06)
    fit = lk.loess("y ~ lo(a) + lo(b)", data, family="binomial", **options)
    assert ((fit.fittedvalues > 0.5) == data.y).mean() > 0.97
    assert np.isfinite(fit.effect("a")).all(axis=None)


@pytest.mark.parametrize("options", [{}, {"cluster": "id"}])
def test_a_level_without_events_leaves_the_rest_as_it_would_be(options):
    data, formula = sample(600), f"count ~ lo(a, {LINE}) + z + g"
    data["count"] *= data.g != "r"
    with pytest.warns(lk.LoessWarning, match=r"unbounded for 'g\[T.r\]', so"):
        fit = lk.loess(formula, data, family="poisson", **options)
    rest = lk.loess(formula, data[data.g != "r"], family="poisson", **options)
    assert_allclose(fit.params[["z", "g[T.q]"]], rest.params[["z", "g[T.q]"]], rtol=1e-5)
    assert fit.conf_int().loc["g[T.r]"].tolist() == [-np.inf, np.inf]
    assert "unbounded" in repr(fit)
    # No events among 200 rows bound their mean at a few in 200.
    upper = fit.confidence_band(data[data.g == "r"])["upper"]
    assert 0.005 < upper.mean() < 0.2


def test_a_reference_level_without_events_makes_every_level_unbounded():
    data = sample().assign(event=lambda d: d.event * (d.g != "p"))
    with pytest.warns(lk.LoessWarning, match=r"'Intercept', 'g\[T.q\]', 'g\[T.r\]', so"):
        fit = lk.loess("event ~ lo(b) + g + z", data, family="binomial")
    assert 0 < fit.bse["z"] < 1


def test_the_curve_goes_to_the_predictor_that_explains_it():
    pvalues = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        t = rng.random(250)
        y = np.sin(3 * np.pi * t) + rng.normal(0, 0.4, 250)
        fit = lk.loess("y ~ lo(t) + lo(z)", {"t": t, "z": t + rng.normal(0, 0.02, 250), "y": y})
        pvalues.append(fit.tests["nonlinear_pvalue"])
    found, false = np.sum(np.array(pvalues) < 0.05, axis=0)
    assert found >= 19
    assert false <= 3


@pytest.mark.parametrize("formula", ["lo(a) + I(a**2)", "lo(a) + lo(log(a))", "lo(a) + lo(a, b)"])
def test_terms_that_overlap_are_fitted_and_named(formula):
    data = sample()
    fit = lk.loess(f"y ~ {formula}", data)
    assert "overlap" in str(fit.summary())
    assert fit.resid_sd == pytest.approx(lk.loess("y ~ a", data).resid_sd, rel=0.03)


def test_other_terms_are_fitted_to_what_a_monotone_smooth_leaves():
    data = sample().assign(z=lambda d: d.a + 0.05 * d.z, y=lambda d: d.y / 50 + d.z - 2 * d.a)
    fit = lk.loess("y ~ lo(a, monotone='increasing') + z", data)
    assert fit.ssr < 1.05 * smf.ols("y ~ z", data).fit().ssr


@pytest.mark.parametrize(("y", "options"), [KINDS[0], KINDS[4], ("y", {"cluster": "id"})])
def test_an_absorbed_factor_gives_the_fit_of_its_columns(y, options, monkeypatch):
    data, formula = sample(600), f"{y} ~ lo(a, {LINE}) + z + C(id)"
    whole = lk.loess(formula, data, **options)
    monkeypatch.setattr(linear, "ABSORBED_LEVELS", 5)
    absorbed = lk.loess(formula, data, **options)
    assert_allclose(absorbed.params, whole.params, atol=1e-5)
    assert_allclose(absorbed.leverage, whole.leverage, atol=1e-6)
    assert_allclose(absorbed.bse["z"], whole.bse["z"], rtol=0.01)
    if not options:  # The levels' own errors take one variance, where the columns' are sandwiches.
        assert_allclose(absorbed.cov_params(), whole.cov_params(), atol=0.4 * whole.bse.max() ** 2)
    if "cluster" not in options:
        for newdata in (data.head(), [0.3, 0.6]):
            a, b = (fit.confidence_band(newdata, method="classical") for fit in (absorbed, whole))
            assert_allclose(a[["fit", "se"]], b[["fit", "se"]], rtol=1e-4)


def test_a_panel_of_many_levels_recovers_its_slope():
    rng = np.random.default_rng(0)
    person, level = rng.integers(0, 6000, 24_000), rng.normal(size=6000)
    x, z = rng.random(24_000), rng.normal(level[person])
    y = np.sin(4 * x) + 0.5 * z + level[person] + rng.normal(size=24_000)
    fit = lk.loess("y ~ lo(x) + z + C(id)", {"id": person, "x": x, "z": z, "y": y})
    assert fit.params["z"] == pytest.approx(0.5, abs=0.025)
    assert fit.bse["z"] == pytest.approx((24_000 - 5900) ** -0.5, rel=0.05)
    assert len(str(fit.summary()).splitlines()) < 60


@pytest.mark.parametrize(("y", "options"), [KINDS[0], KINDS[3]])
def test_shared_cells_give_the_fit_of_the_exact_rows(y, options, monkeypatch):
    data, formula = sample(3000), f"{y} ~ lo(a, span=0.4) + lo(b, span=0.7) + z + g"
    exact = lk.loess(formula, data, **options)
    for module in (columns, terms):
        monkeypatch.setattr(module, "EXACT_ROWS", 1000)
    binned = lk.loess(formula, data, **options)
    assert_allclose(binned.params, exact.params, atol=0.03 * exact.bse.max())
    assert_allclose(binned.bse, exact.bse, rtol=2e-3)
    assert_allclose(binned.fittedvalues, exact.fittedvalues, atol=5e-3)
    assert_allclose(binned.leverage, exact.leverage, atol=0.05 * exact.leverage.max())


def test_a_slope_is_unknown_where_its_predictor_is_constant():
    data = sample(200).assign(k=np.repeat([0.0, 10.0], 100))
    with pytest.warns(lk.ThinWindowWarning):
        fit = lk.loess("y ~ a + k", data, span=0.2)
    with pytest.warns(lk.ThinWindowWarning):
        band = fit.confidence_band({"a": [0.5], "k": [0.0]}, derivative={"k": 1})
    assert band[["fit", "se", "lower", "upper"]].isna().all(axis=None)
