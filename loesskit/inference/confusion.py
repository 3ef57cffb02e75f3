"""How a classifier does on rows that had no part in their own vote."""

import numpy as np

from loesskit.families.votes import held_out_winner
from loesskit.fitting import Fit
from loesskit.fitting.sizes import Neighbors
from loesskit.fitting.surface import make_curve


def confusion(fit: Fit) -> tuple[np.ndarray, float]:
    """The leave-one-out counts by true and predicted class, and the weighted error rate."""
    sample = fit.problem.sample
    wider = make_curve(fit.problem, Neighbors(min(fit.size.value + 1, len(sample)))).estimates
    predicted, classes = held_out_winner(sample, wider), len(wider.values)
    cells = sample.y.astype(np.intp) * classes + predicted
    counts = np.bincount(cells, minlength=classes**2).reshape(classes, -1)
    return counts, float(np.average(predicted != sample.y, weights=sample.weights))
