"""An estimate: values, and their errors as loadings on independent shocks.

Errors add and scale as the values do. So a contrast, a slope, an adjusted mean and a difference
between groups are all sums of estimates, and every interval is read off in the same way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, Ints
from loesskit.engine.parallel import chunks
from loesskit.inference.multipliers import multiplier

# Loadings are formed for so many values at a time.
VALUES_AT_ONCE = 500
# Along a line, more values than this get their errors by interpolation between about so many.
MOST_PLACES = 5000


class Source(NamedTuple):
    """A fit's noise. It takes kernels to their loadings, and to their variances' df.

    Sources with `clusters`, which are the distinct ones, have their shocks in common.
    """

    propagate: Callable[[Any], tuple[Any, Floats]]
    clusters: Ints | None = None


class Part(NamedTuple):
    """What some values owe to one fit, with a row for each value.

    Each is its row of `kernels` times the fit's totals, whose noise is the `source`. Its `bias` is
    a row of loadings on the unknown bends of the true curve.
    """

    source: Source
    kernels: Any
    bias: Floats

    def times(self, factor: Floats) -> Part:
        return Part(self.source, self.kernels * factor[:, None], self.bias * factor[:, None])


class Errors(NamedTuple):
    """Each value's standard error, its degrees of freedom, and the root mean square of its bias."""

    se: Floats
    df: Floats
    bias: Floats

    def half_width(self, alpha: float, length: float = 0.0) -> Floats:
        """That of an interval, or of a band along a path of this `length`."""
        noise, bias = (multiplier(alpha, df, length) for df in (self.df, np.inf))
        return np.hypot(noise * self.se, bias * self.bias * (tuning.BIAS_PEAK if length else 1))


