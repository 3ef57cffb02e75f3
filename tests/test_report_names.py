"""The names that figures and reports give to terms."""

import matplotlib.pyplot as plt
import pytest
import scipy.stats

import loesskit as lk
from loesskit.report.phrases import bare


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_trend_and_its_cycle_are_told_apart():
    fit = lk.loess("co2 ~ lo(date) + lo(date, period='1Y')", lk.datasets.load("co2").head(96))
    assert [ax.get_xlabel() for ax in fit.plot_effects()] == ["date", "date, within a cycle of 1Y"]
    assert "smooths of date and the cycle of date (period 1Y)" in fit.summary().methods_text()


def test_labels_leave_out_the_formulas_own_syntax():
    formula = "I(Kyphosis == 'present') ~ lo(Age) + lo(Start)"
    fit = lk.loess(formula, lk.datasets.load("kyphosis"), family="binomial", span=1)
    assert fit.plot(term="Age").get_ylabel() == (
        "Kyphosis == 'present'\nadjusted: averaged over Start"
    )
    assert fit.plot(term="Age", reference=50).get_ylabel().startswith("Odds ratio of Kyphosis ==")
    assert fit.summary().methods_text().startswith("Kyphosis == 'present' was")
    assert bare("I(a) - I(b)") == "I(a) - I(b)"


def test_a_coefficients_p_value_follows_from_its_printed_row():
    chicks = lk.datasets.load("chickweight")
    text = lk.loess("weight ~ lo(Time) + C(Diet)", chicks, cluster="Chick").summary().as_text()
    row = next(line for line in text.splitlines() if line.startswith("C(Diet)[T.2]"))
    t, df, p = map(float, row.split()[-3:])
    assert p == pytest.approx(2 * scipy.stats.t.sf(abs(t), df), rel=0.02)


def test_a_levels_interval_is_in_view():
    # Noise of ±1, and a level with few rows, whose interval reaches well past them.
    data = {"x": [*range(20), 5, 9, 14], "g": ["a"] * 20 + ["b"] * 3}
    data["y"] = [(-1) ** k for k in range(20)] + [5, 7, 5]
    fit = lk.loess("y ~ lo(x, span=1) + g", data, errors="independent")
    (ax,) = fit.plot_effects(["g"], level=0.99)
    effect, (low, high) = fit.effect("g", level=0.99), ax.get_ylim()
    assert low <= effect["lower"].min()
    assert effect["upper"].max() <= high


def test_a_note_that_all_groups_share_is_given_once():
    formula = "hwy ~ lo(displ) + cyl"
    fits = lk.loess(formula, lk.datasets.load("mpg"), by="year", errors="independent")
    assert fits.summary().as_text().count("If several rows come from one subject") == 1
