"""From a score back to its main cause.

The reason is the group of features that adds most to an item's score, against the shortlist's average, among those
whose words are true of it. It names only an item or a category that the user liked.
"""

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.kernels.simd import load, store, total
from aftertaste.model.ranking import features as f
from aftertaste.model.ranking import habits as habit
from aftertaste.model.ranking.features import FEATURES
from aftertaste.model.ranking.links import slot_of
from aftertaste.model.ranking.network import HIDDEN, LINEAR, OUT
from aftertaste.model.ranking.reasons import Reason

_RATED, _CATEGORY, _TRENDING, _, _POPULAR, _LEVEL, _TASTE, _WELL_RATED, _PEERS = range(9)
_CAUSES = 9
_ROW = (0,) * (FEATURES + 1)
_UNTRIED, _ACTIVITY = int(Reason.UNTRIED), int(Reason.ACTIVITY)
# The least that makes each word true: a heat, a count and a level's lift, all as logarithms.
_HOT, _MANY, _SUITS = float(np.log(3)), float(np.log1p(5)), float(np.log(1.3))


def _causes() -> Nums:
    """The reason that each feature speaks for, or `_CAUSES` for none."""
    cause = np.full(FEATURES, _CAUSES, np.int32)
    cause[f.LINK_LATEST : f.COUNT] = Reason.RATED
    cause[[f.CATEGORY_LATEST, f.CATEGORY_ALL, f.MAINSTREAM]] = Reason.CATEGORY
    cause[f.HEAT_DAY : f.HEAT_YEAR] = Reason.TRENDING
    cause[[f.COUNT, f.HEAT_YEAR]] = Reason.POPULAR
    cause[[f.QUALITY, f.LEVEL, f.SEQUENCE]] = Reason.WELL_RATED, Reason.LEVEL, Reason.PEERS
    return cause


_CAUSE_OF = _causes()


@step
def _find_gains(column: Floats, typical: Floats, network: Floats, gain: Floats) -> None:
    """What each cause adds to one item's appeal, to first order. `column` is its features and a 1, for the bias."""
    own, slope = load(column, 0, _ROW), load(network[LINEAR], 0, _ROW)
    for unit in range(HIDDEN):
        weights = load(network[unit], 0, _ROW)
        slope = slope + weights * (network[unit, OUT] * np.float32(total(weights * own) > 0))
    store(column, 0, slope * (own - load(typical, 0, _ROW)))
    for cause in range(len(gain)):
        gain[cause] = 0
    for feature in range(FEATURES):
        gain[_CAUSE_OF[feature]] += column[feature]


@kernel
def explain(
    page: Nums,
    columns: Longs,
    x: Floats,
    listed: int,
    network: Floats,
    by_taste: Floats,
    table: NDArray[np.uint16],
    met: Nums,
    source: Nums,
    habits: Floats,
    raised: Floats,
    category_starts: Longs,
    category_nums: Nums,
    level: int,
    margin: Floats,
) -> tuple[NDArray[np.int8], Nums]:
    """`(reason, about)` for the page, whose features are `columns` of `x`. The first `listed` are the shortlist's.

    `by_taste` is what each one's predicted rating adds. `margin` is that of the user's choices.
    """
    typical = np.zeros(len(_ROW), np.float32)
    for feature in range(FEATURES):
        summed = np.float32(0)
        for k in range(listed):
            summed += x[feature, k]
        typical[feature] = summed / max(listed, 1)
    unrated = 0
    for value in margin:
        unrated += np.isnan(value)
    rates, acts = unrated < len(margin), unrated > 0
    reason, about = np.empty(len(page), np.int8), np.empty(len(page), np.int32)
    column, gain = np.empty(len(_ROW), np.float32), np.empty(_CAUSES + 1, np.float32)
    for row in range(len(page)):
        item, k = page[row], columns[row]
        for feature in range(FEATURES):
            column[feature] = x[feature, k]
        column[FEATURES] = 1
        _find_gains(column, typical, network, gain)
        gain[_TASTE if rates else _WELL_RATED] += by_taste[row]
        category, keenness = -1, np.float32(0)
        for entry in range(category_starts[item], category_starts[item + 1]):
            own = category_nums[entry]
            if habits[own, habit.MARGIN] >= 0 and habits[own, habit.LATELY] + raised[own] > keenness:
                category, keenness = own, habits[own, habit.LATELY] + raised[own]
        gain[_CATEGORY] += raised[category] if category >= 0 else 0
        place = table[slot_of(table, met, item)]
        # To a user, being led by neighbours and by the sequence model are one thing.
        gain[_RATED] = gain[_PEERS] = max(gain[_RATED], 0) + max(gain[_PEERS], 0)
        true = (
            source[place] >= 0,
            category >= 0,
            x[f.HEAT_WEEKS, k] > max(typical[f.HEAT_WEEKS], _HOT),
            False,  # only a new item's turn is given as that
            x[f.COUNT, k] > max(typical[f.COUNT], _MANY),
            x[f.LEVEL, k] > _SUITS and (len(margin) > 0 or level > 1),
            rates,
            x[f.QUALITY, k] > max(typical[f.QUALITY], 0),
            place > 0 or x[f.SEQUENCE, k] > 0,
        )
        # A link or a category is a cause even where the shortlist has stronger ones, since most items have neither.
        best = _RATED if true[_RATED] else _CATEGORY if true[_CATEGORY] else _PEERS if true[_PEERS] else _UNTRIED
        most = np.float32(0)
        for cause in range(_CAUSES):
            if true[cause] and gain[cause] > most:
                best, most = cause, gain[cause]
        reason[row] = _ACTIVITY if best == _PEERS and acts else best
        about[row] = source[place] if best == _RATED else category if best == _CATEGORY else level
    return reason, about
