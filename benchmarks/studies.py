"""Simulations of the search and of the tests.

python -m benchmarks.studies
"""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy.signal import lfilter

import loesskit as lk


def error(fit: lk.LoessResults, truth: np.ndarray) -> float:
    return float(np.mean(np.square(fit.fittedvalues - truth)))


def correlated_series(rows: int, correlation: float, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    x = np.linspace(0, 1, rows)
    shocks = np.random.default_rng(seed).normal(0, 0.4 * (1 - correlation**2) ** 0.5, rows)
    truth = np.sin(2 * np.pi * x)
    return pd.DataFrame({"x": x, "y": truth + lfilter([1], [1, -correlation], shocks)}), truth


def block_against_gcv(rows: int, runs: int, correlation: float = 0.6) -> float:
    """The mean squared error of block CV over that of GCV, under AR(1) noise."""
    series = [correlated_series(rows, correlation, seed) for seed in range(runs)]
    block, plain = (
        sum(error(lk.loess("y ~ x", data, span=span), truth) for data, truth in series)
        for span in ("blockcv", "gcv")
    )
    return block / plain


def wild_against_clean(rows: int, runs: int) -> float:
    """The error of a robust fit with 10% wild responses, over that of a plain fit without."""
    rng, wild, clean = np.random.default_rng(0), 0.0, 0.0
    for _ in range(runs):
        x = rng.uniform(0, 10, rows)
        y = np.sin(x) + rng.normal(0, 0.3, rows)
        spoilt = y + (rng.random(rows) < 0.1) * rng.choice([-1, 1, 1], rows) * rng.uniform(
            5, 50, rows
        )
        clean += error(lk.loess("y ~ x", {"x": x, "y": y}), np.sin(x))
        wild += error(lk.loess("y ~ x", {"x": x, "y": spoilt}, family="symmetric"), np.sin(x))
    return wild / clean


def rare_against_best_span(rows: int, runs: int, search: str = "gcv") -> float:
    """The error of a searched curve on a 5% outcome, over that of the best fixed span."""
    rng, totals = np.random.default_rng(0), dict.fromkeys([search, 0.3, 0.5, 0.75, 1, 2], 0.0)
    for _ in range(runs):
        x = rng.uniform(0, 1, rows)
        truth = 1 / (1 + np.exp(3.15 - np.sin(2 * np.pi * x)))
        data = {"x": x, "y": rng.random(rows) < truth}
        for span in totals:
            totals[span] += error(lk.loess("y ~ x", data, family="binomial", span=span), truth)
    return totals.pop(search) / min(totals.values())


def learned_against_oracle(rows: int, runs: int) -> float:
    """The test error with five idle predictors and learned weights, over that without them."""
    rng, learned, oracle = np.random.default_rng(0), 0.0, 0.0
    for _ in range(runs):
        data = pd.DataFrame(rng.uniform(0, 1, (2 * rows, 6)), columns=list("abcdef"))
        data["y"] = np.sin(8 * data["a"]) + rng.normal(0, 0.2, 2 * rows)
        train = data[:rows]
        test = data[rows:][
            data[rows:].apply(lambda c: c.between(0.03, 0.97) | (c.name == "y")).all(axis=1)
        ]
        fits = lk.loess("y ~ .", train, feature_weights="learn"), lk.loess("y ~ a", train)
        errors = [np.mean(np.square(fit.predict(test) - test["y"])) for fit in fits]
        learned, oracle = learned + errors[0], oracle + errors[1]
    return learned / oracle


def false_alarms(rows: int, span: float | str, runs: int, **options: object) -> dict[str, float]:
    """How often each test rejects a true hypothesis at a nominal 0.05."""
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        data = pd.DataFrame({"x": rng.uniform(0, 1, rows), "y": rng.standard_normal(rows)})
        if options.get("family") == "binomial":
            data["y"] = data["y"] > 0.5
        fit = lk.loess("y ~ x", data, span=span, **options)
        tests = fit.tests["pvalue"].to_dict()
        if "family" not in options:
            tests["anova"] = lk.anova(smf.ols("y ~ x", data).fit(), fit).loc[2, "Pr(>F)"]
        found.append(tests)
    return (pd.DataFrame(found) < 0.05).mean().to_dict()


def main() -> None:
    for rows in (200, 1000):
        print(f"{rows} rows: block CV / GCV, AR(1) 0.6:", round(block_against_gcv(rows, 100), 2))
        print(f"{rows} rows: robust with 10% wild / clean:", round(wild_against_clean(rows, 60), 2))
        print(f"{rows} rows: learned / relevant alone:", round(learned_against_oracle(rows, 10), 2))
    for search in ("auto", "gcv"):
        ratio = rare_against_best_span(2000, 30, search)
        print(f"2000 rows: 5% outcome, {search} / best span:", round(ratio, 2))
    for rows in (50, 200):
        for span in (0.5, "gcv", "auto"):
            for options in ({}, {"degree": 1}, {"family": "symmetric"}):
                print(
                    f"{rows} rows, span={span}", options, false_alarms(rows, span, 1000, **options)
                )
    print("200 rows, binomial", false_alarms(200, "gcv", 500, family="binomial"))


if __name__ == "__main__":
    main()
