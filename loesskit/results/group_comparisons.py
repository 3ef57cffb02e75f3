"""Whether, and where, the groups' curves differ."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.comparisons import compare, difference
from loesskit.analysis.units import as_response, with_per
from loesskit.errors import LoessError
from loesskit.inference.comparison import NO_TEST, FTest
from loesskit.progress import long_job
from loesskit.report import phrases
from loesskit.results.group_terms import GroupTerms
from loesskit.results.regression import Derivative

MOST_PAIRED_GROUPS = 8


class GroupComparisons(GroupTerms):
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

        if self._design.classes is not None:
            raise LoessError("A classifier has no curves to compare.")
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
        """Give the band for group a's curve less group b's, on the scale of the response.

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
        first, second = self._pair(a, b, newdata, term)
        band = difference(first, second, newdata, term, options)
        return band if derivative else as_response(self._design, band, difference=True)

    def plot_difference(
        self,
        a: Hashable,
        b: Hashable,
        ax: Any = None,
        *,
        term: str | None = None,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        derivative: Derivative = 0,
        per: Any = None,
        band_kws: Mapping[str, Any] | None = None,
        **style: Any,
    ) -> Any:
        """Draw group a's curve less group b's, with its band and a line at zero.

        Parameters
        ----------
        a, b, term, level, method, simultaneous, derivative, per
            As for `difference`. To search the whole curve for a difference, make it simultaneous.
        ax : matplotlib.axes.Axes, optional
        band_kws, **style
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
        from loesskit.report.plots.groups import draw_difference
        from loesskit.report.plots.options import PlotOptions

        options = BandOptions(level, method, simultaneous, with_per(derivative, per))
        look = PlotOptions(options, band_style=band_kws or {}, style=style)
        names = " less ".join(phrases.named_key(self._groups.names, key) for key in (a, b))
        first, second = self._pair(a, b, None, term)
        return draw_difference(first, second, term, names, ax, look)

    @cached_property
    def _overall(self) -> FTest:
        keys = self._testable() if self._design.classes is None else []
        return self._compare(keys) if len(keys) > 1 else NO_TEST

    def _testable(self) -> list[Hashable]:
        return [key for key, model in self._analyses().items() if model.statistics.has_freedom]

    def _compare(self, keys: Sequence[Hashable]) -> FTest:
        with long_job("Testing", self._settings.progress):
            return compare(self._together(keys))

    def _pair(self, a: Hashable, b: Hashable, newdata: Any, term: str | None) -> list[Any]:
        """Two groups' models, whose curves are averaged over the same rows."""
        pair = [self._curve(a), self._curve(b)]
        if pair[0] is pair[1]:
            raise LoessError(f"difference needs two groups, but both are {a!r}.")
        if term is None and pair[0].are_whole_rows(newdata):
            return pair
        keys = [self._groups.key(key) for key in (a, b)]
        if all(self._shown(key) is not model for key, model in zip(keys, pair)):
            return [self._shown(key) for key in keys]
        return [model.beside(self._together(keys)) for model in pair]
