"""Differences and ratios between two curves, be they of groups or of a factor's levels."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.comparisons import Difference, Ratio
from loesskit.analysis.units import with_per
from loesskit.errors import LoessError
from loesskit.results.regression import Derivative


class Compared:
    """Results that hold several curves along the same predictors."""

    def difference(
        self,
        a: Hashable,
        b: Hashable,
        newdata: Any = None,
        *,
        term: str | None = None,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        derivative: Derivative = 0,
        per: Any = None,
    ) -> pd.DataFrame:
        """Give the band for curve a less curve b, on the scale of the response.

        Adjusted curves are both averaged over the rows of all groups, unless `newdata` holds
        whole rows.

        Parameters
        ----------
        a, b : hashable
            The groups' keys. Their errors are taken to be independent, except within a cluster
            that has rows in both.
        newdata : DataFrame, mapping or values, optional
            By default, a grid over the range that both groups cover.
        term : str, optional
            The smooth, if there are several.
        level, method, simultaneous, derivative, per
            As for `LoessResults.confidence_band`.

        Returns
        -------
        pandas.DataFrame
            The predictors' columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", span=0.75)
        >>> fits.difference(2008, 1999, [3])["fit"].round(1).tolist()
        [2.5]
        """
        options = BandOptions(level, method, simultaneous, with_per(derivative, per))
        return Difference(*self._sides(a, b, newdata, term, options)).frame(newdata)

    def ratio(
        self,
        a: Hashable,
        b: Hashable,
        newdata: Any = None,
        *,
        term: str | None = None,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """Give the band for the ratio of curve a to curve b: of odds, rates, hazards or means.

        It needs a log or a logit link. Beside other terms it compares the adjusted curves, unless
        `newdata` holds whole rows.

        Parameters
        ----------
        a, b, newdata, term, level, method, simultaneous
            As for `difference`.

        Returns
        -------
        pandas.DataFrame
            The predictors' columns, `fit`, `se`, `lower` and `upper`. The standard error of the
            ratio's logarithm is `se / fit`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", family="gamma")
        >>> fits.ratio(2008, 1999, [3])["fit"].round(1).tolist()
        [1.1]
        """
        options = BandOptions(level, method, simultaneous)
        return Ratio(*self._sides(a, b, newdata, term, options)).frame(newdata)

    def plot_difference(
        self, a: Hashable, b: Hashable, ax: Any = None, *, term: str | None = None, **options: Any
    ) -> Any:
        """Draw curve a less curve b, with its band, a line at zero and a histogram of the rows.

        Parameters
        ----------
        a, b, term, level, method, simultaneous, derivative, per
            As for `difference`. To search the whole curve for a difference, make it simultaneous.
        ax : matplotlib.axes.Axes, optional
        xlim, points, band_kws, **options
            As for `LoessResults.plot`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year")
        >>> fits.plot_difference(2008, 1999).get_ylabel()
        'hwy: year=2008 less year=1999'
        """
        return self._draw(Difference, a, b, term, ax, options)

    def plot_ratio(
        self, a: Hashable, b: Hashable, ax: Any = None, *, term: str | None = None, **options: Any
    ) -> Any:
        """Draw the `ratio` of curve a to curve b on a log axis, with its band and a line at one.

        Parameters
        ----------
        a, b, ax, term, level, method, simultaneous, xlim, points, band_kws, **options
            As for `plot_difference`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", family="gamma")
        >>> fits.plot_ratio(2008, 1999).get_ylabel()
        'Ratio of hwy: year=2008 over year=1999'
        """
        if options.get("derivative"):
            raise LoessError("A ratio has no derivative. Use plot_difference.")
        return self._draw(Ratio, a, b, term, ax, options)

    def _sides(self, a: Any, b: Any, newdata: Any, term: str | None, options: BandOptions) -> Any:
        """The two curves: each `Along` a smooth, or each at `WholeRows`."""
        raise NotImplementedError

    def _side_name(self, key: Hashable, term: str | None) -> str:
        """A curve's name in a plot, such as 'sex=F'."""
        raise NotImplementedError

    def _draw(self, kind: Any, a: Any, b: Any, term: Any, ax: Any, options: Any) -> Any:
        from loesskit.report.plots.groups import draw_difference
        from loesskit.report.plots.options import PlotOptions

        look = PlotOptions.of(**options)
        gap = kind(*self._sides(a, b, None, term, look.options))
        names = f" {gap.word} ".join(self._side_name(key, term) for key in (a, b))
        return draw_difference(gap, names, ax, look)
