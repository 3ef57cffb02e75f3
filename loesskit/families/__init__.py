"""Families: what kind of response there is, and so how a curve is fitted to it and described."""

from loesskit.families.gaussian import Curve, Family
from loesskit.families.likelihood import Binomial, Gamma, Poisson
from loesskit.families.robust import Robust

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Family, Robust, Binomial, Poisson, Gamma)
}

__all__ = ["FAMILIES", "Curve", "Family"]
