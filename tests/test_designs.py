"""Clusters, the meanings of weights, contrasts, and comparisons between groups."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import loesskit as lk

AT = [0.2, 0.5, 0.8]
FAMILIES = ["gaussian", "symmetric", "binomial", "poisson", "gamma"]
NUMBERS = ["fit", "se", "lower", "upper"]


def study(family="gaussian", subjects=60, visits=6, seed=0, effect=1.0):
    """Arm varies between subjects, and side within them."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), visits)
    x = rng.uniform(size=len(subject))
    link = np.sin(4 * x) + effect * rng.normal(size=subjects)[subject]
    y = {
        "binomial": rng.binomial(1, expit(link)),
        "poisson": rng.poisson(np.exp(link)),
        "gamma": rng.gamma(4, np.exp(link)),
    }.get(family, rng.normal(link, 0.3))
    labels = {"subject": subject, "arm": subject % 2, "side": np.arange(len(x)) % 2}
    weights = {"w": rng.lognormal(size=len(x)), "times": rng.integers(0, 4, len(x))}
    return pd.DataFrame({"x": x, "y": y} | labels | weights)


def local_row(x, z, width, weights=1.0):
    """The smoother's row at z, for a tricube kernel and degree 1."""
    kernel = weights * np.clip(1 - np.abs((x - z) / width) ** 3, 0, None) ** 3
    columns = np.c_[np.ones(len(x)), x - z]
    return np.linalg.solve(columns.T * kernel @ columns, columns.T * kernel)[0], kernel, columns


@pytest.mark.parametrize("design", [{"cluster": "subject"}, {"weights": "w"}])
def test_errors_agree_with_statsmodels_sandwiches(design):
    data = study(subjects=300)
    fit = lk.loess("y ~ x", data, bandwidth=0.15, degree=1, **design)
    for z, se in zip(AT, fit.confidence_band(AT)["se"]):
        _, kernel, columns = local_row(data["x"].to_numpy(), z, 0.15)
        near = data[kernel > 0]
        weights = kernel[kernel > 0] * (near["w"] if "weights" in design else 1)
        how = ("cluster", {"groups": near["subject"]}) if "cluster" in design else ("HC2",)
        theirs = sm.WLS(near["y"], columns[kernel > 0], weights).fit("pinv", *how)
        assert se == pytest.approx(theirs.bse.iloc[0], rel=0.08)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("span", ["auto", "gcv"])
def test_the_scale_of_the_weights_changes_nothing(family, span):
    data = study(family, subjects=40, effect=0)
    a, b = (
        lk.loess("y ~ x", data, weights=data["w"] * factor, family=family, span=span, by="arm")
        for factor in (1, 3700.0)
    )
    assert_allclose(a.confidence_band(AT), b.confidence_band(AT), rtol=1e-5)
    assert_allclose(a.test(), b.test(), rtol=1e-5)
    assert_allclose(a[0].tests, b[0].tests, rtol=1e-5)
    assert_allclose([a[0].edf, a[0].resid_sd], [b[0].edf, b[0].resid_sd], rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", [{}, {"span": 0.6, "cluster": "subject"}])
def test_frequencies_give_the_fit_of_the_repeated_rows(family, options):
    data, options = study(family, subjects=30), options | {"family": family}
    sources = [
        (data, {"weights": "times", "weight_type": "frequency"}),
        (data.loc[data.index.repeat(data["times"])], {}),
    ]
    found = []
    for rows, weights in sources:
        fit, fits = (lk.loess("y ~ x", rows, by=by, **options, **weights) for by in (None, "arm"))
        wide = lk.loess("y ~ x", rows, **options | {"span": 2}, **weights)
        figures = fit.summary().to_frame().select_dtypes("number").drop(columns="n_zero_weight")
        found.append([figures, fit.confidence_band(AT), lk.anova(wide, fit), fits.test()])
    for ours, theirs in zip(*found):
        assert_allclose(ours, theirs, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("span", ["auto", "gcv", "aicc", "loocv", "blockcv"])
def test_copies_within_a_cluster_do_not_narrow_the_window(span):
    data = study(subjects=80, visits=1, effect=0)
    copies = data.loc[data.index.repeat(5)].assign(
        x=lambda d: d["x"] + 1e-4 * np.arange(400) % 3e-4
    )
    alone, fit = lk.loess("y ~ x", data), lk.loess("y ~ x", copies, span=span, cluster="subject")
    assert fit.edf < alone.edf + 3
    assert_allclose(fit.confidence_band(AT)["se"], alone.confidence_band(AT)["se"], rtol=0.35)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": np.zeros(360)}, "all 360 rows in one cluster"),
        ({"cluster": [None, *range(359)]}, "cluster is missing in 1 row"),
        ({"weights": np.full(360, 1.5), "weight_type": "frequency"}, "whole numbers.*has 1.5"),
    ],
)
def test_bad_designs_are_refused(options, message):
    with pytest.raises(lk.LoessError, match=message):
        lk.loess("y ~ x", study(), **options)


