"""The dynamic program over a history: forward-backward, with a Kalman filter of the lasting weights in each state.

The weights' covariance is the same on every path, so a state carries only their mean, which is blended with that of the
level below as people step up. Going forward, no rating looks ahead. So the level that someone had reached, which is the
highest that they were ever `SURE` to be at or above, cannot be lowered by a later rating.

Ratings with the same time share a level (eq. 1): all their steps come first, and then all that they tell.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel, part, step
from aftertaste.model.kernels.simd import (
    Lanes,
    Width,
    from_above,
    from_below,
    lane,
    least,
    load,
    prefetch,
    store,
    total,
    with_lane,
    zeros,
)
from aftertaste.model.served.level_model import (
    BANDS,
    COLUMNS,
    FEATURES,
    LATENESS,
    QUALITY,
    QUALITY_VARIANCE,
    RATED,
    LevelModel,
    LevelPrior,
    band_of,
    share_of_shift,
)
from aftertaste.model.served.time_features import slot_of

# A level is never taken back, so it is given on more than even odds.
SURE = 0.8
# A user's noise is shrunk towards everyone's as if by this many ratings.
_NOISE_PRIOR_RATINGS = 8
# Keeps a level that has been ruled out from underflowing.
_FLOOR = np.float32(1e-15)
_ROW = (0,) * COLUMNS
# The rows of `_by_state`. The hazard in each band follows them, and then the share of each class's shift.
_START, _POSITION, _LEVEL, _IS_STATE, _HAZARD = range(5)
_SHARES = _HAZARD + BANDS


class LevelPosterior(NamedTuple):
    """Levels count from 0."""

    # For each rating: the probability of each state [rows, padded states], the level, and two posterior means.
    states: Floats
    path: Levels
    mean_level: Floats
    position: Floats
    # For each user: their likeliest class, and the probability that their last level is exactly right.
    class_num: Levels
    confidence: Floats
    # The mean and variance of their lasting weights [users, 2, COLUMNS], and their noise over everyone's.
    lasting: Floats
    noise_ratio: Floats
    # [2, BANDS, padded states]: the expected number of steps up from each state, and of chances to take one.
    climbs: Floats


@kernel
def infer_levels(
    model: LevelModel, starts: Longs, item: Nums, rating: Floats, time: Longs, width: Width
) -> LevelPosterior:
    """Rows start at 0. `width` is that of the padded states."""
    size, users = len(item), len(starts) - 1
    found = LevelPosterior(
        states=np.empty((size, len(width)), np.float32),
        path=np.empty(size, np.int8),
        mean_level=np.empty(size, np.float32),
        position=np.empty(size, np.float32),
        class_num=np.zeros(users, np.int8),
        confidence=np.zeros(users, np.float32),
        lasting=np.zeros((users, 2, COLUMNS), np.float32),
        noise_ratio=np.ones(users, np.float32),
        climbs=np.zeros((2, BANDS, len(width)), np.float32),
    )
    by_state, arrivals = _by_state(model.prior, len(width)), np.empty((size, len(width)), np.float32)
    _forward(model, by_state, starts, item, rating, time, arrivals, found, width)
    _backward(model.prior, by_state, starts, time, arrivals, found, width)
    return found


@part
def _by_state(prior: LevelPrior, padded_states: int) -> Floats:
    classes, levels = prior.start.shape
    table = np.zeros((_SHARES + classes, padded_states), np.float32)
    for state in range(classes * levels):
        own, e = state // levels, state % levels
        table[_START, state], table[_POSITION, state] = prior.start[own, e], prior.position[e]
        table[_LEVEL, state], table[_IS_STATE, state] = e, 1
        for band in range(BANDS * (e < levels - 1)):
            table[_HAZARD + band, state] = prior.hazard[band, e]
        for other in range(classes):
            table[_SHARES + other, state] = share_of_shift(prior.position[e], prior.position[0], own == other, classes)
    return table


@part
def _forward(
    model: LevelModel,
    by_state: Floats,
    starts: Longs,
    item: Nums,
    rating: Floats,
    time: Longs,
    arrivals: Floats,
    found: LevelPosterior,
    width: Width,
) -> None:
    """Fills in the level reached by each row, each user's last row, and the share of each state that is new."""
    choices, items, none = model.choices, model.items, zeros(width)
    classes, levels = model.prior.start.shape
    is_state, position = load(by_state, _IS_STATE, width), load(by_state, _POSITION, width)
    expected_lateness, beyond = position * choices.slope + choices.centre, (is_state - 1) * -1e30
    # The lasting weights' mean in each state, ending with that of choices, and their covariance.
    means, covariance = np.empty((FEATURES + 1, len(width)), np.float32), np.empty((FEATURES, COLUMNS), np.float32)
    for user in range(len(starts) - 1):
        first, stop = starts[user], starts[user + 1]
        for j in range(FEATURES):
            store(means, j, none)
            store(covariance, j, with_lane(zeros(_ROW), j, model.lasting_variance[j]))
        store(means, FEATURES, none)
        chance, choice_variance = load(by_state, _START, width), np.float32(choices.lasting_variance)
        squares = told = np.float32(_NOISE_PRIOR_RATINGS)
        reached, start = 0, first
        while start < stop:
            end = start + 1
            while end < stop and time[np.uint64(end)] == time[np.uint64(start)]:
                end += 1
            for row in range(max(start, first + 1), end):
                climbing = chance * load(by_state, _HAZARD + band_of(row - first), width)
                chance = chance - climbing + from_below(climbing) + is_state * _FLOOR
                arrived = from_below(climbing) / (chance + _FLOOR)
                store(arrivals, row, arrived)
                for j in range(FEATURES + 1):
                    mean = load(means, j, width)
                    store(means, j, mean + (from_below(mean) - mean) * arrived)

            # Growing kinder or harsher towards everything is allowed for, but is no evidence.
            usual = np.float32(model.generosity) * total(chance * position)
            noise, rating_cost, choice_cost = model.noise[band_of(end - first)], none, none
            for row in range(start, end):
                prefetch(items, slot_of(item[min(row + 8, len(item) - 1)], len(items) - 1) * COLUMNS)
                slot = np.uint64(slot_of(item[np.uint64(row)], len(items) - 1))
                if items[slot, RATED] == 0:
                    continue
                miss = none + items[slot, LATENESS] - expected_lateness - load(means, FEATURES, width)
                precision = np.float32(1) / (np.float32(choices.noise) + choice_variance)
                store(means, FEATURES, load(means, FEATURES, width) + miss * (choice_variance * precision))
                choice_cost = choice_cost + miss * miss * precision
                choice_variance -= choice_variance * choice_variance * precision

                if np.isnan(rating[np.uint64(row)]):
                    continue
                standard = (rating[np.uint64(row)] - np.float32(model.centre)) / np.float32(model.spread)
                miss, pull = none + (standard - usual - items[slot, QUALITY]), zeros(_ROW)
                for other in range(classes):
                    miss = miss - load(by_state, _SHARES + other, width) * model.shifts[slot, other]
                for j in range(FEATURES):
                    miss = miss - load(means, j, width) * items[slot, j]
                    pull = pull + load(covariance, j, _ROW) * items[slot, j]
                variance = noise + items[slot, QUALITY_VARIANCE] + total(pull * load(items, slot, _ROW))
                gain = pull * (np.float32(1) / variance)
                for j in range(FEATURES):
                    store(means, j, load(means, j, width) + miss * lane(gain, j))
                    store(covariance, j, load(covariance, j, _ROW) - pull * lane(gain, j))
                rating_cost, told = rating_cost + miss * miss * (np.float32(1) / variance), told + np.float32(1)

            # The user's noise is judged on these ratings too, so that one wild rating cannot decide a level.
            cost = rating_cost * (told / (squares + least(rating_cost + beyond))) + choice_cost + beyond
            chance = chance * _likelihood(cost - least(cost), width)
            chance = chance * (np.float32(1) / total(chance))
            squares += total(chance * rating_cost)
            store(found.states, end - 1, chance)
            reached = _raised(reached, found.states, end - 1, classes, levels, SURE)
            for row in range(start, end):
                found.path[np.uint64(row)] = reached
            start = end
        found.noise_ratio[user] = squares / told
        for j in range(FEATURES):
            found.lasting[user, 0, j] = total(load(means, j, width) * chance)
            found.lasting[user, 1, j] = covariance[j, j]


