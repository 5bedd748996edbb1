"""What the clock says about each rating: its period, its item's age, and the gap before it."""

from typing import NamedTuple

import numpy as np

from aftertaste.model.kernels.arrays import Levels, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.kernels.simd import top_bit
from aftertaste.model.served.mood import FOREVER, gap_bin
from aftertaste.values import DAY

PERIODS = AGES = 16
# When an item with no ratings was first rated.
NEVER = 2**62


class TimeFeatures(NamedTuple):
    # The item's row in the tables.
    slot: Nums
    period: Levels
    age: Levels
    gap: Levels


@step
def slot_of(item: int, items: int) -> int:
    return item if 0 <= item < items else items


@step
def period_of(time: int, edges: Longs) -> int:
    period = 0
    for edge in range(PERIODS - 1):
        period += time >= edges[edge]
    return period


@step
def age_of(time: int, first_rated: int) -> int:
    return min(top_bit(max(1 + int((time - first_rated) * (1 / DAY)), 1)), AGES - 1)


@kernel
def time_features(starts: Longs, item: Nums, time: Longs, first_rated: Longs, edges: Longs) -> TimeFeatures:
    size = len(item)
    slot = np.empty(size, np.int32)
    period, age, gap = np.empty(size, np.int8), np.empty(size, np.int8), np.empty(size, np.int8)
    for row in range(size):
        slot[row] = slot_of(item[row], len(first_rated) - 1)
        age[row] = age_of(time[row], first_rated[np.uint32(slot[row])])
    for user in range(len(starts) - 1):
        now = 0
        for row in range(starts[user], starts[user + 1]):
            here, made = np.uint64(row), row - starts[user]
            while now < PERIODS - 1 and time[here] >= edges[np.uint64(now)]:
                now += 1
            waited = time[here] - time[np.uint64(row - (made > 0))]
            period[here], gap[here] = now, gap_bin(waited) if made else FOREVER
    return TimeFeatures(slot=slot, period=period, age=age, gap=gap)
