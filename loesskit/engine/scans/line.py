"""The compiled scan for one predictor, in time linear in the rows whatever the span.

Running sums are quickest, and serve the well-conditioned windows of a polynomial kernel. Proxy
points serve the rest, at full accuracy.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats, Ints
from loesskit.engine.compiled import line_windows, proxies
from loesskit.engine.compiled.row_sums import make_job
from loesskit.engine.compiled.running_sums import running_sums
from loesskit.engine.parallel import chunks
from loesskit.engine.scans.plain import Moments, Rows, Scan
from loesskit.engine.space import Points, select
from loesskit.engine.windows import NEAREST, RADIUS, UNIT, Windows

# Sites in a window below which its rows are simply added up.
NARROW = 96
# The same for proxy points, whose tree must first be built.
NARROW_FOR_PROXIES = 256


class LineScan(Scan):
    @cached_property
    def _x(self) -> Floats:
        return self.sites.points.values[0]

    def chunk_size(self, queries: int) -> int:
        # Each chunk sums its first window afresh, so their number must not grow with the rows.
        return max(queries // 24, min(16384, max(4096, (queries + 1) // 2)))

    def kth_distance(self, at: Points, k: int) -> Floats:
        return line_windows.kth_distance(self.sites.row_values[0], at.values[0], k)

    def shortcuts(self, windows: Windows) -> list[Callable[[Windows], Moments]]:
        return [self._running, self._by_proxy] if self._can_run(windows) else [self._by_proxy]

    def rows(self, windows: Windows) -> Iterator[tuple[slice, Rows]]:
        tree, cuts, widths = self._proxies(windows, self._kernel_degree(2))
        sizes = proxies.count_rows(tree, cuts, widths)
        for part in chunks(len(windows), self._batch_size(int(sizes.max()))):
            batch = windows[part]
            steps, columns = proxies.list_rows(
                tree, select(cuts, part), widths[part], batch.at.values[0], sizes[part].max()
            )
            kernel = self._weights(batch.limits, np.abs(steps))
            yield part, self._rows(batch.limits, steps[None], kernel, columns)

    def power_sums(self, windows: Windows, dual: Floats, powers: Sequence[int]) -> Floats:
        sums, rest = np.empty((len(powers), len(windows))), np.arange(len(windows))
        if list(powers) == [2] and self._can_run(windows):
            moments, noise = self._running(windows, power=2)
            table = self.model.terms.product_table
            sums[0] = sum(d * np.einsum("kq,kq->q", moments[k], dual) for d, k in zip(dual, table))
            rest = np.flatnonzero(~(sums[0] > 1e-5 * noise * np.abs(dual).sum(axis=0) ** 2))
        if len(rest):
            sums[:, rest] = self._sums(windows[rest], select(dual, rest), powers)
        return sums

    def _can_run(self, windows: Windows) -> bool:
        if not self.model.kernel.compact:
            return False
        if self.model.neighbors and self.sites.counts is None:
            return self.model.neighbors > NARROW
        cuts = self._cuts(windows[:: max(1, len(windows) // 16)])
        return bool((cuts[3] - cuts[0]).max() > NARROW)

    def _cuts(self, windows: Windows) -> Ints:
        return line_windows.cuts(self._x, windows.at.values[0], windows.limits)

    def _running(self, windows: Windows, power: int = 1) -> tuple[Floats, Floats]:
        terms = self.model.terms
        counts = np.array([len(terms.products)] + [len(terms)] * (len(self.columns) - 1))
        kernel = self.model.kernel.coefficients(power)
        z, cuts = windows.at.values[0], self._cuts(windows)
        return running_sums(self._x, self.columns, counts, kernel, z, windows.limits, cuts)

    def _by_proxy(self, windows: Windows) -> Moments:
        return self._sums(windows), None

    def _sums(
        self, windows: Windows, dual: Floats | None = None, powers: Sequence[int] = ()
    ) -> Floats:
        tree, cuts, widths = self._proxies(windows, self._kernel_degree(2 if powers else 1))
        job = make_job(self.model, len(self.columns), windows, dual, powers)
        proxies.add_windows(tree, cuts, widths, windows.at.values[0], job)
        return job.sums

    def _kernel_degree(self, power: int) -> int:
        kernel = self.model.kernel
        return kernel.inner * kernel.outer * power if kernel.compact else proxies.MOST_POINTS

    def _proxies(self, windows: Windows, kernel_degree: int) -> tuple[proxies.Tree, Ints, Floats]:
        """The tree for these windows, their cuts, and the widest node that each may use."""
        cuts = self._cuts(windows)
        widths = self.node_width * windows.limits[UNIT]
        if not self.model.kernel.compact:
            # The Gaussian falls faster the further a window's centre is from the data.
            radius, nearest = windows.limits[RADIUS], windows.limits[NEAREST]
            widths = np.minimum(widths, 3 * radius / np.maximum(1, nearest / radius))
            if windows.at.on_sites and not self.model.held_out:
                cuts[1:3] = cuts[0]  # It has no corner at its centre, so proxies may span that.
        if not self.node_width or (cuts[3] - cuts[0]).max() <= NARROW_FOR_PROXIES:
            return proxies.no_tree(self._x, self.columns), cuts, widths
        degree = kernel_degree + 2 * self.model.terms.degree
        low_degree = degree < proxies.FEWEST_POINTS and self.node_width == np.inf
        return (self._small_tree if low_degree else self._large_tree), cuts, widths

    @cached_property
    def _small_tree(self) -> proxies.Tree:
        return proxies.make_tree(self._x, self.columns, proxies.FEWEST_POINTS)

    @cached_property
    def _large_tree(self) -> proxies.Tree:
        return proxies.make_tree(self._x, self.columns, proxies.MOST_POINTS)
