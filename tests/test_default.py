"""The automatic window: exact at every row, free of units, and tame on awkward scatterplots."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import loesskit as lk
from loesskit.engine.ladder import dense_kernels, smooth_ladder
from loesskit.engine.smoother import Smoother
from tests.definition import KERNELS, SHAPES, sample


def noisy(x, curve, sd=0.3, seed=0):
    return pd.DataFrame({"x": x, "y": curve(x) + np.random.default_rng(seed).normal(0, sd, len(x))})


def uniform(rows, seed=0):
    return np.random.default_rng([seed, 1]).random(rows)


def peak(x):
    return np.sin(4 * x - 2) + 2 * np.exp(-250 * (x - 0.5) ** 2)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("predictors", [1, 2])
def test_the_ladder_is_the_plain_smoother(kernel, predictors):
    data = sample(200, predictors=predictors).drop(columns="w")
    choice = lk.loess("y ~ .", data, kernel=kernel)._analysis.fit.pilot.choice
    sites, pooled = choice.binning.sites, choice.fits.pooled
    totals = pooled.site_totals[None]
    for term in ((), (0,)):
        found = smooth_ladder(sites, pooled.weights, choice.fits.models, totals, [term]).values[
            0, 0
        ]
        for values, model in zip(found, choice.fits.models, strict=True):
            plain = Smoother(sites, pooled.weights, model).smooth(totals, sites.points, term)
            assert_allclose(values, plain.values[0], atol=1e-7)


def test_the_window_narrows_at_a_peak_and_beats_every_single_span():
    ours, single = 0.0, dict.fromkeys([0.1, 0.15, 0.2, 0.3, 0.45], 0.0)
    for seed in range(12):
        data = noisy(uniform(600, seed), peak, seed=seed)
        fit = lk.loess("y ~ x", data)
        ours += np.mean((fit.fittedvalues - peak(data["x"])) ** 2)
        for span in single:
            fixed = lk.loess("y ~ x", data, span=span)
            single[span] += np.mean((fixed.fittedvalues - peak(data["x"])) ** 2)
    assert ours < 0.85 * min(single.values())
    assert "shortest at x = 0." in str(fit.summary())


@pytest.mark.parametrize("rows", [133, 30_000])
def test_span_is_the_single_span_of_equal_edf(rows):
    data = noisy(uniform(rows), peak)
    fit = lk.loess("y ~ x", data)
    assert lk.loess("y ~ x", data, span=fit.span).edf == pytest.approx(fit.edf, rel=0.04)


def test_a_line_comes_out_straight():
    fits = [lk.loess("y ~ x", noisy(uniform(200, k), np.positive, seed=k)) for k in range(15)]
    assert np.median([fit.edf for fit in fits]) < 2.6


@pytest.mark.parametrize("degree", [0, 1, 3])
def test_degree_is_the_highest(degree):
    data = noisy(uniform(300), peak)
    fit = lk.loess("y ~ x", data, degree=degree)
    assert np.mean((fit.fittedvalues - peak(data["x"])) ** 2) < 0.015
    with pytest.raises(lk.LoessError, match="needs a local polynomial"):
        fit.predict(derivative=degree + 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_units_and_order_do_not_matter(shape):
    data = sample(400, shape)
    moved = data.assign(x=data["x"] * 1024, y=50 - 3 * data["y"]).sample(frac=1, random_state=0)
    ours, theirs = (lk.loess("y ~ x", rows).confidence_band(rows) for rows in (moved, data))
    assert_allclose((50 - ours["fit"].sort_index()) / 3, theirs["fit"], atol=1e-6)
    assert_allclose((50 - ours["lower"].sort_index()) / 3, theirs["upper"], atol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "symmetric"])
@pytest.mark.parametrize("shape", ["heavy", "skewed", "clustered", "rounded"])
def test_the_picture_is_tame(shape, family):
    for seed in range(4):
        data = sample(200, shape, seed=seed)
        band, spread = lk.loess("y ~ x", data, family=family).confidence_band(), np.ptp(data["y"])
        assert (
            band["fit"].between(data["y"].min() - spread / 10, data["y"].max() + spread / 10).all()
        )
        assert band["fit"].between(band["lower"], band["upper"]).all()
        assert (band["upper"] - band["lower"]).max() < 1.5 * spread


@pytest.fixture
def walk():
    steps = np.random.default_rng(1).normal(0, 0.7, 2000)
    return pd.DataFrame({"x": np.arange(2000.0), "y": 70 + np.cumsum(steps)}).drop(range(900, 1265))


def test_a_gap_is_bridged_with_a_warning(walk):
    fit, inside = lk.loess("y ~ x", walk), np.arange(900.0, 1265)
    with pytest.warns(lk.ExtrapolationWarning, match="in a gap"):
        band = fit.confidence_band(inside)
    assert band["fit"].between(walk["y"].min(), walk["y"].max()).all()
    assert band["fit"].diff().abs().max() < 1
    width = band["upper"] - band["lower"]
    assert width.iloc[180] > 2 * width.iloc[0]
    assert fit.predict([500, 1080], extrapolate=False).isna().tolist() == [False, True]


@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
def test_a_bridge_is_linear_with_the_slope_and_errors_that_it_reports(walk):
    fit, inside = lk.loess("y ~ x", walk), np.array([905.0, 1000, 1200])
    slopes = (fit.predict(inside + 1e-3) - fit.predict(inside - 1e-3)) / 2e-3
    assert_allclose(fit.predict(inside, derivative=1), slopes, rtol=0.1)
    smoother, sites = fit._analysis.curve.smoother, fit._analysis.sample.sites
    rows = smoother.matrix(sites.space.locate(inside[None]), sites.points)
    assert_allclose(rows @ walk["y"], fit.predict(inside))
    assert_allclose(rows @ walk["x"], inside)
    classical = fit.confidence_band(inside, method="classical")
    assert_allclose(classical["se"], fit.sigma * np.linalg.norm(rows, axis=1))


def test_a_given_span_warns_in_a_gap_too(walk):
    fit = lk.loess("y ~ x", walk, span=0.02)
    with pytest.warns(lk.ExtrapolationWarning, match="1 point"):
        fit.predict([500, 1080])


def test_a_cloud_supports_only_its_own_shape():
    data = sample(800, predictors=2).assign(x1=lambda d: d["x"] + d["x1"] / 5)
    fit = lk.loess("y ~ x + x1", data)
    grid = fit.confidence_band()
    assert (grid["x1"] - grid["x"]).between(-1, 3).all()
    assert grid["fit"].between(data["y"].min() - 1, data["y"].max() + 1).all()
    new = {"x": [5, 0.5], "x1": [6, 11]}
    assert fit.predict(new, extrapolate=False).isna().tolist() == [False, True]
    with pytest.warns(lk.ExtrapolationWarning):
        fit.predict(new)


def test_the_grid_of_a_logarithm_is_spaced_in_logs():
    data = pd.DataFrame({"x": np.repeat([1, 10, 100, 1000, 10_000.0], 8), "y": np.arange(40) % 7})
    steps = np.log10(lk.loess("y ~ log(x)", data).confidence_band()["x"]).diff()
    assert steps.max() < 0.03


@pytest.mark.parametrize("span", ["auto", "gcv"])
def test_a_daily_cycle_in_hourly_counts_is_found(span):
    hours = np.arange(24 * 60.0)
    mean = np.exp(1.5 + 0.8 * np.sin(2 * np.pi * hours / 24))
    data = {"x": hours, "y": np.random.default_rng(0).poisson(mean)}
    fit = lk.loess("y ~ x", data, family="poisson", span=span, progress=False)
    assert np.corrcoef(fit.fittedvalues, mean)[0, 1] > 0.9


@pytest.mark.parametrize("span", ["auto", "gcv"])
def test_a_fine_surface_is_found(span):
    a, b = uniform(3000), uniform(3000, 1)
    y = np.sin(40 * a) * np.sin(40 * b) + np.random.default_rng(0).normal(0, 0.2, 3000)
    assert lk.loess("y ~ a + b", {"a": a, "b": b, "y": y}, span=span, progress=False).rsquared > 0.8


def test_fine_detail_is_found_in_large_data():
    data = noisy(10 * uniform(50_000), lambda x: np.sin(150 * x))
    assert lk.loess("y ~ x", data, progress=False).rsquared > 0.8


@pytest.mark.parametrize("span", ["auto", 0.3])
def test_a_run_of_zero_counts_has_a_low_upper_limit(span):
    y = np.r_[np.zeros(100), np.random.default_rng(0).poisson(4, 100)]
    band = lk.loess("y ~ x", {"x": np.arange(200), "y": y}, family="poisson", span=span)
    band = band.confidence_band()
    assert band.query("x < 60")["upper"].max() < 2
    assert band["upper"].max() < 12


def test_the_scored_curve_is_near_the_local_likelihood_in_its_window():
    x = uniform(1500)
    y = np.random.default_rng(0).random(1500) < 1 / (1 + np.exp(-1.5 * np.sin(6 * x)))
    curve = lk.loess("y ~ x", {"x": x, "y": y}, family="binomial")._analysis.curve
    smoother = replace(curve.smoother, model=replace(curve.smoother.model, tolerance=None))
    local = curve.family.fit(curve.sample, smoother)
    assert_allclose(
        curve.mean(curve.estimates.values), curve.mean(local.estimates.values), atol=0.02
    )


def test_the_interpolated_surface_gets_one_span(mcycle):
    fit = lk.loess("accel ~ times", mcycle, surface="interpolate")
    assert (fit.surface, fit.neighbors) == ("interpolate", round(fit.span * 133))
    assert 0.2 < fit.span < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frac": 0.3}, "Here that is span="),
        ({"degre": 1}, "Did you mean 'degree'"),
        ({"errors": "ar1"}, "errors='ar1' is not known"),
        ({"errors": "serial"}, "needs one predictor"),
        ({"neighbors": "auto"}, "a number or a criterion"),
    ],
)
def test_refusals(ethanol, options, message):
    with pytest.raises(lk.LoessError, match=message):
        lk.loess("NOx ~ C + E", ethanol, **options)


def test_a_job_past_the_limit_is_refused_at_once():
    data = sample(1_000_000, predictors=5).drop(columns="w")
    for options in ({"span": 0.5}, {}):
        with pytest.raises(lk.LoessError, match=r"minutes.*lo\(a\) \+ lo\(b\)"):
            lk.loess("y ~ .", data, progress=False, **options)


@pytest.mark.parametrize("options", [{}, {"period": 1}, {"family": "symmetric"}])
def test_derivatives_are_those_of_the_curve_as_drawn(options):
    data = noisy(uniform(1000), lambda x: np.sin(4 * np.pi * x))
    fit, at = lk.loess("y ~ x", data, **options), np.linspace(0.01, 0.99, 197)
    slope, bend = (fit.predict(at, derivative=order) for order in (1, 2))
    assert_allclose(slope[1:-1], np.gradient(fit.predict(at), at)[1:-1], atol=0.4)
    shape = np.cos(4 * np.pi * at)
    assert slope @ shape / (shape @ shape) == pytest.approx(4 * np.pi, rel=0.05)
    assert np.corrcoef(bend, -np.sin(4 * np.pi * at))[0, 1] > 0.9
    classical = fit.confidence_band(at, derivative=1, method="classical")
    assert_allclose(classical["se"], fit.confidence_band(at, derivative=1)["se"], rtol=0.35)


@pytest.mark.parametrize("code", [-9999, -3.4e38, 3.4e38])
def test_a_missing_value_code_in_x_leaves_the_rest_of_the_curve(code):
    data = noisy(uniform(900), peak)
    fit = lk.loess("y ~ x", data.assign(x=np.r_[code, data["x"][1:]]))
    assert np.mean(np.square(fit.fittedvalues - peak(data["x"])).to_numpy()[1:]) < 0.01
    assert np.isfinite(fit.edf)


@pytest.mark.parametrize("seed", [5, 59])
def test_local_scoring_settles_beside_a_remote_row_that_defies_the_trend(seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.lognormal(0.2, 0.6, 6000).clip(0, 14), [16.5, 20.5])
    events = rng.random(len(x)) < 1 / (1 + np.exp(2.5 - np.minimum(x, 5)))
    data = pd.DataFrame({"x": x, "y": np.append(events[:-2], [True, False])})
    fits = [lk.loess("y ~ x", data.assign(x=x * unit), family="binomial") for unit in (1, 3)]
    assert_allclose(fits[0].fittedvalues, fits[1].fittedvalues, rtol=0, atol=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [60, 900])
def test_the_statistics_are_those_of_the_smoother_matrix(shape, rows):
    fit = lk.loess("y ~ x", sample(rows, shape))
    linear = fit._analysis.curve.linear
    sites, root = linear.smoother.sites, np.sqrt(linear.weights)
    # Points that are not the sites' own object take the general route to the kernels.
    between = linear.smoother.matrix(sites.points[:], sites.points[:])
    smoother = sites.spread(sites.spread(between).T).T * root * root[:, None]
    left = np.eye(rows) - smoother
    expected = [np.trace(smoother), np.sum(smoother**2), np.sum((left @ left.T) ** 2)]
    assert_allclose([fit.edf, fit.enp, fit.delta2], expected, rtol=1e-8 if rows == 60 else 3e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", SHAPES)
def test_dense_kernels_are_the_plain_smoother(kernel, shape):
    smoother = lk.loess("y ~ x", sample(150, shape), kernel=kernel)._analysis.curve.smoother
    sites, weights, model = smoother.sites, smoother.weights, smoother.model
    at = sites.points[::3]
    plain = Smoother(sites, weights, model).matrix(at, sites.points)
    assert_allclose(dense_kernels(sites, weights, model, at), plain, atol=1e-8)
