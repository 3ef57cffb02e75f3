"""What a pass of the engine will cost, before it is made.

The estimate is in seconds on one core of a typical machine, and is good to a factor of about
three. It depends on the input alone, so a choice that rests on it is the same everywhere.
"""

from typing import Literal

from loesskit.engine.scans import has_few_neighbors
from loesskit.engine.sites import Sites
from loesskit.engine.windows import LocalModel, typical_share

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
    `LocalLikelihood.fit`.
    """
    terms, products = len(model.terms), len(model.terms.products)
    sums = products + responses * terms
    if sites.space.is_line and task != "likelihood":
        a_site, a_window = 10.0 + sums, (20.0 if model.kernel.compact else 200) * sums
    else:
        held = len(sites) * min(1.0, typical_share(sites, model))
        if sites.space.is_line:
            held, searching = min(held, MOST_SITES_ON_A_LINE), 0.0
        elif has_few_neighbors(model):
            searching = 2000.0 * len(sites.points.position)
        else:
            searching = 2000 + 0.3 * len(sites.points.position) * (held * len(sites)) ** 0.5
        a_pair = 100 + 20 * terms if task == "likelihood" else 1.5 + 0.1 * sums
        a_site, a_window = 100, searching + held * a_pair + terms**3 / 2
    passes = 1.7 if task == "variance" else 1.0
    return SECONDS_A_PASS + passes * NANOSECOND * (len(sites) * a_site + queries * a_window)
