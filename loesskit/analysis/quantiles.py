"""Several quantiles of one response: fitted with shared work, and kept from crossing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from loesskit.analysis.fitted import Analysis, analyse
from loesskit.analysis.sizes import given_size
from loesskit.arrays import Floats, Ints
from loesskit.design.frame import Design
from loesskit.fitting import fit
from loesskit.progress import long_job
from loesskit.settings import Settings


def analyse_quantiles(design: Design, each: Sequence[Settings]) -> list[Analysis]:
    """One analysis for each of the settings, which differ only in their quantile."""
    analyses = [analyse(design, each[0])]
    first = analyses[0].fit
    opening = first.found.opening if first.found else None
    for settings in each[1:]:
        problem = replace(first.problem, family=settings.make_family(), settings=settings)
        with long_job("Fitting", settings.progress):
            analyses.append(Analysis(design, fit(problem, given_size(design, problem), opening)))
            analyses[-1].values  # noqa: B018  Any trouble at the data is reported now.
    return analyses


def sorting_order(quantiles: Sequence[float], heights: Floats) -> Ints:
    """Whose value each quantile takes so that no curves cross. Both are (quantiles, points).

    Sorting never takes the estimates further from the true quantiles (Chernozhukov, Fernández-Val
    and Galichon, 2010). Where one curve has no value, none has.
    """
    order, absent = np.argsort(heights, axis=0, kind="stable"), np.isnan(heights)
    order = np.where(absent.any(axis=0), absent.argmax(axis=0), order)
    return order[np.argsort(np.argsort(quantiles))]


def sorted_rows(quantiles: Sequence[float], heights: Sequence[pd.Series]) -> Ints:
    """The same order, as row numbers in the quantiles' tables set one below the other."""
    joined = pd.concat(heights, ignore_index=True)
    numbers = joined if joined.dtype.kind == "f" else joined.rank()  # Dates or durations.
    order = sorting_order(quantiles, numbers.to_numpy(float).reshape(len(heights), -1))
    return order * order.shape[1] + np.arange(order.shape[1])
