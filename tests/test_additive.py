"""Additive models: against brute force, statsmodels, mgcv and simulation."""

import pickle
import re
import tracemalloc
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import loesskit as lk

LINE = "degree=1, span=1e12"
MODEL = "y ~ lo(a) + z + g"


def sample(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.random(rows)
    b, z = 0.4 * a + 0.6 * rng.random(rows), a + rng.normal(size=rows)
    g = rng.choice(list("pqr"), rows)
    link = np.sin(5 * a) + 0.5 * z + 0.7 * (g == "q")
    columns = {"a": a, "b": b, "z": z, "g": g, "w": rng.integers(1, 4, rows)}
    columns |= {"y": link + 0.5 * rng.normal(size=rows), "id": rng.integers(0, 20, rows)}
    columns |= {"event": 1 * (rng.random(rows) < 1 / (1 + np.exp(0.5 - link)))}
    columns |= {"count": rng.poisson(columns["w"] * np.exp(link)), "half": np.arange(rows) % 2}
    return pd.DataFrame(columns | {"size": rng.gamma(5, np.exp(link) / 5)})


def smoother_matrix(x, span):
    """Local lines under the tricube kernel, by definition."""
    rows = []
    for at in x:
        radius = np.sort(np.abs(x - at))[int(span * len(x)) - 1]
        kernel = np.clip(1 - np.abs((x - at) / radius) ** 3, 0, None) ** 3
        design = np.c_[np.ones(len(x)), x - at]
        rows.append(np.linalg.solve(design.T * kernel @ design, design.T * kernel)[0])
    return np.array(rows)


def test_a_smooth_follows_its_local_regression():
    data = sample(120)
    fit = lk.loess("y ~ lo(a, span=0.4, degree=1) + z", data)
    smoother = smoother_matrix(data.a.to_numpy(), 0.4)
    curve = smoother @ (data.y - fit.params["z"] * data.z)
    effect = fit.effect("a", data, method="classical")
    assert np.abs(effect["fit"] - (curve - curve.mean())).mean() < 0.35 * effect["se"].mean()
    assert fit.tests["edf"].iloc[0] == pytest.approx(smoother.trace() - 1, rel=0.1)


@pytest.mark.parametrize("covariate", ["", " + z"])
def test_errors_are_those_of_the_fit_as_a_linear_map(covariate):
    data, formula = sample(60), f"y ~ lo(a, span=0.5) + lo(b, span=0.8){covariate}"
    fit = lk.loess(formula, data)
    units = [lk.loess(formula, data.assign(y=unit)) for unit in np.eye(60)]
    hat = np.transpose([own.fittedvalues for own in units])
    assert_allclose(fit.fittedvalues, hat @ data.y, atol=1e-7)
    band = fit.confidence_band(data, method="classical")
    assert_allclose(band["se"], fit.sigma * np.linalg.norm(hat, axis=1), rtol=1e-6)
    rows = np.transpose([own.effect("b", data.head(5), method="classical")["fit"] for own in units])
    effect = fit.effect("b", data.head(5), method="classical")
    assert_allclose(effect["se"], fit.sigma * np.linalg.norm(rows, axis=1), rtol=1e-6)
    assert_allclose(fit.leverage, hat.diagonal(), atol=0.02 if covariate else 1e-7)


@pytest.mark.parametrize(
    ("y", "family", "theirs", "options"),
    [
        ("event", "binomial", sm.families.Binomial(), {}),
        ("count", "poisson", sm.families.Poisson(), {"exposure": "w"}),
        ("size", "gamma", sm.families.Gamma(sm.families.links.Log()), {}),
    ],
)
def test_a_straight_smooth_gives_the_generalised_linear_model(y, family, theirs, options):
    data = sample(2000)
    fit = lk.loess(f"{y} ~ lo(a, {LINE}) + z * g", data, family=family, **options)
    glm = smf.glm(
        f"{y} ~ I(a - a.mean()) + z * g",
        data,
        family=theirs,
        **{k: data[v] for k, v in options.items()},
    ).fit()
    names = fit.params.index[1:]
    assert_allclose(fit.params[names], glm.params[names], atol=2e-3)
    assert_allclose(fit.fittedvalues, glm.fittedvalues, rtol=5e-3)
    assert_allclose(fit.deviance, glm.deviance, rtol=1e-5)
    ours = fit.get_prediction(data.head(), method="classical").se_mean
    se = glm.get_prediction().se_mean[:5] * np.sqrt(fit.scale / glm.scale)
    assert_allclose(ours, se, rtol=0.01)


def test_sandwiches_are_hc2_and_cr2():
    data = sample()
    ols = smf.wls("y ~ a + z", data, weights=data.w).fit(cov_type="HC2")
    formula = f"y ~ lo(a, {LINE}) + z"
    fit = lk.loess(formula, data, weights="w", errors="independent")
    assert_allclose([fit.params["z"], fit.bse["z"]], [ols.params["z"], ols.bse["z"]], rtol=2e-3)
    x, resid = ols.model.exog, smf.ols("y ~ a + z", data).fit().resid.to_numpy()
    solver, squares = np.linalg.pinv(x), 0
    for rows in data.groupby("id").indices.values():
        values, vectors = np.linalg.eigh(np.eye(len(rows)) - x[rows] @ solver[:, rows])
        squares += (solver[2, rows] @ (vectors / np.sqrt(values)) @ vectors.T @ resid[rows]) ** 2
    assert_allclose(lk.loess(formula, data, cluster="id").bse["z"], np.sqrt(squares), rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "formula", "family"),
    [
        ("airquality", "log(Ozone) ~ lo(Temp) + lo(Wind) + Solar.R", "gaussian"),
        ("kyphosis", "I(Kyphosis == 'present') ~ lo(Age) + Number + Start", "binomial"),
        ("mpg", "hwy ~ lo(displ) + drv + year", "gamma"),
    ],
)
def test_coefficients_are_near_mgcvs(name, formula, family):
    table = pd.read_csv(Path(__file__).parent / "fixtures" / "additive.csv")
    table = table[table.data == name]
    params = lk.loess(formula, lk.datasets.load(name), family=family).params
    assert np.all(np.abs(params.to_numpy() - table.estimate) < 0.6 * table.se)


