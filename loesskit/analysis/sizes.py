"""Window sizes in the caller's units: those that were given, and those to be shown or advised."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.prepare import model_words, width, widths
from loesskit.arrays import Floats, Ints
from loesskit.design.frame import Design
from loesskit.design.times import Scale
from loesskit.engine.smoother import EMPTY, THIN
from loesskit.engine.space import Points
from loesskit.errors import LoessError, ThinWindowWarning, count, round_up, warn
from loesskit.fitting.problem import Problem
from loesskit.fitting.selection.guards import size_that_works
from loesskit.fitting.sizes import SIZES, Bandwidth, Neighbors, Size
from loesskit.settings import is_number

# Enough of the troubled windows to find a size that works.
ADVISED_POINTS = 5000


@dataclass(frozen=True, eq=False)
class SizeUnits:
    design: Design
    problem: Problem

    @property
    def name(self) -> str:
        """The option that takes such a size."""
        settings = self.problem.settings
        return "span" if settings.measure == "edf" else settings.size_option

    @property
    def is_duration(self) -> bool:
        settings, space = self.problem.settings, self.problem.sample.sites.space
        timed = space.is_line and self.design.predictors.scales[0].is_time
        return timed and settings.measure == Bandwidth.name and settings.metric != "mahalanobis"

    def restore(self, values: Floats) -> Any:
        """Sizes as the caller would give them: counts as integers, widths in time as durations."""
        if self.problem.settings.measure == Neighbors.name:
            return values.astype(int)
        return Scale(pd.Timedelta(0)).restore(values) if self.is_duration else values

    def text(self, size: Size) -> str:
        if self.is_duration:
            return np.format_float_positional(size.value, 4, fractional=False, trim="-") + "D"
        return size.text(len(self.problem.sample))

    def argument(self, size: Size) -> str:
        """The size as it can be typed."""
        if isinstance(given := self.problem.settings.size, Mapping) and len(self.design.x) > 1:
            return f"{size.value:g} times these widths" if size.value != 1 else f"bandwidth={given}"
        text = self.text(size)
        return f"{self.name}={text!r}" if self.is_duration else f"{self.name}={text}"


def given_size(design: Design, problem: Problem) -> Size | None:
    """The size that the caller gave, if any. One that allows no fit is refused."""
    settings, rows = problem.settings, len(problem.sample)
    if not settings.is_given:
        return None
    kind, option = SIZES[settings.measure], settings.size_option
    size = kind(settings.size if kind.by_count else _bandwidth(design, problem))
    if problem.period and not isinstance(size, Neighbors):
        widest, units = kind.at_step(kind.global_step(problem), problem), SizeUnits(design, problem)
        if size.value > widest.value * (1 + 1e-3):  # It is shown to four digits.
            raise LoessError(
                f"{units.argument(size)} makes a window wider than the whole cycle, "
                f"period={settings.period!r}. Use {units.argument(widest)} or less."
            )
    if not kind.by_count:
        return size
    model, needed = size.model(problem), least_neighbors(size, problem)
    if (model.neighbors or 0) > rows:
        raise LoessError(f"{option}={size.value} is more than the {count(rows, 'row')} in the fit.")
    where = "in each neighbourhood"
    if settings.breaks and model.span:
        rows, where = min(own.rows for _, own in problem.sample.sites.sides), f"of one side {where}"
        model = model.within(rows)
    if (model.neighbors or 0) < needed:
        least = size.at_step(needed * len(problem.sample) / rows, problem).value
        works = "more rows" if problem.period else "span=2"
        if needed <= rows:
            works = f"{option} >= {round_up(least) if least <= 1 else least:g}"
        raise LoessError(
            f"{option}={size.value:g} puts {model.neighbors} of {rows:,} rows {where}, "
            f"but {model_words(problem.terms, design)} needs at least {needed}. "
            f"Use {works}{' or a lower degree' if settings.degree else ''}."
        )
    return size


def least_neighbors(size: Size, problem: Problem) -> int:
    """The rows that a window needs. The one at the radius has no weight under a tapering kernel."""
    return len(problem.terms) + (not problem.kernel.flat and size.model(problem).stretch == 1)


def warn_of_thin(
    units: SizeUnits, size: Size, at: Points, status: Ints, counts: Any = None
) -> None:
    """Warn of windows that were thin or empty, each of which stands for `counts` rows."""
    if not status.any():
        return
    problem = units.problem
    thin, empty = (int(np.bincount(status, counts, 3)[kind]) for kind in (THIN, EMPTY))
    troubled = np.flatnonzero(status)
    better = size_that_works(problem, size, at[troubled[:: -(-len(troubled) // ADVISED_POINTS)]])
    degree = problem.settings.degree
    faults = {
        f"{count(empty, 'window')} held no data, so the fit there is NaN": empty,
        f"{count(thin, 'window')} held too few distinct points for degree {degree}, so the "
        "fit there is simpler": thin,
    }
    advice = f"Use {units.argument(better)} or more" if better else "Use a lower degree"
    warn(
        f"With {units.argument(size)}, "
        f"{', and '.join(text for text, number in faults.items() if number)}."
        + (f" {advice}." if better or degree else ""),
        ThinWindowWarning,
    )


def _bandwidth(design: Design, problem: Problem) -> float:
    names, settings = design.predictors.names, problem.settings
    if isinstance(settings.size, Mapping):
        return float(widths(design, settings, np.ones(1, bool))[0]) if len(names) == 1 else 1.0
    if len(names) == 1 and settings.metric not in ("rank", "mahalanobis"):
        return width(design, 0, settings.size)
    if not is_number(settings.size):
        raise LoessError(
            f"bandwidth={settings.size!r} must be a number here, since the distance has no unit. "
            "For widths in the predictors' own units, give a mapping such as "
            f"{{{names[0]!r}: ...}} with the euclidean metric."
        )
    return float(settings.size)
