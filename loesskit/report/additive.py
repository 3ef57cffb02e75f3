"""What the reports of an additive fit say."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.errors import count
from loesskit.report import cox, describe, figures, jumps, notes, phrases
from loesskit.report.describe import Row
from loesskit.report.phrases import joined, number, p_value
from loesskit.report.summary import Section, Summary
from loesskit.version import __version__

BRIEF_COEFFICIENTS, MOST_COEFFICIENTS, MOST_OVERLAPS = 20, 200, 5
SAME_IN_GROUPS = "one model serves all groups"
cells = describe.statistics_cells


def brief(analysis: AdditiveAnalysis) -> Summary:
    params = analysis.params
    rows = [(str(name), number(value)) for name, value in params.iloc[:BRIEF_COEFFICIENTS].items()]
    edf = zip(analysis.design.smooths, analysis.fit.smooth_edf)
    sections = [
        Section("", _headline(analysis)),
        Section(f"Coefficients{analysis.family.link.on_scale}", rows),
        Section(
            "Smooth terms",
            [(smooth.name + smooth.suffix, f"edf {value:.2f}") for smooth, value in edf],
        ),
    ]
    said = [f"summary() lists all {len(params):,} coefficients."] * (len(params) > len(rows))
    said += [*cautions(analysis), *[_noise(analysis)] * bool(analysis.covariance.along)]
    return Summary([phrases.call(analysis)], [own for own in sections if own.rows], said)


def full(analysis: AdditiveAnalysis) -> Summary:
    details = describe.details(analysis, "Effective degrees of freedom (edf)")
    sections = [
        describe.residual_section(analysis),
        *_terms(analysis),
        *jumps.sections({"": analysis}),
        Section("", [*_headline(analysis), *details]),
        Section("Control settings", list(_controls(analysis))),
    ]
    said = [*cautions(analysis), *remarks(analysis)]
    frame = partial(figures.one_row, numbers, analysis)
    return Summary([phrases.call(analysis)], sections, said, methods([analysis]), figures=frame)


def of_several(named: Mapping[str, AdditiveAnalysis]) -> Iterator[Section]:
    for name, analysis in named.items():
        yield from _terms(analysis, f" for {name}")
    yield from jumps.sections(named)
    if analysis.design.response_scale.is_time:
        yield Section("Control settings", [("response", "measured in days")])


def p_values(analysis: AdditiveAnalysis) -> dict[str, str]:
    """None for a table of several fits, since each has its tables of terms."""
    return {}


def remarks(analysis: AdditiveAnalysis) -> Iterator[str]:
    yield _noise(analysis)
    if not analysis.clusters:
        yield cox.SUBJECTS if analysis.design.follow_up else notes.SUBJECTS


def methods(analyses: Sequence[AdditiveAnalysis]) -> str:
    first = analyses[0]
    design, settings, family = first.design, first.settings, first.family
    smooths = joined([phrases.smooth_name(design.smooths[k]) for k in first.firsts])
    terms = list(map(phrases.plain_name, first.linear_terms))
    linear = f", and {'linear terms' if terms[1:] else 'a linear term'} in {joined(terms)}"
    each = f", separately for each {joined(settings.by)}," * bool(settings.by)
    degrees = dict.fromkeys(phrases.DEGREES[own.settings.degree] for own in first.smooths)
    rows = count(sum(len(analysis.sample) for analysis in analyses), "observation")
    meaning = first.weight_type
    rows += f", weighted by {phrases.WEIGHTS[meaning]}" if meaning else ""
    if design.follow_up:
        rows += f"; {count(sum(own.statistics.events for own in analyses), 'event')}"  # type: ignore[attr-defined]
    rows += "; rates per unit of exposure" * (design.exposure is not None)
    kind = "a generalized additive" if family.has_link else "an additive"
    kind = "an additive Cox proportional hazards" if design.follow_up else kind
    sentences = [
        f"{phrases.bare(design.response)} was fitted{each} by {kind} model with "
        f"{'smooths' if first.firsts[1:] else 'a smooth'} of {smooths}{linear * bool(terms)} "
        f"({rows}), using loesskit {__version__}.",
        f"Smoothing was by {family.method(f'local {joined(list(degrees))}')}. Each smoother was "
        "expressed as a basis and a penalty, and all terms were fitted together.",
    ]
    if design.linear is not None:
        sentences.append(
            "Coefficients came from a fit with less smoothing, so that they take no bias from it."
        )
    for smooth, own, edf in zip(design.smooths, first.smooths, first.fit.smooth_edf):
        giving = "" if settings.by else f", giving {edf:.1f} effective degrees of freedom"
        how = f"set to {own.units.argument(own.fit.size)}"
        if own.fit.selection:
            how = f"chosen on its partial residuals by {phrases.criterion(own)[1]}"
        elif own.settings.measure == "edf":
            how = f"set for edf={own.settings.size:g}"
        details = "; ".join(phrases.smoother_details(own))
        name = smooth.short_name + smooth.suffix
        sentences.append(f"The window of {name} was {how}{giving} ({details}).")
    sentences += [*dict.fromkeys(map(_noise, analyses)), phrases.BANDS]
    return " ".join([*sentences, *(() if settings.by else jumps.sentences(first))])


def _terms(analysis: AdditiveAnalysis, whose: str = "") -> Iterator[Section]:
    table, tests = analysis.coefficients, analysis.tests
    # A factor of very many levels has a test below, and its coefficients are in `params`.
    first = len(table) - sum(map(len, analysis.linear_terms.values()))
    many = [own + first for own in analysis.linear_terms.values() if len(own) > MOST_COEFFICIENTS]
    table = table.iloc[np.delete(np.arange(len(table)), np.concatenate([np.arange(0), *many]))]
    # Each t has degrees of freedom of its own. Where they are few, a large t has a large p-value.
    is_t = not np.isinf(table["df"]).all()
    rows = [
        [name, number(estimate), number(se), number(t, 3), *[number(df, 3)] * is_t, p_value(p)]
        for name, estimate, se, t, df, p in table.itertuples()
    ]
    headers = ["", "Estimate", "Std. Error"]
    headers += ["t value", "Df", "Pr(>|t|)"] if is_t else ["z value", "Pr(>|z|)"]
    if rows:
        yield Section(f"Coefficients{whose}{analysis.family.link.on_scale}", rows, headers)

    cells = [
        [name, f"{edf:.2f}", number(f), f"{df:.2f}" if df == df else "NA", *map(p_value, pvalues)]
        for name, edf, f, df, *pvalues in tests.itertuples()
    ]
    smooths, headers = (
        len(analysis.firsts),
        ["", "edf", "F-value", "Df", "Pr(>F)", "p against a line"],
    )
    headers += ["p for interaction"] * ("interaction_pvalue" in tests)
    searched = ", allowing for the search" * any(own.fit.selection for own in analysis.smooths)
    yield Section(f"Smooth terms{whose} (approximate tests{searched})", cells[:smooths], headers)
    if wide := [[row[0], *row[2:5]] for row in cells[smooths:] if float(row[1]) > 1]:
        title = f"Terms with several coefficients{whose}"
        yield Section(title, wide, ["", *headers[2:5]])
    yield from cox.sections(analysis, table, whose)


def _headline(analysis: AdditiveAnalysis) -> list[Row]:
    return [*describe.counts(analysis), *cox.counts(analysis), *describe.misfit(analysis)]


def _controls(analysis: AdditiveAnalysis) -> Iterator[Row]:
    for smooth, own in zip(analysis.design.smooths, analysis.smooths):
        window = f"{own.units.name} {phrases.size_details(own)}" if not own.fit.varies else ""
        window = window or f"automatic; {phrases.variation(own).partition(', and')[0]}"
        degree = f"degree {own.settings.degree}{' at most' * bool(own.fit.found)}"
        period = own.settings.period is not None and f"period {phrases.period(own.settings.period)}"
        scales = phrases.scales(own) and f"scales {phrases.scales(own)}"
        parts = window, scales, degree, own.settings.kernel, period, own.settings.monotone
        yield smooth.short_name + smooth.suffix, "; ".join(part for part in parts if part)
    family = analysis.family
    yield "family", family.label if family.pools else family.title
    if analysis.design.response_scale.is_time:
        yield "response", "measured in days"
    if meaning := analysis.weight_type:
        yield "weights", f"read as {phrases.WEIGHTS[meaning]}"


def cautions(analysis: AdditiveAnalysis) -> Iterator[str]:
    yield from filter(None, [analysis.separation])
    yield from analysis.family.cautions(len(analysis.sample))
    if share := analysis.statistics.at_limit:
        yield (
            f"In {max(share, 0.01):.0%} of the rows the fit is held at a limit of the response. "
            "Coefficients, effects, contrasts and slopes are those of a fit that may pass it."
        )
    if pairs := [f"{a} and {b}" for a, b in analysis.overlaps[:MOST_OVERLAPS]]:
        yield (
            f"These terms overlap: {'; '.join(pairs)}. One is nearly a function of the other, so "
            "their sum is known better than either."
        )
    if 0 < analysis.clusters < notes.FEW_CLUSTERS:
        yield f"With only {analysis.clusters} clusters, the errors, bands and tests are rough."


def _noise(analysis: AdditiveAnalysis) -> str:
    covariance, found = analysis.covariance, ", and for ".join(phrases.findings([analysis]))
    if analysis.sample.strata is not None:
        how = "are those of a stratified survey, by linearisation"
    elif analysis.design.follow_up:
        how = cox.errors(analysis)
    elif analysis.clusters:
        how = f"allow for {found}, with Bell and McCaffrey's small-sample correction"
    elif covariance.is_sandwich:
        how = f"are of the sandwich type (HC2), and allow for {found or 'unequal variance'}"
    elif covariance.along:
        how = f"allow for {found}"
    else:
        how = "take the errors to be independent, with the variance that the family implies"
    return f"Standard errors {how}."


def numbers(analysis: AdditiveAnalysis) -> dict[str, Any]:
    found = figures.of_rows(analysis) | figures.of_model(analysis) | jumps.numbers(analysis)
    for table in (analysis.tests, analysis.coefficients.drop(columns="df")):
        for term, *row in table.itertuples():
            found |= {f"{term}_{name}": v for name, v in zip(table, row) if not np.isnan(v)}
    return found