def test_intervals_cover_and_tests_hold_their_size():
    covered, inside, rejected = [], [], []
    for seed in range(60):
        data = sample(200, seed)
        fit = lk.loess("y ~ lo(a) + lo(b) + z + g", data)
        limits, truth = fit.conf_int().iloc[1:], np.array([0.7, 0, 0.5])
        covered.append((limits[0] < truth) & (truth < limits[1]))
        band, curve = fit.effect("a", data), np.sin(5 * data.a) - np.sin(5 * data.a).mean()
        inside.append((band.lower < curve) & (curve < band.upper))
        rejected.append(fit.tests.pvalue < 0.05)
    assert 0.9 < np.mean(covered) < 0.995
    assert 0.93 < np.mean(inside) < 0.995
    assert np.mean(rejected, axis=0) == pytest.approx([1, 0.05, 1, 1], abs=0.08)


def test_serial_noise_is_found_along_the_series():
    rng, rows = np.random.default_rng(1), 1000
    lags = 0.7 ** np.abs(np.subtract.outer(np.arange(rows), np.arange(rows)))
    z, noise = (np.linalg.cholesky(lags) @ rng.normal(size=(rows, 2))).T
    data = pd.DataFrame({"t": np.arange(rows), "b": rng.random(rows), "z": z, "y": z + noise})
    for errors in ("auto", "serial"):
        fit = lk.loess("y ~ lo(b) + lo(t) + z", data, errors=errors)
        assert re.fullmatch(r".*serial correlation.* along lo\(t\)", *fit.noise)
        assert_allclose(fit.bse["z"], np.sqrt(z @ lags @ z) / (z @ z), rtol=0.15)


def test_the_adjusted_curve_is_the_mean_prediction():
    data = sample(600)
    fit = lk.loess("event ~ lo(a) + z + g", data, family="binomial")
    band = fit.confidence_band([0.2, 0.7])
    assert_allclose(band["fit"], [fit.predict(data.assign(a=a)).mean() for a in band.a], rtol=1e-4)
    assert band.attrs["averaged_over"] == ["g", "z"]
    odds = 1 / (1 / fit.predict({"a": [0.2, 0.7], "z": [1, 1], "g": ["q", "q"]}) - 1)
    ratio = fit.contrast([0.2, 0.7], reference=0.2)
    assert_allclose(ratio["fit"], odds / odds[0])
    assert ratio.iloc[0, 1:].tolist() == [1, 0, 1, 1]
    assert np.all(fit.confidence_band([0.2, 0.7], simultaneous=True).upper > band.upper)
    plain = lk.loess(MODEL, data)
    whole = plain.confidence_band({"a": [0.2], "z": [data.z.mean()], "g": ["p"]})
    assert list(whole) == ["a", "z", "g", "fit", "se", "lower", "upper"]


