"""The search's reading of the noise is a matter of degree: ties, heaps, cycles and rivals."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import loesskit as lk

GRID = np.linspace(0.01, 0.99, 50)


def tied(counts, seed=0, shared=0.5, curve=np.zeros_like):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, len(counts))
    means = np.repeat(curve(x) + rng.normal(0, shared, len(x)), counts)
    return pd.DataFrame({"x": np.repeat(x, counts), "y": means + rng.normal(0, 0.5, len(means))})


@pytest.mark.parametrize("span", ["auto", 0.5])
@pytest.mark.parametrize("size", [1e-14, 1e-9, 1e-5])
def test_jitter_does_not_hide_ties(size, span):
    data = tied([300] + [10] * 39, curve=np.sin)
    moved = data.assign(x=data["x"] + np.random.default_rng(1).normal(0, size, len(data)))
    exact, near = (lk.loess("y ~ x", rows, span=span) for rows in (data, moved))
    assert near.noise == exact.noise
    assert_allclose(near.confidence_band(GRID), exact.confidence_band(GRID), atol=2e-3)
    assert_allclose(near.tests["pvalue"], exact.tests["pvalue"], rtol=0.05)


def test_a_dense_stretch_is_not_taken_for_ties():
    x = np.r_[np.random.default_rng(0).random(400), np.linspace(5e3, 2e4, 30)]
    y = np.sin(6 * x) * (x < 1) + np.random.default_rng(1).normal(0, 0.1, len(x))
    assert lk.loess("y ~ x", {"x": x, "y": y}).rsquared > 0.9


def test_a_site_counts_for_what_it_tells():
    counts, errors, ratios = [400] + [8] * 39, [], []
    for seed in range(15):
        data = tied(counts, seed)
        fit, means = (
            lk.loess("y ~ x", data),
            lk.loess("y ~ x", data.groupby("x").mean().reset_index()),
        )
        errors.append([own.predict([0.0]).item() for own in (fit, means)])
        ratios.append((fit.confidence_band([0])["se"] / means.confidence_band([0])["se"]).item())
    ours, theirs = np.square(errors).mean(axis=0)
    assert ours < 1.5 * theirs
    assert 0.8 < np.median(ratios) < 1.25


def test_discounted_rows_keep_their_weight_in_the_statistics():
    data = tied([400] + [8] * 39)
    fit = lk.loess("y ~ x", data)
    assert fit.ssr == pytest.approx(np.square(fit.resid).sum())
    assert fit.rsquared == pytest.approx(1 - fit.ssr / (data["y"].var(ddof=0) * len(data)))
    # The classical error is σ times the norm of the rows' weights in the estimate.
    curve, at = fit._analysis.curve, np.array([[0.0]])
    sites = curve.sample.sites
    kernel = sites.spread(curve.smoother.matrix(sites.space.locate(at), sites.points)[0])
    true = fit.sigma * np.linalg.norm(kernel * curve.sample.weights)
    assert fit.confidence_band([0], method="classical")["se"].item() == pytest.approx(true)


def test_a_heap_of_many_subjects_is_followed_with_a_narrow_band():
    pairs = tied([2] * 400, shared=1.0).query("x > 0")
    heap = pd.DataFrame({"x": 0.0, "y": np.random.default_rng(1).normal(-1.5, 1.3, 600)})
    fit = lk.loess("y ~ x", pd.concat([heap, pairs], ignore_index=True))
    band = fit.confidence_band([0]).iloc[0]
    assert "shared" in " ".join(fit.noise)
    assert band["lower"] < heap["y"].mean() < band["upper"] < band["lower"] + 1


def test_a_small_shared_effect_adds_to_the_sandwich():
    data = tied([200] * 60, shared=0.045).assign(w=np.tile([1, 2, 5.0], 4000))
    fit, plain = (
        lk.loess("y ~ x", data, weights="w", weight_type="sampling", span=0.8, errors=errors)
        for errors in ("auto", "independent")
    )
    ratio = fit.confidence_band(GRID)["se"] / plain.confidence_band(GRID)["se"]
    assert "under 1%" in " ".join(fit.noise)
    assert "sandwich" in fit.summary().methods_text()
    assert ratio.between(1.1, 1.8).all()


def test_a_cycle_of_uneven_height_and_length_is_followed_steadily():
    rng, t = np.random.default_rng(0), np.arange(120.0)
    wave = np.sin(2 * np.pi * t / 10 + np.sin(t / 20)) * (1 + 0.4 * np.sin(t / 7))
    data = pd.DataFrame({"x": t, "y": np.exp(wave + rng.normal(0, 0.2, 120))})
    for seed in range(5):
        assert lk.loess("y ~ x", data.sample(frac=0.95, random_state=seed)).rsquared > 0.7


def blends():
    """Series that pass by small steps from independent noise to serial noise."""
    x, shocks = np.linspace(0, 1, 200), np.random.default_rng(3).normal(0, 0.4, 200)
    for correlation in np.linspace(0, 0.6, 31):
        yield pd.DataFrame({"x": x, "y": np.sin(6 * x) + lfilter([1], [1, -correlation], shocks)})


def test_the_error_grows_without_a_jump_as_the_evidence_does():
    se = np.array([lk.loess("y ~ x", d).confidence_band(GRID)["se"].mean() for d in blends()])
    assert se[-1] > 1.8 * se[0]
    assert np.abs(np.diff(np.log(se))).max() < 0.1


def test_the_band_holds_both_readings_of_doubtful_noise():
    x = np.arange(100.0)
    for seed in range(40):
        shocks = np.random.default_rng(seed).normal(size=100)
        data = pd.DataFrame({"x": x, "y": lfilter([1], [1, -0.6], shocks)})
        fit = lk.loess("y ~ x", data)
        rivals = fit._analysis.fit.pilot.rivals
        if len(rivals) == 2 and 0.3 < rivals[0].plausibility < 0.7 and rivals[0].edf > fit.edf + 5:
            break
    else:
        pytest.fail("No sample was in doubt.")
    band = fit.confidence_band(x)
    for errors in ("independent", "serial"):
        other = lk.loess("y ~ x", data, errors=errors)
        assert other.fittedvalues.between(band["lower"], band["upper"]).all()
        (said,) = re.findall(rf"errors='{errors}'\s\(edf\s([\d.]+)", str(fit.summary()))
        assert float(said) == pytest.approx(other.edf, rel=0.03)
