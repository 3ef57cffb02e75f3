"""One of a fit's windows, laid open: its weights and its local polynomial."""

from typing import Any

import numpy as np

from loesskit.analysis.fitted import Analysis
from loesskit.arrays import Floats
from loesskit.engine.scans import find_windows
from loesskit.engine.smoother import EMPTY
from loesskit.engine.terms import repeats
from loesskit.errors import LoessError


class Window:
    def __init__(self, analysis: Analysis, point: Any) -> None:
        self.analysis, self.query = analysis, analysis.design.predictors.locate(point)
        if self.query.x.shape[1] != 1 or np.isnan(self.query.x).any():
            raise LoessError("plot_local needs one point, with a value for every predictor.")
        sites, curve = analysis.sample.sites, analysis.curve
        self._centre = sites.space.locate(self.query.x)
        self._window = find_windows(sites, curve.smoother.model, self._centre)
        self._terms = curve.smoother.model.terms
        fits = [curve.predict(self._centre, term, exact=True) for term in self._terms.monomials]
        if fits[0].status[0] == EMPTY:
            raise LoessError("The window at that point holds no data. Use a wider bandwidth.")
        self._coefficients = np.array([fit.values[0, 0] for fit in fits]) / list(
            map(repeats, self._terms.monomials)
        )

    def kernel(self, x: Floats) -> Floats:
        """The kernel's weight at any points."""
        space = self.analysis.sample.sites.space
        distance = space.distance(space.locate(x).position, self._centre.position)
        model = self.analysis.curve.smoother.model
        return self._window.weights(model.kernel, distance[None], space.squared)[0]

    @property
    def weights(self) -> Floats:
        """Each sorted row's whole weight in the local fit, the largest being 1."""
        analysis, sample = self.analysis, self.analysis.sample
        weights = self.kernel(analysis.design.x[:, sample.order]) * sample.weights
        if analysis.curve.robustness is not None:
            weights *= analysis.curve.robustness
        return weights / (weights.max() or 1)

    def polynomial(self, x: Floats) -> Floats:
        """The local fit at any points, on the scale of the response."""
        space = self.analysis.sample.sites.space
        steps = space.offsets(space.values(x), self._centre.values)
        return self.analysis.curve.mean(
            self._coefficients @ self._terms.evaluate(steps[:, None])[0]
        )
