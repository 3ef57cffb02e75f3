"""What a Cox fit says beyond its terms: the baseline, and whether the hazards are proportional."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from loesskit.additive.columns import Block, Columns, RowScores, root
from loesskit.additive.covariance import Covariance
from loesskit.additive.estimates import AdditiveEstimates
from loesskit.additive.fit import AdditiveFit
from loesskit.additive.solver import inverse
from loesskit.arrays import Floats, Index, Ints
from loesskit.families.cox import hazard
from loesskit.families.risk_sets import Hazard, RiskSets
from loesskit.inference.comparison import NO_TEST, FTest, quadratic_test
from loesskit.inference.estimate import Estimate, Part, Source

# A column tells nothing if the baseline and the others leave less than this share of its variance.
UNINFORMATIVE = 1e-9


def log_baseline(estimates: AdditiveEstimates, slots: Ints) -> Estimate:
    """The log of the average row's cumulative hazard up to some slots. It is NaN where none."""
    fit, (slots, back) = estimates.fit, np.unique(slots, return_inverse=True)
    now = hazard(fit.sample, fit.link)

    def so_far(by_step: Floats) -> Floats:
        return now.sets.accumulated(now.sets.by_slot(by_step, now.increments))[slots]

    total = so_far(np.ones(len(now.totals)))
    total[total == 0] = np.nan
    # The baseline falls as the rows at risk are given more hazard, and has noise of its own.
    kernels = -so_far(now.means(fit.model.columns)) / total[:, None] @ fit.kernels
    if estimates.covariance.clusters is None:
        survey = fit.sample.survey is not None
        size = now.sets.weights[now.sets.failed] ** 2 / now.sets.step_weights
        spread = np.sqrt(so_far((size if survey else 1 / fit.sample.unit) / now.totals))
        source = Source(lambda k: (k @ spread[:, None], np.full(len(k), np.inf)))
    else:
        noise = estimates.covariance.of_scores(_influence(now, slots))
        source = estimates.source._replace(propagate=noise)

    def parts(which: Ints) -> list[Part]:
        own = (which[:, None] == np.arange(len(slots))) / total[which, None]
        return [estimates.part(kernels[which]), Part(source, own, own[:, :0])]

    return Estimate(np.log(total), np.log(total), parts).take(back)


def _influence(now: Hazard, slots: Ints) -> RowScores:
    """What each row's martingale adds to the cumulative hazard up to each slot."""
    sets, each = now.sets, replace(now, emphasis=1 / now.totals)
    running, strata = sets.accumulated(sets.by_slot(each.increments)), np.cumsum(sets.is_first)

    def of(rows: Index) -> Floats:
        first, last = sets.entry[rows, None], sets.exit[rows, None]
        so_far = now.risk[rows, None] * (running[first] - running[np.maximum(slots, first)])
        found = np.where(last <= slots, each.scores[rows, None], so_far)
        return found * (strata[first] == strata[slots])

    return RowScores(of, lambda which: np.ones((len(which), len(slots))), len(now.link))


def term_columns(fit: AdditiveFit) -> Columns:
    """The linear columns, and then each smooth's fitted effect as one column."""
    rows = np.arange(len(fit.sample))
    effects = [fit.effect(k)[:, None] for k in range(len(fit.effects))]
    return Columns(fit.model.linear, [Block(rows, effect) for effect in effects])


def proportional_tests(covariance: Covariance, terms: Sequence[Any]) -> list[FTest]:
    """For each set of `term_columns`, the score test of an effect that drifts with time.

    This is Grambsch and Therneau's test, with time measured by the Kaplan-Meier curve.
    """
    fit = covariance.fit
    columns, now = term_columns(fit), hazard(fit.sample, fit.link)
    time = _share_failed(now.sets)
    late, squared = (replace(now, emphasis=(time - time.mean()) ** power) for power in (1, 2))
    plain, mixed, drift = (_information(own, columns) for own in (now, late, squared))
    is_known = plain.diagonal() > UNINFORMATIVE * columns.cross(now.expected).diagonal()
    is_known[np.flatnonzero(fit.unbounded)] = False
    known = np.ix_(is_known, is_known)
    # What the constant effects would take up of each drift is no evidence.
    taken = np.zeros_like(plain)
    taken[known] = mixed[known] @ inverse(plain[known])
    scores = columns.totals(late.scores) - taken @ columns.totals(now.scores)
    left, noise = drift - taken @ mixed, None
    if covariance.is_sandwich:
        first, second = now.residuals(columns), late.residuals(columns)
        centre = columns.totals(now.expected) / now.expected.sum()
        noise = covariance.of_scores(
            RowScores(
                lambda rows: second(rows) - first(rows) @ taken.T,
                lambda which: columns.rows(which) - centre,
                len(now.link),
            )
        )
    is_known &= left.diagonal() > UNINFORMATIVE * plain.diagonal()

    def test(own: Ints) -> FTest:
        if not len(own):
            return NO_TEST
        kernels = np.zeros((len(own), len(columns)))
        kernels[:, own] = root(inverse(left[np.ix_(own, own)])).T
        modelled = np.eye(len(own)) / np.sqrt(fit.sample.unit), np.full(len(own), np.inf)
        loadings, df = noise(kernels) if noise else modelled
        return quadratic_test(kernels @ scores, loadings, df, np.ones(len(own)))

    return [test(np.intersect1d(own, np.flatnonzero(is_known))) for own in terms]


def schoenfeld(fit: AdditiveFit) -> tuple[Floats, Floats]:
    """At each event: its time, and for the `term_columns` but the first, what it alone would make
    of their coefficients, less what the fit does.
    """
    columns, now = term_columns(fit), hazard(fit.sample, fit.link)
    failed, information = now.sets.failed, _information(now, columns)[1:, 1:]
    resid = (columns.rows(failed) - now.sets.tie_means(now.means(columns))[now.sets.steps])[:, 1:]
    return now.sets.stop[failed], now.sets.step_weights.sum() * resid @ inverse(information)


def _information(now: Hazard, columns: Columns) -> Floats:
    matrix = columns.rows(slice(None))
    return matrix.T * now.expected @ matrix - now.shared(columns)


def _share_failed(sets: RiskSets) -> Floats:
    """One less the Kaplan-Meier curve of all the strata together, just before each step."""
    ones = np.ones(len(sets.stop))
    whole = RiskSets(sets.start, sets.stop, 0 * sets.strata, sets.event, ones)
    # Efron's steps leave one row at a time, so their factors multiply to Kaplan and Meier's.
    surviving = np.append(1, np.cumprod(1 - 1 / Hazard(whole, 0 * ones).totals))
    return 1 - surviving[np.searchsorted(whole.steps, whole.exit[sets.failed])]
