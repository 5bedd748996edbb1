"""The M-step for the items: quality, factors and the curve by level, each with its posterior variance."""

from dataclasses import dataclass

import numpy as np

from aftertaste.model.data.ratings import local
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.rule import ITEM_BIAS, USER_BIAS
from aftertaste.model.kernels.simd import Width, aligned, load, prefetch, store, width_of, with_lane, zeros
from aftertaste.model.kernels.solver import AHEAD, accumulate, solve
from aftertaste.model.kernels.sweeps import UNIT
from aftertaste.model.served.layout import Layout, curve_basis
from aftertaste.model.served.level_prior import LevelPrior
from aftertaste.model.served.parameters import Items
from aftertaste.model.training.shards import Shards
from aftertaste.model.training.user_step import POSTERIOR, TARGET, WEIGHT, Expectations


@dataclass(frozen=True)
class ItemProblem:
    basis: Floats
    mean: Floats
    ridge: Floats
    # What users' weights are multiplied by.
    user_scale: Floats
    # Whether the levels' posterior variance counts.
    use_emissions: bool


def solve_items(expectations: Shards[Expectations], starts: Longs, problem: ItemProblem) -> tuple[Floats, Floats]:
    """Posterior means and variances, [items, columns] each."""
    means, variances = zip(*expectations.by_items(_equations, _solved, starts, problem), strict=True)
    return np.concatenate(means), np.concatenate(variances)


def _equations(expectations: Expectations, first: int, last: int, problem: ItemProblem) -> Floats:
    t, width = expectations.shard.timelines, width_of(problem.basis)
    starts, among = local(t.by_item[0], first, last)
    rows, targets, variance_sums = _rows(
        starts,
        t.by_item[1][among],
        t.raters[among],
        expectations.records,
        expectations.users,
        problem.basis,
        problem.user_scale,
        float(problem.use_emissions),
        width,
    )
    order, level = np.arange(len(targets), dtype=np.int32), np.zeros(len(targets), np.int8)
    equations = accumulate(starts, order, level, targets, np.zeros(1, np.float32), rows, width)
    np.einsum("gii->gi", equations[:, 0, :-1])[:] += variance_sums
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
    level_variance: float,
    width: Width,
) -> tuple[Floats, Floats, Floats]:
    """Each rating's expected features and target, scaled by the root of its weight; each item's summed variances."""
    size, columns = len(record), len(width)
    rows, targets = np.empty((size, 1, columns), np.float32), np.empty(size, np.float32)
    variance_sums = np.empty((len(starts) - 1, columns), np.float32)
    scale = load(user_scale, 0, width)
    for item in range(len(starts) - 1):
        variance_sum = zeros(width)
        for row in range(starts[item], starts[item + 1]):
            soon = np.uint64(min(row + AHEAD, size - 1))
            prefetch(records, record[soon] * records.shape[1])
            for element in range(0, 2 * columns, 16):
                prefetch(users, rater[soon] * 2 * columns + element)
            at, user = np.uint64(record[np.uint64(row)]), rater[np.uint64(row)]
            curve, square = zeros(width), zeros(width)
            for state in range(len(basis)):
                term = load(basis, state, width) * records[at, POSTERIOR + state]
                curve, square = curve + term, square + term * load(basis, state, width)
            weight = records[at, WEIGHT]
            store(
                rows,
                row,
                with_lane(load(users, 2 * user, width) * scale + curve, USER_BIAS, 0) * np.sqrt(weight),
            )
            targets[np.uint64(row)] = records[at, TARGET] * np.sqrt(weight)
            variance_sum = (
                variance_sum
                + (load(users, 2 * user + 1, width) * (scale * scale) + (square - curve * curve) * level_variance)
                * weight
            )
        store(variance_sums, item, variance_sum)
    return rows, targets, variance_sums


def item_tables(layout: Layout, items: Items, means: Floats, variances: Floats, level_prior: LevelPrior) -> Items:
    """`items` with these posterior means and variances, [items + 1, solved columns] each."""
    features, variance = aligned(*items.features.shape), aligned(len(means), layout.narrow)
    features[:] = items.features
    own = slice(ITEM_BIAS, layout.shifts.stop)
    features[:, own], variance[:, own] = means[:, own], variances[:, own]
    # What all items gain or lose at a level is alpha's.
    basis = curve_basis(layout, level_prior.position)
    alpha = basis @ (items.counts @ means / items.counts.sum()).astype(np.float32)
    return items._replace(
        alpha=alpha, by_level=rows_by_level(layout, means, basis, alpha), features=features, variance=variance
    )


def rows_by_level(layout: Layout, means: Floats, basis: Floats, alpha: Floats) -> Floats:
    """Eq. 2's rows, [items, states, narrow]: a linear map of the solved columns."""
    mapping = np.zeros((layout.solved, layout.states, layout.narrow), np.float32)
    kept = np.arange(ITEM_BIAS, layout.factors.stop)
    mapping[:, :, ITEM_BIAS], mapping[kept, :, kept] = basis.T, 1
    # The user's bias column is idle among the solved ones, so it can carry the constants.
    mapping[USER_BIAS, :, USER_BIAS], mapping[USER_BIAS, :, ITEM_BIAS] = 1, -alpha
    columns, rows = means.copy(), aligned(len(means), layout.states, layout.narrow)
    columns[:, USER_BIAS] = 1
    np.matmul(columns, mapping.reshape(layout.solved, -1), out=rows.reshape(len(means), -1))
    return rows
