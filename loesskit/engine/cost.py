"""What a pass of the engine will cost, before it is made.

The estimate is in seconds on one core of a typical machine, and is good to a factor of about
three. It depends on the input alone, so a choice that rests on it is the same everywhere.
"""

from typing import Literal

from loesskit.engine.scans import has_few_neighbors, prefers_kernels
from loesskit.engine.sites import Sites
from loesskit.engine.windows import GAUSSIAN_REACH, LocalModel, typical_share

Task = Literal["fit", "variance", "likelihood"]

NANOSECOND = 1e-9
# NumPy's overheads, which a pass pays however small it is.
SECONDS_A_PASS = 2e-4
# On a line, proxy points stand in for all but about this many of a window's sites.
MOST_SITES_ON_A_LINE = 600


def seconds(
    sites: Sites, model: LocalModel, queries: int, task: Task = "fit", responses: int = 1
) -> float:
    """The time for `queries` exact windows of `model` over `sites`.

    The task is `Smoother.smooth` of so many `responses`, `Smoother.variance`, or
    `LocalLikelihood.fit`. In several predictors, the variance at the sites takes about a quarter
    of this if the same smoother has already smoothed there.
    """
    terms, line, compact = len(model.terms), sites.space.is_line, model.kernel.compact
    by_kernels = prefers_kernels(sites, model, responses)
    sums = model.terms.sums(0 if by_kernels else responses)
    # The times below are in nanoseconds.
    if line and task != "likelihood":
        a_site, a_window = 10.0 + sums, (20.0 if compact else 200.0) * sums
    else:
        held, predictors = _sites_held(sites, model), len(sites.points.position)
        if line:
            held, searching = min(held, MOST_SITES_ON_A_LINE) if compact else held, 0.0
        elif has_few_neighbors(model):
            searching = 2000.0 * predictors
        else:
            searching = 2000 + 0.3 * predictors * (held * len(sites)) ** 0.5
        a_pair = 100 + 12 * terms if task == "likelihood" else 1.5 + 0.08 * sums
        a_site, a_window = 100, searching + held * a_pair + terms**3 / 2
    if by_kernels:
        a_window += _sites_held(sites, model) * (3 * terms + responses / 25)
    passes = 1.7 if task == "variance" else 1.0
    return SECONDS_A_PASS + passes * NANOSECOND * (len(sites) * a_site + queries * a_window)


def _sites_held(sites: Sites, model: LocalModel) -> float:
    """The sites that a typical window adds up. A Gaussian's tails reach far past its radius."""
    tails = 1.0 if model.kernel.compact else GAUSSIAN_REACH / model.kernel.scales
    return len(sites) * min(1.0, typical_share(sites, model) * tails ** len(sites.points.position))
