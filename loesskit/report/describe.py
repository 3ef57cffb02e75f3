"""What each report says."""

from collections.abc import Hashable, Iterator, Mapping

import numpy as np
import pandas as pd

from loesskit.analysis.fitted import Analysis
from loesskit.errors import count, listing
from loesskit.inference.comparison import against_polynomials
from loesskit.inference.diagnostics import serial_correlation
from loesskit.report import phrases
from loesskit.report.phrases import LINKS, number, p_value
from loesskit.report.summary import Section, Summary

Row = tuple[str, str]
MOST_CLASSES = 30
_EDGES = {
    "narrowest": "The choice is the narrowest window that the search allows. The curve may be "
    "following noise, or have detail that the data cannot resolve.",
    "widest": "The choice is the widest window that the search tries, so the curve is close to "
    "one global polynomial.",
    "none": "The data has too few rows or distinct points for a search, so a very wide window "
    "was used.",
}


def brief(analysis: Analysis) -> Summary:
    """R's short form, and the size."""
    label = analysis.size_name if analysis.size_name == "k" else analysis.size_name.capitalize()
    rows = [*_headline(analysis), (label, _size(analysis))]
    return Summary([phrases.call(analysis)], [Section("", rows)])


def full(analysis: Analysis) -> Summary:
    if analysis.design.classes is None:
        figures = Section("", [*_headline(analysis), *_figures(analysis)])
        sections = [_quantiles(analysis), figures, *_tests(analysis)]
    else:
        sections = [Section("", _headline(analysis)), *_confusion(analysis)]
    if (weights := analysis.feature_weights) is not None:
        rows = [(str(name), number(weight, 3)) for name, weight in weights.items()]
        sections.append(Section(f"Feature weights{' (learned)' * analysis.settings.learns}", rows))
    sections.append(Section("Control settings", list(_controls(analysis))))
    notes = list(_notes(analysis))
    return Summary([phrases.call(analysis)], sections, notes, phrases.methods([analysis]))


def some_groups(
    analyses: Mapping[Hashable, Analysis], total: int, failures: Mapping[Hashable, str]
) -> Summary:
    notes = [f"summary() lists all {total:,} groups."] * (len(analyses) < total)
    notes += [f"Not fitted: {listing(failures)}."] * bool(failures)
    return Summary([phrases.call(next(iter(analyses.values())))], [_group_table(analyses)], notes)


def groups(
    analyses: Mapping[Hashable, Analysis], failures: Mapping[Hashable, str], rows: int
) -> Summary:
    first, *_ = every = list(analyses.values())
    used = sum(len(analysis.sample) for analysis in every)
    observations = ("Number of Observations", _rows_used(used, {"dropped": rows - used}))
    sections = [Section("", [observations, ("Number of Groups", f"{len(every)}")])]
    sections.append(_group_table(analyses))
    controls = dict(_controls(first))
    if first.settings.criterion or first.settings.measure == "edf":
        searched = first.settings.criterion and f"chosen by {phrases.criterion(first)[0]}"
        controls[first.size_name] = f"{searched or phrases.origin(first)} in each group"
    else:
        controls[first.size_name] = phrases.size(first)
    controls["surface"] = _surface(max(every, key=lambda analysis: analysis.curve.error or 0))
    sections.append(Section("Control settings", list(controls.items())))
    notes: list[str] = []
    for edge, text in _EDGES.items():
        keys = [
            key for key, a in analyses.items() if a.fit.selection and a.fit.selection.edge == edge
        ]
        notes += [f"For {listing(keys)}: {text}"] * bool(keys and first.settings.preset != "knn")
    notes += [f"Group {key!r} was not fitted. {reason}" for key, reason in failures.items()]
    return Summary([phrases.call(first)], sections, notes, phrases.methods(every))


