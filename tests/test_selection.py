"""The search: global, guarded, and right about what it reports."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import loesskit as lk
from benchmarks import studies
from loesskit import progress
from tests.definition import kernel_weights, sample, smoother_rows


def admissible_scores(x, y):
    """GCV at every size that the documented guards allow, from the definition."""
    n, levels, scores = len(x), np.unique(x), {}
    probes = np.r_[levels, (levels[1:] + levels[:-1]) / 2]
    fine = np.linspace(x.min(), x.max(), 150)
    for span in [*np.arange(5, n + 1) / n, 1.5, 2, 4]:
        held = (len(np.unique(x[kernel_weights(np.abs(x - z), span) > 1e-20])) for z in probes)
        with np.errstate(all="ignore"):
            if min(held) < 5:
                continue
        smoother = smoother_rows(x, span=span)
        steady = np.linalg.norm(smoother_rows(x, fine, span=span), axis=1).max() <= 2
        if steady and (edf := np.trace(smoother)) <= n / 3:
            scores[span] = n * np.sum((y - smoother @ y) ** 2) / (n - edf) ** 2
    return scores


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [("cars", "speed", "dist"), ("ethanol", "E", "NOx"), ("mcycle", "times", "accel")],
)
def test_small_data_gets_the_true_minimum(name, x, y):
    data = lk.datasets.load(name)
    scores = admissible_scores(data[x].to_numpy(float), data[y].to_numpy(float))
    fit = lk.loess(f"{y} ~ {x}", data, span="gcv")
    assert fit.gcv == pytest.approx(min(scores.values()), rel=1e-9)
    assert fit.span == pytest.approx(min(scores, key=scores.get))


@pytest.mark.parametrize("criterion", ["gcv", "aicc", "loocv"])
@pytest.mark.parametrize("measure", ["span", "bandwidth", "neighbors"])
def test_the_path_holds_true_scores(measure, criterion, mcycle):
    fit = lk.loess("accel ~ times", mcycle, **{measure: criterion})
    path = fit.selection
    assert list(path) == [measure, "edf", "score"]
    assert path.loc[path["score"].idxmin(), measure] == getattr(fit, measure)
    for size, edf, score in path[::17].itertuples(index=False):
        again = lk.loess("accel ~ times", mcycle, **{measure: size})
        assert (again.edf, getattr(again, criterion)) == pytest.approx((edf, score), rel=1e-6)
        assert again.selection is None


@pytest.mark.parametrize(
    ("rows", "shape", "predictors"),
    [(1500, "skewed", 1), (30_000, "uniform", 1), (4000, "uniform", 2)],
)
def test_large_searches_match_a_fine_ladder(rows, shape, predictors):
    data = sample(rows, shape, predictors).drop(columns="w")
    fit = lk.loess("y ~ .", data, span="gcv", progress=False)
    best = min(lk.loess("y ~ .", data, span=span).gcv for span in np.geomspace(0.03, 1, 14))
    assert fit.gcv <= best * (1 + 0.5 / rows)


def test_fine_detail_is_found_in_large_data():
    data = sample(50_000).assign(y=lambda d: np.sin(150 * d["x"]) + np.log(d["w"]) / 3)
    assert lk.loess("y ~ x", data, span="gcv", progress=False).rsquared > 0.8


def test_tied_data_gets_no_spikes(mpg):
    curve = lk.loess("hwy ~ displ", mpg, span="gcv").confidence_band()["fit"]
    assert curve.between(15, 35).all()


def test_three_levels_get_span_two():
    data = pd.DataFrame({"x": np.repeat([0.5, 1, 2], 20), "y": np.arange(60.0) % 23})
    fit = lk.loess("y ~ x", data, span="gcv")
    assert fit.span == 2
    assert_allclose(fit.fittedvalues, data.groupby("x")["y"].transform("mean"))
    assert "too few rows or distinct points" in str(fit.summary())


def test_a_remote_row_does_not_flatten_the_rest():
    data = sample(200)
    data.loc[0, "x"] = 1000
    fit = lk.loess("y ~ x", data, span="gcv")
    assert fit.sigma < 0.35
    assert "means little inside it" in " ".join(str(fit.summary()).split())


def test_default_windows_keep_their_terms(ethanol):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert lk.loess("NOx ~ C + E", ethanol, span="gcv").rsquared > 0.95


def test_the_summary_names_an_end_of_the_range(cars):
    assert "widest window" in str(lk.loess("dist ~ speed", cars, span="gcv").summary())


def test_the_printed_span_gives_the_same_fit():
    for seed in range(5):
        data = sample(77, seed=seed)
        fit = lk.loess("y ~ x", data, span="gcv")
        printed = float(repr(fit).split("Span: ")[1].split()[0])
        assert lk.loess("y ~ x", data, span=printed).neighbors == fit.neighbors


def test_block_scores_leave_out_the_nearest_rows(engine):
    data, _ = studies.correlated_series(150, 0.6, 1)
    fit = lk.loess("y ~ x", data, bandwidth="blockcv")
    held_out = int(str(fit.summary()).split("left out the ")[1].split()[0])
    x, errors = data["x"].to_numpy(), []
    for z, y in data.to_numpy():
        kept = np.abs(x - z) > np.sort(np.abs(x - z))[held_out - 1] * (1 + 1e-9)
        row = smoother_rows(x[kept], [z], bandwidth=fit.bandwidth)[0]
        errors.append(y - row @ data["y"][kept])
    assert fit.selection["score"].min() == pytest.approx(np.mean(np.square(errors)), rel=1e-6)


def test_blocks_resist_correlated_noise():
    assert studies.block_against_gcv(300, 8) < 0.5


def test_outliers_do_not_steer_the_search():
    assert studies.wild_against_clean(200, 12) < 1.6


@pytest.mark.parametrize("span", [0.5, "gcv", "auto"])
def test_the_tests_keep_their_size(span):
    rates = studies.false_alarms(50, span, 200)
    assert rates["constant"] < 0.085
    assert rates["linear"] < 0.085
    assert rates["anova"] < 0.085


@pytest.mark.parametrize("shown", [True, False])
def test_a_long_search_shows_a_bar(shown, mcycle, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    lk.loess("accel ~ times", mcycle, bandwidth="gcv", progress=shown)
    assert ("Choosing bandwidth" in capsys.readouterr().err) == shown
