"""First levels for model (c): the dates at which the community seems to change."""

from itertools import pairwise

import numpy as np

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Doubles, Floats, Levels

_PERIODS = 256
_MOST_ITEMS = 2_000
_RIDGE = 10.0
_PASSES = 3


def levels_by_change(timelines: Timelines, residual: Floats, levels: int) -> Levels:
    """Cut at the dates where the most rated items' residuals, under the flat model, change most."""
    dates = np.unique(np.quantile(timelines.time, np.arange(1, _PERIODS) / _PERIODS, method="lower"))
    period = dates.searchsorted(timelines.time, "right")
    rank = np.argsort(np.argsort(-np.bincount(timelines.item), kind="stable"))[timelines.item]
    top, shape = rank < _MOST_ITEMS, (len(dates) + 2, min(timelines.items, _MOST_ITEMS))
    cell = (period[top] + 1) * shape[1] + rank[top]
    # Row p sums the periods before p.
    counts, sums, squares = (
        np.bincount(cell, residual[top] ** power, shape[0] * shape[1]).reshape(shape).cumsum(axis=0)
        for power in range(3)
    )

    def contrast(low: int, high: int) -> Doubles:
        """For each cut between two edges: how far items' means on its two sides differ, beyond what noise gives."""
        n, total, square = (running[high] - running[low] for running in (counts, sums, squares))
        n_before, before = (running[low + 1 : high] - running[low] for running in (counts, sums))
        weight = n_before * (n - n_before) / n.clip(1)
        excess = before - n_before * total / n.clip(1)
        variance = (square - total**2 / n.clip(1)) / (n - 1).clip(1)
        return np.asarray(((excess**2 - weight * variance) / (weight + _RIDGE)).sum(axis=1))

    def best_cut(cuts: list[int]) -> int:
        gain = np.full(len(dates) + 2, -np.inf)
        for low, high in pairwise(sorted({0, *cuts, len(dates) + 1})):
            gain[low + 1 : high] = contrast(low, high)
        return int(gain.argmax())

    # Add the cuts one at a time, then go on moving the oldest to its best place among the rest.
    cuts: list[int] = []
    for _ in range(_PASSES * (levels - 1)):
        cuts = cuts[1:] if len(cuts) == levels - 1 else cuts
        cuts.append(best_cut(cuts))
    return (1 + np.unique([cut for cut in cuts if cut]).searchsorted(period, "right")).astype(np.int8)
