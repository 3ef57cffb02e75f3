"""The distance: where each row lies, and how far apart two rows are.

Every metric is a Minkowski norm after a change of coordinates, so the rest of the engine knows
only three norms.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from loesskit.arrays import Floats, Index, Ints
from loesskit.errors import LoessError

NORMS = {
    "euclidean": 2.0,
    "manhattan": 1.0,
    "chebyshev": np.inf,
    "mahalanobis": 2.0,
    "rank": 2.0,
    "correlation": 2.0,
}


@dataclass(frozen=True)
class Points:
    """Points in two sets of coordinates: the polynomial's and the distance's.

    `on_sites` says that each of them is a point of the data.
    """

    values: Floats
    position: Floats
    on_sites: bool = False

    def __len__(self) -> int:
        return self.values.shape[1]

    def __getitem__(self, which: Index) -> Points:
        values = select(self.values, which)
        same = self.position is self.values
        return Points(values, values if same else select(self.position, which), self.on_sites)


def select(array: np.ndarray, which: Index) -> np.ndarray:
    """Entries along the last axis, contiguous as the compiled loops need them."""
    if isinstance(which, slice):
        return np.ascontiguousarray(array[..., which])
    return array.take(which, axis=-1)


@dataclass(frozen=True)
class Fold:
    """Wraps a line onto a cycle, from 0 to `period`, after `unfolded` has put it on that scale.

    Phases that differ by no more than `rounding` are the same.
    """

    period: float
    unfolded: Callable[[Floats], Floats]
    rounding: float

    @classmethod
    def of(cls, x: Floats, period: float, unfolded: Callable[[Floats], Floats]) -> Fold:
        largest = np.abs([x, unfolded(x)]).max()
        return cls(period, unfolded, max(8 * float(np.spacing(largest)), 1e-11 * period))

    def __call__(self, x: Floats) -> Floats:
        phases = self.unfolded(x) % self.period
        return np.where(phases >= self.period - self.rounding, 0.0, phases)

    @property
    def radius(self) -> float:
        """That of the circle whose length is the period."""
        return self.period / (2 * np.pi)


# The predictors of a surface that are cycles, each with its fold.
Cycles = tuple[tuple[int, Fold], ...]


def on_circles(x: Floats, cycles: Cycles) -> Floats:
    """The predictors, with each cycle's cosine in its place and its sine after them all."""
    lifted = np.concatenate([x, x[: len(cycles)]]) if cycles else x
    for sine, (cosine, fold) in enumerate(cycles, len(x)):
        # Rounded, so that the same phase in another turn is the same point.
        angle = np.round(fold(x[cosine]) / fold.period, 11) * 2 * np.pi
        lifted[[cosine, sine]] = fold.radius * np.array([np.cos(angle), np.sin(angle)])
    return lifted


