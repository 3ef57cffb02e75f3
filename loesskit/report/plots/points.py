"""The data as points, in any number."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import cbook, rcParams
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgb
from matplotlib.markers import MarkerStyle

from loesskit.arrays import Floats, Ints
from loesskit.report.plots.canvas import RASTER_POINTS, Entry
from loesskit.report.plots.view import FitView

# With more points than this, each is as faint as its own part of the plot is crowded.
CROWD = 1000
CELLS = 80
# Past this many, crowded parts are thinned: fainter points would be slow, and round to nothing.
THINNED, FAINTEST = 100_000, 0.04
# The largest point has at most this many times the usual area.
LARGEST_AREA = 12


def usual_area(points: int) -> float:
    return max(4.0, 0.45 * rcParams["lines.markersize"] ** 2 / max(1.0, points / 300) ** 0.5)


def is_stroked(style: Mapping[str, Any]) -> bool:
    """Whether the caller's markers need their outlines: crosses, hollow ones, or coloured edges."""
    style = cbook.normalize_kwargs(dict(style), PathCollection)
    marker = MarkerStyle(style.get("marker") or rcParams["scatter.marker"])
    is_hollow = str(style.get("facecolor")).lower() == "none"
    return is_hollow or "edgecolor" in style or not marker.is_filled()


def scatter(ax: Any, x: Any, y: Any, style: Mapping[str, Any], **defaults: Any) -> Any:
    """Points that get smaller and fainter as they get more."""
    chosen = defaults | cbook.normalize_kwargs(dict(style), PathCollection)
    look = {
        "s": usual_area(len(x)),
        "color": rcParams["text.color"] if len(x) <= CROWD else _grey(ax),
        "alpha": 0.45 / max(1.0, len(x) / 300) ** 0.3,
        "linewidth": 0.8 if is_stroked(style) else 0,
        "rasterized": len(x) > RASTER_POINTS,
    } | chosen
    if "c" in look:
        del look["color"]
    if len(x) > CROWD and "alpha" not in chosen:
        places = np.c_[ax.xaxis.convert_units(x), ax.yaxis.convert_units(y)]
        darkest = 0.22 if "color" in chosen else 0.6  # They would hide a curve of their own colour.
        look["alpha"] = alpha = darkest / _crowding(ax.transScale.transform(places)) ** 0.8
        if len(x) > THINNED:
            kept = np.random.default_rng(0).random(len(x)) < alpha / FAINTEST
            look["alpha"] = np.maximum(alpha, FAINTEST)
            for name, values in look.items():
                look[name] = np.asarray(values)[kept] if np.shape(values)[:1] == x.shape else values
            x, y = x[kept], y[kept]
    return ax.scatter(x, y, **look)


def _grey(ax: Any) -> tuple[float, ...]:
    """Between the text and the background, so that the densest cloud is not a black mass."""
    ink, paper = np.array([to_rgb(rcParams["text.color"]), to_rgb(ax.get_facecolor())])
    return tuple(0.65 * ink + 0.35 * paper)


def _crowding(places: Floats) -> Floats:
    """About how many points share each one's cell, and at least 1. `places` is (points, 2)."""
    from scipy import ndimage

    places = np.nan_to_num(places - np.nanmin(places, axis=0))
    cells = (CELLS - 1) * (places / np.maximum(places.max(axis=0), 1e-300)).T
    counts = np.bincount(np.array([CELLS, 1]) @ cells.round().astype(int), minlength=CELLS**2)
    smooth = ndimage.gaussian_filter(counts.reshape(CELLS, CELLS).astype(float), 1)
    return np.maximum(ndimage.map_coordinates(smooth, cells, order=1), 1)


def varies_by_row(view: FitView, style: Mapping[str, Any]) -> list[str]:
    """The properties that have a value for each of the caller's rows."""
    return [
        name
        for name, values in style.items()
        if isinstance(values, pd.Series) or np.shape(values)[:1] == (len(view.labels),)
    ]


def scatter_rows(
    view: FitView, ax: Any, x: Any, y: Any, rows: Ints, style: Mapping[str, Any], **defaults: Any
) -> Any:
    """Some `rows` of x and y. A property with a value for each row follows its rows."""
    own = {name: view.by_row(style[name], name, rows) for name in varies_by_row(view, style)}
    return scatter(ax, x[rows], y[rows], {**style, **own}, **defaults)


def area_per_weight(views: list[FitView]) -> float:
    """Areas show weights, on one scale for all the fits in a figure."""
    weights = np.concatenate([view.rows.weights for view in views])
    return usual_area(len(weights)) / float(max(weights.mean(), weights.max() / LARGEST_AREA))


def draw_data(
    view: FitView,
    ax: Any,
    x: Any,
    y: Any,
    rows: Ints,
    style: Mapping[str, Any],
    unit_area: float,
    **defaults: Any,
) -> list[Entry]:
    """The `rows`, with crosses for those that a robust fit doubts. Gives their legend."""
    trusted, doubted = rows[~view.doubted[rows]], rows[view.doubted[rows]]
    weights = view.rows.weights[trusted] if np.ptp(view.rows.weights) else view.rows.weights[:1]
    areas = np.maximum(unit_area * weights, 1.5)
    scatter_rows(view, ax, x, y, trusted, style, s=areas, **defaults)
    if not len(doubted):
        return []
    # The crosses must stay crosses, whatever marker the other points have.
    style = cbook.normalize_kwargs(dict(style), PathCollection)
    kept = {name: style[name] for name in style.keys() & {"c", "color", "cmap", "s", "alpha"}}
    cross = {"marker": "x", "linewidth": 1, "alpha": 0.8, "s": 1.35 * usual_area(len(rows))}
    return [(scatter_rows(view, ax, x, y, doubted, kept, **cross), "down-weighted")]
