"""The path of the search."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.fitted import Analysis
from loesskit.errors import LoessError
from loesskit.report import phrases
from loesskit.report.plots import canvas, scales


def draw_selection(analysis: Analysis, ax: Any, style: Mapping[str, Any]) -> Any:
    if analysis.fit.selection is None:
        raise LoessError(
            f"No search was made, since the window's size was given. Try "
            f"{analysis.size_name}='{'loocv' if analysis.size_name == 'k' else 'gcv'}'."
        )
    sizes, edf, score = np.array(analysis.fit.selection.path).T
    chosen = int(np.argmin(np.abs(sizes - analysis.fit.size.value)))
    ax = canvas.own_axes(ax)
    (line,) = ax.plot(sizes, score, **canvas.line_style(style, marker=".", markersize=3))
    ax.axvline(sizes[chosen], color="0.5", lw=0.8, ls="--")
    (mark,) = ax.plot(sizes[chosen], score[chosen], "o", color=line.get_color())
    scales.use_log_scale(ax, "x")
    # Far from the choice a criterion can be many times larger, which would flatten the rest.
    if 0 < 5 * score[chosen] < score.max():
        scales.use_log_scale(ax, "y")
    timed = isinstance(analysis.size_in_units(sizes[:1]), pd.TimedeltaIndex)
    canvas.label(ax, analysis.size_name + " (days)" * timed, phrases.criterion(analysis)[0])
    canvas.legend(
        ax, [(mark, f"{analysis.size_name} {phrases.size(analysis)}, edf {edf[chosen]:.1f}")]
    )
    return ax
