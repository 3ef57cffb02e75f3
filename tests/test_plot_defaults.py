"""What a figure chooses to show when it is given no options."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose

import loesskit as lk
from tests.definition import sample
from tests.test_plot_data import bars, dots
from tests.test_plots import legend, parts, words


@pytest.fixture(scope="module")
def people():
    """A skewed x with one remote row, and a rare event."""
    rng, rows = np.random.default_rng(0), 1000
    data = pd.DataFrame({"x": rng.lognormal(0, 0.4, rows), "z": rng.normal(size=rows)})
    data.loc[0, "x"] = 30
    data["smoker"], data["years"] = rng.integers(0, 2, rows), rng.uniform(1, 9, rows)
    risk = 1 / (1 + np.exp(5 - np.minimum(data["x"], 3) - 2 * data["z"]))
    return data.assign(died=(rng.random(rows) < risk).astype(int), g=np.arange(rows) % 3)


@pytest.fixture(scope="module")
def risk(people):
    return lk.loess("died ~ lo(x) + z + smoker + C(g)", people, family="binomial")


def test_a_ratio_stops_where_the_data_thin_out_and_has_a_histogram(people, risk):
    ax = risk.plot(reference=1)
    x, ratio = ax.lines[0].get_data()
    assert people["x"].quantile(0.99) < x.max() < ax.get_xlim()[1] < 4
    assert_allclose(ratio, risk.contrast(x, reference=1)["fit"])
    spikes = np.array(parts(ax, LineCollection)[0].get_segments())
    assert 0.6 < spikes[spikes[:, 1, 1].argmax(), 0, 0] < 1.2
    assert not parts(risk.plot(reference=1, points=False), LineCollection)


@pytest.mark.parametrize("options", [{"reference": 1}, {}, {"bins": False}])
def test_xlim_sets_the_range(risk, options):
    ax = risk.plot(xlim=(0.5, 2), **options)
    assert ax.get_xlim() == (0.5, 2) == tuple(ax.lines[0].get_xdata()[[0, -1]])
    assert risk.plot(xlim=(None, None), **options).lines[0].get_xdata().max() == 30


def test_xlim_takes_dates_and_the_heights_follow_it():
    co2 = lk.datasets.load("co2").head(400)
    ax = lk.loess("co2 ~ date", co2, span=0.5).plot(band=False, xlim=("1960-01-01", "1961-01-01"))
    shown = co2["co2"][co2["date"].between("1960-01-01", "1961-01-01")]
    assert len(dots(ax).get_offsets()) == shown.count()
    assert np.ptp(ax.get_ylim()) < 1.2 * (shown.max() - shown.min())


@pytest.mark.parametrize("xlim", [3, (1, 2, 3), (2, 1), (50, 60), ("a", "b"), ([1], 2)])
def test_a_bad_xlim(risk, xlim):
    before = pyplot.get_fignums()
    with pytest.raises(lk.LoessError, match="xlim"):
        risk.plot(xlim=xlim)
    assert pyplot.get_fignums() == before


def test_two_groups_are_compared_where_both_have_data_enough(people):
    data = people.assign(x=people["x"].mask(people.index < 3, 30))
    ax = lk.loess("z ~ x", data, by="g", span=1).plot_difference(1, 0)
    assert ax.lines[0].get_xdata().max() < 4
    assert parts(ax, LineCollection)


def test_a_cox_model_is_drawn_against_its_median(people):
    fit = lk.loess("Surv(years, died) ~ lo(x) + lo(z)", people, span=1)
    for ax, name in zip(fit.plot(), "xz"):
        assert ax.get_yscale() == "log"
        assert ax.get_ylabel().startswith(f"Hazard ratio\n(against {name} = ")
        assert np.interp(people[name].median(), *ax.lines[0].get_data()) == pytest.approx(1, 0.01)


def test_means_replace_a_scatter_that_dwarfs_the_curve():
    hour = np.arange(2400) % 24
    data = pd.DataFrame({"x": hour, "y": hour + np.random.default_rng(0).exponential(60, 2400)})
    fit = lk.loess("y ~ x", data, span=1)
    assert_allclose(dots(fit.plot()).get_offsets(), data.groupby("x").mean().reset_index())
    assert np.ptp(fit.plot().get_ylim()) < 80
    # A mean says nothing of a median, nor of where a new row may fall.
    median = lk.loess("y ~ x", data, span=1, quantile=0.5)
    for ax in (fit.plot(bins=False), fit.plot(prediction=True), median.plot(band=False)):
        assert len(dots(ax).get_offsets()) == 2400


def test_events_in_person_time_are_binned_as_rates(people):
    ax = lk.loess("died ~ z", people, family="poisson", exposure="years", span=1).plot()
    assert 4 <= len(dots(ax).get_offsets()) <= 20
    assert bars(ax).min() >= 0


def test_an_adjusted_risk_has_bars_between_0_and_1(risk):
    assert 0 <= bars(risk.plot()).min() < bars(risk.plot()).max() <= 1


@pytest.mark.parametrize(("groups", "colours"), [(16, 16), (30, 1)])
def test_many_groups_are_bare_curves(groups, colours):
    fits = lk.loess("y ~ x", sample(480).assign(g=np.arange(480) % groups), by="g", span=1)
    ax = fits.plot()
    assert (len(ax.lines), len(ax.collections)) == (groups, 0)
    assert len({to_hex(line.get_color()) for line in ax.lines}) == colours
    if colours > 1:
        ax.figure.draw_without_rendering()
        assert ax.get_legend().get_window_extent().x0 >= ax.bbox.x1
        asked = fits.plot(points=True, band=True)
        assert len(parts(asked, PathCollection)) == len(parts(asked, PolyCollection)) == groups


def test_a_large_surface_shows_through_its_points():
    marks = dots(lk.loess("y ~ x + x1", sample(20_000, predictors=2), span=0.5).plot())
    assert len(marks.get_offsets()) < 4000
    assert marks.get_sizes().max() < 3


@pytest.mark.parametrize("right", ["lon + lat", "lat + lon", "easting + northing"])
def test_a_map_is_true_to_shape_and_its_points_have_their_values(right):
    data = sample(predictors=2).eval("lon = x\nlat = 55 + x1\neasting = x\nnorthing = x1")
    ax = lk.loess(f"y ~ {right}", data, span=0.7).plot()
    assert ax.get_xlabel() in ("lon", "easting")
    assert ax.get_aspect() == pytest.approx(2 if "lat" in right else 1, rel=0.05)
    order = np.argsort(dots(ax).get_offsets()[:, 0])
    assert_allclose(dots(ax).get_array()[order], data.sort_values("x")["y"])
    assert dots(ax).norm is ax.collections[0].norm


@pytest.mark.parametrize("right", ["x", "lo(x) + x1"])
def test_centiles_have_one_hue_and_names_that_stay_apart(right):
    data = sample(300, predictors=2)
    ax = lk.loess(f"y ~ {right}", data, quantile=[0.03, 0.48, 0.5, 0.975], span=0.6).plot()
    assert [text.get_text() for text in ax.texts] == ["P97.5", "P50", "P48", "P3"]
    assert len({line.get_color() for line in ax.lines}) == 1
    assert_allclose([text.xy for text in ax.texts], [line.get_xydata()[-1] for line in ax.lines])
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(above.y0 > below.y1 - 1 for above, below in pairwise(boxes))
    assert max(box.x1 for box in boxes) < ax.bbox.x1
    ax.legend()
    assert legend(ax) == ["P97.5", "P50", "P48", "P3"]


def test_a_column_of_0_and_1_is_drawn_as_two_levels(risk):
    (ax,) = risk.plot_effects("smoker")
    assert [text.get_text() for text in ax.get_xticklabels()] == ["0", "1"]
    assert ax.lines[0].get_linestyle() == "None"
    assert_allclose(ax.lines[0].get_ydata(), [0, risk.params["smoker"]])
    assert_allclose(bars(ax)[1], risk.conf_int().loc["smoker"], rtol=1e-6)


def test_many_levels_are_sorted_and_leave_room_for_the_panel():
    data = sample(400).assign(g=[f"The Republic of Number {k % 40}" for k in range(400)])
    fit = lk.loess("y ~ lo(x) + g", data, span=0.5)
    ax = fit.plot_effects()[1]
    assert_allclose(ax.lines[0].get_xdata(), np.sort(fit.effect("g")["fit"])[::-1])
    ax.figure.draw_without_rendering()
    assert ax.get_position().width > 0.2
    boxes = [text.get_window_extent() for text in ax.get_yticklabels()]
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))
    assert len({text.get_text() for text in ax.get_yticklabels()}) == len(boxes)


def test_labels_have_two_lines_and_no_code(risk):
    assert risk.plot().get_ylabel() == "died\nadjusted: averaged over g, z and smoker"
    label = risk.plot(reference=1).get_ylabel()
    assert label == "Odds ratio of died (against x = 1)\nadjusted for g, z and smoker"
    data = sample(predictors=5).rename(columns=lambda name: name.replace("x", "measurement"))
    linear = " + ".join(data.filter(regex=r"\d"))
    label = lk.loess(f"y ~ lo(measurement) + {linear}", data, span=1).plot().get_ylabel()
    assert label == "y\nadjusted: averaged over measurement1 and 3 more"


@pytest.mark.parametrize("log", ["log1p({})", "np.log({} + 1)"])
def test_a_shifted_logarithm_gets_a_log_axis_with_zero(log):
    x = np.expm1(np.linspace(0, 7, 60))
    fit = lk.loess(f"{log.format('y')} ~ {log.format('x')}", {"x": x, "y": 2 * x + x % 3}, span=1)
    ax = fit.plot()
    assert {"x", "y", "0", "10", "100", "1,000"} <= set(words(ax))
    for axis in (ax.xaxis, ax.yaxis):
        assert_allclose(axis.get_transform().transform(x), np.log1p(x))
    along, height = ax.lines[0].get_data()
    assert_allclose(height, np.expm1(fit.predict(along)))


@pytest.mark.parametrize("rows", [range(40), [0, 1, 3, *range(5, 40)]])
def test_on_pandas_axis_of_durations(rows):
    times = pd.timedelta_range("1h", periods=40, freq="20min", name="t")
    series = pd.Series(np.sin(np.arange(40) / 5), times, name="y").iloc[rows]
    ax = lk.loess("y ~ t", series.reset_index(), span=0.5).plot(series.plot())
    theirs, ours = (line.get_xydata() for line in ax.lines)
    assert_allclose(dots(ax).get_offsets(), theirs, atol=1e-9)
    assert_allclose(ours[[0, -1], 0], theirs[[0, -1], 0], atol=1e-9)


def test_many_responses_get_a_panel_each():
    x = np.arange(30.0)
    fits = lk.smooth(x, pd.DataFrame({f"y{k}": np.sin(x / (k + 2)) for k in range(14)}), span=0.5)
    axes = fits.plot(band=False)
    assert [ax.get_ylabel() for ax in axes] == list(fits)[:12]
    assert axes[0].figure.get_suptitle() == "The first 12 of 14 responses"
    (ax,) = fits.plot(responses=["y13"])
    assert_allclose(ax.lines[0].get_ydata(), fits["y13"].confidence_band()["fit"])


def test_whole_numbers_get_whole_ticks():
    data = sample(200).assign(x=2000 + np.arange(200) % 19)
    assert not (lk.loess("y ~ x", data, span=1).plot().get_xticks() % 1).any()


def test_a_misspelt_option_is_named(risk):
    with pytest.raises(lk.LoessError, match="Did you mean 'simultaneous'"):
        risk.plot(simultanous=True)


def test_a_wide_scatter_does_not_flatten_a_median():
    data = sample(600)
    data["y"] += np.random.default_rng(0).standard_cauchy(600)
    ax = lk.loess("y ~ x", data, quantile=0.5, span=0.5).plot(band=False)
    low, high = ax.get_ylim()
    assert high - low < 0.2 * np.ptp(data["y"])
    assert data["y"].between(low, high).mean() >= 0.9


def test_a_reference_in_a_thin_tail_stays_in_view(risk):
    assert risk.plot(reference=30).lines[0].get_xydata()[-1] == pytest.approx([30, 1])


def test_long_numbers_do_not_run_together():
    data = sample().assign(x=lambda d: 4000 * d["x"])
    ax = lk.loess("y ~ x", data, span=1).plot(pyplot.subplots(figsize=(4, 3))[1])
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.get_xticklabels()]
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))


@pytest.mark.parametrize("smooth", ["lo(x, by=g) + g", "lo(x, breaks=[5])"])
def test_a_linear_terms_panel_owes_nothing_to_the_smooths_levels_or_breaks(smooth):
    data = sample(predictors=2).assign(g=["a", "b"] * 60)
    fit = lk.loess(f"y ~ {smooth} + x1", data, span=1)
    (ax,) = fit.plot_effects("x1")
    assert len(ax.lines) == 1
    assert_allclose(ax.lines[0].get_xydata(), fit.effect("x1")[["x1", "fit"]])
    assert len(dots(ax).get_offsets()) == 120


def test_a_curve_in_log1p_is_drawn_finely_near_zero():
    rng = np.random.default_rng(0)
    x = np.r_[np.zeros(100), rng.uniform(20, 2000, 100)]
    ax = lk.loess("y ~ log1p(x)", {"x": x, "y": np.log1p(x) + rng.normal(size=200)}).plot()
    assert np.diff(np.log1p(ax.lines[0].get_xdata())).max() < 0.1


def test_a_new_figure_grows_to_name_thirty_levels(people):
    fit = lk.loess("z ~ lo(years) + site", people.assign(site=[f"s{k % 30}" for k in people.index]))
    assert len(fit.plot_effects()[1].get_yticklabels()) == 30


def test_a_legend_keeps_clear_of_the_histogram():
    people = lk.datasets.load("lung")
    ax = lk.loess("Surv(time, status) ~ age", people, by="sex").plot()
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().transformed(ax.transAxes.inverted()).y0 > 0.08


def test_an_interrupted_series_is_labelled_without_its_options():
    formula = "drivers ~ lo(date, breaks=['1983-02-01']) + lo(date, period='1Y')"
    fit = lk.loess(formula, lk.datasets.load("seatbelts"))
    labels = [ax.get_ylabel() for ax in fit.plot_components()]
    assert labels == ["drivers", "lo(date)", "lo(date,\nperiod='1Y')", "remainder"]
    assert fit.plot(term="lo(date)").get_ylabel().endswith("averaged over the cycle of date")


def test_a_factor_in_a_series_is_drawn_as_points():
    roads = lk.datasets.load("seatbelts").assign(month=lambda data: data["date"].dt.month)
    _, trend, month, _ = lk.loess("drivers ~ lo(date) + C(month)", roads).plot_components()
    assert trend.lines
    assert not month.lines
    assert len(month.collections[0].get_offsets()) == len(roads)


def test_the_drift_of_each_level_is_named():
    fit = lk.loess("Surv(time, status) ~ lo(age, by=C(sex))", lk.datasets.load("lung"))
    assert [ax.get_ylabel()[-3:] for ax in fit.plot_diagnostics().axes[:2]] == ["[1]", "[2]"]


def test_a_rating_is_told_from_a_count_whatever_the_order_of_the_rows():
    rng = np.random.default_rng(0)
    x = rng.random(12_000)
    counts = pd.DataFrame({"x": x, "y": rng.poisson(30 * x**4)}).sort_values("y")
    assert len(dots(lk.loess("y ~ x", counts).plot()).get_offsets()) == 12_000
    ratings = counts.assign(y=counts["y"].clip(upper=4))
    assert len(dots(lk.loess("y ~ x", ratings).plot()).get_offsets()) <= 40
