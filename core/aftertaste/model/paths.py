"""The dynamic program over levels: it knows only a matrix of costs, steps by levels.

A path never goes down (eq. 1), and a step that is `tied` to the one before it, having the same time, shares its level.
"""

import numpy as np

from aftertaste.model.arrays import Bools, Floats, Levels, Longs
from aftertaste.model.compiled import kernel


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
    came_from = np.empty(cost.shape, np.int8)
    for sequence in range(len(starts) - 1):
        start, stop = starts[sequence], starts[sequence + 1]
        for level in range(levels):
            best[level] = 0.0
        for row in range(start, stop):
            lowest, lowest_at = np.inf, 0
            for level in range(levels):
                stay = tied[row] | (best[level] < lowest)
                lowest, lowest_at = (best[level] if stay else lowest), (level if stay else lowest_at)
                best[level], came_from[row, level] = lowest + cost[row, level], lowest_at
        last = 0
        for level in range(1, levels):
            last = level if best[level] < best[last] else last
        for row in range(stop - 1, start - 1, -1):
            path[row] = last
            last = came_from[row, last]
