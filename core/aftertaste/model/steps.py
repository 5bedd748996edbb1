"""What the clock says about each rating: its period, its item's age, the gap before it, and its place in a history."""

from typing import NamedTuple

import numpy as np

from aftertaste.model.arrays import DAY, Floats, Levels, Longs, Nums
from aftertaste.model.compiled import kernel, step
from aftertaste.model.ladder import LONGEST, SIZES, STAGES, TIED
from aftertaste.model.mood import FOREVER, gap_bin

PERIODS = AGES = 16


class Steps(NamedTuple):
    # The item's row in the tables.
    slot: Nums
    period: Levels
    age: Levels
    gap: Levels
    # The ladder's kind of move into this rating, and how many ratings came strictly before it.
    kind: Nums
    before: Nums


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
def _doublings(number: int, most: int) -> int:
    """floor(log2(number)), from 0 to `most`."""
    doublings = 0
    for power in range(1, most + 1):
        doublings += number >= (1 << power)
    return doublings


@step
def age_of(time: int, first_rated: int) -> int:
    return _doublings(1 + (time - first_rated) // DAY, AGES - 1)


@kernel
def read_steps(
    starts: Longs, item: Nums, time: Longs, first_rated: Longs, edges: Longs
) -> tuple[Nums, Levels, Levels, Levels, Nums, Nums]:
    size = len(item)
    slot, kind, before = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int32)
    period, age, gap = np.empty(size, np.int8), np.empty(size, np.int8), np.empty(size, np.int8)
    for user in range(len(starts) - 1):
        earlier = 0
        for row in range(starts[user], starts[user + 1]):
            made = row - starts[user]
            slot[row] = slot_of(item[row], len(first_rated) - 1)
            period[row], age[row] = period_of(time[row], edges), age_of(time[row], first_rated[slot[row]])
            if made == 0:
                gap[row], kind[row] = FOREVER, 0
            elif time[row] == time[row - 1]:
                gap[row], kind[row] = 0, TIED
            else:
                gap[row] = gap_bin(time[row] - time[row - 1])
                kind[row] = _doublings(made, STAGES - 1) * SIZES + _doublings((made - earlier) * 3 // 2, SIZES - 1)
                earlier = made
            before[row] = min(earlier, LONGEST - 1)
    return slot, period, age, gap, kind, before


@kernel
def set_targets(
    rating: Floats,
    steps: Steps,
    centre: float,
    spread: float,
    period: Floats,
    age: Floats,
    expected: Floats,
    shift: Floats,
) -> tuple[Floats, Floats]:
    """Standardised ratings less the calendar and the `shift` expected of someone so far along; and that last part."""
    target, presumed = np.empty(len(rating), np.float32), np.empty(len(rating), np.float32)
    for row in range(len(rating)):
        presumed[row] = expected[np.uint32(steps.before[row])] * shift[np.uint32(steps.slot[row])]
        calendar = period[np.uint8(steps.period[row])] + age[np.uint8(steps.age[row])]
        target[row] = (rating[row] - centre) / spread - calendar - presumed[row]
    return target, presumed