@dataclass(frozen=True, eq=False)
class Estimate:
    """`parts` gives the errors of some of the `values`. A value of NaN has none.

    Limits are measured from the `centres`. Those differ from the values where a curve was made
    monotone, or has run off to certainty. `exact` holds errors that are known without loadings.
    """

    values: Floats
    centres: Floats
    parts: Callable[[Ints], list[Part]]
    exact: Callable[[], Errors] | None = None

    def __add__(self, other: Estimate) -> Estimate:
        def parts(which: Ints) -> list[Part]:
            found = {id(part.source): part for part in self.parts(which)}
            for part in other.parts(which):
                if own := found.get(id(part.source)):
                    part = Part(part.source, own.kernels + part.kernels, own.bias + part.bias)
                found[id(part.source)] = part
            return list(found.values())

        return Estimate(self.values + other.values, self.centres + other.centres, parts)

    def __sub__(self, other: Estimate) -> Estimate:
        return self + other.times(-1.0)

    def times(self, factor: Floats | float) -> Estimate:
        return self.becoming(self.values * factor, self.centres * factor, factor)

    def becoming(self, values: Floats, centres: Floats, slope: Floats | float) -> Estimate:
        """A function of this estimate, with these values and this derivative."""
        slopes, exact = np.broadcast_to(slope, values.shape), self.exact

        def parts(which: Ints) -> list[Part]:
            return [part.times(slopes[which]) for part in self.parts(which)]

        def scaled() -> Errors:
            assert exact
            se, df, bias = exact()
            return Errors(se * np.abs(slopes), df, bias * np.abs(slopes))

        return Estimate(values, centres, parts, exact and scaled)

    def take(self, rows: Ints) -> Estimate:
        """Some of the values, which may be repeated."""

        def parts(which: Ints) -> list[Part]:
            distinct, back = np.unique(rows[which], return_inverse=True)
            return [Part(p.source, p.kernels[back], p.bias[back]) for p in self.parts(distinct)]

        return Estimate(self.values[rows], self.centres[rows], parts)

    def errors(self, places: Floats | None = None) -> Errors:
        """The errors of all the values, which may lie at `places` along a line."""
        if self.exact:
            return self.exact()
        found, known = np.full((3, len(self.values)), np.nan), np.flatnonzero(~self._absent)
        if places is not None and len(known) > MOST_PLACES:
            some = known[_spread_out(places[known])]
            for row, at_some in zip(found, self.take(some).errors()):
                row[known] = np.interp(places[known], places[some], at_some)
            return Errors(*found)
        for part in chunks(len(known), VALUES_AT_ONCE):
            found[:, known[part]] = _errors(self.parts(known[part]))
        return Errors(*found)

    def loadings(self, which: Ints | None = None, bias: float = 1.0) -> tuple[Floats, Floats]:
        """The errors of some values or all, with so much `bias`, (values, shocks); and their df."""
        parts = self.parts(np.arange(len(self.values)) if which is None else which)
        noises, df, size = _noises(parts)
        dense = [size * (own if isinstance(own, np.ndarray) else own.toarray()) for own in noises]
        return np.hstack([*dense, *(bias * part.bias for part in parts)]), df

    def draws(self, count: int, alpha: float) -> Floats:
        """Random versions of a few values, (count, values), which are the same at every call.

        They are normal, and spread so that about `alpha` of them leave the values' intervals.
        """
        loadings, df = self.loadings(bias=tuning.DRAWN_BIAS)
        size = np.abs(loadings).max() or 1.0
        variances, axes = np.linalg.eigh((loadings / size) @ (loadings / size).T)
        # The symmetric root does not depend on the order or the signs of the shocks.
        root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
        size *= multiplier(alpha, float(np.median(df))) / multiplier(alpha, np.inf)
        errors = np.random.default_rng(0).standard_normal((count // 2, len(root))) @ root * size
        return self.centres + np.vstack([errors, -errors])

    def best_step(self, steps: Estimate, times: Floats) -> Ints:
        """For each value, which of the same fit's `steps`, so many `times`, leaves least error."""
        moves, rows = steps.loadings()[0], np.arange(len(times))
        size = np.abs(moves).max() or 1.0
        moves = moves / size
        squares, found = _squares(moves), np.zeros_like(rows)
        for part in chunks(len(rows), VALUES_AT_ONCE):
            own, factor = self.loadings(rows[part])[0] / size, times[part, None]
            found[part] = (factor * (2 * own @ moves.T + factor * squares)).argmin(axis=1)
        return found

    def path_length(self) -> float:
        """For values at short steps along a line: the length of the path that their standardised
        errors trace on the unit sphere.
        """
        known, length = np.flatnonzero(~self._absent), 0.0
        for part in chunks(len(known), VALUES_AT_ONCE):
            rows = self.loadings(known[part.start : part.stop + 1])[0]
            sizes = _norms(rows)
            rows = rows[sizes > 0] / sizes[sizes > 0, None]
            cosines = np.abs(np.einsum("qs,qs->q", rows[1:], rows[:-1]))
            length += float(np.arccos(np.minimum(cosines, 1)).sum())
        return length

    @property
    def _absent(self) -> np.ndarray:
        return np.isnan(self.values)


def _errors(parts: Sequence[Part]) -> Errors:
    noises, df, size = _noises(parts)
    se = np.sqrt(sum(_squares(own) for own in noises)) * size
    return Errors(se, df, _norms(np.hstack([part.bias for part in parts])))


def _noises(parts: Sequence[Part]) -> tuple[list[Any], Floats, float]:
    """Independent blocks of loadings, in units of a size that keeps their squares finite."""
    size = max(float(abs(part.kernels).max()) for part in parts) or 1.0
    noises, each = zip(*(part.source.propagate(part.kernels / size) for part in parts))
    if len(parts) == 1:
        return list(noises), each[0], size
    clusters = [part.source.clusters for part in parts]
    df = welch(np.array(list(map(_squares, noises))), np.array(each), distinct_share(clusters))
    apart = [own for own, codes in zip(noises, clusters) if codes is None]
    if shared := [own for own, codes in zip(noises, clusters) if codes is not None]:
        width = max(own.shape[1] for own in shared)
        apart.append(sum(np.pad(own, [(0, 0), (0, width - own.shape[1])]) for own in shared))
    return apart, df, size


def _squares(loadings: Any) -> Floats:
    if isinstance(loadings, np.ndarray):
        return np.vecdot(loadings, loadings)
    return np.ravel((loadings * loadings).sum(axis=1))


def _norms(rows: Floats) -> Floats:
    size = np.abs(rows).max(axis=1, initial=1e-300)
    return np.sqrt(_squares(rows / size[:, None])) * size


def _spread_out(places: Floats) -> Ints:
    """Some of the places in order, half of them evenly spaced and half by rank."""
    order = np.argsort(places)
    ordered, steps = places[order], np.linspace(0, 1, MOST_PLACES // 4)
    even = np.searchsorted(ordered, ordered[0] + np.ptp(ordered) * steps)
    picked = np.concatenate([even, even - 1, (steps * (len(order) - 1)).astype(np.intp)])
    return order[np.unique(np.clip(picked, 0, len(order) - 1))]


def distinct_share(clusters: Sequence[Ints | None]) -> float:
    """The number of clusters over the sum of the groups' numbers: 1/2 for a paired design."""
    each = [np.unique(codes) for codes in clusters if codes is not None]
    return len(np.unique(np.concatenate(each))) / sum(map(len, each)) if each else 1.0


def welch(variances: Floats, df: Floats, distinct: float) -> Floats:
    """The degrees of freedom of a sum of variances, (parts, ...). A cluster counts only once."""
    total = variances.sum(axis=0)
    even = np.full(variances.shape, 1 / len(variances))
    shares = np.divide(variances, total, out=even, where=total > 0)
    apart = 1 / np.maximum(np.sum(np.square(shares) / df, axis=0), 1e-300)
    return np.minimum(apart, np.maximum(distinct * df.sum(axis=0), df.min(axis=0)))
