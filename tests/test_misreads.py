"""Input that could be read in a way that its author did not mean."""

import io
import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import loesskit as lk
from loesskit.report.escape import latex
from tests.test_terms import DATA, dense, design


def names(values):
    return design("y ~ lo(x) + z", DATA.assign(z=values)).linear.names


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("lo(x) + (1|k)", "cluster="),
        ("x + (1 + x || k)", "cluster="),
        ("x | k", "by="),
        ("lo(k | p)", "by="),
        ("s(x, bs='cr') + g", r"lo\(x\)"),
        ("te(x, z)", r"lo\(a, b\)"),
        ("lo(x) + ns (z, 3)", r"bs\(x"),
        ("x + offset(log(z))", "exposure="),
        ("lo(x) + as.factor(k)", r"C\(g\)"),
        ("poly(x, 2)", "only be a linear term"),
        ("lo(x) + poly(z, v)", "one variable"),
        ("lo(x) + poly(k, 4)", "distinct values"),
        ("lo(x) + np.log(z, v)", "takes 1 argument"),
        ("lo(x) + I(p & k > 2)", "bind before"),
        ("lo(x) + I(k == 2 | p)", "bind before"),
    ],
)
def test_what_r_would_read_otherwise_names_a_way_out(right, message):
    with pytest.raises(lk.LoessError, match=message):
        design(f"y ~ {right}")


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        # R's answers at z = 1, 2, 4, 8.
        ("log(z, 2)", [0, 1, 2, 3]),
        ("log(z, base=4)", [0, 0.5, 1, 1.5]),
        ("scale(z, center=False)", [0.1878673, 0.3757346, 0.7514691, 1.5029383]),
        ("scale(z, scale=FALSE)", [-2.75, -1.75, 0.25, 4.25]),
        ("scale(z, 2, 4)", [-0.25, 0, 0.5, 1.5]),
        ("poly(z, 2)", [0.5296271, -0.1059254, -0.7679594, 0.3442576]),
        ("poly(z, 2, raw=True)", [1, 4, 16, 64]),
        ("I(1 * ((z & 2) > 0))", [0, 1, 0, 0]),
    ],
)
def test_functions_give_what_rs_do_and_are_replayed(term, expected):
    data = DATA[:4].assign(z=[1, 2, 4, 8])
    linear = pickle.loads(pickle.dumps(design(f"y ~ lo(x) + {term}", data))).linear
    assert_allclose(dense(linear).iloc[:, -1], expected, atol=1e-7)
    assert_allclose(dense(linear, data[3:]).iloc[:, -1], expected[3:], atol=1e-7)


@pytest.mark.parametrize(
    "labels",
    [
        ["2008-09", "2009-10", "2010-11"],
        ["2008/09", "2009/10", "2010/11"],
        ["1_1", "1_2", "2_1"],
        ["<=20", "20-50", ">50"],
        ["0", "1", "2+"],
        ["02134", "10001", "94110"],
        ["4", "f", "r"],
        [f"{1990 + k // 4} Q{k % 4 + 1}" for k in range(24)],
        ["1 mg", "2 mg", "5 mg"],
    ],
)
def test_labels_with_digits_are_a_factor(labels):
    assert names(np.resize(labels, 120)) == [f"z[T.{label}]" for label in sorted(labels)[1:]]


def test_plain_numbers_and_dates_are_one_slope_and_spoilt_ones_are_named():
    assert names(["1", "-2.5", "1e3"] * 40) == names(DATA["day"].astype(str)) == ["z"]
    numbers = DATA["v"].round(3).astype(str)
    for spoilt in (
        numbers + " kg",
        DATA["day"].dt.strftime("%m:%d"),
        numbers.mask(DATA["k"] == 1, "<1"),
        DATA["day"].dt.strftime("%d/%m/%Y"),
        DATA["day"].astype(str).mask(DATA.index == 3, "n/a"),
    ):
        with pytest.raises(lk.LoessError, match=r"'z' holds .* in row"):
            names(spoilt)
    with pytest.raises(lk.LoessError, match="'1_1' in row 0"):
        design("y ~ z", DATA.assign(z=["1_1", "1_2"] * 60))


