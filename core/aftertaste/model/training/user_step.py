"""The E-step: each user's posterior, as what each rating tells its item and as statistics that refit the priors."""

import operator
from dataclasses import dataclass, fields
from functools import reduce

import numpy as np

from aftertaste.model.data.ratings import Timelines, drawn, local
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Levels, Longs
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, kernel, spread
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import padded
from aftertaste.model.served.infer_user import infer_users
from aftertaste.model.served.level_prior import KINDS
from aftertaste.model.served.mood import variogram
from aftertaste.model.served.parameters import Parameters
from aftertaste.model.served.time_features import AGES, PERIODS, TimeFeatures, time_features
from aftertaste.model.served.user_weights import NOISE_RATIO, VARIANCES, WEIGHTS

# The columns of a rating's record. The posterior of each state follows them.
TARGET, WEIGHT, RESIDUAL, POSTERIOR = range(4)


@dataclass(frozen=True)
class Shard:
    """Some users' ratings, with what stays the same from round to round."""

    timelines: Timelines
    timing: TimeFeatures
    # A sample of the users, enough to fit the few numbers that describe them all.
    sampled: Bools

    @classmethod
    def of(cls, timelines: Timelines, parameters: Parameters, share: float) -> Shard:
        t = timelines

        def job(first: int, last: int) -> TimeFeatures:
            starts, rows = local(t.starts, first, last)
            return time_features(
                starts, t.item[rows], t.time[rows], parameters.items.first_rated, parameters.calendar.edges
            )

        timing = TimeFeatures(
            *map(np.concatenate, zip(*spread(job, t.starts, parameters.settings.threads), strict=True))
        )
        sampled, active = np.zeros(t.users, np.bool_), t.counts > 0
        first = t.starts[:-1][active]
        sampled[active] = drawn(t.time[first], t.item[first], share)
        return cls(t, timing, sampled)

    def between(self, first: int, last: int) -> tuple[Longs, slice, TimeFeatures]:
        starts, rows = local(self.timelines.starts, first, last)
        return starts, rows, TimeFeatures._make(column[rows] for column in self.timing)


@dataclass(frozen=True)
class Statistics:
    # Weights and weighted residuals [2, periods, ages].
    calendar: Doubles
    variogram: Doubles
    first_states: Doubles
    transitions: Doubles
    # The three sums of squares of `UserPosterior.noise`, and the degrees of freedom that the users' weights took.
    noise: Doubles
    # The users' weights, summed over their ratings.
    weights: Doubles
    # The sampled users' `UserPosterior.users`, and their latest levels.
    users: list[Floats]
    levels: list[Levels]

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


@dataclass(frozen=True)
class Expectations:
    shard: Shard
    records: Floats
    path: Levels
    # Each user's narrow weights and their variances, [users, 2, width of an item's system].
    users: Floats
    # Each user's eq. 2 row, [users, 1, narrow].
    rows: Floats
    statistics: Statistics


def e_step(shard: Shard, parameters: Parameters, with_variogram: bool) -> Expectations:
    t, layout, tables = shard.timelines, parameters.layout, parameters.tables
    records = np.empty((len(t), padded(POSTERIOR + layout.states)), np.float32)
    path, users = np.empty(len(t), np.int8), np.zeros((t.users, 2, layout.solved), np.float32)
    user_rows, own = np.empty((t.users, 1, layout.narrow), np.float32), slice(0, layout.factors.stop)

    def job(first: int, last: int) -> Statistics:
        starts, rows, timing = shard.between(first, last)
        transitions = np.zeros((KINDS, layout.states, len(layout.widths.states)), np.float32)
        inferred = infer_users(tables, starts, t.item[rows], t.rating[rows], t.time[rows], transitions)
        user_posterior, counts, sampled = inferred.user_posterior, np.diff(starts), shard.sampled[first:last]
        weights, variances, active = user_posterior.users[WEIGHTS], user_posterior.users[VARIANCES], counts > 0
        weight = 1 / (user_posterior.noise[NOISE_RATIO] * np.float32(parameters.noise.variance))
        calendar = _write_records(
            starts,
            timing,
            user_posterior.target,
            weight,
            inferred.residual,
            inferred.posterior,
            weights,
            parameters.quality,
            layout.states,
            records[rows],
        )
        if layout.classes > 1:
            _keep_likeliest_class(
                records[rows, POSTERIOR : POSTERIOR + layout.states],
                np.repeat(inferred.class_num, counts),
                layout.levels,
            )
        path[rows], user_rows[first:last] = inferred.path, user_posterior.rows
        users[first:last, 0, own], users[first:last, 1, own] = weights[:, own], variances[:, own]
        freedom = (1 - variances[active] * (1 / parameters.user_prior.variance)).sum()
        return Statistics(
            calendar=calendar,
            variogram=variogram(
                starts, t.time[rows], inferred.residual + user_posterior.mood_effect, weight * sampled * with_variogram
            ),
            first_states=inferred.posterior[starts[:-1][active], : layout.states].sum(axis=0, dtype=np.float64),
            transitions=transitions.astype(np.float64),
            noise=np.append(user_posterior.noise[:NOISE_RATIO].sum(axis=1, dtype=np.float64), freedom),
            weights=counts @ weights,
            users=[user_posterior.users[:, sampled]],
            levels=[inferred.path[starts[1:][sampled] - 1]],
        )

    return Expectations(
        shard,
        records,
        path,
        users,
        user_rows,
        reduce(operator.add, spread(job, t.starts, parameters.settings.threads, ROWS_AT_ONCE)),
    )


def _keep_likeliest_class(posterior: Floats, class_num: Levels, levels: int) -> None:
    """Items' equations take the columns' variances but no covariances, and a mixture of classes has large ones."""
    posterior *= np.arange(posterior.shape[1]) // levels == class_num[:, None]
    posterior /= np.maximum(posterior.sum(axis=1, keepdims=True), 1e-20)


@kernel
def _write_records(
    starts: Longs,
    timing: TimeFeatures,
    target: Floats,
    weight: Floats,
    residual: Floats,
    posterior: Floats,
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
            sensitive = (weights[user, ITEM_BIAS] - 1) * quality[np.uint32(timing.slot[here])]
            records[here, TARGET] = target[here] - weights[user, USER_BIAS] + sensitive
            records[here, WEIGHT], records[here, RESIDUAL] = weight[user], residual[here]
            for state in range(states):
                records[here, POSTERIOR + state] = posterior[here, state]
            period, age = np.uint8(timing.period[here]), np.uint8(timing.age[here])
            calendar[0, period, age] += weight[user]
            calendar[1, period, age] += weight[user] * residual[here]
    return calendar
