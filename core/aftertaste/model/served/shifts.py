"""Acquired tastes: how much more an expert likes an item than a beginner does, with a 95% interval."""

from dataclasses import dataclass

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.interface import Shifts
from aftertaste.model.kernels.arrays import Floats, Longs, Nums

Z95 = 1.96


@dataclass(frozen=True)
class Uncertainty:
    """Standard deviations, [items + 1], in standardised ratings."""

    quality: Floats
    # Of a shift: the part that is the item's own, and the part that it shares with items like it.
    own: Floats
    shared: Floats
    # How far apart level 1 and level E lie is estimated too, which leaves this share of every shift uncertain.
    span: float


def of_items(shift: Floats, uncertainty: Uncertainty, counts: Nums, progression: bool, spread: float) -> Shifts:
    return _with_interval(
        shift, uncertainty.own[:-1] ** 2 + uncertainty.shared[:-1] ** 2, counts, uncertainty.span, progression, spread
    )


def of_categories(
    shift: Floats, uncertainty: Uncertainty, counts: Nums, categories: Categories, progression: bool, spread: float
) -> Shifts:
    """The mean over a category's items, weighted by their ratings."""
    owners, weight = categories.owners, categories.shares(counts)
    mean, shared = (categories.sums(weight * values[owners]) for values in (shift, uncertainty.shared))
    own, ratings = categories.sums((weight * uncertainty.own[owners]) ** 2), categories.sums(counts[owners])
    return _with_interval(mean, own + shared**2, ratings.astype(np.int64), uncertainty.span, progression, spread)


def _with_interval(
    shift: np.ndarray, variance: np.ndarray, ratings: Nums | Longs, span: float, progression: bool, spread: float
) -> Shifts:
    half = Z95 * np.sqrt(variance + (span * shift) ** 2)
    if not progression:
        # Without evidence that anything shifts, no interval may rule out zero.
        half = half + np.abs(shift)
    middle, low, high = (np.asarray(spread * value, np.float32) for value in (shift, shift - half, shift + half))
    return Shifts(middle, low, high, ratings)
