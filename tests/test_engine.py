"""The engine's own entry points against a brute-force definition, on every engine."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from loesskit import progress
from loesskit.engine.cost import seconds
from loesskit.engine.kernels import KERNELS
from loesskit.engine.likelihood import LocalLikelihood
from loesskit.engine.scans import find_windows, prefers_kernels
from loesskit.engine.scans.cloud import CloudScan
from loesskit.engine.sites import collapse
from loesskit.engine.smoother import EMPTY, Smoother
from loesskit.engine.space import make_space
from loesskit.engine.terms import polynomial
from loesskit.engine.windows import RADIUS, LocalModel
from loesskit.tuning import SLOPE_TOLERANCE
from tests import definition
from tests.definition import SHAPES, smoother_rows


def make(x, degree=2, kernel="tricube", **window):
    """A smoother with uneven weights, on the rows `x` of shape (predictors, rows)."""
    x = np.atleast_2d(x)
    sites, _ = collapse(make_space(x, "euclidean", np.ones(len(x)), np.ones(len(x))), x)
    weights = sites.row_counts * np.random.default_rng(1).lognormal(0, 1, len(sites))
    terms = polynomial(tuple(range(len(x))), degree)
    return Smoother(sites, weights, LocalModel(KERNELS[kernel], terms, **window))


def draw(rows, shape="uniform", predictors=1):
    rng = np.random.default_rng(0)
    return np.array([SHAPES[shape](rng, rows) for _ in range(predictors)])


def check(smoother, rows, at=None, places=slice(None), responses=1):
    """Estimates, variances and kernels against the smoother's `rows` at some `places`."""
    sites, weights = smoother.sites, smoother.weights
    y = np.random.default_rng(2).normal(size=(responses, len(sites)))
    found = smoother.smooth(weights * y, at).values
    assert_allclose(found[:, places], y @ rows.T, rtol=0, atol=1e-8)
    assert_allclose(smoother.variance(weights, at)[places], rows**2 @ (1 / weights), rtol=1e-7)
    points = (sites.points if at is None else at)[places]
    assert_allclose(smoother.matrix(points, sites.points) * weights, rows, rtol=0, atol=1e-8)


def giving_way(x, weights, z, radius, tolerance, bend):
    """A smoother's row as a blend of the local fits of degree 0, 1 and 2."""
    kernel = definition.KERNELS["tricube"](np.abs(x - z) / radius)
    rows = [smoother_rows(x, [z], weights, degree, bandwidth=radius)[0] for degree in range(3)]
    held = kernel > 0
    variances = [np.sum(row[held] ** 2 / (kernel * weights)[held]) for row in rows]
    blend, share = rows[0].copy(), 1.0
    for degree, allowed in ((1, tolerance * SLOPE_TOLERANCE), (2, tolerance)):
        excess = max((variances[degree] - variances[degree - 1]) / allowed - 1, 0)
        share *= (bend if degree == 2 else 1) / (1 + excess**2 / (1 + excess))
        blend += share * (rows[degree] - rows[degree - 1])
    return blend


