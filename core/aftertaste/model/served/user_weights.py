"""The first step in reading users: whatever does not depend on their level, by one solve with the mood filtered out.

Each shift is a feature here, with a weight of its own, so that a user's typical level is not mistaken for taste.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Longs
from aftertaste.model.kernels.jit import part, step
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import load, store, total, with_lane
from aftertaste.model.kernels.solver import accumulate, solve
from aftertaste.model.served.mood import smooth, whiten
from aftertaste.model.served.parameters import BASE, GENEROSITY, OWN, QUALITY, RIDGE, SHARES, SHIFTS, Tables
from aftertaste.model.served.time_features import Steps

# `Standing.users`: a user's weights, their posterior variances and prior mean, and their items' average features.
WEIGHTS, VARIANCES, PRIOR, CHOSEN = range(4)
# `Standing.noise`: sums of squares before the user's weights, after them and after the mood too; and the user's noise
# variance over everyone's.
RAW, FITTED, CALM, LOUDNESS = range(4)


class Standing(NamedTuple):
    # [4, users, wide] and [4, users]
    users: Floats
    noise: Floats
    # Eq. 2's rows [users, 1, narrow], and the mood at the last rating.
    rows: Floats
    mood: Floats
    # For each rating: what is left for eq. 2 to explain, and the mood that was taken out.
    target: Floats
    swing: Floats


@part
def find_standing(tables: Tables, starts: Longs, rating: Floats, steps: Steps) -> Standing:
    size, count, wide = len(rating), len(starts) - 1, len(tables.wide)
    target, position, order = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.int32)
    for row in range(size):
        calendar = tables.by_period[np.uint8(steps.period[row])] + tables.by_age[np.uint8(steps.age[row])]
        target[row] = (rating[row] - tables.centre) / tables.spread - calendar
        position[row], order[row] = tables.expected[np.uint32(steps.before[row])], row
    rows, targets, gains, scales, sums, doubts = whiten(
        starts,
        steps.slot,
        target,
        position,
        tables.lanes[SHARES],
        steps.gap,
        tables.features,
        tables.doubt,
        tables.mood,
        tables.wide,
        tables.narrow,
    )
    equations = accumulate(
        starts,
        order,
        np.zeros(size, np.int8),
        targets,
        np.zeros(1, np.float32),
        rows.reshape(size, 1, wide),
        tables.wide,
    )
    users, noise, precision = (
        np.empty((4, count, wide), np.float32),
        np.empty((4, count), np.float32),
        np.empty(count, np.float32),
    )
    for user in range(count):
        square, rated = np.float32(0), starts[user + 1] - starts[user]
        for row in range(starts[user], starts[user + 1]):
            square += (targets[np.uint64(row)] - rows[np.uint64(row), ITEM_BIAS]) ** 2
        noise[RAW, user] = square
        precision[user] = 1 / (_shrunk(noise[RAW, user] / tables.raw_noise, rated, tables.firmness) * tables.noise)
        for j in range(len(tables.narrow)):
            equations[user, 0, j, j] += doubts[user, j]
        # The first feature is always 1, so its lane is free to say how much the user has rated.
        chosen = with_lane(load(sums, user, tables.wide) / (rated + 3), USER_BIAS, np.log(rated + 1) / 3 - 1)
        store(users, CHOSEN * count + user, chosen)
        store(users, PRIOR * count + user, load(tables.lanes, BASE, tables.wide))
        users[PRIOR, user, USER_BIAS] += total(load(tables.lanes, GENEROSITY, tables.wide) * chosen)
    ridge = tables.lanes[RIDGE]
    solve(
        equations,
        precision,
        users[PRIOR],
        ridge,
        ridge,
        users[WEIGHTS].reshape(count, 1, wide),
        users[VARIANCES],
        tables.wide,
    )
    calm, mood, squares = smooth(starts, rows, targets, users[WEIGHTS], gains, scales, steps.gap, tables.wide)
    user_rows, swing = np.empty((count, 1, len(tables.narrow)), np.float32), np.empty(size, np.float32)
    for user in range(count):
        for j in range(len(tables.narrow)):
            user_rows[user, 0, j] = users[WEIGHTS, user, j] * tables.lanes[OWN, j] + tables.lanes[QUALITY, j]
        weights, shares, square = load(users, user, tables.wide), load(tables.lanes, SHARES, tables.wide), np.float32(0)
        eq2 = weights * (load(tables.lanes, OWN, tables.wide) + load(tables.lanes, SHIFTS, tables.wide)) + load(
            tables.lanes, QUALITY, tables.wide
        )
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            x, presumed = load(tables.features, steps.slot[here], tables.wide), shares * position[here]
            swing[here] = target[here] - total(x * (weights + presumed)) - calm[here]
            target[here], square = total(x * (eq2 + presumed)) + calm[here], square + calm[here] ** 2
        noise[FITTED, user], noise[CALM, user] = squares[user], square
        noise[LOUDNESS, user] = _shrunk(
            squares[user] / tables.fitted_noise, starts[user + 1] - starts[user], tables.firmness
        )
    return Standing(users, noise, user_rows, mood, target, swing)


@step
def _shrunk(squares: float, count: int, firmness: float) -> float:
    return (squares + firmness) / (count + firmness)
