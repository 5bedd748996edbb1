"""From histories to levels and parameters. Training, evaluation and a live request all come through `read_users`.

1. One solve gives what does not depend on the level, with the mood filtered out. Each shift is a feature here, so a
   user's typical level is not mistaken for taste.
2. The DP finds the levels from what eq. 2 has left to explain.
3. The same solver gives the user's eq. 2 parameters at each level.

The paper's plain model has no first step, and alternates the other two.
"""

from typing import NamedTuple

import numpy as np

from aftertaste.model.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.compiled import kernel
from aftertaste.model.knowledge import Knowledge
from aftertaste.model.ladder import TIED
from aftertaste.model.lanes import Width, load, store, total, with_lane
from aftertaste.model.mood import FADE, smooth, whiten
from aftertaste.model.paths import best_paths
from aftertaste.model.posterior import level_chances, read_levels
from aftertaste.model.rule import ITEM_BIAS, USER_BIAS, errors
from aftertaste.model.settings import Term
from aftertaste.model.solver import accumulate, solve
from aftertaste.model.steps import Steps, read_steps, set_targets

NO_COUNTS = np.zeros((0, 0, 0), np.float32)
_NO_OFFSET = np.zeros(1, np.float32)
# A user's noise is shrunk towards everyone's as if by this many ratings.
_NOISE_PRIOR = 8.0
_PLAIN_TURNS = 4


class Standing(NamedTuple):
    """Step 1. Per user: weights and their variances, the prior mean and what it came from, the last mood, and noise."""

    weights: Floats
    variance: Floats
    prior: Floats
    chosen: Floats
    mood: Floats
    raw_squares: Floats
    squares: Floats
    # The user's noise variance over everyone's.
    loudness: Floats
    # Eq. 2's rows [users, 1, narrow].
    rows: Floats
    # Per rating: what is left for eq. 2 to explain, the mood that was taken out, and the noise that remains.
    target: Floats
    swing: Floats
    free_noise: Floats


class Reading(NamedTuple):
    """Step 2. Levels count from 0."""

    chances: Floats
    error: Floats
    path: Levels
    mean_level: Floats
    residual: Floats
    ladder: Levels
    confidence: Floats


def steps_of(known: Knowledge, starts: Longs, item: Nums, time: Longs) -> Steps:
    return Steps(*read_steps(starts, item, time, known.items.first_rated, known.calendar.edges))


def read_users(known: Knowledge, starts: Longs, rating: Floats, steps: Steps) -> tuple[Standing, Reading, Floats]:
    """All three steps, for users whose rows start at 0. The last result is eq. 2's rows, [users, levels, narrow]."""
    standing = find_standing(known, starts, rating, steps)
    reading = find_levels(known, starts, steps, standing, standing.rows)
    if known.settings.plain:
        reading.path[:] = known.layout.levels // 2
        for _ in range(_PLAIN_TURNS):
            reading = find_levels(
                known, starts, steps, standing, _solve_by_level(known, starts, steps, standing, reading)
            )
            best_paths(starts, reading.error**2, steps.kind == TIED, reading.path)
    return standing, reading, _solve_by_level(known, starts, steps, standing, reading)


def find_standing(known: Knowledge, starts: Longs, rating: Floats, steps: Steps) -> Standing:
    items, people, layout, calendar = known.items, known.people, known.layout, known.calendar
    width, narrow = layout.wide_width, layout.narrow_width
    target, presumed = set_targets(
        rating,
        steps,
        known.centre,
        known.spread,
        calendar.period,
        calendar.age,
        known.ladder.expected,
        known.mean_shift,
    )
    rows, targets, gains, scales, chosen, doubts = whiten(
        starts, steps.slot, target, steps.gap, items.features, items.doubt, FADE, people.mood, width, narrow
    )
    order, level = np.arange(len(rating), dtype=np.int32), np.zeros(len(rating), np.int8)
    equations = accumulate(starts, order, level, targets, _NO_OFFSET, rows.reshape(-1, 1, layout.wide), width)
    firmness = _NOISE_PRIOR if Term.NOISE in known.settings.terms else 1e12
    prior, weight, raw_squares = _set_priors(
        starts,
        rows,
        targets,
        equations,
        doubts,
        chosen,
        people.base,
        people.generosity,
        people.raw_noise,
        people.noise,
        firmness,
        width,
    )
    weights, variance = np.empty((len(prior), 1, layout.wide), np.float32), np.empty_like(prior)
    solve(equations, weight, prior, known.ridge, known.ridge, weights, variance, width)
    weights = weights.reshape(prior.shape)
    noise, mood, squares = smooth(starts, rows, targets, weights, gains, scales, steps.gap, FADE, width)
    loudness, user_rows = _hand_over(
        starts,
        steps.slot,
        items.features,
        weights,
        known.roles,
        squares,
        people.fitted_noise,
        firmness,
        target,
        presumed,
        noise,
        width,
        narrow,
    )
    return Standing(
        weights, variance, prior, chosen, mood, raw_squares, squares, loudness, user_rows, presumed, target, noise
    )


