"""The figures show the fit's own numbers."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection, PolyCollection
from numpy.testing import assert_allclose

import loesskit as lk
from tests.definition import sample


def parts(ax, kind):
    return [part for part in ax.collections if isinstance(part, kind)]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def saved(ax, format="png"):
    file = io.BytesIO()
    np.ravel(ax)[0].figure.savefig(file, format=format)
    return file.getvalue()


def words(ax):
    """The figure's text, as a reader sees it."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        return [part.text for part in ElementTree.fromstring(saved(ax, "svg")).iter()]


@pytest.mark.parametrize("options", [{}, {"simultaneous": True}, {"derivative": 1, "level": 0.8}])
def test_curve_and_band(mcycle, options):
    fit, before = lk.loess("accel ~ times", mcycle), dict(matplotlib.rcParams)
    given = pyplot.subplots()[1]
    ax, band = fit.plot(given, c="red", lw=3, **options), fit.confidence_band(**options)
    assert ax is given
    assert_allclose(ax.lines[0].get_xydata(), band[["times", "fit"]])
    assert (ax.lines[0].get_color(), ax.lines[0].get_linewidth()) == ("red", 3)
    outline = parts(ax, PolyCollection)[0].get_paths()[0].vertices[:, 1]
    assert set(outline) == set(band["lower"]) | set(band["upper"])
    assert dict(matplotlib.rcParams) == before


def test_the_axis_follows_the_data_not_a_flaring_band():
    data = sample(80).assign(x=lambda d: d["x"] + 40 * (d["x"] > 9.5))
    fit = lk.loess("y ~ x", data, span=0.3)
    low, high = fit.plot(method="classical").get_ylim()
    assert -4 < low < data["y"].min() < data["y"].max() < high < 4
    assert fit.confidence_band(method="classical")["upper"].max() > 10


def test_prediction_interval(cars):
    fit = lk.loess("dist ~ speed", cars)
    ax = fit.plot(prediction=True)
    x, upper = ax.lines[2].get_data()
    assert_allclose(upper, fit.get_prediction(x).summary_frame()["obs_ci_upper"])
    assert legend(ax) == ["95% confidence band", "95% prediction interval"]


def test_a_transformed_predictor_is_drawn_in_its_own_units(cars):
    ax = lk.loess("sqrt(dist) ~ sqrt(speed)", cars).plot()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("speed", "sqrt(dist)")
    assert ax.lines[0].get_xdata()[[0, -1]].tolist() == [4, 25]


def test_dates_are_on_the_axis():
    co2 = lk.datasets.load("co2").head(300)
    fit = lk.loess("co2 ~ date", co2, bandwidth="200D")
    for ax in (fit.plot(), fit.plot_local("1961-01-01"), fit.plot_diagnostics().axes[1]):
        assert "1960" in [label.get_text() for label in ax.get_xticklabels()]
    assert fit.plot(derivative=1).get_ylabel() == "Slope of co2 (per day)"


def test_down_weighted_points_are_marked():
    data = sample(noise=0.01)
    data.loc[7, "y"] = 9
    ax = lk.loess("y ~ x", data, family="symmetric", span=0.3).plot()
    assert data.loc[7, ["x", "y"]].tolist() in parts(ax, PathCollection)[1].get_offsets().tolist()
    assert legend(ax) == ["down-weighted"]


def test_contours_stop_where_the_data_does():
    data = sample(600, predictors=2).query("x + x1 < 10")
    ax = lk.loess("y ~ x + x1", data, span=0.4).plot()
    corners = np.vstack([path.vertices for path in ax.collections[0].get_paths()])
    assert 9 < corners.sum(axis=1).max() < 11.5


def test_more_predictors_give_panels():
    fit = lk.loess("y ~ x + x1 + x2", sample(400, predictors=3), span=0.5)
    panels = fit.plot()
    assert panels.shape == (3, 3)
    held = dict(part.split(" = ") for part in panels[0, 0].get_title().split(", "))
    x, y = panels[0, 0].lines[0].get_data()
    assert_allclose(y, fit.predict(pd.DataFrame({"x": x, **held})), atol=0.01)
    assert fit.plot(pyplot.subplots()[1]).shape == (3, 3)


