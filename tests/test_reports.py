"""Summaries as text, HTML and LaTeX."""

import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

import loesskit as lk

ODD = "<b>a_b & 5% $x$ #{^~\\ [α]"


@pytest.fixture
def odd_reports(mpg):
    data = mpg.rename(columns={"displ": ODD, "drv": "_by <i>"})
    data["_by <i>"] = data["_by <i>"].map({"4": "[4]", "f": "*<f>", "r": "$$r"})
    formula = f"hwy ~ `{ODD}`"
    return [
        lk.loess(formula + " + cty", data, span=0.8, feature_weights={ODD: 2}).summary(),
        lk.loess(formula, data, by="_by <i>").summary(),
        lk.knn(f"`_by <i>` ~ `{ODD}`", data).summary(),
    ]


def test_the_short_form_is_rs(cars):
    assert repr(lk.loess("dist ~ speed", cars, span=0.75, surface="interpolate")).splitlines() == [
        "Call:",
        "loess('dist ~ speed', span=0.75, surface='interpolate')",
        "",
        "Number of Observations: 50",
        "Equivalent Number of Parameters: 4.83",
        "Residual Standard Error: 15.29",
        "Span: 0.75 (37 rows)",
    ]


def test_the_summary_says_what_was_done():
    fit = lk.loess("Ozone ~ Wind", lk.datasets.load("airquality"), span="gcv", family="symmetric")
    summary = fit.summary()
    for expected in (
        "Number of Observations: 116 (37 dropped for missing values)",
        f"Equivalent Number of Parameters: {fit.enp:.2f}",
        f"Trace of smoother matrix (edf): {fit.edf:.2f}",
        f"Residual Scale Estimate: {fit.sigma:.4g}",
        f"GCV: {fit.gcv:.5g}",
        f"{fit.resid.median():.4g}",
        "chosen by GCV",
        "symmetric (iterations = 4)",
        "against a linear fit",
    ):
        assert expected in summary.as_text()
    for expected in ("robust local quadratic", "116 observations", "generalized cross-validation"):
        assert expected in summary.methods_text()


def test_names_stay_text_in_html(odd_reports):
    class Page(HTMLParser):
        def handle_starttag(self, tag, attrs):
            assert tag in ("div", "style", "p", "code", "table", "caption", "tr", "th", "td")

        def handle_data(self, data):
            texts.append(data)

    texts = []
    for report in odd_reports:
        Page().feed(report.as_html())
    assert {ODD, "*<f>", "_by <i>"} <= set(texts)


def test_names_stay_text_in_latex(odd_reports):
    for report in odd_reports:
        assert not re.search(r"(?<!\\)[%$#_]|[<>^~α]|\\\\\s*[\[]", report.as_latex())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(odd_reports, tmp_path):
    body = "\n".join(report.as_latex() for report in odd_reports)
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-800:]
