"""The penalties of an additive model: for its opening, its coefficients and its smooths."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loesskit import tuning
from loesskit.additive.columns import Columns
from loesskit.additive.linear import LinearPart
from loesskit.additive.solver import Equations, Penalty, Solution
from loesskit.additive.terms import Layout, Term
from loesskit.arrays import Floats, Ints, Mask
from loesskit.linear.sample import Sample

# Two smooths that repeat a straight line share it equally, by this much of a ridge.
RIDGE = 1e-11
BALANCING_STEPS, MONOTONE_STEPS = 15, 40


@dataclass(frozen=True, eq=False)
class Model:
    """The `terms` as they are laid out, with the weights of the `working` sample."""

    terms: Sequence[Term]
    layouts: Sequence[Layout]
    linear: LinearPart
    working: Sample

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.linear, [layout.block for layout in self.layouts])

    @cached_property
    def equations(self) -> Equations:
        return Equations(self.columns, self.working.weights)

    def waves(self, smooth: int) -> Ints:
        return self.columns.places[smooth].start + np.arange(len(self.layouts[smooth].orders))

    def shapes(self, smooth: int) -> slice:
        place = self.columns.places[smooth]
        return slice(place.start + len(self.layouts[smooth].orders), place.stop)

    def effect(self, smooth: int, solution: Solution) -> Floats:
        """One smooth at the rows."""
        return self.columns.blocks[smooth].times(solution.coefficients[self.columns.places[smooth]])

    @cached_property
    def chosen(self) -> Penalty:
        """Each smooth has the shapes of its window, and no waves."""
        free = np.ones(len(self.columns), bool)
        free[self.orders >= 0] = False
        return self._penalty(1.0, free)

    @cached_property
    def smooths_only(self) -> Penalty:
        """The same, with the linear terms' coefficients held."""
        free = self.chosen.free.copy()
        free[1 : len(self.linear)] = False
        return Penalty(self.chosen.matrix, free)

    @cached_property
    def generous(self) -> Penalty:
        """Each smooth may also have some waves, so that it leaves no curve to the other terms.

        The slow ones are all but free, since shrinking them would leave some of it after all.
        """
        return self._penalty(self._steepness, (self.orders != 0) & ~self._straight_waves)

    def opening(self, stiffness: Floats | float = 1.0) -> Penalty:
        """Before any window is chosen: waves alone, with a `stiffness` for each."""
        return self._penalty(stiffness, (self.orders <= 0) | ~self._straight_waves)

    def balanced(self, solution: Solution) -> Penalty:
        """The opening, with each smooth as stiff as its marginal likelihood would have it.

        Of two related predictors, this gives the curve to the one that explains it better. Fits to
        partial residuals could not, since each would find the half that the other had left.
        The steps are Fellner and Schall's.
        """
        equations, working = self.equations, self.working
        resid = working.y - solution.link
        totals, means = equations.gradient(working.weights * resid)
        squares, information = float(working.weights @ np.square(resid)), equations.information
        if self.linear.levels is not None:
            squares -= float(equations.level_weights @ np.square(means))
        owners = np.repeat(range(-1, len(self.terms)), [len(self.linear), *map(len, self._each)])
        known = self.terms[0].problem.family.has_own_scale / working.unit
        stiffness, is_wave = np.ones(len(self.terms)), self.orders > 0
        for _ in range(BALANCING_STEPS):
            penalty = self.opening(stiffness[owners])
            inverse = equations.inverse(penalty)
            step = inverse @ (totals - penalty.matrix @ solution.coefficients)
            edf = np.einsum("ij,ji->i", inverse, information)
            left = len(working) - edf.sum() - len(self.linear.absorbed)
            variance = (squares - step @ (2 * totals - information @ step)) / max(left, 1)
            roughness = self._roughness * np.square(solution.coefficients + step)
            used, seen = (
                np.bincount(owners[is_wave], v[is_wave], len(stiffness)) for v in (edf, roughness)
            )
            with np.errstate(all="ignore"):
                wanted = np.nan_to_num(max(float(variance), known) * used / seen, nan=1.0)
            before, stiffness = stiffness, np.clip(wanted, 1e-6, 1e6)
            if np.all(used * np.abs(np.log(stiffness / before)) < 0.1):
                break
        return self.opening(stiffness[owners])

    def wrong_way(self, penalty: Penalty, solution: Solution) -> Penalty:
        """The penalty, with a charge for each step at which a monotone smooth goes the wrong way.

        So the other terms are fitted to what the monotone curve leaves, and not the free one.
        """
        wrong = self.steps[self.steps @ solution.coefficients < 0]
        charge = tuning.WRONG_WAY * MONOTONE_STEPS * self.working.weights.sum()
        return Penalty(penalty.matrix + charge * wrong.T @ wrong, penalty.free)

    @cached_property
    def steps(self) -> Floats:
        """The changes of the monotone smooths along their predictors: (steps, columns)."""
        found = [np.empty((0, len(self.columns)))]
        for term, block, place in zip(self.terms, self.columns.blocks, self.columns.places):
            if way := term.problem.settings.monotone:
                table = block.table
                some = np.linspace(0, len(table) - 1, MONOTONE_STEPS + 1).round().astype(np.intp)
                found.append(np.zeros((MONOTONE_STEPS, len(self.columns))))
                found[-1][:, place] = np.diff(table[some], axis=0) * (
                    1 if way == "increasing" else -1
                )
        return np.vstack(found)

    @cached_property
    def orders(self) -> Floats:
        """Each wave's, and −1 for the other columns."""
        return np.concatenate([np.full(len(self.linear), -1.0), *self._each])

    @cached_property
    def _each(self) -> list[Floats]:
        return [np.append(own.orders, np.full(len(own.levels), -1.0)) for own in self.layouts]

    @cached_property
    def _straight_waves(self) -> Mask:
        found = np.zeros(len(self.columns), bool)
        for k, term in enumerate(self.terms):
            found[self.waves(k)] = term.is_straight
        return found

    @cached_property
    def _roughness(self) -> Floats:
        """The penalty that halves the wave of a certain order, as a cubic spline's would."""
        return self.working.weights.sum() / 2 * self._steepness

    @cached_property
    def _steepness(self) -> Floats:
        problem = self.terms[0].problem
        halved = tuning.WAVE_ORDER * (problem.family.most_edf(problem.sample) / 100) ** 0.2
        return (np.maximum(self.orders, 0) / max(halved, 1)) ** 4

    @cached_property
    def _fixed(self) -> Floats:
        """The shapes' own penalties, and a prior on the size of each smooth."""
        found, working = np.zeros((len(self.columns),) * 2), self.working
        for k, (term, layout) in enumerate(zip(self.terms, self.layouts)):
            precision = RIDGE * float(working.weights.sum())
            if term.problem.family.has_own_scale and not term.is_straight:
                precision += 1 / tuning.LINK_SPREAD**2 / working.unit
            elif layout.shapes is not None and not term.size:
                residuals = layout.shapes.fit.pilot.choice.noise.residuals
                noise = float(residuals.working.weights @ np.square(residuals.values))
                noise /= len(residuals.working)
                precision += noise / ((tuning.SPREAD * working.deviation) ** 2 + 1e-300)
            place = self.columns.places[k]
            found[place, place] = precision * layout.squares
            if layout.shapes is not None:
                found[self.shapes(k), self.shapes(k)] += np.diag(layout.shapes.penalty)
        return found

    def _penalty(self, stiffness: Floats | float, free: Mask) -> Penalty:
        free[0] = self.linear.levels is None  # An absorbed factor holds the intercept.
        return Penalty(self._fixed + np.diag(stiffness * self._roughness), free)
