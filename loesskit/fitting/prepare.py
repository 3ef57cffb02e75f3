"""Where the options meet the data: names become numbers, and what cannot be fitted is refused."""

from collections.abc import Mapping
from math import comb
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Mask
from loesskit.design.columns import days
from loesskit.design.frame import Design
from loesskit.engine.space import Space, make_space, trimmed_deviation
from loesskit.engine.terms import Terms, polynomial
from loesskit.errors import LoessError, count, round_up
from loesskit.fitting.problem import Problem, Size
from loesskit.fitting.sample import make_sample
from loesskit.settings import Settings, is_number, positive

MOST_TERMS = 1000
# Of rows × terms, or rows × classes: one window's numbers must fit in memory several times over.
MOST_NUMBERS = 200_000_000
MOST_INTERPOLATED = 4
WIDEST_CELL = 1e15
# Weights further apart than this could underflow when they are squared.
WEIGHT_RANGE = 1e70


def make_problem(
    design: Design, settings: Settings, learned: tuple[Floats, Mask] | None = None
) -> Problem:
    """`learned` holds each predictor's multiplier, and whether it stays in the polynomial."""
    y, weights = _response(design, settings)
    rows = None if weights is None or weights.all() else np.flatnonzero(weights)
    x = design.x if rows is None else design.x.take(rows, axis=1)
    _check_rows(design, x, weights)
    if settings.surface == "interpolate":
        _check_cells(design, x)
    kept = range(len(x)) if learned is None else np.flatnonzero(learned[1]).tolist()
    terms = _terms(design, settings, tuple(kept), x.shape[1])
    space = _space(design, settings, x, None if learned is None else learned[0])
    classes = 0 if design.classes is None else len(design.classes)
    if classes * x.shape[1] > MOST_NUMBERS:
        raise LoessError(
            f"{classes:,} classes on {x.shape[1]:,} rows make more than the limit of "
            f"{MOST_NUMBERS:,} shares. Is the response a measurement, or an identifier?"
        )
    centred = not classes and settings.family in ("gaussian", "symmetric")
    return Problem(make_sample(space, x, y, weights, rows, centred), terms, settings, classes)


def given_size(design: Design, problem: Problem) -> Size:
    """The size that the caller gave, if a fit can be made with it."""
    settings, rows = problem.settings, len(problem.sample)
    if settings.measure == "bandwidth":
        return Size("bandwidth", _bandwidth(design, settings))
    size, option = Size(settings.measure, settings.size), settings.size_option
    if size.measure == "neighbors" and size.value > rows:
        raise LoessError(f"{option}={size.value} is more than the {count(rows, 'row')} in the fit.")
    model, terms = problem.model(size), len(problem.terms)
    # The row at the radius has no weight under a tapering kernel.
    needed = terms if model.kernel.flat or model.stretch > 1 else terms + 1
    if (model.neighbors or 0) < needed:
        works = f"span >= {round_up(needed / rows):g}" if needed <= rows else "span=2"
        if size.measure == "neighbors" and needed <= rows:
            works = f"{option} >= {needed}"
        raise LoessError(
            f"{option}={size.value:g} puts {model.neighbors} of {rows:,} rows in each "
            f"neighbourhood, but {_model(problem.terms, design)} needs at least {needed}. "
            f"Use {works}{' or a lower degree' if settings.degree else ''}."
        )
    return size


def _model(terms: Terms, design: Design) -> str:
    several = f" in {len(design.x)} predictors ({len(terms)} local terms)"
    return f"degree {terms.degree}{several if len(design.x) > 1 else ''}"


def _response(design: Design, settings: Settings) -> tuple[Floats, Floats | None]:
    """The response and the weights. A count with an exposure becomes a rate with that weight."""
    y, weights, exposure = design.y, design.weights, design.exposure
    if exposure is not None and settings.family != "poisson":
        raise LoessError(f"exposure is for family='poisson', not {settings.family!r}.")

    def require(valid: Mask, demand: str) -> None:
        if len(bad := np.flatnonzero(~(valid if weights is None else valid | (weights == 0)))):
            row = bad[0] if design.positions is None else design.positions[bad[0]]
            raise LoessError(
                f"family={settings.family!r} needs {demand}, but {design.response!r} fails that in "
                f"{count(len(bad), 'row')}: row {design.index[row:].tolist()[0]!r} has "
                f"{y[bad[0]]:g}."
            )

    if settings.family == "binomial":
        require((y >= 0) & (y <= 1), "0, 1 or proportions between (with the trials as weights)")
    elif settings.family == "gamma":
        require(y > 0, "a positive response")
    elif settings.family == "poisson":
        require(y >= 0, "counts that are not negative")
    if exposure is None:
        return y, weights
    require((exposure > 0) | (y == 0), "a count of zero where the exposure is zero")
    rate = np.divide(y, exposure, out=np.zeros(len(y)), where=exposure > 0)
    return rate, exposure if weights is None else weights * exposure


