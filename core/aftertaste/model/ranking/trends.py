"""How much each item was being rated at any moment, from a log of ratings that names no user.

An item's heat is the sum of 1 / (1 + age / span)^2 over its ratings. Ages count back from the community's latest
rating up to the moment, so that an old dump has trends too, and no later rating plays any part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.data.ratings import Timelines, group
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.ranking.selection import largest
from aftertaste.values import SECOND

Seconds = NDArray[np.uint32]

# The columns of a table of trends. AGE is the days since the item's first rating.
COUNT, HEAT_DAYS, HEAT_WEEKS, HEAT_MONTHS, AGE = range(5)
COLUMNS = 5
_SPANS = (1.0, 14.0, 200.0)
_SECONDS_A_DAY = 86_400
LEADERS = 256
# Looking back for a past moment's leaders, the stride grows by one for each so many ratings.
_SAMPLED = 512


@dataclass(frozen=True)
class Log:
    """Every rating's item and time, oldest first."""

    item: Nums
    second: Seconds  # after `origin`, rounded up so that no rating counts early
    origin: int  # Unix seconds
    items: int

    @classmethod
    def of(cls, timelines: Timelines) -> Log:
        second = -(-timelines.time // SECOND)
        origin = max(int(second.min()), int(second.max()) - (2**32 - 1)) if len(second) else 0
        keys = np.maximum(second - origin, 0).view(np.uint64) << np.uint64(32) | timelines.item.astype(np.uint64)
        keys.sort()
        return cls(keys.astype(np.int32), (keys >> np.uint64(32)).astype(np.uint32), origin, timelines.items)

    @cached_property
    def end(self) -> int:
        """The moment from which every rating counts."""
        return (self.origin + int(self.second[-1:].sum())) * SECOND

    @cached_property
    def by_item(self) -> tuple[Longs, Seconds]:
        """Item i was rated at `seconds[starts[i]:starts[i + 1]]`. Only past moments need it, so it is not stored."""
        starts, rows = group(self.item, self.items)
        return starts, self.second[rows]

    def known(self, at: int) -> int:
        """How many ratings had been made by `at`."""
        if at >= self.end:
            return len(self.item)
        second = at // SECOND - self.origin
        return 0 if second < 0 else int(self.second.searchsorted(np.uint32(second), "right"))

    def latest(self, at: int) -> int | None:
        """The time of the latest rating up to `at`, to the second."""
        known = self.known(at)
        return (self.origin + int(self.second[known - 1])) * SECOND if known else None

    def trends(self, items: Nums, known: int) -> Floats:
        """A row for each of `items`, from the first `known` ratings. An item that had none gets zeros."""
        return _trends(*self.by_item, items, int(self.second[known - 1]) if known else -1)

    def leaders(self, known: int, *, sampled: bool = True) -> Nums:
        """The items rated most in the first `known` ratings, the latest counting most."""
        return _leaders(self.item, known, self.items, _SAMPLED if sampled else known + 1)


@kernel
def _trends(starts: Longs, seconds: Seconds, items: Nums, now: int) -> Floats:
    table = np.zeros((len(items), COLUMNS), np.float32)
    for k in range(len(items)):
        if not 0 <= items[k] < len(starts) - 1:
            continue
        first, stop = starts[items[k]], starts[items[k] + 1]
        low = first
        while low < stop:
            middle = (low + stop) // 2
            if seconds[middle] <= now:
                low = middle + 1
            else:
                stop = middle
        if stop == first:
            continue
        table[k, COUNT] = stop - first
        table[k, AGE] = (now - seconds[first]) / _SECONDS_A_DAY
        # Older ratings go in ever longer runs, each at its middle rating's age, so the work is logarithmic.
        done = 0
        while done < stop - first:
            run = min(1 + done // 8 * 2, stop - first - done)
            age = (now - seconds[stop - 1 - done - run // 2]) / _SECONDS_A_DAY
            table[k, HEAT_DAYS] += run / (1 + age / _SPANS[0]) ** 2
            table[k, HEAT_WEEKS] += run / (1 + age / _SPANS[1]) ** 2
            table[k, HEAT_MONTHS] += run / (1 + age / _SPANS[2]) ** 2
            done += run
    return table


@kernel
def _leaders(log: Nums, known: int, items: int, density: int) -> Nums:
    total = np.zeros(items, np.float32)
    met = np.empty(items + 1, np.int32)
    size, back, recent = 0, 0, max(300, known // 300)
    while back < known:
        stride = 1 + back // density
        for _ in range(min(64, (known - back + stride - 1) // stride)):
            item = log[known - 1 - back]
            met[size] = item
            size += total[item] == 0
            total[item] += stride / (back + recent)
            back += stride
    value = np.empty(size, np.float32)
    for k in range(size):
        value[k] = total[met[k]]
    best = largest(value, min(size, LEADERS))
    for k in range(len(best)):
        best[k] = met[best[k]]
    return best
