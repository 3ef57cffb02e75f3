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
from loesskit.report.plots.view import FitView, Logarithm

# Turns a fit's numbers, of any shape, into what matplotlib should be given.
Placement = Callable[[Any], Any]
# The ticks in each decade. The densest that an axis has room for are taken.
LOG_STEPS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


class RoundLogLocator(ticker.Locator):
    """Round numbers for a log axis, whether it spans a fraction of a decade or many.

    An axis of log(x + `shift`) can show zero too.
    """

    def __init__(self, shift: float = 0.0) -> None:
        self.shift = shift

    def __call__(self) -> Any:
        axis: Any = self.axis
        room = axis.get_tick_space() * (0.7 if axis.axis_name == "x" else 1)
        low, high = sorted(axis.get_view_interval())
        return self.tick_values(low, high, np.clip(room, 5, 9))

    def tick_values(self, vmin: float, vmax: float, most: float = 9) -> Any:
        spread, least = (vmax + self.shift) / (vmin + self.shift), max(vmin, self.shift)
        choices: list[Any] = [ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)]
        if spread > 2.5 and vmax > 2 * least:
            locators = [ticker.LogLocator(subs=steps, numticks=8) for steps in LOG_STEPS]
            choices = [own.tick_values(least, vmax) for own in locators]
            choices = [np.r_[0, ticks[ticks >= least]] for ticks in choices]
        choices = [[tick for tick in ticks if vmin <= tick <= vmax] for ticks in choices]
        return next((ticks for ticks in choices if 0 < len(ticks) <= most), choices[-1])

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        usual = ticker.AutoLocator() if self.shift else ticker.LogLocator()
        usual.set_axis(self.axis)
        return usual.nonsingular(v0, v1)


def plain(number: float, position: Any = None) -> str:
    return f"{number:,.11g}"


def use_log_scale(ax: Any, which: str, log: Logarithm | None = None) -> None:
    axis, set_scale = getattr(ax, f"{which}axis"), getattr(ax, f"set_{which}scale")
    if log and log.shift:
        set_scale("function", functions=(log, log.inverse))
    else:
        set_scale("log")
    axis.set_major_locator(RoundLogLocator(log.shift if log else 0))
    axis.set_major_formatter(plain)
    axis.set_minor_formatter(ticker.NullFormatter())


def predictor_axis(view: FitView, ax: Any, number: int = 0, which: str = "x") -> Placement:
    """Name and scale an axis for one of the fit's variables."""
    variable, axis = view.variables[number], getattr(ax, f"{which}axis")
    canvas.label(ax, **{which: view.axis_name(variable)})
    if (log := view.logarithm(number)) and _is_unused(ax, which):
        use_log_scale(ax, which, log)
    elif _is_unused(ax, which) and type(ticks := axis.get_major_locator()) is ticker.AutoLocator:
        # There is no year 2002.5, and long numbers need more room than matplotlib gives them.
        if not (view.x[number] % 1).any():
            ticks.set_params(steps=[1, 2, 5, 10], integer=True)
        if which == "x" and np.abs(view.x[number]).max() >= 10_000:
            ticks.set_params(nbins=max(3, 2 * axis.get_tick_space() // 3))
    if not variable.scale.is_date:
        return (
            _on_durations(ax, view.x[0]) if variable.scale.is_time and which == "x" else np.asarray
        )
    if getattr(axis, "freq", None) is not None:  # This is how pandas marks its axes of periods.
        return _on_periods(variable, view.x[number], axis.freq)
    if not axis.have_units():
        _use_dates(axis, zone := variable.scale.restore(np.zeros(1)).tz)
        if cycle := view.cycles.get(number):
            _name_phases(axis, cycle.length, zone)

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
    log = view.response_logarithm(derivative)
    if log and _is_unused(ax, "y"):
        use_log_scale(ax, "y", log)
    if not log or ax.get_yscale() not in ("log", "function"):
        canvas.label(ax, y=view.value_name(derivative))
        return np.asarray
    canvas.label(ax, y=log.name)
    return log.inverse


def limit_x(ax: Any, ends: Any, given: Any) -> None:
    """Fix the ends that were `given`, if the scale has a place for them."""
    ends = ax.xaxis.convert_units(ends)
    is_held = [g is not None and (ax.get_xscale() != "log" or e > 0) for e, g in zip(ends, given)]
    ax.autoscale(axis="x")
    ax.set_xlim(np.where(is_held, ends, ax.get_xlim()))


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


def _on_durations(ax: Any, rows: Floats) -> Placement:
    """Durations that are already drawn count in their own unit. pandas numbers uneven ones."""
    for line in ax.lines[:1]:
        if (x := np.asarray(line.get_xdata())).dtype.kind == "m":
            return partial(np.multiply, np.timedelta64(1, "D") / np.ones((), x.dtype))
        named = {t.get_text(): t.get_position()[0] for t in ax.get_xticklabels()}
        if len(named := {k: at for k, at in named.items() if " days" in k and at in x}) > 1:
            days = pd.to_timedelta([*named]).total_seconds().to_numpy() / 86400
            return (
                _through(np.sort(rows), x)
                if len(rows) == len(x)
                else _through(days, [*named.values()])
            )
    return np.asarray


def _through(numbers: Floats, places: Any) -> Placement:
    from scipy.interpolate import make_interp_spline

    numbers, first = np.unique(numbers, return_index=True)
    return make_interp_spline(numbers, np.asarray(places, float)[first], k=1)


def _on_periods(variable: Variable, rows: Floats, frequency: Any) -> Placement:
    """pandas draws a date at the number of its period, so a curve must go between the numbers."""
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
    return _through(knots[first], numbers)
