"""loesskit as a method for plotnine's `geom_smooth`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.errors import LoessError
from loesskit.integrations.layer import check_options, locals_of, smooth_layer
from loesskit.settings import SIZE_OPTIONS

_BAND = ("method", "simultaneous")


def smooth(data: pd.DataFrame, xseq: Any, params: Mapping[str, Any]) -> pd.DataFrame:
    """Smooth one group. Pass this function as ``geom_smooth(method=smooth)``.

    The layer's `span`, `se` and `level` apply. `method_args` takes the options of
    `loesskit.loess`, and the band's `method` and `simultaneous`. plotnine always passes a span,
    so ask for a search with ``method_args={"span": "auto"}``. For repeated measures, map
    numeric labels with ``aes(cluster="id")``, and give ``method_args={"cluster": "cluster"}``.

    Parameters
    ----------
    data, xseq, params
        Supplied by plotnine.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import loesskit as lk
    >>> from plotnine import aes, geom_smooth, ggplot
    >>> from loesskit.integrations.plotnine import smooth
    >>> plot = ggplot(lk.datasets.load("mcycle"), aes("times", "accel"))
    >>> plot += geom_smooth(method=smooth, method_args={"span": "auto"})
    """
    options = dict(params.get("method_args") or {})
    check_options(options, *_BAND)
    for name in ("weights", "exposure", "cluster", "strata"):
        if np.ndim(options.get(name, "")):
            raise LoessError(
                f"plotnine reorders and renumbers the rows, so {name} cannot be given as values. "
                f"Map a numeric column with aes({name}=...), and give "
                f"method_args={{{name!r}: {name!r}}}."
            )
    band = {name: options.pop(name) for name in _BAND if name in options}
    if params.get("fullrange"):  # For an x of integers, plotnine passes just the two ends.
        xseq = np.linspace(xseq[0], xseq[-1], params["n"])
    if not options.keys() & SIZE_OPTIONS:
        options["span"] = params["span"]
    limits = band | {"level": params["level"]} if params["se"] else None
    return smooth_layer(data, xseq, options, limits, _origin())


def _origin() -> pd.Timestamp | None:
    """Position zero on an axis of dates, in their time zone."""
    scale = getattr(locals_of("compute_group").get("scales"), "x", None)
    transform: Any = getattr(scale, "_trans", None)
    return pd.Timestamp(transform.inverse([0.0])[0]) if hasattr(transform, "tz") else None
