"""The adapters, through the real scikit-learn, seaborn and plotnine."""

import numpy as np
import plotnine as gg
import pytest
import seaborn.objects as so
from numpy.testing import assert_allclose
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
