"""Every refusal names its cause."""

import numpy as np
import pandas as pd
import pytest

import loesskit as lk
from tests.definition import sample

DATA = sample(50, predictors=2).assign(kind=["a", "b"] * 25, twice=lambda d: 2 * d["x"])


def spoilt(value, column="x"):
    data = DATA.astype({column: object})
    data.loc[17, column] = value
    return data


@pytest.mark.parametrize("method", [lk.loess, lk.knn])
@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ x", DATA[:0], "no rows"),
        ("y ~ x", DATA[:1], "only one row"),
        ("y ~ x", DATA.assign(y=np.nan), "Every row has a missing value"),
        ("y ~ x", DATA.assign(x=3), "'x' is constant"),
        ("y ~ x1 + x", DATA.assign(x=3), "'x' is constant"),
        ("y ~ twise", DATA, "Did you mean 'twice'"),
        ("y ~ log(twise)", DATA, "Did you mean 'twice'"),
        ("y ~ lg(x)", DATA, "no such function"),
        ("y ~ x", spoilt("1,5"), "'x' holds '1,5' in row 17"),
        ("y ~ x", spoilt("n/a"), "'x' holds 'n/a' in row 17"),
        ("y ~ x", spoilt("n/a", "y"), "'y' holds 'n/a' in row 17"),
        ("y ~ x", DATA.assign(x="01/02/2024"), "pandas.to_datetime"),
        ("y ~ x", spoilt(np.inf), "x is infinite or undefined in 1 row"),
        ("y ~ log(x)", spoilt(0), r"log\(x\) is infinite or undefined in 1 row"),
        ("y ~ log(x)", spoilt(-1), r"log\(x\) is infinite or undefined in 1 row"),
        ("y ~ x + kind", DATA, "categorical.*by="),
        ("y ~ C(x)", DATA, "categorical.*by="),
        ("y ~ x^2", DATA, r"degree=.*I\("),
        ("y ~ x**2", DATA, r"degree=.*I\("),
        ("y ~ x, 2", DATA, "Join predictors with"),
        ("y ~ I([x, 2])", DATA, "one value for each"),
        ("y ~ 1", DATA, "no predictor"),
        ("x", DATA, "needs a response"),
        ("y ~ (x", DATA, "cannot be read"),
        ("y ~ x", DATA.to_numpy(), "must be a pandas or Polars DataFrame"),
        ("y ~ x", {"x": [1, 2, 3], "y": [1, 2]}, "does not form a table"),
        ("y ~ x", DATA[["x", "x", "y"]], "2 columns named 'x'"),
    ],
)
def test_data_and_formulas(method, formula, data, message):
    with pytest.raises(lk.LoessError, match=message):
        method(formula, data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"span": 0}, "span must be a positive"),
        ({"span": np.nan}, "span must be a positive"),
        ({"span": "gvc"}, "Did you mean 'gcv'"),
        ({"span": 0.05}, r"puts 2 of 50 rows.*6 local terms.*span >= 0.14"),
        ({"span": 0.5, "bandwidth": 1}, "not span and bandwidth"),
        ({"span": "gcv", "edf": 5}, "not span and edf"),
        ({"neighbors": 51}, "more than the 50 rows"),
        ({"edf": 2}, "No span gives edf=2"),
        ({"bandwidth": "3D"}, "must be a number"),
        ({"bandwidth": {"x": 1}}, "no width for 'x1'"),
        ({"degree": 3}, "several predictors the degree can be"),
        ({"degree": 1.5}, "whole number"),
        ({"kernel": "tricub"}, "Did you mean 'tricube'"),
        ({"parametric": "z"}, "parametric names 'z'"),
        ({"parametric": ["x", "x1"]}, "At least one must be local"),
        ({"drop_square": "x", "degree": 1}, "drop_square needs degree=2"),
        ({"weights": -DATA["w"]}, "not negative"),
        ({"weights": 0 * DATA["w"]}, "All the weights are zero"),
        ({"weights": [1, 2]}, "one value for each of the 50 rows"),
        ({"family": "poisson"}, "counts that are not negative"),
        ({"family": "binomial"}, "proportions between"),
        ({"family": "gamma"}, "a positive response"),
        ({"exposure": "w"}, "exposure is for family='poisson'"),
        ({"metric": "mahalanobis", "metric_params": {"cov": np.ones((2, 2))}}, "singular"),
        ({"by": "knd"}, "Did you mean 'kind'"),
    ],
)
def test_options(options, message):
    with pytest.raises(lk.LoessError, match=message):
        lk.loess("y ~ x + x1", DATA, **options)


FIT = lk.loess("y ~ x", DATA, span=0.75, degree=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lk.loess("y ~ x", DATA[:4], span=0.25), "span >= 1"),
        (lambda: lk.loess("y ~ x", spoilt(None), missing="raise"), "1 in 'x'"),
        (lambda: lk.loess("y ~ x + twice", DATA, metric="mahalanobis"), "singular"),
        (lambda: lk.knn("y ~ x", DATA, k=51), "k=51 is more than the 50 rows"),
        (lambda: lk.loess("y ~ I(x - x.mean())", DATA).predict(DATA[:3]), "depends on other rows"),
        (lambda: lk.loess("y ~ x + x1", DATA, span=1).predict(derivative=1), "name the one"),
        (lambda: lk.datasets.load("car"), "Did you mean 'cars'"),
        (lambda: lk.anova(FIT), "two or more"),
        (lambda: lk.anova(FIT, DATA), "not DataFrame"),
        (lambda: FIT.confidence_band(level=95), "strictly between 0 and 1"),
        (lambda: FIT.confidence_band(method="classic"), "Did you mean 'classical'"),
        (lambda: FIT.predict(derivative=2), "order 2.*degree 1"),
        (lambda: FIT.predict(pd.DataFrame({"x": pd.to_datetime(["2020-01-01"])})), "holds dates"),
        (lambda: FIT.predict([np.inf]), "infinite"),
        (lambda: FIT.plot_selection(), "No search was made"),
    ],
)
def test_calls(call, message):
    with pytest.raises(lk.LoessError, match=message):
        call()


def test_new_data_never_borrows_the_callers_variable():
    x = DATA["x"]  # noqa: F841
    with pytest.raises(lk.LoessError, match="The new data has no column 'x'"):
        lk.loess("y ~ log(x)", DATA).predict(DATA[["y"]])


def test_an_impossible_size_is_refused_with_its_figures():
    wide = pd.DataFrame(np.random.default_rng(0).random((600, 501))).add_prefix("v")
    with pytest.raises(lk.LoessError, match=r"125,751 local terms.*GB"):
        lk.loess("v0 ~ .", wide)
