"""Features that were built apart work together."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import loesskit as lk
from loesskit.integrations.layer import check_options, smooth_layer
from loesskit.integrations.plotnine import smooth as plotnine_smooth
from loesskit.integrations.sklearn import LoessRegressor

NUMBERS = ["fit", "se", "lower", "upper"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 10, (2, 120))
    y = np.sin(x) + 0.2 * z + rng.normal(0, 0.3, 120)
    when = pd.Timestamp("2020-06-01", tz="US/Eastern") + pd.to_timedelta(y, unit="D").round("s")
    labels = {"g": np.tile(["a", "b"], 60), "id": np.arange(120) // 6}
    return pd.DataFrame({"x": x, "z": z, "y": y, "when": when, **labels})


@pytest.fixture(scope="module")
def additive_groups(data):
    return lk.loess("y ~ lo(x) + lo(z)", data, by="g")


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ lo(x) + z", "y ~ lo(x) + lo(z)"])
def test_a_grouped_contrast_is_each_groups_own(data, formula):
    fits = lk.loess(formula, data, by="g")
    own = fits["b"].contrast([2, 4], reference={"x": 3})[NUMBERS]
    assert_allclose(fits.contrast([2, 4], reference={"x": 3}).query("g == 'b'")[NUMBERS], own)
    assert_allclose(fits.contrast({"x": [2, 4], "g": ["b", "b"]}, reference={"x": 3})[NUMBERS], own)


@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
def test_groups_take_a_term(data, additive_groups):
    own = additive_groups.confidence_band([2], term="z")[NUMBERS][1:]
    assert_allclose(own["fit"], additive_groups["b"].predict(data.assign(z=2)).mean(), rtol=1e-4)
    assert_allclose(additive_groups.confidence_band({"z": [2], "g": ["b"]}, term="z")[NUMBERS], own)
    assert additive_groups.plot(term="z").get_xlabel() == "z"


def test_collections_point_to_their_members(data, additive_groups):
    for fits, name, where in [
        (additive_groups, "plot_effects", r"fit\['a'\].plot_effects"),
        (lk.smooth(data["x"], data[["y", "z"]]), "plot_local", r"fit\['y'\].plot_local"),
        (lk.loess("y ~ x", data, quantile=[0.1, 0.9]), "tests", r"fit\[0.1\].tests"),
    ]:
        with pytest.raises(AttributeError, match=where):
            getattr(pickle.loads(pickle.dumps(fits)), name)
        assert not hasattr(fits, "nonsense")


def test_plain_groups_say_why_they_have_no_terms(data):
    fits = lk.loess("y ~ x", data, by="g")
    assert not hasattr(fits, "params")
    for call in (fits.conf_int, lambda: fits.params):
        with pytest.raises(lk.LoessError, match="several terms"):
            call()


def test_an_additive_fit_counts_its_clusters(data):
    fit = lk.loess("y ~ lo(x) + z", data, cluster="id", weights="z", weight_type="sampling")
    assert (fit.n_clusters, fit.weight_type) == (20, "sampling")


def test_a_constant_response_gives_no_evidence(data):
    flat = data.assign(y=1.0)
    assert lk.loess("y ~ x", flat, by="g", cluster="id").test()["pvalue"].tolist() == [1]
    assert lk.loess("y ~ lo(x) + z", flat).pvalues["z"] == 1
    assert lk.loess("y ~ x", flat, family="binomial").tests["pvalue"].min(skipna=False) > 0.8


def test_polars_results_keep_each_columns_type(data):
    when = pl.Series(data["when"].dt.tz_convert(None).to_numpy("M8[us]"))
    table = pl.DataFrame({"y": data["y"].to_numpy(), "when": when.dt.convert_time_zone("EST5EDT")})
    fitted = lk.smooth(pl.Series("x", data["x"].to_numpy()), table, span=0.5).fittedvalues
    assert fitted["y"].dtype == pl.Float64 and fitted["when"].dtype.time_zone == "EST5EDT"
    days = (fitted["when"].dt.epoch("s") - pd.Timestamp("2020-06-01 04:00Z").timestamp()) / 86400
    assert_allclose(days.to_numpy(), fitted["y"].to_numpy(), atol=1e-4)


def test_a_regressor_takes_a_zoned_response(data):
    predicted = LoessRegressor(span=0.5).fit(data[["x"]], data["when"]).predict(data[["x"]])
    assert list(predicted) == list(lk.loess("when ~ x", data, span=0.5).predict(data))


def test_layers_refuse_what_they_cannot_match_to_rows(data):
    with pytest.raises(lk.LoessError, match="groups from the plot"):
        check_options({"by": "g"})
    with pytest.raises(lk.LoessError, match="plot's own variables"):
        smooth_layer(data[["x", "y"]], np.arange(3.0), {"cluster": "id"}, None)
    with pytest.raises(lk.LoessError, match=r"aes\(cluster="):
        plotnine_smooth(data, np.arange(3.0), {"method_args": {"cluster": data["id"]}})


def test_a_plot_names_the_option_that_was_meant(data):
    with pytest.raises(lk.LoessError, match="Did you mean 'color'"):
        lk.loess("y ~ x", data).plot(colour="red")


def test_an_option_for_one_predictor_belongs_in_its_smooth(data):
    with pytest.raises(lk.LoessError, match=r"lo\(z, ..., parametric='z'\)"):
        lk.loess("y ~ lo(x, z) + lo(id)", data, parametric="z")


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ lo(x) + z"])
@pytest.mark.parametrize(("way", "sign"), [("increasing", 1), ("decreasing", -1)])
@pytest.mark.parametrize("simultaneous", [False, True])
def test_a_monotone_contrast_has_monotone_limits(data, formula, way, sign, simultaneous):
    fit = lk.loess(formula, data.assign(y=sign * (data["y"] + data["x"] / 3)), monotone=way)
    band = fit.contrast(reference=4, simultaneous=simultaneous)
    lines = band[["lower", "fit", "upper"]].to_numpy()
    assert (sign * np.diff(lines, axis=0) > -1e-9).all() and (np.diff(lines, axis=1) >= 0).all()
    assert not lines[band["x"] == 4].any() and np.ptp(lines[-1]) > 0.3


def test_methods_text_tells_of_each_smooth_and_of_many_responses(data):
    fit = lk.loess("y ~ lo(x, kernel='gaussian') + lo(z, monotone='increasing')", data)
    text = fit.summary().methods_text()
    assert "(Gaussian kernel)" in text and "(tricube kernel; made increasing" in text
    text = lk.smooth(data["x"], data[["y", "z"]], cluster=data["id"]).summary().methods_text()
    assert text.startswith("Each of 2 responses") and "clustered" in text


def test_new_rows_may_be_one_point_or_none(data):
    fits = lk.loess("y ~ lo(x) + z", data, by="g")
    point = {"x": 2, "z": 3}
    assert_allclose(fits.predict(point | {"g": "b"}), fits["b"].predict(point))
    assert_allclose(fits["b"].effect("z", {"z": 3}), fits["b"].effect("z", [3]))
    assert fits.confidence_band(data[:0]).empty and fits.contrast(data[:0], reference=2).empty
    assert fits.contrast({"x": [2], "g": [None]}, reference=1)["fit"].isna().all()


def test_grouped_contours_take_a_colour_map(data):
    panels = lk.loess("y ~ x + z", data, by="g", span=0.9).plot(cmap="magma")
    assert panels.flat[0].collections[0].get_cmap().name == "magma"


def test_effects_fit_in_an_inset(additive_groups):
    host = Figure().add_subplot().inset_axes((0.1, 0.1, 0.8, 0.8))
    panels = additive_groups["a"].plot_effects(ax=host)
    assert [ax.get_xlabel() for ax in panels] == ["x", "z"] and host.child_axes == list(panels)


@pytest.mark.parametrize(
    ("formula", "quantile", "name", "advice"),
    [
        ("y ~ x", 0.5, "centile", "list of quantiles"),
        ("y ~ lo(x) + z", None, "zscore", "list of quantiles"),
        ("y ~ x", None, "ratio", "by="),
        ("y ~ x", [0.1, 0.9], "difference", "by="),
        ("y ~ lo(x, by=g)", [0.1, 0.9], "difference", r"fit\[0.1\].difference"),
        ("y ~ x", None, "survival", "Surv"),
        ("y ~ x", None, "params", "several terms"),
    ],
)
def test_a_method_of_other_results_says_what_it_needs(data, formula, quantile, name, advice):
    fit = lk.loess(formula, data, quantile=quantile)
    assert not hasattr(fit, name)
    with pytest.raises(lk.LoessError, match=advice):
        getattr(fit, name)
