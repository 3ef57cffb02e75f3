"""The results of a local regression."""

from typing import Any

import pandas as pd

from loesskit.report.curve import CurveReport
from loesskit.results.base import LocalResults
from loesskit.results.regression import RegressionResults


class LoessResults(LocalResults, RegressionResults):
    """A smooth curve fitted to data, as `loess` returns it.

    Start with `plot()` to see the curve and `summary()` to read about it. `predict()` gives its
    height at any x, `confidence_band()` says how sure that is, and `tests` says whether the data
    show a trend or a bend at all.

    It is read-only, and owns a copy of its data. Series are on the data's index and in its order,
    with NaN on dropped rows. A robust fit's statistics discount the outliers, and a monotone fit's
    are those of the ordinary curve behind it. A quantile's `deviance` is its check loss, of which
    `rsquared` is the share explained; its `scale` and criteria are those of its working response.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
    >>> fit.nobs, round(fit.enp, 2), round(fit.sigma, 2)
    (50, 4.91, 15.3)
    """

    _report = CurveReport

    @property
    def enp(self) -> float:
        """R's measure of flexibility, the equivalent number of parameters. It is close to `edf`."""
        return self._analysis.curve.freedom.enp

    @property
    def delta1(self) -> float:
        """What `ssr` is divided by to estimate the noise's variance: about `nobs` less `edf`."""
        return self._analysis.curve.freedom.delta1

    @property
    def delta2(self) -> float:
        """A companion of `delta1`, needed only for `df_resid`.

        Beyond 2,000 distinct points, its distance from `nobs` is approximated to about 1%.
        """
        return float(self._analysis.curve.freedom.delta2)

    @property
    def tests(self) -> pd.DataFrame:
        """Whether the curve differs from a constant, and from a straight line.

        A row for each test, with `F`, `df` and `pvalue`. They allow for the choice of window and
        for the noise that was found. For a likelihood family, "linear" means on the link scale.
        """
        self._analysis.statistics.require_freedom("A test")
        tests = self._analysis.tests
        index = pd.Index(list(tests), name="against")
        return pd.DataFrame(list(map(tuple, tests.values())), index, ["F", "df", "pvalue"])

    def plot_local(self, x0: Any, ax: Any = None, **style: Any) -> Any:
        """Draw the window, the weights and the local polynomial at one point.

        Parameters
        ----------
        x0 : value or mapping
            The point: a value of the predictor's column, or for two predictors a mapping.
        ax : matplotlib.axes.Axes, optional
        **style
            Properties of the local polynomial's line.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> ax = lk.loess("accel ~ times", lk.datasets.load("mcycle")).plot_local(20)
        """
        from loesskit.report.plots.local import draw_local

        return draw_local(self._analysis, x0, ax, style)
