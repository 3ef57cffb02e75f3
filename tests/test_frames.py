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


@pytest.mark.parametrize(
    "width",
    [
        "12D",
        pd.Timedelta(days=12),
        np.timedelta64(288, "h"),
        "1 week 5 days",
        pd.DateOffset(weeks=1, days=5),
    ],
)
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


def values_of(term, data):
    """A term's values, as the response of a fit."""
    fit = lk.loess(f"{term} ~ x", data, span=0.9)
    return fit.fittedvalues + fit.resid


HELD = pd.DataFrame({"x": X, "a": X % 2, "n": X + 60, "p": X > 20, "q": X % 3 == 0, "day": DATES})
HOLDERS = {
    "plain": lambda d: d,
    "narrow": lambda d: d.astype({"a": "uint8", "n": "int8"}),
    "text": lambda d: d.astype({"a": str, "n": str, "day": str}),
    "object": lambda d: d.astype(object).assign(day=DATES.date),
    "periods": lambda d: d.assign(day=DATES.to_period("D")),
    "nullable": lambda d: d.astype({"n": "Int8"}).convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda d: pl.from_pandas(d).cast({"n": pl.Int8}),
}


def doubled(x):
    x *= 2
    return x


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_expression_means_the_same_however_its_columns_are_held(holder):
    data, (_, a, n, p, q, _) = HOLDERS[holder](HELD), (HELD[name] for name in HELD)
    for term, expected in {
        "I(a == '1')": a,
        "I(a == 1)": a,
        "I(n * (a != '0'))": n * a,
        "I(n > 99)": n > 99,
        "I(p & q)": p & q,
        "I(p | ~q)": p | ~q,
        "I(p + q - -p)": 2 * p + q,
        "I(n * 2 + a)": 2 * n + a,
        "I(a - 1)": a - 1,
        "I(n**2)": n**2,
        "I(n**12 / 1e20)": (1.0 * n) ** 12 / 1e20,
        "I(n**-1)": 1 / n,
        "np.square(n)": n**2,
        "np.where(p, n, 0)": p * n,
        "I(n / n.max())": n / 120,
        "doubled(n)": 2 * n,
        "logit(n / 200)": np.log(n / (200 - n)),
        "scale(n)": (n - n.mean()) / n.std(ddof=1),
        "day.dt.day": DATES.day,
        "I(day > '2021-02-01')": X > 31,
        "I(day == '2021-02-01')": X == 31,
        "I(day == pd.Timestamp('2021-02-01'))": X == 31,
        "I(day <= dt.date(2021, 2, 1))": X <= 31,
        "(day - dt.date(2021, 1, 1)).dt.days": X,
        "np.invert(p)": ~p,
    }.items():
        assert_allclose(values_of(term, data), 1.0 * expected, atol=1e-9, err_msg=term)


def test_text_and_large_integers_stay_what_they_are():
    data = HELD.assign(code=[f"{v:03}" for v in X], big=2**60 + X, pay=[" low", " high"] * 30)
    for term, expected in {
        "I(code.str[1] == '2')": X // 10 == 2,
        "code.isin(['007'])": X == 7,
        "code.map(lambda y: y.count('0'))": data["code"].str.count("0"),
        "I(code + pay == '007 low')": (X == 7) & (data["pay"] == " low"),
        "I((pay == 'low') & (pay == ' low'))": data["pay"] == " low",
        "I(big - 2**60)": X,
        "I(big % 2)": X % 2,
    }.items():
        assert_allclose(values_of(term, data), 1.0 * expected, atol=1e-9, err_msg=term)


@pytest.mark.parametrize("term", ["I(n * 2)", "I(n == 70)", "I(n + n)", "log(n)", "center(n)"])
def test_stray_text_in_an_expression_is_named(term):
    with pytest.raises(lk.LoessError, match=r"n/a.* in row 4"):
        values_of(term, HELD.assign(n=HELD["n"].astype(str).mask(HELD.index == 4, "n/a")))


def test_a_term_that_needs_whole_numbers_has_a_band():
    table = np.sqrt(np.arange(61))
    band = lk.loess("y ~ I(table[x])", CLEAN.assign(x=X), span=0.5).confidence_band()
    assert_allclose(band.iloc[[0, -1], 0], table[[1, 60]])


def test_results_own_the_variables_that_they_use():
    listed, keyed, array = [2.0], {"k": [1.0]}, np.array([3.0])
    fit = lk.loess("y ~ I(x * listed[0] + keyed['k'][0] * array[0])", CLEAN, span=0.5)
    listed[0] = keyed["k"][0] = array[0] = 9.0
    assert_allclose(fit.predict(CLEAN), fit.fittedvalues)


def test_the_callers_functions_are_found():
    def root(x):
        return np.sqrt(x)

    expected = lk.loess("y ~ sqrt(x)", CLEAN, span=0.5).fittedvalues
    for fit in (
        CLEAN.pipe((lk.loess, "data"), "y ~ root(x)", span=0.5),
        CLEAN.pipe(lambda data: lk.loess("y ~ root(x)", data, span=0.5)),
        *[lk.loess("y ~ root(x)", CLEAN, span=span) for span in [0.5]],
        lk.loess("y ~ x.apply(lambda y: root(y))", CLEAN, span=0.5),
        lk.loess("y ~ I([root(v) for v in x])", CLEAN, span=0.5),
    ):
        assert_allclose(fit.predict(CLEAN[["x"]]), expected)


@pytest.mark.parametrize("year", [1500, 2500])
def test_a_few_days_in_a_distant_year(year):
    hours = np.datetime64(f"{year}-01-01", "s") + X * 3600
    for column in (hours, hours.astype(str), pd.Series(hours.tolist(), dtype=object)):
        fit = lk.loess("y ~ x", CLEAN.assign(x=column), span=0.5)
        band = fit.confidence_band()
        assert band["x"].iloc[[0, -1]].tolist() == [hours.min(), hours.max()]
        assert_allclose(band["fit"], lk.loess("y ~ x", CLEAN, span=0.5).confidence_band()["fit"])


def test_a_width_in_months():
    data = CLEAN.assign(x=DATES)
    assert_allclose(
        lk.loess("y ~ x", data, bandwidth="1M").fittedvalues,
        lk.loess("y ~ x", CLEAN, bandwidth=365.2425 / 12).fittedvalues,
    )


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, dict])
def test_a_null_leaves_booleans_as_classes(container):
    flags = [None, *(X[1:] > 30).tolist()]
    fit = lk.knn("p ~ x", container({"x": X, "p": flags}), k=3)
    assert list(map(repr, fit.classes.tolist())) == ["False", "True"]
    assert fit.predict([5, 55]).tolist() == [False, True]


@pytest.mark.parametrize("container", [pl.DataFrame, dict])
def test_a_null_leaves_large_ids_apart(container):
    ids = [None, *(2**60 + 1 + X[1:] % 2).tolist()]
    fits = lk.loess("y ~ x", container(CLEAN.to_dict("list") | {"id": ids}), by="id", span=0.9)
    assert list(fits) == [2**60 + 1, 2**60 + 2]
