"""The results of a regression, be it one smooth or a sum of terms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.bands import BandOptions, band_frame
from loesskit.analysis.covariates import linear_effect
from loesskit.analysis.curves import Along
from loesskit.analysis.jumps import find_jumps
from loesskit.analysis.places import find_places
from loesskit.analysis.tables import by_level, components, confidence_band
from loesskit.analysis.units import as_response, with_per
from loesskit.analysis.whole_rows import WholeRows
from loesskit.results.base import ModelResults
from loesskit.results.prediction import Influence, Prediction
from loesskit.settings import flag

Derivative = int | Mapping[str, int]


class RegressionResults(ModelResults):
    """What `LoessResults` and `AdditiveResults` both offer."""

    @property
    def fittedvalues(self) -> pd.Series:
        """The curve at each row."""
        return self._analysis.series(self._analysis.fitted, "fittedvalues")

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted value."""
        return self._analysis.series(self._analysis.design.y - self._analysis.fitted, "resid")

    @property
    def leverage(self) -> pd.Series:
        """How much each row's own response decides its fitted value, from 0 to 1."""
        analysis = self._analysis
        return analysis.series(analysis.leverage, "leverage")

    @property
    def robustness_weights(self) -> pd.Series | None:
        """How much each row counted in a robust fit, from 0 (an outlier) to 1; else None."""
        model = self._analysis
        if (kept := model.statistics.fit.robustness) is None:
            return None
        return model.series(model.unsort(kept), "robustness_weights")

    @property
    def edf(self) -> float:
        """How flexible the curve is, as a number of coefficients: 2 is a straight line.

        These effective degrees of freedom are the sum of the leverages.
        """
        return self._analysis.statistics.edf

    @property
    def df_resid(self) -> float:
        """How many rows' worth of information is left to measure the noise: about `nobs − edf`."""
        return self._analysis.statistics.df_resid

    @property
    def ssr(self) -> float:
        """The weighted sum of squared residuals."""
        return self._analysis.statistics.ssr

    @property
    def deviance(self) -> float:
        """The misfit that the curve leaves: `ssr`, or its like for a likelihood family."""
        return self._analysis.statistics.deviance

    @property
    def scale(self) -> float:
        """The noise's variance, or a likelihood family's dispersion.

        It is NaN if the curve passes through every row.
        """
        return self._analysis.statistics.scale

    @property
    def sigma(self) -> float:
        """The residual standard error: how far a row of weight 1 typically lies from the curve."""
        return float(np.sqrt(self.scale))

    @property
    def resid_sd(self) -> float:
        """The residuals' spread in the response's own units, whatever the scale of the weights."""
        return self._analysis.resid_sd

    @property
    def null_deviance(self) -> float:
        """The misfit of a flat line, to set beside `deviance`."""
        return self._analysis.statistics.null_deviance

    @property
    def noise(self) -> tuple[str, ...]:
        """What the bands allow for beyond independent errors of one variance, in words."""
        return self._analysis.findings

    @property
    def rsquared(self) -> float:
        """The share of the sum of squares, or of the deviance, that the curve explains."""
        return self._analysis.statistics.rsquared

    @property
    def gcv(self) -> float:
        """Generalized cross-validation, a shortcut to `loocv`. Lower is better.

        It is n·ssr/(n − edf)², or for binomial and Poisson fits deviance/scale + 2·edf.
        """
        return float(self._analysis.statistics.scores.gcv)

    @property
    def llf(self) -> float | None:
        """The log-likelihood, as statsmodels has it; for a Cox model, the partial one.

        It takes rows to be independent, and counts to have no overdispersion. It is None for a
        robust or a quantile fit, and with ``weight_type="sampling"``.
        """
        return self._analysis.llf

    @property
    def aic(self) -> float | None:
        """Akaike's criterion, 2·edf − 2·llf, or None without `llf`. Lower is better."""
        return None if (llf := self.llf) is None else 2 * (self.edf - llf)

    @property
    def aicc(self) -> float:
        """The misfit plus a penalty for flexibility (Akaike's, corrected). Lower is better.

        It is log(ssr/n) + 1 + 2(edf + 1)/(n − edf − 2), or its like for the deviance.
        """
        return float(self._analysis.statistics.scores.aicc)

    @property
    def loocv(self) -> float:
        """The mean squared error, or deviance, when each row is predicted from the others."""
        return self._analysis.loocv

    def predict(
        self,
        newdata: Any = None,
        *,
        derivative: Derivative = 0,
        per: Any = None,
        extrapolate: bool = True,
    ) -> pd.Series:
        """Evaluate the curve or a derivative.

        Parameters
        ----------
        newdata : DataFrame, mapping or values, optional
            The columns that the formula reads; for one column, its values will do. By default,
            the data of the fit. Without its exposure column, a Poisson fit gives the rate.
        derivative : int or mapping, default 0
            1 for the slope, and so on up to the degree; with several predictors, ``{"a": 1}``.
            It is in units of the response (of the link, for a likelihood family) per unit of the
            predictor as the formula has it, or per day. It adds up all that predictor's smooths.
        per : str or Timedelta, optional
            For a derivative along dates, the length of time that it is per, such as "1Y".
        extrapolate : bool, default True
            If False, the result is NaN outside the data, and in gaps where the fit is unstable.

        Returns
        -------
        pandas.Series
            On the index of `newdata`, with NaN where it is incomplete.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
        >>> fit.predict({"speed": [10, 20]}).round(1).tolist()
        [21.9, 56.4]
        >>> fit.predict([10, 20], derivative=1).round(1).tolist()
        [3.4, 5.1]
        """
        options = BandOptions(derivative=with_per(derivative, per))
        is_plain = isinstance(derivative, int) and derivative == 0 and per is None
        if flag("extrapolate", extrapolate) and newdata is None and is_plain:
            return self.fittedvalues.rename("fit")
        rows = WholeRows(self._analysis, newdata, options, extrapolate)
        found = pd.Series(rows.fit * rows.exposure, rows.query.index, name="fit", copy=False)
        return found if rows.is_derivative else as_response(self._analysis.design, found)

    def get_prediction(
        self, newdata: Any = None, weights: Any = None, *, method: str = "corrected"
    ) -> Prediction:
        """Predict with intervals for the curve and for a new row, in the manner of statsmodels.

        Parameters
        ----------
        newdata : DataFrame, mapping or values, optional
            As for `predict`.
        weights : float, str, Series or array, optional
            The new rows' weights. Without `newdata` the default is the fit's own. Otherwise it is
            a typical weight; or 1, for the classical method or ``weight_type="precision"``.
        method : {"corrected", "classical"}
            Corrected intervals follow the local variance and the residuals' skew, and allow for
            the curve's bias. Classical ones are R's.

        Returns
        -------
        Prediction
            Its `summary_frame(alpha)` holds the intervals.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
        >>> fit.get_prediction().summary_frame(alpha=0.1).shape
        (50, 6)
        """
        return Prediction(WholeRows(self._analysis, newdata, BandOptions(method=method)), weights)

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
        """Give a confidence band for the curve or a derivative.

        Beside other terms the curve is adjusted: it is the mean response if every row were moved to
        a point of the smooth. The table names the other terms in ``attrs["averaged_over"]``.

        Parameters
        ----------
        newdata : DataFrame, mapping or values, optional
            By default, a grid over the data that is finer where they are dense. Whole rows, with
            the columns of all the terms, give the fit at each.
        term : str, optional
            The smooth, if there are several.
        level : float, default 0.95
        method : {"corrected", "classical"}
            The corrected band allows for the noise that was found and for the curve's bias, so it
            is wider than its `se` alone would make it. The classical band is R's and ggplot2's.
        simultaneous : bool, default False
            Make the level hold for the whole curve at once; with several predictors, for all the
            points given.
        derivative, per
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            The predictors' columns, `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
        >>> fit.confidence_band([10], method="classical").round(1)
           speed   fit   se  lower  upper
        0   10.0  21.9  4.1   13.6   30.2
        """
        options = BandOptions(level, method, simultaneous, with_per(derivative, per))
        return confidence_band(self._analysis, newdata, term, options)

    def contrast(
        self,
        newdata: Any = None,
        *,
        reference: Any = None,
        term: str | None = None,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """Compare the curve with its own value at a reference point.

        The result is a difference; or an odds ratio for a binomial fit, and a ratio of rates or
        means under a log link. Any other terms are held the same. The band pinches to nothing at
        the reference.

        Parameters
        ----------
        newdata : DataFrame, mapping or values, optional
            By default, a grid over the data that takes in the reference.
        reference : value or mapping
            One point: a value of the predictor's column, or for several predictors a mapping.
            It must be given, except that a Cox model takes the median.
        term : str, optional
            The smooth, if there are several and `reference` does not name the columns of just one.
        level, method, simultaneous
            As for `confidence_band`.

        Returns
        -------
        pandas.DataFrame
            The predictors' columns, `fit`, `se`, `lower` and `upper`. For a ratio, `se / fit` is
            the standard error of its logarithm.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
        >>> fit.contrast([10, 20], reference=10)["fit"].round(1).tolist()
        [0.0, 34.6]
        """
        model = self._analysis
        curves = model.curves(term or model.named_by(reference), "A contrast")

        def table(own: Along, points: Any) -> pd.DataFrame:
            base = own.reference(reference)
            query = own.grid_through(base) if points is None else own.points(points)
            return band_frame(query.arrays, query.index, own.contrast(query, base))

        band = by_level(model, curves, newdata, BandOptions(level, method, simultaneous), table)
        band.attrs |= {"adjusted_for": others} if (others := model.others(curves[0])) else {}
        return band if model.family.has_link else as_response(model.design, band, difference=True)

    def jumps(
        self,
        derivative: int = 0,
        *,
        per: Any = None,
        level: float = 0.95,
        method: str = "corrected",
        term: str | None = None,
    ) -> pd.DataFrame:
        """Measure the step at each of the curve's `breaks`: its value less its limit from the left.

        As for `contrast`, the step is a difference; or an odds ratio for a binomial fit, and a
        ratio of rates or means under a log link. Any other terms are held the same.

        Parameters
        ----------
        derivative : int, default 0
            1 for the change of slope, which is a difference in the units of `predict`'s slope.
        per, level, method
            As for `confidence_band`.
        term : str, optional
            The smooth, if several have breaks.

        Returns
        -------
        pandas.DataFrame
            A row for each break: its place, `fit`, `se`, `lower`, `upper`, and the `pvalue` for
            no change. That allows for the curve's bias, just as the interval does.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=1, breaks=[15])
        >>> fit.jumps(method="classical").round(1)
           speed   fit    se  lower  upper  pvalue
        0   15.0 -29.1  13.5  -56.4   -1.8     0.0
        """
        options = BandOptions(level, method, derivative=with_per(derivative, per))
        return find_jumps(self._analysis, term, options)

    def maximum(
        self,
        *,
        term: str | None = None,
        level: float = 0.95,
        method: str = "corrected",
        derivative: Derivative = 0,
        per: Any = None,
        reference: Any = None,
        within: tuple[Any, Any] | None = None,
    ) -> pd.DataFrame:
        """Find where the curve is highest, within the range of the data.

        The interval holds the highest points of `level` of many random curves, which are drawn from
        the fit's errors and are the same at every call. If two peaks compete, it spans both.

        Parameters
        ----------
        term, level, method, derivative, per
            As for `confidence_band`. With ``derivative=1`` it is the steepest rise that is found.
        reference : value, optional
            Measure the curve's height as `contrast` does. A Cox model takes the median.
        within : pair, optional
            The least and greatest place to search, of which either may be None.

        Returns
        -------
        pandas.DataFrame
            One row: the place, its `lower` and `upper` limits, the curve's value `fit`, and
            `at_edge`, which is True if the interval runs to an end of the data. On a cycle a limit
            may pass the join, as in an interval from hour −1 to hour 2.

        Examples
        --------
        >>> import loesskit as lk
        >>> top = lk.loess("accel ~ times", lk.datasets.load("mcycle")).maximum()
        >>> list(top), bool(30 < top["times"][0] < 33)
        (['times', 'lower', 'upper', 'fit', 'at_edge'], True)
        """
        options = BandOptions(level, method, derivative=with_per(derivative, per))
        return find_places(
            self._analysis, term, options, reference, within, lambda own: own.extreme(1)
        )

    def minimum(
        self,
        *,
        term: str | None = None,
        level: float = 0.95,
        method: str = "corrected",
        derivative: Derivative = 0,
        per: Any = None,
        reference: Any = None,
        within: tuple[Any, Any] | None = None,
    ) -> pd.DataFrame:
        """Find where the curve is lowest, within the range of the data.

        Parameters
        ----------
        term, level, method, derivative, per, reference, within
            As for `maximum`.

        Returns
        -------
        pandas.DataFrame
            As for `maximum`.

        Examples
        --------
        >>> import loesskit as lk
        >>> lk.loess("dist ~ speed", lk.datasets.load("cars")).minimum()[["speed", "at_edge"]]
           speed  at_edge
        0    4.0     True
        """
        options = BandOptions(level, method, derivative=with_per(derivative, per))
        return find_places(
            self._analysis, term, options, reference, within, lambda own: own.extreme(-1)
        )

    def crossings(
        self,
        value: Any,
        *,
        term: str | None = None,
        level: float = 0.95,
        method: str = "corrected",
        derivative: Derivative = 0,
        per: Any = None,
        reference: Any = None,
        within: tuple[Any, Any] | None = None,
    ) -> pd.DataFrame:
        """Find each place where the curve passes a value, within the range of the data.

        A crossing's interval is the stretch around it in which the confidence band holds the value.

        Parameters
        ----------
        value : number, date or duration
            In the units of `confidence_band`, so 0.5 gives a binomial fit's median dose.
        term, level, method, derivative, per, reference, within
            As for `maximum`. With ``derivative=1``, the value 0 gives the turning points.

        Returns
        -------
        pandas.DataFrame
            A row for each crossing, if there are any: the place, `lower`, `upper`, `rising` and
            `at_edge`. Among turning points, the troughs are those at which the slope is `rising`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("accel ~ times", lk.datasets.load("mcycle"))
        >>> fit.crossings(-50)[["times", "rising"]].round()
           times  rising
        0   16.0   False
        1   26.0    True
        """
        options = BandOptions(level, method, derivative=with_per(derivative, per))
        return find_places(
            self._analysis, term, options, reference, within, lambda at: at.crossings(value)
        )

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
        and by default its first level is zero. A smooth with `by` gives each level's curve without
        the factor's own effect, or the whole coefficient of a number.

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
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
        >>> fit.effect(newdata=[10, 20])["fit"].round().tolist()
        [-21.0, 13.0]
        """
        model = self._analysis
        options = BandOptions(level, method, simultaneous, with_per(derivative, per))

        def table(own: Along, points: Any) -> pd.DataFrame:
            query = own.points(points)
            return band_frame(query.arrays, query.index, own.effect_band(query).table())

        if term := model.linear_term(name):
            band = linear_effect(model, term, options, newdata)
        else:
            band = by_level(model, model.curves(name, "An effect", ""), newdata, options, table)
        return band if derivative else as_response(model.design, band, difference=True)

    def plot_effects(
        self, terms: str | Sequence[str] | None = None, ax: Any = None, **options: Any
    ) -> Any:
        """Draw each term's `effect` in a panel, with its band and the partial residuals.

        A factor or a 0/1 column gets an interval for each level, and residuals only if `points` is
        True. Many levels are put in order of their effects.

        Parameters
        ----------
        terms : str or list of str, optional
            By default the smooths, and then the linear terms that are one number or one factor.
        ax : matplotlib.axes.Axes or an array of them, optional
            One for each term; or just one, whose place the panels take.
        points, band, level, method, simultaneous, bins, scatter_kws, band_kws, **options
            As for `LoessResults.plot`.

        Returns
        -------
        numpy.ndarray of matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("Ozone ~ lo(Temp) + lo(Wind)", lk.datasets.load("airquality"))
        >>> [ax.get_xlabel() for ax in fit.plot_effects()]
        ['Temp', 'Wind']
        """
        from loesskit.report.plots.effects import draw_effects
        from loesskit.report.plots.options import PlotOptions

        analysis = self._analysis
        shown: list[int | str] = [*analysis.firsts, *analysis.simple_terms]
        if terms is not None:
            shown = list(map(analysis.term, terms if isinstance(terms, list | tuple) else [terms]))
        return draw_effects(analysis, shown, ax, PlotOptions.of(**options))

    def components(self) -> pd.DataFrame:
        """Split each row's response into the intercept, each term's part, and the remainder.

        Under a link the parts are on its scale and add up to the linear predictor, with a column
        for the log of any exposure and no remainder.

        Returns
        -------
        pandas.DataFrame
            On the data's index. A smooth has a mean of zero, and a linear term is its columns times
            its `params`.

        Examples
        --------
        >>> import loesskit as lk
        >>> list(lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg")).components())
        ['Intercept', 'lo(displ)', 'drv', 'remainder']
        """
        return components(self._analysis)

    def plot_components(self, ax: Any = None, *, term: str | None = None, **style: Any) -> Any:
        """Draw the response and its `components` in panels, one above the other.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The panels take its place in the figure.
        term : str, optional
            The smooth along whose predictor the rows are drawn. By default it is the first that
            runs along dates, or else the first that is no cycle.
        **style
            Properties of the lines.

        Returns
        -------
        numpy.ndarray of matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg"))
        >>> [ax.get_ylabel() for ax in fit.plot_components()]
        ['hwy', 'lo(displ)', 'drv', 'remainder']
        """
        from loesskit.report.plots.components import draw_components

        return draw_components({"": self._analysis}, term, ax, style)

    def get_influence(self) -> Influence:
        """Measure how much each row sways the fit.

        Returns
        -------
        Influence
            Its `summary_frame()` holds standardised and leave-one-out residuals, leverages and
            Cook's distances.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"))
        >>> fit.get_influence().summary_frame().shape
        (50, 4)
        """
        return Influence(self._analysis)

    def plot(self, ax: Any = None, *, term: str | None = None, **options: Any) -> Any:
        """Draw the data, the curve and its band.

        Two predictors give contours, masked away from the data. More give panels along the first
        predictor, at low and high values of the next two and the median of the rest.

        Beside other terms, the curve is adjusted, and each row is moved by what its other terms
        explain. Several smooths without a `term` give their effects, as `plot_effects` does.

        A term such as `log(x)` or `log1p(y)` gets a log axis in the column's own units, and the
        area of a point shows its weight. Columns named as longitude and latitude, or x and y, make
        a map. Axes that already show something keep their scales, ticks and labels. Beyond 100,000
        rows, or 1,500 on contours, the crowded parts show a sample.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Panels take its place in the figure.
        term : str, optional
            The smooth, if there are several.
        points, band : bool, default True
            Whether to draw the data, and the band.
        level, method, simultaneous, derivative, per
            As for `confidence_band`.
        prediction : bool, default False
            Also draw the interval for a new observation.
        bins : int or bool, optional
            In place of the points, draw the weighted means of this many bins of about equal counts,
            with intervals at `level`. That is the default for an outcome of 0 and 1, and where the
            scatter would dwarf the curve. `False` draws the points.
        paths : bool, default False
            Join the rows of each cluster with a faint line.
        reference : value, optional
            Draw the `contrast` with this value of the predictor, over a histogram of the rows. A
            ratio gets a log axis.
        xlim : pair of values, optional
            The range to draw, with None for an end of the data. By default it is all the data; but
            contrasts and bins leave out remote rows in the outer 1%, or among few rows the last 5.
        scatter_kws, band_kws : mapping, optional
            Properties of the points, and of the band. `band_kws={"label": "95% CI"}` names the band
            in a legend.
        **options
            Any others are properties of the curve, such as `color`, or of the contours.

        Returns
        -------
        matplotlib.axes.Axes, or an array of them for panels

        Examples
        --------
        >>> import loesskit as lk
        >>> ax = lk.loess("accel ~ times", lk.datasets.load("mcycle")).plot(color="firebrick")
        >>> ax.get_xlabel(), ax.get_ylabel()
        ('times', 'accel')
        """
        from loesskit.report.plots.effects import draw_model
        from loesskit.report.plots.options import PlotOptions

        return draw_model(self._analysis, term, ax, PlotOptions.of(**options))

    def plot_diagnostics(self, fig: Any = None, **style: Any) -> Any:
        """Draw residuals against fitted values and predictors, their scale, quantiles and leverage.

        Parameters
        ----------
        fig : matplotlib.figure.Figure, optional
            An empty figure or subfigure to draw in.
        **style
            Properties of the points.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import loesskit as lk
        >>> len(lk.loess("dist ~ speed", lk.datasets.load("cars")).plot_diagnostics().axes)
        5
        """
        from loesskit.report.plots.diagnostics import draw_diagnostics

        return draw_diagnostics(self._analysis, fig, style)
