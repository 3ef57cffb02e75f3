"""Local quantile regression: one level, a list of them, groups and the adapters."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from scipy import stats

import loesskit as lk
from loesskit.analysis.quantiles import normal_scores, sorted_rows
from loesskit.integrations.layer import smooth_layer

LEVELS = [0.05, 0.5, 0.95]
GRID = np.linspace(0.01, 0.99, 99)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def truth(x, level):
    return np.sin(6 * x) + (0.2 + 0.5 * x) * stats.gamma.ppf(level, 2)


def skewed(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=rows)
    return pd.DataFrame({"x": x, "y": truth(x, rng.uniform(size=rows)), "g": np.arange(rows) % 2})


def share_below(curve):
    return stats.gamma.cdf((curve - np.sin(6 * GRID)) / (0.2 + 0.5 * GRID), 2)


@pytest.fixture(scope="module")
def crossing():
    """A spread that vanishes at x = 1, beyond which the quantiles' own curves cross."""
    x = np.linspace(0, 1, 100)
    data = {"x": x, "y": (1 - x) * np.random.default_rng(0).normal(size=100)}
    return lk.loess("y ~ x", data, quantile=[0.52, 0.48, 0.5, 0.9], span=1, degree=1)


BEYOND = np.linspace(-1, 2, 61)


def test_centiles_are_calibrated_and_their_bands_cover():
    misses, covered = [], []
    for seed in range(8):
        band = lk.loess("y ~ x", skewed(2000, seed), quantile=LEVELS).confidence_band(GRID)
        true = truth(band["x"], band["quantile"])
        covered.append((band["lower"] <= true) & (true <= band["upper"]))
        below = share_below(band["fit"].to_numpy().reshape(3, -1))
        misses.append(below.reshape(3, 3, -1).mean(axis=2) - np.array(LEVELS)[:, None])
    assert np.abs(np.mean(misses, axis=0)).max() < 0.02
    assert np.mean(covered) > 0.92


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_a_fixed_window_agrees_with_exact_weighted_quantile_regression(level):
    from statsmodels.regression.quantile_regression import QuantReg

    data = skewed(3000)
    band = lk.loess("y ~ x", data, quantile=level, bandwidth=0.2).confidence_band([0.2, 0.5, 0.8])
    for x0, fit, se in band[["x", "fit", "se"]].to_numpy():
        near = data[np.abs(data["x"] - x0) < 0.2]
        u = (near["x"].to_numpy() - x0) / 0.2
        kernel = (1 - np.abs(u) ** 3) ** 3
        exact = QuantReg(kernel * near["y"].to_numpy(), kernel[:, None] * np.vander(u, 3))
        assert abs(fit - exact.fit(level, p_tol=1e-4).params[-1]) < 1.5 * se


@pytest.mark.parametrize("size", [{}, {"span": 0.5}, {"span": "gcv"}, {"edf": 6}])
def test_equivariance(size):
    data = skewed(300)
    fit = lk.loess("y ~ x", data, quantile=0.8, **size).fittedvalues
    moved = lk.loess("y ~ x", data.assign(y=5 - 1e6 * data["y"]), quantile=0.2, **size)
    np.testing.assert_allclose((5 - moved.fittedvalues) / 1e6, fit, atol=1e-5)
    assert np.mean(data["y"] < fit) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("size", [{}, {"span": 0.4}])
def test_wild_outliers_do_not_pull_the_curve(size):
    data = skewed(1000)
    clean = lk.loess("y ~ x", data, quantile=0.5, **size).predict(GRID)
    data.loc[(data["y"] - truth(data["x"], 0.5)).nlargest(20).index, "y"] = 1e12
    assert np.abs(lk.loess("y ~ x", data, quantile=0.5, **size).predict(GRID) - clean).max() < 0.15


def test_a_tail_follows_a_peak_that_only_the_bulk_of_the_rows_shows():
    fit = lk.loess("accel ~ times", lk.datasets.load("mcycle"), quantile=0.95)
    assert fit.predict([21]).item() < -60


