"""The neighbourhood: how wide each window is, and which rows it holds.

Every rule about ties and edges is here. The scans only measure distances, and add up the rows
with hole < distance ≤ reach.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import floor
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Index, Ints, Mask
from loesskit.engine.kernels import Kernel, bell, taper
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points, select
from loesskit.engine.terms import Terms

# Distances this close count as tied, so that rounding does not decide which rows are at the edge.
TIE = 1e-10
# Past this many standard deviations a row has 2e-22 of the nearest row's weight: below rounding.
GAUSSIAN_REACH = 10.0

RADIUS, REACH, HOLE, NEAREST, UNIT = range(5)

# A number for each of the points, of shape (points,).
ByPoint = Callable[[Points], Floats]


@dataclass(frozen=True)
class LocalModel:
    """A local regression: a kernel, a polynomial, and a window given by a count or a radius.

    A window by count reaches the `neighbors`-th nearest row, and is widened by `stretch`. A
    `radius` is one number, or a function that gives each point its own. The `held_out` nearest
    rows get no weight, for cross-validation. Between breaks, a count that came from a `span`
    is that share of the side's own rows.

    With a `tolerance` the polynomial gives way to a lower degree where it would be unstable, and
    `bend` is the share of its curvature that it may keep at each point: see `solve.give_way`.
    """

    kernel: Kernel
    terms: Terms
    neighbors: int | None = None
    stretch: float = 1.0
    radius: float | ByPoint | None = None
    held_out: int = 0
    tolerance: float | None = None
    bend: float | ByPoint = 1.0
    span: float | None = None

    def within(self, rows: int) -> LocalModel:
        """The model for a side of so many rows."""
        neighbors = self.neighbors if self.span is None else span_rows(self.span, rows)
        neighbors = None if neighbors is None else min(max(neighbors, 1), rows)
        return replace(self, neighbors=neighbors, held_out=min(self.held_out, rows))


def span_rows(span: float, rows: int) -> int:
    """R's rule. The small term makes 0.29 of 100 rows 29, though the product falls short."""
    return floor(rows * min(span, 1) + 1e-5)


@dataclass(frozen=True)
class Windows:
    """One window around each point of `at`.

    `limits` has five rows. RADIUS scales the kernel, and is infinite where rows share the weight
    equally; REACH and HOLE bound the distances that count; NEAREST is the least distance; UNIT
    scales the polynomial. A scan that has already found each window's sites lists them in
    `members`, or on a line their cuts.
    """

    at: Points
    limits: Floats
    members: Ints | None = None

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, which: Index) -> Windows:
        members = None if self.members is None else self.members[which]
        return Windows(self.at[which], select(self.limits, which), members)

    @property
    def shared(self) -> Mask:
        return np.isinf(self.limits[RADIUS])

    def weights(self, kernel: Kernel, distance: Floats, squared: bool) -> Floats:
        """The kernel weights at distances of shape (windows, rows)."""
        return kernel_weights(kernel, self.limits, distance, squared)


def holds(distance: Any, hole: Any, reach: Any) -> Any:
    """Whether a row at this distance is in the window. NumPy and the compiled loops share it."""
    return (distance > hole) & (distance <= reach)


def kernel_weights(kernel: Kernel, limits: Floats, distance: Floats, squared: bool) -> Floats:
    """The weights at distances of shape (windows, rows), in windows with those `limits`."""
    radius, reach, hole, nearest, _ = limits[:, :, None]
    u = np.minimum(distance, reach)
    u /= radius
    if squared:
        u *= u
    if kernel.compact:
        weights = taper(u, kernel.inner, kernel.outer)
    else:
        least = (nearest / radius) ** (2 if squared else 1)
        weights = np.exp(np.minimum(bell(u, least), 0))
    weights *= holds(distance, hole, reach)
    return weights


def at_points(setting: float | ByPoint | None, at: Points) -> Floats | float:
    """A setting's value at each point, or the one value that they share."""
    assert setting is not None
    return setting(at) if callable(setting) else setting


def make_windows(
    sites: Sites, model: LocalModel, at: Points, kth_distance: Callable[[int], Floats]
) -> Windows:
    """The windows at `at`, given the distance from each point to its k-th nearest row."""
    limits = np.empty((5, len(at)))
    radius, reach, hole, nearest, unit = limits
    nearest[:] = 0.0 if at.on_sites else kth_distance(1)
    hole[:] = kth_distance(model.held_out) * (1 + TIE) if model.held_out else -1.0
    root = 0.5 if sites.space.squared else 1.0
    if model.neighbors is None:
        radius[:] = at_points(model.radius, at)
    else:
        np.multiply(kth_distance(model.neighbors), model.stretch**root, out=radius)
    np.minimum(radius, sites.extent, out=unit)

    if model.kernel.compact:
        np.multiply(radius, 1 + TIE if model.kernel.flat else 1 - TIE, out=reach)
    else:
        if model.neighbors is not None:
            radius /= model.kernel.scales**root
        np.maximum(nearest, hole, out=nearest)
        # Far from the data only the nearest rows count, and their powers must not overflow.
        np.maximum(unit, nearest, out=unit)
        np.maximum(radius, 1e-50 * nearest, out=radius)
        np.hypot(nearest * (1 + TIE), GAUSSIAN_REACH * radius, out=reach)

    if model.neighbors is not None:
        # With radius zero, or with every row at the radius, those rows share the weight.
        shared = np.flatnonzero(nearest >= reach)
        if len(shared):
            reach[shared] = np.maximum(radius[shared], nearest[shared]) * (1 + TIE)
            radius[shared] = np.inf
            unit[unit == 0] = sites.extent
    return Windows(at, limits)


def typical_share(sites: Sites, model: LocalModel) -> float:
    """The share of the rows that a typical window holds: its span, or the like for a radius."""
    if model.radius is None:
        return (model.neighbors or 0) / sites.rows
    rows = sites.spread(np.arange(len(sites)))
    centres, others = (
        sites.points[rows[np.linspace(0, len(rows) - 1, min(len(rows), size)).astype(int)]]
        for size in (31, 4000)
    )
    distance = sites.space.distance(others.position[:, None], centres.position[:, :, None])
    radius = np.reshape(at_points(model.radius, centres), (-1, 1))
    reach = radius * model.kernel.scales
    return float(np.mean(distance <= reach))
