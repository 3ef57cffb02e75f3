"""Bias, as loadings on the unknown bends of the true curve.

The true curve is taken to be a sum of cusps with random heights, a few to each window. A smoother
misses a known part of each cusp, so its bias is linear in those heights. Their size at each place
is the one that makes the automatic curve's squared bias a certain share of its variance. That share
is larger where a narrower fit shows a feature that the curve would blunt.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, Ints, differences, finite, ramp, running_total
from loesskit.engine.bins import run_starts
from loesskit.engine.parallel import chunks
from loesskit.engine.sites import Sites
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.fitting.automatic import Pilot
from loesskit.inference.propagation import Estimator
from loesskit.linear.places import places

# Cusps, and the bins that measure their size, lie so many to a radius.
PER_RADIUS = 8
# Cusps that lie this many apart share a shock, with signs that keep them unrelated on average.
MOST_SHOCKS = 128
# Points are taken so many at a time.
POINTS_AT_ONCE = 1000


@dataclass(frozen=True, eq=False)
class Bias:
    """That of the automatic curve, the `pilot`, whose estimator is `own`: (points, shocks)."""

    pilot: Pilot
    own: Estimator

    def __call__(self, at: Points, derivative: Term = ()) -> Floats:
        return self._differenced(self._loadings, at, derivative)

    def of_other(self, other: Estimator, at: Points, derivative: Term = ()) -> Floats:
        """That of another window. The truth is the automatic curve, less that curve's own bias."""
        sources = self._truths.get(other)
        if sources is None:
            sources = self._truths[other] = self._truth(other.binning.sites.points)
        smoothed = (other.kernels(at, derivative) * other.smoother.weights) @ sources
        return smoothed - self._differenced(self._truth, at, derivative)

    @cached_property
    def _truths(self) -> dict[Estimator, Floats]:
        return {}

    def _truth(self, at: Points) -> Floats:
        return np.hstack([_curve(self.own, at), -self._loadings(at)])

    def _loadings(self, at: Points) -> Floats:
        parts = [self._some_loadings(at[part]) for part in chunks(len(at), POINTS_AT_ONCE)]
        if not self._rivals:
            return np.concatenate(parts)
        # Where the noise can be read in two ways, the truth may lie at either reading's curve.
        own = _curve(self.own, at)
        apart = [size * (own - _curve(rival, at)) for rival, size in self._rivals]
        return np.hstack([np.vstack(parts), *apart])

    @cached_property
    def _rivals(self) -> list[tuple[Estimator, float]]:
        return [
            (Estimator.chosen(choice), plausibility**0.5)
            for choice, plausibility, _ in self.pilot.rivals
        ]

    def _some_loadings(self, at: Points) -> Floats:
        probes, radius = self._probes
        apart = _apart(probes, at, radius)
        squares, log_variance, missed = _near_mean(self._measures[:3], apart, tuning.BIAS_POOLING)
        share = squares + self._unnoticed
        cusps, deviation = self._cusps(at), np.exp(log_variance / 2)
        loadings = self.own.kernels(at) @ self._totals - cusps
        if probes.space.breaks:
            missed += tuning.OWN_MISSED * (np.vecdot(loadings, loadings) - missed)
        # Until the last step, the loadings are shares of the most that the bias can be.
        most = np.hypot(self._range / 2, deviation)
        loadings *= (np.sqrt(share / missed) * deviation / most)[:, None]
        if (unseen := self._unseen(at, apart)).any():
            loadings -= cusps * (unseen / np.linalg.norm(cusps, axis=1))[:, None]
        loadings *= (most / np.sqrt(1 + np.vecdot(loadings, loadings)))[:, None]
        return loadings

    @cached_property
    def _unnoticed(self) -> float:
        """The share of bias from features that no fit shows. With more information, fewer hide."""
        problem, choice = self.pilot.problem, self.pilot.choice
        edf = np.array([choice.edf])
        # The richest curve that the rows or events could bear, given that they repeat each other.
        most_edf = problem.most_edf * float(edf[0] / choice.noise.effective_edf(edf)[0])
        return (tuning.LINK_BIAS if problem.family.has_link else tuning.BIAS) / most_edf**0.5

    @cached_property
    def _range(self) -> float:
        return float(self._measures[3].max() - self._measures[3].min())

    def _unseen(self, at: Points, apart: Floats) -> Floats:
        """What the curve may do far from the data, as a multiple of half its range.

        A gap in a line is bridged between known ends. So there the limit is what the curve has been
        seen to stray from a straight line, and that is reached only in a gap of some width.
        """
        probes, radius = self._probes
        if not probes.space.is_line:
            away = apart.min(axis=1)
            if len(far := np.flatnonzero(away > tuning.GAP_RADII)):
                # A bin's centre may be far from its outermost rows, which are data all the same.
                position = np.clip(at.position[:, far].T, -1e100, 1e100)
                nearest = self.own.binning.fine.tree.query(position)[0]
                away[far] = np.minimum(away[far], nearest / radius[apart[far].argmin(axis=1)])
            return np.square(np.clip(away / tuning.GAP_RADII - 1, 0, 1e6))
        beside, distances = _neighbours(probes, at)
        sides = np.minimum(distances, 1e20 * radius[beside]) / radius[beside]
        # Chance gaps between rows count for nothing, but a wide one does so from its very edge.
        is_wide = ramp(sides.sum(axis=0) / (8**0.5 * tuning.GAP_RADII) - 1)
        remote = is_wide * np.minimum(_remoteness(sides) / (2 * tuning.GAP_RADII), 1e4) ** 3
        if probes.space.period or not remote.any():
            return remote
        width = _remoteness(sides * radius[beside] / probes.extent)
        limit = self._strayed * width / np.hypot(width, tuning.WIDE_GAP)
        return remote * limit / (np.hypot(remote, limit) + 1e-300)

    @cached_property
    def _strayed(self) -> float:
        """How far the curve may be from a straight line, as a share of its range."""
        probes, heights = self._probes[0], self._measures[3]
        x = probes.points.values[0]
        x = (x - x.mean()) / probes.extent
        bent = heights - x * (x @ heights) / (x @ x + 1e-300)
        return float(np.hypot(np.ptp(bent) / (self._range + 1e-300), tuning.LEAST_STRAYED))

    @cached_property
    def _radius(self) -> Floats:
        """At each bin. A straight line's window is endless, but its bias is not."""
        choice, sites = self.pilot.choice, self.pilot.choice.binning.sites
        covered = np.full(len(sites), sites.extent)
        for part, own in sites.sides if sites.space.is_line else ():
            covered[part] = max(own.extent - differences(own.closed).max(), own.extent / 10)
        return np.minimum(choice.ladder.radius(choice.positions), tuning.WIDEST_CUSP * covered)

    @cached_property
    def _probed(self) -> np.ndarray:
        sites = self.own.binning.sites
        if not sites.space.is_line:
            return np.arange(0, len(sites), 1 + len(sites) // POINTS_AT_ONCE)
        x = sites.points.values[0]
        steps = differences(x) / np.minimum(self._radius[1:], self._radius[:-1])
        return run_starts(running_total(np.minimum(3 * PER_RADIUS * steps, 1)))

    @cached_property
    def _probes(self) -> tuple[Sites, Floats]:
        sites = self.own.binning.sites
        return Sites(sites.space, sites.points[self._probed]), self._radius[self._probed]

    @cached_property
    def _measures(self) -> Floats:
        """At each probe: the curve's squared bias, if a narrower fit were the truth, over its
        variance; the log of that variance; the square of what it misses of unit cusps; its value.
        """
        choice, own, at = self.pilot.choice, self.own, self._probes[0].points
        ladder = choice.fits.tangents[0]
        rungs = np.minimum(choice.positions + tuning.BIAS_RUNGS, len(ladder) - 1)
        nearness = np.maximum(1 - np.abs(np.arange(len(ladder))[:, None] - rungs), 0)
        narrower, found = (nearness * ladder).sum(axis=0), np.empty((4, len(at)))
        for part in chunks(len(at), POINTS_AT_ONCE):
            kernels = own.kernels(at[part])
            noise = own.propagation(kernels)[0]
            variance = np.vecdot(noise, noise) + 1e-300
            blunted = kernels @ (own.smoother.weights * narrower) - narrower[self._probed[part]]
            missed = kernels @ self._totals - self._at_bins[self._probed[part]]
            with np.errstate(over="ignore"):
                found[:3, part] = (
                    np.minimum(blunted**2 / variance, 1e6),
                    np.log(variance),
                    np.vecdot(missed, missed),
                )
            found[3, part] = kernels @ own.totals
        # A fit through a remote row misses nothing there, which says little of the cusps' size.
        found[2] = np.maximum(found[2], tuning.LEAST_MISSED)
        return found

    @cached_property
    def _centres(self) -> tuple[Sites, Floats, Floats]:
        """Where the cusps are, how wide they are, and the sign of each."""
        sites = self.own.binning.sites
        if sites.space.is_line:
            # None lies between a break and the data beside it, as none lies beyond the ends.
            each = [places(own, self._radius[part], PER_RADIUS) for part, own in sites.sides]
            z, radius = np.hstack(each)
            points = sites.space.points(z[None])
        else:
            some = slice(None, None, -(-len(sites) // MOST_SHOCKS))
            points, radius = sites.points[some], self._radius[some]
        return Sites(sites.space, points), radius, _signs(len(radius))

    def _cusps(self, at: Points) -> Floats:
        centres, radius, signs = self._centres
        apart = np.minimum(_apart(centres, at, radius), 100 * tuning.CUSP_RADII)
        cusps = np.exp(np.sqrt(apart * apart + tuning.CUSP_TIP**2) * (-1 / tuning.CUSP_RADII))
        cusps *= signs
        if len(radius) <= MOST_SHOCKS:
            return cusps
        whole = np.pad(cusps, [(0, 0), (0, -len(radius) % MOST_SHOCKS)])
        return whole.reshape(len(at), -1, MOST_SHOCKS).sum(axis=1)

    @cached_property
    def _at_bins(self) -> Floats:
        points = self.own.binning.sites.points
        parts = chunks(len(points), POINTS_AT_ONCE)
        return np.concatenate([self._cusps(points[part]) for part in parts])

    @cached_property
    def _totals(self) -> Floats:
        """Each bin's total of each cusp."""
        return self._at_bins * self.own.smoother.weights[:, None]

    def _differenced(self, of: Callable[[Points], Floats], at: Points, derivative: Term) -> Floats:
        """A function's values, or their central differences over a small part of the window."""
        if not derivative:
            return of(at)
        sites, (axis, *rest) = self.own.binning.sites, derivative
        radius = _near_mean(self._probes[1], _apart(self._probes[0], at, self._probes[1]), 1)
        steps = np.zeros_like(at.values)
        steps[axis] = tuning.CUSP_TIP * radius / sites.extent * np.ptp(sites.bounds[:, axis])
        lower = partial(self._differenced, of, derivative=tuple(rest))
        ahead, behind = (at.values + steps, at.values - steps)
        if period := sites.space.period:
            ahead, behind = ahead % period, behind % period
        if breaks := sites.space.breaks:
            side, edges = sites.space.side(at.values), np.r_[-np.inf, breaks, np.inf]
            behind = np.maximum(behind, edges[side])
            ahead = np.minimum(ahead, np.nextafter(edges[side + 1], -np.inf))
            steps = (ahead - behind) / 2
        change = lower(sites.space.points(ahead)) - lower(sites.space.points(behind))
        return change / (2 * steps[axis, :, None])


def _curve(estimator: Estimator, at: Points) -> Floats:
    """Its values, as a column."""
    return finite(estimator.smoother.smooth(estimator.totals[None], at).values.T)


def _apart(sites: Sites, at: Points, radius: Floats) -> Floats:
    """The distance of each point from each site, in that site's radius."""
    with np.errstate(over="ignore"):
        distance = sites.space.distance(sites.points.position[:, None], at.position[:, :, None])
        distance *= 1 / radius
        return np.minimum(distance, 1e20, out=distance)


def _neighbours(sites: Sites, at: Points) -> tuple[Ints, Floats]:
    """On a line, the sites before and after each point, and how far they are: both (2, points)."""
    x, z = sites.unrolled.points.values[0], at.values[0]
    places = x.searchsorted(z) - np.array([[1], [0]])
    beside = places % len(sites)
    found = x.take(places, mode="clip")
    is_absent = (places < 0) | (places == len(x)) | (sites.space.side(found) != sites.space.side(z))
    return beside, np.where(is_absent, np.inf, np.abs(found - z))


def _remoteness(sides: Floats) -> Floats:
    """The distance from the data in a gap of a line. Both sides count, so it has no corner."""
    return sides[0] * (sides[1] / (np.hypot(*sides) + 1e-300))


def _near_mean(by_site: Floats, apart: Floats, width: float) -> Floats:
    """The sites' mean near each point. Long tails make the weights change slowly in a gap."""
    closeness = np.reciprocal(apart * apart + width**2)
    weights = closeness * closeness * closeness
    return by_site @ weights.T / weights.sum(axis=1)


@lru_cache(maxsize=256)
def _signs(count: int) -> Floats:
    return np.random.default_rng(0).choice(np.array([-1.0, 1.0]), count)
