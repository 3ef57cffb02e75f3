"""The options of a fit, checked once, before any data is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from loesskit.engine.kernels import KERNELS
from loesskit.engine.space import NORMS
from loesskit.errors import LoessError, check_keywords, suggest
from loesskit.families import FAMILIES, Family
from loesskit.families.quantile import Quantile
from loesskit.noise import ERRORS

SIZE_OPTIONS = ("span", "bandwidth", "neighbors", "edf")
# Options that hold a value for each row, and so are read with the data.
ROW_OPTIONS = ("weights", "exposure", "cluster", "strata")
# Options that concern the whole model. All others can be set for one smooth.
SHARED = ("family", "iterations", "errors", "weight_type", "by", "missing", "progress", "quantile")
_INTERNAL = ("measure", "size", "preset", "given")
CRITERIA = ("gcv", "aicc", "loocv", "blockcv")
WEIGHT_TYPES = ("precision", "sampling", "frequency")
MOST_DEGREE = 5
MOST_ITERATIONS = 1000


class _Unset(str):
    """A default that shows as its text, but can be told from the same text given on purpose."""


AUTO = _Unset("auto")


@dataclass(frozen=True)
class Settings:
    """`size` is the value or the criterion given for `measure`: span, bandwidth, neighbors or edf.

    `preset` names the entry point. The search of "knn" has rules of its own.
    """

    measure: str
    size: Any
    degree: int = 2
    kernel: str = "tricube"
    family: str = "gaussian"
    iterations: int = 4
    quantile: Any = None
    period: Any = None
    monotone: str | None = None
    breaks: Any = ()
    errors: str = "auto"
    weight_type: str | None = None
    surface: str = "auto"
    cell: float = 0.2
    normalize: bool = True
    parametric: Any = ()
    drop_square: Any = ()
    metric: str = "euclidean"
    metric_params: Any = None
    feature_weights: Any = None
    by: Any = ()
    missing: str = "drop"
    progress: bool = True
    preset: str = "loess"
    # The options that the caller gave, as text, for the report's call.
    given: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        choice("kernel", self.kernel, KERNELS)
        choice("family", self.family, FAMILIES)
        choice("errors", self.errors, ERRORS)
        if self.weight_type is not None:
            choice("weight_type", self.weight_type, WEIGHT_TYPES)
        choice("surface", self.surface, ("auto", "direct", "interpolate"))
        choice("metric", self.metric, NORMS)
        choice("missing", self.missing, ("drop", "raise"))
        if self.monotone is not None:
            choice("monotone", self.monotone, ("increasing", "decreasing"))
        if self.monotone and self.period is not None:
            raise LoessError("A cycle ends where it began, so it cannot be monotone.")
        if is_number(self.period):  # Lengths of time are read later, against the predictor.
            positive("period", self.period)
        if isinstance(self.period, Mapping) and not self.period:
            raise LoessError("period must name a predictor, as in period={'wind_dir': 360}.")
        checked = {
            "quantile": self._checked_quantile(),
            "size": self._checked_size(),
            "breaks": self._checked_breaks(),
            "degree": whole("degree", self.degree, 0, MOST_DEGREE),
            "iterations": whole("iterations", self.iterations, 1, MOST_ITERATIONS),
            "cell": positive("cell", self.cell),
            "feature_weights": self._checked_feature_weights(),
            **{k: flag(k, getattr(self, k)) for k in ("normalize", "progress")},
            **{k: _names(k, getattr(self, k)) for k in ("parametric", "drop_square", "by")},
        }
        vars(self).update(checked)
        allowed = {"cov"} if self.metric == "mahalanobis" else set()
        params = {} if self.metric_params is None else self.metric_params
        if not isinstance(params, Mapping) or params.keys() - allowed:
            raise LoessError("metric_params takes only {'cov': matrix}, with metric='mahalanobis'.")
        if self.drop_square and self.degree != 2:
            raise LoessError(f"drop_square needs degree=2, but the degree is {self.degree}.")
        if self.surface == "interpolate" and self.metric != "euclidean":
            raise LoessError(f"surface='interpolate' cannot be used with metric={self.metric!r}.")

    def for_smooth(self, name: str, given: Mapping[str, Any]) -> Settings:
        """These settings, with the options that were `given` in one `lo()` on top."""
        if not (options := dict(given)):
            return self
        if shared := [option for option in options if option in SHARED + ROW_OPTIONS]:
            raise LoessError(
                f"{shared[0]}= concerns the whole model, so give it to loess and not to {name}."
            )
        own = [option.name for option in fields(self) if option.name not in SHARED + _INTERNAL]
        check_keywords(options, [*SIZE_OPTIONS, *own])
        sizes = {option: options.pop(option) for option in SIZE_OPTIONS if option in options}
        learns = isinstance(options.get("feature_weights"), str)
        if sizes or (learns and self.is_automatic):
            options["measure"], options["size"] = window_size(sizes, learns)
        return replace(self, **options)

    def make_family(self) -> Family:
        kind = FAMILIES[self.family] if self.quantile is None else Quantile
        return kind(**{option.name: getattr(self, option.name) for option in fields(kind)})

    @property
    def is_automatic(self) -> bool:
        return isinstance(self.size, str) and self.size == AUTO

    @property
    def is_given(self) -> bool:
        """Whether the caller gave the window's size, so that nothing has to be searched."""
        return not (self.is_automatic or self.criterion or self.measure == "edf")

    @property
    def criterion(self) -> str | None:
        return self.size if isinstance(self.size, str) and self.size in CRITERIA else None

    @property
    def learns(self) -> bool:
        return isinstance(self.feature_weights, str)

    @property
    def size_option(self) -> str:
        """The name under which the caller gives the size."""
        return "k" if self.preset == "knn" else self.measure

    def _checked_size(self) -> Any:
        name, size = self.size_option, self.size
        if self.measure == "bandwidth" and not isinstance(size, Real):
            # Lengths of time are read later, against the predictors that they belong to.
            if isinstance(size, str) and not any(map(str.isdigit, size)):
                choice(name, size, CRITERIA)
            return dict(size) if isinstance(size, Mapping) else size
        if isinstance(size, str) and self.measure != "edf":
            words = (*CRITERIA, str(AUTO)) if self.measure == "span" else CRITERIA
            return str(choice(name, size, words, "a number or a criterion"))
        if self.measure == "neighbors":
            return whole(name, size, 1, None)
        return size if isinstance(size, np.timedelta64) else positive(name, size)

    def _checked_quantile(self) -> float | tuple[float, ...] | None:
        given = self.quantile
        if given is None:
            return None
        if self.family != Family.name:
            raise LoessError(
                f"quantile= takes the place of a family, so leave out family={self.family!r}."
            )
        if isinstance(given, str) or not np.ndim(given):
            return probability("quantile", given)
        levels = tuple(probability("Each quantile", level) for level in given)
        if not levels or len(set(levels)) < len(levels):
            raise LoessError(f"quantile must list one or more different levels, not {given!r}.")
        return levels

    def _checked_breaks(self) -> tuple[Any, ...]:
        """Their values are read later, against the predictor."""
        given = () if self.breaks is None else self.breaks
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        places = tuple(given) if is_list and getattr(given, "shape", None) != () else (given,)
        is_odd = [np.ndim(v) or v is None or isinstance(v, bool) for v in places]
        if isinstance(given, Mapping) or any(is_odd):
            raise LoessError(f"breaks takes a list of numbers or dates, not {given!r:.60}.")
        obstacles = {
            "period=: a cycle has no left and right": self.period is not None,
            "monotone=, which would decide the sign of each jump": self.monotone,
            "surface='interpolate', whose cells would reach across": self.surface == "interpolate",
            "metric='rank': a span already counts the rows": self.metric == "rank",
        }
        if places and (found := [text for text, is_given in obstacles.items() if is_given]):
            raise LoessError(f"breaks= cannot be used with {found[0]}. Leave out one of them.")
        return places

    def _checked_feature_weights(self) -> Any:
        given = self.feature_weights
        if isinstance(given, str):
            if self.metric != "euclidean" or self.family != "gaussian" or self.quantile is not None:
                raise LoessError(
                    "feature_weights='learn' needs metric='euclidean' and family='gaussian', "
                    "without quantile=."
                )
            choice("feature_weights", given, ("learn",), "a mapping or a known word")
        elif given is not None:
            if not hasattr(given, "items"):
                raise LoessError("feature_weights must map predictors to numbers, or be 'learn'.")
            given = {k: positive(f"feature_weights[{k!r}]", v, zero=True) for k, v in given.items()}
        if given is not None and isinstance(self.size, Mapping):
            raise LoessError(
                "A bandwidth for each predictor already weighs them: leave out feature_weights."
            )
        return given


