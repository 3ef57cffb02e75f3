"""An additive fit together with its design: where its sorted rows become the caller's."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from loesskit.additive.columns import LinearPart
from loesskit.additive.fit import AdditiveFit, fit_additive
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.prepare import make_problem
from loesskit.analysis.sizes import given_size
from loesskit.analysis.terms import term_settings
from loesskit.design.frame import Design
from loesskit.errors import LoessError
from loesskit.fitting.problem import Problem
from loesskit.progress import long_job
from loesskit.settings import Settings


def analyse_additive(design: Design, settings: Settings) -> "AdditiveAnalysis":
    """Settle every smooth's window, and fit all the terms together."""
    with long_job("Fitting", settings.progress):
        designs = [design.alone(k) for k in range(len(design.smooths))]
        problems = _problems(designs, settings)
        matrix, names = (design.linear.matrix, design.linear.names) if design.linear else (None, [])
        linear = LinearPart.of(matrix, names, problems[0].sample.order)
        sizes = list(map(given_size, designs, problems))
        fit = fit_additive([smooth.name for smooth in design.smooths], problems, sizes, linear)
        return AdditiveAnalysis(design, settings, fit)


def _problems(designs: list[Design], settings: Settings) -> list[Problem]:
    """Noise that is said to be serial is so along one smooth: a series, or else the first line."""
    is_serial, problems = settings.errors == "serial", []
    for design in designs:
        own = term_settings(design.smooths[0], settings)
        if own.learns:
            raise LoessError(
                "feature_weights='learn' needs a formula with one surface and no other terms."
            )
        problems.append(make_problem(design, replace(own, errors="auto") if is_serial else own))
    if is_serial:
        lines = [k for k, design in enumerate(designs) if len(design.x) == 1] or [0]
        k = max(lines, key=lambda k: problems[k].is_series * len(problems[k].sample.sites))
        problems[k] = make_problem(designs[k], replace(problems[k].settings, errors="serial"))
    return problems


class AdditiveAnalysis:
    """`smooths` holds each smooth as the ordinary analysis of its partial residuals."""

    def __init__(self, design: Design, settings: Settings, fit: AdditiveFit) -> None:
        self.design, self.settings, self.fit = design, settings, fit
        self.sample, self.family = fit.sample, fit.family
        self.smooths = [Analysis(design.alone(k), own) for k, own in enumerate(fit.smooths)]

    @cached_property
    def params(self) -> pd.Series:
        linear = self.fit.linear
        values = linear.to_params @ self.fit.coefficients
        values[0] += self.fit.origin
        return pd.Series(values, linear.names)

    @cached_property
    def link(self) -> np.ndarray:
        """The fit at each complete row. A row of zero weight is predicted like a new one."""
        params, linear = self.params.to_numpy(), self.design.linear
        link = sum(own.values[0] for own in self.smooths) - sum(self.fit.levels)
        link += params[0] - self.fit.origin
        return link if linear is None else link + linear.matrix @ params[1:]

    @property
    def fitted(self) -> np.ndarray:
        mean = self.fit.mean(self.link)
        return mean if self.design.exposure is None else mean * self.design.exposure
