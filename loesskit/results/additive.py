"""The results of a model with several smooths or with linear terms."""

from typing import Any

import pandas as pd

from loesskit.analysis import effects
from loesskit.analysis.additive import analyse_additive
from loesskit.analysis.bands import BandOptions, band_frame
from loesskit.analysis.comparisons import grid_through, reference_point
from loesskit.analysis.new_rows import Rows
from loesskit.analysis.units import as_response, with_per
from loesskit.analysis.whole import whole
from loesskit.design.frame import Design
from loesskit.progress import long_job
from loesskit.report import additive as report
from loesskit.report.summary import Summary
from loesskit.results.additive_plots import AdditivePlots
from loesskit.results.prediction import Influence, Prediction
from loesskit.results.regression import Derivative
from loesskit.settings import Settings, flag


class AdditiveResults(AdditivePlots):
    """A fitted additive model, as `loess` returns it for a formula with several terms.

    It is read-only. Series of rows are on the data's index, with NaN on dropped rows. Each smooth
    has a mean of zero over the rows, and the intercept holds the level.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"))
    >>> fit.params.round().to_dict()
    {'Intercept': 21.0, 'drv[T.f]': 4.0, 'drv[T.r]': 4.0}
    """

    def __init__(self, design: Design, settings: Settings) -> None:
        vars(self)["_analysis"] = analyse_additive(design, settings)

    def summary(self) -> Summary:
        """Report the coefficients, each smooth's edf and tests, and the fit as a whole.

        Returns
        -------
        Summary
            It prints as text, and has `as_html`, `as_latex`, `to_frame` and `methods_text`.

        Examples
        --------
        >>> import loesskit as lk
        >>> print(lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg")).summary())
        Call:
        loess('hwy ~ lo(displ) + drv')
        ...
        """
        with long_job("Summary", self._analysis.settings.progress):
            return report.full(self._analysis)

    def predict(
        self,
        newdata: Any = None,
        *,
        derivative: Derivative = 0,
        per: Any = None,
        extrapolate: bool = True,
    ) -> pd.Series:
        """Evaluate the model at whole rows.

        Parameters
        ----------
        newdata : DataFrame or mapping, optional
            All the columns that the terms read. By default, the data of the fit.
        derivative, per
            As for `LoessResults.predict`. A derivative adds up all the smooths of that predictor.
        extrapolate : bool, default True
            If False, the result is NaN where any smooth's predictor lies outside the data.

        Returns
        -------
        pandas.Series

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"))
        >>> fit.predict({"displ": [3, 3], "drv": ["4", "f"]}).diff().round().tolist()
        [nan, 4.0]
        """
        is_plain = isinstance(derivative, int) and derivative == 0 and per is None
        if flag("extrapolate", extrapolate) and newdata is None and is_plain:
            return self.fittedvalues.rename("fit")
        rows = Rows(
            self._analysis, newdata, BandOptions(derivative=with_per(derivative, per)), extrapolate
        )
        values = pd.Series(rows.fit * rows.exposure, rows.query.frame.index, name="fit")
        return values if rows.is_derivative else as_response(self._analysis.design, values)

    def get_prediction(
        self, newdata: Any = None, weights: Any = None, *, method: str = "corrected"
    ) -> Prediction:
        """Predict at whole rows, with intervals for the mean and for a new observation.

        Parameters
        ----------
        newdata, weights, method
            As for `LoessResults.get_prediction`.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"))
        >>> fit.get_prediction({"displ": [3], "drv": ["f"]}).summary_frame().shape
        (1, 6)
        """
        return _RowPrediction(Rows(self._analysis, newdata, BandOptions(method=method)), weights)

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
        """Give the band of the adjusted curve, or of the fit at whole rows.

        The adjusted curve is the mean response if every row were moved to a point of the smooth,
        and kept its other terms. Its table names those in ``attrs["averaged_over"]``.

        Parameters
        ----------
        newdata : DataFrame, mapping or values, optional
            Whole rows give the fit at each. The smooth's columns alone give the adjusted curve
            there. By default, that curve is given on a grid.
        term : str, optional
            The smooth along which the adjusted curve runs, if there are several.
        level, method, simultaneous, derivative, per
            As for `LoessResults.confidence_band`.

        Returns
        -------
        pandas.DataFrame
            The points' columns, `fit`, `se`, `lower` and `upper`, on the scale of the response.

        Examples
        --------
        >>> import loesskit as lk
        >>> band = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg")).confidence_band()
        >>> list(band), band.attrs
        (['displ', 'fit', 'se', 'lower', 'upper'], {'averaged_over': ['drv']})
        """
        analysis, options = (
            self._analysis,
            BandOptions(level, method, simultaneous, with_per(derivative, per)),
        )
        if term is None and analysis.are_whole_rows(newdata):
            rows = Rows(analysis, newdata, options)
            band = band_frame(rows.frame, rows.table(level) * rows.exposure)
            return band if derivative else as_response(analysis.design, band)
        smooth = analysis.smooth(term, "Without whole rows as newdata, the band")
        query = analysis.points(smooth, newdata)
        band = band_frame(query.frame, effects.adjusted(analysis, smooth, query, options))
        band.attrs["averaged_over"] = analysis.others(smooth)
        return band if derivative else as_response(analysis.design, band)

    def effect(
        self,
        name: str | None = None,
        newdata: Any = None,
        *,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        derivative: Derivative = 0,
        per: Any = None,
    ) -> pd.DataFrame:
        """Give one term's part of the fit with its band, on the link scale.

        A smooth or a number has a mean of zero over the rows. A factor has a row for each level,
        and by default its first level is zero.

        Parameters
        ----------
        name : str, optional
            The term as in the formula, or its column. It may be left out if there is one smooth.
        newdata : DataFrame, mapping or values, optional
            Points of a smooth. By default, a grid over the data.
        level, method, simultaneous, derivative, per
            As for `LoessResults.confidence_band`.

        Returns
        -------
        pandas.DataFrame
            The term's columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("Ozone ~ lo(Temp) + lo(Wind)", lk.datasets.load("airquality"))
        >>> list(fit.effect("lo(Wind)"))
        ['Wind', 'fit', 'se', 'lower', 'upper']
        """
        analysis, options = (
            self._analysis,
            BandOptions(level, method, simultaneous, with_per(derivative, per)),
        )
        term = analysis.smooth(name, "An effect", "") if name is None else analysis.term(name)
        if isinstance(term, str):
            band = effects.linear_effect(analysis, term, options, newdata)
        else:
            query = analysis.points(term, newdata)
            band = band_frame(query.frame, effects.effect(analysis, term, query, options))
        return band if derivative else as_response(analysis.design, band, difference=True)

    def contrast(
        self,
        newdata: Any = None,
        *,
        reference: Any,
        term: str | None = None,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """Compare a smooth with its value at a reference point, the other terms being the same.

        The result is an adjusted difference, odds ratio, or ratio of rates or means.

        Parameters
        ----------
        newdata, reference, level, method, simultaneous
            As for `LoessResults.contrast`.
        term : str, optional
            The smooth, if there are several and `reference` does not name the columns of just one.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"))
        >>> bool(fit.contrast([5], reference=2)["upper"].item() < 0)
        True
        """
        analysis, options = self._analysis, BandOptions(level, method, simultaneous)
        smooth = analysis.smooth(term or analysis.named_by(reference), "A contrast")
        own = analysis.smooths[smooth]
        base = reference_point(own, reference)
        query = grid_through(own, base) if newdata is None else analysis.points(smooth, newdata)
        band = band_frame(query.frame, effects.contrast(analysis, smooth, query, base, options))
        band.attrs["adjusted_for"] = analysis.others(smooth)
        return as_response(analysis.design, band, difference=True)

    def get_influence(self) -> Influence:
        """Measure how much each row sways the fit.

        Returns
        -------
        Influence
            As for `LoessResults.get_influence`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"))
        >>> fit.get_influence().summary_frame().shape
        (234, 4)
        """
        return Influence(whole(self._analysis))

    def _brief(self) -> Summary:
        with long_job("Summary", self._analysis.settings.progress):
            return report.brief(self._analysis)


class _RowPrediction(Prediction):
    def __init__(self, rows: Any, weights: Any) -> None:
        self._interval, self._index = rows, rows.query.frame.index
        self._weights, self._exposure = rows.weights(weights), rows.exposure