@pytest.mark.parametrize(("ordered", "levels"), [(True, ["1", "10"]), (False, ["10", "2"])])
def test_an_arrow_dictionary_is_a_factor(ordered, levels):
    array = pa.DictionaryArray.from_arrays([0, 1, 2, None] * 30, ["2", "1", "10"], ordered=ordered)
    assert names(pd.arrays.ArrowExtensionArray(array)) == [f"z[T.{level}]" for level in levels]


@pytest.mark.parametrize("name", ["उम्र", "อายุ", "வயது", "e\u0301cart", "m²"])
def test_names_in_any_script(name):
    data = DATA.rename(columns={"x": name})
    assert_allclose(design(f"y ~ lo(log({name})) + z", data).x[0], np.log(DATA["x"]))


def test_an_accent_encoded_in_two_ways_is_one_level():
    data = DATA.assign(g=["a", "\u00e9", "e\u0301"] * 40)
    for term in ("g", "C(g, Treatment('e\u0301'))", "I(g == 'e\u0301')"):
        assert len(design(f"y ~ lo(x) + {term}", data).linear.names) == 1
    assert design("y ~ lo(x) + I(g == 'e\u0301')", data).linear.matrix.sum() == 80


def clock_data(zone="America/Chicago"):
    times = pd.date_range("2023-01-01", periods=500, freq="11h", tz=zone)
    noise = np.random.default_rng(0).normal(0, 0.1, 500)
    return pd.DataFrame({"t": times, "y": np.sin(times.hour * np.pi / 12) + noise})


@pytest.mark.parametrize("zone", ["America/Chicago", "Europe/London", "Australia/Adelaide"])
def test_the_local_clock_survives_a_csv_file(zone):
    data = clock_data(zone)
    text = pd.read_csv(io.StringIO(data.to_csv()))
    later = pd.Series(pd.to_datetime(["2024-01-09 06:00", "2024-07-09 06:00"])).dt.tz_localize(zone)
    for formula, options in [("y ~ t", {"period": "1D"}), ("y ~ t.dt.hour", {})]:
        fit, expected = (lk.loess(formula, d, span=0.3, **options) for d in (text, data))
        assert_allclose(fit.fittedvalues, expected.fittedvalues, atol=1e-9)
        assert_allclose(fit.predict({"t": later.astype(str)}), expected.predict({"t": later}))


def test_offsets_of_many_places_share_no_clock():
    data = clock_data()
    data["t"] = data["t"].astype(str).str[:-6] + ["+01:00", "-07:00"] * 250
    assert lk.loess("y ~ t", data, span=0.3).nobs == 500
    with pytest.raises(lk.LoessError, match="no one time zone"):
        lk.loess("y ~ t", data, period="1D")


@pytest.mark.filterwarnings("ignore:The copy keyword")
@pytest.mark.parametrize("zone", ["America/Chicago", None])
@pytest.mark.parametrize("library", ["seaborn", "plotnine"])
def test_layers_follow_the_local_clock(library, zone):
    data, options = clock_data(zone), {"period": "1D", "span": 0.3}
    if library == "seaborn":
        import seaborn.objects as so

        from loesskit.integrations.seaborn import Loess

        figure = so.Plot(data, x="t", y="y").add(so.Line(), Loess(**options)).plot()._figure
    else:
        from plotnine import aes, geom_smooth, ggplot

        from loesskit.integrations.plotnine import smooth

        layer = geom_smooth(method=smooth, method_args=options)
        figure = (ggplot(data, aes("t", "y")) + layer).draw()
    x, y = figure.axes[0].lines[0].get_xydata().T
    times = pd.to_datetime(x, unit="D", utc=True).tz_convert(zone)
    assert_allclose(y, lk.loess("y ~ t", data, **options).predict(times), atol=1e-6)


def test_signs_become_latex_commands():
    assert latex("≥65, größe") == r"\ensuremath{\geq}65, größe"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_any_character_compiles(tmp_path):
    codes = [*range(1, 0x500), *range(0x2000, 0x2300), *map(ord, "उम्र年齢😀")]
    cells = (rf"\begin{{tabular}}{{ll}}a & {latex(chr(code))}b\end{{tabular}}" for code in codes)
    body = "\n\n".join(cells)
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", encoding="utf-8"
    )
    command = ["pdflatex", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-800:]
