"""The default curve's shape: a spline through local fits, the same in a mirror; and surfaces."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import loesskit as lk
from loesskit.engine.spline import Spline
from tests.definition import smoother_rows


def table(x, curve, sd=0.3, seed=0):
    noise = np.random.default_rng(seed).normal(0, sd, len(x))
    return pd.DataFrame({"x": x, "y": curve(x) + noise})


def spline_rows(spline, z):
    """The smoothing spline's matrix, from SciPy's B-splines and Gauss's quadrature."""
    knots, widths = spline.knots, np.diff(spline.knots)
    basis = BSpline(np.pad(knots, 3, mode="edge"), np.eye(len(knots) + 2), 3)
    points = knots[:-1, None] + widths[:, None] * (0.5 + np.array([-1, 1]) / 12**0.5)
    bends = basis(points.ravel(), 2) * np.repeat(widths**2, 2)[:, None] / 2**0.5
    weighted = basis(spline.nodes).T * spline.masses
    normal = weighted @ basis(spline.nodes) + spline.stiffness * bends.T @ bends
    return basis(z) @ np.linalg.solve(normal, weighted)


@pytest.mark.parametrize("rows", [400, 20_000])
@pytest.mark.parametrize("kernel", ["tricube", "gaussian"])
def test_the_curve_is_a_spline_through_exact_local_fits(rows, kernel):
    rng = np.random.default_rng(1)
    data = table(rng.random(rows), lambda x: np.sin(9 * x)).assign(w=1 + rng.random(rows))
    fit = lk.loess("y ~ x", data, weights="w", kernel=kernel)
    smoother = fit._analysis.curve.smoother
    spline, x = smoother.model.spline, data["x"].to_numpy()
    radii = smoother.model.radius(smoother.sites.space.locate(spline.nodes[None]))
    local = np.vstack(
        [
            smoother_rows(x, [z], data["w"], bandwidth=radius, kernel=kernel)
            for z, radius in zip(spline.nodes, radii)
        ]
    )
    # At the ends the degree may give way, which the plain definition does not do.
    inner = np.flatnonzero(np.abs(x - 0.5) < 0.1)[:50]
    exact = spline_rows(spline, x[inner]) @ local
    assert_allclose(fit.fittedvalues[inner], exact @ data["y"], atol=1e-6)
    tolerance = 1e-6 if rows < 1000 else 1e-3
    assert_allclose(fit.leverage[inner], exact[np.arange(50), inner], rtol=tolerance)
    norms = smoother.variance(smoother.weights, smoother.sites.space.locate(x[None, inner]))
    weights = data["w"].to_numpy() / fit._analysis.sample.unit
    assert_allclose(norms, np.square(exact) @ (1 / weights), rtol=tolerance)


def test_a_long_spline_is_the_same_in_blocks():
    rng = np.random.default_rng(2)
    knots = np.cumsum(np.exp(np.sin(np.arange(500) / 20)))
    nodes = np.delete(knots[:-1] + 0.1, np.arange(200, 230))
    spline = Spline(knots, nodes, 1 + rng.random(len(nodes)), 0.15)
    values, z = rng.normal(size=(2, len(nodes))), np.linspace(knots[0], knots[-1], 900)
    assert_allclose(spline.values(values, z), values @ spline_rows(spline, z).T, atol=1e-8)


@pytest.mark.filterwarnings("ignore::loesskit.ExtrapolationWarning")
@pytest.mark.parametrize("seed", range(6))
def test_the_slope_changes_gradually_through_gaps_and_tails(seed):
    rng = np.random.default_rng(seed)
    x = np.r_[rng.random(150), 1 + rng.exponential(0.5, 5), 4]
    data = table(x, np.sqrt, 0.1, seed)
    data.loc[152, "y"] += 0.6
    grid = pd.DataFrame({"x": np.linspace(1, x.max(), 600)})
    slopes = np.diff(lk.loess("y ~ x", data).predict(grid))
    assert np.abs(np.diff(slopes)).max() < 0.05 * np.ptp(slopes)


@pytest.mark.parametrize("rows", [60, 501, 5000])
@pytest.mark.parametrize("layout", ["even", "skewed"])
def test_a_mirror_changes_nothing(rows, layout):
    x = np.arange(rows) / rows if layout == "even" else np.random.default_rng(3).beta(1, 4, rows)
    data = table(x, lambda x: np.sin(12 * x**0.7))
    mirrored = lk.loess("y ~ I(-x)", data)
    assert_allclose(mirrored.fittedvalues, lk.loess("y ~ x", data).fittedvalues, atol=0.005)


