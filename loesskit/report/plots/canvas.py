"""What every figure needs: axes, panels, and labels that stay text."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib import cbook, rcParams
from matplotlib.lines import Line2D

from loesskit.errors import LoessError, check_keywords
from loesskit.report.escape import latex

# More points than this are saved as an image inside a vector file, which keeps it small.
RASTER_POINTS = 5000
PANEL_INCHES = 2.9
# A longer legend goes beside the axes, if the figure will make room for it.
MOST_INSIDE = 7
# What Axes.plot takes as keywords.
LINE_PROPERTIES = ["scalex", "scaley", *(n[4:] for n in dir(Line2D) if n.startswith("set_"))]

# An artist and its name in a legend.
Entry = tuple[Any, str]


def new_figure(**options: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained", **options)


def own_axes(ax: Any) -> Any:
    return new_figure().add_subplot() if ax is None else ax


def panels(
    ax: Any, rows: int, columns: int, sharey: bool = True, sharex: bool = True
) -> np.ndarray:
    """A grid of axes, in a new figure or in the place of `ax`."""
    if ax is None:
        inches = PANEL_INCHES if sharex and sharey else 1.2 * PANEL_INCHES  # Room for their ticks.
        size = np.maximum(rcParams["figure.figsize"], (inches * columns, 0.8 * inches * rows))
        size[1] *= 0.7 if rows == 1 < columns else 1
        grid = new_figure(figsize=size).add_gridspec(rows, columns)
    elif ax.get_subplotspec() is None:
        return inset_panels(ax, rows, columns, sharex, sharey)
    else:
        grid = ax.get_subplotspec().subgridspec(rows, columns)
        ax.remove()
    return grid.subplots(sharex=sharex, sharey=sharey, squeeze=False)


def separate_panels(ax: Any, size: int) -> np.ndarray:
    """So many axes that share no scale: the caller's own, or new ones as `panels` makes them."""
    if np.size(ax) == size and ax is not None:
        return np.array(ax).ravel()
    if np.ndim(ax):
        raise LoessError(f"ax must hold one axes for each of {size} panels, not {np.size(ax)}.")
    columns = 2 if size == 4 else min(size, max(3, int(size**0.5)))
    axes = panels(ax, -(-size // columns), columns, False, False).ravel()
    for spare in axes[size:]:
        spare.remove()
    return axes[:size]


def inset_panels(host: Any, rows: int, columns: int, sharex: bool, sharey: bool) -> np.ndarray:
    """An inset has no cell to divide, so it stays, unseen, and holds the panels as its insets."""
    host.set_axis_off()
    gap_x, gap_y = 0.1 if sharey else 0.35, 0.4
    width, height = 1 / (columns + gap_x * (columns - 1)), 1 / (rows + gap_y * (rows - 1))
    grid = np.full((rows, columns), None)
    for row, column in product(range(rows), range(columns)):
        corner = column * width * (1 + gap_x), (rows - 1 - row) * height * (1 + gap_y)
        shared = {
            "sharex": grid[0, 0] if sharex else None,
            "sharey": grid[0, 0] if sharey else None,
        }
        grid[row, column] = host.inset_axes((*corner, width, height), **shared)
        grid[row, column].yaxis.set_tick_params(labelleft=not (sharey and column))
    return grid


def label_outer(grid: np.ndarray, used: int) -> None:
    """Keep the axis labels at the edge of the first `used` panels, and hide the other panels."""
    columns = grid.shape[1]
    for number, panel in enumerate(grid.flat):
        is_lowest = number + columns >= used
        panel.xaxis.set_tick_params(labelbottom=is_lowest)
        panel.xaxis.label.set_visible(is_lowest)
        panel.yaxis.label.set_visible(number % columns == 0)
        panel.set_visible(number < used)


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics or TeX."""
    if rcParams["text.usetex"]:
        return latex(text)
    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def label(ax: Any, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    """An axis that has a label already keeps it."""
    for text, axis in ((x, ax.xaxis), (y, ax.yaxis)):
        if text is not None and not axis.get_label_text():
            axis.set_label_text(literal(text))
    if title is not None:
        ax.set_title(literal(title), fontsize="medium")


def legend(ax: Any, entries: Sequence[Entry], title: str = "", foot: float = 0.0) -> None:
    """A legend of all that has a label on the axes, and of `entries`, whose names are ready.

    It keeps clear of the lowest share of the height, `foot`.
    """
    labelled, names = zip(*ax.get_legend_handles_labels()), dict(entries)
    names = {artist: name for artist, name in labelled if name not in names.values()} | names
    # Labels are set afterwards, since matplotlib leaves out those that begin with an underscore.
    is_beside = len(names) > MOST_INSIDE and ax.figure.get_layout_engine() is not None
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "small", "frameon": False}
    place = place if is_beside else {"bbox_to_anchor": (0, foot, 1, 1 - foot)}
    box = ax.legend(list(names), ["?"] * len(names), title=literal(title), **place)
    for text, name in zip(box.get_texts(), names.values()):
        text.set_text(name)
    if not is_beside and sum(len(dots.get_offsets()) for dots in ax.collections) > RASTER_POINTS:
        box.set_loc(_emptiest_corner(ax))  # matplotlib's own search visits every point.


def _emptiest_corner(ax: Any) -> str:
    """Judged by the curves and about as many of the points."""
    ax.autoscale_view()
    clouds = [dots.get_offsets() for dots in ax.collections]
    drawn = [line.get_xydata() for line in ax.lines] + [c[:: 1 + len(c) // 200] for c in clouds]
    x, y = (ax.transScale + ax.transLimits).transform(np.vstack(drawn)).T
    heights, sides = {"upper": y > 0.65, "lower": y < 0.35}, {"right": x > 0.7, "left": x < 0.3}
    counts = {f"{a} {b}": np.sum(heights[a] & sides[b]) for a, b in product(heights, sides)}
    return min(counts, key=counts.__getitem__)


def line_style(style: Mapping[str, Any], **defaults: Any) -> dict[str, Any]:
    return defaults | cbook.normalize_kwargs(dict(style), Line2D)


def draw_line(ax: Any, x: Any, y: Any, style: Mapping[str, Any], **defaults: Any) -> Line2D:
    check_keywords(style, LINE_PROPERTIES)
    return ax.plot(x, y, **line_style(style, **defaults))[0]
