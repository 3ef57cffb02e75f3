"""Prediction intervals for counts and positive amounts."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import loesskit as lk

LIMITS = ["obs_ci_lower", "obs_ci_upper"]
NEW = pd.DataFrame({"x": [0.1, 0.5, 0.9], "z": 0.5, "time": [0.5, 1, 3]})
LAWS = {
    "poisson": stats.poisson,
    "size 3": lambda mean: stats.nbinom(3, 3 / (3 + mean)),
    "five times": lambda mean: stats.nbinom(mean / 4, 0.2),
    "gamma": lambda mean: stats.gamma(4, scale=mean / 4),
}


def mean_of(data):
    return np.asarray(np.exp(2 + 3 * data["x"]) * data["time"])


def sample(law, rows=4000):
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.random((rows, 3)) + np.array([0, 0, 0.5]), columns=list(NEW))
    return data.assign(y=law(mean_of(data)).rvs(random_state=random))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ lo(x) + z"])
@pytest.mark.parametrize("name", list(LAWS))
def test_limits_approach_the_true_quantiles(name, formula):
    """A response that is not whole has a gamma's limits, under the Poisson family too."""
    fit = lk.loess(formula, sample(LAWS[name]), family="poisson", exposure="time")
    found = fit.get_prediction(NEW).summary_frame(alpha=0.1)[LIMITS].to_numpy().T
    expected = LAWS[name](mean_of(NEW)).ppf([[0.05], [0.95]])
    assert found == pytest.approx(expected, rel=0.09, abs=1)
    assert np.any(found % 1) == (name == "gamma")


@pytest.mark.parametrize("weight_type", ["precision", None])
def test_a_gamma_row_is_as_precise_as_its_weight(weight_type):
    random = np.random.default_rng(2)
    x, w = random.random(3000), random.choice([1, 16], 3000)
    data = {"x": x, "w": w, "y": 1e-8 * np.exp(x) * random.gamma(2 * w, 0.5 / w)}
    fit = lk.loess("y ~ x", data, family="gamma", weights="w", weight_type=weight_type)
    found = fit.get_prediction([0.5, 0.5], weights=[1, 16]).summary_frame()[LIMITS].to_numpy().T
    expected = stats.gamma([2, 32], scale=np.exp(0.5) / np.array([2, 32])).ppf([[0.025], [0.975]])
    assert 1e8 * found == pytest.approx(expected, rel=0.12)


def test_a_rate_is_over_a_typical_exposure_and_is_what_is_drawn():
    data = sample(stats.poisson, 200).eval("time = 1000 * time")
    fit, time = lk.loess("y ~ x", data, family="poisson", exposure="time"), data["time"].median()
    line = fit.plot(prediction=True).lines[-1]
    x, upper = line.get_data()
    counts = fit.get_prediction({"x": x, "time": time + 0 * x}).summary_frame()
    assert upper == pytest.approx(counts["obs_ci_upper"].to_numpy() / time)
    odd = fit.get_prediction({"x": [0.5, np.nan, 0.5], "time": [0, 1, np.nan]}).summary_frame()
    np.testing.assert_array_equal(odd[LIMITS], [[0, 0], [np.nan] * 2, [np.nan] * 2])


@pytest.mark.parametrize("y", [[0] * 60, [0] * 59 + [2], [7] * 60, [10**12, 10**13] * 30])
def test_hard_counts_have_finite_limits_that_hold_most_of_them(y):
    fit = lk.loess("y ~ x", {"x": np.arange(60), "y": y}, family="poisson")
    lower, upper = fit.get_prediction().summary_frame()[LIMITS].to_numpy().T
    assert np.mean((lower <= y) & (y <= upper)) > 0.95 and upper.max() <= 5 * max(y) + 2


def test_the_limits_widen_with_the_curves_error():
    fit = lk.loess("y ~ x", sample(LAWS["gamma"], 40), family="gamma", span=0.75)
    with pytest.warns(lk.ExtrapolationWarning):
        table = fit.get_prediction([0.5, 1.5, 2]).summary_frame()
    assert (table["obs_ci_upper"] / table["obs_ci_lower"]).is_monotonic_increasing
    assert (table["obs_ci_upper"] > 0.9 * table["mean_ci_upper"]).all()
