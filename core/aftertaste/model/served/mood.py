"""A user's mood: what their ratings share for a sitting, a week or a few years, and then lose.

The mood is a sum of eight Ornstein-Uhlenbeck processes, each fading on its own time scale. A Kalman
filter turns ratings that share a mood into independent ones, so that the ordinary solver gives the exact (generalised
least squares) answer in one pass. Variances are in units of the user's own noise.
"""

import numpy as np
from scipy.optimize import nnls

from aftertaste.model.kernels.arrays import Doubles, Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel, part, step
from aftertaste.model.kernels.simd import Width, lane, load, prefetch, store, total, with_lane, zeros
from aftertaste.values import DAY, HOUR, MINUTE, SECOND

SCALES = np.array([20 * SECOND, 3 * MINUTE, 30 * MINUTE, 6 * HOUR, 3 * DAY, 30 * DAY, 200 * DAY, 1500 * DAY])
MOODS = len(SCALES)
MOOD_WIDTH = (0,) * MOODS

# Gaps between ratings fall into bins, three to each doubling. The last bin is for ever.
GAPS = 100
FOREVER = GAPS - 1
FADE = np.exp(-(np.exp2(np.arange(GAPS) / 3) - 1)[:, None] * SECOND / SCALES).astype(np.float32)
# Denormal numbers are slow on many CPUs.
FADE[FADE < 1e-4] = FADE[FOREVER] = 0

_AHEAD = 8
_LAGS = 9


@step
def gap_bin(gap: int) -> int:
    return min(int(3 * np.log2(np.float32(1 + max(gap, 0) / SECOND)) + 0.5), FOREVER)


@part
def whiten(
    starts: Longs,
    item: Nums,
    target: Floats,
    gap: Levels,
    features: Floats,
    item_variance: Floats,
    variance: Floats,
    width: Width,
    narrow: Width,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """Take from each rating's features and target what the user's earlier ones predict, and scale to unit variance.

    Gives those rows and targets, the filter's gains and scales, and for each user the sums of their items' features
    and of the weighted posterior variances of those features.
    """
    size, users, columns = len(item), len(starts) - 1, len(width)
    rows, targets = np.empty((size, columns), np.float32), np.empty(size, np.float32)
    gains, scales = np.empty((size, MOODS), np.float32), np.empty(size, np.float32)
    sums, variance_sums = np.empty((users, columns), np.float32), np.empty((users, len(narrow)), np.float32)
    covariance, carried = np.zeros((MOODS, MOODS), np.float32), np.zeros((MOODS, columns), np.float32)
    none, level = zeros(MOOD_WIDTH), zeros(MOOD_WIDTH)
    for user in range(users):
        features_sum, variance_sum = zeros(width), zeros(narrow)
        for row in range(starts[user], starts[user + 1]):
            soon, here = item[np.uint64(min(row + _AHEAD, size - 1))], np.uint64(row)
            for element in range(0, columns, 16):
                prefetch(features, soon * columns + element)
            prefetch(item_variance, soon * len(narrow))
            # A user's first gap is FOREVER, which wipes what the last user left.
            kept, x = load(FADE, gap[here], MOOD_WIDTH), load(features, item[here], width)
            features_sum, shared = features_sum + x, none
            for c in range(MOODS):
                keep = FADE[np.uint8(gap[here]), c]
                line = load(covariance, c, MOOD_WIDTH) * kept * keep + with_lane(
                    none, c, variance[c] * (np.float32(1) - keep * keep)
                )
                store(covariance, c, line)
                store(carried, c, load(carried, c, width) * keep)
                shared, x = shared + line, x - load(carried, c, width)
            precision = np.float32(1) / (np.float32(1) + total(shared))
            gain, level = shared * precision, level * kept
            surprise = target[here] - total(level)
            level = level + gain * surprise
            store(gains, row, gain)
            for c in range(MOODS):
                store(covariance, c, load(covariance, c, MOOD_WIDTH) - shared * lane(gain, c))
                store(carried, c, load(carried, c, width) + x * gains[here, c])
            scales[here] = np.sqrt(precision)
            store(rows, row, x * scales[here])
            targets[here] = surprise * scales[here]
            variance_sum = variance_sum + load(item_variance, item[here], narrow) * precision
        store(sums, user, features_sum)
        store(variance_sums, user, variance_sum)
    return rows, targets, gains, scales, sums, variance_sums


@part
def smooth(
    starts: Longs,
    rows: Floats,
    targets: Floats,
    weights: Floats,
    gains: Floats,
    scales: Floats,
    gap: Levels,
    width: Width,
) -> tuple[Floats, Floats, Floats]:
    """Given each user's `weights`: each rating's noise, free of mood; each user's last mood and sum of squares."""
    users = len(starts) - 1
    noise, moods, squares = (
        np.empty(len(targets), np.float32),
        np.empty((users, MOODS), np.float32),
        np.empty(users, np.float32),
    )
    for user in range(users):
        mood, later, square = zeros(MOOD_WIDTH), zeros(MOOD_WIDTH), np.float32(0)
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            left = targets[here] - total(load(rows, row, width) * load(weights, user, width))
            mood = mood * load(FADE, gap[here], MOOD_WIDTH) + load(gains, row, MOOD_WIDTH) * (left / scales[here])
            noise[here], square = left * scales[here], square + left * left
        for row in range(starts[user + 1] - 1, starts[user] - 1, -1):
            here = np.uint64(row)
            noise[here] -= total(load(gains, row, MOOD_WIDTH) * later)
            later = (later + noise[here]) * load(FADE, gap[here], MOOD_WIDTH)
        store(moods, user, mood)
        squares[user] = square
    return noise, moods, squares


@kernel
def variogram(starts: Longs, time: Longs, residual: Floats, precision: Floats) -> Doubles:
    """By the gap between two of a user's ratings: how many pairs, and half their squared differences. [2, GAPS]

    Users with a `precision` of 0 are left out.
    """
    sums = np.zeros((2, GAPS))
    for user in range(len(starts) - 1):
        if precision[user] == 0:
            continue
        for row in range(starts[user] + 1, starts[user + 1]):
            for doubling in range(_LAGS):
                earlier = row - (1 << doubling)
                if earlier < starts[user]:
                    break
                # Distant pairs repeat each other's news.
                at, weight = gap_bin(time[row] - time[earlier]), 1 / (1 + doubling)
                sums[0, at] += weight
                sums[1, at] += weight * precision[user] * (residual[row] - residual[earlier]) ** 2 / 2
    return sums


def fit_mood(sums: Doubles) -> Floats:
    """The variance at each time scale, relative to the noise, that best matches a variogram."""
    pairs, halves = sums
    if pairs.sum() < 200 or halves.sum() <= 0:
        return np.zeros(MOODS, np.float32)
    root = np.sqrt(pairs)
    design = np.column_stack([np.ones(GAPS), 1 - FADE]) * root[:, None]
    # The penalty settles scales that the gaps cannot tell apart, such as all those under a day in day-only dates.
    penalty = np.sqrt(50 + pairs.sum() / 500) * np.eye(MOODS + 1)[1:]
    variances, _ = nnls(
        np.vstack([design, penalty]), np.concatenate([halves / np.maximum(root, 1e-9), np.zeros(MOODS)])
    )
    noise = max(variances[0], 0.1 * halves.sum() / pairs.sum())
    relative: Floats = (variances[1:] / noise).astype(np.float32)
    return relative
