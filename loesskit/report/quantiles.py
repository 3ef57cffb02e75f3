"""What the reports of a list of quantiles say. Without `by`, the one group's key is None."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from loesskit.errors import listing
from loesskit.report import additive, describe, figures, notes, phrases
from loesskit.report.phrases import number, p_value
from loesskit.report.summary import Section, Summary

Grouped = Mapping[Hashable, Mapping[float, Any]]

_KEY = (
    "'below' is the share of the rows under the curve, and 'explained' is the share of a constant "
    "quantile's check loss that the curve removes. Each quantile has a summary of its own."
)


def brief(groups: Grouped, failures: Mapping[Hashable, str] = {}, total: int = 1) -> Summary:
    said = [f"summary() lists all {total:,} groups."] * (len(groups) < total)
    said += [f"Not fitted: {listing(failures)}."] * bool(failures)
    return Summary([phrases.call(_first(groups))], [_table(groups)], [*_notes(groups), *said])


def full(groups: Grouped, failures: Mapping[Hashable, str] = {}) -> Summary:
    first, sections = _first(groups), [_table(groups)]
    if not first.design.is_additive:
        sections += [*_tests(groups), Section("Control settings", _controls(first))]
    said = [_KEY, *_notes(groups)]
    said += [f"Group {key!r} was not fitted. {reason}" for key, reason in failures.items()]
    numbers = partial(_frame, groups)
    return Summary([phrases.call(first)], sections, said, _methods(groups), figures=numbers)


def _first(groups: Grouped) -> Any:
    return next(_each(groups))[1]


def _each(groups: Grouped) -> Iterator[tuple[list[str], Any]]:
    """Every analysis, with the cells that name it."""
    for key, analyses in groups.items():
        for quantile, analysis in analyses.items():
            yield [phrases.key(key)] * bool(analysis.settings.by) + [f"{quantile:g}"], analysis


def _headers(groups: Grouped) -> list[str]:
    by = _first(groups).settings.by
    return [", ".join(by)] * bool(by) + ["quantile"]


def _figures(analysis: Any) -> dict[str, Any]:
    statistics = analysis.statistics
    return {
        "nobs": len(analysis.sample),
        "edf": statistics.edf,
        "share_below": statistics.share_below,
        "check_loss": statistics.deviance / analysis.sample.total_weight,
        "rsquared": statistics.rsquared,
    }


def _table(groups: Grouped) -> Section:
    first, rows = _first(groups), []
    has_size = not first.design.is_additive
    for names, analysis in _each(groups):
        n, edf, below, loss, explained = _figures(analysis).values()
        size = [phrases.size(analysis)] if has_size else []
        cells = f"{edf:.2f}", f"{below:.3f}", number(loss), f"{explained:.3f}"
        rows.append([*names, f"{n}", *size, *cells])
    size = [first.units.name] if has_size else []
    headers = [*_headers(groups), "n", *size, "edf", "below", "check loss", "explained"]
    return Section("", rows, headers)


def _tests(groups: Grouped) -> Iterator[Section]:
    rows = [
        [*names, *(p_value(analysis.tests[name].p) for name in ("constant", "linear"))]
        for names, analysis in _each(groups)
        if analysis.statistics.has_freedom
    ]
    if rows:
        headers = [*_headers(groups), "against a constant", "against a linear fit"]
        yield Section("Approximate p-values", rows, headers)


def _controls(analysis: Any) -> list[tuple[str, str]]:
    controls, name = dict(describe.control_rows(analysis)), analysis.units.name
    if not analysis.settings.is_given:
        controls[name] = f"{phrases.origin(analysis).partition(';')[0]} for each curve"
    return [row for row in controls.items() if row[0] not in ("window", "family")]


def _notes(groups: Grouped) -> list[str]:
    """Each caution once, with the curves that it is about unless that is all of them."""
    every, about = list(_each(groups)), dict[str, list[str]]()
    for names, analysis in every:
        for note in (additive._cautions if analysis.design.is_additive else notes.cautions)(
            analysis
        ):
            about.setdefault(note, []).append(
                " at quantile ".join(names) if names[1:] else f"quantile {names[0]}"
            )
    return [
        note if len(names) == len(every) else f"For {'; '.join(names)}: {note}"
        for note, names in list(about.items())[: describe.MOST_NAMED_GROUPS]
    ]


def _methods(groups: Grouped) -> str:
    """The sentences that hold for every quantile, and then their windows in brief."""
    first, quantiles = _first(groups), list(next(iter(groups.values())))
    write: Any = additive.methods if first.design.is_additive else phrases.methods
    texts = [
        write([analyses[q] for analyses in groups.values()])
        .replace(phrases.quantile_name([q]), phrases.quantile_name(quantiles))
        .split(". ")
        for q in quantiles
    ]
    text = ". ".join(sentence for sentence in texts[0] if all(sentence in own for own in texts))
    if not first.settings.by:
        edf = phrases.joined([f"{_figures(analysis)['edf']:.1f}" for _, analysis in _each(groups)])
        text += f" The curves had {edf} effective degrees of freedom."
    for own in first.smooths[:1] if first.design.is_additive else [first]:
        if own.fit.selection and not own.settings.by:
            text += f" Each curve's window was chosen by {phrases.criterion(own)[1]}."
        elif own.settings.is_given and not own.settings.by:
            text += f" The window was set to {own.units.argument(own.fit.size)}."
    return text + " Where curves crossed, their values were sorted."


def _frame(groups: Grouped) -> pd.DataFrame:
    by, rows, index = list(_first(groups).settings.by), [], []
    for key, analyses in groups.items():
        for quantile, analysis in analyses.items():
            known = {} if analysis.design.is_additive else figures.of_curve(analysis)
            rows.append(known | _figures(analysis))
            index.append((*(key if len(by) > 1 else [key] * len(by)), quantile))  # type: ignore[misc]
    labels = pd.MultiIndex.from_tuples(index, names=[*by, "quantile"])
    return pd.DataFrame(rows, labels if by else labels.get_level_values(0))
