"""Curves that jump at known places."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PolyCollection
from scipy.signal import lfilter
from statsmodels.formula.api import ols

import loesskit as lk

BREAKS = [0.3, 0.8]


def stepped(rows=300, seed=0):
    """A sine that rises by 1 at 0.3 and falls by 0.5 at 0.8, with a row on each break."""
    random = np.random.default_rng(seed)
    x = np.append(random.uniform(size=rows - 2), BREAKS)
    mean = np.sin(5 * x) + (x >= 0.3) - 0.5 * (x >= 0.8)
    columns = {
        "y": mean + 0.2 * random.normal(size=rows),
        "count": random.poisson(10 * np.exp(mean)),
        "z": random.normal(size=rows) + 2 * (x >= 0.3),
        "w": random.uniform(0.5, 2, rows),
        "g": random.integers(0, 40, rows),
    }
    return pd.DataFrame({"x": x, **columns})


def holds(table, truth):
    return bool(((table["lower"] < truth) & (truth < table["upper"])).all())


@pytest.mark.parametrize("rows", [200, 2500])
@pytest.mark.parametrize(
    "options",
    [
        {"span": 0.29},
        {"span": 2, "degree": 1, "weights": "w"},
        {"span": 0.5, "kernel": "gaussian"},
        {"bandwidth": 0.3, "kernel": "uniform"},
        {"neighbors": 20},
        {"span": 0.9, "family": "poisson", "surface": "direct"},
    ],
    ids=str,
)
def test_a_given_window_is_the_local_regression_of_each_side(rows, options):
    data, formula = stepped(rows), "count ~ x" if "family" in options else "y ~ x"
    fit = lk.loess(formula, data, breaks=BREAKS, **options)
    sides = [
        lk.loess(formula, own, **options) for _, own in data.groupby(np.digitize(data["x"], BREAKS))
    ]
    for name in ("fittedvalues", "leverage"):
        apart = pd.concat([getattr(side, name) for side in sides]).sort_index()
        np.testing.assert_allclose(getattr(fit, name), apart, rtol=1e-7, atol=1e-9)
    assert fit.enp == pytest.approx(sum(side.enp for side in sides))
    with pytest.warns(lk.ExtrapolationWarning):
        steps = [
            right.predict([at], derivative=1)[0] - left.predict([at], derivative=1)[0]
            for at, left, right in zip(BREAKS, sides, sides[1:])
        ]
    np.testing.assert_allclose(fit.jumps(derivative=1)["fit"], steps, rtol=1e-6)


def test_a_classical_jump_between_straight_lines_is_that_of_least_squares():
    data = stepped().query("x < 0.8").assign(after=lambda d: 1.0 * (d["x"] >= 0.3))
    wanted = ols("y ~ I(x - 0.3) * after", data).fit()
    fit = lk.loess("y ~ x", data, breaks=0.3, degree=1, span=1, kernel="uniform")
    for order, name in enumerate(["after", "I(x - 0.3):after"]):
        found = fit.jumps(order, level=0.9, method="classical").iloc[0]
        expected = [wanted.params[name], wanted.bse[name], *wanted.conf_int(0.1).loc[name]]
        np.testing.assert_allclose(found.iloc[1:5], expected, rtol=1e-7)
        assert found["pvalue"] == pytest.approx(wanted.pvalues[name], rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ x", {"span": "gcv"}),
        ("y ~ x", {"edf": 12}),
        ("y ~ x", {"family": "symmetric"}),
        ("y ~ x", {"quantile": 0.25}),
        ("y ~ x", {"cluster": "g", "weights": "w"}),
        ("y ~ x", {"errors": "serial"}),
        ("y ~ log(x)", {}),
        ("y ~ I(-x)", {}),
        ("I(y + z) ~ lo(x) + z", {}),
        ("count ~ x", {"family": "poisson"}),
        ("count ~ lo(x) + z", {"family": "poisson"}),
    ],
    ids=str,
)
def test_every_model_finds_the_steps_that_its_curve_shows(formula, options):
    fit = lk.loess(formula, stepped(600), breaks=BREAKS, **options)
    found, is_ratio = pickle.loads(pickle.dumps(fit)).jumps(), "count" in formula
    link = np.log if is_ratio else np.asarray
    assert list(found) == ["x", "fit", "se", "lower", "upper", "pvalue"]
    assert holds(found, np.exp([1, -0.5]) if is_ratio else [1, -0.5])
    assert found["pvalue"].max() < 0.05

    band = fit.confidence_band()
    at = band["x"].searchsorted(BREAKS)
    assert band["x"][at].tolist() == BREAKS
    np.testing.assert_allclose(np.diff(link(band["fit"]))[at - 1], link(found["fit"]), atol=1e-4)
    # An interval just reaches no change at the level that the p-value gives.
    edge = fit.jumps(level=1 - found["pvalue"][1])["upper"][1]
    assert link(edge) == pytest.approx(0, abs=1e-3)


def test_the_automatic_curve_of_one_side_ignores_the_level_of_the_other():
    data = stepped(2000)
    first, second = (
        lk.loess("y ~ x", data.assign(y=data["y"] + lift * (data["x"] >= 0.8)), breaks=BREAKS)
        for lift in (0, 100)
    )
    change = second.fittedvalues - first.fittedvalues
    np.testing.assert_allclose(change, 100 * (data["x"] >= 0.8), atol=1e-5)


def test_a_short_side_among_many_rows_has_a_curve_of_its_own():
    random = np.random.default_rng(1)
    x = np.arange(20_000.0)
    fit = lk.smooth(x, 5 * (x >= 19_990) + random.normal(size=len(x)), breaks=[19_990])
    assert holds(found := fit.jumps(), 5)
    assert found["se"][0] < 1.2


def test_jumps_allow_for_serial_noise_and_for_clusters():
    random, x = np.random.default_rng(2), np.arange(400)
    noise = lfilter([1], [1, -0.7], random.normal(size=400))
    data = pd.DataFrame({"x": x, "y": noise, "g": x // 10})
    line = {"degree": 1, "span": 1, "kernel": "uniform", "breaks": [200]}
    design = np.c_[np.ones(400), x - 200, x >= 200, (x - 200) * (x >= 200)]
    kernel = np.linalg.pinv(design)[2]
    truth = np.sqrt(kernel @ 0.7 ** np.abs(x - x[:, None]) @ kernel / (1 - 0.7**2))
    for options in ({"errors": "serial"}, {"cluster": "g"}):
        se = lk.loess("y ~ x", data, **line, **options).jumps()["se"][0]
        assert se == pytest.approx(truth, rel=0.35)
    assert lk.loess("y ~ x", data, **line).jumps(method="classical")["se"][0] < 0.55 * truth


def test_breaks_and_slopes_are_in_the_units_of_dates():
    dates = pd.date_range("2020-01-01", periods=120, freq="D")
    after = np.maximum(np.arange(120) - 60, 0)
    y = 3 * (dates >= "2020-03-01") + after / 7 + np.random.default_rng(0).normal(0, 0.01, 120)
    data = pd.DataFrame({"date": dates, "y": y, "z": np.arange(120) % 2})
    for fit in (
        lk.loess("y ~ date", data, breaks=[pd.Timestamp("2020-03-01")]),
        lk.loess("y ~ lo(date, breaks=['2020-03-01']) + z", data),
    ):
        assert fit.jumps()["date"].tolist() == [pd.Timestamp("2020-03-01")]
        assert fit.jumps()["fit"][0] == pytest.approx(3, abs=0.03)
        assert fit.jumps(derivative=1, per="1W")["fit"][0] == pytest.approx(1, abs=0.03)
        band = fit.confidence_band()
        again = fit.confidence_band(band[["date"]])
        np.testing.assert_allclose(again["fit"], band["fit"], atol=1e-6)
        assert "free to jump at 2020-03-01" in fit.summary().methods_text()
        assert "date = 2020-03-01" in str(fit.summary())


def test_groups_levels_and_responses_each_have_their_jumps():
    data = stepped(600).assign(f=lambda d: np.where(d["g"] % 2, "a", "b"))
    data["y"] += (data["f"] == "b") * (data["x"] >= 0.8)
    for fit in (
        lk.loess("y ~ x", data, by="f", breaks=BREAKS),
        lk.loess("y ~ lo(x, by=f, breaks=[0.3, 0.8]) + f + lo(w)", data),
    ):
        found = fit.jumps().sort_values(["f", "x"])
        assert holds(found, [1, -0.5, 1, 0.5])
        assert "Jumps (right less left)" in str(fit.summary())
    many = lk.smooth(data["x"], data[["y", "z", "w", "g", "count"]], breaks=BREAKS)
    alone = lk.loess("z ~ x", data, breaks=BREAKS)
    np.testing.assert_allclose(many.fittedvalues["z"], alone.fittedvalues, atol=1e-8)
    assert len(many.jumps()) == 10


@pytest.mark.parametrize("options", [{}, {"derivative": 1}, {"reference": 0.5}, {"bins": 12}])
def test_no_line_or_band_is_drawn_across_a_break(options):
    ax = lk.loess("y ~ x", stepped(), breaks=BREAKS).plot(**options)
    x, y = ax.lines[0].get_xydata().T
    assert x[np.isnan(y)].tolist() == BREAKS
    (band,) = (own for own in ax.collections if isinstance(own, PolyCollection))
    sides = [set(np.digitize(path.vertices[:, 0], BREAKS)) for path in band.get_paths()]
    assert sides == [{0}, {1}, {2}]


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x", {"breaks": [2]}, "no data on one side"),
        ("y ~ x", {"breaks": [0.3, 0.301]}, "From 0.3 to 0.301, x has 1 row"),
        ("y ~ x", {"breaks": [0.3, np.nan]}, "finite"),
        ("y ~ x", {"breaks": ["2020-01-01"]}, "holds dates"),
        ("y ~ x", {"breaks": {"x": 0.3}}, "a list of numbers or dates"),
        ("y ~ x", {"span": 0.05}, "of one side"),
        ("y ~ x", {"period": 1}, "a cycle"),
        ("y ~ x", {"monotone": "increasing"}, "monotone"),
        ("y ~ x", {"surface": "interpolate"}, "cells"),
        ("y ~ x", {"metric": "rank"}, "rank"),
        ("y ~ x + z", {}, "a surface"),
        ("y ~ lo(x) + lo(z)", {}, "the one that jumps"),
        ("y ~ I((x - 0.5) ** 2)", {}, "mixes up"),
        ("y ~ lo(x) + I(x >= 0.3)", {}, "collinear"),
        ("y ~ lo(x, by=late) + late", {}, "needs 5 rows"),
        ("y ~ x", {"breaks": []}, "Only a smooth with breaks"),
    ],
    ids=str,
)
def test_what_makes_no_sense_is_refused(formula, options, words):
    data = stepped().assign(late=lambda d: d["x"] > 0.7)
    with pytest.raises(lk.LoessError, match=words):
        lk.loess(formula, data, **{"breaks": BREAKS, **options}).jumps()


def test_a_break_between_few_values_has_limits_of_a_usable_size():
    held = []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        x = rng.integers(0, 12, 800) * 5.0
        data = {"x": x, "y": 2 * np.sin(x / 9) + (x > 27) + rng.normal(size=800)}
        jump = lk.loess("y ~ x", data, breaks=[27.5]).jumps().iloc[0]
        assert jump["upper"] < jump["fit"] + 4 * jump["se"]
        held.append(jump["lower"] < 1 < jump["upper"])
    assert np.mean(held) >= 0.9


def test_a_side_that_is_one_tight_cluster_is_not_merged_away():
    rng = np.random.default_rng(0)
    x = np.r_[np.repeat(np.arange(20.0), 10), np.full(10, 30.0)] + rng.normal(0, 1e-3, 210)
    data = {"x": x, "y": (x > 25) * 5 + rng.normal(size=210)}
    fitted = lk.loess("y ~ x", data, breaks=[25]).fittedvalues
    assert fitted[200:].mean() == pytest.approx(data["y"][200:].mean(), abs=0.3)
