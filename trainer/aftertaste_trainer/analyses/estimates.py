"""Means and differences with standard errors. One person's ratings are alike, so the unit counted is people."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Doubles

Z95 = 1.96
FEWEST_PEOPLE = 5


class Estimate(NamedTuple):
    value: float
    se: float

    @property
    def low(self) -> float:
        return self.value - Z95 * self.se

    @property
    def high(self) -> float:
        return self.value + Z95 * self.se

    def over(self, unit: float) -> Estimate:
        return Estimate(self.value / unit, self.se / unit)


def ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Estimate:
    """sum(top) / sum(bottom), from one entry for each independent unit, by the delta method."""
    value = float(top.sum() / bottom.sum())
    return Estimate(value, _se((top - value * bottom) / bottom.sum()))


def mean(values: NDArray[Any], user: NDArray[Any]) -> Estimate:
    """The mean over rows, whose owners are in `user`."""
    counts = np.bincount(user)
    return ratio(np.bincount(user, values)[counts > 0], counts[counts > 0])


def contrast(values: NDArray[Any], user: NDArray[Any], these: NDArray[Any], those: NDArray[Any]) -> Estimate | None:
    """The mean of these rows minus the mean of those. A person may have rows in both. None with too few people."""
    size = int(user.max(initial=0)) + 1
    value, influence, present = 0.0, np.zeros(size), np.zeros(size, np.bool_)
    for sign, rows in ((1, these), (-1, those)):
        counts, sums = np.bincount(user[rows], minlength=size), np.bincount(user[rows], values[rows], size)
        if np.count_nonzero(counts) < FEWEST_PEOPLE:
            return None
        average = sums.sum() / counts.sum()
        value += sign * float(average)
        influence += sign * (sums - average * counts) / counts.sum()
        present |= counts > 0
    return Estimate(value, _se(influence[present]))


def difference(these: NDArray[Any], those: NDArray[Any]) -> Estimate | None:
    """Between the means of two separate groups, with one value a person."""
    values = np.concatenate([these, those])
    person = np.arange(len(values))
    return contrast(values, person, person < len(these), person >= len(these))


def _se(influence: Doubles) -> float:
    units = len(influence)
    return math.sqrt(float(influence @ influence) * units / (units - 1)) if units > 1 else math.nan
