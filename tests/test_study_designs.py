"""Times to events, smooths that vary, and surveys, as the design layer reads them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import loesskit as lk
from loesskit.design.covariates import Levels
from loesskit.design.table import Table
from loesskit.model import _kind
from tests.test_terms import DATA, design

TIMED = DATA.assign(t=DATA["y"], t0=DATA["y"] - 0.5, status=DATA["p"] + 1, dead=DATA["p"] * 1)


@pytest.mark.parametrize(
    ("event", "meaning"),
    [
        ("p", "p"),
        ("dead", "dead == 1"),
        ("status", "status == 2"),
        ("status == 2", "status == 2"),
        ("event=status - 1", "status - 1 == 1"),
    ],
)
def test_each_coding_of_an_event(event, meaning):
    for data in (TIMED, pl.from_pandas(TIMED), TIMED.astype({"status": str, "p": object})):
        found = design(f"Surv(t, {event}) ~ x", data)
        assert_array_equal(found.y, DATA["p"])
        assert_array_equal(found.follow_up.stop, DATA["y"])
        assert np.all(found.follow_up.start == -np.inf) and not found.follow_up.strata.any()
        assert (found.response, found.follow_up.event) == (f"Surv(t, {event})", meaning)
        assert _kind(found) is lk.CoxResults


def test_the_coding_is_settled_on_all_the_rows():
    censored = np.flatnonzero(~DATA["p"])
    assert not design("Surv(t, status) ~ x", TIMED).subset(censored).y.any()
    three = TIMED.assign(status=DATA["k"] % 3, x=DATA["x"].mask(DATA["k"] == 3))
    for data, message in ((TIMED.iloc[censored], "only 1.*status =="), (three, "0, 1, 2")):
        with pytest.raises(lk.LoessError, match=message):
            design("Surv(t, status) ~ x", data)
    assert design("Surv(t, status == 1) ~ x", TIMED.iloc[censored]).y.all()


def test_times_may_be_durations_or_dates():
    data = TIMED.assign(wait=pd.to_timedelta(DATA["k"], "D")).eval("end = day + wait")
    waited = design("Surv(end - day, p) ~ x", data).follow_up
    assert_allclose(waited.stop, DATA["k"])
    assert_allclose(waited.read_times(["1 week", pd.Timedelta("12h")]), [7, 0.5])
    dated = design("Surv(day, end, p) ~ x", data).follow_up
    assert_allclose([dated.start, dated.stop], [np.arange(120), np.arange(120) + DATA["k"]])
    assert_allclose(dated.read_times("2020-01-03"), [2])


def test_strata_in_the_formula():
    data = TIMED[["t0", "t", "p", "x", "z", "g", "k"]].assign(g=DATA["g"].mask(DATA.index == 2))
    found = design("Surv(t0, t, p) ~ lo(x) + . + strata(g, k)", data)
    own, kept = pickle.loads(pickle.dumps(found)).follow_up, data.dropna()
    assert found.linear.names == ["z"] and found.inputs == ["x", "z", "g", "k"]
    assert [own.labels[code] for code in own.strata] == list(zip(kept["g"], kept["k"]))
    strata, complete = own.locate(Table(data))
    assert_array_equal(strata[complete], own.strata)
    rows = np.flatnonzero(data["g"].eq("a") == data["k"].eq(1))
    part, kept = found.subset(rows).follow_up, data.iloc[rows].dropna()
    assert [part.labels[code] for code in part.strata] == list(zip(kept["g"], kept["k"]))
    assert_array_equal([part.start, part.stop], kept[["t0", "t"]].T)
    with pytest.raises(lk.LoessError, match="no stratum with 'a', 2"):
        part.locate(Table({"g": "a", "k": 2}))
    apart = design("Surv(t, p) ~ x + strata(g) + strata(k)", data)
    assert apart.follow_up.labels == own.labels and apart.predictors.names == ["x"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(t, t0, p) ~ x", "t0 must be later than t.*row 0"),
        ("Surv(t, t, p) ~ x", "must be later"),
        ("Surv(day, p) ~ x", "stop - start"),
        ("Surv(t, day, p) ~ x", "of one kind"),
        ("Surv(g, p) ~ x", "must be numbers"),
        ("Surv(t, g) ~ x", "holds 'a', 'b', 'c'.*g =="),
        ("Surv(t, k > 9) ~ x", "No complete row has the event"),
        ("Surv(t) ~ x", r"Surv\(time, event\)"),
        ("Surv(t, p, type='left') ~ x", "on the right"),
        ("Surv(t, p) ~ lo(x) + z:strata(g)", "term by itself"),
        ("y ~ x + strata(g)", "strata="),
        ("y ~ lo(x, by=z) + x:z", "repeats"),
        ("y ~ lo(x, by=g) + lo(x)", "whole curve"),
        ("y ~ lo(x, by=k) + C(k)", r"put C\(\) around"),
        ("y ~ lo(x, by=g) + x:C(g)", "repeats"),
        ("y ~ lo(x, by=g) + x", "repeats"),
        ("y ~ lo(x, by=day)", "one column of numbers"),
        ("y ~ lo(x, by=[g, h])", "one value for each"),
        ("y ~ lo(x, by=gg)", "no column 'gg'"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(lk.LoessError, match=message):
        design(formula, TIMED)


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("lo(x, by=g)", ["g"]),
        ("lo(x, by='g', span=0.5) + z", ["g", "z"]),
        ("lo(x, by=g) + lo(z, by=g) + g", ["g"]),
        ("lo(x, by=g) + C(g, Treatment('b'))", ["C(g, Treatment('b'))"]),
    ],
)
def test_a_factor_in_a_smooth_brings_its_own_effect(right, terms):
    found = design(f"y ~ {right}")
    smooth = found.subset(np.flatnonzero(DATA["g"] != "a")).smooths[0]
    assert list(found.linear.terms) == terms and "by" not in smooth.options
    assert isinstance(smooth.by, Levels) and smooth.by.levels == ("b", "c")
    assert (smooth.short_name, smooth.inputs) == ("lo(x, by=g)", ["x", "g"])
    codes, complete = smooth.locate_by(Table({"g": ["c", None, "b"]}))
    assert codes.tolist() == [1, 0, 0] and complete.tolist() == [True, False, True]


def test_a_number_in_a_smooth_multiplies_it():
    found = design("y ~ lo(x, by=log(z))", DATA.assign(z=DATA["z"].mask(DATA.index == 0)))
    assert found.linear.names == ["log(z)"] and _kind(found.alone("x")) is lk.LoessResults
    assert_allclose(found.smooths[0].by.values[:, 0], np.log(DATA["z"][1:]))
    assert_allclose(found.smooths[0].locate_by(Table({"z": [np.e]}))[0], [[1]])
    assert list(found.inputs_in([found.predictors.locate(DATA)])) == ["x", "z"]
    assert design("y ~ lo(x, by=z) + x + z:g").linear.names == ["x", "z", "z:g[T.b]", "z:g[T.c]"]
    with pytest.warns(lk.LoessWarning, match=r"by=C\(dead\)"):
        design("y ~ lo(x, by=dead)", TIMED)
    assert design("y ~ lo(x) + lo(x, by=dead)", TIMED).linear.names == ["dead"]


@pytest.mark.parametrize("formula", ["Surv(t, p) ~ x"])
def test_nearest_neighbours_take_neither(formula):
    with pytest.raises(lk.LoessError, match="takes one surface"):
        lk.knn(formula, TIMED)


SURVEY = DATA[["y", "x", "g", "k"]]


def test_clusters_are_numbered_within_strata():
    expected = SURVEY.groupby(["g", "k"]).ngroup()
    for options in (
        {"cluster": ["g", "k"]},
        {"cluster": "k", "strata": "g"},
        {"cluster": SURVEY["k"], "strata": SURVEY["g"]},
    ):
        found = design("y ~ .", SURVEY, **options)
        assert found.predictors.names == ["x"]
        assert_array_equal(found.clusters, expected)
    assert_array_equal(found.strata, SURVEY.groupby("g").ngroup())
    assert len(set(design("y ~ x", SURVEY, strata=SURVEY["g"].to_numpy()).clusters)) == 120
    listed, coded = (lk.loess("y ~ x", SURVEY, span=0.9, cluster=c) for c in (["g", "k"], expected))
    assert listed.confidence_band().equals(coded.confidence_band())
    assert lk.smooth(SURVEY[["x", "g", "k"]], SURVEY["y"], cluster=["g", "k"]).n_clusters == 12
    with pytest.raises(lk.LoessError, match="no column 'kk'"):
        design("y ~ x", SURVEY, cluster=["g", "kk"])


def test_a_stratum_counts_all_its_clusters_and_needs_two():
    lost = (SURVEY["g"] == "b") & (SURVEY["k"] > 1)
    data = SURVEY.assign(y=SURVEY["y"].mask(lost))
    sample = lk.loess("y ~ x", data, span=0.9, cluster="k", strata="g")._analysis.sample
    assert_array_equal(sample.strata, data.dropna().groupby("g").ngroup().iloc[sample.order])
    assert sample.stratum_sizes.tolist() == [4, 4, 4]
    with pytest.raises(lk.LoessError, match="only one, such as stratum b"):
        design("y ~ x", data.dropna(), cluster="k", strata="g")


def test_few_clusters_among_many_rows_point_to_strata():
    data = pd.concat([SURVEY] * 3, ignore_index=True)
    with pytest.warns(lk.LoessWarning, match="only 4 clusters for 360 rows.*strata="):
        lk.loess("y ~ x", data, span=0.9, cluster="k")
    assert lk.loess("y ~ x", data, span=0.9, cluster="k", strata="g").n_clusters == 12
