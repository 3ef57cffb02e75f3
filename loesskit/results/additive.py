"""The results of a model with several smooths or with linear terms."""

from typing import Any

import numpy as np
import pandas as pd

from loesskit.additive.linear import MOST_COLUMNS
from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.bands import BandOptions
from loesskit.analysis.comparisons import level_curves, level_sides
from loesskit.errors import LoessError
from loesskit.report import phrases
from loesskit.report.additive import AdditiveReport
from loesskit.results.comparisons import Compared
from loesskit.results.regression import RegressionResults
from loesskit.settings import probability


class AdditiveResults(RegressionResults, Compared):
    """A fitted additive model, as `loess` returns it for a formula with several terms.

    It is read-only. Series of rows are on the data's index, with NaN on dropped rows. Each smooth
    has a mean of zero over the rows, and the intercept holds the level.

    With ``lo(x, by=g)``, tables have a column for the level of `g`, and `difference` and `ratio`
    compare two levels. The coefficients of `g` are mean differences at the same `x`.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"))
    >>> fit.params.round().to_dict()
    {'Intercept': 21.0, 'drv[T.f]': 4.0, 'drv[T.r]': 4.0}
    """

    _model = AdditiveAnalysis
    _report = AdditiveReport
    _analysis: AdditiveAnalysis

    @property
    def params(self) -> pd.Series:
        """The intercept and the linear terms' coefficients, on the link scale."""
        return self._column("estimate")

    @property
    def bse(self) -> pd.Series:
        """Their standard errors, under the noise that was found."""
        return self._column("se")

    @property
    def tvalues(self) -> pd.Series:
        """Each coefficient over its standard error."""
        return self._column("t")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided, from a t distribution with each standard error's degrees of freedom."""
        return self._column("pvalue")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the coefficients' confidence intervals.

        Parameters
        ----------
        alpha : float, default 0.05
            One minus the level.

        Returns
        -------
        pandas.DataFrame
            As in statsmodels, the lower limits are in column 0 and the upper ones in column 1.

        Examples
        --------
        >>> import loesskit as lk
        >>> lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg")).conf_int().shape
        (3, 2)
        """
        return self._analysis.conf_int(probability("alpha", alpha))

    def cov_params(self) -> pd.DataFrame:
        """Give the coefficients' covariance matrix.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import loesskit as lk
        >>> lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg")).cov_params().shape
        (3, 3)
        """
        if len(names := self.params.index) > MOST_COLUMNS:
            raise LoessError(
                f"There are {len(names):,} coefficients, and their covariance matrix is given for "
                f"at most {MOST_COLUMNS:,}. Their standard errors are in bse."
            )
        loadings = self._analysis.param_estimate().loadings()[0] if len(names) else np.empty((0, 0))
        return pd.DataFrame(loadings @ loadings.T, names, names)

    @property
    def tests(self) -> pd.DataFrame:
        """Whether each term adds anything to the others: `edf`, `F`, `df` and `pvalue`.

        For a smooth, `nonlinear_pvalue` tests it against a straight line on the link scale. The
        tests allow for the choice of windows and for the noise that was found.

        With ``lo(x, by=g)``, `interaction_pvalue` tests whether the levels' curves differ by more
        than a constant, or for a numeric `by` whether its coefficient varies.
        """
        return self._analysis.tests.copy()

    def _sides(self, a: Any, b: Any, newdata: Any, term: str | None, options: BandOptions) -> Any:
        return level_sides(self._analysis, (a, b), newdata, term, options)

    def _side_name(self, key: Any, term: str | None) -> str:
        by: Any = self._analysis.design.smooths[level_curves(self._analysis, term)[0]].by
        return phrases.named_key([by.label], key)

    def _column(self, name: str) -> pd.Series:
        column = self._analysis.params if name == "estimate" else self._analysis.coefficients[name]
        return column.rename(None).copy()
