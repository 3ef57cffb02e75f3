"""Where the options meet the data: names become numbers, and what cannot be fitted is refused."""

from collections.abc import Mapping
from dataclasses import replace
from math import comb
from typing import Any

import numpy as np

from loesskit.analysis.breaks import checked_cuts
from loesskit.analysis.rows import counted_rows, make_sample
from loesskit.arrays import Floats, Mask
from loesskit.design.cycles import Cycle, make_cycle
from loesskit.design.frame import Design
from loesskit.design.times import days
from loesskit.engine.space import Cycles, Fold, Space, make_space, on_circles, trimmed_deviation
from loesskit.engine.terms import Terms, polynomial
from loesskit.errors import LoessError, count
from loesskit.families.cox import Cox
from loesskit.families.votes import Classes
from loesskit.fitting.automatic.ties import without_rounding
from loesskit.fitting.problem import Problem
from loesskit.fitting.surface import MOST_INTERPOLATED
from loesskit.settings import Settings, is_number, positive

MOST_TERMS = 1000
# Of rows × terms, or rows × classes: one window's numbers must fit in memory several times over.
MOST_NUMBERS = 200_000_000
WIDEST_CELL = 1e15
# A predictor must vary by at least this much, or its squares underflow.
LEAST_SPREAD = 1e-150


def make_problem(
    design: Design,
    settings: Settings,
    learned: tuple[Floats, Mask] | None = None,
    has_levels: bool = False,
) -> Problem:
    """`learned` holds each predictor's multiplier, and whether it stays in the polynomial."""
    family = settings.make_family() if design.classes is None else Classes(len(design.classes))
    if own := design.follow_up:
        family = Cox((own.start, own.stop, own.strata))
    rows = counted_rows(design, settings, family)
    x = design.x if rows is None else design.x.take(rows, axis=1)
    _check_rows(design, x)
    # On a whole line the search sees ties for itself, but not on a surface or within a level.
    if settings.is_automatic and (len(x) > 1 or has_levels):
        x = np.array([without_rounding(values) for values in x])
    if settings.errors == "serial" and len(x) > 1:
        raise LoessError(
            "errors='serial' needs one predictor to put the rows in order. Add the others' "
            "effects, as in y ~ lo(date) + lo(x), or use cluster=."
        )
    cycles, names = find_cycles(design, settings), design.predictors.names
    folds = tuple((j, _fold(names[j], settings, cycle, x[j])) for j, cycle in cycles.items())
    cycle = cycles.get(0) if len(x) == 1 else None
    if settings.surface == "interpolate":
        _check_cells(design, x)
    kept = range(len(x)) if learned is None else np.flatnonzero(learned[1]).tolist()
    space = _space(design, settings, x, None if learned is None else learned[0], folds)
    terms = _terms(design, settings, tuple(kept), x.shape[1], space.circles)
    if settings.breaks:
        space = replace(space, breaks=checked_cuts(design, settings, x))
    if cycle or settings.breaks:  # The cells of an interpolated surface would not fit the ends.
        settings = replace(settings, surface="direct")
    classes = 0 if design.classes is None else len(design.classes)
    if classes * x.shape[1] > MOST_NUMBERS:
        raise LoessError(
            f"{classes:,} classes on {x.shape[1]:,} rows make more than the limit of "
            f"{MOST_NUMBERS:,} shares. Is the response a measurement, or an identifier?"
        )
    sample = make_sample(design, settings, family, space, x, rows)
    turns = cycle.unfolded(design.x[0, sample.order]) / cycle.length if cycle else None
    return Problem(sample, terms, family, settings, design.predictors.scales[0].is_time, turns)


def find_cycle(design: Design, settings: Settings) -> Cycle | None:
    """The cycle of a curve along one predictor, if it has one."""
    return find_cycles(design, settings).get(0) if len(design.x) == 1 else None


