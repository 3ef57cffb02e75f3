"""Ladders: the windows that the automatic search compares, from a straight line to the narrowest.

A *position* on a ladder is a rung's number, and may lie between two rungs.
"""

from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats
from loesskit.engine.bridges import BridgedModel
from loesskit.engine.scans import find_windows
from loesskit.engine.windows import RADIUS, LocalModel
from loesskit.fitting.automatic.profile import Profile, make_spline
from loesskit.linear.binning import Binning


class Ladder:
    """Single spans, which serve any distance. `base` has all the settings but the window.

    Each rung has its share of the rows, and its bend: the share of its curvature that it keeps.
    """

    # Whether each place may have a position of its own.
    varies = False

    def __init__(self, binning: Binning, base: LocalModel, most_edf: float) -> None:
        self.binning, self.base = binning, base
        ratio = tuning.RUNG_RATIO if self.varies else tuning.SURFACE_RUNG_RATIO
        # No window is wider than a cycle.
        most = 1 if binning.sites.space.period else np.inf
        widest = min(tuning.WIDEST_CURVED, most)
        # A window's edf is about its terms over its share.
        edf = min(most_edf, len(binning), float(self._worth.sum()) / tuning.BINS_PER_TERM)
        narrower = np.log(widest * edf / max(len(base.terms), 2)) / np.log(ratio)
        self.rungs = tuning.BENDING_RUNGS + 1 + max(0, int(narrower))
        steps = np.arange(self.rungs)
        self.shares = np.minimum(widest * ratio ** (tuning.BENDING_RUNGS - steps), most)
        self.bends = np.minimum(steps / tuning.BENDING_RUNGS, 1)

    @cached_property
    def models(self) -> list[LocalModel]:
        return [self.model(np.array([rung])) for rung in range(self.rungs)]

    @property
    def surcharge(self) -> Floats:
        """How many times its usual price a degree of freedom costs, by rung and by bin."""
        return np.ones((self.rungs, 1))

    def share(self, position: float) -> float:
        return float(np.exp(np.interp(position, range(self.rungs), np.log(self.shares))))

    def model(self, positions: Floats) -> LocalModel:
        """The window at a position for each bin, or at one position for all."""
        position, rows = float(positions.mean()), self.binning.sites.rows
        share, bend = self.share(position), np.interp(position, range(self.rungs), self.bends)
        # The rows tied at one point must not fill a window by themselves.
        heap = int(self.binning.sites.row_counts.max())
        neighbors = min(rows, max(round(share * rows), 2 * len(self.base.terms) + heap))
        return replace(
            self.base, neighbors=neighbors, stretch=round(max(1, share), 2) ** 0.5, bend=float(bend)
        )

    def radius(self, positions: Floats) -> Floats:
        """About how far that window reaches from each bin."""
        sites, model = self.binning.sites, replace(self.model(positions), stretch=1.0)
        radii = find_windows(sites, model, sites.points).limits[RADIUS] * model.kernel.scales
        return np.full(len(sites), min(np.median(radii), sites.extent))

    @cached_property
    def _worth(self) -> Floats:
        """How many bins each bin counts as: more than one if a few values have all the rows."""
        most = 1 + self.binning.is_finest * tuning.TIED_BINS / len(self.binning)
        return np.minimum(self.binning.sites.row_counts, most)


