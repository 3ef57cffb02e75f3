"""One kind of model on one table, with what several laws need of its fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from benchmarks.trial.kinds import Kind
from benchmarks.trial.tables import Table, generator

LINKS = {"binomial": logit, "poisson": np.log, "gamma": np.log}
LINKS |= {"cox": np.log, "cox+strata": np.log}


@dataclass
class Single:
    """The fit of one group at one quantile, and the rows behind it."""

    kind: Kind
    fit: Any
    data: pd.DataFrame

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Some of the rows, with the ends of a among them."""
        ranks = np.unique(np.linspace(0, len(self.data) - 1, 40).astype(int))
        return self.data.sort_values("a", kind="stable").iloc[ranks]

    @cached_property
    def band(self) -> pd.DataFrame:
        """The band at `rows`."""
        return self.fit.confidence_band(self.rows)

    def unbroken(self, name: str) -> np.ndarray:
        """A predictor's distinct values, on one side of any break."""
        is_broken = name == "a" and "side" in self.data
        return np.unique(self.data[name][self.data["side"]] if is_broken else self.data[name])

    def term(self, name: str) -> dict[str, str]:
        return {"term": name} if self.kind.is_additive else {}

    def link_width(self, name: str, x: np.ndarray) -> np.ndarray:
        """The width of one smooth's band on the link scale, or NaN where rounding has lost it."""
        if self.kind.is_additive:
            return width(self.fit.effect(name, {name: x}))
        link = LINKS.get(self.kind.response, np.asarray)
        return width(self.fit.confidence_band({name: x}), link)


def width(band: pd.DataFrame, link: Any = np.asarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        lower, upper = link(band[["lower", "upper"]].to_numpy(float)).T
        is_lost = (link is logit) & (upper > 25)
        return np.where(np.isfinite(upper - lower) & ~is_lost, upper - lower, np.nan)


@dataclass
class Case:
    table: Table
    kind: Kind

    @cached_property
    def data(self) -> pd.DataFrame:
        """With a break, half the values of a are on each `side` of it."""
        data = self.table.data
        if self.kind.design != "breaks":
            return data
        return data.assign(side=data["a"] > np.median(data["a"].unique()))

    @property
    def spread(self) -> float:
        return float(np.ptp(self.data[self.kind.outcome]))

    @cached_property
    def fit(self) -> Any:
        return self.kind.fit(self.data)

    @cached_property
    def singles(self) -> list[Single]:
        return list(self.split(self.fit, self.data))

    def split(self, fit: Any, data: pd.DataFrame) -> Iterator[Single]:
        """The groups and the quantiles of a fit, in the order of their keys."""
        if not isinstance(fit, Mapping):
            yield Single(self.kind, fit, data)
            return
        for key in sorted(fit):
            yield from self.split(fit[key], data[data["g"] == key] if type(key) is str else data)

    def generator(self, purpose: str) -> np.random.Generator:
        return generator(self.table.name, self.table.seed, str(self.kind), purpose)

    def command(self, law: str) -> str:
        where = f"--seed {self.table.seed} --case {self.table.name} {self.kind}"
        return f"python -m benchmarks.trial {where} --laws {law}"
