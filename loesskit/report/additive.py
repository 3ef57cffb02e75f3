"""What the reports of an additive fit say."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from loesskit.additive.covariance import Dependent
from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.errors import count
from loesskit.inference.comparison import FTest
from loesskit.report import notes, phrases
from loesskit.report.describe import TEST_HEADERS, Row, group_notes, row_of_test, rows_used
from loesskit.report.figures import QUANTILES
from loesskit.report.phrases import joined, number, p_value
from loesskit.report.summary import Section, Summary
from loesskit.version import __version__

BRIEF_COEFFICIENTS = 20


def brief(analysis: AdditiveAnalysis) -> Summary:
    params = analysis.params
    rows = [(str(name), number(value)) for name, value in params.iloc[:BRIEF_COEFFICIENTS].items()]
    edf = zip(analysis.design.smooths, analysis.fit.state.system.edf)
    sections = [
        Section("", list(_headline(analysis))),
        Section(f"Coefficients{_on_link(analysis)}", rows),
        Section("Smooth terms", [(smooth.name, f"edf {value:.2f}") for smooth, value in edf]),
    ]
    said = [f"summary() lists all {len(params):,} coefficients."] * (len(params) > len(rows))
    said += [*_cautions(analysis), *[_noise(analysis)] * isinstance(analysis.covariance, Dependent)]
    return Summary([call(analysis)], sections, said)


def full(analysis: AdditiveAnalysis) -> Summary:
    quantiles = [["", *map(number, _quantiles(analysis))]]
    sections = [
        Section(
            f"{analysis.family.residual_name}s", quantiles, ["", "Min", "1Q", "Median", "3Q", "Max"]
        ),
        *_terms(analysis),
        Section("", [*_headline(analysis), *_figures(analysis)]),
        Section("Control settings", list(_controls(analysis))),
    ]
    said = [*_cautions(analysis), _noise(analysis)]
    if not analysis.smooths[0].clusters:
        said.append("If several rows come from one subject, give cluster=.")
    return Summary(
        [call(analysis)], sections, said, methods([analysis]), figures=partial(_frame, [analysis])
    )


def groups(
    analyses: Mapping[Hashable, AdditiveAnalysis],
    failures: Mapping[Hashable, str],
    test: FTest | None,
) -> Summary:
    """In full; or without the `test` between the groups, in brief."""
    in_full = test is not None
    first, *_ = every = list(analyses.values())
    by, explained = first.settings.by, first.family.explained_name
    rows = [
        [phrases.key(key), f"{len(a.sample)}", f"{a.fit.edf:.2f}", f"{a.fit.rsquared:.3f}"]
        for key, a in analyses.items()
    ]
    sections = [Section("", rows, [", ".join(by), "n", "edf", explained])]
    said = ["The response is measured in days."] * first.design.response_scale.is_time
    if test is not None and not np.isnan(test.p):
        row = row_of_test("one model serves all groups", test)
        sections.append(Section("Approximate test", [row], TEST_HEADERS))
    for key, analysis in analyses.items() if in_full else ():
        sections += _terms(analysis, f" for {phrases.named_key(by, key)}")
    if in_full:
        said += group_notes(analyses, lambda analysis: [*_cautions(analysis), _noise(analysis)])
    said += [f"Group {key!r} was not fitted. {reason}" for key, reason in failures.items()]
    index = pd.Index(list(analyses), tupleize_cols=len(by) > 1).set_names(list(by))
    text = methods(every) if in_full else ""
    return Summary([call(first)], sections, said, text, figures=partial(_frame, every, index))


def call(analysis: Any) -> str:
    return phrases.call(analysis)


def methods(analyses: Sequence[AdditiveAnalysis]) -> str:
    first = analyses[0]
    design, settings, family = first.design, first.settings, first.family
    smooths = joined(list(map(phrases.smooth_name, design.smooths)))
    terms = list(map(phrases.bare, first.linear_terms))
    linear = f", and {'linear terms' if terms[1:] else 'a linear term'} in {joined(terms)}"
    each = f", separately for each {joined(settings.by)}," * bool(settings.by)
    degrees = dict.fromkeys(phrases.DEGREES[own.settings.degree] for own in first.smooths)
    rows = count(sum(len(analysis.sample) for analysis in analyses), "observation")
    meaning = first.smooths[0].weight_type
    rows += f", weighted by {phrases.WEIGHTS[meaning]}" if meaning else ""
    rows += "; rates per unit of exposure" * (design.exposure is not None)
    kind = "a generalized additive" if family.link.ratio else "an additive"
    sentences = [
        f"{phrases.bare(design.response)} was fitted{each} by {kind} model with "
        f"{'smooths' if design.smooths[1:] else 'a smooth'} of {smooths}{linear * bool(terms)} "
        f"({rows}), using loesskit {__version__}.",
        f"Smoothing was by {family.method(f'local {joined(list(degrees))}')}.",
    ]
    if design.linear is not None:
        sentences.append("Coefficients were estimated from partial residuals (Speckman 1988).")
    for smooth, own, edf in zip(design.smooths, first.smooths, first.fit.state.system.edf):
        giving = "" if settings.by else f", giving {edf:.1f} effective degrees of freedom"
        how = f"set to {own.units.argument(own.fit.size)}"
        if own.fit.selection:
            how = f"chosen on its partial residuals by {phrases.criterion(own)[1]}"
        elif own.settings.measure == "edf":
            how = f"set for edf={own.settings.size:g}"
        details = "; ".join(phrases.smoother_details(own))
        sentences.append(f"The window of {smooth.short_name} was {how}{giving} ({details}).")
    return " ".join([*sentences, *dict.fromkeys(map(_noise, analyses)), phrases.BANDS])


def _on_link(analysis: AdditiveAnalysis) -> str:
    link = analysis.family.link
    return f" on the {link.name} scale" if link.ratio else ""


def _terms(analysis: AdditiveAnalysis, whose: str = "") -> Iterator[Section]:
    table, tests = analysis.coefficients, analysis.tests
    # Each t has degrees of freedom of its own. Where they are few, a large t has a large p-value.
    is_t = not np.isinf(table["df"]).all()
    rows = [
        [name, number(estimate), number(se), number(t, 3), *[number(df, 3)] * is_t, p_value(p)]
        for name, estimate, se, t, df, p in table.itertuples()
    ]
    headers = ["", "Estimate", "Std. Error"]
    headers += ["t value", "Df", "Pr(>|t|)"] if is_t else ["z value", "Pr(>|z|)"]
    yield Section(f"Coefficients{whose}{_on_link(analysis)}", rows, headers)

    cells = [
        [name, f"{edf:.2f}", number(f), f"{df:.2f}" if df == df else "NA", *map(p_value, pvalues)]
        for name, edf, f, df, *pvalues in tests.itertuples()
    ]
    smooths, headers = (
        len(analysis.smooths),
        ["", "edf", "F-value", "Df", "Pr(>F)", "p against a line"],
    )
    searched = ", allowing for the search" * any(own.fit.selection for own in analysis.smooths)
    yield Section(f"Smooth terms{whose} (approximate tests{searched})", cells[:smooths], headers)
    if wide := [[row[0], *row[2:5]] for row in cells[smooths:] if float(row[1]) > 1]:
        title = f"Terms with several coefficients{whose}"
        yield Section(title, wide, ["", *headers[2:5]])


def _headline(analysis: AdditiveAnalysis) -> Iterator[Row]:
    design, first, family = analysis.design, analysis.smooths[0], analysis.family
    dropped = {
        "dropped for missing values": len(design.index) - len(design.y),
        "with zero weight": first.idle_rows,
    }
    yield "Number of Observations", rows_used(len(analysis.sample), dropped)
    if first.clusters:
        yield "Number of Clusters", f"{first.clusters}"
    if family.link.ratio:
        yield "Residual Deviance", number(analysis.fit.deviance, 5)
    elif analysis.settings.quantile:
        yield "Mean Check Loss", number(analysis.fit.deviance / analysis.sample.total_weight)
    else:
        at_mean = " (at the mean weight)" * (first.weight_type not in (None, "frequency"))
        yield family.scale_name, number(analysis.spread) + at_mean


def _figures(analysis: AdditiveAnalysis) -> Iterator[Row]:
    fit, family = analysis.fit, analysis.family
    yield "Effective degrees of freedom (edf)", f"{fit.edf:.2f}"
    yield "Residual degrees of freedom", f"{fit.df_resid:.2f}"
    if family.link.ratio:
        yield "Null deviance", number(fit.null_deviance, 5)
        yield "Dispersion", f"{number(fit.scale)} ({'fixed' if fit.scale == 1 else 'estimated'})"
    yield family.explained_name, number(fit.rsquared)


def _controls(analysis: AdditiveAnalysis) -> Iterator[Row]:
    for smooth, own in zip(analysis.design.smooths, analysis.smooths):
        window = f"{own.units.name} {phrases.size_details(own)}" if not own.fit.varies else ""
        window = window or f"automatic; {phrases.variation(own).partition(', and')[0]}"
        degree = f"degree {own.settings.degree}{' at most' * bool(own.fit.found)}"
        period = own.settings.period is not None and f"period {own.settings.period}"
        parts = window, degree, own.settings.kernel, period, own.settings.monotone
        yield smooth.short_name, "; ".join(part for part in parts if part)
    family = analysis.family
    yield "family", family.label if family.pools or family.is_kinked else family.name
    if analysis.design.response_scale.is_time:
        yield "response", "measured in days"
    if meaning := analysis.smooths[0].weight_type:
        yield "weights", f"read as {phrases.WEIGHTS[meaning]}"


def _cautions(analysis: AdditiveAnalysis) -> Iterator[str]:
    if 0 < (clusters := analysis.smooths[0].clusters) < notes.FEW_CLUSTERS:
        yield f"With only {clusters} clusters, the standard errors, bands and tests are rough."


def _noise(analysis: AdditiveAnalysis) -> str:
    return f"Standard errors {analysis.covariance.words()}."


def _quantiles(analysis: AdditiveAnalysis) -> np.ndarray:
    resid = analysis.fit.pearson
    if not analysis.family.link.ratio:  # At the mean weight, so that they are in y's own units.
        resid = resid / np.sqrt(analysis.sample.total_weight / len(resid))
    return np.quantile(resid, list(QUANTILES.values()))


def _frame(analyses: Sequence[AdditiveAnalysis], index: pd.Index | None = None) -> pd.DataFrame:
    return pd.DataFrame(list(map(_numbers, analyses)), index)


def _numbers(analysis: AdditiveAnalysis) -> dict[str, Any]:
    design, fit, first = analysis.design, analysis.fit, analysis.smooths[0]
    found = {
        "nobs": len(analysis.sample),
        "n_missing": len(design.index) - len(design.y),
        "n_zero_weight": first.idle_rows,
        "n_clusters": first.clusters or None,
        "weight_type": first.weight_type,
        "family": analysis.family.name,
        "resid_sd": analysis.spread,
        "sigma": np.sqrt(fit.scale),
        "noise": analysis.covariance.words(),
    }
    for name in ("edf", "df_resid", "scale", "deviance", "null_deviance", "rsquared"):
        found[name] = getattr(fit, name)
    found |= {f"resid_{name}": value for name, value in zip(QUANTILES, _quantiles(analysis))}
    for table in (analysis.tests, analysis.coefficients.drop(columns="df")):
        for term, row in table.iterrows():
            found |= {f"{term}_{name}": value for name, value in row.dropna().items()}
    return found
