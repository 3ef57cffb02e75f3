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
