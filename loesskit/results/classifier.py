"""The results of classifying by nearest neighbours."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.evaluate import evaluate, locate
from loesskit.families.votes import winner
from loesskit.report.curve import ClassifierReport
from loesskit.results.base import LocalResults
from loesskit.settings import flag


class ClassifierResults(LocalResults):
    """A classifier, as `knn` returns it for a response of labels.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.knn("Species ~ .", lk.datasets.load("iris"), k=9)
    >>> list(fit.classes), round(fit.loocv, 3)
    (['setosa', 'versicolor', 'virginica'], 0.053)
    """

    _report = ClassifierReport

    @property
    def classes(self) -> pd.Index:
        """The labels, sorted."""
        assert self._analysis.design.classes is not None
        return self._analysis.design.classes.view()

    @property
    def fittedvalues(self) -> pd.Series:
        """The label for each row of the data, with that row among its own neighbours."""
        return self.predict()

    @property
    def loocv(self) -> float:
        """The share of rows that their k nearest other rows misclassify."""
        return self._analysis.confusion[1]

    @property
    def confusion(self) -> pd.DataFrame:
        """The leave-one-out counts, by true class (rows) and predicted class (columns)."""
        true, predicted = self.classes.rename("true"), self.classes.rename("predicted")
        return pd.DataFrame(self._analysis.confusion[0], true, predicted, copy=True)

    def predict_proba(self, newdata: Any = None, *, extrapolate: bool = True) -> pd.DataFrame:
        """Give each class's share of the neighbours.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            By default, the data of the fit.
        extrapolate : bool, default True
            If False, the result is NaN outside the range of the data.

        Returns
        -------
        pandas.DataFrame
            One column for each class, with NaN where `newdata` is incomplete.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.knn("Species ~ Petal.Length", lk.datasets.load("iris"), k=5)
        >>> fit.predict_proba({"Petal.Length": [4.9]})
           setosa  versicolor  virginica
        0     0.0         0.4        0.6
        """
        analysis, design = self._analysis, self._analysis.design
        if flag("extrapolate", extrapolate) and newdata is None:
            shares, index = design.expand(analysis.values), design.index.view()
        else:
            found = evaluate(analysis, locate(analysis, newdata), (), extrapolate)
            shares, index = found.expand(found.values), found.query.index
        # Sums that cancel leave a trace, where a share should be exactly nothing.
        shares = np.where(shares < 1e-12, 0.0, np.minimum(shares, 1))
        return pd.DataFrame(shares.T, index, self.classes)

    def predict(self, newdata: Any = None, *, extrapolate: bool = True) -> pd.Series:
        """Give the class with the most votes. A tie goes to the first in sorted order.

        Parameters
        ----------
        newdata, extrapolate
            As for `predict_proba`.

        Returns
        -------
        pandas.Series

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.knn("Species ~ Petal.Length", lk.datasets.load("iris"), k=5)
        >>> fit.predict({"Petal.Length": [1.4, 4.9]}).tolist()
        ['setosa', 'virginica']
        """
        shares = self.predict_proba(newdata, extrapolate=extrapolate)
        values = shares.to_numpy().T
        labels = pd.Series(self.classes[winner(values)], shares.index)
        return labels.where(~np.isnan(values[0])).rename(self._analysis.design.response)

    def plot(
        self,
        ax: Any = None,
        *,
        points: bool = True,
        palette: Any = None,
        scatter_kws: Mapping[str, Any] | None = None,
        **style: Any,
    ) -> Any:
        """Draw each class's region over the first two predictors, with the rest at their medians.

        For one predictor, draw each class's share.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        points : bool, default True
            Whether to draw the data.
        palette : str, list or mapping, optional
            The classes' colours: the name of a matplotlib colour map, a list, or a mapping.
        scatter_kws : mapping, optional
            Properties of the points.
        **style
            Properties of the regions or the lines.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> ax = lk.knn("Species ~ Sepal.Length + Sepal.Width", lk.datasets.load("iris")).plot()
        """
        from loesskit.report.plots.classes import draw_classes

        return draw_classes(self._analysis, ax, points, palette, scatter_kws or {}, style)
