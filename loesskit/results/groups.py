"""The results of a fit by group."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions, band, band_frame, difference, unclashed
from loesskit.analysis.each import for_each
from loesskit.analysis.evaluate import locate
from loesskit.analysis.fitted import Analysis
from loesskit.analysis.grid import default_grid, shared_grid
from loesskit.analysis.stack import fit_stacked
from loesskit.arrays import Floats, Ints
from loesskit.design.frame import Design
from loesskit.design.groups import Groups
from loesskit.design.table import Table
from loesskit.errors import LoessError, count, suggest
from loesskit.report import describe
from loesskit.report.summary import Summary
from loesskit.results.base import Displayed
from loesskit.results.regression import Derivative
from loesskit.settings import Settings

BRIEF_GROUPS = 20


class GroupResults(Displayed, Mapping[Hashable, Any]):
    """One fit for each group, as ``by=`` gives them: a read-only mapping from key to results.

    A group that could not be fitted is not among the keys, and its rows have NaN.

    Examples
    --------
    >>> import loesskit as lk
    >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year")
    >>> list(fits), fits[1999].nobs
    ([1999, 2008], 117)
    """

    _design: Design
    _settings: Settings
    _groups: Groups
    _fits: dict[Hashable, Any]
    _failures: dict[Hashable, str]
    _fit: Any
    _stacked: Floats | None

    def __init__(
        self, design: Design, settings: Settings, groups: Groups, fit: Callable[..., Any]
    ) -> None:
        if not groups.rows:
            raise LoessError(f"by={groups.names} is missing in every row.")
        stacked, settled = fit_stacked(design, settings, list(groups.rows.values()))
        vars(self).update(_design=design, _settings=settings, _groups=groups)
        vars(self).update(_fit=fit, _stacked=stacked)
        # A group that the stack has settled gets results of its own when they are first asked for.
        waiting = {key for key, done in zip(groups.rows, settled) if done}
        fits, failures = for_each(
            groups.rows,
            lambda key: None if key in waiting else self._fit_group(key),
            "fit",
            settings.progress,
        )
        vars(self).update(_fits=fits, _failures=failures)

    def __getitem__(self, key: Hashable) -> Any:
        if (key := self._groups.key(key)) not in self._fits:
            raise KeyError(self._why_absent(key))
        if self._fits[key] is None:
            self._fits[key] = self._fit_group(key)
        return self._fits[key]

    def __contains__(self, key: object) -> bool:
        return self._groups.key(key) in self._fits

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def failures(self) -> dict[Hashable, str]:
        """The groups that could not be fitted, with the reasons."""
        return dict(self._failures)

    @property
    def fittedvalues(self) -> pd.Series:
        """Each row's value on its own group's curve."""
        parts = {key: fit.fittedvalues for key, fit in self._fits.items() if fit is not None}
        apart = _assemble(parts, self._groups.rows, self._design.index).rename("fittedvalues")
        return (
            apart if self._stacked is None else apart.mask(~np.isnan(self._stacked), self._stacked)
        )

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted value."""
        if self._design.classes is not None:
            raise AttributeError("A classifier has no residuals.")
        return (self._design.expand(self._design.y) - self.fittedvalues).rename("resid")

    def predict(self, newdata: Any = None, **options: Any) -> pd.Series:
        """Evaluate each row on its own group's curve.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            With the `by` columns. By default, the data of the fit.
        **options
            As for `LoessResults.predict`.

        Returns
        -------
        pandas.Series
            On the index of `newdata`, with NaN for a group that has no fit.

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

    def confidence_band(
        self,
        newdata: Any = None,
        *,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        derivative: Derivative = 0,
    ) -> pd.DataFrame:
        """Give each group's confidence band, in one long table.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            With the `by` columns. By default, a grid over each group's own data.
        level, method, simultaneous, derivative
            As for `LoessResults.confidence_band`. The level holds for each group by itself.

        Returns
        -------
        pandas.DataFrame
            The `by` columns, the predictors' columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> list(lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year").confidence_band())
        ['year', 'displ', 'fit', 'se', 'lower', 'upper']
        """
        options, names = BandOptions(level, method, simultaneous, derivative), self._groups.names
        if newdata is None:

            def on_grid(key: Any) -> pd.DataFrame:
                analysis = self._curve(key)
                frame = band(analysis, default_grid(analysis), options)
                parts = zip(names, key if len(names) > 1 else [key])
                # Repeated by hand, since pandas would spread a key that is a tuple over the rows.
                return _with_keys(
                    {k: pd.Series([v]).array.repeat(len(frame)) for k, v in parts}, frame
                )

            return pd.concat(self._each(self._fits, on_grid, "band").values(), ignore_index=True)
        table = Table(newdata, "The new data")
        rows = self._groups.locate(table)

        def on_rows(key: Hashable) -> pd.DataFrame:
            analysis = self._curve(key)
            return band(analysis, locate(analysis, table.take(rows[key])), options).iloc[:, -4:]

        points = self._design.predictors.locate(newdata).frame
        numbers = _assemble(self._each(rows, on_rows, "band"), rows, table.index)
        values = np.broadcast_to(numbers.to_numpy().T, (4, len(table)))
        return _with_keys({name: table[name].array for name in names}, band_frame(points, values))

    def difference(
        self,
        a: Hashable,
        b: Hashable,
        newdata: Any = None,
        *,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        derivative: Derivative = 0,
    ) -> pd.DataFrame:
        """Give the band for group a's curve less group b's, on the scale of the response.

        Parameters
        ----------
        a, b : hashable
            The groups' keys. Their errors are taken to be independent.
        newdata : DataFrame, mapping or values, optional
            By default, a grid over the range that both groups cover.
        level, method, simultaneous, derivative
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
        options, pair = BandOptions(level, method, simultaneous, derivative), (a, b)
        first, second = map(self._curve, pair)
        if first is second:
            raise LoessError(f"difference needs two groups, but both are {a!r}.")
        query = shared_grid(first, second) if newdata is None else locate(first, newdata)
        return band_frame(query.frame, difference(first, second, query, options))

    def summary(self) -> Summary:
        """Report the fits, with a row for each group.

        Returns
        -------
        Summary
            It prints as text, and has `as_text`, `as_html`, `as_latex` and `methods_text`.

        Examples
        --------
        >>> import loesskit as lk
        >>> print(lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year").summary())
        Call:
        loess('hwy ~ displ', by='year')
        ...
        """
        return describe.groups(self._analyses(), self._failures, len(self._design.index))

    def plot(
        self,
        ax: Any = None,
        *,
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
        bins: int | bool | None = None,
        paths: bool = False,
        scatter_kws: Mapping[str, Any] | None = None,
        band_kws: Mapping[str, Any] | None = None,
        **style: Any,
    ) -> Any:
        """Draw the groups in their own colours, or each in a panel.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Facets take its place in the figure.
        facets : bool, default False
            Give each group a panel. Fits with two predictors always have them.
        sharey : bool, default True
            Whether the facets have one y axis.
        palette : str, list or mapping, optional
            The groups' colours: the name of a matplotlib colour map, a list in the groups' order,
            or a mapping from their keys. `color` takes the same.
        points, band, level, method, simultaneous, prediction, derivative, bins, paths
            As for `LoessResults.plot`.
        scatter_kws, band_kws, **style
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

        options = BandOptions(level, method, simultaneous, derivative)
        look = PlotOptions(
            options, points, band, prediction, bins, paths, scatter_kws or {}, band_kws or {}, style
        )
        return draw_groups(self._analyses(), ax, facets, sharey, palette, look)

    def _analyses(self, most: int | None = None) -> dict[Hashable, Analysis]:
        return {key: self[key]._analysis for key in list(self._fits)[:most]}

    def _brief(self) -> Summary:
        return describe.some_groups(self._analyses(BRIEF_GROUPS), len(self), self._failures)

    def _why_absent(self, key: Hashable) -> str:
        if key in self._failures:
            return f"The group {key!r} could not be fitted. {self._failures[key]}"
        return f"There is no group {key!r}. {suggest(key, self._fits)}"

    def _results(self, key: Hashable) -> Any:
        if (key := self._groups.key(key)) not in self._fits:
            raise LoessError(self._why_absent(key))
        return self[key]

    def _curve(self, key: Hashable) -> Analysis:
        if self._design.classes is not None:
            raise LoessError("A classifier has no confidence band.")
        return self._results(key)._analysis

    def _each(self, keys: Any, action: Callable[[Any], Any], product: str) -> dict[Hashable, Any]:
        return for_each(keys, action, product, self._settings.progress)[0]

    def _by_group(self, method: str, newdata: Any, options: Mapping[str, Any]) -> Any:
        table = None if newdata is None else Table(newdata, "The new data")
        rows = self._groups.rows if table is None else self._groups.locate(table)

        def call(key: Hashable) -> Any:
            own = None if table is None else table.take(rows[key])
            return getattr(self._results(key), method)(own, **options)

        parts = self._each(self._fits if table is None else rows, call, "prediction")
        return _assemble(parts, rows, self._design.index if table is None else table.index)

    def _fit_group(self, key: Hashable) -> Any:
        design = self._design.subset(self._groups.rows[key])
        results = self._fit(design, replace(self._settings, progress=False))
        if results.nobs <= len(results._analysis.fit.problem.terms):
            raise LoessError(f"A curve would only join its {count(results.nobs, 'row')}.")
        return results


def _assemble(parts: Mapping[Hashable, Any], rows: Mapping[Hashable, Ints], index: pd.Index) -> Any:
    """The groups' Series or frames, each put back at its `rows` of the index."""
    if not parts:
        return pd.Series(np.nan, index)
    joined = pd.concat(parts.values(), ignore_index=True)
    joined.index = pd.Index(np.concatenate([rows[key] for key in parts]))
    return joined.reindex(range(len(index))).set_axis(index.view())


def _with_keys(keys: Mapping[str, Any], frame: pd.DataFrame) -> pd.DataFrame:
    for position, (name, values) in enumerate(keys.items()):
        frame.insert(position, unclashed(name), values, allow_duplicates=True)
    return frame
