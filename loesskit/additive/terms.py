"""One smooth among several. Its window is that of a fit to its partial residuals."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from loesskit.additive.columns import EXACT_ROWS, Block
from loesskit.additive.shapes import MOST_EDF, Shapes
from loesskit.additive.waves import waves
from loesskit.arrays import Floats, Ints, finite
from loesskit.engine.bins import even_bins
from loesskit.engine.sites import Sites
from loesskit.families import Family
from loesskit.fitting import fit
from loesskit.fitting.automatic.search import first_binning
from loesskit.fitting.problem import Problem
from loesskit.fitting.sizes import Size
from loesskit.linear.binning import Binning
from loesskit.linear.sample import Sample

# On many rows, a smooth has at least so many cells for each predictor squared, and for each shape.
FEWEST_CELLS, CELLS_PER_SHAPE = 500, 12
BY_ROW = ("order", "y", "weights", "survey", "clusters", "discount", "strata")


class Wanted(NamedTuple):
    """What the caller says of a `Term`. Its factor is for each of the caller's rows."""

    name: str
    problem: Problem
    own: Problem
    size: Size | None
    factor: Floats | None


@dataclass(frozen=True)
class Partial(Family):
    """Least squares on partial residuals, whose noise is that of the `parent` family's `sample`."""

    parent: Family
    sample: Sample = field(repr=False)
    edf_limit: float

    @property
    def has_link(self) -> bool:  # type: ignore[override]
        return self.parent.has_link

    @property
    def has_own_scale(self) -> bool:  # type: ignore[override]
        return self.parent.has_own_scale

    def known_variance(self, sample: Sample, working: Sample, resid: Floats, edf: float) -> bool:
        return self.parent.known_variance(self.sample, working, resid, edf)

    def reliability(self, working: Sample) -> Floats | None:
        return self.parent.reliability(working)

    def most_edf(self, sample: Sample) -> float:
        return min(self.parent.most_edf(self.sample), self.edf_limit, MOST_EDF)


class Cells(NamedTuple):
    """The points at which a smooth's columns are tabulated; each row's cell; each cell's share."""

    sites: Sites
    of_rows: Ints
    shares: Floats


class Layout(NamedTuple):
    """A smooth's columns, each with a mean of zero: waves of these `orders`, and then `shapes`.

    `levels` are the means that were taken from the shapes, and `squares` is the mean of the
    columns' products.
    """

    block: Block
    orders: Floats
    shapes: Shapes | None
    levels: Floats
    squares: Floats


@dataclass(frozen=True, eq=False)
class Term:
    """A smooth's `problem` as if it stood alone, and the `size` of its window if that was given.

    The curve may be multiplied by a `factor` at each row. Then its `own` problem has only the rows
    where that is not zero.

    The model's rows are in the first smooth's order. `inward` takes them to this one's own rows,
    and `outward` takes them back, with any row at all where the factor is zero.
    """

    name: str
    problem: Problem
    own: Problem
    size: Size | None
    factor: Floats | None
    edf_limit: float
    inward: Ints
    outward: Ints

    def scaled(self, by_row: Floats) -> Floats:
        return by_row if self.factor is None else by_row * self.factor

    @property
    def is_straight(self) -> bool:
        """Whether the caller asked for a straight line, by a window that weighs all rows alike."""
        model = self.size and self.size.model(self.own)
        return bool(model and model.terms.degree == 1 and model.stretch > 100)

    def partial(self, resid: Floats, weights: Floats) -> Problem:
        """The problem of smoothing these partial residuals under these working weights."""
        own, y = self.own.sample, resid.take(self.inward)
        is_own = weights is self.problem.sample.weights
        weights = own.weights if is_own else weights.take(self.inward)
        if self.factor is not None:
            factor = self.factor[self.inward]
            y, weights = y / factor, weights * np.square(factor)
        sample = replace(own, y=y, weights=weights, centre=0, level=1)
        return replace(
            self.own, sample=sample, family=Partial(self.own.family, own, self.edf_limit)
        )

    def choose(self, resid: Floats, weights: Floats) -> Shapes:
        """Those of the window that the settings give for these partial residuals."""
        return Shapes(fit(self.partial(resid, weights), self.size))

    def local_mean(self, by_row: Floats, weights: Floats) -> Floats:
        """That along this smooth. Rows that it does not reach get the mean of all."""
        found = self._binning.local_mean(by_row[self.inward], weights[self.inward])[self.outward]
        if self.factor is None:
            return found
        return np.where(self.factor, found, np.average(by_row, weights=weights))

    def layout(self, shapes: Shapes | None = None) -> Layout:
        cells, table, orders = self._waves
        own: Floats = np.empty((len(table), 0))
        if shapes is not None:
            wanted = CELLS_PER_SHAPE * len(shapes.penalty)
            if len(cells.sites) < min(wanted, len(self.own.sample.sites)):
                cells, table, orders = self._waves_in(wanted)
            own = finite(shapes.each(cells.sites.points, ()))
        levels = cells.shares @ own
        table = np.hstack([table, own - levels])
        squares = table.T * cells.shares @ table
        return Layout(Block(cells.of_rows, table, self.factor), orders, shapes, levels, squares)

    @cached_property
    def _binning(self) -> Binning:
        return first_binning(self.own)

    @cached_property
    def _waves(self) -> tuple[Cells, Floats, Floats]:
        return self._waves_in(FEWEST_CELLS * len(self.problem.sample.sites.points.values) ** 2)

    def _waves_in(self, wanted: int) -> tuple[Cells, Floats, Floats]:
        sample = self.own.sample
        is_binned, weights = len(self.outward) > EXACT_ROWS, sample.weights
        binning = Binning.of(sample, even_bins(sample.sites, wanted) if is_binned else None)
        if self.factor is not None:
            weights = weights * np.square(self.factor[self.inward])
        sites, shares = binning.sites, binning.total(weights) / weights.sum()
        table, orders = waves(sites, self.edf_limit)
        of_rows = binning.of_rows.take(self.outward)
        return Cells(sites, of_rows, shares), table - shares @ table, orders


def restricted(problem: Problem, factor: Floats | None) -> Problem:
    """The problem on the rows whose factor, given for each of the caller's, is not zero."""
    if factor is None or factor.all():
        return problem
    sample, sites = problem.sample, problem.sample.sites
    kept = factor[sample.order] != 0
    counts = sites.total(kept.astype(np.intp)).astype(np.intp)
    points = sites.space.points(sites.points.values[:, counts > 0], on_sites=True)
    sites = Sites(sites.space, points, counts[counts > 0] if counts.max() > 1 else None)
    by_row = {name: getattr(sample, name) for name in BY_ROW}
    own: Any = {name: values[kept] for name, values in by_row.items() if values is not None}
    if "clusters" in own and len(np.unique(own["clusters"])) < 2:  # There are none to compare.
        own |= dict.fromkeys(["clusters", "strata", "stratum_sizes"])
    turns = None if problem.turns is None else problem.turns[kept]
    return replace(problem, sample=replace(sample, sites=sites, **own), turns=turns)


def positions(order: Ints, size: int = 0) -> Ints:
    """Where each of the caller's rows is in a sorted sample. A repeated row's copies are alike."""
    found = np.zeros(max(order.max() + 1, size), np.int32)  # Each smooth keeps two of these.
    found[order] = np.arange(len(order), dtype=np.int32)
    return found
