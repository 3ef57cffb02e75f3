"""What is measured in one setting, over its runs."""

from typing import Any

import numpy as np

from benchmarks.scorecard.samples import AT_DATA, LINKS, ON_GRID, Sample, Setting, frame

NEW_ROWS = 400
LIMITS = ["fit", "lower", "upper"]
# Contrasts and slopes are read at these points, from the 4th to the 96th centile of x.
INNER = slice(2, 48, 3)


def _held(bands: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Bands are (..., 3, points), and the truth and the result are (..., points)."""
    return (bands[..., 1, :] <= true) & (true <= bands[..., 2, :])


def _losses(prefix: str, band: np.ndarray, true: np.ndarray) -> dict[str, float]:
    fit, lower, upper = band
    score = upper - lower + 40 * np.abs(true - np.clip(true, lower, upper))
    found = {"error": (fit - true) ** 2, "score": score, "cover": _held(band, true)}
    return {prefix + name: values.mean() for name, values in found.items()}


def curve_losses(setting: Setting, sample: Sample, band: np.ndarray) -> dict[str, float]:
    """The squared error, interval score and coverage of anyone's band, which is (3, points)."""
    true = setting.mean(sample.at)
    at_data = _losses("", band[:, AT_DATA], true[AT_DATA])
    return at_data | _losses("grid ", band[:, ON_GRID], true[ON_GRID])


def _contrast_losses(setting: Setting, sample: Sample, fit: Any) -> dict[str, float]:
    """Against the predictors' medians, on the link scale."""
    median, at = np.median(sample.x, axis=0, keepdims=True), sample.at[INNER]
    at = at[(at != median).any(axis=1)]
    reference = median.item() if median.size == 1 else frame(median).iloc[0].to_dict()
    band = fit.contrast(frame(at), reference=reference)[LIMITS].to_numpy().T
    with np.errstate(divide="ignore"):
        band = np.log(band) if setting.family in LINKS else band
    return _losses("contrast ", band, setting.link(at) - setting.link(median))


def _slope_losses(setting: Setting, sample: Sample, fit: Any) -> dict[str, float]:
    """Along the first predictor, on the link scale."""
    at = sample.at[INNER]
    step = 1e-3 * np.eye(at.shape[1])[0]
    left, right = np.clip(at - step, 0, 1), np.clip(at + step, 0, 1)
    true = (setting.link(right) - setting.link(left)) / (right - left)[:, 0]
    band = fit.confidence_band(frame(at), derivative=1 if at.shape[1] == 1 else {"a": 1})
    return _losses("slope ", band[LIMITS].to_numpy().T, true)


def accuracy(setting: Setting, sample: Sample) -> dict[str, float]:
    """Our losses and coverage in one run."""
    fit = sample.fit()
    whole = _held(sample.band(fit, simultaneous=True), setting.mean(sample.at))
    return {
        **curve_losses(setting, sample, sample.band(fit)),
        **_contrast_losses(setting, sample, fit),
        **_slope_losses(setting, sample, fit),
        "whole": 1.0 * whole[AT_DATA].all(),
        "grid whole": 1.0 * whole[ON_GRID].all(),
        "edf": fit.edf,
    }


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
