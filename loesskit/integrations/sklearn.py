"""loesskit as a scikit-learn regressor."""

from math import comb
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from loesskit.arrays import Floats
from loesskit.errors import ExtrapolationWarning, held_warnings, warn
from loesskit.model import loess


class LoessRegressor(RegressorMixin, BaseEstimator):
    """Local polynomial regression, for pipelines and grid searches.

    The parameters are those of `loesskit.loess`, but the default degree falls below 2 if there are
    not two rows for each local term. Predictors are named by a DataFrame's columns, or else x0, x1
    and so on. A feature that is constant in the training rows is left out, and `predict`
    extrapolates without a warning, since a held-out fold nearly always needs that.

    Attributes
    ----------
    results_ : LoessResults
        The fit, with its bands, summary and plots.

    Examples
    --------
    >>> import loesskit as lk
    >>> from loesskit.integrations.sklearn import LoessRegressor
    >>> cars = lk.datasets.load("cars")
    >>> model = LoessRegressor(span=0.75).fit(cars[["speed"]], cars["dist"])
    >>> round(model.score(cars[["speed"]], cars["dist"]), 2)
    0.68
    """

    def __init__(
        self,
        span: float | str | None = None,
        *,
        bandwidth: Any = None,
        neighbors: int | str | None = None,
        edf: float | None = None,
        degree: int | None = None,
        kernel: str = "tricube",
        family: str = "gaussian",
        iterations: int = 4,
        surface: str = "auto",
        cell: float = 0.2,
        normalize: bool = True,
        parametric: Any = None,
        drop_square: Any = None,
        metric: str = "euclidean",
        metric_params: Any = None,
        feature_weights: Any = None,
    ) -> None:
        for name, value in list(locals().items())[1:]:
            setattr(self, name, value)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LoessRegressor":
        """Fit to `X` of shape (samples, features). `sample_weight` holds precision weights."""
        X, y = validate_data(self, X, y, y_numeric=True, dtype=float, ensure_min_samples=2)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        columns = self._columns(X)
        varied = [name for name, x in columns.items() if np.ptp(x)] or list(columns)
        response = "y" + "_" * max(len(name) for name in columns) * ("y" in columns)
        formula = (
            f"{response} ~ {' + '.join(n if n.isidentifier() else f'Q({n!r})' for n in varied)}"
        )
        options = self.get_params(deep=False)
        if options["degree"] is None:
            options["degree"] = sum(2 * comb(len(varied) + d, d) <= len(y) for d in (1, 2))
        self.results_ = loess(
            formula, columns | {response: y}, weights=weights, progress=False, **options
        )
        return self

    def predict(self, X: Any) -> Floats:
        """The curve at `X` of shape (samples, features)."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=float)
        with held_warnings() as held:
            predicted = self.results_.predict(self._columns(X))
        held.pop(ExtrapolationWarning, None)
        for category, message in held.items():
            warn(message, category)
        return predicted.to_numpy(copy=True)

    def _columns(self, X: Floats) -> dict[str, Floats]:
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        return dict(zip(map(str, names), X.T))
