"""From histories to levels and parameters. Training, evaluation and a live request all come through `read_users`.

1. One solve gives what does not depend on the level (`standing`).
2. The DP finds the levels from what eq. 2 has left to explain.
3. The same solver gives the user's eq. 2 parameters at each level.

In the paper's plain model the first step finds nothing, and the other two take turns, with the single best path.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.forward_backward import level_chances, read_levels
from aftertaste.model.kernels.jit import kernel, part
from aftertaste.model.kernels.rule import errors
from aftertaste.model.kernels.simd import load, store
from aftertaste.model.kernels.solver import accumulate, solve
from aftertaste.model.kernels.viterbi import best_paths
from aftertaste.model.served.level_prior import TIED
from aftertaste.model.served.parameters import Tables
from aftertaste.model.served.time_features import Steps, read_steps
from aftertaste.model.served.user_weights import LOUDNESS, Standing, find_standing

NO_TALLY = np.zeros((0, 0, 0), np.float32)
_PLAIN_TURNS = 5


class Reading(NamedTuple):
    """Levels count from 0."""

    standing: Standing
    # For each rating: the chance of each state, the median and mean level, and the expected residual.
    chances: Floats
    path: Levels
    mean_level: Floats
    residual: Floats
    # For each user: their class, the chance that their last level is right, and eq. 2's rows [users, levels, narrow].
    ladder: Levels
    confidence: Floats
    rows: Floats


@kernel
def read_users(tables: Tables, starts: Longs, item: Nums, rating: Floats, time: Longs, tally: Floats) -> Reading:
    """Rows start at 0. Training gives a `tally` for `level_chances` to fill, and then step 3 is left out."""
    steps = read_steps(starts, item, time, tables.first_rated, tables.edges)
    standing = find_standing(tables, starts, rating, steps)
    rows, precision = standing.rows, np.empty(len(starts) - 1, np.float32)
    for user in range(len(precision)):
        precision[user] = tables.listening / tables.noise / standing.noise[LOUDNESS, user]
    turn = 0
    while True:
        error = errors(starts, steps.slot, standing.target, tables.alpha, rows, tables.by_level, tables.narrow)
        chances = level_chances(starts, error, precision, steps.kind, tables.first, tables.moves, tally, tables.states)
        path, mean_level, residual, ladder, confidence = read_levels(
            starts, chances, error, steps.kind, TIED, tables.levels
        )
        if tables.plain:
            _take_best_path(starts, error, steps.kind, turn, path)
        if len(tally) == 0:
            rows = _solve_by_level(tables, starts, steps, standing, path, ladder)
        turn += 1
        if not tables.plain or turn == _PLAIN_TURNS:
            return Reading(standing, chances, path, mean_level, residual, ladder, confidence, rows)


@part
def _take_best_path(starts: Longs, error: Floats, kind: Nums, turn: int, path: Levels) -> None:
    """The first turn stays on the middle level: before a user's bias is known, the DP would mistake it for a level."""
    tied = np.empty(len(kind), np.bool_)
    for row in range(len(kind)):
        tied[row] = kind[row] == TIED
        for e in range(error.shape[1]):
            error[row, e] = error[row, e] ** 2 if turn else e != error.shape[1] // 2
    best_paths(starts, error, tied, path)


@part
def _solve_by_level(
    tables: Tables, starts: Longs, steps: Steps, standing: Standing, path: Levels, ladder: Levels
) -> Floats:
    count, levels, narrow = len(ladder), tables.levels, len(tables.narrow)
    state, weight = np.empty(len(path), np.int8), np.empty(count, np.float32)
    for user in range(count):
        weight[user] = 1 / standing.noise[LOUDNESS, user]
        for row in range(starts[user], starts[user + 1]):
            state[np.uint64(row)] = ladder[user] * levels + path[np.uint64(row)]
    equations = accumulate(starts, steps.slot, state, standing.target, tables.alpha, tables.by_level, tables.narrow)
    if len(tables.alpha) > levels:
        # Only the equations of each user's own class hold anything.
        by_state, lines = equations, levels * (narrow + 1)
        equations = np.empty((count, levels, narrow + 1, narrow), np.float32)
        for user in range(count):
            for line in range(lines):
                store(
                    equations,
                    user * lines + line,
                    load(by_state, (user * len(tables.alpha) // levels + ladder[user]) * lines + line, tables.narrow),
                )
    rows, unused = np.empty((count, levels, narrow), np.float32), np.empty((1, narrow), np.float32)
    solve(
        equations,
        weight,
        standing.rows.reshape(count, narrow),
        tables.step_ridge,
        tables.step_smooth,
        rows,
        unused,
        tables.narrow,
    )
    return rows
