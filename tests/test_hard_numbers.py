"""Ties, gaps, extreme scales and perfect fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import loesskit as lk
from tests.definition import sample

pytestmark = pytest.mark.usefixtures("engine")
quiet = pytest.mark.filterwarnings("ignore::loesskit.ThinWindowWarning")


def test_a_fit_without_freedom_has_values_but_no_band():
    data = sample(7)
    fit = lk.loess("y ~ x", data, neighbors=4)
    assert_allclose(fit.fittedvalues, data["y"])
    assert "no residual degrees of freedom" in str(fit.summary())
    with pytest.raises(lk.LoessError, match="no residual degrees of freedom"):
        fit.confidence_band()


@quiet
@pytest.mark.parametrize(
    ("levels", "rows", "span"), [(3, 100, 0.75), (3, 100, 0.3), (5, 1000, 0.2)]
)
def test_few_levels_give_their_means(levels, rows, span):
    data = sample(rows).assign(x=2001 + np.arange(rows) % levels)
    data["y"] += data["x"] - 1900
    fit, means = lk.loess("y ~ x", data, span=span), data.groupby("x")["y"].mean()
    assert_allclose(fit.predict(means.index.to_numpy()), means, atol=1e-8)
    band = fit.confidence_band()
    assert np.isfinite(band).all(axis=None)
    assert np.abs(band["fit"] - np.interp(band["x"], means.index, means)).max() < 0.7


def test_heavy_ties_drop_the_degree_with_one_warning():
    data = sample(300)
    data.loc[:100, "x"] = np.where(np.arange(101) % 2, 3.0, 3.1)
    with pytest.warns(lk.ThinWindowWarning, match=r"\d+ windows.*Use span=") as caught:
        fit = lk.loess("y ~ x", data, span=0.15)
    assert [warning.filename for warning in caught] == [__file__]
    assert fit.fittedvalues.between(-2, 2).all()
    advised = float(str(caught[0].message).split("Use span=")[1].split()[0])
    lk.loess("y ~ x", data, span=advised)


@quiet
def test_adding_to_y_adds_to_thin_windows(cars):
    fits = [lk.loess(f"I(dist + {add}) ~ speed", cars, span=0.2) for add in (0, 1000)]
    at = np.linspace(4, 25, 85)
    assert_allclose(fits[1].predict(at), fits[0].predict(at) + 1000)


@quiet
def test_one_value_repeated_very_often():
    data = sample(400_200)
    data.loc[200:, "x"] = 5.0
    fit = lk.loess("y ~ x", data, span=0.3)
    assert fit.fittedvalues.iloc[-1] == pytest.approx(data["y"][200:].mean())
    assert np.isfinite(fit.confidence_band()).all(axis=None)


@pytest.mark.parametrize("predictors", [1, 2])
@pytest.mark.parametrize(
    ("shift", "x_unit", "y_unit"),
    [(1e9, 1, 1), (0, 1e100, 1e-100), (0, 1e-100, 1e100), (0, 1e100, 1e100)],
)
def test_extreme_scales(shift, x_unit, y_unit, predictors):
    data = sample(90, predictors=predictors).drop(columns="w")
    data["x"] = data["x"] + 1e9 - 1e9
    moved = data.assign(x=data["x"] * x_unit + shift, y=data["y"] * y_unit)
    fit, plain = lk.loess("y ~ .", moved), lk.loess("y ~ .", data)
    assert fit.span == plain.span
    for derivative, unit in ((0, y_unit), ({"x": 1}, y_unit / x_unit)):
        ours, theirs = (
            model.confidence_band(rows, simultaneous=True, derivative=derivative).iloc[:, -4:]
            for model, rows in ((fit, moved), (plain, data))
        )
        assert_allclose(ours / unit, theirs, rtol=1e-4, atol=1e-6)
    assert "NA" not in str(fit.summary())


@pytest.mark.parametrize("slope", [0, 0.1])
@pytest.mark.parametrize("family", ["gaussian", "symmetric"])
@pytest.mark.parametrize("span", [0.3, "auto", "gcv", "aicc", "loocv", "blockcv"])
def test_an_exact_line(span, family, slope):
    data = sample(60).assign(y=lambda d: 0.7 + slope * d["x"])
    fit = lk.loess("y ~ x", data, span=span, family=family)
    band = fit.confidence_band(simultaneous=True)
    for column in ("fit", "lower", "upper"):
        assert_allclose(band[column], 0.7 + slope * band["x"], atol=1e-9)
    assert fit.rsquared == pytest.approx(1)
    assert "NA" not in str(fit.summary())


@quiet
@pytest.mark.parametrize("span", [0.3, 0.75, "gcv", "auto"])
def test_a_robust_fit_ignores_one_spike(span):
    data = pd.DataFrame({"x": np.arange(50.0), "y": 2.0 + 100 * (np.arange(50) == 20)})
    assert_allclose(
        lk.loess("y ~ x", data, span=span, family="symmetric").fittedvalues, 2, atol=1e-8
    )


@pytest.mark.parametrize(
    "options", [{}, {"span": 0.5, "surface": "interpolate"}, {"family": "symmetric"}]
)
def test_a_zero_weight_is_a_deleted_row(options):
    data = sample(80).sort_values("x")
    data.iloc[[0, 1, 40, -1], data.columns.get_loc("w")] = 0
    kept = data["w"] > 0
    fit, without = (lk.loess("y ~ x", rows, weights="w", **options) for rows in (data, data[kept]))
    assert (fit.nobs, fit.span, fit.sigma) == (76, without.span, without.sigma)
    assert fit.confidence_band().equals(without.confidence_band())
    with pytest.warns(lk.ExtrapolationWarning):
        assert_allclose(fit.fittedvalues, without.predict(data))
    assert (fit.leverage[~kept] == 0).all()


def test_a_fixed_window_in_a_gap():
    data = sample(200).assign(x=lambda d: d["x"] + 500 * (d["x"] > 5))
    fit = lk.loess("y ~ x", data, bandwidth=1.5)
    for call in (fit.predict, lambda at: fit.confidence_band(at, simultaneous=True)["upper"]):
        with pytest.warns(lk.ThinWindowWarning, match="1 window held no data") as caught:
            assert call([2, 250]).isna().tolist() == [False, True]
        assert len(caught) == 1
    smooth = lk.loess("y ~ x", data, bandwidth=0.3, kernel="gaussian", degree=0)
    assert np.isfinite(smooth.predict([250, 1e6])).all()


@quiet
@pytest.mark.parametrize("span", [0.5, "gcv", "auto"])
@pytest.mark.parametrize("other", ["2 * x + 1", "1.0 * (x > 9.7)"])
def test_degenerate_second_predictors(other, span):
    data = sample(150).eval(f"z = {other}")
    fit = lk.loess("y ~ x + z", data, span=span)
    assert fit.sigma < 0.4
    assert np.isfinite(fit.confidence_band(data)).all(axis=None)
