"""The results of a fit with a list of quantiles."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.grid import default_grid
from loesskit.analysis.model import Together
from loesskit.analysis.quantiles import normal_scores, sorted_rows
from loesskit.analysis.whole_rows import WholeRows
from loesskit.arrays import Ints
from loesskit.design.table import is_table
from loesskit.errors import LoessError, warning_once
from loesskit.report.collection import Listing
from loesskit.report.summary import Summary
from loesskit.results.collection import Collection
from loesskit.settings import is_number


class QuantileResults(Collection):
    """The curves of a list of quantiles: a read-only mapping from each quantile to its results.

    ``fit[0.9]`` is what ``quantile=0.9`` gives. Wherever two such curves would cross, the tables
    and the plot of the whole list have their values exchanged, along with their bands.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), quantile=[0.1, 0.5, 0.9])
    >>> list(fit), fit[0.9].nobs
    ([0.1, 0.5, 0.9], 50)
    """

    _noun = "quantile"

    def __init__(self, fits: dict[float, Any]) -> None:
        super().__init__(fits, {}, ["quantile"], False)

    @property
    def nobs(self) -> int:
        """The number of rows used: those that are complete and have weight."""
        return len(self._analysis.sample)

    @property
    def fittedvalues(self) -> pd.DataFrame:
        """The curves at each row, with a column for each quantile."""
        return self._uncrossed(None)

    @property
    def resid(self) -> pd.DataFrame:
        """The response less each fitted value."""
        values = [fit.resid for fit in self.values()]
        return self._columns(values, sorted_rows([-quantile for quantile in self], values))

    def predict(self, newdata: Any = None, **options: Any) -> pd.DataFrame:
        """Evaluate the curves, or their derivatives.

        Parameters
        ----------
        newdata, **options
            As for `LoessResults.predict`.

        Returns
        -------
        pandas.DataFrame
            On the index of `newdata`, with a column for each quantile in the order given.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), quantile=[0.1, 0.9])
        >>> list(fit.predict([10, 20]))
        [0.1, 0.9]
        """
        return self._uncrossed(newdata, **options)

    def centile(self, newdata: Any = None) -> pd.Series:
        """Place each row's response among the curves, between 0 and 1.

        A row on the 0.9 curve has 0.9. It is the normal probability of `zscore`, which says what
        happens between the curves and beyond the outermost ones.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            The columns that the formula reads, the response's included. By default, the data of
            the fit.

        Returns
        -------
        pandas.Series
            On the index of `newdata`, with NaN where it is incomplete.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), quantile=[0.1, 0.5, 0.9])
        >>> fit.centile({"speed": [15, 15], "dist": [10, 90]}).round(1).tolist()
        [0.0, 1.0]
        """
        return scipy.special.ndtr(self.zscore(newdata)).rename("centile")

    def zscore(self, newdata: Any = None) -> pd.Series:
        """Give each row's normal score: 0 on the median's curve, and 1.28 on the 0.9 curve.

        Between two curves the score is linear in the response. Beyond the outermost it keeps the
        slope between the last two, which takes the tail to be normal: fit curves as far out as
        the scores matter. A response at which several curves meet, as they do at a heap of zeros,
        is midway between their scores. If all of them meet, any other response is infinitely far.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            As for `centile`.

        Returns
        -------
        pandas.Series

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), quantile=[0.1, 0.5, 0.9])
        >>> fit.zscore({"speed": [15], "dist": [120]}).gt(3).tolist()
        [True]
        """
        design = self._analysis.design
        if newdata is not None and not is_table(newdata):
            raise LoessError(
                f"The new data must be a table that holds {design.response} as well as "
                f"{design.inputs}."
            )
        y = design.expand(design.y) if newdata is None else design.outcome.locate(newdata).x[0]
        with warning_once():
            rows = [WholeRows(model, newdata, BandOptions()) for model in self._analyses.values()]
        scores = normal_scores(list(self), np.array([own.fit for own in rows]), y)
        return pd.Series(scores, rows[0].query.index, name="zscore")

    def summary(self) -> Summary:
        """Report the fit, with a row for each quantile.

        Returns
        -------
        Summary
            It prints as text, and has `as_text`, `as_html`, `as_latex`, `methods_text` and
            `to_frame`.

        Examples
        --------
        >>> import loesskit as lk
        >>> print(lk.loess("dist ~ speed", lk.datasets.load("cars"), quantile=[0.1, 0.9]).summary())
        Call:
        loess('dist ~ speed', quantile=[0.1, 0.9])
        ...
        """
        return Listing(self._report, {None: self._analyses}, {}).full(
            len(self._analysis.design.index)
        )

    def plot(
        self, ax: Any = None, *, term: str | None = None, palette: Any = None, **options: Any
    ) -> Any:
        """Draw the data, and the quantiles' curves in one hue, each named at its end.

        More than 5 curves have no bands unless `band` is True.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        term : str, optional
            The smooth, if there are several. Beside other terms, the curves are adjusted.
        palette : str, list or mapping, optional
            A colour for each quantile, as for `GroupResults.plot`.
        **options
            As for `LoessResults.plot`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), quantile=[0.1, 0.9])
        >>> [text.get_text() for text in fit.plot().texts]
        ['P90', 'P10']
        """
        from loesskit.report.plots.options import PlotOptions
        from loesskit.report.plots.quantiles import draw_quantiles

        look = PlotOptions.of(**options)
        return draw_quantiles({None: self._analyses}, term, ax, True, palette, look)

    @property
    def _analyses(self) -> dict[Any, Any]:
        return {quantile: fit._analysis for quantile, fit in self._fits.items()}

    @property
    def _analysis(self) -> Any:
        """The first quantile's, for what they all have in common."""
        return self._first._analysis

    def _brief(self) -> Summary:
        return Listing(self._report, {None: self._analyses}, {}).brief()

    def _beside(self, groups: Together) -> QuantileResults:
        return QuantileResults({quantile: fit._beside(groups) for quantile, fit in self.items()})

    def _key(self, given: Any) -> Any:
        """0.3 also finds the 0.30000000000000004 of np.arange."""
        return next((own for own in self if is_number(given) and abs(own - given) < 1e-12), given)

    def _each(self, action: Callable[[Any], Any], keys: Any = None) -> dict[Any, Any]:
        """The quantiles have the same rows, so one's trouble is that of them all."""
        with warning_once():
            return {quantile: action(quantile) for quantile in self}

    def _uncrossed(self, newdata: Any, **options: Any) -> pd.DataFrame:
        """A column for each quantile. A derivative follows the curve that it belongs to."""
        with warning_once():
            values = heights = [fit.predict(newdata, **options) for fit in self.values()]
            if options.get("derivative"):
                heights = [fit.predict(newdata) for fit in self.values()]
        return self._columns(values, sorted_rows(list(self), heights))

    def _columns(self, values: list[pd.Series], rows: Ints) -> pd.DataFrame:
        joined = pd.concat(values, ignore_index=True).array
        columns = {quantile: joined.take(own) for quantile, own in zip(self, rows)}
        return pd.DataFrame(columns, index=values[0].index).rename_axis(columns="quantile")

    def _bands(self, newdata: Any, term: str | None, options: BandOptions) -> pd.DataFrame:
        """A band goes wherever its curve goes."""
        if newdata is None:  # Every quantile needs the same grid.
            k, *others = self._analysis.curves(term, "Without whole rows as newdata, the band")
            if others:
                names = (self._analysis.curve_names[level] for level in (k, *others))
                return pd.concat(
                    [self._bands(None, own, options) for own in names], ignore_index=True
                )
            smooths = [model.smooths[k] for model in self._analyses.values()]
            newdata = default_grid(max(smooths, key=lambda smooth: smooth.edf))

        def bands(own: BandOptions) -> pd.DataFrame:
            each = [fit.confidence_band(newdata, term=term, **vars(own)) for fit in self.values()]
            return pd.concat(each, ignore_index=True)

        with warning_once():
            table = curves = bands(options)
            if options.derivative:
                curves = bands(BandOptions(method=options.method))
        places = np.arange(len(table)).reshape(len(self), -1)
        rows = sorted_rows(list(self), [curves["fit"].take(own) for own in places])
        table = table.take(rows.ravel()).reset_index(drop=True)
        table = table.rename(columns={"quantile": "quantile_"})
        return self._with_keys(table, [np.repeat(list(self), rows.shape[1])])
