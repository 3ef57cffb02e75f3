"""Places along a line that are evenly spread when distance is measured in windows."""

from math import ceil

import numpy as np

from loesskit.arrays import Floats, changes, differences, running_total
from loesskit.engine.sites import Sites


def places(sites: Sites, radius: Floats, per_radius: float, fewest: int = 2) -> Floats:
    """From the first site to the last, or once round a cycle; with the radius at each: (2, places).

    `radius` is that at the sites. Between them it is taken to grow with the distance from the
    nearer one, so that a gap of any width gets only a few places.
    """
    x = sites.closed
    radius = radius.take(np.arange(len(x)), mode="wrap")
    steps = differences(x)
    rise = ((steps + differences(radius)) / 2).clip(0, steps)
    tops = np.minimum(radius[:-1] + rise, radius[1:] + steps - rise)
    x, logs = x.repeat(2)[:-1], radius.repeat(2)[:-1]
    x[1::2] += rise
    logs[1::2] = tops
    steps, growth = differences(x), differences(np.log(logs, out=logs))
    growth[np.abs(growth) < 1e-9] = 1e-9
    passed = running_total(steps * growth / np.expm1(growth) / np.exp(logs[:-1]))
    pieces = max(fewest - 1, ceil(per_radius * passed[-1]))
    wanted = np.arange(pieces + 1) / pieces * passed[-1]
    along = np.interp(wanted, passed, np.arange(len(x)))
    step = np.minimum(along.astype(np.intp), len(x) - 2)
    grown = (along - step) * growth[step]
    z = x[step] + steps[step] * np.expm1(grown) / np.expm1(growth[step])
    z[-1] = x[-1]
    return np.array([z, np.exp(logs[step] + grown)])[:, changes(np.maximum.accumulate(z))]
