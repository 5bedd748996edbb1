"""Forward-backward, the DP with sums in place of minima: the posterior of the level at each rating."""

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
def _through(transitions: Floats, matrix: int, states: int, posterior: Floats, row: int, width: Width) -> Lanes:
    result = zeros(width)
    for state in range(states):
        result = result + load(transitions, matrix * states + state, width) * posterior[np.uint64(row), state]
    return result


@part
def forward_backward(
    starts: Longs,
    error: Floats,
    precision: Floats,
    kind: Nums,
    initial: Floats,
    transitions: Floats,
    counts: Floats,
    width: Width,
) -> Floats:
    """Forward-backward: [rows, padded states] from `error` [rows, states] and each user's `precision`.

    `kind` picks the transition into each row. Unless `counts` [kinds, states, padded states] is empty, the expected
    transitions are added to it, each still to be multiplied by its entry of `transitions`.
    """
    size, states = error.shape
    posterior, prior = np.zeros((size, len(width)), np.float32), np.empty((size, len(width)), np.float32)
    for user in range(len(starts) - 1):
        start, stop = starts[user], starts[user + 1]
        for row in range(start, stop):
            for state in range(states):
                miss = error[np.uint64(row), state]
                posterior[np.uint64(row), state] = min(miss * miss * precision[user], np.float32(60))
        scale = np.float32(1)
        for row in range(start, stop):
            emission = (zeros(width) + FREEDOM) / (load(posterior, row, width) + FREEDOM)
            for _ in range(4):
                emission = emission * emission
            before = (
                load(initial, 0, width)
                if row == start
                else _through(transitions, 2 * kind[np.uint64(row)], states, posterior, row - 1, width)
            )
            before = before + _FLOOR / scale
            store(prior, row, (zeros(width) + 1) / before)
            after = before * (emission * scale)
            store(posterior, row, after)
            # Any scale will do, so each row takes the last one's, which is known sooner than its own.
            scale = np.float32(1) / total(after)
        if stop > start:
            store(posterior, stop - 1, load(posterior, stop - 1, width) * scale)
        for row in range(stop - 1, start, -1):
            ratio, transition = load(posterior, row, width) * load(prior, row, width), kind[np.uint64(row)]
            store(prior, row, ratio)
            if len(counts):
                for state in range(states):
                    at = transition * states + state
                    store(counts, at, load(counts, at, width) + ratio * posterior[np.uint64(row - 1), state])
            after = load(posterior, row - 1, width) * (
                _through(transitions, 2 * transition + 1, states, prior, row, width) + _FLOOR
            )
            store(posterior, row - 1, after / total(after))
    return posterior


@part
def summarise_posterior(
    starts: Longs, posterior: Floats, error: Floats, tied: Nums, tie: int, levels: int
) -> tuple[Levels, Floats, Floats, Levels, Floats]:
    """Each row's median level (from 0), mean level and expected error; each user's class, and their confidence.

    The confidence is the posterior of the last row's median level. Rows whose `tied` equals `tie` share a time.
    """
    size, states = error.shape
    users = len(starts) - 1
    path, mean, residual = np.empty(size, np.int8), np.empty(size, np.float32), np.empty(size, np.float32)
    class_num, confidence = np.zeros(users, np.int8), np.zeros(users, np.float32)
    for user in range(users):
        level = 0
        for row in range(starts[user], starts[user + 1]):
            here, below, median = np.uint64(row), np.float32(0), 0
            centre, left = np.float32(0), np.float32(0)
            for e in range(levels):
                for state in range(e, states, levels):
                    chance = posterior[here, state]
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
            for lowest in range(0, states, levels):
                share = np.float32(0)
                for e in range(levels):
                    share += posterior[last, lowest + e]
                if share > most:
                    most, class_num[user] = share, lowest // levels
                confidence[user] = min(confidence[user] + posterior[last, lowest + level], 1)
    return path, mean, residual, class_num, confidence
