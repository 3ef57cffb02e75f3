"""What a plot is asked to show, and in what style."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from loesskit.analysis.bands import BandOptions
from loesskit.errors import LoessError
from loesskit.report.plots import canvas
from loesskit.report.plots.points import area_per_weight, varies_by_row
from loesskit.report.plots.view import FitView
from loesskit.settings import flag, whole

USUAL_BINS = 20
ROWS_PER_BIN = 10


@dataclass(frozen=True)
class PlotOptions:
    """The caller's options. `settled` turns `bins` into a number, with 0 for none."""

    options: BandOptions
    points: bool = True
    band: bool = True
    prediction: bool = False
    bins: int | None = None
    paths: bool = False
    point_style: Mapping[str, Any] = field(default_factory=dict)
    band_style: Mapping[str, Any] = field(default_factory=dict)
    style: Mapping[str, Any] = field(default_factory=dict)
    reference: Any = None
    unit_area: float = 1.0

    def settled(self, views: list[FitView]) -> "PlotOptions":
        """Check the options against the fits of one figure, before anything is drawn."""
        first = views[0]
        is_slope, is_contour = first.order(self.options.derivative), len(first.variables) == 2
        if self.reference is not None:
            if len(first.variables) > 1:
                raise LoessError("reference= is drawn along one predictor. Use contrast instead.")
            if is_slope or self.prediction or self.bins or self.paths:
                raise LoessError(
                    "A plot with reference= has no derivative, prediction, bins or paths."
                )
        if self.prediction and (is_slope or first.model.family.no_new_rows):
            reason = "A derivative has no prediction interval."
            raise LoessError(reason if is_slope else first.model.family.no_new_rows)
        if self.prediction and first.model.others(first.position):
            raise LoessError(
                "An adjusted curve has no prediction interval, since a new row has covariates of "
                "its own. Use get_prediction with whole rows."
            )
        if is_contour and (self.prediction or self.options.simultaneous):
            raise LoessError("A contour plot shows no band. Use confidence_band for the numbers.")
        if (flag("paths", self.paths) or self.bins) and (is_slope or is_contour):
            raise LoessError("A derivative or a contour plot has no bins or paths. Leave them out.")
        if self.paths and first.clusters is None:
            raise LoessError("paths=True joins the rows of each cluster, so fit with cluster=.")
        by_row = varies_by_row(first, self.point_style)
        if self.bins is None:
            is_plain = self.points and not (by_row or self.paths or is_slope or is_contour)
            rows = np.median([len(view.y) for view in views]) / 9 ** (len(first.variables) > 2)
            usual = int(np.clip(rows // ROWS_PER_BIN, 4, USUAL_BINS))
            is_binary = all(v.is_binary for v in views) and any(np.ptp(v.y) for v in views)
            bins = usual if is_plain and is_binary else 0
        elif isinstance(self.bins, bool | np.bool_):
            bins = USUAL_BINS if self.bins else 0
        else:
            bins = whole("bins", self.bins, 1, None)
        if bins and by_row:
            raise LoessError(f"scatter_kws gives {by_row[0]!r} for each row, so use bins=False.")
        return replace(self, bins=bins, unit_area=area_per_weight(views))

    def coloured(self, colour: Any) -> "PlotOptions":
        style = canvas.line_style(self.style) | {"color": colour}
        return replace(self, style=style, point_style={"color": colour, **self.point_style})
