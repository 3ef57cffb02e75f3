"""The fitted curve against its definition, on every engine."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata
from statsmodels.nonparametric.kernel_regression import KernelReg

import loesskit as lk
from loesskit.engine import parallel
from loesskit.engine.sites import sorting_order
from tests.definition import KERNELS, SHAPES, normalised, sample, smoother_rows


def check(fit, data, x, rows, **definition):
    """Fitted values, leverages and standard errors at some rows."""
    w = data["w"].to_numpy()
    smoother = smoother_rows(x, x[rows], w, **definition)
    assert_allclose(fit.fittedvalues[rows], smoother @ data["y"], atol=1e-8 * data["y"].std())
    assert_allclose(fit.leverage[rows], smoother[np.arange(len(rows)), rows], atol=1e-8)
    se = fit.get_prediction(data.iloc[rows], method="classical").se_mean
    assert_allclose(se / fit.sigma, np.sqrt(smoother**2 @ (1 / w)), rtol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("span", "degree"), [(0.3, 2), (0.2, 1), (1.0, 3), (2.5, 0), (0.6, 5)])
def test_large_fits_are_exact(shape, span, degree):
    data = sample(6000, shape)
    rows = np.argsort(data["x"].to_numpy())[np.r_[0:3, 50:6000:197, -3:0]]
    fit = lk.loess("y ~ x", data, span=span, degree=degree, weights="w")
    check(fit, data, data["x"].to_numpy(), rows, span=span, degree=degree)


@pytest.mark.parametrize("shape", ["uniform", "heavy", "clustered"])
def test_very_wide_windows_are_exact(shape):
    """Here neighbouring windows share their cuts."""
    data = sample(600_000, shape)
    rows = np.argsort(data["x"].to_numpy())[[0, 777, 100_037, 299_900, 450_111, -60]]
    fit = lk.loess("y ~ x", data, span=0.7, weights="w")
    check(fit, data, data["x"].to_numpy(), rows, span=0.7)


@pytest.mark.parametrize("shape", SHAPES)
def test_large_surfaces_are_exact(shape):
    data = sample(4000, shape, predictors=2)
    x = data[["x", "x1"]].to_numpy()
    rows = np.argsort(x[:, 0])[np.r_[0:3, 50:4000:197, -3:0]]
    fit = lk.loess("y ~ x + x1", data, span=0.3, weights="w")
    check(fit, data, normalised(x - x.min(axis=0) * (shape == "offset")), rows, span=0.3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("remote", [0, 1e18])
def test_sorting(shape, remote):
    x = np.r_[SHAPES[shape](np.random.default_rng(0), 5000), remote]
    assert (sorting_order(x) == np.argsort(x, kind="stable")).all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("window", [{"span": 0.4}, {"bandwidth": 1.5}])
@pytest.mark.parametrize("predictors", [1, 2])
def test_kernels(kernel, window, predictors, engine):
    data = sample(500, predictors=predictors)
    x = data.filter(like="x").to_numpy()
    fit = lk.loess("y ~ .", data, kernel=kernel, weights="w", **window)
    x = normalised(x) if predictors > 1 else x
    check(fit, data, x, np.arange(0, 500, 23), kernel=kernel, **window)


@pytest.mark.parametrize(("predictors", "degree", "span"), [(3, 2, 0.3), (6, 1, 0.03), (6, 2, 0.5)])
def test_many_predictors(predictors, degree, span, engine):
    data = sample(900, predictors=predictors)
    fit = lk.loess("y ~ .", data, span=span, degree=degree, weights="w")
    x = normalised(data.filter(like="x").to_numpy())
    check(fit, data, x, np.arange(0, 900, 41), span=span, degree=degree)


def distances(x):
    unit = x.std(axis=0) / normalised(x).std(axis=0)
    inverse = np.linalg.inv(np.cov(x.T))
    ranks = rankdata(x, axis=0)
    return {
        "manhattan": lambda x, z: np.abs((x - z) / unit).sum(axis=1),
        "chebyshev": lambda x, z: np.abs((x - z) / unit).max(axis=1),
        "mahalanobis": lambda x, z: np.sqrt(np.einsum("ij,jk,ik->i", x - z, inverse, x - z)),
        "rank": lambda x, z: np.linalg.norm(ranks - ranks[np.all(x == z, axis=1)][0], axis=1),
        "correlation": lambda x, z: np.abs(1 - np.corrcoef(z / unit, x / unit)[0, 1:]),
        "euclidean": lambda x, z: np.linalg.norm((x - z) / unit * [1, 0.3, 2], axis=1),
    }


@pytest.mark.parametrize("metric", distances(np.random.default_rng(0).random((20, 3))))
def test_metrics(metric, engine):
    data = sample(200, "skewed", predictors=3)
    x = data.filter(like="x").to_numpy()
    weights = {"x1": 0.3, "x2": 2} if metric == "euclidean" else None
    options = {"span": 0.4, "degree": 1}
    fit = lk.loess("y ~ .", data, weights="w", metric=metric, feature_weights=weights, **options)
    check(fit, data, x, np.arange(0, 200, 11), distance=distances(x)[metric], **options)


def test_bandwidth_for_each_predictor(engine):
    data = sample(300, predictors=2)
    fit = lk.loess("y ~ x + x1", data, bandwidth={"x": 3, "x1": 5}, weights="w")
    check(fit, data, data[["x", "x1"]].to_numpy() / [3, 5], np.arange(20), bandwidth=1)
    assert fit.bandwidth == {"x": 3, "x1": 5}
    assert fit.span is None


@pytest.mark.filterwarnings("ignore::FutureWarning")  # statsmodels', about its random numbers
@pytest.mark.parametrize(("degree", "kind"), [(0, "lc"), (1, "ll")])
def test_kernel_regression(degree, kind, engine):
    data = sample(400)
    theirs = KernelReg(data["y"], data["x"], "c", kind, bw=[0.4]).fit()[0]
    fit = lk.loess("y ~ x", data, kernel="gaussian", bandwidth=0.4, degree=degree)
    assert_allclose(fit.fittedvalues, theirs, atol=1e-8)


def test_a_wide_gaussian_is_the_global_polynomial(engine):
    data = sample()
    fit = lk.loess("y ~ x", data, kernel="gaussian", bandwidth=1e8)
    expected = np.polyval(np.polyfit(data["x"], data["y"], 2), data["x"])
    assert_allclose(fit.fittedvalues, expected, atol=1e-9)


def test_sizes_agree(mcycle):
    by_span = lk.loess("accel ~ times", mcycle, span=40 / 133)
    by_count = lk.Loess("accel ~ times", mcycle, neighbors=40).fit()
    assert_allclose(by_span.fittedvalues, by_count.fittedvalues)
    assert by_span.neighbors == by_count.neighbors == 40


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("edf", [3.2, 6, 20])
def test_edf(rows, edf):
    assert lk.loess("y ~ x", sample(rows), edf=edf).edf == pytest.approx(edf, rel=0.015)


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives(order, engine):
    data, at = sample(400), np.linspace(0.2, 9.8, 9)
    fit = lk.loess("y ~ x", data, span=0.3)
    rows = smoother_rows(data["x"], at, span=0.3, term=(0,) * order) * order
    band = fit.confidence_band(at, derivative=order, method="classical")
    assert_allclose(fit.predict(at, derivative=order), rows @ data["y"], atol=1e-8)
    assert_allclose(band["se"], fit.sigma * np.linalg.norm(rows, axis=1), rtol=1e-7)


def test_derivatives_are_in_each_predictors_units():
    data = sample(predictors=2).assign(x1=lambda d: d["x1"] * 1000)
    data["y"] = 3 * data["x"] ** 2 + data["x"] * data["x1"]
    fit = lk.loess("y ~ x + x1", data, span=0.5)
    assert_allclose(fit.predict(derivative={"x": 1}), 6 * data["x"] + data["x1"])
    assert_allclose(fit.predict(derivative={"x": 2}), 6)
    assert_allclose(fit.predict(derivative={"x": 1, "x1": 1}), 1)


def test_extrapolation(cars):
    fit = lk.loess("dist ~ speed", cars, span=0.75)
    with pytest.warns(lk.ExtrapolationWarning, match="2 points") as caught:
        outside = fit.predict([2, 10, 30])
    assert [warning.filename for warning in caught] == [__file__]
    assert_allclose(outside, smoother_rows(cars["speed"], [2, 10, 30], span=0.75) @ cars["dist"])
    assert fit.predict([2, 4, 25, 30], extrapolate=False).isna().tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("options", [{}, {"family": "symmetric"}])
def test_auto_surface_states_its_error(options):
    data = sample(40_000, predictors=2)
    data["y"] = np.sin(data["x"] / 3) + np.cos(data["x1"] / 3) + np.log(data["w"]) / 2
    fit = lk.loess("y ~ x + x1", data, span=0.2, **options)
    assert fit.surface == "interpolate"
    assert "error at sampled rows" in str(fit.summary())
    x, rows = normalised(data[["x", "x1"]].to_numpy()), np.arange(60)
    weights = 1.0 if fit.robustness_weights is None else fit.robustness_weights
    exact = smoother_rows(x, x[rows], weights, span=0.2) @ data["y"]
    assert np.abs(fit.fittedvalues[rows] - exact).max() < 0.01 * data["y"].std()
    if not options:
        direct = lk.loess("y ~ x + x1", data, span=0.2, surface="direct")
        assert (fit.edf, fit.enp) == pytest.approx((direct.edf, direct.enp), rel=0.01)


def test_interpolated_errors_need_no_square_matrix():
    data = sample(60_000)
    fits = [lk.loess("y ~ x", data, span=0.3, surface=kind) for kind in ("interpolate", "direct")]
    ours, exact = (
        fit.get_prediction(pd.DataFrame({"x": [1, 5, 9]}), method="classical").se_mean
        for fit in fits
    )
    assert_allclose(ours, exact, rtol=0.05)


@pytest.mark.parametrize(("formula", "rows"), [("y ~ x", 40_000), ("y ~ x + x1", 2000)])
def test_threads_do_not_change_results(formula, rows, monkeypatch):
    data, found, pools = sample(rows, predictors=2), [], []

    def pool(threads):
        pools.append(threads)
        return ThreadPoolExecutor(threads)

    monkeypatch.setattr(parallel, "ThreadPoolExecutor", pool)
    for threads in (1, 3):
        # Not through the environment: numba objects when its variable changes under it.
        monkeypatch.setattr(parallel, "thread_count", lambda threads=threads: threads)
        found.append(lk.loess(formula, data, span=0.2).fittedvalues)
        assert max(pools, default=1) == threads
    assert found[0].equals(found[1])


def test_numbas_variable_outranks_openmps(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    monkeypatch.setenv("NUMBA_NUM_THREADS", "7")
    assert parallel.thread_count() == 7
    monkeypatch.delenv("NUMBA_NUM_THREADS")
    assert parallel.thread_count() == 5
