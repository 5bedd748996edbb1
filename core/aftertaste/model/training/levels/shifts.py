"""Two estimates of the shifts, and the pooling that both go through.

Within people: each item's slope of rating on how late it came in the rater's own history, apart from the calendar and
from how heavy raters differ all along, over how far levels rise meanwhile. It cannot confirm itself.

Jointly with the levels: the slope on the fitted position, which also compares one person with another. It is far more
precise where the levels are real, and turns any lasting taste into a shift where they are not.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aftertaste.model.data.tags import Tags
from aftertaste.model.kernels.arrays import Floats, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.training.item_regression import FIRST_VARIANCES, Design, Regression, next_variance, regress
from aftertaste.model.training.levels.e_step import (
    ACTIVITY,
    FIRST_SHARE,
    LATE,
    ONE,
    POSITION_DEVIATION,
    RATING,
    TIME,
    USER_TASTES,
)
from aftertaste.model.warm_start import ShiftPrior

# A thin item's quality is mostly the noise of its few ratings.
_THIN = 10
_LEAST_VARIANCE = 1e-4
FIRST_PRIOR = ShiftPrior(own=0.01, groups=FIRST_VARIANCES)
_ENOUGH_RATINGS = 8
_NUISANCES = np.array([ONE, TIME, ACTIVITY], np.int32)


class Evidence(NamedTuple):
    """What each item's own ratings say: the shift is `score / precision`, with the variance `1 / precision`."""

    score: Floats
    precision: Floats


@dataclass(frozen=True)
class Pooled:
    shift: Floats
    # The posterior variance that is the item's own, and its share of the error in what it borrows.
    own_variance: Floats
    borrowed: Floats
    regression: Regression
    prior: ShiftPrior


def shift_design(quality: Floats, lateness: Floats, counts: Nums, tags: Tags) -> Design:
    """What a shift may have in common with others': quality, popularity, lateness, categories and words."""
    sure = quality * counts**2.0 / (counts**2.0 + _THIN**2)
    popularity = np.log1p(counts)
    popularity -= np.average(popularity, weights=counts)
    late = lateness / (2 * np.sqrt(np.average(lateness**2, weights=counts)) + 1e-9)
    return Design.of([sure, sure**2, popularity / 1.5, late], None, tags)


def pool(design: Design, evidence: Evidence, prior: ShiftPrior, start: Floats | None = None) -> Pooled:
    """Posterior means under `prior`, and the prior that they suggest next."""
    said = evidence.score / np.maximum(evidence.precision, np.float32(1e-6))
    weight = evidence.precision / (1 + evidence.precision * np.float32(prior.own))
    regression, trust = regress(design, said, weight, prior.groups, start), weight * np.float32(prior.own)
    centre = design.explain(regression.effects)
    apart = trust * (said - centre)
    own = max(float(next_variance(apart @ apart, trust.sum(), np.float32(prior.own))), _LEAST_VARIANCE)
    next_prior = ShiftPrior(own, regression.group_variances)
    shift, own_variance, borrowed = np.array([centre + apart, prior.own * (1 - trust), 1 - trust], np.float32)
    return Pooled(shift, own_variance, borrowed, regression, next_prior)


def calibrated(moments: Floats, counts: Nums) -> Floats:
    """`Expectations.within`'s moments by half, with weights that are 1 / the variance that its ratings really have."""
    enough = counts >= _ENOUGH_RATINGS
    squares = _partial_out(moments[enough].sum(axis=1), _NUISANCES)[:, RATING, RATING].sum(dtype=np.float64)
    freedom = (counts[enough] - len(_NUISANCES)).sum()
    return moments / np.float32((squares + _ENOUGH_RATINGS) / (freedom + _ENOUGH_RATINGS))


def within_people(moments: Floats, rise: float) -> Evidence:
    """From `Expectations.within`'s moments."""
    left = _partial_out(moments, _NUISANCES)
    return Evidence(left[:, LATE, RATING] * np.float32(rise), left[:, LATE, LATE].clip(0) * np.float32(rise**2))


def with_levels(moments: Floats, counts: Nums, tastes: Floats, shifts: Floats, class_num: int) -> Evidence:
    """From `Expectations.joint`'s moments, for one class, given the items' tastes and the other classes' shifts."""
    own, classes = FIRST_SHARE + class_num, shifts.shape[1]
    line = moments[:, own] - moments[:, ONE] * (moments[:, own, ONE] / (moments[:, ONE, ONE] + 1e-6))[:, None]
    others = np.einsum("ik,ik->i", line[:, USER_TASTES], tastes) - line[:, own] * shifts[:, class_num]
    others += np.einsum("ic,ic->i", line[:, FIRST_SHARE : FIRST_SHARE + classes], shifts)
    unsure = moments[:, POSITION_DEVIATION, POSITION_DEVIATION] * (1 - 1 / np.maximum(counts, 1)) / classes
    return Evidence(line[:, RATING] - others, (line[:, own].clip(0) + unsure).astype(np.float32))


@kernel
def _partial_out(moments: Floats, columns: Nums) -> Floats:
    """Each item's sums of products, once these columns are regressed out of all the others."""
    size = moments.shape[1]
    left, work = np.empty_like(moments), np.empty((size, size))
    for item in range(len(moments)):
        for j in range(size):
            for k in range(size):
                work[j, k] = moments[item, j, k]
        for column in columns:
            # Without the ridge, rounding would decide what a column that does not vary explains.
            pivot = work[column, column] + 1e-5 * moments[item, column, column] + 1e-6
            for j in range(size):
                share = (j != column) * work[j, column] / pivot
                for k in range(size):
                    work[j, k] -= share * work[column, k]
        for j in range(size):
            for k in range(size):
                left[item, j, k] = work[j, k]
    return left
