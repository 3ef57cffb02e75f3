"""Summaries and plots. They read a fitted model and compute no statistics."""

from typing import Any

from loesskit.analysis.model import FittedModel
from loesskit.report import additive, describe


def layout(model: FittedModel) -> Any:
    """One smooth is reported as R's loess is, and a sum of terms as a regression is."""
    return additive if model.design.is_additive else describe
