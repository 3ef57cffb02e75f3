"""What is reported along one smooth of a model: its effect, the adjusted curve, and contrasts.

Each is a `Quantity`, of which a table holds a band's columns in the caller's units.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from loesskit.analysis.bands import (
    Band,
    BandOptions,
    Quantity,
    along_smooths,
    comparison_reach,
    family_reach,
    interval,
    monotone_places,
    path_length,
)
from loesskit.analysis.evaluate import derivative_term, derivative_unit, evaluate, locate
from loesskit.analysis.grid import default_grid, defined
from loesskit.analysis.model import FittedModel
from loesskit.analysis.smooth import FittedSmooth
from loesskit.arrays import Floats, expand
from loesskit.design.predictors import Query
from loesskit.engine.terms import Term
from loesskit.errors import LoessError, held_warnings
from loesskit.inference.estimate import Estimate
from loesskit.progress import long_job


@dataclass(frozen=True, eq=False)
class Along:
    """The smooth at a `position` in a `model`, under the caller's `options`."""

    model: FittedModel
    position: int
    options: BandOptions = BandOptions()  # noqa: RUF009  It is immutable.

    @property
    def smooth(self) -> FittedSmooth:
        return self.model.smooths[self.position]

    @cached_property
    def term(self) -> Term:
        """The derivative that was asked for."""
        term = derivative_term(self.smooth, self.options.derivative)
        derivative_unit(self.smooth, term, self.options.derivative)  # Checks `per`.
        return term

    def points(self, newdata: Any) -> Query:
        """The caller's points, or else a grid."""
        return default_grid(self.smooth) if newdata is None else locate(self.smooth, newdata)

    def effect(self, query: Query) -> Estimate:
        """The smooth on the link scale, or its derivative in the caller's units."""
        found, term = evaluate(self.smooth, query, self.term), self.term
        free, values = found.expand(found.free), found.expand(found.values[0])
        estimate = self.model.effect(
            self.position, query.x, values if term else free, term, self.options.method
        )
        if term:
            return estimate.times(derivative_unit(self.smooth, term, self.options.derivative))
        return replace(estimate, values=values)

    def adjusted(self, query: Query) -> Estimate:
        """The link of the mean response, averaged over the other terms; or the derivative."""
        effect = self.effect(query)
        if self.term:
            return effect
        return self.model.adjusted(self.position, effect, self.options.method)

    def mean(self, query: Query) -> Estimate:
        """The same in the response's units."""
        link = self.adjusted(query)
        return link if self.term else self.model.as_mean(link)

    def effect_band(self, query: Query) -> Band:
        """That of the smooth with a mean of zero over the rows, or of the derivative."""
        if self.term:
            return self.band(self.effect, query)
        centred = self.model.centring(self.options.method)
        return self.band(lambda points: centred(self.effect(points)), query)

    def table(self, query: Query) -> Floats:
        """That of the adjusted curve, which for a model of one smooth is the curve itself."""
        band = self.band(self.adjusted, query)
        return band.table() if self.term else band.on_response(self.model)

    def contrast(self, query: Query, reference: Query) -> Floats:
        """The table of the smooth less its value at the reference, or under a link their ratio."""
        base, reach = self.effect(reference), comparison_reach(self.model, self.options)

        def change(points: Query) -> Estimate:
            return self.effect(points) - base.take(np.zeros(points.x.shape[1], np.intp))

        with long_job("Band", self.model.settings.progress):
            band = along_smooths([self.smooth], change, query, self.options, reach)
            if self.smooth.monotone and not np.isnan(band.estimate.values).all():
                band = band._replace(limits=self._monotone_limits(change, query, reference))
            band = self.within_range(band, query, reference)
        locate = self.smooth.sample.sites.space.values
        is_reference = (locate(query.x) == locate(reference.x)).all(axis=0)
        return self.model.family.link.compared(np.where(is_reference, 0.0, band.table()))

    def within_range(self, difference: Band, first: Query, second: Query) -> Band:
        """The band of a difference, given that neither end can pass a floor or a ceiling."""
        low, high = self.model.effect_range
        if self.term or (low, high) == (-np.inf, np.inf):
            return difference
        with held_warnings():  # They were given with the values.
            a, b = (
                self.band(self.effect, end).table()[2:].clip(low, high) for end in (first, second)
            )
        least, most = np.maximum(low - b[1], a[0] - high), np.minimum(high - b[0], a[1] - low)
        return difference._replace(limits=difference.limits.clip(least, most))

    def monotone_contrast(self, query: Query, reference: Query, length: float = 0.0) -> Floats:
        """The limits of a monotone smooth's contrasts, from the ordinary ones between its places.

        There is one reference, or one for each point.
        """
        monotone, space = self.smooth.monotone, self.smooth.sample.sites.space
        assert monotone is not None
        values = self.effect(monotone_places(self.smooth))
        upper = np.zeros([len(values.values)] * 2)
        i, j = np.tril_indices(len(upper), -1)
        pairs, reach = values.take(i) - values.take(j), comparison_reach(self.model, self.options)
        limits = interval(pairs, pairs.errors(), 1 - self.options.level, reach, length).limits
        upper[j, i], upper[i, j] = -limits[0], limits[1]
        ends = np.array(np.broadcast_arrays(query.x, reference.x))
        known = np.flatnonzero(~np.isnan(ends).any(axis=(0, 1)))
        found = monotone.contrast_limits(upper, *map(space.locate, ends[..., known]))
        return expand(found, known, ends.shape[-1])

    def _monotone_limits(self, change: Quantity, query: Query, reference: Query) -> Floats:
        """Those of a contrast, kept within what the band at its two ends allows."""
        with held_warnings():  # They were given with the values.
            length = path_length([self.smooth], change, query, self.options)
            limits = self.monotone_contrast(query, reference, length)
            both = Query(np.hstack([query.x, reference.x]))
            # The caller can see the curve's band and the centred effect's, so both must bound it.
            for band in (self.band(self.effect, both), self.effect_band(both)):
                ends = band.table()[2:]
                limits = limits.clip(*(ends[:, :-1] - ends[::-1, -1:]))
        return limits

    def reference(self, given: Any) -> Query:
        given = self.model.usual_reference(self.position) if given is None else given
        query = None if given is None else locate(self.smooth, given)
        if query is None or query.x.shape[1] != 1 or np.isnan(query.x).any():
            raise LoessError(
                "reference must be one point, with a value for each of "
                f"{self.smooth.design.predictors.inputs} and none missing."
            )
        return query

    def grid_through(self, reference: Query) -> Query:
        """The default grid. Along one predictor it takes in the reference, where a band pinches."""
        grid = default_grid(self.smooth)
        variable, *others = self.smooth.design.predictors.variables
        if others:
            return grid
        numbers = variable.at(grid)
        place = variable.at(reference) if variable.name in reference.arrays else reference.x[0]
        inside = np.clip(place, numbers[0], numbers[-1])
        return defined(self.smooth, np.union1d(numbers, inside)[None])

    def band(self, quantity: Quantity, query: Query) -> Band:
        smooths, options = [self.smooth], self.options
        with long_job("Band", self.model.settings.progress):
            if not self.term:
                reach = family_reach(self.model, options)
                return along_smooths(smooths, quantity, query, options, reach, True)
            band = along_smooths(smooths, quantity, query, options)
        if (monotone := self.smooth.monotone) and len(self.term) == 1:
            return band._replace(limits=monotone.sign * np.maximum(monotone.sign * band.limits, 0))
        return band


class Coefficient(Along):
    """Along a smooth with a numeric `by`, what is shown is that number's coefficient."""

    def effect(self, query: Query) -> Estimate:
        found = super().effect(query).times(1 / self.model.design.smooths[self.position].unit)
        if self.term:
            return found
        return self.model.coefficient(self.position, found, self.options.method)

    def mean(self, query: Query) -> Estimate:
        return self.effect(query)

    def table(self, query: Query) -> Floats:
        return self.effect_band(query).table()

    def effect_band(self, query: Query) -> Band:
        with long_job("Band", self.model.settings.progress):
            return along_smooths(
                [self.smooth], self.effect, query, self.options, is_monotone=not self.term
            )


def along_term(model: FittedModel, position: int, options: BandOptions) -> Along:
    kind = Coefficient if model.design.smooths[position].is_coefficient else Along
    return kind(model, position, options)
