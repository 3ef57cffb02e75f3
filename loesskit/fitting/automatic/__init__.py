"""The automatic window, `span="auto"`, and the noise model that is found along with it."""

from loesskit.fitting.automatic.scoring import Pilot, find_pilot

__all__ = ["Pilot", "find_pilot"]
