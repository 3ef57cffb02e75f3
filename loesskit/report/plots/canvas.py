"""What every figure needs: axes, labels that stay text, and points in any number."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import cbook, dates, rcParams
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D

from loesskit.analysis.fitted import Analysis
from loesskit.arrays import Floats, Ints
from loesskit.design.columns import Scale
from loesskit.design.predictors import Variable
from loesskit.design.table import Table
from loesskit.fitting.curves import RobustCurve
from loesskit.report.escape import latex

# More points than this are saved as an image inside a vector file, which keeps it small.
RASTER_POINTS = 5000
PANEL_INCHES = 2.9
# Points with less robustness weight than this are marked.
DOWN_WEIGHTED = 0.25


def new_figure(**options: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained", **options)


def own_axes(ax: Any) -> Any:
    return new_figure().add_subplot() if ax is None else ax


def panels(ax: Any, rows: int, columns: int, sharey: bool = True) -> np.ndarray:
    """A grid with shared axes, in a new figure or in the place of `ax`."""
    if ax is None:
        size = np.maximum(rcParams["figure.figsize"], (PANEL_INCHES * columns, 0))
        height = size[1] * 0.7 if rows == 1 else max(size[1], 0.8 * PANEL_INCHES * rows)
        grid = new_figure(figsize=(size[0], height)).add_gridspec(rows, columns)
    else:
        grid = ax.get_subplotspec().subgridspec(rows, columns)
        ax.remove()
    return grid.subplots(sharex=True, sharey=sharey, squeeze=False)


def as_text(artist: Any) -> None:
    """Keep a label from being read as mathematics or TeX."""
    if artist.get_usetex():
        artist.set_text(latex(artist.get_text()))
    else:
        artist.set_parse_math(False)


def label(ax: Any, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    for text, setter in ((x, ax.set_xlabel), (y, ax.set_ylabel)):
        if text is not None:
            as_text(setter(text))
    if title is not None:
        as_text(ax.set_title(title, fontsize="medium"))


def legend(ax: Any, entries: Sequence[tuple[Any, str]], title: str | None = None) -> None:
    # Labels are set afterwards, since matplotlib leaves out those that begin with an underscore.
    box = ax.legend([handle for handle, _ in entries], ["?"] * len(entries), title=title)
    for text, (_, words) in zip(box.get_texts(), entries):
        text.set_text(words)
        as_text(text)
    as_text(box.get_title())
    if sum(len(dots.get_offsets()) for dots in ax.collections) > RASTER_POINTS:
        box.set_loc("upper right")  # The search for the best place visits every point.


def line_style(style: Mapping[str, Any], **defaults: Any) -> dict[str, Any]:
    return defaults | cbook.normalize_kwargs(dict(style), Line2D)


def scatter(ax: Any, x: Any, y: Any, style: Mapping[str, Any], **defaults: Any) -> Any:
    """Points that get smaller and fainter as they get more."""
    crowd = max(1.0, len(x) / 300)
    look = {
        "s": max(1.0, 0.45 * rcParams["lines.markersize"] ** 2 / crowd**0.5),
        "color": rcParams["text.color"],
        "alpha": max(0.03, 0.45 / crowd**0.3),
        "linewidth": 0,
        "rasterized": len(x) > RASTER_POINTS,
    } | defaults
    look |= cbook.normalize_kwargs(dict(style), PathCollection)
    if "c" in look:
        del look["color"]
    return ax.scatter(x, y, **look)


def scatter_rows(
    analysis: Analysis,
    ax: Any,
    x: Any,
    y: Any,
    rows: Ints,
    style: Mapping[str, Any],
    **defaults: Any,
) -> Any:
    """Some sorted `rows` of x and y. A property with a value for each row follows its rows."""
    design, own = analysis.design, dict(style)
    for name, values in style.items():
        if isinstance(values, pd.Series) or np.shape(values)[:1] == (len(design.index),):
            values = Table(pd.DataFrame(index=design.index)).vector(values, name).to_numpy()
            own[name] = design.complete(values)[analysis.sample.order[rows]]
    return scatter(ax, x[rows], y[rows], own, **defaults)


def draw_data(
    analysis: Analysis,
    ax: Any,
    x: Any,
    y: Any,
    rows: Ints,
    style: Mapping[str, Any],
    **defaults: Any,
) -> list[tuple[Any, str]]:
    """The sorted `rows`, with crosses for those that a robust fit doubts. Gives their legend."""
    doubted = np.zeros(len(rows), dtype=bool)
    if isinstance(analysis.curve, RobustCurve):
        doubted = analysis.curve.robustness[rows] < DOWN_WEIGHTED
    scatter_rows(analysis, ax, x, y, rows[~doubted], style, **defaults)
    if not doubted.any():
        return []
    cross = {
        "marker": "x",
        "linewidth": 1,
        "alpha": 0.8,
        "s": 0.6 * rcParams["lines.markersize"] ** 2,
    }
    return [(scatter_rows(analysis, ax, x, y, rows[doubted], style, **cross), "down-weighted")]


def palette(size: int) -> list[Any]:
    """The style's colours, or if they are too few to differ, a colour map's."""
    from matplotlib import colormaps

    colours = rcParams["axes.prop_cycle"].by_key().get("color", [])
    return (
        colours[:size]
        if size <= len(colours)
        else list(colormaps["turbo"](np.linspace(0, 1, size)))
    )


def on_axis(scale: Scale, numbers: Floats) -> Any:
    """Numbers as matplotlib should see them: dates on the local clock, and durations in days."""
    return scale.restore(numbers).tz_localize(None).to_numpy() if _is_date(scale) else numbers


def name_axis(ax: Any, variable: Variable, which: str = "x") -> None:
    lasts = variable.scale.is_time and not _is_date(variable.scale)
    label(ax, **{which: variable.name + " (days)" * lasts})
    axis = getattr(ax, f"{which}axis")
    if isinstance(axis.get_major_formatter(), dates.AutoDateFormatter):
        axis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=8))
        axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))


def value_text(variable: Variable, number: float) -> str:
    value = variable.scale.restore(np.array([number]))[0]
    if _is_date(variable.scale):
        return f"{variable.name} = {value:%Y-%m-%d}"
    return f"{variable.name} = {value if variable.scale.is_time else format(value, '.4g')}"


def response(analysis: Analysis) -> tuple[Floats, str]:
    """The response at the sorted rows, as a rate if it has an exposure; and its label."""
    design = analysis.design
    per = "" if design.exposure is None else f" / {design.exposure_column or 'exposure'}"
    return analysis.sample.y + analysis.sample.centre, design.response + per


def _is_date(scale: Scale) -> bool:
    return isinstance(scale.origin, pd.Timestamp)
