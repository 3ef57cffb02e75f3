"""The results of a fit by group with a list of quantiles."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NoReturn

import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.units import with_per
from loesskit.errors import LoessError, NotApplicableError
from loesskit.report import quantiles as report
from loesskit.report.summary import Summary
from loesskit.results.groups import BRIEF_GROUPS, GroupResults
from loesskit.results.quantiles import residuals, uncrossed_bands, uncrossed_columns


class GroupQuantileResults(GroupResults):
    """A read-only mapping from each group's key to its `QuantileResults`.

    `predict`, `fittedvalues` and `resid` have a column for each quantile. Groups are compared at
    one quantile, as in ``fits.at_quantile(0.9).test()``.

    Examples
    --------
    >>> import loesskit as lk
    >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", quantile=[0.1, 0.9])
    >>> fits.fittedvalues.shape, list(fits[1999])
    ((234, 2), [0.1, 0.9])
    """

    @property
    def fittedvalues(self) -> pd.DataFrame:
        """Each row's values on its own group's curves."""
        return uncrossed_columns(self._by_quantile, None, {})

    @property
    def resid(self) -> pd.DataFrame:
        """The response less each fitted value."""
        return residuals(self._by_quantile)

    def at_quantile(self, quantile: float) -> GroupResults:
        """Give the groups' curves for one of the quantiles.

        Parameters
        ----------
        quantile : float

        Returns
        -------
        GroupResults

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", quantile=[0.1, 0.9])
        >>> list(fits.at_quantile(0.9).test())
        ['F', 'df', 'pvalue']
        """
        single = object.__new__(GroupResults)
        fits = {key: each[quantile] for key, each in self._fits.items()}
        vars(single).update(vars(self), _fits=fits)
        vars(single).update(_settings=replace(self._settings, quantile=quantile))
        return single

    def confidence_band(self, newdata: Any = None, **options: Any) -> pd.DataFrame:
        """Give the band of each quantile in each group, in one long table.

        Parameters
        ----------
        newdata, **options
            As for `GroupResults.confidence_band`.

        Returns
        -------
        pandas.DataFrame
            The `by` columns, `quantile`, the predictors' columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", quantile=[0.1, 0.9])
        >>> list(fits.confidence_band())[:3]
        ['year', 'quantile', 'displ']
        """
        options["derivative"] = with_per(options.get("derivative", 0), options.pop("per", None))
        if newdata is None or self._lacks_keys(newdata):
            return super().confidence_band(newdata, **options)
        term = options.pop("term", None)
        table = uncrossed_bands(
            self._by_quantile,
            lambda fits, own: fits.confidence_band(newdata, term=term, **vars(own)),
            BandOptions(**options),
        )
        table.insert(len(self._groups.names), "quantile", table.pop("quantile"))
        return table

    def contrast(self, *arguments: Any, **options: Any) -> NoReturn:
        """Not available: use ``at_quantile(0.9).contrast(...)``."""
        self._refuse("are compared with a reference", "contrast(reference=...)")

    def summary(self) -> Summary:
        """Report the fits, with a row for each quantile in each group.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", quantile=[0.1, 0.9])
        >>> len(fits.summary().to_frame())
        4
        """
        return report.full(self._each_quantile(), self._failures)

    def plot(
        self,
        ax: Any = None,
        *,
        facets: bool = True,
        sharey: bool = True,
        palette: Any = None,
        **options: Any,
    ) -> Any:
        """Draw each group's quantiles in a panel.

        Parameters
        ----------
        ax, sharey
            As for `GroupResults.plot`.
        facets : bool, default True
            The colours tell the quantiles apart, so the groups always have panels.
        palette, **options
            As for `QuantileResults.plot`.

        Returns
        -------
        An array of matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", quantile=[0.1, 0.9])
        >>> fits.plot().shape
        (1, 2)
        """
        from loesskit.report.plots.quantiles import draw_quantiles, plot_options

        if not facets:
            self._refuse("share one axes", "plot()")
        return draw_quantiles(self._each_quantile(), ax, sharey, palette, plot_options(**options))

    @property
    def _by_quantile(self) -> dict[float, GroupResults]:
        return {quantile: self.at_quantile(quantile) for quantile in self._settings.quantile}

    def _each_quantile(self, most: int | None = None) -> dict[Hashable, Any]:
        return {key: self[key]._analyses for key in list(self._fits)[:most]}

    def _brief(self) -> Summary:
        return report.brief(self._each_quantile(BRIEF_GROUPS), self._failures, len(self))

    def _testable(self) -> NoReturn:
        self._refuse("are compared", "test()")

    def _pair(self, a: Hashable, b: Hashable, *_: Any) -> NoReturn:
        self._refuse("are compared", f"difference({a!r}, {b!r})")

    def _joined(self, action: Any, product: str) -> NoReturn:
        first = self._settings.quantile[0]
        raise NotApplicableError(f"Choose one quantile first, as in fits.at_quantile({first}).")

    def _refuse(self, verb: str, call: str) -> NoReturn:
        raise LoessError(
            f"Groups {verb} at one quantile at a time, as in "
            f"fits.at_quantile({self._settings.quantile[0]}).{call}."
        )
