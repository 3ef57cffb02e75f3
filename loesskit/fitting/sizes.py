"""Window sizes, as the caller thinks of them. Each knows its local model, its range and its words.

A search moves along *steps*: a number of rows, which may exceed the sample's for a span above 1,
or a bandwidth.
"""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any, ClassVar, Self

from loesskit.engine.windows import LocalModel, span_rows, typical_share
from loesskit.errors import round_up
from loesskit.fitting.problem import Problem

# A window this many times the data's extent weighs all rows alike to the last digit.
ENDLESS = 1e9
WIDE_SPANS = (1.5, 2, 4)


@dataclass(frozen=True)
class Size:
    value: float

    name: ClassVar[str]
    # Whether a step is a whole number of rows.
    by_count: ClassVar = True

    def model(self, problem: Problem) -> LocalModel:
        raise NotImplementedError

    def share(self, problem: Problem) -> float:
        """The share of the rows in a typical window."""
        return typical_share(problem.sample.sites, self.model(problem))

    def span(self, rows: int) -> float | None:
        return None

    def text(self, rows: int) -> str:
        """The value, with the digits that it takes to get the same fit again."""
        return f"{self.value:.4g}"

    def rounded_up(self) -> Self:
        return replace(self, value=round_up(self.value))

    @classmethod
    def at_step(cls, step: float, problem: Problem) -> Self:
        return cls(step)

    @classmethod
    def widest_steps(cls, problem: Problem) -> list[float]:
        """The widest ordinary step, and any beyond it that a search tries as well."""
        return [len(problem.sample)]

    @classmethod
    def global_step(cls, problem: Problem) -> float:
        """A step whose window holds all the data. At span 1 the curve would have jumps."""
        return len(problem.sample)


class Neighbors(Size):
    name = "neighbors"

    def model(self, problem: Problem) -> LocalModel:
        return LocalModel(problem.kernel, problem.terms, int(self.value))

    def span(self, rows: int) -> float:
        return self.value / rows

    def text(self, rows: int) -> str:
        return f"{int(self.value)}"

    def rounded_up(self) -> Self:
        return replace(self, value=ceil(self.value))


class Span(Size):
    name = "span"

    def model(self, problem: Problem) -> LocalModel:
        stretch = 1.0 if problem.period else min(max(1.0, self.value) ** 0.5, ENDLESS)
        neighbors = self.rows(len(problem.sample))
        return LocalModel(problem.kernel, problem.terms, neighbors, stretch, span=self.value)

    def rows(self, rows: int) -> int:
        return span_rows(self.value, rows)

    def share(self, problem: Problem) -> float:
        return self.value

    def span(self, rows: int) -> float:
        return self.value

    def text(self, rows: int) -> str:
        scale = 10 ** max(4, len(str(rows)))
        return f"{ceil(self.value * scale - 1e-6) / scale:.12g}"

    @classmethod
    def at_step(cls, step: float, problem: Problem) -> Self:
        return cls(step / len(problem.sample))

    @classmethod
    def widest_steps(cls, problem: Problem) -> list[float]:
        spans = (1,) if problem.kernel.flat or problem.period else (1, *WIDE_SPANS)
        return [span * len(problem.sample) for span in spans]

    @classmethod
    def global_step(cls, problem: Problem) -> float:
        return (1 if problem.period else 2) * len(problem.sample)


class Bandwidth(Size):
    name = "bandwidth"
    by_count = False

    def model(self, problem: Problem) -> LocalModel:
        sites = problem.sample.sites
        radius = min(max(sites.space.to_radius(self.value), 1e-290), ENDLESS * sites.extent)
        return LocalModel(problem.kernel, problem.terms, radius=min(radius, problem.most_radius))

    @classmethod
    def widest_steps(cls, problem: Problem) -> list[float]:
        sites = problem.sample.sites
        return [sites.space.to_bandwidth(min(4 * sites.extent, problem.most_radius))]

    @classmethod
    def global_step(cls, problem: Problem) -> float:
        sites = problem.sample.sites
        radius = 2**0.5 * sites.extent / problem.kernel.scales
        return sites.space.to_bandwidth(min(radius, problem.most_radius))


@dataclass(frozen=True)
class Automatic(Span):
    """The window that the automatic search `chose`. Its value is the span at a typical place."""

    chose: LocalModel

    def model(self, problem: Problem) -> LocalModel:
        return self.chose

    @classmethod
    def at_step(cls, step: float, problem: Problem) -> Any:
        return Span.at_step(step, problem)


SIZES: dict[str, type[Size]] = {size.name: size for size in (Span, Neighbors, Bandwidth)}
