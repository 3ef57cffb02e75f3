"""The numbers of an additive fit, under statsmodels' names."""

import numpy as np
import pandas as pd

from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.inference.multipliers import multiplier
from loesskit.results.base import Displayed
from loesskit.settings import probability


class AdditiveFigures(Displayed):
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
        half = multiplier(probability("alpha", alpha), self._column("df").to_numpy()) * self.bse
        return pd.DataFrame({0: self.params - half, 1: self.params + half})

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
        kernels, names = self._analysis.param_kernels, self.params.index
        return pd.DataFrame(kernels @ self._analysis.covariance.matrix @ kernels.T, names, names)

    @property
    def tests(self) -> pd.DataFrame:
        """Whether each term adds anything to the others: `edf`, `F`, `df` and `pvalue`.

        For a smooth, `nonlinear_pvalue` tests it against a straight line on the link scale. The
        tests allow for the choice of windows and for the noise that was found.
        """
        return self._analysis.tests.copy()

    @property
    def nobs(self) -> int:
        """The number of rows used: those that are complete and have weight."""
        return len(self._analysis.sample)

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters among the rows used; None without `cluster`."""
        return self._analysis.smooths[0].clusters or None

    @property
    def weight_type(self) -> str | None:
        """How the weights were read, as for `LoessResults.weight_type`."""
        return self._analysis.smooths[0].weight_type

    @property
    def fittedvalues(self) -> pd.Series:
        """The fit at each row, on the scale of the response."""
        analysis = self._analysis
        return analysis.smooths[0].series(analysis.fitted, "fittedvalues")

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted value."""
        analysis = self._analysis
        return analysis.smooths[0].series(analysis.design.y - analysis.fitted, "resid")

    @property
    def leverage(self) -> pd.Series:
        """Each row's weight in its own fitted value."""
        analysis = self._analysis
        each, rows = analysis.fit.state.system.leverage, len(analysis.design.y)
        total = np.bincount(analysis.sample.order, each, rows).astype(float)
        return analysis.smooths[0].series(total, "leverage")

    @property
    def edf(self) -> float:
        """The effective degrees of freedom of all terms. Those of each are in `tests`."""
        return self._analysis.fit.edf

    @property
    def df_resid(self) -> float:
        """The rows less the `edf`."""
        return self._analysis.fit.df_resid

    @property
    def deviance(self) -> float:
        """The deviance of a likelihood family; otherwise the weighted sum of squared residuals."""
        return self._analysis.fit.deviance

    @property
    def null_deviance(self) -> float:
        """The `deviance` of a constant."""
        return self._analysis.fit.null_deviance

    @property
    def ssr(self) -> float:
        """The weighted sum of squared residuals."""
        analysis, design = self._analysis, self._analysis.design
        if not (analysis.family.link.ratio or analysis.settings.quantile):
            return self.deviance
        squares = np.square(design.y - analysis.fitted)
        return float(np.nansum(squares if design.weights is None else squares * design.weights))

    @property
    def scale(self) -> float:
        """`deviance` over `df_resid`, or a likelihood family's dispersion."""
        return self._analysis.fit.scale

    @property
    def sigma(self) -> float:
        """The residual standard error, √scale."""
        return float(np.sqrt(self.scale))

    @property
    def resid_sd(self) -> float:
        """The residuals' spread in the response's own units, whatever the scale of the weights."""
        return self._analysis.spread

    @property
    def rsquared(self) -> float:
        """The share of the sum of squares, or of the deviance, that the model explains."""
        return self._analysis.fit.rsquared

    @property
    def noise(self) -> tuple[str, ...]:
        """The dependence that the standard errors allow for, in words."""
        return tuple(self._analysis.covariance.findings())

    def _column(self, name: str) -> pd.Series:
        column = self._analysis.params if name == "estimate" else self._analysis.coefficients[name]
        return column.rename(None).copy()
