"""The interpolated surface: exact fits at the corners of a k-d tree's cells, blended between."""

from typing import TypeAlias

from loesskit.engine.smoother import Smoother
from loesskit.engine.surface.interpolated import Interpolated

Surface: TypeAlias = Smoother | Interpolated
