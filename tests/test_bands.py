"""Bands: their construction against explicit matrices, and their coverage."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import loesskit as lk
from tests.definition import sample, smoother_rows


@pytest.mark.parametrize(("rows", "span"), [(200, 0.3), (5000, 0.05)])
def test_the_tube_formula_matches_simulated_maxima(rows, span):
    data = sample(rows)
    at = np.linspace(data["x"].min(), data["x"].max(), 500)
    fit = lk.loess("y ~ x", data, span=span)
    band = fit.confidence_band(at, method="classical", simultaneous=True)
    smoother = smoother_rows(data["x"], at, span=span)
    smoother /= np.linalg.norm(smoother, axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    maxima = np.abs(smoother @ rng.standard_normal((rows, 3000))).max(axis=0)
    maxima /= np.sqrt(rng.chisquare(fit.df_resid, 3000) / fit.df_resid)
    assert_allclose(
        (band["upper"] - band["fit"]) / band["se"], np.quantile(maxima, 0.95), rtol=0.03
    )


def test_several_predictors_are_covered_at_the_given_points(ethanol):
    fit = lk.loess("NOx ~ C + E", ethanol, span=0.5)
    band = fit.confidence_band(ethanol.head(10), method="classical", simultaneous=True)
    expected = stats.t.ppf(1 - 0.025 / 10, fit.df_resid)
    assert_allclose((band["upper"] - band["fit"]) / band["se"], expected)


@pytest.mark.parametrize("options", [{}, {"family": "symmetric"}, {"degree": 0}, {"degree": 5}])
@pytest.mark.parametrize("shape", ["heavy", "rounded", "clustered"])
def test_bands_are_finite_on_awkward_x(shape, options):
    fit = lk.loess("y ~ x", sample(200, shape), span=0.7, **options)
    pointwise, whole = fit.confidence_band(), fit.confidence_band(simultaneous=True)
    assert np.isfinite(whole).all(axis=None)
    assert (whole["upper"] > pointwise["upper"]).all()
    assert (pointwise["upper"] > pointwise["lower"]).all()


def test_many_points_get_the_same_band_as_few():
    fit, at = lk.loess("y ~ x", sample(), span=0.5), np.linspace(1, 9, 2001)
    many, few = (fit.confidence_band(z, simultaneous=True) for z in (at, at[::50]))
    assert_allclose(many[::50], few, atol=1e-5)


def test_the_grid_is_finer_where_the_data_is():
    data = sample(500, "skewed")
    x = lk.loess("y ~ x", data, span=0.5).confidence_band()["x"]
    assert (x.min(), x.max()) == (data["x"].min(), data["x"].max())
    assert (x < data["x"].median()).mean() > 0.2
    assert x.diff().max() < np.ptp(data["x"]) / 50


@pytest.mark.parametrize("predictors", [2, 3, 5])
def test_the_grid_for_several_predictors(predictors):
    data = sample(300, predictors=predictors).drop(columns="w")
    band = lk.loess("y ~ .", data, span=0.7).confidence_band()
    assert list(band) == [*data.filter(like="x"), "fit", "se", "lower", "upper"]
    assert np.isfinite(band).all(axis=None)


def test_a_predictor_named_like_a_band_column():
    band = lk.loess("y ~ se", sample().rename(columns={"x": "se"})).confidence_band()
    assert list(band) == ["se_", "fit", "se", "lower", "upper"]


def test_no_new_rows_give_an_empty_band(cars):
    fit = lk.loess("dist ~ speed", cars)
    assert fit.confidence_band(cars[:0], simultaneous=True).empty
    assert fit.predict(pd.DataFrame({"speed": [np.nan]})).isna().all()
