"""Following a user's choices to their neighbours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.kernels.simd import load, prefetch, store, zeros
from aftertaste.model.ranking.choices import aversion, count_back, recency
from aftertaste.model.ranking.neighbours import MOST_NEIGHBOURS, Bytes
from aftertaste.model.ranking.selection import largest
from aftertaste.values import DAY

# The seeds are the latest choices, and the best liked of those before them.
SEEDS, _OLD_FAVOURITES = 48, 15
# An item's links are the strengths from the seeds to it, summed in several ways. LATEST and LIKED count only people
# who chose the seed first. FOR and AGAINST set each strength against its seed's strongest.
LATEST, RECENT, LIKED, ALL, SITTING, LASTING, FOR, AGAINST = range(8)
LINKS = 8
ROW = (0,) * LINKS
SLOTS = 16_384
_SEED_BITS = 63
# A dismissal is about the list itself, so it says more than a low rating does.
_DISMISSAL = 3


class Links(NamedTuple):
    """Place 0 stands for every item that was not met."""

    table: NDArray[np.uint16]
    met: Nums
    sums: Floats  # [places, LINKS]
    source: Nums  # the liked item that leads to each most strongly, or -1


@step
def slot_of(table: NDArray[np.uint16], met: Nums, item: int) -> np.uint32:
    """Where an open-addressed table holds the item's place in `met`, or the empty slot (0) where it would."""
    slot = np.uint32(np.uint32(item * 2654435761) >> 18)
    while np.int64(table[slot]) * (met[table[slot]] - item) != 0:
        slot = np.uint32((slot + 1) & (SLOTS - 1))
    return slot


@kernel
def follow(
    item: Nums,
    weight: Floats,
    liking: Floats,
    margin: Floats,
    time: Longs,
    starts: Longs,
    neighbour: Nums,
    strength: Bytes,
    unit: Floats,
) -> tuple[NDArray[np.uint16], Nums, Floats, Nums]:
    """The fields of `Links`."""
    latest = min(SEEDS, len(item))
    old = largest(liking[: len(item) - latest][::-1].copy(), _OLD_FAVOURITES)
    seeds, backs = np.empty(latest + len(old), np.int64), np.full(latest + len(old), 100, np.float32)
    count_back(weight, time, 0, len(item), backs[:latest])
    for k in range(len(seeds)):
        seeds[k] = len(item) - 1 - (k if k < latest else latest + old[k - latest])
        if 0 <= item[seeds[k]] < len(unit):
            for edge in range(starts[item[seeds[k]]], starts[item[seeds[k]] + 1], 16):
                prefetch(neighbour, edge)
                prefetch(strength, 2 * edge)

    room = 2 + len(seeds) * MOST_NEIGHBOURS
    table, met, sums = np.zeros(SLOTS, np.uint16), np.zeros(room, np.int32), np.empty((room, LINKS), np.float32)
    # The strongest single link in the high bits and its seed in the low ones, so that one max() keeps both.
    strongest = np.zeros(room, np.int64)
    shares = np.zeros((2, LINKS), np.float32)
    store(sums, 0, zeros(ROW))
    store(sums, 1, zeros(ROW))
    size = 1
    for k in range(len(seeds)):
        row = seeds[k]
        seed = item[row]
        if not 0 <= seed < len(unit):
            continue
        short, long = recency(backs[k])
        kept, liked = weight[row] * (1 - aversion(liking[row])), 1 / (1 + np.exp(-2 * liking[row]))
        own = kept * unit[seed]
        shares[0, RECENT], shares[0, ALL] = long * own, own / SEEDS
        shares[0, SITTING] = own * np.sqrt(long) / 10 / (1 + (time[len(time) - 1] - time[row]) / DAY)
        shares[0, LASTING] = own * max(liking[row], 0) / SEEDS
        shares[0, FOR], shares[0, AGAINST] = (
            kept / 255,
            aversion(liking[row]) * (1 if weight[row] else _DISMISSAL) / 255,
        )
        shares[1, LATEST], shares[1, LIKED] = short * own, long * liked * own
        of_whole, of_later = load(shares, 0, ROW), load(shares, 1, ROW)
        force = (1 + int((long + 0.3 * short) * own * 2.0**32)) * (_SEED_BITS + 1) if margin[row] >= 0 else 0
        for edge in range(np.uint64(starts[seed]), np.uint64(starts[seed + 1])):
            other, whole, later = neighbour[edge], strength[edge, 0], strength[edge, 1]
            slot = slot_of(table, met, other)
            place = np.uint32(table[slot] + size * (table[slot] == 0))
            size += table[slot] == 0
            table[slot], met[place] = place, other
            store(sums, size, zeros(ROW))
            store(sums, place, load(sums, place, ROW) + of_whole * whole + of_later * later)
            strongest[place] = max(strongest[place], force * np.int64(whole) + k)
    source = np.empty(size, np.int32)
    for k in range(size):
        source[k] = item[seeds[strongest[k] & _SEED_BITS]] if strongest[k] > _SEED_BITS else -1
    return table, met[:size], sums[:size], source
