"""What a user's choices say about each category."""

import numpy as np

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.ranking.choices import aversion, count_back, recency

# The columns of a table of habits:
LATELY = 0  # the root of the category's share of the latest choices
OVERALL = 1  # the same over a longer time
DEVOTION = 2  # the least share of the list that it is owed
AVERSION = 3  # from 0 to 1: how much of what the user has had of it they loathed
MARGIN = 4  # the sum of its ratings' margins, or NaN if it has no ratings
_CHOSEN, _RATED = 5, 6
_REMEMBERED = 100
# A category is owed its share of the choices that the user liked, less one choice and less this much.
_ORDINARY_SHARE = 0.15


@kernel
def find_habits(
    item: Nums, weight: Floats, liking: Floats, margin: Floats, time: Longs, starts: Longs, nums: Nums, categories: int
) -> Floats:
    habits = np.zeros((categories, 7), np.float32)
    backs = np.empty(min(_REMEMBERED, len(item)), np.float32)
    count_back(weight, time, 0, len(item), backs)
    lately = overall = 1e-9
    for k in range(len(item)):
        row = len(item) - 1 - k
        if not 0 <= item[row] < len(starts) - 1:
            continue
        first, stop, against = starts[item[row]], starts[item[row] + 1], aversion(liking[row])
        kept = weight[row] * (1 - against)
        for entry in range(first, stop):
            habits[nums[entry], AVERSION] += against
            habits[nums[entry], _CHOSEN] += kept
            if not np.isnan(margin[row]):
                habits[nums[entry], MARGIN] += margin[row]
                habits[nums[entry], _RATED] += 1
        if k < len(backs):
            short, long = recency(backs[k])
            lately, overall = lately + (short + long) * weight[row], overall + weight[row]
            for entry in range(first, stop):
                habits[nums[entry], LATELY] += (short + long) * kept / (stop - first)
                habits[nums[entry], OVERALL] += kept / (stop - first)
                habits[nums[entry], DEVOTION] += kept * min(max(1 + liking[row], 0), 1)
    for category in range(categories):
        own = habits[category]
        own[LATELY], own[OVERALL] = np.sqrt(own[LATELY] / lately), np.sqrt(own[OVERALL] / overall)
        own[DEVOTION] = max(0, (own[DEVOTION] - 1) / (overall + 1) - _ORDINARY_SHARE)
        own[AVERSION] /= own[AVERSION] + 2 * own[_CHOSEN] + 2
        own[MARGIN] = own[MARGIN] if own[_RATED] else np.nan
    return habits
