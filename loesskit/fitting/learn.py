"""Learning the distance: one width for each predictor, by descent on the leave-one-out error.

With Gaussian weights K = exp(−½ Σ aⱼ²Δⱼ²), the left-out fit at row i changes with log aⱼ by
Σₖ lᵢₖ eᵢₖ · (−aⱼ²Δᵢₖⱼ²), where l is its smoother row and e the residual of its local polynomial.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from loesskit.arrays import Floats, Mask
from loesskit.engine.terms import polynomial
from loesskit.fitting.problem import Problem
from loesskit.progress import progress_bar

# The error is a sum over all pairs, so larger data is thinned. The search that follows uses it all.
LEARNED_ROWS = 1200
LEARNED_TERMS = 30
# Bounds on a, for predictors of unit deviation.
WEAKEST, STRONGEST = 1e-3, 300.0
RIDGE = 1e-9


@dataclass(frozen=True)
class LeftOutError:
    """The log of the leave-one-out error, for a polynomial of `degree` in predictors `kept`."""

    z: Floats
    responses: Floats
    weights: Floats
    degree: int
    kept: tuple[int, ...]

    def __call__(self, a: Floats) -> tuple[float, Floats]:
        """The value, and its gradient with respect to log a."""
        position, terms = self.z * a[:, None], polynomial(self.kept, self.degree)
        squares = np.square(position)
        kernel = position.T @ position - squares.sum(axis=0) / 2
        np.fill_diagonal(kernel, -np.inf)
        kernel -= kernel.max(axis=1, keepdims=True)
        np.exp(np.maximum(kernel, -300, out=kernel), out=kernel)
        kernel *= self.weights
        kernel /= kernel.sum(axis=1, keepdims=True)

        products = terms.products.evaluate(self.z[:, None])[0]
        design = products[: len(terms)]
        normal = (kernel @ products.T)[:, terms.product_table] + RIDGE * np.eye(len(terms))
        sides = np.stack([design.T, *(kernel @ (design * y).T for y in self.responses)], axis=2)
        dual, *fits = np.linalg.solve(normal, sides).transpose(2, 0, 1)
        error, pull = 1e-18 * float(self.weights.sum()), np.zeros_like(kernel)
        for y, coefficients in zip(self.responses, fits):
            local_resid = y - coefficients @ design
            left_out = local_resid.diagonal().copy()
            error += float(self.weights @ left_out**2)
            pull += local_resid * (self.weights * left_out)[:, None]
        pull *= kernel * (dual @ design)
        gradient = squares @ (pull.sum(axis=0) + pull.sum(axis=1))
        gradient -= 2 * np.sum((position @ pull) * position, axis=1)
        return float(np.log(error)), 2 * gradient / error


def learn_distance(problem: Problem) -> tuple[Floats, Mask]:
    """Each predictor's multiplier, the largest being 1; and whether it stays in the fit at all."""
    sample, degree = problem.sample, problem.terms.degree
    local = sample.sites.space.multipliers > 0
    kept = np.ones(len(local), dtype=bool)
    if len(local) == 1:
        return np.ones(1), kept
    rows = np.linspace(0, len(sample) - 1, min(len(sample), LEARNED_ROWS)).astype(np.intp)
    values = sample.sites.row_values
    deviation = values.std(axis=1)
    z = (values[:, rows] - values.mean(axis=1, keepdims=True)) / deviation[:, None]
    responses = problem.family.responses(sample)[:, rows]
    responses = (responses - responses.mean(axis=1, keepdims=True)) / (responses.std() or 1)
    error = LeftOutError(z, responses, sample.weights[rows], 0, tuple(range(len(z))))

    with progress_bar("Learning feature weights", "steps", problem.settings.progress) as step:
        # A local mean first: it is cheap, and sensitive to every kind of dependence.
        a = min((local * start for start in (0.3, 1.0, 3.0)), key=lambda a: error(a)[0])
        a = _descend(error, a, step)
        if degree and len(z) < LEARNED_TERMS:
            error = replace(error, degree=1)
            a = _descend(error, a / 1.5, step)
        error, a = _prune(error, a, local, step)
        if len(polynomial(error.kept, degree)) <= LEARNED_TERMS:
            error = replace(error, degree=degree)
        a = _descend(error, a, step) / deviation
    return a / a.max(), np.isin(np.arange(len(z)), error.kept)


def _descend(error: LeftOutError, start: Floats, step: Callable[[], None]) -> Floats:
    from scipy.optimize import minimize

    free, a = start > 0, start.copy()

    def objective(log_a: Floats) -> tuple[float, Floats]:
        step()
        a[free] = np.exp(log_a)
        value, gradient = error(a)
        return value, gradient[free]

    first = np.log(np.clip(start[free], WEAKEST, STRONGEST))
    bounds = [(np.log(WEAKEST), np.log(STRONGEST))] * len(first)
    options = {"maxfun": 100, "ftol": 1e-6, "gtol": 1e-4}
    a[free] = np.exp(minimize(objective, first, jac=True, bounds=bounds, options=options).x)
    return a


def _prune(
    error: LeftOutError, a: Floats, local: Mask, step: Callable[[], None]
) -> tuple[LeftOutError, Floats]:
    """Leave out each predictor, the weakest first, that helps no more than chance would (BIC)."""
    rows, value = len(error.weights), error(a)[0]
    for j in np.argsort(a).tolist():
        if local[j] and np.count_nonzero(a) > 1:
            step()
            without = replace(error, kept=tuple(k for k in error.kept if k != j))
            trial = np.where(np.arange(len(a)) == j, 0.0, a)
            if (new := without(trial)[0]) < value + np.log(rows) / rows:
                error, a, value = without, trial, new
    return error, a
