"""One round's pass over the items: quality, factors and the curve by level, each with its posterior variance."""

from dataclasses import dataclass

import numpy as np

from aftertaste.model.data.ratings import local
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.rule import USER_BIAS
from aftertaste.model.kernels.simd import Width, load, prefetch, store, width_of, with_lane, zeros
from aftertaste.model.kernels.solver import AHEAD, accumulate, solve
from aftertaste.model.kernels.sweeps import UNIT
from aftertaste.model.served.layout import Layout
from aftertaste.model.training.shards import Parts
from aftertaste.model.training.user_step import CHANCES, TARGET, WEIGHT, Survey


def curve_basis(layout: Layout, position: Floats) -> Floats:
    """[states, lanes]: an item's bias in a state is its quality plus this row times its shifts and bends."""
    basis = np.zeros((layout.classes, layout.levels, layout.solved), np.float32)
    along = np.linspace(0, np.pi, layout.levels)
    # Classes start alike, at level 1, and part as they climb.
    basis[:, :, layout.shifts] = (
        np.eye(layout.classes)[:, None] * (position - position[0])[:, None] + position[0] / layout.classes
    )
    # Bends are zero at both ends, so a shift is exactly level E less level 1.
    for wave, lane in enumerate(range(layout.bends.start, layout.bends.stop), 1):
        basis[:, :, lane] = np.sin(wave * along) / 2
    return basis.reshape(layout.states, layout.solved)


@dataclass(frozen=True)
class ItemProblem:
    basis: Floats
    mean: Floats
    ridge: Floats
    # What users' weights, their posterior variances and the levels' posterior variance are multiplied by.
    user_scale: Floats
    user_doubt: Floats
    level_doubt: float


def solve_items(surveys: Parts[Survey], starts: Longs, problem: ItemProblem) -> tuple[Floats, Floats]:
    """Posterior means and variances, [items, lanes] each."""
    means, variances = zip(*surveys.by_items(_equations, _solved, starts, problem), strict=True)
    return np.concatenate(means), np.concatenate(variances)


def _equations(survey: Survey, first: int, last: int, problem: ItemProblem) -> Floats:
    t, width = survey.part.timelines, width_of(problem.basis)
    starts, among = local(t.by_item[0], first, last)
    rows, targets, doubts = _rows(
        starts,
        t.by_item[1][among],
        t.raters[among],
        survey.records,
        survey.users,
        problem.basis,
        problem.user_scale,
        problem.user_doubt,
        problem.level_doubt,
        width,
    )
    order, level = np.arange(len(targets), dtype=np.int32), np.zeros(len(targets), np.int8)
    equations = accumulate(starts, order, level, targets, np.zeros(1, np.float32), rows, width)
    np.einsum("gii->gi", equations[:, 0, :-1])[:] += doubts
    return equations


def _solved(equations: Floats, first: int, last: int, problem: ItemProblem) -> tuple[Floats, Floats]:
    prior = problem.mean[first:last]
    mean, variance = np.empty_like(prior), np.empty_like(prior)
    solve(equations, UNIT, prior, problem.ridge, problem.ridge, mean[:, None], variance, width_of(prior))
    return mean, variance


@kernel
def _rows(
    starts: Longs,
    record: Nums,
    rater: Nums,
    records: Floats,
    users: Floats,
    basis: Floats,
    user_scale: Floats,
    user_doubt: Floats,
    level_doubt: float,
    width: Width,
) -> tuple[Floats, Floats, Floats]:
    """Each rating's expected features and target, scaled by the root of its weight; each item's summed variances."""
    size, lanes = len(record), len(width)
    rows, targets = np.empty((size, 1, lanes), np.float32), np.empty(size, np.float32)
    doubts = np.empty((len(starts) - 1, lanes), np.float32)
    for item in range(len(starts) - 1):
        doubt = zeros(width)
        for row in range(starts[item], starts[item + 1]):
            soon = np.uint64(min(row + AHEAD, size - 1))
            prefetch(records, record[soon] * records.shape[1])
            for element in range(0, 2 * lanes, 16):
                prefetch(users, rater[soon] * 2 * lanes + element)
            at, user = np.uint64(record[np.uint64(row)]), rater[np.uint64(row)]
            curve, square = zeros(width), zeros(width)
            for state in range(len(basis)):
                part = load(basis, state, width) * records[at, CHANCES + state]
                curve, square = curve + part, square + part * load(basis, state, width)
            weight = records[at, WEIGHT]
            store(
                rows,
                row,
                with_lane(load(users, 2 * user, width) * load(user_scale, 0, width) + curve, USER_BIAS, 0)
                * np.sqrt(weight),
            )
            targets[np.uint64(row)] = records[at, TARGET] * np.sqrt(weight)
            doubt = (
                doubt
                + (
                    load(users, 2 * user + 1, width) * load(user_doubt, 0, width)
                    + (square - curve * curve) * level_doubt
                )
                * weight
            )
        store(doubts, item, doubt)
    return rows, targets, doubts
