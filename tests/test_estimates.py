"""Every interval comes from one kind of estimate: its algebra, its laws and its calibration."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import loesskit as lk
from loesskit.additive.columns import root
from loesskit.inference import estimate
from loesskit.inference.estimate import Estimate, Part, Source
from tests.test_additive import sample

LIMITS = ["fit", "lower", "upper"]


def made_of(kernels, bias, source):
    values = kernels.sum(axis=1)
    return Estimate(values, values, lambda which: [Part(source, kernels[which], bias[which])])


def white(df, clusters=None):
    return Source(lambda kernels: (kernels, np.full(len(kernels), df)), clusters)


def width(band):
    return (band["upper"] - band["lower"]).to_numpy()


def test_errors_of_one_fit_cancel_and_those_of_two_add_up():
    a, b, bias = np.random.default_rng(0).normal(size=(3, 4, 6))
    source, norms = white(10.0), lambda rows: np.linalg.norm(rows, axis=1)
    within = (made_of(a, bias, source) - made_of(b, bias, source).times(0.5)).errors()
    assert_allclose(within, [norms(a - b / 2), [10] * 4, norms(bias) / 2])
    between = (made_of(a, bias, source) - made_of(b, bias, white(5.0))).errors()
    first, second = norms(a) ** 2, norms(b) ** 2
    welch = (first + second) ** 2 / (first**2 / 10 + second**2 / 5)
    assert_allclose(between, [np.sqrt(first + second), welch, 2**0.5 * norms(bias)])
    paired = [made_of(rows, bias, white(9.0, np.arange(6))) for rows in (a, b)]
    assert_allclose((paired[0] - paired[1]).errors().se, norms(a - b))


def test_a_path_round_a_half_circle_has_the_length_pi():
    angles = np.linspace(0, np.pi, 1200)
    rows = np.column_stack([np.cos(angles), np.sin(angles)]) * (1 + angles[:, None])
    assert made_of(rows, rows[:, :0], white(5.0)).path_length() == pytest.approx(np.pi)


def test_interpolated_errors_are_those_at_each_point(monkeypatch):
    fit, x = lk.loess("y ~ a", sample()), np.random.default_rng(0).uniform(0.01, 0.99, 3000)
    exact = fit.confidence_band(x)
    monkeypatch.setattr(estimate, "MOST_PLACES", 1000)
    assert_allclose(fit.confidence_band(x), exact, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ lo(a) + z"])
@pytest.mark.parametrize("options", [{}, {"span": 0.6}, {"cluster": "id"}, {"weights": "w"}])
def test_a_contrast_is_as_sure_as_its_ends_and_the_same_both_ways(formula, options):
    fit, x = lk.loess(formula, sample(), **options), np.linspace(0.02, 0.98, 200)
    ends, contrast = width(fit.confidence_band(x)), fit.contrast(x, reference=x[70])
    assert np.all(width(contrast) <= 1.02 * (ends + ends[70]))
    back = fit.contrast([x[70]], reference=x[150])[["fit", "upper", "lower"]]
    assert_allclose(contrast[LIMITS].iloc[[150]], -back)
    assert np.abs(np.diff(np.log(ends), 2)).max() < 0.03


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ lo(a) + z"])
@pytest.mark.parametrize("options", [{}, {"cluster": "id"}])
def test_results_can_be_pickled_after_a_band(formula, options):
    fit = lk.loess(formula, sample(), **options)
    band = fit.confidence_band()
    assert_allclose(pickle.loads(pickle.dumps(fit)).confidence_band(), band)


def calibration(formula, draw, runs):
    """For the curve, a contrast and the slope: the root mean square of the errors, each over the
    standard deviation that its interval implies. It is 1 for a band of just the right width, and
    a slope's is wider than that.
    """
    x, ratios = np.linspace(0.04, 0.96, 24), []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        a, z, phase = rng.random(400), rng.normal(size=400), rng.uniform(0, 6)

        def truth(x, phase=phase):
            return np.sin(7 * x + phase) + np.exp(-np.square((x - 0.5) / 0.08))

        data = pd.DataFrame({"a": a, "z": z - z.mean(), "y": truth(a) + draw(rng, a)})
        fit = lk.loess(formula, data)
        for band, true in (
            (fit.confidence_band(x), truth(x)),
            (fit.contrast(x, reference=0.3), truth(x) - truth(0.3)),
            (fit.confidence_band(x, derivative=1), (truth(x + 1e-6) - truth(x)) / 1e-6),
        ):
            ratios.append((band["fit"] - true) / width(band) * 2 * stats.norm.ppf(0.975))
    return np.sqrt(np.mean(np.square(np.reshape(ratios, (runs, 3, -1))), axis=(0, 2)))


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ lo(a) + z"])
def test_bands_are_not_a_fifth_too_wide_or_too_narrow(formula):
    found = calibration(formula, lambda rng, a: rng.normal(0, 0.2 + 0.4 * a), 60)
    assert_allclose(found, [0.98, 0.92, 0.82], rtol=0.11)


def test_a_few_events_give_a_band_that_says_so():
    for seed in range(8):
        rng, y = np.random.default_rng(seed), np.zeros(1000)
        y[rng.choice(1000, 5)] = rng.integers(1, 4, 5)
        band = lk.loess(
            "y ~ x", {"x": rng.random(1000), "y": y}, family="poisson"
        ).confidence_band()
        assert band["upper"].between(y.mean() / 3, 1).all()


def test_an_idle_covariate_leaves_the_band_of_unequal_noise(mcycle):
    x, ratios = [3, 6, 10, 20, 30, 50], []
    plain = width(lk.loess("accel ~ times", mcycle).confidence_band(x))
    for seed in range(20):
        data = mcycle.assign(z=np.random.default_rng(seed).normal(size=133))
        adjusted = lk.loess("accel ~ lo(times) + z", data)
        ratios.append(width(adjusted.confidence_band(x)) / plain)
        assert "unequal variance" in adjusted.noise[0]
    first, *others = np.median(ratios, axis=0)
    assert_allclose(others, 1, atol=0.25)
    # The coefficient's own error is as large as the noise of the first few rows.
    assert 1 < first < 2.5


def test_a_monotone_fit_has_monotone_limits_at_whole_rows():
    data = sample()
    fit = lk.loess("y ~ lo(a, monotone='decreasing') + lo(b) + z", data)
    band = fit.confidence_band({"a": np.linspace(0.01, 0.99, 80), "b": [0.3] * 80, "z": [2] * 80})
    assert band[LIMITS].diff().max(axis=None) < 1e-12
    assert np.all(width(band) > 2 * 1.9 * band["se"] * 0.8)


@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
def test_the_band_holds_a_season_that_was_never_seen():
    held, winter = [], np.arange(290, 460, 10)
    for seed in range(30):
        rng = np.random.default_rng(seed)
        day = np.append(rng.uniform(100, 280, 300), winter)
        true = -10 * np.cos(2 * np.pi * (day - 15) / 365)
        data = {"day": day[:300], "y": rng.normal(true[:300], 2)}
        band = lk.loess("y ~ day", data, period=365).confidence_band(winter)
        held.append((band["lower"] < true[300:]) & (true[300:] < band["upper"]))
    assert np.mean(held) > 0.93
    # The worst day covers about 0.8, and 30 seeds measure that to within 0.15.
    assert np.mean(held, axis=0).min() > 0.65


@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
def test_a_band_has_no_spike_in_the_middle_of_a_gap():
    x = np.r_[np.linspace(1.5, 4, 29), 5.25, 5.35, 5.4]
    y = 45 - 10 * x + 0.7 * x**2 + np.random.default_rng(0).normal(0, 2.5, 32)
    fit = lk.loess("y ~ x", pd.DataFrame({"x": x, "y": y}))
    band = fit.confidence_band(np.linspace(4, 5.25, 26))
    width = (band["upper"] - band["lower"]).to_numpy()
    assert np.abs(np.diff(width, 2)).max() < 0.06 * width.mean()


def test_a_tiny_risk_that_rests_on_many_events_has_a_band_around_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 4000)
    data = pd.DataFrame({"x": x, "y": rng.random(4000) < 1 / (1 + np.exp(12 - 14 * x))})
    band = lk.loess("y ~ x", data, family="binomial").confidence_band([0.1, 0.15, 0.2])
    assert band["upper"].is_monotonic_increasing
    assert (band["lower"] < 0.9 * band["fit"]).all()


@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
@pytest.mark.parametrize(("curve", "widest"), [(lambda x: x, 0.5), (lambda x: np.sin(9 * x), 2)])
def test_the_middle_of_a_wide_gap_has_a_band_that_suits_the_curve_beside_it(curve, widest):
    held, widths, gap = [], [], np.linspace(0.55, 0.72, 8)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = np.r_[rng.uniform(0, 0.45, 250), rng.uniform(0.85, 1, 50)]
        band = lk.loess("y ~ x", {"x": x, "y": rng.normal(curve(x), 0.05)}).confidence_band(gap)
        held.append((band["lower"] < curve(gap)) & (curve(gap) < band["upper"]))
        widths.append((band["upper"] - band["lower"]).max() / np.ptp(curve(x)))
    assert np.mean(held) > 0.9 and max(widths) < widest


@pytest.mark.parametrize("options", [{}, {"span": 0.5}, {"family": "gamma"}, {"weights": "speed"}])
def test_one_smooth_has_an_effect_which_is_its_component(options):
    cars = lk.datasets.load("cars")
    fit = lk.loess("dist ~ speed", cars, **options)
    part = fit.components().iloc[:, 1]
    assert_allclose(fit.effect("speed", cars)["fit"], part, atol=1e-9)
    assert_allclose(fit.effect(derivative=1), fit.confidence_band(derivative=1))
    (ax,) = fit.plot_effects()
    x, y = ax.lines[0].get_data()
    assert_allclose(y, fit.effect(newdata=x)["fit"], atol=1e-9)


def test_the_effect_of_a_straight_line_has_the_error_of_its_slope():
    cars = lk.datasets.load("cars")
    fit = lk.loess("dist ~ speed", cars, degree=1, span=1e12)
    line, x = stats.linregress(cars["speed"], cars["dist"]), np.array([5, 12, 24])
    found, gap = fit.effect(newdata=x, method="classical"), x - cars["speed"].mean()
    assert_allclose(found["fit"], line.slope * gap)
    assert_allclose(found["se"], line.stderr * np.abs(gap), rtol=1e-6)


def test_every_collection_stacks_effects_and_coefficients():
    mpg = lk.datasets.load("mpg")
    groups = lk.loess("hwy ~ displ", mpg, by="year")
    quantiles = lk.loess("hwy ~ lo(displ) + drv", mpg, quantile=[0.8, 0.2])
    many = lk.smooth(mpg["displ"], mpg[["cty", "hwy"]])
    for fits in (groups, quantiles, many):
        each = [fit.effect("displ", [2, 4])[LIMITS] for fit in fits.values()]
        assert_allclose(fits.effect("displ", [2, 4])[LIMITS], pd.concat(each))
    assert list(quantiles.params.index) == [0.8, 0.2]
    assert_allclose(quantiles.tvalues, [fit.tvalues for fit in quantiles.values()])
    assert_allclose(quantiles.conf_int(0.1).loc[0.2], quantiles[0.2].conf_int(0.1))


def test_a_surfaces_slopes_allow_for_the_bias_of_its_local_polynomials():
    held = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.random((2000, 2)), columns=["a", "b"])
        data["y"] = 2 * np.sin(6 * data["a"]) * np.cos(5 * data["b"]) + rng.normal(0, 0.5, 2000)
        at = data[:100]
        band = lk.loess("y ~ a + b", data).confidence_band(at, derivative={"a": 1})
        true = 12 * np.cos(6 * at["a"]) * np.cos(5 * at["b"])
        held.append(true.between(band["lower"], band["upper"]).mean())
    assert np.mean(held) > 0.93


@pytest.mark.parametrize("term", ["displ", "drv", "cty"])
def test_an_effect_at_no_rows_is_empty(term):
    mpg = lk.datasets.load("mpg")
    fit = lk.loess("hwy ~ lo(displ) + drv + cty", mpg)
    assert fit.effect(term, mpg.head(0)).shape == (0, fit.effect(term).shape[1])


def test_naming_the_index_of_a_result_leaves_the_data_and_the_fit_alone():
    mpg = lk.datasets.load("mpg")
    fit = lk.loess("hwy ~ lo(displ) + cty", mpg)
    for found in (fit.predict(mpg), fit.confidence_band(mpg), fit.conf_int()):
        found.index.name = "renamed"
    assert mpg.index.name is None
    assert fit.conf_int().index.name is None


@pytest.mark.parametrize("last", [-0.01, 0, 1e-200])
def test_a_variance_that_subtraction_has_used_up_leaves_the_others_their_size(last):
    covariance = np.array([[4, 1, 0.02], [1, 9, 0.01], [0.02, 0.01, last]])
    loadings = root(covariance)
    assert_allclose(np.square(loadings).sum(axis=1)[:2], [4, 9], rtol=0.7)
    assert_allclose(root(covariance[:2, :2]) @ root(covariance[:2, :2]).T, covariance[:2, :2])


@pytest.mark.parametrize("options", [{}, {"quantile": 0.9}])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ lo(x) + u"])
def test_weights_that_depend_on_y_are_not_taken_for_a_curve_or_a_series(formula, options):
    fits = []
    for seed in range(15):
        x, u, z, other = np.random.default_rng(seed).normal(size=(4, 1000))
        data = {"x": x, "u": u, "y": np.exp(z / 2), "w": np.exp(0.7 * z + other)}
        fits.append(lk.loess(formula, data, weights="w", **options))
    assert np.median([fit.edf for fit in fits]) < 5
    # One row with several per cent of the weight can still tilt the curve enough to pass for one.
    assert np.mean(["serial" in str(fit.noise) for fit in fits]) < 1 / 3


@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
@pytest.mark.parametrize("term", ["lo(a{})", "lo(a, by=z{})"])
def test_a_related_covariate_leaves_a_monotone_band_as_narrow_as_an_ordinary_one(term):
    a, u, error, z = np.random.default_rng(0).normal(size=(4, 400))
    data = pd.DataFrame({"a": a, "b": a + u / 8, "z": 2 + z / 4, "y": 3 * a + error})
    held, free = (
        lk.loess(f"y ~ {term.format(option)} + lo(b)", data)
        for option in (", monotone='increasing'", "")
    )
    ratios = width(held.confidence_band(data)) / width(free.confidence_band(data))
    assert 0.9 < np.median(ratios) < 1.3
    rows = data.iloc[[0] * 200].assign(a=np.linspace(-4, 4, 200)).reset_index(drop=True)
    rows.loc[7, "a"], rows.loc[9, "b"] = np.nan, np.nan
    band = held.confidence_band(rows)[LIMITS]
    assert list(band.index[band.isna().any(axis=1)]) == [7, 9]
    assert band.dropna().diff().min(axis=None) > -1e-12


def test_a_surface_is_known_at_its_remotest_rows():
    rng = np.random.default_rng(0)
    a, b = np.exp(rng.normal(size=(2, 2000)))
    data = pd.DataFrame({"a": a, "b": b, "y": rng.normal(a + b, 0.3)})
    rows = data.iloc[np.argsort(a + b)[-5:]]
    band = lk.loess("y ~ a + b", data).confidence_band(rows)
    assert width(band).max() < 2
    assert (rows["a"] + rows["b"]).between(band["lower"], band["upper"]).all()
