"""What is measured in one setting, over its runs."""

import numpy as np

from benchmarks.scorecard.samples import AT_DATA, ON_GRID, Sample, Setting, frame

NEW_ROWS = 400


def _held(bands: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Bands are (runs, 3, points), and the truth and the result are (runs, points)."""
    return (bands[:, 1] <= true) & (true <= bands[:, 2])


def _squared_error(bands: np.ndarray, true: np.ndarray) -> np.ndarray:
    return (bands[:, 0] - true) ** 2


def _interval_score(bands: np.ndarray, true: np.ndarray) -> np.ndarray:
    lower, upper = bands[:, 1], bands[:, 2]
    return upper - lower + 40 * np.abs(true - np.clip(true, lower, upper))


def accuracy(setting: Setting, samples: list[Sample], peer: np.ndarray) -> dict[str, float]:
    """Our curves and bands beside mgcv's, which are (runs, 3, points)."""
    fits = [sample.fit() for sample in samples]
    true = np.array([setting.mean(sample.at) for sample in samples])
    ours = np.array([sample.band(fit) for sample, fit in zip(samples, fits)])
    whole = np.array([sample.band(fit, simultaneous=True) for sample, fit in zip(samples, fits)])
    figures = {}
    for prefix, where in (("", AT_DATA), ("grid ", ON_GRID)):
        for name, loss in (("error", _squared_error), ("score", _interval_score)):
            ratio = loss(ours, true)[:, where].mean() / loss(peer, true)[:, where].mean()
            figures[prefix + name] = ratio
        figures[prefix + "cover"] = _held(ours, true)[:, where].mean()
        figures[prefix + "whole"] = _held(whole, true)[:, where].all(axis=1).mean()
    figures["mgcv cover"] = _held(peer, true)[:, AT_DATA].mean()
    return figures | {"edf": np.mean([fit.edf for fit in fits])}


def worst_point(setting: Setting, runs: int) -> dict[str, float]:
    """Every run has the same x, so that a point stays at one place on the curve."""
    samples = [setting.sample(run, same_x=True) for run in range(runs)]
    at = samples[0].at
    bands = np.array([sample.band(sample.fit()) for sample in samples])
    cover = _held(bands, setting.mean(at)).mean(axis=0)
    figures = {}
    for prefix, where in (("", AT_DATA), ("grid ", ON_GRID)):
        figures[prefix + "cover"] = cover[where].mean()
        figures[prefix + "worst"] = cover[where].min()
        figures[prefix + "worst at"] = at[where][cover[where].argmin(), 0]
    return figures


def rejections(setting: Setting, runs: int) -> dict[str, float]:
    """How often the 5% test of a true hypothesis rejects: constant if flat, or else linear."""
    name, position = ("constant", 0) if setting.curve == "flat" else ("linear", 1)
    fits = [setting.sample(run).fit() for run in range(runs)]
    pvalues = np.array([fit.tests["pvalue"].iloc[position] for fit in fits])
    rate = np.where(np.isnan(pvalues), np.nan, pvalues < 0.05).mean()
    return {name: rate, f"{name} edf": np.median([fit.edf for fit in fits])}


def new_rows_held(setting: Setting, runs: int) -> dict[str, float]:
    """The share of new rows that the 95% prediction interval holds, in each quarter of x."""
    held = []
    for run in range(runs):
        x, y = setting.new_rows(run, NEW_ROWS)
        limits = setting.sample(run).fit().get_prediction(frame(x)).summary_frame()
        held.append(limits["obs_ci_lower"].le(y) & limits["obs_ci_upper"].ge(y))
    shares = np.reshape(held, (runs, 4, -1)).mean(axis=(0, 2))
    return {f"quarter {number}": share for number, share in enumerate(shares, 1)}
