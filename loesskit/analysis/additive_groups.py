"""Comparisons between the additive fits of several groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from loesskit.additive.covariance import Clustered, noise_along
from loesskit.additive.estimates import Adjusted, Effect, Population
from loesskit.analysis.additive import AdditiveAnalysis, analyse_additive
from loesskit.analysis.bands import BandOptions
from loesskit.analysis.effects import derivative_unit
from loesskit.analysis.evaluate import derivative_term, evaluate
from loesskit.analysis.grid import shared_grid
from loesskit.analysis.new_rows import Rows
from loesskit.arrays import Floats, expand
from loesskit.design.frame import Design
from loesskit.design.predictors import Query
from loesskit.errors import LoessError, held_warnings
from loesskit.inference.comparison import FTest, pooled
from loesskit.inference.contrasts import distinct_share, subtract, welch
from loesskit.inference.groups import Group, same_curve
from loesskit.inference.multipliers import multiplier
from loesskit.inference.propagation import angles


class _Side(NamedTuple):
    """One group's estimates, kernels and bias at every point, in the caller's units."""

    analysis: AdditiveAnalysis
    values: Floats
    kernels: Floats
    bias: Floats

    def loadings(self, method: str) -> Floats:
        covariance = self.analysis.covariance_for(method)
        if not isinstance(covariance, Clustered):
            return self.kernels @ covariance.root
        return expand(
            self.kernels @ covariance.totals.T, covariance.shocks, covariance.shocks[-1] + 1
        )


def compare_fits(analyses: Sequence[AdditiveAnalysis], design: Design) -> FTest:
    """The test that one model serves all groups. `design` holds their rows, group after group.

    It looks along each smooth for what the groups' residuals from that one model have to show.
    """
    with held_warnings():  # This fit is never shown.
        whole = analyse_additive(
            replace(design, clusters=None), replace(analyses[0].settings, errors="independent")
        )
    links = np.split(whole.link + whole.fit.origin, np.cumsum([len(a.design.y) for a in analyses]))
    tests = []
    for k, edf in enumerate(whole.fit.state.system.edf):
        groups = []
        for analysis, link in zip(analyses, links):
            fit, own = analysis.fit, analysis.smooths[k]
            resid = fit.state.working.y + fit.origin - link[fit.sample.order]
            resid /= np.sqrt(fit.understatement(k))
            x = own.row_x
            groups.append(Group(noise_along(fit, k), x, resid[fit.terms[k].inward]))
        tests.append(same_curve(groups, edf + 1))
    return pooled(tests)


def difference(
    pair: Sequence[AdditiveAnalysis], newdata: Any, options: BandOptions
) -> tuple[pd.DataFrame, Floats]:
    """The points, and a band's columns for the first fit less the second.

    Without whole rows, both curves are averaged over the rows of both groups, so that they do
    not differ merely because the groups' covariates do.
    """
    first, length = pair[0], 0.0
    if first.are_whole_rows(newdata):
        rows = [Rows(analysis, newdata, options) for analysis in pair]
        frame, sides = rows[0].frame, [_Side(r.analysis, r.fit, *r.sensitivity()) for r in rows]
    elif first.smooths[1:]:
        raise LoessError(
            "With several smooths, groups are compared at whole rows. Give newdata with the "
            f"columns {first.inputs}."
        )
    else:
        grid = shared_grid(*(analysis.smooths[0] for analysis in pair))
        query = grid if newdata is None else first.points(0, newdata)
        frame, sides = query.frame, [_adjusted(one, pair, query, options) for one in pair]
        if options.simultaneous and len(query.x) == 1:
            path = _loadings([_adjusted(one, pair, grid, options) for one in pair], options)
            length = float(angles(path[:-1], path[1:]).sum())
    covariances = [analysis.covariance_for(options.method) for analysis in pair]
    each = np.array([c.se(side.kernels) for c, side in zip(covariances, sides)])
    df = np.array([c.df(side.kernels) for c, side in zip(covariances, sides)])
    distinct = distinct_share([analysis.sample.clusters for analysis in pair])
    df = welch(np.square(each / (each.max(initial=0) or 1)), df, distinct)
    fit, se = sides[0].values - sides[1].values, np.linalg.norm(_loadings(sides, options), axis=1)
    alpha = (1 - options.level) / (max(len(fit), 1) if options.simultaneous and not length else 1)
    half = multiplier(alpha, df, length) * np.hypot(se, np.hypot(sides[0].bias, sides[1].bias))
    return frame, np.array([fit, se + 0 * fit, fit - half, fit + half])


def _loadings(sides: Sequence[_Side], options: BandOptions) -> Floats:
    first, second = (np.nan_to_num(side.loadings(options.method)) for side in sides)
    return subtract(first, second, same_shocks=sides[0].analysis.sample.clusters is not None)


def _adjusted(
    analysis: AdditiveAnalysis, pair: Sequence[AdditiveAnalysis], query: Query, options: BandOptions
) -> _Side:
    fit, own = analysis.fit, analysis.smooths[0]
    term = derivative_term(own, options.derivative)
    found = evaluate(own, query, term)
    estimate = Effect(fit, 0, term) if term else Adjusted(fit, 0, population=_rows(analysis, pair))
    link = estimate.values(found.values[0])
    slope = np.full(len(link), derivative_unit(own, term, options.derivative))
    values, slope = (link * slope, slope) if term else (fit.mean(link), fit.mean_slope(link))
    kernels = np.nan_to_num(found.expand(estimate.kernels(found.at).T * slope).T)
    bias = estimate.bias(found.at) * slope * (options.method == "corrected")
    return _Side(analysis, found.expand(values), kernels, found.expand(bias))


def _rows(analysis: AdditiveAnalysis, pair: Sequence[AdditiveAnalysis]) -> Population:
    """Both groups' rows, in one group's coding."""
    matrices, weights = [], []
    for other in pair:
        assert analysis.design.linear is not None and other.design.linear is not None
        design, order = other.design, other.sample.order
        matrices.append(analysis.design.linear.matrix_of(other.design.linear)[order])
        is_counted = design.weights is None or other.smooths[0].weight_type == "frequency"
        amounts = [design.exposure, None if is_counted else design.weights]
        weights.append(
            np.prod([np.ones(len(order)), *(a[order] for a in amounts if a is not None)], 0)
        )
    shares = np.concatenate(weights)
    return Population(scipy.sparse.csr_array(scipy.sparse.vstack(matrices)), shares / shares.sum())
