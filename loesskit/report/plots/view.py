"""What the figures of a fit read from it: its rows, its curve and its bands."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions, interval
from loesskit.analysis.comparisons import contrast, grid_through, reference_point
from loesskit.analysis.evaluate import derivative_term, predict
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import along, axes_values, default_grid, defined, shown_cycle
from loesskit.analysis.units import Per, per_factor
from loesskit.arrays import Floats, Ints, Mask
from loesskit.design.predictors import Query, Variable
from loesskit.design.table import Table
from loesskit.errors import held_warnings
from loesskit.report import phrases

# Points with less robustness weight than this are marked.
DOWN_WEIGHTED = 0.25
_LOGARITHM = re.compile(r"(?:np\.|numpy\.)?log(2|10)?\((.+)\)")


def logarithm(term: str) -> tuple[float, str] | None:
    """The base and the argument of a term such as log10(y), or None for any other term."""
    if not (match := _LOGARITHM.fullmatch(term)):
        return None
    return (float(match[1] or np.e), match[2].strip()) if phrases.is_balanced(match[2]) else None


class FitView:
    """Arrays with a value for each row hold the rows that count, in the engine's order.

    `x` has the shape (variables, rows). With an exposure, `y` is a rate.
    """

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, design, sample = analysis, analysis.design, analysis.sample
        self.variables, self.family = design.predictors.variables, analysis.settings.family
        self.x, self.y = axes_values(analysis), sample.response
        self.weights = sample.weights * sample.unit / sample.level**analysis.family.takes_exposure
        self.clusters = None if design.clusters is None else design.clusters[sample.order]
        self.has_exposure, self.has_link = (
            design.exposure is not None,
            bool(analysis.family.link.ratio),
        )
        per = f" / {design.exposure_column or 'exposure'}" if self.has_exposure else ""
        self.response = design.response + per if per else phrases.bare(design.response)
        self.response_scale = design.response_scale
        self.labels, self.cycle = design.index, shown_cycle(analysis)

    @cached_property
    def is_binary(self) -> bool:
        return self.family != "poisson" and bool(np.isin(self.y, (0, 1)).all())

    @property
    def doubted(self) -> Mask:
        """The rows that a robust fit all but ignores."""
        if (robustness := self.analysis.curve.robustness) is not None:
            return robustness < DOWN_WEIGHTED
        return np.zeros(len(self.y), dtype=bool)

    def by_row(self, values: Any, name: str, rows: Ints) -> Any:
        """The caller's `values`, one for each row of their data, at some of our rows."""
        values = Table(pd.DataFrame(index=self.labels)).vector(values, name).to_numpy()
        return self.analysis.design.complete(values)[self.analysis.sample.order[rows]]

    def is_logged(self, variable: Variable) -> bool:
        """Whether the fit sees this variable through a logarithm."""
        found = map(logarithm, self.analysis.design.predictors.names)
        return any(term and term[1] == variable.name for term in found)

    def axis_name(self, variable: Variable) -> str:
        is_duration = variable.scale.is_time and not variable.scale.is_date
        return variable.name + " (days)" * is_duration

    def grid(self) -> Query:
        return default_grid(self.analysis)

    def slice(self, rows: Ints, held_at: Any, points: int) -> Query:
        """Points over the range of some rows' first variable, with the others held still."""
        numbers = np.broadcast_arrays(along(self.x[0, rows], points), *held_at)
        return defined(self.analysis, np.array(numbers))

    def place(self, numbers: Floats) -> Query:
        return self.analysis.design.predictors.place(numbers)

    def order(self, derivative: Any) -> int:
        """The order of the caller's `derivative`, which is checked."""
        return len(derivative_term(self.analysis, derivative))

    def curve(self, query: Query, derivative: Any = 0) -> Floats:
        term = derivative_term(self.analysis, derivative)
        factor = per_factor(self.analysis.design.predictors, term, derivative)
        return predict(self.analysis, query, term) * factor

    @property
    def has_band(self) -> bool:
        return self.analysis.curve.has_freedom

    def band(self, query: Query, options: BandOptions) -> Floats:
        """The curve, the lower limit and the upper limit, of shape (3, points)."""
        return interval(self.analysis, query, options).table(options.level)[[0, 2, 3]]

    def contrast(self, reference: Any, options: BandOptions) -> tuple[Query, Floats]:
        """A grid, and on it the comparison with the reference, in the shape that `band` has."""
        base = reference_point(self.analysis, reference)
        grid = grid_through(self.analysis, base)
        return grid, contrast(self.analysis, grid, base, options)[[0, 2, 3]]

    def contrast_name(self, reference: Any) -> str:
        point = reference_point(self.analysis, reference).frame.iloc[0]
        place = ", ".join(
            f"{name} = {f'{value:.6g}' if isinstance(value, float) else phrases.key(value)}"
            for name, value in point.items()
        )
        ratio = "rate ratio" if self.family == "poisson" else self.analysis.family.link.ratio
        kind = f"{ratio.capitalize()} of" if ratio else "Difference in"
        response = phrases.bare(self.analysis.design.response)
        return f"{kind} {response}{self._days_note}\n(against {place})"

    def prediction_limits(self, query: Query, options: BandOptions) -> Floats:
        """The limits for a new observation, of shape (2, points)."""
        with held_warnings():  # The curve itself has given them.
            found = interval(self.analysis, query, BandOptions(method=options.method))
        return found.observation(options.level)

    def value_name(self, derivative: Any) -> str:
        """What the curve's height measures."""
        response = self.response + self._days_note
        if not (term := derivative_term(self.analysis, derivative)):
            return response
        predictors = self.analysis.design.predictors
        name = self.analysis.family.link.scale_of(response)
        time = str(derivative.per) if isinstance(derivative, Per) else "day"
        units = [time if predictors.scales[j].is_time else predictors.names[j] for j in term]
        kind = {1: "Slope", 2: "Second derivative"}.get(len(term), f"Derivative {len(term)}")
        return f"{kind} of {name} (per {' per '.join(units)})"

    @property
    def _days_note(self) -> str:
        scale = self.analysis.design.response_scale
        return " in days" * scale.is_time
