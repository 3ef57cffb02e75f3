"""What must hold of any fit. A law takes a case, and yields a few words for each breach."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import loesskit as lk
from benchmarks import pictures
from benchmarks.trial import methods
from benchmarks.trial.case import LINKS, Case, Single, width

Breaches = Iterator[str]
LAWS: dict[str, Callable[[Case], Breaches]] = {}
PLOTTED_SHARE = 0.03
LIMITS = ["fit", "lower", "upper"]


def law(check: Callable[[Case], Breaches]) -> Callable[[Case], Breaches]:
    LAWS[check.__name__] = check
    return check


def _curves(case: Case) -> Iterator[tuple[Single, str]]:
    return ((one, name) for one in case.singles for name in case.kind.curves)


def _above(values: Any, limit: float, words: str) -> Breaches:
    if (largest := np.nanmax(np.asarray(values, float), initial=-np.inf)) > limit:
        yield words.format(f"{largest:.3g}")


@law
def answers(case: Case) -> Breaches:
    """Every method answers, and the band at the rows is finite and holds its curve."""
    methods.call_all(case)
    for one in case.singles:
        fit, lower, upper = one.band[LIMITS].to_numpy(float).T
        if not np.isfinite([fit, lower, upper]).all():
            yield "the band is not finite"
        outside = np.fmax(lower - fit, fit - upper) / case.spread
        yield from _above(outside, 1e-9, "the curve leaves its band by {} of y's range")


@law
def plots(case: Case) -> Breaches:
    """Every plot is drawn. This is tried on a small share of the cases."""
    if case.generator("plots").random() < PLOTTED_SHARE:
        methods.draw_all(case)
    yield from ()


@law
def bounded(case: Case) -> Breaches:
    """No curve leaves the range of y by that range, and no hazard ratio is beyond a thousand."""
    if case.kind.is_cox:
        for one, name in _curves(case):
            ratios = one.fit.contrast(term=name)["fit"]
            yield from _above([ratios, 1 / ratios], 1e3, "a hazard ratio or its inverse is {}")
        return
    y = case.data[case.kind.outcome]
    curves = [one.fit.fittedvalues for one in case.singles]
    for one, name in _curves(case):
        curves.append(one.fit.confidence_band(**one.term(name))["fit"])
    values = np.concatenate(curves)
    outside = np.fmax(y.min() - values, values - y.max()) / case.spread
    yield from _above(outside, 1, "the curve is {} ranges outside y")


@law
def narrow(case: Case) -> Breaches:
    """At the rows, no band is wider than three times the range of y, or a hazard's factor 1e4."""
    for one, name in _curves(case) if case.kind.is_cox else ():
        widths = np.exp(one.link_width(name, one.data[name].to_numpy()))
        yield from _above(widths, 1e4, "the limits differ by a factor of {}")
    for one in () if case.kind.is_cox else case.singles:
        widths = (one.band["upper"] - one.band["lower"]) / case.spread
        yield from _above(widths, 3, "the band is {} ranges wide")


def _moved(case: Case, data: pd.DataFrame, limit: float, terms: Any = None) -> Breaches:
    for one, other in zip(case.singles, case.split(case.kind.fit(data, terms), data)):
        change = (one.fit.fittedvalues - other.fit.fittedvalues)[one.rows.index].abs()
        half = width(one.band) / 2 + 1e-6 * case.spread
        yield from _above(change / half, limit, "the fit moves by {} half-widths")


@law
def order(case: Case) -> Breaches:
    """Shuffling the rows and reversing the terms moves the fit by under 0.01 of its half-width."""
    shuffled = case.data.sample(frac=1, random_state=case.generator("order"))
    return _moved(case, shuffled, 0.01, case.kind.terms[::-1])


@law
def mirror(case: Case) -> Breaches:
    """Mirroring a predictor moves the fit by under a tenth of its band's half-width."""
    if "monotone" not in case.kind.options:
        yield from _moved(case, case.data.assign(a=-case.data["a"].astype(float)), 0.1)


@law
def jitter(case: Case) -> Breaches:
    """So does a jitter of 1e-9 of its standard deviation."""
    a = case.data["a"]
    return _moved(case, case.data.assign(a=case.generator("a").normal(a, 1e-9 * a.std())), 0.1)


@law
def contrast(case: Case) -> Breaches:
    """A contrast's interval is no wider than those of its two ends together, give or take 5%."""
    link = np.log if case.kind.response in LINKS else np.asarray
    floor = 1e-6 * (1 if case.kind.response in LINKS else case.spread)
    for one, name in _curves(case):
        x = one.data[name].quantile([0.5, 0, 0.1, 0.3, 0.45, 0.7, 0.9, 1]).to_numpy()
        ends = one.link_width(name, x)
        found = width(one.fit.contrast({name: x}, reference=x[0], **one.term(name)), link)
        yield from _above(found / (ends + ends[0] + floor), 1.05, "it is {} times its ends")


def _differ(first: Any, second: Any, unit: float, words: str) -> Breaches:
    first, second = np.asarray(first, float), np.asarray(second, float)
    with np.errstate(invalid="ignore"):
        gap = np.abs(first - second) / (unit + np.abs(first))
    return _above(gap, 1e-4, words + " differ by {}")


