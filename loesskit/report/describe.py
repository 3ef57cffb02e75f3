"""What every report of a fit says. Each kind of results names the subclass that describes it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from loesskit.analysis.model import FittedModel
from loesskit.inference.comparison import FTest
from loesskit.report import figures, jumps, phrases
from loesskit.report.phrases import number, p_value
from loesskit.report.summary import Section, Summary

Row = tuple[str, str]
TEST_HEADERS = ("", "F-value", "Df", "Pr(>F)")
IN_DAYS = ("response", "measured in days")


class Report:
    """The `brief` and the `full` report of a model, and the parts of a `Listing` of several."""

    edf_name: ClassVar[str]
    # What the test between groups takes to be true.
    same_in_groups: ClassVar[str]
    subjects: ClassVar = "If several rows come from one subject, give cluster=."

    def __init__(self, model: FittedModel) -> None:
        self.model = model

    def brief(self) -> Summary:
        raise NotImplementedError

    def full(self) -> Summary:
        sections = [*self.sections(), Section("Control settings", list(self.controls()))]
        said, methods = [*self.cautions(), *self.remarks()], self.methods([self.model])
        return Summary([phrases.call(self.model)], sections, said, methods, figures=self.frame)

    def sections(self) -> Iterator[Section]:
        raise NotImplementedError

    def cautions(self) -> Iterator[str]:
        """What a reader should know before trusting the fit. Every display has these."""
        raise NotImplementedError

    def remarks(self) -> Iterator[str]:
        """What only the full summary adds."""
        raise NotImplementedError

    def cluster_advice(self) -> list[str]:
        return [] if self.model.clusters else [self.subjects]

    def methods(self, models: Sequence[Any]) -> str:
        """The paragraph for a paper about these models: this one, or those of all the groups."""
        told = () if self.model.settings.by else jumps.sentences(self.model)
        return " ".join([*self.sentences(models), *told])

    def sentences(self, models: Sequence[Any]) -> Iterable[str]:
        raise NotImplementedError

    def numbers(self) -> dict[str, Any]:
        """The summary's figures, under the names that the results give them."""
        raise NotImplementedError

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame([self.numbers()])

    def of_several(self, named: Mapping[str, Any]) -> Iterator[Section]:
        """What follows the table of these models, of which this is the first."""
        raise NotImplementedError

    def cells(self) -> dict[str, str]:
        """The fit's row in a table of several."""
        statistics = self.model.statistics
        *names, explained = statistics.short_names
        shown = {short: figure(*own) for short, own in zip(names, statistics.misfit().items())}
        return {"edf": f"{statistics.edf:.2f}"} | shown | {explained: f"{statistics.rsquared:.3f}"}

    def p_values(self) -> dict[str, str]:
        """Its row in a table of tests, unless `of_several` has tables of its own."""
        return {}

    def counts(self) -> Iterator[Row]:
        model, strata = self.model, self.model.sample.strata
        dropped = {
            "dropped for missing values": len(model.design.index) - len(model.design.y),
            "with zero weight": model.idle_rows,
        }
        yield "Number of Observations", rows_used(len(model.sample), dropped)
        if model.clusters and (strata is None or model.clusters < len(model.sample)):
            yield "Number of Clusters", f"{model.clusters}"
        if strata is not None:
            yield "Number of Strata", f"{len(np.unique(strata))}"

    def misfit(self) -> Iterator[Row]:
        model = self.model
        is_weighted = model.weight_type not in (None, "frequency")
        for name, value in model.statistics.misfit().items():
            at_mean = " (at the mean weight)" * (is_weighted and name == model.family.scale_name)
            yield name, figure(name, value) + at_mean

    def details(self) -> Iterator[Row]:
        statistics = self.model.statistics
        yield self.edf_name, f"{statistics.edf:.2f}"
        yield "Residual degrees of freedom", f"{statistics.df_resid:.2f}"
        yield from ((name, figure(name, value)) for name, value in statistics.details().items())

    def overview(self) -> Section:
        return Section("", [*self.counts(), *self.misfit(), *self.details()])

    def residuals(self) -> Section:
        row = ["", *map(number, figures.residual_quantiles(self.model))]
        headers = ["", "Min", "1Q", "Median", "3Q", "Max"]
        return Section(f"{phrases.residual(self.model)}s", [row], headers)

    def controls(self) -> Iterator[Row]:
        """The settings. Those here say how the data were read."""
        if self.model.design.response_scale.is_time:
            yield IN_DAYS
        if meaning := self.model.weight_type:
            yield "weights", f"read as {phrases.WEIGHTS[meaning]}"

    @property
    def searched(self) -> str:
        """What a title adds if the tests allow for the choice of a window."""
        return ", allowing for the search" * any(own.fit.selection for own in self.model.smooths)


def figure(name: str, value: float) -> str:
    return number(value, 5 if name.lower().endswith(("deviance", "likelihood", "aic")) else 4)


def rows_used(used: int, others: Mapping[str, int]) -> str:
    listed = ", ".join(f"{rows} {reason}" for reason, rows in others.items() if rows)
    return f"{used} ({listed})" if listed else f"{used}"


def row_of_test(name: str, test: FTest) -> list[str]:
    return [name, number(test.f), f"{test.df:.2f}", p_value(test.p)]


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
