"""One pass over the users with the level model, and what it leaves for each item: weighted sums of products."""

import operator
from dataclasses import dataclass, fields
from functools import reduce

import numpy as np

from aftertaste.model.data.ratings import local, taken
from aftertaste.model.kernels.arrays import Doubles, Floats, Longs, Nums
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, kernel, spread
from aftertaste.model.kernels.simd import padded, width_of
from aftertaste.model.kernels.solver import accumulate
from aftertaste.model.served.infer_levels import LevelPosterior, infer_levels
from aftertaste.model.served.level_model import (
    BANDS,
    FEATURES,
    FIRST_TASTE,
    QUALITY,
    QUALITY_VARIANCE,
    RATED,
    SHIFT,
    LevelModel,
    band_of,
    share_of_shift,
)
from aftertaste.model.training.levels.histories import HALVES, Histories, Places

# A rating's record is the root of its weight times these. The rating is less its user's bias.
ONE, RATING = range(2)
# For change within people: its `Places`, and its position.
TIME, ACTIVITY, LATE, POSITION = range(2, 6)
# For the fit to levels: posterior standard deviations, the user's tastes, and the share of each class's shift.
POSITION_DEVIATION, TASTE_DEVIATION, FIRST_USER_TASTE = range(2, 5)
USER_TASTES = slice(FIRST_USER_TASTE, FIRST_USER_TASTE + FEATURES - FIRST_TASTE)
FIRST_SHARE = USER_TASTES.stop


