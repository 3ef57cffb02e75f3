"""The coefficients and effects of a `by=` call whose formula has several terms."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from loesskit.errors import NotApplicableError
from loesskit.results.group_mapping import GroupMapping


class GroupTerms(GroupMapping):
    @property
    def params(self) -> pd.DataFrame:
        """The coefficients of an additive model, with a row for each group."""
        return self._table("params")

    @property
    def bse(self) -> pd.DataFrame:
        """Their standard errors."""
        return self._table("bse")

    @property
    def pvalues(self) -> pd.DataFrame:
        """Their p-values."""
        return self._table("pvalues")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the confidence intervals of an additive model's coefficients.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        pandas.DataFrame
            As for `AdditiveResults.conf_int`, indexed by group and coefficient.

        Examples
        --------
        >>> import loesskit as lk
        >>> lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"), by="year").conf_int().shape
        (6, 2)
        """
        return self._joined(lambda fit: fit.conf_int(alpha), "interval")

    def effect(self, name: str | None = None, newdata: Any = None, **options: Any) -> pd.DataFrame:
        """Give one term's effect in each group, in one long table.

        Parameters
        ----------
        name, newdata, **options
            As for `AdditiveResults.effect`.

        Returns
        -------
        pandas.DataFrame
            The `by` columns, the term's columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"), by="year")
        >>> list(fits.effect("drv"))
        ['year', 'drv', 'fit', 'se', 'lower', 'upper']
        """
        table = self._joined(lambda fit: fit.effect(name, newdata, **options), "effect")
        return table.droplevel(-1).reset_index(allow_duplicates=True)

    def _table(self, name: str) -> pd.DataFrame:
        table = self._joined(lambda fit: getattr(fit, name), "coefficient")
        return table.unstack().reindex(columns=table.index.get_level_values(-1).unique())

    def _joined(self, action: Callable[[Any], Any], product: str) -> Any:
        if not self._design.is_additive:
            raise NotApplicableError(
                f"Only a formula with several terms, such as y ~ lo(x) + z, has {product}s."
            )
        every = self._each(self._fits, lambda key: action(self[key]), product)
        return pd.concat(every, names=self._groups.names)
