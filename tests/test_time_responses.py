"""Dates and durations as the response, and slopes and bandwidths in calendar units."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from numpy.testing import assert_allclose

import loesskit as lk

DAY, START = pd.Timedelta("1D"), pd.Timestamp("2020-03-01", tz="Europe/Paris")
ORIGINS = {"date": START, "wait": pd.Timedelta(0)}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 240)
    days = np.round(40 + 10 * np.sin(x / 2) + rng.normal(0, 2, 240), 2)
    frame = pd.DataFrame({"x": x, "z": rng.normal(size=240), "g": ["a", "b"] * 120, "days": days})
    frame["when"] = pd.Timestamp("1950-01-01") + pd.to_timedelta(np.round(x * 2000), "D")
    frame.loc[7, "days"] = np.nan
    return frame.assign(wait=frame["days"] * DAY, date=START + frame["days"] * DAY)


def same(timed, plain, origin=0 * DAY):
    assert_allclose((timed - origin) / DAY, plain, atol=1e-4)


@pytest.mark.parametrize("response", ORIGINS)
@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x", {}),
        ("x", {"family": "symmetric", "span": 0.5}),
        ("x", {"by": "g"}),
        ("x", {"quantile": 0.8}),
        ("x", {"monotone": "decreasing"}),
        ("x + z", {"span": 0.8}),
        ("lo(x) + z", {}),
        ("lo(x) + z", {"by": "g"}),
    ],
)
def test_a_time_comes_back_as_one(data, response, terms, options):
    timed, plain = (lk.loess(f"{y} ~ {terms}", data, **options) for y in (response, "days"))
    origin, rows = ORIGINS[response], data.head(5)
    same(timed.fittedvalues, plain.fittedvalues, origin)
    same(timed.resid, plain.resid)
    same(timed.predict(rows), plain.predict(rows), origin)
    for points in (None, rows):
        ours, theirs = timed.confidence_band(points), plain.confidence_band(points)
        same(ours["upper"], theirs["upper"], origin)
        same(ours["se"], theirs["se"])
    assert "in days" in str(timed.summary())
    assert timed.plot() is not None


@pytest.mark.parametrize("response", ORIGINS)
def test_differences_are_durations_and_slopes_are_numbers(data, response):
    timed, plain = (lk.loess(f"{y} ~ x", data, by="g") for y in (response, "days"))
    same(timed.difference("a", "b")["lower"], plain.difference("a", "b")["lower"])
    same(timed["a"].contrast(reference=5)["fit"], plain["a"].contrast(reference=5)["fit"])
    assert_allclose(timed.predict(derivative=1), plain.predict(derivative=1), atol=1e-4)
    assert_allclose(timed.test(), plain.test(), rtol=1e-4)
    ours, theirs = (fits["a"].get_prediction([3]).summary_frame() for fits in (timed, plain))
    same(ours["obs_ci_upper"], theirs["obs_ci_upper"], ORIGINS[response])


def test_lists_of_quantiles_and_of_responses_take_dates(data):
    timed, plain = (lk.loess(f"{y} ~ x", data, quantile=[0.2, 0.8]) for y in ("date", "days"))
    same(timed.predict([3, 4])[0.8], plain.predict([3, 4])[0.8], START)
    same(timed.confidence_band()["lower"], plain.confidence_band()["lower"], START)
    many = lk.smooth(data["x"], data[["date", "wait", "days"]])
    for table in (many.fittedvalues, many.predict([3, 4])):
        same(table["date"], table["days"], START)
        same(table["wait"], table["days"])


def test_dates_are_drawn_on_a_date_axis(data):
    fit = lk.loess("date ~ x", data)
    ax = fit.plot(prediction=True)
    x, y = ax.lines[0].get_data()
    assert_allclose(y, dates.date2num(fit.predict(x)), rtol=0, atol=1e-6)
    assert isinstance(ax.yaxis.get_major_formatter(), dates.ConciseDateFormatter)
    assert lk.loess("wait ~ x", data).plot().get_ylabel() == "wait in days"


def test_dates_are_not_amounts(data):
    with pytest.raises(lk.LoessError, match="holds dates"):
        lk.loess("date ~ x", data, family="gamma")
    with pytest.raises(lk.LoessError, match="dates or durations"):
        lk.knn("date ~ x", data, task="regression")


@pytest.mark.parametrize(("text", "days"), [("10Y", 3652.5), ("6M", 182.625)])
def test_a_bandwidth_takes_calendar_units(data, text, days):
    ours, theirs = (
        lk.loess("days ~ when", data, bandwidth=b, degree=0) for b in (text, days * DAY)
    )
    assert_allclose(ours.fittedvalues, theirs.fittedvalues, rtol=1e-4)


@pytest.mark.parametrize(("terms", "by"), [("when", None), ("when", "g"), ("lo(when) + z", "g")])
def test_slopes_are_per_any_length_of_time(data, terms, by):
    fit = lk.loess(f"days ~ {terms}", data, by=by)

    def both(call):
        return call(derivative=1, per="1Y"), call(derivative=1)

    yearly, daily = both(fit.confidence_band)
    assert_allclose(yearly["upper"], 365.25 * daily["upper"], rtol=1e-4)
    if by:
        yearly, daily = both(lambda **options: fit.difference("a", "b", **options))
        assert_allclose(yearly[["fit", "lower"]], 365.25 * daily[["fit", "lower"]], rtol=1e-4)
    for band in (True, False):
        yearly, daily = both(lambda band=band, **options: fit.plot(band=band, **options))
        assert "per 1Y" in yearly.get_ylabel()
        assert_allclose(yearly.lines[0].get_ydata(), 365.25 * daily.lines[0].get_ydata(), rtol=1e-4)
