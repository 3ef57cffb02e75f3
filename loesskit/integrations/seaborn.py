"""loesskit as a statistic for `seaborn.objects`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import get_epoch
from seaborn.objects import Stat, Temporal

from loesskit.design.columns import tidy
from loesskit.integrations.layer import check_options, locals_of, smooth_layer


@dataclass(init=False)
class Loess(Stat):
    """A local regression for each group. It feeds both the `Line` and the `Band` mark.

    Parameters
    ----------
    gridsize : int, default 200
        The number of points along each curve.
    level, method, simultaneous
        As for `LoessResults.confidence_band`.
    **options
        As for `loesskit.loess`, such as `span` and `degree`. Give `weights` and `cluster` as
        Series, since the layer sees only the columns that are drawn.

    Examples
    --------
    >>> import loesskit as lk, seaborn.objects as so
    >>> from loesskit.integrations.seaborn import Loess
    >>> plot = so.Plot(lk.datasets.load("mpg"), x="displ", y="hwy", color="drv")
    >>> plot = plot.add(so.Dots()).add(so.Line(), Loess()).add(so.Band(), Loess())
    """

    gridsize: int
    band: dict[str, Any]
    options: dict[str, Any]

    def __init__(
        self,
        *,
        gridsize: int = 200,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        **options: Any,
    ) -> None:
        check_options(options, "gridsize", "level", "method", "simultaneous")
        self.gridsize, self.options = gridsize, options
        self.band = {"level": level, "method": method, "simultaneous": simultaneous}

    def __call__(self, data: pd.DataFrame, groupby: Any, orient: str, scales: Any) -> pd.DataFrame:
        swap = {"x": "y", "y": "x", "ymin": "xmin", "ymax": "xmax"} if orient == "y" else {}
        origin = _origin(orient) if "period" in self.options else None

        def smooth(group: pd.DataFrame) -> pd.DataFrame:
            group = group.rename(columns=swap)
            grid = np.linspace(group["x"].min(), group["x"].max(), self.gridsize)
            return smooth_layer(group, grid, self.options, self.band, origin).rename(columns=swap)

        # A zero on a log axis has an infinite position, and seaborn does not draw it either.
        drawn = np.isfinite(data[["x", "y"]].to_numpy(dtype=float, na_value=np.nan)).all(axis=1)
        return groupby.apply(data[drawn], smooth) if drawn.any() else data[drawn]


def _origin(orient: str) -> pd.Timestamp | None:
    """Position zero on an axis of dates, in their time zone."""
    known = locals_of("_compute_stats")
    if not known or not isinstance(known["scales"][orient], Temporal):
        return None
    given = known["spec"]._data.join(known["layer"]["source"], known["layer"]["vars"]).frame
    dates = tidy(given[known["coord_vars"]["xy".index(orient)]])
    return pd.Timestamp(get_epoch(), tz="UTC").tz_convert(getattr(dates.dtype, "tz", None))