def window_size(sizes: Mapping[str, Any], learns: bool) -> tuple[str, Any]:
    """Which one of span, bandwidth, neighbors and edf was given, and its value."""
    given = {k: v for k, v in sizes.items() if v is not None and not isinstance(v, _Unset)}
    if len(given) > 1:
        raise LoessError(
            f"Give only one of span, bandwidth, neighbors and edf, not {' and '.join(given)}."
        )
    return next(iter(given.items()), ("bandwidth", "loocv") if learns else ("span", "auto"))


def choice(name: str, value: Any, choices: Iterable[str], expected: str = "known") -> str:
    if not isinstance(value, str) or value not in choices:
        raise LoessError(f"{name}={value!r} is not {expected}. {suggest(value, choices)}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise LoessError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def positive(name: str, value: Any, zero: bool = False) -> float:
    if not is_number(value) or not (0 < value < np.inf or (zero and value == 0)):
        raise LoessError(f"{name} must be a positive, finite number, not {value!r}.")
    return float(value)


def whole(name: str, value: Any, least: int, most: int | None) -> int:
    if not is_number(value) or not least <= value <= (most or 2**62) or value != int(value):
        bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise LoessError(f"{name} must be a whole number {bounds}, not {value!r}.")
    return int(value)


def probability(name: str, value: Any) -> float:
    if not is_number(value) or not 0 < value < 1:
        raise LoessError(f"{name} must lie strictly between 0 and 1, but it is {value!r}.")
    return float(value)


def _names(option: str, given: Any) -> tuple[str, ...]:
    if given is None or given is False:
        return ()
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if hasattr(given, "iloc"):
        raise LoessError(f"{option} takes the name of a column, not the column itself.")
    if not all(isinstance(name, str) for name in names):
        raise LoessError(f"{option} takes a name or a list of names, not {given!r:.60}.")
    return tuple(dict.fromkeys(names))