def test_a_classical_contrast_is_that_of_the_smoothers_rows():
    data = study()
    fit = lk.loess("y ~ x", data, bandwidth=0.3, degree=1, weights="w")
    rows = np.array([local_row(data["x"].to_numpy(), z, 0.3, data["w"].to_numpy())[0] for z in AT])
    found, rows = fit.contrast(AT, reference=0.5, method="classical"), rows - rows[1]
    assert_allclose(found["fit"], rows @ data["y"], atol=1e-12)
    assert_allclose(found["se"], fit.sigma * np.sqrt(rows**2 @ (1 / data["w"])), atol=1e-12)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_contrast_pinches_at_its_reference(family):
    fit = lk.loess("y ~ x", study(family), family=family, cluster="subject")
    at, is_ratio = [0.5, 0.5001, 0.9, np.nan], family not in ("gaussian", "symmetric")
    found, whole = (fit.contrast(at, reference=0.5, simultaneous=s) for s in (False, True))
    link = (logit if family == "binomial" else np.log if is_ratio else np.array)(fit.predict(at))
    assert_allclose(found["fit"], np.exp(link - link[0]) if is_ratio else link - link[0])
    assert found.loc[0, NUMBERS].tolist() == [is_ratio, 0, is_ratio, is_ratio]
    width = found["upper"] - found["lower"]
    assert 0 < width[1] < 0.01 * width[2]
    assert whole["lower"][2] < found["lower"][2] < found["fit"][2] < found["upper"][2]
    ax, drawn = fit.plot(reference=0.5), fit.contrast(reference=0.5)
    assert ax.get_yscale() == ("log" if is_ratio else "linear")
    assert_allclose(ax.lines[0].get_xydata(), drawn[["x", "fit"]])
    assert 0.5 in drawn["x"].tolist()


@pytest.mark.parametrize("reference", [[0.2, 0.4], np.nan, None])
def test_a_reference_is_one_point(reference):
    with pytest.raises(lk.LoessError, match="one point"):
        lk.loess("y ~ x", study(), span=0.5).contrast(reference=reference)


@pytest.mark.parametrize("by", ["arm", "side"])
def test_a_difference_has_the_joint_models_clustered_error(by):
    data = study(subjects=150, visits=8)
    fits = lk.loess("y ~ x", data, by=by, cluster="subject", bandwidth=0.25, degree=1)
    kernel = local_row(data["x"].to_numpy(), 0.5, 0.25)[1]
    near = data[kernel > 0]
    joint = smf.wls(f"y ~ {by} * I(x - 0.5)", near, weights=kernel[kernel > 0])
    theirs = joint.fit(cov_type="cluster", cov_kwds={"groups": near["subject"]})
    found = fits.difference(1, 0, [0.5, np.nan], simultaneous=True)
    assert found["fit"][0] == pytest.approx(theirs.params[by])
    assert found["se"][0] == pytest.approx(theirs.bse[by], rel=0.06)
    assert found.loc[1].isna().all()
    drawn = fits.plot_difference(1, 0).lines[0].get_xydata()
    assert_allclose(drawn, fits.difference(1, 0, drawn[:, 0])[["x", "fit"]])


def test_placebo_arms_are_seldom_told_apart():
    trials = (study(subjects=16, seed=seed) for seed in range(60))
    fits = (lk.loess("y ~ x", data, by="arm", cluster="subject") for data in trials)
    p = np.array([each.test()["pvalue"].iloc[0] for each in fits])
    assert np.sum(p < 0.05) <= 6
    assert np.sum(p < 0.5) >= 15


def test_pairing_reveals_a_shift_that_subjects_would_hide():
    data = study(subjects=30, visits=1).merge(pd.DataFrame({"eye": [0, 1]}), how="cross")
    data["y"] += 0.2 * data["eye"] + np.random.default_rng(1).normal(0, 0.1, 60)
    paired, apart = (lk.loess("y ~ x", data, by="eye", cluster=c) for c in ("subject", None))
    assert paired.test()["pvalue"].iloc[0] < 0.001 < 0.2 < apart.test()["pvalue"].iloc[0]


def test_the_test_finds_the_group_of_another_shape():
    data = study(subjects=90, effect=0).assign(g=lambda d: d["subject"] % 3)
    data["y"] += 0.3 * (data["g"] == 2) * np.cos(12 * data["x"])
    fits = lk.loess("y ~ x", data, by="g")
    table = fits.test()
    assert table.index.tolist() == ["overall", "0 vs 1", "0 vs 2", "1 vs 2"]
    assert (table["pvalue_holm"] < 0.01).tolist() == [True, False, True, True]
    assert "all groups have the same curve" in str(fits.summary())
    assert fits.summary().to_frame()["groups_pvalue"].tolist() == [table["pvalue"].iloc[0]] * 3


@pytest.mark.parametrize("by", ["arm", ["arm", "side"]])
def test_a_summarys_frame_holds_the_attributes(by):
    fits = lk.loess("y ~ x", study(), by=by, cluster="subject", weights="w")
    frame = pickle.loads(pickle.dumps(fits.summary())).to_frame()
    assert frame.index.tolist() == list(fits)
    for name in ("nobs", "n_clusters", "weight_type", "edf", "resid_sd", "null_deviance", "span"):
        assert frame[name].tolist() == [getattr(fit, name) for fit in fits.values()]
    assert "Number of Clusters: 60" in str(fits.summary())


@pytest.mark.parametrize("by", ["arm", ["arm", "side"]])
@pytest.mark.parametrize("new", [AT, {"x": AT}])
def test_new_x_alone_gives_every_group(by, new):
    fits = lk.loess("y ~ x", study(), by=by, span=0.6)
    predicted, band = fits.predict(new), fits.confidence_band(new).groupby(by)
    for key, fit in fits.items():
        assert_allclose(predicted.loc[key], fit.predict(AT))
        assert_allclose(band.get_group(key)[NUMBERS], fit.confidence_band(AT)[NUMBERS])
