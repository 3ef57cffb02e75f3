"""What is timed. Each job runs loesskit through its public call, and then its peers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import loesskit as lk
from benchmarks import peers
from benchmarks.timing import FITTERS, SHAPES, Run, clock, formula, make_data
from loesskit.integrations.statsmodels import lowess
from tests.definition import normalised, smoother_rows

SPAN = 0.3
EXACT = {"scatter-smooth": peers.scatter_smooth, "fastloess": peers.fastloess_direct}
INTERPOLATING = {"scikit-misc": peers.scikit_misc, "fastloess": peers.fastloess_interpolated}


@dataclass
class Job:
    """`target` is the least ratio of the fastest peer's time to ours."""

    name: str
    data: Callable[[], pd.DataFrame]
    ours: Callable[[pd.DataFrame], Run]
    peers: dict[str, Callable[[pd.DataFrame], Run]] = field(default_factory=dict)
    target: float | None = None
    exact: Callable[[pd.DataFrame], Run] | None = None


def fit(data: pd.DataFrame, **options: Any) -> Any:
    return lk.loess(formula(data), data, progress=False, **options)


def fitted(data: pd.DataFrame, **options: Any) -> Run:
    return clock(lambda: fit(data, **options).fittedvalues.to_numpy())


def checked(data: pd.DataFrame, span: float = SPAN, weights: str | None = None) -> Run:
    """An exact fit, compared at a few rows with the definition."""
    run, x = fitted(data, span=span, weights=weights), data.filter(like="x").to_numpy()
    x = normalised(x) if x.shape[1] > 1 else x
    rows = [0, x[:, 0].argmin(), x[:, 0].argmax()]
    exact = smoother_rows(x, x[rows], data[weights] if weights else 1.0, span=span) @ data["y"]
    np.testing.assert_allclose(run.values[rows], exact, rtol=0, atol=1e-8 * data["y"].std())
    return run


def with_errors(data: pd.DataFrame, model: str = "y ~ x", **options: Any) -> Run:
    grid = np.linspace(data["x"].min(), data["x"].max(), 200)

    def band() -> np.ndarray:
        found = lk.loess(model, data, span=SPAN, **options).get_prediction(grid, method="classical")
        assert found.se_mean.gt(0).all()
        return found.predicted_mean.to_numpy()

    return clock(band)


def new_points(data: pd.DataFrame) -> np.ndarray:
    return np.random.default_rng(0).uniform(data["x"].min(), data["x"].max(), 10**6)


def predicted(data: pd.DataFrame) -> Run:
    model, new = fit(data, span=SPAN), pd.DataFrame({"x": new_points(data)})
    return clock(lambda: model.predict(new).to_numpy())


def nearest(data: pd.DataFrame) -> Run:
    return clock(lambda: lk.knn(formula(data), data, k=10, normalize=False).fittedvalues.to_numpy())


def given(functions: dict[str, Any], **options: Any) -> dict[str, Any]:
    return {name: partial(function, **options) for name, function in functions.items()}


def rows(power: int, *more: Any, **named: Any) -> Callable[[], pd.DataFrame]:
    return partial(make_data, 10**power, *more, **named)


def size(power: int) -> str:
    return f"10{'⁰¹²³⁴⁵⁶⁷'[power]}"


def single_fits() -> Iterator[Job]:
    interpolating = given(INTERPOLATING, span=SPAN)
    r_loess = given({"R loess": peers.r_loess}, span=SPAN)
    yield Job("fit by formula, 10²", rows(2), checked, r_loess, 1)
    yield Job("fit by formula, 500", partial(make_data, 500), checked, r_loess, 1)
    yield Job("fit against exact peers, 10³", rows(3), checked, given(EXACT, span=SPAN))
    exact = given(EXACT | {"R loess": peers.r_loess_direct}, span=SPAN)
    yield Job("fit against exact peers, 10⁴", rows(4), checked, exact, 100)
    for power, target in ((2, None), (3, None), (4, None), (5, 3), (6, 5), (7, None)):
        yield Job(f"fit, {size(power)}", rows(power), checked, interpolating, target)
    for shape in list(SHAPES)[1:]:
        ourselves = {"loesskit, uniform x": lambda data: checked(make_data(len(data)))}
        yield Job(f"fit, {shape} x, 10⁶", rows(6, shape), checked, ourselves, 1 / 4)
    for span in (0.02, 1):
        ours = partial(checked, span=span)
        yield Job(f"fit, span {span}, 10⁵", rows(5), ours, given(INTERPOLATING, span=span), 3)
    weighted = given({"scikit-misc": peers.scikit_misc}, span=SPAN, weights="w")
    yield Job("fit with weights, 10⁵", rows(5), partial(checked, weights="w"), weighted, 3)


