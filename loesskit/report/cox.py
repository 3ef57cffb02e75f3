"""What a Cox model adds to the reports of an additive fit. For other fits it adds nothing."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from loesskit.inference.multipliers import multiplier
from loesskit.report.describe import TEST_HEADERS, Row, row_of_test
from loesskit.report.phrases import number
from loesskit.report.summary import Section

SUBJECTS = "If a subject can have several events, or has several weighted rows, give cluster=."


def errors(model: Any) -> str:
    """Where the standard errors come from."""
    if not model.covariance.is_sandwich:
        return "come from the information in the partial likelihood"
    reason = "any dependence within clusters" if model.clusters else "the weights"
    return f"are Lin and Wei's robust ones, and allow for {reason}"


def counts(model: Any) -> Iterator[Row]:
    if follow_up := model.design.follow_up:
        yield "Number of Events", f"{model.statistics.events} ({follow_up.event})"
        if follow_up.factors:
            yield "Number of Baselines", f"{len(follow_up.labels)}"


def sections(model: Any, coefficients: pd.DataFrame, whose: str) -> Iterator[Section]:
    if not model.design.follow_up:
        return
    half = multiplier(0.05, coefficients["df"].to_numpy()) * coefficients["se"].to_numpy()
    with np.errstate(over="ignore"):
        ratios = np.exp(
            coefficients[["estimate"]].to_numpy() + np.c_[0 * half.clip(0, 1), -half, half]
        )
    if rows := [[name, *map(number, own)] for name, own in zip(coefficients.index, ratios)]:
        yield Section(f"Hazard ratios{whose}", rows, ["", "Ratio", "Lower 95%", "Upper 95%"])
    if rows := [row_of_test(*own) for own in model.drift_tests.items() if not np.isnan(own[1].p)]:
        title = f"Proportional hazards{whose} (tests of an effect that drifts with time)"
        yield Section(title, rows, TEST_HEADERS)
