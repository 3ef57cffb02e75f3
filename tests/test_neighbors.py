"""Nearest neighbours against scikit-learn, and learned feature weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import loesskit as lk
from benchmarks import studies
from loesskit.fitting.learn import LeftOutError
from tests.definition import sample


def cloud(rows=300, predictors=4, seed=0):
    data = sample(rows, predictors=predictors, seed=seed)
    return data.filter(like="x"), data["y"], pd.cut(data["y"], 3, labels=list("cab")).astype(str)


@pytest.mark.parametrize("k", [1, 6, 60])
@pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "chebyshev", "mahalanobis", "correlation"]
)
def test_against_scikit_learn(metric, k, engine):
    (x, y, labels), new = cloud(), cloud(50, seed=1)[0]
    params = {"VI": np.linalg.inv(x.cov())} if metric == "mahalanobis" else None
    theirs = {"metric": metric, "metric_params": params, "algorithm": "brute"}
    ours = {"k": k, "metric": metric, "normalize": False}
    expected = KNeighborsRegressor(k, **theirs).fit(x, y).predict(new)
    assert_allclose(lk.knn("y ~ .", x.assign(y=y), **ours).predict(new), expected, atol=1e-10)
    fit, model = lk.knn("y ~ .", x.assign(y=labels), **ours), KNeighborsClassifier(k, **theirs)
    assert_allclose(fit.predict_proba(new), model.fit(x, labels).predict_proba(new), atol=1e-10)
    assert fit.predict(new).tolist() == model.predict(new).tolist()


def test_tens_of_predictors():
    x, y, _ = cloud(1500, 40)
    expected = KNeighborsRegressor(7).fit(x, y).predict(x)
    assert_allclose(lk.knn("y ~ .", x.assign(y=y), k=7, normalize=False).fittedvalues, expected)


def test_k_is_chosen_by_the_nearest_other_rows():
    x, y, labels = cloud(70, 2)
    fit = lk.knn("y ~ .", x.assign(y=y), normalize=False)
    for k, score in fit.selection[["neighbors", "score"]][:12:3].itertuples(index=False):
        left_out = cross_val_predict(KNeighborsRegressor(k), x.to_numpy(), y, cv=LeaveOneOut())
        assert score == pytest.approx(np.mean((y - left_out) ** 2))
    assert fit.loocv == pytest.approx(fit.selection["score"].min())

    fit = lk.knn("y ~ .", x.assign(y=labels), normalize=False)
    model = KNeighborsClassifier(fit.neighbors)
    left_out = cross_val_predict(model, x.to_numpy(), labels.to_numpy(str), cv=LeaveOneOut())
    assert_allclose(
        fit.confusion, pd.crosstab(labels, left_out).reindex(columns=fit.classes, fill_value=0)
    )
    assert fit.loocv == pytest.approx(fit.selection["score"].min())
    assert "Confusion table" in str(fit.summary())


def test_a_tied_vote_goes_to_the_first_class():
    fit = lk.knn("y ~ x", {"x": [0, 1, 9], "y": ["b", "a", "c"]}, k=2)
    assert fit.predict([0.1, np.nan]).fillna("none").tolist() == ["a", "none"]


@pytest.mark.parametrize("labels", [[True, False], [7, 3], pd.Categorical(["z", "y"])])
def test_labels_keep_their_kind(labels):
    data = pd.DataFrame({"x": [0.0, 5.0], "y": labels})
    fit = lk.knn("y ~ x", data, k=1, task="classification")
    assert fit.fittedvalues.tolist() == data["y"].tolist()


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_the_gradient(degree):
    rng = np.random.default_rng(0)
    z, weights = rng.standard_normal((3, 80)), rng.uniform(0.5, 1, 80)
    error = LeftOutError(z, np.sin(z[:2]) + rng.normal(0, 0.2, (2, 80)), weights, degree, (0, 1, 2))
    log_a = np.log([1.2, 0.5, 0.2])
    differences = approx_fprime(log_a, lambda v: error(np.exp(v))[0], 1e-6)
    assert_allclose(error(np.exp(log_a))[1], differences, atol=1e-4)


@pytest.mark.parametrize("method", [lk.loess, lk.knn])
def test_idle_predictors_get_no_weight(method):
    data = sample(300, predictors=4).assign(y=lambda d: np.sin(d["x2"]) + np.log(d.pop("w")) / 5)
    fit, again = (method("y ~ x + x1 + x2 + x3", data, feature_weights="learn") for _ in range(2))
    assert fit.feature_weights["x2"] == 1
    assert fit.feature_weights.drop("x2").max() < 0.1
    assert fit.fittedvalues.equals(again.fittedvalues)
    assert "Feature weights (learned)" in str(fit.summary())


def test_learned_weights_match_knowing_the_predictor():
    assert studies.learned_against_oracle(300, 2) < 1.3
