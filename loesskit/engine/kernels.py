"""The kernels: how weight falls with the scaled distance u = distance / radius.

`taper` and `bell` are plain arithmetic, so that NumPy and the compiled loops share them.
"""

from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from loesskit.arrays import Floats

# With a span, the radius is this many of the Gaussian's standard deviations.
GAUSSIAN_RADIUS = 2.5


@dataclass(frozen=True)
class Kernel:
    """(1 − u^inner)^outer on [0, 1], with powers up to 3; or the Gaussian."""

    name: str
    inner: int = 1
    outer: int = 0
    compact: bool = True

    @property
    def flat(self) -> bool:
        return self.compact and self.outer == 0

    @property
    def scales(self) -> float:
        """How many of the kernel's scales a window's radius holds."""
        return 1.0 if self.compact else GAUSSIAN_RADIUS

    def coefficients(self, power: int = 1) -> Floats:
        """A compact kernel's power as a polynomial in u, lowest term first."""
        outer = self.outer * power
        polynomial = np.zeros(self.inner * outer + 1)
        polynomial[:: self.inner] = [(-1) ** k * comb(outer, k) for k in range(outer + 1)]
        return polynomial


KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel("tricube", inner=3, outer=3),
        Kernel("gaussian", compact=False),
        Kernel("epanechnikov", inner=2, outer=1),
        Kernel("biweight", inner=2, outer=2),
        Kernel("triweight", inner=2, outer=3),
        Kernel("triangular", inner=1, outer=1),
        Kernel("uniform", outer=0),
    )
}


def taper(u: Any, inner: int, outer: int) -> Any:
    """A compact kernel's weight at u in [0, 1]. Products are far quicker than `pow`."""
    base = 1.0 - (u * u * u if inner == 3 else u * u if inner == 2 else u)
    if outer >= 2:
        weight = base * base
        if outer == 3:
            weight *= base
        return weight
    return base if outer == 1 else base * 0.0 + 1.0


def bell(u: Any, nearest: Any) -> Any:
    """The Gaussian's log weight, relative to the nearest row's so that 0/0 cannot arise."""
    return -0.5 * (u - nearest) * (u + nearest)