def _check_rows(design: Design, x: Floats, weights: Floats | None) -> None:
    if x.shape[1] < 2:
        usable = "no usable rows" if x.shape[1] == 0 else "only one row that can be used"
        raise LoessError(f"The data has {usable}, and a curve needs at least two.")
    for name, spread in zip(design.predictors.names, np.ptp(x, axis=1)):
        if spread < 1e-150:
            fault = "is constant: it has no spread" if spread == 0 else "varies by less than 1e-150"
            raise LoessError(f"The predictor {name!r} {fault}, so there is nothing to smooth over.")
    if weights is not None and weights[weights > 0].min() < weights.max() / WEIGHT_RANGE:
        raise LoessError(
            f"The largest weight is over {WEIGHT_RANGE:g} times the smallest. Set negligible "
            "weights to zero."
        )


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


def _terms(design: Design, settings: Settings, predictors: tuple[int, ...], rows: int) -> Terms:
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
    terms = polynomial(predictors, degree, no_square)
    if rows < len(terms):
        raise LoessError(
            f"There are only {rows} rows, but {_model(terms, design)} needs at least "
            f"{len(terms)}. Use a lower degree."
        )
    return terms


def _space(design: Design, settings: Settings, x: Floats, learned: Floats | None) -> Space:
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
        scales = _widths(design, settings, multipliers > 0)
        scales = np.where(multipliers > 0, scales, np.ptp(x, axis=1))
    elif len(x) > 1 and settings.normalize:
        scales = np.array(list(map(trimmed_deviation, x)))
    cov = (settings.metric_params or {}).get("cov")
    cov = None if cov is None else _covariance(cov, design.predictors.names)
    return make_space(x, settings.metric, scales, multipliers, cov)


def _covariance(given: Any, names: list[str]) -> Floats:
    if hasattr(given, "loc") and set(names) <= set(given.index) & set(
        getattr(given, "columns", ())
    ):
        given = given.loc[names, names]
    try:
        cov = np.atleast_2d(np.array(given, dtype=float))
    except (ValueError, TypeError):
        cov = np.empty((0, 0))
    square = cov.shape == (len(names), len(names)) and np.isfinite(cov).all()
    if not square or not np.allclose(cov, cov.T, rtol=1e-8, atol=1e-12 * np.abs(cov).max()):
        raise LoessError(
            f"metric_params['cov'] must be a symmetric {len(names)} × {len(names)} matrix of "
            f"finite numbers, in the order {names}."
        )
    return cov


def _bandwidth(design: Design, settings: Settings) -> float:
    names = design.predictors.names
    if isinstance(settings.size, Mapping):
        return float(_widths(design, settings, np.ones(1, bool))[0]) if len(names) == 1 else 1.0
    if len(names) == 1 and settings.metric not in ("rank", "mahalanobis"):
        return _width(design, 0, settings.size)
    if not is_number(settings.size):
        raise LoessError(
            f"bandwidth={settings.size!r} must be a number here, since the distance has no unit. "
            "For widths in the predictors' own units, give a mapping such as "
            f"{{{names[0]!r}: ...}} with the euclidean metric."
        )
    return float(settings.size)


def _widths(design: Design, settings: Settings, local: Mask) -> Floats:
    """Each predictor's bandwidth in its own units."""
    if settings.metric not in ("euclidean", "manhattan", "chebyshev"):
        raise LoessError(f"metric={settings.metric!r} takes one bandwidth, not one per predictor.")
    widths = np.full(len(local), np.nan)
    for position, given in zip(
        _positions(design, settings.size, "bandwidth"), settings.size.values()
    ):
        widths[position] = _width(design, position, given)
    if len(lacking := np.flatnonzero(np.isnan(widths) & local)):
        raise LoessError(f"bandwidth has no width for {design.predictors.names[lacking[0]]!r}.")
    return widths


def _width(design: Design, position: int, given: Any) -> float:
    name = design.predictors.names[position]
    if not design.predictors.scales[position].is_time:
        return positive(f"The bandwidth for {name!r}, which holds numbers,", given)
    if is_number(given):
        raise LoessError(
            f"{name!r} is a time, so bandwidth={given:g} needs a unit, as in '{given:g}D'."
        )
    return positive("bandwidth", days(given))
