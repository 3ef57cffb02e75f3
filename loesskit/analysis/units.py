"""The units of time: a response of dates or durations, and slopes per a length of time."""

from typing import Any, NamedTuple

import pandas as pd

from loesskit.arrays import Floats
from loesskit.design.frame import Design
from loesskit.design.predictors import Predictors
from loesskit.design.times import days
from loesskit.engine.terms import Term
from loesskit.errors import LoessError
from loesskit.settings import positive

# The columns of results that hold a difference of two responses, and those that hold a response.
DIFFERENCES = ("se", "mean_se", "resid")
LEVELS = ("fit", "fittedvalues", "lower", "upper", "mean")
LIMITS = ("_ci_lower", "_ci_upper")


class Per(NamedTuple):
    """The caller's `derivative`, to be given `per` a length of time."""

    derivative: Any
    per: Any


def with_per(derivative: Any, per: Any) -> Any:
    return derivative if per is None else Per(derivative, per)


def per_factor(predictors: Predictors, term: Term, derivative: Any) -> float:
    """What turns a derivative per day into the one that the caller asked for."""
    if not isinstance(derivative, Per):
        return 1.0
    if not (times := sum(predictors.scales[j].is_time for j in term)):
        raise LoessError(
            f"per={derivative.per!r} is for a derivative along dates or durations, as in "
            "derivative=1. A slope along numbers is per one of their units."
        )
    return positive("per", days(derivative.per, "per")) ** times


def as_response(design: Design, result: Any, difference: bool = False) -> Any:
    """A Series or frame of results in days, with the response's own dates or durations."""
    if not design.response_scale.is_time:
        return result
    if isinstance(result, pd.Series):
        return _restored(design, result, difference or result.name in DIFFERENCES)
    for name in result.columns[-6:]:
        if name in DIFFERENCES or name in LEVELS or str(name).endswith(LIMITS):
            result[name] = _restored(design, result[name], difference or name in DIFFERENCES).array
    return result


def _restored(design: Design, column: pd.Series, difference: bool) -> pd.Series:
    scale = design.response_scale.differences if difference else design.response_scale
    numbers: Floats = column.to_numpy(float)
    return pd.Series(scale.restore(numbers), column.index, name=column.name)