@law
def routes(case: Case) -> Breaches:
    """Two routes to one quantity give one value and one interval."""
    one, unit = case.singles[0], case.spread
    fit, band = one.fit, one.band[LIMITS]
    mean = fit.get_prediction(one.rows).summary_frame()[["mean", "mean_ci_lower", "mean_ci_upper"]]
    yield from _differ(band, mean, unit, "the band and get_prediction")
    yield from _differ(band["fit"], fit.predict(one.rows), unit, "the band and predict")
    yield from _differ(band["fit"], fit.fittedvalues[band.index], unit, "the band and the fit")
    yield from _differ(band[:3], fit.confidence_band(one.rows[:3])[LIMITS], unit, "3 and 40 rows")
    for name in case.kind.curves[:1]:
        x, term = one.data[name].quantile([0.2, 0.7]).to_numpy(), one.term(name)
        there, back = (fit.contrast({name: [p]}, reference=q, **term) for p, q in (x, x[::-1]))
        back, is_ratio = back[["fit", "upper", "lower"]], case.kind.response in LINKS
        back, scale = (1 / back, 1) if is_ratio else (-back, unit)
        yield from _differ(there[LIMITS], back, scale, "a contrast and its reverse")
    if (
        case.kind.model in ("curve", "partial")
        and not case.kind.is_cox
        and (groups := methods.compared(case))
    ):
        keys = list(groups)[:2]
        gap = groups.difference(*keys)
        bands = groups.confidence_band(gap[["a"]])
        first, second = (bands["fit"][bands["g"] == key].to_numpy() for key in keys)
        yield from _differ(gap["fit"], first - second, unit, "the curves and their difference")


@law
def levels(case: Case) -> Breaches:
    """The difference between two levels is that between their curves."""
    fit = case.singles[0].fit
    if case.kind.model == "levels" and not case.kind.response.startswith("cox"):
        keys = fit.effect()["f"].unique()[:2]
        if len(keys) == 2:
            x = [case.data["a"].median()]
            first, second = fit.confidence_band(x)["fit"][:2]
            gap = fit.difference(*keys, x)["fit"]
            yield from _differ(gap, first - second, case.spread, "two levels and their difference")


@law
def nested(case: Case) -> Breaches:
    """A model holds the one without its last term, or without by=, and anova gives a p-value."""
    terms = case.kind.terms
    plainer = ["lo(a)", "C(f)", "b"] if case.kind.model == "levels" else terms[:-1]
    if plainer and "by" not in case.kind.options and case.kind.response != "quantiles":
        pvalue = lk.anova(case.kind.fit(case.data, plainer), case.fit).loc[2, "Pr(>F)"]
        if not 0 <= pvalue <= 1 and case.kind.is_additive:
            yield f"the p-value is {pvalue}"


@law
def smooth(case: Case) -> Breaches:
    """On a fine grid, a band's width is within 10% of the geometric mean of its neighbours'."""
    for one, name in _curves(case):
        # The grid is even in the mean of x and its rank, so it is fine in gaps and in crowds.
        x = one.unbroken(name).astype(float)
        position = (x - x[0]) / np.ptp(x) + np.linspace(0, 1, len(x))
        grid = np.interp(np.linspace(0, 2, 500), position, x)
        floor = 1e-6 * (1 if case.kind.response in LINKS else case.spread)
        logs = np.log(one.link_width(name, grid) + floor)
        share = (grid[1:-1] - grid[:-2]) / (grid[2:] - grid[:-2])
        lump = np.abs(logs[1:-1] - (1 - share) * logs[:-2] - share * logs[2:])
        yield from _above(np.exp(lump), 1.1, f"the width along {name} jumps by a factor of {{}}")


@law
def corners(case: Case) -> Breaches:
    """The picture of a plain curve has no visible corner."""
    if case.kind.model == "curve" and "monotone" not in case.kind.options:
        for one in case.singles:
            grid = np.linspace(*one.unbroken("a")[[0, -1]], pictures.POINTS)
            turn = pictures.sharpest_turn(one.fit.predict(grid).to_numpy(), case.spread)
            yield from _above(turn, pictures.CORNER_DEGREES, "the curve turns by {} degrees")


@law
def jumps(case: Case) -> Breaches:
    """A jump is the contrast across its break, with the same interval."""
    for one in case.singles if case.kind.design == "breaks" else ():
        jump = one.fit.jumps()
        before = np.nextafter(jump["a"][0], -np.inf)
        across = one.fit.contrast(jump[["a"]][:1], reference=before, **one.term("a"))
        unit = 1 if case.kind.response in LINKS else case.spread
        yield from _differ(jump[LIMITS], across[LIMITS], unit, "the jump and the contrast")
        if not np.isfinite(one.fit.jumps(derivative=1)[[*LIMITS, "pvalue"]]).all(axis=None):
            yield "the change of slope is not finite"


@law
def monotone(case: Case) -> Breaches:
    """A monotone fit and both its limits rise along a, at whole rows."""
    if "monotone" in case.kind.options:
        for one in case.singles:
            rows = one.rows.iloc[[20] * len(one.rows)].assign(a=one.rows["a"].to_numpy())
            band = one.fit.confidence_band(rows.reset_index(drop=True))[LIMITS]
            yield from _above(-band.diff() / case.spread, 1e-6, "it falls by {} of y's range")


@law
def survival(case: Case) -> Breaches:
    """Survival falls with time, lies within its limits, and they lie between 0 and 1."""
    for one in case.singles if case.kind.is_cox else ():
        times = np.linspace(one.data["start"].min(), one.data.groupby("g")["stop"].max().min(), 8)
        found = one.fit.survival(one.rows, times)
        lower, fit, upper = found[["lower", "fit", "upper"]].to_numpy().T
        if not np.all((lower >= 0) & (lower <= fit) & (fit <= upper) & (upper <= 1)):
            yield "survival or a limit is missing or out of order"
        yield from _above(np.diff(fit.reshape(-1, len(times))), 1e-12, "survival rises by {}")
