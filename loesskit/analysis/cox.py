"""A Cox model together with its design: hazards against a typical row, and survival."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from loesskit.additive.hazards import log_baseline, proportional_tests
from loesskit.additive.linear import ABSORBED_LEVELS
from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.bands import BandOptions, band_frame, pointwise
from loesskit.analysis.model import Together
from loesskit.analysis.whole_rows import WholeRows
from loesskit.arrays import Floats, Ints
from loesskit.design.frame import Design
from loesskit.design.table import Table, arrays_of
from loesskit.errors import ExtrapolationWarning, LoessError, count, warn
from loesskit.families.cox import CoxStatistics
from loesskit.families.links import LARGEST_LOG
from loesskit.inference.comparison import FTest
from loesskit.inference.estimate import Estimate
from loesskit.inference.groups import Group
from loesskit.progress import long_job
from loesskit.settings import Settings

MOST_PROBABILITIES = 5_000_000


class CoxAnalysis(AdditiveAnalysis):
    """Its mean is the hazard against the average row: the one with the mean log hazard."""

    statistics: CoxStatistics
    reported = slice(1, None)

    @classmethod
    def settings_for(cls, design: Design, settings: Settings) -> Settings:
        for option in ("family", "quantile", "exposure"):
            if option in settings.given:
                raise LoessError(f"{design.response} makes a Cox model, so leave out {option}=.")
        if settings.errors == "serial":
            raise LoessError("A Cox model has no serial errors. For dependent rows, give cluster=.")
        for name, columns in design.linear.terms.items() if design.linear else ():
            if len(columns) > ABSORBED_LEVELS:
                raise LoessError(
                    f"{name} has {len(columns):,} coefficients, and a Cox model's limit for one "
                    f"term is {ABSORBED_LEVELS}. Give each level a baseline of its own, with "
                    "strata()."
                )
        # Martingale residuals are too skewed to show a dependence that the caller has not stated.
        return replace(settings, errors="independent")

    def adjusted(self, smooth: int, effect: Estimate, method: str) -> Estimate:
        """The other terms are those of the average row, which add only the effect of a level."""
        if self.design.smooths[smooth].level is None:
            return effect
        return self.estimates[method].adjusted(effect, self._rest(smooth).averaged())

    def residuals_from(self, link: Floats, smooth: int, groups: Together) -> Group:
        """Their mean is taken out, since each group has a baseline hazard of its own."""
        working = self.fit.model.working
        level = np.average(working.y - link[self.sample.order], weights=working.weights)
        return super().residuals_from(link + level, smooth, groups)

    def usual_reference(self, smooth: int) -> pd.DataFrame:
        """The median of each of the smooth's variables, over all the groups that are compared."""
        design = self._among.design if self._among else self.design
        own = {s.name: s for s in design.smooths}[self.design.smooths[smooth].name].predictors
        weights = np.ones(len(design.y)) if design.weights is None else design.weights
        return own.place(np.array([[_median(v.values, weights)] for v in own.variables])).frame

    @property
    def drifting(self) -> dict[str, Ints]:
        """Each term's place among the `term_columns`."""
        first = len(self.fit.model.linear)
        found = {name: first + np.array(own) for name, own in self.smooth_terms.items()}
        return found | {name: own + 1 for name, own in self.linear_terms.items()}

    @cached_property
    def drift_tests(self) -> dict[str, FTest]:
        terms = self.drifting
        if len(terms) > 1:
            terms["all terms"] = np.concatenate(list(terms.values()))
        with long_job("Testing", self.settings.progress):
            return dict(zip(terms, proportional_tests(self.covariance, list(terms.values()))))

    def survival(self, newdata: Any, times: Any, options: BandOptions) -> pd.DataFrame:
        """A row for each of the new rows at each of the times."""
        follow_up, sets = self.design.follow_up, self.statistics.hazard.sets
        assert follow_up is not None
        rows, times = WholeRows(self, newdata, options), follow_up.read_times(times)
        if newdata is None:
            strata: Ints = np.zeros(len(rows.fit), np.intp)
            complete = ~np.isnan(rows.fit)
            strata[self.design.complete(np.arange(len(strata)))] = follow_up.strata
        else:
            strata, complete = follow_up.locate(rows.query.table or Table(rows.frame))
        if len(strata) * len(times) > MOST_PROBABILITIES:
            raise LoessError(
                f"{len(strata):,} rows at {len(times):,} times make more than the limit of "
                f"{MOST_PROBABILITIES:,} probabilities. Ask for fewer at once."
            )
        which = np.repeat(np.arange(len(strata)), len(times))
        known = (complete & ~np.isnan(rows.fit))[which]
        strata, times = strata[which], np.tile(times, len(strata))
        ends = np.full(len(follow_up.labels), -np.inf)
        np.maximum.at(ends, sets.strata, sets.stop)
        if late := int(np.sum(known & (times > ends[strata]))):
            warn(
                f"Survival is NaN in {count(late, 'row')}, where the time is after the end of "
                f"{'the stratum' if follow_up.factors else 'the data'}'s follow-up.",
                ExtrapolationWarning,
            )
        known &= times <= ends[strata]
        slots, table = sets.slot(strata[known], times[known]), np.full((4, len(which)), np.nan)
        if known.any():
            baseline = log_baseline(self.estimates[options.method], slots)
            table[:, known] = _survival(rows.estimate.take(which[known]) + baseline, options)
        frame = rows.frame if newdata is not None else pd.DataFrame(index=self.design.index)
        frame = frame.iloc[which].rename(columns={"time": "time_"})
        columns = arrays_of(frame) | {"time": follow_up.scale.restore(times)}
        return band_frame(columns, frame.index, table)


def _survival(log_hazard: Estimate, options: BandOptions) -> Floats:
    """A band's columns, from the log of the cumulative hazard. Before any event, that is NaN."""
    log, se, low, high = pointwise(log_hazard, options)
    hazards = np.nan_to_num(np.exp(np.minimum([log, high, low], LARGEST_LOG)))
    fit, lower, upper = np.exp(-hazards)
    return np.array([fit, fit * hazards[0] * np.nan_to_num(se), lower, upper])


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    passed = np.cumsum(weights[order])
    places = [np.searchsorted(passed, passed[-1] / 2, side) for side in ("left", "right")]
    return float(values[order[places]].mean())