def find_cycles(design: Design, settings: Settings) -> dict[int, Cycle]:
    """The cycles that `period` asks for, by their predictors' positions."""
    periods, names = settings.period, design.predictors.names
    if periods is None:
        return {}
    if not isinstance(periods, Mapping) and len(names) > 1:
        raise LoessError(
            f"{names} make a surface, so name the one that is a cycle, as in "
            f"period={{{names[0]!r}: {periods!r}}}."
        )
    if settings.surface == "interpolate":
        raise LoessError(
            "Its cells would not join round a cycle, so leave out surface='interpolate'."
        )
    if settings.metric in ("rank", "mahalanobis") or (
        len(names) > 1 and settings.metric != "euclidean"
    ):
        raise LoessError(
            f"period= is in the predictor's own units, so leave out metric={settings.metric!r}."
        )
    if settings.learns and len(names) > 1:
        raise LoessError(
            "feature_weights='learn' cannot weigh a cycle. Leave it out, and the default surface "
            "finds a scale for each predictor."
        )
    periods = periods if isinstance(periods, Mapping) else {names[0]: periods}
    return {
        j: make_cycle(width(design, j, given, "period"), design.predictors.scales[j], design.x[j])
        for j, given in sorted(zip(_positions(design, periods, "period"), periods.values()))
    }


def _fold(name: str, settings: Settings, cycle: Cycle, x: Floats) -> Fold:
    fold = Fold.of(x, cycle.length, cycle.unfolded)
    if np.ptp(fold(x)) <= fold.rounding:
        raise LoessError(
            f"With period={settings.period!r}, every value of {name!r} is at the same point of "
            "the cycle, so there is nothing to smooth over. Use a longer period."
        )
    return fold


def model_words(terms: Terms, design: Design) -> str:
    several = f" in {len(design.x)} predictors ({len(terms)} local terms)"
    return f"degree {terms.degree}{several if len(design.x) > 1 else ''}"


def _check_rows(design: Design, x: Floats) -> None:
    if x.shape[1] < 2:
        usable = "no usable rows" if x.shape[1] == 0 else "only one row that can be used"
        raise LoessError(f"The data has {usable}, and a curve needs at least two.")
    for name, spread in zip(design.predictors.names, np.ptp(x, axis=1)):
        if spread < LEAST_SPREAD:
            fault = "is constant: it has no spread" if spread == 0 else "varies by less than 1e-150"
            raise LoessError(f"The predictor {name!r} {fault}, so there is nothing to smooth over.")


