"""The DP with sums in place of minima: the chance of each level at each rating, over all non-decreasing paths."""

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import part, step
from aftertaste.model.kernels.simd import Lanes, Width, load, store, total, zeros

# Keeps a level that has been ruled out from underflowing.
_FLOOR = np.float32(1e-15)
# Errors have Student's t distribution with this many degrees of freedom: nearly normal, but one wild rating cannot
# decide a level, and its density is four squarings where the normal's is an exponential.
FREEDOM = 31


@step
def _through(moves: Floats, matrix: int, states: int, chances: Floats, row: int, width: Width) -> Lanes:
    result = zeros(width)
    for state in range(states):
        result = result + load(moves, matrix * states + state, width) * chances[np.uint64(row), state]
    return result


@part
def level_chances(
    starts: Longs,
    error: Floats,
    precision: Floats,
    kind: Nums,
    first: Floats,
    moves: Floats,
    counts: Floats,
    width: Width,
) -> Floats:
    """Forward-backward: [rows, padded states] from `error` [rows, states] and each user's `precision`.

    `kind` picks the move into each row. Unless `counts` [kinds, states, padded states] is empty, the expected moves
    are added to it, each still to be multiplied by its entry of `moves`.
    """
    size, states = error.shape
    chances, prior = np.zeros((size, len(width)), np.float32), np.empty((size, len(width)), np.float32)
    for user in range(len(starts) - 1):
        start, stop = starts[user], starts[user + 1]
        for row in range(start, stop):
            for state in range(states):
                miss = error[np.uint64(row), state]
                chances[np.uint64(row), state] = min(miss * miss * precision[user], np.float32(60))
        scale = np.float32(1)
        for row in range(start, stop):
            fit = (zeros(width) + FREEDOM) / (load(chances, row, width) + FREEDOM)
            for _ in range(4):
                fit = fit * fit
            before = (
                load(first, 0, width)
                if row == start
                else _through(moves, 2 * kind[np.uint64(row)], states, chances, row - 1, width)
            )
            before = before + _FLOOR / scale
            store(prior, row, (zeros(width) + 1) / before)
            after = before * (fit * scale)
            store(chances, row, after)
            # Any scale will do, so each row takes the last one's, which is known sooner than its own.
            scale = np.float32(1) / total(after)
        if stop > start:
            store(chances, stop - 1, load(chances, stop - 1, width) * scale)
        for row in range(stop - 1, start, -1):
            ratio, move = load(chances, row, width) * load(prior, row, width), kind[np.uint64(row)]
            store(prior, row, ratio)
            if len(counts):
                for state in range(states):
                    at = move * states + state
                    store(counts, at, load(counts, at, width) + ratio * chances[np.uint64(row - 1), state])
            after = load(chances, row - 1, width) * (_through(moves, 2 * move + 1, states, prior, row, width) + _FLOOR)
            store(chances, row - 1, after / total(after))
    return chances


@part
def read_levels(
    starts: Longs, chances: Floats, error: Floats, tied: Nums, tie: int, levels: int
) -> tuple[Levels, Floats, Floats, Levels, Floats]:
    """Each row's median level (from 0), mean level and expected error; each user's class, and their confidence.

    The confidence is the chance that the last row's median is its level. Rows whose `tied` equals `tie` share a time.
    """
    size, states = error.shape
    users = len(starts) - 1
    path, mean, residual = np.empty(size, np.int8), np.empty(size, np.float32), np.empty(size, np.float32)
    ladder, confidence = np.zeros(users, np.int8), np.zeros(users, np.float32)
    for user in range(users):
        level = 0
        for row in range(starts[user], starts[user + 1]):
            here, below, median = np.uint64(row), np.float32(0), 0
            centre, left = np.float32(0), np.float32(0)
            for e in range(levels):
                for state in range(e, states, levels):
                    chance = chances[here, state]
                    below, centre, left = (
                        below + chance,
                        centre + chance * np.float32(e),
                        left + chance * error[here, state],
                    )
                median += int(below < 0.5)
            # Medians never fall and are equal in a tie; this keeps rounding from saying otherwise.
            level = level if tied[here] == tie else max(level, min(median, levels - 1))
            path[here], mean[here], residual[here] = level, centre, left
        if starts[user + 1] > starts[user]:
            last, most = starts[user + 1] - 1, np.float32(0)
            for rung in range(0, states, levels):
                share = np.float32(0)
                for e in range(levels):
                    share += chances[last, rung + e]
                if share > most:
                    most, ladder[user] = share, rung // levels
                confidence[user] = min(confidence[user] + chances[last, rung + level], 1)
    return path, mean, residual, ladder, confidence
