"""Cox models, against coxph (tests/fixtures/cox.R), brute force and simulation."""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import loesskit as lk

FIXTURES = Path(__file__).parent / "fixtures"
DATA = pd.read_csv(FIXTURES / "cox.csv")
COXPH = json.loads((FIXTURES / "cox.json").read_text("utf-8"))
NEW = pd.DataFrame({"x": [-1, 0.5], "z": [0.2, 0.7], "g": ["a", "b"], "site": [1, 3]})
LINES = "lo(x, degree=1, span=1e12) + z + g"
BASIC, LATE = f"Surv(time, died) ~ {LINES}", f"Surv(entry, time, died) ~ {LINES} + strata(site)"
CASES = {
    "plain": (BASIC, {}),
    "late": (LATE, {}),
    "precision": (LATE, {"weights": "w", "weight_type": "precision"}),
    "frequency": (BASIC, {"weights": "f", "weight_type": "frequency"}),
    "clustered": (LATE, {"cluster": "id"}),
    "weighted": (BASIC, {"weights": "w"}),
    "both": (LATE, {"weights": "w", "cluster": "id"}),
    "survey": (BASIC, {"weights": "w", "cluster": "unit", "strata": "layer"}),
}
MODEL_BASED = list(CASES)[:4]


@cache
def straight(case):
    formula, options = CASES[case]
    return lk.loess(formula, DATA, **options)


@pytest.mark.parametrize("case", CASES)
def test_straight_lines_give_the_coefficients_and_errors_of_coxph(case):
    fit, known, names = straight(case), COXPH[case], ["z", "g[T.b]", "g[T.c]"]
    assert sorted(fit.params.index) == sorted(names) == sorted(fit.cov_params())
    ratio = fit.contrast([1], reference=0).iloc[0]
    assert_allclose([np.log(ratio["fit"]), *fit.params[names]], known["params"], atol=1e-6)
    assert_allclose([ratio["se"] / ratio["fit"], *fit.bse[names]], known["bse"], rtol=1e-6)
    assert case == "survey" or fit.concordance == pytest.approx(known["concordance"][0])


@pytest.mark.parametrize("case", MODEL_BASED)
def test_survival_is_that_of_survfit(case):
    found = straight(case).survival(NEW, [2, 5.5, 12], method="classical")
    assert found.index.tolist() == [0, 0, 0, 1, 1, 1] and found["time"].tolist() == [2, 5.5, 12] * 2
    for column in ("fit", "se", "lower", "upper"):
        assert_allclose(found[column], COXPH[case][column], rtol=1e-5)


@pytest.mark.parametrize("case", MODEL_BASED)
def test_the_likelihood_residuals_and_drift_tests_are_those_of_coxph(case):
    fit, known = straight(case), COXPH[case]
    assert_allclose([fit.null_deviance, fit.deviance], -2 * np.array(known["llf"]))
    assert (fit.llf, fit.aic) == pytest.approx((known["llf"][1], known["aic"][0]))
    resid = fit.resid.repeat(DATA["f"]) if case == "frequency" else fit.resid
    assert_allclose(resid[:20], known["resid"], atol=1e-6)
    tests = fit.proportional_hazards["pvalue"]
    assert_allclose(tests[[tests.index[0], "z", "g", "all terms"]], known["drift"], rtol=1e-4)


def test_scaled_schoenfeld_residuals_are_drawn_as_coxph_has_them():
    panel = next(ax for ax in straight("plain").plot_diagnostics().axes if "z" in ax.get_title())
    drawn = panel.collections[0].get_offsets()[:, 1]
    assert_allclose(np.sort(drawn), np.sort(COXPH["plain"]["schoenfeld"]), atol=1e-4)


def test_copies_of_a_row_in_one_cluster_tell_no_more_than_the_row():
    data = simulated(400)
    formula, new = "Surv(time, died) ~ lo(x, degree=1, span=1e12) + z", {"x": [0], "z": [0]}
    once = lk.loess(formula, data, cluster=data.index.to_numpy())
    thrice = lk.loess(formula, pd.concat([data] * 3).reset_index(), cluster="index")
    plain, *robust = (
        fit.survival(new, [0.3, 1])["se"] for fit in (lk.loess(formula, data), once, thrice)
    )
    assert_allclose(*robust, rtol=0.02)
    assert_allclose(plain, robust[0], rtol=0.1)
    assert_allclose(once.proportional_hazards["F"], thrice.proportional_hazards["F"], atol=0.05)


