"""The two kinds of interval around a curve, on the engine's scale.

The classical interval takes the fit to be unbiased and the errors to have one variance. The
corrected one assumes neither.
"""

from dataclasses import dataclass, replace

import numpy as np

from loesskit.arrays import Floats
from loesskit.engine.scans import COMPILED_TERMS
from loesskit.engine.smoother import Smoother
from loesskit.engine.space import Points
from loesskit.engine.terms import Term, Terms, polynomial
from loesskit.engine.windows import typical_share
from loesskit.fitting.curves import LikelihoodCurve
from loesskit.inference.statistics import Statistics

# One more degree leaves most of the bias at a peak; two remove it.
EXTRA_DEGREE = 2
# A residual with less than this share of its error's variance says nothing about that error.
LEAST_SHARE = 1e-4


@dataclass(frozen=True)
class Spread:
    """`centre` ± t(`df`) × `se`, from the `smoother` that gave them.

    Without `df`, those of the residual scale apply. They are costly, and not always needed.
    """

    centre: Floats
    se: Floats
    df: Floats | None
    smoother: Smoother


def classical(statistics: Statistics, at: Points, derivative: Term, fit: Floats) -> Spread:
    curve, scale = statistics.fit.curve, statistics.require_scale("A band")
    surface = curve.linear.surface
    if derivative:
        (norm,) = surface.exact.norms(surface.weights[None], [2], at, derivative)
    else:
        norm = np.sqrt(surface.variance(surface.weights, at))
    if isinstance(curve, LikelihoodCurve) and not derivative:
        fit = curve.resolvable(fit)
    se = np.sqrt(scale / curve.linear.unit) * norm
    return Spread(fit, se, None, surface.exact)


def corrected(statistics: Statistics, at: Points, derivative: Term, fit: Floats) -> Spread:
    curve, scale = statistics.fit.curve, statistics.require_scale("A band")
    linear = curve.linear
    plain, sites = linear.surface.exact, linear.surface.sites
    richer = replace(plain, model=replace(plain.model, terms=_richer_terms(plain)))
    centre = richer.smooth(linear.totals, at, derivative).values[0]
    if isinstance(curve, LikelihoodCurve):
        # The family already says how the variance changes with the mean.
        (norm,) = richer.norms(plain.weights[None], [2], at, derivative)
        return Spread(centre, np.sqrt(scale / linear.unit) * norm, None, richer)

    shares = statistics.freedom.residual_shares
    ratios = np.ones(len(shares))  # of each row's own estimate of the scale to the pooled one
    if scale:
        own = linear.scores.squares / scale
        np.divide(own, shares, out=ratios, where=shares > LEAST_SHARE)
    masses = sites.total(linear.weights * np.array([ratios, np.ones(len(ratios)), linear.weights]))
    norm, second, fourth = richer.norms(masses, [2, 2, 4], at, derivative)
    # Satterthwaite: about as many degrees of freedom as the rows that share the weight.
    df = np.divide(second, fourth, out=np.ones(len(at)), where=fourth > 0) ** 4
    return Spread(centre, np.sqrt(scale / linear.unit) * norm, np.maximum(df, 1), richer)


METHODS = {"corrected": corrected, "classical": classical}


def _richer_terms(smoother: Smoother) -> Terms:
    """The polynomial two degrees higher, or in several dimensions the highest that fits."""
    sites, terms = smoother.sites, smoother.model.terms
    multipliers = sites.space.multipliers
    if len(multipliers) == 1:
        return polynomial((0,), terms.degree + EXTRA_DEGREE)
    local = tuple(np.flatnonzero(multipliers).tolist())
    most = min(COMPILED_TERMS, typical_share(sites, smoother.model) * sites.rows / 2)
    for _ in range(EXTRA_DEGREE):
        # A parametric predictor is global by the caller's choice, so it needs no correction.
        raised = {tuple(sorted((*term, j))) for term in terms.monomials for j in local}
        if len(raised := raised - set(terms.monomials)) + len(terms) > most:
            break
        terms = Terms(terms.monomials + tuple(sorted(raised, key=lambda term: (len(term), term))))
    return terms
