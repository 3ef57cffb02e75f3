"""A formula's terms, at the design layer. patsy's own dense matrix is the reference."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
from numpy.testing import assert_allclose

import loesskit as lk
from loesskit.design.frame import read
from loesskit.design.table import Table
from loesskit.model import _kind

half = 0.5
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.uniform(1, 2, (120, 4)), columns=["y", "x", "z", "v"]).assign(
    g=RNG.choice(["a", "b", "c"], 120),
    h=pd.Categorical(RNG.choice(["low", "high"], 120), ["low", "high"]),
    k=RNG.integers(1, 5, 120),
    p=RNG.random(120) < 0.5,
    day=pd.date_range("2020-01-01", periods=120),
)


def design(formula, data=DATA, **options):
    return read(formula, Table(data), additive=True, **options)


def dense(linear, data=None):
    matrix = linear.matrix if data is None else linear.locate(Table(data))[0]
    return pd.DataFrame(matrix.toarray(), columns=linear.names)


def agree(found, expected):
    expected = expected.drop(columns="Intercept")
    assert list(found) == list(expected)
    assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize(
    "terms",
    [
        "z",
        "z + g + p",
        "C(k) + h",
        'C(g, Treatment("b"))',
        "C(g, Sum) * z",
        "C(k, Poly) + C(g, Helmert):h",
        "C(g, levels=['c', 'a', 'b'])",
        "C(g, [[1, 0], [2, 1], [4, 0]])",
        "C(h, ContrastMatrix([[-1], [1]], ['.half']))",
        "g * h * p",
        "g:z + z:v",
        "g / z",
        "center(z) + I(z ** 2) + I(v > 1.5) + np.log(v)",
        "C(k // 2 * 2)",
        "bs(z, df=4) * g",
    ],
)
def test_linear_terms_are_coded_and_replayed_as_patsy_does(terms):
    expected = patsy.dmatrix(terms, DATA, return_type="dataframe")
    linear = pickle.loads(pickle.dumps(design(f"y ~ lo(x) + {terms}"))).linear
    agree(dense(linear), expected)
    agree(dense(linear, DATA[5:8]), expected[5:8])
    slices = expected.design_info.term_name_slices
    assert {name: list(places + 1) for name, places in linear.terms.items()} == {
        name: list(range(s.start, s.stop)) for name, s in slices.items() if name != "Intercept"
    }


def test_smooths_keep_their_predictors_and_options():
    found = design('y ~ lo(log(x), span=half, degree=1) + lo(z, v) + lo(day, period="1Y") + day')
    assert [(s.name, s.predictors.names, s.options) for s in found.smooths] == [
        ("lo(log(x), span=half, degree=1)", ["log(x)"], {"span": 0.5, "degree": 1}),
        ("lo(z, v)", ["z", "v"], {}),
        ('lo(day, period="1Y")', ["day"], {"period": "1Y"}),
    ]
    assert_allclose(dense(found.linear)["day"], np.arange(120))
    for name in (0, "lo(log(x))", "log(x)", "x"):
        alone = found.alone(name)
        assert (_kind(found), _kind(alone)) == (lk.AdditiveResults, lk.LoessResults)
        assert_allclose(alone.x, [np.log(DATA["x"])])
    assert_allclose(found.subset(np.arange(9)).alone("lo(z,v)").x.T, DATA[["z", "v"]][:9])
    with pytest.raises(lk.LoessError, match="could mean"):
        design("y ~ lo(day, span=0.5) + lo(day, period='1Y')").alone("day")


def test_without_lo_only_marked_factors_are_linear():
    found = design("y ~ x * z + C(k)")
    assert (found.predictors.names, list(found.linear.terms)) == (["x", "z"], ["C(k)"])
    assert design("y ~ . + C(k)", DATA[["y", "x", "k"]]).predictors.names == ["x"]
    assert list(design("y ~ lo(x) + .", DATA[["y", "x", "z", "p"]]).linear.terms) == ["p", "z"]
    plain, marked = (lk.loess(f"y ~ {right}", DATA, span=0.6) for right in ("x + z", "lo(x, z)"))
    assert marked.fittedvalues.equals(plain.fittedvalues)


def test_slopes_beside_a_smooth_are_differences():
    assert design("y ~ lo(x) + g + x:g").linear.names[2:] == ["x:g[T.b]", "x:g[T.c]"]


def test_absent_levels_make_no_columns():
    data = DATA.assign(h=DATA["h"].cat.add_categories("none"))
    rows = np.flatnonzero(data["g"] != "a")
    part = design("y ~ lo(x) + g + h", data).subset(rows).linear
    expected = patsy.dmatrix("g + h", DATA.iloc[rows], return_type="dataframe")
    agree(dense(part), expected.rename(columns={"g[T.c]": "g[T.c vs b]"}))
    with pytest.raises(lk.LoessError, match=r"g is 'a' in row \d+, a level that the fitted rows"):
        part.locate(Table(data))
    one = design("y ~ lo(x) + g", data).subset(np.flatnonzero(data["g"] == "a")).linear
    assert one.names == [] and one.locate(Table({"g": ["a"]}))[0].shape == (1, 0)
    sparse = design("y ~ lo(x) + g * p", DATA[~(DATA["p"] & (DATA["g"] == "c"))]).linear
    assert dense(sparse).any().all()
    with pytest.raises(lk.LoessError, match=r"needs g\[T.c\]:p\[T.True\]"):
        sparse.locate(Table(DATA))


def test_missing_inputs_drop_rows_and_are_marked_in_new_data():
    data = DATA.assign(g=DATA["g"].mask(DATA.index == 1, " "), z=DATA["z"].mask(DATA.index == 3))
    found = design("y ~ lo(x) + g + z", data)
    matrix, complete = found.linear.locate(Table(data))
    assert np.flatnonzero(~complete).tolist() == [1, 3]
    assert_allclose(matrix.toarray()[complete], found.linear.matrix.toarray())
    assert not matrix.toarray()[~complete].any()
    assert found.linear.locate(Table(data.iloc[[1]]))[1].tolist() == [False]


def test_any_container_gives_the_same_matrix():
    formula, data = "y ~ lo(x) + g + h + p + C(k) + z", DATA.drop(columns="day")
    polars = pl.DataFrame(data.to_dict("list")).cast({"h": pl.Enum(["low", "high"])})
    arrow = data.convert_dtypes(dtype_backend="pyarrow")
    texts = data.astype({"z": str, "p": object, "k": object})
    texts["g"] = texts["g"].mask(texts.index < 9, texts["g"] + " ")
    for other in (polars, data.convert_dtypes(), arrow, texts):
        pd.testing.assert_frame_equal(
            dense(design(formula, other).linear), dense(design(formula).linear)
        )


@pytest.mark.parametrize(
    "values", [["1.5", "2", "n/a"], [1.5, 2, "?"], ["1,5", "2,5", "3,0"], ["$1", "$2", "$3"]]
)
def test_spoilt_numbers_are_a_factor_only_on_request(values):
    data = DATA.assign(z=values * 40)
    with pytest.raises(lk.LoessError, match=r"'z' holds .* in row.*C\(z\)"):
        design("y ~ lo(x) + z", data)
    assert len(design("y ~ lo(x) + C(z)", data).linear.names) == 2


def test_bands_of_ages_are_a_factor():
    assert (
        len(design("y ~ lo(x) + z", DATA.assign(z=["18-24", "25-64", "65+"] * 40)).linear.names)
        == 2
    )


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + g", r"categorical.*by=.*C\(\)"),
        ("lo(x, g)", "categorical"),
        ("lo(x) * g", "interaction.*by="),
        ("x * C(g)", "crosses a smooth with a factor"),
        ("lo(x) + x", "repeats a predictor"),
        ("lo(x, 0.5)", "name its options"),
        ("lo(x, span=z)", "cannot use the column 'z'"),
        ("lo(x, span=wide)", "uses 'wide'"),
        ("log(lo(x))", "term by itself"),
        ("lo(x) + C(g, Treatment('d'))", "cannot be coded"),
        ("lo(x) + C(g, [[1], [2]])", "must fit the levels"),
        ("lo(x) + C(g, levels=['a', 'b'])", "g.* is 'c' in row"),
        ("lo(x) + log(z - 1.5)", "infinite or undefined"),
        ("lo(x) + pd.cut(z, [1, 1.2, 1.5])", "has no level in row"),
    ],
)
def test_refusals(right, message):
    with pytest.raises(lk.LoessError, match=message):
        design(f"y ~ {right}")


@pytest.mark.parametrize("term", ["I(z - z.mean())", "I(z / z.max())", "pd.qcut(z, 3)"])
def test_a_term_that_depends_on_other_rows_is_not_replayed(term):
    linear = design(f"y ~ lo(x) + {term}").linear
    with pytest.raises(lk.LoessError, match="depends on other rows"):
        linear.locate(Table(DATA))


@pytest.mark.parametrize("right", ["lo(x) + z", "lo(x) + lo(z)", "x + C(g)"])
def test_nearest_neighbours_take_one_surface(right):
    with pytest.raises(lk.LoessError, match="takes one surface"):
        lk.knn(f"y ~ {right}", DATA)


def test_a_factor_of_many_levels_stores_one_number_a_row():
    data = pd.DataFrame({"y": 0.0, "x": np.arange(5000.0), "g": np.arange(5000) % 50})
    assert design("y ~ x + C(g)", data).linear.matrix.nnz == 4900


def test_wide_factors_are_read_and_wider_products_refused():
    ids = np.arange(120_000) % 60_000
    data = pd.DataFrame({"y": 0.0, "x": np.arange(len(ids)), "id": ids, "other": ids % 2000})
    linear = design("y ~ x + C(id, Treatment(7))", data).linear
    assert linear.matrix.shape == (120_000, 59_999) and linear.matrix.nnz == 119_998
    assert linear.names[7] == "C(id, Treatment(7))[T.8]"
    assert linear.locate(Table({"id": [8, 7, 0]}))[0].indices.tolist() == [7, 0]
    assert len(linear.subset(np.arange(10)).names) == 9
    for term in ("C(id, Sum)", "C(id):C(other)", "C(other % 999, Helmert):C(id % 50, Helmert)"):
        with pytest.raises(lk.LoessError, match=r"at most|limits"):
            design(f"y ~ x + {term}", data)


def test_a_named_reference_never_moves():
    without_1, without_a = np.flatnonzero(DATA["k"] > 1), np.flatnonzero(DATA["g"] != "a")
    with pytest.raises(lk.LoessError, match="no row has its reference level 1"):
        design("y ~ x + C(k, Treatment(1))").subset(without_1)
    with pytest.raises(lk.LoessError, match="no row has its reference level 1"):
        design("y ~ x + C(k, Treatment(1))", DATA.iloc[without_1])
    part = design("y ~ x + C(g, Treatment(1))").subset(without_a)
    assert part.linear.names == ["C(g, Treatment(1))[T.c]"]


def test_a_plain_formula_does_not_load_sparse_matrices():
    code = "import sys, loesskit as lk; lk.Loess('y ~ x', {'x': [1, 2], 'y': [1, 2]})\n"
    code += "print('loesskit.design.linear' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
