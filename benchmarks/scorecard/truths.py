"""The true curves and surfaces, on [0, 1], and the ways in which predictors are laid out."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy import cos, exp, pi, sin


def bump(x: np.ndarray, centre: float, width: float) -> np.ndarray:
    return exp(-0.5 * ((x - centre) / width) ** 2)


# Each set has shapes from straight to sharp. Nothing is tuned on the fresh ones.
CURVES = {
    "tuning": {
        "straight": lambda x: x,
        "parabola": lambda x: (x - 0.4) ** 2,
        "sine": lambda x: sin(2 * pi * x),
        "decay": lambda x: exp(-8 * x),
        "four waves": lambda x: sin(8 * pi * x),
        "peak on a wave": lambda x: sin(4 * x - 2) + 2 * bump(x, 0.5, 0.045),
        "chirp": lambda x: np.sqrt(x * (1 - x)) * sin(2.7 * pi / (x + 0.35)),
        "nearly straight": lambda x: -x - 0.2 * x**2,
        "saturating": lambda x: x / (x + 0.15),
        "two humps": lambda x: 1e6 * x**11 * (1 - x) ** 6 / 5 + 1e4 * x**3 * (1 - x) ** 10,
        "hinge": lambda x: np.maximum(x - 0.35, 0),
        "damped wave": lambda x: exp(-2.5 * x) * cos(6 * pi * x),
        "steep step": lambda x: np.tanh(25 * (x - 0.3)),
        "peak and dip": lambda x: bump(x, 0.2, 0.04) - 0.6 * bump(x, 0.7, 0.12),
    },
    "fresh": {
        "gentle bend": lambda x: exp(0.8 * x),
        "logarithm": lambda x: np.log(x + 0.06),
        "J shape": lambda x: exp(-9 * x) + 1.5 * x**3,
        "dose response": lambda x: x**4 / (x**4 + 0.4**4),
        "rise and decay": lambda x: exp(-4 * x) - exp(-22 * x),
        "trend and season": lambda x: 2.5 * x + 0.6 * sin(5 * pi * x + 1),
        "ramp": lambda x: np.clip(x, 0.22, 0.57),
        "notch in a slope": lambda x: x - 0.9 * bump(x, 0.33, 0.035),
    },
}
SURFACES = {
    "tuning": {
        "plane": lambda a, b: a - 0.5 * b,
        "additive": lambda a, b: sin(2 * pi * a) + 4 * (b - 0.5) ** 2,
        "two hills": lambda a, b: (
            1.2 * bump(a, 0.2, 0.21) * bump(b, 0.3, 0.28)
            + 0.8 * bump(a, 0.7, 0.21) * bump(b, 0.8, 0.28)
        ),
        "cliff": lambda a, b: np.tanh(6 * (a - b)),
        "saddle": lambda a, b: (a - 0.4) * (b - 0.6),
        "one matters": lambda a, b: cos(5 * a),
        "egg box": lambda a, b: sin(6 * a) * cos(5 * b),
        "hill on a slope": lambda a, b: 0.5 * b + bump(a, 0.6, 0.15) * bump(b, 0.4, 0.15),
    },
    "fresh": {
        "production": lambda a, b: (a + 0.1) ** 0.4 * (b + 0.1) ** 0.7,
        "second matters": lambda a, b: np.tanh(7 * (b - 0.45)),
        "wave and line": lambda a, b: sin(9 * a) + 1.5 * b,
        "growing wave": lambda a, b: (0.2 + a) * cos(6 * b),
        "curved ridge": lambda a, b: bump(b, 0.25 + 0.6 * a**2, 0.18),
        "crater": lambda a, b: cos(7 * np.hypot(a - 0.45, b - 0.55)),
    },
}
_SHAPES = {k: f for table in (CURVES, SURFACES) for half in table.values() for k, f in half.items()}


def _gapped(rng: np.random.Generator, rows: int) -> np.ndarray:
    x = rng.uniform(0, 0.8, rows)
    return x + 0.2 * (x > 0.45)


def _correlated(rng: np.random.Generator, rows: int) -> np.ndarray:
    return 0.55 * rng.random((rows, 1)) + 0.45 * rng.random((rows, 2))


DESIGNS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "uniform": lambda rng, rows: rng.random(rows),
    "skewed": lambda rng, rows: rng.beta(1, 3.5, rows),
    "gapped": _gapped,
    "rounded": lambda rng, rows: np.round(24 * rng.random(rows)) / 24,
    "even": lambda rng, rows: np.linspace(0, 1, rows),
    "square": lambda rng, rows: rng.random((rows, 2)),
    "correlated": _correlated,
}


@cache
def _moments(name: str, predictors: int) -> tuple[float, float]:
    values = _SHAPES[name](*np.meshgrid(*[np.linspace(0, 1, 201)] * predictors))
    return values.mean(), values.std()


def truth(name: str, x: np.ndarray) -> np.ndarray:
    """The curve at x (rows, predictors), scaled to mean 0 and sd 1 over its whole domain."""
    if name == "flat":
        return np.zeros(len(x))
    mean, sd = _moments(name, x.shape[1])
    return (_SHAPES[name](*x.T) - mean) / sd
