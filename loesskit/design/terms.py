"""A formula's terms: smooths, each with its own predictors, and a linear part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from loesskit.arrays import Floats, Ints, Mask
from loesskit.design.covariates import Covariate, Levels, covariate, locate
from loesskit.design.factor import Columns, Factor
from loesskit.design.formula import Expression, Formula
from loesskit.design.predictors import Predictors, squeeze
from loesskit.design.table import Table
from loesskit.errors import LoessError, LoessWarning, suggest, warn

if TYPE_CHECKING:
    from loesskit.design.linear import Linear

# Partial residuals are divided by a numeric by=, so less than this share of its size is zero.
NEGLIGIBLE = 1e-8


@dataclass(frozen=True)
class Smooth:
    """One smooth term. `name` is as in the formula, and `options` holds its keywords' values.

    With `by`, there is a curve for each of its `Levels`, or the curve multiplies its numbers.
    A fitted model has one of these for each level's curve, with the code of that `level`.
    """

    name: str
    predictors: Predictors
    options: Mapping[str, Any]
    by: Covariate | None = None
    level: int | None = None

    @property
    def key(self) -> Any:
        """The level as the data has it."""
        assert isinstance(self.by, Levels) and self.level is not None
        return self.by.levels[self.level]

    @property
    def suffix(self) -> str:
        """What follows the term's name in that of one level's curve."""
        return "" if self.level is None else f"[{str(self.key).removesuffix(' 00:00:00')}]"

    @property
    def is_coefficient(self) -> bool:
        return self.by is not None and not isinstance(self.by, Levels)

    @cached_property
    def unit(self) -> float:
        """The size of a numeric `by`, so that its units cannot affect the fit."""
        assert self.by is not None
        most = np.abs(self.by.values).max() or 1.0
        return float(np.sqrt(np.mean(np.square(self.by.values / most))) * most) or 1.0

    def factor(self, values: np.ndarray) -> Floats:
        """What multiplies the curve at rows with these values of `by`."""
        if self.level is not None:
            return (values == self.level).astype(float)
        factor = values[:, 0] / self.unit
        return np.where(np.abs(factor) < NEGLIGIBLE, 0.0, factor)

    @property
    def inputs(self) -> list[str]:
        """The columns that the term reads."""
        own = self.by.factor.columns if self.by else ()
        return list(dict.fromkeys([*self.predictors.inputs, *own]))

    @property
    def short_name(self) -> str:
        """The name without the options, but for those that tell two smooths of one x apart."""
        period = self.options.get("period")
        cycle = "" if period is None else f", period={period!r}"
        by = f", by={self.by.factor.name}" if self.by else ""
        return f"lo({', '.join(self.predictors.names)}{by}{cycle})"

    @property
    def spellings(self) -> list[str]:
        """What a caller may call this smooth, from the most exact to the least."""
        parts = self.predictors.names, self.predictors.inputs
        lists = list(map(",".join, parts))
        return list(map(squeeze, (self.name, self.short_name, f"lo({lists[0]})", *lists)))

    def subset(self, rows: Ints) -> Smooth:
        by = self.by and self.by.subset(rows)
        return Smooth(self.name, self.predictors.subset(rows), self.options, by)

    def locate_by(self, table: Table) -> tuple[np.ndarray, Mask]:
        """The `values` of `by` for all rows of new data, and which are complete. Others hold 0."""
        assert self.by is not None
        (found,), complete = locate([self.by], table)
        values = np.zeros((len(table), *found.shape[1:]), found.dtype)
        values[complete] = found
        return values, complete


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
        groups = [(formula.response, *formula.times, *formula.strata), *formula.linear]
        groups[1:1] = [(*s.predictors, *filter(None, [s.by])) for s in formula.smooths]
        self.factors = {e: Factor(e, known) for e in dict.fromkeys(chain(*groups))}

    def smooths(self, columns: Columns) -> tuple[Smooth, ...]:
        smooths = tuple(
            Smooth(
                term.name,
                Predictors.of([self.factors[e] for e in term.predictors], columns),
                Factor(term.options, self._known).evaluate({}) if term.options else {},
                covariate(self.factors[term.by], columns) if term.by else None,
            )
            for term in self._formula.smooths
        )
        for smooth in smooths:
            if smooth.by:
                _check_by(smooth, smooth.by, smooths)
        return smooths

    def linear(self, columns: Columns, smooths: Sequence[Smooth]) -> Linear | None:
        terms = list(self._formula.linear)
        baselines = [(e,) for e in self._formula.strata]  # These hold their factors' effects.
        for by in (smooth.by for smooth in smooths if smooth.by):
            own = by.factor.expression
            if not any([e.unmarked for e in term] == [own.unmarked] for term in terms + baselines):
                terms.append((own,))
        if not terms:
            return None
        # Imported here, since scipy.sparse is slow to load and most formulas do without it.
        from loesskit.design.linear import Linear

        covariates = {
            e.name: covariate(self.factors[e], columns) for e in dict.fromkeys(chain(*terms))
        }
        absorbed = []
        for smooth in smooths:
            for c in covariates.values():
                if smooth.by and c.reads_as(smooth.by) and type(c) is not type(smooth.by):
                    raise LoessError(
                        f"{smooth.name} and {c.factor.name} read one column as numbers and as "
                        "categories. If it holds categories, put C() around it in both."
                    )
            for held in _held_by(smooth):
                absorbed += [name for name in covariates if [name] == [e.name for e in held]]
                _refuse_repeats(smooth, held, terms)
        return Linear(covariates, [[e.name for e in term] for term in terms], absorbed)


def _held_by(smooth: Smooth) -> list[tuple[Expression, ...]]:
    """The linear terms that a smooth spans. A cycle holds no trend."""
    is_trend = smooth.options.get("period") is None
    lines = [(factor.expression,) for factor in smooth.predictors.factors if is_trend]
    if smooth.by is None:
        return [*lines]
    by = (smooth.by.factor.expression,)
    return [*(line + by for line in lines), *(lines if isinstance(smooth.by, Levels) else [])]


def _refuse_repeats(
    smooth: Smooth, held: tuple[Expression, ...], terms: Sequence[tuple[Expression, ...]]
) -> None:
    # C(x) beside lo(x) is no straight line, but C(g) repeats by=g however that is read.
    by = smooth.by and smooth.by.factor.expression.unmarked
    for term in terms:
        found, wanted = ({by if e.unmarked == by else e.code for e in t} for t in (term, held))
        if found == wanted:
            raise LoessError(
                f"The linear term {':'.join(e.name for e in term)} repeats a predictor of "
                f"{smooth.name}, which already holds its straight line. Leave out one of the two."
            )


def _check_by(smooth: Smooth, by: Covariate, smooths: Sequence[Smooth]) -> None:
    name, values = by.factor.name, by.values
    plain = replace(smooth, by=None).short_name
    is_alone = all(other.short_name != plain for other in smooths)
    if isinstance(by, Levels):
        if not is_alone:
            raise LoessError(
                f"{smooth.name} gives each level a whole curve, so leave out {plain}. Whether the "
                "curves differ from a common one is tested by interaction_pvalue in tests."
            )
        return
    if values.shape[1] > 1 or by.scale.is_date:
        raise LoessError(f"In {smooth.name}, by= must be one factor or one column of numbers.")
    if is_alone and np.all((values == values.min()) | (values == values.max())):
        warn(
            f"In {smooth.name}, {name} holds numbers, so it multiplies one curve. For a curve for "
            f"each of its values, write by=C({name}).",
            LoessWarning,
        )
