"""What regression and classification results have in common."""

from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import pandas as pd

from loesskit.analysis.fitted import Analysis
from loesskit.analysis.model import FittedModel, Together
from loesskit.errors import NotApplicableError
from loesskit.progress import long_job
from loesskit.report import figures
from loesskit.report.describe import Report
from loesskit.report.summary import Summary

# What a fit must have for the names that only some results offer.
NEEDS = {
    "a list of quantiles, as in quantile=[0.1, 0.5, 0.9]": ("centile", "zscore"),
    "curves to compare, from by= or from lo(x, by=g)": ("difference", "ratio"),
    "a formula with several terms, such as y ~ lo(x) + z": (
        "params",
        "bse",
        "tvalues",
        "pvalues",
        "conf_int",
        "cov_params",
    ),
    "a Cox model, as in Surv(time, died) ~ x": ("survival",),
}


class Displayed:
    """Results that cannot be changed, and that show themselves in a terminal or a notebook."""

    def _brief(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._brief().as_text()

    def _repr_html_(self) -> str:
        return self._brief().as_html()

    if not TYPE_CHECKING:  # Type checkers would take any name for an attribute.

        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_") and not hasattr(type(self), name):
                self._explain(name)
            # Raises the usual error, or a property's own.
            return object.__getattribute__(self, name)

    def _explain(self, name: str) -> None:
        """Raise an error that says where to find a name that these results lack, if it is known."""
        for need, names in NEEDS.items():
            if name in names:
                raise NotApplicableError(f"{name} needs {need}.")

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"Results are read-only, so {name!r} cannot be changed.")

    __delattr__ = __setattr__


class ModelResults(Displayed):
    """Those of one model. A subclass names its kind of `_model`, and of `_report`."""

    _model: ClassVar[type[FittedModel]]
    _report: ClassVar[type[Report]]
    _analysis: FittedModel

    def __init__(self, analysis: FittedModel) -> None:
        vars(self)["_analysis"] = analysis

    @property
    def nobs(self) -> int:
        """The number of rows used: those that are complete and have weight."""
        return len(self._analysis.sample)

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters among those rows; None without `cluster`."""
        return self._analysis.clusters or None

    @property
    def weight_type(self) -> str | None:
        """How the weights were read: as stated, as "trials", or as "either" precision or sampling.

        None without weights.
        """
        return self._analysis.weight_type

    def summary(self) -> Summary:
        """Report the fit in full, in the manner of R.

        Returns
        -------
        Summary
            It prints as text, and has `as_text`, `as_html`, `as_latex`, `methods_text` and
            `to_frame`.

        Examples
        --------
        >>> import loesskit as lk
        >>> print(lk.loess("dist ~ speed", lk.datasets.load("cars")).summary())
        Call:
        loess('dist ~ speed')
        ...
        """
        with long_job("Summary", self._analysis.settings.progress):
            return self._report(self._analysis).full()

    def plot_selection(self, ax: Any = None, *, term: str | None = None, **style: Any) -> Any:
        """Draw how the window was chosen: its width along x, or the criterion against its size.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        term : str, optional
            The smooth, if there are several.
        **style
            Properties of the line.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> lk.loess("accel ~ times", lk.datasets.load("mcycle")).plot_selection().get_xlabel()
        'times'
        """
        from loesskit.report.plots.selection import draw_selection

        model = self._analysis
        return draw_selection(model, model.smooth(term, "This plot"), ax, style)

    @property
    def _analyses(self) -> dict[float | None, FittedModel]:
        """By quantile, as a list of them has its models."""
        return {None: self._analysis}

    def _beside(self, groups: Together) -> ModelResults:
        return type(self)(self._analysis.beside(groups))

    def _brief(self) -> Summary:
        with long_job("Summary", self._analysis.settings.progress):
            return self._report(self._analysis).brief()


class LocalResults(ModelResults):
    """Those of a model that is one smooth, and so has one window."""

    _model = Analysis
    _analysis: Analysis

    @property
    def span(self) -> float | None:
        """The share of the rows in each neighbourhood; None with a bandwidth.

        For a window that varies along x, it is the single span that has the same `edf`.
        """
        return self._analysis.fit.span

    @property
    def neighbors(self) -> int | None:
        """The number of rows in each neighbourhood; None with a bandwidth."""
        return figures.neighbors(self._analysis)

    @property
    def bandwidth(self) -> Any:
        """The fixed width: a number, a Timedelta or the mapping given; None with a span."""
        return figures.bandwidth(self._analysis)

    @property
    def degree(self) -> int:
        """The highest degree fitted in a window: 0 is a mean, 1 a line and 2 a parabola."""
        return self._analysis.settings.degree

    @property
    def surface(self) -> str:
        """How the curve is computed: "direct", which is exact, or "interpolate"."""
        return self._analysis.surface

    @property
    def feature_weights(self) -> pd.Series | None:
        """Each predictor's multiplier in the distance, if they were given or learned."""
        return self._analysis.feature_weights

    @property
    def selection(self) -> pd.DataFrame | None:
        """The window sizes that the search tried, with `edf` and `score`; None without a search."""
        return self._analysis.path
