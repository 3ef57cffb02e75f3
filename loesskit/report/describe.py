"""What the reports of one smooth say, and the parts that other reports share."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.breaks import places_text
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.model import FittedModel
from loesskit.inference.comparison import NO_TEST, FTest
from loesskit.report import figures, jumps, notes, phrases
from loesskit.report.phrases import number, p_value
from loesskit.report.summary import Section, Summary

Row = tuple[str, str]
TEST_HEADERS = ("", "F-value", "Df", "Pr(>F)")
MOST_CLASSES = 30
SAME_IN_GROUPS = "all groups have the same curve"
cautions, remarks = notes.cautions, notes.remarks


def methods(analyses: Sequence[Analysis]) -> str:
    told = () if analyses[0].settings.by else jumps.sentences(analyses[0])
    return " ".join([phrases.methods(analyses), *told])


def numbers(analysis: Analysis) -> dict[str, Any]:
    return figures.of_curve(analysis) | jumps.numbers(analysis)


def brief(analysis: Analysis) -> Summary:
    """R's short form, the size, and any cautions."""
    name = analysis.units.name
    rows = [
        *_headline(analysis),
        (name if name == "k" else name.capitalize(), phrases.size_details(analysis)),
    ]
    return Summary([phrases.call(analysis)], [Section("", rows)], list(notes.cautions(analysis)))


def full(analysis: Analysis) -> Summary:
    if analysis.design.classes is None:
        overview = Section("", [*_headline(analysis), *_figures(analysis)])
        sections = [residual_section(analysis), overview, *_tests(analysis)]
        sections += jumps.sections({"": analysis})
    else:
        sections = [Section("", _headline(analysis)), *_confusion(analysis)]
    if (weights := analysis.feature_weights) is not None:
        rows = [(str(name), number(weight, 3)) for name, weight in weights.items()]
        sections.append(Section(f"Feature weights{' (learned)' * analysis.settings.learns}", rows))
    sections.append(Section("Control settings", list(control_rows(analysis))))
    said = [*notes.cautions(analysis), *notes.remarks(analysis)]
    frame = partial(figures.one_row, numbers, analysis)
    return Summary([phrases.call(analysis)], sections, said, methods([analysis]), figures=frame)


def of_several(named: Mapping[str, Analysis]) -> Iterator[Section]:
    """The settings that the fits of several groups or quantiles share."""
    first, *_ = every = list(named.values())
    controls, name = dict(control_rows(first)), first.units.name
    controls.pop("window", None)
    if len({analysis.family.label for analysis in every}) > 1:
        del controls["family"]
    how = first.settings.criterion and f"chosen by {phrases.criterion(first)[0]}"
    how = how or phrases.origin(first).partition(";")[0]
    controls[name] = phrases.size(first) if first.settings.is_given else f"{how} for each fit"
    controls["surface"] = _surface(max(every, key=lambda analysis: analysis.curve.error or 0))
    yield from jumps.sections(named)
    yield Section("Control settings", list(controls.items()))


def cells(analysis: Analysis) -> dict[str, str]:
    """A fit's row in a table of several."""
    size = {analysis.units.name: phrases.size(analysis)}
    if analysis.design.classes is not None:
        return size | {"error rate": number(analysis.confusion[1], 3)}
    return size | {"enp": f"{analysis.curve.freedom.enp:.2f}"} | statistics_cells(analysis)


def statistics_cells(model: FittedModel) -> dict[str, str]:
    statistics = model.statistics
    *names, explained = statistics.short_names
    shown = {short: figure(*own) for short, own in zip(names, statistics.misfit().items())}
    return {"edf": f"{statistics.edf:.2f}"} | shown | {explained: f"{statistics.rsquared:.3f}"}


def p_values(analysis: Analysis) -> dict[str, str]:
    tests = analysis.tests if analysis.statistics.has_freedom else {}
    names = {"constant": "against a constant", "linear": "against a linear fit"}
    return {text: p_value(tests.get(name, NO_TEST).p) for name, text in names.items()}


