"""A whole additive fit in the shape of an ordinary one, for what looks only at its residuals."""

import copy
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from loesskit.additive.fit import AdditiveFit
from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.fitted import Analysis
from loesskit.arrays import Floats
from loesskit.linear.criteria import FULL_LEVERAGE


@dataclass(frozen=True, eq=False)
class WholeCurve:
    """What the influence measures read of a curve."""

    fit: AdditiveFit
    robustness = None

    def require_freedom(self, purpose: str) -> None:
        """An additive fit always leaves some."""

    def mean(self, link: Floats) -> Floats:
        return self.fit.mean(link)

    @property
    def scale(self) -> float:
        return self.fit.scale

    @property
    def pearson(self) -> Floats:
        return self.fit.pearson

    @property
    def linear(self) -> Any:
        return SimpleNamespace(edf=self.fit.edf, leverage=self.fit.state.system.leverage)

    @property
    def freedom(self) -> Any:
        """The residuals' variances are those of a projection, which the fit nearly is."""
        return SimpleNamespace(residual_shares=np.maximum(1 - self.linear.leverage, 0))

    @property
    def pull(self) -> Floats:
        return np.where(self.linear.leverage < FULL_LEVERAGE, self.linear.leverage, np.nan)

    @property
    def left_out_resid(self) -> Floats:
        fit, pull = self.fit, self.pull
        return fit.sample.response - fit.mean(fit.link - pull / (1 - pull) * fit.resid)


def whole(analysis: AdditiveAnalysis) -> Analysis:
    """Its predictors are those of all the smooths."""
    design, found = analysis.design, copy.copy(analysis.smooths[0])
    each, predictors = [s.predictors for s in design.smooths], copy.copy(design.predictors)
    predictors.names = [name for own in each for name in own.names]
    predictors.variables = list({v.name: v for own in each for v in own.variables}.values())
    vars(found).update(
        design=replace(design, smooths=(replace(design.smooths[0], predictors=predictors),)),
        curve=WholeCurve(analysis.fit),
        sample=analysis.sample,
        family=analysis.family,
        values=analysis.link[None],
    )
    return found
