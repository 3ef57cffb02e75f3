"""What the two grammars of graphics need: one group's curve and band as x, y, ymin and ymax."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.design.columns import days
from loesskit.errors import GroupWarning, LoessError, warn
from loesskit.model import Loess
from loesskit.settings import CRITERIA, is_number

SMALL_GROUP = 20


def smooth_layer(
    data: pd.DataFrame, grid: Any, options: Mapping[str, Any], band: Mapping[str, Any] | None
) -> pd.DataFrame:
    """A group too small to fit is left out with a warning, so that the others are still drawn."""
    BandOptions(**(band or {}))
    options = {"weights": "weight" if "weight" in data else None, "progress": False, **options}
    width = options.get("bandwidth")
    if width is not None and not is_number(width) and width not in CRITERIA:
        options["bandwidth"] = days(width)  # Both libraries have turned dates into days.
    model = Loess("y ~ x", data, **options)
    try:
        fit = model.fit()
    except LoessError as error:
        if len(data) >= SMALL_GROUP and data["x"].nunique() > 2:
            raise LoessError(
                f"{error} Here x and y are positions on the plot's axes, "
                "so turn booleans into integers before plotting."
            ) from None
        warn(f"A group was not drawn. {error}", GroupWarning)
        return pd.DataFrame(columns=["x", "y", "se", "ymin", "ymax"], dtype=float)
    if band is None or np.isnan(fit.scale):
        curve = pd.DataFrame({"x": grid, "y": fit.predict(grid).to_numpy()})
        return curve if band is None else curve.assign(se=np.nan, ymin=np.nan, ymax=np.nan)
    names = {"fit": "y", "lower": "ymin", "upper": "ymax"}
    return fit.confidence_band(grid, **band).rename(columns=names)