def cloud(rows, surface, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.beta(2, 3, (2, rows))
    return pd.DataFrame({"a": a, "b": b, "y": surface(a, b) + rng.normal(0, 0.3, rows)})


@pytest.mark.parametrize("rows", [120, 2000])
@pytest.mark.parametrize("formula", ["y ~ I(-a) + b", "y ~ b + a", "y ~ I(-b) + I(-3 * a)"])
def test_a_surface_ignores_its_predictors_signs_and_order(rows, formula):
    data = cloud(rows, lambda a, b: np.sin(6 * a) + a * b**2).round(2)
    other = lk.loess(formula, data.sample(frac=1, random_state=1)).fittedvalues.sort_index()
    assert_allclose(other, lk.loess("y ~ a + b", data).fittedvalues, atol=0.005)


def test_a_predictor_that_does_not_matter_costs_little():
    errors = np.zeros(2)
    for seed in range(8):
        data = cloud(500, lambda a, b: np.cos(8 * a), seed)
        plain = {"feature_weights": {"a": 1, "b": 1}}
        for k, options in enumerate([{}, plain]):
            fitted = lk.loess("y ~ a + b", data, **options).fittedvalues
            errors[k] += np.mean((fitted - np.cos(8 * data["a"])) ** 2)
    assert errors[0] < 0.6 * errors[1]


def test_a_straight_predictor_keeps_its_derivatives():
    fit = lk.loess("y ~ a + b", cloud(2000, lambda a, b: np.cos(8 * a) + 2 * b))
    assert "a 1, b 0.0" in str(fit.summary())
    point = pd.DataFrame({"a": [0.4], "b": [0.4]})
    assert fit.predict(point, derivative={"b": 1}).iloc[0] == pytest.approx(2, abs=0.3)
    band = fit.confidence_band(point, derivative={"b": 2}).iloc[0]
    assert band["lower"] < 0 < band["upper"]


def wind(rows=600):
    data = cloud(rows, lambda a, b: 0)
    data["a"] = 360 * np.random.default_rng(5).random(rows)
    return data.assign(y=data["y"] + 2 * data["b"] * np.cos(np.radians(2 * data["a"])))


@pytest.mark.parametrize("options", [{}, {"span": 0.2}, {"span": 3, "degree": 1}])
def test_a_surface_joins_round_a_cycle(options):
    fit = lk.loess("y ~ a + b", wind(), period={"a": 360}, **options)
    band = fit.confidence_band(pd.DataFrame({"a": [-1e-6, 1e-6, 360, 720], "b": 0.5}))
    limits = band[["fit", "lower", "upper"]].to_numpy()
    assert_allclose(limits, limits[[0] * 4], atol=1e-5)


def test_a_cyclic_surface_is_least_squares_on_a_cylinder():
    data = wind()
    fit = lk.loess("y ~ a + b", data, period={"a": 360}, span=0.3, normalize=False)
    angle, b = np.radians(data["a"].to_numpy()), data["b"].to_numpy()
    cos, sin = np.cos(angle), np.sin(angle)
    design = np.column_stack([b**0, cos, sin, b, b * cos, b * sin, b**2])
    for row in range(5):
        distance = np.hypot(360 / np.pi * np.sin((angle - angle[row]) / 2), b - b[row])
        root = np.clip(1 - (distance / np.sort(distance)[179]) ** 3, 0, 1) ** 1.5
        found = np.linalg.lstsq(design * root[:, None], data["y"] * root, rcond=None)[0]
        assert fit.fittedvalues[row] == pytest.approx(design[row] @ found, abs=1e-8)


def test_many_tied_values_are_not_joined_one_by_one():
    rng = np.random.default_rng(4)
    x = np.repeat(np.sort(rng.random(60)), 30)
    data = pd.DataFrame({"x": x, "y": np.repeat(rng.normal(size=60), 30)})
    assert lk.loess("y ~ x", data.assign(y=data["y"] + rng.normal(0, 0.1, len(x)))).edf < 8


def test_rounding_error_does_not_hide_the_ties_of_a_surface():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(12, size=600), "b": rng.integers(12, size=600)})
    shared = rng.normal(size=(12, 12))[data["a"], data["b"]]
    data["y"] = np.sin(data["a"] / 3) + 0.3 * shared + rng.normal(0, 0.3, 600)
    jittered = data.assign(a=rng.normal(data["a"], 1e-9))
    first, second = (lk.loess("y ~ a + b", d).confidence_band(d) for d in (data, jittered))
    assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ lo(x) + z"])
def test_a_robust_fit_keeps_a_stretch_that_is_only_noisier_or_steeper(formula):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(3.5, 0.5, 300), "z": rng.normal(size=300)})
    exact = lk.loess(formula, data.assign(y=np.exp(data["x"])), family="symmetric")
    assert_allclose(exact.fittedvalues, np.exp(data["x"]), rtol=0.05, atol=1)
    noise = rng.normal(size=300) * np.where(data["x"] > 3.8, 10, 1)
    uneven = lk.loess(formula, data.assign(y=noise), family="symmetric")
    assert (uneven.robustness_weights[data["x"] > 3.9] == 0).mean() < 0.15


def test_a_surface_that_is_exact_within_its_ties_has_a_band_of_its_own_size():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(80, size=900), "b": rng.integers(20, size=900)})
    data["y"] = (rng.normal(size=80) * (np.arange(80) % 40 < 20))[data["a"]]
    band = lk.loess("y ~ a + b", data).confidence_band(data)
    assert (band["upper"] - band["lower"]).max() < 3 * np.ptp(data["y"])


def test_a_scaled_surface_beside_a_linear_term_has_the_band_that_it_would_have_alone():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((400, 3)) + np.array([50, 0, 0]), columns=["a", "b", "z"])
    data["y"] = np.sin(8 * data["b"]) + rng.normal(0, 0.2, 400)
    bands = (lk.loess(f, data).confidence_band(data) for f in ("y ~ lo(a, b) + z", "y ~ a + b"))
    beside, alone = ((band["upper"] - band["lower"]).median() for band in bands)
    assert beside == pytest.approx(alone, rel=0.35)
