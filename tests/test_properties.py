"""What must hold for any input. For a long run with numba's bounds checks:

NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/checked pytest tests/test_properties.py \\
    --hypothesis-profile long
"""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import loesskit as lk
from tests.definition import KERNELS, SHAPES, sample

pytestmark = [
    pytest.mark.usefixtures("engine"),
    pytest.mark.filterwarnings("ignore::loesskit.LoessWarning"),
]
METRICS = ["euclidean", "manhattan", "chebyshev", "mahalanobis", "rank"]


@st.composite
def problems(draw, shapes=tuple(SHAPES)):
    predictors = draw(st.sampled_from([1, 1, 2, 3]))
    rows = draw(st.integers(40, 400) if predictors == 1 else st.integers(50, 130))
    data = sample(rows, draw(st.sampled_from(shapes)), predictors, draw(st.integers(0, 2**32)))
    return data, {
        "span": draw(st.floats(0.35, 1.5)),
        "degree": draw(st.integers(0, 3 if predictors == 1 else 2)),
        "kernel": draw(st.sampled_from(list(KERNELS))),
        "metric": draw(st.sampled_from(METRICS)),
        "weights": "w",
    }


def fitted(data, options):
    return lk.loess("y ~ .", data, **options).fittedvalues


@given(problems())
def test_polynomials_are_reproduced(problem):
    data, options = problem
    x = data.filter(like="x")
    data["y"] = (1 + ((x - x.mean()) / x.std()).sum(axis=1)) ** options["degree"]
    assert_allclose(fitted(data, options), data["y"], atol=1e-6 * data["y"].abs().max())


@given(
    problems(("uniform", "skewed", "rounded")),
    st.floats(-100, 100),
    st.integers(-40, 40),
    st.booleans(),
)
def test_units_direction_and_order_do_not_matter(problem, shift, power, mirror):
    data, options = problem
    unit = 3.0**power
    moved = data.assign(x=(data["x"] + shift) * unit * (-1) ** mirror, y=(data["y"] + shift) / unit)
    found = fitted(moved.sample(frac=1, random_state=0), options).sort_index()
    assert_allclose(found * unit - shift, fitted(data, options), atol=1e-6)


@given(problems(), st.integers(4, 20))
def test_a_zero_weight_is_a_deleted_row(problem, step):
    data, options = problem
    data.loc[::step, "w"] = 0
    kept = data["w"] > 0
    assert fitted(data, options)[kept].equals(fitted(data[kept], options))


@given(problems(), st.sampled_from(["gaussian", "symmetric"]), st.booleans())
def test_predicting_at_the_data_gives_the_fitted_values(problem, family, interpolate):
    data, options = problem
    surface = "interpolate" if interpolate and options["metric"] == "euclidean" else "direct"
    fit = lk.loess("y ~ .", data, family=family, surface=surface, **options)
    assert_allclose(fit.predict(data), fit.fittedvalues, atol=1e-7, rtol=1e-7)


CRITERIA = st.sampled_from(["gcv", "aicc", "loocv", "blockcv"])
SEARCHES = st.builds(
    lambda name, criterion: {name: criterion},
    st.sampled_from(["span", "bandwidth", "neighbors"]),
    CRITERIA,
)
SOUND_SIZES = st.one_of(
    st.just({}),
    st.fixed_dictionaries({"span": st.floats(0.5, 3)}),
    st.fixed_dictionaries({"neighbors": st.integers(30, 45)}),
    st.fixed_dictionaries({"bandwidth": st.floats(3, 30)}),
    SEARCHES,
)
SOUND_OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "degree": st.integers(0, 2),
        "kernel": st.sampled_from(list(KERNELS)),
        "family": st.sampled_from(["symmetric", "binomial", "poisson", "gamma"]),
        "weights": st.just("w"),
        "normalize": st.booleans(),
    },
)
HOSTILE_OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "degree": st.integers(0, 5),
        "surface": st.just("interpolate"),
        "metric": st.sampled_from([*METRICS, "correlation"]),
    },
)
HOSTILE_SIZES = st.one_of(
    st.fixed_dictionaries({"span": st.floats(0.01, 3)}),
    st.fixed_dictionaries({"neighbors": st.integers(1, 30)}),
    st.fixed_dictionaries({"bandwidth": st.floats(1e-3, 30) | st.sampled_from([1e-200, 1e200])}),
    st.fixed_dictionaries({"edf": st.floats(1, 9)}),
    SEARCHES,
)
AWKWARD = st.sampled_from([0.5, 1.0, np.nan])
HOSTILE = st.one_of(
    st.integers(0, 3).map(float),
    st.floats(-10, 10),
    st.sampled_from([np.nan, 1e9, 1e9 + 1, 1e-100, 1e100, -1e100]),
)
RIGHT = st.sampled_from(["x", "x", "x + z"])


