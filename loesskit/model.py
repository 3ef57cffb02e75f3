"""The entry points: options and data go in, results come out."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from loesskit.analysis.groups import GroupFits
from loesskit.analysis.rows import warn_of_few_clusters
from loesskit.design.frame import Design, read
from loesskit.design.groups import Groups
from loesskit.design.table import Table
from loesskit.errors import LoessError, check_keywords, warning_once
from loesskit.results.additive import AdditiveResults
from loesskit.results.base import ModelResults
from loesskit.results.classifier import ClassifierResults
from loesskit.results.cox import CoxResults
from loesskit.results.curve import LoessResults
from loesskit.results.groups import GroupResults
from loesskit.results.polars import results_class
from loesskit.results.quantiles import QuantileResults
from loesskit.settings import AUTO, ROW_OPTIONS, SIZE_OPTIONS, Settings, choice, window_size

Names = str | Sequence[str] | None


class _Model:
    """Checked settings, and a copy of the data that they apply to."""

    def __init__(self, settings: Settings, formula: str, data: Any, **reading: Any) -> None:
        table = Table(data)
        self._settings = settings
        self._in_polars = table.is_polars and settings.preset != "knn"
        self._groups = Groups(table, settings.by, settings.missing) if settings.by else None
        reading["scored"] = isinstance(settings.quantile, tuple)
        self._design = read(formula, table, by=settings.by, missing=settings.missing, **reading)
        self._settings = _kind(self._design)._model.settings_for(self._design, settings)

    def fit(self) -> Any:
        """Choose the window size if need be, and fit the curve.

        Returns
        -------
        LoessResults, AdditiveResults for several terms, or GroupResults with ``by=``
            A list of quantiles gives QuantileResults.

        Examples
        --------
        >>> import loesskit as lk
        >>> lk.Loess("dist ~ speed", lk.datasets.load("cars"), span=0.75).fit().neighbors
        37
        """
        return self._fit(self._design)

    def _fit(self, design: Design) -> Any:
        warn_of_few_clusters(design)
        if self._groups is None:
            return _results(design, self._settings, self._in_polars)
        # Each group's results stay in pandas, whose index tells which rows are the group's.
        fits = GroupFits(design, self._settings, self._groups, _results)
        fits.fit_all(_kind(design)._model)
        return results_class(GroupResults, self._in_polars)(fits)


def _kind(design: Design) -> type[ModelResults]:
    """The results that a formula calls for. Their class names the model and its report."""
    if design.follow_up:
        return CoxResults
    if design.smooths[1:] or design.linear or design.smooths[0].by:
        return AdditiveResults
    return LoessResults if design.classes is None else ClassifierResults


def _results(design: Design, settings: Settings, in_polars: bool = False) -> Any:
    kind = _kind(design)
    if not isinstance(settings.quantile, tuple):
        return results_class(kind, in_polars)(kind._model.of(design, settings))
    each = [replace(settings, quantile=quantile) for quantile in settings.quantile]
    with warning_once():
        fits = map(kind, kind._model.of_quantiles(design, each))
    return results_class(QuantileResults, in_polars)(dict(zip(settings.quantile, fits)))


class Loess(_Model):
    """A local regression that is not yet fitted, in the manner of statsmodels.

    It takes the arguments of `loess`, and `fit` gives the same results.

    Examples
    --------
    >>> import loesskit as lk
    >>> model = lk.Loess("dist ~ speed", lk.datasets.load("cars"), span=0.75)
    >>> round(model.fit().sigma, 2)
    15.3
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        span: float | str | None = AUTO,
        bandwidth: Any = None,
        neighbors: int | str | None = None,
        edf: float | None = None,
        degree: int = 2,
        kernel: str = "tricube",
        weights: Any = None,
        weight_type: str | None = None,
        cluster: Any = None,
        strata: Any = None,
        errors: str = "auto",
        family: str = "gaussian",
        quantile: float | Sequence[float] | None = None,
        period: Any = None,
        monotone: str | None = None,
        breaks: Any = None,
        iterations: int = 4,
        exposure: Any = None,
        surface: str = "auto",
        cell: float = 0.2,
        normalize: bool = True,
        parametric: Names = None,
        drop_square: Names = None,
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        feature_weights: Mapping[str, float] | str | None = None,
        by: Names = None,
        missing: str = "drop",
        progress: bool = True,
        **unknown: NoReturn,
    ) -> None:
        options, given = _options(Loess.__init__, locals())
        if (cluster is not None or strata is not None) and errors == "serial":
            raise LoessError(
                "cluster= and strata= already say which rows are dependent: leave out errors=."
            )
        if strata is not None and cluster is None and weight_type == "frequency":
            raise LoessError(
                "With strata= alone, each row is one sampled unit: use weight_type='sampling'."
            )
        sizes = {name: options.pop(name) for name in SIZE_OPTIONS}
        reading = {name: options.pop(name) for name in ROW_OPTIONS}
        size = window_size(sizes, learns=isinstance(feature_weights, str))
        settings = Settings(*size, given=given, **options)
        super().__init__(settings, formula, data, additive=True, timed=True, **reading)
        if self._design.response_scale.is_date and settings.make_family().has_link:
            raise LoessError(
                f"family={family!r} needs amounts, but {self._design.response!r} holds dates. "
                "Subtract the date that they count from."
            )


