"""A surface over two predictors, as contours that stop where the data does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rcParams

from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import axes_values
from loesskit.arrays import Floats, Mask
from loesskit.design.predictors import Query
from loesskit.report.plots import canvas
from loesskit.report.plots.curve import PlotOptions, value_name

SIDE = 100
# The least gap between rows that counts as a hole, as a share of the axes; more if rows are few.
NEAR = 0.04


@dataclass(frozen=True)
class Mesh:
    """A grid over the first two axes, with any others at their medians."""

    analysis: Analysis
    values: Floats
    numbers: Floats

    @classmethod
    def over(cls, analysis: Analysis, side: int = SIDE, margin: float = 0.0) -> "Mesh":
        values = axes_values(analysis)
        steps = np.linspace(-margin, 1 + margin, side)
        ticks = [axis.min() + steps * np.ptp(axis) for axis in values[:2]]
        rest = [np.full((side, side), np.median(axis)) for axis in values[2:]]
        return cls(analysis, values, np.array([*np.meshgrid(*ticks), *rest]))

    def query(self, wanted: Mask | None = None) -> Query:
        numbers = self.numbers.reshape(len(self.numbers), -1)
        return self.analysis.design.predictors.place(
            numbers if wanted is None else numbers[:, wanted.ravel()]
        )

    @property
    def near_data(self) -> Mask:
        from scipy.ndimage import distance_transform_edt
        from scipy.spatial import KDTree

        unit = np.ptp(self.values[:2], axis=1)
        rows = self.values[:2, :: -(-self.values.shape[1] // 50_000)].T / unit
        tree = KDTree(np.unique(rows, axis=0))
        gaps = tree.query(tree.data[:: -(-tree.n // 2000)], 2)[0][:, 1]
        reach = max(NEAR, 0.8 / tree.n**0.5, 1.5 * np.median(gaps))
        # Between the levels of a designed experiment the surface is interpolation too.
        levels = [np.unique(axis) for axis in rows.T]
        reach = max(reach, *(0.6 * np.median(np.diff(level)) for level in levels))
        distance = tree.query(np.moveaxis(self.numbers[:2], 0, -1) / unit)[0]
        if (covered := distance <= 2 * reach).all():
            return covered
        # Growing the cloud and shrinking it again fills its small holes, but not its outline.
        return distance_transform_edt(covered, 1 / (len(covered) - 1)) > 1.5 * reach

    def coordinates(self, numbers: Floats) -> tuple[Any, Any]:
        """The first two axes of `numbers`, for matplotlib."""
        variables = self.analysis.design.predictors.variables
        x, y = (
            np.reshape(canvas.on_axis(variable.scale, axis.ravel()), axis.shape)
            for variable, axis in zip(variables[:2], numbers)
        )
        return x, y

    def name_axes(self, ax: Any) -> None:
        for variable, which in zip(self.analysis.design.predictors.variables, "xy"):
            canvas.name_axis(ax, variable, which)


def heights(analysis: Analysis, look: PlotOptions) -> tuple[Mesh, Floats]:
    mesh = Mesh.over(analysis)
    near = mesh.near_data
    height = np.full(near.shape, np.nan)
    height[near] = analysis.predict(mesh.query(near), analysis.term(look.options.derivative))
    return mesh, height


def draw_contours(mesh: Mesh, height: Floats, ax: Any, look: PlotOptions, levels: Any = 12) -> Any:
    style = {"levels": levels, **look.style}
    colour = style.pop("color", None)
    grid = mesh.coordinates(mesh.numbers)
    filled = ax.contourf(*grid, np.ma.masked_invalid(height), **style)
    if np.nanmax(height) > np.nanmin(height):
        ax.contour(filled, colors=[colour or "white"], linewidths=0.4, alpha=0.6, linestyles="-")
    filled.sticky_edges.x[:] = filled.sticky_edges.y[:] = []
    ax.use_sticky_edges = False
    if look.points:
        outline = {"edgecolor": rcParams["axes.facecolor"], "linewidth": 0.4, "alpha": 0.8}
        few = mesh.values.shape[1] <= 1000
        (x, y), rows = mesh.coordinates(mesh.values), np.arange(mesh.values.shape[1])
        style = outline if few else {}
        if entries := canvas.draw_data(mesh.analysis, ax, x, y, rows, look.point_style, **style):
            canvas.legend(ax, entries)
    mesh.name_axes(ax)
    return filled


def add_colour_bar(analysis: Analysis, filled: Any, axes: Any, look: PlotOptions) -> None:
    bar = filled.axes.figure.colorbar(filled, ax=axes)
    canvas.label(bar.ax, y=value_name(analysis, look))
