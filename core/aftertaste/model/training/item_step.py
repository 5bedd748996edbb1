"""The M-step for the items: quality and factors, each with its posterior variance."""

from dataclasses import dataclass

import numpy as np

from aftertaste.model.data.ratings import local
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.rule import ITEM_BIAS
from aftertaste.model.kernels.simd import Width, aligned, load, prefetch, store, width_of, zeros
from aftertaste.model.kernels.solver import AHEAD, accumulate, solve
from aftertaste.model.kernels.sweeps import UNIT
from aftertaste.model.served.layout import Layout
from aftertaste.model.served.parameters import Items
from aftertaste.model.training.shards import Shards
from aftertaste.model.training.user_step import TARGET, WEIGHT, Expectations


@dataclass(frozen=True)
class ItemProblem:
    mean: Floats
    ridge: Floats
    # What users' weights are multiplied by.
    user_scale: Floats


def solve_items(expectations: Shards[Expectations], starts: Longs, problem: ItemProblem) -> tuple[Floats, Floats]:
    """Posterior means and variances, [items, columns] each."""
    means, variances = zip(*expectations.by_items(_equations, _solved, starts, problem), strict=True)
    return np.concatenate(means), np.concatenate(variances)


def _equations(expectations: Expectations, first: int, last: int, problem: ItemProblem) -> Floats:
    t, width = expectations.shard.timelines, width_of(problem.mean)
    starts, among = local(t.by_item[0], first, last)
    rows, targets, variance_sums = _rows(
        starts,
        t.by_item[1][among],
        t.raters[among],
        expectations.records,
        expectations.users,
        problem.user_scale,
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
    user_scale: Floats,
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
            weight = records[at, WEIGHT]
            store(rows, row, load(users, 2 * user, width) * scale * np.sqrt(weight))
            targets[np.uint64(row)] = records[at, TARGET] * np.sqrt(weight)
            variance_sum = variance_sum + load(users, 2 * user + 1, width) * (scale * scale) * weight
        store(variance_sums, item, variance_sum)
    return rows, targets, variance_sums


def item_tables(layout: Layout, items: Items, means: Floats, variances: Floats) -> Items:
    """`items` with these posterior means and variances, [items + 1, solved columns] each."""
    features, variance = aligned(*items.features.shape), aligned(len(means), layout.narrow)
    features[:] = items.features
    own = slice(ITEM_BIAS, layout.factors.stop)
    features[:, own], variance[:, own] = means[:, own], variances[:, own]
    return items._replace(features=features, variance=variance)
