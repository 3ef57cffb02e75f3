"""The noise model: how the errors vary and depend on each other, apart from any curve's bias."""

from loesskit.noise.find import Finding, find_noise
from loesskit.noise.independent import Noise, Propagation

ERRORS = ("auto", "independent", "serial")

__all__ = ["ERRORS", "Finding", "Noise", "Propagation", "find_noise"]