def test_tied_and_constant_responses():
    rng = np.random.default_rng(1)
    x = rng.uniform(size=1000)
    counts = lk.loess("y ~ x", {"x": x, "y": rng.poisson(3, 1000)}, quantile=[0.3, 0.55, 0.9])
    assert np.abs(counts.fittedvalues - stats.poisson.ppf(list(counts), 3)).mean().max() < 0.35
    rain = (rng.uniform(size=1000) < 0.3) * rng.gamma(1, 5, 1000)
    assert lk.loess("y ~ x", {"x": x, "y": rain}, quantile=0.5).fittedvalues.abs().max() < 0.1
    constant = lk.loess("y ~ x", {"x": x, "y": np.full(1000, 7.0)}, quantile=[0.1, 0.9])
    np.testing.assert_allclose(constant.confidence_band()[["lower", "fit", "upper"]], 7)


def test_an_extreme_level_on_few_rows_stays_near_the_data_and_says_so():
    data = skewed(40)
    fit = lk.loess("y ~ x", data, quantile=0.999)
    assert np.mean(fit.resid > 0) <= 0.05
    assert fit.fittedvalues.max() < data["y"].max() + np.ptp(data["y"])
    assert "can be expected beyond" in " ".join(str(fit).split())


def test_weights_shift_the_quantile_and_frequencies_repeat_rows():
    data = skewed(2000)
    data["w"] = np.where(data["y"] > truth(data["x"], 0.5), 3, 1)
    # Three quarters of the weight now lies above the median.
    curve = lk.loess("y ~ x", data, quantile=0.25, weights="w").predict(GRID)
    assert share_below(curve).mean() == pytest.approx(0.5, abs=0.03)
    some = data[:200]
    counted = lk.loess("y ~ x", some, quantile=0.7, weights="w", weight_type="frequency")
    repeated = lk.loess("y ~ x", some.loc[some.index.repeat(some["w"])], quantile=0.7)
    np.testing.assert_allclose(counted.predict(GRID[5:-5]), repeated.predict(GRID[5:-5]), atol=1e-8)


def test_copies_within_a_cluster_add_no_precision():
    data = skewed(300).assign(subject=range(300))
    copies = pd.concat([data] * 4, ignore_index=True)
    once = lk.loess("y ~ x", data, quantile=0.75, span=0.6).confidence_band(GRID)
    band = lk.loess("y ~ x", copies, quantile=0.75, span=0.6, cluster="subject").confidence_band(
        GRID
    )
    assert (band["se"] / once["se"]).mean() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ lo(x) + lo(z)", "y ~ lo(x) + z"])
def test_several_predictors(formula):
    data = skewed(1000).assign(z=np.random.default_rng(2).uniform(size=1000))
    data["y"] += 2 * data["z"]
    fit = lk.loess(formula, data, quantile=[0.1, 0.9])
    for level, curve in fit.fittedvalues.items():
        assert np.mean(data["y"] < curve) == pytest.approx(level, abs=0.02)
        assert np.mean(np.abs(curve - truth(data["x"], level) - 2 * data["z"])) < 0.25
    assert set(fit.confidence_band(data[:3])["quantile"]) == {0.1, 0.9}
    assert "0.1 and 0.9 quantiles" in fit.summary().methods_text()


def test_the_figures_are_those_of_the_check_loss():
    data = skewed(401)
    fit = lk.loess("y ~ x", data, quantile=0.9)

    def loss(resid):
        return np.maximum(0.9 * resid, -0.1 * resid).sum()

    assert fit.deviance == pytest.approx(loss(fit.resid))
    assert fit.null_deviance == pytest.approx(min(loss(data["y"] - y) for y in data["y"]))
    assert fit.ssr == pytest.approx(np.square(fit.resid).sum())
    assert f"Mean Check Loss: {fit.deviance / 401:.4g}" in str(fit.summary())
    assert "for the 0.9 quantile" in fit.summary().methods_text()
    assert fit.tests["pvalue"].max() < 1e-4


