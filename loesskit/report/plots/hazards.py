"""The check of proportional hazards: each effect against time."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np

from loesskit.additive.hazards import schoenfeld
from loesskit.analysis.cox import CoxAnalysis
from loesskit.inference.diagnostics import trend
from loesskit.report.phrases import p_value
from loesskit.report.plots import canvas
from loesskit.report.plots.points import scatter

MOST_PANELS = 12


def draw_drifts(model: CoxAnalysis, fig: Any, style: Mapping[str, Any]) -> Any:
    (times, drifts), linear = schoenfeld(model.fit), model.fit.model.linear
    panels = []
    for term, columns in model.drifting.items():
        title = f"{term}: p = {p_value(model.drift_tests[term].p)}".replace("= <", "<")
        for k in columns:
            name, level, scale = "Multiple of the fitted effect", 1.0, 1.0
            if k < len(linear):
                name = f"Log hazard ratio, {linear.names[k]}"
                level, scale = model.fit.params[k], linear.scales[k]
            else:
                name += f" {model.design.smooths[k - len(linear)].suffix}".rstrip()
            panels.append((title, name, level, level + drifts[:, k - 1] / scale))
    across, down = min(len(panels), 3), ceil(min(len(panels), MOST_PANELS) / 3)
    fig = canvas.new_figure(figsize=(3.6 * across, 3.2 * down)) if fig is None else fig
    unit = model.design.follow_up.scale  # type: ignore[union-attr]
    place = unit.restore if unit.is_date else np.asarray
    for number, (title, name, level, values) in enumerate(panels[:MOST_PANELS], 1):
        ax, (along, mean) = fig.add_subplot(down, across, number), trend(times, values)
        scatter(ax, np.asarray(place(times)), values, style)
        ax.plot(place(along), mean)
        ax.axhline(level, color="0.5", lw=0.8)
        canvas.label(ax, "Time" + " (days)" * (unit.is_time and not unit.is_date), name, title)
    return fig
