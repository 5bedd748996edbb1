"""One round's pass over the users: what each rating has to tell its item, and the sums that refit the priors."""

import operator
from dataclasses import dataclass, fields
from functools import reduce

import numpy as np

from aftertaste.model.data.ratings import Timelines, drawn, local
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Levels, Longs
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, kernel, spread
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import padded
from aftertaste.model.served.infer_user import read_users
from aftertaste.model.served.level_prior import KINDS
from aftertaste.model.served.mood import variogram
from aftertaste.model.served.parameters import RIDGE, Knowledge
from aftertaste.model.served.time_features import AGES, PERIODS, Steps, read_steps
from aftertaste.model.served.user_weights import LOUDNESS, VARIANCES, WEIGHTS

# The lanes of a rating's record. The chance of each state follows them.
TARGET, WEIGHT, RESIDUAL, CHANCES = range(4)


@dataclass(frozen=True)
class Part:
    """Some users' ratings, with what stays the same from round to round."""

    timelines: Timelines
    steps: Steps
    # A sample of the users, enough to fit the few numbers that describe them all.
    sampled: Bools

    @classmethod
    def of(cls, timelines: Timelines, known: Knowledge, share: float) -> Part:
        t = timelines

        def job(first: int, last: int) -> Steps:
            starts, rows = local(t.starts, first, last)
            return read_steps(starts, t.item[rows], t.time[rows], known.items.first_rated, known.calendar.edges)

        steps = Steps(*map(np.concatenate, zip(*spread(job, t.starts, known.settings.threads), strict=True)))
        sampled, active = np.zeros(t.users, np.bool_), t.counts > 0
        first = t.starts[:-1][active]
        sampled[active] = drawn(t.time[first], t.item[first], share)
        return cls(t, steps, sampled)

    def between(self, first: int, last: int) -> tuple[Longs, slice, Steps]:
        starts, rows = local(self.timelines.starts, first, last)
        return starts, rows, Steps._make(column[rows] for column in self.steps)


@dataclass(frozen=True)
class Tally:
    # Weights and weighted residuals [2, periods, ages].
    calendar: Doubles
    variogram: Doubles
    first_states: Doubles
    moves: Doubles
    # The three sums of squares of `Standing.noise`, and the degrees of freedom that the users' weights took.
    noise: Doubles
    # The users' weights, summed over their ratings.
    weights: Doubles
    # The sampled users' `Standing.users`, and their latest levels.
    people: list[Floats]
    levels: list[Levels]

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


@dataclass(frozen=True)
class Survey:
    part: Part
    records: Floats
    path: Levels
    # Each user's narrow weights and their variances, [users, 2, width of an item's system].
    users: Floats
    # Each user's eq. 2 row, [users, 1, narrow].
    rows: Floats
    tally: Tally


def survey(part: Part, known: Knowledge, with_variogram: bool) -> Survey:
    t, layout, tables = part.timelines, known.layout, known.tables
    records = np.empty((len(t), padded(CHANCES + layout.states)), np.float32)
    path, users = np.empty(len(t), np.int8), np.zeros((t.users, 2, layout.solved), np.float32)
    user_rows, own = np.empty((t.users, 1, layout.narrow), np.float32), slice(0, layout.factors.stop)

    def job(first: int, last: int) -> Tally:
        starts, rows, steps = part.between(first, last)
        moves = np.zeros((KINDS, layout.states, len(layout.state_width)), np.float32)
        reading = read_users(tables, starts, t.item[rows], t.rating[rows], t.time[rows], moves)
        standing, counts, sampled = reading.standing, np.diff(starts), part.sampled[first:last]
        weights, variances, active = standing.users[WEIGHTS], standing.users[VARIANCES], counts > 0
        weight = 1 / (standing.noise[LOUDNESS] * np.float32(tables.noise))
        calendar = _write_records(
            starts,
            steps,
            standing.target,
            weight,
            reading.residual,
            reading.chances,
            weights,
            known.quality,
            layout.states,
            records[rows],
        )
        if layout.classes > 1:
            _keep_likeliest_class(
                records[rows, CHANCES : CHANCES + layout.states], np.repeat(reading.ladder, counts), layout.levels
            )
        path[rows], user_rows[first:last] = reading.path, standing.rows
        users[first:last, 0, own], users[first:last, 1, own] = weights[:, own], variances[:, own]
        freedom = (1 - variances[active] * tables.lanes[RIDGE]).sum()
        return Tally(
            calendar,
            variogram(starts, t.time[rows], reading.residual + standing.swing, weight * sampled * with_variogram),
            reading.chances[starts[:-1][active], : layout.states].sum(axis=0, dtype=np.float64),
            moves.astype(np.float64),
            np.append(standing.noise[:LOUDNESS].sum(axis=1, dtype=np.float64), freedom),
            counts @ weights,
            [standing.users[:, sampled]],
            [reading.path[starts[1:][sampled] - 1]],
        )

    return Survey(
        part,
        records,
        path,
        users,
        user_rows,
        reduce(operator.add, spread(job, t.starts, known.settings.threads, ROWS_AT_ONCE)),
    )


def _keep_likeliest_class(chances: Floats, ladder: Levels, levels: int) -> None:
    """Items' equations take the lanes' variances but no covariances, and doubt between classes has large ones."""
    chances *= np.arange(chances.shape[1]) // levels == ladder[:, None]
    chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1e-20)


@kernel
def _write_records(
    starts: Longs,
    steps: Steps,
    target: Floats,
    weight: Floats,
    residual: Floats,
    chances: Floats,
    weights: Floats,
    quality: Floats,
    states: int,
    records: Floats,
) -> Doubles:
    calendar = np.zeros((2, PERIODS, AGES))
    for user in range(len(starts) - 1):
        for row in range(starts[user], starts[user + 1]):
            here = np.uint64(row)
            # The item is solved against the user's sensitivity to quality, so that part goes back into its target.
            sensitive = (weights[user, ITEM_BIAS] - 1) * quality[np.uint32(steps.slot[here])]
            records[here, TARGET] = target[here] - weights[user, USER_BIAS] + sensitive
            records[here, WEIGHT], records[here, RESIDUAL] = weight[user], residual[here]
            for state in range(states):
                records[here, CHANCES + state] = chances[here, state]
            period, age = np.uint8(steps.period[here]), np.uint8(steps.age[here])
            calendar[0, period, age] += weight[user]
            calendar[1, period, age] += weight[user] * residual[here]
    return calendar
