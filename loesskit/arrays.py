"""The array types that pass between the layers."""

from dataclasses import fields
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Ints = NDArray[np.integer]
type Mask = NDArray[np.bool_]
type Index = Ints | slice

_ONES: WeakValueDictionary[int, Floats] = WeakValueDictionary()


def shared_ones(size: int) -> Floats:
    """Ones that are never written to, so that every smooth on the same rows holds one array."""
    found = _ONES.get(size)
    return _ONES.setdefault(size, np.ones(size)) if found is None else found


def expand(values: Floats, positions: Ints | None, size: int) -> Floats:
    """The values at their `positions` on a last axis of `size`, and NaN between. None means all."""
    if positions is None:
        return values
    whole = np.full((*values.shape[:-1], size), np.nan)
    whole[..., positions] = values
    return whole


# NumPy's own versions of the next four spend several microseconds on their options. A small fit
# calls them hundreds of times.


def finite(values: Floats) -> Floats:
    """NumPy's `nan_to_num`, but values that are all finite already are not copied."""
    return values if np.isfinite(values).all() else np.nan_to_num(values)


def differences[Kind: np.ndarray](values: Kind) -> Kind:
    """Each entry of a vector, less the one before it."""
    return values[1:] - values[:-1]


def running_total(values: Floats) -> Floats:
    """From zero to the sum of all the values."""
    totals = np.zeros(len(values) + 1)
    np.add.accumulate(values, out=totals[1:])
    return totals


def changes(values: np.ndarray) -> Ints:
    """Where each run of equal values starts."""
    is_new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_new[1:])
    return is_new.nonzero()[0]


def soft_minimum(scores: Floats, temperature: float) -> Floats:
    """Shares along the first axis that fall as exp(−score / temperature), and add up to one."""
    shares = np.exp((scores.min(axis=0) - scores) / temperature)
    return shares / shares.sum(axis=0)


def ramp(values: Floats) -> Floats:
    """A switch that is a matter of degree: the values, held between 0 and 1."""
    return np.minimum(np.maximum(values, 0), 1)


class Recomputed:
    """A dataclass whose cached results, which may be closures, are left out of a pickle."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