def test_splitting_the_follow_up_changes_nothing():
    whole = DATA[DATA["time"] > 4]
    early, late = whole.assign(entry=0, time=4, died=0), whole.assign(entry=4)
    pieces = pd.concat([early, late, DATA[DATA["time"] <= 4].assign(entry=0)])
    fit, known = lk.loess(f"Surv(entry, time, died) ~ {LINES}", pieces), straight("plain")
    assert_allclose([*fit.params, *fit.bse], [*known.params, *known.bse], atol=1e-6)
    assert fit.concordance == pytest.approx(known.concordance)


def test_times_that_differ_by_rounding_are_tied():
    blurred = DATA.assign(time=(DATA["time"] / 7 + DATA["z"]) - DATA["z"])
    assert blurred["time"].nunique() > DATA["time"].nunique()
    assert_allclose(lk.loess(BASIC, blurred).params, straight("plain").params, atol=1e-7)


def test_a_huge_hazard_does_not_swamp_another_stratum():
    first = DATA.iloc[:1].assign(z=-60, time=0.5, entry=0, died=1, site=3)
    fit = lk.loess(LATE, pd.concat([DATA, first]))
    assert_allclose(fit.params, straight("late").params, atol=1e-4)


def simulated(rows, curve=lambda x: x**2 / 2, seed=0):
    rng = np.random.default_rng(seed)
    x, z, g = rng.uniform(-2, 2, rows), rng.normal(size=rows), rng.choice(["a", "b"], rows)
    life, lost = rng.exponential(np.exp(-curve(x) - z / 2)), rng.uniform(0, 3, rows)
    return pd.DataFrame({"x": x, "z": z, "g": g, "time": np.fmin(life, lost), "died": life < lost})


@cache
def curved():
    return lk.loess("Surv(time, died) ~ lo(x) + z", simulated(1500))


def test_hazard_ratios_are_against_the_median_and_hold_the_truth():
    fit, median = curved(), simulated(1500)["x"].median()
    band = fit.contrast()
    truth = np.exp((band["x"] ** 2 - median**2) / 2)
    assert band.loc[band["x"] == median, ["fit", "lower", "upper"]].to_numpy().tolist() == [[1] * 3]
    assert truth.between(band["lower"], band["upper"]).mean() > 0.9
    assert np.abs(np.log(band["fit"] / truth)).max() < 0.3
    assert fit.tests.loc["lo(x)", "nonlinear_pvalue"] < 1e-10


def test_predictions_are_hazards_against_the_average_row():
    fit, rows = curved(), simulated(1500).head()
    assert np.log(fit.fittedvalues).mean() == pytest.approx(0, abs=1e-8)
    assert fit.resid.sum() == pytest.approx(0, abs=1e-8)
    hazards = -np.log(fit.survival(rows, 0.5)["fit"])
    assert_allclose(hazards / hazards[0], fit.predict(rows) / fit.fittedvalues[0])
    assert_allclose(fit.get_prediction(rows).summary_frame()["mean"], fit.fittedvalues[:5])
    again = pickle.loads(pickle.dumps(fit))
    assert_allclose(again.survival(rows, 0.5), fit.survival(rows, 0.5))


def test_a_surface_alone_has_no_coefficients_and_one_band_by_any_route():
    data = simulated(400)
    fit = lk.loess("Surv(time, died) ~ x + z", data)
    assert fit.params.empty and fit.cov_params().empty
    band, whole = fit.confidence_band(data), fit.get_prediction(data).summary_frame()
    assert_allclose(band["fit"], fit.fittedvalues)
    assert_allclose(band["upper"], whole["mean_ci_upper"], rtol=1e-6)


def test_survival_starts_at_one_and_is_unknown_after_the_follow_up():
    with pytest.warns(lk.ExtrapolationWarning, match="after the end"):
        found = curved().survival({"x": [0, np.nan], "z": [0, 0]}, [0, 99])
    assert found.iloc[0, -4:].tolist() == [1, 0, 1, 1] and found.iloc[1:, -4:].isna().all(axis=None)


