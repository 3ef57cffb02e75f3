"""The model that is one smooth: an exact local regression."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.model import FittedModel, Together
from loesskit.analysis.prepare import make_problem
from loesskit.analysis.sizes import given_size, warn_of_thin
from loesskit.analysis.smooth import FittedSmooth
from loesskit.analysis.stack import fit_stacked
from loesskit.arrays import Floats, Ints
from loesskit.design.frame import Design
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points, select
from loesskit.engine.terms import Term
from loesskit.errors import held_warnings
from loesskit.families.statistics import Statistics
from loesskit.fitting import Fit, fit
from loesskit.fitting.learn import learn_distance
from loesskit.fitting.problem import Problem
from loesskit.inference.comparison import FTest, Loss, against_polynomials
from loesskit.inference.confusion import confusion
from loesskit.inference.estimate import Estimate, Part
from loesskit.inference.groups import Group
from loesskit.inference.monotone import Monotone
from loesskit.inference.observations import new_row_limits
from loesskit.inference.uncertainty import METHODS, Uncertainty, uncertainty
from loesskit.linear.criteria import ROUNDING
from loesskit.noise import Noise
from loesskit.progress import long_job
from loesskit.settings import AUTO, Settings

# The error of the curve's mean comes from so many rows, which each stand for an equal weight.
AVERAGED_ROWS = 2000


class Analysis(FittedSmooth, FittedModel):
    """It is its own only smooth. Among groups, `compared` holds the noise of them all."""

    def __init__(self, design: Design, fit: Fit, compared: Sequence[Noise] = ()) -> None:
        super().__init__(design, fit)
        self.curve, self.family, self._compared = fit.curve, fit.problem.family, compared
        self._uncertainties = dict[str, Uncertainty | None].fromkeys(METHODS)

    @classmethod
    def settings_for(cls, design: Design, settings: Settings) -> Settings:
        (smooth,) = design.smooths
        return settings.for_smooth(smooth.name, smooth.options)

    @classmethod
    def of(cls, design: Design, settings: Settings) -> Self:
        with long_job("Fitting", settings.progress):
            problem = make_problem(design, settings)
            if settings.learns:
                problem = make_problem(design, settings, learn_distance(problem))
            return cls._solved(design, problem)

    @classmethod
    def of_quantiles(cls, design: Design, each: Sequence[Settings]) -> list[Self]:
        """They share the sorted sample, and the opening of the first one's search."""
        models = [cls.of(design, each[0])]
        first = models[0].fit
        for settings in each[1:]:
            problem = replace(first.problem, family=settings.make_family(), settings=settings)
            with long_job("Fitting", settings.progress):
                models.append(cls._solved(design, problem, first.found and first.found.opening))
        return models

    @classmethod
    def _solved(cls, design: Design, problem: Problem, opening: Any = None) -> Self:
        found = cls(design, fit(problem, given_size(design, problem), opening))
        found.values  # noqa: B018  Any trouble at the data is reported by the call that fits.
        return found

    stacked = staticmethod(fit_stacked)

    @property
    def smooths(self) -> Sequence[FittedSmooth]:  # type: ignore[override]
        return [self]

    @cached_property
    def values(self) -> Floats:
        """The curve at each complete row, or a classifier's curves: (curves, rows)."""
        sites, estimates = self.sample.sites, self.curve.estimates
        values = self.unsort(sites.spread(estimates.values))
        at, status, counts = sites.points, estimates.status, sites.counts
        if self.idle_rows:
            absent = np.flatnonzero(np.isnan(values[0]))
            others = sites.space.locate(select(self.design.x, absent))
            found = self.curve.predict(others)
            values[:, absent] = found.values
            at = sites.space.points(np.hstack([at.values, others.values]))
            status = np.concatenate([status, found.status])
            counts = np.concatenate([sites.row_counts, np.ones(len(absent))])
        warn_of_thin(self.units, self.fit.size, at, status, counts)
        if monotone := self.monotone:
            values[0] = monotone.carry(monotone.held, sites.space.locate(self.design.x))
        return values

    @property
    def link(self) -> Floats:
        return self.values[0]

    @property
    def statistics(self) -> Statistics:
        return self.curve.statistics

    @property
    def edf(self) -> float:
        return self.curve.linear.edf

    @property
    def loocv(self) -> float:
        return self.fit.loocv

    @cached_property
    def monotone(self) -> Monotone | None:
        if (way := self.settings.monotone) is None:
            return None
        weights = self.curve.linear.smoother.weights
        return Monotone(self._free, self.edf, self.sample.sites, weights, way)

    def _free(self, at: Points) -> Floats:
        return self.predict(at).values[0]

    def predict(self, at: Points, derivative: Term = ()) -> Estimates:
        return self.curve.predict(at, derivative)

    @property
    def findings(self) -> tuple[str, ...]:
        return tuple(self.noise.findings()) if self.statistics.has_freedom else ()

    @cached_property
    def tests(self) -> dict[str, FTest]:
        with long_job("Testing", self.settings.progress):
            return against_polynomials(self.fit)

    @cached_property
    def confusion(self) -> tuple[Ints, float]:
        return confusion(self.fit)

    def effect(self, smooth: int, x: Floats, values: Floats, term: Term, method: str) -> Estimate:
        # The check costs a pass over the rows, so it is skipped if no searched rung came near them.
        if not self.fit.found or 2 * self.fit.found.choice.fits.edf.max() > len(self.sample) - 2:
            self.statistics.require_freedom("A band")
        known = self._uncertainties[method] or uncertainty(self.fit, method, self._compared)
        self._uncertainties[method] = known
        return known.estimate(x, values, term)

    @cached_property
    def effect_mean(self) -> float:
        return float(np.average(self.link[self.sample.order], weights=self.sample.weights))

    @property
    def effect_range(self) -> tuple[float, float]:
        link = self.family.link_for(self.sample)
        return link.low, link.high

    def centring(self, method: str) -> Callable[[Estimate], Estimate]:
        passed = np.cumsum(self.sample.weights)
        steps = (np.arange(AVERAGED_ROWS) + 0.5) * passed[-1] / AVERAGED_ROWS
        rows, counts = np.unique(self.sample.order[passed.searchsorted(steps)], return_counts=True)
        each = self.effect(0, self.design.x[:, rows], self.link[rows], (), method)
        shares, level = counts[None] / AVERAGED_ROWS, np.array([self.effect_mean])
        parts = [
            Part(p.source, shares @ p.kernels, shares @ p.bias)
            for p in each.parts(np.arange(len(rows)))
        ]
        mean = Estimate(level, level, lambda which: parts)
        return lambda effect: effect - mean.take(np.zeros(len(effect.values), np.intp))

    def parts(self) -> dict[str, Floats | float]:
        name = self.design.smooths[0].name
        return {"Intercept": self.origin + self.effect_mean, name: self.link - self.effect_mean}

    def scatter(self, x: Sequence[Floats], weights: Floats | None, level: float) -> Floats:
        residuals, at = self.noise.residuals, self.sample.sites.space.locate(x[0])
        errors = self.sample.y - (residuals.working.y - residuals.values)
        errors /= np.sqrt(1 - residuals.leverage)
        return new_row_limits(self.fit.problem, self.noise, errors, at, weights, level)

    def anova_row(self) -> tuple[float, Loss]:
        freedom = self.curve.freedom
        return freedom.enp, Loss(self.statistics.deviance, freedom.delta1, freedom.delta2)

    def as_terms(self) -> AdditiveAnalysis:
        with held_warnings():
            return AdditiveAnalysis.of(self.design, self.settings)

    def beside(self, groups: Together) -> Analysis:
        if not self.clusters:
            return self
        return Analysis(self.design, self.fit, [model.smooths[0].noise for model in groups.models])

    def pooled(self, design: Design) -> Analysis:
        plain: dict[str, Any] = {"kernel": "tricube", "surface": "auto", "errors": "independent"}
        plain |= {"degree": 2} if len(design.x) == 1 else {}
        plain |= {"feature_weights": None} if self.settings.learns else {}
        return self.of(
            design, replace(self.settings, measure="span", size=AUTO, preset="loess", **plain)
        )

    def residuals_from(self, link: Floats, smooth: int, groups: Together) -> Group:
        y = self.fit.pilot.working.y
        resid = y - link[self.sample.order]
        resid *= np.abs(resid).max() > ROUNDING * np.abs(y).max()
        noise = self.noise.beside([model.smooths[0].noise for model in groups.models])
        return Group(noise, self.row_x, resid)