def anova(table: pd.DataFrame) -> Summary:
    calls = [f"Model {k}: {call}" for k, call in enumerate(table.attrs["models"], 1)]
    formats = {"ENP": "{:.2f}".format, "Df": "{:.2f}".format, "Pr(>F)": p_value}

    def cell(name: str, value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        return "" if np.isnan(value) else formats.get(name, lambda v: number(v, 5))(value)

    rows = [[f"[{k},]", *map(cell, table, row)] for k, *row in table.itertuples()]
    title = f"Analysis of Variance:   denominator df {table.attrs['denominator_df']:.2f}"
    searched = (
        "A window was chosen from these data, which makes small p-values up to three times too "
        "likely. The tests in summary() allow for that."
    )
    section = Section(title, rows, ["", *map(str, table)])
    return Summary(calls, [section], [searched] * table.attrs["searched"], heading="")


def _headline(analysis: Analysis) -> list[Row]:
    design, statistics, family = analysis.design, analysis.statistics, analysis.settings.family
    dropped = {
        "dropped for missing values": len(design.index) - len(design.y),
        "with zero weight": len(design.y) - len(analysis.sample),
    }
    rows = [("Number of Observations", _rows_used(len(analysis.sample), dropped))]
    if design.classes is not None:
        error = ("Leave-one-out Error Rate", number(analysis.confusion[1], 3))
        return [*rows, ("Number of Classes", f"{len(design.classes)}"), error]
    rows.append(("Equivalent Number of Parameters", f"{statistics.freedom.enp:.2f}"))
    if family in LINKS:
        return [*rows, ("Residual Deviance", number(statistics.deviance, 5))]
    label = "Residual Scale Estimate" if family == "symmetric" else "Residual Standard Error"
    return [*rows, (label, number(np.sqrt(statistics.scale)))]


def _rows_used(used: int, others: Mapping[str, int]) -> str:
    listed = ", ".join(f"{rows} {reason}" for reason, rows in others.items() if rows)
    return f"{used} ({listed})" if listed else f"{used}"


def _figures(analysis: Analysis) -> Iterator[Row]:
    statistics, family = analysis.statistics, analysis.settings.family
    yield "Trace of smoother matrix (edf)", f"{statistics.freedom.edf:.2f}"
    yield "Residual degrees of freedom", f"{statistics.freedom.df_resid:.2f}"
    if family in LINKS:
        fixed = np.isinf(statistics.scale_df)
        yield "Null deviance", number(statistics.null_deviance, 5)
        yield "Dispersion", f"{number(statistics.scale)} ({'fixed' if fixed else 'estimated'})"
    explained = "R-squared" + " (of pseudovalues)" * (family == "symmetric")
    yield "Deviance explained" if family in LINKS else explained, number(statistics.rsquared)
    first = "Deviance + 2 edf" if family in ("binomial", "poisson") else "GCV"
    first = f"Scaled {first.lower()}" if first != "GCV" and statistics.scale != 1 else first
    yield first, number(statistics.scores.gcv, 5)
    yield "AICc", number(statistics.scores.aicc, 5)
    yield "LOOCV", number(statistics.loocv, 5)


def _quantiles(analysis: Analysis) -> Section:
    quantiles = np.quantile(analysis.statistics.pearson, [0, 0.25, 0.5, 0.75, 1])
    headers = ["", "Min", "1Q", "Median", "3Q", "Max"]
    return Section(f"{phrases.residual(analysis)}s", [["", *map(number, quantiles)]], headers)


def _tests(analysis: Analysis) -> Iterator[Section]:
    names = {"constant": "against a constant", "linear": "against a linear fit"}
    rows = [
        [names[name], number(test.f), f"{test.df:.2f}", p_value(test.p)]
        for name, test in against_polynomials(analysis.statistics).items()
    ]
    if rows:
        title = f"Approximate tests{', allowing for the search' * bool(analysis.fit.selection)}"
        yield Section(title, rows, ["", "F-value", "Df", "Pr(>F)"])


def _confusion(analysis: Analysis) -> Iterator[Section]:
    classes = [str(label) for label in analysis.design.classes]  # type: ignore[union-attr]
    if len(classes) <= MOST_CLASSES:
        rows = [[name, *map(str, row)] for name, row in zip(classes, analysis.confusion[0])]
        title = "Confusion table (leave-one-out; true class by row)"
        yield Section(title, rows, ["", *classes])


def _size(analysis: Analysis) -> str:
    by_span, neighbors = analysis.size_name == "span", analysis.curve.surface.model.neighbors
    details = [count(neighbors or 0, "row") if by_span else "", phrases.origin(analysis)]
    listed = "; ".join(filter(None, details))
    return phrases.size(analysis) + (f" ({listed})" if listed else "")


def _controls(analysis: Analysis) -> Iterator[Row]:
    settings, several = analysis.settings, len(analysis.design.x) > 1
    yield analysis.size_name, _size(analysis)
    if settings.preset != "knn":
        link = f" ({LINKS[settings.family]} link)" if settings.family in LINKS else ""
        passes = f" (iterations = {settings.iterations})" * (settings.family == "symmetric")
        yield "degree", f"{settings.degree}"
        yield "kernel", settings.kernel
        yield "family", settings.family + link + passes
    yield "surface", _surface(analysis)
    if several or settings.metric != "euclidean":
        yield "metric", settings.metric
    if several:
        yield "normalize", f"{settings.normalize}"
    for name in ("parametric", "drop_square"):
        if names := getattr(settings, name):
            yield name, ", ".join(names)


def _surface(analysis: Analysis) -> str:
    if analysis.surface == "direct":
        return "direct (exact)"
    if (error := analysis.curve.error) is None:
        return f"interpolate (cell = {analysis.settings.cell:g})"
    return f"interpolate (error at sampled rows {number(error, 2)} sd(y))"


def _notes(analysis: Analysis) -> Iterator[str]:
    settings, selection = analysis.settings, analysis.fit.selection
    if selection and selection.edge and settings.preset == "knn":
        yield f"The choice of k lies at the {selection.edge} end of its range."
    elif selection and selection.edge:
        yield _EDGES[selection.edge]
    if selection and not selection.steady and len(analysis.design.x) == 1:
        yield (
            "The predictor has a gap too wide for any good window to bridge. The curve was chosen "
            "to fit the data on either side, and means little inside the gap."
        )
    if selection and selection.held_out:
        yield f"Block CV left out the {count(selection.held_out, 'row')} nearest to each point."
    if analysis.design.classes is not None:
        return
    if np.isnan(analysis.statistics.scale):
        yield "The fit leaves no residual degrees of freedom, so it has no bands or tests."
    elif serial := serial_correlation(analysis.statistics):
        advice = (
            f" Either the curve is too smooth, or the errors are correlated; then choose the "
            f"window with {analysis.size_name}='blockcv'."
        )
        yield (
            f"The residuals' lag-1 autocorrelation is {serial.observed:.2f}, where independent "
            f"errors would give about {serial.expected:.2f}. The bands and tests assume "
            f"independent errors.{advice * (settings.criterion != 'blockcv')}"
        )


def _group_table(analyses: Mapping[Hashable, Analysis]) -> Section:
    figures = {key: _group_figures(analysis) for key, analysis in analyses.items()}
    key, first = next(iter(analyses.items()))
    rows = [[phrases.key(key), *row.values()] for key, row in figures.items()]
    return Section("", rows, [", ".join(first.settings.by), *figures[key]])


def _group_figures(analysis: Analysis) -> dict[str, str]:
    figures = {"n": f"{len(analysis.sample)}", analysis.size_name: phrases.size(analysis)}
    if analysis.design.classes is not None:
        return figures | {"error rate": number(analysis.confusion[1], 3)}
    statistics = analysis.statistics
    figures |= {"edf": f"{statistics.freedom.edf:.2f}", "enp": f"{statistics.freedom.enp:.2f}"}
    if analysis.settings.family in LINKS:
        deviance, explained = number(statistics.deviance, 5), f"{statistics.rsquared:.3f}"
        return figures | {"deviance": deviance, "explained": explained}
    sigma = number(np.sqrt(statistics.scale))
    return figures | {"sigma": sigma, "R-squared": f"{statistics.rsquared:.3f}"}
