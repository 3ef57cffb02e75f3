"""Evaluating a formula's factor, on the fitted rows and later on new ones."""

import builtins
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import patsy
from patsy.eval import ast_names

from loesskit.design.columns import is_measured, refuse_labels, tidy
from loesskit.design.formula import Expression
from loesskit.errors import LoessError, caller, count, suggest

Columns = Mapping[str, pd.Series]

GROUP_ADVICE = "A local fit needs numbers or dates; for one curve per category, use by=."

_FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "sin", "cos", "tan", "tanh")
_SUPPLIED = {name: getattr(np, name) for name in (*_FUNCTIONS, "floor", "sign", "pi")}
_SUPPLIED |= {"np": np, "pd": pd, "I": lambda x: x, "C": lambda x, *_: x.astype("category")}
_SUPPLIED |= {"factor": _SUPPLIED["C"], "center": patsy.center}
_SUPPLIED |= {"standardize": patsy.standardize, "scale": patsy.scale}


class Factor:
    """An expression with all that it needs: the caller's variables, and what it has memorised."""

    def __init__(self, expression: Expression, known: tuple[str, ...]) -> None:
        self.expression, self.name = expression, expression.name
        self.columns = tuple(column for _, column in expression.columns)
        self._variables = {} if expression.is_column else self._capture(known)
        self._transforms: dict[str, Any] = {}

    def memorise(self, columns: Columns) -> None:
        """Let transforms such as `center` learn their constants from these rows."""
        if self.expression.is_column:
            return
        factor, state, passes = self._prepare()
        for number in range(passes):
            self._run(columns, factor.memorize_chunk, state, number)
            factor.memorize_finish(state, number)
        self._transforms = state["transforms"]

    def __call__(self, columns: Columns) -> pd.Series:
        """The factor's tidy values on rows that have no missing input."""
        first = columns[self.columns[0]]
        if self.expression.is_column:
            return first
        factor, state, _ = self._prepare()
        state["transforms"] = self._transforms
        values = self._run(columns, factor.eval, state)
        if isinstance(values, tuple | set | dict):
            raise LoessError(f"{self.name} is not one value for each row. Join predictors with +.")
        shape = np.shape(np.array(values, dtype=object) if isinstance(values, list) else values)
        if shape not in ((len(first),), (len(first), 1)):
            raise LoessError(
                f"{self.name} must give one value for each of {count(len(first), 'row')}, but its "
                f"shape is {shape}."
            )
        values = values.array if isinstance(values, pd.Series) else np.ravel(values)
        return tidy(pd.Series(values, index=first.index, name=self.name))

    def _capture(self, known: tuple[str, ...]) -> dict[str, Any]:
        frame, found = caller()[0], {}
        visible = {**frame.f_globals, **frame.f_locals}
        code = self.expression.code
        for name in set(ast_names(code)) - dict(self.expression.columns).keys():
            # A variable that happens to be called `log` or `scale` must not hide the function.
            if name in visible and (f"{name}(" not in code or _is_function(visible[name], name)):
                found[name] = visible[name]
            elif name not in _SUPPLIED and not hasattr(builtins, name):
                kind = "function" if f"{name}(" in code else "column or variable"
                raise LoessError(
                    f"{self.name} uses {name!r}, but there is no such {kind}. "
                    f"{suggest(name, _SUPPLIED if kind == 'function' else known)}"
                )
        return found

    def _prepare(self) -> tuple[Any, dict[str, Any], int]:
        factor, state = patsy.EvalFactor(self.expression.code), dict[str, Any]()
        environment = patsy.EvalEnvironment([self._variables, _SUPPLIED])
        return factor, state, factor.memorize_passes_needed(state, environment)

    def _run(self, columns: Columns, action: Any, *arguments: Any) -> Any:
        # Copies, in case the caller's function writes to its argument.
        data = {alias: columns[column].copy() for alias, column in self.expression.columns}
        try:
            with np.errstate(all="ignore"):
                return action(*arguments, data)
        except patsy.PatsyError as error:
            for name in self.columns:
                if not is_measured(columns[name]):
                    refuse_labels(columns[name], name, GROUP_ADVICE)
            cause = error.__cause__ or error
            raise LoessError(f"{self.name} cannot be evaluated: {cause}") from cause

    def __getstate__(self) -> dict[str, Any]:
        # Plain pickle refuses modules, lambdas and functions that were defined in a notebook.
        import cloudpickle

        # patsy's transforms refuse to be pickled, but all that they hold is their constants.
        transforms = {name: (type(kept), vars(kept)) for name, kept in self._transforms.items()}
        return vars(self) | {
            "_variables": cloudpickle.dumps((self._variables, transforms)),
            "_transforms": {},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._variables, transforms = pickle.loads(state["_variables"])
        for name, (kind, constants) in transforms.items():
            self._transforms[name] = kind()
            vars(self._transforms[name]).update(constants)


def _is_function(value: Any, name: str) -> bool:
    """Whether the caller's `name` should be called in place of ours. `math.log` takes no arrays."""
    replaced = name in _SUPPLIED and getattr(value, "__module__", "") == "math"
    return callable(value) and not replaced
