"""Monotone curves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.isotonic import IsotonicRegression

import loesskit as lk


def plateau(x):
    return np.clip(3 * x - 1, 0, 1)


def dose(seed=0, rows=150, sign=1):
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    return pd.DataFrame({"x": x, "y": sign * plateau(x) + rng.normal(0, 0.3, rows), "g": x > -1})


@pytest.mark.parametrize(("way", "sign"), [("increasing", 1), ("decreasing", -1)])
@pytest.mark.parametrize(
    "options", [{}, {"span": 0.2}, {"family": "symmetric"}, {"family": "binomial"}]
)
def test_curve_and_limits_go_one_way(way, sign, options):
    data = dose(sign=sign)
    formula = f"I(y > {sign / 2}) ~ x" if options.get("family") == "binomial" else "y ~ x"
    fit = lk.loess(formula, data, monotone=way, **options)
    at = np.linspace(data["x"].min(), data["x"].max(), 7001)
    for more in ({}, {"simultaneous": True}, {"method": "classical"}):
        band = fit.confidence_band(at, **more)
        assert (sign * band[["fit", "lower", "upper"]].diff()[1:] >= -1e-12).all(axis=None)
        assert band["fit"].between(band["lower"] - 1e-12, band["upper"] + 1e-12).all()
    assert_allclose(fit.predict(data), fit.fittedvalues)
    assert (sign * fit.confidence_band(derivative=1)[["fit", "lower", "upper"]] >= 0).all(axis=None)
    assert way in str(fit.summary())
    assert way in fit.summary().methods_text()


def test_it_is_the_isotonic_regression_of_the_ordinary_curve():
    data = dose()
    free, held = (lk.loess("y ~ x", data, span=0.2, monotone=way) for way in (None, "increasing"))
    expected = IsotonicRegression().fit_transform(data["x"], free.fittedvalues)
    assert np.abs(free.fittedvalues - expected).max() > 0.05
    assert_allclose(held.fittedvalues, expected, atol=5e-3)


def test_a_curve_that_already_rises_is_left_alone():
    data = dose().assign(y=lambda d: d["y"] + 10 * d["x"])
    free, held = (lk.loess("y ~ x", data, monotone=way) for way in (None, "increasing"))
    assert_allclose(held.confidence_band(), free.confidence_band(), atol=1e-3)


def test_coverage_is_kept():
    held = []
    for seed in range(40):
        band = lk.loess("y ~ x", dose(seed), monotone="increasing").confidence_band()
        held.append(plateau(band["x"]).between(band["lower"], band["upper"]).mean())
    assert np.mean(held) > 0.94


def test_many_groups_are_each_monotone():
    data = dose(rows=6000).assign(g=np.arange(6000) // 30).sort_values("x")
    fits = lk.loess("y ~ x", data, by="g", span=0.6, monotone="increasing")
    assert fits.fittedvalues.groupby(data["g"]).diff().min() >= 0


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("NOx ~ C + E", {"monotone": "increasing"}, "make a surface"),
        ("NOx ~ E", {"monotone": "up"}, "monotone='up' is not known"),
        ("NOx ~ E", {"monotone": "increasing", "period": 1}, "cannot be monotone"),
    ],
)
def test_refusals(ethanol, formula, options, message):
    with pytest.raises(lk.LoessError, match=message):
        lk.loess(formula, ethanol, **options)


LIMITS = ["lower", "fit", "upper"]


@pytest.mark.parametrize(("way", "sign"), [("increasing", 1), ("decreasing", -1)])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ lo(x) + z", "share ~ x"])
def test_the_laws_of_a_contrast_hold_together(formula, way, sign):
    data = dose(1, sign=sign).assign(z=np.random.default_rng(2).normal(size=150))
    data["share"], is_share = data["y"] > sign / 2, formula == "share ~ x"
    fit = lk.loess(formula, data, monotone=way, family="binomial" if is_share else "gaussian")
    x = np.array([-0.2, -0.1, 0.02, 0.1, 0.101, 0.3, 0.45, 0.6, 0.85, 0.98, 1.1])
    with pytest.warns(lk.ExtrapolationWarning):
        table = np.array([fit.contrast(x, reference=own)[LIMITS] for own in x])
        effect, curve = fit.effect("x", x), fit.confidence_band(x)
    table = np.log(table) if is_share else table
    assert_allclose(table, -table.transpose(1, 0, 2)[..., ::-1], atol=1e-9)
    assert (sign * np.diff(table, axis=1) >= -1e-9).all()
    widths, curve = table[..., 2] - table[..., 0], logit(curve[LIMITS]) if is_share else curve
    for band in [effect] if "z" in formula else [effect, curve]:
        ends = (band["upper"] - band["lower"]).to_numpy()
        assert (widths <= np.add.outer(ends, ends) + 1e-9).all()
    assert np.array_equal(widths > 0, ~np.eye(len(x), dtype=bool))


@pytest.mark.parametrize("rows", [150, 20_000])
def test_the_contrasts_of_a_curve_that_already_rises_are_left_alone(rows):
    data = dose(rows=rows).assign(y=lambda d: d["y"] + 10 * d["x"])
    fits = (lk.loess("y ~ x", data, monotone=way) for way in (None, "increasing"))
    free, held = (fit.contrast(np.linspace(0.02, 0.98, 50), reference=0.4) for fit in fits)
    half = (free["upper"] - free["lower"]).median() / 2
    assert_allclose(held[LIMITS], free[LIMITS], atol=0.05 * half)


def test_contrasts_keep_their_coverage():
    x, held = np.linspace(0.06, 0.94, 23), []
    for seed in range(30):
        fit = lk.loess("y ~ x", dose(seed), monotone="increasing")
        band = fit.contrast(x, reference=0.2 + 0.3 * (seed % 2))
        truth = plateau(band["x"]) - plateau(0.2 + 0.3 * (seed % 2))
        held.append(truth.between(band["lower"] - 1e-12, band["upper"] + 1e-12).mean())
    assert np.mean(held) > 0.93
