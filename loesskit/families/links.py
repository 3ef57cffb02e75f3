"""Links: the scale on which a curve is a local polynomial."""

from dataclasses import dataclass

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.likelihood import LINK_LIMIT


@dataclass(frozen=True)
class Link:
    """The identity, which the other links derive from. `ratio` names exp of a difference."""

    name = "identity"
    ratio = ""

    def __call__(self, mean: Floats) -> Floats:
        return mean

    def inverse(self, link: Floats) -> Floats:
        return link

    def deriv(self, mean: Floats) -> Floats:
        """The link's derivative with respect to the mean."""
        return np.ones_like(mean)

    def scale_of(self, response: str) -> str:
        """The response's name on this scale."""
        return f"{self.name}({response})" if self.ratio else response


class Log(Link):
    name = "log"
    ratio = "ratio"

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean)

    def inverse(self, link: Floats) -> Floats:
        return np.exp(np.clip(link, -LINK_LIMIT, LINK_LIMIT))

    def deriv(self, mean: Floats) -> Floats:
        return 1 / mean


class Logit(Link):
    name = "logit"
    ratio = "odds ratio"

    def __call__(self, mean: Floats) -> Floats:
        mean = np.clip(mean, 1e-15, 1 - 1e-15)
        return np.log(mean / (1 - mean))

    def inverse(self, link: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.clip(link, -LINK_LIMIT, LINK_LIMIT)))

    def deriv(self, mean: Floats) -> Floats:
        return 1 / (mean * (1 - mean))
