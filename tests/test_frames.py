"""Data as people hold it gives the same fit as clean data."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import loesskit as lk

X = np.random.default_rng(0).permutation(60) + 1
CLEAN = pd.DataFrame({"x": X.astype(float), "y": (20 * np.sin(X / 9) + X % 7).round() + 30})
DATES = pd.Timestamp("2021-01-01") + pd.to_timedelta(X, "D")


@pytest.fixture(params=["loess", "knn"])
def method(request):
    size = {"span": 0.5} if request.param == "loess" else {"k": 9}
    return lambda formula, data, **more: getattr(lk, request.param)(formula, data, **size, **more)


def same(method, formula, data, clean=CLEAN):
    """Fitted values, predictions and bands all agree with those on the clean frame."""
    fit, expected = method(formula, data), method("y ~ x", clean)
    assert_allclose(fit.fittedvalues, expected.fittedvalues, atol=1e-8)
    assert_allclose(fit.predict(data), expected.predict(clean), atol=1e-8)
    ours, theirs = fit.confidence_band(data), expected.confidence_band(clean)
    assert_allclose(ours[["lower", "upper"]], theirs[["lower", "upper"]], atol=1e-6)
    assert np.isfinite(fit.confidence_band()["upper"]).all()
    return fit


COLUMNS = {
    "int8": X.astype("int8"),
    "uint64": X.astype("uint64"),
    "float32": X.astype("float32"),
    "object": X.astype(object),
    "decimal": [Decimal(int(v)) for v in X],
    "text": [f" {v}" for v in X],
    "Int64": pd.array(X, "Int64"),
    "arrow": pd.array(X, "int64[pyarrow]"),
    "sparse": pd.arrays.SparseArray(X),
    "seconds": DATES.as_unit("s"),
    "nanoseconds": DATES.as_unit("ns"),
    "zoned": DATES.tz_localize("UTC").tz_convert("America/New_York"),
    "period": DATES.to_period("D"),
    "timedelta": DATES - DATES.min(),
    "date": DATES.date,
    "iso": DATES.strftime("%Y-%m-%d"),
    "arrow dates": pd.array(DATES.date, "date32[pyarrow]"),
    "year 1200": [dt.date(1200, 1, 1) + dt.timedelta(int(v)) for v in X],
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_column_kinds(kind, method):
    if kind == "year 1200" and pd.__version__ < "3":
        pytest.skip("Before pandas 3, dates in an object column must fit in nanoseconds.")
    same(method, "y ~ x", CLEAN.assign(x=COLUMNS[kind]))


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "double[pyarrow]", object])
def test_missing_values(dtype, method):
    data, clean = CLEAN.astype(int).astype(dtype), CLEAN.copy()
    data.loc[3, "x"] = data.loc[8, "y"] = pd.NA
    clean.loc[3, "x"] = clean.loc[8, "y"] = np.nan
    fit = same(method, "y ~ x", data, clean)
    assert fit.nobs == 58
    assert fit.resid.index[fit.resid.isna()].tolist() == [3, 8]
    assert_allclose(fit.fittedvalues.dropna(), method("y ~ x", clean.dropna()).fittedvalues)
    assert fit.predict(data).isna().sum() == 1


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_a_boolean_response(dtype):
    flags = CLEAN["y"] > 30
    fit = lk.loess("y ~ x", CLEAN.assign(y=flags.astype(dtype)), span=0.5)
    assert fit.fittedvalues.equals(
        lk.loess("y ~ x", CLEAN.assign(y=1.0 * flags), span=0.5).fittedvalues
    )


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("Solar.R", "Solar.R"),
        ("body mass", "`body mass`"),
        ("body mass", "Q('body mass')"),
        ("C", "C"),
        ("I", "I(I)"),
        ("class", "class"),
        ("größe", "größe"),
        ("a+b (%)", "."),
        ("log", "center(log)"),
        (0, "`0`"),
    ],
)
def test_column_names(name, written, method):
    same(method, f"y ~ {written}", CLEAN.rename(columns={"x": name}))


def test_containers(method):
    same(method, "y ~ x", CLEAN.to_dict("list"))
    same(method, "y ~ x", pl.DataFrame(CLEAN.to_dict("list")))
    same(method, "y ~ x", pl.DataFrame({"x": DATES.date.tolist(), "y": CLEAN["y"].tolist()}))
    same(method, "y ~ day", CLEAN[["y"]].set_axis(DATES.rename("day")))


@pytest.mark.parametrize(
    "index", [pd.Index([7] * 60), pd.MultiIndex.from_arrays([X % 3, X]), pd.Index(X.astype(str))]
)
def test_results_are_on_the_callers_index(index, method):
    data = CLEAN.set_axis(index)
    fit = same(method, "y ~ x", data)
    for labelled in (fit.resid, fit.leverage, fit.predict(data), fit.confidence_band(data)):
        assert labelled.index.equals(index)


def halve(x):
    return x / 2


def test_transforms_are_replayed(method):
    shift = 3  # noqa: F841
    for term, values in {
        "log(x)": np.log(X),
        "np.sqrt(x + shift)": np.sqrt(X + 3),
        "exp(halve(x) / 20)": np.exp(X / 40),
        "I(x^2)": X**2,
        "standardize(x)": X,
    }.items():
        fit = lk.loess(f"log(y) ~ {term}", CLEAN, span=0.5)
        expected = lk.loess("y ~ x", {"x": values, "y": np.log(CLEAN["y"])}, span=0.5).fittedvalues
        assert_allclose(fit.predict(CLEAN[5:9]), expected[5:9])
        assert fit.confidence_band()["x"].iloc[[0, -1]].tolist() == [1, 60]
    data = CLEAN.assign(x=CLEAN["x"].mask(X == 5))
    assert same(method, "y ~ center(x)", data, data).nobs == 59


def test_formula_operators_list_the_predictors(ethanol):
    fits = [lk.loess(f"NOx ~ {right}", ethanol, span=0.6) for right in ("C + E", "C*E", "C:E", ".")]
    for fit in fits[1:]:
        assert_allclose(fit.fittedvalues, fits[0].fittedvalues)
    product = lk.loess("NOx ~ p", ethanol.eval("p = C * E"), span=0.6)
    assert_allclose(lk.loess("NOx ~ I(C*E)", ethanol, span=0.6).fittedvalues, product.fittedvalues)


def test_results_and_data_leave_each_other_alone(method):
    data = CLEAN.assign(w=1.0)
    fit = method("y ~ log(x)", data, weights="w")
    assert data.equals(CLEAN.assign(w=1.0))
    before = fit.resid.copy(), fit.confidence_band()
    data.loc[:, :] = 1.0
    for series in (fit.fittedvalues, fit.resid, fit.leverage):
        series.iloc[:] = 0
    assert fit.resid.equals(before[0])
    assert fit.confidence_band().equals(before[1])
    with pytest.raises(AttributeError, match="read-only"):
        fit.span = 1


def test_weights_align_by_label():
    weights = pd.Series(X % 5 + 1.0)
    fits = [
        lk.loess("y ~ x", CLEAN, span=0.5, weights=w) for w in (weights[::-1], weights.tolist())
    ]
    assert fits[0].fittedvalues.equals(fits[1].fittedvalues)


@pytest.mark.parametrize("width", ["12D", pd.Timedelta(days=12), np.timedelta64(288, "h")])
def test_dates_throughout(width):
    fit = lk.loess("y ~ x", CLEAN.assign(x=DATES), bandwidth=width)
    plain = lk.loess("y ~ x", CLEAN, bandwidth=12)
    assert fit.bandwidth == pd.Timedelta("12D")
    assert_allclose(fit.predict(["2021-01-11"], derivative=1), plain.predict([10], derivative=1))
    assert_allclose(fit.predict(pd.Timestamp("2021-01-11 12:00")), plain.predict(10.5))
    assert fit.confidence_band()["x"].iloc[[0, -1]].tolist() == [DATES.min(), DATES.max()]


def test_a_chosen_width_in_time_can_be_given_again():
    data = CLEAN.assign(x=DATES.tz_localize("Asia/Tokyo"))
    fit = lk.loess("y ~ x", data, bandwidth="gcv")
    assert lk.loess("y ~ x", data, bandwidth=fit.bandwidth).gcv == pytest.approx(fit.gcv)
    assert fit.confidence_band()["x"].dt.tz == data["x"].dt.tz


def test_a_series_may_be_one_row():
    fit = lk.loess("y ~ x", CLEAN, span=0.5)
    assert_allclose(fit.predict(CLEAN.iloc[4]), fit.fittedvalues[4:5])
    assert_allclose(fit.predict(CLEAN["x"]), fit.fittedvalues)


def test_text_in_a_dropped_row_does_no_harm(method):
    units = pd.DataFrame({"x": ["(cm)"], "y": [None]})
    fit = method("y ~ x", pd.concat([units, CLEAN.astype(object)]))
    assert_allclose(fit.fittedvalues[1:], method("y ~ x", CLEAN).fittedvalues)
