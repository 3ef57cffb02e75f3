"""period=: windows that wrap around."""

import pickle

import numpy as np
import pandas as pd
import pytest

import loesskit as lk

GRID = pd.DataFrame({"x": np.linspace(0, 24, 49)})


def hours(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-24, 72, rows)
    mean = np.sin(x * np.pi / 12 + 1)
    return pd.DataFrame(
        {
            "x": x,
            "y": mean + rng.normal(0, 0.3, rows),
            "count": rng.poisson(np.exp(1 + mean)),
            "w": rng.uniform(0.5, 2, rows),
        }
    )


def tripled(data):
    return pd.concat([data.assign(x=data.x % 24 + turn) for turn in (0, -24, 24)])


def seasons(dates, seed=0):
    noise = np.random.default_rng(seed).normal(0, 1, len(dates))
    return pd.DataFrame({"t": dates, "y": 5 * np.sin(dates.day_of_year / 58.1) + noise})


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 5},
        {"bandwidth": 12, "degree": 1},
        {"bandwidth": 4, "kernel": "gaussian"},
        {"bandwidth": 6, "kernel": "uniform", "weights": "w"},
        {"bandwidth": 6, "family": "poisson"},
        {"neighbors": 40},
    ],
    ids=str,
)
def test_a_cycle_is_the_plain_fit_to_three_copies(options, engine):
    data, formula = hours(), "count ~ x" if "family" in options else "y ~ x"
    cycle = lk.loess(formula, data, period=24, **options)
    plain = lk.loess(formula, tripled(data), **options)
    np.testing.assert_allclose(cycle.fittedvalues, plain.fittedvalues[: len(data)], atol=1e-8)
    for order in (0, 1):
        found, wanted = (fit.predict(GRID[:-1], derivative=order) for fit in (cycle, plain))
        np.testing.assert_allclose(found, wanted, atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 5},
        {"span": 1},
        {"bandwidth": 4.8, "kernel": "gaussian"},
        {"bandwidth": 12, "kernel": "uniform"},
    ],
    ids=str,
)
def test_each_row_counts_once(options):
    data = hours(30).round({"x": 0})
    columns = [
        lk.loess("y ~ x", data.assign(y=unit), period=24, **options).fittedvalues
        for unit in np.eye(len(data))
    ]
    matrix, fit = np.transpose(columns), lk.loess("y ~ x", data, period=24, **options)
    np.testing.assert_allclose(fit.leverage, matrix.diagonal(), atol=1e-9)
    assert fit.edf == pytest.approx(np.trace(matrix), abs=1e-9)
    assert fit.enp == pytest.approx(np.sum(matrix**2), abs=1e-8)
    left = np.eye(len(data)) - matrix
    assert fit.delta2 == pytest.approx(np.sum((left @ left.T) ** 2), abs=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"span": "gcv"},
        {"bandwidth": "loocv"},
        {"edf": 6},
        {"family": "symmetric"},
        {"family": "poisson"},
        {"cluster": "day"},
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [60, 400])
def test_the_curve_its_slope_and_their_bands_join(options, rows):
    data = hours(rows).assign(day=np.arange(rows) % 20)
    formula = "count ~ x" if options.get("family") == "poisson" else "y ~ x"
    fit, ends = lk.loess(formula, data, period=24, **options), [-1e-7, 1e-7, 48]
    for band in ({}, {"simultaneous": True}, {"derivative": 1}):
        found = fit.confidence_band(ends, **band)[["fit", "lower", "upper"]].to_numpy()
        np.testing.assert_allclose(found, found[[2, 2, 2]], atol=1e-5)
    assert 0 < (fit.span or 1) <= 1


def test_the_default_band_covers_at_the_join():
    covered = []
    for seed in range(30):
        band = lk.loess("y ~ x", hours(200, seed), period=24).confidence_band([23, 0, 1])
        truth = np.sin(band.x * np.pi / 12 + 1)
        covered.append((band.lower < truth) & (truth < band.upper))
    assert np.mean(covered) > 0.88


def test_only_a_gap_in_the_cycle_is_outside_the_data():
    data = hours(400)
    fit = lk.loess("y ~ x", data, period=24)
    assert fit.predict([-1000, 0, 1e6], extrapolate=False).notna().all()
    fit = lk.loess("y ~ x", data[(data.x % 24).between(7, 17)], period=24)
    assert fit.predict([0, 12, 36], extrapolate=False).isna().tolist() == [True, False, False]
    with pytest.warns(lk.ExtrapolationWarning):
        band = fit.confidence_band([-1e-7, 1e-7])
    assert band.fit.abs().max() < 3
    np.testing.assert_allclose(*band[["fit", "lower", "upper"]].to_numpy(), atol=1e-5)


def test_rounding_does_not_split_a_phase():
    steps = np.arange(300)
    data = hours(300).assign(whole=steps, tenths=steps * 0.1)
    whole, tenths = lk.loess("y ~ whole", data, period=7), lk.loess("y ~ tenths", data, period=0.7)
    assert len(tenths._analysis.sample.sites) == 7
    np.testing.assert_allclose(whole.fittedvalues, tenths.fittedvalues, atol=1e-8)