def find_levels(
    known: Knowledge, starts: Longs, steps: Steps, standing: Standing, rows: Floats, counts: Floats = NO_COUNTS
) -> Reading:
    items, layout, ladder = known.items, known.layout, known.ladder
    error = errors(starts, steps.slot, standing.target, items.alpha, rows, items.by_level, layout.narrow_width)
    precision = np.float32(known.listening / known.people.noise) / standing.loudness
    chances = level_chances(
        starts, error, precision, steps.kind, ladder.first, ladder.moves, counts, layout.state_width
    )
    return Reading(chances, error, *read_levels(starts, chances, error, steps.kind, TIED, layout.levels))


def _solve_by_level(known: Knowledge, starts: Longs, steps: Steps, standing: Standing, reading: Reading) -> Floats:
    items, layout, side = known.items, known.layout, known.people.side
    state = (
        reading.path
        if layout.classes == 1
        else reading.path + np.repeat(reading.ladder * np.int8(layout.levels), np.diff(starts))
    )
    equations = accumulate(starts, steps.slot, state, standing.target, items.alpha, items.by_level, layout.narrow_width)
    users = len(equations)
    if layout.classes > 1:
        equations = equations.reshape(users, layout.classes, layout.levels, *equations.shape[2:]).sum(axis=1)
    by_level, unused = np.empty((users, layout.levels, layout.narrow), np.float32), np.empty_like(side.mean)
    mean = standing.rows.reshape(users, layout.narrow)
    solve(equations, 1 / standing.loudness, mean, side.ridge, side.smooth, by_level, unused, layout.narrow_width)
    return by_level


@kernel
def _set_priors(
    starts: Longs,
    rows: Floats,
    targets: Floats,
    equations: Floats,
    doubts: Floats,
    chosen: Floats,
    base: Floats,
    generosity: Floats,
    raw_noise: float,
    noise: float,
    firmness: float,
    width: Width,
) -> tuple[Floats, Floats, Floats]:
    """Each user's prior mean and precision. Turns `chosen` from sums to averages, and adds `doubts` to the equations."""
    users = len(starts) - 1
    prior, weight, squares = (
        np.empty((users, len(width)), np.float32),
        np.empty(users, np.float32),
        np.empty(users, np.float32),
    )
    for user in range(users):
        count, square = starts[user + 1] - starts[user], 0.0
        for row in range(starts[user], starts[user + 1]):
            square += (targets[np.uint64(row)] - rows[np.uint64(row), ITEM_BIAS]) ** 2
        squares[user] = square
        weight[user] = (count + firmness) / (square / raw_noise + firmness) / noise
        for j in range(doubts.shape[1]):
            equations[user, 0, j, j] += doubts[user, j]
        # The first feature is always 1, so its lane is free to say how much the user has rated.
        average = with_lane(load(chosen, user, width) / (count + 3), USER_BIAS, np.log(count + 1) / 3 - 1)
        store(chosen, user, average)
        store(prior, user, load(base, 0, width))
        prior[user, USER_BIAS] += total(load(generosity, 0, width) * average)
    return prior, weight, squares


@kernel
def _hand_over(
    starts: Longs,
    slot: Nums,
    features: Floats,
    weights: Floats,
    roles: Floats,
    squares: Floats,
    fitted_noise: float,
    firmness: float,
    target: Floats,
    presumed: Floats,
    noise: Floats,
    width: Width,
    narrow: Width,
) -> tuple[Floats, Floats]:
    """Each user's loudness and eq. 2 row. `presumed` becomes eq. 2's target, and `target` the mood."""
    users = len(starts) - 1
    loudness, user_rows = np.empty(users, np.float32), np.empty((users, 1, len(narrow)), np.float32)
    for user in range(users):
        loudness[user] = (squares[user] / fitted_noise + firmness) / (starts[user + 1] - starts[user] + firmness)
        every = load(weights, user, width)
        within = every * (load(roles, 0, width) + load(roles, 2, width)) + load(roles, 1, width)
        for j in range(len(narrow)):
            user_rows[user, 0, j] = weights[user, j] * roles[0, j] + roles[1, j]
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            x = load(features, slot[here], width)
            target[here] -= total(x * every) + noise[here]
            presumed[here] += total(x * within) + noise[here]
    return loudness, user_rows
