"""What the figures of a fit read from it: its rows, its curve and its bands."""

import re
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from loesskit.analysis import shown
from loesskit.analysis.bands import BandOptions
from loesskit.analysis.breaks import read_breaks
from loesskit.analysis.curves import Along, along_term
from loesskit.analysis.evaluate import derivative_term, derivative_unit, evaluate
from loesskit.analysis.grid import along, axes_values, default_grid, defined, shown_cycles
from loesskit.analysis.model import FittedModel
from loesskit.analysis.units import Per
from loesskit.analysis.whole_rows import WholeRows
from loesskit.arrays import Floats, Ints, Mask
from loesskit.design.predictors import Query, Variable
from loesskit.design.table import Table
from loesskit.errors import LoessError, held_warnings
from loesskit.report import phrases

# Points with less robustness weight than this are marked.
DOWN_WEIGHTED = 0.25
_LOGARITHM = re.compile(r"(?:np\.|numpy\.)?log(2|10|1p)?\((.+?)(?:\+ *(\d*\.?\d+) *)?\)")


class Logarithm(NamedTuple):
    """A term that is the logarithm of `name` plus `shift`, as log10(y) and log1p(y) are."""

    base: float
    name: str
    shift: float

    @classmethod
    def of(cls, term: str) -> Logarithm | None:
        term = re.sub(r"\( *([\d.]+) *\+ *(\w+) *\)$", r"(\2 + \1)", term)
        if not (match := _LOGARITHM.fullmatch(term)) or not phrases.is_balanced(match[2]):
            return None
        base = {"2": 2.0, "10": 10.0}.get(match[1], float(np.exp(1)))
        return cls(base, match[2].strip(), float(match[3] or 0) + (match[1] == "1p"))

    def __call__(self, values: Any) -> Any:
        return np.log(np.maximum(np.add(values, self.shift), 1e-300)) / np.log(self.base)

    def inverse(self, logs: Any) -> Any:
        most = 300 / np.log10(self.base)  # A flaring band must not overflow.
        return self.base ** np.clip(logs, -most, most) - self.shift


