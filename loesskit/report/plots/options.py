"""What a plot is asked to show, and in what style."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.shown import USUAL_BINS, dense_rows
from loesskit.analysis.units import with_per
from loesskit.arrays import Floats
from loesskit.design.columns import measure, tidy
from loesskit.errors import LoessError, check_keywords
from loesskit.report.plots import canvas
from loesskit.report.plots.points import area_per_weight, varies_by_row
from loesskit.report.plots.view import FitView
from loesskit.settings import flag, whole

# More curves than this on one axes would be buried by their points and bands.
FEW_CURVES = 5


@dataclass(frozen=True)
class PlotOptions:
    """The caller's options. `settled` decides those that are None, and 0 `bins` means none."""

    options: BandOptions
    style: Mapping[str, Any]
    points: bool | None = None
    band: bool | None = None
    prediction: bool = False
    bins: int | None = None
    paths: bool = False
    reference: Any = None
    xlim: Any = None
    scatter_kws: Mapping[str, Any] = field(default_factory=dict)
    band_kws: Mapping[str, Any] = field(default_factory=dict)
    unit_area: float = 1.0

    @classmethod
    def of(cls, *, derivative: Any = 0, per: Any = None, **given: Any) -> PlotOptions:
        """From the keywords of a `plot` method. Those that are no options style the curve."""
        band = {name: given.pop(name) for name in _OF_BAND if name in given}
        own = {name: value for name in _OF_PLOT if (value := given.pop(name, None)) is not None}
        return cls(BandOptions(derivative=with_per(derivative, per), **band), given, **own)

    def settled(self, views: list[FitView], curves: int = 1) -> PlotOptions:
        """Check the options against a figure's fits, of which so many `curves` share an axes."""
        first = views[0]
        is_slope, is_contour = first.order(self.options.derivative), len(first.variables) == 2
        if not is_contour:
            check_keywords(self.style, [*_OF_BAND, *_OF_PLOT, *canvas.LINE_PROPERTIES])
        if self.reference is None and not is_slope and (usual := first.usual_reference) is not None:
            return replace(self, reference=usual).settled(views, curves)
        if self.reference is not None:
            if len(first.variables) > 1:
                raise LoessError("reference= is drawn along one predictor. Use contrast instead.")
            if is_slope or self.prediction or self.bins or self.paths:
                raise LoessError(
                    "A plot with reference=, as a Cox model's is by default, has no derivative, "
                    "prediction, bins or paths."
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
        if self.paths and first.rows.clusters is None:
            raise LoessError("paths=True joins the rows of each cluster, so fit with cluster=.")
        if self.xlim is not None and (is_contour or np.array(self.xlim, object).shape != (2,)):
            raise LoessError("xlim is a curve's range, as in (0, 10) or (None, 10).")
        is_few, by_row = curves <= FEW_CURVES, varies_by_row(first, self.scatter_kws)
        points = (is_few or bool(self.scatter_kws)) if self.points is None else self.points
        band = (is_few or bool(self.band_kws)) if self.band is None else self.band
        if self.bins is None:
            is_plain = points and not (by_row or self.paths or self.prediction or is_slope)
            is_plain &= not is_contour and self.reference is None and first.has_rows
            panels, bins = 9 if len(first.variables) > 2 else 1, 0
            if is_plain and np.mean([view.rows.need_means for view in views]) >= 0.5:
                bins = int(np.median([view.rows.usual_bins(view.x[0], panels) for view in views]))
        elif isinstance(self.bins, bool | np.bool_):
            bins = USUAL_BINS if self.bins else 0
        else:
            bins = whole("bins", self.bins, 1, None)
        if bins and by_row:
            raise LoessError(f"scatter_kws gives {by_row[0]!r} for each row, so use bins=False.")
        if self.xlim is not None and len(views) == 1:
            self.ends(first)
        return replace(self, points=points, band=band, bins=bins, unit_area=area_per_weight(views))

    def ends(self, view: FitView, is_comparison: bool = False) -> Floats:
        """The range of x to draw. Where no points show how thin a tail is, it is left out."""
        x, variable = view.x[0], view.variables[0]
        if self.xlim is None:
            if view.cycle or not (is_comparison or self.bins):
                return np.array([x.min(), x.max()])
            x = x[dense_rows(view.even()[0])]
            if self.reference is not None:  # It stays in view, if there are rows that far out.
                base = view.along(self.options).reference(self.reference)
                x = np.r_[x, variable.at(base) if variable.name in base.arrays else base.x[0]]
                x = np.clip(x, view.x[0].min(), view.x[0].max())
        ends = np.array([x.min(), x.max()])
        for k, end in enumerate(() if self.xlim is None else self.xlim):
            if end is not None:
                ends[k] = measure(tidy(pd.Series([end])), "xlim", variable.scale, "")[0]
        if not ((x >= ends[0]) & (x <= ends[1])).any():
            raise LoessError(f"xlim={self.xlim!r} holds no rows. Widen it, low end first.")
        return ends

    def colours(self, palette: Any) -> Any:
        """Those that the caller gave for several curves, under either name."""
        style = canvas.line_style(self.style)
        if palette is not None and "color" in style:
            raise LoessError("Give color or palette, not both.")
        return style.get("color", palette)

    def coloured(self, colour: Any, **defaults: Any) -> PlotOptions:
        style = canvas.line_style(self.style, **defaults) | {"color": colour}
        return replace(self, style=style, scatter_kws={"color": colour, **self.scatter_kws})


_OF_BAND = ("level", "method", "simultaneous")
_OF_PLOT = [option.name for option in fields(PlotOptions)[2:-1]]
