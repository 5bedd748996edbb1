"""The numbers that describe one user's candidates, a row for each feature."""

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, part, step
from aftertaste.model.kernels.simd import prefetch
from aftertaste.model.ranking import evidence as profile
from aftertaste.model.ranking import habits as habit
from aftertaste.model.ranking import links
from aftertaste.model.ranking.choices import count_back, recency
from aftertaste.model.ranking.links import slot_of
from aftertaste.model.ranking.sequence import gap_steps, lift
from aftertaste.values import DAY

# Logarithms: the item's links from the user's history, its trends, and how its categories and name match.
LINK_LATEST, LINK_RECENT, LINK_LIKED, LINK_ALL, LINK_SITTING, LINK_LASTING = range(6)
COUNT, HEAT_DAY, HEAT_DAYS, HEAT_WEEKS, HEAT_MONTHS, HEAT_YEAR = range(6, 12)
CATEGORY_LATEST, CATEGORY_ALL, MAINSTREAM, NAME_LATEST, NAME_ALL = range(12, 17)
# From its profile and the sequence model, and how far it is from what the user has been choosing.
QUALITY, STAGE, LEVEL, SEQUENCE, COUNT_DISTANCE, QUALITY_DISTANCE, STAGE_DISTANCE = range(17, 24)
# The same for all of a user's candidates, so they act only by changing what the others count for.
USER_COUNT, USER_QUALITY, USER_STAGE, USER_HEAT, USER_GAP, USER_PACE, USER_CHOICES = range(24, 31)
FEATURES = 31
# Two more rows, which the network does not see: from 0 to 1, how like the item is to what the user loathed.
AVERSE_LINK, AVERSE_CATEGORY = FEATURES, FEATURES + 1

LATELY = 20  # the choices that say what kind of item a user has been choosing
# Added before each logarithm is taken: about the least value that tells anything.
_FLOORS = np.array(
    [0.0007, 0.001, 0.0004, 0.001, 0.0005, 0.0005, 1, 0.03, 0.03, 0.03, 0.05, 0.1, 0.1, 0.1, 0.1, 1, 1], np.float32
)


@step
def _take_logs(values: Floats, bits: Nums, count: int) -> None:
    """Natural logarithms of positive values, in place and to within 0.002, in a form that vectorises."""
    for k in range(count):
        octave = np.float32(np.int32((bits[k] >> 23) - 127))
        rest = np.float32(np.int32(bits[k] & 0x7FFFFF)) * np.float32(2.0**-23)
        series = rest * (np.float32(0.98620) + rest * (np.float32(-0.40775) + rest * np.float32(0.11470)))
        values[k] = octave * np.float32(0.69315) + series


@kernel
def describe(
    items: Nums,
    chosen: Nums,
    weight: Floats,
    time: Longs,
    level: int,
    at: int,
    table: NDArray[np.uint16],
    met: Nums,
    sums: Floats,
    habits: Floats,
    names: Floats,
    sequence_row: Nums,
    embedding: Floats,
    intent: Floats,
    profiles: Floats,
    past_trends: Floats,
    category_starts: Longs,
    category_nums: Nums,
) -> Floats:
    """[FEATURES + 2, the items and some spare columns].

    `past_trends` is empty for the present, or else has a row for each item and then for the latest chosen ones.
    """
    size, latest, unknown = len(items), min(LATELY, len(chosen)), len(profiles) - 1
    for k in range(size):
        prefetch(profiles, min(items[k], unknown) * profiles.shape[1])
        prefetch(category_starts, items[k])

    # The latest chosen items are described in further columns, to learn what the user tends to choose.
    width = (size + latest + 31) // 32 * 32
    flat = np.zeros((FEATURES + 2) * width, np.float32)
    x = flat.reshape(FEATURES + 2, width)
    for k in range(size + latest):
        item = items[k] if k < size else chosen[len(chosen) - latest - size + k]
        row = np.uint32(item if 0 <= item < unknown else unknown)
        for column in range(HEAT_YEAR + 1 - COUNT):
            x[COUNT + column, k] = past_trends[k, column] if len(past_trends) else profiles[row, column]
        x[QUALITY, k], x[MAINSTREAM, k] = profiles[row, profile.QUALITY], profiles[row, profile.MAINSTREAM]
        x[LEVEL, k] = profiles[row, profile.LEVELS + level - 1]
        x[STAGE, k] = profiles[row, profile.STAGE]
        x[SEQUENCE, k] = lift(sequence_row, embedding, intent, item)
    for k in range(size):
        place = table[slot_of(table, met, items[k])]
        for column in range(LINK_LASTING + 1):
            x[column, k] = sums[place, column]
        against = sums[place, links.AGAINST]
        x[AVERSE_LINK, k] = min(against, 1) ** 2 * against / (against + sums[place, links.FOR] + np.float32(1e-6))
        x[NAME_LATEST, k], x[NAME_ALL, k] = names[0, k], names[1, k]
        first, stop = category_starts[items[k]], category_starts[items[k] + 1]
        each = np.float32(1) / np.sqrt(np.float32(stop - first))
        for entry in range(first, stop):
            x[CATEGORY_LATEST, k] += habits[category_nums[entry], habit.LATELY] * each
            x[CATEGORY_ALL, k] += habits[category_nums[entry], habit.OVERALL] * each
            x[AVERSE_CATEGORY, k] += habits[category_nums[entry], habit.AVERSION] * each * each
    for feature in range(QUALITY):
        for k in range(width):
            x[feature, k] += _FLOORS[feature]
    _take_logs(flat, flat.view(np.int32), QUALITY * width)

    _compare(x, size, weight, time, at)
    return x


@part
def _compare(x: Floats, size: int, weight: Floats, time: Longs, at: int) -> None:
    """Fill the user's rows and the distances, from the latest chosen items' columns, which begin at `size`."""
    latest = min(LATELY, len(time))
    count = quality = stage = heat = gap = pace = 0.0
    total, backs = 1e-9, np.empty(latest, np.float32)
    count_back(weight, time, 0, len(time), backs)
    for back in range(latest):
        short, long = recency(backs[back])
        share, k = (short + long) * weight[len(time) - 1 - back], size + latest - 1 - back
        total += share
        count += share * x[COUNT, k]
        quality += share * x[QUALITY, k]
        stage += share * x[STAGE, k]
        heat += share * (x[HEAT_MONTHS, k] - x[COUNT, k])
    if latest:
        gap = gap_steps(at - time[len(time) - 1])
        pace = np.log(0.003 + (time[len(time) - 1] - time[max(0, len(time) - 10)]) / DAY)
    user = (count / total, quality / total, stage / total, heat / total, gap, pace, np.log(1.0 + min(len(time), 1000)))
    for column in range(len(user)):
        for k in range(x.shape[1]):
            x[USER_COUNT + column, k] = user[column]
    for column, feature in enumerate((COUNT, QUALITY, STAGE)):
        for k in range(x.shape[1]):
            x[COUNT_DISTANCE + column, k] = abs(x[feature, k] - np.float32(user[column]))
