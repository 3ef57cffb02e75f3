"""`smooth`: arrays in place of a formula, and many responses at once."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import loesskit as lk
from tests.definition import smoother_rows


def responses(rows, columns, seed=0, x=None):
    """Curves from flat to wiggly, under equal, unequal and heavy-tailed noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rows) if x is None else x
    noises = [rng.normal(size=rows) for _ in range(columns)]
    noises[1::3] = [noise * (0.2 + x / 5) for noise in noises[1::3]]
    noises[2::3] = [rng.standard_t(3, rows) for _ in noises[2::3]]
    curves = np.sin(x[:, None] * np.linspace(0, 2, columns)) * rng.uniform(0, 1.5, columns)
    return x, 5 + curves + 0.5 * np.transpose(noises)


def assert_as_alone(x, y, **options):
    fits, new = lk.smooth(x, y, **options), np.nanquantile(x, [0.3, 0.5, 0.7], axis=0)
    fitted, resid, edf, tests = fits.fittedvalues, fits.resid, fits.edf, fits.tests
    predicted = fits.predict(new)
    assert list(fits) == list(range(y.shape[1]))
    for k in fits:
        alone = lk.smooth(x, y[:, k], **options)
        assert_allclose(fitted[k], alone.fittedvalues, rtol=0, atol=1e-8)
        assert_allclose(resid[k], alone.resid, rtol=0, atol=1e-8)
        assert_allclose(predicted[k], alone.predict(new), rtol=0, atol=1e-8)
        assert_allclose(edf[k], alone.edf, rtol=1e-8)
        assert_allclose(tests.loc[k], alone.tests.to_numpy().ravel(), rtol=1e-3, atol=1e-12)
    return fits


@pytest.mark.parametrize("kind", [np.array, list, tuple, pd.Series, pd.Index, pd.array])
def test_any_vector_gives_the_fit_of_the_formula(kind):
    cars = lk.datasets.load("cars")
    fit = lk.smooth(kind(cars["speed"].tolist()), kind(cars["dist"].tolist()))
    assert isinstance(fit, lk.LoessResults)
    assert_allclose(fit.fittedvalues, lk.loess("dist ~ speed", cars).fittedvalues)
    assert repr(fit).startswith("Call:\nsmooth(x, y)")


@pytest.mark.parametrize("name", ["speed (mph)", "class", "a`b", "log", "a.b", "y", "x ~ 1", "C"])
def test_names_are_kept_whatever_they_hold(name):
    x, y = responses(40, 1)
    fit = lk.smooth(pd.Series(x, name=name), y[:, 0], span=0.5)
    assert fit.confidence_band().columns[0] == name
    assert_allclose(fit.predict({name: x}), lk.smooth(x, y[:, 0], span=0.5).fittedvalues)


def test_series_are_paired_by_label_or_refused():
    cars = lk.datasets.load("cars")
    fit = lk.smooth(cars["speed"].sample(frac=1, random_state=0), cars["dist"])
    pd.testing.assert_series_equal(fit.fittedvalues, lk.loess("dist ~ speed", cars).fittedvalues)
    with pytest.raises(lk.LoessError, match="index of x does not match"):
        lk.smooth(cars["speed"].set_axis(range(100, 150)), cars["dist"])


