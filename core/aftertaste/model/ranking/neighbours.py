"""Which items the same people rate close together.

    strength(i -> j) = sum over users of closeness(steps from i to j) / ((n_i + 3)^0.65 (n_j + 3)^0.3)

where n is an item's number of ratings, and a j rated before i counts for less than one rated after it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, spread
from aftertaste.model.kernels.simd import prefetch
from aftertaste.model.ranking.selection import largest

MOST_NEIGHBOURS = 64
_EARLIER = 0.35
# A large site has evidence to spare and little time. Its window narrows, then its most rated items are described by an
# even sample of their raters, until it has no more than this many pairs of ratings or both are at their least.
_PAIRS = 40_000_000
_WIDEST, _NARROWEST, _FEWEST_RATERS = 30, 10, 200
# Likewise the neighbours kept for each rating of a rare item fall, until there are no more than this many in all.
_LINKS = 2_500_000
_MOST_A_RATING, _FEWEST_A_RATING = 16, 2

Bytes = NDArray[np.uint8]


class Neighbours(NamedTuple):
    """Item i leads to `item[starts[i]:starts[i + 1]]`, strongest first.

    `unit[i] * strength` has two columns: the whole strength, and the part of it from people who rated i first.
    """

    starts: Longs
    item: Nums
    strength: Bytes
    unit: Floats

    def of(self, item: int) -> tuple[Nums, Floats, Floats]:
        """The item's neighbours, their strengths, and the parts of those from people who rated the neighbour first."""
        if not 0 <= item < len(self.unit):
            return np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(0, np.float32)
        rows = slice(self.starts[item], self.starts[item + 1])
        whole, later = self.strength[rows].T * self.unit[item]
        return self.item[rows], whole, whole - later


def find_neighbours(timelines: Timelines, threads: int | None = None) -> Neighbours:
    item_starts, rows = timelines.by_item
    counts = np.diff(item_starts)
    after = int(np.clip(_PAIRS // max(2 * len(timelines), 1), _NARROWEST, _WIDEST))
    before = after if after == _WIDEST else after // 2
    closeness = ((np.abs(np.arange(-before, after + 1)) + 2) / 3) ** -0.6
    closeness[:before] *= _EARLIER
    most = _shrunk(
        int(counts.max(initial=0)), _FEWEST_RATERS, lambda n: np.minimum(counts, n), _PAIRS // len(closeness)
    )
    raters = np.minimum(counts, most)
    each = _shrunk(_MOST_A_RATING, _FEWEST_A_RATING, lambda n: np.minimum(MOST_NEIGHBOURS, n * counts), _LINKS)
    room = np.minimum(MOST_NEIGHBOURS, each * counts)
    damping = ((counts + 3.0) ** -0.3).astype(np.float32)
    # Where each rating's window begins and ends, in the order that the kernel reads them.
    owner = timelines.user[rows]
    low = np.maximum(timelines.starts.astype(np.int32)[owner], rows - before)
    high = np.minimum(timelines.starts.astype(np.int32)[owner + 1], rows + after + 1)
    given = (timelines.item, item_starts, rows, low, high, raters, room, damping, closeness.astype(np.float32), before)

    parts = spread(lambda first, last: _link(first, last, *given), np.append(0, np.cumsum(raters)), threads)
    found, item, strength, unit = map(np.concatenate, zip(*parts, strict=True))
    return Neighbours(np.append(0, np.cumsum(found)), item, strength, unit)


def _shrunk(setting: int, least: int, costs: Callable[[int], Longs], budget: int) -> int:
    while setting > least and costs(setting).sum() > budget:
        setting = max(least, setting * 3 // 4)
    return setting


@kernel
def _link(
    first: int,
    last: int,
    rated: Nums,
    item_starts: Longs,
    rows: Nums,
    low: Nums,
    high: Nums,
    raters: Longs,
    room: Longs,
    damping: Floats,
    closeness: Floats,
    before: int,
) -> tuple[Longs, Nums, Bytes, Floats]:
    """`(how many each has, item, strength, unit)` for the items from `first` to `last`."""
    slots = 0
    for source in range(first, last):
        slots += room[source]
    item, strength = np.empty(slots, np.int32), np.empty((slots, 2), np.uint8)
    found, unit = np.empty(last - first, np.int64), np.empty(last - first, np.float32)
    total = np.zeros((len(damping), 2), np.float32)
    met = np.empty(len(damping) + 1, np.int32)
    whole, later = np.empty(len(damping), np.float32), np.empty(len(damping), np.float32)
    slot = 0
    for source in range(first, last):
        count, size = item_starts[source + 1] - item_starts[source], 0
        stride = count / max(raters[source], 1)
        for rater in range(raters[source]):
            entry = item_starts[source] + int(rater * stride)
            soon = min(item_starts[source] + int((rater + 6) * stride), len(rows) - 1)
            prefetch(rated, low[soon])
            prefetch(rated, high[soon])
            row = rows[entry]
            for near in range(low[entry], high[entry]):
                other = np.uint32(rated[np.uint64(near)])
                met[np.uint64(size)] = other
                size += total[other, 0] == 0
                weight = closeness[np.uint64(near - row + before)]
                total[other, 0] += weight
                total[other, 1] += weight * np.float32(near > row)
        total[source, 0] = total[source, 1] = 0
        for k in range(size):
            other = np.uint32(met[k])
            whole[k], later[k] = total[other, 0] * damping[other], total[other, 1] * damping[other]
            total[other, 0] = total[other, 1] = 0
        best = largest(whole[:size], room[source])
        top = np.float32(0)
        for k in best:
            top = max(top, whole[k])
        for k in best:
            item[slot] = met[k]
            strength[slot, 0] = max(1, int(255 / top * whole[k] + 0.5))
            strength[slot, 1] = int(255 / top * later[k] + 0.5)
            slot += 1
        found[source - first] = len(best)
        unit[source - first] = top / 255 * stride / (count + 3.0) ** 0.65
    return found, item[:slot], strength[:slot], unit
