"""The results of smoothing many responses against the same predictors."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.block import ResponseBlock
from loesskit.analysis.columns import ColumnFits
from loesskit.analysis.evaluate import derivative_term, locate
from loesskit.arrays import Floats
from loesskit.errors import count, held_warnings, listing, warn_again
from loesskit.inference.comparison import NULLS
from loesskit.progress import long_job
from loesskit.report.phrases import number, p_value
from loesskit.report.summary import Section, Summary
from loesskit.results.collection import Collection
from loesskit.results.regression import Derivative
from loesskit.settings import flag

BRIEF_COLUMNS, SUMMARY_COLUMNS = 10, 60
TEST_COLUMNS = ["F", "df", "pvalue", "F_linear", "df_linear", "pvalue_linear"]


class ManyResults(Collection):
    """One fit for each column of a two-dimensional `y`: a read-only mapping from name to results.

    Each column has exactly the fit that it would have alone. An array's columns are named 0, 1 and
    so on. A column that could not be fitted is not among the keys, and has NaN in every table.
    With `by` or several quantiles, a table's row for a column becomes one for each of its curves.

    Examples
    --------
    >>> import loesskit as lk
    >>> cars = lk.datasets.load("mpg")
    >>> fits = lk.smooth(cars["displ"], cars[["cty", "hwy"]])
    >>> list(fits), fits.fittedvalues.shape, fits["hwy"].nobs
    (['cty', 'hwy'], (234, 2), 234)
    """

    _noun = "column"
    _source: ColumnFits
    _call: str

    def __init__(self, fits: ColumnFits, call: str) -> None:
        super().__init__(dict.fromkeys(fits.columns), fits.failures, ["response"], fits.progress)
        vars(self).update(_source=fits, _call=call)

    @property
    def fittedvalues(self) -> pd.DataFrame:
        """Each column's curve at each row."""
        return self._columns(lambda block: block.fitted, lambda fit: fit.fittedvalues, "fit")

    @property
    def resid(self) -> pd.DataFrame:
        """The responses less the fitted values."""
        responses, blocks = self._source.responses, self._source.blocks
        return self._columns(
            lambda block: (
                responses.iloc[:, blocks[block]].to_numpy(float, na_value=np.nan).T - block.fitted
            ),
            lambda fit: fit.resid,
            "residual",
        )

    @property
    def edf(self) -> pd.Series:
        """Each column's effective degrees of freedom."""
        return self._rows(["edf"], lambda block, row: block.edf[row], lambda fit: fit.edf)["edf"]

    @property
    def span(self) -> pd.Series:
        """Each column's span, as for `LoessResults.span`; NaN with a bandwidth."""
        found = self._rows(["span"], lambda block, row: block.spans[row], lambda fit: fit.span)
        return found["span"]

    @property
    def tests(self) -> pd.DataFrame:
        """Whether each curve differs from a constant, and from a straight line.

        `F`, `df` and `pvalue` are the test against a constant, and `F_linear`, `df_linear` and
        `pvalue_linear` the other. They are those of `LoessResults.tests`, so they are not adjusted
        for the number of columns: see `scipy.stats.false_discovery_control`.
        """
        return self._rows(TEST_COLUMNS, lambda block, row: block.tests.get(row), _tests, "test")

    def predict(
        self,
        newdata: Any = None,
        *,
        derivative: Derivative = 0,
        extrapolate: bool = True,
        **options: Any,
    ) -> pd.DataFrame:
        """Evaluate every curve, or a derivative.

        Parameters
        ----------
        newdata, derivative, extrapolate, **options
            As for `LoessResults.predict`.

        Returns
        -------
        pandas.DataFrame
            On the index of `newdata`, with a column for each response.

        Examples
        --------
        >>> import loesskit as lk
        >>> cars = lk.datasets.load("mpg")
        >>> lk.smooth(cars["displ"], cars[["cty", "hwy"]], span=0.75).predict([2, 4]).round()
            cty   hwy
        0  22.0  30.0
        1  15.0  20.0
        """

        def shared(block: ResponseBlock) -> Floats | None:
            if options:
                return None
            term = derivative_term(block.leader, derivative)
            if flag("extrapolate", extrapolate) and newdata is None and not term:
                return block.fitted
            return block.predict(locate(block.leader, newdata), term, extrapolate)

        def own(fit: Any) -> Any:
            return fit.predict(newdata, derivative=derivative, extrapolate=extrapolate, **options)

        return self._columns(shared, own, "prediction")

    def plot(self, ax: Any = None, *, responses: Any = None, **options: Any) -> Any:
        """Draw each response in a panel of its own.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or an array of them, optional
            One for each response; or just one, whose place the panels take.
        responses : list, optional
            The columns to draw. By default, the first 12.
        **options
            As for each column's own `plot`.

        Returns
        -------
        numpy.ndarray of matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> cars = lk.datasets.load("mpg")
        >>> [ax.get_ylabel() for ax in lk.smooth(cars["displ"], cars[["cty", "hwy"]]).plot()]
        ['cty', 'hwy']
        """
        from loesskit.report.plots.groups import draw_responses

        return draw_responses(self, responses, ax, options)

    def summary(self) -> Summary:
        """Report the columns with the strongest evidence of a trend, with their edf and tests.

        Returns
        -------
        Summary
            It prints as text, and has `as_text`, `as_html` and `as_latex`. Its `to_frame` has
            every column.

        Examples
        --------
        >>> import loesskit as lk
        >>> cars = lk.datasets.load("mpg")
        >>> print(lk.smooth(cars["displ"], cars[["cty", "hwy"]]).summary())
        Call:
        smooth(displ, <2 columns>)
        ...
        """
        table = pd.concat([self.edf, self.tests], axis=1)
        shown = table.dropna(subset="edf")
        title = count(len(self), "response")
        if len(shown) > SUMMARY_COLUMNS:
            shown = shown.sort_values(["pvalue", "F"], ascending=[True, False])[:SUMMARY_COLUMNS]
            title = f"The {SUMMARY_COLUMNS} smallest p-values, of {title}"
        rows = [
            [str(name), f"{row.edf:.2f}", number(row.F), *map(_p, (row.pvalue, row.pvalue_linear))]
            for name, row in shown.iterrows()
        ]
        section = Section(title, rows, ["", "edf", "F", "p (constant)", "p (linear)"])
        notes = ["The p-values are not adjusted for the number of responses.", *self._notes()]
        example = self._first.summary().methods_text()
        methods = (
            f"Each of {count(len(self), 'response')} was fitted by itself. For example, {example}"
        )
        return Summary([self._call], [section], notes, methods, figures=table.copy)

    def _brief(self) -> Summary:
        edf = self.edf.dropna()
        rows = [[str(name), f"{value:.2f}"] for name, value in edf.iloc[:BRIEF_COLUMNS].items()]
        title = count(len(self), "response")
        title += f" (the first {BRIEF_COLUMNS} fits are shown)" * (len(edf) > BRIEF_COLUMNS)
        return Summary([self._call], [Section(title, rows, ["", "edf"])], self._notes())

    def _notes(self) -> list[str]:
        return [f"Not fitted: {listing(self._failures)}."] if self._failures else []

    def _fit(self, key: Hashable) -> Any:
        return self._source.results(self._source.columns[key], keep=True)

    def _shown(self, key: Hashable) -> Any:
        return self._source.results(self._source.columns[key])

    def _columns(
        self,
        shared: Callable[[ResponseBlock], Floats | None],
        own: Callable[[Any], Any],
        product: str,
    ) -> pd.DataFrame:
        """A column for each response: from its block's rows if it has any, or else its own fit."""
        fits, names = self._source, self._source.responses.columns
        with long_job("Columns", fits.progress):
            with held_warnings() as held:
                # One ordinary answer checks the arguments, and shows the shape of the rest.
                first = own(next(iter(fits.own.values())))
                found = {block: shared(block) for block in fits.blocks}
            if isinstance(first, pd.DataFrame) or not fits.are_numbers:
                parts = fits.each(lambda column: own(fits.results(column)), product)
                table = pd.concat(parts, axis=1)
                return table if first.ndim > 1 else table.reindex(columns=names)
            values, done = np.full((len(names), len(first)), np.nan), np.zeros(len(names), bool)
            for block, members in fits.blocks.items():
                if (rows := found[block]) is not None:
                    values[members], done[members] = rows, block.settled
            values[~done] = np.nan

            def fill(column: int) -> None:
                if not done[column]:
                    values[column] = _on(first.index, own(fits.results(column)))
                else:
                    warn_again(held)

            if held or done.sum() < len(self):
                fits.each(fill, product)
        return pd.DataFrame(values.T, first.index.view(), names.view(), copy=False)

    def _rows(
        self,
        labels: list[str],
        shared: Callable[[ResponseBlock, int], Any],
        own: Callable[[Any], Any],
        product: str = "fit",
    ) -> pd.DataFrame:
        """A row for each response, or for each of its groups and quantiles."""
        fits, names = self._source, self._source.responses.columns

        def figures(column: int) -> Any:
            if column in fits.places and (found := shared(*fits.places[column])) is not None:
                return np.ravel(found)
            return of_fit(fits.results(column))

        def of_fit(fit: Any) -> Any:
            if not isinstance(fit, Mapping):
                return np.ravel(own(fit))
            parts = {key: of_fit(part) for key, part in fit.items()}
            if isinstance(next(iter(parts.values())), pd.DataFrame):
                return pd.concat(parts)
            return pd.DataFrame(list(parts.values()), pd.Index(list(parts)), labels, dtype=float)

        found = fits.each(figures, product)
        if isinstance(next(iter(found.values())), pd.DataFrame):
            return pd.concat(found)
        table = np.full((len(names), len(labels)), np.nan)
        table[[fits.columns[name] for name in found]] = list(found.values())
        return pd.DataFrame(table, names.view(), labels)


def _tests(fit: Any) -> Floats:
    return fit.tests.reindex(list(NULLS)).to_numpy()


def _p(value: float) -> str:
    return "" if np.isnan(value) else p_value(value)


def _on(index: pd.Index, values: pd.Series) -> pd.Series:
    """The values on an index that may list other groups than their own."""
    return values if values.index.equals(index) else values.reindex(index)