def test_options_take_arrays_or_columns():
    x, y = responses(120, 1)
    data = pd.DataFrame({"x": x, "y": y[:, 0].round().clip(0), "w": 1 + x, "g": np.arange(120) % 2})
    data["id"] = np.arange(120) // 3
    for options in ({"weights": "w"}, {"cluster": "id"}, {"by": "g"}, {"exposure": "w"}):
        ((option, column),) = options.items()
        family = "poisson" if option == "exposure" else "gaussian"
        expected = lk.loess("y ~ x", data, family=family, **options).fittedvalues
        given = lk.smooth(x, data["y"], family=family, **{option: data[column].tolist()})
        named = lk.smooth(data[["x", column]], data["y"], family=family, **options)
        assert_allclose([given.fittedvalues, named.fittedvalues], [expected] * 2)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(60),
        pd.date_range("2020-01-01", periods=60, name="day"),
        pd.date_range("2020-01-01", periods=60, tz="Europe/Paris"),
        pd.period_range("2020-01-01", periods=60, freq="D"),
    ],
)
def test_a_series_or_a_frame_is_smoothed_against_its_index(index):
    frame = pd.DataFrame(responses(60, 2)[1], index, ["a", "b"])
    expected = lk.smooth(np.arange(60), frame["b"].to_numpy(), span=0.41).fittedvalues
    fit = lk.smooth(frame["b"], span=0.41)
    assert fit.fittedvalues.index.equals(index)
    assert_allclose(fit.fittedvalues, expected)
    assert_allclose(fit.predict(index[:5]), expected[:5])
    assert_allclose(lk.smooth(frame, span=0.41).fittedvalues["b"], expected)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 2, 3], [1, 2]), {}, "x has 3 rows, but y has 2"),
        ((range(30), np.ones((2, 30))), {}, r"pass y\.T"),
        (("y ~ x", {"y": [1]}), {}, "use lk.loess"),
        ((range(30), np.ones((30, 2, 2))), {}, "3 dimensions"),
        ((range(2), [[1, 2], [1]]), {}, "differ in length"),
        ((range(30), np.ones((30, 0))), {}, "y has no columns"),
        ((range(30), pd.DataFrame(np.ones((30, 2)), columns=["a", "a"])), {}, "distinct names"),
        ((range(30), np.ones((30, 2))), {"frac": 0.5}, "^There is no option 'frac'"),
        ((range(30), np.ones((30, 2))), {"weights": "w"}, "no column of x or y"),
        ((range(2), [[1, 2], [1, None]]), {"missing": "raise"}, "missing values in 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, options, message):
    with pytest.raises(lk.LoessError, match=message):
        lk.smooth(*arguments, **options)


def test_polars_takes_the_results_as_columns():
    pl = pytest.importorskip("polars")
    x, y = responses(60, 2)
    y[3, 0] = x[5] = np.nan
    data = pl.DataFrame({"t": x, "a": y[:, 0], "b": y[:, 1], "g": np.arange(60) % 2}).fill_nan(None)
    fit = pickle.loads(pickle.dumps(lk.smooth(data["t"], data["a"])))
    found = data.with_columns(trend=fit.fittedvalues, left=fit.resid, again=fit.predict(data))
    assert isinstance(fit, lk.LoessResults)
    assert_allclose(found["trend"].to_numpy(), lk.smooth(x, y[:, 0]).fittedvalues)
    assert found.null_count().row(0)[-3:] == (2, 2, 1)
    fits = lk.smooth(data["t"], data.select("a", "b"))
    both = data.with_columns(fits.fittedvalues).with_columns(one=fits["b"].fittedvalues)
    assert_allclose(both["one"].to_numpy(), both["b"].to_numpy())
    assert_allclose(both["a"].to_numpy(), found["trend"].to_numpy())
    groups = lk.smooth(data["t"], data["a"], by=data["g"])
    assert data.with_columns(r=groups.resid, p=groups.predict(data))["r"].null_count() == 2


def test_a_fixed_span_follows_the_definition_on_each_columns_own_rows():
    x, y = responses(150, 24)
    y[:20, 5:15] = y[40:45, 20] = np.nan
    fitted = lk.smooth(x, y, span=0.4).fittedvalues.to_numpy()
    for column, found in zip(y.T, fitted.T):
        known = ~np.isnan(column)
        rows = smoother_rows(x[known, None], x[known, None], 1.0, span=0.4)
        assert_allclose(found[known], rows @ column[known], rtol=0, atol=1e-8)
        assert np.isnan(found[~known]).all()


@pytest.mark.parametrize("rows", [12, 100, 700, 1700])
@pytest.mark.parametrize("options", [{}, {"span": 0.6}], ids=str)
def test_each_column_has_the_fit_and_tests_that_it_has_alone(rows, options):
    fits = assert_as_alone(*responses(rows, 12), **options)
    assert len(fits._source.own) <= 3


@pytest.mark.parametrize(
    "options",
    [
        {"weights": np.arange(200) % 4},
        {"weights": np.arange(200) % 4, "span": 0.5},
        {"weights": np.arange(200) % 4, "weight_type": "frequency"},
        {"weights": 1 + np.arange(200) % 4, "weight_type": "precision"},
        {"cluster": np.arange(200) // 5},
        {"errors": "serial"},
        {"errors": "independent", "degree": 1},
        {"degree": 0},
        {"kernel": "gaussian", "bandwidth": 1},
        {"edf": 6},
        {"span": "gcv"},
        {"span": 0.5, "surface": "interpolate"},
        {"family": "symmetric"},
        {"family": "gamma"},
    ],
    ids=lambda options: " ".join(options),
)
def test_every_option_gives_the_fits_of_single_columns(options):
    x, y = responses(200, 6)
    x[7] = y[20:30, 4] = np.nan
    assert_as_alone(x, np.abs(y), **options)


@pytest.mark.parametrize("options", [{}, {"span": 0.5}], ids=str)
def test_two_predictors(options):
    x, y = responses(150, 5)
    assert_as_alone(np.column_stack([x, np.random.default_rng(1).normal(size=150)]), y, **options)


@pytest.mark.parametrize(("sites", "ties"), [(400, 1), (1600, 1), (60, 6)])
def test_dependent_noise_and_fine_structure_are_treated_as_they_are_alone(sites, ties):
    from scipy.signal import lfilter

    x, y = responses(sites * ties, 9, x=np.repeat(np.linspace(0, 10, sites), ties))
    shocks = np.random.default_rng(1).normal(size=sites)
    y[:, 3] += np.repeat(lfilter([0.5], [1, -0.8], shocks), ties)
    y[:, 4] += np.repeat(shocks, ties)
    y[:, 6] += np.sin(25 * x)
    y[:, 7] = 3.0
    y[:, 8] = 2 * x + 1e-3 * y[:, 0]
    fits = assert_as_alone(x, y)
    assert any("serial" in found or "shared" in found for found in fits[3].noise)


def test_tests_keep_their_size_on_null_columns():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 300)
    for noise in (rng.normal(size=(300, 400)) * (0.2 + x[:, None]), rng.standard_t(3, (300, 400))):
        assert 0.01 < lk.smooth(x, noise).tests["pvalue"].lt(0.05).mean() < 0.09


def test_columns_that_cannot_be_fitted_are_named_in_one_warning():
    x, y = responses(50, 3)
    frame = pd.DataFrame({"empty": np.nan, "a": y[:, 0], "text": "q", "b": y[:, 1], "inf": np.inf})
    frame["c"] = pd.array([None, *y[1:, 2].round()], dtype="Int64")
    with pytest.warns(lk.GroupWarning, match="3 columns: 'empty', 'text', 'inf'") as caught:
        fits = lk.smooth(x, frame, span=0.5)
    assert len(caught) == 1
    assert list(fits) == ["a", "b", "c"]
    assert list(fits.failures) == ["empty", "text", "inf"]
    assert fits.fittedvalues.notna().sum().tolist() == [0, 50, 0, 50, 0, 49]
    assert fits.edf.notna().tolist() == fits.tests["pvalue"].notna().tolist()
    with pytest.raises(KeyError, match="could not be fitted"):
        fits["text"]


def test_results_own_their_data_and_survive_pickling():
    x, y = responses(80, 6)
    fits, alone = lk.smooth(x, y), lk.smooth(x, y[:, 4])
    x[:], y[:] = 0, 0
    fits = pickle.loads(pickle.dumps(fits))
    assert_allclose([fits[4].fittedvalues, fits.fittedvalues[4]], [alone.fittedvalues] * 2)
    assert fits.span[4] == pytest.approx(alone.span)
    assert_allclose(fits.predict(derivative=1)[4], alone.predict(derivative=1), atol=1e-9)
    far = {"newdata": [5, 99], "extrapolate": False}
    assert_allclose(fits.predict(**far)[4], alone.predict(**far))
    band = fits.confidence_band([3, 5], level=0.9).query("response == 4")
    assert_allclose(band.iloc[:, 1:], alone.confidence_band([3, 5], level=0.9))
    assert "smooth(x, <6 columns>)" in repr(fits)
    assert fits.summary().to_frame().shape == (6, 7)
    with pytest.warns(lk.ExtrapolationWarning) as caught:
        fits.predict([99])
    assert len(caught) == 1
    with pytest.raises(AttributeError, match="read-only"):
        fits.edf = 1


def test_many_responses_by_group():
    x, y = responses(120, 3)
    groups, y[70, 2] = np.repeat(["a", "b"], 60), np.nan
    fits, alone = lk.smooth(x, y, by=groups), lk.smooth(x[60:], y[60:, 2])
    assert_allclose(fits.fittedvalues[2][60:], alone.fittedvalues)
    assert fits.edf[2, "b"] == pytest.approx(alone.edf)
    assert fits.tests.shape == (6, 6)
    assert fits.predict({"x": [5]}).shape == (2, 3)


def test_columns_keep_labels_of_any_kind():
    x, y = responses(60, 4)
    names = pd.MultiIndex.from_product([["a", "b"], [0.5, 1]])
    fits = lk.smooth(x, pd.DataFrame(y, columns=names))
    assert fits.fittedvalues.columns.equals(names)
    assert fits.tests.index.equals(names)
    assert fits.confidence_band([5])["response"].tolist() == list(fits) == names.tolist()


def test_numbers_held_as_text_are_read():
    x, y = responses(60, 2)
    frame = pd.DataFrame({"a": y[:, 0], "b": y[:, 1].astype(str), "c": y[:, 1]})
    fitted = lk.smooth(x, frame, span=0.5).fittedvalues
    assert_allclose(fitted["b"], fitted["c"])


def test_quantiles_by_group_have_a_row_for_each_curve():
    x, y = responses(120, 2)
    fits = lk.smooth(x, y, by=np.repeat(["a", "b"], 60), quantile=[0.25, 0.75], span=0.8)
    alone = lk.smooth(x[60:], y[60:, 1], quantile=[0.25, 0.75], span=0.8)
    assert fits.edf[1, "b", 0.75] == pytest.approx(alone[0.75].edf)
    assert_allclose(fits.fittedvalues[1][60:], alone.fittedvalues)
