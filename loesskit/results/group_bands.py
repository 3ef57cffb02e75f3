"""The groups' bands and contrasts, as long tables."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import COLUMNS, BandOptions, band_frame, unclashed
from loesskit.analysis.units import with_per
from loesskit.arrays import Ints
from loesskit.design.table import Table, is_table
from loesskit.results.group_comparisons import GroupComparisons
from loesskit.results.regression import Derivative, RegressionResults


class GroupBands(GroupComparisons):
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
        """Give each group's confidence band, in one long table.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            Without the `by` columns, every group is evaluated at every row. By default, a grid
            over each group's own data.
        term : str, optional
            The smooth, if the formula has several.
        level, method, simultaneous, derivative, per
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
        options = BandOptions(level, method, simultaneous, with_per(derivative, per))
        return self._bands("confidence_band", newdata, term, vars(options))

    def contrast(
        self, newdata: Any = None, *, reference: Any, term: str | None = None, **options: Any
    ) -> pd.DataFrame:
        """Compare each group's curve with its own value at a reference point, in one long table.

        Parameters
        ----------
        newdata, term
            As for `confidence_band`.
        reference, **options
            As for `LoessResults.contrast`.

        Returns
        -------
        pandas.DataFrame
            The `by` columns, the predictors' columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fits = lk.loess("hwy ~ displ", lk.datasets.load("mpg"), by="year")
        >>> fits.contrast([2], reference=2)["fit"].tolist()
        [0.0, 0.0]
        """
        return self._bands("contrast", newdata, term, {"reference": reference, **options})

    def _bands(
        self, method: str, newdata: Any, term: str | None, options: dict[str, Any]
    ) -> pd.DataFrame:
        """The tables that a method of each group gives, as one, with the `by` columns first."""
        names = self._groups.names

        def band(key: Hashable, points: Any) -> pd.DataFrame:
            results = self._results(key)
            if not isinstance(results, Mapping):
                results = RegressionResults(self._shown(key))
            return getattr(results, method)(points, term=term, **options)

        if newdata is None or self._lacks_keys(newdata):

            def whole(key: Any) -> pd.DataFrame:
                frame = band(key, newdata)
                parts = zip(names, key if len(names) > 1 else [key])
                # Repeated by hand, since pandas would spread a key that is a tuple over the rows.
                return _with_keys(
                    {k: pd.Series([v]).array.repeat(len(frame)) for k, v in parts}, frame
                )

            return pd.concat(self._each(self._fits, whole, "band").values(), ignore_index=True)
        table = Table(newdata, "The new data")
        rows = self._groups.locate(table)

        parts = self._each(rows, lambda key: band(key, table.take(rows[key])), "band")
        design = self._design
        if term or method == "contrast":
            own = self._curve(next(iter(self)))
            design = design.alone(own.smooth(term or own.named_by(options["reference"]), "A band"))
        points = design.inputs_in(newdata)
        numbers = assemble({k: part.iloc[:, -4:] for k, part in parts.items()}, rows, table.index)
        values = [numbers.get(name, numbers).array for name in COLUMNS]
        return _with_keys({name: table[name].array for name in names}, band_frame(points, values))

    def _lacks_keys(self, newdata: Any) -> bool:
        if not is_table(newdata):
            return True
        names = Table(newdata, "The new data").names
        return not any(name in names for name in self._groups.names)


def assemble(parts: Mapping[Hashable, Any], rows: Mapping[Hashable, Ints], index: pd.Index) -> Any:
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
