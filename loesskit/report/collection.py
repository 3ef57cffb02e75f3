"""The reports of several fits: of groups, of a list of quantiles, or of both."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from loesskit.analysis.model import FittedModel
from loesskit.errors import listing
from loesskit.inference.comparison import FTest
from loesskit.report import describe, figures, phrases
from loesskit.report.describe import Report
from loesskit.report.summary import Section, Summary

MOST_NAMED = 8
_KEY = (
    "'below' is the share of the rows under the curve, and 'explained' is the share of a constant "
    "quantile's check loss that the curve removes. Each quantile has a summary of its own."
)


class Listing:
    """Models by group and then by quantile. Without `by`, or without a list, that key is None."""

    def __init__(
        self,
        report: type[Report],
        groups: Mapping[Hashable, Mapping[float | None, FittedModel]],
        failures: Mapping[Hashable, str],
    ) -> None:
        self.report, self.groups, self.failures = report, groups, failures
        self.models = {(g, q): model for g, each in groups.items() for q, model in each.items()}
        self.first = next(iter(self.models.values()))
        self.by = list(self.first.settings.by)
        self.quantiles = [q for q in next(iter(groups.values())) if q is not None]

    def brief(self, total: int = 1) -> Summary:
        said = [f"summary() lists all {total:,} groups."] * (len(self.groups) < total)
        said += self._notes(self.report.cautions)
        said += [f"Not fitted: {listing(self.failures)}."] * bool(self.failures)
        return Summary([phrases.call(self.first)], [self._table(self._cells)], said)

    def full(self, rows: int, test: FTest | None = None) -> Summary:
        """The `test` is that between the groups, and the caller gave so many `rows`."""
        sections = [Section("", list(self._totals(rows))), self._table(self._cells)]
        if test and not np.isnan(test.p):
            row = describe.row_of_test(self.report.same_in_groups, test)
            sections.append(Section("Approximate test", [row], describe.TEST_HEADERS))
        if self.quantiles and self.report(self.first).p_values():
            sections.append(self._table(self.report.p_values, "Approximate p-values"))
        sections += self.report(self.first).of_several(
            {self._name(*k): m for k, m in self.models.items()}
        )
        said = self._notes(self.report.cautions)
        said += [_KEY] if self.quantiles else self._notes(self.report.remarks)
        said += [f"Group {key!r} was not fitted. {reason}" for key, reason in self.failures.items()]
        call, frame = phrases.call(self.first), partial(self._frame, test)
        return Summary([call], sections, said, self._methods(), figures=frame)

    def _totals(self, rows: int) -> Iterable[describe.Row]:
        models = [next(iter(each.values())) for each in self.groups.values()]
        dropped = rows - sum(len(model.design.y) - model.idle_rows for model in models)
        used = sum(len(model.sample) for model in models)
        yield "Number of Observations", describe.rows_used(used, {"dropped": dropped})
        if self.by:
            yield "Number of Groups", f"{len(models)}"
        if codes := [m.sample.clusters for m in models if m.sample.clusters is not None]:
            yield "Number of Clusters", f"{len(np.unique(np.hstack(codes)))}"

    def _name(self, group: Hashable, quantile: float | None) -> str:
        names = [phrases.named_key(self.by, group), quantile and f"quantile {quantile:g}"]
        return " at ".join(map(str, filter(None, names)))

    def _table(self, of: Callable[[Report], dict[str, str]], title: str = "") -> Section:
        rows = []
        for (group, quantile), model in self.models.items():
            names = {", ".join(self.by): phrases.key(group)} if self.by else {}
            cells = [*names.items(), *([("quantile", f"{quantile:g}")] if quantile else [])]
            rows.append([*cells, *of(self.report(model)).items()])
        return Section(title, [[text for _, text in row] for row in rows], [h for h, _ in rows[0]])

    def _cells(self, report: Report) -> dict[str, str]:
        model = report.model
        cells = {"n": f"{len(model.sample)}"}
        cells |= {"clusters": f"{model.clusters}"} if model.clusters else {}
        return cells | report.cells()

    def _notes(self, of: Callable[[Report], Iterable[str]]) -> list[str]:
        """Each note once, with the fits that it is about unless that is all of them."""
        about: dict[str, list[str]] = {}
        for key, model in self.models.items():
            for note in of(self.report(model)):
                about.setdefault(note, []).append(self._name(*key))
        said = []
        for note, names in list(about.items())[:MOST_NAMED]:
            more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
            which = f"For {'; '.join(names[:MOST_NAMED])}{more}: "
            said.append(note if len(names) == len(self.models) else which + note)
        return said + ["Each fit's own summary has more."] * (len(about) > MOST_NAMED)

    def _methods(self) -> str:
        """For a list, the sentences that hold for every quantile, and then their windows."""
        if not self.quantiles:
            return self._paragraph(list(self.models.values()))
        texts = [
            self._paragraph([each[q] for each in self.groups.values()])
            .replace(phrases.quantile_name([q]), phrases.quantile_name(self.quantiles))
            .split(". ")
            for q in self.quantiles
        ]
        text = ". ".join(part for part in texts[0] if all(part in own for own in texts))
        text = text.removesuffix(".") + "."
        if not self.by:
            edf = phrases.joined([f"{model.statistics.edf:.1f}" for model in self.models.values()])
            text += f" The curves had {edf} effective degrees of freedom."
            if (own := self.first.smooths[0]).fit.selection:
                text += f" Each curve's window was chosen by {phrases.criterion(own)[1]}."
            elif own.settings.is_given:
                text += f" The window was set to {own.units.argument(own.fit.size)}."
        return text + " Where curves crossed, their values were sorted."

    def _paragraph(self, models: list[FittedModel]) -> str:
        return self.report(models[0]).methods(models)

    def _frame(self, test: FTest | None) -> pd.DataFrame:
        keys = [
            (*(group if self.by[1:] else [group] * len(self.by)), *filter(None, [quantile]))  # type: ignore[misc]
            for group, quantile in self.models
        ]
        names = self.by + ["quantile"] * bool(self.quantiles)
        index = pd.MultiIndex.from_tuples(keys, names=names)
        rows = [self.report(model).numbers() for model in self.models.values()]
        frame = pd.DataFrame(rows, index if names[1:] else index.get_level_values(0))
        return frame.assign(**figures.of_test("groups", test)) if test else frame
