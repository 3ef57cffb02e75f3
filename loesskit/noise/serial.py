"""Serial noise: along one predictor, each site's error is correlated with the one before.

A share of the variance follows a first-order autoregression from site to site, and the rest is
independent. The cosine transform makes such errors independent, each with the variance that
`spectrum` gives, so a model's likelihood is a sum over frequencies (Whittle's).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Ints, Mask
from loesskit.linear.binning import Binning
from loesskit.noise.independent import Noise, Propagation

# The periodogram is summed in at most so many bands, which widen with the frequency.
FREQUENCY_BANDS = 40
# Errors that stay correlated over more than this share of the sites are the curve itself.
LONGEST_MEMORY = 1 / 16
# With an independent part as well, the model can mimic any wiggly curve, so it gets less memory.
LONGEST_MIXED_MEMORY = 1 / 70
MIXED_SHARES = (0.9, 0.75, 0.55, 0.35, 0.2, 0.1, 0.04)


class Autoregression(NamedTuple):
    """The `share` of the variance that has the `correlation` between neighbouring sites."""

    correlation: float
    share: float


def spectrum(correlation: Floats | float, share: Floats | float, frequency: Floats) -> Floats:
    """The variance of the cosine at a frequency from 0 to π, for errors of variance one."""
    damped = (1 - correlation) ** 2 + 4 * correlation * np.sin(frequency / 2) ** 2
    return 1 - share + share * (1 - correlation**2) / damped


@lru_cache(maxsize=64)
def _models(size: int) -> tuple[Ints, Ints, Floats, Floats]:
    """For a series of this size: its bands' starts and counts; the correlations and shares that
    are tried, (2, models), of which the first is independence; and their spectra, (models, bands).
    """
    starts = np.unique(
        (np.geomspace(3, size + 3, FREQUENCY_BANDS + 1)[:-1] - 2.999).astype(np.intp)
    )
    counts = np.diff(starts, append=size)
    pure = np.geomspace(0.35, max(size * LONGEST_MEMORY, 1), 30)
    longest = size * LONGEST_MIXED_MEMORY
    mixed = np.geomspace(1.5, longest, 12) if longest > 1.5 else np.empty(0)
    memory = np.concatenate([[1], pure, np.tile(mixed, len(MIXED_SHARES))])
    shares = np.concatenate([[0], np.ones(len(pure)), np.repeat(MIXED_SHARES, len(mixed))])
    candidates = np.array([np.exp(-1 / memory), shares])
    frequencies = (starts + (counts - 1) / 2) * (np.pi / size)
    return (
        starts,
        counts,
        candidates,
        spectrum(candidates[0, :, None], shares[:, None], frequencies),
    )


class Periodogram:
    """The squared cosine transforms of several series, (series, sites), summed within bands.

    A series whose mean square is below `least` is made up to that with white noise.
    """

    def __init__(self, series: Floats, least: float = 0.0) -> None:
        from scipy.fft import dct, next_fast_len

        self.size = size = series.shape[1]
        if size > 4096:  # An awkward length is slow, and a few sites less are no loss.
            self.size = size = next_fast_len(int(0.97 * size), real=True)
        power = np.square(dct(series[:, :size], norm="ortho"))
        if least:
            power += np.maximum(least - power.mean(axis=1, keepdims=True), 0)
        self.starts, self.counts, self.candidates, self.spectra = _models(size)
        self.sums = np.add.reduceat(power, self.starts, axis=1) + 1e-300
        self.peaks = np.maximum.reduceat(power, self.starts, axis=1)

    def deviances(self, bands: Mask | slice = slice(None)) -> Floats:
        """−2 log likelihood of each model, less that of independence: (series, models)."""
        spectra, counts = self.spectra[:, bands], self.counts[bands]
        found = counts.sum() * np.log(self.sums[:, bands] @ (1 / spectra).T)
        found += np.log(spectra) @ counts
        return found - found[:, :1]

    def excess(self, models: np.ndarray) -> tuple[Floats, Floats]:
        """How far each series' bands stand above its model: peaks as χ², and sums as z-scores."""
        spectra = self.spectra[models]
        expected = spectra * (self.sums / spectra).sum(axis=1, keepdims=True) / self.size
        # The cube root of a mean of χ² is nearly normal (Wilson and Hilferty).
        spread = 2 / (9 * self.counts)
        scores = (np.cbrt(self.sums / self.counts / expected) - 1 + spread) / np.sqrt(spread)
        return self.peaks / expected, scores


@dataclass(frozen=True, eq=False)
class SerialNoise(Noise):
    model: Autoregression

    @property
    def is_dependent(self) -> bool:
        return True

    @property
    def is_sandwich(self) -> bool:
        return False

    def effective_edf(self, edf: Floats) -> Floats:
        return absorbed(self.model, edf, len(self.residuals.binning.fine))

    def propagation(self, binning: Binning) -> Propagation:
        """A shock at one site lives on in the next, so its loading gathers theirs, backwards."""
        correlation, share = self.model
        sites = np.diff(binning.bins.starts, append=len(binning.fine))
        masses = binning.bins.total(self.masses)
        deviation = binning.bins.total(np.sqrt(share * self.masses)) / sites
        own = np.sqrt(np.maximum(masses - sites * np.square(deviation), 0))
        fading = correlation**sites
        mean_fading = correlation * (1 - fading) / (1 - correlation) / sites
        # The level of the spectrum at zero is uncertain too, and its estimate skewed low.
        doubt = 4 * spectrum(correlation, share, np.zeros(1)) / len(binning.fine)

        def propagate(kernels: Floats) -> tuple[Floats, Floats]:
            steady = np.ascontiguousarray((kernels * (deviation / (1 - correlation))).T)
            beyond = np.zeros((len(steady) + 1, len(kernels)))  # gathered at each bin's first site
            for k in reversed(range(len(steady))):
                beyond[k] = steady[k] + (beyond[k + 1] - steady[k]) * fading[k]
            shocks = (steady + (beyond[1:] - steady) * mean_fading[:, None]).T
            shocks *= np.sqrt(sites * (1 - correlation**2))
            loadings = np.hstack([shocks, correlation * beyond[:1].T, kernels * own])
            df = 1 / (1 / self._df(binning, kernels * np.sqrt(masses)) + doubt)
            return loadings, np.maximum(df, 3)

        return Propagation(propagate)

    def findings(self) -> Iterator[str]:
        yield from super().findings()
        neighbours = self.model.correlation * self.model.share
        yield f"serial correlation ({neighbours:.2f} between neighbours)"


def absorbed(model: Autoregression, edf: Floats, sites: int) -> Floats:
    """The spectrum's integral over the lowest `edf` frequencies, which such a fit passes."""
    correlation, share = model
    half = np.minimum(edf / sites, 0.999) * (np.pi / 2)
    slow = np.arctan((1 + correlation) / (1 - correlation) * np.tan(half)) * (2 * sites / np.pi)
    return (1 - share) * edf + share * slow
