"""The right-hand side's terms: smooths, each with its own predictors, and a linear part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from loesskit.arrays import Ints
from loesskit.design.factor import Columns, Factor
from loesskit.design.formula import Formula
from loesskit.design.predictors import Predictors, squeeze
from loesskit.errors import LoessError, suggest

if TYPE_CHECKING:
    from loesskit.design.linear import Linear


@dataclass(frozen=True)
class Smooth:
    """One smooth term. `name` is as in the formula, and `options` holds its keywords' values."""

    name: str
    predictors: Predictors
    options: Mapping[str, Any]

    @property
    def short_name(self) -> str:
        """The name without the options, but for a period, which tells a cycle from its trend."""
        period = self.options.get("period")
        cycle = "" if period is None else f", period={period!r}"
        return f"lo({', '.join(self.predictors.names)}{cycle})"

    @property
    def spellings(self) -> list[str]:
        """What a caller may call this smooth, from the most exact to the least."""
        parts = self.predictors.names, self.predictors.inputs
        lists = list(map(",".join, parts))
        return list(map(squeeze, (self.name, self.short_name, f"lo({lists[0]})", *lists)))

    def subset(self, rows: Ints) -> "Smooth":
        return Smooth(self.name, self.predictors.subset(rows), self.options)


def position(smooths: Sequence[Smooth], given: int | str) -> int:
    """Which smooth is meant: by position, or by its name, short name, predictors or columns."""
    if not isinstance(given, str):
        return given
    for names in zip(*(smooth.spellings for smooth in smooths)):
        found = [k for k, name in enumerate(names) if name == squeeze(given)]
        if len(found) == 1:
            return found[0]
        if found:
            meant = " or ".join(smooths[k].name for k in found)
            raise LoessError(f"{given!r} could mean {meant}. Give the term in full.")
    raise LoessError(f"There is no smooth {given!r}. {suggest(given, [s.name for s in smooths])}")


class Terms:
    """A formula's terms with the caller's variables captured, ready to meet the rows."""

    def __init__(self, formula: Formula, known: tuple[str, ...]) -> None:
        self._formula, self._known = formula, known
        groups = [*(smooth.predictors for smooth in formula.smooths), *formula.linear]
        expressions = {expression.code: expression for group in groups for expression in group}
        self._factors = {code: Factor(e, known) for code, e in expressions.items()}
        self.factors = list(self._factors.values())

    def smooths(self, columns: Columns) -> tuple[Smooth, ...]:
        return tuple(
            Smooth(
                term.name,
                Predictors([self._factors[e.code] for e in term.predictors], columns),
                Factor(term.options, self._known).evaluate({}) if term.options else {},
            )
            for term in self._formula.smooths
        )

    def linear(self, columns: Columns, smooths: Sequence[Smooth]) -> "Linear | None":
        if not self._formula.linear:
            return None
        # Imported here, since scipy.sparse is slow to load and most formulas do without it.
        from loesskit.design.linear import Linear

        factors = {e.name: self._factors[e.code] for term in self._formula.linear for e in term}
        terms = [[expression.name for expression in term] for term in self._formula.linear]
        # A cycle holds no trend, so its predictor may be a linear term as well.
        trends = [smooth for smooth in smooths if smooth.options.get("period") is None]
        spanned = {name: smooth for smooth in trends for name in smooth.predictors.names}
        for name, smooth in spanned.items():
            if [name] in terms:
                raise LoessError(
                    f"The linear term {name} repeats a predictor of {smooth.name}, which already "
                    "holds its straight line. Leave out one of the two."
                )
        return Linear(list(factors.values()), terms, [n for n in spanned if n in factors], columns)
