"""A grid over two predictors, and which part of it the data covers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loesskit.arrays import Floats, Mask
from loesskit.design.predictors import Query
from loesskit.report.plots import scales
from loesskit.report.plots.view import FitView

SIDE = 100
# The least gap between rows that counts as a hole, as a share of the axes; more if rows are few.
NEAR = 0.04


@dataclass(frozen=True)
class Mesh:
    """A grid that looks even on the first two axes, with any other variables at their medians.

    `numbers` has the shape (variables, side, side). `rows` are the data's places in the grid, from
    0 to 1, of shape (rows, 2).
    """

    view: FitView
    numbers: Floats
    rows: Floats

    @classmethod
    def over(cls, view: FitView, side: int = SIDE, margin: float = 0.0) -> "Mesh":
        steps, ticks, rows = np.linspace(-margin, 1 + margin, side), [], []
        for variable, values in zip(view.variables[:2], view.x):
            is_logged = view.is_logged(variable)
            shown = np.log(values) if is_logged else values
            even = shown.min() + steps * np.ptp(shown)
            ticks.append(np.exp(even) if is_logged else even)
            rows.append((shown - even[0]) / np.ptp(even))
        rest = [np.full((side, side), np.median(values)) for values in view.x[2:]]
        return cls(view, np.array([*np.meshgrid(*ticks), *rest]), np.transpose(rows))

    def query(self, wanted: Mask | None = None) -> Query:
        numbers = self.numbers.reshape(len(self.numbers), -1)
        return self.view.place(numbers if wanted is None else numbers[:, wanted.ravel()])

    @property
    def near_data(self) -> Mask:
        from scipy.ndimage import distance_transform_edt
        from scipy.spatial import KDTree

        rows = self.rows[:: -(-len(self.rows) // 50_000)]
        tree = KDTree(np.unique(rows, axis=0))
        gaps = tree.query(tree.data[:: -(-tree.n // 2000)], 2)[0][:, 1]
        reach = max(NEAR, 0.8 / tree.n**0.5, 1.5 * np.median(gaps))
        # Between the levels of a designed experiment the surface is interpolation too.
        levels = [np.unique(axis) for axis in rows.T]
        reach = max(reach, *(0.6 * np.median(np.diff(level)) for level in levels))
        steps = np.linspace(0, 1, self.numbers.shape[1])
        distance = tree.query(np.stack(np.meshgrid(steps, steps), axis=-1))[0]
        if (covered := distance <= 2 * reach).all():
            return covered
        # Growing the cloud and shrinking it again fills its small holes, but not its outline.
        return distance_transform_edt(covered, steps[1]) > 1.5 * reach

    def on(self, ax: Any) -> scales.Placement:
        """Name and scale both axes. The placement takes an array of shape (variables, ...)."""
        x, y = (scales.predictor_axis(self.view, ax, *axis) for axis in enumerate("xy"))
        return lambda numbers: (x(numbers[0]), y(numbers[1]))
