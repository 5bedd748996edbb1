"""The items worth scoring for one user, drawn from among those that the filter allows."""

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Bools, Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.ranking import links
from aftertaste.model.ranking.habits import DEVOTION
from aftertaste.model.ranking.selection import largest
from aftertaste.model.ranking.sequence import lift

_BY_NEIGHBOURS, _BY_SEQUENCE, _BY_TREND, _BY_RATING, _BY_CATEGORY = 80, 48, 28, 8, 16
_LONGEST = _BY_NEIGHBOURS + _BY_SEQUENCE + _BY_TREND + _BY_RATING + _BY_CATEGORY
# How much of the chart the sequence model looks through, and how much is searched for a category.
_SCANNED, _SEARCHED = 1024, 16_384

type Bits = NDArray[np.uint8]


@step
def _is_open(item: int, taken: Bits, allowed: Bools) -> bool:
    return item >= 0 and not taken[item >> 3] >> (item & 7) & 1 and (not len(allowed) or allowed[item])


@step
def _take(ranking: Nums, wanted: int, taken: Bits, allowed: Bools, items: Nums, listed: int) -> int:
    stop = listed + wanted
    for k in range(len(ranking)):
        if listed == stop:
            break
        if _is_open(ranking[k], taken, allowed):
            items[listed] = ranking[k]
            taken[ranking[k] >> 3] |= 1 << (ranking[k] & 7)
            listed += 1
    return listed


@kernel
def shortlist(
    catalogue: int,
    allowed: Bools,
    barred: Nums,
    met: Nums,
    sums: Floats,
    chart: Nums,
    heat: Floats,
    row: Nums,
    embedding: Floats,
    intent: Floats,
    favourites: Nums,
    habits: Floats,
    category_starts: Longs,
    category_nums: Nums,
) -> Nums:
    """The strongest neighbours, the sequence model's picks, the chart's top, the best rated, and the top of
    the categories that the user is devoted to.

    An empty `allowed` allows all.
    """
    taken = np.zeros(catalogue // 8 + 1, np.uint8)
    for item in barred:
        if 0 <= item < catalogue:
            taken[item >> 3] |= 1 << (item & 7)
    items = np.empty(_LONGEST, np.int32)

    pull = np.zeros(len(met), np.float32)
    for k in range(1, len(met)):
        summed = sums[k, links.RECENT] + np.float32(0.4) * (sums[k, links.LATEST] + sums[k, links.ALL])
        pull[k] = summed if _is_open(met[k], taken, allowed) else 0
    best = largest(pull, _BY_NEIGHBOURS)
    for k in range(len(best)):
        best[k] = met[best[k]]
    listed = _take(best, _BY_NEIGHBOURS, taken, allowed, items, 0)
    listed = _take(chart, _BY_TREND, taken, allowed, items, listed)

    scanned, odds, size = np.empty(_SCANNED, np.int32), np.empty(_SCANNED, np.float32), 0
    for k in range(len(chart)):
        if _is_open(chart[k], taken, allowed):
            # `largest` grades by ratios, so this stands in for an exponential.
            root = max(
                np.float32(1) + (heat[k] + lift(row, embedding, intent, chart[k])) / np.float32(32), np.float32(0.1)
            )
            scanned[size], odds[size] = chart[k], root**16
            size += 1
            if size == _SCANNED:
                break
    best = largest(odds[:size], _BY_SEQUENCE)
    for k in range(len(best)):
        best[k] = scanned[best[k]]
    listed = _take(best, _BY_SEQUENCE, taken, allowed, items, listed)
    listed = _take(favourites, _BY_RATING, taken, allowed, items, listed)

    devoted, stop = False, listed + _BY_CATEGORY
    for category in range(len(habits)):
        devoted |= habits[category, DEVOTION] > 0
    for k in range(min(_SEARCHED, len(chart)) * devoted):
        for entry in range(category_starts[chart[k]], category_starts[chart[k] + 1]):
            if habits[category_nums[entry], DEVOTION] > 0 and _is_open(chart[k], taken, allowed):
                items[listed], listed = chart[k], listed + 1
                break
        if listed == stop:
            break
    return items[:listed]
