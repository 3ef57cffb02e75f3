"""The design layer by itself: what it reads from a formula and a frame."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import loesskit as lk
from loesskit.design.frame import read
from loesskit.design.table import Table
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
    assert (found.clusters.tolist(), found.weights_name) == ([1, 2, 0], "w")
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
