"""The interpolated surface: exact fits at the corners of a k-d tree's cells, blended between."""

from loesskit.engine.smoother import Smoother
from loesskit.engine.surface.interpolated import Interpolated

type Surface = Smoother | Interpolated
