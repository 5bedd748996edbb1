"""The words of items' names, which often carry the maker or the series."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.data.tags import Tags
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.simd import prefetch
from aftertaste.model.ranking.shortlist import SEEDS, recency

_WIDTH = 8
_VOCABULARY = 32_767


class Words(NamedTuple):
    of_item: NDArray[np.uint16]  # [items + 1, _WIDTH], padded with 0; the last row stands for newer items
    rarity: Floats  # about 1 / the word's share of all ratings; 0 for the padding


def find_words(tags: Tags | None, counts: Longs) -> Words:
    """`counts` holds each item's number of ratings."""
    of_item = np.zeros((len(counts) + 1, _WIDTH), np.uint16)
    if tags is None:
        return Words(of_item, np.zeros(1, np.float32))
    named = tags.matrix[: min(len(counts), tags.matrix.shape[0] - 1), tags.categories :]
    uses = counts[: named.shape[0]] @ named
    kept = np.argsort(-uses, kind="stable")[:_VOCABULARY]
    named = named[:, kept].sorted_indices()
    owner = np.repeat(np.arange(named.shape[0]), np.diff(named.indptr))
    # Counting from a row's end keeps a long name's rarest words.
    place = named.indptr[owner + 1] - 1 - np.arange(len(owner))
    fits = place < _WIDTH
    of_item[owner[fits], place[fits]] = named.indices[fits] + 1
    return Words(of_item, np.append(0, 1 / (uses[kept] / max(counts.sum(), 1) + 0.002)).astype(np.float32))


@kernel
def name_matches(items: Nums, rated: Nums, of_item: NDArray[np.uint16], rarity: Floats) -> Floats:
    """For each item, the sum over its words of their share of the user's latest choices, times their rarity."""
    unknown = len(of_item) - 1
    for item in items:
        prefetch(of_item, min(item, unknown) * _WIDTH)
    weight, total = np.zeros(len(rarity), np.float32), 1e-9
    for back in range(min(SEEDS, len(rated))):
        item = rated[len(rated) - 1 - back]
        short, long = recency(back)
        total += long + short / 2
        for word in of_item[item if 0 <= item < unknown else unknown]:
            weight[word] += (long + short / 2) * rarity[word]
    matches = np.zeros(len(items), np.float32)
    for k in range(len(items)):
        for column in range(_WIDTH):
            matches[k] += weight[of_item[min(items[k], unknown), column]] * np.float32(1 / total)
    return matches


def namesake(words: Words, item: int, rated: Nums) -> int:
    """The latest of the rated items that share the rarest words with this one."""
    seeds = rated[-SEEDS:][::-1]
    theirs = words.of_item[np.clip(seeds, -1, len(words.of_item) - 1)]
    shared = (theirs[:, :, None] == words.of_item[item]).any(axis=2)
    return int(seeds[np.argmax((words.rarity[theirs] * shared).sum(axis=1))])
