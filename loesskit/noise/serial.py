"""Serial noise: along one predictor, each site's error is correlated with the one before.

A share of the variance follows a first-order autoregression from site to site, and the rest is
independent. The cosine transform makes such errors independent, each with the variance that
`spectrum` gives, so a model's likelihood is a sum over frequencies (Whittle's).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from loesskit import tuning
from loesskit.arrays import Floats, Ints, Mask, ramp, running_total
from loesskit.engine.parallel import chunks
from loesskit.linear.binning import Binning
from loesskit.noise.independent import Noise, Propagation

# The periodogram is summed in at most so many bands, which widen with the frequency.
FREQUENCY_BANDS = 40
GATHERED_BINS = 32
# The shares of the variance that are tried for the autoregression, beside the whole.
MIXED_SHARES = np.linspace(0.2, 0.95, 7) ** 2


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
    pure = np.exp(np.arange(-1, np.log(max(size * tuning.LONGEST_MEMORY, 1)), 0.08))
    longest = size * tuning.LONGEST_MIXED_MEMORY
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
    """The squared cosine transforms of series along their last axis, summed within bands.

    Where a series `is_known` to have variance one, any shortfall is made up with white noise.
    """

    def __init__(self, series: Floats, is_known: Mask) -> None:
        from scipy.fft import dct, next_fast_len

        self.size = size = series.shape[-1]
        if size > 4096:  # An awkward length is slow, and a few sites less are no loss.
            self.size = size = min(size, next_fast_len(int(0.97 * size), real=True))
        power = dct(series[..., (series.shape[-1] - size) // 2 :][..., :size], norm="ortho")
        power *= power
        if is_known.any():
            power += np.maximum(is_known - power.mean(axis=-1, keepdims=True), 0)
        self.starts, self.counts, self.candidates, self.spectra = _models(size)
        self.sums = np.add.reduceat(power, self.starts, axis=-1) + 1e-200
        # A cycle's power is spread over a few neighbouring frequencies, so peaks are sums of four.
        power[..., :-1] += power[..., 1:]
        power[..., :-2] += power[..., 2:]
        self.peaks = np.maximum.reduceat(power, self.starts, axis=-1)

    def likeliest(self, edf: Floats, is_series: bool) -> tuple[Ints, Floats]:
        """Each series' best serial model, and its gain in −2 log likelihood, less its price.

        The series are residuals of fits with these `edf`, which have emptied the lowest
        frequencies. As in REML, those do not count.
        """
        if self.size < tuning.FEWEST_UNITS:
            # Rounding would decide. The last model has most memory, which is the cautious one.
            return np.full(edf.shape, len(self.spectra) - 1), np.full(edf.shape, -1e9)
        kept = ramp((self.starts + self.counts - edf[..., None]) / self.counts) * self.counts
        deviances = self.size * np.log(self.sums @ (1 / self.spectra).T)
        deviances += kept @ np.log(self.spectra).T
        parameter = np.log(self.size)
        prices = parameter + (self.candidates[1, 1:] < 1) * parameter
        prices += tuning.FEW_SITES_PRICE / self.size + (0 if is_series else tuning.UNEVEN_PRICE)
        gains = deviances[..., :1] - deviances[..., 1:] - prices
        return 1 + gains.argmax(axis=-1), gains.max(axis=-1)

    def lines(self, models: Ints) -> Floats:
        """How surely, from 0 to 1, each band holds a line that stands above its series' model."""
        spectra = self.spectra[models]
        expected = spectra * (self.sums / spectra).sum(axis=-1, keepdims=True) / self.size
        # The highest of so many χ² is about twice their number's logarithm.
        return ramp(2 * ((self.peaks / expected - 2 * np.log(self.size)) / tuning.LINE_HEIGHT - 1))

    def blend(self, models: Ints, shares: Floats) -> tuple[Floats, Floats]:
        """The correlation and share of one model that stands for a mixture along the last axis.

        It has their mean correlation between neighbours, and their mean sum of all correlations.
        """
        correlation, share = self.candidates[:, models]
        first = shares * share * correlation
        blended = 1 - first.sum(axis=-1) / np.sum(first / (1 - correlation), axis=-1)
        return blended, np.minimum(first.sum(axis=-1) / blended, 1)


@dataclass(frozen=True, eq=False)
class SerialNoise(Noise):
    model: Autoregression

    is_serial = True

    @property
    def is_dependent(self) -> bool:
        return True

    def effective_edf(self, edf: Floats) -> Floats:
        return absorbed(self.model, edf, len(self.residuals.binning.fine))

    def propagation(self, binning: Binning) -> Propagation:
        """A shock at one site lives on in the next, so its loading gathers theirs, backwards."""
        correlation, share = self.model
        sites = np.diff(binning.bins.starts, append=len(binning.fine))
        masses = binning.bins.total(self.masses)
        deviation = binning.bins.total(np.sqrt(share * self.masses)) / sites
        # The rest of each bin's variance is its own. A trace is kept, which carries the freedom.
        own = np.sqrt(np.maximum(1 - sites * np.square(deviation) / masses, 1e-12))
        independent = super().propagation(binning)
        fading = correlation**sites
        mean_fading = correlation * (1 - fading) / (1 - correlation) / sites
        gather = _gathering(sites * np.log(correlation + 1e-300))
        # The level of the spectrum at zero is uncertain too, and its estimate skewed low.
        inverse_df = 4 * spectrum(correlation, share, np.zeros(1)) / len(binning.fine)

        def propagate(kernels: Floats) -> tuple[Floats, Floats]:
            steady = kernels * (deviation / (1 - correlation))
            gathered = gather(steady * (1 - fading))
            shocks = steady * (1 - mean_fading)
            shocks[:, :-1] += gathered[:, 1:] * mean_fading[:-1]
            shocks *= np.sqrt(sites * (1 - correlation**2))
            rest, df = independent(kernels * own)
            loadings = np.hstack([shocks, correlation * gathered[:, :1], rest])
            return loadings, np.maximum(1 / (1 / df + inverse_df), 3)

        return propagate

    def findings(self) -> Iterator[str]:
        yield from super().findings()
        neighbours = self.model.correlation * self.model.share
        yield f"serial correlation ({neighbours:.2f} between neighbours)"


def _gathering(log_fading: Floats) -> Callable[[Floats], Floats]:
    """From rows v to rows g, where g[k] = v[k] + fading[k] × g[k + 1].

    Within a run of a few bins that recursion is a matrix product, which is many times quicker.
    """
    runs = []
    for part in chunks(len(log_fading), GATHERED_BINS)[::-1]:
        passed = running_total(log_fading[part])
        runs.append((part, np.tril(np.exp((passed[:, None] - passed[:-1]).clip(-100, 0)))))

    def gather(values: Floats) -> Floats:
        found = np.zeros((len(values), len(log_fading) + 1))
        found[:, :-1] = values
        for part, shares in runs:
            found[:, part] = found[:, part.start : part.stop + 1] @ shares
        return found[:, :-1]

    return gather


def absorbed(model: Autoregression, edf: Floats, sites: int) -> Floats:
    """The spectrum's integral over the lowest `edf` frequencies, which such a fit passes."""
    correlation, share = model
    half = np.minimum(edf / sites, 0.999) * (np.pi / 2)
    slow = np.arctan((1 + correlation) / (1 - correlation) * np.tan(half)) * (2 * sites / np.pi)
    return (1 - share) * edf + share * slow
