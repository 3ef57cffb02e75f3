"""F tests between models of the same data, each against the one before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from loesskit.additive.linear import ABSORBED_LEVELS
from loesskit.additive.nested import Nesting, Plainer
from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.model import FittedModel
from loesskit.arrays import Floats, Ints
from loesskit.errors import LoessError, listing
from loesskit.families import Family
from loesskit.inference.comparison import (
    NO_TEST,
    FTest,
    Loss,
    f_test,
    flexible_basis,
    lack_of_fit,
    project,
)


@dataclass(frozen=True)
class Entry:
    """One model: ours has an `analysis`, and one of statsmodels' has `regressors`.

    `data` holds its response, its weights and its predictors, on the rows used.
    """

    RESPONSE: ClassVar = 0
    WEIGHTS: ClassVar = 1
    EXPOSURE: ClassVar = 2

    call: str
    family: Family
    data: pd.DataFrame
    enp: float
    residuals: Loss
    analysis: Any = None
    regressors: Floats | None = None
    names: Sequence[str] = ()

    @cached_property
    def as_terms(self) -> AdditiveAnalysis | None:
        return self.analysis and self.analysis.as_terms()

    @property
    def is_adaptive(self) -> bool:
        """Whether the fit's window or its noise model came from the data."""
        fit = self.analysis and self.analysis.fit
        return bool(fit and (fit.selection or fit.problem.is_designed))


class Comparison(NamedTuple):
    """The `entries` on one footing, a test for each after the first, and the variance's df."""

    entries: list[Entry]
    tests: list[FTest]
    scale_df: float
    loss_name: str


def compare_models(entries: list[Entry]) -> Comparison:
    entries = [_comparable(entry, number, entries) for number, entry in enumerate(entries, 1)]
    largest = max(entries, key=lambda entry: entry.enp)
    if largest.analysis is None:
        loss, scale_df, _ = largest.residuals
        scale = loss / scale_df if scale_df else np.nan
        if largest.family.has_own_scale:
            scale, scale_df = 1.0, np.inf
    else:
        statistics = largest.analysis.statistics
        statistics.require_freedom("A test")
        scale, scale_df = statistics.scale, statistics.scale_df
    # R's test needs both models' residual degrees of freedom, which a penalised fit lacks.
    tests = [
        _nested(a, b, k)
        if np.isnan(a.residuals.delta1 + b.residuals.delta1)
        else _test(a, b, scale, scale_df)
        for k, (a, b) in enumerate(pairwise(entries), 1)
    ]
    return Comparison(entries, tests, float(scale_df), largest.family.loss_name)


def _test(first: Entry, second: Entry, scale: float, scale_df: float) -> FTest:
    """R's test, unless a search or the study's design would make it reject too often."""
    plainer, richer = sorted((first, second), key=lambda entry: entry.enp + 0.5 * entry.is_adaptive)
    if richer.analysis is None or not richer.is_adaptive:
        return f_test(first.residuals, second.residuals, scale, scale_df)
    sample = richer.analysis.sample
    rows = _rows_in(plainer, richer, sample.order)
    if plainer.regressors is not None:
        return lack_of_fit(
            richer.analysis.fit, [plainer.regressors[rows]], -richer.analysis.origin
        )[0]
    own, sites = plainer.analysis, plainer.analysis.sample.sites
    rows = np.argsort(own.sample.order, kind="stable")[rows]
    basis = flexible_basis(sites.row_values, own.curve.linear.edf)[rows]
    return lack_of_fit(
        richer.analysis.fit, [basis], sites.spread(own.curve.estimates.values[0])[rows]
    )[0]


def _nested(first: Entry, second: Entry, number: int) -> FTest:
    """The test of whichever holds the other's terms. After a search, it may have the fewer edf."""
    pairs, faults = [(first, second, number), (second, first, number + 1)], []
    for plainer, richer, k in sorted(pairs, key=lambda pair: pair[0].enp):
        if richer.analysis is None:
            faults.append(f"model {2 * number + 1 - k} is linear, so it holds no smooth")
            continue
        nesting, curves = _nesting(plainer, richer)
        if nesting.lacking:
            faults.append(f"only model {k} has {listing(nesting.lacking, 3)}")
        elif not np.isnan((test := nesting.test(curves)).p):
            return test
    if len(faults) < 2:  # They are the same model.
        return NO_TEST
    raise LoessError(
        f"Models {number} and {number + 1} are not nested: {', and '.join(faults)}. Compare their "
        "aic, or test each against a model that has the terms of both."
    )


