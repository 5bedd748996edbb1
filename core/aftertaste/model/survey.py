"""One round's pass over the users: what each rating has to tell its item, and the sums that refit the priors."""

import operator
from dataclasses import dataclass, fields
from functools import reduce

import numpy as np

from aftertaste.model.arrays import Bools, Doubles, Floats, Levels, Longs
from aftertaste.model.compiled import kernel, spread
from aftertaste.model.knowledge import Knowledge
from aftertaste.model.ladder import KINDS
from aftertaste.model.lanes import padded
from aftertaste.model.mood import GAPS, variogram
from aftertaste.model.ratings import Timelines
from aftertaste.model.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.steps import AGES, PERIODS, Steps
from aftertaste.model.users import find_levels, find_standing, steps_of
from aftertaste.model.workers import ROWS_AT_ONCE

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
    def of(cls, timelines: Timelines, known: Knowledge, share: float) -> "Part":
        t = timelines

        def job(first: int, last: int) -> Steps:
            starts, rows = local(t.starts, first, last)
            return steps_of(known, starts, t.item[rows], t.time[rows])

        steps = Steps(*map(np.concatenate, zip(*spread(job, t.starts, known.settings.threads), strict=True)))
        # Drawn from the user's own first rating, so that the sample is the same however the users are split.
        sampled, active = np.zeros(t.users, np.bool_), t.counts > 0
        first = t.starts[:-1][active]
        sampled[active] = (t.time[first] // 1000 + t.item[first]) * 40_503 % 65_521 < share * 65_521
        return cls(t, steps, sampled)

    def between(self, first: int, last: int) -> tuple[Longs, slice, Steps]:
        starts, rows = local(self.timelines.starts, first, last)
        return starts, rows, Steps(*(column[rows] for column in self.steps))


def local(starts: Longs, first: int, last: int) -> tuple[Longs, slice]:
    """The groups `first:last` as starts from 0, and their rows."""
    return starts[first : last + 1] - starts[first], slice(starts[first], starts[last])


def within_user(values: Floats, starts: Longs) -> Floats:
    """Each value less the mean of its user's."""
    counts = np.diff(starts)
    means = np.diff(np.append(0, values.cumsum(dtype=np.float64))[starts]) / np.maximum(counts, 1)
    centred: Floats = values - np.repeat(means.astype(np.float32), counts)
    return centred


@dataclass(frozen=True)
class Tally:
    # Weights and weighted residuals [2, periods, ages].
    calendar: Doubles
    variogram: Doubles
    first_states: Doubles
    moves: Doubles
    # Squares before and after the users' weights, the degrees of freedom that those used, and squares after the mood.
    noise: Doubles
    # The users' weights, summed over their ratings.
    weights: Doubles
    # The sampled users' (weights, variance, prior, chosen), and their latest levels.
    people: list[Floats]
    levels: list[Levels]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


@dataclass(frozen=True)
class Survey:
    part: Part
    records: Floats
    path: Levels
    # Each user's narrow weights and their variances, [users, 2, width of an item's system].
    users: Floats
    tally: Tally


def survey(part: Part, known: Knowledge, with_variogram: bool) -> Survey:
    t, layout = part.timelines, known.layout
    records = np.empty((len(t), padded(CHANCES + layout.states)), np.float32)
    path, users = np.empty(len(t), np.int8), np.zeros((t.users, 2, layout.solved), np.float32)
    own = slice(0, layout.factors.stop)

    def job(first: int, last: int) -> Tally:
        starts, rows, steps = part.between(first, last)
        standing = find_standing(known, starts, t.rating[rows], steps)
        moves = np.zeros((KINDS, layout.states, len(layout.state_width)), np.float32)
        reading = find_levels(known, starts, steps, standing, standing.rows, moves)
        weight = 1 / (standing.loudness * np.float32(known.people.noise))
        calendar = _write_records(
            starts,
            steps,
            standing.target,
            weight,
            reading.residual,
            reading.chances,
            standing.weights,
            known.quality,
            layout.states,
            records[rows],
        )
        if layout.classes > 1:
            _keep_likeliest_class(
                records[rows, CHANCES : CHANCES + layout.states],
                np.repeat(reading.ladder, np.diff(starts)),
                layout.levels,
            )
        path[rows] = reading.path
        users[first:last, 0, own], users[first:last, 1, own] = standing.weights[:, own], standing.variance[:, own]
        counts, sampled = np.diff(starts), part.sampled[first:last]
        gaps = np.zeros((2, GAPS))
        if with_variogram:
            gaps = variogram(starts, t.time[rows], reading.residual + standing.swing, weight * sampled)
        freedom = (1 - standing.variance[counts > 0] * known.ridge).sum()
        noise = [standing.raw_squares.sum(), standing.squares.sum(), freedom, standing.free_noise @ standing.free_noise]
        people = np.stack(
            [table[sampled] for table in (standing.weights, standing.variance, standing.prior, standing.chosen)], axis=1
        )
        first_states = reading.chances[starts[:-1][counts > 0], : layout.states].sum(axis=0, dtype=np.float64)
        latest = reading.path[starts[1:][sampled] - 1]
        return Tally(
            calendar,
            gaps,
            first_states,
            moves.astype(np.float64),
            np.array(noise, np.float64),
            counts @ standing.weights,
            [people],
            [latest],
        )

    return Survey(
        part, records, path, users, reduce(operator.add, spread(job, t.starts, known.settings.threads, ROWS_AT_ONCE))
    )


def _keep_likeliest_class(chances: Floats, ladder: Levels, levels: int) -> None:
    """Items' equations take the lanes' variances but not their covariances, and doubt between classes has large ones."""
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
