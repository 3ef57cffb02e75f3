"""What the results for several groups, quantiles or responses have in common."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from loesskit.analysis.bands import COLUMNS, BandOptions
from loesskit.analysis.each import for_each
from loesskit.analysis.units import with_per
from loesskit.errors import NotApplicableError, suggest
from loesskit.report import phrases
from loesskit.report.describe import Report
from loesskit.results.base import Displayed
from loesskit.results.regression import Derivative


class Collection(Displayed, Mapping[Any, Any]):
    """A read-only mapping of fits, which may be collections themselves.

    The parts of a key have `names`. A fit that is None is made by `_fit` when it is asked for.
    """

    _noun: ClassVar[str]
    _fits: dict[Any, Any]
    _failures: Mapping[Hashable, str]
    _names: list[str]
    _progress: bool

    def __init__(
        self, fits: dict[Any, Any], failures: Mapping, names: Sequence[str], progress: bool
    ) -> None:
        vars(self).update(_fits=fits, _failures=failures, _names=list(names), _progress=progress)

    def __getitem__(self, key: Hashable) -> Any:
        if (key := self._key(key)) not in self._fits:
            raise KeyError(self._why_absent(key))
        if self._fits[key] is None:
            self._fits[key] = self._fit(key)
        return self._fits[key]

    def __contains__(self, key: Any) -> bool:
        return self._key(key) in self._fits

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def failures(self) -> dict[Hashable, str]:
        """The keys that could not be fitted, with the reasons."""
        return dict(self._failures)

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients of an additive model, with a row for each fit."""
        return self._coefficients("params")

    @property
    def bse(self) -> pd.DataFrame:
        """Their standard errors."""
        return self._coefficients("bse")

    @property
    def tvalues(self) -> pd.DataFrame:
        """Each coefficient over its standard error."""
        return self._coefficients("tvalues")

    @property
    def pvalues(self) -> pd.DataFrame:
        """Their p-values."""
        return self._coefficients("pvalues")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the confidence intervals of an additive model's coefficients.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        pandas.DataFrame
            As for `AdditiveResults.conf_int`, indexed by key and coefficient.

        Examples
        --------
        >>> import loesskit as lk
        >>> lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"), by="year").conf_int().shape
        (6, 2)
        """
        return self._of_terms("conf_int", lambda fit: fit.conf_int(alpha))

    def confidence_band(
        self,
        newdata: Any = None,
        *,
        term: str | None = None,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        derivative: Derivative = 0,
        per: Any = None,
    ) -> pd.DataFrame:
        """Give each curve's confidence band, in one long table.

        Groups' adjusted curves are all averaged over everyone's covariates.

        Parameters
        ----------
        newdata : DataFrame, mapping or values, optional
            A row that has the `by` columns goes to its own group, and any other to every curve.
            By default, a grid over each curve's own data.
        term, level, method, simultaneous, derivative, per
            As for `LoessResults.confidence_band`. The level holds for each curve by itself.

        Returns
        -------
        pandas.DataFrame
            The keys (`response`, the `by` columns or `quantile`), the predictors' columns, `fit`,
            `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> cars = lk.datasets.load("mpg")
        >>> list(lk.loess("hwy ~ displ", cars, by="year").confidence_band())
        ['year', 'displ', 'fit', 'se', 'lower', 'upper']
        >>> list(lk.loess("hwy ~ displ", cars, by="year", quantile=[0.1, 0.9]).confidence_band())
        ['year', 'quantile', 'displ', 'fit', 'se', 'lower', 'upper']
        >>> list(lk.smooth(cars["displ"], cars[["cty", "hwy"]]).confidence_band())
        ['response', 'displ', 'fit', 'se', 'lower', 'upper']
        """
        options = BandOptions(level, method, simultaneous, with_per(derivative, per))
        return self._bands(newdata, term, options)

    def jumps(self, derivative: int = 0, **options: Any) -> pd.DataFrame:
        """Measure each curve's steps at its `breaks`, in one long table.

        Parameters
        ----------
        derivative, **options
            As for `LoessResults.jumps`.

        Returns
        -------
        pandas.DataFrame
            The keys' columns, the break's place, `fit`, `se`, `lower`, `upper` and `pvalue`.

        Examples
        --------
        >>> import loesskit as lk
        >>> list(lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year", breaks=[4]).jumps())
        ['year', 'displ', 'fit', 'se', 'lower', 'upper', 'pvalue']
        """
        return self._table("jumps", derivative=derivative, **options)

    def contrast(
        self, newdata: Any = None, *, reference: Any = None, **options: Any
    ) -> pd.DataFrame:
        """Compare each curve with its own value at a reference point, in one long table.

        Parameters
        ----------
        newdata
            As for `confidence_band`.
        reference, **options
            As for `LoessResults.contrast`.

        Returns
        -------
        pandas.DataFrame
            The keys, the predictors' columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year")
        >>> fits.contrast([2], reference=2)["fit"].tolist()
        [0.0, 0.0]
        """
        return self._table_at("contrast", newdata, reference=reference, **options)

    def maximum(self, **options: Any) -> pd.DataFrame:
        """Find where each curve is highest, in one long table.

        Parameters
        ----------
        **options
            As for `LoessResults.maximum`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import loesskit as lk
        >>> list(lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year").maximum())
        ['year', 'displ', 'lower', 'upper', 'fit', 'at_edge']
        """
        return self._table("maximum", **options)

    def minimum(self, **options: Any) -> pd.DataFrame:
        """Find where each curve is lowest, in one long table.

        Parameters
        ----------
        **options
            As for `LoessResults.minimum`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import loesskit as lk
        >>> list(lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year").minimum())
        ['year', 'displ', 'lower', 'upper', 'fit', 'at_edge']
        """
        return self._table("minimum", **options)

    def crossings(self, value: Any, **options: Any) -> pd.DataFrame:
        """Find where each curve passes a value, in one long table.

        Parameters
        ----------
        value, **options
            As for `LoessResults.crossings`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import loesskit as lk
        >>> list(lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year").crossings(25))
        ['year', 'displ', 'lower', 'upper', 'rising', 'at_edge']
        """
        return self._table("crossings", value, **options)

    def effect(self, name: str | None = None, newdata: Any = None, **options: Any) -> pd.DataFrame:
        """Give one term's effect in each fit, in one long table.

        Parameters
        ----------
        name, newdata, **options
            As for `LoessResults.effect`.

        Returns
        -------
        pandas.DataFrame
            The keys, the term's columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"), by="year")
        >>> list(fits.effect("drv"))
        ['year', 'drv', 'fit', 'se', 'lower', 'upper']
        """
        return self._table("effect", name, newdata, **options)

    def components(self) -> pd.DataFrame:
        """Split each row's response into its parts, as `LoessResults.components` does.

        Returns
        -------
        pandas.DataFrame
            On the data's index. A row has its own group's parts. Quantiles and responses each have
            columns of their own, under their key.

        Examples
        --------
        >>> import loesskit as lk
        >>> lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year").components().shape
        (234, 3)
        """
        return self._joined(self._each(lambda key: self._method(self[key], "components")()))

    def plot_components(self, ax: Any = None, *, term: str | None = None, **style: Any) -> Any:
        """Draw the `components` in panels, with a colour for each fit.

        Parameters
        ----------
        ax, term, **style
            As for `LoessResults.plot_components`.

        Returns
        -------
        numpy.ndarray of matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> len(lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year").plot_components())
        3
        """
        from loesskit.report.plots.components import draw_components

        return draw_components(dict(self._models()), term, ax, style)

    def _models(self) -> Iterator[tuple[str, Any]]:
        """The model of every single fit, with its keys in words."""
        for key, fit in self.items():
            for name, model in (
                fit._models() if isinstance(fit, Collection) else [("", fit._analysis)]
            ):
                yield f"{phrases.key(key)}, {name}".removesuffix(", "), model

    def _joined(self, tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
        """The fits' tables of their own rows, as one on the data's index."""
        return pd.concat(tables, axis=1, names=self._names)

    def _table(self, name: str, /, *arguments: Any, **options: Any) -> pd.DataFrame:
        """The tables that a method of each fit gives, one below the other, with the keys first."""
        tables = self._each(lambda key: self._method(self._shown(key), name)(*arguments, **options))
        return self._stacked(tables)

    def _coefficients(self, name: str) -> pd.DataFrame:
        table = self._of_terms(name, lambda fit: getattr(fit, name))
        return table.unstack().reindex(columns=table.index.get_level_values(-1).unique())

    def _of_terms(self, name: str, action: Callable[[Any], Any]) -> Any:
        if not hasattr(type(self._first), name):
            raise NotApplicableError(
                f"Only a formula with several terms, such as y ~ lo(x) + z, has {name}."
            )
        return pd.concat(self._each(lambda key: action(self[key])), names=self._names)

    def _method(self, fit: Any, name: str) -> Any:
        if not hasattr(type(fit), name):
            raise NotApplicableError(f"These are {type(fit).__name__}, which have no {name}.")
        return getattr(fit, name)

    def _table_at(self, name: str, newdata: Any, /, *arguments: Any, **options: Any) -> Any:
        """The same for a method of new data, whose rows may say which fit they belong to."""
        return self._table(name, newdata, *arguments, **options)

    def _bands(self, newdata: Any, term: str | None, options: BandOptions) -> pd.DataFrame:
        return self._table_at("confidence_band", newdata, term=term, **vars(options))

    def _stacked(self, tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(tables.values(), ignore_index=True)
        owners = np.repeat(np.arange(len(tables)), list(map(len, tables.values())))
        parts = zip(*tables) if self._names[1:] else [tables]
        return self._with_keys(table, [pd.Series(list(part)).array.take(owners) for part in parts])

    def _with_keys(self, table: pd.DataFrame, keys: Sequence[Any]) -> pd.DataFrame:
        for position, (name, values) in enumerate(zip(self._names, keys)):
            table.insert(position, name + "_" * (name in [*COLUMNS, *table]), values, True)
        return table

    def _each(self, action: Callable[[Any], Any], keys: Any = None) -> dict[Any, Any]:
        """What the action gives for each key. Those for which it fails are named in a warning."""
        keys = self._fits if keys is None else keys
        return for_each(keys, action, "result", self._progress, self._noun)[0]

    def _key(self, given: Any) -> Hashable:
        """A key as the mapping spells it."""
        return given

    def _fit(self, key: Hashable) -> Any:
        raise NotImplementedError

    def _shown(self, key: Hashable) -> Any:
        """A fit as it appears in the collection's own tables."""
        return self[key]

    @property
    def _first(self) -> Any:
        return self[next(iter(self))]

    @property
    def _report(self) -> type[Report]:
        return self._first._report

    def _explain(self, name: str) -> None:
        if hasattr(type(self._first), name):
            raise NotApplicableError(
                f"Each {self._noun} has its own {name}, as in fit[{next(iter(self))!r}].{name}."
            )
        super()._explain(name)

    def _why_absent(self, key: Hashable) -> str:
        if key in self._failures:
            return f"The {self._noun} {key!r} could not be fitted. {self._failures[key]}"
        return f"There is no {self._noun} {key!r}. {suggest(key, self._fits)}"
