"""What the two grammars of graphics need: one group's curve and band as x, y, ymin and ymax."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.errors import GroupWarning, LoessError, warn
from loesskit.model import Loess
from loesskit.results.bands import BandOptions


def smooth_layer(
    data: pd.DataFrame, grid: Any, options: Mapping[str, Any], band: Mapping[str, Any] | None
) -> pd.DataFrame:
    """A group too small to fit is left out with a warning, so that the others are still drawn."""
    BandOptions(**(band or {}))
    weights = "weight" if "weight" in data else None
    model = Loess("y ~ x", data, **{"weights": weights, "progress": False, **options})
    try:
        fit = model.fit()
    except LoessError as error:
        warn(f"A group was not drawn. {error}", GroupWarning)
        return pd.DataFrame(columns=["x", "y", "se", "ymin", "ymax"], dtype=float)
    if band is None or np.isnan(fit.scale):
        curve = pd.DataFrame({"x": grid, "y": fit.predict(grid).to_numpy()})
        return curve if band is None else curve.assign(se=np.nan, ymin=np.nan, ymax=np.nan)
    names = {"fit": "y", "lower": "ymin", "upper": "ymax"}
    return fit.confidence_band(grid, **band).rename(columns=names)
