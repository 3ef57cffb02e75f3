"""The model that is a sum of terms, together with its design."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from loesskit.additive.estimates import AdditiveEstimates, Others, Population
from loesskit.additive.fit import Effect, fit_additive
from loesskit.additive.identify import overlaps
from loesskit.additive.linear import LinearPart
from loesskit.additive.nested import Nesting, Plainer
from loesskit.additive.significance import linear_test, smooth_tests
from loesskit.additive.terms import positions
from loesskit.analysis.bands import interval
from loesskit.analysis.model import FittedModel, Together
from loesskit.analysis.prepare import make_problem
from loesskit.analysis.sizes import warn_of_thin
from loesskit.analysis.smooth import FittedSmooth
from loesskit.analysis.varying import wanted_curves
from loesskit.arrays import Floats, Index, expand
from loesskit.design.covariates import Levels
from loesskit.design.frame import Design
from loesskit.design.predictors import Query
from loesskit.design.table import labels, make_frame
from loesskit.engine.smoother import Estimates
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.errors import LoessError, LoessWarning, held_warnings, listing, warn
from loesskit.families.statistics import Statistics
from loesskit.fitting.problem import Problem
from loesskit.inference.comparison import NO_TEST, FTest
from loesskit.inference.estimate import Errors, Estimate
from loesskit.inference.groups import Group
from loesskit.inference.monotone import Monotone
from loesskit.inference.multipliers import NORMAL
from loesskit.inference.observations import new_row_limits
from loesskit.progress import long_job
from loesskit.settings import Settings


def _problems(designs: list[Design], settings: Settings, has_levels: bool) -> list[Problem]:
    """Noise that is said to be serial is so along one smooth: a series, or else the first line."""
    if settings.period is not None and len(designs) > 1:
        raise LoessError(
            "With several smooths, give the period to the one that is a cycle, as in "
            f"lo({designs[0].predictors.names[0]}, period={settings.period!r})."
        )
    if settings.breaks and len(designs) > 1:
        raise LoessError(
            "With several smooths, give the breaks to the one that jumps, as in "
            f"lo({designs[0].predictors.names[0]}, breaks=[...])."
        )
    for option in ("parametric", "drop_square"):
        if (names := getattr(settings, option)) and len(designs) > 1:
            raise LoessError(
                f"With several smooths, give {option} to the one that it concerns, as in "
                f"lo({names[0]}, ..., {option}={names[0]!r})."
            )
    is_serial, problems = settings.errors == "serial", []
    for design in designs:
        own = settings.for_smooth(design.smooths[0].name, design.smooths[0].options)
        if own.learns:
            raise LoessError(
                "feature_weights='learn' needs a formula with one surface and no other terms."
            )
        own = replace(own, errors="auto") if is_serial else own
        problems.append(_problem(design, own, has_levels))
    if is_serial:
        lines = [k for k, design in enumerate(designs) if len(design.x) == 1] or [0]
        k = max(lines, key=lambda k: problems[k].is_series * len(problems[k].sample.sites))
        serial = replace(problems[k].settings, errors="serial")
        problems[k] = _problem(designs[k], serial, has_levels)
    return problems


def _problem(design: Design, settings: Settings, has_levels: bool) -> Problem:
    """Every smooth keeps an order of all the rows, so it is held in 32 bits."""
    problem = make_problem(design, settings, has_levels=has_levels)
    order = problem.sample.order.astype(np.int32)
    return replace(problem, sample=replace(problem.sample, order=order))


class Component(FittedSmooth):
    """One smooth among several, which has a mean of zero."""

    def __init__(self, design: Design, effect: Effect, edf: float) -> None:
        super().__init__(design, effect.shapes.fit)
        self._effect, self._edf = effect, edf

    @property
    def edf(self) -> float:
        return self._edf + 1

    @property
    def monotone(self) -> Monotone | None:
        return self._effect.monotone

    def predict(self, at: Points, derivative: Term = ()) -> Estimates:
        return Estimates(self._effect(at, derivative)[None], np.zeros(len(at), np.int8))


class AdditiveAnalysis(FittedModel):
    """Its adjusted curves average over its own rows, or over those of all the groups `among`.

    Its design has a smooth for each curve, and so for each level of a smooth's `by`.
    """

    has_population = True

    # Which of the fit's `params` mean something to the caller.
    reported = slice(None)

    def __init__(
        self,
        design: Design,
        settings: Settings,
        estimates: dict[str, AdditiveEstimates],
        among: Together | None = None,
    ) -> None:
        self.design, self.settings, self.estimates = design, settings, estimates
        self.covariance = estimates["corrected"].covariance
        self.fit = fit = self.covariance.fit
        self.sample, self.family = fit.sample, fit.family
        each = enumerate(zip(fit.effects, fit.smooth_edf))
        self.smooths = [Component(design.alone(k), effect, edf) for k, (effect, edf) in each]
        self._others: dict[int, Others] = {}
        self._among = among

    @classmethod
    def of(cls, design: Design, settings: Settings) -> Self:
        with long_job("Fitting", settings.progress):
            designs = [design.alone(k) for k in range(len(design.smooths))]
            has_levels = any(smooth.by for smooth in design.smooths)
            problems, own = _problems(designs, settings, has_levels), design.linear
            matrix, names, terms = (own.matrix, own.names, own.terms) if own else (None, [], {})
            linear = LinearPart.of(matrix, names, terms, problems[0].sample.order)
            each = (wanted_curves(design, k, problem) for k, problem in enumerate(problems))
            curves, wanted = zip(*chain(*each))
            estimates = AdditiveEstimates.by_method(fit_additive(wanted, linear))
            model = cls(replace(design, smooths=curves), settings, estimates)
            for smooth, term in zip(model.smooths, wanted):
                if size := term.size:
                    sites, status = smooth.sample.sites, smooth.fit.curve.estimates.status
                    warn_of_thin(smooth.units, size, sites.points, status, sites.counts)
            if model.separation:
                warn(model.separation, LoessWarning)
            return model

    @property
    def statistics(self) -> Statistics:
        return self.fit.statistics

    @cached_property
    def link(self) -> Floats:
        link = self.unsort(self.fit.link)
        if len(idle := np.flatnonzero(np.isnan(link))):
            link[idle] = self._own_rows[idle] @ self.fit.params
            link[idle] += sum(self._curve_at(k, idle) for k in range(len(self.smooths)))
        return link

    @property
    def findings(self) -> tuple[str, ...]:
        return tuple(self.covariance.findings)

    @cached_property
    def overlaps(self) -> list[tuple[str, str]]:
        return list(overlaps(self.fit.model))

    @property
    def separation(self) -> str:
        """What to say if some coefficients have no finite estimate."""
        if not self.fit.unbounded.any():
            return ""
        return (
            f"The estimate is unbounded for {listing(self.params.index[self._unbounded])}, so "
            "only its sign means anything. That happens when a term separates the outcomes "
            "perfectly, as a level with no events does, be it the reference level. The other "
            "estimates are those of the remaining rows."
        )

    def effect(self, smooth: int, x: Floats, values: Floats, term: Term, method: str) -> Estimate:
        return self.estimates[method].effect(smooth, x, values, term)

    def adjusted(self, smooth: int, effect: Estimate, method: str) -> Estimate:
        return self.estimates[method].adjusted(effect, self._rest(smooth))

    def _rest(self, smooth: int) -> Others:
        if smooth not in self._others:
            self._others[smooth] = self.estimates["corrected"].others(
                smooth, self._population(smooth)
            )
        return self._others[smooth]

    def coefficient(self, smooth: int, effect: Estimate, method: str) -> Estimate:
        linear, by = self.design.linear, self.design.smooths[smooth].by
        assert linear is not None and by is not None
        row = scipy.sparse.csr_array(
            ([1.0], linear.terms[by.factor.name] + 1, [0, 1]), (1, len(self.fit.params))
        )
        return effect + self.estimates[method].linear(row).take(
            np.zeros(len(effect.values), np.intp)
        )

    def factor(self, smooth: int, by: Any, rows: int | None = None) -> Floats:
        """What multiplies a curve at the rows of `by`, which is its own covariate or a group's."""
        own = self.design.smooths[smooth]
        if own.level is None:
            return own.factor(by.values) if by else np.ones(rows or len(self.design.y))
        return np.array([float(level == own.key) for level in by.levels])[by.values]

    def linear_at(self, query: Query, method: str) -> Estimate:
        design, size = self.design, query.x.shape[1]
        if query.table is None:
            known = design.complete(np.arange(size))
            rows = self._own_rows
        else:
            matrix, complete = None, np.ones(size, bool)
            if design.linear is not None:
                matrix, complete = design.linear.locate(query.table)
            known = np.flatnonzero(complete)
            rows = _with_intercept(matrix, size)
            rows = rows if complete.all() else rows[known]
        found = self.estimates[method].linear(rows)
        values, places = expand(found.values, known, size), np.zeros(size, np.intp)
        places[known] = np.arange(len(known))
        return Estimate(values, values, lambda which: found.parts(places[which]))

    def scatter(self, x: Sequence[Floats], weights: Floats | None, level: float) -> Floats:
        """A new row's noise follows the smooth along which it varies most, at its own level."""
        fit, variances = self.fit, [own.noise.residuals.variance.values for own in self.smooths]
        k = int(np.argmax([values.max() / values.min() for values in variances]))
        errors = (self.sample.y - fit.link) / np.sqrt(1 - np.minimum(fit.linear.leverage, 0.8))
        found = np.full((2, x[k].shape[1]), np.nan)
        for j in self.siblings(k):
            term, own = fit.model.terms[j], self.smooths[j]
            at = own.sample.sites.space.locate(np.where(np.isnan(x[j]), own.row_x[:, :1], x[j]))
            limits = new_row_limits(term.own, own.noise, errors[term.inward], at, weights, level)
            found = np.where(np.isnan(x[j][0]) & ~np.isnan(found), found, limits)
        return found

    def parts(self) -> dict[str, Floats | float]:
        found: dict[str, Floats | float] = {"Intercept": self.origin + self.fit.params[0]}
        for name, curves in self.smooth_terms.items():
            found[name] = sum(self._curve_at(k, slice(None)) for k in curves)
        for name, columns in self.linear_terms.items():
            found[name] = self._own_rows[:, columns + 1] @ self.fit.params[columns + 1]
        return found

    def _curve_at(self, smooth: int, rows: Index) -> Floats:
        """What one curve adds to some of the complete rows."""
        own = self.smooths[smooth]
        values = self.factor(smooth, self.design.smooths[smooth].by)[rows].astype(float)
        at = own.sample.sites.space.locate(own.design.x[:, rows][:, values != 0])
        values[values != 0] *= self.fit.effects[smooth].held(at)
        return values

    def as_terms(self) -> Self:
        return self

    def beside(self, groups: Together) -> AdditiveAnalysis:
        return type(self)(self.design, self.settings, self.estimates, groups)

    def pooled(self, design: Design) -> AdditiveAnalysis:
        return self.of(design, replace(self.settings, errors="independent"))

    def residuals_from(self, link: Floats, smooth: int, groups: Together) -> Group:
        own, term = self.smooths[smooth], self.fit.model.terms[smooth]
        resid = self.fit.model.working.y - link[self.sample.order]
        # That smooth's noise was measured without regard to the other terms' edf.
        resid *= np.sqrt(self.statistics.df_resid / (len(resid) - own.edf))
        return Group(own.noise, own.row_x, resid[term.inward])

    @cached_property
    def params(self) -> pd.Series:
        values = self.fit.params.copy()
        values[0] += self.origin
        return pd.Series(values[self.reported], labels(*self.fit.model.linear.names[self.reported]))

    @property
    def _unbounded(self) -> Any:
        return self.fit.unbounded[self.reported]

    def combinations(self, rows: Any, method: str = "corrected") -> Estimate:
        found = self.estimates[method].coefficients(rows)

        def errors() -> Errors:
            se, df, bias = found.errors()
            return Errors(np.where(abs(rows) @ self.fit.unbounded > 0, np.inf, se), df, bias)

        return replace(found, exact=errors)

    def param_estimate(self, names: Sequence[str] | None = None) -> Estimate:
        which = slice(None) if names is None else self.params.index.get_indexer(pd.Index(names))
        values, parts = (
            self.params.to_numpy()[which],
            self.combinations(self._unit_rows[which]).parts,
        )
        return Estimate(values, values, parts, lambda: Errors(*(e[which] for e in self._errors)))

    @property
    def _unit_rows(self) -> Any:
        """The rows that pick out each of the `params`."""
        which = np.arange(len(self.fit.params))[self.reported]
        entries = np.ones(len(which)), which, np.arange(len(which) + 1)
        return scipy.sparse.csr_array(entries, (len(which), len(self.fit.params)))

    @cached_property
    def _errors(self) -> Errors:
        with long_job("Standard errors", self.settings.progress):
            return self.combinations(self._unit_rows).errors()

    def conf_int(self, alpha: float) -> pd.DataFrame:
        found = self.param_estimate()
        return pd.DataFrame(
            interval(found, found.errors(), alpha).limits.T, self.params.index.view(), [0, 1]
        )

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Each one's `estimate`, `se`, `t`, `df` and `pvalue`."""
        params, (se, df, _) = self.params.to_numpy(), self._errors
        df = np.where(df > NORMAL, np.inf, df)
        with np.errstate(divide="ignore", invalid="ignore"):  # A perfect fit has no noise.
            t = np.where(self._unbounded, np.nan, np.where(params == 0, 0.0, params / se))
        pvalues = 2 * scipy.special.stdtr(np.minimum(df, NORMAL), -np.abs(t))
        columns = {"estimate": params, "se": se, "t": t, "df": df, "pvalue": pvalues}
        return make_frame(columns, self.params.index)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """A row for each smooth, and then for each linear term."""
        rows = {}
        with long_job("Testing", self.settings.progress):
            for name, curves in self.smooth_terms.items():
                found = smooth_tests(self.covariance, curves)
                edf = np.take(self.fit.smooth_edf, curves).sum()
                differ = self._interaction(curves, found["constant"])
                rows[name] = edf, *found["constant"], found["linear"].p, differ.p
            for name, columns in self.linear_terms.items():
                test = linear_test(self.covariance, columns + 1)
                rows[name] = len(columns), *test, np.nan, np.nan
        names = ["edf", "F", "df", "pvalue", "nonlinear_pvalue", "interaction_pvalue"]
        table = np.array(list(rows.values()), float)
        if self.statistics.is_flat:
            table[:, [1, 3, 4, 5]] = table[:, [1, 3, 4, 5]] * 0 + [0, 1, 1, 1]
        shown = names if any(own.by for own in self.design.smooths) else names[:-1]
        return make_frame(dict(zip(shown, table.T)), labels(*rows).rename("term"))

    def _interaction(self, curves: list[int], constant: FTest) -> FTest:
        """Whether the levels' shapes differ from a common one, or a coefficient from a constant."""
        smooths, first = self.design.smooths, self.design.smooths[curves[0]]
        if first.is_coefficient:
            return constant
        if len(curves) < 2:
            return NO_TEST
        plain = [replace(smooths[k], level=None) for k in self.firsts]
        plain = [replace(own, by=None) if own.name == first.name else own for own in plain]
        with held_warnings():
            common = self.of(replace(self.design, smooths=tuple(plain)), self.settings).fit
        rows = positions(common.sample.order)[self.sample.order]
        return Nesting(self.covariance, Plainer.of(common.model), rows).test(curves)

    @cached_property
    def _own_rows(self) -> Any:
        linear = self.design.linear
        return _with_intercept(None if linear is None else linear.matrix, len(self.design.y))

    def _population(self, smooth: int) -> Population:
        """Everyone's rows, less any at a level of a factor that some group has never seen.

        For the curve of one level, they are all moved to that level.
        """
        groups, curve = self._among, self.design.smooths[smooth]
        design = self.design if groups is None else groups.design

        def moved(own: Any) -> Any:
            is_by = isinstance(own, Levels) and curve.by and own.reads_as(curve.by)
            return own.all_at(curve.key) if is_by else own

        amounts = [a for a in (design.weights, design.exposure) if a is not None]
        shares, matrix = np.prod([np.ones(len(design.y)), *amounts], axis=0), None
        if groups and design.linear:
            shares *= groups.comparable
        if not len(rows := np.flatnonzero(shares)):
            raise LoessError(
                "The groups have no level of some factor in common, so they cannot be averaged "
                "over the same rows. Give whole rows as newdata."
            )
        if self.design.linear and design.linear:
            own = self.design.linear
            covariates = {name: moved(c) for name, c in design.linear.covariates.items()}
            matrix = own.matrix_of(covariates, rows) if groups or curve.by else own.matrix[rows]
        named = {own.name: own for own in design.smooths}
        smooths = [named[own.name] for own in self.design.smooths]
        x = [own.predictors.x[:, rows] for own in smooths]
        factors = [
            self.factor(k, moved(own.by), len(shares))[rows] for k, own in enumerate(smooths)
        ]
        return Population(
            x, factors, _with_intercept(matrix, len(rows)), shares[rows] / shares.sum()
        )


def _with_intercept(matrix: Any, rows: int) -> Any:
    ones = scipy.sparse.csr_array(
        (np.ones(rows), np.zeros(rows, np.intp), np.arange(rows + 1)), (rows, 1)
    )
    return ones if matrix is None else scipy.sparse.csr_array(scipy.sparse.hstack([ones, matrix]))
