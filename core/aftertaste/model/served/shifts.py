"""Acquired tastes: how much more an expert likes an item than a beginner does, with a 95% interval and a verdict."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.scale import Scale
from aftertaste.model.interface import Shifts
from aftertaste.model.kernels.arrays import Doubles, Floats, Longs, Nums

Z95 = 1.96
_WELL_RATED = 100

type Values = Floats | Doubles


@dataclass(frozen=True)
class Uncertainty:
    """Standard deviations, [items + 1], in standardised ratings."""

    quality: Floats
    # Of a shift: the part that is the item's own, and the part that it shares with items like it.
    own: Floats
    shared: Floats
    # How far apart level 1 and level E lie is estimated too, which leaves this share of every shift uncertain.
    span: float


class Curves(NamedTuple):
    """For each item, in standardised ratings: the average rater's at the first level, at the last, and over all."""

    first: Floats
    last: Floats
    overall: Floats


@dataclass(frozen=True)
class ShiftTable:
    """Everything that is said of shifts, for items and for categories."""

    curves: Curves
    uncertainty: Uncertainty
    counts: Nums
    progression: bool
    centre: float
    spread: float
    scale: Scale

    def of_items(self) -> Shifts:
        variance = self.uncertainty.own[:-1] ** 2 + self.uncertainty.shared[:-1] ** 2
        return self._judged(*self._columns, variance, self.counts)

    def of_categories(self, categories: Categories) -> Shifts:
        """The mean over a category's items, weighted by their ratings."""
        owners, weight = categories.owners, categories.shares(self.counts)
        *means, shared = (categories.sums(weight * each[owners]) for each in (*self._columns, self.uncertainty.shared))
        own = categories.sums((weight * self.uncertainty.own[owners]) ** 2)
        shift, beyond, first, last = means
        ratings = categories.sums(self.counts[owners]).astype(np.int64)
        return self._judged(shift, beyond, first, last, own + shared**2, ratings)

    @cached_property
    def _columns(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The shift, its part beyond what all items of that quality gain, and the curve's ends.

        People mellow: poor items rise and hyped ones sink. That is their use of the scale, and no change of taste.
        """
        first, last, overall = self.curves
        shift = last - first - np.float32(np.average(last - first, weights=self.counts))
        # Thin items' shifts are mostly borrowed, and no one item may bend the line towards itself.
        weight = np.minimum(self.counts, _WELL_RATED) ** 2.0
        design = np.vander(overall - np.average(overall, weights=weight), 3)
        usual = design @ np.linalg.lstsq((design.T * weight) @ design, (design.T * weight) @ shift)[0]
        return shift, (shift - usual).astype(np.float32), first, last

    def _judged(
        self, shift: Values, beyond: Values, first: Values, last: Values, variance: Values, ratings: Nums | Longs
    ) -> Shifts:
        def scaled(values: Values, origin: float = 0.0) -> Floats:
            return np.asarray(origin + self.spread * values, np.float32)

        half = Z95 * np.sqrt(variance + (self.uncertainty.span * shift) ** 2)
        if not self.progression:
            # Without evidence that anything shifts, no interval may rule out zero.
            half = half + np.abs(shift)
        beginners, experts = scaled(first, self.centre), scaled(last, self.centre)
        middle = (self.scale.low + self.scale.high) / 2
        acquired = (np.minimum(shift, beyond) > half) & (experts > middle) & (ratings > 0)
        outgrown = (np.maximum(shift, beyond) < -half) & (beginners > middle) & (ratings > 0)
        return Shifts(
            shift=scaled(shift),
            low=scaled(shift - half),
            high=scaled(shift + half),
            ratings=ratings,
            beginner_rating=beginners,
            expert_rating=experts,
            verdict=acquired.astype(np.int8) - outgrown.astype(np.int8),
        )
