"""Peaks, crossings and components."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import loesskit as lk

LINE = {"degree": 1, "span": 1e12}


@pytest.fixture(scope="module")
def data():
    random, size = np.random.default_rng(4), 300
    x, hour, noise = random.uniform(1, 50, size), random.uniform(0, 24, size), random.normal
    table = pd.DataFrame({"x": x, "hour": hour, "g": random.choice(["a", "b"], size)})
    table["y"] = 3 - (np.log(x) - 2) ** 2 + (table["g"] == "b") + noise(0, 0.5, size)
    table["wave"] = np.cos(hour * np.pi / 12) + noise(0, 0.4, size)
    table["dead"] = random.random(size) < 1 / (1 + np.exp((20 - x) / 5))
    table["years"] = random.uniform(1, 3, size)
    table["events"] = random.poisson(table["years"] * x / 10)
    table["day"] = pd.Timestamp("2021-01-01", tz="CET") + pd.to_timedelta(x, "D")
    return table.set_axis(np.arange(size)[::-1] + 7)


def test_a_parabolas_peak_has_fiellers_interval(data):
    fit = lk.loess("y ~ log(x)", data, span=1e12)
    (a, b, _), cov = np.polyfit(np.log(data["x"]), data["y"], 2, cov=True)
    t2 = stats.t.ppf(0.975, len(data) - 3) ** 2
    terms = 4 * (a * a - t2 * cov[0, 0]), 4 * (a * b - t2 * cov[0, 1]), b * b - t2 * cov[1, 1]
    expected = np.exp([-b / (2 * a), *np.sort(np.roots(terms))])
    turn = fit.crossings(0, derivative=1, method="classical")
    assert turn.iloc[0, :3].tolist() == pytest.approx(expected, rel=1e-4)
    top = fit.maximum(method="classical")
    assert top.iloc[0, :3].tolist() == pytest.approx(expected, rel=3e-3)
    assert top["fit"][0] == pytest.approx(fit.predict(top["x"]).iloc[0])
    assert not top["at_edge"][0] and not turn["rising"][0]


@pytest.mark.parametrize("monotone", [None, "increasing"])
def test_a_median_dose_is_read_off_the_band(data, monotone):
    fit = lk.loess("dead ~ x", data, family="binomial", monotone=monotone)
    ((place, lower, upper, rising, at_edge),) = fit.crossings(0.5).to_numpy()
    band = fit.confidence_band([place, lower, upper])
    assert np.diag(band[["fit", "upper", "lower"]]) == pytest.approx(0.5, abs=1e-4)
    assert lower < 20 < upper and rising and not at_edge
    assert fit.crossings(2).empty and fit.maximum()["at_edge"][0]


def test_a_monotone_curve_has_its_extremes_at_the_ends(data):
    fit = lk.loess("y ~ x", data, monotone="decreasing")
    top, bottom = fit.maximum().iloc[0], fit.minimum().iloc[0]
    assert top["x"] == top["lower"] == data["x"].min() and top["upper"] > 7
    assert bottom["x"] == data["x"].max()
    assert fit.crossings(0, derivative=1).empty


def test_an_interval_may_straddle_a_cycles_join(data):
    fit = lk.loess("wave ~ hour", data, period=24)
    turns = fit.crossings(0, derivative=1)
    assert len(turns) == 2
    for row in (fit.maximum().iloc[0], turns[~turns["rising"]].iloc[0]):
        join = 24 * round(row["hour"] / 24)
        assert join - 2 < row["lower"] < join < row["upper"] < join + 2 and not row["at_edge"]


def test_places_and_heights_keep_their_dates(data):
    start, day = pd.Timestamp("2021-01-01", tz="CET"), pd.Timedelta("1D")
    dated = data.assign(when=start + data["y"] * day)
    fit, plain = lk.loess("when ~ day", dated, span=0.5), lk.loess("y ~ x", data, span=0.5)
    top = (fit.maximum().iloc[0, :4] - start) / day
    assert top.tolist() == pytest.approx(plain.maximum().iloc[0, :4].tolist(), abs=0.02)
    found = (fit.crossings(start + 2 * day)["day"] - start) / day
    assert found.tolist() == pytest.approx(plain.crossings(2)["x"].tolist())
    parts = fit.components()
    whole = parts["Intercept"] + parts["lo(day)"] + parts["remainder"]
    assert (whole - dated["when"]).abs().max() < pd.Timedelta("1ms")


def test_a_peak_is_reproducible_and_follows_the_data(data):
    top = lk.loess("y ~ lo(x) + g", data).maximum()
    turned = lk.loess("I(-y) ~ lo(x) + g", data[::-1]).minimum()
    assert turned.iloc[0, :3].tolist() == pytest.approx(top.iloc[0, :3].tolist(), abs=0.05)
    pd.testing.assert_frame_equal(top, lk.loess("y ~ lo(x) + g", data).maximum())


def test_each_group_and_level_has_a_row(data):
    for fit in (lk.loess("y ~ log(x)", data, by="g"), lk.loess("y ~ lo(log(x), by=g)", data)):
        top = fit.maximum()
        assert top["g"].tolist() == ["a", "b"]
        assert top["fit"].tolist() == pytest.approx([3, 4], abs=0.3)
        assert top["x"].tolist() == pytest.approx([np.e**2] * 2, abs=1.5)
        assert fit.crossings(2.5)["rising"].tolist() == [True, False] * 2


def test_a_hazard_ratio_is_against_the_median():
    fit = lk.loess("Surv(time, status) ~ lo(age) + C(sex)", lk.datasets.load("lung"))
    assert fit.contrast(fit.crossings(1.1)["age"])["fit"].tolist() == pytest.approx([1.1], rel=1e-4)
    assert np.exp(fit.components().sum(axis=1)).tolist() == pytest.approx(list(fit.fittedvalues))


@pytest.mark.parametrize(
    "formula", ["stepped ~ lo(x, breaks=[30])", "stepped ~ lo(x, breaks=[30]) + g"]
)
def test_a_jump_passes_a_value_at_its_break(data, formula):
    fit = lk.loess(formula, data.assign(stepped=data["y"] + 9 * (data["x"] >= 30)))
    assert fit.crossings(7).iloc[:, :3].to_numpy() == pytest.approx(np.full((1, 3), 30))
    assert fit.maximum().iloc[0, :2].tolist() == pytest.approx([30, 30], abs=0.5)
    assert fit.components().iloc[:, :-1].sum(axis=1).tolist() == pytest.approx(
        list(fit.fittedvalues)
    )


def test_rounding_crosses_nothing(data):
    assert lk.loess("I(2 * x) ~ x", data).crossings(2, derivative=1).empty


def test_what_has_no_meaning_is_refused(data):
    with pytest.raises(lk.LoessError, match="make a surface"):
        lk.loess("y ~ x + hour", data, span=0.8).maximum()
    with pytest.raises(lk.LoessError, match="have no minimum"):
        lk.knn("g ~ x", data, by="dead").minimum()
    for value in (np.nan, [1, 2], "high", np.inf, pd.Timestamp("2020")):
        with pytest.raises(lk.LoessError, match="value"):
            lk.loess("y ~ x", data, **LINE).crossings(value)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {"weights": "events", "monotone": "decreasing"}),
        ("y ~ lo(x, by=g) + lo(hour, by=years) + dead", {"weights": "events"}),
        ("y ~ lo(x) + hour", {"by": "g"}),
    ],
)
def test_components_add_up_to_the_response(data, formula, options):
    holed = data.assign(y=data["y"].mask(data["hour"] > 23))
    fit = lk.loess(formula, holed, **options)
    parts = fit.components()
    pd.testing.assert_series_equal(parts.sum(axis=1, skipna=False), holed["y"], check_names=False)
    assert len(fit.plot_components()) == parts.shape[1]


def test_components_are_the_effects_and_under_a_link_have_no_remainder(data):
    fit = lk.loess("events ~ lo(x) + g", data, family="poisson", exposure="years")
    parts = fit.components()
    assert list(parts) == ["Intercept", "lo(x)", "g", "log(years)"]
    assert np.exp(parts.sum(axis=1)).tolist() == pytest.approx(fit.fittedvalues.tolist())
    assert parts["lo(x)"].tolist() == pytest.approx(fit.effect("x", data)["fit"].tolist())
    assert parts["g"].tolist() == pytest.approx(list((data["g"] == "b") * fit.params["g[T.b]"]))


def test_components_are_drawn_along_the_dates_and_not_folded(data):
    fit = lk.loess("y ~ lo(hour) + lo(day, period='7D') + lo(day)", data)
    order = np.argsort(data["x"].to_numpy())
    x, y = fit.plot_components()[2].lines[0].get_data()
    assert np.ptp(x) > np.timedelta64(40, "D")
    assert y == pytest.approx(fit.components().iloc[order, 2].to_numpy())


@pytest.mark.parametrize("smooth", ["x", "log(x)", "I(-x)", "day"])
def test_a_step_is_crossed_at_its_break(data, smooth):
    column, place = ("day", pd.Timestamp("2021-01-21", tz="CET")) if smooth == "day" else ("x", 20)
    stepped = data.assign(day=data["day"].dt.round("s"))
    stepped["y"] = data["wave"] + 20 * (stepped[column] >= place)
    found = lk.loess(f"y ~ {smooth}", stepped, breaks=[place]).crossings(10)
    assert found[[column, "lower", "upper", "rising"]].values.tolist() == [[place] * 3 + [True]]


def test_a_crossing_at_a_step_goes_on_while_the_band_holds_the_value(data):
    fit = lk.loess("y ~ x", data.assign(y=data["wave"] + 20 * (data["x"] >= 20)), breaks=[20])
    right = fit.confidence_band([20]).iloc[0]
    first = fit.crossings((right["fit"] + right["lower"]) / 2).iloc[0]
    assert first["lower"] == first["x"] == 20 < first["upper"]


def test_a_search_stays_within_its_limits(mcycle):
    fit = lk.loess("accel ~ times", mcycle)
    grid = np.linspace(25, 57, 3201)
    low = fit.minimum(within=(25, None)).iloc[0]
    assert low["times"] == grid[fit.predict(grid).argmin()] == 25 and low["at_edge"]
    both, late = fit.crossings(-50), fit.crossings(-50, within=(20, 40))
    assert late["times"].tolist() == pytest.approx(both["times"][1:].tolist(), abs=0.01)
    for within in (70, 80), 30:
        with pytest.raises(lk.LoessError, match="within"):
            fit.maximum(within=within)
