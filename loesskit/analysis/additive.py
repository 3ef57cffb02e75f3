"""An additive fit together with its design: where its sorted rows become the caller's."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from loesskit.additive.columns import LinearPart
from loesskit.additive.covariance import Covariance, find_covariance
from loesskit.additive.estimates import coefficient_kernels, errors, leaked_bias
from loesskit.additive.fit import AdditiveFit, fit_additive
from loesskit.additive.significance import linear_test, smooth_tests
from loesskit.analysis.evaluate import locate
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import default_grid
from loesskit.analysis.prepare import make_problem
from loesskit.analysis.sizes import SizeUnits, given_size
from loesskit.analysis.terms import term_settings
from loesskit.arrays import Floats, Ints
from loesskit.design.frame import Design
from loesskit.design.predictors import Query, squeeze
from loesskit.design.terms import position
from loesskit.errors import LoessError, listing, suggest
from loesskit.fitting import Fit
from loesskit.fitting.problem import Problem
from loesskit.inference.multipliers import NORMAL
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
    if settings.period is not None and len(designs) > 1:
        raise LoessError(
            "With several smooths, give the period to the one that is a cycle, as in "
            f"lo({designs[0].predictors.names[0]}, period={settings.period!r})."
        )
    for option in ("parametric", "drop_square"):
        if (names := getattr(settings, option)) and len(designs) > 1:
            raise LoessError(
                f"With several smooths, give {option} to the one that it concerns, as in "
                f"lo({names[0]}, ..., {option}={names[0]!r})."
            )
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


class _Deferred(Analysis):
    """An automatic window has no trouble to warn of, so its pass over the rows can wait."""

    def __init__(self, design: Design, fit: Fit) -> None:
        self.design, self.fit, self.curve = design, fit, fit.curve
        self.sample, self.family = fit.problem.sample, fit.problem.family
        self.settings, self.units = fit.problem.settings, SizeUnits(design, fit.problem)

    @cached_property
    def values(self) -> Floats:  # type: ignore[override]
        return Analysis(self.design, self.fit).values


class AdditiveAnalysis:
    """`smooths` holds each smooth as the ordinary analysis of its partial residuals."""

    def __init__(self, design: Design, settings: Settings, fit: AdditiveFit) -> None:
        self.design, self.settings, self.fit = design, settings, fit
        self.sample, self.family = fit.sample, fit.family
        self.smooths = [
            (_Deferred if own.found and not own.problem.settings.monotone else Analysis)(
                design.alone(k), own
            )
            for k, own in enumerate(fit.smooths)
        ]

    @cached_property
    def covariance(self) -> Covariance:
        with long_job("Standard errors", self.settings.progress):
            return find_covariance(self.fit)

    @cached_property
    def leaked_bias(self) -> list[float]:
        return leaked_bias(self.covariance)

    def covariance_for(self, method: str) -> Covariance:
        """The classical method takes one variance, unless the study's design rules that out."""
        is_plain = method == "classical" and not self.fit.terms[0].problem.is_designed
        return Covariance(self.fit) if is_plain else self.covariance

    @cached_property
    def params(self) -> pd.Series:
        linear = self.fit.linear
        values = linear.to_params @ self.fit.coefficients
        values[0] += self.fit.origin
        return pd.Series(values, linear.names)

    @cached_property
    def param_kernels(self) -> Floats:
        return self.fit.linear.to_params @ coefficient_kernels(self.fit)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Each one's `estimate`, `se`, `t`, `df` and `pvalue`."""
        params = self.params.to_numpy()
        se, df = errors(self.covariance, self.param_kernels.__getitem__, len(params))
        with np.errstate(divide="ignore", invalid="ignore"):  # A perfect fit has no noise.
            t = np.where(params == 0, 0.0, params / se)
        pvalues = 2 * scipy.special.stdtr(np.minimum(df, NORMAL), -np.abs(t))
        columns = {"estimate": params, "se": se, "t": t, "df": df, "pvalue": pvalues}
        return pd.DataFrame(columns, self.params.index)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """A row for each smooth, and then for each linear term."""
        rows = {}
        with long_job("Testing", self.settings.progress):
            for k, smooth in enumerate(self.design.smooths):
                found = smooth_tests(self.covariance, k)
                edf = self.fit.state.system.edf[k]
                rows[smooth.name] = edf, *found["constant"], found["linear"].p
            for name, columns in self.linear_terms.items():
                rows[name] = len(columns), *linear_test(self.covariance, columns + 1), np.nan
        names = ["edf", "F", "df", "pvalue", "nonlinear_pvalue"]
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="term"), names)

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
        names = [name for smooth in self.design.smooths for name in smooth.predictors.inputs]
        return list(
            dict.fromkeys(names + (self.design.linear.inputs if self.design.linear else []))
        )

    def term(self, name: Any) -> int | str:
        """A smooth's position, or a linear term's name, from any of their usual spellings."""
        smooths, linear = self.design.smooths, self.linear_terms
        if isinstance(name, str):
            for spell in (squeeze, lambda term: squeeze(re.sub(r"^C\((\w+).*", r"\1", term))):
                if found := [term for term in linear if spell(term) == squeeze(name)]:
                    return found[0]
            if any(squeeze(name) in smooth.spellings for smooth in smooths):
                return position(smooths, name)
        names = [*(smooth.name for smooth in smooths), *linear]
        raise LoessError(f"There is no term {name!r}. {suggest(name, names)}")

    def smooth(self, name: Any, purpose: str, keyword: str = "term=") -> int:
        """The smooth that the caller named, which need not be said if there is only one."""
        if name is None and len(self.smooths) == 1:
            return 0
        if name is not None and isinstance(found := self.term(name), int):
            return found
        names = [smooth.name for smooth in self.design.smooths]
        raise LoessError(
            f"{purpose} runs along one smooth. Name it, as in {keyword}{names[0]!r}. "
            f"The smooths are {listing(names)}."
        )

    def named_by(self, point: Any) -> str | None:
        """The one smooth, if there is just one, whose columns a mapping or a frame holds."""
        held = set(point.keys()) if hasattr(point, "keys") else set()
        names = [s.name for s in self.design.smooths if held.issuperset(s.predictors.inputs)]
        return names[0] if len(names) == 1 else None

    def are_whole_rows(self, newdata: Any) -> bool:
        """Whether new data is meant to hold all the terms' columns, and not one smooth's alone."""
        if newdata is None:
            return False
        own = self.design.predictors
        if self.smooths[1:] or self.inputs == own.inputs:
            return True
        table = own.locate(newdata).table
        return table is not None and any(c in table.names for c in self.inputs[len(own.inputs) :])

    def points(self, smooth: int, newdata: Any) -> Query:
        """The caller's points along one smooth, or else a grid."""
        own = self.smooths[smooth]
        return default_grid(own) if newdata is None else locate(own, newdata)

    def others(self, smooth: int) -> list[str]:
        """The terms that a curve along this smooth is adjusted for."""
        names = [own.short_name for k, own in enumerate(self.design.smooths) if k != smooth]
        return names + list(self.linear_terms)

    def on_response(self, link: Floats, se: Floats, half: Floats) -> Floats:
        """A band's columns on the response's scale."""
        fit, limits = self.fit, self.family.limits(self.sample, link, link, half)
        return np.array([fit.mean(link), se * fit.mean_slope(link), *fit.mean(limits)])

    @cached_property
    def link(self) -> Floats:
        """The fit at each complete row. A row of zero weight is predicted like a new one."""
        params, linear = self.fit.linear.to_params @ self.fit.coefficients, self.design.linear
        link = np.sum([own.values[0] for own in self.smooths], axis=0)
        link += params[0] - sum(self.fit.levels)
        return link if linear is None else link + linear.matrix @ params[1:]

    @property
    def fitted(self) -> Floats:
        mean = self.fit.mean(self.link)
        return mean if self.design.exposure is None else mean * self.design.exposure

    @property
    def spread(self) -> float:
        """The residual standard error of a row of the mean weight, in the response's units."""
        design, rows, sample = self.design, self.sample.order, self.sample
        if not self.family.link.ratio:
            return float(np.sqrt(self.fit.scale * len(sample) / sample.total_weight))
        weights = sample.weights / (1.0 if design.exposure is None else design.exposure[rows])
        mean = np.average(np.square(design.y - self.fitted)[rows], weights=weights)
        return float(np.sqrt(mean * len(rows) / self.fit.df_resid))
