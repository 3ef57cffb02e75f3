"""Standard errors against survey's svyglm and clubSandwich. fixtures/sandwich.R made theirs."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import loesskit as lk

SURVEY, CLUSTERS, THEIRS = (
    pd.read_csv(Path(__file__).parent / f"fixtures/{name}.csv")
    for name in ("survey", "clusters", "sandwich")
)
LINE = "lo(x, degree=1, span=1e12)"
STRATA, BINOMIAL = {"weights": "w", "strata": "stratum"}, {"family": "binomial"}
DESIGN = STRATA | {"cluster": "psu"}
# A single smooth takes its residuals from the automatic curve, which here is all but a line.
EXACT, SINGLE = 1e-4, 0.01
CASES = {
    "gaussian": (f"y ~ {LINE} + z", SURVEY, DESIGN, EXACT),
    "binomial": (f"sick ~ {LINE} + z", SURVEY, DESIGN | BINOMIAL, EXACT),
    "part": (f"part ~ {LINE} + z", SURVEY, DESIGN, EXACT),
    "unweighted": (f"y ~ {LINE} + z", SURVEY, DESIGN | {"weights": None}, EXACT),
    "strata": (f"y ~ {LINE} + z", SURVEY, STRATA, EXACT),
    "strata binomial": (f"sick ~ {LINE} + z", SURVEY, STRATA | BINOMIAL, EXACT),
    "alone": (f"y ~ {LINE}", SURVEY, DESIGN, SINGLE),
    "alone binomial": (f"sick ~ {LINE}", SURVEY, DESIGN | BINOMIAL, SINGLE),
    "alone strata": (f"y ~ {LINE}", SURVEY, STRATA, SINGLE),
    "within": (f"y ~ {LINE} + within", CLUSTERS, {"cluster": "id"}, EXACT),
    "between": (f"y ~ {LINE} + within + between", CLUSTERS, {"cluster": "id"}, EXACT),
    "alone clusters": (f"y ~ {LINE}", CLUSTERS, {"cluster": "id"}, SINGLE),
}


def theirs(case):
    """Each slope's estimate, standard error and half-width, which holds its degrees of freedom."""
    table = THEIRS[THEIRS["case"] == case].set_index("term").drop("(Intercept)")
    return table[["estimate", "se"]].assign(half=table["se"] * stats.t.ppf(0.975, table["df"]))


def coefficients(fit):
    return pd.concat([fit.params, fit.bse, fit.conf_int()[1] - fit.params], axis=1).iloc[1:]


@pytest.mark.parametrize("case", CASES)
def test_straight_lines_agree_with_r(case):
    formula, data, options, tolerance = CASES[case]
    fit, expected = lk.loess(formula, data, **options), theirs(case)
    slope = fit.confidence_band([0.5], derivative=1, method="classical").eval("upper = upper - fit")
    assert_allclose(slope[["fit", "se", "upper"]], expected.loc[["x"]], rtol=tolerance)
    if len(expected) > 1:
        assert_allclose(coefficients(fit), expected.drop("x"), rtol=tolerance)


def test_rows_have_hc2_until_one_sways_its_own_fit():
    """Six rows decide `rare`, and so take part of their variance from the others'."""
    found = coefficients(lk.loess(f"y ~ {LINE} + within + rare", CLUSTERS))
    assert_allclose(found.loc["within"], theirs("rows").loc["within"], rtol=1e-3)
    assert_allclose(found.loc["rare"], theirs("rows").loc["rare"], rtol=0.06)


def test_a_subpopulation_may_be_marked_by_weights_or_by_groups():
    data, expected = SURVEY.assign(kept=SURVEY["part"].notna()), theirs("part").drop("x")
    weighed = lk.loess(f"y ~ {LINE} + z", data.eval("w = w * kept"), **DESIGN)
    grouped = lk.loess(f"y ~ {LINE} + z", data, by="kept", **DESIGN)
    for fit in (weighed, grouped[True]):
        assert_allclose(coefficients(fit), expected, rtol=EXACT)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ lo(x) + z"])
def test_the_summary_describes_the_design(formula):
    summary = lk.loess(formula, SURVEY, **DESIGN).summary()
    assert "Number of Clusters: 21\nNumber of Strata: 8" in summary.as_text()
    assert "linearisation" in summary.methods_text() and "McCaffrey" not in summary.methods_text()
    assert "luster" not in lk.loess(formula, SURVEY, **STRATA).summary().as_text()
