"""Ladders: the windows that the automatic search compares, from a straight line to the narrowest.

A *position* on a ladder is a rung's number, and may lie between two rungs.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.bridges import BridgedModel
from loesskit.engine.windows import GAUSSIAN_RADIUS, LocalModel
from loesskit.fitting.automatic.profile import Profile, make_spline
from loesskit.linear.binning import Binning

# The widest rungs' shares of the rows and their bends: a line first, and then ever more curvature.
WIDEST = ((8.0, 0.0), (2.6, 0.3), (1.8, 0.65), (1.35, 1.0))
# From there on, each rung holds this many times fewer rows than the last.
RATIO, SURFACE_RATIO = 1.3, 1.45
# The narrowest window holds so many bins for each local term.
BINS_PER_TERM = 2.6
LEAST_ROWS, LEAST_INFORMATION = 6, 3.0
# So many rungs lie below the narrowest that may be chosen, for the fits that show its bias.
SPARE_RUNGS = 4
# The radius goes as the density to minus this power: 1 would be a span, and 0 a bandwidth.
DENSITY_POWER = 0.6
# In a sparse tail a radius is still at least the span's, times the rung's share to this power.
TAIL_POWER = 0.35


class Ladder:
    """Single spans, which serve any distance. `base` has all the settings but the window."""

    ratio = SURFACE_RATIO
    # Whether each place may have a position of its own.
    varies = False

    def __init__(self, binning: Binning, base: LocalModel, most_edf: float) -> None:
        self.binning, self.base = binning, base
        terms = max(len(base.terms), 2)
        # A window's edf is about its terms over its share.
        least = max(terms / most_edf, BINS_PER_TERM * terms / len(binning) / self._tie_allowance)
        shares, bends = np.transpose(WIDEST)
        if binning.sites.space.period:  # No window is wider than the cycle.
            shares = np.minimum(shares, 1)
        narrower = max(0, int(np.log(shares[-1] / least) / np.log(self.ratio)))
        self.rungs = len(WIDEST) + narrower
        steps = np.arange(1, narrower + SPARE_RUNGS + 1)
        self.shares = np.concatenate([shares, shares[-1] / self.ratio**steps])
        self.bends = np.concatenate([bends, np.ones(len(steps))])

    @cached_property
    def models(self) -> list[LocalModel]:
        return [self.model(np.array([rung])) for rung in range(self.rungs)]

    def share(self, position: float) -> float:
        return float(np.exp(np.interp(position, np.arange(len(self.shares)), np.log(self.shares))))

    def model(self, positions: Floats) -> LocalModel:
        """The window at a position for each bin, or at one position for all."""
        position, rows = float(positions.mean()), self.binning.sites.rows
        share, bend = self.share(position), np.interp(position, range(len(self.bends)), self.bends)
        # Heaped rows count as many, and must not fill a window by themselves.
        heap = int(self.binning.sites.row_counts.max())
        neighbors = min(rows, max(round(share * rows), 2 * len(self.base.terms) + heap))
        return replace(
            self.base, neighbors=neighbors, stretch=round(max(1, share), 2) ** 0.5, bend=float(bend)
        )

    def at_bins(self, positions: Floats) -> LocalModel:
        """The same window, where it is needed only at the bins."""
        return self.model(positions)

    def radius(self, positions: Floats) -> Floats:
        """About how far that window reaches from each bin."""
        sites = self.binning.sites
        share = min(self.share(float(positions.mean())), 1)
        return np.full(len(sites), 0.4 * sites.extent * share ** (1 / len(sites.points.values)))

    @property
    def _tie_allowance(self) -> float:
        """Sites of many rows each are worth following more closely than single rows.

        That is all the more so on a cycle, which has no ends for a narrow window to swing at.
        """
        sites = self.binning.sites
        power = 0.65 if sites.space.period else 0.3
        return min(3.0, (sites.rows / len(sites)) ** power) if self.binning.is_finest else 1.0


class LineLadder(Ladder):
    """Windows along one predictor, whose radius is a smooth function between span and bandwidth."""

    ratio = RATIO
    varies = True

    def __init__(
        self, binning: Binning, base: LocalModel, most_edf: float, information: Floats | None
    ) -> None:
        super().__init__(binning, base, most_edf)
        self.information = information

    @cached_property
    def models(self) -> list[LocalModel]:
        rungs = zip(self.radii[: self.rungs], self.bends.tolist())
        return [replace(self.base, radius=self._profile(h), bend=bend) for h, bend in rungs]

    @cached_property
    def x(self) -> Floats:
        return self.binning.sites.points.values[0]

    @cached_property
    def radii(self) -> Floats:
        """Each rung's radius at each bin, of shape (rungs, bins)."""
        counts = self.binning.sites.row_counts
        nearest = self.holding(counts, self.shares[:, None] * counts.sum())
        logs = np.log(np.maximum(nearest, 1e-300) * np.maximum(self.shares, 1)[:, None])
        typical = logs @ (counts / counts.sum())
        radii = np.exp(DENSITY_POWER * logs + (1 - DENSITY_POWER) * typical[:, None])
        radii = np.maximum(
            radii, np.exp(logs) * np.minimum(0.9 * self.shares**TAIL_POWER, 1)[:, None]
        )
        return np.minimum(_soft_maximum(radii, self.floor), self._half_cycle)

    def holding(self, masses: Floats, amounts: Floats | float) -> Floats:
        """The radius around each bin that holds an amount of the bins' `masses`.

        For amounts of shape (rungs, 1) the result is (rungs, bins).
        """
        sites, total = self.binning.sites, masses.sum()
        x, masses = self._knots - self.x[len(self.x) // 2], sites.unroll(masses)
        passed = np.cumsum(masses) - masses / 2
        passed -= passed[0]
        # Slide an interval that holds the amount from one end of the data to the other.
        held = np.atleast_2d(np.minimum(amounts / total, 1) * min(passed[-1], total))
        slide = np.interp(np.linspace(0, len(x) - 1, 2 * len(x)), np.arange(len(x)), passed)
        slide = slide * (1 - held / passed[-1])
        low, high = np.interp(slide, passed, x), np.interp(slide + held, passed, x)
        radii = np.array([np.interp(x, a, b) for a, b in zip((low + high) / 2, (high - low) / 2)])
        radii = np.maximum(radii, np.maximum(high[:, :1] - x, x - low[:, -1:]))[:, sites.middle]
        return radii if np.ndim(amounts) else radii[0]

    @cached_property
    def floor(self) -> Floats:
        """A radius that holds a few bins more than the polynomial needs."""
        x = self._knots
        wanted = min(len(self.x), len(self.base.terms) + (2 if self._tie_allowance < 1.5 else 1))
        firsts = np.clip(np.arange(len(x)) - np.arange(wanted)[:, None], 0, len(x) - wanted)
        floor = (1.1 if self._tie_allowance < 2 else 0.9) * np.maximum(
            x - x[firsts], x[firsts + wanted - 1] - x
        ).min(axis=0)[self.binning.sites.middle]
        floor = np.maximum(floor, self.holding(self.binning.sites.row_counts, LEAST_ROWS))
        if self.information is None:
            return floor
        return np.maximum(floor, self.holding(self.information, LEAST_INFORMATION))

    def radius(self, positions: Floats) -> Floats:
        positions = np.minimum(positions, len(self.shares) - 1.001)
        rung, each = positions.astype(np.intp), np.arange(len(self.x))
        below, above = self.radii[rung, each], self.radii[rung + 1, each]
        return below * (above / below) ** (positions - rung)

    def at_bins(self, positions: Floats) -> LocalModel:
        radius = self._profile(self.radius(positions))
        if positions.min() >= len(WIDEST) - 1:
            return replace(self.base, radius=radius)
        bends = np.interp(positions, np.arange(len(self.bends)), self.bends)
        return replace(
            self.base,
            radius=radius,
            bend=Profile(self.binning.sites, bends + np.zeros(len(self.x))),
        )

    def model(self, positions: Floats) -> LocalModel:
        spline = make_spline(self.binning, self.radius(positions))
        return BridgedModel(**vars(self.at_bins(positions)), spline=spline)

    @cached_property
    def _knots(self) -> Floats:
        """The bins' places, which on a cycle go round three times."""
        return self.binning.sites.unrolled.points.values[0]

    def _profile(self, radius: Floats) -> Profile:
        return Profile(self.binning.sites, radius * self._kernel_scale)

    @property
    def _half_cycle(self) -> float:
        return (self.binning.sites.space.period or np.inf) / 2

    @property
    def _kernel_scale(self) -> float:
        return 1.0 if self.base.kernel.compact else 1 / GAUSSIAN_RADIUS


def _soft_maximum(first: Floats, second: Floats) -> Floats:
    larger = np.maximum(first, second)
    return larger * np.sqrt(np.sqrt(1 + np.square(np.square(np.minimum(first, second) / larger))))
