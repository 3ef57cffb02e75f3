"""Predictions and influence measures, in the shapes that statsmodels gives them."""

from typing import Any

import pandas as pd

from loesskit.analysis.model import FittedModel
from loesskit.analysis.units import as_response
from loesskit.analysis.whole_rows import WholeRows
from loesskit.arrays import Floats
from loesskit.inference.diagnostics import influence
from loesskit.settings import probability


class Prediction:
    """The curve at some points, with its standard errors and intervals.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
    >>> fit.get_prediction({"speed": [10]}, method="classical").se_mean.round(2).tolist()
    [4.12]
    """

    def __init__(self, rows: WholeRows, weights: Any) -> None:
        rows.model.statistics.require_freedom("A band")
        self._rows, self._weights = rows, rows.weights(weights)

    @property
    def predicted_mean(self) -> pd.Series:
        """The curve."""
        return self._series(self._rows.fit, "mean")

    @property
    def se_mean(self) -> pd.Series:
        """The curve's standard error."""
        return self._series(self._rows.se, "mean_se")

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Tabulate the curve, its confidence interval, and the interval for a new observation.

        Parameters
        ----------
        alpha : float, default 0.05
            One minus the level.

        Returns
        -------
        pandas.DataFrame
            `mean`, `mean_se`, `mean_ci_lower`, `mean_ci_upper`, and `obs_ci_lower` and
            `obs_ci_upper` except for a binomial, quantile or Cox fit. A count's limits are whole
            numbers, and hold at least the level with their ends included.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
        >>> fit.get_prediction({"speed": [10]}, method="classical").summary_frame().round(1)
           mean  mean_se  mean_ci_lower  mean_ci_upper  obs_ci_lower  obs_ci_upper
        0  21.9      4.1           13.6           30.2         -10.0          53.8
        """
        rows = self._rows
        table = rows.table(1 - probability("alpha", alpha)) * rows.exposure
        columns = dict(zip(("mean", "mean_se", "mean_ci_lower", "mean_ci_upper"), table))
        if not rows.model.family.no_new_rows:
            limits = rows.observation(1 - alpha, self._weights)
            columns |= dict(zip(("obs_ci_lower", "obs_ci_upper"), limits))
        return as_response(rows.model.design, pd.DataFrame(columns, rows.query.index))

    def _series(self, values: Floats, name: str) -> pd.Series:
        rows = self._rows
        series = pd.Series(values * rows.exposure, rows.query.index, name=name)
        return as_response(rows.model.design, series)


class Influence:
    """How much each row sways the fit.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
    >>> int(fit.get_influence().summary_frame()["cooks_d"].idxmax())
    48
    """

    def __init__(self, analysis: FittedModel) -> None:
        self._analysis, self._measures = analysis, influence(analysis.statistics)

    def summary_frame(self) -> pd.DataFrame:
        """Tabulate the measures.

        Returns
        -------
        pandas.DataFrame
            On the data's index: `cooks_d`, `standard_resid`, `hat_diag`, and `loo_resid`, the
            residual from the fit without that row. NaN for a row that the fit did not use.

        Examples
        --------
        >>> import loesskit as lk
        >>> list(lk.loess("dist ~ speed", lk.datasets.load("cars")).get_influence().summary_frame())
        ['cooks_d', 'standard_resid', 'hat_diag', 'loo_resid']
        """
        analysis, design = self._analysis, self._analysis.design
        columns = {name: analysis.unsort(values) for name, values in self._measures.items()}
        if design.exposure is not None:
            columns["loo_resid"] *= design.exposure
        return pd.DataFrame({k: design.expand(v) for k, v in columns.items()}, design.index.view())
