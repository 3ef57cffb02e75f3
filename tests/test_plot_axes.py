"""Curves land where the caller's own plots put the same data, on any kind of axis."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from numpy.testing import assert_allclose

import loesskit as lk
from tests.definition import sample
from tests.test_plots import words


def series(start, rows, freq, **options):
    times = pd.date_range(start, periods=rows, freq=freq, name="t", **options)
    return pd.DataFrame({"y": np.random.default_rng(0).normal(np.arange(rows))}, times)


@pytest.mark.parametrize("theirs_first", [True, False])
def test_a_time_zone_and_its_clock_change(theirs_first):
    data = series("2023-11-04 20:00", 60, "10min", tz="US/Eastern").reset_index()
    ax = pyplot.subplots()[1]
    if theirs_first:
        ax.scatter(data["t"], data["y"])
    x = lk.loess("y ~ t", data, span=0.5).plot(ax).lines[0].get_xydata()[:, 0]
    expected = ax.scatter(data["t"], data["y"]).get_offsets()
    assert_allclose(ax.collections[theirs_first].get_offsets(), expected, rtol=0, atol=1e-8)
    assert_allclose(x[[0, -1]], expected[[0, -1], 0], rtol=0, atol=1e-8)
    assert (np.diff(x) > 0).all()
    assert str(ax.xaxis.get_major_locator().tz) == "US/Eastern"


@pytest.mark.filterwarnings("ignore:.*(BDay|PeriodDtype.B)")  # pandas' own plot
@pytest.mark.parametrize("tz", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("freq", ["YS", "YE", "QE", "MS", "W", "B", "D", "2D", "h", "15min"])
def test_on_the_axis_of_a_pandas_plot(freq, tz):
    data = series("1990-03-05", 30, freq, tz=tz)
    ax = lk.loess("y ~ t", data, span=0.5).plot(data.plot())
    theirs, ours = (line.get_xydata() for line in ax.lines)
    assert_allclose(ax.collections[0].get_offsets(), theirs, rtol=0, atol=1e-6)
    assert_allclose(ours[[0, -1], 0], theirs[[0, -1], 0], rtol=0, atol=1e-6)
    assert (np.diff(ours[:, 0]) > 0).all()


def test_daily_rows_spread_over_a_yearly_axis():
    data = series("2001-07-02 12:00", 1096, "D")
    ax = lk.loess("y ~ t", data, span=0.5).plot(data.resample("YS").mean().plot())
    first_year = ax.lines[0].get_xydata()[0, 0]
    assert_allclose(ax.lines[1].get_xydata()[[0, -1], 0] - first_year, [0.5, 3.5], atol=0.005)


@pytest.mark.parametrize("year", [1500, 2500])
def test_a_few_days_in_a_remote_year(year):
    times = np.datetime64(f"{year}-03-01", "s") + np.arange(40) * np.timedelta64(3, "h")
    ax = lk.loess("y ~ t", {"t": times, "y": np.sin(np.arange(40.0))}, span=0.5).plot()
    ends = ax.lines[0].get_xydata()[[0, -1], 0]
    assert_allclose(ends, dates.date2num(times[[0, -1]]), rtol=0, atol=1e-6)
    assert any(str(year) in (text or "") for text in words(ax))


@pytest.mark.parametrize(("log", "base"), [("log", np.e), ("np.log10", 10), ("log2", 2)])
def test_logarithms_get_log_axes_in_the_columns_units(cars, log, base):
    fit = lk.loess(f"{log}(dist) ~ {log}(speed)", cars, span=0.8)
    ax = fit.plot()
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert {"speed", "dist", "10", "100"} <= set(words(ax))
    x, y = ax.lines[0].get_data()
    assert_allclose(y, base ** fit.predict(x))
    assert_allclose(np.sort(ax.collections[0].get_offsets()[:, 1]), np.sort(cars["dist"]))
    assert fit.plot(derivative=1).get_yscale() == "linear"


def test_a_difference_of_logarithms_is_not_one(cars):
    assert lk.loess("log(dist) - log(speed) ~ speed", cars).plot().get_yscale() == "linear"


def test_axes_in_use_keep_their_scales(cars):
    fit, ax = lk.loess("log(dist) ~ log(speed)", cars, span=0.8), pyplot.subplots()[1]
    ax.scatter(cars["speed"], np.log(cars["dist"]))
    x, y = fit.plot(ax).lines[0].get_data()
    assert (ax.get_xscale(), ax.get_yscale(), ax.get_ylabel()) == ("linear", "linear", "log(dist)")
    assert_allclose(y, fit.predict(x))


@pytest.mark.parametrize("right", ["x", "x + x1", "x + x1 + x2"])
@pytest.mark.parametrize("kind", ["inset", "placed"])
def test_facets_and_panels_stay_inside_an_inset(right, kind):
    data, (figure, main) = sample(200, predictors=3).assign(g=[0, 1] * 100), pyplot.subplots()
    host = (main.inset_axes if kind == "inset" else figure.add_axes)((0.4, 0.4, 0.5, 0.5))
    options = {} if "x2" in right else {"facets": True}
    grid = lk.loess(f"y ~ {right}", data, span=1, by="g" if options else None).plot(host, **options)
    figure.draw_without_rendering()
    assert grid.size == (2 if options else 9)
    for panel in grid.flat:
        assert panel.has_data()
        assert all(host.bbox.padded(1).contains(*corner) for corner in panel.bbox.corners())
