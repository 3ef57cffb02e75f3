"""The time of the features that have no peer, of start-up, and peak memory.

python -m benchmarks.features
"""

import io
import tempfile
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot

import loesskit as lk
from benchmarks.jobs import SPAN, fit
from benchmarks.timing import clock, make_data, milliseconds, python
from loesskit.integrations.sklearn import LoessRegressor


def saved(ax: pyplot.Axes) -> None:
    ax.figure.savefig(io.BytesIO(), format="pdf")
    pyplot.close(ax.figure)


def modelled(data: pd.DataFrame, model: str, **options: Any) -> Any:
    """Its formula may also use a factor `half` and a follow-up time `t`."""
    more = data.assign(half=data.index % 2 == 0, t=np.exp(-data["y"]) * data["w"])
    return lk.loess(model, more, progress=False, **options)


def banded(data: pd.DataFrame, model: str = "y ~ x", **options: Any) -> pd.DataFrame:
    return lk.loess(model, data, progress=False, **options).confidence_band()


# Each starts from the data, so that no figure is left over from an earlier call.
FEATURES = {
    "span 0.3": lambda d: fit(d, span=SPAN),
    "span 0.3, band": lambda d: banded(d, span=SPAN),
    "span 0.3 and 0.6, `anova`": lambda d: lk.anova(fit(d, span=SPAN), fit(d, span=0.6)),
    '`span="gcv"`': lambda d: fit(d, span="gcv"),
    '`span="blockcv"`': lambda d: fit(d, span="blockcv"),
    '`bandwidth="gcv"`': lambda d: fit(d, bandwidth="gcv"),
    "default": fit,
    "`lk.smooth`": lambda d: lk.smooth(d["x"].to_numpy(), d["y"].to_numpy(), progress=False),
    "shown in a notebook": lambda d: fit(d)._repr_html_(),
    "`summary()`": lambda d: str(fit(d).summary()),
    "simultaneous band": lambda d: fit(d).confidence_band(simultaneous=True),
    "prediction interval": lambda d: fit(d).get_prediction([2, 5]).summary_frame(),
    "derivative at every row": lambda d: fit(d).predict(derivative=1),
    "`plot()` saved as PDF": lambda d: saved(fit(d).plot()),
    "robust, band": lambda d: banded(d, family="symmetric"),
    "`quantile=0.9`, band": lambda d: banded(d, quantile=0.9),
    "`period=`, band": lambda d: banded(d, period=2 * np.pi),
    "`monotone=`, band": lambda d: banded(d, monotone="decreasing"),
    "`cluster=` of five rows, band": lambda d: banded(d, cluster=np.arange(len(d)) // 5),
    "two groups, `test()`": lambda d: fit(d, by="b").test(),
    "`lo(x) + lo(w) + b`, `summary()`": (
        lambda d: str(lk.loess("y ~ lo(x) + lo(w) + b", d, progress=False).summary())
    ),
    "`lo(x, by=half)`, `tests`": lambda d: modelled(d, "y ~ lo(x, by=half)").tests,
    "`anova` of two additive fits": (
        lambda d: lk.anova(modelled(d, "y ~ lo(x) + b"), modelled(d, "y ~ lo(x) + lo(w) + b"))
    ),
    "`components()`": lambda d: modelled(d, "y ~ lo(x) + lo(w)").components(),
    "Cox, `contrast()`": lambda d: modelled(d, "Surv(t, b) ~ lo(x) + half").contrast(),
    "Cox, `summary()`": lambda d: str(modelled(d, "Surv(t, b) ~ lo(x) + half").summary()),
    "Cox, `survival`": lambda d: modelled(d, "Surv(t, b) ~ x").survival([2, 5], [0.2, 0.4]),
    "two groups, binomial, `ratio`": (
        lambda d: modelled(d, "b ~ x", family="binomial", by="half").ratio(True, False)
    ),
    "`strata=` and `cluster=`, band": (
        lambda d: banded(d, weights="w", strata=d.index % 5, cluster=np.arange(len(d)) // 25)
    ),
    "`maximum()`": lambda d: fit(d).maximum(),
    "`crossings(0)`": lambda d: fit(d).crossings(0),
    "`breaks=`, `jumps()`": lambda d: fit(d, breaks=[5]).jumps(),
    "three quantiles, `centile` of each row": (
        lambda d: fit(d, quantile=[0.1, 0.5, 0.9]).centile(d)
    ),
    "Poisson, prediction interval": (
        lambda d: modelled(d, "b ~ x", family="poisson").get_prediction([2, 5]).summary_frame()
    ),
    "a surface, band": lambda d: banded(d, "y ~ x + w"),
    "`LoessRegressor`, fit and predict": (
        lambda d: LoessRegressor().fit(d[["x"]], d["y"]).predict(d[["x"]])
    ),
}
SMALL = "import loesskit as lk; f = lk.loess('accel ~ times', lk.datasets.load('mcycle'))"
LARGE = "import loesskit as lk; from benchmarks.timing import make_data; d = make_data({rows})"
STARTS = {
    "`import statsmodels.api`, for comparison": "import statsmodels.api",
    "`import loesskit`": "import loesskit",
    "summary and band for `mcycle`": f"{SMALL}; str(f.summary()); f.confidence_band()",
    "first fit to 10⁵ rows": LARGE.format(rows=10**5)
    + "; lk.loess('y ~ x', d, span=0.3, progress=False)",
}
MEMORY = """
import time, tracemalloc
[lk.loess('y ~ x', d[:10**5], span=span).confidence_band() for span in (0.3, 'auto')]
tracemalloc.start(); start = time.perf_counter()
{call}
print(time.perf_counter() - start, tracemalloc.get_traced_memory()[1] / len(d))
"""
CALLS = {
    "fit": "lk.loess('y ~ x', d, span=0.3, progress=False).fittedvalues",
    "default call and band": "lk.loess('y ~ x', d, progress=False).confidence_band()",
}


def main() -> None:
    frames = [make_data(10**power) for power in (2, 4, 6)]
    print("\n| Milliseconds | 10² rows | 10⁴ | 10⁶ |\n|---|--:|--:|--:|")
    for name, feature in FEATURES.items():
        times = (clock(lambda: feature(data)).seconds for data in frames)  # noqa: B023
        print(f"| {name} | {' | '.join(map(milliseconds, times))} |", flush=True)
    wide = (make_data(10**power, predictors=6) for power in (2, 4))
    times = (clock(lambda: fit(data, feature_weights="learn", degree=1)).seconds for data in wide)  # noqa: B023
    print(f"| learned weights, six predictors | {' | '.join(map(milliseconds, times))} | |")

    print("\n| From process start | Seconds |\n|---|--:|")
    for name, code in STARTS.items():
        print(f"| {name} | {min(python(code)[0] for _ in range(5)):.2f} |")
    with tempfile.TemporaryDirectory() as empty:
        print(f"| the same, compiling | {python(code, NUMBA_CACHE_DIR=empty)[0]:.2f} |")

    print("\n| Call | Rows | Seconds | Peak bytes a row |\n|---|--:|--:|--:|")
    for name, call in CALLS.items():
        for rows in (10**6, 10**7):
            seconds, peak = python(LARGE.format(rows=rows) + MEMORY.format(call=call))[1].split()
            print(f"| {name} | {rows:,} | {float(seconds):.2f} | {float(peak):.0f} |", flush=True)


if __name__ == "__main__":
    main()