def test_a_list_has_the_single_fits_as_columns_in_the_order_given():
    data = skewed(300).set_axis(np.arange(300)[::-1] * 2)
    data.iloc[3, 1] = np.nan
    fit = lk.loess("y ~ x", data, quantile=[0.9, 0.1])
    assert list(fit.fittedvalues) == list(fit.predict(GRID[5:-5])) == [0.9, 0.1]
    for level in fit:
        single = lk.loess("y ~ x", data, quantile=level).fittedvalues
        pd.testing.assert_series_equal(fit.fittedvalues[level], single, check_names=False)
    np.testing.assert_allclose(fit.resid, fit.fittedvalues.rsub(data["y"], axis=0))
    assert pickle.loads(pickle.dumps(fit)).fittedvalues.equals(fit.fittedvalues)
    assert list(fit.summary().to_frame().index) == [0.9, 0.1]
    with pytest.raises(AttributeError, match=r"fit\[0.9\].edf"):
        _ = fit.edf


@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
def test_curves_never_cross_and_keep_their_bands_and_slopes(crossing):
    own = np.array([crossing[level].predict(BEYOND) for level in sorted(crossing)])
    assert (np.diff(own, axis=0) < 0).any()
    curves = crossing.predict(BEYOND)
    np.testing.assert_array_equal(curves[sorted(crossing)].T, np.sort(own, axis=0))
    band = crossing.confidence_band(BEYOND)
    np.testing.assert_allclose(band["fit"], curves.to_numpy().T.ravel())
    assert (band["lower"] < band["fit"]).all() and (band["fit"] < band["upper"]).all()
    slopes = np.array([crossing[q].predict(BEYOND, derivative=1) for q in sorted(crossing)])
    lowest = slopes[own.argmin(axis=0), np.arange(len(BEYOND))]
    np.testing.assert_array_equal(crossing.predict(BEYOND, derivative=1)[0.48], lowest)
    assert crossing.predict([-1.0], extrapolate=False).isna().all(axis=None)


def test_a_list_warns_once(crossing):
    with pytest.warns(lk.ExtrapolationWarning) as caught:
        crossing.predict([2.0])
    assert len(caught) == 1


def test_the_plot_labels_curves_that_do_not_cross(crossing):
    ax = crossing.plot()
    assert [t.get_text() for t in ax.texts] == ["P90", "P52", "P50", "P48"]
    assert (np.diff([line.get_ydata() for line in ax.lines], axis=0) <= 0).all()


def test_dates_are_sorted_like_numbers():
    low = pd.Series(pd.to_datetime(["2020-01-01", "2020-03-01", None], utc=True))
    high = pd.Series(pd.to_datetime(["2020-02-01"] * 3, utc=True))
    assert sorted_rows([0.1, 0.9], [low, high]).tolist() == [[0, 4, 2], [3, 1, 2]]


