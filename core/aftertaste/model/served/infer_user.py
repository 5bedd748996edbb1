"""From histories and their levels to users' parameters, in training, in evaluation and for a live request alike.

1. One solve gives what does not change with the level (`user_weights`).
2. The same solver gives the user's eq. 2 parameters at each level.
"""

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel, part
from aftertaste.model.kernels.rule import rating_at
from aftertaste.model.kernels.simd import load, store
from aftertaste.model.kernels.solver import accumulate, solve
from aftertaste.model.served.parameters import Tables
from aftertaste.model.served.time_features import TimeFeatures, time_features
from aftertaste.model.served.user_weights import NOISE_RATIO, UserPosterior, infer_weights


@kernel
def infer_users(
    tables: Tables,
    starts: Longs,
    item: Nums,
    rating: Floats,
    time: Longs,
    position: Floats,
    path: Levels,
    class_num: Levels,
    by_level: bool,
) -> tuple[UserPosterior, Floats]:
    """Also gives eq. 2's rows [users, levels, narrow]: one for all unless `by_level`. Rows and levels count from 0."""
    timing = time_features(starts, item, time, tables.items.first_rated, tables.calendar.edges)
    posterior = infer_weights(tables, starts, rating, timing, position, class_num)
    if not by_level:
        return posterior, posterior.rows
    return posterior, _solve_by_level(tables, starts, timing, posterior, path, class_num)


@part
def _solve_by_level(
    tables: Tables, starts: Longs, timing: TimeFeatures, user_posterior: UserPosterior, path: Levels, class_num: Levels
) -> Floats:
    alpha, width, penalties = tables.items.alpha, tables.widths.narrow, tables.user_prior.level_steps
    count, levels, narrow = len(class_num), len(tables.position), len(width)
    state, target = np.empty(len(path), np.int8), np.empty(len(path), np.float32)
    weight, by_level, residual = np.empty(count, np.float32), tables.items.by_level, user_posterior.residual
    for user in range(count):
        weight[user] = 1 / user_posterior.noise[NOISE_RATIO, user]
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            state[here] = own = class_num[user] * levels + path[here]
            item_row = timing.slot[here] * len(alpha) + own
            target[here] = rating_at(alpha[own], user_posterior.rows, user, by_level, item_row, width) + residual[here]
    equations = accumulate(starts, timing.slot, state, target, alpha, by_level, width)
    if len(alpha) > levels:
        # Only the equations of each user's own class hold anything.
        by_state, lines = equations, levels * (narrow + 1)
        equations = np.empty((count, levels, narrow + 1, narrow), np.float32)
        for user in range(count):
            for line in range(lines):
                store(
                    equations,
                    user * lines + line,
                    load(by_state, (user * len(alpha) // levels + class_num[user]) * lines + line, width),
                )
    rows, unused = np.empty((count, levels, narrow), np.float32), np.empty((1, narrow), np.float32)
    solve(
        equations,
        weight,
        user_posterior.rows.reshape(count, narrow),
        penalties.ridge,
        penalties.smooth,
        rows,
        unused,
        width,
    )
    return rows