class LineLadder(Ladder):
    """Windows along one predictor, whose radius lies between a span's and a bandwidth.

    For counts, `information` is each bin's Fisher information.
    """

    varies = True

    def __init__(
        self, binning: Binning, base: LocalModel, most_edf: float, information: Floats | None
    ) -> None:
        super().__init__(binning, base, most_edf)
        self.information, self.x = information, binning.sites.points.values[0]

    @cached_property
    def models(self) -> list[LocalModel]:
        rungs = zip(self.radii / self.base.kernel.scales, self.bends.tolist())
        return [self._with(radius, bend) for radius, bend in rungs]

    @cached_property
    def radii(self) -> Floats:
        """Each rung's radius at each bin, of shape (rungs, bins)."""
        sites, shares = self.binning.sites, self.shares[:, None]
        of_span = self.holding(sites.row_counts, shares * sites.rows) * np.maximum(shares, 1)
        typical = np.exp(np.log(of_span + 1e-300) @ (sites.row_counts / sites.rows))
        # In a sparse tail the mean of the two would hold too few rows.
        in_tails = of_span * np.minimum(shares, 1) ** tuning.TAIL_POWER
        radii = np.maximum(np.sqrt(of_span) * np.sqrt(typical)[:, None], in_tails)
        return np.minimum(np.maximum(radii, self._floor), (sites.space.period or np.inf) / 2)

    @cached_property
    def surcharge(self) -> Floats:
        """Where rows crowd together, chance wiggles are many and too fine to be drawn."""
        if_even = np.minimum(self.shares, 1)[:, None] * self.binning.fine.extent / 2
        return (if_even / tuning.CROWDING / self.radii).clip(1, tuning.MOST_SURCHARGE)

    def holding(self, masses: Floats, amounts: Floats | float) -> Floats:
        """The radius around each bin that holds an amount of the bins' `masses`.

        For amounts of shape (rungs, 1) the result is (rungs, bins).
        """
        sites, total = self.binning.sites, masses.sum()
        x = sites.unrolled.points.values[0] - self.x[len(self.x) // 2]
        masses = sites.unroll(masses)
        passed = masses.cumsum() - masses / 2
        passed -= passed[0]
        # Slide an interval that holds the amount from one end of the data to the other.
        held = np.minimum(amounts / total, [[1]]) * min(passed[-1], total)
        slide = np.arange(2 * len(x)) * ((len(x) - 1) / (2 * len(x) - 1))
        slide = np.interp(slide, np.arange(len(x)), passed)
        slide = slide * (1 - held / passed[-1])
        low, high = np.interp(slide, passed, x), np.interp(slide + held, passed, x)
        radii = np.array([np.interp(x, a, b) for a, b in zip((low + high) / 2, (high - low) / 2)])
        radii = np.maximum(radii, np.maximum(high[:, :1] - x, x - low[:, -1:]))[:, sites.middle]
        return radii if np.ndim(amounts) else radii[0]

    def radius(self, positions: Floats) -> Floats:
        rung = np.minimum(positions.astype(np.intp), self.rungs - 2)
        below, above = self.radii[np.add.outer([0, 1], rung), np.arange(len(self.x))]
        return below * (above / below) ** np.minimum(positions - rung, 1)

    def at_bins(self, positions: Floats) -> LocalModel:
        """The local fits at these positions, without the spline that joins them."""
        bends = np.minimum(positions / tuning.BENDING_RUNGS, np.ones(len(self.x)))
        scale = self.radius(positions) / self.base.kernel.scales
        return self._with(scale, Profile(self.binning.sites, bends))

    def model(self, positions: Floats) -> LocalModel:
        spline = make_spline(self.binning, self.radius(positions))
        return BridgedModel(**vars(self.at_bins(positions)), spline=spline)

    @property
    def _floor(self) -> Floats:
        """The least radius: it holds enough distinct values for the polynomial, and events."""
        terms = max(len(self.base.terms), 2)
        needs = [(self._worth, tuning.BINS_PER_TERM * terms)]
        if self._worth.max() > 1:
            needs.append((np.ones(len(self.x)), terms + 1.0))
        if self.information is not None:
            needs.append((self.information, tuning.LEAST_INFORMATION))
        return reduce(np.maximum, (self.holding(*need) for need in needs))

    def _with(self, scale: Floats, bend: float | Profile) -> LocalModel:
        base, radius = self.base, Profile(self.binning.sites, scale)
        return LocalModel(
            base.kernel, base.terms, radius=radius, tolerance=base.tolerance, bend=bend
        )
