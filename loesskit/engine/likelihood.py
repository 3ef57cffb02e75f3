"""Local likelihood: a generalised linear model in every window, by Fisher scoring.

The score is linear in each site's total weight and total response, so the scans' rows and proxy
points serve here as they do for least squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Index, Ints, Mask
from loesskit.engine.scans import choose_scan, visit
from loesskit.engine.scans.plain import Rows, Scan
from loesskit.engine.smoother import EMPTY, Smoother, derivative_factor, window_status
from loesskit.engine.solve import Basis
from loesskit.engine.space import Points
from loesskit.engine.terms import Term
from loesskit.engine.windows import Windows

# The linear predictor is held within this, so that means stay strictly in range.
LINK_LIMIT = 30.0
MOST_STEPS = 100
# A step that moves the linear predictor less than this, in root mean square, is the last.
TOLERANCE = 1e-6
# Proxies a quarter of a radius wide follow a mean whose link varies by less than STEEP.
PROXY_WIDTH, STEEP = 0.25, 12.0
# Windows of fewer rows are no quicker by proxy.
PROXY_ROWS = 2000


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
        by_proxy, by_row = (choose_scan(sites, model, columns, len(at)) for _ in range(2))
        wide = sites.space.is_line and min(len(sites), model.neighbors or len(sites)) > PROXY_ROWS
        by_proxy.node_width, by_row.node_width = PROXY_WIDTH, 0.0
        values, status = np.empty((len(derivatives), len(at))), np.empty(len(at), np.int8)

        def solve(scan: Scan, places: Ints, windows: Windows, steep: float) -> None:
            for part, rows in scan.rows(windows):
                coefficients, kept = self._maximise(rows, steep)
                status[places[part]] = window_status(model, windows[part], kept)
                for found, term in zip(values, derivatives):
                    factor = derivative_factor(term, windows[part])
                    found[places[part]] = coefficients[:, model.terms.position[term]] * factor

        def work(which: Index, windows: Windows) -> None:
            places = np.arange(len(at))[which]
            if wide:
                solve(by_proxy, places, windows, STEEP)
                again = np.flatnonzero(np.isnan(values[0, places]))
                places, windows = places[again], windows[again]
            if len(places):
                solve(by_row, places, windows, np.inf)

        visit(by_row, at, work, most=min(2048, max(64, (len(at) + 1) // 2)))
        values[:, status == EMPTY] = np.nan
        return values, status

    def _maximise(self, rows: Rows, steep: float) -> tuple[Floats, Mask]:
        """Each window's coefficients, NaN where it turned out `steep`; and the terms kept."""
        terms, link = self.smoother.model.terms, self.family.link
        weight, total = rows.kernel * rows.columns
        mass = weight.sum(axis=1, keepdims=True)
        mass[mass == 0] = 1
        weight, total = weight / mass, total / mass
        basis = Basis(terms, terms.evaluate(rows.offsets), weight)
        # In an orthonormal basis the information is well conditioned and steps are comparable.
        scale = np.sqrt(basis.inverse_norm)
        design = basis.polynomials * scale * (rows.kernel > 0)[:, None]
        found = np.zeros(design.shape[:2])
        found[:, 0] = np.clip(link(total.sum(axis=1)), -LINK_LIMIT, LINK_LIMIT)

        left = np.arange(len(found))
        step, promised = np.zeros_like(found), np.zeros(len(found))
        for _ in range(MOST_STEPS):
            linear = (found[left, None] @ design)[:, 0]
            score, information = self._derivatives(design, linear, weight, total)
            # Where the likelihood now falls steeply along the last step, take half of it back.
            overshot = np.einsum("qt,qt->q", score, step) < -0.5 * promised
            newton = np.linalg.solve(information, score[:, :, None])[:, :, 0]
            step = np.where(overshot[:, None], step / 2, newton)
            promised = np.where(overshot, promised / 2, np.einsum("qt,qt->q", score, newton))
            found[left] += np.where(overshot[:, None], -step, step)
            going = np.abs(step).max(axis=1) > TOLERANCE
            if steep < np.inf:
                abandoned = ~(np.ptp(np.where(weight != 0, linear, found[left, :1]), 1) < steep)
                found[left[abandoned]] = np.nan
                going &= ~abandoned
            if not going.any():
                break
            if not going.all():
                left, design, weight, total = (
                    left[going],
                    design[going],
                    weight[going],
                    total[going],
                )
                step, promised = step[going], promised[going]
        return ((found[:, None] * scale.transpose(0, 2, 1)) @ basis.expansion)[:, 0], basis.kept

    def _derivatives(
        self, design: Floats, linear: Floats, weight: Floats, total: Floats
    ) -> tuple[Floats, Floats]:
        """The score, and the information with a ridge that keeps dropped terms at zero."""
        mean = self.family.link.inverse(np.clip(linear, -LINK_LIMIT, LINK_LIMIT))
        slope = self.family.link.deriv(mean)
        factor = 1 / (slope * self.family.variance(mean))
        score = (design @ ((total - weight * mean) * factor)[:, :, None])[:, :, 0]
        information = (design * (weight * factor / slope)[:, None]) @ design.transpose(0, 2, 1)
        ridge = 1e-12 * np.abs(np.einsum("qtt->q", information)) + 1e-300
        return score, information + ridge[:, None, None] * np.eye(design.shape[1])
