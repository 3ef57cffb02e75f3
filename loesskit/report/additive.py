"""What the reports of an additive fit say."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.rows import FEW_CLUSTERS
from loesskit.errors import count
from loesskit.report import figures, jumps, phrases
from loesskit.report.describe import IN_DAYS, TEST_HEADERS, Report, Row
from loesskit.report.phrases import joined, number, p_value
from loesskit.report.summary import Section, Summary
from loesskit.version import __version__

BRIEF_COEFFICIENTS, MOST_COEFFICIENTS, MOST_OVERLAPS = 20, 200, 5


class AdditiveReport(Report):
    model: AdditiveAnalysis
    edf_name = "Effective degrees of freedom (edf)"
    same_in_groups = "one model serves all groups"

    def brief(self) -> Summary:
        model = self.model
        params = model.params
        rows = [
            (str(name), number(value)) for name, value in params.iloc[:BRIEF_COEFFICIENTS].items()
        ]
        edf = zip(model.design.smooths, model.fit.smooth_edf)
        sections = [
            Section("", [*self.counts(), *self.misfit()]),
            Section(f"Coefficients{model.family.link.on_scale}", rows),
            Section(
                "Smooth terms",
                [(smooth.name + smooth.suffix, f"edf {value:.2f}") for smooth, value in edf],
            ),
        ]
        said = [f"summary() lists all {len(params):,} coefficients."] * (len(params) > len(rows))
        said += [*self.cautions(), *[self.noise()] * bool(model.covariance.along)]
        return Summary([phrases.call(model)], [own for own in sections if own.rows], said)

    def sections(self) -> Iterator[Section]:
        yield self.residuals()
        yield from self.terms()
        yield from jumps.sections({"": self.model})
        yield self.overview()

    def of_several(self, named: Mapping[str, AdditiveAnalysis]) -> Iterator[Section]:
        for name, model in named.items():
            yield from type(self)(model).terms(f" for {name}")
        yield from jumps.sections(named)
        if self.model.design.response_scale.is_time:
            yield Section("Control settings", [IN_DAYS])

    def terms(self, whose: str = "") -> Iterator[Section]:
        model = self.model
        table, tests = model.coefficients, model.tests
        # A factor of very many levels shows only its test. Its coefficients are in `params`.
        first = len(table) - sum(map(len, model.linear_terms.values()))
        many = [own + first for own in model.linear_terms.values() if len(own) > MOST_COEFFICIENTS]
        shown = np.delete(np.arange(len(table)), np.concatenate([np.arange(0), *many]))
        names, numbers = np.array(table.index.tolist())[shown].tolist(), table.to_numpy()[shown]
        # Each t has its own degrees of freedom, which are shown because they may be few.
        is_t = not np.isinf(numbers[:, 3]).all()
        rows = [
            [name, number(estimate), number(se), number(t, 3), *[number(df, 3)] * is_t, p_value(p)]
            for name, (estimate, se, t, df, p) in zip(names, numbers.tolist())
        ]
        headers = ["", "Estimate", "Std. Error"]
        headers += ["t value", "Df", "Pr(>|t|)"] if is_t else ["z value", "Pr(>|z|)"]
        if rows:
            yield Section(f"Coefficients{whose}{model.family.link.on_scale}", rows, headers)

        cells = [
            [
                name,
                f"{edf:.2f}",
                number(f),
                f"{df:.2f}" if df == df else "NA",
                *map(p_value, pvalues),
            ]
            for name, (edf, f, df, *pvalues) in zip(tests.index.tolist(), tests.to_numpy().tolist())
        ]
        smooths = len(model.firsts)
        headers = ["", "edf", *TEST_HEADERS[1:], "p against a line"]
        headers += ["p for interaction"] * ("interaction_pvalue" in tests)
        yield Section(
            f"Smooth terms{whose} (approximate tests{self.searched})", cells[:smooths], headers
        )
        if wide := [[row[0], *row[2:5]] for row in cells[smooths:] if float(row[1]) > 1]:
            title = f"Terms with several coefficients{whose}"
            yield Section(title, wide, ["", *headers[2:5]])

    def controls(self) -> Iterator[Row]:
        model = self.model
        for smooth, own in zip(model.design.smooths, model.smooths):
            window = f"{own.units.name} {phrases.size_details(own)}" if not own.fit.varies else ""
            window = window or f"automatic; {phrases.variation(own).partition(', and')[0]}"
            degree = f"degree {own.settings.degree}{' at most' * bool(own.fit.found)}"
            period = (
                own.settings.period is not None and f"period {phrases.period(own.settings.period)}"
            )
            scales = phrases.scales(own) and f"scales {phrases.scales(own)}"
            parts = window, scales, degree, own.settings.kernel, period, own.settings.monotone
            yield smooth.short_name + smooth.suffix, "; ".join(part for part in parts if part)
        family = model.family
        # A robust family's label gives its iterations, which describe the fit of one smooth.
        yield "family", family.label if family.pools else family.title
        yield from super().controls()

    def cautions(self) -> Iterator[str]:
        model = self.model
        yield from filter(None, [model.separation])
        yield from model.family.cautions(len(model.sample))
        if share := model.statistics.at_limit:
            yield (
                f"In {max(share, 0.01):.0%} of the rows the fit is held at a limit of the "
                "response. Coefficients, effects, contrasts and slopes are those of a fit that "
                "may pass it."
            )
        if pairs := [f"{a} and {b}" for a, b in model.overlaps[:MOST_OVERLAPS]]:
            yield (
                f"These terms overlap: {'; '.join(pairs)}. One is nearly a function of the other, "
                "so their sum is known better than either."
            )
        if 0 < model.clusters < FEW_CLUSTERS:
            yield f"With only {model.clusters} clusters, the errors, bands and tests are rough."

    def remarks(self) -> Iterator[str]:
        yield self.noise()
        yield from self.cluster_advice()

    def noise(self) -> str:
        if self.model.sample.strata is not None:
            return "Standard errors are those of a stratified survey, by linearisation."
        return f"Standard errors {self.errors()}."

    def errors(self) -> str:
        """Where the standard errors come from, outside a survey."""
        model = self.model
        found = ", and for ".join(phrases.findings([model]))
        if model.clusters:
            return f"allow for {found}, with Bell and McCaffrey's small-sample correction"
        if model.covariance.is_sandwich:
            return f"are of the sandwich type (HC2), and allow for {found or 'unequal variance'}"
        if model.covariance.along:
            return f"allow for {found}"
        return "take the errors to be independent, with the variance that the family implies"

    def sentences(self, models: Sequence[AdditiveAnalysis]) -> list[str]:
        first = self.model
        design, settings, family = first.design, first.settings, first.family
        smooths = joined([phrases.smooth_name(design.smooths[k]) for k in first.firsts])
        terms = list(map(phrases.plain_name, first.linear_terms))
        linear = f", and {'linear terms' if terms[1:] else 'a linear term'} in {joined(terms)}"
        each = f", separately for each {joined(settings.by)}," * bool(settings.by)
        degrees = dict.fromkeys(phrases.DEGREES[own.settings.degree] for own in first.smooths)
        sentences = [
            f"{phrases.bare(design.response)} was fitted{each} by {self.kind} model with "
            f"{'smooths' if first.firsts[1:] else 'a smooth'} of {smooths}{linear * bool(terms)} "
            f"({self.data_used(models)}), using loesskit {__version__}.",
            f"Smoothing was by {family.method(f'local {joined(list(degrees))}')}. Each smoother "
            "was expressed as a basis and a penalty, and all terms were fitted together.",
        ]
        if design.linear is not None:
            sentences.append(
                "Coefficients came from a fit with less smoothing, so that they take no bias "
                "from it."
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
        return [
            *sentences,
            *dict.fromkeys(type(self)(own).noise() for own in models),
            phrases.BANDS,
        ]

    @property
    def kind(self) -> str:
        return "a generalized additive" if self.model.family.has_link else "an additive"

    def data_used(self, models: Sequence[Any]) -> str:
        rows = count(sum(len(own.sample) for own in models), "observation")
        if meaning := self.model.weight_type:
            rows += f", weighted by {phrases.WEIGHTS[meaning]}"
        return rows + "; rates per unit of exposure" * (self.model.design.exposure is not None)

    def numbers(self) -> dict[str, Any]:
        model = self.model
        found = figures.of_rows(model) | figures.of_model(model) | jumps.numbers(model)
        for table in (model.tests, model.coefficients.drop(columns="df")):
            for term, *row in table.itertuples():
                found |= {f"{term}_{name}": v for name, v in zip(table, row) if not np.isnan(v)}
        return found
