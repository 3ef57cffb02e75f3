"""Cox models, against coxph (tests/fixtures/cox.R), brute force and simulation."""

import json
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
    assert fit._analysis.statistics.aic == pytest.approx(known["aic"][0])
    resid = fit.resid.repeat(DATA["f"]) if case == "frequency" else fit.resid
    assert_allclose(resid[:20], known["resid"], atol=1e-6)
    tests = fit.proportional_hazards["pvalue"]
    assert_allclose(tests[[tests.index[0], "z", "g", "all terms"]], known["drift"], rtol=1e-4)
