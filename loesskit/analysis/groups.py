"""Fitting every group of a `by=` call."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from loesskit.analysis.each import for_each
from loesskit.analysis.model import FittedModel
from loesskit.analysis.rows import weight_type
from loesskit.arrays import Floats
from loesskit.design.frame import Design
from loesskit.design.groups import Groups
from loesskit.errors import LoessError, count
from loesskit.settings import Settings


@dataclass(eq=False)
class GroupFits:
    """The groups' `fits`, of which `results` makes one, and the reasons for the `failures`.

    A group whose fitted values are among the `stacked` ones has None until more is asked of it.
    """

    design: Design
    settings: Settings
    groups: Groups
    results: Callable[[Design, Settings], Any]
    fits: dict[Hashable, Any] = field(default_factory=dict)
    failures: dict[Hashable, str] = field(default_factory=dict)
    stacked: Floats | None = None

    def fit_all(self, model: type[FittedModel]) -> None:
        if not (rows := self.groups.rows):
            raise LoessError(f"by={self.groups.names} is missing in every row.")
        self.stacked, settled = model.stacked(self.design, self.settings, list(rows.values()))
        done = {key for key, is_settled in zip(rows, settled) if is_settled}
        self.fits, self.failures = for_each(
            rows, lambda key: None if key in done else self.fit(key), "fit", self.settings.progress
        )

    def fit(self, key: Hashable) -> Any:
        design = self.design.subset(self.groups.rows[key])
        settings = replace(self.settings, progress=False)
        if self._has_trials and weight_type(design, settings, settings.make_family()) != "trials":
            # These proportions are all 0 or 1 by chance, and must keep their trials.
            settings = replace(settings, weight_type="precision")
        results = self.results(design, settings)
        if results.nobs <= len(results._analysis.smooths[0].fit.problem.terms):
            raise LoessError(f"A curve would only join its {count(results.nobs, 'row')}.")
        return results

    @cached_property
    def _has_trials(self) -> bool:
        return weight_type(self.design, self.settings, self.settings.make_family()) == "trials"
