"""Whatever of a user does not change with their level, by one solve with the mood filtered out.

Each shift is a feature here too, so that a lasting liking for what shifts is the user's own.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Levels, Longs
from aftertaste.model.kernels.jit import part, step
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import load, store, total, with_lane
from aftertaste.model.kernels.solver import accumulate, solve
from aftertaste.model.served.level_model import share_of_shift
from aftertaste.model.served.mood import smooth, whiten
from aftertaste.model.served.parameters import Tables
from aftertaste.model.served.time_features import TimeFeatures

# `UserPosterior.users`: the weights, their posterior variances and prior mean, and the rated items' average features.
WEIGHTS, VARIANCES, PRIOR, CHOSEN = range(4)
# `UserPosterior.noise`: sums of squares before the user's weights, after them, after the mood too, and as expected
# given the items' posterior; and the user's noise variance over everyone's.
RAW, FITTED, WITHOUT_MOOD, EXPECTED, NOISE_RATIO = range(5)


class UserPosterior(NamedTuple):
    # [4, users, wide] and [4, users]
    users: Floats
    noise: Floats
    # Eq. 2's rows [users, 1, narrow], and the mood at the last rating.
    rows: Floats
    mood: Floats
    # For each rating: its residual, and the mood that was taken out of that.
    residual: Floats
    mood_effect: Floats


@part
def infer_weights(
    tables: Tables, starts: Longs, rating: Floats, timing: TimeFeatures, position: Floats, class_num: Levels
) -> UserPosterior:
    # Taken out once: reaching into a nested tuple within a loop would count references to all of its arrays.
    features, by_period, by_age = tables.items.features, tables.calendar.period, tables.calendar.age
    base, bias_slopes, lowest = tables.user_prior.base, tables.user_prior.bias_slopes, tables.position[0]
    eq2_user, quality, classes = (
        tables.masks.eq2_user,
        tables.masks.quality,
        len(tables.items.alpha) // len(tables.position),
    )
    raw_noise, fitted_noise, noise_variance, mood_variance, prior_ratings = tables.noise
    wide, narrow = tables.widths.wide, tables.widths.narrow
    size, count, columns = len(rating), len(starts) - 1, len(wide)
    target, order = np.empty(size, np.float32), np.empty(size, np.int32)
    for user in range(count):
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            given = by_period[np.uint8(timing.period[here])] + by_age[np.uint8(timing.age[here])]
            for other in range(classes):
                shift = features[np.uint32(timing.slot[here]), np.uint64(tables.first_shift + other)]
                given += shift * share_of_shift(position[here], lowest, other == class_num[user], classes)
            target[here], order[here] = (rating[here] - tables.centre) / tables.spread - given, row
    rows, targets, gains, scales, sums, variance_sums = whiten(
        starts,
        timing.slot,
        target,
        timing.gap,
        features,
        tables.items.variance,
        mood_variance,
        wide,
        narrow,
    )
    equations = accumulate(
        starts,
        order,
        np.zeros(size, np.int8),
        targets,
        np.zeros(1, np.float32),
        rows.reshape(size, 1, columns),
        wide,
    )
    users, noise, precision = (
        np.empty((4, count, columns), np.float32),
        np.empty((5, count), np.float32),
        np.empty(count, np.float32),
    )
    ridge = np.float32(1) / tables.user_prior.variance
    for user in range(count):
        rated = starts[user + 1] - starts[user]
        for j in range(len(narrow)):
            equations[user, 0, j, j] += variance_sums[user, j]
        # The first feature is always 1, so its column is free to say how much the user has rated.
        chosen = with_lane(load(sums, user, wide) / (rated + 3), USER_BIAS, np.log(rated + 1) / 3 - 1)
        store(users, CHOSEN * count + user, chosen)
        store(users, PRIOR * count + user, load(base, 0, wide))
        users[PRIOR, user, USER_BIAS] += total(load(bias_slopes, 0, wide) * chosen)
        # How noisy they are is first judged with a bias alone, or being generous would pass for being erratic.
        square = score = np.float32(0)
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            miss = targets[here] - rows[here, ITEM_BIAS] - rows[here, USER_BIAS] * users[PRIOR, user, USER_BIAS]
            square, score = square + miss * miss, score + miss * rows[here, USER_BIAS]
        square -= score * score / (equations[user, 0, USER_BIAS, USER_BIAS] + noise_variance * ridge[USER_BIAS])
        # A thin item has bent towards each of its ratings, which would make its raters look steadier than they are.
        noise[RAW, user] = square + variance_sums[user, ITEM_BIAS]
        precision[user] = 1 / (_shrunk(noise[RAW, user] / raw_noise, rated, prior_ratings) * noise_variance)
    solve(
        equations,
        precision,
        users[PRIOR],
        ridge,
        ridge,
        users[WEIGHTS].reshape(count, 1, columns),
        users[VARIANCES],
        wide,
    )
    residual, mood, squares = smooth(starts, rows, targets, users[WEIGHTS], gains, scales, timing.gap, wide)
    user_rows, mood_effect = np.empty((count, 1, len(narrow)), np.float32), np.empty(size, np.float32)
    for user in range(count):
        for j in range(len(narrow)):
            user_rows[user, 0, j] = users[WEIGHTS, user, j] * eq2_user[j] + quality[j]
        weights, square = load(users, user, wide), np.float32(0)
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            square += residual[here] ** 2
            mood_effect[here] = target[here] - total(load(features, timing.slot[here], wide) * weights) - residual[here]
        noise[FITTED, user], noise[WITHOUT_MOOD, user] = squares[user], square
        # So do the user's own weights, most of all on a short history.
        apart = weights - load(users, PRIOR * count + user, wide)
        squares[user] += variance_sums[user, ITEM_BIAS] + total(apart * apart * load(ridge, 0, wide)) / precision[user]
        noise[EXPECTED, user] = squares[user]
        noise[NOISE_RATIO, user] = _shrunk(squares[user] / fitted_noise, starts[user + 1] - starts[user], prior_ratings)
    return UserPosterior(
        users=users, noise=noise, rows=user_rows, mood=mood, residual=residual, mood_effect=mood_effect
    )


@step
def _shrunk(squares: float, count: int, prior_ratings: float) -> float:
    return (squares + prior_ratings) / (count + prior_ratings)
