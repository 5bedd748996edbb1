"""Items related by a category or a word of their names, which reach the shortlist where nobody has rated both."""

from typing import NamedTuple

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.kernels.arrays import Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.ranking.words import Words

_WORDS, _MEMBERS, _SEEDS = 2, 16, 5


class Kin(NamedTuple):
    families: Nums  # [items, 1 + _WORDS]: each item's smallest category and rarest words; family 0 is empty
    members: Nums  # [families, _MEMBERS]: the most rated of each, padded with -1


def find_kin(categories: Categories, words: Words, counts: Longs) -> Kin:
    items = len(counts)
    named, place = np.nonzero(words.of_item[:items])
    owners = np.concatenate((named, categories.owners))
    family = np.concatenate((words.of_item[named, place], len(words.rarity) + categories.nums)).astype(np.int64)
    rated = np.append(counts, 0)[np.minimum(owners, items)]

    order = np.argsort(family << 32 | (2**31 - rated), kind="stable")
    order = order[rated[order] > 0]
    sizes = np.bincount(family[order], minlength=len(words.rarity) + len(categories.names))
    rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    members = np.full((len(sizes), _MEMBERS), -1, np.int32)
    members[family[order][rank < _MEMBERS], rank[rank < _MEMBERS]] = owners[order][rank < _MEMBERS]

    smallest = np.full(max(items, categories.items), 2**62)
    np.minimum.at(smallest, categories.owners, sizes[family[len(named) :]] << 32 | family[len(named) :])
    return Kin(np.column_stack((smallest[:items].astype(np.int32), words.of_item[:items, :_WORDS])), members)


@kernel
def kin_of(rated: Nums, families: Nums, members: Nums) -> Nums:
    """The members of the latest rated items' families, taken from each in turn. Items may repeat."""
    own, count = np.empty(_SEEDS * (1 + _WORDS), np.int32), 0
    for back in range(min(_SEEDS, len(rated))):
        item = rated[len(rated) - 1 - back]
        if 0 <= item < len(families):
            for column in range(1 + _WORDS):
                own[count], repeats = families[item, column], 0
                for other in range(count):
                    repeats += own[other] == own[count]
                count += own[count] > 0 and not repeats
    found = np.empty(count * _MEMBERS, np.int32)
    for rank in range(_MEMBERS):
        for k in range(count):
            found[rank * count + k] = members[own[k], rank]
    return found
