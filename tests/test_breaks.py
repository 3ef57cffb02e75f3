"""Curves that jump at known places."""

import numpy as np
import pandas as pd
import pytest

import loesskit as lk

BREAKS = [0.3, 0.8]


def stepped(rows=300, seed=0):
    """A sine that rises by 1 at 0.3 and falls by 0.5 at 0.8, with a row on each break."""
    random = np.random.default_rng(seed)
    x = np.append(random.uniform(size=rows - 2), BREAKS)
    mean = np.sin(5 * x) + (x >= 0.3) - 0.5 * (x >= 0.8)
    columns = {
        "y": mean + 0.2 * random.normal(size=rows),
        "count": random.poisson(10 * np.exp(mean)),
        "z": random.normal(size=rows) + 2 * (x >= 0.3),
        "w": random.uniform(0.5, 2, rows),
        "g": random.integers(0, 40, rows),
    }
    return pd.DataFrame({"x": x, **columns})


def holds(table, truth):
    return bool(((table["lower"] < truth) & (truth < table["upper"])).all())


@pytest.mark.parametrize("rows", [200, 4000])
@pytest.mark.parametrize(
    "options",
    [
        {"span": 0.29},
        {"span": 2, "degree": 1, "weights": "w"},
        {"span": 0.5, "kernel": "gaussian"},
        {"bandwidth": 0.3, "kernel": "uniform"},
        {"neighbors": 20},
        {"span": 0.9, "family": "poisson", "surface": "direct"},
    ],
    ids=str,
)
def test_a_given_window_is_the_local_regression_of_each_side(rows, options):
    data, formula = stepped(rows), "count ~ x" if "family" in options else "y ~ x"
    fit = lk.loess(formula, data, breaks=BREAKS, **options)
    sides = [
        lk.loess(formula, own, **options) for _, own in data.groupby(np.digitize(data["x"], BREAKS))
    ]
    for name in ("fittedvalues", "leverage"):
        apart = pd.concat([getattr(side, name) for side in sides]).sort_index()
        np.testing.assert_allclose(getattr(fit, name), apart, rtol=1e-7, atol=1e-9)
    assert fit.enp == pytest.approx(sum(side.enp for side in sides))
    with pytest.warns(lk.ExtrapolationWarning):
        steps = [
            right.predict([at], derivative=1)[0] - left.predict([at], derivative=1)[0]
            for at, left, right in zip(BREAKS, sides, sides[1:])
        ]
    np.testing.assert_allclose(fit.jumps(derivative=1)["fit"], steps, rtol=1e-6)
