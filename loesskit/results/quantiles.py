"""The results of a fit with a list of quantiles."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.additive import analyse_additive
from loesskit.analysis.bands import BandOptions
from loesskit.analysis.grid import default_grid
from loesskit.analysis.quantiles import analyse_quantiles, sorted_rows
from loesskit.analysis.tables import confidence_band
from loesskit.analysis.units import with_per
from loesskit.arrays import Ints
from loesskit.design.frame import Design
from loesskit.errors import held_warnings, warn
from loesskit.report import quantiles as report
from loesskit.report.summary import Summary
from loesskit.results.additive import AdditiveResults
from loesskit.results.collection import Collection
from loesskit.results.curve import LoessResults
from loesskit.results.regression import Derivative
from loesskit.settings import Settings, is_number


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
    _fits: dict[float, Any]

    def __init__(self, design: Design, settings: Settings) -> None:
        each = [replace(settings, quantile=quantile) for quantile in settings.quantile]
        fits: list[Any]
        with held_warnings() as held:
            if design.is_additive:
                fits = [AdditiveResults(analyse_additive(design, own)) for own in each]
            else:
                fits = list(map(LoessResults, analyse_quantiles(design, each)))
        _release(held)
        vars(self)["_fits"] = dict(zip(settings.quantile, fits))

    def __getitem__(self, quantile: float) -> Any:
        for own, fit in self._fits.items():
            # 0.3 also finds the 0.30000000000000004 of np.arange.
            if is_number(quantile) and abs(own - quantile) < 1e-12:
                return fit
        raise KeyError(f"There is no quantile {quantile!r}. The fit has {list(self)}.")

    def __iter__(self) -> Iterator[float]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def nobs(self) -> int:
        """The number of rows used: those that are complete and have weight."""
        return len(self._analysis.sample)

    @property
    def fittedvalues(self) -> pd.DataFrame:
        """The curves at each row, with a column for each quantile."""
        return uncrossed_columns(self._fits, None, {})

    @property
    def resid(self) -> pd.DataFrame:
        """The response less each fitted value."""
        return residuals(self._fits)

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
        return uncrossed_columns(self._fits, newdata, options)

    def confidence_band(
        self,
        newdata: Any = None,
        *,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        derivative: Derivative = 0,
        per: Any = None,
        term: str | None = None,
    ) -> pd.DataFrame:
        """Give each quantile's confidence band, in one long table.

        Parameters
        ----------
        newdata, level, method, simultaneous, derivative, per
            As for `LoessResults.confidence_band`. The level holds for each quantile by itself.
        term : str, optional
            The smooth, if there are several.

        Returns
        -------
        pandas.DataFrame
            `quantile`, the predictors' columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), quantile=[0.1, 0.9])
        >>> list(fit.confidence_band())
        ['quantile', 'speed', 'fit', 'se', 'lower', 'upper']
        """
        asked = BandOptions(level, method, simultaneous, with_per(derivative, per))
        richest = max(self._fits.values(), key=lambda fit: fit.edf)._analysis
        if newdata is None:  # Every quantile needs the same grid.
            smooth = richest.smooth(term, "Without whole rows as newdata, the band")
            newdata = default_grid(richest.smooths[smooth])
        return uncrossed_bands(
            self._fits, lambda fit, own: confidence_band(fit._analysis, newdata, term, own), asked
        )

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
        return report.full({None: self._analyses})

    def plot(self, ax: Any = None, *, palette: Any = None, **options: Any) -> Any:
        """Draw the data, and each quantile's curve and band, named in a legend.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        palette : str, list or mapping, optional
            The quantiles' colours, as for `GroupResults.plot`.
        **options
            As for `LoessResults.plot`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), quantile=[0.1, 0.9])
        >>> [text.get_text() for text in fit.plot().get_legend().get_texts()]
        ['0.9', '0.1']
        """
        from loesskit.report.plots.quantiles import draw_quantiles, plot_options

        return draw_quantiles({None: self._analyses}, ax, True, palette, plot_options(**options))

    @property
    def _analyses(self) -> dict[float, Any]:
        return {quantile: fit._analysis for quantile, fit in self._fits.items()}

    @property
    def _analysis(self) -> Any:
        """The first quantile's, for what they all have in common."""
        return next(iter(self._fits.values()))._analysis

    def _brief(self) -> Summary:
        return report.brief({None: self._analyses})


def uncrossed_columns(
    fits: Mapping[float, Any], newdata: Any, options: Mapping[str, Any]
) -> pd.DataFrame:
    """Each quantile's prediction as a column. A derivative follows the curve that it belongs to."""
    with held_warnings() as held:
        values = heights = [fit.predict(newdata, **options) for fit in fits.values()]
        if options.get("derivative"):
            heights = [fit.predict(newdata) for fit in fits.values()]
    _release(held)
    return _columns(fits, values, sorted_rows(list(fits), heights))


def residuals(fits: Mapping[float, Any]) -> pd.DataFrame:
    """The residuals from the uncrossed curves: the higher the quantile, the lower they are."""
    values = [fit.resid for fit in fits.values()]
    return _columns(fits, values, sorted_rows([-quantile for quantile in fits], values))


def _columns(quantiles: Iterable[float], values: list[pd.Series], rows: Ints) -> pd.DataFrame:
    joined = pd.concat(values, ignore_index=True).array
    columns = {quantile: joined.take(own) for quantile, own in zip(quantiles, rows)}
    return pd.DataFrame(columns, index=values[0].index).rename_axis(columns="quantile")


def uncrossed_bands(
    fits: Mapping[float, Any],
    table: Callable[[Any, BandOptions], pd.DataFrame],
    options: BandOptions,
) -> pd.DataFrame:
    """Each fit's `table`, one below the other. A band goes wherever its curve goes."""
    with held_warnings() as held:
        tables = curves = [table(fit, options) for fit in fits.values()]
        if options.derivative:
            curves = [table(fit, BandOptions(method=options.method)) for fit in fits.values()]
    _release(held)
    rows = sorted_rows(list(fits), [curve["fit"] for curve in curves])
    joined = pd.concat(tables, ignore_index=True).take(rows.ravel()).reset_index(drop=True)
    joined = joined.rename(columns={"quantile": "quantile_"})
    joined.insert(0, "quantile", np.repeat(list(fits), rows.shape[1]))
    return joined


def _release(held: Mapping[Any, str]) -> None:
    """Each kind of warning is given once, and not once for each quantile."""
    for category, message in held.items():
        warn(message, category)
