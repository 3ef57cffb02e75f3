"""Smooths with by=: a curve for each level, or a coefficient that varies."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import loesskit as lk
from loesskit.additive import columns, terms

LINE = "degree=1, span=1e12"
GLMS = {
    "event": ("binomial", sm.families.Binomial()),
    "count": ("poisson", sm.families.Poisson()),
    "size": ("gamma", sm.families.Gamma(sm.families.links.Log())),
    "y": ("gaussian", sm.families.Gaussian()),
}


def truth(d):
    return np.sin(5 * d["x"]) * (d["g"] != "b") + (d["g"] == "c") + 0.5 * d["w"]


def make(rows=360, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.random(rows), "g": rng.choice(list("abc"), rows)})
    d = d.assign(w=rng.normal(size=rows), z=rng.normal(3, 2, rows), id=np.arange(rows) // 6)
    link, stay = truth(d), rng.exponential(size=rows)
    return d.assign(
        y=link + rng.normal(0, 0.3, rows),
        v=d["z"] * np.sin(5 * d["x"]) + d["x"] + rng.normal(0, 0.5, rows),
        event=1 * (rng.random(rows) < 1 / (1 + np.exp(-link))),
        count=rng.poisson(np.exp(link)),
        size=rng.gamma(4, np.exp(link) / 4),
        time=np.minimum(stay / np.exp(link), 2),
        died=stay / np.exp(link) < 2,
        weight=rng.integers(1, 4, rows),
    )


DATA = make()


@pytest.fixture(scope="module")
def fit():
    return lk.loess("y ~ lo(x, by=g) + w", DATA)


@pytest.mark.parametrize("response", GLMS)
@pytest.mark.parametrize("by", ["g", "z"])
def test_straight_curves_are_the_linear_interaction(response, by):
    family, theirs = GLMS[response]
    ours = lk.loess(f"{response} ~ lo(x, by={by}, {LINE}) + w", DATA, family=family)
    glm = smf.glm(f"{response} ~ x:{by} + {by} + w", DATA, family=theirs).fit(tol=1e-12)
    assert_allclose(ours.fittedvalues, glm.fittedvalues, rtol=1e-3, atol=1e-5)
    band = ours.confidence_band(DATA[:5], method="classical")
    assert_allclose(
        band["se"],
        glm.get_prediction(DATA[:5]).se_mean * np.sqrt(ours.scale / glm.scale),
        rtol=1e-3,
    )


def test_each_level_has_its_curve_and_the_covariates_are_shared(fit):
    assert list(fit.params.index) == ["Intercept", "g[T.b]", "g[T.c]", "w"]
    assert np.std(fit.fittedvalues - truth(DATA)) < 0.08
    assert_allclose(fit.predict(DATA), fit.fittedvalues, atol=1e-8)
    assert list(fit.tests.index) == ["lo(x, by=g)", "g", "w"]
    assert fit.tests["interaction_pvalue"].iloc[0] < 1e-10
    assert "lo(x, by=g)[b]" in str(pickle.loads(pickle.dumps(fit)).summary())


def test_a_levels_band_is_the_mean_prediction_with_everyone_at_that_level():
    fit = lk.loess("count ~ lo(x, by=g) + lo(w, by=g)", DATA, family="poisson")
    band = fit.confidence_band([0.3], term="x")
    with pytest.warns(lk.ExtrapolationWarning):
        means = [fit.predict(DATA.assign(x=0.3, g=level)).mean() for level in "abc"]
    assert band["g"].tolist() == list("abc")
    assert_allclose(band["fit"], means, rtol=1e-3)


def test_tables_take_each_row_at_its_own_level(fit):
    rows = pd.DataFrame({"x": [0.3, 0.6, 0.3], "g": ["c", "a", None]}, [7, 7, 2])
    for table in (fit.confidence_band, lambda d: fit.effect("x", d)):
        every, own = table([0.3, 0.6]).set_index(["g", "x"]), table(rows)
        assert own.index.tolist() == [7, 7, 2] and np.isnan(own["fit"].iloc[2])
        assert_allclose(own.iloc[:2, 2:], every.loc[[("c", 0.3), ("a", 0.6)]])
    change = fit.contrast([0.3], reference=0.8)["fit"]
    assert_allclose(change, np.array([1, 0, 1]) * (np.sin(1.5) - np.sin(4)), atol=0.2)
    one = fit.effect("lo(x, by=g)[b]", [0.3])
    assert_allclose(one["fit"], fit.effect("x", [0.3])["fit"][1])


def test_the_factors_coefficients_compare_levels_at_the_same_x():
    rng = np.random.default_rng(1)
    g = rng.random(600) < 0.5
    x = np.where(g, rng.beta(3, 1.5, 600), rng.beta(1.5, 3, 600))
    d = pd.DataFrame({"x": x, "g": g, "y": 4 * x**2 + rng.normal(0, 0.3, 600)})
    fit = lk.loess("y ~ lo(x, by=g)", d)
    shared = x[(x >= max(x[g].min(), x[~g].min())) & (x <= min(x[g].max(), x[~g].max()))]
    assert abs(fit.tvalues.iloc[1]) < 2.5 and fit.tests["interaction_pvalue"].iloc[0] > 0.02
    assert_allclose(fit.difference(True, False, shared)["fit"].mean(), fit.params.iloc[1])


def test_differences_and_ratios_of_levels_are_the_linear_models():
    fit = lk.loess(f"count ~ lo(x, by=g, {LINE}) + w", DATA, family="poisson")
    glm = smf.glm("count ~ x * g + w", DATA, family=sm.families.Poisson()).fit()
    test = glm.t_test(np.array([0, 0, 1, 0, 0, 0.3, 0]))
    for points in ([0.3], {"x": [0.3], "w": [2]}):
        ratio = fit.ratio("c", "a", points, method="classical")
        assert "g" not in ratio
        assert_allclose(np.log(ratio["fit"]), test.effect, rtol=1e-3)
        assert_allclose(ratio["se"] / ratio["fit"], test.sd[0] * np.sqrt(fit.scale), rtol=1e-2)
    means = fit.confidence_band([0.3])["fit"]
    assert_allclose(fit.difference("c", "a", [0.3])["fit"], means[2] - means[0])
    with pytest.raises(lk.LoessError, match="two levels"):
        fit.difference("a", "d")


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_a_numeric_by_has_a_coefficient_along_x(unit):
    d = DATA.assign(z=unit * DATA["z"].mask(DATA.index < 9, 0))
    d["v"] -= (DATA["z"] - d["z"] / unit) * np.sin(5 * d["x"])
    fit, at = lk.loess("v ~ lo(x) + lo(x, by=z)", d), np.array([0.1, 0.3, 0.9])
    slope = fit.effect("lo(x, by=z)", at)
    assert_allclose(unit * slope["fit"], np.sin(5 * at), atol=0.08)
    low, high = (fit.predict({"x": at, "z": [z] * 3}) for z in (0, unit))
    assert_allclose(high - low, unit * slope["fit"], atol=1e-8)
    assert_allclose(fit.effect("lo(x, by=z)", d)["fit"].mean(), fit.params["z"], rtol=1e-6)
    assert fit.tests.loc["lo(x, by=z)", "interaction_pvalue"] < 1e-10


@pytest.mark.parametrize("window", ["", ", span=0.3", ", edf=7"])
def test_thin_levels_do_not_break_the_fit(window):
    d = DATA.copy()
    d.loc[:0, "g"], d.loc[1:20, ["g", "x"]], d.loc[21:26, "g"] = "one", ["tied", 0.5], "six"
    with pytest.warns(lk.LoessWarning) as said:
        fit = lk.loess(f"y ~ lo(x, by=g{window}) + w", d)
    assert "flat: 'lo(x, by=g" in str(said[0].message) and "[tied]" in str(said[0].message)
    assert set(fit.confidence_band()["g"]) == {"a", "b", "c", "six"}
    assert_allclose(fit.predict(d), fit.fittedvalues, atol=1e-7)
    assert np.isfinite(fit.get_prediction(d[1:30]).summary_frame()).all(axis=None)
    assert fit.tests["interaction_pvalue"].iloc[0] < 1e-6


@pytest.mark.parametrize(
    "left, options",
    [
        ("y", {"quantile": 0.7}),
        ("y", {"family": "symmetric"}),
        ("y", {"cluster": "id", "weights": "weight"}),
        ("y", {"cluster": "g"}),
        ("y", {"weights": "weight", "weight_type": "frequency"}),
        ("Surv(time, died)", {}),
    ],
)
@pytest.mark.filterwarnings("ignore:cluster= gives only")
def test_levels_work_with_other_options(left, options):
    fit = lk.loess(f"{left} ~ lo(x, by=g) + w", DATA, **options)
    gap = (fit.difference if left == "y" else fit.ratio)("c", "b", [0.3, 0.9])["fit"]
    assert_allclose(gap if left == "y" else np.log(gap), 1 + np.sin([1.5, 4.5]), atol=0.45)
    assert fit.tests["interaction_pvalue"].iloc[0] < 1e-3 or options == {"cluster": "g"}
    assert "p for interaction" in str(fit.summary())


def test_groups_may_lack_a_level():
    d = DATA.assign(half=DATA.index % 2).query("half == 0 or g != 'a'")
    fits = lk.loess("y ~ lo(x, by=g) + w", d, by="half")
    assert fits.confidence_band([0.3])["g"].tolist() == list("abcbc")
    assert abs(fits.difference(0, 1, [0.3], term="lo(x, by=g)[c]")["fit"][0]) < 0.3
    assert fits.test()["pvalue"].iloc[0] > 0.01


def test_new_rows_scatter_as_their_own_level_does():
    d = DATA.assign(y=truth(DATA) + (DATA["y"] - truth(DATA)) * np.where(DATA["g"] == "a", 5, 1))
    rows = lk.loess("y ~ lo(x, by=g) + w", d).get_prediction(d).summary_frame()
    widths = (rows["obs_ci_upper"] - rows["obs_ci_lower"]).groupby(d["g"]).median()
    assert_allclose(widths, 3.92 * 0.3 * np.array([5, 1, 1]), rtol=0.25)


def test_many_rows_in_cells_give_the_same_fit(monkeypatch):
    formula = f"v ~ lo(x, by=z, {LINE}) + lo(w, by=g, {LINE})"
    whole = lk.loess(formula, DATA)
    expected = whole.fittedvalues, whole.leverage, whole.bse
    for module in (columns, terms):
        monkeypatch.setattr(module, "EXACT_ROWS", 100)
    fit = lk.loess(formula, DATA)
    for found, wanted in zip((fit.fittedvalues, fit.leverage, fit.bse), expected):
        assert_allclose(found, wanted, rtol=0.02, atol=0.02 * wanted.std())


def test_plots_draw_each_levels_band_and_a_coefficient(fit):
    ax, band = fit.plot(), fit.confidence_band()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list("abc")
    for line, (_, own) in zip(ax.lines, band.groupby("g")):
        assert_allclose(line.get_xydata(), own[["x", "fit"]])
    assert len(fit.plot_effects()) == 3 and fit.plot_diagnostics().axes
    assert "g=c less g=a" in fit.plot_difference("c", "a").get_ylabel()
    slope = lk.loess("v ~ lo(x, by=z)", DATA)
    for band in (True, False):
        assert_allclose(slope.plot(band=band).lines[0].get_ydata(), slope.effect()["fit"])


def test_quantiles_and_breaks_go_by_level():
    fits = lk.loess("y ~ lo(x, by=g, span=0.6)", DATA, quantile=[0.25, 0.75])
    assert fits.confidence_band().groupby(["g", "quantile"]).ngroups == 6
    assert [ax.get_title() for ax in fits.plot().flat] == ["g = a", "g = b", "g = c"]
    d = DATA.assign(y=DATA["y"] + (DATA["x"] >= 0.5) * (DATA["g"] == "b"))
    jumps = lk.loess("y ~ lo(x, by=g, breaks=[0.5]) + w", d).jumps()
    assert_allclose(jumps["fit"], [0, 1, 0], atol=0.4)


def test_groups_compare_their_varying_coefficients():
    fits = lk.loess("count ~ lo(x, by=z)", DATA, by="g", family="poisson")
    bands = fits.confidence_band([0.2, 0.8])
    a, b = (bands[bands["g"] == key] for key in "ab")
    gap = fits.difference("a", "b", [0.2, 0.8])
    assert_allclose(gap["fit"], a["fit"].to_numpy() - b["fit"].to_numpy())
    assert_allclose(gap["se"], np.hypot(a["se"].to_numpy(), b["se"].to_numpy()))
    with pytest.raises(lk.LoessError, match="coefficients"):
        fits.ratio("a", "b", [0.2])
    assert fits.ratio("a", "b", {"x": [0.2], "z": [3]})["lower"][0] > 1


@pytest.mark.parametrize("errors", ["auto", "serial"])
def test_rounding_error_does_not_hide_the_ties_of_a_small_level(errors):
    rng = np.random.default_rng(0)
    x = np.r_[np.arange(200.0), np.repeat([20.0, 60, 100, 140], 3)]
    data = {"g": ["a"] * 200 + ["b"] * 12, "y": np.sin(x / 30) + rng.normal(0, 0.3, 212)}
    exact, rounded = (
        lk.loess("y ~ lo(x, by=g)", data | {"x": own}, errors=errors).fittedvalues
        for own in (x, rng.normal(x, 1e-8))
    )
    assert_allclose(exact, rounded, atol=1e-6)
