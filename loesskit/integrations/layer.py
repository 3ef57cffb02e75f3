"""What the two grammars of graphics need: one group's curve and band as x, y, ymin and ymax."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.design.times import Scale, days
from loesskit.errors import (
    ExtrapolationWarning,
    GroupWarning,
    LoessError,
    check_keywords,
    held_warnings,
    warn,
    warn_again,
)
from loesskit.model import Loess
from loesskit.settings import is_number

SMALL_GROUP = 20
POINTS_PER_CYCLE, MOST_POINTS = 50, 20_000
# The plot's y axis takes in all of a band, which may therefore pass the data and the curve by only
# this share of the data's range.
BAND_ROOM = 0.5


def check_options(options: Mapping[str, Any], *own: str) -> None:
    """Refuse a keyword that is neither an option of `loess` nor one of the layer's `own`."""
    parameters = inspect.signature(Loess).parameters.values()
    check_keywords(options, [*(p.name for p in parameters if p.kind is p.KEYWORD_ONLY), *own])
    if options.get("by"):
        raise LoessError(
            f"A layer takes its groups from the plot, so leave out by={options['by']!r} and give "
            "that column to the plot as its color or group."
        )
    if np.ndim(quantile := options.get("quantile", 0.5)):
        raise LoessError(
            f"A layer draws one curve for each group, but quantile={quantile!r} is a list. Add a "
            "layer for each quantile, or use loess(..., quantile=[...]).plot()."
        )


def locals_of(function: str) -> Mapping[str, Any]:
    """The variables of the plotting library's function that is calling us, if it is.

    Neither library hands a layer the time zone of its dates, so that has to be looked up.
    """
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != function:
        frame = frame.f_back
    return frame.f_locals if frame else {}


def smooth_layer(
    data: pd.DataFrame,
    grid: Any,
    options: Mapping[str, Any],
    band: Mapping[str, Any] | None,
    origin: pd.Timestamp | None = None,
) -> pd.DataFrame:
    """A group too small to fit is left out with a warning, so that the others are still drawn.

    On an axis of dates, x counts the days from `origin`, which is in the data's time zone.
    """
    BandOptions(**(band or {}))
    if options.get("breaks") is not None:
        raise LoessError(
            "A layer draws one unbroken line for each group. Make each side of a break a group, or "
            "use loess(..., breaks=[...]).plot()."
        )
    nothing = pd.DataFrame(columns=["x", "y", "se", "ymin", "ymax"], dtype=float)
    if data.empty:  # An unused category.
        return nothing
    options = {"weights": "weight" if "weight" in data else None, "progress": False, **options}
    for name in ("weights", "exposure", "cluster", "strata"):
        if isinstance(column := options.get(name), str) and column not in data:
            raise LoessError(
                f"A layer sees only the plot's own variables, and {name}={column!r} is not one. In "
                f"seaborn give the Series itself; in plotnine add aes({column}={column!r})."
            )
    # A cycle needs the dates back, for their calendar and clock. Otherwise days will do.
    is_dated = origin is not None and not is_number(options.get("period") or 0)
    scale = Scale(origin if is_dated else None)
    if is_dated and is_number(width := options.get("bandwidth")):
        options["bandwidth"] = pd.Timedelta(days=width)
    for name in () if is_dated else options.keys() & {"bandwidth", "period"}:
        with suppress(LoessError):  # Other values are for loess to judge.
            options[name] = days(options[name], name)
    model = Loess("y ~ x", data.assign(x=scale.restore(data["x"].to_numpy(float))), **options)
    try:
        fit = model.fit()
    except LoessError as error:
        if len(data) >= SMALL_GROUP and data["x"].nunique() > 2:
            raise LoessError(
                f"{error} Here x and y are positions on the plot's axes, "
                "so turn booleans into integers before plotting."
            ) from None
        warn(f"A group was not drawn. {error}", GroupWarning)
        return nothing
    with held_warnings() as held:
        layer = _curve(fit, np.asarray(grid, float), scale, band)
    # An even grid crosses any gaps in the data, and that is no fault of the caller's.
    x, y = data["x"].dropna().to_numpy(float), fit._analysis.design.y
    if np.all(np.abs(grid - np.clip(grid, x.min(), x.max())) <= 1e-9 * np.ptp(x)):
        held.pop(ExtrapolationWarning, None)
    warn_again(held)
    if band is not None and (room := BAND_ROOM * np.ptp(y)):
        layer["ymin"] = np.maximum(layer["ymin"], np.minimum(layer["y"], y.min()) - room)
        layer["ymax"] = np.minimum(layer["ymax"], np.maximum(layer["y"], y.max()) + room)
    return layer


def _curve(fit: Any, grid: Any, scale: Scale, band: Mapping[str, Any] | None) -> pd.DataFrame:
    if period := fit._analysis.fit.problem.period:  # The curve repeats along the plot's axis.
        wanted = min(int(POINTS_PER_CYCLE * np.ptp(grid) / period), MOST_POINTS)
        grid = np.linspace(np.min(grid), np.max(grid), wanted) if wanted > len(grid) else grid
    if band is None or not fit._analysis.statistics.has_freedom:
        curve = pd.DataFrame({"x": grid, "y": fit.predict(scale.restore(grid)).to_numpy()})
        return curve if band is None else curve.assign(se=np.nan, ymin=np.nan, ymax=np.nan)
    names = {"fit": "y", "lower": "ymin", "upper": "ymax"}
    return fit.confidence_band(scale.restore(grid), **band).rename(columns=names).assign(x=grid)
