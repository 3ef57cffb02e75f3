"""Exact, fast local regression with automatic smoothness and confidence bands.

Examples
--------
>>> import loesskit as lk
>>> fit = lk.loess("accel ~ times", lk.datasets.load("mcycle"))
>>> list(fit.confidence_band())
['times', 'fit', 'se', 'lower', 'upper']
"""

from loesskit import datasets
from loesskit.errors import (
    ExtrapolationWarning,
    GroupWarning,
    LoessError,
    LoessWarning,
    ThinWindowWarning,
)
from loesskit.model import Loess, knn, loess
from loesskit.results.additive import AdditiveResults
from loesskit.results.anova import anova
from loesskit.results.classifier import ClassifierResults
from loesskit.results.cox import CoxResults
from loesskit.results.curve import LoessResults
from loesskit.results.groups import GroupResults
from loesskit.results.many import ManyResults
from loesskit.results.quantiles import QuantileResults
from loesskit.smoothing import smooth
from loesskit.version import __version__

__all__ = [
    "AdditiveResults",
    "ClassifierResults",
    "CoxResults",
    "ExtrapolationWarning",
    "GroupResults",
    "GroupWarning",
    "Loess",
    "LoessError",
    "LoessResults",
    "LoessWarning",
    "ManyResults",
    "QuantileResults",
    "ThinWindowWarning",
    "__version__",
    "anova",
    "datasets",
    "knn",
    "loess",
    "smooth",
]