def _with_arguments_of[**Arguments, Returned](
    source: Callable[Arguments, Any],
) -> Callable[[Callable[..., Returned]], Callable[Arguments, Returned]]:
    """Show another callable's arguments to `help`, editors and type checkers."""

    def decorate(function: Callable[..., Returned]) -> Callable[Arguments, Returned]:
        known = [p for p in inspect.signature(source).parameters.values() if p.name != "unknown"]
        shown = inspect.Signature(known)
        function.__signature__ = shown  # type: ignore[attr-defined]
        return function

    return decorate


@_with_arguments_of(Loess)
def loess(*arguments: Any, **options: Any) -> Any:
    """Fit a local polynomial regression.

    By default the window is chosen from the data and varies along x, and the bands and tests allow
    for whatever unequal or dependent noise is found. For one window of your own, give one of
    `span`, `bandwidth`, `neighbors` and `edf`. The first three also take a criterion that chooses
    a single size: "gcv", "aicc", "loocv" or "blockcv".

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x"``, or ``"log(y) ~ a + b"`` for a surface. In ``"y ~ lo(a) + lo(b) + z"``
        the smooths add up, and terms outside ``lo()`` are linear. A smooth can have options of its
        own, as in ``lo(a, span=0.5, degree=1)``. The formula is run as Python code, so it must not
        come from an untrusted source. ``Surv(time, event)`` or ``Surv(start, stop, event)`` on the
        left makes a Cox model, in which ``strata(g)`` gives separate baselines.
    data : DataFrame or mapping of columns
        From pandas or Polars. It is never changed. For Polars, `fittedvalues`, `resid` and
        `predict` are Polars' own, ready for ``with_columns``.
    span : float or str, default "auto"
        The share of the rows in each neighbourhood, as in R. It may exceed 1.
    bandwidth : float, str, Timedelta or mapping, optional
        A fixed half-width, or the Gaussian's standard deviation, in the predictor's units ("30D"
        for dates). With several predictors: a width for each by name, or one number on the
        normalised scale.
    neighbors : int or str, optional
        The number of rows in each neighbourhood.
    edf : float, optional
        Use the span that comes nearest to these effective degrees of freedom.
    degree : int, default 2
        Of the local polynomial: 0 to 5 for one predictor, 0 to 2 for several. With the
        automatic window it is the highest degree, and gives way where data are thin.
    kernel : str, default "tricube"
        Or "gaussian", "epanechnikov", "biweight", "triweight", "triangular", "uniform".
    weights : str, Series or array, optional
        How much each row counts, or the trials of a binomial proportion.
    weight_type : {"precision", "sampling", "frequency"}, optional
        What the weights mean. Without it, bands and tests are valid for precision and sampling
        weights alike. Frequency weights give the fit of the repeated rows.
    cluster : str, list of str, Series or array, optional
        Labels of rows that belong together, such as one subject's visits. Bands, tests and the
        choice of window then allow any dependence within a cluster. With several columns, each
        combination is a cluster.
    strata : str, list of str, Series or array, optional
        A survey's strata. Clusters are then numbered within them, and each needs at least two.
        Without `cluster`, each row is its own.
    errors : {"auto", "independent", "serial"}
        "auto" looks for an effect shared by rows with the same x, and for correlation between
        neighbours along x. The others rule both out, or take the second as given. All three allow
        for unequal variance and overdispersion.
    family : str, default "gaussian"
        Or "symmetric" to resist outliers; or "binomial", "poisson", "gamma" for local likelihood.
    quantile : float or list of float, optional
        Fit this quantile of the response in place of its mean. A list gives a curve for each, and
        they never cross.
    period : float, str or Timedelta, optional
        The length of a cycle, in the predictor's units or as a duration such as "1D" or "1Y".
        Windows wrap around, so the curve and its band join.
    monotone : {"increasing", "decreasing"}, optional
        Keep the curve and both limits of its band from going the other way.
    breaks : list of numbers or dates, optional
        Known places at which the curve may jump, in the units of the predictor's column. No window
        reaches across one, and a row at a break belongs to its right. See `LoessResults.jumps`.
    iterations : int, default 4
        The number of fits in a robust regression.
    exposure : str, Series or array, optional
        For Poisson counts: the time or the population at risk.
    surface : {"auto", "direct", "interpolate"}
        "direct" is exact, and "interpolate" is R's default approximation. "auto" is exact unless
        that would be slow, and then interpolates to an error that the summary states.
    cell : float, default 0.2
        An interpolation cell holds at most span × cell of the rows.
    normalize : bool, default True
        Divide each of several predictors by its trimmed standard deviation.
    parametric, drop_square : str or list of str, optional
        Predictors to leave out of the distance; predictors whose square is left out of the fit.
    metric : str, default "euclidean"
        Or "manhattan", "chebyshev", "mahalanobis", "rank", "correlation".
    metric_params : mapping, optional
        ``{"cov": matrix}`` for the Mahalanobis distance.
    feature_weights : mapping or "learn", optional
        Each predictor's multiplier in the distance, after normalising.
    by : str or list of str, optional
        Fit one curve to each group.
    missing : {"drop", "raise"}
        What to do with incomplete rows.
    progress : bool, default True
        Show a bar when a run takes more than two seconds.

    Returns
    -------
    LoessResults, AdditiveResults for several terms, or GroupResults with `by`
        A list of quantiles gives QuantileResults, and ``Surv()`` gives CoxResults.

    Raises
    ------
    LoessError
        If the data or the options allow no fit.

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.loess("accel ~ times", lk.datasets.load("mcycle"))
    >>> fit.predict([20, 30]).round(-1).tolist()
    [-110.0, 30.0]
    """
    return Loess(*arguments, **options).fit()


