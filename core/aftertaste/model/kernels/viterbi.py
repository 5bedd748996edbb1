"""The dynamic program over levels: it knows only a matrix of costs, steps by levels.

A path never goes down (eq. 1), and a step that is `tied` to the one before it, having the same time, shares its level.
"""

import numpy as np

from aftertaste.model.kernels.arrays import Bools, Floats, Levels, Longs
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.simd import smaller, top_bit

# The cost of a step up: none, or prohibitive within a tie.
_TOLL = np.array([0.0, np.inf])


def best_path(cost: Floats, tied: Bools) -> Levels:
    """The cheapest path, with levels counted from 0. Among equals, the lowest."""
    path = np.empty(len(cost), np.int8)
    best_paths(np.array([0, len(cost)]), np.ascontiguousarray(cost, np.float32), tied, path)
    return path


@kernel
def best_paths(starts: Longs, cost: Floats, tied: Bools, path: Levels) -> None:
    """`best_path` for each sequence `starts[s]:starts[s + 1]`, written into `path`."""
    levels = cost.shape[1]
    best = np.empty(levels, np.float64)
    # Bit e: the best way into level e at this row stays on level e. Bits spare the loop its unpredictable branches.
    stays = np.empty(len(cost), np.int64)
    for sequence in range(len(starts) - 1):
        start, stop = starts[sequence], starts[sequence + 1]
        for level in range(levels):
            best[level] = 0.0
        for row in range(start, stop):
            here, lowest, bits = np.uint64(row), np.inf, 1
            toll = _TOLL[np.uint8(tied[here])]
            for level in range(levels):
                so_far, from_below = best[np.uint64(level)], lowest + toll
                bits |= int(so_far < from_below) << level
                lowest = smaller(from_below, so_far)
                best[np.uint64(level)] = lowest + cost[here, np.uint64(level)]
            stays[here] = bits
        last = 0
        for level in range(1, levels):
            last = level if best[level] < best[last] else last
        for row in range(stop - 1, start - 1, -1):
            path[np.uint64(row)] = last
            last = top_bit(stays[np.uint64(row)] & ((2 << last) - 1))
