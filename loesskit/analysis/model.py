"""A fitted model, as the reports, the plots and the results read it.

One smooth and an additive model both implement it. Estimates are on the link scale, and arrays
"by row" hold the rows that count, in the order of `sample`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from loesskit.analysis.rows import weight_type
from loesskit.analysis.smooth import FittedSmooth
from loesskit.analysis.units import DIFFERENCES, LEVELS, as_response
from loesskit.arrays import Floats, Ints, Mask
from loesskit.design.frame import Design
from loesskit.design.predictors import Query, squeeze
from loesskit.design.terms import position
from loesskit.engine.terms import Term
from loesskit.errors import LoessError, listing, suggest
from loesskit.families import Family
from loesskit.families.statistics import Statistics
from loesskit.inference.comparison import Loss
from loesskit.inference.estimate import Estimate
from loesskit.inference.groups import Group
from loesskit.linear.sample import Sample
from loesskit.settings import Settings


class FittedModel:
    design: Design
    settings: Settings
    sample: Sample
    family: Family
    smooths: Sequence[FittedSmooth]
    # Whether its curves are means over a population of rows, which `beside` can replace.
    has_population = False

    @classmethod
    def settings_for(cls, design: Design, settings: Settings) -> Settings:
        """The caller's settings, checked against the formula and completed from it."""
        return settings

    @classmethod
    def of(cls, design: Design, settings: Settings) -> Self:
        """Settle the windows, and fit the model."""
        raise NotImplementedError

    @classmethod
    def of_quantiles(cls, design: Design, each: Sequence[Settings]) -> Sequence[Self]:
        """A fit for each of the settings, which differ only in their quantile."""
        return [cls.of(design, settings) for settings in each]

    @classmethod
    def stacked(
        cls, design: Design, settings: Settings, groups: Sequence[Ints]
    ) -> tuple[Floats | None, Mask]:
        """Fitted values for as many groups as one pass can settle, and which those are."""
        return None, np.zeros(len(groups), bool)

    @property
    def statistics(self) -> Statistics:
        raise NotImplementedError

    @property
    def link(self) -> Floats:
        """The fit at each complete row. A row of zero weight is predicted like a new one."""
        raise NotImplementedError

    @property
    def findings(self) -> tuple[str, ...]:
        """What the bands allow for beyond independent errors of one variance, in words."""
        raise NotImplementedError

    def effect(self, smooth: int, x: Floats, values: Floats, term: Term, method: str) -> Estimate:
        """A smooth's `values` at its predictors `x`, or those of the derivative `term`."""
        raise NotImplementedError

    @property
    def effect_mean(self) -> float:
        """The mean of a smooth's `effect` over the rows. Beside an intercept it is zero."""
        return 0.0

    @property
    def effect_range(self) -> tuple[float, float]:
        """The least and the greatest that an `effect` can be. One term of several has no limits."""
        return -np.inf, np.inf

    def centring(self, method: str) -> Callable[[Estimate], Estimate]:
        """A function that subtracts that mean from an effect, with the mean's own error."""
        return lambda effect: effect

    def adjusted(self, smooth: int, effect: Estimate, method: str) -> Estimate:
        """The mean over the model's population, if each row's smooth had that effect."""
        return effect

    def coefficient(self, smooth: int, effect: Estimate, method: str) -> Estimate:
        """The coefficient of a smooth's numeric `by`: its mean, plus the smooth's `effect`."""
        raise NotImplementedError

    def linear_at(self, query: Query, method: str) -> Estimate | None:
        """What whole rows add to their smooths' effects."""
        return None

    def scatter(self, x: Sequence[Floats], weights: Floats | None, level: float) -> Floats:
        """How far below and above its mean a new row may lie, given each smooth's predictors.

        Those of one level's curve are NaN at the rows of other levels.
        """
        raise NotImplementedError

    def anova_row(self) -> tuple[float, Loss]:
        """Its number of parameters, and its loss. Only a linear smoother has R's δ₁ and δ₂."""
        return self.statistics.edf, Loss(self.statistics.deviance, np.nan, np.nan)

    def as_terms(self) -> Any:
        """The model as a penalised sum of terms, in which form another can be nested in it."""
        raise NotImplementedError

    def parts(self) -> dict[str, Floats | float]:
        """The intercept, and each term at the complete rows. They add up to `origin` + `link`."""
        raise NotImplementedError

    def beside(self, groups: Together) -> FittedModel:
        """This model as it is compared with those of other groups, of which it is one."""
        raise NotImplementedError

    def combinations(self, rows: Any, method: str = "corrected") -> Estimate:
        """Sparse `rows` times the intercept and the linear coefficients.

        One that takes in an unbounded coefficient has an infinite error.
        """
        raise NotImplementedError

    def param_estimate(self, names: Sequence[str] | None = None) -> Estimate:
        """The coefficients of these names, or all."""
        raise NotImplementedError

    def pooled(self, design: Design) -> FittedModel:
        """A model of the same terms for several groups' rows at once. It is never shown."""
        raise NotImplementedError

    def residuals_from(self, link: Floats, smooth: int, groups: Together) -> Group:
        """The working residuals from another fit, which is given at the complete rows."""
        raise NotImplementedError

    def usual_reference(self, smooth: int) -> Any:
        """The point that a smooth is compared with by default, if its level means nothing."""
        return None

    @property
    def origin(self) -> float:
        """What the sample's standardising took from the link."""
        return self.sample.centre + float(np.log(self.sample.level))

    def mean(self, link: Floats) -> Floats:
        return self.family.mean(self.sample, link)

    def as_mean(self, link: Estimate) -> Estimate:
        """An estimate on the link scale, in the response's units."""
        means = self.mean(link.values)
        return link.becoming(means, means, self.family.mean_slope(self.sample, link.centres))

    @property
    def fitted(self) -> Floats:
        mean = self.mean(self.link)
        return mean if self.design.exposure is None else mean * self.design.exposure

    @property
    def leverage(self) -> Floats:
        """Each complete row's, which for a row that stands for several is their sum."""
        total = np.bincount(self.sample.order, self.statistics.leverage, len(self.design.y))
        return total.astype(float, copy=False)

    @property
    def loocv(self) -> float:
        return float(self.statistics.scores.loocv)

    @property
    def llf(self) -> float | None:
        """Rows that stand for a population have no likelihood."""
        if self.weight_type == "sampling":
            return None
        design, rows = self.design, self.sample.order
        given = None if self.weight_type == "frequency" else design.weights
        weights = np.ones(len(rows)) if given is None else given[rows]
        return self.family.llf(self.statistics, design.y[rows], self.fitted[rows], weights)

    @property
    def resid_sd(self) -> float:
        exposure = self.design.exposure
        return self.statistics.resid_sd(1.0 if exposure is None else exposure[self.sample.order])

    @cached_property
    def clusters(self) -> int:
        """How many there are, and zero without `cluster=`."""
        return 0 if self.sample.clusters is None else len(np.unique(self.sample.clusters))

    @property
    def weight_type(self) -> str | None:
        return weight_type(self.design, self.settings, self.family)

    @cached_property
    def idle_rows(self) -> int:
        """How many complete rows have a weight or an exposure of zero."""
        amounts = [a for a in (self.design.weights, self.design.exposure) if a is not None]
        return int(np.sum(np.logical_or.reduce([a == 0 for a in amounts]))) if amounts else 0

    def unsort(self, by_row: Floats) -> Floats:
        """One value for each complete row, and NaN where the weight is zero."""
        shape = (*by_row.shape[:-1], len(self.design.y))
        whole = np.full(shape, np.nan) if self.idle_rows else np.empty(shape)
        for target, source in zip(np.atleast_2d(whole), np.atleast_2d(by_row)):
            target[self.sample.order] = source
        return whole

    def series(self, by_complete_row: Floats, name: str) -> pd.Series:
        """On the caller's index. The array becomes the Series'."""
        index = self.design.index.view()
        series = pd.Series(self.design.expand(by_complete_row), index, name=name, copy=False)
        return as_response(self.design, series) if name in LEVELS + DIFFERENCES else series

    @property
    def linear_terms(self) -> dict[str, Ints]:
        return {} if self.design.linear is None else self.design.linear.terms

    @property
    def simple_terms(self) -> list[str]:
        """The linear terms that are one factor or one number, and so have an effect to show."""
        covariates = {} if self.design.linear is None else self.design.linear.covariates
        simple = [name for name, c in covariates.items() if c.values.shape[1:] in ((), (1,))]
        return [name for name in self.linear_terms if name in simple]

    @property
    def inputs(self) -> list[str]:
        """The columns that the terms read."""
        names = [name for smooth in self.design.smooths for name in smooth.inputs]
        linear = self.design.linear
        return list(dict.fromkeys(names + (linear.inputs if linear else [])))

    @cached_property
    def smooth_terms(self) -> dict[str, list[int]]:
        """Each of the formula's smooths, with the positions of its curves."""
        names = [smooth.name for smooth in self.design.smooths]
        return {name: [k for k, own in enumerate(names) if own == name] for name in names}

    @property
    def curve_names(self) -> list[str]:
        return [smooth.name + smooth.suffix for smooth in self.design.smooths]

    def siblings(self, smooth: int) -> list[int]:
        """The curves of the same term, this one included."""
        return self.smooth_terms[self.design.smooths[smooth].name]

    @property
    def firsts(self) -> list[int]:
        """The first curve of each of the formula's smooths."""
        return [own[0] for own in self.smooth_terms.values()]

    def linear_term(self, name: Any) -> str | None:
        spells = squeeze, lambda term: squeeze(re.sub(r"^C\((\w+).*", r"\1", term))
        found = (t for spell in spells for t in self.linear_terms if spell(t) == squeeze(name))
        return next(found, None) if isinstance(name, str) else None

    def term(self, name: Any) -> int | str:
        """A smooth's first position, or a linear term's name, from any of their usual spellings."""
        smooths = [self.design.smooths[k] for k in self.firsts]
        if found := self.linear_term(name):
            return found
        if isinstance(name, str) and any(squeeze(name) in own.spellings for own in smooths):
            return self.firsts[position(smooths, name)]
        names = [*self.smooth_terms, *self.linear_terms]
        raise LoessError(f"There is no term {name!r}. {suggest(name, names)}")

    def smooth(self, name: Any, purpose: str, keyword: str = "term=") -> int:
        """The one curve that the caller named."""
        first, *others = self.curves(name, purpose, keyword)
        if others:
            own = self.design.smooths[first]
            raise LoessError(
                f"{purpose} runs along one curve, but {own.name} has one for each level. Name it, "
                f"as in {keyword}{own.short_name + own.suffix!r}."
            )
        return first

    def curves(self, name: Any, purpose: str, keyword: str = "term=") -> list[int]:
        """Those of the smooth that the caller named, which need not be said if there is only one.

        A name such as lo(x, by=g)[a] picks the curve of one level.
        """
        names = list(self.smooth_terms)
        if name is None and len(names) == 1:
            return self.siblings(0)
        for k, own in enumerate(self.design.smooths):
            if own.suffix and squeeze(str(name)) in (
                s + squeeze(own.suffix) for s in own.spellings
            ):
                return [k]
        if name is not None and isinstance(found := self.term(name), int):
            return self.siblings(found)
        raise LoessError(
            f"{purpose} runs along one smooth. Name it, as in {keyword}{names[0]!r}. "
            f"The smooths are {listing(names)}."
        )

    def named_by(self, point: Any) -> str | None:
        """The one smooth, if there is just one, whose columns a mapping or a frame holds."""
        held = set(point.keys()) if hasattr(point, "keys") else set()
        names = {s.name for s in self.design.smooths if held.issuperset(s.predictors.inputs)}
        return names.pop() if len(names) == 1 else None

    def others(self, smooth: int) -> list[str]:
        """The terms that a curve along this smooth is adjusted for."""
        own, linear = self.design.smooths[smooth], self.design.linear
        names = {s.name: s.short_name for s in self.design.smooths if s.name != own.name}
        by = (
            [k for k, c in linear.covariates.items() if c.reads_as(own.by)]
            if linear and own.by
            else []
        )
        return [*names.values(), *(name for name in self.linear_terms if name not in by)]

    @property
    def is_one_curve(self) -> bool:
        return not self.others(0) and self.design.smooths[0].by is None

    def are_whole_rows(self, newdata: Any) -> bool:
        """Whether new data is meant to hold other terms' columns, and not one smooth's alone."""
        own = self.design.smooths[0]
        if newdata is None or isinstance(newdata, Query) or self.is_one_curve:
            return False
        if len(self.smooth_terms) > 1 or self.inputs == own.predictors.inputs:
            return True
        table = own.predictors.locate(newdata).table
        rest = self.inputs[len(own.predictors.inputs) :]
        if own.level is not None:  # A column of levels only says which curve is meant.
            rest = self.inputs[len(own.inputs) :] or rest
        return table is not None and any(name in table.names for name in rest)


@dataclass(frozen=True, eq=False)
class Together:
    """The `models` of several groups, and the `design` of their rows, group after group."""

    models: Sequence[FittedModel]
    design: Design

    @cached_property
    def comparable(self) -> Mask:
        """The rows whose levels every group has seen."""
        assert self.design.linear is not None
        return self.design.linear.known_to([model.design.linear for model in self.models])