@pytest.mark.parametrize("right", ["Petal.Length", "Petal.Length + Sepal.Width", "."])
def test_a_classifier(right):
    ax = lk.knn(f"Species ~ {right}", lk.datasets.load("iris")).plot()
    assert legend(ax) == ["setosa", "versicolor", "virginica"]
    assert [len(dots.get_offsets()) for dots in parts(ax, PathCollection)] == [50] * 3


def test_groups(mpg):
    fits = lk.loess("hwy ~ displ", mpg, by="drv")
    ax, facets = fits.plot(), fits.plot(facets=True)
    assert legend(ax) == ["4", "f", "r"]
    for key, line, facet in zip(fits, ax.lines, facets.flat):
        assert_allclose(line.get_ydata(), fits[key].confidence_band()["fit"])
        assert_allclose(facet.lines[0].get_xydata(), line.get_xydata())
        assert facet.get_title() == f"drv = {key}"
    assert lk.loess("hwy ~ displ + cty", mpg, by="year", span=1).plot().shape == (1, 2)


def test_the_automatic_window_is_drawn_along_x(mcycle):
    fit = lk.loess("accel ~ times", mcycle)
    window, single = fit.plot_selection().lines
    x, share = window.get_data()
    assert (x.min(), x.max()) == (2.4, 57.6)
    assert share.min() < single.get_ydata()[0] == fit.span < share.max()


def test_selection(mcycle):
    fit = lk.loess("accel ~ times", mcycle, span="gcv")
    path, _, choice = fit.plot_selection().lines
    assert_allclose(path.get_xydata(), fit.selection[["span", "score"]])
    assert_allclose(choice.get_xydata(), [[fit.span, fit.gcv]])


def test_diagnostics(ethanol):
    fit = lk.loess("NOx ~ C + E", ethanol, span=0.5)
    axes = fit.plot_diagnostics().axes
    names = ["Fitted value", "C", "E", "Fitted value", "Normal quantile", "Leverage"]
    assert [ax.get_xlabel() for ax in axes] == names
    drawn = np.sort(axes[0].collections[0].get_offsets(), axis=0)
    assert_allclose(drawn, np.sort(np.c_[fit.fittedvalues, fit.resid], axis=0), atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"family": "symmetric"}, {"family": "gamma"}])
def test_the_local_polynomial_meets_the_curve(cars, options):
    fit = lk.loess("dist ~ speed", cars, bandwidth=5, **options)
    x, y = fit.plot_local(15).lines[0].get_data()
    assert (x.min(), x.max()) == pytest.approx((10, 20), abs=0.05)
    assert np.interp(15, x, y) == pytest.approx(fit.predict(15).item(), rel=1e-4)


def test_a_window_in_the_plane(ethanol):
    ax = lk.loess("NOx ~ C + E", ethanol, neighbors=44).plot_local({"C": 12, "E": 0.9})
    assert len(parts(ax, PathCollection)[1].get_offsets()) == 43


def test_names_stay_text(mpg):
    name = r"_cost $\bad{$ <5%"
    data = mpg.rename(columns={"displ": name}).assign(drv="_$\\" + mpg["drv"] + "{$")
    fit = lk.loess(f"hwy ~ `{name}`", data)
    fits = lk.loess(f"`{name}` ~ hwy", data, by="drv")
    assert "_$\\4{$" in words(fits.plot())
    for ax in (fit.plot(), fits.plot(), fits.plot(facets=True), fit.plot_diagnostics().axes):
        assert name in words(ax)


def test_the_callers_own_labels_are_kept_and_may_be_mathematics(cars):
    given = pyplot.subplots()[1]
    given.set_xlabel("Speed, mph")
    ax = lk.loess("dist ~ speed", cars).plot(given)
    ax.set_ylabel("CO$_2$")
    assert "Speed, mph" in words(ax)
    assert "CO$_2$" not in words(ax)


def test_many_points_make_a_small_pdf():
    assert len(saved(lk.loess("y ~ x", sample(100_000), span=0.2).plot(), "pdf")) < 400_000


@pytest.mark.parametrize("by", [None, "g"])
def test_a_colour_for_each_row_stays_with_its_row(by):
    data = sample().assign(g=[0, 1] * 60)
    data.loc[3, "y"] = np.nan
    ax = lk.loess("y ~ x", data, span=0.5, by=by).plot(scatter_kws={"c": data["x"]})
    for dots in parts(ax, PathCollection):
        assert_allclose(dots.get_array(), dots.get_offsets()[:, 0])