def test_groups():
    data = skewed(400)
    fits = lk.loess("y ~ x", data, quantile=[0.9, 0.1], by="g")
    own = lk.loess("y ~ x", data[data["g"] == 1], quantile=[0.9, 0.1])
    pd.testing.assert_frame_equal(fits.fittedvalues[data["g"] == 1], own.fittedvalues)
    points = pd.DataFrame({"x": [0.3, 0.6], "g": [1, 1]})
    np.testing.assert_allclose(fits.predict(points), own.predict(points))
    np.testing.assert_allclose(fits.predict([0.3, 0.6]).loc[1], own.predict(points))
    pd.testing.assert_frame_equal(
        fits.confidence_band(points).iloc[:, 1:], own.confidence_band(points)
    )
    assert list(fits.confidence_band())[:3] == ["g", "quantile", "x"]
    assert fits.summary().to_frame().index.tolist() == [(0, 0.9), (0, 0.1), (1, 0.9), (1, 0.1)]
    assert [len(ax.lines) for ax in fits.plot().flat] == [2, 2]
    single = lk.loess("y ~ x", data, quantile=0.9, by="g")
    pd.testing.assert_frame_equal(fits.at_quantile(0.9).test(), single.test())
    with pytest.raises(lk.LoessError, match="at_quantile"):
        fits.test()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantile": 90}, "between 0 and 1"),
        ({"quantile": [0.5, 1]}, "between 0 and 1"),
        ({"quantile": 0.5, "family": "poisson"}, "leave out family"),
        ({"quantile": 0.5, "feature_weights": "learn"}, "without quantile"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(lk.LoessError, match=message):
        lk.loess("y ~ x", skewed(50), **options)


def test_adapters_take_one_quantile_and_refuse_a_list():
    from loesskit.integrations.plotnine import smooth
    from loesskit.integrations.seaborn import Loess
    from loesskit.integrations.sklearn import LoessRegressor

    data, grid = skewed(300), GRID[5:-5]
    expected = lk.loess("y ~ x", data, quantile=0.9).predict(grid)
    regressor = LoessRegressor(quantile=0.9).fit(data[["x"]].to_numpy(), data["y"])
    np.testing.assert_allclose(regressor.predict(grid[:, None]), expected)
    params = {"method_args": {"quantile": 0.9, "span": "auto"}, "se": True, "level": 0.95}
    np.testing.assert_allclose(smooth(data, grid, params)["y"], expected)
    with pytest.raises(lk.LoessError, match="one regressor for each"):
        LoessRegressor(quantile=LEVELS).fit(data[["x"]], data["y"])
    with pytest.raises(lk.LoessError, match="layer for each"):
        Loess(quantile=LEVELS)


def test_a_layer_crosses_a_gap_without_a_warning_or_a_flare():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": np.r_[rng.uniform(size=99), 30], "y": rng.normal(size=100)})
    grid = np.linspace(data["x"].min(), 30, 80)
    with pytest.warns(lk.ExtrapolationWarning):
        free = lk.loess("y ~ x", data, span=0.75).confidence_band(grid)
    layer, spread = smooth_layer(data, grid, {"span": 0.75}, {}), np.ptp(data["y"])
    assert (free["upper"] - free["fit"]).max() > 5 * spread
    assert (layer["ymax"] - np.maximum(layer["y"], data["y"].max())).max() < 0.51 * spread
    assert (layer["ymin"] < layer["y"]).all() and (layer["y"] < layer["ymax"]).all()
    with pytest.warns(lk.ExtrapolationWarning):
        smooth_layer(data, grid - 5, {"span": 0.75}, {})


def test_a_large_surface_converges_on_bins():
    data = skewed(3000).assign(z=np.random.default_rng(2).uniform(size=3000))
    fit = lk.loess("y ~ x + z", data, quantile=0.9, span=0.3)
    assert np.mean(fit.resid < 0) == pytest.approx(0.9, abs=0.01)
    assert np.mean(np.abs(fit.fittedvalues - truth(data["x"], 0.9))) < 0.2


@pytest.mark.parametrize("size", [{}, {"bandwidth": 0.25}])
def test_the_quantiles_of_a_cycle_join(size):
    data = skewed(1000)
    data["y"] = np.sin(2 * np.pi * data["x"]) + np.random.default_rng(4).gamma(2, 0.3, 1000)
    fit = lk.loess("y ~ x", data, quantile=[0.1, 0.9], period=1, **size)
    np.testing.assert_allclose(*fit.predict([1e-9, 1 - 1e-9]).to_numpy(), atol=1e-5)
    true = np.sin(2 * np.pi * GRID)[:, None] + stats.gamma.ppf([0.1, 0.9], 2, scale=0.3)
    assert np.abs(fit.predict(GRID) - true).mean().max() < 0.1


@pytest.mark.parametrize("level", LEVELS)
def test_an_additive_quantile_resists_wild_outliers(level):
    data = skewed(400)
    data["y"] += data["g"]
    data.loc[:2, "y"] = 1e9
    fit = lk.loess("y ~ lo(x) + g", data, quantile=level)
    assert np.mean(np.abs(fit.fittedvalues - truth(data["x"], level) - data["g"])) < 0.4
    assert fit.deviance == pytest.approx((fit.resid * (level - (fit.resid < 0))).sum())


def test_a_lists_bands_are_those_of_its_fits_on_a_surface_with_a_factor():
    air = lk.datasets.load("airquality").dropna()
    fit = lk.loess("Ozone ~ lo(Temp, Wind) + C(Month)", air, quantile=[0.75, 0.25])
    for new in (None, air[::-7], air[["Temp", "Wind"]][:5]):
        band = fit.confidence_band(new)
        high, low = (band[band["quantile"] == q].reset_index(drop=True) for q in fit)
        points = high.iloc[:, 1:-4]
        assert points.equals(low.iloc[:, 1:-4])
        assert new is None or np.array_equal(points, new[list(points)])
        own = np.sort([fit[q].confidence_band(points)["fit"] for q in fit], axis=0)
        np.testing.assert_allclose([low["fit"], high["fit"]], own)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ lo(x) + z"])
@pytest.mark.parametrize("kind", ["counts", "rain", "ceiling"])
def test_a_quantile_inside_a_heap_is_the_heaps_value(formula, kind):
    rng = np.random.default_rng(2)
    x, z = rng.uniform(size=(2, 800))
    rain = (rng.uniform(size=800) < 0.3 + 0.3 * x) * rng.gamma(0.8, 6, 800)
    y, level, limit = {
        "counts": (rng.poisson(0.05 + 0.4 * x), 0.5, 0),
        "rain": (rain, 0.1, 0),
        "ceiling": (100 - rain, 0.9, 100),
    }[kind]
    fit = lk.loess(formula, {"x": x, "z": z, "y": y}, quantile=level)
    np.testing.assert_allclose(fit.fittedvalues, limit, atol=1e-12)
    band = fit.confidence_band()
    assert y.min() <= band["lower"].min() <= band["upper"].max() <= y.max()
    assert (band["upper"] - band["lower"]).max() < 1
    assert not fit.confidence_band(derivative=1)["fit"].any()
    assert not fit.contrast(reference=0.5)["fit"].any()
    assert (fit.tests["pvalue"] == 1).all()


@pytest.mark.parametrize("options", [{}, {"monotone": "increasing"}, {"breaks": [1.5]}])
def test_a_contrast_with_the_floor_cannot_go_below_it(options):
    rng = np.random.default_rng(0)
    x = rng.exponential(size=400)
    y = np.maximum(0.3 * x - 0.6 + rng.normal(0, 0.5, 400), 0)
    fit, at = lk.loess("y ~ x", {"x": x, "y": y}, quantile=0.5, **options), [0.5, 1, 2, x.max()]
    ends, found = fit.confidence_band(at), fit.contrast(at, reference=0.5)
    assert ends["fit"][0] == pytest.approx(0, abs=1e-12)
    assert (found["lower"] >= -ends["upper"][0] - 1e-12).all()
    assert (found["upper"] <= ends["upper"] + 1e-12).all()
    back = fit.contrast([0.5], reference=at[-1])
    np.testing.assert_allclose(-back[["upper", "lower"]], found[["lower", "upper"]][-1:], atol=1e-9)
    if "breaks" in options:
        across = fit.contrast([1.5], reference=np.nextafter(1.5, 0))
        np.testing.assert_allclose(fit.jumps()[["lower", "upper"]], across[["lower", "upper"]])


def test_groups_that_are_held_at_one_limit_do_not_differ():
    data = skewed(600)
    data["y"] = np.random.default_rng(0).poisson(0.05 + 0.3 * data["g"])
    assert lk.loess("y ~ x", data, quantile=0.3, by="g").test()["pvalue"].item() == 1


def test_a_censored_quantile_leaves_its_limit_where_the_truth_does():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, 1000))
    latent = np.sin(6 * x) + z - 0.5
    data = pd.DataFrame({"x": x, "z": z, "y": np.maximum(latent + rng.normal(0, 0.3, 1000), 0)})
    fit = lk.loess("y ~ lo(x) + z", data, quantile=0.5)
    assert np.abs(fit.fittedvalues - np.maximum(latent, 0)).mean() < 0.04
    assert fit.deviance == pytest.approx(fit.resid.abs().sum() / 2)
    assert fit.params["z"] == pytest.approx(1, abs=0.12)
    assert fit.tests["pvalue"].max() < 1e-6
    at = [0.25, 0.5, 0.75]
    averaged = [fit.predict(data.assign(x=place)).mean() for place in at]
    np.testing.assert_allclose(fit.confidence_band(at)["fit"], averaged, atol=1e-3)
    assert "held at a limit" in " ".join(str(fit).split())


