"""Summaries and plots. They read a fitted model and compute no statistics."""

from typing import Any

from loesskit.analysis.fitted import Analysis
from loesskit.analysis.model import FittedModel
from loesskit.report import additive, describe


def layout(model: FittedModel) -> Any:
    """One smooth is reported as R's loess is, and any other model as a regression is.

    Both modules give `brief`, `full`, and the parts that a `Listing` of several fits reads.
    """
    return describe if isinstance(model, Analysis) else additive