class FitView:
    """The curve along one smooth of a `model`. Beside other terms it is the adjusted curve.

    Arrays with a value for each row hold the rows that count, in the smooth's order. `x` has the
    shape (variables, rows).
    """

    # Whether the rows can be drawn beside the curve.
    has_rows = True

    def __init__(self, model: FittedModel, position: int = 0) -> None:
        self.model, self.position, self.smooth = model, position, model.smooths[position]
        design = self.smooth.design
        self.variables, self.x = design.predictors.variables, axes_values(self.smooth)
        per = "" if design.exposure is None else f" / {design.exposure_column or 'exposure'}"
        self.response = design.response + per if per else phrases.bare(design.response)
        self.response_scale, self.has_link = design.response_scale, model.family.has_link
        self.labels, self.cycles = design.index, shown_cycles(self.smooth)
        self.row_numbers = self.smooth.sample.order
        self.breaks: Floats = np.empty(0)
        if self.smooth.settings.breaks:
            self.breaks = read_breaks(design, self.smooth.settings).numbers
        self.cycle = self.cycles.get(0) if len(self.variables) == 1 else None

    @cached_property
    def rows(self) -> shown.Rows:
        return shown.Rows.adjusted(self.model, self.position)

    @property
    def y(self) -> Floats:
        """The points' heights. An outcome of 0 and 1 is left so, since moved it would mislead."""
        is_kept = self.rows.family.is_share and self.rows.is_binary
        return self.in_order(self.model.sample.response) if is_kept else self.rows.y

    @property
    def level_name(self) -> str:
        """That of the factor which gives the smooth a curve for each level."""
        by = self.model.design.smooths[self.position].by
        return phrases.bare(by.label) if by else ""

    def in_order(self, by_row: Floats) -> Floats:
        return shown.in_order(self.model, self.row_numbers, by_row)

    @property
    def doubted(self) -> Mask:
        """The rows that a robust fit all but ignores."""
        if (robustness := self.model.statistics.fit.robustness) is not None:
            return self.in_order(robustness) < DOWN_WEIGHTED
        return np.zeros(self.x.shape[1], dtype=bool)

    def by_row(self, values: Any, name: str, rows: Ints) -> Any:
        """The caller's `values`, one for each row of their data, at some of our rows."""
        values = Table(pd.DataFrame(index=self.labels)).vector(values, name).to_numpy()
        return self.smooth.design.complete(values)[self.row_numbers[rows]]

    def logarithm(self, number: int = 0) -> Logarithm | None:
        """That through which the fit sees one of the variables, if there is one."""
        found = filter(None, map(Logarithm.of, self.smooth.design.predictors.names))
        return next((log for log in found if log.name == self.variables[number].name), None)

    def response_logarithm(self, derivative: Any) -> Logarithm | None:
        return None if self.order(derivative) or self.has_link else Logarithm.of(self.response)

    def even(self, number: int = 0) -> tuple[Floats, Any]:
        """A variable on the scale of its axis, and the way back."""
        log = self.logarithm(number)
        return (log(self.x[number]), log.inverse) if log else (self.x[number], np.asarray)

    def axis_name(self, variable: Variable) -> str:
        is_duration = variable.scale.is_time and not variable.scale.is_date
        return variable.name + " (days)" * is_duration

    def grid(self, ends: Any = None, whole: Query | None = None) -> Query:
        """The default grid, or the `whole` of another. Cut to these `ends`, it is no coarser."""
        whole = whole or default_grid(self.smooth)
        numbers = self.variables[0].at(whole)
        if (log := self.logarithm()) and log.shift:  # Even steps would show as corners near zero.
            between = log.inverse(np.linspace(log(numbers[0]), log(numbers[-1]), 100)[1:-1])
            whole = defined(self.smooth, (numbers := np.union1d(numbers, between))[None])
        if ends is None or (ends[0] <= self.x[0].min() and self.x[0].max() <= ends[1]):
            return whole
        kept = np.unique(np.clip(numbers, *ends))
        return defined(self.smooth, np.union1d(kept, np.linspace(kept[0], kept[-1], 100))[None])

    def parted(self, query: Query, heights: Floats) -> tuple[Floats, Floats]:
        """The first variable and heights along it, with a NaN at each break to lift the pen."""
        numbers = self.variables[0].at(query)
        gaps = np.flatnonzero(np.diff(self.smooth.sample.sites.space.side(query.x[0]))) + 1
        gaps = gaps[: len(self.breaks)]
        return np.insert(numbers, gaps, numbers[gaps]), np.insert(heights, gaps, np.nan, axis=-1)

    def slice(self, rows: Ints, held_at: Any, points: int) -> Query:
        """Points over the range of some rows' first variable, with the others held still."""
        numbers = np.broadcast_arrays(along(self.x[0, rows], points), *held_at)
        return defined(self.smooth, np.array(numbers))

    def place(self, numbers: Floats) -> Query:
        return self.smooth.design.predictors.place(numbers)

    def order(self, derivative: Any) -> int:
        """The order of the caller's `derivative`, which is checked."""
        return len(derivative_term(self.smooth, derivative))

    def along(self, options: BandOptions) -> Along:
        return along_term(self.model, self.position, options)

    def curve(self, query: Query, derivative: Any = 0) -> Floats:
        term = derivative_term(self.smooth, derivative)
        values = (found := evaluate(self.smooth, query, term)).expand(found.values[0])
        if term:
            return values * derivative_unit(self.smooth, term, derivative)
        return self._shown(values)

    def _shown(self, effect: Floats) -> Floats:
        return self.model.mean(shown.adjusted_link(self.model, self.position, effect))

    def band(self, query: Query, options: BandOptions) -> Floats:
        """The curve, the lower limit and the upper limit, of shape (3, points)."""
        return self.along(options).table(query)[[0, 2, 3]]

    def contrast(self, reference: Any, options: BandOptions, ends: Any) -> tuple[Query, Floats]:
        """A grid, and on it the comparison with the reference, in the shape that `band` has."""
        own = self.along(options)
        grid = self.grid(ends, own.grid_through(base := own.reference(reference)))
        return grid, own.contrast(grid, base)[[0, 2, 3]]

    @property
    def usual_reference(self) -> Any:
        """Where a curve that has no level of its own, such as a hazard, is compared from."""
        return self.model.usual_reference(self.position) if len(self.variables) == 1 else None

    def contrast_name(self, reference: Any) -> str:
        point = self.along(BandOptions()).reference(reference).frame.iloc[0]
        place = ", ".join(f"{name} = {_brief(value)}" for name, value in point.items())
        return f"{self.comparison_name}\n(against {place})"

    @property
    def comparison_name(self) -> str:
        design, kind = self.smooth.design, self.model.family.comparison_name
        if design.follow_up:  # The response is only a time and a status.
            return kind.removesuffix(" of")
        return f"{kind} {phrases.bare(design.response)}{self._days_note}"

    def prediction_limits(self, query: Query, options: BandOptions) -> Floats:
        """The limits for a new observation, of shape (2, points)."""
        if self.level_name:
            raise LoessError("With lo(by=), prediction intervals come from get_prediction.")
        with held_warnings():  # The curve itself has given them.
            found = WholeRows(self.model, query, BandOptions(method=options.method))
        return found.observation(options.level)

    def value_name(self, derivative: Any) -> str:
        """What the curve's height measures."""
        response = self.response + self._days_note
        if not (term := derivative_term(self.smooth, derivative)):
            return response
        predictors = self.smooth.design.predictors
        name = self.model.family.link.scale_of(response)
        time = str(derivative.per) if isinstance(derivative, Per) else "day"
        units = [time if predictors.scales[j].is_time else predictors.names[j] for j in term]
        kind = {1: "Slope", 2: "Second derivative"}.get(len(term), f"Derivative {len(term)}")
        return f"{kind} of {name} (per {' per '.join(units)})"

    @property
    def _days_note(self) -> str:
        return " in days" * self.response_scale.is_time


def _brief(value: Any) -> str:
    """A number as it was written, or rounded if it has endless digits, as a median may."""
    if not isinstance(value, float):
        return phrases.key(value)
    return f"{value:.6g}" if round(value, 4) == value or abs(value) >= 100 else f"{value:.3g}"
