"""A colour for each group or class."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rcParams
from matplotlib.colors import Colormap, is_color_like

from loesskit.errors import LoessError, count, listing, suggest

# A colour map of no more colours than this is a list of distinct ones, not a gradient.
DISTINCT_COLOURS = 20


def assign_colours(keys: Collection[Hashable], given: Any = None) -> dict[Hashable, Any]:
    """`given` is one colour, a list, a mapping from the keys, or a colour map or its name."""
    if given is None:
        cycle = rcParams["axes.prop_cycle"].by_key().get("color", [])
        paired: Any = colormaps["tab20"](np.r_[0:20:2, 1:20:2]).tolist()  # Dark ones first.
        given = next((own for own in (cycle, paired) if len(keys) <= len(own)), "turbo")
    if isinstance(given, Mapping | pd.Series):
        if absent := [key for key in keys if key not in given]:
            raise LoessError(f"No colour is given for {listing(absent)}. Give one for each group.")
        colours = [given[key] for key in keys]
    elif is_color_like(given):
        colours = [given] * len(keys)
    elif isinstance(given, str | Colormap):
        colours = _from_map(given, len(keys))
    else:
        colours = list(given) if np.iterable(given) else [given] * len(keys)
    if len(colours) < len(keys):
        raise LoessError(
            f"There are {count(len(keys), 'group')} and only {count(len(colours), 'colour')}. "
            "Give one for each group, or the name of a colour map."
        )
    if wrong := [colour for colour in colours if not is_color_like(colour)]:
        raise LoessError(f"{wrong[0]!r} is not a matplotlib colour, such as 'red' or '#1f77b4'.")
    return dict(zip(keys, colours))


def _from_map(given: str | Colormap, size: int) -> list[Any]:
    if isinstance(given, str) and given not in colormaps:
        raise LoessError(
            f"{given!r} is no colour or colour map of matplotlib's. {suggest(given, colormaps)}"
        )
    colour_map = colormaps.get_cmap(given)
    if size <= colour_map.N <= DISTINCT_COLOURS:
        return [colour_map(number) for number in range(size)]
    # The ends of a gradient are often too pale to see.
    return [colour_map(place) for place in np.linspace(0, 1, size + 2)[1:-1]]
