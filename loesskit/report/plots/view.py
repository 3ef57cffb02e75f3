"""What the figures of a fit read from it: its rows, its curve and its bands."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.curves import Along
from loesskit.analysis.evaluate import derivative_term, derivative_unit, evaluate
from loesskit.analysis.grid import along, axes_values, default_grid, defined, shown_cycle
from loesskit.analysis.model import FittedModel
from loesskit.analysis.units import Per
from loesskit.analysis.whole_rows import WholeRows
from loesskit.arrays import Floats, Ints, Mask
from loesskit.design.predictors import Query, Variable
from loesskit.design.table import Table
from loesskit.errors import held_warnings
from loesskit.inference.estimate import Estimate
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
    """The curve along one `smooth` of a `model`. Beside other terms it is the adjusted curve, and
    each row is moved by what its other terms explain.

    Arrays with a value for each row hold the rows that count, in the smooth's order. `x` has the
    shape (variables, rows). With an exposure, `y` is a rate.
    """

    def __init__(self, model: FittedModel, position: int = 0) -> None:
        self.model, self.position, self.smooth = model, position, model.smooths[position]
        design, sample = self.smooth.design, self.smooth.sample
        self.variables, self.family = design.predictors.variables, model.family
        self.x, (self.y, self.weights) = axes_values(self.smooth), self._rows()
        self.clusters = None if design.clusters is None else design.clusters[sample.order]
        self.has_exposure, self.has_link = design.exposure is not None, model.family.has_link
        per = f" / {design.exposure_column or 'exposure'}" if self.has_exposure else ""
        self.response = design.response + per if per else phrases.bare(design.response)
        self.response_scale = design.response_scale
        self.labels, self.cycle = design.index, shown_cycle(self.smooth)

    def in_order(self, by_row: Floats) -> Floats:
        """From the model's order of the rows to the smooth's."""
        if self.smooth.sample.order is self.model.sample.order:
            return by_row
        return self.model.unsort(by_row)[self.smooth.sample.order]

    @cached_property
    def effect(self) -> Floats:
        """The smooth at each row, on the link scale."""
        with held_warnings():
            return evaluate(self.smooth, Query(self._x, pd.DataFrame())).values[0]

    @property
    def _x(self) -> Floats:
        return self.smooth.design.x[:, self.smooth.sample.order]

    def _rows(self) -> tuple[Floats, Floats]:
        model, sample = self.model, self.model.sample
        if not model.others(self.position):
            return sample.response, model.family.prior_weights(sample)
        knots = np.linspace(self.effect.min(), self.effect.max(), 200)
        adjusted = model.adjusted(self.position, Estimate(knots, knots, list), "corrected").values
        curve = np.empty(len(model.design.y))
        curve[self.smooth.sample.order] = model.mean(np.interp(self.effect, knots, adjusted))
        fitted = model.mean(model.link[sample.order])
        y, weights = model.family.moved(sample, fitted, curve[sample.order])
        return self.in_order(y), self.in_order(weights)

    @cached_property
    def is_binary(self) -> bool:
        return not self.family.takes_exposure and bool(
            np.isin(self.model.sample.response, (0, 1)).all()
        )

    @property
    def doubted(self) -> Mask:
        """The rows that a robust fit all but ignores."""
        if (robustness := self.model.statistics.fit.robustness) is not None:
            return self.in_order(robustness) < DOWN_WEIGHTED
        return np.zeros(len(self.y), dtype=bool)

    def by_row(self, values: Any, name: str, rows: Ints) -> Any:
        """The caller's `values`, one for each row of their data, at some of our rows."""
        values = Table(pd.DataFrame(index=self.labels)).vector(values, name).to_numpy()
        return self.smooth.design.complete(values)[self.smooth.sample.order[rows]]

    def is_logged(self, variable: Variable) -> bool:
        """Whether the fit sees this variable through a logarithm."""
        found = map(logarithm, self.smooth.design.predictors.names)
        return any(term and term[1] == variable.name for term in found)

    def axis_name(self, variable: Variable) -> str:
        is_duration = variable.scale.is_time and not variable.scale.is_date
        return variable.name + " (days)" * is_duration

    def grid(self) -> Query:
        return default_grid(self.smooth)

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
        return Along(self.model, self.position, options)

    def curve(self, query: Query, derivative: Any = 0) -> Floats:
        term = derivative_term(self.smooth, derivative)
        values = (found := evaluate(self.smooth, query, term)).expand(found.values[0])
        if term:
            return values * derivative_unit(self.smooth, term, derivative)
        return self._shown(values)

    def _shown(self, effect: Floats) -> Floats:
        estimate = self.model.adjusted(self.position, Estimate(effect, effect, list), "corrected")
        return self.model.mean(estimate.values)

    @property
    def has_band(self) -> bool:
        return self.model.statistics.has_freedom

    def band(self, query: Query, options: BandOptions) -> Floats:
        """The curve, the lower limit and the upper limit, of shape (3, points)."""
        return self.along(options).table(query)[[0, 2, 3]]

    def contrast(self, reference: Any, options: BandOptions) -> tuple[Query, Floats]:
        """A grid, and on it the comparison with the reference, in the shape that `band` has."""
        own = self.along(options)
        grid = own.grid_through(base := own.reference(reference))
        return grid, own.contrast(grid, base)[[0, 2, 3]]

    def contrast_name(self, reference: Any) -> str:
        point = self.along(BandOptions()).reference(reference).frame.iloc[0]
        place = ", ".join(
            f"{name} = {f'{value:.6g}' if isinstance(value, float) else phrases.key(value)}"
            for name, value in point.items()
        )
        response = phrases.bare(self.smooth.design.response)
        return f"{self.family.comparison_name} {response}{self._days_note}\n(against {place})"

    def prediction_limits(self, query: Query, options: BandOptions) -> Floats:
        """The limits for a new observation, of shape (2, points)."""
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
        scale = self.smooth.design.response_scale
        return " in days" * scale.is_time