def _check_cells(design: Design, x: Floats) -> None:
    """A slope measured between close rows must not be carried across an astronomic cell."""
    for name, values in zip(design.predictors.names, x):
        gaps = np.diff(np.unique(values[:: -(-len(values) // 1000)]))
        if len(gaps) and np.ptp(values) > WIDEST_CELL * np.quantile(gaps, 0.25, method="lower"):
            raise LoessError(
                f"The range of {name!r} is over {WIDEST_CELL:g} times its usual spacing, which is "
                "too uneven for surface='interpolate'. Leave surface at its default."
            )


def _positions(design: Design, names: Any, option: str) -> list[int]:
    return [design.predictors.position(name, option) for name in names]


def _terms(
    design: Design,
    settings: Settings,
    predictors: tuple[int, ...],
    rows: int,
    circles: tuple[tuple[int, int], ...],
) -> Terms:
    degree, size = settings.degree, len(design.x)
    if size > 1 and degree > 2:
        raise LoessError(f"With several predictors the degree can be 0, 1 or 2, not {degree}.")
    if size > MOST_INTERPOLATED and settings.surface == "interpolate":
        raise LoessError(
            f"surface='interpolate' takes up to {MOST_INTERPOLATED} predictors, but there are "
            f"{size}. Leave surface at its default."
        )
    number = comb(len(predictors) + degree, degree)
    if number > MOST_TERMS or number * rows > MOST_NUMBERS:
        raise LoessError(
            f"Degree {degree} in {count(len(predictors), 'predictor')} has {number:,} local terms, "
            f"and one window would take {8e-9 * number * (number + rows):.3g} GB. The limits are "
            f"{MOST_TERMS:,} terms, and {MOST_NUMBERS:,} for terms × rows. Use a lower degree."
        )
    if settings.drop_square and size == 1:
        raise LoessError("drop_square needs several predictors. With one, use degree=1.")
    no_square = tuple(_positions(design, settings.drop_square, "drop_square"))
    terms = polynomial((*predictors, *(sine for _, sine in circles)), degree, no_square, circles)
    if rows < len(terms):
        raise LoessError(
            f"There are only {rows} rows, but {model_words(terms, design)} needs at least "
            f"{len(terms)}. Use a lower degree."
        )
    return terms


def _space(
    design: Design, settings: Settings, x: Floats, learned: Floats | None, cycles: Cycles
) -> Space:
    multipliers = np.ones(len(x)) if learned is None else learned
    if isinstance(given := settings.feature_weights, Mapping):
        multipliers[_positions(design, given, "feature_weights")] = list(given.values())
    multipliers[_positions(design, settings.parametric, "parametric")] = 0
    if not multipliers.any():
        raise LoessError(
            "Every predictor is parametric or has a feature weight of zero, which leaves no "
            "distance. At least one must be local."
        )
    if settings.metric == "correlation" and np.count_nonzero(multipliers) < 2:
        raise LoessError("metric='correlation' compares rows across at least two predictors.")

    scales = None
    if len(x) > 1 and isinstance(settings.size, Mapping):
        scales = widths(design, settings, multipliers > 0)
        scales = np.where(multipliers > 0, scales, np.ptp(x, axis=1))
    elif len(x) > 1 and settings.normalize:
        scales = np.array(list(map(trimmed_deviation, x)))
        for j, fold in cycles:  # That of even phases, which does not depend on where they begin.
            scales[j] = trimmed_deviation(np.linspace(0, fold.period, 1000))
    cov = (settings.metric_params or {}).get("cov")
    cov = None if cov is None else _covariance(cov, design.predictors.names)
    if len(x) == 1 or not cycles:
        space = make_space(x, settings.metric, scales, multipliers, cov)
        return replace(space, fold=cycles[0][1]) if cycles else space
    owners = [*range(len(x)), *dict(cycles)]
    scales = None if scales is None else scales[owners]
    space = make_space(on_circles(x, cycles), settings.metric, scales, multipliers[owners])
    return replace(space, cycles=cycles)


def _covariance(given: Any, names: list[str]) -> Floats:
    if hasattr(given, "loc") and set(names) <= set(given.index) & set(
        getattr(given, "columns", ())
    ):
        given = given.loc[names, names]
    try:
        cov = np.atleast_2d(np.array(given, dtype=float))
    except ValueError, TypeError:
        cov = np.empty((0, 0))
    square = cov.shape == (len(names), len(names)) and np.isfinite(cov).all()
    if not square or not np.allclose(cov, cov.T, rtol=1e-8, atol=1e-12 * np.abs(cov).max()):
        raise LoessError(
            f"metric_params['cov'] must be a symmetric {len(names)} × {len(names)} matrix of "
            f"finite numbers, in the order {names}."
        )
    return cov


def widths(design: Design, settings: Settings, local: Mask) -> Floats:
    """Each predictor's bandwidth in its own units."""
    if settings.metric not in ("euclidean", "manhattan", "chebyshev"):
        raise LoessError(f"metric={settings.metric!r} takes one bandwidth, not one per predictor.")
    found = np.full(len(local), np.nan)
    for position, given in zip(
        _positions(design, settings.size, "bandwidth"), settings.size.values()
    ):
        found[position] = width(design, position, given)
    if len(lacking := np.flatnonzero(np.isnan(found) & local)):
        raise LoessError(f"bandwidth has no width for {design.predictors.names[lacking[0]]!r}.")
    return found


def width(design: Design, position: int, given: Any, option: str = "bandwidth") -> float:
    """A length along one predictor, in its own units."""
    name = design.predictors.names[position]
    if not design.predictors.scales[position].is_time:
        return positive(f"The {option} for {name!r}, which holds numbers,", given)
    if is_number(given):
        raise LoessError(
            f"{name!r} is a time, so {option}={given:g} needs a unit, as in '{given:g}D'."
        )
    return positive(option, days(given, option))
