"""Places along a line that are evenly spread when distance is measured in windows."""

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.sites import Sites


def places(sites: Sites, radius: Floats, per_radius: float, fewest: int = 2) -> Floats:
    """From the first site to the last, or once round a cycle; with the radius at each: (2, places).

    `radius` is that at the sites. Between them it is taken to grow with the distance from the
    nearer one, so that a gap of any width gets only a few places.
    """
    x = sites.closed
    radius = np.resize(radius, len(x))
    steps = np.diff(x)
    rise = np.clip((steps + np.diff(radius)) / 2, 0, steps)
    tops = np.minimum(radius[:-1] + rise, radius[1:] + steps - rise)
    between = np.arange(1, len(x))
    x, logs = np.insert(x, between, x[:-1] + rise), np.log(np.insert(radius, between, tops))
    growth = np.diff(logs)
    growth[np.abs(growth) < 1e-9] = 1e-9
    passed = np.append(0, np.cumsum(np.diff(x) * growth / np.expm1(growth) / np.exp(logs[:-1])))
    wanted = np.linspace(0, passed[-1], max(fewest, int(np.ceil(per_radius * passed[-1])) + 1))
    step, along = np.divmod(np.interp(wanted, passed, np.arange(len(x))), 1)
    step, along = np.minimum(step.astype(np.intp), len(x) - 2), along + (step == len(x) - 1)
    z = x[step] + np.diff(x)[step] * np.expm1(along * growth[step]) / np.expm1(growth[step])
    z[-1] = x[-1]
    z, first = np.unique(z, return_index=True)
    return np.array([z, np.exp(logs[step] + along * growth[step])[first]])
