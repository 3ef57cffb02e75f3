"""The other packages, each set up to do the same job as the loesskit call beside it."""

import fastloess
import fastlowess
import numpy as np
import pandas as pd
from scatter_smooth import LoessSmoother
from sklearn.neighbors import KNeighborsRegressor
from skmisc.loess import loess as skmisc_loess
from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.nonparametric.smoothers_lowess import lowess

from benchmarks.timing import FITTERS, Run, clock, clock_r, formula


def arrays(data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return np.ascontiguousarray(data.filter(like="x").squeeze()), data["y"].to_numpy(copy=True)


def scatter_smooth(data: pd.DataFrame, span: float) -> Run:
    x, y = arrays(data)

    def fit() -> np.ndarray:
        smoother = LoessSmoother(x, span=span, degree=2)
        smoother.smooth(y)
        return smoother.predict(x)

    return clock(fit)


def _fastloess(data: pd.DataFrame, span: float, **options: object) -> tuple:
    x, y = arrays(data)
    if x.ndim > 1:  # Its own scaling is by the range, so it is given R's.
        trim = -(-len(x) // 10)
        x = x / np.sort(x, axis=0)[trim:-trim].std(axis=0, ddof=1)
        options |= {"dimensions": x.shape[1], "distance_metric": "euclidean"}
    same = {"iterations": 0, "degree": "quadratic", "boundary_policy": "noboundary"}
    return fastloess.Loess(span, **same, **options), x.ravel(), y


def fastloess_direct(data: pd.DataFrame, span: float) -> Run:
    model, x, y = _fastloess(data, span, surface_mode="direct")
    return clock(lambda: model.fit(x, y).y)


def fastloess_interpolated(data: pd.DataFrame, span: float) -> Run:
    model, x, y = _fastloess(data, span)
    return clock(lambda: model.fit(x, y).y)


def fastloess_predict(data: pd.DataFrame, span: float, new: np.ndarray) -> Run:
    model, x, y = _fastloess(data, span, retain_model=True)
    fit = model.fit(x, y)
    return clock(lambda: fit.predict(new).y)


def fastlowess_robust(data: pd.DataFrame, span: float) -> Run:
    x, y = arrays(data)
    model = fastlowess.Lowess(
        span, iterations=3, boundary_policy="noboundary", scaling_method="mar"
    )
    return clock(lambda: model.fit(x, y).y)


def _skmisc(x: np.ndarray, y: np.ndarray, span: float, **options: object) -> skmisc_loess:
    model = skmisc_loess(x, y, span=span, trace_hat="approximate", **options)
    model.fit()
    return model


def scikit_misc(data: pd.DataFrame, span: float, weights: str | None = None) -> Run:
    x, y = arrays(data)
    options = {"weights": data[weights].to_numpy(copy=True)} if weights else {}
    return clock(lambda: _skmisc(x, y, span, **options).outputs.fitted_values.copy())


def scikit_misc_predict(data: pd.DataFrame, span: float, new: np.ndarray) -> Run:
    model = _skmisc(*arrays(data), span)
    return clock(lambda: model.predict(new).values.copy())


def scikit_misc_groups(data: pd.DataFrame, span: float) -> Run:
    def fit() -> np.ndarray:
        fitted = np.empty(len(data))
        for _, group in data.groupby("g"):
            x, y = (group[name].to_numpy(copy=True) for name in "xy")
            fitted[group.index] = _skmisc(x, y, span).outputs.fitted_values
        return fitted

    return clock(fit)


def responses(data: pd.DataFrame) -> np.ndarray:
    return data.drop(columns="x").to_numpy()


def scikit_misc_columns(data: pd.DataFrame, span: float) -> Run:
    x, columns = data["x"].to_numpy(copy=True), responses(data).T.copy()
    return clock(
        lambda: np.array([_skmisc(x, y, span).outputs.fitted_values.copy() for y in columns]).T
    )


def statsmodels_lowess(data: pd.DataFrame, span: float) -> Run:
    x, y = arrays(data)
    return clock(lambda: lowess(y, x, span, return_sorted=False))


def r_loess(data: pd.DataFrame, span: float, surface: str = "interpolate") -> Run:
    control = f"surface = '{surface}', trace.hat = 'approximate'"
    return clock_r(data, f"fitted(loess({formula(data)}, d, span = {span}, {control}))")


def r_loess_direct(data: pd.DataFrame, span: float) -> Run:
    return r_loess(data, span, "direct")


def locfit(data: pd.DataFrame, span: float, response: str = "y", family: str = "gaussian") -> Run:
    fit = f"locfit({response} ~ lp(x, nn = {span}, deg = 2), data = d, family = '{family}')"
    grid = "library(locfit); new <- data.frame(x = seq(min(d$x), max(d$x), length.out = 200))"
    return clock_r(data, f"predict({fit}, new, se.fit = TRUE)$fit", grid)


def loess_as(data: pd.DataFrame) -> Run:
    setup = "library(fANCOVA); x <- as.matrix(d[grep('x', names(d))])"
    return clock_r(data, "fitted(loess.as(x, d$y, degree = 2, criterion = 'gcv'))", setup)


def mgcv_columns(data: pd.DataFrame, fitter: str) -> Run:
    """Each column's fitted values, after its test."""
    fit = f"{fitter}(y ~ s(x, bs = 'cr', k = 20), data = d, {FITTERS[fitter]})"
    one = f"d <- data.frame(x = d$x, y = y); m <- {fit}; summary(m); fitted(m)"
    run = clock_r(data, f"t(sapply(d[-1], function(y) {{ {one} }}))", "library(mgcv)")
    return run._replace(values=run.values.reshape(len(data), -1))


def kernel_reg(data: pd.DataFrame, bandwidth: float | str) -> Run:
    x, y = arrays(data)
    bw = "cv_ls" if isinstance(bandwidth, str) else [bandwidth]
    return clock(lambda: KernelReg(y, x, "c", "ll", bw=bw, rng=0).fit()[0])


def scikit_learn(data: pd.DataFrame, k: int) -> Run:
    x, y = arrays(data)
    x = x.reshape(len(y), -1)
    return clock(lambda: KNeighborsRegressor(k).fit(x, y).predict(x))
