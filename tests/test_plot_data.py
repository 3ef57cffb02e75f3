"""How the figures show the data: points, bins, paths and colours."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import colormaps, pyplot
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import same_color
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import loesskit as lk
from loesskit.families import Family
from loesskit.linear.means import BinMeans
from tests.definition import sample
from tests.test_plots import legend, parts, saved, words


def dots(ax):
    return parts(ax, PathCollection)[0]


def bars(ax):
    return np.array(parts(ax, LineCollection)[0].get_segments())[:, :, 1]


@pytest.fixture
def binary():
    data = sample(400).sort_values("x")
    return data.assign(y=data["y"] > 0)


@pytest.mark.parametrize("family", ["binomial", "gaussian"])
def test_a_binary_outcome_is_binned_with_wilson_intervals(binary, family):
    fit = lk.loess("y ~ x", binary, family=family, span=0.7)
    ax, means = fit.plot(level=0.9), binary[["x", "y"]].groupby(np.arange(400) // 20).mean()
    assert_allclose(dots(ax).get_offsets(), means)
    limits = proportion_confint(20 * means["y"], 20, 0.1, "wilson")
    assert_allclose(bars(ax), np.transpose(limits), atol=1e-12)
    for options in ({"bins": False}, {"scatter_kws": {"c": binary["x"]}}):
        assert len(dots(fit.plot(**options)).get_offsets()) == 400
    assert not parts(fit.plot(points=False), PathCollection)


def test_bins_are_weighted_and_keep_ties_together():
    data = sample(90).assign(x=np.repeat([1.0, 2, 3, 4, 5], [50, 10, 10, 10, 10]))
    data["w"] = np.random.default_rng(0).uniform(1, 9, 90)
    ax = lk.loess("y ~ x", data, weights="w", span=2).plot(bins=5)
    means = [[x, np.average(part["y"], weights=part["w"])] for x, part in data.groupby("x")]
    assert_allclose(dots(ax).get_offsets(), means)


@pytest.mark.parametrize("clusters", [None, np.arange(60) // 4])
def test_a_bins_interval_is_the_sandwich(clusters):
    y, weights = np.random.default_rng(0).uniform(1, 5, (2, 60))
    groups = np.arange(60) if clusters is None else clusters
    mean = sm.WLS(y, np.ones(60), weights).fit("qr", "cluster", {"groups": groups}, use_t=True)
    limits = Family().mean_limits(BinMeans.by_rank(np.arange(60.0), y, weights, clusters, 1), 0.95)
    assert_allclose(limits.T, mean.conf_int())


def test_binned_rates_have_exact_poisson_intervals():
    data = pd.DataFrame({"x": np.repeat(np.arange(6.0), 5), "y": np.repeat([0, 1, 2, 2, 4, 3], 5)})
    fit = lk.loess("y ~ x", data.assign(e=10), family="poisson", exposure="e", span=2)
    counts = data.groupby("x")["y"].sum().to_numpy()
    limits = stats.chi2.ppf([0.025, 0.975], np.c_[2 * counts, 2 * counts + 2]) / 2
    assert_allclose(bars(fit.plot(bins=6)), np.nan_to_num(limits) / 50)


def test_areas_show_weights_on_one_scale_for_all_groups():
    data = sample().sort_values("x").assign(g=[0, 1] * 60, w=[1, 4, 2, 6] * 30)
    ax = lk.loess("y ~ x", data, weights="w", by="g", span=0.7).plot()
    areas = np.transpose([part.get_sizes() for part in parts(ax, PathCollection)]).ravel()
    assert_allclose(areas / areas[0], data["w"])


@pytest.mark.parametrize("right", ["x", "x + x1"])
@pytest.mark.parametrize("style", [{"marker": "x"}, {"marker": "|"}, {"facecolors": "none"}])
def test_markers_made_of_lines_are_visible(style, right):
    fit = lk.loess(f"y ~ {right}", sample(predictors=2), span=0.7)
    marks = dots(fit.plot(scatter_kws=style))
    assert marks.get_linewidth()[0] > 0.5
    assert same_color(marks.get_edgecolor()[0, :3], "black")


@pytest.mark.parametrize("rows", [50_000, 150_000])
def test_a_lone_point_stays_visible_beside_a_crowd(rows):
    data = sample(rows)
    data.loc[0, "y"] = 9
    marks = dots(lk.loess("y ~ x", data, span=0.5).plot(band=False))
    assert marks.get_offsets()[:, 1].max() == pytest.approx(9)
    opacity = marks.get_facecolor()[:, 3]
    assert opacity[marks.get_offsets()[:, 1].argmax()] > 0.4
    assert np.median(opacity) < 0.1
    assert marks.get_sizes().min() >= 4


def test_paths_join_each_clusters_rows():
    data = sample(60).assign(subject=np.arange(60) % 6)
    fit = lk.loess("y ~ x", data, span=0.7)
    with pytest.raises(lk.LoessError, match="cluster="):
        fit.plot(paths=True)
    fit = lk.loess("y ~ x", data, span=0.7, cluster="subject")
    paths = parts(fit.plot(paths=True), LineCollection)[0].get_segments()
    assert_allclose(
        paths, [part[["x", "y"]].sort_values("x") for _, part in data.groupby("subject")]
    )


@pytest.mark.parametrize("facets", [False, True])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"color": {"r": "red", "4": "green", "f": "blue"}}, ["green", "blue", "red"]),
        ({"color": ["0.1", "0.4", "0.7"]}, ["0.1", "0.4", "0.7"]),
        ({"c": (1, 0, 0)}, ["red"] * 3),
        ({"palette": "Dark2"}, colormaps["Dark2"].colors[:3]),
    ],
)
def test_colours_of_groups(mpg, options, expected, facets):
    axes = np.ravel(lk.loess("hwy ~ displ", mpg, by="drv", span=1).plot(facets=facets, **options))
    assert same_color([line.get_color() for ax in axes for line in ax.lines], expected)
    marks = [part.get_facecolor()[0, :3] for ax in axes for part in parts(ax, PathCollection)]
    assert same_color(marks, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color": {"r": "red"}}, "No colour is given for '4', 'f'"),
        ({"color": ["red"]}, "3 groups and only 1 colour"),
        ({"palette": "virdis"}, "Did you mean 'viridis'"),
        ({"palette": "Dark2", "color": "red"}, "not both"),
        ({"bins": 0}, "bins must be"),
        ({"bins": 5, "derivative": 1}, "no bins"),
    ],
)
def test_bad_options_leave_no_figure(mpg, options, message):
    fits, before = lk.loess("hwy ~ displ", mpg, by="drv", span=1), pyplot.get_fignums()
    with pytest.raises(lk.LoessError, match=message):
        fits.plot(**options)
    assert pyplot.get_fignums() == before


@pytest.mark.parametrize("facets", [False, True])
def test_a_small_groups_band_does_not_flatten_the_curves(facets):
    data = sample(305).assign(g=[*[0, 1, 2] * 100, *[3] * 5])
    fits = lk.loess("y ~ x", data, by="g", span=3)
    axes = np.ravel(fits.plot(points=False, level=0.99999, method="classical", facets=facets))
    curves = np.ptp(np.concatenate([line.get_ydata() for ax in axes for line in ax.lines]))
    assert fits[3].confidence_band(level=0.99999, method="classical")["upper"].max() > 10 * curves
    assert np.ptp(axes[0].get_ylim()) < 2.5 * curves


def test_the_band_can_be_named(cars):
    fit = lk.loess("dist ~ speed", cars)
    assert legend(fit.plot(label="fit", band_kws={"label": "CI"})) == ["fit", "CI"]
    ax = fit.plot(level=0.9)
    assert ax.get_legend() is None
    ax.legend()
    assert legend(ax) == ["90% confidence band"]


def test_panels_say_where_the_other_predictors_are_held():
    data = sample(300, predictors=4)
    fit = lk.loess("y ~ x + x1 + x2 + x3", data, span=1)
    for ax in (None, pyplot.subplots()[1]):
        assert f"Held at the median: x3 = {data['x3'].median():.4g}" in words(fit.plot(ax))


def test_contour_colours_span_the_fit_at_the_data():
    data = sample(300, predictors=2)
    fit = lk.loess("y ~ x + x1", data.assign(x1=data["x"] + 0.02 * data["x1"]), span=0.15)
    ax = fit.plot()
    levels, fitted = ax.collections[0].levels, fit.fittedvalues
    assert levels[0] <= fitted.min() < levels[1]
    assert levels[-2] < fitted.max() <= levels[-1]
    assert saved(ax)