@st.composite
def frames(draw, rows, numbers, shares):
    """Uniform numbers, of which a share in each column is replaced by a few of `numbers`."""
    rng, rows = np.random.default_rng(draw(st.integers(0, 2**32))), draw(rows)

    def column():
        pool = draw(st.lists(numbers, min_size=1, max_size=5))
        replaced = rng.random(rows) < draw(st.sampled_from(shares))
        return np.where(replaced, rng.choice(pool, rows), rng.random(rows))

    return pd.DataFrame({"x": column(), "z": column(), "y": column(), "w": np.abs(column())})


def fit_any(data, right, options):
    if options.get("family") in ("binomial", "poisson", "gamma"):
        data["y"] = data["y"] > 0.5 if options["family"] == "binomial" else data["y"].abs()
    return lk.loess(f"y ~ {right}", data, progress=False, **options)


def check_curve(fit, data):
    assert np.isfinite(fit.fittedvalues[fit.leverage > 0]).all()
    assert "Control settings" in str(fit.summary())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", lk.LoessWarning)
        between = fit.predict(data.rolling(2).mean().dropna())
    assert np.isfinite(between).all() or any("no data" in str(w.message) for w in caught)


def check_band(fit, data):
    band = fit.confidence_band(data[fit.leverage > 0], simultaneous=True)
    assert len(band) and np.isfinite(band).all(axis=None)


@given(frames(st.integers(80, 120), AWKWARD, [0, 0.05]), RIGHT, SOUND_SIZES, SOUND_OPTIONS)
def test_every_sound_input_ends_in_numbers(data, right, size, options):
    fit = fit_any(data, right, size | options)
    assert fit.nobs > 50
    check_curve(fit, data)
    check_band(fit, data)


@given(
    frames(st.integers(0, 40) | st.integers(30, 60), HOSTILE, [0, 0, 0.1, 0.5, 1]),
    RIGHT,
    HOSTILE_SIZES,
    SOUND_OPTIONS,
    HOSTILE_OPTIONS,
)
def test_a_hostile_input_that_is_accepted_ends_in_numbers(data, right, size, options, more):
    try:
        fit = fit_any(data, right, size | options | more)
    except lk.LoessError:
        reject()  # Hypothesis draws another, and fails if it can find none that fits.
    check_curve(fit, data)
    with suppress(lk.LoessError):  # A fit through every row has no band.
        check_band(fit, data)


SMALL = sample(60, predictors=2)
TERMS = st.builds(
    str.format,
    st.sampled_from(["{}", "`{}`", "({})", "center({})", "I({} * 2)", "np.exp({} / 9)", "I(-{})"]),
    st.sampled_from(["x", "x1", "w"]),
)


@st.composite
def formulas(draw):
    terms = draw(st.lists(TERMS, min_size=1, max_size=2))
    return "y ~ " + draw(st.sampled_from([" + ", "*", ":"])).join(terms)


WORDS = st.sampled_from(
    [
        *["x", "x1", "y", "w", "log(", "I(", "center(", "C(", "lo(", "`x`", "np.", "%in%"],
        *["lambda ", *"()+*:-/^210.`~', []{|="],
    ]
)


def check_formula(formula):
    fit = lk.loess(formula, SMALL, span=0.9, degree=1)
    assert np.isfinite(fit.fittedvalues).all()
    assert_allclose(fit.predict(SMALL), fit.fittedvalues, atol=1e-7, rtol=1e-7)


@given(formulas(), st.integers(0, 30), st.lists(WORDS, min_size=1, max_size=4))
def test_a_formula_fits_and_a_mistyped_one_ends_in_numbers_or_an_error(formula, place, words):
    check_formula(formula)
    with suppress(lk.LoessError):
        check_formula(formula[:place] + "".join(words) + formula[place:])
