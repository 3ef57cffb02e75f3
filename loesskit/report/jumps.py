"""What the reports say of breaks and jumps."""

from collections.abc import Iterator, Mapping
from typing import Any

from loesskit.analysis.breaks import places_text
from loesskit.analysis.curves import Along
from loesskit.analysis.jumps import broken_smooths, steps
from loesskit.analysis.model import FittedModel
from loesskit.report.phrases import joined, number, p_value
from loesskit.report.summary import Section

FIGURES = ("fit", "se", "lower", "upper", "pvalue")
HEADERS = ("", "Estimate", "Std. Error", "2.5%", "97.5%", "p-value")
# The methods name the size of at most so many jumps.
MOST_TOLD = 6


def sections(named: Mapping[str, FittedModel]) -> Iterator[Section]:
    """One table for all the models, whose names may be empty."""
    rows = [
        [", ".join(filter(None, [name, place])), *map(number, values[:-1]), p_value(values[-1])]
        for name, model in named.items()
        for place, values in _each(model)
    ]
    if rows:
        is_ratio = next(iter(named.values())).family.has_link
        yield Section(f"Jumps (right {'over' if is_ratio else 'less'} left)", rows, HEADERS)


def sentences(model: FittedModel) -> Iterator[str]:
    told = [
        f"{number(fit, 3)} at {place} (95% confidence interval {number(lower, 3)} to "
        f"{number(upper, 3)})"
        for place, (fit, _, lower, upper, _) in _each(model)
    ]
    if 0 < len(told) <= MOST_TOLD:
        by = "by a ratio of" if model.family.has_link else "by"
        yield f"The curve jumped {by} {joined(told)}."


def numbers(model: FittedModel) -> dict[str, Any]:
    return {
        f"jump[{place}]_{name}": value
        for place, values in _each(model)
        for name, value in zip(FIGURES, values)
    }


def _each(model: FittedModel) -> Iterator[tuple[str, list[float]]]:
    """Each jump's place, in words, and its `FIGURES`."""
    for k in broken_smooths(model) if model.statistics.has_freedom else ():
        smooth, level = model.smooths[k], model.design.smooths[k].suffix
        name = smooth.design.predictors.variables[0].name + level
        places = (f"{name} = {text}" for text in places_text(smooth.design, smooth.settings))
        yield from zip(places, steps(Along(model, k)).T.tolist())