def other_jobs() -> Iterator[Job]:
    for power in (4, 5, 6):
        locfit = given({"R locfit": peers.locfit}, span=SPAN)
        yield Job(
            f"fit and 200 standard errors, {size(power)}", rows(power), with_errors, locfit, 2
        )
    for power, target in ((3, 5), (4, 50)):
        yield Job(
            f"default call, {size(power)}",
            rows(power),
            fitted,
            {"R loess.as": peers.loess_as},
            target,
        )
    yield Job("default call, 10⁶", rows(6), fitted, {"loesskit, one fit": checked}, 1 / 20)
    robust = partial(fitted, span=SPAN, degree=1, family="symmetric")
    theirs = given({"fastlowess": peers.fastlowess_robust}, span=SPAN)
    yield Job("robust, degree 1, 10⁶", rows(6), robust, theirs, 2)
    for name, power, bandwidth, target in (("", 4, 0.3, 100), (" with search", 3, "loocv", 50)):
        gaussian = partial(fitted, kernel="gaussian", degree=1, bandwidth=bandwidth)
        theirs = given({"statsmodels KernelReg": peers.kernel_reg}, bandwidth=bandwidth)
        yield Job(f"Gaussian kernel{name}, {size(power)}", rows(power), gaussian, theirs, target)
    for predictors, word in ((2, "two"), (3, "three")):
        exact = given(
            {"fastloess": peers.fastloess_direct, "R loess": peers.r_loess_direct}, span=SPAN
        )
        yield Job(
            f"{word} predictors, exact, 10⁴", rows(4, predictors=predictors), checked, exact, 10
        )
    ours, direct = (partial(fitted, span=SPAN, surface=kind) for kind in ("interpolate", "direct"))
    theirs = given({"scikit-misc": peers.scikit_misc}, span=SPAN)
    yield Job("two predictors, interpolated, 10⁵", rows(5, predictors=2), ours, theirs, 2, direct)
    yield Job(
        "two predictors, default call, 10⁴",
        rows(4, predictors=2),
        fitted,
        {"R loess.as": peers.loess_as},
        2,
    )
    grouped = given({"scikit-misc loop": peers.scikit_misc_groups}, span=SPAN)
    yield Job("1,000 groups of 100 rows", rows(5), partial(fitted, span=SPAN, by="g"), grouped, 2)
    predictors = {"scikit-misc": peers.scikit_misc_predict, "fastloess": peers.fastloess_predict}
    theirs = {k: lambda data, f=f: f(data, SPAN, new_points(data)) for k, f in predictors.items()}
    yield Job("predict at 10⁶ points, fit to 10⁴", rows(4), predicted, theirs, 1)
    for number in (1, 3):
        theirs = given({"scikit-learn": peers.scikit_learn}, k=10)
        yield Job(
            f"10 nearest neighbours in {number}-D, 10⁵",
            rows(5, predictors=number),
            nearest,
            theirs,
            1,
        )
    binomial = partial(with_errors, model="b ~ x", family="binomial")
    theirs = given({"R locfit": peers.locfit}, span=SPAN, response="b", family="binomial")
    yield Job("binomial fit and band, 10⁵", rows(5), binomial, theirs, 1)


def wide_data(size: int = 2000) -> pd.DataFrame:
    """As many responses as rows, from flat to a few waves and from faint to clear."""
    rng = np.random.default_rng(size)
    x = rng.uniform(0, 10, size)
    curves = rng.uniform(0, 1, size) * np.sin(np.outer(x, rng.uniform(0, 1.5, size)))
    table = np.column_stack([x, curves + rng.normal(0, 0.5, curves.shape)])
    return pd.DataFrame(table, columns=["x", "y", *(f"y{k}" for k in range(1, size))])


def columns(data: pd.DataFrame, tested: bool = False, **options: Any) -> Run:
    x, y = data["x"].to_numpy(), peers.responses(data)

    def call() -> np.ndarray:
        fits = lk.smooth(x, y, progress=False, **options)
        assert not tested or fits.tests["pvalue"].notna().all()
        return fits.fittedvalues.to_numpy()

    return clock(call)


def drop_in_lowess(data: pd.DataFrame) -> Run:
    x, y = peers.arrays(data)
    return clock(lambda: lowess(y, x, SPAN, return_sorted=False))


def loops() -> Iterator[Job]:
    name, theirs = "2,000 columns of 2,000 rows", {"scikit-misc loop": peers.scikit_misc_columns}
    yield Job(name, wide_data, partial(columns, span=SPAN), given(theirs, span=SPAN), 10)
    tested = partial(columns, tested=True)
    theirs = {f"mgcv {k} loop": partial(peers.mgcv_columns, fitter=k) for k in FITTERS}
    yield Job(f"default call and test, {name}", wide_data, tested, theirs, 10)
    for power in (2, 4):
        theirs = given({"statsmodels lowess": peers.statsmodels_lowess}, span=SPAN)
        yield Job(f"`lowess`, {size(power)}", rows(power), drop_in_lowess, theirs)


JOBS = [*single_fits(), *other_jobs(), *loops()]