@dataclass(frozen=True)
class Sums:
    """Over all users."""

    # [2, BANDS]: ratings, and their expected squared residuals.
    noise: Doubles
    # [2, COLUMNS]: the lasting weights' squares, and the degrees of freedom that they took.
    lasting: Doubles
    first_states: Doubles
    climbs: Doubles
    # [3, levels]: ratings; and weighted sums of shift squared, and of shift times what it has to explain.
    by_level: Doubles
    # Of lateness in a history times the level (over the span of the levels), and times itself; the position's variance.
    rise: float
    run: float
    position_variance: float

    def __add__(self, other: Sums) -> Sums:
        return Sums(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


@dataclass(frozen=True)
class Expectations:
    histories: Histories
    # For each row: a record of either kind, which is zero if it has no rating, and its position. `joint` is empty
    # unless it was asked for.
    within: Floats
    joint: Floats
    position: Floats
    sums: Sums

    @property
    def rise(self) -> float:
        """How far levels rise, as a share of their span, as the logarithm of a person's ratings grows by 1."""
        return max(self.sums.rise / (self.sums.run + 1e-9), 0.01)

    def moments(self, records: Floats) -> Floats:
        """[items + 1, halves, columns, columns]"""
        t, half, offset = self.histories.timelines, self.histories.places.half, np.zeros(HALVES, np.float32)
        moments = np.zeros((t.items + 1, HALVES, records.shape[1], records.shape[1]), np.float32)

        def job(first: int, last: int) -> None:
            starts, among = local(t.by_item[0], first, last)
            rows = t.by_item[1][among]
            target = np.zeros(len(rows), np.float32)
            equations = accumulate(starts, rows, taken(half, rows), target, offset, records[:, None], width_of(records))
            moments[first:last] = equations[:, :, :-1]

        spread(job, t.by_item[0], self.histories.threads, ROWS_AT_ONCE)
        return moments


def e_step(histories: Histories, model: LevelModel, with_joint: bool = False) -> Expectations:
    t, (classes, levels) = histories.timelines, model.prior.start.shape
    within = np.zeros((len(t), padded(POSITION + 1)), np.float32)
    joint = np.zeros((len(t) * with_joint, padded(FIRST_SHARE + classes)), np.float32)
    position = np.empty(len(t), np.float32)

    def job(first: int, last: int) -> Sums:
        starts, rows = local(t.starts, first, last)
        item, rating, places = t.item[rows], t.rating[rows], Places._make(each[rows] for each in histories.places)
        found = infer_levels(model, starts, item, rating, t.time[rows], model.width)
        noise, by_level, variance = _write_records(
            model, starts, item, rating, places, found, within[rows], joint[rows]
        )
        position[rows], active = found.position, np.diff(starts) > 0
        means, variances = found.lasting[active].transpose(1, 0, 2)
        freedom = (1 - variances / np.maximum(model.lasting_variance, 1e-12)).sum(axis=0)
        return Sums(
            noise=noise,
            lasting=np.array([1 / found.noise_ratio[active] @ means**2, freedom], np.float64),
            first_states=found.states[starts[:-1][active]].sum(axis=0, dtype=np.float64),
            climbs=found.climbs.astype(np.float64),
            by_level=by_level,
            rise=float(places.late @ found.path) / max(levels - 1, 1),
            run=float(places.late @ places.late),
            position_variance=variance,
        )

    sums = reduce(operator.add, spread(job, t.starts, histories.threads, ROWS_AT_ONCE))
    return Expectations(histories, within, joint, position, sums)


@kernel
def _write_records(
    model: LevelModel,
    starts: Longs,
    item: Nums,
    rating: Floats,
    places: Places,
    found: LevelPosterior,
    within: Floats,
    joint: Floats,
) -> tuple[Doubles, Doubles, float]:
    (classes, levels), positions = model.prior.start.shape, model.prior.position
    noise, by_level, all_variance = np.zeros((2, BANDS)), np.zeros((3, levels)), np.float64(0)
    for user in range(len(starts) - 1):
        means, variances, own = found.lasting[user, 0], found.lasting[user, 1], found.class_num[user]
        unsure_of_taste = np.sqrt(variances[FIRST_TASTE:].sum() / (model.lasting_variance[FIRST_TASTE:].sum() + 1e-12))
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            slot, position, band = np.uint32(item[here]), found.position[here], band_of(places.before[here] + 1)
            if np.isnan(rating[here]):
                continue
            x, shift = model.items[slot], model.shifts[slot, own]
            weight = 1 / (model.noise[band] * found.noise_ratio[user])
            # Taking out the other lasting weights too would leave a pattern that looks like change.
            plain = (rating[here] - model.centre) / model.spread - means[RATED]
            left, unsure = plain - x[QUALITY] - model.generosity * position, variances[RATED] + x[QUALITY_VARIANCE]
            for j in range(QUALITY, FEATURES):
                left, unsure = left - means[j] * x[j], unsure + variances[j] * x[j] ** 2
            left -= (x[SHIFT] - shift) * positions[0]
            variance = np.float32(0)
            for e in range(levels):
                chance = found.states[here, e]
                for other in range(1, classes):
                    chance += found.states[here, other * levels + e]
                variance += chance * (positions[e] - position) ** 2
                by_level[0, e] += chance
                by_level[1, e] += chance * weight * shift * shift
                by_level[2, e] += chance * weight * shift * left
            noise[0, band] += 1
            noise[1, band] += (left - shift * position) ** 2 + unsure + variance * shift**2
            all_variance += variance

            root = np.sqrt(weight)
            within[here, ONE], within[here, RATING], within[here, POSITION] = root, root * plain, root * position
            within[here, TIME], within[here, LATE] = root * places.time[here], root * places.late[here]
            within[here, ACTIVITY] = root * places.activity[here]
            if len(joint):
                joint[here, ONE], joint[here, RATING] = root, root * (plain - means[QUALITY] * x[QUALITY])
                joint[here, POSITION_DEVIATION] = root * np.sqrt(variance)
                joint[here, TASTE_DEVIATION] = root * unsure_of_taste
                for j in range(FIRST_TASTE, FEATURES):
                    joint[here, FIRST_USER_TASTE + j - FIRST_TASTE] = root * means[j]
                for other in range(classes):
                    share = share_of_shift(position, positions[0], other == own, classes)
                    joint[here, FIRST_SHARE + other] = root * share
    return noise, by_level, float(all_variance)