def anova(table: pd.DataFrame) -> Summary:
    calls = [f"Model {k}: {call}" for k, call in enumerate(table.attrs["models"], 1)]
    formats = {"ENP": "{:.2f}".format, "Df": "{:.2f}".format, "Pr(>F)": p_value}

    def cell(name: str, value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        return "" if np.isnan(value) else formats.get(name, lambda v: number(v, 5))(value)

    rows = [[f"[{k},]", *map(cell, table, row)] for k, *row in table.itertuples()]
    title = f"Analysis of Variance:   denominator df {table.attrs['denominator_df']:.2f}"
    return Summary(calls, [Section(title, rows, ["", *map(str, table)])], heading="")


def _headline(analysis: Analysis) -> list[Row]:
    if (classes := analysis.design.classes) is not None:
        error = ("Leave-one-out Error Rate", number(analysis.confusion[1], 3))
        return [*counts(analysis), ("Number of Classes", f"{len(classes)}"), error]
    enp = ("Equivalent Number of Parameters", f"{analysis.curve.freedom.enp:.2f}")
    return [*counts(analysis), enp, *misfit(analysis)]


def counts(model: FittedModel) -> Iterator[Row]:
    dropped = {
        "dropped for missing values": len(model.design.index) - len(model.design.y),
        "with zero weight": model.idle_rows,
    }
    yield "Number of Observations", rows_used(len(model.sample), dropped)
    strata = model.sample.strata
    if model.clusters and (strata is None or model.clusters < len(model.sample)):
        yield "Number of Clusters", f"{model.clusters}"
    if strata is not None:
        yield "Number of Strata", f"{len(np.unique(strata))}"


def misfit(model: FittedModel) -> Iterator[Row]:
    is_weighted = model.weight_type not in (None, "frequency")
    for name, value in model.statistics.misfit().items():
        at_mean = " (at the mean weight)" * (is_weighted and name == model.family.scale_name)
        yield name, figure(name, value) + at_mean


def figure(name: str, value: float) -> str:
    return number(value, 5 if name.lower().endswith(("deviance", "likelihood", "aic")) else 4)


def rows_used(used: int, others: Mapping[str, int]) -> str:
    listed = ", ".join(f"{rows} {reason}" for reason, rows in others.items() if rows)
    return f"{used} ({listed})" if listed else f"{used}"


def details(model: FittedModel, edf_name: str) -> Iterator[Row]:
    statistics = model.statistics
    yield edf_name, f"{statistics.edf:.2f}"
    yield "Residual degrees of freedom", f"{statistics.df_resid:.2f}"
    yield from ((name, figure(name, value)) for name, value in statistics.details().items())


def _figures(analysis: Analysis) -> Iterator[Row]:
    yield from details(analysis, "Trace of smoother matrix (edf)")
    if analysis.statistics.shows_criteria:
        name, scores = phrases.gcv_name(analysis)[0], analysis.statistics.scores
        yield name[0].upper() + name[1:], number(scores.gcv, 5)
        yield "AICc", number(scores.aicc, 5)
        yield "LOOCV", number(analysis.loocv, 5)


def residual_section(model: FittedModel) -> Section:
    quantiles = figures.residual_quantiles(model)
    headers = ["", "Min", "1Q", "Median", "3Q", "Max"]
    return Section(f"{phrases.residual(model)}s", [["", *map(number, quantiles)]], headers)


def _tests(analysis: Analysis) -> Iterator[Section]:
    scale = analysis.family.link.on_scale
    names = {"constant": "against a constant", "linear": f"against a linear fit{scale}"}
    tests = analysis.tests if analysis.statistics.has_freedom else {}
    rows = [row_of_test(names[name], test) for name, test in tests.items() if not np.isnan(test.p)]
    if rows:
        title = f"Approximate tests{', allowing for the search' * bool(analysis.fit.selection)}"
        yield Section(title, rows, TEST_HEADERS)


def row_of_test(name: str, test: FTest) -> list[str]:
    return [name, number(test.f), f"{test.df:.2f}", p_value(test.p)]


def _confusion(analysis: Analysis) -> Iterator[Section]:
    classes = [str(label) for label in analysis.design.classes]  # type: ignore[union-attr]
    if len(classes) <= MOST_CLASSES:
        rows = [[name, *map(str, row)] for name, row in zip(classes, analysis.confusion[0])]
        title = "Confusion table (leave-one-out; true class by row)"
        yield Section(title, rows, ["", *classes])


def control_rows(analysis: Analysis) -> Iterator[Row]:
    settings, several = analysis.settings, len(analysis.design.x) > 1
    yield analysis.units.name, phrases.size_details(analysis)
    if analysis.fit.varies:
        yield "window", phrases.variation(analysis)
    if settings.preset != "knn":
        yield (
            "degree",
            f"{settings.degree}{' at most' * bool(analysis.fit.found and settings.degree)}",
        )
        yield "kernel", settings.kernel
        yield "family", analysis.family.label
    if settings.period is not None:
        yield "period", phrases.period(settings.period)
    if settings.monotone:
        yield "monotone", settings.monotone
    if places := places_text(analysis.design, settings):
        yield "breaks", ", ".join(places)
    if analysis.design.response_scale.is_time:
        yield "response", "measured in days"
    if analysis.weight_type:
        yield "weights", f"read as {phrases.WEIGHTS[analysis.weight_type]}"
    yield "surface", _surface(analysis)
    if several or settings.metric != "euclidean":
        yield "metric", settings.metric
    if several:
        yield "normalize", f"{settings.normalize}"
    if scales := phrases.scales(analysis):
        yield "scales", f"{scales} (automatic; the smaller, the smoother)"
    for name in ("parametric", "drop_square"):
        if names := getattr(settings, name):
            yield name, ", ".join(names)


def _surface(analysis: Analysis) -> str:
    if analysis.surface == "direct":
        return "direct (exact)"
    if (error := analysis.curve.error) is None:
        return f"interpolate (cell = {analysis.settings.cell:g})"
    return f"interpolate (error at sampled rows {number(error, 2)} sd(y))"
