"""A grid over two predictors, and which part of it the data covers."""

import re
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
# The names of a map's two columns: in degrees, and then in lengths.
MAPS = [
    (r"(.*[_. ])?(lon|lng|long|longitude)", r"(.*[_. ])?(lat|latitude)"),
    (r"(.*[_. ])?(x|east|easting)", r"(.*[_. ])?(y|north|northing)"),
]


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
    def over(cls, view: FitView, side: int = SIDE, margin: float = 0.0) -> Mesh:
        steps, ticks, rows = np.linspace(-margin, 1 + margin, side), [], []
        for axis, (shown, restore) in enumerate(map(view.even, (0, 1))):
            ends = np.array(view.cycles[axis].ends) if axis in view.cycles else shown
            even = ends.min() + steps * np.ptp(ends)
            ticks.append(restore(even))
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

    @property
    def map_axes(self) -> str:
        """On a map, the axes that the two variables take: "xy" or "yx". Otherwise nothing."""
        for kinds in MAPS:
            names = (variable.name.lower() for variable in self.view.variables)
            axes = "".join(
                a for n in names for a, kind in zip("xy", kinds) if re.fullmatch(kind, n)
            )
            # Columns called x and y are no map if their ranges are unlike.
            if axes in ("xy", "yx") and np.ptp(np.log(np.ptp(self.view.x, axis=1))) < np.log(10):
                return axes
        return ""

    def on(self, ax: Any) -> scales.Placement:
        """Name and scale both axes. The placement takes an array of shape (variables, ...)."""
        order = [(self.map_axes or "xy").index(which) for which in "xy"]
        x, y = (scales.predictor_axis(self.view, ax, *axis) for axis in zip(order, "xy"))
        if self.map_axes:
            north, middle = self.view.variables[order[1]], np.median(self.view.x[order[1]])
            in_degrees = re.fullmatch(MAPS[0][1], north.name.lower()) and abs(middle) < 85
            ax.set_aspect(1 / np.cos(np.radians(middle)) if in_degrees else 1)
        return lambda numbers: (x(numbers[order[0]]), y(numbers[order[1]]))
