"""The design layer by itself: what it reads from a formula and a frame."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import loesskit as lk
from loesskit.design.frame import read
from loesskit.design.table import Table
from loesskit.design.times import days
from loesskit.errors import check_keywords

BIG = 2**60


def design(formula, data, **options):
    return read(formula, Table(data), **options)


@pytest.mark.parametrize("container", [dict, pl.DataFrame])
def test_clusters_are_exact_codes_of_sorted_labels(container):
    ids = [BIG + 2, None, BIG + 1, BIG + 3, BIG + 1]
    data = container({"y": [1.0, None, 2, 3, 4], "x": [1.0, 2, 3, 4, 5], "id": ids})
    found = design("y ~ .", data, cluster="id")
    assert (found.predictors.names, found.cluster_name) == (["x"], "id")
    assert found.clusters.tolist() == [1, 0, 2, 0]
    assert found.subset(np.array([0, 1, 3])).clusters.tolist() == [1, 2]
    assert design("y ~ x", data, cluster=data["id"]).clusters.tolist() == [1, 0, 2, 0]


def test_clusters_align_by_label_and_must_be_present():
    data = pd.DataFrame({"y": [1.0, 2, 3], "x": [1.0, 2, 3], "id": ["b", "c", "a"], "w": 1})
    found = design("y ~ x", data, cluster=data["id"][::-1], weights="w")
    assert found.clusters.tolist() == [1, 2, 0]
    for absent in (None, " "):
        with pytest.raises(lk.LoessError, match=r"cluster is missing in 1 row.*row 1"):
            design("y ~ x", data, cluster=["b", absent, "a"])


@pytest.mark.parametrize(
    ("keyword", "advice"), [("frac", "span="), ("it", "iterations="), ("spam", "mean 'span'")]
)
def test_an_unknown_keyword_names_the_option(keyword, advice):
    with pytest.raises(lk.LoessError, match=advice) as caught:
        check_keywords(["span", keyword], ["span", "iterations"])
    assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        ("10Y", 3652.425),
        ("6M", 182.62125),
        ("1.5 years", 547.86375),
        ("6MS", 182.62125),
        ("1Y 6M 2D", 549.86375),
        ("Q", 91.310625),
        ("500Y", 182621.25),
        (np.timedelta64(6, "M"), 182.62125),
        (pd.DateOffset(years=1, days=2), 367.2425),
        ("36min", 0.025),
        ("864ms", 1e-5),
        ("2W", 14),
        ("1 week", 7),
        ("2 weeks 3 days", 17),
        (pd.DateOffset(weeks=1), 7),
        (2 * pd.DateOffset(hours=6), 0.5),
        (pd.offsets.Week(2, weekday=0), 14),
        (pd.offsets.MonthEnd(6), 182.62125),
        (pd.offsets.YearBegin(), 365.2425),
        (pd.offsets.Day(3), 3),
        (pd.offsets.Minute(36), 0.025),
        (pd.Timedelta(hours=12), 0.5),
    ],
)
def test_lengths_of_time(length, expected):
    assert days(length) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "length",
    ["5", 5, "", "soon", "1h30M", "P6M", None, pd.NaT, pd.DateOffset(month=3), pd.offsets.BDay()],
)
def test_a_bad_length_of_time_names_its_option(length):
    with pytest.raises(lk.LoessError, match=r"period=.* is not a length of time"):
        days(length, "period")


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-03-07", periods=3, tz="US/Eastern"),
        pd.to_timedelta([0, 1, 2], "D"),
        pd.DatetimeIndex(np.datetime64("2500-01-01", "s") + np.arange(3) * 86400),
    ],
)
def test_a_response_of_times_is_read_as_days_and_restored(times):
    found = design("y ~ x", {"y": times, "x": [1, 2, 3]}, timed=True)
    assert found.y[:2].tolist() == [0, 1]
    restored = found.response_scale.restore(np.append(found.y, np.nan))
    assert restored[:3].tolist() == times.tolist() and restored[3] is pd.NaT
    assert found.response_scale.differences.restore(np.array([0.5]))[0] == pd.Timedelta("12h")
