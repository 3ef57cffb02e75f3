"""How a classifier does on rows that had no part in their own vote."""

import numpy as np

from loesskit.fitting import Fit
from loesskit.fitting.curves import curve_on
from loesskit.fitting.curves.votes import held_out_winner
from loesskit.fitting.problem import Size


def confusion(fit: Fit) -> tuple[np.ndarray, float]:
    """The leave-one-out counts by true and predicted class, and the weighted error rate."""
    problem, sample = fit.problem, fit.problem.sample
    wider = Size("neighbors", min(fit.size.value + 1, len(sample)))
    predicted = held_out_winner(sample, curve_on(problem, problem.smoother(wider)).estimates)
    cells = sample.y.astype(np.intp) * problem.classes + predicted
    counts = np.bincount(cells, minlength=problem.classes**2).reshape(problem.classes, -1)
    return counts, float(np.average(predicted != sample.y, weights=sample.weights))
