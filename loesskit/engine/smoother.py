"""The exact smoother: a weighted least-squares polynomial at every point asked for.

It is linear: the estimate at z is Σ g(z, site) × total, where a site's total is Σ w·y over its
rows and g is the *equivalent kernel*. A row's entry in the smoother matrix is w · g.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from loesskit.arrays import Floats, Index, Ints
from loesskit.engine.cycles import folded_norms, meets_itself, own_influence
from loesskit.engine.scans import choose_scan, prefers_kernels, visit
from loesskit.engine.scans.plain import Scan
from loesskit.engine.sites import Sites
from loesskit.engine.solve import Basis, Damping, give_way, solve_moments
from loesskit.engine.space import Points
from loesskit.engine.terms import Term, repeats
from loesskit.engine.windows import UNIT, LocalModel, Windows, at_points

# What became of a window: all is well; it dropped terms or its rows shared the weight; no data.
SOUND, THIN, EMPTY = range(3)
# The sums that one thread holds at a time, which bounds the memory for many responses.
MOST_SUMS = 2**23


@dataclass(frozen=True)
class Estimates:
    """`values` of shape (responses, points); each window's `status`; and g(z, z) at the sites."""

    values: Floats
    status: Ints
    influence: Floats | None = None


@dataclass(frozen=True)
class LocalFits:
    """Solved windows. For each derivative: its duals (terms, windows), its values (responses,
    windows). Both are in the units of `Points.values`.
    """

    windows: Windows
    duals: Floats
    values: Floats
    status: Ints


@dataclass
class _Memory:
    """What a costly pass over the sites found. A later pass gives the same answers, sooner."""

    windows: Windows | None = None
    # The estimate's duals, of shape (terms, sites), and the status.
    solved: tuple[Floats, Ints] | None = None
    # The last `local_fits` to one response, with its totals and the derivatives.
    fitted: tuple[LocalFits, Floats, Sequence[Term]] | None = None


