"""The noise model, and the bands, prediction intervals and tests that follow it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import loesskit as lk
from benchmarks.scorecard.samples import AT_DATA, Setting
from tests.definition import smoother_rows


def series(rows, correlation, seed=0, slope=1.0):
    shocks = np.random.default_rng(seed).normal(0, 0.4 * (1 - correlation**2) ** 0.5, rows + 50)
    x = np.linspace(0, 1, rows)
    noise = lfilter([1], [1, -correlation], shocks)[50:]
    return pd.DataFrame({"x": x, "y": slope * np.sin(2 * np.pi * x) + noise})


def found(fit):
    return " ".join(fit.noise)


@pytest.mark.parametrize("span", ["auto", 0.3, 0.02])
@pytest.mark.parametrize("rows", [500, 20_000])
def test_serial_errors_match_the_true_covariance_whatever_the_span(rows, span):
    fit = lk.loess("y ~ x", series(rows, 0.6), span=span)
    assert "serial correlation" in found(fit)
    assert "errors='independent'" in repr(fit)
    assert "serial correlation" in fit.summary().methods_text()
    analysis, at = fit._analysis, np.array([0.0, 0.3, 0.7])
    sites = analysis.sample.sites
    kernels = analysis.curve.smoother.matrix(sites.space.locate(at[None]), sites.points)
    # The covariance is Toeplitz, so its product with a row is a two-sided filter.
    forward = lfilter([1], [1, -0.6], kernels)
    true = 0.4 * np.sqrt(np.sum(kernels * (2 * forward - kernels), axis=1))
    assert_allclose(fit.confidence_band(at)["se"], true, rtol=0.2 if rows < 1000 else 0.05)


def test_serial_loadings_are_exact_on_single_sites():
    analysis = lk.loess("y ~ x", series(60, 0.7, slope=0), errors="serial")._analysis
    noise, kernels = analysis.noise, np.random.default_rng(0).normal(size=(4, 60))
    loadings, _ = noise.propagation(analysis.fit.pilot.choice.binning)(kernels)
    correlation, share = noise.model
    among = share * toeplitz(correlation ** np.arange(60)) + (1 - share) * np.eye(60)
    scaled = kernels * np.sqrt(noise.masses)
    assert_allclose(loadings @ loadings.T, scaled @ among @ scaled.T, rtol=1e-8)


def test_errors_overrules_the_search():
    data = series(400, 0.8)
    auto, plain = (lk.loess("y ~ x", data, errors=errors) for errors in ("auto", "independent"))
    assert auto.edf < 9 < 20 < plain.edf
    assert "serial" not in found(plain)
    assert "serial" in found(lk.loess("y ~ x", series(400, 0.0), errors="serial"))


@pytest.mark.parametrize("curve", ["straight", "four waves", "peak on a wave"])
@pytest.mark.parametrize("design", ["even", "skewed", "rounded"])
def test_independent_noise_is_not_taken_for_dependent(design, curve):
    fits = [Setting(300, design, curve, "unequal").sample(run).fit() for run in range(10)]
    assert sum(fit._analysis.noise.is_dependent for fit in fits) <= 1
    assert sum("unequal variance" in found(fit) for fit in fits) >= 9


def test_an_effect_shared_by_tied_rows_counts_once():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 60)
    means = pd.DataFrame({"x": x, "y": np.sin(5 * x) + rng.normal(0, 0.4, 60)})
    rows = means.loc[means.index.repeat(30)].assign(y=lambda d: d["y"] + rng.normal(0, 0.2, 1800))
    fit, alone = lk.loess("y ~ x", rows), lk.loess("y ~ x", means)
    assert "shared by rows with the same x" in found(fit)
    assert fit.edf == pytest.approx(alone.edf, abs=1.5)
    assert_allclose(fit.confidence_band(x)["se"], alone.confidence_band(x)["se"], rtol=0.3)


def test_the_standard_error_is_the_curves_own_under_unequal_noise(engine):
    rng = np.random.default_rng(0)
    x, at = rng.random(4000), [0.05, 0.5, 0.95]
    fit = lk.loess("y ~ x", {"x": x, "y": np.sin(5 * x) + rng.normal(0, 0.1 + x)}, span=0.3)
    for order in (0, 1):
        rows = smoother_rows(x, at, span=0.3, term=(0,) * order)
        true = np.sqrt(rows**2 @ (0.1 + x) ** 2)
        assert_allclose(fit.confidence_band(at, derivative=order)["se"], true, rtol=0.1)


def test_the_band_allows_for_the_bias_of_a_span_that_is_too_wide():
    setting = Setting(600, "uniform", "peak on a wave", "equal")
    drawn = setting.sample(0)
    fit = lk.loess("y ~ a", {"a": drawn.x[:, 0], "y": drawn.y}, span=0.75)
    true = setting.mean(drawn.at)
    for method, least, most in (("corrected", 0.9, 1), ("classical", 0, 0.5)):
        _, lower, upper = drawn.band(fit, method=method)
        assert least <= np.mean((lower <= true) & (true <= upper)) <= most


@pytest.mark.parametrize(
    "setting",
    [
        Setting(200, "uniform", "peak on a wave", "equal"),
        Setting(200, "skewed", "sine", "unequal"),
        Setting(200, "even", "sine", "AR(1)"),
        Setting(200, "uniform", "flat", "sd 0.1 + x", "symmetric"),
        Setting(400, "uniform", "sine", "binomial", "binomial"),
        Setting(200, "uniform", "sine", "poisson", "poisson"),
        Setting(200, "uniform", "decay", "gamma", "gamma"),
        Setting(300, "square", "two hills", "equal"),
    ],
    ids=lambda setting: f"{setting.curve}-{setting.noise}",
)
@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
def test_the_default_band_covers(setting):
    held, whole = [], []
    for drawn in map(setting.sample, range(30)):
        fit, true = drawn.fit(), setting.mean(drawn.at)[AT_DATA]
        for kept, simultaneous in ((held, False), (whole, True)):
            _, lower, upper = drawn.band(fit, simultaneous=simultaneous)[:, AT_DATA]
            kept.append((lower <= true) & (true <= upper))
    assert 0.91 < np.mean(held) < 0.995
    assert np.all(whole, axis=1).mean() >= 0.85


def test_the_band_of_a_slope_covers():
    held = []
    for seed in range(30):
        band = lk.loess("y ~ x", series(300, 0.0, seed)).confidence_band(derivative=1)
        held.append(
            (2 * np.pi * np.cos(2 * np.pi * band["x"])).between(band["lower"], band["upper"])
        )
    assert np.mean(np.concatenate(held)) > 0.91


@pytest.mark.parametrize(
    "setting",
    [
        Setting(100, "skewed", "flat", "unequal"),
        Setting(300, "even", "flat", "AR(1)"),
        Setting(200, "uniform", "flat", "negative binomial", "poisson"),
        Setting(200, "uniform", "flat", "sd 0.1 + x", "symmetric"),
    ],
    ids=lambda setting: setting.noise,
)
def test_the_tests_keep_their_size(setting):
    pvalues = np.array([setting.sample(run).fit().tests["pvalue"] for run in range(100)])
    assert np.mean(pvalues < 0.05) < 0.11
    assert np.mean(pvalues < 0.5) > 0.3


def test_the_tests_tell_a_line_from_a_curve():
    data = series(200, 0.0)
    curved, straight = (
        lk.loess("y ~ x", rows).tests
        for rows in (data, data.assign(y=series(200, 0.0, 1, 0)["y"] + data["x"]))
    )
    assert list(curved.index) == ["constant", "linear"]
    assert curved["pvalue"].max() < 1e-8
    assert straight.loc["constant", "pvalue"] < 1e-6 < 0.05 < straight.loc["linear", "pvalue"]


def test_a_binomial_test_names_its_scale():
    fit = lk.loess("I(y > 0) ~ x", series(200, 0.0), family="binomial")
    assert "against a linear fit on the logit scale" in str(fit.summary())


def test_anova_on_a_searched_fit_is_its_test_against_that_model():
    data = series(150, 0.0, slope=0.2)
    fit, line = lk.loess("y ~ x", data), smf.ols("y ~ x", data.sample(frac=1, random_state=0)).fit()
    assert lk.anova(line, fit).loc[2, "Pr(>F)"] == pytest.approx(fit.tests.loc["linear", "pvalue"])


def test_anova_refuses_a_regularised_fit(cars):
    ridge = smf.ols("dist ~ speed", cars).fit_regularized(alpha=5, L1_wt=0)
    with pytest.raises(lk.LoessError, match="regularised"):
        lk.anova(ridge, lk.loess("dist ~ speed", cars, span=0.5))


@pytest.mark.parametrize("family", ["gaussian", "symmetric"])
def test_prediction_intervals_follow_spread_and_skew(family):
    rng = np.random.default_rng(0)
    x = rng.random(22_000)
    data = pd.DataFrame({"x": x, "y": np.sin(4 * x) + (0.1 + x) * (rng.gamma(3, 1, len(x)) - 3)})
    fit, new = lk.loess("y ~ x", data[:2000], family=family), data[2000:].query("0.01 < x < 0.99")
    limits = fit.get_prediction(new).summary_frame()
    missed = pd.DataFrame(
        {"low": new["y"] < limits["obs_ci_lower"], "high": new["y"] > limits["obs_ci_upper"]}
    )
    by_quarter = missed.groupby(new["x"] // 0.25).mean()
    assert by_quarter.stack().between(0.005, 0.045).all()


def test_a_series_may_be_shorter_than_the_next_quick_length():
    x = np.linspace(0, 1, 5375)
    fit = lk.loess("y ~ x", {"x": x, "y": x + np.random.default_rng(0).normal(0, 0.1, len(x))})
    assert np.abs(fit.fittedvalues - x).max() < 0.05
