"""The criteria that judge a fit's smoothness."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit.arrays import Floats

# Fewer residual degrees of freedom than this are rounding error.
NO_FREEDOM = 1e-6
# A row with more leverage than this decides its own fitted value, so it cannot be left out.
FULL_LEVERAGE = 1 - 1e-10
# Residuals below this share of sd(y) are rounding error, which must not decide between fits.
ROUNDING = 1e-9


def gcv(loss: float, rows: int, edf: float) -> float:
    return rows * loss / (rows - edf) ** 2 if rows - edf > NO_FREEDOM else np.inf


def aicc(loss: float, rows: int, edf: float) -> float:
    """Hurvich, Simonoff and Tsai's corrected AIC."""
    if rows - edf - 2 <= 0:
        return np.inf
    return (np.log(loss / rows) if loss else -np.inf) + 1 + 2 * (edf + 1) / (rows - edf - 2)


@dataclass(frozen=True, eq=False)
class Scores:
    """The criteria of a linear fit, from each row's w·r² and leverage.

    An entry may stand for `counts` rows that share its leverage and add up their squares.
    """

    squares: Floats
    leverage: Floats
    total_weight: float
    counts: Floats | None = None

    @classmethod
    def of(cls, resid: Floats, weights: Floats, leverage: Floats, unit: float) -> Scores:
        """From each row's residual and leverage. Its true weight is `unit` × `weights`."""
        squares = np.square(resid)
        squares *= weights
        squares *= unit
        return cls(squares, leverage, unit * float(weights.sum()))

    @cached_property
    def rows(self) -> int:
        return len(self.squares) if self.counts is None else int(self.counts.sum())

    @cached_property
    def edf(self) -> float:
        return float(np.sum(self.leverage if self.counts is None else self.leverage * self.counts))

    @cached_property
    def loss(self) -> float:
        return float(self.squares.sum())

    @property
    def gcv(self) -> float:
        return gcv(self.loss, self.rows, self.edf)

    @property
    def aicc(self) -> float:
        return aicc(self.loss, self.rows, self.edf)

    @property
    def loocv(self) -> float:
        if self.leverage.max() > FULL_LEVERAGE:
            return np.inf
        return float(np.sum(self.squares / np.square(1 - self.leverage))) / self.total_weight


@dataclass(frozen=True)
class DevianceScores:
    """The criteria of a likelihood fit. With an unknown `dispersion` they are the usual ratios."""

    loss: float
    rows: int
    edf: float
    dispersion: float | None
    loocv: float

    @property
    def gcv(self) -> float:
        if self.dispersion is None:
            return gcv(self.loss, self.rows, self.edf)
        return self.loss / self.dispersion + 2 * self.edf

    @property
    def aicc(self) -> float:
        if self.dispersion is None:
            return aicc(self.loss, self.rows, self.edf)
        left = self.rows - self.edf - 1
        return self.loss / self.dispersion + 2 * self.edf * self.rows / left if left > 0 else np.inf
