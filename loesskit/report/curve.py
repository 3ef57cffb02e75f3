"""What the reports of one smooth say. They follow those of R's loess."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from loesskit.analysis.breaks import places_text
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.rows import FEW_CLUSTERS
from loesskit.errors import count
from loesskit.inference.comparison import NO_TEST, FTest
from loesskit.report import figures, jumps, phrases
from loesskit.report.describe import TEST_HEADERS, Report, Row, row_of_test
from loesskit.report.phrases import number, p_value
from loesskit.report.summary import Section, Summary

MOST_CLASSES = 30
TEST_NAMES = {"constant": "against a constant", "linear": "against a linear fit"}
_EDGES = {
    "narrowest": "The choice is the narrowest window that the search allows. The curve may be "
    "following noise, or have detail that the data cannot resolve.",
    "widest": "The choice is the widest window that the search tries, so the curve is close to "
    "one global polynomial.",
    "none": "The data has too few rows or distinct points for a search, so a very wide window "
    "was used.",
}


class LocalReport(Report):
    """That of a model with one window, be it a curve or a classifier."""

    model: Analysis

    def brief(self) -> Summary:
        name = self.model.units.name
        size = name if name == "k" else name.capitalize(), phrases.size_details(self.model)
        section = Section("", [*self.counts(), *self.misfit(), size])
        return Summary([phrases.call(self.model)], [section], list(self.cautions()))

    def sections(self) -> Iterator[Section]:
        if (weights := self.model.feature_weights) is not None:
            rows = [(str(name), number(weight, 3)) for name, weight in weights.items()]
            yield Section(f"Feature weights{' (learned)' * self.model.settings.learns}", rows)

    def cautions(self) -> Iterator[str]:
        selection = self.model.fit.selection
        if selection and selection.edge and self.model.settings.preset == "knn":
            yield f"The choice of k lies at the {selection.edge} end of its range."
        elif selection and selection.edge:
            yield _EDGES[selection.edge]
        if selection and not selection.steady and len(self.model.design.x) == 1:
            yield (
                "The predictor has a gap too wide for any one window to bridge, and the curve "
                "means little inside it. The default, span='auto', widens the window there."
            )

    def remarks(self) -> Iterator[str]:
        if (selection := self.model.fit.selection) and selection.held_out:
            yield f"Block CV left out the {count(selection.held_out, 'row')} nearest to each point."

    def sentences(self, models: Sequence[Analysis]) -> list[str]:
        return [phrases.methods(models)]

    def numbers(self) -> dict[str, Any]:
        model = self.model
        return figures.of_rows(model) | {
            "span": model.fit.span,
            "neighbors": figures.neighbors(model),
            "bandwidth": figures.bandwidth(model),
            "window": phrases.variation(model) if model.fit.varies else None,
            "degree": model.settings.degree,
            "kernel": model.settings.kernel,
            "metric": model.settings.metric,
            "surface": model.surface,
        }

    def of_several(self, named: Mapping[str, Analysis]) -> Iterator[Section]:
        """The settings that the fits share."""
        first, controls = self.model, dict(self.controls())
        controls.pop("window", None)
        if len({model.family.label for model in named.values()}) > 1:
            del controls["family"]
        how = first.settings.criterion and f"chosen by {phrases.criterion(first)[0]}"
        how = f"{how or phrases.origin(first).partition(';')[0]} for each fit"
        controls[first.units.name] = phrases.size(first) if first.settings.is_given else how
        controls["surface"] = _surface(max(named.values(), key=lambda own: own.curve.error or 0))
        yield from jumps.sections(named)
        yield Section("Control settings", list(controls.items()))

    def controls(self) -> Iterator[Row]:
        model = self.model
        settings, several = model.settings, len(model.design.x) > 1
        yield model.units.name, phrases.size_details(model)
        if model.fit.varies:
            yield "window", phrases.variation(model)
        if settings.preset != "knn":
            at_most = " at most" * bool(model.fit.found and settings.degree)
            yield "degree", f"{settings.degree}{at_most}"
            yield "kernel", settings.kernel
            yield "family", model.family.label
        if settings.period is not None:
            yield "period", phrases.period(settings.period)
        if settings.monotone:
            yield "monotone", settings.monotone
        if places := places_text(model.design, settings):
            yield "breaks", ", ".join(places)
        yield from super().controls()
        yield "surface", _surface(model)
        if several or settings.metric != "euclidean":
            yield "metric", settings.metric
        if several:
            yield "normalize", f"{settings.normalize}"
        if scales := phrases.scales(model):
            yield "scales", f"{scales} (automatic; the smaller, the smoother)"
        for name in ("parametric", "drop_square"):
            if names := getattr(settings, name):
                yield name, ", ".join(names)

    @property
    def size(self) -> dict[str, str]:
        return {self.model.units.name: phrases.size(self.model)}


class CurveReport(LocalReport):
    edf_name = "Trace of smoother matrix (edf)"
    same_in_groups = "all groups have the same curve"

    def sections(self) -> Iterator[Section]:
        yield from (self.residuals(), self.overview())
        names = TEST_NAMES | {"linear": TEST_NAMES["linear"] + self.model.family.link.on_scale}
        if rows := [row_of_test(names[k], own) for k, own in self.tests if not np.isnan(own.p)]:
            yield Section(f"Approximate tests{self.searched}", rows, TEST_HEADERS)
        yield from jumps.sections({"": self.model})
        yield from super().sections()

    def cautions(self) -> Iterator[str]:
        model = self.model
        yield from super().cautions()
        yield from model.family.cautions(len(model.sample))
        if not model.statistics.has_freedom:
            yield "The fit leaves no residual degrees of freedom, so it has no bands or tests."
        elif 0 < model.clusters < FEW_CLUSTERS:
            yield f"With only {model.clusters} clusters, the bands and tests are rough."
        elif not model.clusters and model.noise.is_notable:
            yield _noise(model)

    def remarks(self) -> Iterator[str]:
        model = self.model
        yield from super().remarks()
        if model.statistics.has_freedom:
            if model.clusters or not model.noise.is_notable:
                yield _noise(model)
            yield from self.cluster_advice()

    def numbers(self) -> dict[str, Any]:
        model = self.model
        found = super().numbers() | figures.of_model(model) | {"enp": model.curve.freedom.enp}
        for name, test in self.tests:
            found |= figures.of_test(name, test)
        return found | jumps.numbers(model)

    def cells(self) -> dict[str, str]:
        return self.size | {"enp": f"{self.model.curve.freedom.enp:.2f}"} | super().cells()

    def p_values(self) -> dict[str, str]:
        return {TEST_NAMES[name]: p_value(test.p) for name, test in self.tests}

    def misfit(self) -> Iterator[Row]:
        yield "Equivalent Number of Parameters", f"{self.model.curve.freedom.enp:.2f}"
        yield from super().misfit()

    def details(self) -> Iterator[Row]:
        yield from super().details()
        if self.model.statistics.shows_criteria:
            name, scores = phrases.gcv_name(self.model)[0], self.model.statistics.scores
            yield name[0].upper() + name[1:], number(scores.gcv, 5)
            yield "AICc", number(scores.aicc, 5)
            yield "LOOCV", number(self.model.loocv, 5)

    @property
    def tests(self) -> list[tuple[str, FTest]]:
        found = self.model.tests if self.model.statistics.has_freedom else {}
        return [(name, found.get(name, NO_TEST)) for name in TEST_NAMES]


class ClassifierReport(LocalReport):
    def sections(self) -> Iterator[Section]:
        yield Section("", [*self.counts(), *self.misfit()])
        classes, table = list(map(str, self.model.design.classes)), self.model.confusion[0]  # type: ignore[arg-type]
        if len(classes) <= MOST_CLASSES:
            rows = [[name, *map(str, row)] for name, row in zip(classes, table)]
            title = "Confusion table (leave-one-out; true class by row)"
            yield Section(title, rows, ["", *classes])
        yield from super().sections()

    def numbers(self) -> dict[str, Any]:
        table, error = self.model.confusion
        return super().numbers() | {"n_classes": len(table), "loocv": error}

    def cells(self) -> dict[str, str]:
        return self.size | {"error rate": number(self.model.confusion[1], 3)}

    def misfit(self) -> Iterator[Row]:
        table, error = self.model.confusion
        yield "Number of Classes", f"{len(table)}"
        yield "Leave-one-out Error Rate", number(error, 3)


def _noise(analysis: Analysis) -> str:
    """What the noise model found, what follows it, and how to overrule it."""
    errors, found = analysis.settings.errors, phrases.joined(phrases.findings([analysis]))
    followers = "The window, bands and tests" if analysis.fit.found else "The bands and tests"
    if analysis.clusters:
        return f"{followers} allow for {found}."
    if analysis.family.noise_name and not analysis.noise.is_dependent:
        return f"{followers} allow for {analysis.family.noise_name}, in independent rows."
    if not found:
        alike = (
            "were taken as independent, and" if errors == "independent" else "look independent and"
        )
        return f"The errors {alike} show no unequal variance."
    text = f"The noise has {found}. {followers} allow for that."
    pilot, edf = analysis.fit.found, analysis.statistics.edf
    if pilot and any(abs(rival.edf - edf) > 1 for rival in pilot.rivals):
        curves = [f"errors={rival.errors!r} (edf {rival.edf:.1f})" for rival in pilot.rivals]
        text += (
            " The evidence of dependence is mixed, so the band also allows for the curve that "
            f"comes from {' or from '.join(curves)}."
        )
    elif analysis.noise.is_dependent and errors == "auto":
        text += " If that pattern belongs to the curve, give errors='independent'."
        text += " The default, span='auto', allows for it in the window too." * bool(
            analysis.settings.criterion and analysis.settings.criterion != "blockcv"
        )
    elif not analysis.noise.is_dependent:
        text += " method='classical' gives R's band, which does not."
    return text


def _surface(analysis: Analysis) -> str:
    if analysis.surface == "direct":
        return "direct (exact)"
    if (error := analysis.curve.error) is None:
        return f"interpolate (cell = {analysis.settings.cell:g})"
    return f"interpolate (error at sampled rows {number(error, 2)} sd(y))"
