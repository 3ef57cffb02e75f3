"""Comparing models: anova between nested fits, and likelihoods."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import loesskit as lk
from tests.test_varying import DATA, GLMS, LINE, make


def pvalue(*fits):
    return lk.anova(*fits)["Pr(>F)"].iloc[-1]


def ours(formula, data=DATA, **options):
    return lk.loess(formula, data, **options)


@pytest.mark.parametrize("response", GLMS)
@pytest.mark.parametrize("weights", [None, "precision", "frequency"])
@pytest.mark.parametrize("rest", ["", " + w + g"])
def test_likelihoods_are_statsmodels_for_straight_lines(response, weights, rest):
    family, theirs = GLMS[response]
    options = {"weights": "weight", "weight_type": weights} if weights else {}
    fit = ours(f"{response} ~ lo(x, {LINE}){rest}", family=family, **options)
    data = DATA.loc[DATA.index.repeat(DATA["weight"])] if weights == "frequency" else DATA
    given = data["weight"] if weights == "precision" else np.ones(len(data))
    formula = f"{response} ~ x{rest}"
    model = smf.glm(formula, data, family=theirs, var_weights=given)
    other = (smf.wls(formula, data, weights=given) if family == "gaussian" else model).fit()
    assert_allclose([fit.llf, fit.aic], [other.llf, other.aic], rtol=1e-6)


def test_likelihoods_with_trials_and_exposure():
    d = DATA.assign(trials=DATA["count"] + DATA["weight"])
    fit = ours(f"I(count / trials) ~ lo(x, {LINE}) + w", d, family="binomial", weights="trials")
    glm = smf.glm("count + weight ~ x + w", d, family=sm.families.Binomial()).fit()
    assert_allclose(fit.llf, glm.llf, rtol=1e-6)
    assert (
        pvalue(glm, ours("I(count / trials) ~ lo(x) + w", d, family="binomial", weights="trials"))
        < 0.01
    )
    fit = ours(f"count ~ lo(x, {LINE}) + w", family="poisson", exposure="size")
    glm = smf.glm("count ~ x + w", d, family=sm.families.Poisson(), exposure=d["size"]).fit()
    assert_allclose(fit.llf, glm.llf, rtol=1e-6)
    assert np.isnan(pvalue(glm, fit))


@pytest.mark.parametrize(
    "options",
    [{"quantile": 0.5}, {"family": "symmetric"}, {"weights": "weight", "weight_type": "sampling"}],
)
def test_some_fits_have_no_likelihood(options):
    fit = ours("y ~ x", span=0.5, **options)
    assert fit.llf is None and fit.aic is None


def test_straight_models_have_the_glms_test():
    d = DATA.assign(h=DATA["id"] % 4)
    glms = [
        smf.glm(f"event ~ x{rest}", d, family=sm.families.Binomial()).fit()
        for rest in ("", " + C(h) + z")
    ]
    wald = glms[1].wald_test(np.eye(6)[[1, 2, 3, 5]], scalar=True)
    rich = ours(f"event ~ lo(x, {LINE}) + C(h) + z", d, family="binomial")
    for plain in (glms[0], ours(f"event ~ lo(x, {LINE})", d, family="binomial")):
        table = lk.anova(plain, rich)
        assert_allclose(table.iloc[1, 2:], [4, wald.statistic / 4, wald.pvalue], rtol=1e-3)
        assert_allclose(table["Deviance"], [glm.deviance for glm in glms], rtol=1e-6)


@pytest.mark.parametrize("left", ["y", "Surv(time, died)"])
def test_anova_agrees_with_the_richer_fits_own_tests_in_any_order(left):
    common, varying = ours(f"{left} ~ lo(x) + g + w"), ours(f"{left} ~ lo(x, by=g) + w")
    expected = np.log(varying.tests["interaction_pvalue"].iloc[0])
    shuffled = ours(f"{left} ~ lo(x) + g + w", DATA.sample(frac=1, random_state=0))
    for pair in [(common, varying), (varying, shuffled)]:
        assert_allclose(np.log(pvalue(*pair)), expected, rtol=1e-3)
    more = ours(f"{left} ~ lo(x) + g + w + z")
    assert_allclose(pvalue(common, more), more.pvalues["z"], atol=0.03)


@pytest.mark.parametrize(
    "plainer, richer, is_real",
    [
        ("x", "lo(x) + w", True),
        ("x", "lo(x) + lo(z)", False),
        ("lo(x) + g + w", "lo(x) + g + lo(w)", False),
        ("lo(w) + x", "lo(w) + lo(x)", True),
        (f"lo(x, {LINE}) + w", "lo(x) + w", True),
        ("lo(x, span=2, degree=1) + w", "lo(x, span=0.4) + w", True),
        ("lo(x) + lo(w)", "x + w", False),
    ],
)
def test_anova_finds_only_what_is_there(plainer, richer, is_real):
    found = pvalue(ours(f"y ~ {plainer}"), ours(f"y ~ {richer}"))
    assert found < 1e-5 if is_real else found > 0.02


def test_a_glm_beside_a_curve():
    glm = smf.glm("count ~ x", DATA, family=sm.families.Poisson()).fit()
    fit = ours("count ~ x", family="poisson")
    assert_allclose(pvalue(glm, fit), fit.tests.loc["linear", "pvalue"])


def test_true_hypotheses_are_rejected_at_about_the_level():
    found = []
    for seed in range(40):
        d = make(150, seed).assign(y=lambda d: d["y"] + np.sin(5 * d["x"]) * (d["g"] == "b"))
        found.append(pvalue(ours("y ~ lo(x) + g + w", d), ours("y ~ lo(x, by=g) + w", d)))
    assert np.mean(np.less(found, 0.05)) <= 0.15 and 0.35 < np.mean(found) < 0.65


@pytest.mark.parametrize(
    "other, reason",
    [
        (lambda: ours("y ~ lo(x) + z"), "only model . has 'w'"),
        (lambda: ours("y ~ lo(w) + x"), r"only model 1 has 'lo\(x\)'"),
        (lambda: smf.ols("y ~ x + w + z", DATA).fit(), "only model 2 has 'z'"),
        (lambda: ours("y ~ lo(x) + w + z", DATA[1:]), "different data"),
        (lambda: ours("y ~ lo(x) + w + z", quantile=0.5), "family"),
        (
            lambda: smf.glm(
                "y ~ x", DATA.assign(y=DATA["size"]), family=sm.families.Tweedie()
            ).fit(),
            "links",
        ),
    ],
)
def test_models_that_are_not_nested_are_refused(other, reason):
    with pytest.raises(lk.LoessError, match=reason):
        lk.anova(ours("y ~ lo(x) + w"), other())
