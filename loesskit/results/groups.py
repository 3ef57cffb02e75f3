"""The results of a fit by group."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.units import as_response, with_per
from loesskit.design.table import Table
from loesskit.errors import LoessError
from loesskit.report import additive, describe
from loesskit.report.summary import Summary
from loesskit.results.group_bands import GroupBands, assemble
from loesskit.results.regression import Derivative

BRIEF_GROUPS = 20


class GroupResults(GroupBands):
    """One fit for each group, as ``by=`` gives them: a read-only mapping from key to results.

    A group that could not be fitted is not among the keys, and its rows have NaN.

    Examples
    --------
    >>> import loesskit as lk
    >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year")
    >>> list(fits), fits[1999].nobs
    ([1999, 2008], 117)
    """

    @property
    def fittedvalues(self) -> pd.Series:
        """Each row's value on its own group's curve."""
        parts = {key: fit.fittedvalues for key, fit in self._fits.items() if fit is not None}
        apart = assemble(parts, self._groups.rows, self._design.index).rename("fittedvalues")
        return (
            apart if self._stacked is None else apart.mask(~np.isnan(self._stacked), self._stacked)
        )

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted value."""
        if self._design.classes is not None:
            raise AttributeError("A classifier has no residuals.")
        design = self._design
        observed = pd.Series(design.expand(design.y), design.index)
        return (as_response(design, observed) - self.fittedvalues.array).rename("resid")

    def predict(self, newdata: Any = None, **options: Any) -> pd.Series:
        """Evaluate each row on its own group's curve.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            Without the `by` columns, every group is evaluated at every row. By default, the data
            of the fit.
        **options
            As for `LoessResults.predict`.

        Returns
        -------
        pandas.Series
            On the index of `newdata`, with NaN for a group that has no fit. For every group, the
            keys come first in the index, so that ``.unstack(0)`` gives each group a column.

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", span=0.75)
        >>> fits.predict({"displ": [3, 3], "year": [1999, 2008]}).round(1).tolist()
        [23.1, 25.5]
        """
        return self._by_group("predict", newdata, options)

    def predict_proba(self, newdata: Any = None, **options: Any) -> pd.DataFrame:
        """Give each row's class shares, from its own group's classifier.

        Parameters
        ----------
        newdata, **options
            As for `predict`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import loesskit as lk
        >>> lk.knn("drv ~ displ", lk.datasets.load("mpg"), by="year").predict_proba().shape
        (234, 3)
        """
        if self._design.classes is None:
            raise LoessError("Only a classifier has class shares. Use predict.")
        return self._by_group("predict_proba", newdata, options)

    def summary(self) -> Summary:
        """Report the fits, with a row for each group and the overall `test`.

        Returns
        -------
        Summary
            It prints as text, and has `as_text`, `as_html`, `as_latex`, `methods_text` and
            `to_frame`.

        Examples
        --------
        >>> import loesskit as lk
        >>> print(lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year").summary())
        Call:
        loess('hwy ~ displ', by='year')
        ...
        """
        if self._design.is_additive:
            return additive.groups(self._analyses(), self._failures, self._overall)
        rows = len(self._design.index)
        return describe.groups(self._analyses(), self._failures, rows, self._overall)

    def plot(
        self,
        ax: Any = None,
        *,
        term: str | None = None,
        facets: bool = False,
        sharey: bool = True,
        palette: Any = None,
        points: bool = True,
        band: bool = True,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        prediction: bool = False,
        derivative: Derivative = 0,
        per: Any = None,
        bins: int | bool | None = None,
        paths: bool = False,
        reference: Any = None,
        scatter_kws: Mapping[str, Any] | None = None,
        band_kws: Mapping[str, Any] | None = None,
        **style: Any,
    ) -> Any:
        """Draw the groups in their own colours, or each in a panel.

        Adjusted curves are all averaged over everyone's covariates.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Facets take its place in the figure.
        term : str, optional
            The smooth, if the formula has several.
        facets : bool, default False
            Give each group a panel. Fits with two predictors always have them.
        sharey : bool, default True
            Whether the facets have one y axis.
        palette : str, list or mapping, optional
            The groups' colours: the name of a matplotlib colour map, a list in the groups' order,
            or a mapping from their keys. `color` takes the same.
        points, band, level, method, simultaneous, prediction, derivative, bins, paths, reference
            As for `LoessResults.plot`.
        per, scatter_kws, band_kws, **style
            As for `LoessResults.plot`.

        Returns
        -------
        matplotlib.axes.Axes, or an array of them for facets

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year")
        >>> [text.get_text() for text in fits.plot().get_legend().get_texts()]
        ['1999', '2008']
        """
        from loesskit.report.plots.groups import draw_groups
        from loesskit.report.plots.options import PlotOptions

        options = BandOptions(level, method, simultaneous, with_per(derivative, per))
        look = PlotOptions(
            options,
            points,
            band,
            prediction,
            bins,
            paths,
            scatter_kws or {},
            band_kws or {},
            style,
            reference,
        )
        is_classifier = self._design.classes is not None
        models = self._analyses() if is_classifier else {key: self._shown(key) for key in self}
        return draw_groups(models, term, ax, facets, sharey, palette, look)

    def _brief(self) -> Summary:
        if self._design.is_additive:
            return additive.groups(self._analyses(), self._failures, None)
        return describe.some_groups(self._analyses(BRIEF_GROUPS), len(self), self._failures)

    def _by_group(self, method: str, newdata: Any, options: Mapping[str, Any]) -> Any:
        if newdata is not None and self._lacks_keys(newdata):
            every = self._each(
                self._fits, lambda key: getattr(self[key], method)(newdata, **options), "prediction"
            )
            return pd.concat(every, names=self._groups.names)
        table = None if newdata is None else Table(newdata, "The new data")
        rows = self._groups.rows if table is None else self._groups.locate(table)

        def call(key: Hashable) -> Any:
            own = None if table is None else table.take(rows[key])
            return getattr(self._results(key), method)(own, **options)

        parts = self._each(self._fits if table is None else rows, call, "prediction")
        return assemble(parts, rows, self._design.index if table is None else table.index)