def test_durations_are_times():
    fit = lk.loess(BASIC, DATA.assign(time=pd.to_timedelta(DATA["time"], unit="D")))
    found = fit.survival(NEW, ["2D", pd.Timedelta("12D")], method="classical")
    assert found["time"].iloc[1] == pd.Timedelta("12D")
    assert_allclose(found["fit"], np.take(COXPH["plain"]["fit"], [0, 2, 3, 5]), rtol=1e-5)


def test_the_summary_says_what_the_event_is():
    lung = lk.datasets.load("lung")
    fit = lk.loess("Surv(time, status) ~ lo(age) + C(sex)", lung, cluster=lung.index // 2)
    text = " ".join(str(fit.summary()).split())
    assert "Number of Events: 165 (status == 2)" in text and "Intercept" not in text
    assert all(words in text for words in ("Concordance: 0.6", "Proportional hazards", "robust"))
    assert "Cox" in fit.summary().methods_text()


def test_a_level_without_events_is_unbounded_and_leaves_the_rest_alone():
    data = DATA.assign(died=DATA["died"] * (DATA["g"] != "c"))
    with pytest.warns(lk.LoessWarning, match=r"unbounded for 'g\[T.c\]',"):
        fit = lk.loess(BASIC, data)
    rest = lk.loess(BASIC, data[data["g"] != "c"])
    assert_allclose(fit.bse[rest.bse.index], rest.bse, rtol=1e-5)
    assert fit.bse["g[T.c]"] == np.inf


def test_a_monotone_ratio_and_its_limits_rise():
    fit = lk.loess("Surv(time, died) ~ x", simulated(400, np.tanh), monotone="increasing")
    assert (fit.contrast()[["fit", "lower", "upper"]].diff().iloc[1:] >= -1e-9).all(axis=None)


@pytest.mark.parametrize("baselines", ["", " + strata(g)"])
def test_a_smooth_may_vary_by_a_factor(baselines):
    parts = simulated(500).assign(g="a"), simulated(500, lambda x: 1 - x / 2, 1).assign(g="b")
    fit = lk.loess(f"Surv(time, died) ~ lo(x, by=g) + z{baselines}", pd.concat(parts))
    assert fit.tests["interaction_pvalue"].iloc[0] < 1e-6
    assert_allclose(np.log(fit.contrast([1.5], reference=0)["fit"]), [1.125, -0.75], atol=0.35)
    if baselines:
        with pytest.raises(lk.LoessError, match="baseline hazard of its own"):
            fit.ratio("a", "b")
    else:
        a, b = fit.predict({"x": [1, 1], "z": [0, 0], "g": ["a", "b"]})
        assert fit.ratio("a", "b", [1.0])["fit"][0] == pytest.approx(a / b)


def test_groups_are_compared_whatever_their_baselines():
    first, alike = simulated(400).assign(g="a"), simulated(400, seed=1).assign(g="b")
    formula, other = "Surv(time, died) ~ lo(x) + z", simulated(400, np.sin, 1).assign(g="b")
    fits = lk.loess(formula, pd.concat([first, alike.assign(time=alike["time"] * 9)]), by="g")
    assert fits.test()["pvalue"].iloc[0] > 0.05
    assert lk.loess(formula, pd.concat([first, other]), by="g").test()["pvalue"].iloc[0] < 1e-6
    assert fits.contrast([pd.concat([first, alike])["x"].median()])["fit"].tolist() == [1, 1]
    sooner, later = fits.survival({"x": [0], "z": [0]}, 1)["fit"]
    assert sooner < 0.5 < later


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        (BASIC, {"family": "poisson"}, "leave out family="),
        (BASIC, {"quantile": [0.1, 0.5]}, "leave out quantile="),
        (BASIC, {"errors": "serial"}, "give cluster="),
        (BASIC, {"weights": 1 - DATA["died"]}, "has the event"),
        (f"{LATE} + site", {}, "'site' is the same for all"),
        ("Surv(time, died) ~ id + strata(id)", {}, "is the same for all"),
        ("Surv(time, died) ~ lo(z) + C(x)", {}, r"with strata\(\)"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, words):
    with pytest.raises(lk.LoessError, match=words):
        lk.loess(formula, DATA, **options)
