"""The E-step: each user's posterior, as what each rating tells its item and as statistics that refit the priors."""

import operator
from dataclasses import dataclass, fields
from functools import reduce

import numpy as np

from aftertaste.model.data.ratings import Timelines, drawn, local
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, kernel, spread
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.served.infer_levels import infer_levels
from aftertaste.model.served.infer_user import infer_users
from aftertaste.model.served.mood import variogram
from aftertaste.model.served.parameters import Parameters
from aftertaste.model.served.time_features import AGES, PERIODS, time_features
from aftertaste.model.served.user_weights import EXPECTED, NOISE_RATIO, VARIANCES, WEIGHTS

# The columns of a rating's record.
TARGET, WEIGHT, RESIDUAL, RECORD = range(4)


@dataclass(frozen=True)
class Shard:
    """Some users' ratings, with what stays the same from round to round."""

    timelines: Timelines
    # For each rating: its period and its item's age, its level (from 0) and position. For each user: their class.
    period: Levels
    age: Levels
    path: Levels
    position: Floats
    class_num: Levels
    # A sample of the users, enough to fit the few numbers that describe them all.
    sampled: Bools

    @classmethod
    def of(cls, timelines: Timelines, parameters: Parameters, share: float) -> Shard:
        t, level_model = timelines, parameters.level_model

        def job(first: int, last: int) -> tuple[Levels, Levels, Levels, Floats, Levels]:
            starts, rows = local(t.starts, first, last)
            item, time = t.item[rows], t.time[rows]
            timing = time_features(starts, item, time, parameters.items.first_rated, parameters.calendar.edges)
            levels = infer_levels(level_model, starts, item, t.rating[rows], time, level_model.width)
            return timing.period, timing.age, levels.path, levels.position, levels.class_num

        pieces = spread(job, t.starts, parameters.settings.threads, ROWS_AT_ONCE)
        period, age, path, position, class_num = map(np.concatenate, zip(*pieces, strict=True))
        sampled, active = np.zeros(t.users, np.bool_), t.counts > 0
        first = t.starts[:-1][active]
        sampled[active] = drawn(t.time[first], t.item[first], share)
        return cls(t, period, age, path, position, class_num, sampled)


@dataclass(frozen=True)
class Statistics:
    # Weights and weighted residuals [2, periods, ages].
    calendar: Doubles
    variogram: Doubles
    # The four sums of squares of `UserPosterior.noise`, and the degrees of freedom that the users' weights took.
    noise: Doubles
    # How much users' noise differs beyond chance: the sum of each one's estimate times its weight, and of the weights.
    dispersion: Doubles
    # The users' weights, summed over their ratings.
    weights: Doubles
    # The sampled users' `UserPosterior.users`.
    users: list[Floats]

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


@dataclass(frozen=True)
class Expectations:
    shard: Shard
    records: Floats
    # Each user's narrow weights and their variances, [users, 2, width of an item's system].
    users: Floats
    # Each user's eq. 2 row, [users, 1, narrow].
    rows: Floats
    statistics: Statistics


def e_step(shard: Shard, parameters: Parameters, with_variogram: bool) -> Expectations:
    t, layout, tables = shard.timelines, parameters.layout, parameters.tables
    records, users = np.empty((len(t), RECORD), np.float32), np.zeros((t.users, 2, layout.solved), np.float32)
    user_rows, own = np.empty((t.users, 1, layout.narrow), np.float32), slice(ITEM_BIAS, layout.factors.stop)

    def job(first: int, last: int) -> Statistics:
        starts, rows = local(t.starts, first, last)
        item, time, counts, sampled = t.item[rows], t.time[rows], np.diff(starts), shard.sampled[first:last]
        posterior, user_rows[first:last] = infer_users(
            tables,
            starts,
            item,
            t.rating[rows],
            time,
            shard.position[rows],
            shard.path[rows],
            shard.class_num[first:last],
            False,
        )
        weights, variances = posterior.users[WEIGHTS], posterior.users[VARIANCES]
        users[first:last, 0, own], users[first:last, 1, own] = weights[:, own], variances[:, own]
        weight = 1 / (posterior.noise[NOISE_RATIO] * np.float32(parameters.noise.variance))
        freedom = (1 - variances[counts > 0] * (1 / parameters.user_prior.variance)).sum()
        _write_records(
            starts, item, posterior.residual, weight, users[first:last], tables.items.features, records[rows]
        )
        return Statistics(
            calendar=_sum_by_calendar(records[rows], shard.period[rows], shard.age[rows]),
            variogram=variogram(
                starts, time, posterior.residual + posterior.mood_effect, weight * sampled * with_variogram
            ),
            noise=np.append(posterior.noise[:NOISE_RATIO].sum(axis=1, dtype=np.float64), freedom),
            dispersion=_dispersion(posterior.noise[EXPECTED, counts > 0] / parameters.noise.fitted, counts[counts > 0]),
            weights=counts @ weights,
            users=[posterior.users[:, sampled]],
        )

    statistics = reduce(operator.add, spread(job, t.starts, parameters.settings.threads, ROWS_AT_ONCE))
    return Expectations(shard, records, users, user_rows, statistics)


def _dispersion(squares: Floats | Doubles, counts: Longs) -> Doubles:
    """By the method of moments: by chance alone, a mean of n squares has the variance 2 / n."""
    by_chance = 2 / counts
    weight = 1 / (by_chance + 0.25) ** 2
    return np.array([weight @ (np.minimum(np.square(squares / counts - 1), 25) - by_chance), weight.sum()])


@kernel
def _write_records(
    starts: Longs, item: Nums, residual: Floats, weight: Floats, users: Floats, features: Floats, records: Floats
) -> None:
    for user in range(len(starts) - 1):
        for row in range(starts[user], starts[user + 1]):
            # The item's quality and factors are solved again, so what they explained goes back into its target.
            here, slot, explained = np.uint64(row), np.uint32(item[row]), np.float32(0)
            for j in range(users.shape[2]):
                explained += users[user, 0, j] * features[slot, j]
            records[here, TARGET], records[here, RESIDUAL] = residual[here] + explained, residual[here]
            records[here, WEIGHT] = weight[user]


@kernel
def _sum_by_calendar(records: Floats, period: Levels, age: Levels) -> Doubles:
    calendar = np.zeros((2, PERIODS, AGES))
    for row in range(len(records)):
        when, old = np.uint8(period[row]), np.uint8(age[row])
        calendar[0, when, old] += records[row, WEIGHT]
        calendar[1, when, old] += records[row, WEIGHT] * records[row, RESIDUAL]
    return calendar