@dataclass(frozen=True)
class Space:
    """The map from predictors to `Points`, and the norm between them.

    values = (x − origin) / divisor, and position = embed(values). One unit of the user's
    bandwidth is `bandwidth_unit` in position. With `squared`, the user's distance is the square
    of the norm. A line with a `fold` is a cycle, whose values are phases. On a surface the
    `cycles` are circles, with two coordinates each. `scales` are those that a search chose.
    A line's `breaks` cut it into sides that are infinitely far apart. Each begins a side.
    """

    origin: Floats
    divisor: Floats
    multipliers: Floats
    embed: Callable[[Floats], Floats] | None = None
    norm: float = 2.0
    bandwidth_unit: float = 1.0
    squared: bool = False
    fold: Fold | None = None
    cycles: Cycles = ()
    scales: Floats | None = None
    breaks: tuple[float, ...] = ()

    @property
    def predictors(self) -> int:
        return len(self.origin) - len(self.cycles)

    @property
    def circles(self) -> tuple[tuple[int, int], ...]:
        """Each cycle's two coordinates."""
        return tuple((j, k) for k, (j, _) in enumerate(self.cycles, self.predictors))

    @property
    def owners(self) -> list[int]:
        """The predictor of each coordinate."""
        return [*range(self.predictors), *(j for j, _ in self.cycles)]

    def stretched(self, scales: Floats) -> Space:
        """The Euclidean space in which each predictor counts so much in the distance."""
        embed = partial(_weigh, slice(None), scales[self.owners, None])
        return replace(self, embed=embed, scales=scales)

    @property
    def period(self) -> float | None:
        return self.fold.period if self.fold else None

    @property
    def is_line(self) -> bool:
        """Whether there is one predictor and the distance is its own difference."""
        return len(self.origin) == 1 and self.embed is None

    def values(self, x: Floats) -> Floats:
        if self.fold:
            return self.fold(x)
        if self.is_line:
            return x
        return (on_circles(x, self.cycles) - self.origin[:, None]) / self.divisor[:, None]

    def points(self, values: Floats, on_sites: bool = False) -> Points:
        values = np.ascontiguousarray(values)
        position = values if self.embed is None else np.ascontiguousarray(self.embed(values))
        return Points(values, position, on_sites)

    def locate(self, x: Floats) -> Points:
        return self.points(self.values(x))

    def side(self, z: Floats) -> Ints:
        return np.searchsorted(self.breaks, z, "right")

    def by_side(self, at: Points) -> Iterator[tuple[int, Ints]]:
        """Each side that holds some of the points, and which they are."""
        sides = self.side(at.values[0])
        held = np.flatnonzero(np.bincount(sides)).tolist()
        return ((k, np.flatnonzero(sides == k)) for k in held)

    def offsets(self, a: Floats, b: Floats) -> Floats:
        """a − b, which on a cycle goes the shorter way round."""
        steps = a - b
        if period := self.period:
            steps -= period * np.round(steps / period)
        return steps

    def distance(self, a: Floats, b: Floats) -> Floats:
        """The norm of a − b over the first axis; the other axes broadcast."""
        return self.root(self.powered_distance(a, b), len(a))

    def powered_distance(self, a: Floats, b: Floats) -> Floats:
        """The distance before `root`: in the same order, but quicker to find."""
        size = np.square if self.norm == 2 and len(a) > 1 else np.abs
        combine = np.maximum if self.norm == np.inf else np.add
        total = self.offsets(a[0], b[0])
        size(total, out=total)
        for first, second in zip(a[1:], b[1:]):
            step = first - second
            combine(total, size(step, out=step), out=total)
        if self.breaks:
            total[self.side(a[0]) != self.side(b[0])] = np.inf
        return total

    def root(self, powered: Floats, coordinates: int) -> Floats:
        """The distances, from `powered_distance` in so many coordinates, which it overwrites."""
        return np.sqrt(powered, out=powered) if self.norm == 2 and coordinates > 1 else powered

    def to_radius(self, bandwidth: float) -> float:
        return (bandwidth**0.5 if self.squared else bandwidth) * self.bandwidth_unit

    def to_bandwidth(self, radius: float) -> float:
        return (radius / self.bandwidth_unit) ** (2 if self.squared else 1)


