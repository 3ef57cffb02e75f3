"""The results of a fit by group."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy

from loesskit.analysis.bands import COLUMNS, BandOptions
from loesskit.analysis.comparisons import compare, side
from loesskit.analysis.groups import GroupFits
from loesskit.analysis.model import Together
from loesskit.arrays import Ints
from loesskit.design.frame import Design
from loesskit.design.groups import Groups
from loesskit.design.table import Table, is_table
from loesskit.errors import LoessError, NotApplicableError
from loesskit.inference.comparison import NO_TEST, FTest
from loesskit.progress import long_job
from loesskit.report import phrases
from loesskit.report.collection import Listing
from loesskit.report.summary import Summary
from loesskit.results.collection import Collection
from loesskit.results.comparisons import Compared
from loesskit.results.quantiles import QuantileResults

BRIEF_GROUPS, MOST_PAIRED_GROUPS = 20, 8


class GroupResults(Collection, Compared):
    """One fit for each group, as ``by=`` gives them: a read-only mapping from key to results.

    A group that could not be fitted is not among the keys, and its rows have NaN. With a list of
    quantiles, `predict`, `fittedvalues` and `resid` have a column for each, and the groups are
    compared at one of them, as in ``fits.at_quantile(0.9).test()``.

    Examples
    --------
    >>> import loesskit as lk
    >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year")
    >>> list(fits), fits[1999].nobs
    ([1999, 2008], 117)
    >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", quantile=[0.1, 0.9])
    >>> fits.fittedvalues.shape, list(fits[1999])
    ((234, 2), [0.1, 0.9])
    """

    _noun = "group"
    _source: GroupFits
    _design: Design
    _groups: Groups

    def __init__(self, source: GroupFits) -> None:
        super().__init__(
            source.fits, source.failures, source.groups.names, source.settings.progress
        )
        vars(self).update(_source=source, _design=source.design, _groups=source.groups)

    @property
    def fittedvalues(self) -> Any:
        """Each row's value on its own group's curve."""
        parts = {key: fit.fittedvalues for key, fit in self._fits.items() if fit is not None}
        found = _assemble(parts, self._groups.rows, self._design.index)
        if (stacked := self._source.stacked) is None:
            return found
        return found.mask(~np.isnan(stacked), stacked).rename("fittedvalues")

    @property
    def resid(self) -> Any:
        """The response less the fitted value."""
        design = self._design
        if self._source.stacked is None:
            return _assemble({k: self[k].resid for k in self}, self._groups.rows, design.index)
        return (design.expand(design.y) - self.fittedvalues).rename("resid")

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
        return self._by_row("predict", newdata, **options)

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
        return self._by_row("predict_proba", newdata, **options)

    def survival(self, newdata: Any, times: Any, **options: Any) -> pd.DataFrame:
        """Give survival probabilities from each group's Cox model, in one long table.

        Parameters
        ----------
        newdata, times, **options
            As for `CoxResults.survival`. Without the `by` columns, every group takes every row.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("Surv(time, status) ~ age", lk.datasets.load("lung"), by="sex")
        >>> fits.survival({"age": [60]}, 365)["fit"].is_monotonic_increasing
        True
        """
        if not self._design.follow_up:
            raise NotApplicableError("Only a formula such as Surv(time, died) ~ x has survival.")
        return self._table_at("survival", newdata, times, **options)

    def centile(self, newdata: Any = None) -> pd.Series:
        """Place each row's response among its own group's quantiles, between 0 and 1.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            As for `predict`, and with the response. See `QuantileResults.centile`.

        Returns
        -------
        pandas.Series

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", quantile=[0.1, 0.9])
        >>> fits.centile({"year": [2008], "displ": [3], "hwy": [40]}).round(2).tolist()
        [1.0]
        """
        return scipy.special.ndtr(self.zscore(newdata)).rename("centile")

    def zscore(self, newdata: Any = None) -> pd.Series:
        """Give each row's normal score among its own group's quantiles.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            As for `centile`. See `QuantileResults.zscore`.

        Returns
        -------
        pandas.Series

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", quantile=[0.1, 0.9])
        >>> fits.zscore().shape
        (234,)
        """
        if not self._quantiles:
            raise LoessError("Centiles need a list of quantiles, as in quantile=[0.1, 0.5, 0.9].")
        return self._by_row("zscore", newdata)

    def test(self) -> pd.DataFrame:
        """Test whether the groups' curves differ at all, in level or in shape.

        The test allows for the noise, the clusters and the weights. It does not depend on the
        groups' own windows, and their predictors need not have the same distribution. With
        several terms in the formula, it tests that one model, coefficients included, serves all.

        Returns
        -------
        pandas.DataFrame
            `F`, `df` and `pvalue`. The first row, "overall", is for all groups at once. With three
            to eight groups each pair follows, and `pvalue_holm` allows for the number of pairs.

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="drv")
        >>> bool(fits.test().loc["overall", "pvalue"] < 0.001)
        True
        """
        from statsmodels.stats.multitest import multipletests

        self._require_curves("test()")
        if len(keys := self._testable()) < 2:
            raise LoessError(
                f"A test needs two groups with residual degrees of freedom, but has {len(keys)}."
            )
        pairs = list(combinations(keys, 2)) if 2 < len(keys) <= MOST_PAIRED_GROUPS else []
        names = ["overall", *(" vs ".join(map(phrases.key, pair)) for pair in pairs)]
        tests = np.array([self._overall, *map(self._compare, pairs)])
        table = pd.DataFrame(tests, pd.Index(names, name="groups"), ["F", "df", "pvalue"])
        if pairs:
            table["pvalue_holm"] = [tests[0, 2], *multipletests(tests[1:, 2], method="holm")[1]]
        return table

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
        if not self._quantiles:
            raise LoessError("at_quantile picks one from a list, as in quantile=[0.1, 0.9].")
        fits = {key: each[quantile] for key, each in self.items()}
        settings = replace(self._source.settings, quantile=quantile)
        return GroupResults(replace(self._source, settings=settings, fits=fits))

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
        has_test = self._design.classes is None and not self._quantiles
        return self._listing().full(len(self._design.index), self._overall if has_test else None)

    def plot(
        self,
        ax: Any = None,
        *,
        term: str | None = None,
        facets: bool | None = None,
        sharey: bool = True,
        palette: Any = None,
        **options: Any,
    ) -> Any:
        """Draw the groups in their own colours, or each in a panel.

        More than 5 curves on one axes have no points or bands unless those are asked for, and more
        than 20 share a colour. Adjusted curves are all averaged over everyone's covariates.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Facets take its place in the figure.
        term : str, optional
            The smooth, if the formula has several.
        facets : bool, optional
            Give each group a panel. Two predictors, or a list of quantiles, always have them.
        sharey : bool, default True
            Whether the facets have one y axis.
        palette : str, list or mapping, optional
            The groups' colours: the name of a matplotlib colour map, a list in the groups' order,
            or a mapping from their keys. `color` takes the same. With a list, the quantiles'.
        **options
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
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", quantile=[0.1, 0.9])
        >>> fits.plot().shape
        (1, 2)
        """
        from loesskit.report.plots.groups import draw_groups
        from loesskit.report.plots.options import PlotOptions
        from loesskit.report.plots.quantiles import draw_quantiles

        look = PlotOptions.of(**options)
        if self._quantiles and facets is not False:
            each = {key: self._shown(key)._analyses for key in self}
            return draw_quantiles(each, term, ax, sharey, palette, look)
        self._one_quantile("plot()")
        models = {key: self._shown(key)._analysis for key in self}
        return draw_groups(models, term, ax, bool(facets), sharey, palette, look)

    def _brief(self) -> Summary:
        return self._listing(BRIEF_GROUPS).brief(len(self))

    def _listing(self, most: int | None = None) -> Listing:
        models = {key: self[key]._analyses for key in list(self)[:most]}
        return Listing(self._report, models, self._failures)

    def _key(self, given: Any) -> Hashable:
        return self._groups.key(given)

    def _fit(self, key: Hashable) -> Any:
        return self._source.fit(key)

    def _results(self, key: Hashable) -> Any:
        if key not in self:
            raise LoessError(self._why_absent(self._key(key)))
        return self[key]

    def _joined(self, tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
        return _assemble(tables, self._groups.rows, self._design.index)

    def _shown(self, key: Hashable) -> Any:
        results = self._results(key)
        return results._beside(self._everyone) if self._everyone else results

    @cached_property
    def _everyone(self) -> Together | None:
        """All the groups, if their curves are adjusted and can be averaged over the same rows."""
        with suppress(LoessError):
            if self._first._analysis.has_population:
                everyone = self._together(list(self))
                for model in everyone.models:
                    model.beside(everyone)
                return everyone
        return None

    def _together(self, keys: Sequence[Hashable]) -> Together:
        models = [self._results(key)._analysis for key in keys]
        rows = np.concatenate([self._groups.rows[self._key(key)] for key in keys])
        return Together(models, self._design.subset(rows))

    def _sides(self, a: Any, b: Any, newdata: Any, term: str | None, options: BandOptions) -> Any:
        self._require_curves(f"difference({a!r}, {b!r})")
        if self._design.follow_up:
            raise LoessError(
                "Each group has a baseline hazard of its own, so the curves' heights cannot "
                f"be compared. Fit one model, as in lo(x, by={self._names[0]})."
            )
        models = [self._results(key)._analysis for key in (a, b)]
        if models[0] is models[1]:
            raise LoessError(f"A comparison needs two groups, but both are {a!r}.")
        if term or not models[0].are_whole_rows(newdata):
            among = self._everyone or self._together([a, b])
            models = [model.beside(among) for model in models]
        return [side(model, newdata, term, options) for model in models]

    def _side_name(self, key: Hashable, term: str | None) -> str:
        return phrases.named_key(self._names, key)

    @cached_property
    def _overall(self) -> FTest:
        return self._compare(keys) if len(keys := self._testable()) > 1 else NO_TEST

    def _testable(self) -> list[Hashable]:
        return [key for key, fit in self.items() if fit._analysis.statistics.has_freedom]

    def _compare(self, keys: Sequence[Hashable]) -> FTest:
        with long_job("Testing", self._progress):
            return compare(self._together(keys))

    @property
    def _quantiles(self) -> list[float]:
        """Those of a list, and none for any other fit."""
        return [quantile for quantile in self._first._analyses if quantile is not None]

    def _one_quantile(self, call: str) -> None:
        if self._quantiles:
            raise NotApplicableError(
                f"Choose one quantile first, as in fits.at_quantile({self._quantiles[0]}).{call}."
            )

    def _require_curves(self, call: str) -> None:
        self._one_quantile(call)
        if self._design.classes is not None:
            raise LoessError("A classifier has no curves to compare.")

    def _of_terms(self, name: str, action: Callable[[Any], Any]) -> Any:
        self._one_quantile(name)
        return super()._of_terms(name, action)

    def _keyed(self, newdata: Any) -> Table | None:
        """New data that says which group each row is in."""
        table = Table(newdata, "The new data") if is_table(newdata) else None
        return table if table is not None and set(self._names) & set(table.names) else None

    def _routed(self, table: Table, action: Callable[[Any, Any], Any]) -> tuple[dict, dict]:
        """What the action gives for each key and its rows of new data, and where those rows are."""
        rows = self._groups.locate(table) or {next(iter(self)): np.arange(0)}
        return self._each(lambda key: action(key, table.take(rows[key])), rows), rows

    def _by_row(self, name: str, newdata: Any, **options: Any) -> Any:
        """A method that gives a value for each row, of the new data or of the fit's own."""

        def call(key: Hashable, own: Any = newdata) -> Any:
            return getattr(self._results(key), name)(own, **options)

        if (table := self._keyed(newdata)) is not None:
            return _assemble(*self._routed(table, call), table.index)
        if newdata is None:
            return _assemble(self._each(call), self._groups.rows, self._design.index)
        return pd.concat(self._each(call), names=self._names)

    def _table_at(self, name: str, newdata: Any, /, *arguments: Any, **options: Any) -> Any:
        """Tables that have a row for each row of the new data are put back in its order."""
        if (table := self._keyed(newdata)) is None:
            return self._table(name, newdata, *arguments, **options)
        parts, rows = self._routed(
            table, lambda key, own: getattr(self._shown(key), name)(own, *arguments, **options)
        )
        if any(len(part) != len(rows[key]) for key, part in parts.items()):
            return self._stacked(parts)
        found = _assemble(parts, rows, table.index)
        if sum(map(len, parts.values())) < len(found):  # Rows without a fit keep their predictors.
            for column in set(found).intersection(self._design.inputs).difference(COLUMNS):
                found[column] = table[column].array
        return self._with_keys(found, [table[column].array for column in self._names])

    def _bands(self, newdata: Any, term: str | None, options: BandOptions) -> pd.DataFrame:
        if self._design.classes is not None:
            raise LoessError("A classifier has no confidence band.")
        if not self._quantiles or self._keyed(newdata) is None:
            return super()._bands(newdata, term, options)
        # Each quantile's rows stay in the order of the new data.
        each = QuantileResults({level: self.at_quantile(level) for level in self._quantiles})
        table = each._bands(newdata, term, options)
        table.insert(len(self._names), "quantile", table.pop("quantile"))
        return table


def _assemble(parts: Mapping[Hashable, Any], rows: Mapping[Hashable, Ints], index: pd.Index) -> Any:
    """The groups' Series or frames, each put back at its `rows` of the index."""
    if not parts:
        return pd.Series(np.nan, index)
    joined = pd.concat(parts.values(), ignore_index=True)
    joined.index = pd.Index(np.concatenate([rows[key] for key in parts]))
    return joined.reindex(range(len(index))).set_axis(index.view())