def varying(x, least):
    """A radius that holds at least so many sites, with slopes of up to ±1; and a bend."""
    knots = np.quantile(x, np.linspace(0, 1, 100))
    wanted = np.sort(np.abs(x - knots[:, None]), axis=1)[:, least]
    wanted = wanted * (1.1 + 3 * (np.arange(100) % 40 == 7)) + 2 * np.gradient(knots)
    radii = (wanted - np.abs(knots - knots[:, None])).max(axis=1)
    return {
        "radius": lambda at: np.interp(at.values[0], knots, radii),
        "bend": lambda at: np.interp(at.values[0], knots, np.abs(np.sin(np.arange(100) / 9))),
    }


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("rows", "least"), [(60, 12), (400, 8), (400, 60), (2000, 300)])
def test_a_radius_and_a_bend_for_each_point(shape, rows, least, engine):
    x = np.unique(draw(rows, shape))
    least = min(least, len(x) // 3)
    options, tolerance = varying(x, least), 0.3 / least
    smoother = make(x, tolerance=tolerance, **options)
    between = smoother.sites.space.locate(
        np.random.default_rng(3).permutation(x[1:] / 2 + x[:-1] / 2)[None]
    )
    for at in (None, between):
        points = smoother.sites.points if at is None else at
        places = np.linspace(0, len(points) - 1, 15).astype(int)
        each = zip(points.values[0], options["radius"](points), options["bend"](points))
        settings = np.array(list(each))[places]
        exact = [giving_way(x, smoother.weights, z, r, tolerance, b) for z, r, b in settings]
        check(smoother, np.array(exact), at, places)


def test_a_radius_for_each_of_many_rows():
    x = np.unique(draw(200_000))
    options = varying(x[::50], 500)
    smoother = make(x, tolerance=1e-4, **options)
    places = np.array([0, 14_141, 77_777, 150_001, len(x) - 1])
    points = smoother.sites.points[places]
    each = zip(x[places], options["radius"](points), options["bend"](points))
    exact = [giving_way(x, smoother.weights, z, r, 1e-4, b) for z, r, b in each]
    check(smoother, np.array(exact), None, places)


@pytest.mark.parametrize("shape", sorted(set(SHAPES) - {"rounded"}))
@pytest.mark.parametrize("kernel", ["tricube", "triangular", "uniform", "gaussian"])
@pytest.mark.parametrize(("span", "degree"), [(0.03, 1), (0.12, 2), (0.75, 3)])
def test_small_data_on_a_line(shape, kernel, span, degree):
    smoother = make(draw(500, shape), degree, kernel, neighbors=int(500 * span))
    x, places = smoother.sites.points.values[0], np.r_[0:500:23, 499]
    exact = smoother_rows(x, x[places], smoother.weights, degree, span=span, kernel=kernel)
    check(smoother, exact, None, places)


@pytest.mark.parametrize("shape", ["uniform", "heavy", "clustered"])
@pytest.mark.parametrize("kernel", ["tricube", "epanechnikov"])
def test_far_more_points_than_rows(shape, kernel):
    """Here runs of windows hold the same rows, and share their sums."""
    smoother = make(draw(1000, shape), 2, kernel, neighbors=400)
    x, places = smoother.sites.points.values[0], np.arange(0, 400_000, 9973)
    z = np.random.default_rng(3).uniform(x[5], x[-5], 400_000)
    exact = smoother_rows(x, z[places], smoother.weights, span=0.4, kernel=kernel)
    check(smoother, exact, smoother.sites.space.locate(z[None]), places)


@pytest.mark.parametrize("k", [1, 2, 37, 300])
@pytest.mark.parametrize("step", [0.1, np.spacing(1e9)])
def test_the_kth_distance_among_ties_far_from_zero(k, step, engine):
    x = 1e9 + step * np.random.default_rng(0).integers(0, 90, 300)
    z = 1e9 + step * np.arange(-20, 110)
    smoother = make(x, neighbors=k)
    windows = find_windows(smoother.sites, smoother.model, smoother.sites.space.locate(z[None]))
    exact = np.sort(np.abs(x - z[:, None]), axis=1)[:, k - 1]
    assert_allclose(windows.limits[RADIUS][~windows.shared], exact[~windows.shared], rtol=1e-12)
    assert k < 37 or not windows.shared.any()


def test_a_row_on_the_edge_has_no_weight_however_heavy(engine):
    smoother = make(np.arange(400) / 7, 0, "triangular", radius=30 / 7)
    weights = 1.0 * (np.arange(400) % 60 == 0)
    status = smoother.on(smoother.sites, weights).smooth(weights[None]).status
    assert np.flatnonzero(status[:361] == EMPTY).tolist() == list(range(30, 361, 60))


@pytest.mark.parametrize(("rows", "predictors"), [(300, 1), (900, 1), (300, 2), (900, 3)])
def test_many_responses(rows, predictors):
    smoother = make(draw(rows, predictors=predictors), neighbors=rows * 3 // 10)
    assert prefers_kernels(smoother.sites, smoother.model, 200)
    x, places = smoother.sites.points.values.T, np.arange(0, rows, 41)
    check(smoother, smoother_rows(x, x[places], smoother.weights, span=0.3), None, places, 200)


def test_many_responses_have_slopes_and_gaps():
    smoother = make(np.r_[0:300, 900:1200] / 10, radius=8.0)
    y = np.random.default_rng(0).normal(size=(50, 600))
    at = smoother.sites.space.locate(np.array([[110.0, 60, 3, 55, 20]]))
    together = smoother.smooth(y, at, (0,)).values
    assert np.isnan(together[0]).tolist() == [0, 1, 0, 1, 0]
    assert_allclose(together[:3], smoother.smooth(y[:3], at, (0,)).values, atol=1e-10)


@pytest.mark.parametrize("shape", ["uniform", "heavy", "clustered"])
def test_wide_windows_in_several_predictors_are_found_once(shape, monkeypatch):
    smoother = make(draw(1500, shape, 3), neighbors=750)
    x, places = smoother.sites.points.values.T, np.arange(0, 1500, 97)
    smoother.smooth(smoother.weights[None])
    monkeypatch.setattr(CloudScan, "chunk_size", lambda self, queries: 500)
    again = smoother.on(smoother.sites, smoother.weights[::-1].copy())
    for each in (smoother, again):
        exact = smoother_rows(x, x[places], each.weights, span=0.5)
        with monkeypatch.context() as patch:
            patch.setattr(CloudScan, "kth_distance", None)
            values, variance = (
                each.smooth(x.T[:1] ** 3 * each.weights).values,
                each.variance(each.weights),
            )
        assert_allclose(values[0, places], exact @ x[:, 0] ** 3, atol=1e-8 * np.std(x[:, 0] ** 3))
        assert_allclose(variance[places], exact**2 @ (1 / each.weights), rtol=1e-7)
    narrower = replace(smoother, model=replace(smoother.model, neighbors=300))
    check(narrower, smoother_rows(x, x[places], smoother.weights, span=0.2), None, places)


@pytest.mark.parametrize("family", [families.Binomial(), families.Gamma(families.links.Log())])
@pytest.mark.parametrize("shape", ["uniform", "skewed", "two sexes"])
def test_local_likelihood_in_several_predictors(family, shape, engine):
    rng = np.random.default_rng(4)
    x = draw(500, "skewed" if shape == "skewed" else "uniform", 2)
    if shape == "two sexes":  # So far apart that no window holds both, and their terms must go.
        x[1] = 40 * (x[1] > 5)
    smoother = make(x, 2 if shape == "uniform" else 1, neighbors=200)
    x, weights = smoother.sites.points.values, smoother.weights
    y = np.clip(0.5 + 0.3 * np.sin(x[0]) + rng.normal(0, 0.2, 500), 0.01, 0.99)
    found, _ = LocalLikelihood(smoother, weights * y, family).fit(smoother.sites.points, [(), (0,)])
    for place in range(0, 500, 83):
        steps = x - x[:, [place]]
        kernel = definition.kernel_weights(np.linalg.norm(steps, axis=0), span=0.4)
        terms = smoother.model.terms.monomials[: 2 if shape == "two sexes" else None]
        design = np.column_stack([steps[list(term)].prod(axis=0) for term in terms])
        held = kernel > 0
        glm = GLM(y[held], design[held], family, var_weights=(kernel * weights)[held])
        assert_allclose(found[:, place], glm.fit(tol=1e-14).params[:2], atol=2e-6)


def test_a_long_pass_shows_one_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    smoother = make(draw(300), neighbors=90)

    def shown():
        smoother.smooth(smoother.weights[None])
        return capsys.readouterr().err

    assert not shown()
    with progress.long_job("Fitting", False), progress.long_job("Inner", True):
        assert not shown()
    with progress.long_job("Fitting", True), progress.long_job("Inner", True):
        assert "Fitting" in (text := shown())
        assert "0/300" in text
        assert "0/300" in shown()
    with progress.progress_bar("Groups", "groups", True, 7):
        assert "0/7" in (text := shown())
        assert "points" not in text


def test_cost_follows_the_work():
    def cost(rows, predictors, share=0.5, **options):
        smoother = make(draw(rows, predictors=predictors), neighbors=int(rows * share))
        return seconds(smoother.sites, smoother.model, rows, **options)

    assert cost(200_000, 1) / cost(20_000, 1) == pytest.approx(10, rel=0.2)
    assert cost(200_000, 5) / cost(20_000, 5) == pytest.approx(100, rel=0.2)
    assert cost(5000, 2, 0.05) < cost(5000, 2) < cost(5000, 2, task="likelihood")
    assert cost(2000, 1) < cost(2000, 1, responses=2000) < 2000 * cost(2000, 1)
