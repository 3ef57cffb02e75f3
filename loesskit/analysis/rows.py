"""Which rows count and for how much: the response, the weights in their meaning, and clusters."""

from dataclasses import replace

import numpy as np

from loesskit.arrays import Floats, Ints, Mask, shared_ones
from loesskit.design.frame import Design
from loesskit.engine.sites import collapse
from loesskit.engine.space import Space
from loesskit.errors import LoessError, LoessWarning, count, warn
from loesskit.families import Family
from loesskit.linear.sample import Sample
from loesskit.settings import Settings

# Weights further apart than this could underflow when they are squared.
WEIGHT_RANGE = 1e70
MOST_REPEATED_ROWS = 50_000_000
FEW_CLUSTERS = 10


def weight_type(design: Design, settings: Settings, family: Family) -> str | None:
    """What the weights are taken to mean. "either" is a precision or a sampling weight."""
    if design.weights is None:
        if settings.weight_type:
            raise LoessError(f"weight_type={settings.weight_type!r} needs weights=.")
        return None
    trials = family.counts_weights(design.y[design.weights > 0])
    return settings.weight_type or ("trials" if trials else "either")


def counted_rows(design: Design, settings: Settings, family: Family) -> Ints | None:
    """The complete rows that count, each as often as it does; None means all, once."""
    _check_response(design, family)
    weights, exposure = design.weights, design.exposure
    times = np.ones(1, np.intp) if weights is None else (weights > 0).astype(np.intp)
    if weight_type(design, settings, family) == "frequency":
        assert weights is not None
        is_whole = weights == np.round(weights)
        _require(design, is_whole, weights, "weight_type='frequency'", "whole numbers")
        if weights.sum() > MOST_REPEATED_ROWS:
            raise LoessError(
                f"The frequencies add up to {weights.sum():,.0f} rows, and the limit is "
                f"{MOST_REPEATED_ROWS:,}. If they count a population, use weight_type='sampling'."
            )
        times = weights.astype(np.intp)
    times = times if exposure is None else times * (exposure > 0)
    return None if np.all(times == 1) else np.repeat(np.arange(len(design.y)), times)


def make_sample(
    design: Design, settings: Settings, family: Family, space: Space, x: Floats, rows: Ints | None
) -> Sample:
    """The sorted sample of the counted `rows`, whose predictors are `x`."""
    sites, order = collapse(space, x)
    order = order if rows is None else rows[order]
    y, weights, survey = design.y.take(order), None, None
    meaning = weight_type(design, settings, family)
    if design.weights is not None and meaning != "frequency":
        weights = design.weights.take(order)
        if meaning in ("either", "sampling"):
            survey = weights / np.exp(np.log(weights).mean()) if np.ptp(weights) else None
            if family.has_own_scale:
                # Each row is one observation, so the weights add up to Kish's effective count.
                weights = weights / weights.max()
                weights *= weights.sum() / (weights @ weights)
    if design.exposure is not None:  # A count with an exposure is a rate with that weight.
        exposure = design.exposure.take(order)
        y, weights = y / exposure, exposure if weights is None else weights * exposure
    sample = Sample(
        sites, order, y, shared_ones(len(y)), survey=survey, clusters=_clusters(design, order)
    )
    if design.strata is not None:
        sample = replace(sample, strata=design.strata[order], stratum_sizes=design.stratum_sizes)
    if weights is not None:
        if weights.min() < weights.max() / WEIGHT_RANGE:
            raise LoessError(
                f"The largest weight is over {WEIGHT_RANGE:g} times the smallest. Set negligible "
                "weights to zero."
            )
        unit = 2.0 ** (np.frexp(weights.max())[1] - 1)
        sample = replace(sample, weights=weights / unit, unit=float(unit))
    return family.standardised(sample)


def warn_of_few_clusters(design: Design) -> None:
    """Surveys number clusters afresh in each stratum, so that alone they look like a few."""
    if design.clusters is None or design.strata is not None:
        return
    clusters, rows = int(design.clusters.max()) + 1, len(design.y)
    if 1 < clusters < FEW_CLUSTERS and rows >= 20 * clusters**2:
        warn(
            f"cluster= gives only {clusters} clusters for {rows:,} rows, so standard errors are "
            "unreliable. If they are a survey's units, numbered within strata, give strata= too. "
            "If they are a few sites, put them in the formula with C().",
            LoessWarning,
        )


def _clusters(design: Design, order: Ints) -> Ints | None:
    if design.clusters is None:
        return None
    if not np.ptp(clusters := design.clusters.take(order)):
        raise LoessError(
            f"cluster= puts all {len(order):,} rows in one cluster, "
            "but the noise is measured by comparing clusters. Give at least two, and better "
            "fifteen; for one series, use errors='serial'."
        )
    return clusters


def _check_response(design: Design, family: Family) -> None:
    y, exposure, subject = design.y, design.exposure, f"family={family.name!r}"
    if exposure is not None and not family.takes_exposure:
        raise LoessError(f"exposure is for family='poisson', not {family.name!r}.")
    if demand := family.valid(y):
        _require(design, demand[0], y, subject, demand[1], design.response)
    if exposure is not None:
        zero = "a count of zero where the exposure is zero"
        _require(design, (exposure > 0) | (y == 0), y, subject, zero, design.response)


def _require(
    design: Design, valid: Mask, values: Floats, subject: str, demand: str, name: str = "weights"
) -> None:
    """Refuse the first row that is not valid, unless its weight is zero."""
    valid = valid if design.weights is None else valid | (design.weights == 0)
    if len(bad := np.flatnonzero(~valid)):
        row = bad[0] if design.positions is None else design.positions[bad[0]]
        raise LoessError(
            f"{subject} needs {demand}, but {name!r} fails that in {count(len(bad), 'row')}: "
            f"row {design.index[row : row + 1].tolist()[0]!r} has {values[bad[0]]:g}."
        )
