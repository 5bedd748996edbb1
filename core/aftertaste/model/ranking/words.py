"""The words of items' names, which often carry the maker or the series."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.data.tags import Tags
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.kernels.jit import kernel
from aftertaste.model.kernels.simd import prefetch
from aftertaste.model.ranking.choices import aversion, count_back, recency

_WIDTH, _REMEMBERED = 8, 100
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
def name_matches(
    items: Nums, chosen: Nums, weight: Floats, liking: Floats, time: Longs, of_item: NDArray[np.uint16], rarity: Floats
) -> Floats:
    """[2, items]: the sum over each one's words of their rarity times their share of choices, lately and overall."""
    unknown = len(of_item) - 1
    for item in items:
        prefetch(of_item, min(item, unknown) * _WIDTH)
    backs = np.empty(min(_REMEMBERED, len(chosen)), np.float32)
    count_back(weight, time, 0, len(chosen), backs)
    place, shares = np.zeros(len(rarity), np.uint16), np.zeros((2 + len(backs) * _WIDTH, 2), np.float32)
    lately, overall, size = 1e-9, 1e-9, 1
    for k in range(len(backs)):
        row = len(chosen) - 1 - k
        short, long = recency(backs[k])
        lately, overall = lately + (long + short) * weight[row], overall + weight[row]
        kept = weight[row] * (1 - aversion(liking[row]))
        for word in of_item[chosen[row] if 0 <= chosen[row] < unknown else unknown]:
            if not place[word]:
                place[word], size = size, size + 1
            shares[place[word], 0] += (long + short) * kept * rarity[word]
            shares[place[word], 1] += kept * rarity[word]
    matches = np.zeros((2, len(items)), np.float32)
    for k in range(len(items)):
        for column in range(_WIDTH):
            found = place[of_item[min(items[k], unknown), column]]
            matches[0, k] += shares[found, 0] * np.float32(1 / lately)
            matches[1, k] += shares[found, 1] * np.float32(1 / overall)
    return matches