def test_normal_scores_are_exact_for_normal_curves_and_ordered_at_ties():
    levels, y = [0.9, 0.1, 0.5, 0.7], np.linspace(-9, 9, 37)
    heights = np.repeat(1 + 2 * stats.norm.ppf(levels)[:, None], 37, axis=1)
    np.testing.assert_allclose(normal_scores(levels, heights, y), (y - 1) / 2, atol=1e-12)
    for held in (np.maximum(heights, 1), np.minimum(heights, 1)):
        assert (np.diff(normal_scores(levels, held, y)) > 0).all()
    flat = normal_scores([0.1, 0.9], np.zeros((2, 4)), np.array([-1, 0, 1, np.nan]))
    np.testing.assert_allclose(flat, [-np.inf, 0, np.inf, np.nan])


@pytest.mark.parametrize(
    ("formula", "by"), [("y ~ x", None), ("log(y + 2) ~ lo(x) + g", None), ("y ~ x", "g")]
)
@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
def test_centiles_of_new_rows_are_uniform(formula, by):
    data, new = skewed(3000), skewed(5000, 1).set_axis(np.arange(5000)[::-1])
    fit = lk.loess(formula, data, quantile=[0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97], by=by)
    centiles = fit.centile(new)
    assert centiles.index.equals(new.index)
    assert stats.kstest(centiles, "uniform").statistic < 0.03
    np.testing.assert_allclose(stats.norm.cdf(fit.zscore(new)), centiles)
    np.testing.assert_allclose(fit.zscore(), fit.zscore(data), atol=1e-6)
    gaps = new[:3].assign(x=[0.5, np.nan, 0.5], y=[np.nan, 1, 1])
    assert fit.centile(gaps).isna().tolist() == [True, True, False]
    with pytest.raises(lk.LoessError, match="no column 'y'"):
        fit.centile(new[["x", "g"]])


def test_centiles_of_dates_of_polars_and_of_one_of_many_responses():
    data, options = skewed(200), {"quantile": [0.2, 0.8], "span": 0.8}
    expected = lk.loess("y ~ x", data, **options).centile(data[:9])
    dated = data.assign(y=pd.Timestamp("2020-01-01") + pd.to_timedelta(data["y"], "D"))
    frame = pl.DataFrame(data.to_dict("list"))
    for found in (
        lk.loess("y ~ x", dated, **options).centile(dated[:9]),
        lk.loess("y ~ x", frame, **options).centile(frame[:9]).rename("a").to_list(),
        lk.smooth(data["x"], pd.DataFrame({"a": data["y"]}), **options)["a"].centile(
            data[:9].rename(columns={"y": "a"})
        ),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    with pytest.raises(lk.LoessError, match="at least two"):
        lk.loess("y ~ x", data, quantile=[0.5], span=0.8).centile()
