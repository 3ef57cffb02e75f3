"""Links: the scale on which a curve is a local polynomial."""

from dataclasses import dataclass

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.likelihood import LINK_LIMIT

# A ratio's limit may be astronomic, but must not overflow.
LARGEST_LOG = 300


@dataclass(frozen=True)
class Link:
    """The identity, which the other links derive from."""

    name = "identity"
    # What a report adds to say that a figure is on this scale.
    on_scale = ""
    # The value of a comparison that finds no difference.
    neutral = 0.0
    # Whether the mean of the inverse can differ from the inverse of the mean.
    bends = False
    # The least and the greatest value of a curve on this scale.
    low, high = -np.inf, np.inf

    def __call__(self, mean: Floats) -> Floats:
        return mean

    def inverse(self, link: Floats) -> Floats:
        return link

    def deriv(self, mean: Floats) -> Floats:
        """The link's derivative with respect to the mean."""
        return np.ones_like(mean)

    def scale_of(self, response: str) -> str:
        """The response's name on this scale."""
        return response

    def compared(self, table: Floats) -> Floats:
        """A comparison as it is reported, from a difference on this scale, its se and limits."""
        return table


@dataclass(frozen=True)
class Bounded(Link):
    """The identity between two limits, beyond which a latent curve shows as the limit."""

    low: float
    high: float
    bends = True

    def inverse(self, link: Floats) -> Floats:
        return np.clip(link, self.low, self.high)


class RatioLink(Link):
    """A link on which a difference is the logarithm of a ratio."""

    neutral = 1.0
    bends = True

    def scale_of(self, response: str) -> str:
        return f"{self.name}({response})"

    def compared(self, table: Floats) -> Floats:
        ratios = np.exp(np.clip(table, -LARGEST_LOG, LARGEST_LOG))
        return np.array([ratios[0], ratios[0] * table[1], *ratios[2:]])


class Log(RatioLink):
    name = "log"
    on_scale = " on the log scale"

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean)

    def inverse(self, link: Floats) -> Floats:
        return np.exp(np.clip(link, -LINK_LIMIT, LINK_LIMIT))

    def deriv(self, mean: Floats) -> Floats:
        return 1 / mean


class Logit(RatioLink):
    name = "logit"
    on_scale = " on the logit scale"

    def __call__(self, mean: Floats) -> Floats:
        mean = np.clip(mean, 1e-15, 1 - 1e-15)
        return np.log(mean / (1 - mean))

    def inverse(self, link: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.clip(link, -LINK_LIMIT, LINK_LIMIT)))

    def deriv(self, mean: Floats) -> Floats:
        return 1 / (mean * (1 - mean))