def knn(
    formula: str,
    data: Any,
    *,
    k: int | str = "loocv",
    task: str | None = None,
    weights: Any = None,
    normalize: bool = True,
    metric: str = "euclidean",
    metric_params: Mapping[str, Any] | None = None,
    feature_weights: Mapping[str, float] | str | None = None,
    by: Names = None,
    missing: str = "drop",
    progress: bool = True,
    **unknown: NoReturn,
) -> Any:
    """Regress or classify by the k nearest neighbours: a uniform kernel and degree 0.

    Rows that tie with the k-th nearest are all counted.

    Parameters
    ----------
    formula, data
        As for `loess`.
    k : int or str, default "loocv"
        The number of neighbours, or the criterion that chooses it.
    task : {"regression", "classification"}, optional
        By default text, categories and booleans are classified, and numbers are averaged.
    weights, normalize, metric, metric_params, feature_weights, by, missing, progress
        As for `loess`.

    Returns
    -------
    LoessResults or ClassifierResults, or GroupResults with `by`

    Examples
    --------
    >>> import loesskit as lk
    >>> fit = lk.knn("Species ~ Petal.Length + Petal.Width", lk.datasets.load("iris"), k=5)
    >>> fit.predict({"Petal.Length": [1.5, 6.0], "Petal.Width": [0.2, 2.0]}).tolist()
    ['setosa', 'virginica']
    """
    options, given = _options(knn, locals())
    if task is not None:
        choice("task", task, ("regression", "classification"))
    reading = {name: options.pop(name) for name in ("weights", "task")}
    preset: dict[str, Any] = {"degree": 0, "kernel": "uniform", "preset": "knn"}
    settings = Settings("neighbors", options.pop("k"), given=given, **preset, **options)
    return _Model(settings, formula, data, **reading).fit()


def _options(function: Any, values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """A call's keyword options, and as text those that differ from their defaults."""
    check_keywords(values["unknown"], function.__kwdefaults__)
    options, given = {}, {}
    for name, default in function.__kwdefaults__.items():
        value = options[name] = values[name]
        usual = value is default or (type(value) is type(default) and value == default)
        if not usual and name != "progress":
            given[name] = _as_typed(name, value)
    return options, given


def _as_typed(name: str, value: Any) -> str:
    if isinstance(value, np.generic) and value.dtype.kind != "m":
        return repr(value.item())
    bulky = getattr(value, "ndim", 0) or name in (*ROW_OPTIONS, "metric_params")
    if isinstance(value, list) and len(value) < 5 and all(isinstance(v, str) for v in value):
        return repr(value)  # Names of columns.
    return f"<{type(value).__name__}>" if bulky and not isinstance(value, str) else repr(value)
