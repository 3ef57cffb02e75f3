"""The results of a model with several smooths or with linear terms."""

from typing import TYPE_CHECKING

import pandas as pd

from loesskit.design.frame import Design
from loesskit.settings import Settings

if TYPE_CHECKING:
    from loesskit.analysis.additive import AdditiveAnalysis


class AdditiveResults:
    """A fitted additive model, as `loess` returns it for a formula with several terms.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"))
    >>> list(fit.params.index)
    ['Intercept', 'drv[T.f]', 'drv[T.r]']
    """

    _analysis: "AdditiveAnalysis"

    def __init__(self, design: Design, settings: Settings) -> None:
        # Imported here, since scipy.sparse is slow to load and most formulas do without it.
        from loesskit.analysis.additive import analyse_additive

        vars(self)["_analysis"] = analyse_additive(design, settings)

    @property
    def params(self) -> pd.Series:
        """The intercept and the linear terms' coefficients, on the link scale."""
        return self._analysis.params.copy()
