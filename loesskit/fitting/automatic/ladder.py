"""Ladders: the windows that the automatic search compares, from a straight line to the narrowest.

A *position* on a ladder is a rung's number, and may lie between two rungs.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.windows import GAUSSIAN_RADIUS, LocalModel
from loesskit.fitting.automatic.profile import Profile, blurred, bridged
from loesskit.linear.binning import Binning

# The widest rungs' shares of the rows and their bends: a line first, and then ever more curvature.
WIDEST = ((8.0, 0.0), (2.6, 0.3), (1.8, 0.65), (1.35, 1.0))
# From there on, each rung holds this many times fewer rows than the last.
RATIO, SURFACE_RATIO = 1.3, 1.45
# The narrowest window holds so many bins for each local term.
BINS_PER_TERM = 2.6
# The fit that shows a curve's bias lies so many rungs further down.
REFERENCE_STEP = 3.0
# The radius goes as the density to minus this power: 1 would be a span, and 0 a bandwidth.
DENSITY_POWER = 0.6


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
        narrower = max(0, int(np.log(WIDEST[-1][0] / least) / np.log(self.ratio)))
        self.rungs = len(WIDEST) + narrower
        steps = np.arange(1, narrower + REFERENCE_STEP + 2)
        shares, bends = zip(*WIDEST)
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

    def reference(self, positions: Floats) -> LocalModel:
        """A narrower fit, which has little of this one's bias."""
        return self.model(positions + REFERENCE_STEP)

    @property
    def _tie_allowance(self) -> float:
        """Sites of many rows each are worth following more closely than single rows."""
        sites = self.binning.sites
        return min(2.0, (sites.rows / len(sites)) ** 0.3) if self.binning.is_finest else 1.0


class LineLadder(Ladder):
    """Windows along one predictor, whose radius is a smooth function between span and bandwidth."""

    ratio = RATIO
    varies = True

    @cached_property
    def models(self) -> list[LocalModel]:
        rungs = zip(self.radii[: self.rungs] * self._kernel_scale, self.bends.tolist())
        return [replace(self.base, radius=Profile(self.x, h), bend=bend) for h, bend in rungs]

    @cached_property
    def x(self) -> Floats:
        return self.binning.sites.points.values[0]

    @cached_property
    def radii(self) -> Floats:
        """Each rung's radius at each bin, of shape (rungs, bins)."""
        x, counts = self.x - self.x[len(self.x) // 2], self.binning.sites.row_counts
        ranks = np.cumsum(counts) - counts / 2
        ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
        # Slide an interval that holds a rung's share of the rows, from either end.
        shares = np.minimum(self.shares, 1)[:, None]
        slide = np.linspace(0, 1, min(2 * len(x), 4000)) * (1 - shares)
        low, high = np.interp(slide, ranks, x), np.interp(slide + shares, ranks, x)
        nearest = np.array([np.interp(x, a, b) for a, b in zip((low + high) / 2, (high - low) / 2)])
        nearest = np.maximum(nearest, np.maximum(high[:, :1] - x, x - low[:, -1:]))
        logs = np.log(np.maximum(nearest, 1e-300) * np.maximum(self.shares, 1)[:, None])
        typical = logs @ (counts / counts.sum())
        radii = np.exp(DENSITY_POWER * logs + (1 - DENSITY_POWER) * typical[:, None])
        # The widest windows must hold all the data, however remote some of it is.
        radii[:3] = np.maximum(radii[:3], np.exp(logs[:3]) * [[1], [0.5], [0.2]])
        return _soft_maximum(radii, self.floor)

    @cached_property
    def floor(self) -> Floats:
        """A radius that holds a few bins more than the polynomial needs."""
        x = self.x
        wanted = min(len(x), len(self.base.terms) + (2 if self._tie_allowance < 1.5 else 1))
        firsts = np.clip(np.arange(len(x)) - np.arange(wanted)[:, None], 0, len(x) - wanted)
        return 1.1 * np.maximum(x - x[firsts], x[firsts + wanted - 1] - x).min(axis=0)

    def model(self, positions: Floats) -> LocalModel:
        positions = np.broadcast_to(np.minimum(positions, len(self.shares) - 1.001), len(self.x))
        rung, each = positions.astype(np.intp), np.arange(len(self.x))
        below, above = self.radii[rung, each], self.radii[rung + 1, each]
        radius = below * (above / below) ** (positions - rung)
        knots, radius = blurred(*bridged(self.binning, radius), Profile(self.x, self.floor))
        bend = Profile(self.x, np.interp(positions, np.arange(len(self.bends)), self.bends))
        profile = Profile(knots, radius * self._kernel_scale, growth=2 * self._kernel_scale)
        return replace(self.base, radius=profile, bend=1.0 if positions.min() >= 3 else bend)

    @property
    def _kernel_scale(self) -> float:
        return 1.0 if self.base.kernel.compact else 1 / GAUSSIAN_RADIUS


def _soft_maximum(first: Floats, second: Floats) -> Floats:
    larger = np.maximum(first, second)
    return larger * np.sqrt(np.sqrt(1 + np.square(np.square(np.minimum(first, second) / larger))))