def test_effects_add_up_to_the_fit_and_have_derivatives():
    data = sample()
    fit = lk.loess("y ~ lo(a) + lo(b) + z + g", data)
    total = sum(fit.effect(name, data)["fit"] for name in ("lo(a)", "b", "z", "g"))
    level = fit.params["Intercept"] + fit.params["z"] * data.z.mean()
    assert_allclose(total + level, fit.fittedvalues, atol=1e-8)
    assert_allclose(fit.predict(data), fit.fittedvalues, atol=1e-8)
    slope = fit.effect("a", [0.6], derivative=1)
    assert slope.lower[0] < 5 * np.cos(3) < slope.upper[0] < 0
    row = data.head(1).assign(a=0.6)
    assert_allclose(fit.predict(row, derivative={"a": 1}), slope["fit"])


def test_rows_count_as_their_weights_say():
    data = sample()
    repeated = lk.loess(MODEL, data.loc[data.index.repeat(data.w)])
    counted = lk.loess(MODEL, data, weights="w", weight_type="frequency")
    assert_allclose([counted.params, counted.bse], [repeated.params, repeated.bse])
    spoilt = data.assign(w=1.0 * (data.index > 9), z=data.z.mask(data.index == 10))
    fit, clean = lk.loess(MODEL, spoilt, weights="w"), lk.loess(MODEL, data.iloc[11:])
    assert_allclose([fit.params, fit.bse], [clean.params, clean.bse])
    assert fit.fittedvalues.isna().tolist() == (data.index == 10).tolist()
    assert_allclose(fit.get_prediction().se_mean[11:], clean.get_prediction().se_mean)


def test_a_robust_fit_ignores_outliers():
    data = sample()
    spoilt = data.assign(y=data.y + 50 * ((data.z > 1) & (data.index % 8 == 0)))
    fit, clean = lk.loess(MODEL, spoilt, family="symmetric"), lk.loess(MODEL, data)
    assert_allclose(fit.params, clean.params, atol=0.06)


