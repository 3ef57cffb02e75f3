"""Comparisons between the models of several groups."""

from dataclasses import replace
from typing import Any

import numpy as np

from loesskit.analysis.bands import BandOptions, along_smooths, at_points, band_frame
from loesskit.analysis.curves import Along
from loesskit.analysis.grid import shared_grid
from loesskit.analysis.model import FittedModel, Together
from loesskit.analysis.whole_rows import WholeRows
from loesskit.arrays import Floats
from loesskit.design.predictors import Query
from loesskit.errors import held_warnings
from loesskit.inference.comparison import FTest, pooled
from loesskit.inference.groups import same_curve


def difference(
    first: FittedModel, second: FittedModel, newdata: Any, term: str | None, options: BandOptions
) -> Any:
    """The band for the first model's mean less the second's, at whole rows or along a smooth."""
    if term is None and first.are_whole_rows(newdata):
        a, b = (WholeRows(model, newdata, options) for model in (first, second))
        return band_frame(a.frame, at_points(a.mean() - b.mean(), a.x, options).table())
    smooth = first.smooth(term, "Without whole rows as newdata, a difference")
    pair = Along(first, smooth, options), Along(second, smooth, options)
    query = (
        shared_grid(pair[0].smooth, pair[1].smooth) if newdata is None else pair[0].points(newdata)
    )
    return band_frame(query.frame, difference_along(*pair, query))


def difference_along(first: Along, second: Along, query: Query) -> Floats:
    smooths = first.smooth, second.smooth
    return along_smooths(
        smooths, lambda points: first.mean(points) - second.mean(points), query, first.options
    ).table()


def compare(groups: Together) -> FTest:
    """The test that one model serves all groups.

    It looks along each smooth for what the groups' residuals from that one model have to show.
    """
    models = groups.models
    with held_warnings():
        whole = models[0].pooled(replace(groups.design, clusters=None))
    links = np.split(whole.link, np.cumsum([len(model.design.y) for model in models]))
    links = [link + (whole.origin - model.origin) for model, link in zip(models, links)]
    return pooled(
        [
            same_curve(
                [m.residuals_from(link, k, groups) for m, link in zip(models, links)], smooth.edf
            )
            for k, smooth in enumerate(whole.smooths)
        ]
    )
