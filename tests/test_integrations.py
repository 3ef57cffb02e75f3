"""The adapters, through the real scikit-learn, seaborn and plotnine."""

import pickle

import numpy as np
import pandas as pd
import plotnine as gg
import polars as pl
import pytest
import seaborn.objects as so
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import loesskit as lk
from loesskit.integrations.plotnine import smooth
from loesskit.integrations.seaborn import Loess
from loesskit.integrations.sklearn import LoessRegressor

# The plotting libraries lag behind pandas' and matplotlib's deprecations.
their_deprecations = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning"
)


@pytest.mark.filterwarnings("ignore::loesskit.ThinWindowWarning")
@parametrize_with_checks(
    [LoessRegressor()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are precisions, not counts"
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline(mcycle):
    x, y = mcycle[["times"]], mcycle["accel"]
    pipeline = make_pipeline(StandardScaler(), LoessRegressor())
    folds = KFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, {"loessregressor__span": [0.35, 0.9]}, cv=folds).fit(x, y)
    assert_allclose(search.predict(x), lk.loess("accel ~ times", mcycle, span=0.35).fittedvalues)


def test_options_name_a_frames_columns(ethanol):
    x = ethanol[["C", "E"]].rename(columns={"C": "y", "E": "ratio (%)"})
    model = LoessRegressor(0.5, parametric="y").fit(x, ethanol["NOx"])
    expected = lk.loess("NOx ~ C + E", ethanol, span=0.5, parametric="C").fittedvalues
    assert_allclose(model.predict(x), expected)


@their_deprecations
def test_seaborn(mpg):
    plot = so.Plot(mpg, x="displ", y="hwy", color="drv").add(so.Line(), Loess(span=0.8))
    ax = plot.add(so.Band(), Loess(span=0.8, level=0.9)).plot(pyplot=True)._figure.axes[0]
    fits = lk.loess("hwy ~ displ", mpg, by="drv", span=0.8)
    for key, line, area in zip(mpg["drv"].unique(), ax.lines, ax.patches, strict=True):
        band = fits[key].confidence_band(line.get_xdata(), level=0.9)
        assert_allclose(line.get_ydata(), band["fit"])
        assert_allclose(area.get_xy()[:400, 1], np.r_[band["lower"], band["upper"][::-1]])


@their_deprecations
@pytest.mark.parametrize(
    ("layer", "span"), [({}, 0.75), ({"span": 0.3}, 0.3), ({"method_args": {"span": "gcv"}}, "gcv")]
)
def test_plotnine(mcycle, layer, span):
    plot = gg.ggplot(mcycle, gg.aes("times", "accel")) + gg.geom_smooth(
        method=smooth, level=0.9, **layer
    )
    assert plot.draw().axes[0].lines
    drawn = plot.layers[0].data
    band = lk.loess("accel ~ times", mcycle, span=span).confidence_band(
        drawn["x"].to_numpy(), level=0.9
    )
    assert_allclose(drawn[["y", "ymin", "ymax"]], band[["fit", "lower", "upper"]])


@their_deprecations
def test_a_tiny_group_does_not_spoil_a_layer(mpg):
    data = mpg.assign(drv=mpg["drv"].mask(mpg.index.isin([0, 2]), "tiny"))
    plot = gg.ggplot(data, gg.aes("displ", "hwy", color="drv")) + gg.geom_smooth(
        method=smooth, se=False
    )
    with pytest.warns(lk.GroupWarning):
        assert len(plot.draw().axes[0].lines) == 3
    with pytest.warns(lk.GroupWarning):
        drawn = (
            so.Plot(data, x="displ", y="hwy", color="drv").add(so.Line(), Loess()).plot(pyplot=True)
        )
    assert len(drawn._figure.axes[0].lines) == 3


@their_deprecations
def test_a_layer_takes_a_width_in_time():
    co2 = lk.datasets.load("co2").dropna()
    expected = lk.loess("co2 ~ date", co2, bandwidth="900D").fittedvalues.iloc[[0, -1]]
    theirs = so.Plot(co2, x="date", y="co2").add(so.Line(), Loess(bandwidth="900D"))
    layer = gg.geom_smooth(method=smooth, method_args={"bandwidth": "900D"})
    figures = (
        theirs.plot(pyplot=True)._figure,
        (gg.ggplot(co2, gg.aes("date", "co2")) + layer).draw(),
    )
    for figure in figures:
        assert_allclose(figure.axes[0].lines[0].get_xydata()[[0, -1], 1], expected)


@their_deprecations
def test_a_layer_refuses_a_boolean_axis(mpg):
    layer = gg.geom_smooth(method=smooth, method_args={"family": "binomial"})
    with pytest.raises(lk.LoessError, match="booleans into integers"):
        (gg.ggplot(mpg, gg.aes("displ", "hwy > 25")) + layer).draw()


HOURS = np.datetime64("2024-01-01T00") + np.arange(60)
WAVE = np.sin(np.arange(60) / 9)


@pytest.mark.parametrize(
    "hold",
    [
        lambda t: t[:, None],
        lambda t: [[v] for v in t],
        lambda t: pd.DataFrame({"t": t}),
        lambda t: pd.DataFrame({"t": t - HOURS[0], "z": np.cos(np.arange(60))}),
        lambda t: pd.DataFrame({"t": pd.DatetimeIndex(t, tz="UTC")}),
        lambda t: pl.DataFrame({"t": t}),
    ],
)
def test_the_regressor_reads_dates_in_any_unit(hold):
    model = LoessRegressor(0.5).fit(hold(HOURS.astype("M8[us]")), WAVE)
    assert_allclose(model.predict(hold(HOURS.astype("M8[ns]"))), model.results_.fittedvalues)
    assert_allclose(model.results_.fittedvalues, WAVE, atol=0.15)


def test_the_regressor_takes_a_width_in_time_and_refuses_numbers_for_dates():
    model = LoessRegressor(bandwidth="12h").fit(HOURS[:, None], WAVE)
    plain = LoessRegressor(bandwidth=12).fit(np.arange(60)[:, None], WAVE)
    assert_allclose(model.predict(HOURS[:5, None]), plain.predict(np.arange(5)[:, None]), atol=1e-9)
    with pytest.raises(lk.LoessError, match="fit was made on dates"):
        model.predict([[3.0]])


class Fixed(LoessRegressor):
    def __init__(self, span=0.5, note=""):
        super().__init__(span, degree=1)
        self.note = note


class Bare(LoessRegressor):
    def __init__(self, span=0.5):
        self.span = span


@pytest.mark.parametrize(("kind", "degree"), [(Fixed, 1), (Bare, 2)])
def test_a_subclass_may_have_other_parameters(kind, degree, cars):
    model = clone(kind()).fit(cars[["speed"]], cars["dist"])
    expected = lk.loess("dist ~ speed", cars, span=0.5, degree=degree).fittedvalues
    assert_allclose(model.predict(cars[["speed"]]), expected)


@pytest.mark.parametrize(
    "make", [LoessRegressor, Loess, lambda **given: smooth(None, None, {"method_args": given})]
)
def test_the_adapters_translate_a_peers_keyword(make):
    with pytest.raises(lk.LoessError, match="span="):
        make(frac=0.3)


def test_seaborn_statistics_compare_by_their_options():
    assert Loess(span=0.3) == Loess(span=0.3)
    assert Loess(span=0.9) != Loess(span=0.3) != Loess(span=0.3, level=0.5)


@their_deprecations
def test_seaborn_passes_over_an_unused_category(mpg):
    data = mpg.astype({"drv": "category"}).query("drv != 'f'")
    plot = so.Plot(data, x="displ", y="hwy", color="drv").add(so.Line(), Loess(span=0.9))
    ax = plot.add(so.Band(), Loess(span=0.9)).plot(pyplot=True)._figure.axes[0]
    for key, line in zip("4r", ax.lines, strict=True):
        fit = lk.loess("hwy ~ displ", data[data["drv"] == key], span=0.9)
        assert_allclose(line.get_ydata(), fit.predict(line.get_xdata()))


@their_deprecations
@pytest.mark.parametrize("column", ["speed", "dist"])
def test_seaborn_leaves_out_a_zero_on_a_log_axis(cars, column):
    cars.loc[20, column] = 0
    plot = so.Plot(cars, x="speed", y="dist").scale(x="log", y="log")
    (line,) = plot.add(so.Line(), Loess(span=0.9)).plot(pyplot=True)._figure.axes[0].lines
    fit = lk.loess("log(dist) ~ log(speed)", cars.drop(20), span=0.9)
    assert_allclose(np.log(line.get_ydata()[1:-1]), fit.predict(line.get_xdata()[1:-1]))


@their_deprecations
def test_plotnine_draws_the_full_range_of_integers_as_a_curve():
    data = pd.DataFrame({"x": np.arange(-15, 16), "y": np.arange(-15, 16) ** 2})
    layer = gg.geom_smooth(method=smooth, fullrange=True, se=False)
    x, y = (gg.ggplot(data, gg.aes("x", "y")) + layer).draw().axes[0].lines[0].get_data()
    assert len(x) == 80
    assert_allclose(y, np.square(x), atol=1e-8)


@pytest.mark.parametrize("left", ["", "~ ", "hwy ~ "])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_a_formula_puts_an_additive_model_in_a_pipeline(left, container):
    from sklearn.base import clone
    from sklearn.pipeline import make_pipeline

    cars, right = lk.datasets.load("mpg"), "lo(displ, span=0.8) + drv + I(~(cyl > 4))"
    features = container(cars.drop(columns="hwy"))
    model = clone(make_pipeline(LoessRegressor(formula=left + right))).fit(features, cars["hwy"])
    assert_allclose(model.predict(features), lk.loess(f"hwy ~ {right}", cars).predict(cars))


def test_a_regressors_formula_names_an_arrays_columns_and_leaves_y_alone():
    X = np.random.default_rng(0).random((60, 2))
    model = LoessRegressor(formula="lo(x0, span=0.9) + x1").fit(X, X @ [1, 2])
    assert model.results_.params["x1"] == pytest.approx(2)
    with pytest.raises(lk.LoessError, match="TransformedTargetRegressor"):
        LoessRegressor(formula="log(y) ~ x0").fit(X, X[:, 1])


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("displ", {}),
        ("lo(displ) + drv", {}),
        ("displ", {"by": "drv"}),
        ("displ", {"quantile": [0.3, 0.7]}),
        ("displ", {"quantile": [0.3, 0.7], "by": "year"}),
    ],
)
def test_polars_in_gives_polars_out(right, options):
    cars = lk.datasets.load("mpg")
    cars.loc[3, "displ"] = np.nan
    table = pl.from_pandas(cars)
    expected = lk.loess(f"hwy ~ {right}", cars, span=0.9, **options)
    fit = pickle.loads(pickle.dumps(lk.loess(f"hwy ~ {right}", table, span=0.9, **options)))
    assert isinstance(fit, type(expected)) and str(fit.summary()) == str(expected.summary())
    for read in (
        lambda f: f.fittedvalues,
        lambda f: f.resid,
        lambda f: f.predict(),
        lambda f: f.predict(table),
    ):
        found = read(fit)
        assert table.with_columns(found).null_count().row(0)[-1] == 1
        assert_allclose(found.to_numpy(), read(expected))