def test_options_in_a_lone_smooth_give_an_ordinary_fit():
    data = sample()
    fit, same = (
        lk.loess("y ~ lo(a, span=0.5, degree=1)", data),
        lk.loess("y ~ a", data, span=0.5, degree=1),
    )
    assert_allclose(fit.fittedvalues, same.fittedvalues)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ lo(a) + z + I(2 * z)", {}, "'z', 'I.*' are collinear"),
        ("y ~ lo(a) + a", {}, "repeats a predictor"),
        ("y ~ lo(a) + I(3 * a)", {}, "collinear"),
        ("y ~ lo(w) + C(w)", {}, r"'lo\(w\)' are collinear"),
        ("y ~ lo(a) + I(0 * z + 0.1)", {}, "constant"),
        ("y ~ lo(a, spam=1) + z", {}, "Did you mean 'span'"),
        ("y ~ lo(a, family='gamma') + z", {}, "whole model"),
        ("y ~ lo(a) + C(z)", {}, "only 300 rows"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    with pytest.raises(lk.LoessError, match=message):
        lk.loess(formula, sample(), **options)


def test_what_cannot_be_answered_is_refused():
    data = sample()
    fit, several = lk.loess(MODEL, data), lk.loess("y ~ lo(a) + lo(b)", data)
    for call, message in (
        (lambda: fit.predict(data.assign(g="s")), "'s'.*a level"),
        (lambda: fit.predict([0.5]), "columns"),
        (lambda: fit.effect("zz"), "Did you mean 'z'"),
        (several.confidence_band, "term='lo"),
    ):
        with pytest.raises(lk.LoessError, match=message):
            call()


def test_reports_and_pickles():
    fit = lk.loess("y ~ lo(a) + lo(b, edf=4) + z + g", sample(), cluster="id")
    summary = pickle.loads(pickle.dumps(fit)).summary()
    assert str(summary) == str(fit.summary())
    assert re.search(r"(?s)Std. Error.*g\[T.q\].*edf.*lo\(a\).*Clusters: 20", str(summary))
    assert summary.to_frame()["z_se"].item() == fit.bse["z"]
    assert "less smoothing" in summary.methods_text()
    assert_allclose(np.diag(fit.cov_params()), fit.bse**2)


def test_plots_show_the_bands_numbers():
    fit = lk.loess("count ~ lo(a) + z + g", sample(), family="poisson", exposure="w")
    ax = fit.plot()
    assert_allclose(ax.lines[0].get_ydata(), fit.confidence_band()["fit"])
    assert "averaged over g and z" in ax.get_ylabel()
    panels = fit.plot_effects()
    assert [panel.get_xlabel() for panel in panels] == ["a", "g", "z"]
    assert_allclose(panels[0].lines[0].get_ydata(), fit.effect("a")["fit"])
    assert len(panels[0].collections[0].get_offsets()) == 300
    assert fit.plot(reference=0.5).get_yscale() == "log"
    plt.close("all")


def test_groups_are_fitted_apart_and_compared_at_the_same_covariates():
    data = sample(600)
    data = data.assign(z=data.z + data.half, y=data.y + 0.5 * data.half)
    fits = lk.loess(MODEL, data, by="half")
    assert_allclose(fits.params.loc[1], lk.loess(MODEL, data[data.half == 1]).params)
    assert_allclose(fits.predict(data), fits.fittedvalues, atol=1e-8)
    assert_allclose(fits.confidence_band(data)["fit"], fits.fittedvalues, atol=1e-8)
    gap = fits.difference(1, 0, [0.5])
    each = [fits[key].predict(data.assign(a=0.5)).mean() for key in (1, 0)]
    assert_allclose(gap["fit"], each[0] - each[1])
    assert gap.lower[0] < 0 < gap.upper[0]
    assert fits.test().pvalue.iloc[0] > 0.01
    assert (
        lk.loess(MODEL, data.assign(y=data.y + data.half), by="half").test().pvalue.iloc[0] < 1e-4
    )
    assert "Coefficients for half=1" in str(fits.summary())
    assert [text.get_text() for text in fits.plot().get_legend().get_texts()] == ["0", "1"]
    assert "half=1 less half=0" in fits.plot_difference(1, 0, simultaneous=True).get_ylabel()
    plt.close("all")


def test_a_factor_with_many_levels_is_never_dense():
    data = sample(60_000).assign(level=np.arange(60_000) % 200)
    lk.loess("y ~ lo(a) + C(level)", data.head(5000))  # Loading compiled code takes memory too.
    tracemalloc.start()
    str(lk.loess("y ~ lo(a) + C(level)", data).summary())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * 8 * 60_000 * 200


def test_a_monotone_smooth_has_a_monotone_band():
    data = sample()
    fit = lk.loess("y ~ lo(a, monotone='decreasing') + lo(b) + z", data)
    for band in (fit.effect("a"), fit.confidence_band(term="a")):
        assert band[["fit", "lower", "upper"]].diff().max().max() < 1e-12
        assert np.all((band.lower < band["fit"]) & (band["fit"] < band.upper))
    assert_allclose(fit.deviance, np.sum(fit.resid**2))
    assert_allclose(fit.predict(data), fit.fittedvalues, atol=1e-8)


def test_slopes_along_dates_are_per_the_time_asked_for():
    data = sample()
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(1000 * data.a, "D")
    fit = lk.loess("y ~ lo(day) + z", data)
    daily = fit.effect("day", data, derivative=1).iloc[:, 1:]
    assert_allclose(fit.effect("day", data, derivative=1, per="7D").iloc[:, 1:], 7 * daily)
    assert_allclose(fit.predict(derivative=1, per="7D"), 7 * daily["fit"])


def test_a_covariate_that_curves_along_x_takes_no_bias_from_a_wide_window():
    errors = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        a = rng.random(400)
        z = 1.5 * np.sin(9 * a) + 0.4 * rng.normal(size=400)
        y = a + 0.25 * np.sin(9 * a) + rng.normal(size=400)
        errors.append(lk.loess("y ~ lo(a) + z", {"a": a, "z": z, "y": y}).params["z"])
    assert abs(np.mean(errors)) < 0.06  # A straight line for a would leave 0.14.