@dataclass(frozen=True, eq=False)
class Smoother:
    """The local regression `model` on `sites` that carry total `weights`."""

    sites: Sites
    weights: Floats
    model: LocalModel
    _memory: _Memory = field(default_factory=_Memory, init=False, repr=False)

    @property
    def exact(self) -> Smoother:
        """The smoother that a surface stands for, which here is itself."""
        return self

    def on(self, sites: Sites, weights: Floats) -> Smoother:
        """The same model on other data. On the same sites, it keeps the windows found so far."""
        other = type(self)(sites, weights, self.model)
        if sites is self.sites:
            other._memory.windows = self._memory.windows
        return other

    def smooth(self, totals: Floats, at: Points | None = None, derivative: Term = ()) -> Estimates:
        """Estimate at `at`, or at the sites, from `totals` of shape (responses, sites)."""
        points = self.sites.points if at is None else at
        by_kernels = prefers_kernels(self.sites, self.model, len(totals))
        scan = self._scan(len(points), None if by_kernels else totals)
        values, status = np.empty((len(totals), len(points))), np.zeros(len(points), np.int8)
        influence = np.empty(len(points)) if at is None else None
        unrolled = self.sites.unroll(totals) if by_kernels else totals

        def work(which: Index, fits: LocalFits) -> None:
            found = fits.values[0]
            if fits.status.any():
                status[which] = fits.status
            if by_kernels:
                found = scan.smooth_by_kernels(fits.windows, fits.duals[0], unrolled)
                found[:, fits.status == EMPTY] = np.nan
            for row, part in zip(values, found):  # Quicker than scattering along a second axis.
                row[which] = part
            if influence is not None:
                influence[which] = own_influence(self.sites, self.model, fits.windows, fits.duals)

        self._solve_all(scan, points, derivative, work)
        return Estimates(values, status, influence)

    def influence(self, at: Points) -> Floats:
        """g(z, z) at some of the sites."""
        fits = self.local_fits(at, [()])
        return own_influence(self.sites, self.model, fits.windows, fits.duals)

    def variance(self, masses: Floats, at: Points | None = None) -> Floats:
        """The estimates' variance, if each site's total has the variance in `masses`."""
        return np.square(self.norms(masses[None], [2], at)[0])

    def norms(
        self,
        masses: Floats,
        powers: Sequence[int],
        at: Points | None = None,
        derivative: Term = (),
    ) -> Floats:
        """(Σ g(z, site)^power × mass)^(1/power), for each row of `masses` and its power, 2 or 4."""
        points = self.sites.points if at is None else at
        if meets_itself(self.sites, self.model):
            kernels = partial(Smoother.matrix, self, derivative=derivative)
            return folded_norms(self.sites, kernels, masses, powers, points)
        scan = self._scan(len(points))
        summing = choose_scan(self.sites, self.model, np.ascontiguousarray(masses), len(points))
        norms = np.empty((len(masses), len(points)))

        def work(which: Index, fits: LocalFits) -> None:
            windows = fits.windows
            # Powers are taken in window units, where they cannot overflow.
            factor = derivative_factor(derivative, windows) if derivative else 1.0
            sums = np.maximum(summing.power_sums(windows, fits.duals[0] / factor, powers), 0)
            sums[:, fits.status == EMPTY] = np.nan
            for norm, total, power in zip(norms, sums, powers):
                norm[which] = total ** (1 / power) * factor

        self._solve_all(scan, points, derivative, work)
        return norms

    def local_fits(
        self, at: Points, derivatives: Sequence[Term], totals: Floats | None = None
    ) -> LocalFits:
        """The solved windows themselves, for a moderate number of points."""
        if last := self._memory.fitted:
            is_same = last[0].windows.at is at and last[2] == derivatives
            if is_same and (totals is None or totals is last[1]):
                return last[0]
        scan = self._scan(len(at), totals)
        fits = self._blank(scan, Windows(at, np.empty((5, len(at)))), len(derivatives))

        def work(which: Index, windows: Windows) -> None:
            fits.windows.limits[:, which] = windows.limits
            _fill(fits, which, self.solve(scan, windows, derivatives))

        visit(scan, at, work)
        if totals is not None and len(totals) == 1:
            self._memory.fitted = fits, totals, derivatives
        return fits

    def matrix(self, at: Points, sources: Points, derivative: Term = ()) -> Floats:
        """g(z, source), of shape (points, sources)."""
        fits = self.local_fits(at, [derivative])
        return self.equivalent_kernels(fits.windows, fits.duals, sources)[0]

    def factors(self) -> tuple[Floats | None, Floats]:
        """A and B, where A B is the `matrix` between the sites. A is None if B is all of it."""
        return None, self.matrix(self.sites.points, self.sites.points)

    def equivalent_kernels(self, windows: Windows, duals: Floats, sources: Points) -> Floats:
        """g at `sources` for windows that are already solved: (derivatives, windows, sources)."""
        sites = Sites(self.sites.space, sources).unrolled
        scan = Scan(sites, self.model, np.empty((0, len(sites))))
        kernels = np.zeros((len(duals), len(windows), len(sites)))
        for part, held, found in scan.equivalent_kernels(windows, duals):
            kernels[:, part, held] = found
        if self.sites.space.period:
            return kernels.reshape(len(duals), len(windows), 3, len(sources)).sum(axis=2)
        return kernels

    def _solve_all(
        self, scan: Scan, at: Points, derivative: Term, work: Callable[[Index, LocalFits], None]
    ) -> None:
        """Call `work` on the solved windows at `at`, a chunk at a time, with their places."""
        most = MOST_SUMS // self.model.terms.sums(len(scan.columns) - 1)
        if not scan.costly or at is not self.sites.points or derivative:
            visit(scan, at, lambda which, w: work(which, self.solve(scan, w, [derivative])), most)
            return
        memory = self._memory
        recalled = memory.solved if len(scan.columns) == 1 else None
        limits = np.empty((5, len(at)))
        duals, status = recalled or (
            np.empty((len(self.model.terms), len(at))),
            np.empty(len(at), np.int8),
        )

        def recall_or_solve(which: Index, windows: Windows) -> None:
            limits[:, which] = windows.limits
            if recalled:
                no_values = np.empty((1, 0, len(windows)))
                fits = LocalFits(windows, duals[None][:, :, which], no_values, status[which])
            else:
                fits = self.solve(scan, windows, [()])
                duals[:, which], status[which] = fits.duals[0], fits.status
            work(which, fits)

        visit(scan, at, recall_or_solve, most, memory.windows)
        memory.windows, memory.solved = Windows(at, limits), memory.solved or (duals, status)

    def _scan(self, queries: int, totals: Floats | None = None) -> Scan:
        columns = (
            self.weights[None] if totals is None else np.concatenate([self.weights[None], totals])
        )
        return choose_scan(self.sites, self.model, np.ascontiguousarray(columns), queries)

    def _damping(self, windows: Windows, derivatives: Sequence[Term]) -> Damping | None:
        model = self.model
        if model.tolerance is None:
            return None
        bend, order = at_points(model.bend, windows.at), min(map(len, derivatives))
        return partial(give_way, model.terms, model.tolerance, bend, order)

    def _blank(self, scan: Scan, windows: Windows, derivatives: int) -> LocalFits:
        return LocalFits(
            windows,
            np.empty((derivatives, len(self.model.terms), len(windows))),
            np.empty((derivatives, len(scan.columns) - 1, len(windows))),
            np.empty(len(windows), np.int8),
        )

    def solve(self, scan: Scan, windows: Windows, derivatives: Sequence[Term]) -> LocalFits:
        """Solve each window by the quickest means that can be trusted for it."""
        terms = self.model.terms
        wanted = [terms.position[derivative] for derivative in derivatives]
        fits: LocalFits | None = None
        left, rest = np.arange(len(windows)), windows
        for shortcut in scan.shortcuts(windows):
            moments, noise = shortcut(rest)
            damping = self._damping(rest, derivatives)
            duals, kept, trusted = solve_moments(terms, moments, noise, wanted, damping)
            totals = moments[len(terms.products) :].reshape(-1, len(terms), len(rest))
            values = np.einsum("dtq,ctq->dcq", duals, totals)
            found = LocalFits(rest, duals, values, window_status(self.model, rest, kept))
            fits = found if fits is None else _fill(fits, left, found)
            if trusted.all():
                break
            doubtful = np.flatnonzero(~trusted)
            left, rest = left[doubtful], rest[doubtful]
        else:
            fits = fits or self._blank(scan, windows, len(wanted))
            for part, rows in scan.rows(rest):
                basis = Basis(terms, terms.evaluate(rows.offsets), rows.kernel * rows.columns[0])
                if damping := self._damping(rest[part], derivatives):
                    basis.damp(damping)
                which = left[part]
                fits.duals[:, :, which] = basis.duals(wanted)
                for k, column in enumerate(rows.columns[1:]):
                    fits.values[:, k, which] = basis.coefficients(rows.kernel * column).T[wanted]
                fits.status[which] = window_status(self.model, rest[part], basis.kept)

        for k, derivative in enumerate(derivatives):
            if derivative:
                factor = derivative_factor(derivative, windows)
                fits.duals[k] *= factor
                fits.values[k] *= factor
        if fits.status.any():
            fits.values[:, :, fits.status == EMPTY] = np.nan
        return fits


def derivative_factor(derivative: Term, windows: Windows) -> Floats:
    """From a coefficient in window units to the derivative that it estimates."""
    return repeats(derivative) / windows.limits[UNIT] ** len(derivative)


def window_status(model: LocalModel, windows: Windows, kept: np.ndarray) -> Ints:
    # A polynomial that is meant to give way has lost nothing when it drops a term.
    thin = ~kept.all(axis=0) if model.tolerance is None else np.zeros(len(windows), dtype=bool)
    if not model.kernel.flat:
        thin |= windows.shared
    status = np.asarray(thin).view(np.int8)
    status[~kept[0]] = EMPTY
    return status


def _fill(whole: LocalFits, which: Index, part: LocalFits) -> LocalFits:
    whole.duals[:, :, which], whole.values[:, :, which] = part.duals, part.values
    whole.status[which] = part.status
    return whole
