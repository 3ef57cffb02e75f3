"""The stand-in for statsmodels' lowess, against statsmodels."""

import warnings
from inspect import signature

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.nonparametric.smoothers_lowess import lowess as theirs

import loesskit as lk
from loesskit.integrations.statsmodels import lowess
from tests.definition import sample

OPTIONS = [
    {},
    {"it": 0, "frac": 1},
    {"frac": 0.2, "it": 5, "return_sorted": False},
    {"delta": 0.3},
    {"delta": 1000, "return_sorted": False},
    {"xvals": [5.0, -1, np.nan, 2, 11], "frac": 0.4},
    {"xvals": np.array([3.0, 4]), "it": 0},
]


def test_the_signature():
    def outline(function):
        return [(p.name, p.default, p.kind) for p in signature(function).parameters.values()]

    assert outline(lowess) == outline(theirs)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("shape", ["uniform", "rounded", "heavy"])
@pytest.mark.parametrize("rows", [150, 700])
def test_outliers_and_gaps(options, shape, rows):
    data = sample(rows, shape)
    data.loc[::7, "y"] += 5
    data.loc[3, "y"], data.loc[9, "x"] = np.nan, np.inf
    before = data.copy()
    found, expected = (f(data["y"], data["x"], **options) for f in (lowess, theirs))
    assert found.shape == expected.shape
    assert_allclose(found, expected, rtol=0, atol=1e-8)
    assert data.equals(before)


@pytest.mark.parametrize("rows", [0, 1, 2, 3, 5, 30])
@pytest.mark.parametrize("options", [{}, {"frac": 0}, {"frac": 0.2}, {"is_sorted": True}], ids=str)
def test_windows_of_very_few_rows(rows, options):
    data = sample(30, "heavy")[:rows].sort_values("x")
    data.loc[::7, "y"] += 5
    y, x = data["y"].tolist(), data["x"].tolist()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # statsmodels divides 0 by 0.
        expected = theirs(y, x, **options)
    assert_allclose(lowess(y, x, **options), expected, atol=1e-8)


def test_rows_with_one_x_give_their_mean():
    assert_allclose(lowess([1, 2, 6], [4, 4, 4], it=0), [[4, 3]] * 3)


def test_unchecked_gaps_spoil_the_fit():
    assert np.isnan(lowess([1, np.nan, 2, 4], [0, 1, 2, 3], missing="none")[:, 1]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frac": 1.5}, "frac must be"),
        ({"missing": "raise"}, "found in 1 row"),
        ({"missing": "dorp"}, "Did you mean 'drop'"),
        ({"xvals": [1.0], "delta": 1}, "Leave delta out"),
        ({"exog": [1, 2]}, "same length"),
        ({"exog": np.ones((4, 2))}, "must be a vector"),
    ],
)
def test_what_statsmodels_refuses(options, message):
    arguments = {"endog": [1, np.nan, 2, 4], "exog": [0, 1, 2, 3], **options}
    with pytest.raises(ValueError):
        theirs(**arguments)
    with pytest.raises(lk.LoessError, match=message):
        lowess(**arguments)


def test_xvals_may_be_one_number():
    x = np.arange(20.0)
    assert lowess(2 * x, x, xvals=3.5).tolist() == [pytest.approx(7)]
