"""Seeded samples: a true curve, a layout of x and a kind of noise."""

import zlib
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special

import loesskit as lk
from benchmarks.scorecard.truths import DESIGNS, truth

# A band is read at this many ranks of x, and then at as many points of an even grid.
POINTS = 50
AT_DATA, ON_GRID = slice(POINTS), slice(POINTS, None)
SD = 0.5
LINKS = {"binomial": special.logit, "poisson": np.log, "gamma": np.log}


class Noise(NamedTuple):
    """`draw` takes (rng, mean, first predictor), and `mean` maps the scaled curve to y's mean.

    `options` takes the number of rows, and gives what the fit must be told of the design.
    """

    draw: Callable[[np.random.Generator, np.ndarray, np.ndarray], np.ndarray]
    mean: Callable[[np.ndarray], np.ndarray] = np.asarray
    options: Callable[[int], dict[str, Any]] = lambda rows: {}


def _serial(rng: np.random.Generator, mean: np.ndarray, x: np.ndarray) -> np.ndarray:
    shocks = rng.normal(0, SD * np.sqrt(1 - 0.6**2), len(x) + 50)
    return mean + signal.lfilter([1], [1, -0.6], shocks)[50:]


def _outliers(rng: np.random.Generator, mean: np.ndarray, x: np.ndarray) -> np.ndarray:
    return rng.normal(mean, np.where(rng.random(len(x)) < 0.05, 10 * SD, SD))


def _probability(curve: np.ndarray) -> np.ndarray:
    return special.expit(curve - 0.3)


def _schools(rows: int) -> np.ndarray:
    """Clusters of 2 to 12 rows that are neighbours along x."""
    return np.repeat(np.arange(rows), np.random.default_rng(rows).integers(2, 13, rows))[:rows]


def _subjects(rows: int) -> np.ndarray:
    """The same clusters, each scattered along x."""
    return np.random.default_rng(rows).permutation(_schools(rows))


def _clustered(labels: Callable[[int], np.ndarray], is_binary: bool = False) -> Noise:
    """Each cluster has its own level and slope. The mean over clusters is the true curve."""

    def draw(rng: np.random.Generator, mean: np.ndarray, x: np.ndarray) -> np.ndarray:
        level, slope = rng.normal(size=(2, len(x)))[:, labels(len(x))]
        errors = 0.6 * level + (x - 0.3) * slope + rng.normal(0, 0.7, len(x))
        if is_binary:
            return special.ndtr(errors / np.sqrt(0.85 + (x - 0.3) ** 2)) < mean
        return mean + SD * errors

    return Noise(draw, _probability if is_binary else np.asarray, lambda n: {"cluster": labels(n)})


def _weights(rows: int) -> dict[str, np.ndarray]:
    return {"weights": np.random.default_rng(rows).lognormal(0, 0.8, rows)}


def _imprecise(rng: np.random.Generator, mean: np.ndarray, x: np.ndarray) -> np.ndarray:
    return rng.normal(mean, SD / np.sqrt(_weights(len(x))["weights"]))


def _quantile(level: float) -> Noise:
    """The true curve is this quantile of y."""
    return Noise(
        lambda rng, mean, x: mean + SD * (0.5 + x) * rng.normal(-special.ndtri(level), 1, len(x)),
        options=lambda rows: {"quantile": level},
    )


NOISES = {
    "equal": Noise(lambda rng, mean, x: rng.normal(mean, SD)),
    "unequal": Noise(lambda rng, mean, x: rng.normal(mean, SD * (0.3 + 1.4 * x))),
    "heavy": Noise(lambda rng, mean, x: mean + SD / np.sqrt(3) * rng.standard_t(3, len(x))),
    "lopsided": Noise(lambda rng, mean, x: mean + SD * (rng.exponential(1, len(x)) - 1)),
    "outliers": Noise(_outliers),
    "AR(1)": Noise(_serial),
    "sd 0.1 + x": Noise(lambda rng, mean, x: rng.normal(mean, 0.1 + x)),
    "binomial": Noise(lambda rng, mean, x: rng.binomial(1, mean), _probability),
    "poisson": Noise(lambda rng, mean, x: rng.poisson(mean), lambda f: np.exp(1 + 0.5 * f)),
    "gamma": Noise(lambda rng, mean, x: rng.gamma(3, mean / 3), lambda f: np.exp(0.5 * f)),
    "negative binomial": Noise(
        lambda rng, mean, x: rng.negative_binomial(0.3, 0.3 / (0.3 + mean)),
        lambda f: 5 * np.exp(0.5 * f),
    ),
    "subjects": _clustered(_subjects),
    "schools": _clustered(_schools),
    "binary subjects": _clustered(_subjects, is_binary=True),
    "precision weights": Noise(_imprecise, options=_weights),
    "sampling weights": Noise(lambda rng, mean, x: rng.normal(mean, SD), options=_weights),
    "binary weights": Noise(lambda rng, mean, x: rng.binomial(1, mean), _probability, _weights),
    "median": _quantile(0.5),
    "0.9 quantile": _quantile(0.9),
}


@dataclass(frozen=True)
class Sample:
    """x is (rows, predictors) and `at` is (points, predictors)."""

    x: np.ndarray
    y: np.ndarray
    at: np.ndarray
    family: str = "gaussian"
    options: dict[str, Any] = field(default_factory=dict)

    def fit(self) -> Any:
        data = frame(self.x).assign(y=self.y)
        formula = f"y ~ {' + '.join(data.columns[:-1])}"
        return lk.loess(formula, data, family=self.family, progress=False, **self.options)

    def band(self, fit: Any, **options: Any) -> np.ndarray:
        """The curve, the lower limit and the upper limit: (3, points)."""
        return fit.confidence_band(frame(self.at), **options)[["fit", "lower", "upper"]].values.T


def frame(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x, columns=["a", "b"][: x.shape[1]])


@dataclass(frozen=True)
class Setting:
    rows: int
    design: str
    curve: str
    noise: str
    family: str = "gaussian"

    def mean(self, x: np.ndarray) -> np.ndarray:
        return NOISES[self.noise].mean(truth(self.curve, x))

    def link(self, x: np.ndarray) -> np.ndarray:
        return LINKS.get(self.family, np.asarray)(self.mean(x))

    def sample(self, run: int, same_x: bool = False) -> Sample:
        rng = self._generator("x", 0 if same_x else run)
        x = self._predictors(rng, self.rows)
        ranks = np.linspace(0, self.rows - 1, POINTS).round().astype(int)
        grid = np.linspace(x[0], x[-1], POINTS)
        at = np.vstack([x[ranks], grid if x.shape[1] == 1 else self._predictors(rng, POINTS)])
        y = self._response(self._generator("y", run), x)
        return Sample(x, y, at, self.family, NOISES[self.noise].options(self.rows))

    def new_rows(self, run: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        rng = self._generator("new", run)
        x = self._predictors(rng, rows)
        return x, self._response(rng, x)

    def _generator(self, purpose: str, run: int) -> np.random.Generator:
        return np.random.default_rng([zlib.crc32(repr((purpose, astuple(self))).encode()), run])

    def _predictors(self, rng: np.random.Generator, rows: int) -> np.ndarray:
        x = DESIGNS[self.design](rng, rows).reshape(rows, -1)
        return x[np.argsort(x[:, 0], kind="stable")]

    def _response(self, rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        return NOISES[self.noise].draw(rng, self.mean(x), x[:, 0]).astype(float)
