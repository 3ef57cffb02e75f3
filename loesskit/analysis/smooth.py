"""One smooth of a fitted model: its window, and its curve at any points."""

from functools import cached_property

import numpy as np
import pandas as pd

from loesskit.analysis.prepare import find_cycle
from loesskit.analysis.sizes import SizeUnits
from loesskit.arrays import Floats
from loesskit.design.frame import Design
from loesskit.engine.scans import find_windows
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import RADIUS
from loesskit.errors import LoessError
from loesskit.fitting import Fit
from loesskit.inference.monotone import Monotone
from loesskit.inference.support import Support
from loesskit.noise import Noise

SHOWN_WINDOWS = 300


class FittedSmooth:
    """The `design` holds this smooth alone. Among others, `fit` is to its partial residuals."""

    def __init__(self, design: Design, fit: Fit) -> None:
        self.design, self.fit = design, fit
        self.sample, self.settings = fit.problem.sample, fit.problem.settings
        self.units = SizeUnits(design, fit.problem)
        if self.settings.monotone and len(design.x) > 1:
            raise LoessError(
                f"monotone={self.settings.monotone!r} is for a curve along one predictor, but "
                f"{design.predictors.names} make a surface."
            )

    @property
    def edf(self) -> float:
        """That of the curve, with its constant."""
        raise NotImplementedError

    @property
    def monotone(self) -> Monotone | None:
        raise NotImplementedError

    def predict(self, at: Points, derivative: Term = ()) -> Estimates:
        """The curve on the link scale, before it is made monotone."""
        raise NotImplementedError

    @cached_property
    def support(self) -> Support:
        return Support(self.sample.sites, self.fit.curve.smoother.model)

    @cached_property
    def widths(self) -> Floats:
        """For one predictor: some values, the radius there, and the share of the rows within."""
        sites, model = self.sample.sites, self.fit.curve.smoother.model
        shown = min(len(sites), SHOWN_WINDOWS)
        at = sites.points[np.arange(shown) * (len(sites) - 1) // max(shown - 1, 1)]
        z, rows = at.values[0], sites.unrolled.row_values[0]
        radius = (
            model.radius(at)
            if callable(model.radius)
            else find_windows(sites, model, at).limits[RADIUS]
        )
        reach = radius * model.kernel.scales
        side, edges = sites.space.side(z), np.array([-np.inf, *sites.space.breaks, np.inf])
        first, last = rows.searchsorted(
            np.clip([z - reach, z + reach], edges[side], edges[side + 1])
        )
        held = last - first
        if cycle := find_cycle(self.design, self.settings):
            first_rows = self.sample.order[np.searchsorted(sites.row_values[0], z)]
            z = cycle.shown(self.design.x[0, first_rows])
        return np.array([z, radius, held / sites.rows])[:, np.argsort(z)]

    @property
    def row_x(self) -> Floats:
        """The sorted rows' predictors in their own units, or on a cycle their phases."""
        sample = self.sample
        return (
            sample.sites.row_values if self.fit.problem.period else self.design.x[:, sample.order]
        )

    @property
    def noise(self) -> Noise:
        return self.fit.pilot.choice.noise

    @property
    def surface(self) -> str:
        smoother = self.fit.curve.smoother
        return "direct" if smoother is smoother.exact else "interpolate"

    @property
    def feature_weights(self) -> pd.Series | None:
        if self.settings.feature_weights is None:
            return None
        multipliers = self.sample.sites.space.multipliers[: len(self.design.x)].copy()
        return pd.Series(multipliers, self.design.predictors.names, name="feature_weights")

    @property
    def path(self) -> pd.DataFrame | None:
        """What the search tried."""
        if self.fit.selection is None:
            return None
        sizes, edf, score = np.array(self.fit.selection.path).T
        return pd.DataFrame(
            {self.fit.size.name: self.units.restore(sizes), "edf": edf, "score": score}
        )
