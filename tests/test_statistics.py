"""Degrees of freedom, criteria, influence and tests, against explicit matrices."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import loesskit as lk
from loesskit.linear import freedom
from tests.definition import sample, smoother_rows


@pytest.mark.parametrize("shape", ["uniform", "rounded"])
def test_weighted_statistics(shape, engine):
    data = sample(150, shape)
    w, y, n = data["w"].to_numpy(), data["y"].to_numpy(), len(data)
    smoother = smoother_rows(data["x"], weights=w, span=0.5)
    s = smoother * np.sqrt(w[:, None] / w)
    m = (np.eye(n) - s) @ (np.eye(n) - s).T
    resid, edf = y - smoother @ y, np.trace(smoother)
    ssr = w @ resid**2
    expected = {
        "edf": edf,
        "enp": np.sum(s**2),
        "delta1": np.trace(m),
        "delta2": np.sum(m**2),
        "df_resid": np.trace(m) ** 2 / np.sum(m**2),
        "ssr": ssr,
        "scale": ssr / np.trace(m),
        "rsquared": 1 - ssr / (w @ (y - np.average(y, weights=w)) ** 2),
        "gcv": n * ssr / (n - edf) ** 2,
        "aicc": np.log(ssr / n) + 1 + 2 * (edf + 1) / (n - edf - 2),
        "loocv": np.average((resid / (1 - np.diag(smoother))) ** 2, weights=w),
    }
    fit = lk.loess("y ~ x", data, span=0.5, weights="w")
    assert {name: getattr(fit, name) for name in expected} == pytest.approx(expected, rel=1e-8)
    standard = fit.get_influence().summary_frame()["standard_resid"]
    assert_allclose(standard, np.sqrt(w / np.diag(m)) * resid / fit.sigma, atol=1e-7)


def test_robust_errors_use_the_prior_weights_alone(cars):
    fit = lk.loess("dist ~ speed", cars, span=0.6, family="symmetric")
    norms = np.linalg.norm(smoother_rows(cars["speed"], span=0.6), axis=1)
    assert_allclose(fit.get_prediction(method="classical").se_mean, fit.sigma * norms)


@pytest.mark.parametrize(
    ("shape", "predictors", "options"),
    [
        ("uniform", 1, {"span": 0.3}),
        ("skewed", 1, {"span": 0.008}),
        ("heavy", 1, {"span": 0.05, "weights": "w"}),
        ("uniform", 1, {"bandwidth": 0.3, "kernel": "gaussian", "degree": 1}),
        ("uniform", 1, {"span": 0.2, "surface": "interpolate"}),
        ("uniform", 2, {"span": 0.2}),
        ("skewed", 2, {"span": 0.02}),
        ("uniform", 4, {"span": 0.3}),
    ],
)
def test_approximate_delta2(shape, predictors, options, monkeypatch):
    data = sample(2600, shape, predictors)
    formula = f"y ~ {' + '.join(data.filter(like='x'))}"
    approximate = lk.loess(formula, data, **options).delta2
    monkeypatch.setattr(freedom, "DENSE_SITES", 3000)
    exact = lk.loess(formula, data, **options).delta2
    assert 2600 - approximate == pytest.approx(2600 - exact, rel=0.01)


def test_a_global_line_has_the_figures_of_least_squares():
    data = sample(60)
    fit = lk.loess("y ~ x", data, span=1, kernel="uniform", degree=1, weights="w")
    wls = smf.wls("y ~ x", data, weights=data["w"]).fit()
    new = pd.DataFrame({"x": [2.0, 5.0, 7.0]})
    pd.testing.assert_frame_equal(
        fit.get_prediction(new, weights=[1, 4, 9], method="classical").summary_frame(0.1),
        wls.get_prediction(new, weights=np.array([1, 4, 9]), transform=True).summary_frame(0.1),
    )
    ours = lk.loess("y ~ x", data, span=1, kernel="uniform", degree=1).get_influence()
    theirs = smf.ols("y ~ x", data).fit().get_influence()
    expected = theirs.summary_frame().assign(loo_resid=theirs.resid_press)
    pd.testing.assert_frame_equal(ours.summary_frame(), expected[list(ours.summary_frame())])


def test_leave_one_out_residuals_are_those_of_a_refit():
    data = sample(60)
    row = data["x"].sort_values().index[30]
    fit, without = (lk.loess("y ~ x", rows, bandwidth=3) for rows in (data, data.drop(row)))
    expected = data.loc[row, "y"] - without.predict(data.loc[[row]]).item()
    assert fit.get_influence().summary_frame().loc[row, "loo_resid"] == pytest.approx(expected)


def test_anova_of_three_compares_neighbours(cars):
    fits = [lk.loess("dist ~ speed", cars, span=span) for span in (1, 0.6, 0.4)]
    table = lk.anova(*fits)
    assert isinstance(table, pd.DataFrame)
    assert_allclose(table.iloc[2], lk.anova(*fits[1:]).iloc[1])
    assert "Analysis of Variance:   denominator df" in repr(table)
    assert "Model 3" in table._repr_html_()
    assert "RSS" in repr(table[["RSS"]].round(1))


def test_anova_gives_no_credit_for_a_worse_fit():
    data = sample(predictors=2).assign(y=lambda d: d["x"] + d["y"] / 9)
    right, wrong = lk.loess("y ~ x", data, span=1), lk.loess("y ~ x1", data, span=0.3)
    assert lk.anova(right, wrong).loc[2, "Pr(>F)"] == 1


def test_anova_matches_rows_in_any_order(mcycle):
    line = smf.ols("accel ~ times", mcycle.sample(frac=1, random_state=0)).fit()
    table = lk.anova(line, lk.loess("accel ~ times", mcycle, span=0.3))
    assert table.loc[1, "RSS"] == pytest.approx(line.ssr)
    assert table.loc[2, "Pr(>F)"] < 1e-10


def test_outliers_do_not_count_against_a_line():
    data = sample(200).assign(y=lambda d: d["x"] + np.log(d["w"]))
    data.loc[::15, "y"] += 50
    robust = lk.loess("y ~ x", data, span=0.5, family="symmetric")
    assert lk.anova(smf.ols("y ~ x", data).fit(), robust).loc[2, "Pr(>F)"] > 0.05


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.head(100),
        lambda d: d.assign(y=d["y"] + 1),
        lambda d: d.assign(y=d["y"].to_numpy()[::-1]),
        lambda d: d.assign(w=1),
    ],
)
def test_anova_refuses_different_data(change):
    fits = [lk.loess("y ~ x", d, span=0.5, weights="w") for d in (sample(), change(sample()))]
    with pytest.raises(lk.LoessError, match="different data"):
        lk.anova(*fits)
