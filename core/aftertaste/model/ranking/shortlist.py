"""The items worth scoring for one user: neighbours of their latest ratings, their kin, the leaders, the best rated."""

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel, step
from aftertaste.model.kernels.simd import lane, load, prefetch, store, with_lane, zeros
from aftertaste.model.ranking.neighbours import MOST_NEIGHBOURS, Bytes
from aftertaste.model.ranking.selection import largest

SEEDS = 48  # how many of a user's latest ratings are followed to their neighbours
_BY_NEIGHBOURS, _BY_TREND, _BY_RATING, _BY_KIN = 88, 40, 12, 20
LONGEST = _BY_NEIGHBOURS + _BY_TREND + _BY_RATING + _BY_KIN

# An item's links are the strengths from the seeds to it, summed in four ways. The first and third count only people
# who rated the seed first; the third also weighs each seed by how much the user liked it.
_LATEST, _RECENT, _LIKED, _ALL = range(4)
LINKS = 4
_FOUR = (0, 0, 0, 0)
_SLOTS = 16_384
_SEED_BITS = 63
_TAKEN = -1.0


@step
def recency(back: int) -> tuple[float, float]:
    """What the rating `back` steps before the latest counts for: in the short run, and in the longer one."""
    return 1.6 / (back + 2) ** 2, 0.4 / (back + 3)


@step
def _slot(table: NDArray[np.uint16], met: Nums, item: int) -> np.uint32:
    """Where an open-addressed table holds the item's place in `met`, or the empty slot (0) where it would."""
    slot = np.uint32(np.uint32(item * 2654435761) >> 18)
    while np.int64(table[slot]) * (met[table[slot]] - item) != 0:
        slot = np.uint32((slot + 1) & (_SLOTS - 1))
    return slot


@kernel
def usual_rating(rating: Floats, mean: float) -> float:
    """A user's mean rating, which starts from the community's."""
    total = mean
    for row in range(len(rating)):
        total += rating[row]
    return total / (len(rating) + 1)


@kernel
def shortlist(
    rated: Nums,
    rating: Floats,
    starts: Longs,
    neighbour: Nums,
    strength: Bytes,
    unit: Floats,
    leaders: Nums,
    favourites: Nums,
    kin: Nums,
    extra: Nums,
    mean: float,
    deviation: float,
) -> tuple[Nums, Floats, Nums, int, float]:
    """`(items, links, sources, listed, usual)`. The items are `listed` unrated ones, then `extra` as it came.

    An item's source is the rated item that led to it most strongly, or -1.
    """
    usual, seeds = usual_rating(rating, mean), min(SEEDS, len(rated))
    for back in range(seeds):
        seed = rated[len(rated) - 1 - back]
        if 0 <= seed < len(unit):
            for edge in range(starts[seed], starts[seed + 1], 16):
                prefetch(neighbour, edge)
                prefetch(strength, 2 * edge)

    room = 2 + seeds * MOST_NEIGHBOURS + len(leaders) + len(favourites) + len(kin)
    table = np.zeros(_SLOTS, np.uint16)
    met = np.zeros(room, np.int32)
    sums = np.zeros((room, LINKS), np.float32)
    # The strongest single link in the high bits and its seed in the low ones, so that one max() keeps both.
    strongest = np.zeros(room, np.int64)
    size = 1  # place 0 stands for every item that was not met
    for back in range(seeds):
        seed = rated[len(rated) - 1 - back]
        if not 0 <= seed < len(unit):
            continue
        short, long = recency(back)
        liking = 1 / (1 + np.exp(2 * (usual - rating[len(rated) - 1 - back]) / deviation))
        of_whole = with_lane(with_lane(zeros(_FOUR), _RECENT, long), _ALL, 1 / SEEDS) * unit[seed]
        of_later = with_lane(with_lane(zeros(_FOUR), _LATEST, short), _LIKED, long * liking) * unit[seed]
        force = (1 + int((long + 0.3 * short) * unit[seed] * 2.0**32)) * (_SEED_BITS + 1)
        for edge in range(np.uint64(starts[seed]), np.uint64(starts[seed + 1])):
            item, whole, later = neighbour[edge], strength[edge, 0], strength[edge, 1]
            slot = _slot(table, met, item)
            place = np.uint32(table[slot] + size * (table[slot] == 0))
            size += table[slot] == 0
            table[slot], met[place] = place, item
            store(sums, place, load(sums, place, _FOUR) + of_whole * whole + of_later * later)
            strongest[place] = max(strongest[place], force * np.int64(whole) + back)
    rankings = ((leaders, _BY_TREND), (favourites, _BY_RATING), (kin, _BY_KIN))
    for ranking, _ in rankings:
        for k in range(len(ranking)):
            slot = _slot(table, met, ranking[k])
            if table[slot] == 0 and ranking[k] >= 0:
                table[slot], met[size] = size, ranking[k]
                size += 1

    pull = np.empty(size, np.float32)
    for k in range(size):
        links = load(sums, k, _FOUR)
        pull[k] = lane(links, _RECENT) + np.float32(0.4) * (lane(links, _LATEST) + lane(links, _ALL))
    for k in range(len(rated)):
        pull[table[_slot(table, met, rated[k])]] = _TAKEN
    pull[0] = _TAKEN

    places = np.empty(LONGEST, np.int32)
    strong = largest(pull, min(size, _BY_NEIGHBOURS))
    listed = len(strong)
    for k in range(listed):
        places[k], pull[strong[k]] = strong[k], _TAKEN
    for ranking, wanted in rankings:
        stop = listed + wanted
        for k in range(len(ranking)):
            found = table[_slot(table, met, ranking[k])]
            if pull[found] != _TAKEN:
                places[listed], pull[found] = found, _TAKEN
                listed += 1
                if listed == stop:
                    break

    items = np.empty(listed + len(extra), np.int32)
    linked = np.empty((len(items), LINKS), np.float32)
    sources = np.empty(len(items), np.int32)
    for k in range(len(items)):
        items[k] = met[places[k]] if k < listed else extra[k - listed]
        found = places[k] if k < listed else table[_slot(table, met, items[k])]
        store(linked, k, load(sums, found, _FOUR))
        sources[k] = rated[len(rated) - 1 - (strongest[found] & _SEED_BITS)] if strongest[found] else -1
    return items, linked, sources, listed, usual