def trimmed_deviation(x: Floats) -> float:
    """R's scale for a predictor: the deviation without the top and bottom tenths.

    Where that is zero or mere rounding, as for a predictor that is nearly all one value, it is
    the ordinary one.
    """
    trim = -(-len(x) // 10)
    kept = np.sort(x)[trim:-trim]
    whole = float(np.std(x, ddof=1))
    trimmed = float(np.std(kept - kept[0], ddof=1)) if len(kept) > 1 else 0.0
    resolved = trimmed > 0 and trimmed > 4 * np.spacing(abs(kept[0]))
    return trimmed if resolved else whole


def make_space(
    x: Floats, metric: str, scales: Floats | None, multipliers: Floats, cov: Floats | None = None
) -> Space:
    """The space of the data `x`.

    Predictor j is divided by `scales[j]` (None: left in its units) and then counts
    `multipliers[j]` times in the distance.
    """
    if len(x) == 1 and metric != "rank":
        if metric == "mahalanobis":
            scales = 1 / _whitening(np.var(x, ddof=1) if cov is None else cov)[0]
        unit = (1.0 if scales is None else scales[0]) / multipliers[0]
        return Space(np.zeros(1), np.ones(1), multipliers, bandwidth_unit=float(unit))

    low, spread = x.min(axis=1), np.ptp(x, axis=1)
    # Subtracting a large offset is exact and saves digits; a small one would only blur ties.
    origin = np.where(np.abs(low) > 1024 * spread, low, 0.0)
    if metric in ("mahalanobis", "rank"):
        scales = spread
    # A power of two brings raw units near 1 without rounding.
    unit = 1.0 if scales is not None else float(2.0 ** -np.round(np.log2(spread.max())))
    divisor = np.full(len(x), 1 / unit) if scales is None else scales
    values = (x - origin[:, None]) / divisor[:, None]

    used = np.flatnonzero(multipliers)
    weights = multipliers[used, None] / multipliers.max()
    unit /= multipliers.max()
    embed: Callable[[Floats], Floats] | None = partial(_weigh, used, weights)
    if metric == "mahalanobis":
        cov = np.cov(values) if cov is None else cov / np.outer(divisor, divisor)
        embed = partial(_whiten, used, _whitening(cov[np.ix_(used, used)]) * weights.T)
    elif metric == "rank":
        embed = partial(_rank, used, weights, [_mid_ranks(values[j]) for j in used])
    elif metric == "correlation":
        embed, unit = partial(_profile, used, weights, (origin / divisor)[:, None]), 2**0.5
    elif np.all(multipliers == multipliers[0]):
        embed = None
    return Space(origin, divisor, multipliers, embed, NORMS[metric], unit, metric == "correlation")


def _weigh(used: Index, weights: Floats, values: Floats) -> Floats:
    return values[used] * weights


def _whiten(used: Index, whitening: Floats, values: Floats) -> Floats:
    # Not BLAS, whose rounding depends on the batch: a row must lie at distance 0 from itself.
    return sum((w[:, None] * v for w, v in zip(whitening.T, values[used])), np.zeros((1, 1)))


def _whitening(cov: Floats | np.floating) -> Floats:
    cov = np.atleast_2d(cov)
    deviation = np.sqrt(np.maximum(np.diag(cov), np.finfo(float).tiny))
    eigenvalues, vectors = np.linalg.eigh(cov / deviation / deviation[:, None])
    if not eigenvalues[0] > 1e-12:
        raise LoessError(
            "The covariance matrix for metric='mahalanobis' is singular or not positive definite "
            f"(the least eigenvalue of its correlations is {eigenvalues[0]:.2g}). Leave out a "
            "collinear predictor, or give another matrix in metric_params={'cov': ...}."
        )
    return (vectors / np.sqrt(eigenvalues)).T / deviation


def _mid_ranks(values: Floats) -> tuple[Floats, Floats]:
    levels, counts = np.unique(values, return_counts=True)
    return levels, (np.cumsum(counts) - counts / 2) / len(values)


def _rank(
    used: Index, weights: Floats, tables: list[tuple[Floats, Floats]], values: Floats
) -> Floats:
    return np.array([np.interp(v, *table) for v, table in zip(values[used], tables)]) * weights


def _profile(used: Index, weights: Floats, origin: Floats, values: Floats) -> Floats:
    """Unit vectors with ‖a − b‖²/2 = 1 − r. A flat row is uncorrelated with all that vary."""
    rows = (values + origin)[used] * weights
    flat = np.ptp(rows, axis=0) == 0
    centred = np.vstack([(rows - sum(rows) / len(rows)) * ~flat, flat])
    return centred / np.sqrt(sum(centred**2))
