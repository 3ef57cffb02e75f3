"""The fits of a `by=` call, by key."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.analysis.each import for_each
from loesskit.analysis.model import Together
from loesskit.analysis.rows import weight_type
from loesskit.analysis.stack import fit_stacked
from loesskit.arrays import Floats
from loesskit.design.frame import Design
from loesskit.design.groups import Groups
from loesskit.errors import LoessError, count, suggest
from loesskit.results.collection import Collection
from loesskit.settings import Settings


class GroupMapping(Collection):
    """It fits the groups, and looks them up."""

    _noun = "group"
    _design: Design
    _settings: Settings
    _groups: Groups
    _fits: dict[Hashable, Any]
    _failures: dict[Hashable, str]
    _fit: Any
    _stacked: Floats | None

    def __init__(
        self, design: Design, settings: Settings, groups: Groups, fit: Callable[..., Any]
    ) -> None:
        if not groups.rows:
            raise LoessError(f"by={groups.names} is missing in every row.")
        stacked, settled = fit_stacked(
            design, settings, [] if design.is_additive else list(groups.rows.values())
        )
        vars(self).update(_design=design, _settings=settings, _groups=groups)
        vars(self).update(_fit=fit, _stacked=stacked)
        # A group that the stack has settled gets results of its own when they are first asked for.
        waiting = {key for key, done in zip(groups.rows, settled) if done}
        fits, failures = for_each(
            groups.rows,
            lambda key: None if key in waiting else self._fit_group(key),
            "fit",
            settings.progress,
        )
        vars(self).update(_fits=fits, _failures=failures)

    def __getitem__(self, key: Hashable) -> Any:
        if (key := self._groups.key(key)) not in self._fits:
            raise KeyError(self._why_absent(key))
        if self._fits[key] is None:
            self._fits[key] = self._fit_group(key)
        return self._fits[key]

    def __contains__(self, key: object) -> bool:
        return self._groups.key(key) in self._fits

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def failures(self) -> dict[Hashable, str]:
        """The groups that could not be fitted, with the reasons."""
        return dict(self._failures)

    def _analyses(self, most: int | None = None) -> dict[Hashable, Any]:
        return {key: self[key]._analysis for key in list(self._fits)[:most]}

    def _why_absent(self, key: Hashable) -> str:
        if key in self._failures:
            return f"The group {key!r} could not be fitted. {self._failures[key]}"
        return f"There is no group {key!r}. {suggest(key, self._fits)}"

    def _results(self, key: Hashable) -> Any:
        if (key := self._groups.key(key)) not in self._fits:
            raise LoessError(self._why_absent(key))
        return self[key]

    def _curve(self, key: Hashable) -> Any:
        if self._design.classes is not None:
            raise LoessError("A classifier has no confidence band.")
        return self._results(key)._analysis

    def _together(self, keys: Sequence[Hashable]) -> Together:
        rows = np.concatenate([self._groups.rows[key] for key in keys])
        return Together(list(map(self._curve, keys)), self._design.subset(rows))

    def _shown(self, key: Hashable) -> Any:
        """A group's model, whose adjusted curve is averaged over everyone's rows if that can be."""
        model = self._curve(key)
        with suppress(LoessError):
            return model.beside(self._everyone) if model.others(0) else model
        return model

    @cached_property
    def _everyone(self) -> Together:
        return self._together(list(self._fits))

    def _each(self, keys: Any, action: Callable[[Any], Any], product: str) -> dict[Hashable, Any]:
        return for_each(keys, action, product, self._settings.progress)[0]

    @cached_property
    def _has_trials(self) -> bool:
        return weight_type(self._design, self._settings, self._settings.make_family()) == "trials"

    def _fit_group(self, key: Hashable) -> Any:
        design = self._design.subset(self._groups.rows[key])
        settings = replace(self._settings, progress=False)
        if self._has_trials and weight_type(design, settings, settings.make_family()) != "trials":
            # These proportions are all 0 or 1 by chance, and must keep their trials.
            settings = replace(settings, weight_type="precision")
        results = self._fit(design, settings)
        if not design.is_additive and results.nobs <= len(results._analysis.fit.problem.terms):
            raise LoessError(f"A curve would only join its {count(results.nobs, 'row')}.")
        return results