def test_a_year_follows_the_calendar():
    data = seasons(pd.date_range("2019-03-05", "2024-12-31"))
    fit = pickle.loads(pickle.dumps(lk.loess("y ~ t", data, period="1Y")))
    for day in ("01-01", "02-28", "03-01", "12-31"):
        same = fit.predict(pd.to_datetime([f"{year}-{day}" for year in (1950, 2020, 2023)]))
        assert np.ptp(same) < 1e-9
    band = fit.confidence_band()
    assert band.t.iloc[[0, -1]].tolist() == [pd.Timestamp("2019"), pd.Timestamp("2020")]
    assert band.fit.iloc[0] == pytest.approx(band.fit.iloc[-1])


def test_a_day_follows_the_local_clock():
    times = pd.date_range("2023-03-26", periods=700, freq="7h", tz="Europe/Paris")
    data = hours(700).assign(t=times, x=times.hour)
    data["y"] += np.sin(data.x * np.pi / 12)
    dated = lk.loess("y ~ t", data, period="1D", bandwidth="5h")
    plain = lk.loess("y ~ x", data, period=24, bandwidth=5)
    np.testing.assert_allclose(dated.fittedvalues, plain.fittedvalues, atol=1e-8)
    assert dated.confidence_band().t.iloc[[0, -1]].dt.hour.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("period", "step", "first"), [("1Y", "D", "Jan"), ("1W", "5h", "Mon"), ("1D", "h", "00:00")]
)
def test_plots_show_one_cycle(period, step, first):
    data = seasons(pd.date_range("2021-05-05 03:00", periods=500, freq=step))
    fit = lk.loess("y ~ t", data, period=period)
    for draw in (fit.plot, fit.plot_selection, lambda ax: fit.plot_local(data.t[0], ax=ax)):
        ax = pytest.importorskip("matplotlib.figure").Figure().add_subplot()
        draw(ax=ax)
        assert np.ptp(ax.dataLim.intervalx) <= {"1Y": 365, "1W": 7, "1D": 1}[period] + 1e-6
        assert ax.get_xticklabels()[0].get_text() == first


def test_groups_each_have_the_cycle():
    data = hours(200).assign(g=np.arange(200) % 2)
    fits = lk.loess("y ~ x", data, period=24, by="g")
    alone = lk.loess("y ~ x", data[data.g == 1], period=24)
    np.testing.assert_allclose(fits[1].predict(GRID), alone.predict(GRID))


def test_a_season_is_told_from_a_trend():
    co2 = lk.datasets.load("co2")
    fit = lk.loess('co2 ~ lo(date) + lo(date, period="1Y")', co2)
    slope = fit.effect("lo(date)", co2.tail(1), derivative=1).iloc[0]
    assert 1.2 < slope["fit"] * 365.25 < 2
    assert slope["lower"] > 0


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"period": 0}, "positive"),
        ("y ~ x", {"period": -24}, "positive"),
        ("y ~ t", {"period": "-1D"}, "positive"),
        ("y ~ x", {"period": "1D"}, "holds numbers"),
        ("y ~ t", {"period": 7}, "needs a unit"),
        ("y ~ t", {"period": "often"}, "not a length of time"),
        ("y ~ t", {"period": "1D"}, "same point of the cycle"),
        ("y ~ x + w", {"period": 24}, "period={.x.: 24}"),
        ("y ~ x", {"period": 24, "surface": "interpolate"}, "leave out"),
        ("y ~ x", {"period": 24, "metric": "rank"}, "leave out"),
        ("y ~ x", {"period": 24, "span": 1.5}, "span=1 or less"),
        ("y ~ x", {"period": 24, "bandwidth": 13}, "bandwidth=12 or less"),
        ("y ~ t", {"period": "1W", "bandwidth": "4D"}, "bandwidth='3.5D' or less"),
    ],
)
def test_what_cannot_be_a_cycle_is_refused(formula, options, message):
    data = hours().assign(t=pd.date_range("2020", periods=120))
    with pytest.raises(lk.LoessError, match=message):
        lk.loess(formula, data, **options)


def test_no_line_is_tested_on_a_cycle_and_the_summary_names_it():
    fit = lk.loess("y ~ x", hours(), period=24)
    assert fit.tests.pvalue.isna().tolist() == [False, True]
    assert "period :  24" in str(fit.summary())
    with pytest.raises(lk.LoessError, match="give the period to the one"):
        lk.loess("y ~ lo(x) + lo(w)", hours(), period=24)


def test_many_groups_and_many_responses_wrap_too():
    data = hours(4000).assign(g=np.arange(4000) % 200)
    fits = lk.loess("y ~ x", data, period=24, span=0.7, by="g")
    alone = lk.loess("y ~ x", data[data.g == 3], period=24, span=0.7)
    np.testing.assert_allclose(fits.fittedvalues[data.g == 3], alone.fittedvalues, atol=1e-8)
    data = hours()
    both = lk.smooth(data.x.to_numpy(), data[["y", "w"]].to_numpy(), period=24)
    alone = lk.loess("y ~ x", data, period=24)
    np.testing.assert_allclose(np.asarray(both.fittedvalues)[:, 0], alone.fittedvalues, atol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ lo(x, period=24)", "y ~ lo(x, period=24) + w"])
def test_errors_that_are_serial_in_time_widen_the_band(formula):
    from scipy.signal import lfilter

    data = hours(2400).assign(x=np.arange(2400))
    noise = lfilter([1], [1, -0.9], np.random.default_rng(1).normal(size=2400))
    data["y"] = np.sin(data.x * np.pi / 12) + noise
    # The mean of such errors has the standard error 1 / (1 − 0.9) / √rows.
    se = lk.loess(formula, data).confidence_band().se.mean()
    assert 0.7 < se / (10 / 2400**0.5) < 1.6
