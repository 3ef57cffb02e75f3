"""The results of a model with several smooths or with linear terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from loesskit.additive.linear import MOST_COLUMNS
from loesskit.analysis.additive import AdditiveAnalysis
from loesskit.analysis.bands import BandOptions, band_frame
from loesskit.analysis.comparisons import level_curves, level_sides
from loesskit.analysis.covariates import linear_effect
from loesskit.analysis.curves import Along
from loesskit.analysis.tables import by_level
from loesskit.analysis.units import as_response, with_per
from loesskit.errors import LoessError
from loesskit.report import phrases
from loesskit.report.additive import AdditiveReport
from loesskit.results.comparisons import Compared
from loesskit.results.regression import Derivative, RegressionResults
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

    def effect(
        self,
        name: str | None = None,
        newdata: Any = None,
        *,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        derivative: Derivative = 0,
        per: Any = None,
    ) -> pd.DataFrame:
        """Give one term's part of the fit with its band, on the link scale.

        A smooth or a number has a mean of zero over the rows. A factor has a row for each level,
        and by default its first level is zero. A smooth with `by` gives each level's curve without
        the factor's own effect, or the whole coefficient of a number.

        Parameters
        ----------
        name : str, optional
            The term as in the formula, or its column. It may be left out if there is one smooth.
        newdata : DataFrame, mapping or values, optional
            Points of a smooth. By default, a grid over the data.
        level, method, simultaneous, derivative, per
            As for `LoessResults.confidence_band`.

        Returns
        -------
        pandas.DataFrame
            The term's columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("Ozone ~ lo(Temp) + lo(Wind)", lk.datasets.load("airquality"))
        >>> list(fit.effect("lo(Wind)"))
        ['Wind', 'fit', 'se', 'lower', 'upper']
        """
        model = self._analysis
        options = BandOptions(level, method, simultaneous, with_per(derivative, per))

        def table(own: Along, points: Any) -> pd.DataFrame:
            query = own.points(points)
            return band_frame(query.frame, own.effect_band(query).table())

        if term := model.linear_term(name):
            band = linear_effect(model, term, options, newdata)
        else:
            band = by_level(model, model.curves(name, "An effect", ""), newdata, options, table)
        return band if derivative else as_response(model.design, band, difference=True)

    def plot_effects(
        self, terms: str | Sequence[str] | None = None, ax: Any = None, **options: Any
    ) -> Any:
        """Draw each term's `effect` in a panel, with its band and the partial residuals.

        A factor or a 0/1 column gets an interval for each level, and residuals only if `points` is
        True. Many levels are put in order of their effects.

        Parameters
        ----------
        terms : str or list of str, optional
            By default the smooths, and then the linear terms that are one number or one factor.
        ax : matplotlib.axes.Axes or an array of them, optional
            One for each term; or just one, whose place the panels take.
        points, band, level, method, simultaneous, bins, scatter_kws, band_kws, **options
            As for `LoessResults.plot`.

        Returns
        -------
        numpy.ndarray of matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("Ozone ~ lo(Temp) + lo(Wind)", lk.datasets.load("airquality"))
        >>> [ax.get_xlabel() for ax in fit.plot_effects()]
        ['Temp', 'Wind']
        """
        from loesskit.report.plots.effects import draw_effects
        from loesskit.report.plots.options import PlotOptions

        analysis = self._analysis
        shown: list[int | str] = [*analysis.firsts, *analysis.simple_terms]
        if terms is not None:
            shown = list(map(analysis.term, terms if isinstance(terms, list | tuple) else [terms]))
        return draw_effects(analysis, shown, ax, PlotOptions.of(**options))

    def _sides(self, a: Any, b: Any, newdata: Any, term: str | None, options: BandOptions) -> Any:
        return level_sides(self._analysis, (a, b), newdata, term, options)

    def _side_name(self, key: Any, term: str | None) -> str:
        by: Any = self._analysis.design.smooths[level_curves(self._analysis, term)[0]].by
        return phrases.named_key([by.label], key)

    def _column(self, name: str) -> pd.Series:
        column = self._analysis.params if name == "estimate" else self._analysis.coefficients[name]
        return column.rename(None).copy()
