"""Which items the same people rate close together.

    strength(i -> j) = sum over users of closeness(steps from i to j) / ((n_i + 3)^0.65 (n_j + 3)^0.3)

where n is an item's number of ratings, and a j rated before i counts for less than one rated after it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.arrays import Floats, Longs, Nums
from aftertaste.model.compiled import kernel, spread
from aftertaste.model.ranking.selection import largest
from aftertaste.model.ratings import Timelines

MOST_NEIGHBOURS = 64
_WINDOW = 30
_EARLIER = 0.35
# Past this many pairs of ratings, the most rated items are described by an even sample of their raters.
_PAIRS = 60_000_000
_FEWEST_RATERS = 100

Bytes = NDArray[np.uint8]


class Neighbours(NamedTuple):
    """Item i leads to `item[starts[i]:starts[i + 1]]`, strongest first.

    `unit[i] * strength` has two columns: the whole strength, and the part of it from people who rated i first.
    """

    starts: Longs
    item: Nums
    strength: Bytes
    unit: Floats

    def of(self, item: int) -> tuple[Nums, Floats]:
        if not 0 <= item < len(self.unit):
            return np.zeros(0, np.int32), np.zeros(0, np.float32)
        rows = slice(self.starts[item], self.starts[item + 1])
        return self.item[rows], self.strength[rows, 0] * self.unit[item]


def find_neighbours(timelines: Timelines, threads: int | None = None) -> Neighbours:
    item_starts, rows = timelines.by_item
    counts = np.diff(item_starts)
    raters = np.minimum(counts, _rater_limit(counts))
    damping = ((counts + 3.0) ** -0.3).astype(np.float32)
    closeness = ((np.abs(np.arange(-_WINDOW, _WINDOW + 1)) + 2) / 3) ** -0.6
    closeness[:_WINDOW] *= _EARLIER
    # A rare item's weaker neighbours are noise, and in a long-tailed catalogue they would be most of the snapshot.
    room = np.minimum(MOST_NEIGHBOURS, 16 * counts)
    slots = np.concatenate(([0], np.cumsum(room)))
    item, strength = np.zeros(slots[-1], np.int32), np.zeros((slots[-1], 2), np.uint8)
    unit, found = np.zeros(len(counts), np.float32), np.zeros(len(counts), np.int64)
    given = (timelines.starts, timelines.user, timelines.item, item_starts, rows, raters, damping)
    made = (closeness.astype(np.float32), slots, item, strength, unit, found)
    spread(lambda first, last: _link(first, last, *given, *made), np.concatenate(([0], np.cumsum(raters))), threads)
    used = strength[:, 0] > 0
    return Neighbours(np.concatenate(([0], np.cumsum(found))), item[used], strength[used], unit)


def _rater_limit(counts: Longs) -> int:
    limit = int(counts.max(initial=0))
    while limit > _FEWEST_RATERS and np.minimum(counts, limit).sum() * 2 * _WINDOW > _PAIRS:
        limit = limit * 3 // 4
    return limit


@kernel
def _link(
    first: int,
    last: int,
    starts: Longs,
    user: Nums,
    rated: Nums,
    item_starts: Longs,
    rows: Nums,
    raters: Longs,
    damping: Floats,
    closeness: Floats,
    slots: Longs,
    item: Nums,
    strength: Bytes,
    unit: Floats,
    found: Longs,
) -> None:
    total = np.zeros((len(damping), 2), np.float32)
    met = np.empty(len(damping) + 1, np.int32)
    value = np.empty(len(damping), np.float32)
    later = np.empty(len(damping), np.float32)
    for source in range(first, last):
        count, size = item_starts[source + 1] - item_starts[source], 0
        for rater in range(raters[source]):
            row = rows[item_starts[source] + rater * count // raters[source]]
            for near in range(max(starts[user[row]], row - _WINDOW), min(starts[user[row] + 1], row + _WINDOW + 1)):
                other = np.uint32(rated[np.uint64(near)])
                met[np.uint64(size)] = other
                size += total[other, 0] == 0
                weight = closeness[np.uint64(near - row + _WINDOW)]
                total[other, 0] += weight
                total[other, 1] += weight if near > row else np.float32(0)
        total[source, 0] = total[source, 1] = 0
        for k in range(size):
            other = np.uint32(met[k])
            value[k] = total[other, 0] * damping[other]
            later[k] = total[other, 1] * damping[other]
            total[other, 0] = total[other, 1] = 0
        best = largest(value, size, slots[source + 1] - slots[source])
        top = 0.0
        for k in best:
            top = max(top, value[k])
        for rank in range(len(best)):
            item[slots[source] + rank] = met[best[rank]]
            strength[slots[source] + rank, 0] = max(1, int(255 * value[best[rank]] / top + 0.5))
            strength[slots[source] + rank, 1] = int(255 * later[best[rank]] / top + 0.5)
        found[source] = len(best)
        unit[source] = top / 255 * count / max(raters[source], 1) / (count + 3.0) ** 0.65