def _nesting(plainer: Entry, richer: Entry) -> tuple[Nesting, list[int]]:
    """Also the richer model's curves that are new, or have another window."""
    model, theirs = richer.as_terms, plainer.as_terms
    assert model is not None
    rows = _rows_in(plainer, richer, model.sample.order)
    new, old = _windows(model), _windows(theirs)
    absorbed = [_absorbed(own) for own in (model, theirs)]
    if absorbed[0] != absorbed[1]:
        raise LoessError(
            f"A factor of over {ABSORBED_LEVELS} levels must be in both models, and both must be "
            "fitted by loess. Its own test is in tests."
        )
    if theirs is None:
        assert plainer.regressors is not None
        size = plainer.regressors.shape[1]
        null = Plainer(
            plainer.regressors.__getitem__, np.zeros((size, size)), dict(enumerate(plainer.names))
        )
    else:
        rows = np.argsort(theirs.sample.order, kind="stable")[rows]
        fixed = [k for k, own in enumerate(old) if own not in new and own[0] in dict(new)]
        null = Plainer.of(
            theirs.fit.model, [k for k in fixed if theirs.smooths[k].settings.is_given]
        )
    return Nesting(model.covariance, null, rows), [k for k, own in enumerate(new) if own not in old]


def _windows(model: AdditiveAnalysis | None) -> list[tuple[str, tuple[Any, int]]]:
    each = zip(model.design.smooths, model.fit.model.terms) if model else ()
    return [(s.short_name, (t.problem.settings.size, t.problem.settings.degree)) for s, t in each]


def _absorbed(model: AdditiveAnalysis | None) -> list[str]:
    linear = None if model is None else model.fit.model.linear
    return [] if linear is None else [linear.names[k] for k in linear.absorbed]


def _rows_in(plainer: Entry, richer: Entry, order: Ints) -> Ints:
    """Where the rows of the richer model's sample, which has this order, are in the other's."""
    matching = _matching_rows(richer.data, plainer.data)
    if matching is None:
        raise LoessError("The models have columns of the same name but with different values.")
    return matching[np.argsort(np.argsort(order, kind="stable"))]


def entry_of(model: FittedModel, call: str) -> Entry:
    design = model.design
    is_plain = design.weights is None or model.weight_type == "frequency"
    columns: dict[Any, Any] = {
        Entry.RESPONSE: design.y,
        Entry.WEIGHTS: 1.0 if is_plain else design.weights,
        Entry.EXPOSURE: 1.0 if design.exposure is None else design.exposure,
    }
    for own in (smooth.predictors for smooth in design.smooths):
        columns |= {k: x for k, scale, x in zip(own.names, own.scales, own.x) if not scale.is_time}
    if (linear := design.linear) and len(linear.names) <= ABSORBED_LEVELS:
        columns |= dict(zip(linear.names, linear.matrix.toarray().T))
    if times := design.follow_up:
        columns |= {"start()": times.start, "stop()": times.stop, "strata()": times.strata}
    data = pd.DataFrame(columns).iloc[np.sort(model.sample.order)]
    return Entry(call, model.family, data, *model.anova_row(), model)


def _comparable(entry: Entry, number: int, entries: list[Entry]) -> Entry:
    """The entry, checked against the richest local fit and put on the same footing."""
    base = max(entries, key=lambda other: (other.analysis is not None, other.enp))
    order = _matching_rows(base.data, entry.data)
    if order is None:
        sizes = f" ({len(entry.data):,} rows against {len(base.data):,})"
        raise LoessError(
            f"Model {number} was fitted to different data from the others"
            f"{sizes if len(entry.data) != len(base.data) else ''}. A test needs the same rows, "
            "response and weights; drop incomplete rows before fitting."
        )
    is_robust = base.analysis and base.analysis.statistics.fit.robustness is not None
    if is_robust and entry.regressors is not None and entry.family.is_linear:
        # On the raw response the outliers alone would count against the linear model.
        analysis, linear = base.analysis, base.analysis.statistics.fit.linear
        rank = np.argsort(analysis.sample.order)
        response = linear.response[rank] + analysis.sample.centre
        weights = linear.unit * linear.weights[rank]
        return replace(entry, residuals=project(response, weights, entry.regressors[order]))
    if entry.family.title != base.family.title:
        raise LoessError(
            f"Model {number} has family={entry.family.title!r} and another has "
            f"{base.family.title!r}, so their residuals cannot be compared."
        )
    return entry


def _matching_rows(base: pd.DataFrame, other: pd.DataFrame) -> np.ndarray | None:
    """Where the base's rows stand in the other data, if the two agree in every shared column."""
    if len(base) != len(other):
        return None
    shared = [name for name in base if name in other]
    a, b = base[shared].to_numpy(float), other[shared].to_numpy(float)
    order = np.arange(len(a))
    if not np.allclose(a, b, rtol=1e-12, atol=0):
        order[np.lexsort(a.T)] = np.lexsort(b.T)
    return order if np.allclose(a, b[order], rtol=1e-12, atol=0) else None
