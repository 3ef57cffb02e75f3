"""Where a fit's numbers go on an axis: logarithms, dates, time zones and pandas' periods.

An axis that already shows something keeps its scale and its ticks, and we draw in its terms.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker

from loesskit.arrays import Floats
from loesskit.design.cycles import YEAR
from loesskit.design.predictors import Variable
from loesskit.report.plots import canvas
from loesskit.report.plots.view import FitView, logarithm

# Turns a fit's numbers, of any shape, into what matplotlib should be given.
Placement = Callable[[Any], Any]


class RoundLogLocator(ticker.Locator):
    """Round numbers for a log axis, whether it spans a fraction of a decade or many."""

    def __call__(self) -> Any:
        assert self.axis is not None
        return self.tick_values(*sorted(self.axis.get_view_interval()))

    def tick_values(self, vmin: float, vmax: float) -> Any:
        if 2.5 * vmin < vmax < 8 * vmin and vmin < 1 < vmax:  # A ratio needs ticks on both sides.
            ticks: Any = [0.15, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7]
        elif vmax < 8 * vmin:
            ticks = ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
        else:
            steps = (1, 2, 5) if vmax < 150 * vmin else (1, 3) if vmax < 2000 * vmin else (1,)
            ticks = ticker.LogLocator(subs=steps, numticks=8).tick_values(vmin, vmax)
        return [tick for tick in ticks if vmin <= tick <= vmax]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        usual = ticker.LogLocator()
        usual.set_axis(self.axis)
        return usual.nonsingular(v0, v1)


def plain(number: float, position: Any = None) -> str:
    return f"{number:,.7g}"


def use_log_scale(ax: Any, which: str) -> None:
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    axis.set_major_locator(RoundLogLocator())
    axis.set_major_formatter(plain)
    axis.set_minor_formatter(ticker.NullFormatter())


def predictor_axis(view: FitView, ax: Any, number: int = 0, which: str = "x") -> Placement:
    """Name and scale an axis for one of the fit's variables."""
    variable, axis = view.variables[number], getattr(ax, f"{which}axis")
    canvas.label(ax, **{which: view.axis_name(variable)})
    if view.is_logged(variable) and _is_unused(ax, which):
        use_log_scale(ax, which)
    if not variable.scale.is_date:
        return np.asarray
    if getattr(axis, "freq", None) is not None:  # This is how pandas marks its axes of periods.
        return _on_periods(variable, view.x[number], axis.freq)
    if not axis.have_units():
        _use_dates(axis, zone := variable.scale.restore(np.zeros(1)).tz)
        if view.cycle:
            _name_phases(axis, view.cycle.length, zone)

    def instants(numbers: Any) -> Any:
        # matplotlib counts in UTC, and only its tick labels are on the local clock.
        times = pd.to_datetime(variable.scale.restore(np.ravel(numbers)), utc=True)
        return times.tz_convert(None).to_numpy().reshape(np.shape(numbers))

    return instants


def response_axis(view: FitView, ax: Any, derivative: Any = 0) -> Placement:
    """Name and scale the y axis. A response such as log(y) is drawn as y, on a log scale."""
    if view.response_scale.is_date and not view.order(derivative):
        canvas.label(ax, y=view.response)
        origin = view.response_scale.restore(np.zeros(1))
        if not ax.yaxis.have_units():
            _use_dates(ax.yaxis, origin.tz)
        return partial(np.add, dates.date2num(origin[0]))  # matplotlib too counts in days.
    found = None if view.order(derivative) or view.has_link else logarithm(view.response)
    if found and _is_unused(ax, "y"):
        use_log_scale(ax, "y")
    if not found or ax.get_yscale() != "log":
        canvas.label(ax, y=view.value_name(derivative))
        return np.asarray
    base, name = found
    canvas.label(ax, y=name)
    most = 300 / np.log10(base)  # A flaring band must not overflow.
    return lambda values: base ** np.clip(values, -most, most)


def comparison_axis(ax: Any, name: str, is_ratio: bool) -> None:
    """Name the y axis of a difference, or of a ratio, which is on a log scale."""
    if is_ratio and _is_unused(ax, "y"):
        use_log_scale(ax, "y")
    canvas.label(ax, y=name)


def value_text(variable: Variable, number: float) -> str:
    value = variable.scale.restore(np.array([number]))[0]
    if variable.scale.is_date:
        return f"{variable.name} = {value:%Y-%m-%d}"
    return f"{variable.name} = {value if variable.scale.is_time else format(value, '.4g')}"


def held_text(view: FitView, first: int) -> str:
    """Where the variables from the `first` on are held."""
    held = map(value_text, view.variables[first:], np.median(view.x[first:], axis=1))
    return f"Held at the median: {', '.join(held)}"


def _use_dates(axis: Any, zone: Any) -> None:
    axis.axis_date(zone)
    axis.set_major_locator(dates.AutoDateLocator(zone, minticks=3, maxticks=8))
    axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator(), zone))


def _name_phases(axis: Any, days: float, zone: Any) -> None:
    """Ticks for a cycle of dates, which name neither the year nor the day that stands for all."""
    usual = axis.get_major_locator()
    ticks = {
        1: (dates.HourLocator(range(0, 24, 4), tz=zone), "%H:%M"),
        7: (dates.DayLocator(tz=zone), "%a"),
        YEAR / 12: (dates.DayLocator([1, 8, 15, 22], tz=zone), "day %d"),
        YEAR: (dates.MonthLocator(range(1, 13, 2), tz=zone), "%b"),
    }
    locator, text = ticks.get(days, (usual, "%H:%M" if 0.01 < days < 1 else None))
    if text:
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.DateFormatter(text, zone))


def _is_unused(ax: Any, which: str) -> bool:
    sharing = getattr(ax, f"get_shared_{which}_axes")().get_siblings(ax)
    return not any(other.has_data() for other in sharing)


def _on_periods(variable: Variable, rows: Floats, frequency: Any) -> Placement:
    """pandas draws a date at the number of its period, so a curve must go between the numbers."""
    from scipy.interpolate import make_interp_spline

    knots = np.unique(rows)
    # Rounded, so that the first instant of a period cannot slip into the one before.
    local = variable.scale.restore(knots).tz_localize(None).round("10us")
    with warnings.catch_warnings(action="ignore"):  # pandas deprecates its own business days.
        periods = local.to_period(frequency)
        # With a row a period, each row is on its number. Finer rows are spread over their period.
        if periods.has_duplicates or len(knots) == 1:
            periods = periods.append(periods[-1:] + 1)
            elapsed = (local.append(local[-1:]) - periods.start_time) / pd.Timedelta("1D")
            knots = np.r_[knots, knots[-1]] - elapsed.to_numpy()
    numbers, first = np.unique(periods.asi8, return_index=True)
    return make_interp_spline(knots[first], numbers.astype(float), k=1)
