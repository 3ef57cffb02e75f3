"""The results of a Cox model."""

from typing import Any

import pandas as pd

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.cox import CoxAnalysis
from loesskit.report.cox import CoxReport
from loesskit.results.additive import AdditiveResults


class CoxResults(AdditiveResults):
    """A fitted Cox model, as `loess` returns it for a formula with ``Surv()`` on the left.

    `params` are log hazard ratios, with no intercept. `contrast` and `plot` give hazard ratios
    along a smooth, by default against its median. `predict`, `fittedvalues`, `confidence_band` and
    `get_prediction` give the hazard against the average row, whose log hazard is the mean of all.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.loess("Surv(time, status) ~ lo(age) + C(sex)", lk.datasets.load("lung"))
    >>> fit.params.round(1).to_dict()
    {'C(sex)[T.2]': -0.5}
    >>> (fit.contrast([50, 80])["fit"] > 1).tolist()
    [False, True]
    """

    _model = CoxAnalysis
    _report = CoxReport
    _analysis: CoxAnalysis

    @property
    def resid(self) -> pd.Series:
        """Martingale residuals: each row's event, less the events expected of its follow-up."""
        model = self._analysis
        return model.series(model.unsort(model.statistics.martingale), "resid")

    @property
    def n_events(self) -> int:
        """The number of events in the rows used."""
        return self._analysis.statistics.events

    @property
    def concordance(self) -> float:
        """Harrell's C: how often, of two rows at risk, the first to fail has the higher hazard."""
        return self._analysis.statistics.concordance

    @property
    def proportional_hazards(self) -> pd.DataFrame:
        """Whether each term's effect drifts with time, and whether any does: `F`, `df`, `pvalue`.

        A smooth is tested for a change in its size, and not in its shape.
        """
        tests = self._analysis.drift_tests
        index = pd.Index(list(tests), name="term")
        return pd.DataFrame(list(map(list, tests.values())), index, ["F", "df", "pvalue"])

    def survival(
        self, newdata: Any, times: Any, *, level: float = 0.95, method: str = "corrected"
    ) -> pd.DataFrame:
        """Give the probability that the event has not come by each time.

        A row's covariates are taken to stay as they are. With late entry, it is taken to be free of
        the event when the first of its stratum came to be at risk.

        Parameters
        ----------
        newdata : DataFrame, mapping or None
            Whole rows, with the columns of the terms and of any ``strata()``. None means the data.
        times : value or list of values
            On the scale of the formula's own. After the end of follow-up the result is NaN.
        level, method
            As for `confidence_band`. The limits are set on the scale of log(−log survival).

        Returns
        -------
        pandas.DataFrame
            Each row of `newdata` at each `time`, with `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("Surv(time, status) ~ lo(age) + C(sex)", lk.datasets.load("lung"))
        >>> fit.survival({"age": [70], "sex": [2]}, [182, 365])["fit"].round(1).tolist()
        [0.8, 0.5]
        """
        return self._analysis.survival(newdata, times, BandOptions(level, method))

    def plot_diagnostics(self, fig: Any = None, **style: Any) -> Any:
        """Draw each effect against time, as the events one by one would have it.

        These scaled Schoenfeld residuals have a level trend if the hazards are proportional.

        Parameters
        ----------
        fig, **style
            As for `LoessResults.plot_diagnostics`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("Surv(time, status) ~ lo(age) + C(sex)", lk.datasets.load("lung"))
        >>> len(fit.plot_diagnostics().axes)
        2
        """
        from loesskit.report.plots.hazards import draw_drifts

        return draw_drifts(self._analysis, fig, style)
