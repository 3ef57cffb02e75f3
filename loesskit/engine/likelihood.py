"""Local likelihood: a generalised linear model in every window.

The score is linear in each site's total weight and total response, so the scans' tiles, rows and
proxy points serve here as they do for least squares.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Index, Ints, Mask
from loesskit.engine.parallel import chunks
from loesskit.engine.scans import choose_scan, visit
from loesskit.engine.scans.anchors import MOST_GROWTH, Anchors
from loesskit.engine.scans.plain import CACHED_PAIRS, Scan, among
from loesskit.engine.scoring import LINK_LIMIT, OwnRows, SharedRows, maximise
from loesskit.engine.smoother import EMPTY, MOST_SUMS, Smoother, derivative_factor, window_status
from loesskit.engine.solve import Basis, Factors
from loesskit.engine.space import Points, select
from loesskit.engine.terms import Term
from loesskit.engine.windows import Windows, typical_share

__all__ = ["LINK_LIMIT", "LocalLikelihood"]

# Proxies a quarter of a radius wide follow a mean whose link varies by less than STEEP.
PROXY_WIDTH, STEEP = 0.25, 12.0
# Windows of fewer sites are no quicker by proxy.
PROXY_SITES = 2000
# A window with so few sites × terms is quicker by its own rows than in a tile.
FEW_NUMBERS = 200

# Some of a method's windows: their places, coefficients (windows, terms) and kept (terms, windows).
Solved = tuple[Ints, Floats, Mask]


@dataclass(frozen=True, eq=False)
class LocalLikelihood:
    """The windows of `smoother`, with a statsmodels `family` and each site's Σ w·y in `totals`."""

    smoother: Smoother
    totals: Floats
    family: Any

    def fit(self, at: Points, derivatives: Sequence[Term]) -> tuple[Floats, Ints]:
        """The linear predictor's derivatives, of shape (derivatives, points), and the status."""
        sites, model = self.smoother.sites, self.smoother.model
        columns = np.vstack([self.smoother.weights, self.totals])
        scan = choose_scan(sites, model, columns, len(at))
        scan.node_width = 0.0
        held = max(1, int(len(sites) * min(1, typical_share(sites, model))))
        # Each method leaves the windows that it cannot be trusted with to the next.
        methods = [partial(self._by_row, scan, np.inf)]
        if sites.space.is_line and held > PROXY_SITES:
            by_proxy = choose_scan(sites, model, columns, len(at))
            by_proxy.node_width = PROXY_WIDTH
            methods.insert(0, partial(self._by_row, by_proxy, STEEP))
        elif held * len(model.terms) > FEW_NUMBERS and held * model.terms.sums(0) < 4 * MOST_SUMS:
            # A tile should fit in the cache. Its windows should overlap, yet repay the overheads.
            centres = len(at) * held // len(sites)
            size = min(2 * CACHED_PAIRS // held, max(centres // 2, CACHED_PAIRS // 4 // held, 4))
            methods.insert(0, partial(self._by_tile, scan, size))
        values, status = np.empty((len(derivatives), len(at))), np.empty(len(at), np.int8)

        def work(which: Index, windows: Windows) -> None:
            coefficients = np.full((len(windows), len(model.terms)), np.nan)
            kept = np.empty((len(model.terms), len(windows)), dtype=bool)
            for method in methods:
                if len(left := np.flatnonzero(np.isnan(coefficients[:, 0]))):
                    for places, found, found_kept in method(windows[left]):
                        coefficients[left[places]], kept[:, left[places]] = found, found_kept
            status[which] = window_status(model, windows, kept)
            for row, term in zip(values, derivatives):
                factor = derivative_factor(term, windows)
                row[which] = coefficients[:, model.terms.position[term]] * factor

        # Small jobs stay whole, and large ones are cut finely enough for a progress bar.
        visit(scan, at, work, most=min(2048, max(64, 2**20 // held)))
        values[:, status == EMPTY] = np.nan
        return values, status

    def _by_row(self, scan: Scan, steep: float, windows: Windows) -> Iterator[Solved]:
        """The definition: Gram–Schmidt on each window's own rows."""
        terms = scan.model.terms
        for part, rows in scan.rows(windows):
            weight, total = rows.kernel * rows.columns
            mass = weight.sum(axis=1, keepdims=True)
            mass[mass == 0] = 1
            weight, total = weight / mass, total / mass
            basis = Basis(terms, terms.evaluate(rows.offsets), weight)
            scale = np.sqrt(basis.inverse_norm)
            design = OwnRows(basis.polynomials * scale * (rows.kernel > 0)[:, None])
            found = maximise(self.family, design, weight, total, steep)
            coefficients = (found[:, None] @ (scale * basis.expansion))[:, 0]
            yield np.arange(part.start, part.stop), coefficients, basis.kept

    def _by_tile(self, scan: Scan, size: int, windows: Windows) -> Iterator[Solved]:
        """The well-conditioned windows, `size` neighbours at a time about a shared anchor."""
        left = np.arange(len(windows))
        for shortcut in scan.shortcuts(windows) if windows.members is None else []:
            moments, noise = shortcut(windows[left])
            factors = Factors(scan.model.terms, moments, noise)
            if len(good := np.flatnonzero(factors.trusted & factors.kept[0])):
                basis = (factors.orthonormal() * np.sqrt(moments[0]))[:, :, good]
                for places, found in self._tiles(scan, size, windows[left[good]], basis):
                    yield left[good[places]], found, factors.kept[:, good[places]]
            if not len(left := left[~factors.trusted]):
                break

    def _tiles(
        self, scan: Scan, size: int, windows: Windows, basis: Floats
    ) -> Iterator[tuple[Ints, Floats]]:
        """Places and coefficients, given an orthonormal `basis` (polynomials, terms, windows)."""
        terms, parts = scan.model.terms, chunks(len(windows), size)
        anchors = Anchors.of_tiles(windows, parts)
        near = anchors.growth(terms.degree) < MOST_GROWTH
        about_anchors = anchors.polynomials(terms, basis).transpose(2, 0, 1)
        for part, run, kernel in scan.tiles(windows, parts):
            if not len(places := part.start + np.flatnonzero(near[part])):
                continue
            used = np.flatnonzero(kernel.any(axis=0))
            kernel, held = select(kernel[near[part]], used), among(run, used)
            steps = select(scan.sites.points.values, held) - anchors.values[:, part.start, None]
            (table,) = terms.products.evaluate(steps[:, None] / anchors.units[part.start])
            weights, totals = select(scan.columns, held)
            kernel /= (kernel @ weights)[:, None]
            design = SharedRows(terms, table, about_anchors[places])
            found = maximise(self.family, design, kernel * weights, kernel * totals)
            yield places, np.einsum("qp,ptq->qt", found, basis[:, :, places])