@part
def _backward(
    prior: LevelPrior,
    by_state: Floats,
    starts: Longs,
    time: Longs,
    arrivals: Floats,
    found: LevelPosterior,
    width: Width,
) -> None:
    """The path is the median with hindsight, but ends at the level reached. If hindsight doubts that level, it counts
    from when it was given.
    """
    classes, levels = prior.start.shape
    for user in range(len(starts) - 1):
        first, last = starts[user], starts[user + 1] - 1
        if last < first:
            continue
        level, most = found.path[last], np.float32(0)
        for own in range(classes):
            share = found.states[last, own * levels : (own + 1) * levels].sum()
            if share > most:
                most, found.class_num[user] = share, own
            found.confidence[user] = min(found.confidence[user] + found.states[last, own * levels + level], 1)
        doubted = level if _raised(0, found.states, last, classes, levels, 0.5) < level else 0
        chance = shared = load(found.states, last, width)
        for row in range(last, first - 1, -1):
            here = np.uint64(row)
            if row < last and time[here] != time[np.uint64(row + 1)]:
                shared = chance
            store(found.states, row, shared)
            level = min(
                level, _raised(doubted * (found.path[here] == doubted), found.states, row, classes, levels, 0.5)
            )
            found.path[here] = level
            found.mean_level[here] = total(shared * load(by_state, _LEVEL, width))
            found.position[here] = total(shared * load(by_state, _POSITION, width))
            if row > first:
                arrived, band = chance * load(arrivals, row, width), band_of(row - first)
                chance = chance - arrived + from_above(arrived)
                store(found.climbs, band, load(found.climbs, band, width) + from_above(arrived))
                store(found.climbs, BANDS + band, load(found.climbs, BANDS + band, width) + chance)


@step
def _likelihood(cost: Lanes, width: Width) -> Lanes:
    """Nearly exp(-cost / 2), in five squarings."""
    likelihood = (zeros(width) + 64) / (cost + 64)
    for _ in range(5):
        likelihood = likelihood * likelihood
    # Denormal numbers are slow on many CPUs.
    return likelihood + _FLOOR


@step
def _raised(level: int, states: Floats, row: int, classes: int, levels: int, sure: float) -> int:
    """The highest level that the user is at or above with this probability, or `level` if that is higher."""
    above = np.float32(0)
    for e in range(levels - 1, level, -1):
        for own in range(classes):
            above += states[np.uint64(row), np.uint64(own * levels + e)]
        if above >= sure:
            return e
    return level
