"""Fits by group."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import loesskit as lk
from loesskit import progress
from loesskit.analysis import stack
from tests.definition import sample


@pytest.fixture
def data():
    frame = sample(240).assign(g=["a", "b", "c"] * 80, h=[1, 2] * 120)
    frame.loc[[5, 30], "y"] = np.nan
    return frame.set_axis(np.arange(240)[::-1] // 2)


@pytest.mark.parametrize("by", ["g", ["g", "h"]])
@pytest.mark.parametrize(
    "options",
    [{}, {"span": 0.6}, {"neighbors": 20, "degree": 1}, {"bandwidth": 4}, {"family": "symmetric"}],
)
def test_each_group_is_its_own_fit(data, by, options, engine):
    fits = lk.loess("y ~ x", data, by=by, weights="w", **options)
    assert list(fits) == list(data.groupby(by).groups)
    assert fits.fittedvalues.index.equals(data.index)
    for key, rows in data.groupby(by).indices.items():
        alone = lk.loess("y ~ x", data.iloc[rows], weights="w", **options)
        assert_allclose(fits[key].fittedvalues, alone.fittedvalues, atol=1e-9)
        assert_allclose(fits.fittedvalues.iloc[rows], alone.fittedvalues, atol=1e-9)
        assert_allclose(fits.resid.iloc[rows], alone.resid, atol=1e-9)
        assert fits[key].sigma == pytest.approx(alone.sigma)


@pytest.mark.parametrize(
    "options",
    [
        {"span": 0.4},
        {"span": 2, "degree": 3},
        {"bandwidth": 1, "kernel": "gaussian"},
        {"neighbors": 12},
    ],
)
@pytest.mark.filterwarnings("ignore::loesskit.LoessWarning")
def test_many_groups_at_once_match_one_at_a_time(options, monkeypatch):
    data = sample(9000, "rounded").assign(g=np.random.default_rng(0).geometric(0.01, 9000))
    data = data.assign(y=data["y"] + 1e6 * (data["g"] == 3), g=data["g"].mask(data.index == 1))
    data.loc[::500, "w"], data.loc[7::400, "x"] = 0, np.nan
    stacked = lk.loess("y ~ x", data, by="g", weights="w", **options)
    assert None in stacked._fits.values()
    assert "summary() lists all" in repr(stacked)
    monkeypatch.setattr(stack, "FEWEST_GROUPS", 10**6)
    apart = lk.loess("y ~ x", data, by="g", weights="w", **options)
    assert (list(stacked), stacked.failures) == (list(apart), apart.failures)
    assert_allclose(stacked.resid, apart.resid, atol=1e-8)
    assert stacked[30].sigma == apart[30].sigma


def test_new_data_goes_to_its_groups(data):
    fits = lk.loess("y ~ x", data, by="g", span=0.6)
    new = pd.DataFrame({"x": [2.0, 3, 4, 5], "g": ["b", "z", "a", None]}, index=list("pqrs"))
    expected = [fits["b"].predict(2).item(), np.nan, fits["a"].predict(4).item(), np.nan]
    for call in (fits.predict, lambda rows: fits.confidence_band(rows)["fit"]):
        with pytest.warns(lk.GroupWarning, match="'z'"):
            found = call(new)
        assert_allclose(found, expected)
        assert found.index.equals(new.index)
    assert_allclose(fits.predict(pl.DataFrame({"x": [2.0], "g": ["b"]})), expected[0])


def test_the_band_is_one_long_table(data):
    fits = lk.loess("y ~ x", data, by=["g", "h"], span=0.8)
    band = fits.confidence_band(method="classical")
    assert list(band) == ["g", "h", "x", "fit", "se", "lower", "upper"]
    own = band.query("g == 'b' and h == 2").iloc[:, 2:]
    assert_allclose(own, fits["b", 2].confidence_band(method="classical"))


@pytest.mark.parametrize("options", [{}, {"span": 0.5}])
def test_one_warning_names_the_groups_that_fail(data, options):
    odd = {"x": [1, 2, 3] + [5] * 9, "y": range(12), "g": ["tiny"] * 3 + ["flat"] * 9}
    with pytest.warns(lk.GroupWarning, match="2 groups: 'flat', 'tiny'") as caught:
        fits = lk.loess("y ~ x", pd.concat([data, pd.DataFrame(odd)]), by="g", **options)
    assert [warning.filename for warning in caught] == [__file__]
    assert list(fits) == ["a", "b", "c"]
    assert fits.fittedvalues[-12:].isna().all()
    assert "constant" in fits.failures["flat"]
    assert "'tiny' was not fitted" in str(fits.summary())
    with pytest.raises(KeyError, match="could not be fitted"):
        fits["flat"]


def test_thin_windows_give_one_warning_for_all_groups(mpg):
    with pytest.warns(lk.ThinWindowWarning, match="Likewise in") as caught:
        lk.loess("hwy ~ displ", mpg, by="drv", span=0.2)
    assert len(caught) == 1


def test_the_difference_covers_the_true_gap():
    rng, held = np.random.default_rng(0), []
    for _ in range(40):
        x, g = rng.uniform(0, 6, 300), np.arange(300) % 2
        y = np.sin(x) + g * x / 4 + rng.normal(0, 0.2 + 0.3 * g)
        fits = lk.loess("y ~ x", {"x": x, "y": y, "g": g}, by="g", span=0.5)
        band = fits.difference(1, 0)
        held.append((band["x"] / 4).between(band["lower"], band["upper"]).mean())
    assert 0.92 < np.mean(held) < 0.99
    first, second = (fits[key].confidence_band(band) for key in (1, 0))
    assert_allclose(band["fit"], first["fit"] - second["fit"])
    assert_allclose(band["se"], np.hypot(first["se"], second["se"]))
    assert (fits.difference(1, 0, simultaneous=True)["upper"] > band["upper"]).all()


def test_classifiers_by_group():
    iris = lk.datasets.load("iris").assign(half=[0, 1] * 75)
    fits = lk.knn("Species ~ Petal.Length + Sepal.Length", iris, by="half", k=3)
    assert (fits.predict(iris) == iris["Species"]).mean() > 0.9
    assert "error rate" in str(fits.summary())


def test_many_groups_show_a_bar(data, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    lk.loess("y ~ x", data, by="g")
    assert "Groups" in capsys.readouterr().err
    lk.loess("y ~ x", data, by="g", progress=False)
    assert not capsys.readouterr().err


def test_the_dask_recipe(mpg):
    def band(group):
        return lk.loess("hwy ~ displ", group, progress=False).confidence_band()

    meta = dict.fromkeys(["displ", "fit", "se", "lower", "upper"], float)
    mpg = mpg.astype({"drv": pd.CategoricalDtype(["4", "f", "r", "unused"])})
    groups = dd.from_pandas(mpg, npartitions=3).groupby("drv", observed=True)[["hwy", "displ"]]
    found = groups.apply(band, meta=meta).compute()
    expected = lk.loess("hwy ~ displ", mpg, by="drv").confidence_band()
    assert len(found) == len(expected)
    for key in "4fr":
        assert_allclose(found.loc[key], expected[expected["drv"] == key].iloc[:, 1:], atol=1e-8)


def test_a_key_may_be_a_tuple(mpg):
    data = mpg.assign(pair=[(year, "a") for year in mpg["year"]])
    plain = lk.loess("hwy ~ displ", data, by="year", span=0.9)
    for by in ("pair", ["pair", "year"]):
        fits = lk.loess("hwy ~ displ", data, by=by, span=0.9)
        for new in (None, data):
            band, expected = fits.confidence_band(new), plain.confidence_band(new)
            assert band["pair"].tolist() == [(year, "a") for year in expected["year"]]
            assert_allclose(band["upper"], expected["upper"])


DATE_KEYS = {
    "timestamps": pd.to_datetime,
    "zoned": lambda text: pd.to_datetime(text).dt.tz_localize("US/Eastern"),
    "dates": lambda text: pd.to_datetime(text).dt.date,
    "periods": lambda text: pd.to_datetime(text).dt.to_period("D"),
    "text": lambda text: text,
}


@pytest.mark.parametrize("kind", DATE_KEYS)
def test_a_date_key_may_be_given_in_any_form(kind, mpg):
    text = mpg.assign(day=mpg["year"].astype(str) + "-01-01", one=1)
    data = text.assign(day=DATE_KEYS[kind](text["day"]))
    fits = lk.loess("hwy ~ displ", data, by="day", span=0.9)
    plain = lk.loess("hwy ~ displ", mpg, by="year", span=0.9)
    for key in ("2008-01-01", pd.Timestamp("2008-01-01"), np.datetime64("2008-01-01")):
        assert fits[key].fittedvalues.equals(plain[2008].fittedvalues)
    assert "1999-01-01" in fits and "1999-01-02" not in fits
    assert fits.difference("2008-01-01", "1999-01-01").equals(plain.difference(2008, 1999))
    assert_allclose(fits.predict(text), plain.fittedvalues)
    assert_allclose(fits.confidence_band(text)["se"], plain.confidence_band(mpg)["se"])
    assert ("2008-01-01", 1) in lk.loess("hwy ~ displ", data, by=["day", "one"], span=0.9)


def test_a_group_without_events_keeps_its_trials():
    rows = pd.DataFrame({"x": np.arange(40) % 20, "g": np.arange(40) // 20, "trials": 500})
    rows["y"] = rows["g"] * (0.02 + rows["x"] / 500)
    fits = lk.loess("y ~ x", rows, by="g", family="binomial", weights="trials")
    assert fits[0].confidence_band([10])["upper"].item() < 3 / 500


@pytest.fixture
def confounded():
    """The groups differ only in a covariate, of which the third has the most."""
    rng = np.random.default_rng(0)
    x, g = rng.uniform(size=600), np.arange(600) % 3
    z = rng.normal(g, 1)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": rng.poisson(np.exp(1 + x + z / 2))})


@pytest.mark.parametrize("options", [{"family": "poisson"}, {"quantile": [0.25, 0.75]}])
def test_adjusted_curves_are_averaged_over_everyone(confounded, options):
    fits, at = lk.loess("y ~ lo(x, span=1) + z", confounded, by="g", **options), [0.3, 0.6]
    band = fits.confidence_band(at)
    if "quantile" in options:
        fits, band = fits.at_quantile(0.75), band[band["quantile"] == 0.75]
    curves = band["fit"].to_numpy().reshape(3, 2)
    brute = [[fits[g].predict(confounded.assign(x=x)).mean() for x in at] for g in fits]
    assert_allclose(curves, brute, rtol=2e-3)
    assert_allclose(fits.difference(1, 0, at)["fit"], curves[1] - curves[0])


@pytest.mark.parametrize("formula", ["x", "lo(x, span=1) + z"])
@pytest.mark.parametrize("family", ["poisson", "binomial", "gamma"])
def test_a_ratio_is_that_of_the_two_curves(confounded, formula, family):
    y = confounded["y"]
    data = confounded.assign(y={"poisson": y, "binomial": y > 6, "gamma": y + 0.5}[family])
    fits = lk.loess(f"y ~ {formula}", data, by="g", family=family)
    for new in ({"x": [0.3, 0.6]}, {"x": [0.3, 0.6], "z": [0.0, 1.0]}):
        band, ratio = fits.confidence_band(new), fits.ratio(2, 0, new)
        rest = 1 - band["fit"] * (family == "binomial")
        odds, error = (
            np.reshape([v / rest], (3, 2)) for v in (band["fit"], band["se"] / band["fit"])
        )
        assert_allclose(ratio["fit"], odds[2] / odds[0])
        assert_allclose(ratio["se"] / ratio["fit"], np.hypot(error[2], error[0]))
        assert_allclose(fits.ratio(0, 2, new)["lower"], 1 / ratio["upper"])


def test_a_rate_ratio_covers_the_truth():
    rng, held = np.random.default_rng(0), []
    for _ in range(30):
        x, g, t = rng.uniform(0, 3, 400), np.arange(400) % 2, rng.uniform(50, 150, 400)
        data = {"x": x, "g": g, "t": t, "y": rng.poisson(t * np.exp(np.sin(x) + g * x / 2) / 100)}
        band = lk.loess("y ~ x", data, by="g", family="poisson", exposure="t", span=0.8).ratio(1, 0)
        held.append(np.exp(band["x"] / 2).between(band["lower"], band["upper"]).mean())
    assert 0.92 < np.mean(held) < 0.99


def test_a_ratio_needs_a_link(data):
    with pytest.raises(lk.LoessError, match="Use difference"):
        lk.loess("y ~ x", data, by="g", span=0.6).ratio("a", "b")


def test_rows_without_a_key_have_no_fit(data):
    fits, new = lk.loess("y ~ x", data, by="g", span=0.6), {"x": [2.0], "g": [None]}
    assert fits.predict(new).isna().tolist() == [True]
    assert fits.confidence_band(new)[["x", "fit"]].fillna(0).to_numpy().tolist() == [[2, 0]]


@pytest.mark.parametrize("groups", [2, 5])
def test_the_test_of_one_model_compares_the_coefficients_too(groups):
    def pvalue(seed, gap):
        rng = np.random.default_rng(seed)
        x, z, g = rng.random(500), rng.normal(size=500), np.arange(500) % groups
        y = np.sin(6 * x) + (1 + gap * (g == 0)) * z + rng.normal(0, 0.5, 500)
        fits = lk.loess("y ~ lo(x) + z", {"x": x, "z": z, "g": g, "y": y}, by="g")
        return fits.test()["pvalue"].iloc[0]

    assert pvalue(0, 0.5) < 1e-6
    assert sum(pvalue(seed, 0) < 0.05 for seed in range(40)) <= 6
