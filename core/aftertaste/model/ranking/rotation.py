"""What was shown and ignored sinks for a while, and a new item gets a turn. The constants are policy."""

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.data.events import Kind
from aftertaste.model.kernels.arrays import Bools, Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.ranking import habits as habit
from aftertaste.model.ranking.links import SLOTS, slot_of
from aftertaste.values import DAY

# In log odds. However often an item was shown in the last day, it sinks only a little, so reloading uses few items up.
_SINK_TODAY, _SINK_A_DAY, _DEEPEST = 0.6, 2.8, 6.0
_RECOVERY = 35 * DAY
_SHOWN = int(Kind.SHOWN)

# An item is new for this many days after it joins the catalogue, or until it has a few ratings.
NEW_DAYS, _FEW_RATINGS = 30, 5
MOST_NEW = 2000
# The chance that a member is offered a new item: this times its category's share of their choices, or else the other.
_BY_SHARE, _UNCATEGORISED = 4.0, 0.1


@kernel
def sinking(items: Nums, item: Nums, kind: NDArray[np.int8], time: Longs, at: int) -> Floats:
    """For each of up to 4,096 `items`, from one user's events. Any other event wipes out the showings before it."""
    table, met = np.zeros(SLOTS, np.uint16), np.zeros(len(items) + 1, np.int32)
    for k in range(len(items)):
        table[slot_of(table, met, items[k])], met[k + 1] = k + 1, items[k]
    sunk, counted = np.zeros(len(met), np.float32), np.full(len(met), 2**62, np.int64)
    for row in range(len(item)):
        place, age = table[slot_of(table, met, item[row])], at - time[row]
        day = age // DAY
        if kind[row] != _SHOWN:
            sunk[place], counted[place] = 0, day
        elif day < counted[place] and age < _RECOVERY:
            sunk[place] += _SINK_A_DAY * (1 - day * DAY / _RECOVERY) if day > 0 else _SINK_TODAY
            counted[place] = day
    result = np.empty(len(items), np.float32)
    for k in range(len(items)):
        result[k] = min(sunk[table[slot_of(table, met, items[k])]], _DEEPEST)
    return result


@kernel
def new_for(
    member: int, first: int, counts: Nums, allowed: Bools, habits: Floats, starts: Longs, nums: Nums
) -> tuple[Nums, Floats]:
    """The new items that fall to a member by lot, and how strongly.

    `member` is any number that stays theirs, and `counts` has the ratings of each item from `first` on.
    """
    items, claims, size = np.empty(len(counts), np.int32), np.empty(len(counts), np.float32), 0
    for item in range(first, first + len(counts)):
        chance = 0.0 if starts[item] < starts[item + 1] else _UNCATEGORISED
        for entry in range(starts[item], starts[item + 1]):
            if not habits[nums[entry], habit.MARGIN] < 0:
                chance = max(chance, _BY_SHARE * habits[nums[entry], habit.OVERALL] ** 2)
        mixed = (np.uint64(member) ^ np.uint64(item * 2654435761)) * np.uint64(0x9E3779B97F4A7C15)
        lot = (((mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)) + 1.0) / 2**24
        if lot <= chance and counts[item - first] < _FEW_RATINGS and (not len(allowed) or allowed[item]):
            items[size], claims[size] = item, chance / lot
            size += 1
    return items[:size], claims[:size]


def with_arrivals(arrivals: Longs, day: int, items: int) -> Longs:
    """Rows of (day, the catalogue's size): the first is from before any item that is still new."""
    rows = arrivals if len(arrivals) and arrivals[-1, 1] == items else np.vstack((arrivals, (day, items)))
    return rows[max(0, np.count_nonzero(rows[:, 0] <= day - NEW_DAYS) - 1) :]
