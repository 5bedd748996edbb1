"""From histories to levels and parameters. Training, evaluation and a live request all come through `infer_users`.

1. One solve gives what does not depend on the level (`user_weights`).
2. Forward-backward gives the posterior of the levels, from what eq. 2 has left to explain.
3. The same solver gives the user's eq. 2 parameters at each level.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.forward_backward import forward_backward, summarise_posterior
from aftertaste.model.kernels.jit import kernel, part
from aftertaste.model.kernels.rule import errors
from aftertaste.model.kernels.simd import load, store
from aftertaste.model.kernels.solver import accumulate, solve
from aftertaste.model.served.level_prior import TIED
from aftertaste.model.served.parameters import Tables
from aftertaste.model.served.time_features import TimeFeatures, time_features
from aftertaste.model.served.user_weights import NOISE_RATIO, UserPosterior, infer_weights

NO_COUNTS = np.zeros((0, 0, 0), np.float32)


class Inference(NamedTuple):
    """Levels count from 0."""

    user_posterior: UserPosterior
    # For each rating: the posterior of each state, the median and mean level, and the expected residual.
    posterior: Floats
    path: Levels
    mean_level: Floats
    residual: Floats
    # For each user: their class, the posterior of their last level, and eq. 2's rows [users, levels, narrow].
    class_num: Levels
    confidence: Floats
    rows: Floats


@kernel
def infer_users(tables: Tables, starts: Longs, item: Nums, rating: Floats, time: Longs, counts: Floats) -> Inference:
    """Rows start at 0. The E-step gives `counts` of transitions to fill, and then step 3 is left out."""
    items, chain, widths = tables.items, tables.chain, tables.widths
    timing = time_features(starts, item, time, items.first_rated, tables.calendar.edges)
    user_posterior = infer_weights(tables, starts, rating, timing)
    rows, precision = user_posterior.rows, np.empty(len(starts) - 1, np.float32)
    for user in range(len(precision)):
        precision[user] = tables.use_emissions / tables.noise.variance / user_posterior.noise[NOISE_RATIO, user]
    error = errors(starts, timing.slot, user_posterior.target, items.alpha, rows, items.by_level, widths.narrow)
    posterior = forward_backward(
        starts, error, precision, timing.kind, chain.initial, chain.transitions, counts, widths.states
    )
    path, mean_level, residual, class_num, confidence = summarise_posterior(
        starts, posterior, error, timing.kind, TIED, tables.levels
    )
    if len(counts) == 0:
        rows = _solve_by_level(tables, starts, timing, user_posterior, path, class_num)
    return Inference(
        user_posterior=user_posterior,
        posterior=posterior,
        path=path,
        mean_level=mean_level,
        residual=residual,
        class_num=class_num,
        confidence=confidence,
        rows=rows,
    )


@part
def _solve_by_level(
    tables: Tables, starts: Longs, timing: TimeFeatures, user_posterior: UserPosterior, path: Levels, class_num: Levels
) -> Floats:
    alpha, width, penalties = tables.items.alpha, tables.widths.narrow, tables.user_prior.level_steps
    count, levels, narrow = len(class_num), tables.levels, len(width)
    state, weight = np.empty(len(path), np.int8), np.empty(count, np.float32)
    for user in range(count):
        weight[user] = 1 / user_posterior.noise[NOISE_RATIO, user]
        for row in range(starts[user], starts[user + 1]):
            state[np.uint64(row)] = class_num[user] * levels + path[np.uint64(row)]
    equations = accumulate(starts, timing.slot, state, user_posterior.target, alpha, tables.items.by_level, width)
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
