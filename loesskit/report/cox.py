"""What a Cox model adds to the reports of an additive fit."""

from collections.abc import Iterator, Sequence

import numpy as np

from loesskit.analysis.cox import CoxAnalysis
from loesskit.errors import count
from loesskit.report.additive import AdditiveReport
from loesskit.report.describe import TEST_HEADERS, Row, row_of_test
from loesskit.report.phrases import number
from loesskit.report.summary import Section


class CoxReport(AdditiveReport):
    model: CoxAnalysis
    kind = "an additive Cox proportional hazards"
    subjects = "If a subject can have several events, or has several weighted rows, give cluster=."

    def counts(self) -> Iterator[Row]:
        follow_up = self.model.design.follow_up
        assert follow_up is not None
        yield from super().counts()
        yield "Number of Events", f"{self.model.statistics.events} ({follow_up.event})"
        if follow_up.factors:
            yield "Number of Baselines", f"{len(follow_up.labels)}"

    def terms(self, whose: str = "") -> Iterator[Section]:
        model = self.model
        yield from super().terms(whose)
        with np.errstate(over="ignore"):
            ratios = np.exp(np.c_[model.params, model.conf_int(0.05)])
        if rows := [[name, *map(number, own)] for name, own in zip(model.params.index, ratios)]:
            yield Section(f"Hazard ratios{whose}", rows, ["", "Ratio", "Lower 95%", "Upper 95%"])
        if rows := [
            row_of_test(*own) for own in model.drift_tests.items() if not np.isnan(own[1].p)
        ]:
            title = f"Proportional hazards{whose} (tests of an effect that drifts with time)"
            yield Section(title, rows, TEST_HEADERS)

    def errors(self) -> str:
        if not self.model.covariance.is_sandwich:
            return "come from the information in the partial likelihood"
        reason = "any dependence within clusters" if self.model.clusters else "the weights"
        return f"are Lin and Wei's robust ones, and allow for {reason}"

    def data_used(self, models: Sequence[CoxAnalysis]) -> str:
        events = count(sum(own.statistics.events for own in models), "event")
        return f"{super().data_used(models)}; {events}"
